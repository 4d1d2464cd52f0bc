//! Flux's `${...}` expressions. They look like the shell's, but where the two differ, as for
//! `${A:+b}`, this does what Flux does.

use std::collections::BTreeMap;

use regex_lite::Regex;

use crate::MIB;

const MAX_DEPTH: usize = 16;
/// For what one expression gives. Replacements can multiply a value's length.
const MAX_RESULT: usize = MIB;
/// Longer ones first.
const OPERATORS: &[&str] = &[
    ":=", ":-", ":?", ":+", "=", ":", ",,", ",^", "^,", "^^", ",", "^", "//", "/#", "/%", "/", "##", "#",
    "%%", "%",
];

pub type Values = BTreeMap<String, String>;

/// `None` if Flux would refuse the text, or if a variable has no value here. Even
/// `${VAR:=default}` may get one from the cluster.
pub fn expand(text: &str, values: &Values) -> Option<String> {
    let (mut parser, mut expanded) = (Parser { rest: text, values, depth: 0 }, String::new());
    while !parser.rest.is_empty() {
        expanded += &parser.piece("", &["$$"])?;
        if expanded.len() > text.len() + MAX_RESULT {
            return None;
        }
    }
    Some(expanded)
}

struct Parser<'t> {
    rest: &'t str,
    values: &'t Values,
    depth: usize,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    /// One expression, or else text up to the next expression or any of `ends`. Each of `escapes`
    /// stands for its second character.
    fn piece(&mut self, ends: &str, escapes: &[&str]) -> Option<String> {
        if self.eat("${") {
            self.depth += 1;
            let value = (self.depth <= MAX_DEPTH).then(|| self.expression())??;
            self.depth -= 1;
            return (self.eat("}") && value.len() <= MAX_RESULT).then_some(value);
        }
        let mut text = String::new();
        while let Some(next) = self.rest.chars().next().filter(|_| !self.rest.starts_with("${")) {
            match escapes.iter().find(|escape| self.rest.starts_with(**escape)) {
                Some(escape) => {
                    text += &escape[1..];
                    self.eat(escape);
                }
                None if ends.contains(next) => break,
                None => {
                    text.push(next);
                    self.rest = &self.rest[next.len_utf8()..];
                }
            }
        }
        Some(text).filter(|text| !text.is_empty())
    }

    /// What stands between `${` and `}`.
    fn expression(&mut self) -> Option<String> {
        let wants_length = self.eat("#");
        let (name, rest) = self
            .rest
            .split_at(self.rest.find(|character: char| !character.is_alphanumeric() && character != '_')?);
        self.rest = rest;
        let value = self.values.get(name)?.replace('\n', "");
        if wants_length {
            return Some(value.len().to_string());
        }
        let Some(operator) = OPERATORS.iter().copied().find(|operator| self.eat(operator)) else {
            return Some(value);
        };
        match operator {
            "," | ",," | "^" | "^^" | ",^" | "^," => change_case(&value, operator),
            ":" => self.substring(&value),
            "/" | "//" | "/#" | "/%" => self.replace(&value, operator),
            "#" | "##" => trim_start(&value, &self.piece("}", &[])?, operator == "##"),
            // Flux reverses the pattern as it is written, brackets and all.
            "%" | "%%" => {
                let pattern = reversed(&self.piece("}", &[])?);
                trim_start(&reversed(&value), &pattern, operator == "%%").map(|rest| reversed(&rest))
            }
            _ => {
                let mut default = String::new();
                while !self.rest.starts_with('}') && default.len() <= MAX_RESULT {
                    default += &self.piece("}", &[])?;
                }
                Some(if value.is_empty() { default } else { value })
            }
        }
    }

    /// Offsets count bytes. One that is not a number leaves the value whole.
    fn substring(&mut self, value: &str) -> Option<String> {
        let (offset, mut length) = (self.piece(":}", &[])?, None);
        if self.eat(":") {
            while self.eat(":") {}
            length = Some(self.piece("}", &[])?.parse::<isize>());
        }
        let (Ok(offset), Ok(length)) = (offset.parse::<isize>(), length.transpose()) else {
            return Some(value.into());
        };
        let size = value.len().cast_signed();
        let start = if offset < 0 { (size + offset).max(0) } else { offset };
        let end = length.map_or(size, |length| start.saturating_add(length).min(size));
        value.get(start.min(size).try_into().ok()?..end.try_into().ok()?).map(Into::into)
    }

    fn replace(&mut self, value: &str, operator: &str) -> Option<String> {
        const ESCAPES: &[&str] = &["$$", "\\/", "\\\\"];
        let old = self.piece("/", ESCAPES)?;
        self.eat("/").then_some(())?;
        while self.eat("/") {}
        let new = if self.rest.starts_with('}') { None } else { Some(self.piece("}", ESCAPES)?) };
        let replaced = match (operator, new.as_deref()) {
            ("/", new) => Some(value.replacen(&old, new.unwrap_or_default(), 1)),
            ("//", Some(new)) if value.matches(&old).count() * new.len() > MAX_RESULT => return None,
            ("//", new) => Some(value.replace(&old, new.unwrap_or_default())),
            ("/#", Some(new)) => value.strip_prefix(&old).map(|rest| format!("{new}{rest}")),
            ("/%", Some(new)) => value.strip_suffix(&old).map(|rest| format!("{rest}{new}")),
            _ => None,
        };
        Some(replaced.unwrap_or_else(|| value.into()))
    }
}

