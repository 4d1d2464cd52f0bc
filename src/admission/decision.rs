//! What to do about a verdict, given the mode and break-glass.

use super::{Outcome, message, patch};
use crate::cluster::Regarding;
use crate::config::Mode;
use crate::declared::Unguarded;
use crate::kubernetes::join_api_version;
use crate::kubernetes::review::{Operation, Request};
use crate::text::short_line;
use crate::verdict::break_glass::{self, BreakGlass, Grant};
use crate::verdict::pause::{EarlyResume, Switched};
use crate::verdict::{
    Context, Drift, Judge, NoVerdict, Offence, Subject, Triage, UnmanagedCreate, UntrustedApplier, Verdict,
    triage,
};

/// All that answering and recording need. It holds none of the request's trees.
pub struct Decision {
    pub uid: String,
    pub operation: Operation,
    pub is_dry_run: bool,
    /// Absent if the object is not declared.
    pub verdict: Option<Verdict>,
    /// The applier of an object that an untrusted write finds unguarded, and why it is.
    pub unguarded: Option<(String, Unguarded)>,
    pub action: Action,
    /// The break-glass that this request sets.
    pub opened: Option<Grant>,
    /// How this request pauses or resumes an applier.
    pub switched: Option<Switched>,
    pub early_resume: Option<EarlyResume>,
    /// A JSON patch.
    pub patch: Option<Vec<u8>>,
    /// Filled only if there is something to tell.
    pub about: About,
}

#[derive(Default)]
pub struct About {
    pub user: String,
    pub is_person: bool,
    /// The object that the request is for; of a `Scale`, its parent.
    pub regarding: Regarding,
}

pub enum Action {
    Allow,
    Audit,
    Annotate,
    Reject,
    /// The dry run of an apply passes, with a warning of what the real one would get.
    Preview,
    BreakGlass(Grant),
    /// The only drift is that a member of the break-glass groups pauses or resumes an applier.
    Pause,
    RefuseBreakGlass(String),
    /// A later write of a `helm uninstall` that has been refused, and recorded, already.
    RefuseUninstall(String),
}

impl Decision {
    pub fn without_verdict(request: &Request<'_>, action: Action) -> Self {
        Self {
            uid: request.uid.to_string(),
            operation: request.operation,
            is_dry_run: request.dry_run,
            verdict: None,
            unguarded: None,
            action,
            opened: None,
            switched: None,
            early_resume: None,
            patch: None,
            about: About::default(),
        }
    }

    pub fn new(context: &Context<'_>, request: &Request<'_>) -> Result<Self, NoVerdict> {
        let mut decision = Self::without_verdict(request, Action::Allow);
        match triage(context.world.snapshot, request)? {
            Triage::Undeclared => {}
            Triage::Allowed => decision.verdict = Some(Verdict::default()),
            Triage::NeedsJudging => {
                let subject = Subject::of(context, request)?;
                decision.make(&Judge::new(context, request, &subject))?;
            }
        }
        Ok(decision)
    }

    fn make(&mut self, judge: &Judge<'_, '_>) -> Result<(), NoVerdict> {
        self.verdict = judge.verdict()?;
        self.unguarded = judge.passes_unguarded(self.verdict.as_ref());
        if self.unguarded.is_some() {
            self.about = About::new(judge);
        }
        self.early_resume = EarlyResume::by(judge);
        if self.verdict.is_none() && self.early_resume.is_none() {
            return Ok(());
        }
        self.switched = Switched::by(judge);
        self.choose_action(judge);
        let is_declared = self.verdict.is_some();
        self.verdict.get_or_insert_default();
        if judge.context.can_patch && is_declared && self.outcome() != Outcome::Rejected {
            self.patch = patch::patch(judge, self)?;
        }
        if !matches!(self.action, Action::Allow)
            || self.opened.is_some()
            || self.switched.is_some()
            || self.untrusted_applier().is_some()
        {
            self.about = About::new(judge);
        }
        Ok(())
    }

