//! What `diff` found. This is also its JSON output, so names here are part of the interface.

use serde::Serialize;

use super::connect::Loaded;
use super::diff_owners::{BehindOwner, OwnerFindings};
use super::diff_releases::ReleaseFindings;
use super::diff_unmanaged::{self, UnmanagedReport};
use super::narrowing::Narrowing;
use crate::config::Config;
use crate::declared::unmanaged::title;
use crate::declared::{AppliedFrom, Unguarded};
use crate::scan::{ComparedBy, Coverage, OverduePause, ScanResult, SyncStatus, UnmanagedFindings};
use crate::text::Place;
use crate::verdict::scan::Field;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub summary: Summary,
    #[serde(skip_serializing_if = "Coverage::is_empty")]
    pub appliers: Coverage,
    pub objects: Vec<ObjectReport>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overdue_pauses: Vec<OverduePause>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub behind_owners: Vec<BehindOwner>,
    pub not_compared: Vec<NotCompared>,
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
    /// Each has a warning, and is never in sync.
    #[serde(skip)]
    pub empty_sources: usize,
    #[serde(skip)]
    pub owners: OwnerFindings,
    #[serde(skip)]
    pub releases: ReleaseFindings,
    /// Why there may be more unmanaged objects than it has.
    #[serde(skip)]
    pub unmanaged_shortfall: Option<String>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub in_sync: usize,
    pub drifted: usize,
    pub missing: usize,
    /// Absent unless appliers are followed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub orphaned: Option<usize>,
    /// As their owner last applied them, which is behind. Absent unless appliers are followed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub behind: Option<usize>,
    /// A Helm release counts as one. Absent if they are switched off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unmanaged: Option<usize>,
    /// Against the whole manifest.
    pub compared_exactly: usize,
    pub compared_by_field_ownership: usize,
    /// Whole objects and single values.
    pub not_compared: usize,
    pub not_readable: usize,
    /// Objects in the `--live` file that git does not have.
    pub not_declared: usize,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectReport {
    #[serde(skip)]
    pub title: String,
    #[serde(skip)]
    pub cited: String,
    pub group: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compared_by: Option<ComparedBy>,
    pub source: String,
    pub revision: String,
    #[serde(flatten)]
    pub place: Option<Place>,
    #[serde(flatten)]
    pub applied: Option<AppliedFrom>,
    /// Why it is an orphan, or what limits its status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub drift: Vec<Field>,
    /// May be more than `drift` lists.
    pub drifted_fields: usize,
    pub mutated: Vec<Field>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub set_aside: Vec<Field>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub modes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suggested_rule: Option<String>,
    #[serde(flatten)]
    pub unmanaged: Option<Box<UnmanagedReport>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Status {
    InSync,
    Behind,
    Drifted,
    Missing,
    Orphaned,
    Unmanaged,
    #[default]
    NotCompared,
    NotReadable,
}

#[derive(Serialize)]
pub struct NotCompared {
    pub source: String,
    #[serde(flatten)]
    pub place: Option<Place>,
    pub what: String,
    pub reason: &'static str,
    #[serde(skip)]
    pub explanation: &'static str,
}

impl Report {
    pub fn new(Loaded { snapshot, owners, errors }: &Loaded) -> Self {
        let skipped = snapshot.sources.iter().flat_map(|source| {
            source.contents.iter().flat_map(|contents| contents.not_compared()).map(|skipped| NotCompared {
                source: source.name().into(),
                place: Some(skipped.place),
                what: skipped.what,
                reason: skipped.reason.name(),
                explanation: skipped.reason.explanation(),
            })
        });
        let not_compared: Vec<_> = skipped.collect();
        let duplicates =
            snapshot.duplicates().map(|(kind, entries)| snapshot.describe_duplicate(kind, entries));
        let advice = snapshot.sources.iter().flat_map(|source| source.advice());
        Self {
            summary: Summary {
                not_compared: not_compared.len(),
                orphaned: (!snapshot.config.appliers.is_empty()).then_some(0),
                behind: (!snapshot.config.appliers.is_empty()).then_some(0),
                ..Summary::default()
            },
            empty_sources: snapshot.sources.iter().filter(|source| source.declares_nothing()).count(),
            not_compared,
            warnings: duplicates
                .chain(advice.map(|advice| advice.to_string()))
                .chain(snapshot.catalog.iter().flat_map(|catalog| catalog.warning()))
                .chain(owners.warning())
                .collect(),
            errors: errors.clone(),
            ..Self::default()
        }
    }

    /// Listed sources stay first and unmanaged objects last, each in their order.
    pub fn group_by_owner(&mut self) {
        self.objects.sort_by_cached_key(|object| {
            (object.unmanaged.is_some(), object.applied.as_ref().map(|_| object.source.clone()))
        });
    }

    pub fn add_unmanaged(&mut self, findings: UnmanagedFindings, narrowing: &Narrowing, config: &Config) {
        self.warnings.extend(findings.warning());
        self.unmanaged_shortfall = diff_unmanaged::shortfall(&findings, config);
        let before = self.objects.len();
        for found in findings.objects.into_iter().filter(|found| narrowing.includes_object(found.name())) {
            let object = found.name();
            self.objects.push(ObjectReport {
                title: title(&object),
                group: object.group,
                kind: object.kind,
                namespace: object.namespace,
                name: object.name,
                status: Status::Unmanaged,
                unmanaged: Some(UnmanagedReport::new(found).into()),
                ..ObjectReport::default()
            });
        }
        self.summary.unmanaged = config.unmanaged.enabled.then_some(self.objects.len() - before);
    }

    pub fn add(&mut self, result: ScanResult) {
        self.appliers.count(&result);
        let ScanResult { object, provenance, status: found, remark, scanned, compared_by, .. } = result;
        if !matches!(found, SyncStatus::Unguarded(_)) {
            self.owners.note(&provenance);
            self.releases.note_object(&provenance);
        }
        let (title, source, place) =
            (object.to_string(), provenance.source.clone(), provenance.place.clone());
        let summary = &mut self.summary;
        let (status, counter) = match found {
            SyncStatus::InSync => (Status::InSync, &mut summary.in_sync),
            SyncStatus::Behind => (Status::Behind, summary.behind.get_or_insert(0)),
            SyncStatus::Drifted => (Status::Drifted, &mut summary.drifted),
            SyncStatus::Missing => (Status::Missing, &mut summary.missing),
            SyncStatus::Unguarded(why) if why.is_orphan() => {
                (Status::Orphaned, summary.orphaned.get_or_insert(0))
            }
            SyncStatus::Unguarded(_) => (Status::NotCompared, &mut summary.not_compared),
            SyncStatus::Unreadable(_) => (Status::NotReadable, &mut summary.not_readable),
        };
        *counter += 1;
        let compared_by = compared_by.filter(|_| status != Status::NotCompared);
        summary.compared_exactly += usize::from(compared_by == Some(ComparedBy::Manifest));
        summary.compared_by_field_ownership += usize::from(compared_by == Some(ComparedBy::FieldOwnership));
        let unguarded = if let SyncStatus::Unguarded(why) = found { Some(why) } else { None };
        if let Some(why) = unguarded.filter(|why| !why.is_orphan()) {
            self.not_compared.push(NotCompared {
                source: source.clone(),
                place: place.clone(),
                what: title.clone(),
                reason: why.name(),
                explanation: why.explanation(),
            });
        }
        for rule_use in &scanned.rule_uses {
            self.warnings.extend(
                rule_use
                    .failure
                    .map(|why| format!("the rule at {} fails on {title}: {why}", rule_use.rule.place)),
            );
        }
        self.objects.push(ObjectReport {
            title,
            cited: provenance.to_string(),
            group: object.group,
            kind: object.kind,
            namespace: object.namespace,
            name: object.name,
            status,
            compared_by,
            source,
            revision: provenance.revision,
            place,
            applied: provenance.applied,
            reason: unguarded.filter(|why| why.is_orphan()).map(Unguarded::explanation).or(remark),
            error: if let SyncStatus::Unreadable(why) = found { Some(why) } else { None },
            drift: scanned.drift,
            drifted_fields: scanned.total,
            mutated: scanned.mutated,
            set_aside: scanned.set_aside,
            modes: scanned.modes,
            suggested_rule: scanned.rule,
            unmanaged: None,
        });
    }
}
