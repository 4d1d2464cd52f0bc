//! `diff`'s report for people.

use std::fmt::{self, Write};

use anstyle::{AnsiColor, Color, Style};

use super::diff_owners::BehindOwner;
use super::diff_report::{ObjectReport, Report, Status};
use crate::declared::Unguarded;
use crate::declared::annotation::Edit;
use crate::scan::ComparedBy;
use crate::text::{count, one_line};
use crate::verdict::scan::Field;

const BOLD: Style = Style::new().bold();
const HEADING: Style = BOLD.underline();
const DIM: Style = Style::new().dimmed();
const RED: Style = Style::new().fg_color(Some(Color::Ansi(AnsiColor::Red)));
const GREEN: Style = Style::new().fg_color(Some(Color::Ansi(AnsiColor::Green)));
const YELLOW: Style = Style::new().fg_color(Some(Color::Ansi(AnsiColor::Yellow)));

/// The words for the declared side of a difference.
#[derive(Clone, Copy)]
struct Declared {
    label: &'static str,
    absent: &'static str,
}

pub fn render(report: &Report, explain: bool) -> Result<String, fmt::Error> {
    let mut out = String::new();
    let mut owner = None;
    for object in &report.objects {
        let is_quiet = matches!(
            object.status,
            Status::InSync | Status::Behind | Status::NotCompared | Status::Unmanaged
        );
        if !is_quiet || !object.mutated.is_empty() || !object.set_aside.is_empty() || !object.modes.is_empty()
        {
            if object.applied.is_some() && owner.replace(&object.cited) != Some(&object.cited) {
                writeln!(out, "{HEADING}{}{HEADING:#}\n", object.cited)?;
            }
            write_object(&mut out, object)?;
        }
    }
    write_unmanaged(&mut out, report, explain)?;
    // An object with no record may have been replaced, so it is always named.
    let not_compared =
        report.not_compared.iter().filter(|entry| explain || entry.reason == Unguarded::NoRecord.name());
    let not_compared: Vec<_> = not_compared.collect();
    if !not_compared.is_empty() {
        writeln!(out, "{BOLD}Not compared{BOLD:#}")?;
        for entry in not_compared {
            writeln!(
                out,
                "  {}: {} {DIM}({}{}){DIM:#}",
                one_line(&entry.what),
                entry.explanation,
                entry.source,
                entry.place.as_ref().map(|place| format!(", {place}")).unwrap_or_default()
            )?;
        }
        writeln!(out)?;
    }
    for BehindOwner { owner, reason, .. } in &report.behind_owners {
        writeln!(out, "{YELLOW}behind:{YELLOW:#} {}: {reason}", one_line(owner))?;
    }
    for pause in &report.overdue_pauses {
        writeln!(out, "{RED}overdue pause:{RED:#} {pause}")?;
    }
    for warning in &report.warnings {
        writeln!(out, "{YELLOW}warning:{YELLOW:#} {warning}")?;
    }
    for (applier, share) in &report.appliers.0 {
        let others: String =
            share.not_guarded.iter().map(|(reason, number)| format!(", {number} {reason}")).collect();
        writeln!(out, "{applier}: {} guarded{others}", count(share.guarded, "object"))?;
    }
    let summary = &report.summary;
    if !report.appliers.is_empty() {
        let by_ownership = summary.compared_by_field_ownership;
        let caveat = if by_ownership > 0 {
            ", which misses what was removed while driftgate was not watching"
        } else {
            ""
        };
        writeln!(
            out,
            "{} compared exactly, {by_ownership} only by field ownership{caveat}",
            summary.compared_exactly
        )?;
    }
    write!(out, "{} in sync, {} drifted, {} missing, ", summary.in_sync, summary.drifted, summary.missing)?;
    summary.orphaned.iter().try_for_each(|orphaned| write!(out, "{orphaned} orphaned, "))?;
    write!(out, "{} not compared, {} not readable", summary.not_compared, summary.not_readable)?;
    if let Some(behind) = summary.behind.filter(|behind| *behind > 0) {
        write!(out, ", {behind} behind")?;
    }
    if let Some(unmanaged) = summary.unmanaged.filter(|unmanaged| *unmanaged > 0) {
        write!(out, ", {unmanaged} unmanaged")?;
    }
    if summary.not_declared > 0 {
        write!(out, ", {} not declared", summary.not_declared)?;
    }
    if summary.not_compared > 0 && !explain {
        write!(out, "\n{DIM}--explain lists what is not compared.{DIM:#}")?;
    }
    Ok(out + "\n")
}

