//! JSON pointers (RFC 6901), in which `*` stands for every index or key.

use super::Segment;
use super::read::InvalidPath;
use super::selection::Selection;
use crate::json::{Json, Step};
use crate::text::Pattern;

#[derive(Debug)]
pub struct Pointer {
    pub segments: Vec<Pattern>,
}

impl Pointer {
    pub(super) const MAX_LENGTH: usize = 2048;

    /// The leading slash may be missing. An empty pointer or a lone `*` is the whole object.
    pub fn parse(text: &str) -> Result<Self, InvalidPath> {
        let too_long = || {
            InvalidPath::new(format!("is longer than the limit of {} bytes", Self::MAX_LENGTH), "shorten it")
        };
        if text.len() > Self::MAX_LENGTH {
            return Err(too_long());
        }
        if matches!(text, "" | "*" | "/*") {
            return Ok(Self { segments: Vec::new() });
        }
        let segments = text.strip_prefix('/').unwrap_or(text).split('/').map(|escaped| {
            let key = escaped.replace("~1", "/").replace("~0", "~");
            if key.contains('*') {
                Pattern::glob(&key).map_err(|_| too_long())
            } else {
                Ok(Pattern::Exact(key))
            }
        });
        Ok(Self { segments: segments.collect::<Result<_, _>>()? })
    }

    pub fn spell<S: AsRef<str>>(keys: impl IntoIterator<Item = S>) -> String {
        keys.into_iter()
            .map(|key| format!("/{}", key.as_ref().replace('~', "~0").replace('/', "~1")))
            .collect()
    }

    pub fn is_whole_object(&self) -> bool {
        self.segments.is_empty()
    }

    /// Whether `steps` lead to or below what this points at. An index must fit on each side.
    pub fn covers(&self, steps: &[Step<'_>]) -> bool {
        self.segments.len() <= steps.len() && self.agrees_with(steps)
    }

    /// Whether the pointer and `steps` are the same as far as the shorter goes.
    pub fn agrees_with(&self, steps: &[Step<'_>]) -> bool {
        self.segments.iter().zip(steps).all(|(segment, step)| match step {
            Step::Key(key) => segment.matches(key),
            Step::Item(item) => [item.git, item.live].into_iter().flatten().all(|index| match segment {
                Pattern::Any => true,
                _ => segment.matches(&index.to_string()),
            }),
        })
    }

    /// The paths that exist in `tree` and that this points at.
    pub fn select(&self, tree: &Json<'_>) -> Selection {
        let mut found = vec![(Vec::new(), tree)];
        for segment in &self.segments {
            let children = found.iter().flat_map(|(path, node)| {
                let members =
                    node.members().iter().map(|(key, value)| (Segment::Key(key.to_string()), value));
                let entries =
                    node.entries().iter().enumerate().map(|(index, entry)| (Segment::Index(index), entry));
                let wanted = members.chain(entries).filter(|(step, _)| segment.matches(&step.to_string()));
                wanted.map(move |(step, child)| ([path.clone(), vec![step]].concat(), child))
            });
            found = children.collect();
        }
        found.into_iter().map(|(path, _)| path).collect()
    }
}
