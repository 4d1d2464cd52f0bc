use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use anstyle::{AnsiColor, Style};
use serde_json::json;

use super::connect::{Focus, Loaded, load_alone, load_with_cluster};
use super::{Exit, Output, complain, print};
use crate::cluster::Api;
use crate::ignore::{Advice, Severity};
use crate::lint::lint;
use crate::scan::{self, Scope, lint_with_samples};
use crate::sync::read_config_for_lint;
use crate::text::{Place, count, one_line};

#[derive(clap::Args)]
pub struct Args {
    /// The config file [default: follow Argo CD and Flux]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The kubeconfig context to read the appliers' owners from, if not the current one
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The form of the report
    #[arg(long, short, default_value = "text")]
    output: Output,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let config = read_config_for_lint(args.config.as_deref())?;
    // A repository's CI has a config and no cluster.
    let has_entries = !config.unmanaged.ignore.is_empty();
    let api =
        match (config.appliers.is_empty() && !has_entries, args.config.is_some() && args.context.is_none()) {
            (true, _) => None,
            (false, true) => Api::connect(None).await.ok(),
            (false, false) => Some(Api::connect(args.context).await?),
        };
    let Loaded { snapshot, owners, errors } = match &api {
        Some(api) => load_with_cluster(config, api, &mut Focus::default()).await?,
        None => load_alone(config).await?,
    };
    let mut advice = match &api {
        Some(api) => lint_with_samples(api, &snapshot, &owners).await,
        None => lint(&snapshot, &owners, &[]),
    };
    let cluster = Place::new(&"cluster".into(), 0);
    advice.extend(
        owners
            .warning()
            .map(|warning| Advice::note(&cluster, warning, "its rules are not checked; grant `list` on it")),
    );
    if api.is_none() && !snapshot.config.appliers.is_empty() {
        advice.push(Advice::note(
            &cluster,
            "there is no kubeconfig, so no rule is held against what the appliers declare",
            "run with one",
        ));
    }
    if let Some(api) = api.as_ref().filter(|_| has_entries) {
        let scope = Scope { finds_unmanaged: true, ..Scope::default() };
        let (_, unmanaged) = scan::cluster(api, &snapshot, &owners, &scope, &mut drop).await;
        advice.extend(unmanaged.advice(&snapshot));
        advice.extend(
            unmanaged.warning().map(|why| Advice::note(&cluster, why, "unmanaged.ignore is not checked")),
        );
    } else if has_entries {
        advice.push(Advice::note(
            &cluster,
            "there is no kubeconfig, so unmanaged.ignore is held against no object",
            "run with one",
        ));
    }
    advice.extend(snapshot.duplicates().filter_map(|(kind, entries)| {
        let message = snapshot.describe_duplicate(kind, entries);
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
            let of_owners = owners.applied(&snapshot.config.appliers).flat_map(|applied| applied.rule_sets());
            let sets = snapshot.config.rule_sets().map(|(_, set)| set).chain(of_owners);
            let rules = sets.flat_map(|set| &set.rules).map(Arc::as_ptr).collect::<HashSet<_>>().len();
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
