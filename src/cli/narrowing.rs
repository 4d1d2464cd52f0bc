//! What `diff`'s argument stands for: one object, or the objects of one owner or Helm release.

use super::connect::Focus;
use super::target::Target;
use crate::cluster::Api;
use crate::config::Config;
use crate::declared::{Provenance, release};
use crate::kubernetes::ObjectName;
use crate::scan::ScanResult;

pub enum Narrowing {
    Nothing,
    Object(ObjectName),
    /// With its objects. In any namespace, if it has none.
    Owner(ObjectName),
    /// An object or an owner in a file.
    InFile(Target),
}

impl Narrowing {
    pub async fn in_cluster(target: Option<Target>, api: &Api, config: &Config) -> anyhow::Result<Self> {
        let Some(target) = target else { return Ok(Self::Nothing) };
        let object = target.resolve(api).await?;
        let mut owners = config.appliers.iter().filter_map(|applier| applier.owner.as_ref());
        let is_owner = owners.any(|owner| owner.group == object.group && owner.kind == object.kind);
        Ok(match is_owner || release::is_release(&object) {
            true => Self::Owner(ObjectName { namespace: target.namespace, ..object }),
            false => Self::Object(object),
        })
    }

    pub fn includes(&self, result: &ScanResult, config: &Config) -> bool {
        self.includes_any([result.object.clone()].into_iter().chain(owners_of(&result.provenance, config)))
    }

    pub fn includes_object(&self, object: ObjectName) -> bool {
        self.includes_any([object].into_iter())
    }

    pub fn includes_owner(&self, provenance: &Provenance, config: &Config) -> bool {
        !matches!(self, Self::Object(_)) && self.includes_any(owners_of(provenance, config))
    }

    /// `namespace` is the one that the whole command is limited to.
    pub fn focus(&self, namespace: Option<&String>) -> Focus {
        match self {
            Self::Object(object) => Focus::on_object(object),
            Self::Owner(owner) => {
                let mut focus = Focus::on_namespaces(Vec::from_iter(owner.namespace.clone()));
                focus.releases.name = release::is_release(owner).then(|| owner.name.clone());
                focus
            }
            Self::Nothing | Self::InFile(_) => Focus::on_namespaces(Vec::from_iter(namespace.cloned())),
        }
    }

    fn includes_any(&self, mut candidates: impl Iterator<Item = ObjectName>) -> bool {
        match self {
            Self::Nothing | Self::Object(_) => true,
            Self::InFile(target) => candidates.any(|candidate| target.matches(&candidate)),
            Self::Owner(owner) => candidates.any(|candidate| {
                (&candidate.group, &candidate.kind, &candidate.name)
                    == (&owner.group, &owner.kind, &owner.name)
                    && (owner.namespace.is_none()
                        || candidate.namespace.is_none()
                        || owner.namespace == candidate.namespace)
            }),
        }
    }

    /// What to say if it includes nothing.
    pub fn unmatched(&self) -> Option<String> {
        match self {
            Self::Nothing | Self::Object(_) => None,
            Self::Owner(owner) => Some(format!("no object belongs to {owner}")),
            Self::InFile(target) => Some(format!("the file has no {target} that is declared")),
        }
    }
}

/// Its owner and its Helm release.
fn owners_of(provenance: &Provenance, config: &Config) -> impl Iterator<Item = ObjectName> {
    let release =
        provenance.release().map(|release| release::id(&release.name, &release.namespace).to_name(true));
    owner_of(provenance, config).into_iter().chain(release)
}

fn owner_of(provenance: &Provenance, config: &Config) -> Option<ObjectName> {
    let (kind, namespace, name) = provenance.owner_name()?;
    let owner_kind = config
        .appliers
        .iter()
        .filter_map(|applier| applier.owner.as_ref())
        .find(|owner| owner.kind == kind)?;
    Some(ObjectName {
        group: owner_kind.group.clone(),
        version: String::new(),
        kind: kind.into(),
        namespace: namespace.map(Into::into),
        name: name.into(),
    })
}
