//! Whether a person's create of an undeclared object makes an unmanaged one.

use std::collections::BTreeSet;

use super::Create;
use crate::config::{Applier, Mode};
use crate::declared::baseline::World;
use crate::declared::release::{self, Driver, Record, Status};
use crate::declared::unmanaged::{self, Power, Powers};
use crate::declared::{Applied, Snapshot};
use crate::kubernetes::preinstalled::is_own_state;
use crate::kubernetes::{ObjectName, ObjectRef};
use crate::verdict::mode::{ModeChoice, Softened};
use crate::verdict::{Judge, NoVerdict, Requester, Verdict};

/// How many sources are read again, in case the object has just been pushed to one.
const MAX_SOURCES: usize = 8;

pub struct UnmanagedCreate {
    /// The object, or else the Helm release that it is part of.
    pub object: ObjectName,
    pub mode: ModeChoice,
    pub power: Option<Power>,
    /// It counts because git governs its namespace, and not because git governs anything at all.
    pub is_by_namespace: bool,
    /// The field manager of the request.
    pub manager: String,
    /// The listed sources that declare something beside it.
    pub sources: Vec<String>,
    /// Why something may declare it after all.
    pub doubt: Option<String>,
}

impl Create<'_, '_, '_> {
    pub(super) fn unmanaged(&self) -> Result<Option<Verdict>, NoVerdict> {
        let Judge { context, request, subject, requester, .. } = *self.judge;
        let (world, id) = (context.world, subject.id);
        let config = &world.snapshot.config;
        // Helm's first write is the release's record, so a refusal of that leaves nothing behind.
        let record = Driver::of_kind(id.group, id.kind).and_then(|driver| Record::of(driver, self.new));
        let installs = record.as_ref().filter(|record| record.status == Status::PendingInstall);
        let release = installs.map(|record| release::id(&record.key.name, id.namespace));
        let release = release.or_else(|| unmanaged::release_of(self.new));
        let is_excused = !config.unmanaged.enabled
            || (record.is_some() && installs.is_none() && subject.is_written_as(|manager| manager == "helm"))
            || unmanaged::is_token(id, self.new)
            || (requester == Requester::Console && is_own_state(id))
            || unmanaged::ignoring(config, id, release).next().is_some()
            || world.snapshot.skips(id)
            || config.appliers.iter().any(|applier| self.is_made_by(applier, release));
        if is_excused {
            return Ok(None);
        }
        let power = Powers::new(world).of(id);
        let namespace = unmanaged::place_of(id, power.as_ref());
        // Without the annotation, what a person makes with a pipeline's tool would be guarded as the pipeline's.
        let would_be_guarded = config.appliers.iter().any(|applier| {
            applier.run_by_people
                && self.looks_like(applier, release).is_some_and(|home| applier.covers(home))
        });
        if !would_be_guarded
            && !unmanaged::lists_anything_in(world, namespace)
            && !context.finds_guarded(namespace)?
        {
            return Ok(None);
        }

        let (sources, doubt) = (sources_beside(world.snapshot, id), self.doubt());
        let mut mode = ModeChoice::of_unmanaged(config, request, id);
        if doubt.is_some() && mode.mode == Mode::Reject {
            mode.soften(Softened::MayBeDeclared);
        }
        let object = release.unwrap_or(ObjectRef { name: id.name_or_prefix(self.new), ..id });
        let object = object.to_name(!object.namespace.is_empty());
        let mut appliers = config.appliers.iter().map(|applier| Applied::by(applier, None, world.owners));
        Ok(Some(Verdict {
            unmanaged: Some(UnmanagedCreate {
                object,
                is_by_namespace: !namespace.is_empty(),
                mode,
                power,
                manager: self.manager(),
                sources,
                doubt,
            }),
            // A hub may log in under a name that looks like a person's.
            untrusted_applier: appliers.find_map(|applied| self.judge.as_untrusted(&applied)),
            ..Verdict::default()
        }))
    }

    /// The namespace by which the applier's `namespaces` go, if the object is made with that applier's tool.
    fn looks_like<'i>(&'i self, applier: &Applier, release: Option<ObjectRef<'i>>) -> Option<&'i str> {
        let (subject, release) = (self.judge.subject, release.filter(|_| applier.uses_helm()));
        let is_alike = subject.is_written_as(|manager| applier.writes_as(manager))
            || (applier.takes_all_releases() && release.is_some());
        is_alike.then(|| release.map_or_else(|| subject.id.home(), |release| release.namespace))
    }

    /// Whether the requester is this applier here, or cannot be told from it.
    fn is_made_by(&self, applier: &Applier, release: Option<ObjectRef<'_>>) -> bool {
        let user = &self.judge.request.user_info;
        match self.looks_like(applier, release) {
            // Helm puts no mark on a hook or on a CRD from `crds/`, so nothing tells where their release is.
            Some("") if applier.uses_helm() => applier.trusts_anywhere(user) || applier.may_be_unidentified(),
            Some(home) => {
                applier.trusts(user, home) || (applier.covers(home) && applier.is_unidentified_in(home))
            }
            None => applier.trusts(user, self.judge.subject.id.home()),
        }
    }

    fn doubt(&self) -> Option<String> {
        let context = self.judge.context;
        let World { snapshot, owners, .. } = context.world;
        let stale = snapshot.sources.iter().find(|source| (context.staleness)(source).is_some());
        let stale = stale.map(|source| format!("source {} is stale", source.name()));
        let unread = || {
            Some(format!("not every {} can be read", owners.unread_kinds(&snapshot.config.appliers).next()?))
        };
        stale.or_else(|| unmanaged::incomplete_source(snapshot)).or_else(unread)
    }
}

fn sources_beside(snapshot: &Snapshot, id: ObjectRef<'_>) -> Vec<String> {
    let names: BTreeSet<_> = unmanaged::sources_in(snapshot, id.namespace).collect();
    names.into_iter().take(MAX_SOURCES).map(Into::into).collect()
}
