//! An `AdmissionReview` request.

mod lazy;
mod read;

use std::borrow::Cow;

use serde::Deserialize;

use crate::text::Pattern;
pub use lazy::LazyObject;

pub const API_VERSION: &str = "admission.k8s.io/v1";

#[derive(Default)]
pub struct Request<'a> {
    pub uid: Cow<'a, str>,
    pub kind: Type<'a>,
    pub resource: Type<'a>,
    pub sub_resource: Cow<'a, str>,
    /// Empty in a collection delete.
    pub name: Cow<'a, str>,
    pub namespace: Cow<'a, str>,
    pub operation: Operation,
    pub user_info: User<'a>,
    pub object: Option<LazyObject<'a>>,
    /// The size of `object` as JSON.
    pub object_bytes: usize,
    pub old_object: Option<LazyObject<'a>>,
    pub dry_run: bool,
    pub field_manager: Option<String>,
}

/// A group and version, with a kind or a resource.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Type<'a> {
    #[serde(borrow)]
    pub group: Cow<'a, str>,
    #[serde(borrow)]
    pub version: Cow<'a, str>,
    #[serde(borrow, rename = "kind", alias = "resource")]
    pub name: Cow<'a, str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
    #[default]
    Connect,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct User<'a> {
    #[serde(borrow)]
    pub username: Cow<'a, str>,
    groups: Option<Vec<String>>,
}

impl<'a> Request<'a> {
    /// The name of the object, also in a collection delete.
    pub fn object_name(&self) -> serde_json::Result<&str> {
        match self.old_object.as_ref().or(self.object.as_ref()) {
            Some(object) if self.name.is_empty() => Ok(object.get()?.metadata("name").unwrap_or_default()),
            _ => Ok(&self.name),
        }
    }
}

impl Operation {
    pub const ALL: [Self; 4] = [Self::Create, Self::Update, Self::Delete, Self::Connect];

    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
            Self::Connect => "CONNECT",
        }
    }
}

impl User<'_> {
    pub fn is_member(&self, groups: &[Pattern]) -> bool {
        self.groups().iter().any(|group| groups.iter().any(|pattern| pattern.matches(group)))
    }

    /// Whether it is one of `users`, or a member of one of `groups`.
    pub fn is_among(&self, users: &[Pattern], groups: &[Pattern]) -> bool {
        users.iter().any(|name| name.matches(&self.username)) || self.is_member(groups)
    }

    pub fn groups(&self) -> &[String] {
        self.groups.as_deref().unwrap_or_default()
    }
}
