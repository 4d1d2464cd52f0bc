//! What we know about Kubernetes. It only ever refines an answer: an unknown kind or field works
//! like any other.

mod autoscalers;
mod builtin_kinds;
mod catalog;
mod credentials;
pub mod field_set;
mod fields;
pub mod identities;
mod kind_schema;
mod live_object;
mod managed_fields;
mod object_ref;
mod openapi;
pub mod preinstalled;
pub mod review;
pub mod scale;
mod schema;
pub mod units;

pub use crate::json::split_api_version;
pub use autoscalers::{Autoscalers, Autoscaling, Target};
pub use builtin_kinds::{METADATA_OPEN_TO_STATUS, builtin_kinds, is_builtin_group, metadata_open_to_status};
pub use catalog::{Catalog, Resource, Version};
pub use credentials::{HIDDEN, Sensitivity};
pub use fields::{REQUEST_TO_ACT, TEXT_MAPS, is_argo_cd_state};
pub use kind_schema::{DefaultContext, FieldInfo, KindSchema, Order};
pub use live_object::LiveObject;
pub use managed_fields::{
    EntrySets, FOLDED_ENTRIES, FieldsEntry, GRANULAR_MAPS, ManagedFields, Manager, OUR_PREFIX, claims,
    member_set,
};
pub use object_ref::{ObjectName, ObjectRef};
pub use openapi::OpenApi;

pub fn join_api_version(group: &str, version: &str) -> String {
    if group.is_empty() || version.is_empty() {
        [group, version].concat()
    } else {
        format!("{group}/{version}")
    }
}

/// The resource name that a kind has by convention, for when nothing better is known.
pub fn guess_plural(kind: &str) -> String {
    let name = kind.to_lowercase();
    match name.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
        _ if name == "endpoints" => name,
        _ if name.ends_with(['s', 'x']) || name.ends_with("ch") || name.ends_with("sh") => name + "es",
        _ => name + "s",
    }
}
