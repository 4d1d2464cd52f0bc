//! jq path expressions, run within a budget of steps.

use std::fmt;
use std::io::Write;

use jaq_core::{Ctx, Exn, ValT, Vars};
use jaq_json::Val;

use super::Segment;
use super::jq_plain::Plain;
use super::jq_program::{Data, parse, program, set_steps, take_steps};
use super::jq_stem::Stem;
use super::jq_syntax::restrict;
use super::read::InvalidPath;
use super::selection::{Nodes, Selection};
use crate::json::Json;

/// Following a key this long counts as one more step.
const BYTES_PER_STEP: usize = 512;

/// It holds only text and keys: a cluster can have tens of thousands, of which few ever need jaq.
pub struct Jq {
    text: Box<str>,
    pub stem: Stem,
    plain: Option<Plain>,
}

/// How long an expression may run on one side.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JqSteps {
    /// Too few to hold up other reviews. A caller that runs out tries again elsewhere, with all.
    Few = 4_000,
    /// About a tenth of a second, and enough for `..` over the largest CRDs.
    All = 200_000,
}

/// Why some or all of an expression failed. jaq's own message is never kept, as it quotes values.
pub type Failure = Option<&'static str>;

impl Jq {
    pub(super) const MAX_LENGTH: usize = 1024;
    pub const OUT_OF_STEPS: &str = "it takes more than the limit of 200,000 steps";

    pub fn compile(text: &str) -> Result<Self, InvalidPath> {
        if text.len() > Self::MAX_LENGTH {
            return Err(InvalidPath::new(
                format!("is longer than the limit of {} bytes", Self::MAX_LENGTH),
                "split it up",
            ));
        }
        let mut body = parse(text)?;
        let (stem, plain) = (Stem::of(&body), Plain::of(&body));
        // A plain one names no function, so it always compiles.
        if plain.is_some() {
            restrict(&mut body)?
        } else {
            drop(program(text)?)
        }
        Ok(Self { text: text.into(), stem, plain })
    }

    /// The paths that it selects in `tree`. In a Secret, `stringData` is another name for `data`.
    pub fn paths(&self, tree: &Json<'_>, is_secret: bool) -> (Selection, Failure) {
        let mut paths = Selection::new();
        let failure = self.run(tree, is_secret, JqSteps::All, |parts| {
            let mut path = Vec::new();
            if follow(parts, tree, is_secret, |segment| path.push(segment())).is_some() {
                paths.insert(path);
            }
        });
        (paths, failure)
    }

    /// The values at those paths.
    pub(super) fn nodes(&self, tree: &Json<'_>, is_secret: bool, steps: JqSteps) -> (Nodes, Failure) {
        if let Some(nodes) = self.plain.as_ref().filter(|_| !is_secret).and_then(|plain| plain.nodes(tree)) {
            return (nodes, None);
        }
        let mut nodes = Nodes::default();
        let failure = self.run(tree, is_secret, steps, |parts| {
            follow(parts, tree, is_secret, |_| ()).into_iter().for_each(|node| nodes.insert(node))
        });
        (nodes, failure)
    }

    fn run(&self, tree: &Json<'_>, is_secret: bool, steps: JqSteps, mut each: impl FnMut(&[Val])) -> Failure {
        let Ok(program) = program(&self.text) else { return Some("it does not compile") };
        set_steps(steps as u32);
        let input = match tree.get("data").filter(|_| is_secret) {
            Some(data) => convert_map(
                tree.members().iter().map(|(key, value)| (key.as_ref(), value)).chain([("stringData", data)]),
            ),
            None => convert_along(tree, &self.stem.reads_below()),
        };
        let mut failure = None;
        for result in program.id.run((Ctx::<Data>::new(&program.lut, Vars::new([])), input)) {
            // Errors pass no meter on their way here.
            let result = if take_steps(1) { result } else { Err(Exn::halt(1)) };
            match result.map_err(Exn::get_err) {
                Ok(Val::Arr(parts)) => each(&parts),
                Ok(_) => {}
                // A missing list or field selects nothing, and jaq goes on to the next match.
                Err(Ok(error)) if is_about_absence(&error) => {}
                Err(Ok(_)) => failure = Some("a value has the wrong type for it"),
                Err(Err(_)) => return Some(Jq::OUT_OF_STEPS),
            }
        }
        failure
    }
}

/// jaq's errors are plain values, so only their first words tell them apart.
fn is_about_absence(error: &impl fmt::Display) -> bool {
    // The rest quotes a value, which may be the whole object.
    let mut start = [0; 32];
    let _ = write!(&mut start[..], "{error}");
    ["cannot use null", "cannot index null", "invalid path expression"]
        .iter()
        .any(|words| start.starts_with(words.as_bytes()))
}

/// The value at one of jaq's paths. `each` can have each step spelled out.
fn follow<'j, 't>(
    parts: &[Val],
    tree: &'j Json<'t>,
    is_secret: bool,
    mut each: impl FnMut(&dyn Fn() -> Segment),
) -> Option<&'j Json<'t>> {
    parts.iter().enumerate().try_fold(tree, |node, (depth, part)| match part {
        Val::TStr(bytes) => {
            take_steps(u32::try_from(bytes.len() / BYTES_PER_STEP).ok()?);
            let key = std::str::from_utf8(bytes).ok()?;
            let key = if is_secret && depth == 0 && key == "stringData" { "data" } else { key };
            each(&|| Segment::Key(key.into()));
            node.get(key)
        }
        number => {
            let index = jaq_std::ValT::as_isize(number)?;
            let index = usize::try_from(index).ok().or(node.entries().len().checked_add_signed(index))?;
            each(&|| Segment::Index(index));
            node.entries().get(index)
        }
    })
}

/// `node` with only the member that each of `keys` names, in turn.
fn convert_along(node: &Json<'_>, keys: &[&str]) -> Val {
    match (node, keys) {
        (Json::Map(_), [key, rest @ ..]) => {
            let member = node.get(key).map(|value| ((*key).to_owned().into(), convert_along(value, rest)));
            Val::obj(member.into_iter().collect())
        }
        _ => convert(node),
    }
}

fn convert(node: &Json<'_>) -> Val {
    match node {
        Json::Null | Json::Unknown => Val::Null,
        Json::Bool(flag) => Val::Bool(*flag),
        Json::Number(number) => match number.as_i64().and_then(|whole| isize::try_from(whole).ok()) {
            Some(whole) => whole.into(),
            None => Val::from_num(&number.to_string()).unwrap_or_default(),
        },
        Json::Text(text) => text.to_string().into(),
        Json::List(entries) => entries.iter().map(convert).collect(),
        Json::Map(members) => convert_map(members.iter().map(|(key, value)| (key.as_ref(), value))),
    }
}

fn convert_map<'j>(members: impl Iterator<Item = (&'j str, &'j Json<'j>)>) -> Val {
    Val::obj(members.map(|(key, value)| (key.to_owned().into(), convert(value))).collect())
}

impl fmt::Debug for Jq {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Jq")
    }
}
