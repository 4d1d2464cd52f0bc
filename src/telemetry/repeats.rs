//! Folds log lines that say the same, so that one looping client cannot fill the log.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Past this many different lines, further ones are logged each time.
const MAX_LINES: usize = 4_096;
/// A line that has not come again in this many rounds is news when it does.
const QUIET_ROUNDS: u8 = 10;

pub struct Repeats<Line>(Mutex<HashMap<Line, Seen>>);

#[derive(Default)]
struct Seen {
    repeats: u64,
    quiet_rounds: u8,
}

impl<Line> Default for Repeats<Line> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Line: Clone + Eq + Hash> Repeats<Line> {
    /// Whether to log it now. If not, it has been counted.
    pub fn is_first(&self, line: &Line) -> bool {
        let mut lines = self.lines();
        if let Some(seen) = lines.get_mut(line) {
            seen.repeats += 1;
            return false;
        }
        if lines.len() < MAX_LINES {
            lines.insert(line.clone(), Seen::default());
        }
        true
    }

    /// Ends a round: the lines that came again in it, and how often.
    pub fn take(&self) -> Vec<(Line, u64)> {
        let mut repeated = Vec::new();
        self.lines().retain(|line, seen| {
            match std::mem::take(&mut seen.repeats) {
                0 => seen.quiet_rounds += 1,
                repeats => {
                    seen.quiet_rounds = 0;
                    repeated.push((line.clone(), repeats));
                }
            }
            seen.quiet_rounds < QUIET_ROUNDS
        });
        repeated
    }

    fn lines(&self) -> MutexGuard<'_, HashMap<Line, Seen>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_are_counted_until_the_line_has_been_quiet() {
        let repeats = Repeats::default();
        assert_eq!(["a", "a", "b", "a"].map(|line| repeats.is_first(&line)), [true, false, true, false]);
        assert_eq!(repeats.take(), [("a", 2)]);
        (1..QUIET_ROUNDS).for_each(|_| assert_eq!(repeats.take(), []));
        assert_eq!(["a", "b"].map(|line| repeats.is_first(&line)), [false, true]);
    }
}
