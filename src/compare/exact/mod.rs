//! Finds what must be saved to get from an object's applied state back to its baseline.
//!
//! Unlike the rest of `compare`, this allows for no defaults or spellings: putting the values back gives the
//! very same tree.

mod original_value;
mod stored_value;

use std::collections::HashMap;

use super::walk::merge;
use crate::json::Json;
use crate::kubernetes::{OUR_PREFIX, Sensitivity};
pub use original_value::OriginalValue;
use original_value::{Address, GitValue};
use stored_value::{Detail, Writer};

/// A list is followed entry by entry if one of these tells its entries apart. Any other is saved whole.
const ENTRY_KEYS: [&str; 2] = ["name", "mountPath"];
/// A list or map with more losses than this is saved whole.
const MAX_LOSSES: usize = 256;

#[derive(Clone, Copy)]
enum Step<'j> {
    Key(&'j str),
    /// The key and its value, and the entry's index in the baseline if it is there.
    Entry(&'static str, &'j str, Option<usize>),
}

/// A place where the applied state differs from the baseline.
pub struct Loss<'j> {
    at: Vec<Step<'j>>,
    desired: Option<&'j Json<'j>>,
}

pub fn losses<'j>(desired: &'j Json<'j>, content: &'j Json<'j>) -> Vec<Loss<'j>> {
    let mut found = Vec::new();
    walk(Some(desired), Some(content), &mut Vec::new(), &mut found);
    found
}

fn walk<'j>(
    desired: Option<&'j Json<'j>>,
    content: Option<&'j Json<'j>>,
    at: &mut Vec<Step<'j>>,
    found: &mut Vec<Loss<'j>>,
) {
    let start = found.len();
    let limit = if at.is_empty() { start + 16 * MAX_LOSSES } else { start + MAX_LOSSES };
    let mut below = |(step, desired, content)| {
        at.push(step);
        walk(desired, content, at, found);
        at.pop();
        found.len() <= limit
    };
    let is_done = match (desired, content) {
        (Some(Json::Map(wanted)), Some(Json::Map(present))) => {
            // An applier can come to manage our own annotations, which must not be saved in themselves.
            let members = merge(wanted, present).filter(|(key, ..)| !key.starts_with(OUR_PREFIX));
            members.map(|(key, desired, content)| (Step::Key(key), desired, content)).all(&mut below)
        }
        _ if desired == content => true,
        (Some(Json::List(wanted)), Some(Json::List(present))) => ENTRY_KEYS
            .iter()
            .find_map(|key| pair(key, wanted, present))
            .is_some_and(|pairs| pairs.into_iter().all(&mut below)),
        _ => false,
    };
    if !is_done && !at.is_empty() {
        found.truncate(start);
        found.push(Loss { at: at.clone(), desired });
    }
}

type Pair<'j> = (Step<'j>, Option<&'j Json<'j>>, Option<&'j Json<'j>>);

/// The entries to remove, then those of the baseline in order. `None` unless `key` is unique and the order is kept.
fn pair<'j>(key: &'static str, wanted: &'j [Json<'j>], present: &'j [Json<'j>]) -> Option<Vec<Pair<'j>>> {
    let names = |entries: &'j [Json<'j>]| {
        let names: Vec<_> = entries.iter().map(|entry| entry.text_at(&[key])).collect::<Option<_>>()?;
        let positions: HashMap<_, _> = names.iter().copied().zip(0usize..).collect();
        (positions.len() == names.len()).then_some((names, positions))
    };
    let (wanted_names, wanted_at) = names(wanted)?;
    let (present_names, present_at) = names(present)?;
    wanted_names.iter().filter_map(|name| present_at.get(name)).is_sorted().then_some(())?;
    let extra = present_names.iter().zip(present).filter(|(name, _)| !wanted_at.contains_key(*name));
    let extra = extra.map(|(name, entry)| (Step::Entry(key, name, None), None, Some(entry)));
    let declared = wanted_names.iter().zip(wanted).enumerate().map(|(index, (name, entry))| {
        (Step::Entry(key, name, Some(index)), Some(entry), present_at.get(name).map(|at| &present[*at]))
    });
    Some(extra.chain(declared).collect())
}

/// The `losses` as values to save, in less and less detail, for the caller to take the first that fits. One that
/// is plainly larger than `byte_budget` is cut short. `desired` and `live` are the whole trees.
pub fn save<'s>(
    losses: &'s [Loss<'_>],
    desired: &'s Json<'_>,
    live: &'s Json<'_>,
    sensitivity: Sensitivity,
    byte_budget: usize,
) -> impl Iterator<Item = Vec<OriginalValue>> {
    Detail::LEVELS.into_iter().map(move |detail| {
        let mut writer = Writer { detail, byte_budget };
        losses.iter().map_while(|loss| loss.save(desired, live, sensitivity, &mut writer)).collect()
    })
}

