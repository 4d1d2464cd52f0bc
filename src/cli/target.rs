//! `KIND/NAME`, as kubectl takes it, or `release/NAME` for a Helm release.

use anyhow::{Context, ensure};

use crate::cluster::{Api, KindNames};
use crate::declared::release;
use crate::kubernetes::{ObjectName, guess_plural};
use crate::text::{near_miss, short_line};

const MAX_NAME: usize = 253;

/// For files, which come with no cluster to ask.
const SHORT_NAMES: &str = "app=Application cj=CronJob cm=ConfigMap crd=CustomResourceDefinition deploy=Deployment \
    ds=DaemonSet hpa=HorizontalPodAutoscaler hr=HelmRelease ing=Ingress ks=Kustomization limits=LimitRange \
    netpol=NetworkPolicy no=Node ns=Namespace pc=PriorityClass pdb=PodDisruptionBudget po=Pod pv=PersistentVolume \
    pvc=PersistentVolumeClaim quota=ResourceQuota rc=ReplicationController rs=ReplicaSet sa=ServiceAccount \
    sc=StorageClass sts=StatefulSet svc=Service";

pub struct Target {
    /// In lower case: `deploy`, `deployments.apps` or `deployment.v1.apps`.
    kind: String,
    pub name: String,
    pub namespace: Option<String>,
}

impl Target {
    pub fn parse(text: &str, namespace: Option<String>) -> anyhow::Result<Self> {
        let parts = text.split_once('/').filter(|(kind, name)| is_name(kind) && is_name(name));
        let (kind, name) = parts
            .with_context(|| format!("expected KIND/NAME, such as deploy/web, but got `{}`", shown(text)))?;
        check_namespace(namespace.as_deref())?;
        Ok(Self { kind: kind.to_lowercase(), name: name.into(), namespace })
    }

    /// The object that is meant, which need not exist.
    pub async fn resolve(&self, api: &Api) -> anyhow::Result<ObjectName> {
        let mut served = api.kind_names().await.context("cannot reach the cluster")?;
        // Last, so that a kind of the cluster's own with this name comes first.
        served.push(KindNames {
            group: release::GROUP.into(),
            version: String::new(),
            kind: release::KIND.into(),
            plural: guess_plural(release::KIND),
            short: Vec::new(),
            is_namespaced: true,
        });
        let found = served
            .iter()
            .find(|resource| self.spells_out(resource))
            .or(served.iter().find(|resource| self.abbreviates(resource)));
        let found = found.with_context(|| {
            let meant = near_miss(&self.kind, served.iter().map(|resource| resource.kind.as_str()));
            let meant = meant.map(|kind| format!("; did you mean `{}`?", kind.to_lowercase()));
            format!("the cluster has no kind `{}`{}", self.kind, meant.unwrap_or_default())
        })?;
        let namespace = self.namespace.as_deref().unwrap_or(api.default_namespace());
        Ok(ObjectName {
            group: found.group.clone(),
            version: found.version.clone(),
            kind: found.kind.clone(),
            namespace: found.is_namespaced.then(|| namespace.into()),
            name: self.name.clone(),
        })
    }

    /// Without a cluster. In any namespace, unless one was given.
    pub fn matches(&self, object: &ObjectName) -> bool {
        let short = SHORT_NAMES.split_whitespace().filter_map(|pair| pair.split_once('='));
        let names = KindNames {
            group: object.group.clone(),
            version: object.version.clone(),
            kind: object.kind.clone(),
            plural: guess_plural(&object.kind),
            short: short.filter(|(_, kind)| *kind == object.kind).map(|(short, _)| short.into()).collect(),
            is_namespaced: object.namespace.is_some(),
        };
        object.name == self.name
            && self.namespace.as_ref().zip(object.namespace.as_ref()).is_none_or(|(one, other)| one == other)
            && (self.spells_out(&names) || self.abbreviates(&names))
    }

    fn spells_out(&self, names: &KindNames) -> bool {
        self.word_in(names).is_some_and(|word| word == names.plural || word.eq_ignore_ascii_case(&names.kind))
    }

    fn abbreviates(&self, names: &KindNames) -> bool {
        self.word_in(names).is_some_and(|word| names.short.iter().any(|short| short == word))
    }

    /// What stands before the group, if the group fits. It may be cut short at a dot.
    fn word_in(&self, names: &KindNames) -> Option<&str> {
        let Some((word, group)) = self.kind.split_once('.') else { return Some(&self.kind) };
        let group = group.strip_prefix(&format!("{}.", names.version)).unwrap_or(group);
        let rest = names.group.strip_prefix(group)?;
        (rest.is_empty() || rest.starts_with('.')).then_some(word)
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}/{}", self.kind, self.name)
    }
}

pub fn check_namespace(namespace: Option<&str>) -> anyhow::Result<()> {
    namespace.into_iter().try_for_each(|name| {
        ensure!(is_name(name), "`{}` is not a namespace's name", shown(name));
        Ok(())
    })
}

/// What the API server takes as one segment of a path.
fn is_name(text: &str) -> bool {
    !matches!(text, "" | "." | "..")
        && text.len() <= MAX_NAME
        && !text.contains(|character: char| character.is_control() || "/%".contains(character))
}

fn shown(text: &str) -> String {
    short_line(text, 80)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kubernetes::ObjectRef;

    #[test]
    fn a_kind_goes_by_each_name_that_kubectl_takes() {
        let web =
            ObjectRef { group: "apps", version: "v1", kind: "Deployment", namespace: "shop", name: "web" };
        let matches = |text: &str| Target::parse(text, None).unwrap().matches(&web.to_name(true));
        for kind in ["deploy", "Deployment", "deployments", "deploy.apps", "deployments.v1.apps"] {
            assert!(matches(&format!("{kind}/web")), "{kind}");
        }
        for text in ["deploy/api", "sts/web", "deployment.batch/web", "deployment.v2.apps/web"] {
            assert!(!matches(text), "{text}");
        }
        for text in ["web", "deploy/", "/web", "deploy/..", "deploy/web/scale", "deploy/a\nb"] {
            assert!(Target::parse(text, None).is_err(), "{text}");
        }
    }
}
