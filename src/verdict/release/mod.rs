//! Judges a write to a Helm release's record. That is the first write of an upgrade, a rollback and an uninstall,
//! so a refusal here leaves the release as it was. Refusing only its objects would leave it failed or `uninstalling`.
//!
//! This needs no right to read Secrets. The request has a manifest, and the objects in that show whose release
//! it is and whether break-glass has opened it.

mod operation;

use super::break_glass::{self, Grant};
use super::deletion::is_wholly_ignored;
use super::mode::{ModeChoice, Softened};
use super::{Drift, Fetched, Judge, NoVerdict, Offence, Requester, Subject, UntrustedApplier, Verdict};
use crate::config::Config;
use crate::declared::annotation::Annotation;
use crate::declared::baseline::Baseline;
use crate::declared::release::{self, Driver, RECORD_PREFIX, Record, Revision};
use crate::declared::{Applied, Declared};
use crate::json::Json;
use crate::kubernetes::review::Request;
use crate::kubernetes::{LiveObject, ObjectRef, is_builtin_group};
pub use operation::HelmOperation;

/// How many of a manifest's objects are tried. Many may be new, or of kinds that we may not read.
const MAX_TRIED: usize = 32;
/// How many must agree that the release is open, or is not guarded.
const ENOUGH: usize = 4;

/// A command that somebody who is not the applier runs on a release.
pub struct HandOperation {
    pub operation: HelmOperation,
    /// Those of the record that is written.
    pub revision: u32,
    pub chart: Option<String>,
    pub pre_delete_jobs: Vec<String>,
}

/// What one object of the manifest shows.
enum Sighting {
    Guarded(Box<Verdict>),
    /// No followed applier has deployed it with Helm, or that applier has let go of it.
    NotGuarded,
    Gone,
    Nothing,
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
    let operation = (judge.requester != Requester::Trusted)
        .then(|| HelmOperation::of(record, judge.subject, judge.requester))
        .flatten();
    let verdict = match operation.zip(old.as_ref().or(new.as_ref())) {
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

impl RecordWrite<'_, '_, '_> {
    fn verdict(&self) -> Result<Option<Verdict>, NoVerdict> {
        let (mut open, mut not_guarded, mut gone) = (Vec::new(), 0, 0);
        for object in self.objects_to_try() {
            match self.look_at(object)? {
                Sighting::Guarded(verdict) if verdict.release_grant.is_none() => return Ok(Some(*verdict)),
                Sighting::Guarded(verdict) => open.push(*verdict),
                Sighting::NotGuarded => not_guarded += 1,
                Sighting::Gone => gone += 1,
                Sighting::Nothing => {}
            }
            if open.len() + not_guarded == ENOUGH {
                break;
            }
        }
        // An uninstall ends by deleting the records, when the objects are gone.
        let is_purge = gone > 0 && self.operation == HelmOperation::DeleteRevision;
        if !open.is_empty() || not_guarded > 0 || is_purge {
            return Ok(open.pop());
        }
        self.verdict_without_objects(gone == 0)
    }

    /// We may not read Secrets, and often not custom resources. CRDs are large. What Helm keeps can outlive its release.
    fn objects_to_try(&self) -> impl Iterator<Item = &Declared> {
        let is_purge = self.operation == HelmOperation::DeleteRevision;
        let can_tell =
            |object: &&Declared| !(object.id().is_secret() || (is_purge && release::is_kept(&object.tree())));
        let mut objects: Vec<_> = self.manifest.iter().flat_map(Revision::objects).filter(can_tell).collect();
        objects.sort_by_key(|object| {
            (&*object.kind == "CustomResourceDefinition", !is_builtin_group(&object.group))
        });
        objects.into_iter().take(MAX_TRIED)
    }

    fn look_at(&self, object: &Declared) -> Result<Sighting, NoVerdict> {
        let (context, id) = (self.judge.context, object.id());
        let (snapshot, config) = (context.world.snapshot, &context.world.snapshot.config);
        let Some(resource) = snapshot.resource(id.group, id.kind) else { return Ok(Sighting::Nothing) };
        let id = ObjectRef { namespace: if resource.namespaced { id.namespace } else { "" }, ..id };
        let version = resource.closest_version(id.version).map_or(id.version, |served| &served.name);
        let live = match context.fetch([id.group, version, id.namespace, &resource.plural, id.name])? {
            Fetched::Found(object) => LiveObject::new(object),
            Fetched::NotFound => return Ok(Sighting::Gone),
            Fetched::Unreadable => return Ok(Sighting::Nothing),
        };
        let owners = context.world.owners;
        let baseline = Baseline::applied(id, &live, Some(resource), &config.appliers, owners);
        match baseline
            .as_ref()
            .and_then(|baseline| baseline.unguarded(context.world.now, config.scan.grace.0))
        {
            Some(why) if why.is_orphan() => return Ok(Sighting::NotGuarded),
            Some(_) => return Ok(Sighting::Nothing),
            None => {}
        }
        let applied = match &baseline {
            Some(baseline) => baseline.applied_by().filter(|applied| applied.applier.uses_helm()).cloned(),
            None => Applied::by_manifest(id, &live, &config.appliers, owners),
        };
        let Some(applied) = applied else { return Ok(Sighting::NotGuarded) };
        let verdict = self.verdict_for(&applied)?;
        let release_grant = verdict.drift.as_ref().and_then(|_| Grant::on(&live, config, context.world.now));
        Ok(Sighting::Guarded(Box::new(Verdict { release_grant, ..verdict })))
    }

    /// Goes by the owner that names the release, or else by who wrote the record and where it is.
    /// `may_be_open` says that there may be objects with a break-glass which we cannot see.
    fn verdict_without_objects(&self, may_be_open: bool) -> Result<Option<Verdict>, NoVerdict> {
        let (world, key) = (self.judge.context.world, &self.record.key);
        let (config, namespace) = (&world.snapshot.config, self.namespace());
        let by_record = || {
            let applier = release::applier_of(&config.appliers, namespace, &self.record.managers)?;
            Some(Applied::of_named_release(applier, &key.name, namespace, world.owners))
        };
        let by_owner = world.owners.applied_release(&config.appliers, key);
        let Some(applied) = by_owner.filter(|applied| applied.covers(self.id())).or_else(by_record) else {
            return Ok(None);
        };
        let mut verdict = self.verdict_for(&applied)?;
        let may_be_open = may_be_open
            && world.snapshot.catalog.is_some()
            && break_glass::may_open(self.judge.request, config);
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
        let key = &self.record.key;
        let (group, kind) = (release::GROUP, release::KIND);
        ObjectRef { group, version: "", kind, namespace: &key.storage_namespace, name: &key.name }
    }

    fn namespace(&self) -> &str {
        self.manifest.as_ref().map_or(&self.record.key.storage_namespace, |manifest| &manifest.namespace)
    }
}