/// Puts saved values back into `tree`.
pub fn restore<'a>(values: &[OriginalValue], tree: &mut Json<'a>, live: &Json<'a>) {
    // Anyone who creates an object can write these values, and could have them copy its largest part many times.
    let mut may_copy = 2 * live.size();
    values.iter().for_each(|value| value.restore(tree, live, &mut may_copy));
}

impl Loss<'_> {
    /// `None` if the writer's budget runs out.
    fn save(
        &self,
        desired: &Json<'_>,
        live: &Json<'_>,
        sensitivity: Sensitivity,
        writer: &mut Writer,
    ) -> Option<OriginalValue> {
        let (mut node, mut sensitivity, mut at, mut index) = (desired, sensitivity, Vec::new(), None);
        for step in &self.at {
            let address = match *step {
                Step::Key(key) => {
                    (sensitivity, index) = (sensitivity.of_member(node, key), None);
                    Address::Key(key.into())
                }
                Step::Entry(key, name, position) => {
                    index = position;
                    Address::Entry(Json::Map(vec![(key.into(), Json::Text(name.to_owned().into()))]))
                }
            };
            node = address.find(node).unwrap_or(&Json::Null);
            at.push(address);
        }
        let mut saved = OriginalValue { at, git: GitValue::Absent, index };
        if let Some(value) = self.desired {
            let stored = writer.write(value, saved.find(live), sensitivity, index.is_some())?;
            saved.git =
                if stored_value::is_unknown(&stored) { GitValue::Unknown } else { GitValue::Value(stored) };
        }
        Some(saved)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The saved values as text, and the tree that they give back.
    fn round_trip(desired: &str, content: &str, live: &str, byte_budget: usize) -> (String, String) {
        let [desired, content, live] = [desired, content, live].map(|text| Json::parse(text).unwrap());
        let losses = losses(&desired, &content);
        let texts = save(&losses, &desired, &live, Sensitivity::Plain, byte_budget)
            .filter(|values| values.len() == losses.len());
        let text = texts
            .map(|values| serde_json::to_string(&values).unwrap())
            .find(|text| text.len() <= byte_budget)
            .unwrap();
        let mut restored = content.clone();
        restore(&serde_json::from_str::<Vec<_>>(&text).unwrap(), &mut restored, &live);
        (text, restored.to_string())
    }

    #[test]
    fn named_entries_come_back_in_their_order_and_only_they_are_saved() {
        let desired = r#"{"env":[{"name":"a"},{"name":"untouched"},{"name":"c"},{"name":"d"}]}"#;
        let (saved, restored) =
            round_trip(desired, r#"{"env":[{"name":"x"},{"name":"untouched"},{"name":"d"}]}"#, "{}", 1000);
        assert_eq!(restored, desired);
        assert!(!saved.contains("untouched"), "{saved}");
    }

    #[test]
    fn a_large_value_is_known_only_while_the_object_has_it() {
        let desired = format!(r#"{{"files":["{}","small"]}}"#, "x".repeat(2000));
        assert_eq!(round_trip(&desired, "{}", &desired.replace("small", "edited"), 200).1, desired);
        assert_eq!(round_trip(&desired, "{}", "{}", 200).1, r#"{"files":["(unknown)","small"]}"#);
    }

    #[test]
    fn a_map_that_has_lost_too_much_is_unknown_as_a_whole() {
        let members: Vec<_> = (0..5000).map(|number| format!(r#""key{number}":1"#)).collect();
        let desired = format!(r#"{{"data":{{{}}},"size":1}}"#, members.join(","));
        assert_eq!(round_trip(&desired, r#"{"data":{}}"#, "{}", 1000).1, r#"{"data":"(unknown)","size":1}"#);
    }

    #[test]
    fn forged_values_cannot_copy_the_live_object_without_end() {
        let forged = format!("[{}]", [r#"{"at":["data"],"git":{"value":{"$git":"live"}}}"#; 9].join(","));
        let mut tree = Json::Null;
        restore(
            &serde_json::from_str::<Vec<_>>(&forged).unwrap(),
            &mut tree,
            &Json::parse(r#"{"data":[1,2,3]}"#).unwrap(),
        );
        assert_eq!(tree.get("data"), Some(&Json::Unknown));
    }
}
