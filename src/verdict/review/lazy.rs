//! A request's object, which stays text until it is asked for.

use std::sync::OnceLock;

use crate::json::{Object, Skimmed};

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

    /// One of our own annotations. Builds no tree for the usual object, which has none.
    pub fn annotation(&self, key: &str) -> serde_json::Result<Option<&str>> {
        match self {
            Self::Skimmed(text, _) if !text.may_contain("driftgate.dev") => Ok(None),
            _ => Ok(self.get()?.annotation(key)),
        }
    }
}
