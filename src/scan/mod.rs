//! Holds live objects against git, from a cluster or from a file. `diff` and the background scan
//! differ only in what they do with each [`ScanResult`].

mod absent;
mod applied;
mod autoscalers;
mod coverage;
mod dropped_fields;
mod file;
mod listed;
mod object;
mod pauses;
mod samples;
mod taken_over;
mod unguarded;
mod unmanaged;

use std::collections::{BTreeSet, HashSet};
use std::time::Instant;

use jiff::Timestamp;

use crate::adopt::{Adoption, Subject};
use crate::cluster::{Access, Api};
use crate::declared::baseline::{Baseline, Observed, Resolution, World, resolve};
use crate::declared::release::Driver;
use crate::declared::unmanaged::lists_anything_in;
use crate::declared::{Basis, Declaration, Entry, Kind, Owners, Provenance, Snapshot, Unguarded};
use crate::json::Object;
use crate::kubernetes::{Autoscalers, LiveObject, ObjectName, ObjectRef, OpenApi, Resource};
use crate::pause;
use crate::text::some_of;
use crate::verdict::is_wholly_ignored;
use crate::verdict::scan::{Scanned, Scanner};
pub use coverage::Coverage;
use dropped_fields::OpenApiCache;
pub use file::file;
pub use object::{Found, object};
pub use pauses::{OverduePause, PauseSearch, Paused};
pub use samples::lint_with_samples;
use unmanaged::{Governed, Search};
pub use unmanaged::{Unmanaged, UnmanagedFindings};

#[derive(Clone, Default)]
pub struct Scope {
    pub namespace: Option<String>,
    pub explain: bool,
    /// Look for orphans in custom kinds that no inventory names, too.
    pub is_thorough: bool,
    /// A config that has been cut down to some of its sources would have the others' objects pass for unmanaged.
    pub finds_unmanaged: bool,
    /// Work out the patches or the manifest that would take each object into git.
    pub adopts: bool,
    /// The objects that an earlier scan found Flux to skip. Only a scan soon after a reconciliation can tell.
    pub skipped: HashSet<ObjectName>,
}

type Report<'r> = &'r mut (dyn FnMut(ScanResult) + Send);

/// What a scan could not look at.
#[derive(Default)]
pub struct Gaps {
    pub warnings: Vec<String>,
    /// The groups and kinds with declared objects that we may not list.
    pub forbidden: BTreeSet<(String, String)>,
    /// The other kinds that we may not list.
    forbidden_undeclared: Vec<String>,
}

impl Gaps {
    /// With one for the forbidden kinds that no object's status tells of.
    pub fn all_warnings(self) -> Vec<String> {
        self.warnings.into_iter().chain(cannot_list(&self.forbidden_undeclared)).collect()
    }
}

fn cannot_list(kinds: &[String]) -> Option<String> {
    (!kinds.is_empty()).then(|| {
        format!("these kinds cannot be listed, and no inventory names any of them: {}", some_of(kinds))
    })
}

/// Reports each declared object in `scope` exactly once.
pub async fn cluster(
    api: &Api,
    snapshot: &Snapshot,
    owners: &Owners,
    scope: &Scope,
    report: Report<'_>,
) -> (Gaps, UnmanagedFindings) {
    let (mut inspector, mut gaps) = (Inspector::new(snapshot, owners, scope), Gaps::default());
    gaps.warnings.extend(autoscalers::read(api, &mut inspector).await);
    let (mut search, mut governed) = (Search::new(inspector.world(), scope), Governed::default());
    let report: Report<'_> = &mut |result| {
        governed.note(&result);
        report(result)
    };
    listed::scan(api, &inspector, &mut search, &mut gaps, report).await;
    if !snapshot.config.appliers.is_empty() {
        applied::scan(api, &inspector, &mut search, &mut gaps, report).await;
    }
    // One namespace does not show whether anything is guarded elsewhere.
    if scope.namespace.is_some() && lists_anything_in(inspector.world(), "") {
        governed.add("");
    }
    search.list_the_rest(api, &inspector.access, &governed, &mut gaps).await;
    (gaps, search.finish(&governed))
}

