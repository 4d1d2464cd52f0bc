//! Writes the narrowest rule that ignores given paths of one object.

use std::borrow::Cow;

use super::Pointer;
use crate::declared::Declared;
use crate::json::{Item, Path, Step, is_identifier, quoted};

/// One line of YAML, to go under `ignoreDifferences`. No paths stand for the whole object.
pub fn narrowest_rule<'p>(
    object: &Declared,
    namespaced: bool,
    paths: impl IntoIterator<Item = &'p Path<'p>>,
) -> String {
    let (mut pointers, mut expressions) = (Vec::new(), Vec::new());
    for path in paths {
        let (list, text) = match pointer(path) {
            Some(pointer) => (&mut pointers, pointer),
            None => (&mut expressions, jq(path)),
        };
        let text = scalar(&text).into_owned();
        if !list.contains(&text) {
            list.push(text);
        }
    }
    if pointers.is_empty() && expressions.is_empty() {
        pointers.push(scalar("*").into_owned());
    }
    let mut rule = String::with_capacity(256);
    rule.extend(["{group: ", &scalar(&object.group), ", kind: ", &scalar(&object.kind)]);
    if namespaced {
        rule.extend([", namespace: ", &scalar(&object.namespace)]);
    }
    rule.extend([", name: ", &scalar(&object.name)]);
    for (key, list) in [("jsonPointers", pointers), ("jqPathExpressions", expressions)] {
        if !list.is_empty() {
            rule.extend([", ", key, ": [", &list.join(", "), "]"]);
        }
    }
    rule + "}"
}

/// A pointer serves unless an entry is better known by its key, or a key holds a wildcard.
fn pointer<'a>(path: &Path<'a>) -> Option<String> {
    let segment = |step: &Step<'a>| match step {
        Step::Key(key) => (!key.contains('*')).then(|| Cow::from(*key)),
        Step::Item(item) => {
            let stays_put = item.git.zip(item.live).is_none_or(|(git, live)| git == live);
            (item.keys.is_empty() && stays_put)
                .then(|| item.git.or(item.live).unwrap_or_default().to_string().into())
        }
    };
    path.0.iter().map(segment).collect::<Option<Vec<_>>>().map(Pointer::spell)
}

fn jq(path: &Path<'_>) -> String {
    let (mut text, mut after_select) = (String::with_capacity(128), false);
    for step in &path.0 {
        // A stage of the pipe begins with a dot.
        let lead = if after_select {
            " | ."
        } else if text.is_empty() {
            "."
        } else {
            ""
        };
        after_select = false;
        match step {
            Step::Key(key) if is_identifier(key) => text.extend([lead.trim_end_matches('.'), ".", key]),
            Step::Key(key) => text.extend([lead, "[", &quoted(key), "]"]),
            Step::Item(item) if item.identity().next().is_none() => {
                let mut indexes: Vec<_> =
                    item.git.into_iter().chain(item.live).map(|it| it.to_string()).collect();
                indexes.dedup();
                text.extend([lead, "[", &indexes.join(", "), "]"]);
            }
            Step::Item(item) => {
                text.extend([lead, "[] | select(", &condition(item), ")"]);
                after_select = true;
            }
        }
    }
    text
}

fn condition(item: &Item<'_>) -> String {
    let tests = item.identity().enumerate().map(|(position, (key, value))| {
        let field = if is_identifier(key) { format!(".{key}") } else { format!(".[{}]", quoted(key)) };
        // Git may leave a later key, such as `protocol`, to its default.
        if position == 0 { format!("{field} == {value}") } else { format!("({field} // {value}) == {value}") }
    });
    tests.collect::<Vec<_>>().join(" and ")
}

/// `text` as YAML that reads back as the same string.
fn scalar(text: &str) -> Cow<'_, str> {
    let is_word = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/')
        && text.chars().all(|it| it.is_ascii_alphanumeric() || "-_./~".contains(it))
        && !["y", "n", "yes", "no", "on", "off", "true", "false", "null"]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(text));
    match text {
        _ if is_word => text.into(),
        _ if text.is_empty() || text.contains(|it: char| it.is_control() || it == '\'') => {
            quoted(text).into()
        }
        _ => ["'", text, "'"].concat().into(),
    }
}
