use std::path::PathBuf;

use anstyle::{AnsiColor, Style};
use serde_json::json;

use super::{Exit, Output, complain, load, print};
use crate::config::Config;
use crate::ignore::{Advice, Severity};
use crate::source::Cluster;
use crate::text::{count, one_line};

#[derive(clap::Args)]
pub struct Args {
    /// The config file
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// The form of the report
    #[arg(long, short, default_value = "text")]
    output: Output,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let (snapshot, errors) = load::load(Config::load_for_lint(&args.config)?, Cluster::Absent).await?;
    let mut advice = crate::lint::lint(&snapshot);
    advice.extend(snapshot.duplicates().filter_map(|(kind, entries)| {
        let message = kind.describe_duplicate(entries);
        Some(Advice::note(
            &entries.first()?.object.place(),
            message,
            "keep one; until then a write may match either",
        ))
    }));
    let findings = advice.iter().filter(|advice| advice.severity != Severity::Note).count();
    match args.output {
        Output::Json => print(&format!("{:#}\n", json!({"findings": advice, "errors": errors})))?,
        Output::Text => {
            let rules = snapshot.config.rule_sets().map(|(_, set)| set.rules.len()).sum();
            let summary = [(rules, "rule"), (findings, "finding"), (advice.len() - findings, "note")]
                .map(|(n, noun)| count(n, noun));
            print(&format!("{}{}\n", advice.iter().map(describe).collect::<String>(), summary.join(", ")))?;
        }
    }
    errors.iter().for_each(complain);
    Ok(Exit::of(errors.len(), findings))
}

fn describe(advice: &Advice) -> String {
    let (label, colour) = match advice.severity {
        Severity::Error => ("error", AnsiColor::Red),
        Severity::Warning => ("warning", AnsiColor::Yellow),
        Severity::Note => ("note", AnsiColor::Cyan),
    };
    let style = Style::new().bold().fg_color(Some(colour.into()));
    format!(
        "{}: {style}{label}{style:#}: {}\n    mend: {}\n",
        advice.place,
        one_line(&advice.message),
        one_line(&advice.mend)
    )
}
