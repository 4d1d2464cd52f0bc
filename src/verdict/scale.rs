//! The scale subresource. A `Scale` shows only a count, so it is judged as git's own object with
//! that count in it, and rules and defaults apply as they do to any write.

use crate::json::{Json, Object};
use crate::kubernetes::{ObjectRef, Resource};

pub const USUAL_PATH: [&str; 2] = ["spec", "replicas"];

/// Where the kind keeps its replica count. `None` if nothing tells.
pub fn replicas_path<'r>(
    id: ObjectRef<'_>,
    resource: Option<&'r Resource>,
    git: &Json<'_>,
) -> Option<Vec<&'r str>> {
    let version = resource.and_then(|resource| resource.closest_version(id.version));
    match version.and_then(|version| version.replicas_path.as_deref()) {
        Some(path) => Some(path.trim_start_matches('.').split('.').collect()),
        None => (matches!(id.group, "" | "apps") || git.at(&USUAL_PATH).is_some()).then(|| USUAL_PATH.into()),
    }
}

pub fn count(scale: &Object<'_>) -> i64 {
    // Zero is left out.
    scale.tree.at(&USUAL_PATH).and_then(Json::integer).unwrap_or(0)
}

pub fn parent_with<'a>(scale: &Object<'a>, git: &Json<'a>, path: &[&'a str]) -> Object<'a> {
    let mut tree = git.clone();
    tree.set(path, count(scale).into());
    Object { tree, managed_fields: scale.managed_fields, last_applied: None }
}
