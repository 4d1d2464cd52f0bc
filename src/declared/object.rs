//! One declared object. It is held packed, many times smaller than a tree, and unpacked in
//! microseconds when a review needs it.

mod packed;
mod shared_name;
pub mod stored_form;

use std::sync::Arc;

use crate::compare::Unknowable;
use crate::hash::hash;
use crate::json::{Json, Path, Side, write_key};
use crate::kubernetes::{Autoscalers, Autoscaling, ObjectRef, Resource, Target, split_api_version};
use crate::text::Place;
use crate::yaml::{Node, Value};
use packed::Packed;
use shared_name::{SharedName, shared};

#[derive(Debug)]
pub struct Declared {
    pub group: SharedName,
    pub version: SharedName,
    pub kind: SharedName,
    pub name: Box<str>,
    /// The source's, if the manifest names none. Meaningless for a cluster-scoped kind.
    pub namespace: SharedName,
    pub names_namespace: bool,
    pub file: Arc<str>,
    /// Tells forms of an object apart, within this process.
    pub fingerprint: u64,
    pub role: Option<Box<Role>>,
    has_unknowable: bool,
    packed: Packed,
}

/// What an object means for others.
#[derive(Debug)]
pub enum Role {
    Defines(Arc<Resource>),
    Autoscales((Target, Autoscaling)),
}

impl Declared {
    /// `node` is a manifest in its [`stored_form`].
    pub fn new(node: Node, file: Arc<str>, names_namespace: bool) -> Self {
        let packed = Packed::new(&node);
        let field = |keys: &[&str]| node.text_at(keys).unwrap_or_default();
        let ((group, version), kind) = (split_api_version(field(&["apiVersion"])), field(&["kind"]));
        let role = match kind {
            "CustomResourceDefinition" => {
                Resource::defined_by(&packed.tree()).map(|resource| Role::Defines(resource.into()))
            }
            "HorizontalPodAutoscaler" | "ScaledObject" => {
                Autoscalers::target_of(&packed.tree()).map(Role::Autoscales)
            }
            _ => None,
        };
        Self {
            group: shared(group),
            version: shared(version),
            kind: shared(kind),
            name: field(&["metadata", "name"]).into(),
            namespace: shared(field(&["metadata", "namespace"])),
            names_namespace,
            file,
            fingerprint: hash(packed.values()),
            role: role.map(Box::new),
            has_unknowable: has_unknowable(&node),
            packed,
        }
    }

    pub fn id(&self) -> ObjectRef<'_> {
        let Self { group, version, kind, namespace, name, .. } = self;
        ObjectRef { group, version, kind, namespace, name }
    }

    pub fn tree(&self) -> Json<'_> {
        self.packed.tree()
    }

    /// Grows with the time that unpacking and comparing take.
    pub fn packed_bytes(&self) -> usize {
        self.packed.values().len()
    }

    /// Each value that is not compared: its path, line and why.
    pub fn unknowable(&self) -> Vec<(String, u32, Unknowable)> {
        let mut found = Vec::new();
        if self.has_unknowable {
            find_unknowable(&self.tree(), &mut self.packed.lines(), &mut String::new(), &mut found);
        }
        found
    }

    pub(super) fn is_copy_of(&self, other: &Self) -> bool {
        (&self.file, &self.packed) == (&other.file, &other.packed)
    }

    pub fn place(&self) -> Place {
        Place::new(&self.file, self.packed.lines().next().unwrap_or(0))
    }

    /// Where `path` is in git, or else the nearest thing around it. `tree` is [`Self::tree`].
    pub fn place_of(&self, tree: &Json<'_>, path: &Path<'_>) -> Place {
        let (mut node, mut position) = (tree, 0);
        for step in &path.0 {
            let Some(child) = step.follow(node, Side::Git) else { break };
            position += 1 + node
                .children()
                .take_while(|other| !std::ptr::eq(*other, child))
                .map(Json::size)
                .sum::<usize>();
            node = child;
        }
        Place::new(&self.file, self.packed.lines().nth(position).unwrap_or(0))
    }
}

fn has_unknowable(node: &Node) -> bool {
    match &node.value {
        Value::Scalar(value) => Unknowable::of(value).is_some(),
        Value::List(entries) => entries.iter().any(has_unknowable),
        Value::Map(members) => members.values().any(has_unknowable),
    }
}

fn find_unknowable(
    node: &Json<'_>,
    lines: &mut impl Iterator<Item = u32>,
    path: &mut String,
    found: &mut Vec<(String, u32, Unknowable)>,
) {
    let (length, line) = (path.len(), lines.next().unwrap_or(0));
    found.extend(Unknowable::of(node).map(|why| (path.clone(), line, why)));
    for (index, entry) in node.entries().iter().enumerate() {
        path.push_str(&format!("[{index}]"));
        find_unknowable(entry, lines, path, found);
        path.truncate(length);
    }
    for (key, member) in node.members() {
        let _ = write_key(path, key, length == 0);
        find_unknowable(member, lines, path, found);
        path.truncate(length);
    }
}
