//! Which jq is allowed. jaq has no limits of its own and recursion would abort the process, so an
//! expression is checked, and made to count its steps, before it is compiled.

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Pattern, Term};
use jaq_core::ops::Math;
use jaq_core::path::Part;

use super::read::InvalidPath;

type Expression<'s> = Term<&'s str>;

/// Functions that pass on paths.
const SELECTING: &str = "select empty values nulls booleans numbers strings arrays objects iterables scalars \
    first last nth limit getpath";
/// Functions that only make values, for use inside `select`.
const COMPUTING: &str = "true false null not type length has in inside contains startswith endswith test \
    ltrimstr rtrimstr ascii_downcase ascii_upcase tostring tonumber split keys keys_unsorted to_entries map \
    any all isempty index indices min max sort unique reverse IN";

/// What an unquoted key such as `example.com/team` reads as.
const ARITHMETIC: &str = "`*`, `/`, `%` or `-`";

/// Each of these can double a value's size.
const MAX_CONSTRUCTIONS: usize = 4;
const MAX_DEPTH: usize = 64;

/// Called on every value that any part of an expression yields. `jq_program.rs` defines it.
const METER: &str = "metered";

/// Checks `term` against what is allowed, and routes the output of each part through [`METER`].
pub fn restrict(term: &mut Expression<'_>) -> Result<(), InvalidPath> {
    let is_path = yields_paths(term);
    Restriction::default().term(term, 0)?;
    if is_path {
        return Ok(());
    }
    Err(InvalidPath::new(
        "yields values, not paths",
        "end it in a field and move the condition into select, as in `.items[] | select(.name == \"a\") | .image`",
    ))
}

#[derive(Default)]
struct Restriction {
    constructions: usize,
}

impl Restriction {
    fn term(&mut self, term: &mut Expression<'_>, depth: usize) -> Result<(), InvalidPath> {
        if depth > MAX_DEPTH {
            return Err(InvalidPath::new(
                format!("is nested deeper than the limit of {MAX_DEPTH} levels"),
                "split it up",
            ));
        }
        if is_literal(term) {
            return Ok(());
        }
        self.constructions += usize::from(constructs(term));
        if self.constructions > MAX_CONSTRUCTIONS {
            return Err(forbidden(&format!(
                "building more than {MAX_CONSTRUCTIONS} new strings, arrays or objects"
            )));
        }
        for part in parts(term)? {
            self.term(part, depth + 1)?;
        }
        let meter = Term::Call(METER, Vec::new());
        *term = Term::BinOp(Box::new(std::mem::take(term)), BinaryOp::Pipe(None), Box::new(meter));
        Ok(())
    }
}

/// The expressions directly inside `term`, if its own form is allowed.
fn parts<'t, 's>(term: &'t mut Expression<'s>) -> Result<Vec<&'t mut Expression<'s>>, InvalidPath> {
    Ok(match term {
        Term::Def(..) => return Err(forbidden("`def`")),
        Term::Fold(name, ..) => return Err(forbidden(&format!("`{name}`"))),
        Term::Label(..) | Term::Break(_) => return Err(forbidden("`label`")),
        Term::Var(name @ ("$ENV" | "$__loc__")) | Term::Str(Some(name), _) => {
            return Err(forbidden(&format!("`{name}`")));
        }
        Term::Call(name, _) if !is_among(name, SELECTING) && !is_among(name, COMPUTING) => {
            return Err(forbidden(&format!("`{name}`")));
        }
        Term::BinOp(left, operator, right) => match operator {
            BinaryOp::Pipe(None | Some(Pattern::Var(_)))
            | BinaryOp::Comma
            | BinaryOp::Alt
            | BinaryOp::And
            | BinaryOp::Or
            | BinaryOp::Cmp(_)
            | BinaryOp::Math(Math::Add) => vec![left, right],
            BinaryOp::Pipe(_) => return Err(forbidden("destructuring")),
            BinaryOp::Math(_) => return Err(forbidden(ARITHMETIC)),
            _ => return Err(forbidden("assignment")),
        },
        Term::Id | Term::Recurse | Term::Num(_) | Term::Var(_) => Vec::new(),
        Term::Call(_, arguments) => arguments.iter_mut().collect(),
        Term::Neg(inner) => vec![inner],
        Term::Arr(inner) => inner.as_deref_mut().into_iter().collect(),
        Term::Obj(members) => {
            members.iter_mut().flat_map(|(key, value)| std::iter::once(key).chain(value)).collect()
        }
        Term::Str(None, pieces) => (pieces.iter_mut())
            .filter_map(|piece| if let StrPart::Term(inner) = piece { Some(inner) } else { None })
            .collect(),
        Term::TryCatch(body, handler) => std::iter::once(&mut **body).chain(handler.as_deref_mut()).collect(),
        Term::IfThenElse(branches, otherwise) => branches
            .iter_mut()
            .flat_map(|(test, then)| [test, then])
            .chain(otherwise.as_deref_mut())
            .collect(),
        Term::Path(head, path) => {
            let indexes = path.0.iter_mut().flat_map(|(part, _)| match part {
                Part::Index(index) => [Some(index), None],
                Part::Range(from, to) => [from.as_mut(), to.as_mut()],
            });
            std::iter::once(&mut **head).chain(indexes.flatten()).collect()
        }
    })
}

