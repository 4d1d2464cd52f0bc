//! Judges a write to a Helm release's record. That is the first write of an upgrade, a rollback and an uninstall,
//! so a refusal here leaves the record as it was. Refusing only its objects would leave it failed or `uninstalling`.
//!
//! This needs no right to read Secrets. The request has a manifest, and the `objects` in that show whose release
//! it is and whether break-glass has opened it.

mod objects;
mod operation;

use super::break_glass;
use super::deletion::is_wholly_ignored;
use super::mode::{self, ModeChoice, Softened};
use super::{Drift, Judge, NoVerdict, Offence, Requester, Subject, UntrustedApplier, Verdict};
use crate::config::Config;
use crate::declared::annotation::Annotation;
use crate::declared::release::{self, Driver, RECORD_PREFIX, Record, Revision};
use crate::declared::{Applied, Declared};
use crate::json::Json;
use crate::kubernetes::ObjectRef;
use crate::kubernetes::review::Request;
use objects::Sighting;
pub use operation::HelmOperation;

/// A command that somebody who is not the applier runs on a release.
pub struct HandOperation {
    pub operation: HelmOperation,
    /// Those of the record that is written.
    pub revision: u32,
    pub chart: Option<String>,
    pub namespace: String,
    pub pre_delete_jobs: Vec<String>,
}

struct RecordWrite<'w, 'a, 'r> {
    judge: &'w Judge<'a, 'r>,
    record: &'w Record,
    operation: HelmOperation,
    /// Absent if the record is damaged.
    manifest: Option<Revision>,
}

/// Whether the request may write a record of a followed applier's, going by its kind and name.
pub fn is_record_write(config: &Config, request: &Request<'_>) -> bool {
    let driver = Driver::of_kind(&request.kind.group, &request.kind.name);
    driver.is_some_and(|driver| Driver::used_by(&config.appliers).contains(&driver))
        && request.object_name().is_ok_and(|name| name.starts_with(RECORD_PREFIX))
}

/// The record as it was, or as it is being created.
pub fn record_in(config: &Config, request: &Request<'_>, subject: &Subject<'_>) -> Option<Record> {
    is_record_write(config, request).then_some(())?;
    let driver = Driver::of_kind(subject.id.group, subject.id.kind)?;
    let mut record = Record::of(driver, subject.old.as_ref().or(subject.new.as_ref())?)?;
    record.key.storage_namespace = request.namespace.to_string();
    Some(record)
}

pub fn judge(judge: &Judge<'_, '_>, record: &Record) -> Result<Option<Verdict>, NoVerdict> {
    let Subject { old, new, .. } = judge.subject;
    let operation =
        (!is_applier(judge, record)).then(|| HelmOperation::of(record, judge.subject, judge.requester));
    let verdict = match operation.flatten().zip(old.as_ref().or(new.as_ref())) {
        Some((operation, object)) => {
            RecordWrite { judge, record, operation, manifest: Revision::read(record, object).ok() }
                .verdict()?
        }
        None => None,
    };
    // Our annotation tells that a revision was made by hand. Helm drops it with each write, and nobody may forge it.
    let [carried, sent] = [old, new].map(|object| object.as_ref().map(|object| Annotation::of(object)));
    let is_annotated = [&carried, &sent].into_iter().flatten().any(|annotation| !annotation.is_empty());
    let has_grant = new.as_ref().is_some_and(|new| new.annotation(break_glass::UNTIL).is_some());
    let verdict = verdict.or_else(|| (is_annotated || has_grant).then(Verdict::default));
    Ok(verdict.map(|verdict| Verdict { carried: carried.unwrap_or_default(), ..verdict }))
}

/// `true` spares the pipeline's own deploys all reading. A release that is a HelmRelease's is never the pipeline's.
fn is_applier(judge: &Judge<'_, '_>, record: &Record) -> bool {
    let (world, key) = (judge.context.world, &record.key);
    let config = &world.snapshot.config;
    let mut plain = config.helm_appliers().filter(|applier| applier.takes_all_releases());
    judge.requester == Requester::Trusted
        || (plain.any(|applier| applier.trusts(&judge.request.user_info, &key.storage_namespace))
            && world.owners.applied_release(&config.appliers, key).is_none())
}

