//! Which Helm release an object belongs to, and which applier a release belongs to.

use super::{Applied, Owners};
use crate::config::{Applier, Config};
use crate::declared::FromRelease;
use crate::declared::release::{Release, named_by};
use crate::json::Object;
use crate::kubernetes::ObjectRef;

impl<'a> Applied<'a> {
    /// `None` if none of `appliers` follows the release.
    pub fn of_release(release: &'a Release, appliers: &'a [Applier], owners: &'a Owners) -> Option<Self> {
        owners
            .applied_release(appliers, &release.key)
            .or_else(|| Self::of_ownerless_release(release, appliers, owners))
    }

    pub(super) fn of_ownerless_release(
        release: &'a Release,
        appliers: &'a [Applier],
        owners: &'a Owners,
    ) -> Option<Self> {
        let applied =
            Self::of_named_release(release.applier(appliers)?, &release.key.name, &release.namespace, owners);
        Some(Self { release: Some(release), ..applied })
    }

    /// For a release of which we know only the name.
    pub fn of_named_release(
        applier: &'a Applier,
        name: &'a str,
        namespace: &'a str,
        owners: &'a Owners,
    ) -> Self {
        Self { release_name: Some((name, namespace)), ..Self::by(applier, None, owners) }
    }

    /// For an object with no field of any applier's, as when a program that we do not know of has installed it.
    pub fn by_manifest(
        id: ObjectRef<'a>,
        object: &'a Object<'_>,
        appliers: &'a [Applier],
        owners: &'a Owners,
    ) -> Option<Self> {
        let release = listing_release(id, named_by(object), false, owners)?;
        Self::of_release(release, appliers, owners).filter(|applied| applied.covers(id))
    }

    /// Adds the release of an object that this applier has written.
    pub(super) fn with_release_of(self, id: ObjectRef<'_>, object: &'a Object<'_>) -> Self {
        if !self.applier.uses_helm() {
            return self;
        }
        let (owners, named) = (self.owners, named_by(object));
        // A HelmRelease says where its records are, so no others count.
        let release = if self.release_name.is_some() {
            self.release
        } else {
            let by_name = || named.and_then(|(name, namespace)| owners.releases.named(name, namespace));
            listing_release(id, named, true, owners).or_else(by_name)
        };
        let of_record = release.filter(|release| release.problem.is_none());
        let of_record = of_record.map(|release| (&*release.key.name, &*release.namespace));
        let chart_label = object.tree.text_at(&["metadata", "labels", "helm.sh/chart"]);
        Self { release, release_name: self.release_name.or(of_record).or(named), chart_label, ..self }
    }

    /// Whether it is a Helm release that no owner stands behind.
    pub fn is_plain_release(&self) -> bool {
        self.applier.uses_helm() && self.applier.owner.is_none()
    }

    /// Whether it is a Helm release that the applier has had no part in.
    pub fn is_hand_release(&self) -> bool {
        self.owner.is_none() && self.release.is_some_and(|release| release.is_by_hand)
    }

    /// Such a release is listed as unmanaged, so it is not behind, and nothing is missing from it.
    pub fn is_unmanaged_release(&self, config: &Config) -> bool {
        config.unmanaged.enabled && self.is_hand_release()
    }

    pub(super) fn describe_release(&self) -> Option<FromRelease> {
        let (name, namespace) = self.release_name?;
        let revision = self.revision.or_else(|| self.release?.revisions.first().map(|first| &**first));
        Some(FromRelease {
            name: name.into(),
            namespace: namespace.into(),
            chart: revision
                .map_or_else(|| self.chart_label.map(Into::into), |revision| revision.chart.clone()),
            revision: revision.map(|revision| revision.number),
        })
    }
}

/// Whoever may create a Secret can make up a record. So one counts only for an object that names its release, is in
/// the record's own namespace, or `is_helms` and names no release.
fn listing_release<'o>(
    id: ObjectRef<'_>,
    named: Option<(&str, &str)>,
    is_helms: bool,
    owners: &'o Owners,
) -> Option<&'o Release> {
    if owners.releases.is_empty() {
        return None;
    }
    let is_named = |release: &Release| named == Some((&release.key.name, &release.namespace));
    let is_at_home = |release: &Release| release.key.storage_namespace == release.namespace;
    let counts = |release: &&Release| {
        let may_be_its = is_named(release) || (is_helms && named.is_none());
        // One that is stored elsewhere must not hide a release that we cannot read.
        (may_be_its && (is_at_home(release) || owners.releases.has_read(&release.namespace)))
            || release.key.storage_namespace == id.namespace
    };
    let candidates = owners.releases.listing(id).filter(counts);
    candidates.max_by_key(|release| (is_named(release), !release.is_by_hand, is_at_home(release)))
}
