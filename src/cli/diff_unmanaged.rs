//! What `diff` has to say about unmanaged objects.

use jiff::Timestamp;
use serde::Serialize;

use crate::config::Config;
use crate::declared::unmanaged::{Power, entry_for};
use crate::scan::{Unmanaged, UnmanagedFindings};
use crate::text::some_of;

/// This is also part of `diff`'s JSON.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct UnmanagedReport {
    #[serde(skip)]
    pub comes_first: bool,
    #[serde(skip)]
    pub is_owner: bool,
    /// The rest of its line.
    #[serde(skip)]
    pub description: String,
    /// For `unmanaged.ignore`.
    pub ignore_entry: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    why: Option<String>,
    manager: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    owns: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    takes_over: Vec<Taken>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    feeds: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    objects: Vec<String>,
}

#[derive(Serialize)]
struct Taken {
    object: String,
    from: String,
}

impl UnmanagedReport {
    pub fn new(mut found: Unmanaged) -> Self {
        let (comes_first, description) = (found.comes_first(), found.description());
        let (edit, created, manager) = (found.edit.take(), found.created, found.manager.to_string());
        let (ignore_entry, details) = (entry_for(found.id()), found.into_details());
        let taken =
            details.takes_over.into_iter().map(|(object, from)| Taken { object: object.to_string(), from });
        Self {
            comes_first,
            is_owner: details.power == Some(Power::Owner),
            description,
            ignore_entry,
            time: edit.as_ref().map(|edit| edit.time).or(created),
            by: edit.as_ref().map(|edit| edit.by.clone()),
            why: edit.and_then(|edit| edit.why),
            manager,
            owns: details.owns,
            takes_over: taken.collect(),
            feeds: if let Some(Power::Feeds(owners)) = details.power { owners } else { Vec::new() },
            objects: details.objects.iter().map(ToString::to_string).collect(),
        }
    }
}

/// Why there may be unmanaged objects besides those that were found, if that is so.
pub fn shortfall(findings: &UnmanagedFindings, config: &Config) -> Option<String> {
    let unread = findings.unread.iter().filter(|(group, kind)| !config.unmanaged.ignores_kind(group, kind));
    let unread = Some(some_of(unread.map(|(_, kind)| kind))).filter(|kinds| !kinds.is_empty());
    let unread =
        unread.map(|kinds| format!("these kinds cannot be listed, and are not in unmanaged.ignore: {kinds}"));
    findings.shortfall.clone().or(unread)
}