impl RecordWrite<'_, '_, '_> {
    fn verdict(&self) -> Result<Option<Verdict>, NoVerdict> {
        let is_first = matches!(self.operation, HelmOperation::Install | HelmOperation::Restore);
        let sighting = if self.operation == HelmOperation::Restore {
            Sighting::Nothing
        } else {
            self.look_at_objects()?
        };
        match sighting {
            Sighting::Guarded(verdict) => Ok(Some(*verdict)),
            _ if is_first || matches!(sighting, Sighting::NotGuarded) => Ok(self.admitted()),
            // An uninstall ends by deleting the records, when the objects are gone.
            Sighting::Gone if self.operation == HelmOperation::DeleteRevision => Ok(None),
            Sighting::Gone => self.verdict_without_objects(false),
            _ => self.verdict_without_objects(true),
        }
    }

    /// A new record is no drift by itself. But if the applier did not make it, it must not pass for the applier's.
    fn admitted(&self) -> Option<Verdict> {
        let Judge { context, request, subject, .. } = *self.judge;
        let (config, id) = (&context.world.snapshot.config, self.id());
        let applied = self.applied_by_record().filter(|_| subject.old.is_none())?;
        let is_by_hand = Requester::of_applied(request, subject, id, &applied, config) != Requester::Trusted
            && !applied.is_unidentified(id)
            && !mode::is_always_audit(config, &applied.declaration(id, None, &Json::Null));
        is_by_hand.then(|| Verdict { is_hand_made_record: true, ..Verdict::default() })
    }

    /// Goes by the owner that names the release, or else by who wrote the record and where it is.
    fn applied_by_record(&self) -> Option<Applied<'_>> {
        let (world, key) = (self.judge.context.world, &self.record.key);
        let (appliers, namespace) = (&world.snapshot.config.appliers, self.namespace());
        let by_owner =
            world.owners.applied_release(appliers, key).filter(|applied| applied.covers(self.id()));
        by_owner.or_else(|| {
            // Without its HelmRelease, we know neither whether Flux still has the release nor which account it uses.
            let applier = release::applier_of(appliers, namespace, &self.record.managers)?;
            applier
                .owner
                .is_none()
                .then(|| Applied::of_named_release(applier, &key.name, namespace, world.owners))
        })
    }

    /// `may_be_open` says that there may be objects with a break-glass which we cannot see.
    fn verdict_without_objects(&self, may_be_open: bool) -> Result<Option<Verdict>, NoVerdict> {
        let Some(applied) = self.applied_by_record() else { return Ok(None) };
        let (mut verdict, snapshot) = (self.verdict_for(&applied)?, self.judge.context.world.snapshot);
        let may_be_open = may_be_open
            && snapshot.catalog.is_some()
            && break_glass::may_open(self.judge.request, &snapshot.config);
        if let Some(drift) = verdict.drift.as_mut().filter(|_| may_be_open) {
            drift.mode.soften(Softened::ReleaseUnread);
        }
        Ok(Some(verdict))
    }

    fn verdict_for(&self, applied: &Applied<'_>) -> Result<Verdict, NoVerdict> {
        let Judge { context, request, subject, .. } = *self.judge;
        let (config, id) = (&context.world.snapshot.config, self.id());
        let requester = Requester::of_applied(request, subject, id, applied, config);
        if requester == Requester::Trusted || applied.is_unidentified(id) {
            return Ok(Verdict::default());
        }
        // helm-controller writes the records as the account that the HelmRelease names, which may be news to us.
        let is_account = requester == Requester::ServiceAccount;
        if let Some(owner) = applied.owner_to_read().filter(|_| is_account && context.may_read_owner) {
            return Err(NoVerdict::NeedsOwner(Box::new(owner)));
        }
        let Some(mut choice) = self.strictest_mode(applied) else { return Ok(Verdict::default()) };
        if is_account && applied.may_have_unknown_account() {
            choice.soften(Softened::OwnersUnread);
        }
        let manifest = self.manifest.as_ref();
        let offence = HandOperation {
            operation: self.operation,
            revision: self.record.revision,
            chart: manifest.and_then(|manifest| manifest.chart.clone()),
            namespace: self.namespace().into(),
            pre_delete_jobs: manifest.map(|manifest| manifest.pre_delete_jobs.clone()).unwrap_or_default(),
        };
        let declaration = applied.declaration(id, None, &Json::Null);
        Ok(Verdict {
            drift: Some(Drift::new(&[declaration], 0, choice, Offence::Release(offence))),
            untrusted_applier: is_account.then(|| UntrustedApplier::new(applied, id, request)),
            ..Verdict::default()
        })
    }

    /// The command must be refused here if the write of any of its objects would be. `None` if rules cover them all.
    fn strictest_mode(&self, applied: &Applied<'_>) -> Option<ModeChoice> {
        let Judge { context, request, .. } = *self.judge;
        let snapshot = context.world.snapshot;
        let mut objects: Vec<_> =
            self.manifest.iter().flat_map(Revision::objects).map(Declared::id).collect();
        objects.extend(objects.is_empty().then(|| self.id()));
        let choices = objects.into_iter().filter_map(|id| {
            let declaration = [applied.declaration(id, snapshot.resource(id.group, id.kind), &Json::Null)];
            (!is_wholly_ignored(&snapshot.config, &declaration)).then_some(())?;
            ModeChoice::softest(context, request, &declaration).map(|(_, choice)| choice)
        });
        choices.max_by_key(|choice| choice.mode)
    }

    /// The release, as commands name it. That is by where Helm finds it.
    fn id(&self) -> ObjectRef<'_> {
        release::id(&self.record.key.name, &self.record.key.storage_namespace)
    }

    fn namespace(&self) -> &str {
        self.manifest.as_ref().map_or(&self.record.key.storage_namespace, |manifest| &manifest.namespace)
    }
}
