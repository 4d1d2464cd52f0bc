//! Log lines and Events for what a scan has found and the one before it had not.

use tracing::{info, warn};

use super::rbac_advice::values_to_read;
use super::scan_series::State;
use super::tally::Tally;
use crate::cluster::{Event, Events, Regarding};
use crate::scan::ScanResult;
use crate::text::some_of;

pub fn drift(events: &Events, result: &ScanResult, state: State, regarding: Regarding) {
    let ScanResult { provenance, scanned, remark, .. } = result;
    let paths: Vec<_> = scanned.drift.iter().take(10).map(|field| field.finding.path.as_str()).collect();
    let what = if paths.is_empty() {
        remark.filter(|_| state != State::Missing).unwrap_or(state.name()).into()
    } else {
        paths.join(", ")
    };
    let (source, commit) = (&provenance.source, &provenance.revision);
    let file = provenance.place.as_ref().map(ToString::to_string);
    let Regarding { kind, namespace, name, .. } = &regarding;
    warn!(kind, namespace, name, what, source, commit, file, "drift found by scan");
    let note = format!("Differs from {}: {what} ({provenance})", provenance.declarer());
    events.send(Event { regarding, reason: "DriftDetected", action: "Scan", note });
}

pub fn overdue_pauses(events: &Events, tally: &Tally, last: &Tally) {
    for pause in tally.overdue_pauses.iter().filter(|pause| !last.overdue_pauses.contains(pause)) {
        let regarding = Regarding::new(&pause.paused, &pause.uid);
        let Regarding { kind, namespace, name, .. } = &regarding;
        warn!(kind, namespace, name, close = pause.close.join("; "), "a pause has outlived its break-glass");
        events.send(Event { regarding, reason: "PauseOverdue", action: "Scan", note: pause.to_string() });
    }
}

/// What the scan could not look at.
pub fn gaps(tally: &Tally, last: &Tally) {
    // The chart withholds some kinds on purpose, so that is no warning.
    if !tally.forbidden.is_empty() && tally.forbidden != last.forbidden {
        let kinds = some_of(tally.forbidden.iter().map(|(_, kind)| kind));
        let values = values_to_read(&tally.forbidden, &tally.secret_namespaces);
        info!(
            kinds,
            values, "the scan may not read some kinds that are declared; these chart values would let it"
        );
    }
    for warning in tally.warnings.iter().filter(|warning| !last.warnings.contains(warning)) {
        warn!(warning, "the scan is not whole");
    }
}
