//! A place in an object. A list entry has an index on each side, since the two may differ.

use std::fmt::{self, Write};

use super::{Json, quoted};
use crate::text::{one_line, shorten};

/// A path is cut short after this many bytes.
const MAX_TEXT: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Git,
    Live,
}

#[derive(Debug, Clone, Copy)]
pub enum Step<'a> {
    Key(&'a str),
    Item(Item<'a>),
}

#[derive(Debug, Clone, Copy)]
pub struct Item<'a> {
    pub git: Option<usize>,
    pub live: Option<usize>,
    /// The live entry, or git's when it was removed.
    pub entry: &'a Json<'a>,
    /// The fields that tell the list's entries apart, separated by commas. Empty if none do.
    pub keys: &'a str,
    /// How many earlier entries have the same key.
    pub repeat: usize,
    /// For an added entry without keys, which only its content identifies: its fingerprint, and the
    /// one that it had in the old object.
    pub content: Option<[u64; 2]>,
}

impl<'a> Item<'a> {
    /// No entry in particular, for asking what holds for all of a list's.
    pub const ANY: Self =
        Self { git: None, live: None, entry: &Json::Null, keys: "", repeat: 0, content: None };

    pub fn index(&self, side: Side) -> Option<usize> {
        match side {
            Side::Git => self.git,
            Side::Live => self.live,
        }
    }

    /// The key fields that the entry has, with their values.
    pub fn identity(&self) -> impl Iterator<Item = (&'a str, &'a Json<'a>)> {
        let entry = self.entry;
        self.keys.split(',').filter_map(move |key| Some((key, entry.get(key)?)))
    }
}

impl<'a> Step<'a> {
    pub fn key(&self) -> Option<&'a str> {
        match self {
            Self::Key(key) => Some(key),
            Self::Item(_) => None,
        }
    }

    /// The bytes of text that name this step.
    pub fn length(&self) -> usize {
        match self {
            Self::Key(key) => key.len(),
            Self::Item(item) if item.keys.is_empty() => 0,
            Self::Item(item) => item.identity().filter_map(|(_, value)| value.text()).map(str::len).sum(),
        }
    }

    pub fn follow<'j, 't>(&self, node: &'j Json<'t>, side: Side) -> Option<&'j Json<'t>> {
        match self {
            Self::Key(key) => node.get(key),
            Self::Item(item) => node.entries().get(item.index(side)?),
        }
    }
}

/// How to name an added list entry that has no keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    Index,
    /// This survives insertions before it.
    Content,
    OldContent,
}

/// Reads like `spec.containers[name=app].args[0]` or `metadata.labels["example.com/team"]`.
#[derive(Debug, Clone, Default)]
pub struct Path<'a>(pub Vec<Step<'a>>);

impl<'a> Path<'a> {
    pub fn of_keys(keys: &[&'a str]) -> Self {
        Self(keys.iter().copied().map(Step::Key).collect())
    }

    /// The map keys on the way, without the list entries between them.
    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &'a str> + Clone {
        self.0.iter().filter_map(Step::key)
    }

    pub fn ends_in_item(&self) -> bool {
        matches!(self.0.last(), Some(Step::Item(_)))
    }

    /// Whether this is exactly the path through these map keys.
    pub fn is(&self, keys: &[&str]) -> bool {
        self.0.iter().map(Step::key).eq(keys.iter().copied().map(Some))
    }
}

impl Path<'_> {
    /// One line, cut short.
    pub fn text(&self, naming: Naming) -> String {
        let mut text = String::with_capacity(64);
        for (depth, step) in self.0.iter().enumerate() {
            let _ = match (step, naming) {
                _ if text.len() > MAX_TEXT => break,
                (Step::Key(key), _) => write_key(&mut text, key, depth == 0),
                (Step::Item(Item { content: Some([now, _]), .. }), Naming::Content) => {
                    write!(text, "[#{now:x}]")
                }
                (Step::Item(Item { content: Some([_, old]), .. }), Naming::OldContent) => {
                    write!(text, "[#{old:x}]")
                }
                (Step::Item(item), _) => write_item(&mut text, item),
            };
        }
        shorten(
            if text.is_ascii() && !text.contains('\x7f') { text } else { one_line(&text).into_owned() },
            MAX_TEXT,
        )
    }

    /// The fingerprints of the entries on the way that only their content identifies.
    pub fn contents(&self) -> impl Iterator<Item = [u64; 2]> {
        self.0.iter().filter_map(|step| if let Step::Item(item) = step { item.content } else { None })
    }
}

/// What a spelled-out `path` has after `outer`, if it is `outer` or lies below it.
pub fn rest_below<'p>(path: &'p str, outer: &str) -> Option<&'p str> {
    path.strip_prefix(outer).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text(Naming::Index))
    }
}

pub fn write_key(out: &mut impl Write, key: &str, first: bool) -> fmt::Result {
    if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
        return write!(out, "[{}]", quoted(key));
    }
    out.write_str(if first { "" } else { "." })?;
    out.write_str(key)
}

fn write_item(out: &mut impl Write, item: &Item<'_>) -> fmt::Result {
    let mut separator = '[';
    // TCP goes without saying, so that a port reads the same whether or not git spells it out.
    for (key, value) in
        item.identity().filter(|(key, value)| (*key, value.text()) != ("protocol", Some("TCP")))
    {
        let plain =
            |text: &&str| text.bytes().all(|byte| byte.is_ascii_graphic() && !b"[],\"#".contains(&byte));
        match value.text().filter(plain) {
            Some(text) => write!(out, "{separator}{key}={text}")?,
            None => write!(out, "{separator}{key}={value}")?,
        }
        separator = ',';
    }
    match (separator, item.repeat) {
        ('[', _) => write!(out, "[{}]", item.git.or(item.live).unwrap_or_default()),
        (_, 0) => out.write_char(']'),
        (_, repeat) => write!(out, "#{}]", repeat + 1),
    }
}

/// Whether jq can spell this key as `.key`.
pub fn is_identifier(key: &str) -> bool {
    key.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
