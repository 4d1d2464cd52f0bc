//! Reads rules in Argo CD's `ignoreDifferences` form.

use std::sync::Arc;

use super::{Advice, Jq, Matcher, PathRule, Pointer, Rule, RuleSet, Selector, Severity};
use crate::json::Json;
use crate::text::Pattern;
use crate::text::unknown;
use crate::text::{Place, Problem};
use crate::yaml::{self, Node, Value};

pub const PATH_KEYS: [&str; 4] =
    ["jsonPointers", "json6902Paths", "jqPathExpressions", "managedFieldsManagers"];
const SELECTOR_KEYS: [&str; 4] = ["group", "kind", "name", "namespace"];

impl RuleSet {
    /// The rules in our own config, where a slip is an error.
    pub fn from_config(list: &Node, file: &Arc<str>, key: &str) -> Result<Self, Problem> {
        let mut set = Self::default();
        for (index, node) in rule_nodes(list, file)?.iter().enumerate() {
            let id = format!("{key}[{index}]");
            set.add(node, file, id.clone(), Selector::default())
                .map_err(|problem| problem.place.problem(format_args!("{id}: {}", problem.cause)))?;
        }
        Ok(set)
    }

    /// Adds one rule. What it does not select by itself, `selector` does.
    pub(super) fn add(
        &mut self,
        node: &Node,
        file: &Arc<str>,
        id: String,
        selector: Selector,
    ) -> Result<(), Problem> {
        let place = Place::new(file, node.line);
        if !matches!(node.value, Value::Map(_)) {
            return Err(place.problem("a rule must be a map, with keys such as `kind` and `jsonPointers`"));
        }
        let mut rule = Rule { id, place, selector, paths: Vec::new(), managers: Vec::new() };
        let mut broken = Vec::new();
        for (key, value) in node.members().filter(|(_, value)| value.scalar() != Some(&Json::Null)) {
            let place = Place::new(file, value.line);
            let pattern = || {
                let text = value
                    .spelling()
                    .ok_or_else(|| place.problem(format_args!("`{key}` must be a string")))?;
                // To Argo CD an empty name or namespace is any.
                let glob = if text.is_empty() && key != "group" { "*" } else { &text };
                Pattern::glob(glob).map_err(|error| place.problem(format_args!("`{key}`: {error}")))
            };
            match key {
                "group" => rule.selector.group = pattern()?,
                "kind" => rule.selector.kind = pattern()?,
                "name" => rule.selector.name = pattern()?,
                "namespace" => rule.selector.namespace = pattern()?,
                "managedFieldsManagers" => {
                    rule.managers.extend(strings(key, value, file)?.into_iter().map(|located| located.1))
                }
                "jsonPointers" | "json6902Paths" | "jqPathExpressions" => {
                    for (place, text) in strings(key, value, file)? {
                        match PathRule::compile(place, text, key == "jqPathExpressions") {
                            Ok(path) => rule.paths.push(path),
                            Err(advice) => broken.push(advice),
                        }
                    }
                }
                _ => {
                    return Err(place.problem(unknown("key", key, &[SELECTOR_KEYS, PATH_KEYS].concat())));
                }
            }
        }
        if rule.paths.is_empty() && rule.managers.is_empty() && broken.is_empty() {
            let mend = r#"add jsonPointers, jqPathExpressions or managedFieldsManagers; `jsonPointers: ["*"]` is the whole object"#;
            self.advice.push(Advice::warning(
                &rule.place,
                "this rule names no path, so it ignores nothing",
                mend,
            ));
        }
        self.advice.append(&mut broken);
        self.rules.push(Arc::new(rule));
        Ok(())
    }

    pub fn append(&mut self, mut other: Self) {
        self.rules.append(&mut other.rules);
        self.advice.append(&mut other.advice);
    }
}

impl PathRule {
    pub(super) fn compile(place: Place, text: String, is_jq: bool) -> Result<Self, Advice> {
        let matcher = if is_jq {
            Jq::compile(&text).map(Matcher::Jq)
        } else {
            Pointer::parse(&text).map(Matcher::Pointer)
        };
        match matcher {
            Ok(matcher) => Ok(Self { place, text, matcher }),
            Err(invalid) => {
                let message = format!("`{}` {}", crate::text::shorten(text, 200), invalid.what);
                Err(Advice { place, severity: Severity::Error, message, mend: invalid.mend })
            }
        }
    }
}

/// Why a pointer or jq expression cannot be used.
#[derive(Debug)]
pub struct InvalidPath {
    pub what: String,
    pub mend: String,
}

impl InvalidPath {
    pub fn new(what: impl Into<String>, mend: impl Into<String>) -> Self {
        Self { what: what.into(), mend: mend.into() }
    }
}

/// The rules in a list of them, in a single one, or in a string that holds either as YAML.
pub fn rule_nodes(node: &Node, file: &Arc<str>) -> Result<Vec<Node>, Problem> {
    let node = embedded(node, file)?;
    let rules = match node.value {
        Value::Scalar(Json::Null) => Vec::new(),
        Value::List(entries) => {
            entries.iter().map(|entry| embedded(entry, file)).collect::<Result<_, _>>()?
        }
        _ => vec![node],
    };
    Ok(rules
        .into_iter()
        .flat_map(|rule| match rule.value {
            Value::List(entries) => entries,
            _ => vec![rule],
        })
        .collect())
}

/// The YAML inside a string, with the lines it has in the file. Any other node is itself.
pub fn embedded(node: &Node, file: &Arc<str>) -> Result<Node, Problem> {
    let Some(text) = node.text() else { return Ok(node.clone()) };
    // A block of text starts on the line after its key.
    let line_of =
        |inner: u32| if text.contains('\n') && node.line > 0 { node.line + inner } else { node.line };
    let mut inner = yaml::document(text, file).map_err(|problem| {
        Place::new(file, line_of(problem.place.line.unwrap_or(0))).problem(problem.cause)
    })?;
    inner.visit_mut(&mut |node| node.line = line_of(node.line));
    Ok(inner)
}

pub fn strings(key: &str, list: &Node, file: &Arc<str>) -> Result<Vec<(Place, String)>, Problem> {
    let entries = if list.scalar().is_some() { std::slice::from_ref(list) } else { list.entries() };
    let wrong =
        |node: &Node| Place::new(file, node.line).problem(format_args!("`{key}` must be a list of strings"));
    if matches!(list.value, Value::Map(_)) {
        return Err(wrong(list));
    }
    entries
        .iter()
        .map(|node| Ok((Place::new(file, node.line), node.spelling().ok_or_else(|| wrong(node))?)))
        .collect()
}
