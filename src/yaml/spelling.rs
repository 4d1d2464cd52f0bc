//! Writes a value so that kubectl, which reads YAML 1.1, and a reader of YAML 1.2 both get it back.

use crate::json::{Json, Member, quoted};

/// These come first, in this order, and the rest by name.
const FIRST_KEYS: [&str; 7] = ["apiVersion", "group", "kind", "metadata", "name", "namespace", "target"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Block,
    /// Inside `{}` or `[]`.
    Flow,
    Json,
}

/// Puts each map's keys in the order that people write them in. The result can only be written out.
pub fn for_reading<'a>(value: &Json<'a>) -> Json<'a> {
    match value {
        Json::Map(members) => {
            let mut members =
                Vec::from_iter(members.iter().map(|(key, member)| (key.clone(), for_reading(member))));
            members.sort_by_key(|(key, _)| {
                FIRST_KEYS.iter().position(|first| first == key).unwrap_or(FIRST_KEYS.len())
            });
            Json::Map(members)
        }
        Json::List(entries) => Json::List(entries.iter().map(for_reading).collect()),
        scalar => scalar.clone(),
    }
}

/// A whole document.
pub fn to_text(value: &Json<'_>) -> String {
    serde_saphyr::to_string(&for_reading(value)).unwrap_or_else(|_| format!("{value}\n"))
}

/// On one line.
pub(super) fn inline(value: &Json<'_>, style: Style) -> String {
    let members = |map: &Json<'_>| {
        let member = |(key, value): &Member<'_>| {
            format!("{}: {}", inline(&Json::from(&**key), style), inline(value, style))
        };
        Vec::from_iter(map.members().iter().map(member)).join(", ")
    };
    match value {
        Json::Map(_) => format!("{{{}}}", members(&for_reading(value))),
        Json::List(entries) => {
            format!("[{}]", Vec::from_iter(entries.iter().map(|entry| inline(entry, style))).join(", "))
        }
        Json::Text(text) => {
            let is_plain = match style {
                Style::Block => true,
                Style::Flow => !text.contains([',', '[', ']', '{', '}', ':', '?']),
                Style::Json => false,
            };
            if is_plain && to_text(value).strip_suffix('\n') == Some(text) {
                text.to_string()
            } else {
                quoted(text)
            }
        }
        scalar => scalar.to_string(),
    }
}
