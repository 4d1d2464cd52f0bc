//! Name patterns: globs in our own config, regular expressions in Flux's rules.

use std::fmt;

use regex_lite::Regex;
use serde::Deserialize;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(try_from = "String")]
pub enum Pattern {
    #[default]
    Any,
    Exact(String),
    Regex {
        written: String,
        regex: Regex,
    },
}

impl Pattern {
    /// `*` is any text and `?` any character. All else is literal, as user names hold brackets.
    pub fn glob(text: &str) -> Result<Self, regex_lite::Error> {
        if text == "*" {
            return Ok(Self::Any);
        }
        if !text.contains(['*', '?']) {
            return Ok(Self::Exact(text.into()));
        }
        let piece = |character| match character {
            '*' => ".*".to_owned(),
            '?' => ".".to_owned(),
            other => regex_lite::escape(&other.to_string()),
        };
        Self::anchored(text, &text.chars().map(piece).collect::<String>())
    }

    pub fn regex(text: &str) -> Result<Self, regex_lite::Error> {
        let is_literal =
            text.chars().all(|character| character.is_alphanumeric() || ".-".contains(character));
        if is_literal { Ok(Self::Exact(text.into())) } else { Self::anchored(text, text) }
    }

    fn anchored(written: &str, expression: &str) -> Result<Self, regex_lite::Error> {
        Ok(Self::Regex { written: written.into(), regex: Regex::new(&format!("(?s)^(?:{expression})$"))? })
    }

    #[inline]
    pub fn matches(&self, name: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Exact(text) => text == name,
            Self::Regex { regex, .. } => regex.is_match(name),
        }
    }

    /// The longest piece of a glob that every match contains.
    pub fn literal(&self) -> &str {
        match self {
            Self::Any => "",
            Self::Exact(text) => text,
            Self::Regex { written, .. } => {
                written.split(['*', '?']).max_by_key(|piece| piece.len()).unwrap_or_default()
            }
        }
    }

    pub fn exact(&self) -> Option<&str> {
        match self {
            Self::Exact(text) => Some(text),
            _ => None,
        }
    }
}

impl TryFrom<String> for Pattern {
    type Error = regex_lite::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::glob(&text)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Any => "*",
            Self::Exact(written) | Self::Regex { written, .. } => written,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_star_and_question_mark_are_special_in_a_glob() {
        let matches = |glob, name| Pattern::glob(glob).unwrap().matches(name);
        assert!(matches("system:serviceaccount:ci:*", "system:serviceaccount:ci:deploy"));
        assert!(matches("actions[bot]-?", "actions[bot]-1"));
        assert!(!matches("*.example.com", "aXexample.com"));
        assert!(!matches("ci-*", "not-ci-1"));
    }
}
