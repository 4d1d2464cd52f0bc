//! The words that a requester reads.

use std::time::Duration;

use jiff::Timestamp;

use super::decision::{Action, Decision};
use crate::compare::Change;
use crate::config::{Config, Mode};
use crate::declared::Unguarded;
use crate::json::{UNKNOWN, quoted};
use crate::kubernetes::ObjectName;
use crate::kubernetes::review::Operation;
use crate::text::{age, count, one_line, shell_word, shorten};
use crate::verdict::break_glass::{REASON, UNTIL, USUAL_LENGTH, suggested_end};
use crate::verdict::{Drift, Fields, Finding, Offence, Softened};

const MAX_FIELDS_IN_REJECTION: usize = 10;
/// With `MAX_LINE`, this keeps within the 4,096 characters of warnings that the API server passes on.
const MAX_FIELDS_IN_WARNING: usize = 4;
const MAX_LINE: usize = 450;

/// Why the request is refused, if it is. `lag` is the age of a source that could not be read again.
pub fn refusal(decision: &Decision, config: &Config, lag: Option<Duration>) -> Option<String> {
    match &decision.action {
        Action::Reject => Some(rejection(decision, decision.drift()?, config, lag)),
        Action::RefuseBreakGlass(why) => Some(why.clone()),
        _ => None,
    }
}

