//! What an object's managedFields and last-applied say about who sent which field.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;

use crate::compare::{Change, Compare, Next};
use crate::declared::baseline::Baseline;
use crate::hash::hash;
use crate::json::{Json, LAST_APPLIED, Object, Path, Step};
use crate::kubernetes::identities::{applies_manifests, is_by_hand};
use crate::kubernetes::{FOLDED_ENTRIES, FieldsEntry, KindSchema, LiveObject, Manager, claims};

/// Steps of paths that may be looked up for one object: enough for tens of thousands of real fields.
/// Past it nothing excuses a field, so that a flood of them cannot hide one.
const MAX_STEPS: usize = 1_500_000;

pub struct Evidence<'s, 'a> {
    pub live: &'s LiveObject<'a>,
    pub schema: KindSchema<'s>,
    git: &'s Json<'s>,
    /// The paths, as hashes, at which the last client-side apply differs from git, if there was one.
    last_applied: OnceCell<Option<HashMap<u64, Change>>>,
    is_new_apply: OnceCell<bool>,
    steps_left: Cell<usize>,
}

impl<'s, 'a> Evidence<'s, 'a> {
    pub fn new(live: &'s LiveObject<'a>, baseline: &'s Baseline<'a>) -> Self {
        Self {
            live,
            schema: baseline.schema(live.api().1),
            git: baseline.desired(),
            last_applied: OnceCell::new(),
            is_new_apply: OnceCell::new(),
            steps_left: Cell::new(MAX_STEPS),
        }
    }

    pub fn is_exhausted(&self) -> bool {
        self.steps_left.get() == 0
    }

    fn spend(&self, steps: usize) -> bool {
        self.steps_left.set(self.steps_left.get().saturating_sub(steps));
        !self.is_exhausted()
    }

    pub fn managers(&self, path: &Path<'_>) -> Vec<Manager<'_>> {
        let fields = self.live.fields();
        if self.spend(fields.0.len() * path.0.len()) { fields.managers(path) } else { Vec::new() }
    }

    pub fn manager_names(&self, path: &Path<'_>) -> Vec<&str> {
        self.managers(path).iter().map(|manager| manager.name).collect()
    }

    /// Whether an apply, of either kind, shows that the client sent this undeclared path.
    pub fn was_sent(&self, path: &Path<'_>) -> bool {
        self.last_applied_has(path) || self.is_owned_by_apply(path) || self.is_exhausted()
    }

    /// `false` only if managedFields prove that `manager`, or anyone if there is none, has not sent `path`.
    pub fn may_have_written(&self, manager: Option<&str>, path: &Path<'_>) -> bool {
        let (entries, api_version) = (&self.live.fields().0, self.live.tree.text_at(&["apiVersion"]));
        // A list's entries are not told apart here, so that no spelling of an entry's key can hide a write.
        let keys: Vec<_> = path.0.iter().map_while(Step::key).collect();
        let parent = keys.split_last().map_or(&[][..], |(_, parent)| parent);
        let is_label = matches!(parent.last(), Some(&("labels" | "annotations")));
        let may_have = |entry: &FieldsEntry<'_>| {
            // The server fills in a field from its sibling, such as `serviceAccountName`, only after an apply is noted.
            let has_sibling = entry.is_apply() && !is_label && entry.has(parent);
            entry.has(&keys)
                || has_sibling
                || claims(&entry.fields, path)
                || entry.has(&["stringData"])
                || Some(&*entry.api_version) != api_version
        };
        let mut own =
            entries.iter().filter(|entry| manager.is_none_or(|name| entry.manager == name)).peekable();
        let folded = entries.iter().filter(|entry| entry.manager == FOLDED_ENTRIES);
        !self.spend(entries.len() * path.0.len()) || own.peek().is_none() || own.chain(folded).any(may_have)
    }

    /// Whether this apply left out a path that the `earlier` one sent, so that a default came back.
    pub fn dropped_since(&self, earlier: &Evidence<'_, '_>, path: &Path<'_>) -> bool {
        self.seems_dropped_since(earlier, path) && !self.is_exhausted()
    }

