//! An object from the cluster, with its managedFields read at most once.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Deref;

use jiff::Timestamp;

use super::ManagedFields;
use crate::json::{Json, Object};

pub struct LiveObject<'a> {
    object: Cow<'a, Object<'a>>,
    fields: OnceCell<ManagedFields<'a>>,
}

impl<'a> LiveObject<'a> {
    pub fn new(object: &'a Object<'a>) -> Self {
        Self { object: Cow::Borrowed(object), fields: OnceCell::new() }
    }

    pub fn owned(object: Object<'a>) -> Self {
        Self { object: Cow::Owned(object), fields: OnceCell::new() }
    }

    pub fn created(&self) -> Option<Timestamp> {
        self.metadata("creationTimestamp")?.parse().ok()
    }

    /// Whether one of its owner references is a controller's.
    pub fn has_controller(&self) -> bool {
        let references = self.tree.list_at(&["metadata", "ownerReferences"]);
        references.iter().any(|reference| reference.get("controller") == Some(&Json::Bool(true)))
    }

    pub fn fields(&self) -> &ManagedFields<'a> {
        self.fields.get_or_init(|| ManagedFields::of(&self.object))
    }
}

impl<'a> Deref for LiveObject<'a> {
    type Target = Object<'a>;

    fn deref(&self) -> &Object<'a> {
        &self.object
    }
}
