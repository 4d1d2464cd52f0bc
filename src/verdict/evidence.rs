//! What an object's own records say about who sent which field. Each is read at most once, and
//! only when a verdict hangs on it.

use std::cell::OnceCell;
use std::collections::HashMap;

use crate::compare::{Change, Compare};
use crate::json::{Json, LAST_APPLIED, Object, Path, Step};
use crate::kubernetes::{Knowledge, ManagedFields, Manager};

pub struct Evidence<'a> {
    object: &'a Object<'a>,
    git: &'a Json<'a>,
    knowledge: Knowledge<'a>,
    managed_fields: OnceCell<ManagedFields<'a>>,
    /// The paths at which the last client-side apply differs from git, if there was one.
    last_applied: OnceCell<Option<HashMap<String, Change>>>,
    is_new_apply: OnceCell<bool>,
}

impl<'a> Evidence<'a> {
    pub fn new(object: &'a Object<'a>, git: &'a Json<'a>, knowledge: Knowledge<'a>) -> Self {
        Self {
            object,
            git,
            knowledge,
            managed_fields: OnceCell::new(),
            last_applied: OnceCell::new(),
            is_new_apply: OnceCell::new(),
        }
    }

    pub fn owners(&self, path: &Path<'_>) -> Vec<Manager<'_>> {
        self.managed_fields.get_or_init(|| ManagedFields::of(self.object)).owners(path)
    }

    pub fn owner_names(&self, path: &Path<'_>) -> Vec<&str> {
        self.owners(path).iter().map(|owner| owner.name).collect()
    }

    /// Whether an apply, of either kind, shows that the client sent this undeclared path.
    pub fn was_sent(&self, path: &Path<'_>) -> bool {
        self.last_applied_has(path) || self.is_owned_by_apply(path)
    }

    /// Whether this apply left out a path that the `earlier` one sent, so that a default came back.
    pub fn dropped_since(&self, earlier: &Evidence<'_>, path: &Path<'_>) -> bool {
        let is_new_apply = || self.applied_text().is_some_and(|text| Some(text) != earlier.applied_text());
        if *self.is_new_apply.get_or_init(is_new_apply)
            && earlier.last_applied_has(path)
            && !self.last_applied_has(path)
        {
            return true;
        }
        match self.owners(path).as_slice() {
            [] => earlier.is_owned_by_apply(path) && self.object.managed_fields.is_some(),
            // Inside a list that is applied as a whole, only a schema tells what was sent from a default.
            [owner] => {
                owner.applied && !owner.exactly && !path.ends_in_item() && !self.knowledge.knows_defaults()
            }
            _ => false,
        }
    }

    /// Whether git's value was applied and nobody has written the path since. Then the change came
    /// from a mutating webhook, as those leave no record.
    pub fn was_mutated(&self, path: &Path<'_>) -> bool {
        let appliers =
            self.owner_names(&Path(["metadata", "annotations", LAST_APPLIED].map(Step::Key).into()));
        self.owner_names(path).iter().any(|owner| appliers.contains(owner))
            && self.last_applied_at(path) == Some(None)
    }

    fn is_owned_by_apply(&self, path: &Path<'_>) -> bool {
        // A list that is owned as a whole has the server's defaults inside it.
        self.owners(path).iter().any(|owner| owner.applied && owner.exactly)
    }

    fn applied_text(&self) -> Option<String> {
        self.object.last_applied?.read().ok()
    }

    fn last_applied_has(&self, path: &Path<'_>) -> bool {
        self.last_applied_at(path).flatten().is_some_and(|change| change != Change::Removed)
    }

    /// If there was a client-side apply, how it differs from git at or around `path`.
    fn last_applied_at(&self, path: &Path<'_>) -> Option<Option<Change>> {
        let changes = self.last_applied.get_or_init(|| {
            let text = self.applied_text()?;
            let applied = Object::parse(&text).ok()?;
            let differences = Compare::new(self.knowledge, self.git, &applied.tree).run().differences;
            // An entry that has only moved says nothing about what is in it.
            let real = differences.iter().filter(|difference| difference.change != Change::Moved);
            Some(real.map(|difference| (difference.path.to_string(), difference.change)).collect())
        });
        let changes = changes.as_ref()?;
        let mut around = (1..=path.0.len()).map(|depth| Path(path.0[..depth].to_vec()).to_string());
        Some(around.find_map(|path| changes.get(&path).copied()))
    }
}
