//! A request's object, which stays text until it is asked for.

use std::sync::OnceLock;

use crate::json::{Json, Object, Skimmed};

/// Without the slash, which JSON may escape.
const OUR_DOMAIN: &str = "driftgate.dev";

pub enum LazyObject<'a> {
    Read(Object<'a>),
    Skimmed(Skimmed<'a>, OnceLock<Object<'a>>),
}

impl<'a> LazyObject<'a> {
    pub(super) fn skimmed(text: Skimmed<'a>) -> Self {
        Self::Skimmed(text, OnceLock::new())
    }

    pub fn get(&self) -> serde_json::Result<&Object<'a>> {
        match self {
            Self::Read(object) => Ok(object),
            Self::Skimmed(text, read) => match read.get() {
                Some(object) => Ok(object),
                None => text.object().map(|object| read.get_or_init(|| object)),
            },
        }
    }

    /// `false` only if the object has no field manager of this name.
    pub fn may_have_manager(&self, manager: &str) -> bool {
        match self {
            Self::Skimmed(text, _) => text.may_contain(manager),
            Self::Read(object) => object.managed_fields.is_some_and(|text| text.may_contain(manager)),
        }
    }

    /// `false` only if the object has no annotation or managedFields entry of ours.
    pub fn may_have_ours(&self) -> bool {
        let Self::Read(object) = self else { return self.may_have_manager(OUR_DOMAIN) };
        let annotations = object.tree.at(&["metadata", "annotations"]).map_or(&[][..], Json::members);
        annotations.iter().any(|(key, _)| key.starts_with(OUR_DOMAIN)) || self.may_have_manager(OUR_DOMAIN)
    }
}
