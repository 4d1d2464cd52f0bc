//! The words that a requester reads.

mod break_glass;
mod unmanaged;

use std::time::Duration;

use super::decision::{Action, Decision};
use crate::compare::Change;
use crate::config::{Config, Mode};
use crate::declared::Unguarded;
use crate::json::UNKNOWN;
use crate::text::{age, count, one_line, shorten};
use crate::verdict::break_glass::Grant;
use crate::verdict::{Drift, Fields, Finding, HandOperation, HelmOperation, Offence, Softened};
pub use break_glass::early_resume;
pub use unmanaged::headline as unmanaged_headline;

const MAX_FIELDS_IN_REJECTION: usize = 10;
/// With `MAX_LINE`, this keeps within the 4,096 characters of warnings that the API server passes on.
const MAX_FIELDS_IN_WARNING: usize = 4;
const MAX_LINE: usize = 450;

/// Why the request is refused, if it is. `lag` is the age of a source that could not be read again.
pub fn refusal(decision: &Decision, config: &Config, lag: Option<Duration>) -> Option<String> {
    match &decision.action {
        Action::Reject => {
            let text = match decision.unmanaged() {
                Some(create) => unmanaged::rejection(decision, create),
                None => rejection(decision, decision.drift()?, lag),
            };
            Some(text + &break_glass::advice(decision, config))
        }
        Action::RefuseBreakGlass(why) | Action::RefuseUninstall(why) => Some(why.clone()),
        _ => None,
    }
}

fn rejection(decision: &Decision, drift: &Drift, lag: Option<Duration>) -> String {
    let mut text = String::with_capacity(1024) + &headline(drift);
    for line in details(drift, MAX_FIELDS_IN_REJECTION) {
        text.extend(["\n  ", &line]);
    }
    text.extend(["\nRequested by ", &decision.about.user, ". "]);
    text += &advice(drift, decision.switched.as_ref().is_some_and(|switched| switched.pauses));
    for hint in [behind_hint(drift), restore_hint(drift), trust_hint(decision)].iter().flatten() {
        text.extend(["\n", hint]);
    }
    if let Some(since) = lag {
        text += &format!(
            "\nThis snapshot of git is {} old and could not be refreshed: if you have just pushed, try again.",
            age(since)
        );
    }
    text
}

fn advice(drift: &Drift, pauses: bool) -> String {
    let place = match (drift.provenance.is_from_git(), drift.provenance.release()) {
        (true, _) => "git",
        (false, Some(_)) => "the chart or values that the release is deployed from",
        (false, None) => "what it is deployed from",
    };
    match &drift.offence {
        // A rule for the switch would let anybody turn it, unseen.
        Offence::Fields(_) if pauses => {
            format!("This pauses an applier. To do that for good, change it in {place}.")
        }
        Offence::Fields(Fields { rule: Some(rule), .. }) => {
            format!("Change it in {place}, or add an ignore rule: {rule}")
        }
        Offence::Fields(_) => format!("Change it in {place}: it is too much for an ignore rule."),
        Offence::Created { .. } => "Leave that to its applier.".into(),
        Offence::Release(_) if drift.provenance.is_from_git() => "Change it in git.".into(),
        Offence::Release(_) => "Leave that to the pipeline that deploys it.".into(),
        Offence::Deleted | Offence::CascadeDeleted { .. } => format!("Remove it from {place} first."),
    }
}

