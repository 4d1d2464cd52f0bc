//! Gives a scalar its type, by the rules of YAML 1.1.

use std::borrow::Cow;

use serde_saphyr::granit_parser::Tag;

use super::{Value, errors, options};
use crate::json::{Json, quoted};

pub fn resolve(text: Cow<'_, str>, is_plain: bool, tag: Option<&Tag>) -> Result<Value, String> {
    if let Some(core_type) = tag.and_then(Tag::core_suffix).or(tag.and_then(binary)) {
        return parse(&format!("!!{core_type} {}", quoted(&text)));
    }
    if !is_plain || tag.is_some_and(|tag| tag.original() == "!") {
        return Ok(text.into_owned().into());
    }
    let is_any_of = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(&text));
    Ok(match &*text {
        "" | "~" | "null" | "Null" | "NULL" => Value::default(),
        _ if is_any_of(["true", "yes", "y", "on"]) => Value::Scalar(Json::Bool(true)),
        _ if is_any_of(["false", "no", "n", "off"]) => Value::Scalar(Json::Bool(false)),
        _ if may_be_number(&text) => match text.parse::<i64>() {
            // A leading zero makes it octal.
            Ok(decimal) if !text.starts_with(['0', '-', '+']) || text == "0" => Value::Scalar(decimal.into()),
            _ => parse(&text)?,
        },
        _ => text.into_owned().into(),
    })
}

fn binary(tag: &Tag) -> Option<&'static str> {
    tag.suffix_in_namespace("tag:yaml.org,2002:").filter(|suffix| suffix == "binary").map(|_| "binary")
}

fn may_be_number(text: &str) -> bool {
    let is_numeric = |byte: u8| byte.is_ascii_hexdigit() || b"+-._xXoO".contains(&byte);
    text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first))
        && text.bytes().all(is_numeric)
        && text.bytes().any(|byte| byte.is_ascii_digit())
}

/// Tags, other radixes and fractions are rare, and the library knows their many spellings.
fn parse(yaml: &str) -> Result<Value, String> {
    serde_saphyr::from_str_with_options(yaml, options(yaml)).map_err(|error| errors::cause_of(&error))
}
