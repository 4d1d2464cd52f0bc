//! The paths that a rule selects on one side.

use std::collections::BTreeSet;
use std::fmt;

use crate::json::{Json, Side, Step};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Segment {
    Key(String),
    Index(usize),
}

pub type Selection = BTreeSet<Vec<Segment>>;

/// Values of one tree, known by where they are in memory, which is cheaper than by their paths.
#[derive(Debug, Default, PartialEq)]
pub struct Nodes(BTreeSet<usize>);

impl Nodes {
    pub fn insert(&mut self, node: &Json<'_>) {
        self.0.insert(std::ptr::from_ref(node).addr());
    }

    fn contains(&self, node: &Json<'_>) -> bool {
        self.0.contains(&std::ptr::from_ref(node).addr())
    }
}

impl fmt::Display for Segment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key(key) => out.write_str(key),
            Self::Index(index) => write!(out, "{index}"),
        }
    }
}

/// How a path relates to one side of a comparison, in steps from the root.
#[derive(Debug, Clone, Copy)]
pub struct Reach {
    /// How far the path exists.
    pub exists: usize,
    /// The shortest existing part of the path that is selected.
    pub selected: Option<usize>,
}

impl Reach {
    pub fn of(steps: &[Step<'_>], side: Side, mut node: &Json<'_>, selection: &Nodes) -> Self {
        let mut reach = Self { exists: 0, selected: selection.contains(node).then_some(0) };
        for step in steps {
            let Some(child) = step.follow(node, side) else { break };
            reach.selected = reach.selected.or_else(|| selection.contains(child).then_some(reach.exists + 1));
            // A key set to null is as good as absent.
            if step.key().is_some() && *child == Json::Null {
                break;
            }
            node = child;
            reach.exists += 1;
        }
        reach
    }

    /// After how many steps a path counts as selected. It must be so on every side where it exists.
    /// Otherwise an edit could opt itself into a rule.
    pub fn selected_on_each_side(sides: [Self; 2]) -> Option<usize> {
        let holds_at = |depth: &usize| {
            sides
                .iter()
                .all(|side| side.exists < *depth || side.selected.is_some_and(|selected| selected <= *depth))
        };
        sides.iter().filter_map(|side| side.selected).filter(holds_at).min()
    }
}
