//! An ApplicationSet has no switch, and undoes any change to its Applications within seconds. It can only be told
//! what to leave alone. Each entry that we add for that names the pause annotation, which tells it from the user's.

use serde_json::json;

use super::{KEY, Setting};
use crate::config::Switch;
use crate::ignore::Pointer;
use crate::json::Json;
use crate::kubernetes::ObjectRef;

const RULES: [&str; 2] = ["spec", "ignoreApplicationDifferences"];
const PRESERVED: [&str; 2] = ["spec", "preservedFields"];
const MAPS: [&str; 2] = ["labels", "annotations"];
/// The webhook adds these along with a pause. Were they to differ, the ApplicationSet would drop all annotations.
const OUR_ANNOTATIONS: [&str; 3] = [KEY, "driftgate.dev/drift", "driftgate.dev/baseline"];

/// Where we add entries.
pub const FIELDS: [[&str; 2]; 2] = [RULES, PRESERVED];

pub fn is_one(object: ObjectRef<'_>) -> bool {
    (object.group, object.kind) == ("argoproj.io", "ApplicationSet")
}

/// Has it leave alone `switch` on one Application, or without one, all of that Application.
pub fn ignoring(application: &str, switch: Option<&Switch>) -> Setting {
    let whole = || Vec::from(["/spec", "/metadata/labels", "/metadata/annotations"].map(String::from));
    let mut pointers = switch.map_or_else(whole, |switch| vec![Pointer::spell(&switch.at)]);
    pointers.push(Pointer::spell(["metadata", "labels", KEY]));
    pointers.extend(OUR_ANNOTATIONS.map(|key| Pointer::spell(["metadata", "annotations", key])));
    Setting::Entry {
        at: RULES.map(Into::into).into(),
        entry: json!({"name": application, "jsonPointers": pointers}),
    }
}

/// For an ApplicationSet whose own rules leave the switch alone, but not the record of who set it.
pub fn preserving_record() -> [Setting; 2] {
    MAPS.map(|map| Setting::Entry {
        at: PRESERVED.into_iter().chain([map]).map(Into::into).collect(),
        entry: KEY.into(),
    })
}

/// Whether `--pause` could have added `entry` to the list at `keys`.
pub(super) fn is_ours(keys: &[&str], entry: &Json<'_>) -> bool {
    let is_preserved = keys.split_last().is_some_and(|(map, above)| above == PRESERVED && MAPS.contains(map));
    (keys == RULES && is_our_rule(entry)) || (is_preserved && entry.text() == Some(KEY))
}

/// Whether `value` is an entry of ours, or holds only such entries.
pub fn is_only_ours(value: &Json<'_>) -> bool {
    let holds_only_ours = value.children().next().is_some() && value.children().all(is_only_ours);
    is_our_rule(value) || value.text() == Some(KEY) || holds_only_ours
}

pub fn is_our_rule(rule: &Json<'_>) -> bool {
    let label = Pointer::spell(["metadata", "labels", KEY]);
    rule.list_at(&["jsonPointers"]).iter().any(|pointer| pointer.text() == Some(&label))
}

/// The entries of each list that we add to: ours, or else the user's.
pub fn entries<'j, 't>(set: &'j Json<'t>, ours: bool) -> [Vec<&'j Json<'t>>; 3] {
    let [labels, annotations] = MAPS.map(|map| [PRESERVED[0], PRESERVED[1], map]);
    [&RULES[..], &labels, &annotations]
        .map(|keys| set.list_at(keys).iter().filter(|entry| is_ours(keys, entry) == ours).collect())
}