    fn seems_dropped_since(&self, earlier: &Evidence<'_, '_>, path: &Path<'_>) -> bool {
        let is_new_apply =
            || self.live.last_applied.is_some() && self.live.last_applied != earlier.live.last_applied;
        if *self.is_new_apply.get_or_init(is_new_apply)
            && earlier.last_applied_has(path)
            && !self.last_applied_has(path)
        {
            return true;
        }
        match self.managers(path).as_slice() {
            [] => earlier.is_owned_by_apply(path) && self.live.managed_fields.is_some(),
            // Inside a list that is applied as a whole, only a schema tells what was sent from a default.
            [manager] => {
                manager.applied && !manager.exactly && !path.ends_in_item() && !self.schema.knows_defaults()
            }
            _ => false,
        }
    }

    /// Whether git's value was applied and nobody has written the path since. Then the change came
    /// from a mutating webhook, as those leave no record.
    pub fn was_mutated(&self, path: &Path<'_>) -> bool {
        self.last_apply_differs(path) == Some(false)
    }

    /// Whether the last client-side apply differs from git at `path`, if nobody has written there since.
    pub fn last_apply_differs(&self, path: &Path<'_>) -> Option<bool> {
        let appliers = self.client_side_appliers();
        self.manager_names(path).iter().any(|manager| appliers.contains(manager)).then_some(())?;
        Some(self.last_applied_at(path)?.is_some())
    }

    /// Whether the value came from a manifest, and not from a controller.
    pub fn is_appliers(&self, manager: &Manager<'_>) -> bool {
        applies_manifests(manager.name) || self.client_side_appliers().contains(&manager.name)
    }

    /// Whether only controllers manage a field.
    pub fn is_controllers(&self, managers: &[Manager<'_>]) -> bool {
        !managers.is_empty()
            && !managers.iter().any(|manager| self.is_appliers(manager) || is_by_hand(manager.name))
    }

    pub fn has_server_side_apply(&self) -> bool {
        self.live.fields().0.iter().any(FieldsEntry::is_apply)
    }

    fn client_side_appliers(&self) -> Vec<&str> {
        self.manager_names(&Path::of_keys(&["metadata", "annotations", LAST_APPLIED]))
    }

    fn is_owned_by_apply(&self, path: &Path<'_>) -> bool {
        // A list that is owned as a whole has the server's defaults inside it.
        self.managers(path).iter().any(|manager| manager.applied && manager.exactly)
    }

    fn last_applied_has(&self, path: &Path<'_>) -> bool {
        self.last_applied_at(path).flatten().is_some_and(|change| change != Change::Removed)
    }

    /// If there was a client-side apply, how it differs from git at or around `path`.
    fn last_applied_at(&self, path: &Path<'_>) -> Option<Option<Change>> {
        let changes = self.last_applied.get_or_init(|| {
            let applied = Object::parse(self.live.last_applied.as_ref()?).ok()?;
            let mut changes = HashMap::new();
            Compare::new(self.schema, self.git, &applied.tree).run(&mut |path, difference| {
                // An entry that has only moved says nothing about what is in it.
                if difference.change != Change::Moved {
                    changes.extend(hashes_along(path).last().map(|hash| (hash, difference.change)));
                }
                if self.spend(path.0.len()) { Next::Continue } else { Next::Stop }
            });
            Some(changes)
        });
        let changes = changes.as_ref().filter(|_| self.spend(path.0.len()))?;
        Some(hashes_along(path).find_map(|hash| changes.get(&hash).copied()))
    }
}

/// A hash of the path's first step, of its first two, and so on.
fn hashes_along(path: &Path<'_>) -> impl Iterator<Item = u64> {
    path.0.iter().scan(0, |so_far, step| {
        *so_far = match step {
            Step::Key(key) => hash((*so_far, key)),
            Step::Item(_) => hash((*so_far, Path(vec![*step]).to_string())),
        };
        Some(*so_far)
    })
}
