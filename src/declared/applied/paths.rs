//! The dotted paths with which the table of appliers says where an owner keeps each fact.

use crate::json::Json;

/// The values at a path. `*` is each list entry, `last` the last one, and `a|b` the first that is there.
pub fn values<'j, 't>(root: &'j Json<'t>, path: &str) -> Vec<Option<&'j Json<'t>>> {
    path.split('.').fold(vec![Some(root)], |nodes, step| match step {
        "*" => nodes.into_iter().flatten().flat_map(Json::entries).map(Some).collect(),
        _ => (nodes.into_iter())
            .map(|node| match (node?, step) {
                (Json::List(entries), "last") => entries.last(),
                (Json::List(entries), index) => entries.get(index.parse::<usize>().ok()?),
                (map, keys) => {
                    keys.split('|').find_map(|key| map.get(key).filter(|value| value.text() != Some("")))
                }
            })
            .collect(),
    })
}

/// The first value that any of the paths leads to.
pub fn first<'j, 't>(
    root: &'j Json<'t>,
    paths: impl IntoIterator<Item = impl AsRef<str>>,
) -> Option<&'j Json<'t>> {
    paths.into_iter().find_map(|path| values(root, path.as_ref()).into_iter().flatten().next())
}

pub fn text(root: &Json<'_>, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    first(root, paths)?.text().map(Into::into)
}
