//! Changes one document of a file, and leaves comments, key order and quoting as they are.

use std::str::FromStr;
use std::sync::Arc;

use yaml_edit::{Mapping, Sequence, YamlFile, YamlNode};

use super::spelling::{Style, for_reading, inline, to_text};
use super::trees;
use crate::json::{Json, align, quoted};
use crate::text::{Place, Problem};

/// `text` with `wanted` for its document at `position`, as [`trees`] counts them. Lines end in `\n`.
pub fn rewrite(text: &str, name: &Arc<str>, position: usize, wanted: &Json<'_>) -> Result<String, Problem> {
    let mut expected = trees(text, name)?;
    let Some(old) = expected.get_mut(position) else {
        let line_end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        return Ok([text, line_end, &to_text(wanted)].concat());
    };
    let old = std::mem::replace(old, wanted.to_static());
    let edited = edit(text, position, &old, wanted);
    // An edit of an anchored value also shows wherever that is used.
    edited.filter(|edited| trees(edited, name).is_ok_and(|found| found == expected)).ok_or_else(|| {
        Place::new(name, 0)
            .problem("cannot be edited without changing more, as when an alias repeats the value")
    })
}

fn edit(text: &str, position: usize, old: &Json<'_>, wanted: &Json<'_>) -> Option<String> {
    let file = YamlFile::from_str(text).ok()?;
    let roots = file.documents().filter_map(|document| {
        let scalar = || document.as_scalar().filter(|scalar| !scalar.is_null()).map(YamlNode::Scalar);
        let mapping = document.as_mapping().map(YamlNode::Mapping);
        mapping.or_else(|| document.as_sequence().map(YamlNode::Sequence)).or_else(scalar)
    });
    let root = { roots }.nth(position)?;
    let is_json = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok() && !old.is_zero();
    update(&root, old, wanted, if is_json { Style::Json } else { Style::Block })?;
    Some(file.to_string())
}

/// `None` if `node` has to be replaced whole.
fn update(node: &YamlNode, old: &Json<'_>, wanted: &Json<'_>, style: Style) -> Option<()> {
    let inside = |is_flow: bool| if is_flow && style == Style::Block { Style::Flow } else { style };
    match (node, wanted) {
        (YamlNode::Mapping(mapping), Json::Map(_)) => {
            update_mapping(mapping, old, wanted, inside(mapping.is_flow_style()))
        }
        (YamlNode::Sequence(sequence), Json::List(_)) => {
            update_sequence(sequence, old.entries(), wanted.entries(), inside(sequence.is_flow_style()))
        }
        _ => None,
    }
}

/// An empty `{}` or `[]` only holds the place, and is no choice of style.
fn updates_in_place(node: &YamlNode, old: &Json<'_>, wanted: &Json<'_>, style: Style) -> bool {
    old == wanted || (!old.is_zero() && !wanted.is_zero() && update(node, old, wanted, style).is_some())
}

fn update_mapping(mapping: &Mapping, old: &Json<'_>, wanted: &Json<'_>, style: Style) -> Option<()> {
    let entry_of = |key: &str| {
        let is_key = |node: YamlNode| node.as_scalar().is_some_and(|scalar| scalar.as_string() == key);
        mapping.entries().filter(|entry| entry.key_node().is_some_and(is_key)).last()
    };
    for (key, _) in for_reading(wanted).members() {
        let value = wanted.get(key)?;
        match (old.get(key), entry_of(key)) {
            (Some(old), _) if old == value => {}
            (Some(old), Some(entry)) => {
                let node = entry.value_node();
                if !node.as_ref().is_some_and(|node| updates_in_place(node, old, value, style)) {
                    mapping.set(entry.key_node()?, new_node(value, node.as_ref(), style)?);
                }
            }
            _ => mapping.set(new_node(&Json::from(&**key), None, style)?, new_node(value, None, style)?),
        }
    }
    for (key, _) in old.members().iter().filter(|(key, _)| wanted.get(key).is_none()) {
        mapping.remove(entry_of(key)?.key_node()?);
    }
    Some(())
}

fn update_sequence(sequence: &Sequence, old: &[Json<'_>], wanted: &[Json<'_>], style: Style) -> Option<()> {
    let (mut index, mut removed) = (0, Vec::new());
    for (before, after) in align(old, wanted) {
        match (before.map(|at| &old[at]), after.map(|at| &wanted[at])) {
            (Some(old), Some(wanted)) => {
                let node = sequence.get(index)?;
                if !updates_in_place(&node, old, wanted, style) {
                    sequence.set(index, new_node(wanted, Some(&node), style)?);
                }
            }
            (None, Some(wanted)) => sequence.insert(index, new_node(wanted, None, style)?),
            (_, None) => removed.push(index),
        }
        index += 1;
    }
    // Last, so that the list is never empty, which would lose its style.
    removed.into_iter().rev().try_for_each(|index| sequence.remove(index).map(drop))
}

/// A text keeps the quotes of the one that it `replaces`.
fn new_node(value: &Json<'_>, replaces: Option<&YamlNode>, style: Style) -> Option<YamlNode> {
    let quote = replaces.and_then(YamlNode::as_scalar).and_then(|scalar| scalar.value().chars().next());
    let has_lines = value.text().is_some_and(|text| text.contains('\n'));
    let spelled = match (value.text(), quote) {
        (Some(text), Some('"')) => quoted(text),
        (Some(text), Some('\'')) if !text.contains(char::is_control) => {
            format!("'{}'", text.replace('\'', "''"))
        }
        _ if style == Style::Block && (has_lines || !value.is_scalar()) => {
            return parse_value(&to_text(&Json::Map(vec![("key".into(), value.clone())])));
        }
        _ => inline(value, style),
    };
    parse_value(&format!("key: {spelled}\n"))
}

fn parse_value(text: &str) -> Option<YamlNode> {
    YamlFile::from_str(text).ok()?.document()?.get("key")
}

#[cfg(test)]
mod tests;
