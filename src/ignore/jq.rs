//! jq path expressions, compiled once and run within a budget of steps.

use std::cell::Cell;
use std::fmt;
use std::sync::LazyLock;

use jaq_core::data::JustLut;
use jaq_core::load::parse::{Def, Parser};
use jaq_core::load::{Arena, File, Lexer, Loader};
use jaq_core::{Compiler, Ctx, Exn, ValT, Vars, native};
use jaq_json::Val;

use super::Segment;
use super::jq_stem::Stem;
use super::jq_syntax::{QUOTING_HINT, restrict};
use super::read::Fault;
use super::selection::Selection;
use crate::json::Json;

const MAX_LENGTH: usize = 1024;
/// About a tenth of a second, and enough for `..` over the largest CRDs.
const MAX_STEPS: u32 = 200_000;

type Data = JustLut<Val>;

thread_local! {
    /// A native jaq function is a plain `fn`, so it has nowhere else to count.
    static STEPS_LEFT: Cell<u32> = const { Cell::new(0) };
}

static PRELUDE: LazyLock<Vec<Def<&'static str>>> = LazyLock::new(|| {
    // On text that is no number, jaq's `tonumber` yields errors without end.
    let ours = "
        def metered: if step then . else . end;
        def IN(source): . as $x | any(source; . == $x);
        def IN(source; set): any(source; IN(set));
        def first_number: first(tonumber);
        def tonumber: first_number;";
    let ours = jaq_core::load::parse(ours, |parser| parser.defs()).unwrap_or_default();
    jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs()).chain(ours).collect()
});

pub struct Jq {
    filter: jaq_core::Filter<Data>,
    pub stem: Stem,
}

/// An object in jaq's form, made once for all the rules that need it.
pub struct JqInput {
    value: Val,
    /// Then `stringData` is another name for `data`.
    is_secret: bool,
}

#[derive(Default)]
pub struct Selected {
    pub paths: Selection,
    /// Why some or all of it failed. jaq's own message is never kept, as it quotes values.
    pub failure: Option<&'static str>,
}

impl Jq {
    pub const OUT_OF_STEPS: &str = "it takes more than the limit of 200,000 steps";

    pub fn compile(text: &str) -> Result<Self, Fault> {
        if text.len() > MAX_LENGTH {
            return Err(Fault::new(format!("is longer than the limit of {MAX_LENGTH} bytes"), "split it up"));
        }
        let broken = |cause: String| Fault::new(format!("does not compile: {cause}"), syntax_hint(text));
        let expected = |what: Option<&str>| broken(format!("expected {}", what.unwrap_or("an expression")));
        let tokens =
            Lexer::new(text).lex().map_err(|errors| expected(errors.first().map(|it| it.0.as_str())))?;
        let parsed = Parser::new(&tokens).parse(Parser::term);
        let mut body = parsed.map_err(|errors| expected(errors.first().map(|it| it.0.as_str())))?;
        let stem = Stem::of(&body);
        restrict(&mut body)?;

        let definitions = PRELUDE.iter().cloned().chain([Def { name: "rule", args: Vec::new(), body }]);
        let arena = Arena::default();
        let modules = Loader::new(definitions).load(&arena, File { code: "path(rule)", path: () });
        let step = native::run::<Data>(("step", native::v(0), |_| {
            Box::new(std::iter::once(if take_step() { Ok(Val::Null) } else { Err(Exn::halt(1)) }))
        }));
        let functions = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs()).chain([step]);
        let compiled = Compiler::default().with_funs(functions).compile(modules.map_err(|_| expected(None))?);
        compiled.map(|filter| Self { filter, stem }).map_err(|errors| {
            let undefined = errors.iter().flat_map(|(_, names)| names).next_back();
            broken(undefined.map_or_else(String::new, |(name, _)| {
                format!("`{name}` is not defined with these arguments")
            }))
        })
    }

    pub fn select(&self, input: &JqInput, tree: &Json<'_>) -> Selected {
        STEPS_LEFT.set(MAX_STEPS);
        let mut selected = Selected::default();
        for result in
            self.filter.id.run((Ctx::<Data>::new(&self.filter.lut, Vars::new([])), input.value.clone()))
        {
            // Errors pass no meter on their way here.
            let result = if take_step() { result } else { Err(Exn::halt(1)) };
            match result.map_err(Exn::get_err) {
                Ok(path) => selected.paths.extend(segments(&path, tree, input.is_secret)),
                // A missing list or field selects nothing, and jaq goes on to the next match.
                Err(Ok(error)) if is_about_absence(&error.to_string()) => {}
                Err(Ok(_)) => selected.failure = Some("a value has the wrong type for it"),
                Err(Err(_)) => {
                    selected.failure = Some(Jq::OUT_OF_STEPS);
                    break;
                }
            }
        }
        selected
    }
}

fn take_step() -> bool {
    STEPS_LEFT.replace(STEPS_LEFT.get().saturating_sub(1)) > 0
}

fn is_about_absence(message: &str) -> bool {
    ["cannot use null", "cannot index null", "invalid path expression"]
        .iter()
        .any(|start| message.starts_with(start))
}

fn syntax_hint(text: &str) -> &'static str {
    if text.starts_with('/') { "this is a JSON pointer: move it to `jsonPointers`" } else { QUOTING_HINT }
}

fn segments(path: &Val, tree: &Json<'_>, is_secret: bool) -> Option<Vec<Segment>> {
    let Val::Arr(parts) = path else { return None };
    let mut node = tree;
    let resolve = |(depth, part): (usize, &Val)| match part {
        Val::TStr(bytes) => {
            let key = std::str::from_utf8(bytes).ok()?;
            let key = if is_secret && depth == 0 && key == "stringData" { "data" } else { key };
            node = node.get(key)?;
            Some(Segment::Key(key.into()))
        }
        number => {
            let index = jaq_std::ValT::as_isize(number)?;
            let index = usize::try_from(index).ok().or(node.entries().len().checked_add_signed(index))?;
            node = node.entries().get(index)?;
            Some(Segment::Index(index))
        }
    };
    parts.iter().enumerate().map(resolve).collect()
}

impl JqInput {
    pub fn new(tree: &Json<'_>, is_secret: bool) -> Self {
        let alias = tree.get("data").filter(|_| is_secret).map(|data| ("stringData", data));
        Self {
            value: convert_map(tree.members().iter().map(|(key, value)| (key.as_ref(), value)).chain(alias)),
            is_secret,
        }
    }
}

fn convert(node: &Json<'_>) -> Val {
    match node {
        Json::Null => Val::Null,
        Json::Bool(flag) => Val::Bool(*flag),
        Json::Number(number) => Val::from_num(&number.to_string()).unwrap_or_default(),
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