/// `refusal` is why the request is refused, if it is.
pub fn warnings(decision: &Decision, refusal: Option<&str>) -> Vec<String> {
    let mut lines = Vec::new();
    match (&decision.action, decision.drift(), &decision.opened) {
        (action, ..) if let Some(create) = decision.unmanaged() => lines = unmanaged::warnings(action, create),
        // `helm uninstall` does not show why it could not update the record, but it does show warnings.
        (Action::Reject, Some(Drift { offence: Offence::Release(hand), .. }), _)
            if hand.operation == HelmOperation::Uninstall =>
        {
            lines.extend(refusal.into_iter().flat_map(str::lines).map(|line| line.trim().to_owned()))
        }
        (Action::Annotate | Action::BreakGlass(_), Some(drift), _) => {
            lines.push(format!("drift: {}", headline(drift)));
            lines.extend(details(drift, MAX_FIELDS_IN_WARNING));
            match (&decision.action, drift.mode.softened) {
                (Action::BreakGlass(grant), _) => lines.push(by_break_glass(grant)),
                (_, Some(Softened::Stale(since))) => lines.push(format!(
                    "allowed only because source {} is stale: it last synced {} ago, past its maxStaleness",
                    drift.provenance.source,
                    age(since),
                )),
                (_, Some(Softened::Unknown)) => lines.push("allowed in every mode, because the declared value is not known and this may restore it".into()),
                (_, Some(Softened::OwnersUnread)) => lines.push("allowed only because the applier's owners cannot be read, and this may be one's service account".into()),
                (_, Some(Softened::NotPruned)) => lines.push("allowed only because its ApplicationSet deletes no Application, and may no longer make this one".into()),
                (_, Some(Softened::Unidentified)) => lines.push("allowed only because the config names no `users` or `groups` for its applier, and this may be that".into()),
                (_, Some(Softened::ReleaseUnread)) => lines.push("allowed only because no object of the release can be read, and break-glass may have opened it".into()),
                _ => {}
            }
            lines.extend(behind_hint(drift));
            lines.extend(restore_hint(drift));
            lines.extend(trust_hint(decision));
        }
        (Action::Preview, Some(drift), _) => {
            let fate = if drift.mode.mode == Mode::Reject { "refused" } else { "recorded as drift" };
            lines.push(preview(fate, &headline(drift)));
            lines.extend(details(drift, MAX_FIELDS_IN_WARNING));
        }
        (Action::Pause, Some(drift), _) => lines.push(format!(
            "{} now differs from {} in {}; that is allowed to breakGlass.groups, and recorded",
            drift.object,
            drift.provenance.declarer(),
            summary(drift)
        )),
        (Action::Allow, _, Some(grant)) => lines.push(format!(
            "break-glass is open until {}; edits will still be recorded as drift",
            grant.until
        )),
        _ if decision.verdict.as_ref().is_some_and(|verdict| verdict.is_hand_made_record) => {
            lines.push("Helm releases are guarded here: any later change to this one is drift, unless the pipeline makes it".into())
        }
        _ if decision.about.is_person && matches!(decision.unguarded, Some((_, Unguarded::OwnerNotFound))) => {
            lines.push("not guarded: the owner that this object names is not in the cluster, and is taken to be deleted".into())
        }
        _ => {}
    }
    let resume =
        decision.early_resume.as_ref().filter(|resume| refusal.is_none() && resume.mode != Mode::Audit);
    lines.extend(resume.map(early_resume));
    lines.into_iter().map(|line| shorten(line, MAX_LINE)).collect()
}

fn by_break_glass(grant: &Grant) -> String {
    format!("allowed by break-glass until {}: {}", grant.until, grant.reason)
}

fn preview(fate: &str, headline: &str) -> String {
    format!("this is a preview; applied by hand it would be {fate}, as {headline}")
}

fn behind_hint(drift: &Drift) -> Option<String> {
    let why = drift.provenance.behind()?;
    Some(match drift.provenance.is_from_git() {
        true => format!("Its owner is behind, so git may say otherwise: {why}."),
        false => format!("That is not the release's newest revision: {why}."),
    })
}

/// Where we cannot say what git has, the applier can still put it back.
fn restore_hint(drift: &Drift) -> Option<String> {
    let is_unsure = match &drift.offence {
        Offence::Fields(Fields { unknown, findings, .. }) => {
            *unknown > 0
                || findings.iter().any(|finding| finding.is_unsure_of_git(drift.is_from_managed_fields))
        }
        offence => matches!(offence, Offence::Created { .. }),
    };
    let command = drift.provenance.applied.as_ref()?.restore.as_ref().filter(|_| is_unsure)?;
    Some(format!("To have what {} declares applied again: {command}", drift.provenance.declarer()))
}

/// Locking out the applier would stop all deploys, so the way out is spelled out. Trusting a person would open everything.
pub fn trust_hint(decision: &Decision) -> Option<String> {
    let applier = decision.untrusted_applier().filter(|_| !decision.about.is_person)?;
    Some(format!(
        "This request is made like {}'s, but by a user who is not trusted. If that is your applier, add to {}",
        applier.name, applier.setting
    ))
}