fn rejection(decision: &Decision, drift: &Drift, config: &Config, lag: Option<Duration>) -> String {
    let mut text = String::with_capacity(1024) + &headline(drift);
    for line in details(drift, MAX_FIELDS_IN_REJECTION) {
        text.extend(["\n  ", &line]);
    }
    text.extend(["\nRequested by ", &decision.about.user, ". "]);
    match &drift.offence {
        Offence::Fields(Fields { rule: Some(rule), .. }) => {
            text.extend(["Change it in git, or add an ignore rule: ", rule])
        }
        Offence::Fields(_) => text += "Change it in git: it is too much for an ignore rule.",
        _ => text += "Remove it from git first.",
    }
    for hint in [behind_hint(drift), restore_hint(drift), trust_hint(decision)].iter().flatten() {
        text.extend(["\n", hint]);
    }
    if let Some(since) = lag {
        text += &format!(
            "\nThis snapshot of git is {} old and could not be refreshed: if you have just pushed, try again.",
            age(since)
        );
    }
    if !config.break_glass.groups.is_empty() {
        if decision.only_switches() {
            text += "\nOnly members of breakGlass.groups may pause or resume an applier.";
        }
        let end = suggested_end(config, Timestamp::now());
        text += "\nIn an incident, an administrator can break the glass: ";
        text += &match decision.operation {
            // There is no object to annotate yet.
            Operation::Create => {
                format!(r#"create it with the annotations {{"{REASON}": "<reason>", "{UNTIL}": "{end}"}}"#)
            }
            // Flux takes back what is written under kubectl's own field managers.
            _ => {
                let (target, cap) = (target(decision, drift), config.break_glass.max_duration.0);
                let length =
                    if cap < USUAL_LENGTH { format!(" --for {}s", cap.as_secs()) } else { String::new() };
                format!(
                    "kubectl annotate --overwrite {target} {REASON}='<reason>' {UNTIL}={end} --field-manager=driftgate\n\
                     or: driftgate break-glass {target} --reason '<reason>'{length}"
                )
            }
        };
    }
    text
}

pub fn warnings(decision: &Decision) -> Vec<String> {
    let mut lines = Vec::new();
    match (&decision.action, decision.drift(), &decision.opened) {
        (Action::Annotate | Action::BreakGlass(_), Some(drift), _) => {
            lines.push(format!("drift: {}", headline(drift)));
            lines.extend(details(drift, MAX_FIELDS_IN_WARNING));
            match (&decision.action, drift.mode.softened) {
                (Action::BreakGlass(grant), _) => {
                    lines.push(format!("allowed by break-glass until {}: {}", grant.until, grant.reason))
                }
                (_, Some(Softened::Stale(since))) => lines.push(format!(
                    "allowed only because source {} is stale: it last synced {} ago, past its maxStaleness",
                    drift.provenance.source,
                    age(since),
                )),
                (_, Some(Softened::Unknown)) => lines.push("allowed in every mode, because the declared value is not known and this may restore it".into()),
                (_, Some(Softened::OwnersUnread)) => lines.push("allowed only because the applier's owners cannot be read, and this may be one's service account".into()),
                (_, Some(Softened::NotPruned)) => lines.push("allowed only because its ApplicationSet deletes no Application, and may no longer make this one".into()),
                _ => {}
            }
            lines.extend(behind_hint(drift));
            lines.extend(restore_hint(drift));
            lines.extend(trust_hint(decision));
        }
        (Action::Preview, Some(drift), _) => {
            let fate = if drift.mode.mode == Mode::Reject { "refused" } else { "recorded as drift" };
            lines.push(format!(
                "this is a preview; applied by hand it would be {fate}, as {}",
                headline(drift)
            ));
            lines.extend(details(drift, MAX_FIELDS_IN_WARNING));
        }
        (Action::Pause, Some(drift), _) => lines.push(format!(
            "{} now differs from git in {}; that is allowed to breakGlass.groups, and recorded",
            drift.object,
            summary(drift)
        )),
        (Action::Allow, _, Some(grant)) => lines.push(format!(
            "break-glass is open until {}; edits will still be recorded as drift",
            grant.until
        )),
        _ if decision.about.is_person && matches!(decision.unguarded, Some((_, Unguarded::OwnerNotFound))) => {
            lines.push("not guarded: the owner that this object names is not in the cluster, and is taken to be deleted".into())
        }
        _ => {}
    }
    lines.into_iter().map(|line| shorten(line, MAX_LINE)).collect()
}

fn behind_hint(drift: &Drift) -> Option<String> {
    Some(format!("Its owner is behind, so git may say otherwise: {}.", drift.provenance.behind()?))
}

/// Where we cannot say what git has, the applier can still put it back.
fn restore_hint(drift: &Drift) -> Option<String> {
    let Offence::Fields(fields) = &drift.offence else { return None };
    let is_unsure = fields.unknown > 0
        || fields.findings.iter().any(|finding| finding.is_unsure_of_git(drift.is_from_managed_fields));
    let command = drift.provenance.applied.as_ref()?.restore.as_ref().filter(|_| is_unsure)?;
    Some(format!("To restore the object to what git declares: {command}"))
}

/// Locking out the applier would stop all deploys, so the way out is spelled out. Trusting a person would open everything.
pub fn trust_hint(decision: &Decision) -> Option<String> {
    let applier = decision.untrusted_applier().filter(|_| !decision.about.is_person)?;
    Some(format!(
        "This request is made like {applier}'s, but by a user who is not trusted. If that is your applier, add to the config: trusted: {{users: [{}]}}",
        quoted(&decision.about.user)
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
        Offence::CascadeDeleted { parent, .. } => format!("deletion of {}", one_line(parent)),
    }
}

fn headline(drift: &Drift) -> String {
    let mut text = format!("{} is declared in git ({})", drift.object, drift.provenance);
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
        Offence::Deleted => vec!["this request deletes it".into()],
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

fn at_least(fields: &Fields) -> &'static str {
    if fields.has_more { "at least " } else { "" }
}

fn describe(finding: &Finding, drift: &Drift) -> String {
    let path = &finding.path;
    let (has, lacks) = match drift.provenance.behind() {
        Some(_) => ("the last apply has", "not in the last apply"),
        None => ("git has", "not in git"),
    };
    match (&finding.git, &finding.live) {
        (Some(git), Some(live)) if finding.change == Change::Moved => {
            format!("{path}: {has} it at {git}, this request moves it to {live}")
        }
        (Some(git), Some(live)) if git == UNKNOWN => {
            format!("{path}: the declared value is unknown, this request sets {live}")
        }
        (Some(git), None) if git == UNKNOWN => {
            format!("{path}: the declared value is unknown, this request removes it")
        }
        (Some(git), Some(live)) => format!("{path}: {has} {git}, this request sets {live}"),
        (Some(git), None) => format!("{path}: {has} {git}, this request removes it"),
        (None, live) => {
            let absence = match drift.provenance.applied.as_ref().filter(|_| drift.is_from_managed_fields) {
                Some(applied) => format!("not among the fields that {} applied", applied.applier),
                None => lacks.into(),
            };
            format!("{path}: {absence}, this request sets {}", live.as_deref().unwrap_or_default())
        }
    }
}

/// The object of the request, as arguments for kubectl.
fn target(decision: &Decision, drift: &Drift) -> String {
    if let Offence::CascadeDeleted { parent, .. } = &drift.offence {
        return shell_word(&parent.replacen(' ', "/", 1).to_lowercase());
    }
    let namespace = Some(decision.about.regarding.namespace.clone()).filter(|name| !name.is_empty());
    ObjectName { namespace, ..drift.object.clone() }.arguments()
}
