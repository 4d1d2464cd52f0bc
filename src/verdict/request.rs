//! The verdict on one admission request: `triage` it, resolve its [`Subject`] to a [`Judge`], ask for the
//! `verdict`, and `remember` the baseline if the write is admitted.

use serde_json::Value;

use super::mode::{self, ModeChoice, Softened};
use super::subject::id_of;
use super::write::Write;
use super::{
    Context, Drift, NoVerdict, Offence, Requester, Subject, UntrustedApplier, Verdict, break_glass, create,
    deletion, is_persons_create, release, undeclared,
};
use crate::config::Mode;
use crate::declared::annotation::Annotation;
use crate::declared::baseline::{self, AdmittedWrite, Baseline, Changes, Resolution, resolve};
use crate::declared::release::Record;
use crate::declared::unmanaged::Creation;
use crate::declared::{Applied, OwnerName, Snapshot, Unguarded};
use crate::kubernetes::identities::{edits_in_place, is_by_hand, is_kubectl_apply};
use crate::kubernetes::review::{LazyObject, Operation, Request};
use crate::kubernetes::{LiveObject, metadata_open_to_status};
use crate::text::Pattern;

/// For a larger object, looking whether a write changes anything can cost as much as judging it.
const MAX_QUICK_LOOK: usize = 64 * 1024;

/// What can be told about a request without reading its objects.
#[derive(Debug, PartialEq)]
pub enum Triage {
    Undeclared,
    /// A trusted write that cannot lose anything of a baseline, such as the applier's own.
    Allowed,
    NeedsJudging,
}

pub struct Judge<'a, 'r> {
    pub context: &'a Context<'a>,
    pub request: &'a Request<'r>,
    pub subject: &'a Subject<'a>,
    pub requester: Requester,
    /// Empty if the object is not guarded. For the applier's own write, what that write declares.
    pub baselines: Vec<Baseline<'a>>,
    /// Set if the object is a Helm release's record, which has no baseline of its own.
    pub record: Option<Record>,
    /// Set if the stored object is unmanaged.
    pub creation: Option<Creation>,
    /// What the applier left on an object that is not guarded, and why it is not. Absent if the write would
    /// pass in any case.
    unguarded: Option<(Box<Baseline<'a>>, Unguarded)>,
    /// The applier tries out the very baseline that the object has.
    keeps_annotation: bool,
}

/// Whether judging will surely read the request's objects, going by what comes before them.
pub fn needs_trees(snapshot: &Snapshot, request: &Request<'_>) -> bool {
    request.sub_resource.is_empty()
        && (may_be_applied(snapshot, request) || snapshot.lists(id_of(snapshot, request, &request.name)))
        && Requester::of(&request.user_info, &snapshot.config) != Requester::Trusted
}

/// What is being created has not been applied yet.
fn may_be_applied(snapshot: &Snapshot, request: &Request<'_>) -> bool {
    !snapshot.config.appliers.is_empty() && request.operation != Operation::Create
}

pub fn triage(snapshot: &Snapshot, request: &Request<'_>) -> serde_json::Result<Triage> {
    let (is_scale, config) = (request.sub_resource == "scale", &snapshot.config);
    let is_status = request.sub_resource == "status"
        && !metadata_open_to_status(&request.kind.group, &request.kind.name).is_empty();
    if request.operation == Operation::Connect || !(request.sub_resource.is_empty() || is_scale || is_status)
    {
        return Ok(Triage::Undeclared);
    }
    let is_listed = snapshot.lists(id_of(snapshot, request, request.object_name()?));
    let is_record = release::is_record_write(config, request);
    let has_ours =
        || [&request.object, &request.old_object].into_iter().flatten().any(LazyObject::may_have_ours);
    if !(is_listed || is_record || may_be_applied(snapshot, request) || deletion::may_cascade(request)) {
        let concerns_us = is_persons_create(config, request) || has_ours();
        return Ok(if concerns_us { Triage::NeedsJudging } else { Triage::Undeclared });
    }
    if Requester::of(&request.user_info, config) != Requester::Trusted
        || deletion::may_cascade(request)
        || has_ours()
    {
        return Ok(Triage::NeedsJudging);
    }
    let is_appliers = request
        .field_manager
        .as_ref()
        .is_some_and(|name| config.applier_managers().any(|manager| manager.matches(name)));
    let is_applied = |old: &LazyObject<'_>| {
        config.applier_managers().any(|manager| old.may_have_manager(manager.literal()))
    };
    Ok(match request.operation {
        _ if is_listed || is_record => Triage::Allowed,
        _ if !is_scale && !request.old_object.as_ref().is_some_and(is_applied) => Triage::Undeclared,
        Operation::Update if !is_appliers => Triage::NeedsJudging,
        _ => Triage::Allowed,
    })
}

