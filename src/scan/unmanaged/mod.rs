//! Finds the unmanaged objects. Only the end of a scan tells where git governs, so the hand-made ones are held
//! until then.

mod lists;
mod owners;
mod releases;
mod search;

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::{ScanResult, SyncStatus};
use crate::adopt::Manifest;
use crate::declared::Snapshot;
use crate::declared::annotation::Edit;
use crate::declared::unmanaged::{Power, controls_access};
use crate::ignore::Advice;
use crate::kubernetes::{ObjectName, ObjectRef};
use crate::lint::{Searched, check_objects};
use crate::text::{count, one_line, some_of};
pub(super) use search::Search;

/// A cluster may have tens of thousands, so what few of them have is boxed.
pub struct Unmanaged {
    /// Group, version and kind.
    kind: Arc<[Box<str>; 3]>,
    namespace: Box<str>,
    name: Box<str>,
    pub uid: Box<str>,
    /// The field manager that it was created with.
    pub manager: Box<str>,
    pub created: Option<Timestamp>,
    /// Who and when, if admission saw it.
    pub edit: Option<Box<Edit>>,
    details: Option<Box<Details>>,
}

#[derive(Default)]
pub struct Details {
    pub power: Option<Power>,
    /// Of an owner: how many objects it lists, and which of those are another's, each with whose.
    pub owns: Option<usize>,
    pub takes_over: Vec<(ObjectName, String)>,
    /// Of a Helm release.
    pub objects: Vec<ObjectName>,
    /// Only if the scope asks for it.
    pub manifest: Option<Manifest>,
    /// The Helm release that it is part of.
    release: Option<ObjectName>,
}

/// What a search for unmanaged objects comes to.
#[derive(Default)]
pub struct UnmanagedFindings {
    /// Those that [come first](Unmanaged::comes_first), then the rest, each by namespace.
    pub objects: Vec<Unmanaged>,
    /// The positions of the entries of `unmanaged.ignore` that have matched one.
    pub used_entries: BTreeSet<usize>,
    /// The groups and kinds that could not be listed everywhere.
    pub unread: BTreeSet<(String, String)>,
    /// Why there may be more.
    pub shortfall: Option<String>,
}

/// The namespaces that hold a guarded object or are one, and the empty one if anything is guarded.
#[derive(Default)]
pub(super) struct Governed(BTreeSet<String>);

impl Governed {
    pub fn note(&mut self, result: &ScanResult) {
        if !matches!(result.status, SyncStatus::Unguarded(_)) {
            self.add(result.object.id().home());
        }
    }

    pub fn add(&mut self, namespace: &str) {
        if !self.0.contains(namespace) {
            self.0.extend([namespace.into(), String::new()]);
        }
    }
}

impl UnmanagedFindings {
    pub fn warning(&self) -> Option<String> {
        self.shortfall.as_ref().map(|why| format!("unmanaged objects may go unseen, as {why}"))
    }

    /// On the entries of `unmanaged.ignore` that have matched nothing.
    pub fn advice(&self, snapshot: &Snapshot) -> Vec<Advice> {
        if self.shortfall.is_some() || snapshot.config.unmanaged.ignore.is_empty() {
            return Vec::new();
        }
        let others = self.objects.iter().map(Unmanaged::id).collect();
        check_objects(snapshot, &Searched { used_entries: &self.used_entries, others, unread: &self.unread })
    }
}

impl Unmanaged {
    pub fn id(&self) -> ObjectRef<'_> {
        let [group, version, kind] = &*self.kind;
        ObjectRef { group, version, kind, namespace: &self.namespace, name: &self.name }
    }

    pub fn name(&self) -> ObjectName {
        self.id().to_name(!self.namespace.is_empty())
    }

    pub fn details(&self) -> Option<&Details> {
        self.details.as_deref()
    }

    pub fn into_details(self) -> Details {
        self.details.map(|details| *details).unwrap_or_default()
    }

    fn details_mut(&mut self) -> &mut Details {
        self.details.get_or_insert_default()
    }

    fn release(&self) -> Option<ObjectRef<'_>> {
        self.details()?.release.as_ref().map(ObjectName::id)
    }

    /// Whether it has a say in who may do what, or in what is deployed.
    pub fn comes_first(&self) -> bool {
        self.rank() < 2
    }

    fn rank(&self) -> u8 {
        let members = self.details().into_iter().flat_map(|details| &details.objects).map(ObjectName::id);
        if members.chain([self.id()]).any(|id| controls_access(id.group, id.kind)) {
            0
        } else if self.details().is_some_and(|details| details.power.is_some()) {
            1
        } else {
            2
        }
    }

    /// `created by dev at 2026-03-02T09:15:00Z; it owns 3 objects`
    pub fn description(&self) -> String {
        Vec::from_iter([self.origin()].into_iter().chain(self.remarks())).join("; ")
    }

    fn origin(&self) -> String {
        match (&self.edit, self.created) {
            (Some(edit), _) => {
                let why =
                    edit.why.as_ref().map(|why| format!(", under break-glass: {why}")).unwrap_or_default();
                one_line(&format!("created by {} at {}{why}", edit.by, edit.time)).into()
            }
            (None, created) => {
                let when = created.map(|time| format!(" at {time}")).unwrap_or_default();
                format!("created with {}{when}", one_line(&self.manager))
            }
        }
    }

    fn remarks(&self) -> Vec<String> {
        let Some(Details { power, owns, takes_over, objects, .. }) = self.details() else {
            return Vec::new();
        };
        let power = owns
            .map(|owns| format!("it owns {}", count(owns, "object")))
            .or(power.as_ref().map(Power::to_string));
        let taken = some_of(takes_over.iter().map(|(object, from)| format!("{object} from {from}")));
        let taken = (!takes_over.is_empty()).then(|| format!("it takes over {taken}"));
        let kinds = BTreeSet::from_iter(
            objects.iter().map(|object| (!controls_access(&object.group, &object.kind), &object.kind)),
        );
        let kinds = some_of(kinds.into_iter().map(|(_, kind)| kind));
        let held =
            (!objects.is_empty()).then(|| format!("it has {} ({kinds})", count(objects.len(), "object")));
        [power, taken, held].into_iter().flatten().collect()
    }
}
