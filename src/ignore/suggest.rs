//! Writes the narrowest rule that ignores given paths of one object.

use std::borrow::Cow;

use super::{Jq, Pointer};
use crate::json::{Item, Path, Step, is_identifier, quoted};
use crate::kubernetes::ObjectRef;

/// Nobody would paste a longer rule, and a part of one would not let the write through.
const MAX_LENGTH: usize = 4096;

#[derive(Default)]
pub struct RuleDraft {
    pointers: Vec<String>,
    expressions: Vec<String>,
    length: usize,
}

impl RuleDraft {
    pub fn add(&mut self, path: &Path<'_>) {
        if self.length > MAX_LENGTH {
            return;
        }
        let (list, text, limit) = match pointer(path) {
            Some(pointer) => (&mut self.pointers, pointer, Pointer::MAX_LENGTH),
            None => (&mut self.expressions, jq(path), Jq::MAX_LENGTH),
        };
        let (is_usable, text) = (text.len() <= limit, yaml_scalar(&text).into_owned());
        if !list.contains(&text) {
            self.length += if is_usable { text.len() } else { MAX_LENGTH + 1 };
            list.push(text);
        }
    }

    /// One line of YAML, to go under `ignoreDifferences`. `None` if there are no paths, or too many.
    pub fn finish(self, object: ObjectRef<'_>, namespaced: bool) -> Option<String> {
        (1..=MAX_LENGTH).contains(&self.length).then_some(())?;
        let mut rule = String::with_capacity(128 + self.length);
        rule.extend(["{group: ", &yaml_scalar(object.group), ", kind: ", &yaml_scalar(object.kind)]);
        if namespaced {
            rule.extend([", namespace: ", &yaml_scalar(object.namespace)]);
        }
        rule.extend([", name: ", &yaml_scalar(object.name)]);
        for (key, list) in [("jsonPointers", self.pointers), ("jqPathExpressions", self.expressions)] {
            if !list.is_empty() {
                rule.extend([", ", key, ": [", &list.join(", "), "]"]);
            }
        }
        Some(rule + "}")
    }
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
                    item.git.into_iter().chain(item.live).map(|index| index.to_string()).collect();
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
pub fn yaml_scalar(text: &str) -> Cow<'_, str> {
    let is_word = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/')
        && text.chars().all(|character| character.is_ascii_alphanumeric() || "-_./~".contains(character))
        && !["y", "n", "yes", "no", "on", "off", "true", "false", "null"]
            .iter()
            .any(|word| word.eq_ignore_ascii_case(text));
    match text {
        _ if is_word => text.into(),
        _ if text.is_empty()
            || text.contains(|character: char| character.is_control() || character == '\'') =>
        {
            quoted(text).into()
        }
        _ => ["'", text, "'"].concat().into(),
    }
}
