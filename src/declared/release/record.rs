//! What the metadata of one release record tells.

use std::fmt;

use jiff::Timestamp;

use crate::config::Applier;
use crate::declared::annotation::Annotation;
use crate::kubernetes::{LiveObject, ObjectName};
use crate::text::one_line;

/// A record's name is this, the release's name, `.v` and the revision.
pub const RECORD_PREFIX: &str = "sh.helm.release.v1.";

/// The kind of object that `HELM_DRIVER` has Helm keep its records in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Driver {
    Secret,
    ConfigMap,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReleaseKey {
    pub name: String,
    pub storage_namespace: String,
    pub driver: Driver,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    PendingInstall,
    PendingUpgrade,
    PendingRollback,
    Deployed,
    Superseded,
    Failed,
    Uninstalling,
    Uninstalled,
    Unknown,
}

const STATUSES: [(&str, Status); 8] = [
    ("pending-install", Status::PendingInstall),
    ("pending-upgrade", Status::PendingUpgrade),
    ("pending-rollback", Status::PendingRollback),
    ("deployed", Status::Deployed),
    ("superseded", Status::Superseded),
    ("failed", Status::Failed),
    ("uninstalling", Status::Uninstalling),
    ("uninstalled", Status::Uninstalled),
];

#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    pub key: ReleaseKey,
    pub revision: u32,
    pub status: Status,
    pub resource_version: String,
    pub written_at: Option<Timestamp>,
    pub managers: Vec<String>,
    /// The untrusted user who made this revision, if admission saw that.
    pub made_by: Option<String>,
}

impl Driver {
    pub fn of_kind(group: &str, kind: &str) -> Option<Self> {
        [Self::Secret, Self::ConfigMap].into_iter().find(|driver| group.is_empty() && driver.kind() == kind)
    }

    /// Those that these appliers may use. Flux's controller has no choice of driver.
    pub fn used_by(appliers: &[Applier]) -> &'static [Self] {
        let helm_appliers = appliers.iter().filter(|applier| applier.uses_helm());
        match helm_appliers.map(|applier| applier.owner.is_none()).max() {
            None => &[],
            Some(false) => &[Self::Secret],
            Some(true) => &[Self::Secret, Self::ConfigMap],
        }
    }

    pub fn kind(self) -> &'static str {
        match self {
            Self::Secret => "Secret",
            Self::ConfigMap => "ConfigMap",
        }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Secret => "secrets",
            Self::ConfigMap => "configmaps",
        }
    }
}

impl Status {
    pub fn name(self) -> &'static str {
        STATUSES.iter().find(|(_, status)| *status == self).map_or("unknown", |(name, _)| name)
    }

    pub fn is_pending(self) -> bool {
        matches!(self, Self::PendingInstall | Self::PendingUpgrade | Self::PendingRollback)
    }

    pub fn is_uninstall(self) -> bool {
        matches!(self, Self::Uninstalling | Self::Uninstalled)
    }
}

impl Record {
    /// `None` if the object does not have a record's name.
    pub fn of(driver: Driver, object: &LiveObject<'_>) -> Option<Self> {
        let (name, revision) = object.metadata("name")?.strip_prefix(RECORD_PREFIX)?.rsplit_once(".v")?;
        let text = |key| object.metadata(key).unwrap_or_default().to_owned();
        let label = object.tree.text_at(&["metadata", "labels", "status"]);
        let status = STATUSES.iter().find(|(name, _)| Some(*name) == label);
        let drift = Annotation::of(object);
        Some(Self {
            key: ReleaseKey { name: name.into(), storage_namespace: text("namespace"), driver },
            revision: revision.parse().ok()?,
            status: status.map_or(Status::Unknown, |(_, status)| *status),
            resource_version: text("resourceVersion"),
            written_at: object.fields().last_write(),
            managers: object.fields().0.iter().map(|entry| entry.manager.to_string()).collect(),
            made_by: (!drift.is_empty()).then_some(drift.by),
        })
    }

    /// The Secret or ConfigMap itself.
    pub fn object(&self) -> ObjectName {
        self.key.record(self.revision)
    }
}

impl ReleaseKey {
    /// The Secret or ConfigMap that has this revision.
    pub fn record(&self, revision: u32) -> ObjectName {
        ObjectName {
            group: String::new(),
            version: "v1".into(),
            kind: self.driver.kind().into(),
            namespace: Some(self.storage_namespace.clone()),
            name: format!("{RECORD_PREFIX}{}.v{revision}", self.name),
        }
    }
}

/// `shop/web`
impl fmt::Display for ReleaseKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", one_line(&self.storage_namespace), one_line(&self.name))
    }
}