pub const QUOTING_HINT: &str = r#"quote keys that hold `.`, `/` or `-`, as in `.metadata.labels["a.io/b"]`"#;

fn forbidden(what: &str) -> InvalidPath {
    let mend = match what {
        "`del`" => "give just the path",
        ARITHMETIC => QUOTING_HINT,
        _ => "use paths, `select` and the functions in docs/rules.md",
    };
    InvalidPath::new(format!("uses {what}, which is not allowed"), mend)
}

fn is_among(name: &str, names: &str) -> bool {
    names.split_ascii_whitespace().any(|known| known == name)
}

fn is_literal(term: &Expression<'_>) -> bool {
    match term {
        Term::Num(_) | Term::Arr(None) | Term::Call("true" | "false" | "null", _) => true,
        Term::Str(None, pieces) => !pieces.iter().any(|piece| matches!(piece, StrPart::Term(_))),
        Term::Neg(inner) => is_literal(inner),
        Term::Arr(Some(inner)) => is_literal_sequence(inner),
        Term::Obj(members) => {
            members.iter().all(|(key, value)| is_literal(key) && value.as_ref().is_some_and(is_literal))
        }
        _ => false,
    }
}

fn is_literal_sequence(term: &Expression<'_>) -> bool {
    match term {
        Term::BinOp(left, BinaryOp::Comma, right) => is_literal_sequence(left) && is_literal_sequence(right),
        single => is_literal(single),
    }
}

fn constructs(term: &Expression<'_>) -> bool {
    matches!(
        term,
        Term::Arr(_)
            | Term::Obj(_)
            | Term::Str(..)
            | Term::BinOp(_, BinaryOp::Math(_), _)
            | Term::Call("map" | "to_entries" | "tostring", _)
    )
}

fn yields_paths(term: &Expression<'_>) -> bool {
    match term {
        Term::Id | Term::Recurse => true,
        // A slice is a new list, not a place in the old one.
        Term::Path(head, path) => {
            yields_paths(head)
                && path.0.iter().all(|(part, _)| matches!(part, Part::Index(_) | Part::Range(None, None)))
        }
        Term::BinOp(_, BinaryOp::Pipe(Some(_)), body) => yields_paths(body),
        Term::BinOp(left, BinaryOp::Pipe(None) | BinaryOp::Comma, right) => {
            yields_paths(left) && yields_paths(right)
        }
        // In `.a // []` the fallback only keeps jq from failing.
        Term::BinOp(left, BinaryOp::Alt, _) | Term::TryCatch(left, _) => yields_paths(left),
        Term::IfThenElse(branches, otherwise) => {
            branches.iter().all(|(_, then)| yields_paths(then))
                && otherwise.as_deref().is_none_or(yields_paths)
        }
        Term::Call("first" | "last" | "limit", arguments) => arguments.last().is_none_or(yields_paths),
        Term::Call(name, _) => is_among(name, SELECTING),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ignore::Jq;

    /// Each is compiled with only the definitions that it turns out to need.
    #[test]
    fn every_allowed_function_compiles() {
        for name in [SELECTING, COMPUTING].iter().flat_map(|names| names.split_ascii_whitespace()) {
            let compiles = |arguments| Jq::compile(&format!("select({name}{arguments})")).is_ok();
            assert!(["", "(.)", "(.; .)"].into_iter().any(compiles), "{name}");
        }
    }
}
