//! Words the parser's errors: without their position, and with no part of a manifest's values.

use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::{ErrorKind, ScanError};
use serde_saphyr::{Error, MessageFormatter, UserMessageFormatter};

use super::{MAX_DEPTH, node};
use crate::text::{one_line, unknown};

pub(super) const TOO_MANY_ALIASES: &str = "aliases expand past the limit of 1,000,000 nodes or 32 MiB";
pub(super) const TOO_MANY_NODES: &str = "a document is larger than the limit of 1,000,000 nodes";

pub(super) fn too_deep() -> String {
    format!("nested deeper than the limit of {MAX_DEPTH} levels")
}

pub(super) fn of_syntax(error: &ScanError) -> String {
    match error.kind() {
        // The scanner looks ahead, and may reach its own limit before ours.
        ErrorKind::RecursionLimitExceeded => too_deep(),
        ErrorKind::UnexpectedCharacter { .. } => "a value cannot start with this character; quote it".into(),
        other => other.to_string(),
    }
}

pub fn line_of(error: &Error) -> u32 {
    error.location().map_or(0, |location| node::line_of(&location))
}

/// Why text could not be deserialized into a type.
pub fn cause_of(error: &Error) -> String {
    match (error.original_error(), error.budget_breach()) {
        (_, Some(BudgetBreach::Depth { .. })) => too_deep(),
        (_, Some(_)) | (Error::AliasReplayLimitExceeded { .. }, _) => TOO_MANY_ALIASES.into(),
        (Error::SerdeUnknownField { field, expected, .. }, _) => unknown("key", field, expected),
        (Error::SerdeUnknownVariant { variant, expected, .. }, _) => unknown("value", variant, expected),
        (Error::SerdeMissingField { field, .. }, _) => format!("the key `{field}` is missing"),
        (Error::DuplicateMappingKey { key, .. }, _) => {
            format!("the key `{}` is given twice", key.as_deref().unwrap_or_default())
        }
        (Error::MultipleDocuments { .. }, _) => "expected one YAML document".into(),
        (Error::Unexpected { expected, .. }, _) => format!("expected {expected}"),
        (Error::SerdeInvalidType { expected, .. } | Error::SerdeInvalidValue { expected, .. }, _) => {
            format!("expected {expected}")
        }
        (Error::FloatUnderflow { .. } | Error::NonFiniteFloat { .. }, _) => "a number is out of range".into(),
        (other, _) => one_line(&UserMessageFormatter.format_message(other)).into_owned(),
    }
}
