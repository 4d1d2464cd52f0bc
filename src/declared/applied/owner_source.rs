//! What has to be read from the cluster for the followed appliers: their owners, and what those refer to.

use std::collections::BTreeMap;

use super::Owners;
use crate::config::{Applier, Failure, OwnerKind};

/// One kind of object to read, and where in it to find what we need.
#[derive(Debug, Clone, PartialEq)]
pub struct OwnerSource {
    pub owner_kind: OwnerKind,
    /// Only the objects of this name are read, in any namespace.
    pub name: Option<String>,
    /// `false` for what owners only refer to.
    pub is_owner: bool,
    /// For a ConfigMap of settings: the key that names one more mark.
    pub(super) mark_key: Option<String>,
}

impl OwnerSource {
    /// All that the owners of these appliers take.
    pub fn all(appliers: &[Applier]) -> Vec<Self> {
        let owners = || appliers.iter().filter_map(|applier| applier.owner.as_ref());
        // A source may refer to any other, whichever owner it serves.
        let mut source_kinds = BTreeMap::<String, Vec<String>>::new();
        for (group, kinds) in owners().flat_map(|owner| &owner.source_kinds) {
            source_kinds.entry(group.clone()).or_default().extend(kinds.iter().cloned());
        }
        let sources = source_kinds.iter().flat_map(|(group, kinds)| {
            kinds.iter().map(|kind| Self::flux_source(group, kind, &source_kinds))
        });
        let mut all: Vec<Self> = Vec::new();
        for source in owners().flat_map(Self::with_related).chain(sources) {
            if all.iter().all(|known| known.id() != source.id()) {
                all.push(source);
            }
        }
        all
    }

    fn with_related(owner: &OwnerKind) -> impl Iterator<Item = Self> {
        let settings = owner.settings.as_ref().map(|settings| Self {
            mark_key: settings.mark_key.clone(),
            ..Self::plain("", "ConfigMap", Some(&settings.config_map))
        });
        [
            Some(Self::of(owner)),
            settings,
            owner.project.as_ref().map(|project| Self::plain(&owner.group, &project.kind, None)),
            owner.controller.as_ref().map(|name| Self::plain("apps", "Deployment", Some(name))),
            owner.hub_account.as_ref().map(|name| Self::plain("", "ServiceAccount", Some(name))),
        ]
        .into_iter()
        .flatten()
    }

    pub fn of(owner_kind: &OwnerKind) -> Self {
        Self { owner_kind: owner_kind.clone(), name: None, is_owner: true, mark_key: None }
    }

    fn plain(group: &str, kind: &str, name: Option<&String>) -> Self {
        let owner_kind = OwnerKind { group: group.into(), kind: kind.into(), ..OwnerKind::default() };
        Self { owner_kind, name: name.cloned(), is_owner: false, mark_key: None }
    }

    fn flux_source(group: &str, kind: &str, source_kinds: &BTreeMap<String, Vec<String>>) -> Self {
        let owner_kind = OwnerKind {
            group: group.into(),
            kind: kind.into(),
            repository: vec!["spec.url".into(), "spec.bucketName".into()],
            path: vec!["spec.chart".into()],
            source_ref: vec!["spec.sourceRef".into()],
            source_kinds: source_kinds.clone(),
            attempted_revision: vec!["status.artifact.revision".into()],
            failures: vec![Failure {
                r#type: "Ready".into(),
                status: Some("False".into()),
                ..Failure::default()
            }],
            ..OwnerKind::default()
        };
        Self { owner_kind, ..Self::plain(group, kind, None) }
    }

    /// What the keys of all its objects begin with.
    pub(super) fn id(&self) -> String {
        Owners::prefix(&self.owner_kind.group, &self.owner_kind.kind, self.name.as_deref())
    }

    /// `Application`, or `ConfigMap argocd-cm`
    pub fn title(&self) -> String {
        let words: Vec<&str> =
            [&self.owner_kind.kind].into_iter().chain(&self.name).map(|word| &**word).collect();
        words.join(" ")
    }
}
