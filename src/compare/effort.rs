//! Bounds the work that one comparison spends on pairing list entries, so that its time is linear in
//! the size of the objects. Once it is spent, entries pair by their position.

use std::cell::Cell;

/// In values looked at. The largest real objects use under a tenth of it.
const ALLOWANCE: usize = 5_000_000;

pub struct Effort(Cell<usize>);

impl Default for Effort {
    fn default() -> Self {
        Self(Cell::new(ALLOWANCE))
    }
}

impl Effort {
    /// Takes `cost` if that much is left. Finding the cost is work too, so it is not asked for in vain.
    pub fn spend(&self, cost: impl FnOnce() -> usize) -> bool {
        let left = self.0.get();
        if left == 0 {
            return false;
        }
        let rest = left.checked_sub(cost());
        self.0.set(rest.unwrap_or(left / 2));
        rest.is_some()
    }
}