fn write_unmanaged(out: &mut String, report: &Report, explain: bool) -> fmt::Result {
    let all: Vec<_> =
        report.objects.iter().filter_map(|object| Some((object, object.unmanaged.as_ref()?))).collect();
    for part in all.chunk_by(|one, other| one.1.comes_first == other.1.comes_first) {
        let heading = match part.iter().any(|(_, found)| found.comes_first) {
            true => "Unmanaged objects that control access or deployment",
            false => "Unmanaged objects",
        };
        writeln!(out, "{HEADING}{heading}{HEADING:#}\n")?;
        let mut namespace = None;
        for (object, found) in part {
            if namespace.replace(&object.namespace) != Some(&object.namespace) {
                let name = object.namespace.as_ref().map(|name| format!("In {}", one_line(name)));
                writeln!(out, "{}", name.as_deref().unwrap_or("Cluster-scoped"))?;
            }
            writeln!(
                out,
                "  {BOLD}{}{BOLD:#}: {YELLOW}unmanaged{YELLOW:#}, {}",
                object.title, found.description
            )?;
            // The root that bootstraps a cluster is made by hand.
            if explain || found.is_owner {
                writeln!(
                    out,
                    "    {DIM}If it is meant to be, add to unmanaged.ignore: {}{DIM:#}",
                    found.ignore_entry
                )?;
            }
        }
        writeln!(out)?;
    }
    Ok(())
}

fn write_object(out: &mut String, object: &ObjectReport) -> fmt::Result {
    let (status, style) = match object.status {
        Status::InSync => ("in sync", GREEN),
        Status::Behind => ("behind", YELLOW),
        Status::Drifted => ("drifted", RED),
        Status::Missing => ("missing", RED),
        Status::Orphaned => ("orphaned", YELLOW),
        Status::Unmanaged => ("unmanaged", YELLOW),
        Status::NotCompared => ("not compared", DIM),
        Status::NotReadable => ("not readable", YELLOW),
    };
    let ObjectReport { title, cited, .. } = object;
    let cited = if object.applied.is_some() { String::new() } else { format!(" {DIM}({cited}){DIM:#}") };
    writeln!(out, "{BOLD}{title}{BOLD:#}: {style}{status}{style:#}{cited}")?;
    object.reason.iter().try_for_each(|reason| writeln!(out, "  {reason}"))?;
    object.error.iter().try_for_each(|error| writeln!(out, "  {}", one_line(error)))?;
    // Field ownership shows what the applier manages, and cannot prove that git lacks something.
    let by_ownership = object.compared_by == Some(ComparedBy::FieldOwnership);
    let absent = if by_ownership { "not among the applied fields" } else { "absent" };
    let label = match &object.applied {
        Some(applied) if !applied.is_from_git => "declared",
        Some(applied) if applied.behind.is_some() => "applied",
        _ => "git",
    };
    let declared = Declared { label, absent };
    object.drift.iter().try_for_each(|field| write_field(out, field, "", declared))?;
    if object.drifted_fields > object.drift.len() {
        writeln!(out, "  and {}", count(object.drifted_fields - object.drift.len(), "more field"))?;
    }
    object
        .mutated
        .iter()
        .try_for_each(|field| write_field(out, field, " mutated by another webhook, not drift", declared))?;
    if let Some(command) = object.applied.as_ref().and_then(|applied| applied.restore.as_ref())
        && object.status == Status::Drifted
        && (object.reason.is_some()
            || object.drift.iter().any(|field| field.finding.is_unsure_of_git(by_ownership)))
    {
        let declarer = if label == "declared" { "the applier" } else { "git" };
        writeln!(out, "  To have what {declarer} declares applied again: {}", one_line(command))?;
    }
    object.modes.iter().try_for_each(|mode| writeln!(out, "  {DIM}mode: {}{DIM:#}", one_line(mode)))?;
    if let Some(rule) = &object.suggested_rule {
        writeln!(out, "  To ignore exactly this, add to ignoreDifferences:\n    - {rule}")?;
    }
    for Field { finding, reason, .. } in &object.set_aside {
        let [git, live] = [&finding.git, &finding.live].map(|value| value.as_deref().unwrap_or("absent"));
        writeln!(
            out,
            "  {DIM}set aside: {} ({label} {git}, live {live}): {}{DIM:#}",
            finding.path,
            reason.as_deref().unwrap_or_default()
        )?;
    }
    writeln!(out)
}

fn write_field(
    out: &mut String,
    Field { finding, managers, near_misses, edit, .. }: &Field,
    remark: &str,
    Declared { label, absent }: Declared,
) -> fmt::Result {
    let managed = (!managers.is_empty()).then(|| format!("managed by {}", managers.join(", ")));
    let notes: Vec<_> = finding.place.iter().map(ToString::to_string).chain(managed).collect();
    let notes = if notes.is_empty() { String::new() } else { format!(" {DIM}({}){DIM:#}", notes.join(", ")) };
    writeln!(out, "  {}{YELLOW}{remark}{YELLOW:#}{notes}", finding.path)?;
    if let Some(Edit { by, time, why }) = edit {
        let why = why.as_ref().map(|why| format!(": {}", one_line(why))).unwrap_or_default();
        writeln!(out, "    by {} at {time}{why}", one_line(by))?;
    }
    let label = format!("{label}:");
    writeln!(out, "    {label:5} {GREEN}{}{GREEN:#}", finding.git.as_deref().unwrap_or(absent))?;
    writeln!(out, "    live: {RED}{}{RED:#}", finding.live.as_deref().unwrap_or("absent"))?;
    near_misses
        .iter()
        .try_for_each(|why| writeln!(out, "    {YELLOW}nearly matched:{YELLOW:#} {}", one_line(why)))
}
