//! What is wrong with a file, and where.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Place {
    pub file: Arc<str>,
    /// Unknown for what a program rendered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

impl Place {
    /// Line 0 stands for no line.
    pub fn new(file: &Arc<str>, line: u32) -> Self {
        Self { file: file.clone(), line: (line > 0).then_some(line) }
    }

    pub fn problem(&self, cause: impl fmt::Display) -> Problem {
        Problem { place: self.clone(), cause: cause.to_string() }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&crate::text::one_line(&self.file))?;
        self.line.map_or(Ok(()), |line| write!(out, ":{line}"))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct Problem {
    pub place: Place,
    pub cause: String,
}