/// What was touched, without values: for logs, audit annotations and Events.
pub fn summary(drift: &Drift) -> String {
    match &drift.offence {
        Offence::Fields(fields) => {
            let paths: Vec<_> = fields
                .findings
                .iter()
                .take(MAX_FIELDS_IN_REJECTION)
                .map(|finding| finding.path.as_str())
                .collect();
            let more = Some(fields.total - paths.len())
                .filter(|more| *more > 0)
                .map(|more| format!(" and {}{more} more", at_least(fields)));
            paths.join(", ") + &more.unwrap_or_default()
        }
        Offence::Deleted => "deletion".into(),
        Offence::Created { .. } => "creation".into(),
        Offence::CascadeDeleted { parent, .. } => format!("deletion of {}", one_line(parent)),
        Offence::Release(hand) => hand.operation.name().into(),
    }
}

fn headline(drift: &Drift) -> String {
    let place = if drift.provenance.is_from_git() { " in git" } else { "" };
    let mut text = format!("{} is declared{place} ({})", drift.object, drift.provenance);
    for other in drift.also_in.iter().take(2) {
        text += &format!(" and again ({other})");
    }
    text
}

fn details(drift: &Drift, limit: usize) -> Vec<String> {
    match &drift.offence {
        Offence::Fields(fields) => {
            let more = (fields.total > limit)
                .then(|| format!("and {}{}", at_least(fields), count(fields.total - limit, "more field")));
            fields.findings.iter().take(limit).map(|finding| describe(finding, drift)).chain(more).collect()
        }
        Offence::Created { .. } => vec!["this request creates it, and is not its applier's".into()],
        Offence::Deleted => vec!["this request deletes it".into()],
        Offence::Release(hand) => vec![describe_operation(hand)],
        Offence::CascadeDeleted { parent, more: 0 } => {
            vec![format!("deleting {} deletes it too", one_line(parent))]
        }
        Offence::CascadeDeleted { parent, more } => {
            vec![format!(
                "deleting {} deletes it too, and {}",
                one_line(parent),
                count(*more, "more declared object")
            )]
        }
    }
}

fn describe_operation(HandOperation { operation, revision, chart, .. }: &HandOperation) -> String {
    let chart = chart.as_ref().map(|chart| format!(" of chart {chart}")).unwrap_or_default();
    let revision = format!("revision {revision}{chart}");
    match operation {
        HelmOperation::Install => format!("this request installs it again, as {revision}"),
        HelmOperation::Upgrade => format!("this request upgrades it, to {revision}"),
        HelmOperation::Rollback => format!("this request rolls it back, as {revision}"),
        HelmOperation::Uninstall => format!("this request uninstalls it, at {revision}"),
        HelmOperation::DeleteRevision => {
            format!(
                "this request deletes {revision}, as an upgrade or rollback does first when the history is full"
            )
        }
        HelmOperation::EditRecord | HelmOperation::Restore => {
            format!("this request rewrites the record of {revision}")
        }
    }
}

fn at_least(fields: &Fields) -> &'static str {
    if fields.has_more { "at least " } else { "" }
}

fn describe(finding: &Finding, drift: &Drift) -> String {
    let path = &finding.path;
    let is_behind_git = drift.provenance.is_from_git() && drift.provenance.behind().is_some();
    let declarer = if is_behind_git { "the last apply" } else { drift.provenance.declarer() };
    match (&finding.git, &finding.live) {
        (Some(git), Some(live)) if finding.change == Change::Moved => {
            format!("{path}: {declarer} has it at {git}, this request moves it to {live}")
        }
        (Some(git), Some(live)) if git == UNKNOWN => {
            format!("{path}: the declared value is unknown, this request sets {live}")
        }
        (Some(git), None) if git == UNKNOWN => {
            format!("{path}: the declared value is unknown, this request removes it")
        }
        (Some(git), Some(live)) => format!("{path}: {declarer} has {git}, this request sets {live}"),
        (Some(git), None) => format!("{path}: {declarer} has {git}, this request removes it"),
        (None, live) => {
            let absence = match drift.provenance.applied.as_ref().filter(|_| drift.is_from_managed_fields) {
                Some(applied) => format!("not among the fields that {} applied", applied.applier),
                None => format!("not in {declarer}"),
            };
            format!("{path}: {absence}, this request sets {}", live.as_deref().unwrap_or_default())
        }
    }
}
