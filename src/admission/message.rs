//! The words that a requester reads.

use jiff::Timestamp;

use super::decision::{Action, Decision};
use crate::compare::Change;
use crate::text::{age, count, one_line, shorten};
use crate::verdict::break_glass::{REASON, UNTIL, suggested_end};
use crate::verdict::review::{Operation, Request};
use crate::verdict::{Drift, Finding, Offence};

const MAX_FIELDS_IN_REJECTION: usize = 10;
/// With `MAX_LINE`, this keeps within the 4,096 characters of warnings that the API server passes on.
const MAX_FIELDS_IN_WARNING: usize = 4;
const MAX_LINE: usize = 560;

pub fn rejection(request: &Request<'_>, decision: &Decision<'_>, drift: &Drift<'_>) -> String {
    let mut text = String::with_capacity(1024) + &headline(drift);
    for line in details(drift, MAX_FIELDS_IN_REJECTION) {
        text.extend(["\n  ", &line]);
    }
    text.extend(["\nRequested by ", &user(request), ". "]);
    match &drift.offence {
        Offence::Fields(fields) => text.extend([
            "Change it in git, or add an ignore rule: ",
            &shorten(fields.rule.clone(), 2 * MAX_LINE),
        ]),
        _ => text += "Remove it from git first.",
    }
    if let Some(since) = decision.state.status(&drift.entry.source).age().filter(|_| decision.may_lag) {
        text += &format!(
            "\nThis snapshot of git is {} old and could not be refreshed: if you have just pushed, try again.",
            age(since)
        );
    }
    let config = &decision.state.snapshot.config;
    if !config.break_glass.groups.is_empty() {
        let end = suggested_end(config, Timestamp::now());
        text += "\nIn an incident, an administrator can break the glass: ";
        text += &match request.operation {
            // There is no object to annotate yet.
            Operation::Create => {
                format!(r#"create it with the annotations {{"{REASON}": "<reason>", "{UNTIL}": "{end}"}}"#)
            }
            _ => format!(
                "kubectl annotate --overwrite {} {REASON}='<reason>' {UNTIL}={end}",
                target(request, drift)
            ),
        };
    }
    text
}

pub fn warnings(decision: &Decision<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    match (&decision.action, decision.drift(), &decision.opened) {
        (Action::Annotate { .. } | Action::BreakGlass(_), Some(drift), _) => {
            lines.push(format!("drift: {}", headline(drift)));
            lines.extend(details(drift, MAX_FIELDS_IN_WARNING));
            match &decision.action {
                Action::BreakGlass(grant) => {
                    lines.push(format!("allowed by break-glass until {}: {}", grant.until, grant.reason))
                }
                Action::Annotate { stale: Some(since) } => lines.push(format!(
                    "allowed only because source {} is stale: it last synced {} ago, past its maxStaleness",
                    drift.entry.source.name(),
                    age(*since),
                )),
                _ => {}
            }
        }
        (Action::Allow, _, Some(grant)) => lines.push(format!(
            "break-glass is open until {}; edits will still be recorded as drift",
            grant.until
        )),
        _ => {}
    }
    lines.into_iter().map(|line| shorten(line, MAX_LINE)).collect()
}

/// What was touched, without values: for logs, audit annotations and Events.
pub fn summary(drift: &Drift<'_>) -> String {
    match &drift.offence {
        Offence::Fields(fields) => {
            let paths: Vec<_> =
                fields.findings.iter().take(MAX_FIELDS_IN_REJECTION).map(|it| it.path.as_str()).collect();
            let more = Some(fields.total - paths.len())
                .filter(|more| *more > 0)
                .map(|more| format!(" and {more} more"));
            paths.join(", ") + &more.unwrap_or_default()
        }
        Offence::Deleted => "deletion".into(),
        Offence::HolderDeleted { holder, .. } => format!("deletion of {}", one_line(holder)),
    }
}

pub fn user(request: &Request<'_>) -> String {
    shorten(one_line(&request.user_info.username).into_owned(), 256)
}

fn headline(drift: &Drift<'_>) -> String {
    let mut text = format!(
        "{} is declared in git ({})",
        drift.kind.title(&drift.entry.object),
        drift.entry.cite(&drift.place())
    );
    for other in drift.declarations.iter().filter(|other| !std::ptr::eq(*other, drift.entry)).take(2) {
        text += &format!(" and again ({})", other.cite(&other.object.place()));
    }
    text
}

fn details(drift: &Drift<'_>, limit: usize) -> Vec<String> {
    match &drift.offence {
        Offence::Fields(fields) => {
            let more =
                (fields.total > limit).then(|| format!("and {}", count(fields.total - limit, "more field")));
            fields.findings.iter().take(limit).map(describe).chain(more).collect()
        }
        Offence::Deleted => vec!["this request deletes it".into()],
        Offence::HolderDeleted { holder, more: 0 } => {
            vec![format!("deleting {} deletes it too", one_line(holder))]
        }
        Offence::HolderDeleted { holder, more } => {
            vec![format!(
                "deleting {} deletes it too, and {}",
                one_line(holder),
                count(*more, "more declared object")
            )]
        }
    }
}

fn describe(finding: &Finding) -> String {
    let path = &finding.path;
    match (&finding.git, &finding.live) {
        (Some(git), Some(live)) if finding.change == Change::Moved => {
            format!("{path}: git has it at {git}, this request moves it to {live}")
        }
        (Some(git), Some(live)) => format!("{path}: git has {git}, this request sets {live}"),
        (Some(git), None) => format!("{path}: git has {git}, this request removes it"),
        (None, live) => {
            format!("{path}: not in git, this request sets {}", live.as_deref().unwrap_or_default())
        }
    }
}

/// The object of the request, as arguments for kubectl.
fn target(request: &Request<'_>, drift: &Drift<'_>) -> String {
    let word = |text: &str| match text
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_.:/".contains(&byte))
    {
        true => text.to_owned(),
        false => format!("'{}'", one_line(text).replace('\'', r"'\''")),
    };
    let object = &drift.entry.object;
    if let Offence::HolderDeleted { holder, .. } = &drift.offence {
        return word(&holder.replacen(' ', "/", 1).to_lowercase());
    }
    let is_namespaced = !request.namespace.is_empty() && !drift.kind.is_cluster_scoped();
    let namespace = if is_namespaced { format!("-n {} ", word(&object.namespace)) } else { String::new() };
    let resource = format!("{}.{}", object.kind.to_lowercase(), object.group);
    format!("{namespace}{}", word(&format!("{}/{}", resource.trim_end_matches('.'), object.name)))
}
