//! A declared value in the form that the baseline annotation holds.
//!
//! Credentials and large values are left out. In their place stands `{"$git": "live"}` while the object
//! still has that very value, and `{"$git": "unknown"}` once it has another.

use super::ENTRY_KEYS;
use crate::json::{Json, Member};
use crate::kubernetes::Sensitivity;

const MARKER: &str = "$git";
const LIVE: &str = "live";
const UNKNOWN: &str = "unknown";

/// How much of each value to keep.
#[derive(Clone, Copy)]
pub struct Detail {
    /// Larger values are left out if they are text, or equal to the live one.
    max_bytes: usize,
    /// Whether a larger list or map is kept part by part, or left out whole.
    splits: bool,
}

impl Detail {
    /// These are tried in turn until the annotation fits.
    pub const LEVELS: [Self; 4] = [
        Self { max_bytes: 16 * 1024, splits: true },
        Self { max_bytes: 512, splits: true },
        Self { max_bytes: 4 * 1024, splits: false },
        Self { max_bytes: 32, splits: false },
    ];
}

pub struct Writer {
    pub detail: Detail,
    /// About how many more bytes may be written. It keeps a huge value from being copied in vain.
    pub byte_budget: usize,
}

impl Writer {
    /// `None` if the budget runs out. A list entry is never left out whole, since its keys pair it with the live one.
    pub fn write(
        &mut self,
        value: &Json<'_>,
        live: Option<&Json<'_>>,
        sensitivity: Sensitivity,
        is_entry: bool,
    ) -> Option<Json<'static>> {
        let is_large = bytes_left(value, self.detail.max_bytes).is_none() && (!is_entry || value.is_scalar());
        let is_left_out = *value == Json::Unknown
            || value.get(MARKER).is_some()
            || (is_large && (value.is_scalar() || !self.detail.splits || live == Some(value)))
            || sensitivity.hides(value);
        self.byte_budget = self.byte_budget.checked_sub(1)?;
        Some(match value {
            _ if is_left_out => marker(if live == Some(value) { LIVE } else { UNKNOWN }),
            Json::Map(members) => {
                let members = members.iter().map(|(key, member)| {
                    let (live, sensitivity) =
                        (live.and_then(|live| live.get(key)), sensitivity.of_member(value, key));
                    let is_name = is_entry
                        && member.is_scalar()
                        && ENTRY_KEYS.contains(&&**key)
                        && !sensitivity.hides(member);
                    let stored = if is_name {
                        member.to_static()
                    } else {
                        self.write(member, live, sensitivity, false)?
                    };
                    Some((key.to_string().into(), stored))
                });
                Json::Map(members.collect::<Option<_>>()?)
            }
            Json::List(entries) => {
                let stored = entries.iter().enumerate().map(|(index, entry)| {
                    self.write(
                        entry,
                        counterpart(entry, index, live),
                        sensitivity.of_entry(entries, index),
                        true,
                    )
                });
                Json::List(stored.collect::<Option<_>>()?)
            }
            scalar => {
                self.byte_budget = bytes_left(scalar, self.byte_budget)?;
                scalar.to_static()
            }
        })
    }
}

pub fn is_unknown(stored: &Json<'_>) -> bool {
    stored.text_at(&[MARKER]) == Some(UNKNOWN)
}

/// The declared value again. `live` is what the object has in its place, and `may_copy` how many more values may
/// be taken from there.
pub fn read<'a>(stored: &Json<'a>, live: Option<&Json<'a>>, may_copy: &mut usize) -> Json<'a> {
    match (stored, stored.text_at(&[MARKER]), live) {
        (_, Some(LIVE), Some(live)) if *may_copy > 0 => {
            *may_copy = may_copy.saturating_sub(live.size());
            live.clone()
        }
        (_, Some(_), _) => Json::Unknown,
        (Json::Map(members), ..) => {
            let member = |(key, member): &Member<'a>| {
                (key.clone(), read(member, live.and_then(|live| live.get(key)), may_copy))
            };
            Json::Map(members.iter().map(member).collect())
        }
        (Json::List(entries), ..) => {
            let entry = |(index, entry)| read(entry, counterpart(entry, index, live), may_copy);
            Json::List(entries.iter().enumerate().map(entry).collect())
        }
        (scalar, ..) => scalar.clone(),
    }
}

fn marker(word: &'static str) -> Json<'static> {
    Json::Map(vec![(MARKER.into(), word.into())])
}

/// The live entry that stands where a declared one does: the nearby one of the same name, or else the one at its index.
fn counterpart<'j, 't>(entry: &Json<'_>, index: usize, live: Option<&'j Json<'t>>) -> Option<&'j Json<'t>> {
    /// Looking no further keeps long lists quick.
    const NEARBY: usize = 128;
    let entries = live?.entries();
    let Some(name) = entry.text_at(&["name"]) else { return entries.get(index) };
    let nearby = entries.iter().skip(index.saturating_sub(NEARBY)).take(2 * NEARBY);
    entries.get(index).into_iter().chain(nearby).find(|other| other.text_at(&["name"]) == Some(name))
}

/// About what is left of `bytes` once `value` is written, if it fits.
fn bytes_left(value: &Json<'_>, bytes: usize) -> Option<usize> {
    let bytes = bytes.checked_sub(3 + value.text().map_or(0, str::len))?;
    let bytes = value.entries().iter().try_fold(bytes, |bytes, entry| bytes_left(entry, bytes))?;
    value
        .members()
        .iter()
        .try_fold(bytes, |bytes, (key, member)| bytes_left(member, bytes.checked_sub(key.len())?))
}
