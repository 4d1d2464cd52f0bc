//! Decides what a YAML document declares.

use std::sync::Arc;

use super::{encrypted, variables};
use crate::compare::Unknowable;
use crate::config::Origin;
use crate::declared::{Caveat, Contents, Declared, SkipReason, Skipped, stored_form};
use crate::text::{Place, short_line};
use crate::yaml::Node;

const HOOKS: &[&str] = &["helm.sh/hook", "argocd.argoproj.io/hook"];

/// Labels and annotations with which git tells the applier to keep its hands off.
const OPT_OUTS: &[(&str, &str)] = &[
    ("config.kubernetes.io/local-config", "true"),
    ("kustomize.toolkit.fluxcd.io/reconcile", "disabled"),
    ("kustomize.toolkit.fluxcd.io/ssa", "ignore"),
    ("kustomize.toolkit.fluxcd.io/ssa", "ifnotpresent"),
    ("helm.toolkit.fluxcd.io/driftDetection", "disabled"),
];

#[derive(Default)]
pub struct Manifests {
    pub objects: Vec<Arc<Declared>>,
    pub skipped: Vec<Skipped>,
    pub caveats: Vec<Caveat>,
    /// The sum of the objects' [`Node::weight`].
    pub weight: usize,
}

impl Manifests {
    /// Adds one object. Anything that is not a manifest is passed over.
    pub fn add(&mut self, mut node: Node, file: &Arc<str>, origin: &Origin) {
        let Some((api_version, _)) = node.text_at(&["apiVersion"]).zip(node.text_at(&["kind"])) else {
            return;
        };
        if api_version.starts_with("kustomize.config.k8s.io/") {
            return;
        }
        let title = title(&node);
        node.remove("status");
        encrypted::hide(&mut node);
        if let (Some(values), false) =
            (&origin.variables, is_marked(&node, "kustomize.toolkit.fluxcd.io/substitute", "disabled"))
        {
            variables::substitute(&mut node, values);
        }
        if let Some(reason) = reason_to_skip(&node) {
            return self.skip(Place::new(file, node.line), title, reason);
        }
        let names_namespace = stored_form::settle(&mut node, &origin.namespace);
        self.weight += node.weight();
        self.objects.push(Arc::new(Declared::new(node, file.clone(), names_namespace)));
    }

    pub fn add_to(self, contents: &mut Contents) {
        contents.objects.extend(self.objects);
        contents.skipped.extend(self.skipped);
        contents.caveats.extend(self.caveats);
    }

    pub fn skip(&mut self, place: Place, what: String, reason: SkipReason) {
        self.skipped.push(Skipped { place, what, reason });
    }
}

pub fn title(node: &Node) -> String {
    let name = ["name", "generateName"].iter().find_map(|key| node.text_at(&["metadata", key]));
    let title = format!("{} {}", node.text_at(&["kind"]).unwrap_or_default(), name.unwrap_or_default());
    short_line(title.trim(), 120)
}

fn is_marked(node: &Node, key: &str, value: &str) -> bool {
    let mut marks =
        ["annotations", "labels"].into_iter().filter_map(|map| node.at(&["metadata", map, key])?.spelling());
    marks.any(|mark| mark.eq_ignore_ascii_case(value))
}

fn reason_to_skip(node: &Node) -> Option<SkipReason> {
    let identity: [&[&str]; 6] =
        [&[], &["apiVersion"], &["kind"], &["metadata"], &["metadata", "name"], &["metadata", "namespace"]];
    let is_hook = |key: &&str| {
        node.text_at(&["metadata", "annotations", key]).is_some_and(|hook| hook != "crd-install")
    };
    if HOOKS.iter().any(is_hook) {
        Some(SkipReason::Hook)
    } else if OPT_OUTS.iter().any(|(key, value)| is_marked(node, key, value)) {
        Some(SkipReason::OptedOut)
    } else if let Some(why) = identity.iter().find_map(|keys| Unknowable::of(node.at(keys)?.scalar()?)) {
        Some(SkipReason::Unknowable(why))
    } else {
        node.text_at(&["metadata", "name"]).is_none_or(str::is_empty).then_some(SkipReason::Unnamed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_weighs_what_is_kept_of_it() {
        let config = crate::fixture::config("");
        let weight = |rest: &str| {
            let (file, mut manifests) = ("git.yaml".into(), Manifests::default());
            let text = format!("apiVersion: v1\nkind: Secret\n{rest}");
            let add = |node| manifests.add(node, &file, &config.sources[0].origin);
            crate::yaml::documents(&text, &file, add).unwrap();
            manifests.weight
        };
        assert_eq!(
            weight("metadata: {name: db, managedFields: [{manager: kubectl}]}\nstringData: {user: app}"),
            weight("metadata: {name: db, namespace: shop}\ndata: {user: YXBw}")
        );
    }
}