    fn choose_action(&mut self, judge: &Judge<'_, '_>) {
        let (request, config) = (judge.request, &judge.context.world.snapshot.config);
        let inherited = || self.verdict.as_ref().and_then(|verdict| verdict.inherited_grant.clone());
        let grant = match break_glass::of_request(judge) {
            BreakGlass::Closed => inherited(),
            // A copy of an open object has its annotations, which open nothing on an unmanaged one.
            BreakGlass::Refused(_)
                if self.unmanaged().is_some_and(|create| create.mode.mode < Mode::Reject)
                    && !judge.subject.id.is_namespace() =>
            {
                inherited()
            }
            BreakGlass::Open(grant) => Some(grant),
            BreakGlass::Opened(grant) => Some(self.opened.insert(grant).clone()),
            BreakGlass::Refused(why) => return self.action = Action::RefuseBreakGlass(why),
        };
        let refused =
            self.early_resume.as_ref().filter(|resume| resume.mode == Mode::Reject && !judge.is_preview());
        if let Some(resume) = refused {
            return self.action = Action::RefuseBreakGlass(message::early_resume(resume));
        }
        let choice = self.drift().map(|drift| &drift.mode).or(self.unmanaged().map(|create| &create.mode));
        let Some(choice) = choice else { return };
        // A Namespace or CRD that git does not declare may have been annotated unseen, and much goes with it.
        let is_credible =
            !matches!(self.drift(), Some(Drift { offence: Offence::CascadeDeleted { .. }, .. }))
                || break_glass::may_open(request, config);
        self.action = match (grant.filter(|_| is_credible), choice.mode) {
            (_, Mode::Audit) => Action::Audit,
            (None, _) if judge.is_preview() => Action::Preview,
            _ if self.only_switches() && break_glass::may_open(request, config) => Action::Pause,
            (Some(grant), _) => Action::BreakGlass(grant),
            (None, Mode::Annotate) => Action::Annotate,
            (None, Mode::Reject) => Action::Reject,
        };
    }

    pub fn drift(&self) -> Option<&Drift> {
        self.verdict.as_ref()?.drift.as_ref()
    }

    pub fn unmanaged(&self) -> Option<&UnmanagedCreate> {
        self.verdict.as_ref()?.unmanaged.as_ref()
    }

    /// The listed sources whose newest commit could change the verdict.
    pub fn sources_to_refresh(&self) -> Vec<&str> {
        let listed = self.drift().filter(|drift| drift.provenance.applied.is_none());
        let listed = listed.into_iter().flat_map(|drift| drift.also_in.iter().chain([&drift.provenance]));
        let beside = self.unmanaged().into_iter().flat_map(|create| &create.sources);
        listed.map(|listed| &listed.source).chain(beside).map(String::as_str).collect()
    }

    pub fn only_switches(&self) -> bool {
        self.switched.as_ref().zip(self.drift()).is_some_and(|(switched, drift)| switched.is_all_of(drift))
    }

    /// What our annotations give as the reason for this write.
    pub fn why(&self) -> Option<&str> {
        match (&self.action, &self.switched) {
            (Action::Pause, Some(Switched { pauses: true, .. })) => Some("paused the applier"),
            (Action::Pause, _) => Some("resumed the applier"),
            (action, _) => action.reason(),
        }
    }

    pub fn untrusted_applier(&self) -> Option<&UntrustedApplier> {
        self.verdict.as_ref()?.untrusted_applier.as_ref()
    }

    pub fn outcome(&self) -> Outcome {
        match self.action {
            Action::Allow if self.verdict.is_none() => Outcome::Undeclared,
            Action::Allow | Action::Preview => Outcome::Allowed,
            Action::Audit => Outcome::Audited,
            Action::Annotate | Action::BreakGlass(_) | Action::Pause => Outcome::Annotated,
            Action::Reject | Action::RefuseBreakGlass(_) | Action::RefuseUninstall(_) => Outcome::Rejected,
        }
    }
}

impl About {
    fn new(judge: &Judge<'_, '_>) -> Self {
        let (request, id) = (judge.request, judge.subject.id);
        // A `Scale` has its parent's uid.
        let object =
            request.old_object.as_ref().or(request.object.as_ref()).and_then(|object| object.get().ok());
        Self {
            user: short_line(&request.user_info.username, 256),
            is_person: judge.requester.is_person(),
            regarding: Regarding {
                api_version: join_api_version(id.group, id.version),
                kind: id.kind.into(),
                namespace: if id.kind == "Namespace" { String::new() } else { request.namespace.to_string() },
                name: object.map_or(id.name, |object| id.name_or_prefix(object)).into(),
                uid: object.and_then(|object| object.metadata("uid")).unwrap_or_default().into(),
            },
        }
    }
}

impl Action {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Audit => "audit",
            Self::Annotate => "annotate",
            Self::Reject | Self::RefuseBreakGlass(_) | Self::RefuseUninstall(_) => "reject",
            Self::Preview => "preview",
            Self::BreakGlass(_) => "break-glass",
            Self::Pause => "pause",
        }
    }

    /// The reason of the break-glass that lets the write in.
    pub fn reason(&self) -> Option<&str> {
        if let Self::BreakGlass(grant) = self { Some(&grant.reason) } else { None }
    }
}
