//! Compiles a jq expression into a program for jaq that counts its steps.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::LazyLock;

use jaq_core::data::JustLut;
use jaq_core::load::parse::{Def, Parser, Term};
use jaq_core::load::{Arena, File, Lexer, Loader};
use jaq_core::{Compiler, Exn, native};
use jaq_json::Val;

use super::jq_syntax::{QUOTING_HINT, restrict};
use super::read::InvalidPath;

/// For each thread. Past it, all are compiled anew.
const MAX_KEPT: usize = 64;

pub type Data = JustLut<Val>;
type Program = jaq_core::Filter<Data>;

thread_local! {
    /// A native jaq function is a plain `fn`, so it has nowhere else to count.
    static STEPS_LEFT: Cell<u32> = const { Cell::new(0) };
    /// The programs that were last used, by their text.
    static KEPT: RefCell<HashMap<Box<str>, Rc<Program>>> = RefCell::default();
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

pub fn parse(text: &str) -> Result<Term<&str>, InvalidPath> {
    let expected =
        |what: Option<&str>| broken(text, &format!("expected {}", what.unwrap_or("an expression")));
    let tokens =
        Lexer::new(text).lex().map_err(|errors| expected(errors.first().map(|error| error.0.as_str())))?;
    let parsed = Parser::new(&tokens).parse(Parser::term);
    parsed.map_err(|errors| expected(errors.first().map(|error| error.0.as_str())))
}

pub fn program(text: &str) -> Result<Rc<Program>, InvalidPath> {
    KEPT.with_borrow_mut(|kept| {
        if let Some(program) = kept.get(text) {
            return Ok(program.clone());
        }
        let program = Rc::new(compile(text)?);
        if kept.len() >= MAX_KEPT {
            kept.clear();
        }
        kept.insert(text.into(), program.clone());
        Ok(program)
    })
}

/// jaq compiles every function that it is given, so it is given only those that it finds missing.
fn compile(text: &str) -> Result<Program, InvalidPath> {
    let mut body = parse(text)?;
    restrict(&mut body)?;
    let mut needed = BTreeSet::from(["path", "metered", "step"].map(String::from));
    loop {
        let definitions = PRELUDE.iter().filter(|definition| needed.contains(definition.name)).cloned();
        let rule = Def { name: "rule", args: Vec::new(), body: body.clone() };
        let arena = Arena::default();
        let modules =
            Loader::new(definitions.chain([rule])).load(&arena, File { code: "path(rule)", path: () });
        let modules = modules.map_err(|_| broken(text, "expected an expression"))?;
        let functions = native_functions().filter(|(name, ..)| needed.contains(*name));
        let errors = match Compiler::default().with_funs(functions).compile(modules) {
            Ok(program) => return Ok(program),
            Err(errors) => errors,
        };
        let undefined: Vec<_> = errors.iter().flat_map(|(_, names)| names).map(|(name, _)| *name).collect();
        if undefined.iter().all(|name| needed.contains(*name)) {
            let name = undefined.last().unwrap_or(&"");
            return Err(broken(text, &format!("`{name}` is not defined with these arguments")));
        }
        needed.extend(undefined.into_iter().map(String::from));
    }
}

fn native_functions() -> impl Iterator<Item = native::Fun<Data>> {
    let step = native::run::<Data>(("step", native::v(0), |_| {
        Box::new(std::iter::once(if take_steps(1) { Ok(Val::Null) } else { Err(Exn::halt(1)) }))
    }));
    jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs()).chain([step])
}

fn broken(text: &str, cause: &str) -> InvalidPath {
    let is_pointer = text.starts_with('/');
    let mend = if is_pointer { "this is a JSON pointer: move it to `jsonPointers`" } else { QUOTING_HINT };
    InvalidPath::new(format!("does not compile: {cause}"), mend)
}

pub fn set_steps(steps: u32) {
    STEPS_LEFT.set(steps);
}

/// False once none are left.
pub fn take_steps(count: u32) -> bool {
    STEPS_LEFT.replace(STEPS_LEFT.get().saturating_sub(count)) > 0
}