impl<'a, 'r> Judge<'a, 'r> {
    pub fn new(context: &'a Context<'a>, request: &'a Request<'r>, subject: &'a Subject<'a>) -> Self {
        let config = &context.world.snapshot.config;
        let record = release::record_in(config, request, subject);
        let resolution = match record {
            Some(_) => Resolution::Undeclared,
            None => resolve(context.world, subject.id, subject.observed()),
        };
        let mut creation = None;
        let (mut baselines, unguarded) = match resolution {
            Resolution::Guarded(baselines) => (baselines, None),
            // An ApplicationSet that updates nothing still makes a deleted Application again.
            Resolution::Unguarded(baseline, Unguarded::NotUpdated) if subject.new.is_none() => {
                (vec![*baseline], None)
            }
            Resolution::Unguarded(baseline, why) => (Vec::new(), Some((baseline, why))),
            Resolution::Unmanaged(found) => {
                creation = Some(found);
                (Vec::new(), None)
            }
            Resolution::Undeclared => (Vec::new(), None),
        };
        let found = baselines.first().or(unguarded.as_ref().map(|(baseline, _)| &**baseline));
        let requester = Requester::of_request(request, subject, found, config);
        let unguarded = unguarded.filter(|(baseline, _)| {
            requester != Requester::Trusted
                && !subject.new.as_ref().is_some_and(|new| baseline.is_unaffected_by(new))
        });
        let mut keeps_annotation = false;
        if let (Requester::Trusted, "", [baseline, ..], Some(new)) =
            (requester, &*request.sub_resource, &baselines[..], &subject.new)
            && let Some(applied) = baseline.after_apply(new, subject.field_manager.as_deref())
        {
            // Argo CD's server-side diff is a dry run, and would show the removal of our annotation as OutOfSync.
            keeps_annotation = request.dry_run
                && !baseline.is_recreated()
                && applied.desired() == baseline.beneath_release().as_ref().unwrap_or(baseline).desired();
            baselines = vec![applied];
        }
        Self {
            context,
            request,
            subject,
            requester,
            baselines,
            record,
            creation,
            unguarded,
            keeps_annotation,
        }
    }

    /// `None` if the request touches nothing that is guarded or unmanaged.
    pub fn verdict(&self) -> Result<Option<Verdict>, NoVerdict> {
        if let Some(record) = &self.record {
            let verdict = release::judge(self, record)?;
            if verdict.as_ref().is_some_and(|verdict| verdict.drift.is_some()) {
                return Ok(verdict);
            }
            let is_hand_made_record = verdict.as_ref().is_some_and(|verdict| verdict.is_hand_made_record);
            return Ok(create::judge(self)?.map(|new| Verdict { is_hand_made_record, ..new }).or(verdict));
        }
        if let Some(owner) = self.owner_in_doubt() {
            return Err(NoVerdict::NeedsOwner(Box::new(owner)));
        }
        if let (Some(new), []) = (&self.subject.new, &self.baselines[..]) {
            return Ok(create::judge(self)?.or_else(|| undeclared::judge(self, new)));
        }
        let verdict = match &self.subject.new {
            None => deletion::judge(self)?,
            Some(new) if self.changes_nothing(new) => {
                Some(Verdict { changes: Changes::Nothing, ..Verdict::default() })
            }
            Some(new) => match self.write(new) {
                Some(verdict @ Verdict { drift: Some(_), .. }) => {
                    Some(Verdict { inherited_grant: create::grant_on_namespace(self)?, ..verdict })
                }
                verdict => verdict,
            },
        };
        Ok(verdict.map(|verdict| Verdict { untrusted_applier: self.untrusted_applier(), ..verdict }))
    }

    /// The applier of the object and why it is not guarded, if that is why a write with this `verdict` passes.
    pub fn passes_unguarded(&self, verdict: Option<&Verdict>) -> Option<(String, Unguarded)> {
        let (baseline, why) = match (&self.unguarded, verdict) {
            (_, Some(Verdict { drift: Some(_), .. })) => return None,
            (Some((baseline, why)), _) => (&**baseline, *why),
            (None, verdict) => {
                let (baseline, config) = (self.baselines.first()?, &self.context.world.snapshot.config);
                let is_ruled = self.subject.new.is_none() || !verdict?.rule_uses.is_empty();
                let is_ignored = is_ruled
                    && baseline.applied_by().is_some()
                    && self.requester != Requester::Trusted
                    && deletion::is_wholly_ignored(config, &[baseline.declaration()]);
                is_ignored.then_some((baseline, Unguarded::Ignored))?
            }
        };
        Some((baseline.applied_by()?.applier.name.clone(), why))
    }

    /// A watch can lag or stall. So we ask for the owner itself before its word ends a guard, or refuses what
    /// may be its own service account.
    fn owner_in_doubt(&self) -> Option<OwnerName> {
        self.context.may_read_owner.then_some(())?;
        let baseline = match &self.unguarded {
            Some((baseline, why)) => why.depends_on_owner().then_some(&**baseline)?,
            None if self.requester == Requester::ServiceAccount => {
                self.untrusted_applier().and(self.baselines.first())?
            }
            None => return None,
        };
        baseline.applied_by()?.owner_to_read()
    }

