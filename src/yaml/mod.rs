//! Reads YAML and JSON files as kubectl does (YAML 1.1), remembering each value's line.

mod node;

use std::sync::Arc;

use serde_json::value::RawValue;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Budget, DuplicateKeyPolicy, Error, MergeKeyPolicy, NonFiniteFloatPolicy, Options};

use crate::MIB;
use crate::problem::{Place, Problem};
pub use node::{Node, Value};

const MAX_DEPTH: usize = 100;
/// In one document. A tree takes up to two hundred times the memory of its text.
const MAX_NODES: usize = 1_000_000;
/// What aliases may add to one document, in nodes.
const MAX_ALIAS_EXPANSION: usize = 1_000_000;
const MAX_ALIAS_BYTES: usize = 32 * MIB;
const TOO_MANY_ALIASES: &str = "aliases expand past the limit of 1,000,000 nodes or 32 MiB";

/// Hands each document of `text` to `each` as it is read, so that a long file is never one tree.
pub fn documents(text: &str, name: &Arc<str>, each: impl FnMut(Node)) -> Result<(), Problem> {
    documents_up_to(MAX_NODES, text, name, each)
}

/// The same for the user's own export of a cluster, which is one `List` of any length.
pub fn large_documents(text: &str, name: &Arc<str>, each: impl FnMut(Node)) -> Result<(), Problem> {
    documents_up_to(usize::MAX, text, name, each)
}

fn documents_up_to(
    max_nodes: usize,
    text: &str,
    name: &Arc<str>,
    mut each: impl FnMut(Node),
) -> Result<(), Problem> {
    // Files that were joined keep their byte order marks.
    let text = if text.contains("\n\u{feff}") { &text.replace("\n\u{feff}", "\n") } else { text };
    let separated = separate_json_values(text);
    let text = separated.as_deref().unwrap_or(text);
    let mut options = options(text);
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    options.budget.iter_mut().for_each(|budget| budget.max_nodes = max_nodes);
    options.merge_keys = MergeKeyPolicy::AsOrdinary;
    // The parser's budget starts anew with each document.
    let mut allowance = node::NODE_WEIGHT * text.len() + MAX_ALIAS_BYTES;
    for document in serde_saphyr::read_with_options(&mut text.as_bytes(), options) {
        let document: Node =
            document.map_err(|error| Place::new(name, line_of(&error)).problem(cause_of(&error)))?;
        allowance = allowance
            .checked_sub(document.weight())
            .ok_or_else(|| Place::new(name, document.line).problem(TOO_MANY_ALIASES))?;
        each(document);
    }
    Ok(())
}

/// kubectl takes JSON objects one after another, as jq prints them. YAML needs `---` between them.
fn separate_json_values(text: &str) -> Option<String> {
    text.trim_start().starts_with('{').then_some(())?;
    let values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let values = values.collect::<Result<Vec<_>, _>>().ok().filter(|values| values.len() > 1)?;
    let (mut separated, mut rest) = (String::new(), text);
    for value in values {
        let (gap, after) = rest.split_once(value.get())?;
        // On the value's own line where that can be, so that line numbers hold.
        let lead = gap.trim_end_matches([' ', '\t']);
        let line_break = if separated.is_empty() || lead.ends_with('\n') { "" } else { "\n" };
        separated.extend([lead, line_break, "--- ", value.get()]);
        rest = after;
    }
    Some(separated)
}

/// The first document of `text`, or null.
pub fn document(text: &str, name: &Arc<str>) -> Result<Node, Problem> {
    let mut first = None;
    documents(text, name, |node| first = first.take().or(Some(node)))?;
    Ok(first.unwrap_or_default())
}

pub fn options(text: &str) -> Options {
    // The caller has limited the text's size, so only what aliases can multiply needs a budget.
    let mut budget = Budget::default();
    budget.max_depth = MAX_DEPTH;
    budget.max_total_scalar_bytes = text.len() + MAX_ALIAS_BYTES;
    budget.max_reader_input_bytes = None;
    budget.enforce_alias_anchor_ratio = false;
    for limit in [
        &mut budget.max_events,
        &mut budget.max_nodes,
        &mut budget.max_aliases,
        &mut budget.max_anchors,
        &mut budget.max_documents,
        &mut budget.max_merge_keys,
    ] {
        *limit = 2 * text.len() + MAX_ALIAS_EXPANSION;
    }
    let mut options = Options::default();
    options.budget = Some(budget);
    options.alias_limits.max_total_replayed_events = MAX_ALIAS_EXPANSION;
    options.legacy_octal_numbers = true;
    options.non_finite_float_policy = NonFiniteFloatPolicy::AsString;
    // A snippet could show a Secret.
    options.with_snippet = false;
    options
}

pub fn line_of(error: &Error) -> u32 {
    error.location().map_or(0, |location| node::line_of(&location))
}

/// The parser's complaint without its position, and never with a value from the file.
pub fn cause_of(error: &Error) -> String {
    let too_deep = || format!("nested deeper than the limit of {MAX_DEPTH} levels");
    match (error.original_error(), error.budget_breach()) {
        (_, Some(BudgetBreach::Depth { .. })) => too_deep(),
        (_, Some(BudgetBreach::Nodes { .. })) => {
            "a document is larger than the limit of 1,000,000 nodes".into()
        }
        (_, Some(_)) | (Error::AliasReplayLimitExceeded { .. }, _) => TOO_MANY_ALIASES.to_owned(),
        (Error::SerdeInvalidType { expected, .. } | Error::SerdeInvalidValue { expected, .. }, _) => {
            format!("expected {expected}")
        }
        (other, _) => {
            let message = other.to_string();
            let cause = message.split(" at line ").next().unwrap_or_default();
            // The scanner looks ahead, and may reach its own limit before ours.
            if cause == "recursion limit exceeded" {
                too_deep()
            } else {
                crate::text::one_line(cause).into_owned()
            }
        }
    }
}

#[cfg(test)]
mod tests;
