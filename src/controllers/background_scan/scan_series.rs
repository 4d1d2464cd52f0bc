//! The series of `driftgate_scan_objects`. Where there are too many, drift is the last to lose its labels.

use std::collections::BTreeMap;

use crate::telemetry::{MAX_SERIES, OTHER};

/// One kind that we may not read has a series for each owner and namespace, and all say the same.
const MAX_UNREADABLE_SERIES: usize = 100;

/// In the order in which they get series of their own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Drifted,
    Missing,
    Pending,
    Orphaned,
    Behind,
    Unreadable,
}

/// Objects by state, and by source, kind and namespace.
#[derive(Default)]
pub struct Counts(BTreeMap<(State, [String; 3]), i64>);

/// By source, kind, namespace and state.
pub type Series = BTreeMap<[String; 4], i64>;

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Drifted => "drifted",
            Self::Missing => "missing",
            Self::Pending => "pending",
            Self::Orphaned => "orphaned",
            Self::Behind => "behind",
            Self::Unreadable => "unreadable",
        }
    }
}

impl Counts {
    pub fn add(&mut self, state: State, source: &str, kind: &str, namespace: &str) {
        *self.0.entry((state, [source, kind, namespace].map(Into::into))).or_default() += 1;
    }

    pub fn into_series(self) -> Series {
        let unreadable = self.0.keys().filter(|(state, _)| *state == State::Unreadable).count();
        let mut series = Series::new();
        for ((state, [source, kind, namespace]), count) in self.0 {
            let is_full = series.len() >= MAX_SERIES;
            let labels = match state {
                // The kind stays, as the alert leaves Secrets out by it.
                State::Unreadable if is_full || unreadable > MAX_UNREADABLE_SERIES => [OTHER, &kind, OTHER],
                _ if is_full => [OTHER; 3],
                _ => [&*source, &kind, &namespace],
            };
            let [source, kind, namespace] = labels;
            *series.entry([source, kind, namespace, state.name()].map(Into::into)).or_default() += count;
        }
        series
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drift_keeps_its_labels_among_any_number_of_other_series() {
        let mut counts = Counts::default();
        for number in 0..2 * MAX_SERIES {
            counts.add(State::Unreadable, "a", "Secret", &number.to_string());
            counts.add(State::Behind, "a", "Service", &number.to_string());
        }
        counts.add(State::Drifted, "z", "Widget", "shop");
        let series = counts.into_series();
        let count = |labels: [&str; 4]| series[&labels.map(String::from)] as usize;
        assert_eq!(count(["z", "Widget", "shop", "drifted"]), 1);
        assert_eq!(count([OTHER, "Secret", OTHER, "unreadable"]), 2 * MAX_SERIES);
        assert_eq!(count([OTHER, OTHER, OTHER, "behind"]), MAX_SERIES + 1);
        assert_eq!(series.len(), MAX_SERIES + 2);
    }
}
