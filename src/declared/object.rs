//! One declared object. It is held as compact JSON text, several times smaller than a tree and
//! read back in microseconds when a review needs it.

use std::sync::Arc;

use crate::compare::Unknowable;
use crate::hash::hash;
use crate::json::{Json, Path, Side, write_key};
use crate::kubernetes::{Resource, split_api_version};
use crate::problem::Place;
use crate::yaml::{Node, Value};

#[derive(Debug)]
pub struct Declared {
    pub group: Box<str>,
    pub version: Box<str>,
    pub kind: Box<str>,
    pub name: Box<str>,
    /// The source's, if the manifest names none. Meaningless for a cluster-scoped kind.
    pub namespace: Box<str>,
    pub names_namespace: bool,
    pub file: Arc<str>,
    pub fingerprint: u64,
    pub role: Option<Box<Role>>,
    /// Each value that is not compared: its path, line and why.
    pub unknowable: Box<[(String, u32, Unknowable)]>,
    text: Box<str>,
    /// The line of each node, parents first and keys in order.
    lines: Box<[u32]>,
}

/// What an object means for others.
#[derive(Debug)]
pub enum Role {
    Defines(Arc<Resource>),
    Autoscales(Target),
}

/// The kind, namespace and name of what an autoscaler scales.
pub type Target = [String; 3];

impl Declared {
    /// `node` is a manifest with its type, name and namespace in place.
    pub fn new(mut node: Node, file: Arc<str>, names_namespace: bool) -> Self {
        let mut lines = Vec::new();
        node.visit_mut(&mut |node| lines.push(node.line));
        let mut unknowable = Vec::new();
        find_unknowable(&node, &mut String::new(), &mut unknowable);
        let text = node.to_json();

        let field = |keys: &[&str]| node.text_at(keys).unwrap_or_default();
        let ((group, version), kind) = (split_api_version(field(&["apiVersion"])), field(&["kind"]));
        let tree = || Json::parse(&text).ok();
        let role = match kind {
            "CustomResourceDefinition" => {
                tree().and_then(|crd| Some(Role::Defines(Resource::defined_by(&crd)?.into())))
            }
            "HorizontalPodAutoscaler" | "ScaledObject" => {
                tree().as_ref().and_then(Role::scale_target).map(Role::Autoscales)
            }
            _ => None,
        };
        Self {
            group: group.into(),
            version: version.into(),
            kind: kind.into(),
            name: field(&["metadata", "name"]).into(),
            namespace: field(&["metadata", "namespace"]).into(),
            names_namespace,
            file,
            fingerprint: hash(&text),
            role: role.map(Box::new),
            unknowable: unknowable.into(),
            text: text.as_str().into(),
            lines: lines.as_slice().into(),
        }
    }

    pub fn tree(&self) -> Json<'_> {
        // We wrote the text, and from YAML that is nested less deeply than JSON may be.
        Json::parse(&self.text).unwrap_or_default()
    }

    pub(super) fn is_copy_of(&self, other: &Self) -> bool {
        (self.fingerprint, &self.file, &self.lines) == (other.fingerprint, &other.file, &other.lines)
    }

    pub fn is_secret(&self) -> bool {
        &*self.kind == "Secret"
    }

    pub fn place(&self) -> Place {
        Place::new(&self.file, self.lines.first().copied().unwrap_or(0))
    }

    /// Where `path` is in git, or else the nearest thing around it. `tree` is [`Self::tree`].
    pub fn place_of(&self, tree: &Json<'_>, path: &Path<'_>) -> Place {
        let (mut node, mut position) = (tree, 0);
        for step in &path.0 {
            let Some(child) = step.follow(node, Side::Git) else { break };
            position +=
                1 + node.children().take_while(|other| !std::ptr::eq(*other, child)).map(size).sum::<usize>();
            node = child;
        }
        Place::new(&self.file, self.lines.get(position).copied().unwrap_or(0))
    }
}

impl Role {
    pub fn scale_target(autoscaler: &Json<'_>) -> Option<Target> {
        let target = autoscaler.at(&["spec", "scaleTargetRef"])?;
        let kind = target.text_at(&["kind"]).unwrap_or("Deployment");
        Some(
            [kind, autoscaler.text_at(&["metadata", "namespace"])?, target.text_at(&["name"])?]
                .map(Into::into),
        )
    }
}

fn size(node: &Json<'_>) -> usize {
    1 + node.children().map(size).sum::<usize>()
}

fn find_unknowable(node: &Node, path: &mut String, found: &mut Vec<(String, u32, Unknowable)>) {
    let length = path.len();
    let is_known = |node: &Node| node.scalar().is_some_and(|value| Unknowable::of(value).is_none());
    match &node.value {
        Value::Scalar(value) => found.extend(Unknowable::of(value).map(|why| (path.clone(), node.line, why))),
        Value::List(entries) => {
            for (index, entry) in entries.iter().enumerate().filter(|(_, entry)| !is_known(entry)) {
                path.push_str(&format!("[{index}]"));
                find_unknowable(entry, path, found);
                path.truncate(length);
            }
        }
        Value::Map(members) => {
            for (key, member) in members.iter().filter(|(_, member)| !is_known(member)) {
                let _ = write_key(path, key, length == 0);
                find_unknowable(member, path, found);
                path.truncate(length);
            }
        }
    }
}
