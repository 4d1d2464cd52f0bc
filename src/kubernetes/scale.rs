//! The scale subresource, which shows an object's replica count and nothing else.

use super::{ObjectRef, Resource};
use crate::json::{Json, Object};

/// Where a `Scale` has the count, and so do most kinds.
pub const USUAL_PATH: [&str; 2] = ["spec", "replicas"];

/// Where the kind keeps its replica count. `None` if neither its definition nor `tree` tells.
pub fn replicas_path<'r>(
    id: ObjectRef<'_>,
    resource: Option<&'r Resource>,
    tree: &Json<'_>,
) -> Option<Vec<&'r str>> {
    let version = resource.and_then(|resource| resource.closest_version(id.version));
    match version.and_then(|version| version.replicas_path.as_deref()) {
        Some(path) => Some(path.trim_start_matches('.').split('.').collect()),
        None => {
            (matches!(id.group, "" | "apps") || tree.at(&USUAL_PATH).is_some()).then(|| USUAL_PATH.into())
        }
    }
}

pub fn count(scale: &Object<'_>) -> i64 {
    // Zero is left out.
    scale.tree.at(&USUAL_PATH).and_then(Json::integer).unwrap_or(0)
}