/// The lists that together have all of a kind but Helm's release records, which are large and never declared.
fn queries_without_records(resource: &Resource) -> &'static [&'static str] {
    match Driver::of_kind(&resource.group, &resource.kind) {
        Some(Driver::Secret) => &["?fieldSelector=type!%3Dhelm.sh%2Frelease.v1"],
        Some(Driver::ConfigMap) => &["?labelSelector=owner!%3Dhelm", "?labelSelector=owner%3Dhelm,!version"],
        None => &[""],
    }
}

/// How an object stands whose kind the cluster does not serve.
fn unserved(snapshot: &Snapshot, group: &str) -> SyncStatus {
    match &snapshot.catalog {
        Some(catalog) if !catalog.unavailable_groups.contains(group) => SyncStatus::Missing,
        _ => SyncStatus::Unreadable(format!("the API service of {group} does not answer")),
    }
}

/// An inventory does not tell whether a Job has a TTL.
fn may_expire(declaration: &Declaration<'_>) -> bool {
    let has_ttl = || {
        declaration
            .tree()
            .at(&["spec", "ttlSecondsAfterFinished"])
            .is_some_and(|seconds| seconds.integer().is_some())
    };
    (declaration.object.group, declaration.object.kind) == ("batch", "Job")
        && (!declaration.has_content() || has_ttl())
}

/// How one declared object stands.
pub struct ScanResult {
    pub object: ObjectName,
    pub provenance: Provenance,
    /// When git came to declare it as it does, if we saw that.
    pub declared_since: Option<Instant>,
    pub status: SyncStatus,
    /// What limits or explains the status.
    pub remark: Option<&'static str>,
    /// Absent if the object was not compared.
    pub compared_by: Option<ComparedBy>,
    pub scanned: Scanned,
    pub uid: String,
    /// It has the record of a `break-glass --pause`.
    pub has_pause: bool,
    /// Only if the scope asks for it.
    pub adoption: Option<Adoption>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ComparedBy {
    /// The whole manifest, from a listed source, a Helm release or last-applied.
    Manifest,
    /// The fields that the applier manages, which do not show what was removed before we came.
    FieldOwnership,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SyncStatus {
    InSync,
    /// It is as its owner last applied it, but that may not be what git has.
    Behind,
    Drifted,
    Missing,
    Unguarded(Unguarded),
    Unreadable(String),
}

impl Scope {
    fn has_namespace(&self, namespace: &str) -> bool {
        self.namespace.as_ref().is_none_or(|wanted| wanted == namespace)
    }

    pub fn includes(&self, kind: &Kind, entries: &[Entry]) -> bool {
        self.namespace.is_none()
            || (!kind.is_cluster_scoped()
                && entries.iter().any(|entry| self.has_namespace(&entry.object.namespace)))
    }
}

struct Inspector<'s> {
    snapshot: &'s Snapshot,
    owners: &'s Owners,
    scope: &'s Scope,
    autoscalers: Autoscalers,
    access: Access,
    openapi: OpenApiCache,
}

impl<'s> Inspector<'s> {
    fn new(snapshot: &'s Snapshot, owners: &'s Owners, scope: &'s Scope) -> Self {
        let mut autoscalers = Autoscalers::default();
        autoscalers.extend(snapshot.scale_targets().cloned());
        Self {
            snapshot,
            owners,
            scope,
            autoscalers,
            access: Access::default(),
            openapi: OpenApiCache::default(),
        }
    }

    fn world(&self) -> World<'s> {
        World { snapshot: self.snapshot, owners: self.owners, now: Timestamp::now() }
    }

    /// `None` if nothing declares the object.
    fn seen(&self, live: &Object<'_>) -> Option<ScanResult> {
        self.seen_knowing(live, None)
    }

