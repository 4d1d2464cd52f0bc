//! When two spellings are the same value, and when a value is no value at all.

use crate::json::Json;
use crate::kubernetes::units::{duration, quantity};
use crate::kubernetes::{DefaultContext, FieldInfo};

/// Whether the server treats `value` as if the field were absent.
pub fn is_unset(value: &Json<'_>, field: &FieldInfo<'_>) -> bool {
    match value {
        Json::Null => !(field.text && field.typed),
        // A newline, encoded, is the placeholder that kubebuilder leaves for a CA bundle.
        Json::Text(text) if field.open => text.is_empty() || (field.base64 && text == "Cg=="),
        Json::Text(text) => text.is_empty() && field.typed && !field.text && !field.keeps_empty,
        Json::Bool(flag) => !flag && field.drops_zero,
        Json::Number(number) => number.as_i64() == Some(0) && field.drops_zero,
        Json::List(entries) => entries.is_empty() && field.typed,
        Json::Map(_) | Json::Unknown => false,
    }
}

/// Whether the server would have filled in just this value.
pub fn is_default(context: &DefaultContext<'_>, field: &FieldInfo<'_>) -> bool {
    let is_constant = field.default.is_some_and(|default| match default {
        // A schema may put further defaults into the entries of a default list.
        Json::List(_) => context.value.contains(default),
        _ => same_value(default, context.value, field),
    });
    is_constant || field.derived.is_some_and(|holds| holds(context))
}

pub fn appends_digest(git: &Json<'_>, live: &Json<'_>) -> bool {
    let digest = git.text().zip(live.text()).and_then(|(git, live)| live.strip_prefix(git));
    digest.is_some_and(|digest| digest.starts_with("@sha256:") || digest.starts_with("@sha512:"))
}

pub fn same_value(left: &Json<'_>, right: &Json<'_>, field: &FieldInfo<'_>) -> bool {
    match (left, right) {
        _ if left == right => true,
        (Json::Number(left), Json::Number(right)) => {
            (left.is_f64() || right.is_f64() || field.float) && left.as_f64() == right.as_f64()
        }
        // A text map has no null: the server stores an empty string.
        (Json::Null, Json::Text(text)) | (Json::Text(text), Json::Null) => field.text && text.is_empty(),
        _ => left
            .spelling()
            .zip(right.spelling())
            .is_some_and(|(one, other)| same_spelling(&one, &other, field)),
    }
}

fn same_spelling(left: &str, right: &str, field: &FieldInfo<'_>) -> bool {
    let equal_as =
        |parse: fn(&str) -> Option<i128>| parse(left).is_some_and(|value| Some(value) == parse(right));
    if field.base64 {
        let unwrapped = |byte: &u8| !matches!(byte, b'\r' | b'\n');
        return left.bytes().filter(unwrapped).eq(right.bytes().filter(unwrapped));
    }
    if field.typed {
        // The server rounds resources up to thousandths.
        let thousandths = |text: &str| Some(quantity(text)?.checked_add(999_999)? / 1_000_000);
        return if field.quantity { equal_as(thousandths) } else { left == right };
    }
    if field.text {
        return false;
    }
    // Two bare decimals may be versions, and 1.10 is not 1.1.
    let has_unit = |text: &str| text.ends_with(char::is_alphabetic);
    let is_amount = field.quantity || has_unit(left) || has_unit(right);
    left == right || (is_amount && (equal_as(quantity) || equal_as(duration)))
}
