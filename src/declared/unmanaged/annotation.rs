//! The unmanaged annotation: who created the object, and when.

use serde::{Deserialize, Serialize};

use crate::declared::annotation::{Edit, OBJECT_PREFIX};
use crate::json::Object;
use crate::kubernetes::ObjectRef;

pub const KEY: &str = "driftgate.dev/unmanaged";
/// More than we ever write.
const MAX_BYTES: usize = 4 * 1024;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Creation {
    /// `Kind/namespace/name`, because controllers copy annotations to other objects. It must be the first key.
    object: String,
    #[serde(flatten)]
    pub edit: Edit,
    /// The field manager that it was created with.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub manager: String,
}

impl Creation {
    pub fn new(id: ObjectRef<'_>, object: &Object<'_>, edit: Edit, manager: &str) -> Self {
        let name = id.name_or_prefix(object);
        Self { object: ObjectRef { name, ..id }.path(), edit, manager: manager.into() }
    }

    /// What `object` has about itself.
    pub fn on(id: ObjectRef<'_>, object: &Object<'_>) -> Option<Self> {
        let text = object.annotation(KEY).filter(|text| text.len() <= MAX_BYTES)?;
        // The API server would not have sent us the write of one that begins otherwise.
        text.strip_prefix(OBJECT_PREFIX)?.strip_prefix(id.kind)?.strip_prefix('/')?;
        let creation: Self = serde_json::from_str(text).ok()?;
        let mut names = [id.name].into_iter().chain(object.metadata("generateName"));
        names.any(|name| creation.object == ObjectRef { name, ..id }.path()).then_some(creation)
    }

    pub fn to_text(&self) -> Option<String> {
        serde_json::to_string(self).ok()
    }
}