/// Go maps one character to one. Where Unicode gives several, as for `ß`, the result is not known.
fn change_case(value: &str, operator: &str) -> Option<String> {
    let changed = value.chars().enumerate().map(|(index, character)| {
        let mapped: Vec<_> = match (operator, index) {
            (",,", _) | (",", 0) => character.to_lowercase().collect(),
            ("^^", _) | ("^", 0) => character.to_uppercase().collect(),
            _ => vec![character],
        };
        <[char; 1]>::try_from(mapped).ok().map(|[mapped]| mapped)
    });
    changed.collect()
}

fn reversed(text: &str) -> String {
    text.chars().rev().collect()
}

/// `value` without the shortest or longest start, of at least one character, that fits `pattern`.
fn trim_start(value: &str, pattern: &str, longest: bool) -> Option<String> {
    // Flux tries each byte, and may cut a character in two.
    if !value.is_ascii() && pattern.contains(['*', '?', '[']) {
        return None;
    }
    let Some(glob) = glob_as_regex(pattern) else { return Some(value.into()) };
    let glob = Regex::new(&format!("(?s)^{glob}$")).ok()?;
    let mut ends =
        (1..=value.len()).filter(|end| value.get(..*end).is_some_and(|start| glob.is_match(start)));
    let end = if longest { ends.next_back() } else { ends.next() };
    value.get(end.unwrap_or(0)..).map(Into::into)
}

/// `None` for a malformed pattern, which fits nothing.
fn glob_as_regex(pattern: &str) -> Option<String> {
    let (mut regex, mut characters) = (String::new(), pattern.chars().peekable());
    let literal = |character: char| format!("\\x{{{:x}}}", u32::from(character));
    while let Some(character) = characters.next() {
        match character {
            '*' => regex += ".*",
            '?' => regex += ".",
            '\\' => regex += &literal(characters.next()?),
            '[' => {
                let bound = |characters: &mut dyn Iterator<Item = char>| match characters.next()? {
                    '-' | ']' => None,
                    '\\' => characters.next(),
                    other => Some(other),
                };
                regex += if characters.next_if_eq(&'^').is_some() { "[^" } else { "[" };
                loop {
                    let low = bound(&mut characters)?;
                    let high =
                        if characters.next_if_eq(&'-').is_some() { bound(&mut characters)? } else { low };
                    // A range that runs backwards holds nothing, and no value holds a newline.
                    regex += &if low <= high {
                        format!("{}-{}", literal(low), literal(high))
                    } else {
                        literal('\n')
                    };
                    if characters.next_if_eq(&']').is_some() {
                        break;
                    }
                }
                regex += "]";
            }
            other => regex += &literal(other),
        }
    }
    Some(regex)
}
