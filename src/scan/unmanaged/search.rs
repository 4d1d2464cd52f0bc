//! Collects the hand-made objects that nothing declares, and picks out those that are unmanaged.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Governed, Unmanaged, UnmanagedFindings, owners, releases};
use crate::adopt::Manifest;
use crate::declared::baseline::World;
use crate::declared::unmanaged::{self, HandMade, Powers, is_left_out};
use crate::json::Object;
use crate::kubernetes::{KindSchema, LiveObject, ObjectRef};
use crate::scan::Scope;

/// Of the hand-made ones, wherever they are. That many take about 20 MiB.
const MAX_OBJECTS: usize = 100_000;

pub struct Search<'s> {
    pub(super) world: World<'s>,
    pub(super) scope: &'s Scope,
    found: Vec<Unmanaged>,
    /// By group and kind: whether its list, where one has been tried, was whole.
    pub(super) lists: BTreeMap<(String, String), bool>,
    /// A source that has not loaded whole may declare what seems hand-made.
    incomplete_source: Option<String>,
}

impl<'s> Search<'s> {
    pub fn new(world: World<'s>, scope: &'s Scope) -> Self {
        let incomplete_source = unmanaged::incomplete_source(world.snapshot);
        Self { world, scope, found: Vec::new(), lists: BTreeMap::new(), incomplete_source }
    }

    pub fn is_for(&self, group: &str, kind: &str) -> bool {
        self.scope.adopts
            || (self.scope.finds_unmanaged
                && self.world.snapshot.config.unmanaged.enabled
                && !is_left_out(group, kind))
    }

    /// Notes that all of a kind has been offered to [`Self::add`], or that its list has failed.
    pub fn note_list(&mut self, group: &str, kind: &str, is_whole: bool) {
        self.lists.insert((group.into(), kind.into()), is_whole);
    }

    /// `live` is not guarded, and no source or inventory lists it.
    pub fn add(&mut self, live: &Object<'_>, made: HandMade) {
        let live = &LiveObject::new(live);
        let (id, snapshot) = (ObjectRef::of(live), self.world.snapshot);
        let may_be_declared = made.edit.is_none() && self.incomplete_source.is_some();
        if !self.is_for(id.group, id.kind)
            || may_be_declared
            || snapshot.skips(id)
            || self.found.len() == MAX_OBJECTS
        {
            return;
        }
        let schema = || KindSchema::new(id.group, id.version, id.kind, snapshot.resource(id.group, id.kind));
        let manifest = self.scope.adopts.then(|| Manifest::of(live, &made, schema()));
        let kind = [id.group, id.version, id.kind];
        let shared = self
            .found
            .last()
            .map(|last| &last.kind)
            .filter(|known| known.iter().map(|text| &**text).eq(kind));
        let mut found = Unmanaged {
            kind: shared.cloned().unwrap_or_else(|| Arc::new(kind.map(Into::into))),
            namespace: id.namespace.into(),
            name: id.name.into(),
            uid: live.metadata("uid").unwrap_or_default().into(),
            manager: made.manager.into(),
            created: live.created(),
            edit: made.edit.map(Box::new),
            details: None,
        };
        if let Some(release) = unmanaged::release_of(live) {
            found.details_mut().release = Some(release.to_name(true));
        }
        if manifest.is_some() {
            found.details_mut().manifest = manifest;
        }
        self.found.push(found);
    }

    /// With each Helm release as one entry.
    pub fn finish(self, governed: &Governed) -> UnmanagedFindings {
        let folds = !self.scope.adopts;
        let mut findings = self.finish_one_by_one(governed);
        if folds {
            releases::fold(&mut findings.objects);
        }
        findings
            .objects
            .sort_by_cached_key(|found| (!found.comes_first(), found.namespace.clone(), found.rank()));
        findings
    }

    pub fn finish_one_by_one(self, governed: &Governed) -> UnmanagedFindings {
        let Self { world, scope, mut found, lists, incomplete_source } = self;
        let shortfall = match incomplete_source {
            _ if found.len() == MAX_OBJECTS => {
                Some(format!("more than the limit of {MAX_OBJECTS} objects were made by hand"))
            }
            why => why.filter(|_| scope.finds_unmanaged && world.snapshot.config.unmanaged.enabled),
        };
        // A list that has to begin again brings some objects twice.
        found.sort_unstable_by(|one, other| order(one.id()).cmp(&order(other.id())));
        found.dedup_by(|later, first| order(later.id()) == order(first.id()));
        let powers = Powers::new(world);
        for object in &mut found {
            if let Some(power) = powers.of(object.id()) {
                object.details_mut().power = Some(power);
            }
        }
        let mut used_entries = BTreeSet::new();
        // Whoever asks for a manifest wants it wherever the object is.
        if !scope.adopts {
            releases::attach_unmarked(&mut found);
            keep_governed(&mut found, governed);
            found.retain(|object| {
                let ignoring = unmanaged::ignoring(&world.snapshot.config, object.id(), object.release());
                ignoring.inspect(|position| used_entries.extend([*position])).count() == 0
            });
            owners::describe(&mut found, world, &powers);
        }
        let unread =
            lists.into_iter().filter(|((group, kind), is_whole)| !is_whole && !is_left_out(group, kind));
        UnmanagedFindings {
            objects: found,
            used_entries,
            unread: unread.map(|(kind, _)| kind).collect(),
            shortfall,
        }
    }
}

fn order(id: ObjectRef<'_>) -> [&str; 4] {
    [id.namespace, id.kind, id.group, id.name]
}

/// Admission annotates an object only where git governs, and a Helm release counts whole.
///
/// Pipelines run Helm too, and most charts have cluster-scoped objects. So a release that admission has not seen a
/// person install counts only in a namespace that git governs.
fn keep_governed(found: &mut Vec<Unmanaged>, governed: &Governed) {
    let annotated = found.iter().filter(|object| object.edit.is_some()).filter_map(Unmanaged::release);
    let annotated: BTreeSet<_> = annotated.map(|release| release.path()).collect();
    found.retain(|object| {
        let power = object.details().and_then(|details| details.power.as_ref());
        let release = object.release();
        object.edit.is_some()
            || release.is_some_and(|release| annotated.contains(&release.path()))
            || governed.0.contains(unmanaged::place_of(release.unwrap_or(object.id()), power))
    });
}
