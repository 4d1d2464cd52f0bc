//! One line on standard error that is written over, if that is a terminal.

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use crate::text::short_line;

/// A terminal is slower than a scan.
const EVERY: Duration = Duration::from_millis(100);
/// A line that wraps cannot be written over.
const MAX_WIDTH: usize = 79;

pub struct Progress {
    is_on: bool,
    shown: Option<Instant>,
}

impl Progress {
    pub fn new() -> Self {
        Self { is_on: std::io::stderr().is_terminal(), shown: None }
    }

    pub fn show(&mut self, line: std::fmt::Arguments<'_>) {
        if self.is_on && self.shown.is_none_or(|at| at.elapsed() >= EVERY) {
            self.shown = Some(Instant::now());
            overwrite(&short_line(&line.to_string(), MAX_WIDTH));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.shown.is_some() {
            overwrite("");
        }
    }
}

fn overwrite(line: &str) {
    let _ = std::io::stderr().write_all(format!("\r\x1b[K{line}").as_bytes());
}