    /// Whether the request is the dry run of an apply, as `kubectl diff` and `flux diff` send it.
    pub fn is_preview(&self) -> bool {
        let (request, config) = (self.request, &self.context.world.snapshot.config);
        let applies = |manager: &str| {
            is_kubectl_apply(manager) || config.known_appliers().any(|applier| applier.writes_as(manager))
        };
        request.dry_run
            && request.sub_resource.is_empty()
            && request.field_manager.as_deref().is_some_and(applies)
    }

    fn changes_nothing(&self, new: &LiveObject<'_>) -> bool {
        // Applying a whole manifest by hand can share fields without changing any.
        let sends_manifest = |manager: &str| is_by_hand(manager) && !edits_in_place(manager);
        self.request.sub_resource != "scale"
            && self.request.object_bytes <= MAX_QUICK_LOOK
            && !self.subject.field_manager.as_deref().is_some_and(sends_manifest)
            && self.baselines.first().is_some_and(|baseline| baseline.is_unaffected_by(new))
    }

    fn write(&self, new: &'a LiveObject<'a>) -> Option<Verdict> {
        let old_annotation = self.subject.old.as_ref().map(|old| Annotation::of(old)).unwrap_or_default();
        let declarations: Vec<_> = self.baselines.iter().map(Baseline::declaration).collect();
        let (decisive, mut choice) = ModeChoice::softest(self.context, self.request, &declarations)?;
        let refuses_drift = choice.mode == Mode::Reject && !break_glass::may_apply(self);
        let write = Write { judge: self, new, old_annotation: &old_annotation, refuses_drift };
        let mut judged = write.against(&self.baselines[decisive]);
        // A write that suits any one declaration is not drift.
        for (_, other) in self.baselines.iter().enumerate().filter(|(position, _)| *position != decisive) {
            let alternative = write.against(other);
            if alternative.fields.total == 0 && (judged.fields.total > 0 || alternative.carried.is_empty()) {
                judged = alternative;
            }
        }
        if judged.fields.total == judged.fields.unknown {
            choice.soften(Softened::Unknown);
        }
        let fields = Some(judged.fields).filter(|fields| fields.total > 0);
        Some(Verdict {
            drift: fields.map(|fields| Drift::new(&declarations, decisive, choice, Offence::Fields(fields))),
            carried: judged.carried,
            rule_uses: judged.rule_uses,
            changes: judged.changes,
            ..Verdict::default()
        })
    }

    /// The baseline annotation that the object must have after this write. It does not depend on whether
    /// the write is drift, except that `audit` mode never begins to annotate an object.
    pub fn remember(&self, verdict: &Verdict, is_audited: bool, byte_budget: usize) -> Option<String> {
        if self.keeps_annotation {
            let saved = self.subject.old.as_ref()?.annotation(baseline::KEY);
            return saved.filter(|saved| saved.len() <= byte_budget).map(Into::into);
        }
        if let Some(Drift { offence: Offence::Created { baseline }, .. }) = &verdict.drift {
            return baseline.clone().filter(|text| !is_audited && text.len() <= byte_budget);
        }
        let field_manager = self.subject.field_manager.as_deref();
        let write = AdmittedWrite {
            new: self.subject.new.as_ref().filter(|_| verdict.changes != Changes::Nothing)?,
            may_be_by_hand: field_manager.map_or(self.requester != Requester::ServiceAccount, is_by_hand),
            changes: verdict.changes,
            is_annotated: !is_audited && self.requester != Requester::Trusted,
        };
        self.baseline_to_save()?.remember(&write, byte_budget)
    }

    /// The same for a `Scale`, which has only its managedFields to save in.
    pub fn remember_count(&self) -> Option<Value> {
        let scale = self.request.object.as_ref()?.get().ok()?;
        self.baseline_to_save()?.remember_count(scale, self.requester == Requester::Trusted)
    }

    fn baseline_to_save(&self) -> Option<&Baseline<'a>> {
        let config = &self.context.world.snapshot.config;
        self.baselines.iter().find(|baseline| {
            !mode::is_always_audit(config, &baseline.declaration()) || baseline.is_annotated()
        })
    }

    fn untrusted_applier(&self) -> Option<UntrustedApplier> {
        self.as_untrusted(self.baselines.first()?.applied_by()?)
    }

    /// This applier, if an untrusted requester seems to be it. A delete names no field manager, but an applier's
    /// account is mostly named after one.
    pub(super) fn as_untrusted(&self, applied: &Applied<'_>) -> Option<UntrustedApplier> {
        let is_alike = |manager: &Pattern| {
            self.request.field_manager.as_ref().is_some_and(|name| manager.matches(name))
                || self.request.user_info.username.ends_with(manager.literal())
        };
        let may_be_applier = match self.requester {
            Requester::Trusted => false,
            Requester::ServiceAccount => true,
            Requester::Person | Requester::Console => !applied.applier.run_by_people,
        };
        (may_be_applier && !self.is_preview() && applied.applier.managers.iter().any(is_alike))
            .then(|| UntrustedApplier::new(applied, self.subject.id, self.request))
    }
}