    fn seen_knowing(&self, live: &Object<'_>, openapi: Option<&OpenApi>) -> Option<ScanResult> {
        let (id, config) = (ObjectRef::of(live), &self.snapshot.config);
        let live = LiveObject::new(live);
        let baselines = match resolve(self.world(), id, Observed::Object(&live)) {
            Resolution::Guarded(baselines) => baselines,
            Resolution::Unguarded(baseline, why) => {
                return Some(ScanResult::new(&baseline.declaration(), SyncStatus::Unguarded(why)));
            }
            Resolution::Unmanaged(_) | Resolution::Undeclared => return None,
        };
        let scanner =
            Scanner { config, autoscalers: &self.autoscalers, openapi, explain: self.scope.explain };
        let (closest, scanned) = scanner.scan(&baselines, &live)?;
        let (is_recreated, knows_git) = (closest.is_recreated(), !closest.is_as_recreated());
        let closest = closest.declaration();
        let result = ScanResult::new(&closest, SyncStatus::InSync);
        let status = match scanned.total {
            0 => self.unless_ignored(
                &baselines.iter().map(Baseline::declaration).collect::<Vec<_>>(),
                if result.provenance.behind().is_some() { SyncStatus::Behind } else { SyncStatus::InSync },
            ),
            _ => SyncStatus::Drifted,
        };
        let adopt = || Adoption::of_drift(self.subject(&closest), &closest, &live, &scanned, config);
        Some(ScanResult {
            adoption: (self.scope.adopts && scanned.total > 0 && knows_git).then(adopt),
            compared_by: Some(if closest.is_from_managed_fields() {
                ComparedBy::FieldOwnership
            } else {
                ComparedBy::Manifest
            }),
            remark: (is_recreated && scanned.total > 0).then_some(unguarded::RECREATED),
            scanned,
            uid: live.metadata("uid").unwrap_or_default().into(),
            has_pause: live.annotation(pause::KEY).is_some(),
            status,
            ..result
        })
    }

    fn unseen(&self, declarations: &[Declaration<'_>], status: SyncStatus) -> Option<ScanResult> {
        let has_expired = status == SyncStatus::Missing && declarations.iter().any(may_expire);
        let status = if has_expired { SyncStatus::Unguarded(Unguarded::Expired) } else { status };
        let (first, status) = (declarations.first()?, self.unless_ignored(declarations, status));
        let is_adopted = self.scope.adopts && status == SyncStatus::Missing;
        let adoption = is_adopted.then(|| Adoption::of_deletion(self.subject(first)));
        Some(ScanResult { adoption, ..ScanResult::new(first, status) })
    }

    fn subject<'d>(&self, declaration: &Declaration<'d>) -> Subject<'d> {
        let object = declaration.object;
        let is_namesake = |other: Declaration<'_>| {
            let ObjectRef { group, kind, namespace, name, .. } = other.object;
            (group, kind, name) == (object.group, object.kind, object.name) && namespace != object.namespace
        };
        let has_namesake = match declaration.basis {
            Basis::Applied(applied, _) => applied.inventory(self.snapshot).any(is_namesake),
            Basis::Listed(source, _) => (self.snapshot.entries())
                .map(|(kind, entry)| self.snapshot.declaration(kind, entry))
                .any(|other| {
                    other.source().is_some_and(|own| own.name() == source.name()) && is_namesake(other)
                }),
        };
        Subject { object, has_namesake }
    }

    fn unless_ignored(&self, declarations: &[Declaration<'_>], status: SyncStatus) -> SyncStatus {
        if is_wholly_ignored(&self.snapshot.config, declarations) {
            SyncStatus::Unguarded(Unguarded::Ignored)
        } else {
            status
        }
    }
}

impl ScanResult {
    fn new(declaration: &Declaration<'_>, status: SyncStatus) -> Self {
        let declared_since = match declaration.basis {
            Basis::Listed(source, object) => source.arrival(object),
            Basis::Applied(..) => None,
        };
        let (object, provenance) = (declaration.name(), declaration.provenance());
        Self {
            object,
            provenance,
            declared_since,
            status,
            remark: None,
            compared_by: None,
            scanned: Scanned::default(),
            uid: String::new(),
            has_pause: false,
            adoption: None,
        }
    }
}
