//! What a review leaves behind: a log line, metrics and an Event.

use std::sync::Arc;
use std::time::Duration;

use tracing::{info, warn};

use super::decision::{Action, Decision};
use super::{Outcome, Webhook, message};
use crate::cluster::{Event, Events};
use crate::declared::Unguarded;
use crate::kubernetes::review::Operation;
use crate::telemetry::{Counter, Histogram, Metrics, Repeats};
use crate::verdict::{Drift, UnmanagedCreate};

pub struct Journal {
    pub metrics: Arc<Metrics>,
    events: Option<Events>,
    /// Looked up in advance, by webhook, operation and outcome, so that counting takes no lock.
    reviews: [[[Counter; Outcome::ALL.len()]; Operation::ALL.len()]; Webhook::ALL.len()],
    durations: [Histogram; Webhook::ALL.len()],
    repeats: Repeats<Line>,
    /// The users that have been logged as untrusted appliers.
    hinted: Repeats<String>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Line {
    user: String,
    kind: String,
    namespace: String,
    name: String,
    dry_run: bool,
    topic: Topic,
    /// The paths of the drift, or else the reason.
    what: String,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
enum Topic {
    #[default]
    BreakGlassRefused,
    Unguarded,
    /// With the action.
    Unmanaged(&'static str),
    Drift(DriftLine),
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct DriftLine {
    action: &'static str,
    operation: &'static str,
    source: String,
    commit: String,
    file: Option<String>,
    break_glass: Option<String>,
    mode_override: Option<String>,
}

impl Journal {
    pub fn new(metrics: Arc<Metrics>, events: Option<Events>) -> Self {
        let counter = |webhook: Webhook, operation: Operation, outcome: Outcome| {
            metrics.reviews.with_label_values(&[webhook.name(), operation.name(), outcome.name()])
        };
        // So that the first create shows as an increase.
        for action in ["audit", "annotate", "reject", "break-glass"] {
            metrics.unmanaged.creates.with_label_values(&[action]);
        }
        Self {
            reviews: Webhook::ALL.map(|webhook| {
                Operation::ALL
                    .map(|operation| Outcome::ALL.map(|outcome| counter(webhook, operation, outcome)))
            }),
            durations: Webhook::ALL
                .map(|webhook| metrics.review_duration.with_label_values(&[webhook.name()])),
            repeats: Repeats::default(),
            hinted: Repeats::default(),
            metrics,
            events,
        }
    }

    pub(super) fn count(&self, webhook: Webhook, operation: Operation, outcome: Outcome, took: Duration) {
        self.reviews[webhook as usize][operation as usize][outcome as usize].inc();
        self.durations[webhook as usize].observe(took.as_secs_f64());
    }

    pub(super) fn record(&self, decision: &Decision) {
        if let Some((applier, why)) = decision.unguarded.as_ref().filter(|_| !decision.is_dry_run) {
            self.record_unguarded(decision, applier, *why);
        }
        let Some(verdict) = &decision.verdict else { return };
        for used in verdict.rule_uses.iter().filter(|_| !decision.is_dry_run) {
            self.metrics.count_rule_use(&used.rule.id, &used.rule.place, used.failure);
        }
        if let Some(applier) = decision.untrusted_applier().map(|applier| applier.name.as_str()) {
            self.metrics.appliers.untrusted_writes.with_label_values(&[applier]).inc();
            if self.hinted.is_first(&decision.about.user) {
                let hint = message::trust_hint(decision);
                warn!(applier, user = decision.about.user, hint, "untrusted applier");
            }
        }
        if let Action::RefuseBreakGlass(why) = &decision.action {
            self.log(Line { what: why.clone(), ..Line::about(decision) });
            return self.announce(decision, "BreakGlassRefused", || why.clone());
        }
        if let Some(grant) = &decision.opened {
            let Line { user, kind, namespace, name, dry_run, .. } = Line::about(decision);
            warn!(user, kind, namespace, name, reason = grant.reason, until = %grant.until, dry_run, "break-glass opened");
            self.announce(decision, "BreakGlassOpened", || {
                format!("until {}: {}", grant.until, grant.reason)
            });
        }
        if let Some(switched) = decision.switched.as_ref().filter(|_| decision.outcome() != Outcome::Rejected)
        {
            let Line { user, kind, namespace, name, dry_run, .. } = Line::about(decision);
            let (reason, what) = if switched.pauses {
                ("ApplierPaused", "applier paused")
            } else {
                ("ApplierResumed", "applier resumed")
            };
            warn!(user, kind, namespace, name, dry_run, "{what}");
            self.announce(decision, reason, || what.into());
        }
        if !matches!(decision.action, Action::Preview) {
            verdict.drift.iter().for_each(|drift| self.record_drift(decision, drift));
            verdict.unmanaged.iter().for_each(|create| self.record_unmanaged(decision, create));
        }
    }

    fn record_unmanaged(&self, decision: &Decision, create: &UnmanagedCreate) {
        let action = decision.action.name();
        if !decision.is_dry_run {
            self.metrics.unmanaged.creates.with_label_values(&[action]).inc();
        }
        let why = decision.action.reason().map(|why| format!("{why}: ")).unwrap_or_default();
        let what = why + &message::unmanaged_headline(create);
        let reason =
            if decision.outcome() == Outcome::Rejected { "UnmanagedRejected" } else { "UnmanagedCreated" };
        self.announce(decision, reason, || what.clone());
        self.log(Line { topic: Topic::Unmanaged(action), what, ..Line::about(decision) });
    }

    fn record_unguarded(&self, decision: &Decision, applier: &str, why: Unguarded) {
        self.metrics.appliers.unguarded_writes.with_label_values(&[applier, why.name()]).inc();
        self.log(Line { topic: Topic::Unguarded, what: why.explanation().into(), ..Line::about(decision) });
    }

    fn record_drift(&self, decision: &Decision, drift: &Drift) {
        let (object, provenance, action) = (&drift.object, &drift.provenance, decision.action.name());
        // Where the scope is not known, the request shows it.
        let namespace = object.namespace.as_ref().unwrap_or(&decision.about.regarding.namespace);
        if !decision.is_dry_run {
            self.metrics.count_drift(&provenance.source, &object.kind, namespace, action);
        }
        let what = message::summary(drift);
        match (&decision.action, decision.action.reason()) {
            (Action::Pause, _) => {}
            (Action::Reject, _) => {
                self.announce(decision, "DriftRejected", || format!("{what} ({provenance})"))
            }
            (_, Some(why)) => {
                self.announce(decision, "BreakGlassUsed", || format!("{why}: {what} ({provenance})"))
            }
            _ => self.announce(decision, "DriftIntroduced", || format!("{what} ({provenance})")),
        }
        self.log(Line {
            user: decision.about.user.clone(),
            kind: object.kind.clone(),
            namespace: namespace.clone(),
            name: object.name.clone(),
            dry_run: decision.is_dry_run,
            topic: Topic::Drift(DriftLine {
                action,
                operation: decision.operation.name(),
                source: provenance.source.clone(),
                commit: provenance.revision.clone(),
                file: provenance.place.as_ref().map(ToString::to_string),
                break_glass: decision.action.reason().map(Into::into),
                mode_override: drift.mode.entry.clone(),
            }),
            what,
        });
    }

    fn log(&self, line: Line) {
        if self.repeats.is_first(&line) {
            line.write(None);
        }
    }

    /// Logs each line that has been held back as a repeat, once, with its count.
    pub fn log_repeats(&self) {
        self.repeats.take().iter().for_each(|(line, repeats)| line.write(Some(*repeats)));
    }

    fn announce(&self, decision: &Decision, reason: &'static str, note: impl FnOnce() -> String) {
        if let Some(events) = self.events.as_ref().filter(|_| !decision.is_dry_run) {
            let note = format!("By {}: {}", decision.about.user, note());
            events.send(Event {
                regarding: decision.about.regarding.clone(),
                reason,
                action: decision.operation.name(),
                note,
            });
        }
    }
}

impl Line {
    fn about(decision: &Decision) -> Self {
        let object = decision.about.regarding.clone();
        Self {
            user: decision.about.user.clone(),
            kind: object.kind,
            namespace: object.namespace,
            name: object.name,
            dry_run: decision.is_dry_run,
            ..Self::default()
        }
    }

    fn write(&self, repeats: Option<u64>) {
        let Self { user, kind, namespace, name, dry_run, what, .. } = self;
        match &self.topic {
            Topic::Unguarded => {
                info!(user, kind, namespace, name, why = what, repeats, "a write passed unguarded")
            }
            Topic::Unmanaged(action) => {
                warn!(action, user, kind, namespace, name, what, dry_run, repeats, "unmanaged")
            }
            Topic::BreakGlassRefused => {
                warn!(user, kind, namespace, name, why = what, dry_run, repeats, "break-glass refused")
            }
            Topic::Drift(DriftLine {
                action,
                operation,
                source,
                commit,
                file,
                break_glass,
                mode_override,
            }) => {
                warn!(
                    action,
                    user,
                    operation,
                    kind,
                    namespace,
                    name,
                    what,
                    source,
                    commit,
                    file,
                    break_glass,
                    mode_override,
                    dry_run,
                    repeats,
                    "drift"
                )
            }
        }
    }
}
