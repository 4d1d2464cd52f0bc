//! Finds the pointer that someone meant, by following theirs through a real object.

use super::Pointer;
use crate::json::Json;

/// Lists and maps that are known even where git does not declare them.
const LISTS: &[&str] =
    &["containers", "initContainers", "volumeMounts", "tolerations", "volumeClaimTemplates"];
const MAPS_WITH_SLASHED_KEYS: &[&str] = &["annotations", "labels", "matchLabels", "nodeSelector"];

pub struct Fixed {
    pub pointer: String,
    /// What was wrong first.
    pub why: &'static str,
}

pub fn fix(pointer: &Pointer, tree: &Json<'_>) -> Option<Fixed> {
    let mut rest: Vec<String> = pointer.segments.iter().map(ToString::to_string).collect();
    let mut why = None;
    if let [dotted] = rest.as_slice()
        && dotted.contains('.')
    {
        rest = dotted.trim_start_matches('.').split('.').map(Into::into).collect();
        why = Some("is written with dots, but a pointer has slashes");
    }
    if rest.len() > 1 && rest.pop_if(|last| last.is_empty()).is_some() {
        why = why.or(Some("ends in a slash, which names an empty key"));
    }
    rest.reverse();

    let (mut keys, mut nodes) = (Vec::<String>::new(), vec![tree]);
    while let Some(mut key) = rest.pop() {
        let parent = keys.last().map_or("", String::as_str);
        let is_list = nodes.iter().any(|node| matches!(node, Json::List(_)))
            || (nodes.is_empty() && LISTS.contains(&parent));
        let has = |key: &str| nodes.iter().any(|node| node.get(key).is_some());
        let slashed = || {
            std::iter::once(key.as_str())
                .chain(rest.iter().rev().map(String::as_str))
                .collect::<Vec<_>>()
                .join("/")
        };
        let mut names = nodes.iter().flat_map(|node| node.members()).map(|(name, _)| name);

        let named =
            |list: &&Json<'_>| list.entries().iter().position(|entry| entry.text_at(&["name"]) == Some(&key));
        if let Some(index) = nodes.iter().find_map(named) {
            key = index.to_string();
            why = why.or(Some("names a list entry, but a pointer takes its index (jq can `select` by name)"));
        } else if is_list && key != "*" && key.parse::<usize>().is_err() {
            rest.extend((key != "-").then_some(key));
            key = "*".into();
            why = why.or(Some("skips a list index"));
        } else if is_list || has(&key) {
        } else if !rest.is_empty() && (MAPS_WITH_SLASHED_KEYS.contains(&parent) || has(&slashed())) {
            key = slashed();
            rest.clear();
            why = why.or(Some("has a slash inside a key, which a pointer spells ~1"));
        } else if let Some((name, index)) = key.strip_suffix(']').and_then(|text| text.split_once('[')) {
            rest.push(if index.is_empty() { "*".into() } else { index.into() });
            key = name.into();
            why = why.or(Some("has an index in brackets, but a pointer has it between slashes"));
        } else if let Some(name) = names.find(|name| name.eq_ignore_ascii_case(&key)) {
            key = name.to_string();
            why = why.or(Some("has the wrong letter case"));
        }
        nodes = nodes.into_iter().flat_map(|node| children(node, &key)).collect();
        keys.push(key);
    }
    why.map(|why| Fixed { pointer: Pointer::spell(keys), why })
}

fn children<'j, 't>(node: &'j Json<'t>, key: &str) -> Vec<&'j Json<'t>> {
    if key == "*" || matches!(node, Json::List(_)) {
        node.children().collect()
    } else {
        node.get(key).into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fixed(pointer: &str) -> Option<String> {
        let tree = r#"{"spec": {"replicas": 1, "containers": [{"name": "app", "image": "a", "limits": {"nvidia.com/gpu": 1}}]}}"#;
        fix(&Pointer::parse(pointer).unwrap(), &Json::parse(tree).unwrap()).map(|fixed| fixed.pointer)
    }

    #[test]
    fn common_slips_are_fixed() {
        for (written, meant) in [
            ("/metadata/annotations/team.example/rev", "/metadata/annotations/team.example~1rev"),
            ("/spec/containers/app/image", "/spec/containers/0/image"),
            ("/spec/containers/image", "/spec/containers/*/image"),
            ("/spec/initContainers/image", "/spec/initContainers/*/image"),
            ("/spec/containers/0/limits/nvidia.com/gpu", "/spec/containers/0/limits/nvidia.com~1gpu"),
            ("/spec/containers[0]/image", "/spec/containers/0/image"),
            (".spec.containers[].image", "/spec/containers/*/image"),
            ("/spec/Replicas/", "/spec/replicas"),
        ] {
            assert_eq!(fixed(written).as_deref(), Some(meant));
        }
    }

    #[test]
    fn sound_pointers_are_left_alone() {
        for pointer in
            ["/spec/replicas", "/spec/paused", "/spec/containers/3/env", "/metadata/labels/a.io~1b", "*"]
        {
            assert_eq!(fixed(pointer), None);
        }
    }
}
