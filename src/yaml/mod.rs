//! Reads YAML and JSON files as kubectl does (YAML 1.1), remembering each value's line, and edits them.

mod edit;
mod errors;
mod node;
mod reader;
mod scalar;
mod spelling;

use std::sync::Arc;

use serde_saphyr::{Budget, NonFiniteFloatPolicy, Options};

use crate::MIB;
use crate::json::Json;
use crate::text::Problem;
pub use edit::rewrite;
pub use errors::{cause_of, line_of};
pub use node::{Node, Value};
use reader::Reader;
pub use spelling::to_text;

const MAX_DEPTH: usize = 100;
/// In one document. A tree takes up to two hundred times the memory of its text.
const MAX_NODES: usize = 1_000_000;
/// What aliases may add to one document, in nodes.
const MAX_ALIAS_EXPANSION: usize = 1_000_000;
const MAX_ALIAS_BYTES: usize = 32 * MIB;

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
    let mut reader = Reader::new(text, name, max_nodes);
    while let Some(document) = reader.next_document()? {
        each(document);
    }
    Ok(())
}

/// The first document of `text`, or null.
pub fn document(text: &str, name: &Arc<str>) -> Result<Node, Problem> {
    let mut first = None;
    documents(text, name, |node| first = first.take().or(Some(node)))?;
    Ok(first.unwrap_or_default())
}

/// Each document of `text` that is not empty.
pub fn trees(text: &str, name: &Arc<str>) -> Result<Vec<Json<'static>>, Problem> {
    let mut trees = Vec::new();
    documents(text, name, |node| trees.push(node.into_tree()))?;
    Ok(trees)
}

/// For reading `text` into a type with serde.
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

#[cfg(test)]
mod tests;
