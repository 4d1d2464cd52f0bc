//! Builds nodes from the parser's events. Going through serde takes several times as long.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_saphyr::granit_parser::{Event, Options, Parser, StrInput};

use super::node::{BAD_KEY, NODE_WEIGHT, merge};
use super::{MAX_ALIAS_BYTES, MAX_ALIAS_EXPANSION, MAX_DEPTH, Node, Value, errors, scalar};
use crate::json::Json;
use crate::text::{Place, Problem};

pub struct Reader<'t> {
    parser: Parser<'t, StrInput<'t>>,
    name: &'t Arc<str>,
    max_nodes: usize,
    /// What anchors and aliases may still copy in this file, by [`Node::weight`].
    weight_left: usize,
    document: Document,
}

#[derive(Default)]
struct Document {
    anchors: HashMap<usize, Node>,
    nodes: usize,
    copied_nodes: usize,
}

impl<'t> Reader<'t> {
    pub fn new(text: &'t str, name: &'t Arc<str>, max_nodes: usize) -> Self {
        let mut options = Options::default();
        options.set_emit_comments(false);
        let weight_left = NODE_WEIGHT * text.len() + MAX_ALIAS_BYTES;
        Self {
            parser: Parser::new_from_str_with_options(text, options),
            name,
            max_nodes,
            weight_left,
            document: Document::default(),
        }
    }

    /// The next one that is not empty.
    pub fn next_document(&mut self) -> Result<Option<Node>, Problem> {
        while let Some(event) = self.next_event()? {
            if matches!(event.0, Event::DocumentStart { .. }) {
                self.document = Document::default();
                let root = self.next_node(0)?.filter(|root| root.scalar() != Some(&Json::Null));
                if root.is_some() {
                    return Ok(root);
                }
            }
        }
        Ok(None)
    }

    /// With its line. The parser's whole span is large, and copying it around shows in a profile.
    #[inline]
    fn next_event(&mut self) -> Result<Option<(Event<'t>, u32)>, Problem> {
        match self.parser.next() {
            Some(Ok((event, span))) => Ok(Some((event, line(span.start.line())))),
            Some(Err(error)) => Err(self.problem(line(error.marker().line()), errors::of_syntax(&error))),
            None => Ok(None),
        }
    }

    /// `None` at the end of the list or map that is being read.
    fn next_node(&mut self, depth: usize) -> Result<Option<Node>, Problem> {
        self.next_event()?.map_or(Ok(None), |event| self.node(event, depth))
    }

    fn node(&mut self, (event, line): (Event<'t>, u32), depth: usize) -> Result<Option<Node>, Problem> {
        let (value, anchor) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let value = scalar::resolve(value, style.is_plain(), tag.as_deref());
                (value.map_err(|cause| self.problem(line, cause))?, anchor_id)
            }
            Event::SequenceStart { .. } | Event::MappingStart { .. } if depth == MAX_DEPTH => {
                return Err(self.problem(line, errors::too_deep()));
            }
            Event::SequenceStart { anchor_id, .. } => {
                let entries = std::iter::from_fn(|| self.next_node(depth + 1).transpose());
                (Value::List(entries.collect::<Result<_, _>>()?), anchor_id)
            }
            Event::MappingStart { anchor_id, .. } => (Value::Map(self.members(depth + 1)?), anchor_id),
            Event::Alias { anchor_id, .. } => return self.expand(anchor_id, line, depth).map(Some),
            _ => return Ok(None),
        };
        self.document.nodes += 1;
        if self.document.nodes > self.max_nodes {
            return Err(self.problem(line, errors::TOO_MANY_NODES));
        }
        let node = Node { line, value };
        if anchor != 0 {
            self.count_copy(&node, line)?;
            self.document.anchors.insert(anchor, node.clone());
        }
        Ok(Some(node))
    }

    fn members(&mut self, depth: usize) -> Result<BTreeMap<String, Node>, Problem> {
        let mut members = BTreeMap::new();
        while let Some(event) = self.next_event()? {
            let is_merge =
                matches!(&event.0, Event::Scalar { value, style, .. } if value == "<<" && style.is_plain());
            let Some(key) = self.node(event, depth)? else { break };
            let line = key.line;
            let name = match key.value {
                Value::Scalar(Json::Text(name)) => name.into_owned(),
                _ => key.spelling().ok_or_else(|| self.problem(line, BAD_KEY))?,
            };
            let value = self.next_node(depth)?.unwrap_or_default().value;
            if is_merge {
                merge(&mut members, value).map_err(|cause| self.problem(line, cause))?;
            } else {
                members.insert(name, Node { line, value });
            }
        }
        Ok(members)
    }

    fn expand(&mut self, anchor: usize, line: u32, depth: usize) -> Result<Node, Problem> {
        let anchored = self.document.anchors.get(&anchor);
        let mut copy =
            anchored.cloned().ok_or_else(|| self.problem(line, "an alias stands inside its own anchor"))?;
        if depth + self.count_copy(&copy, line)? > MAX_DEPTH {
            return Err(self.problem(line, errors::too_deep()));
        }
        copy.visit_mut(&mut |node| node.line = line);
        Ok(copy)
    }

    /// Counts a copy of `node` against the limits, and tells how many levels it has.
    fn count_copy(&mut self, node: &Node, line: u32) -> Result<usize, Problem> {
        let levels = count_levels(node, &mut self.document.copied_nodes);
        let left = self.weight_left.checked_sub(node.weight());
        let left = left.filter(|_| self.document.copied_nodes <= MAX_ALIAS_EXPANSION);
        self.weight_left = left.ok_or_else(|| self.problem(line, errors::TOO_MANY_ALIASES))?;
        Ok(levels)
    }

    fn problem(&self, line: u32, cause: impl std::fmt::Display) -> Problem {
        Place::new(self.name, line).problem(cause)
    }
}

fn count_levels(node: &Node, nodes: &mut usize) -> usize {
    *nodes += 1;
    let children = node.entries().iter().chain(node.members().map(|(_, member)| member));
    let below = children.map(|child| count_levels(child, nodes)).max().unwrap_or(0);
    below + usize::from(node.scalar().is_none())
}

fn line(number: usize) -> u32 {
    number.try_into().unwrap_or(0)
}
