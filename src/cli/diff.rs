use std::collections::BTreeSet;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::bail;

use super::diff_report::Report;
use super::{Exit, Output, complain, diff_text, load, print};
use crate::cluster::{Api, Discovery};
use crate::config::Config;
use crate::declared::Snapshot;
use crate::scan::{self, Scope};
use crate::source::Cluster;
use crate::text::near_miss;

#[derive(clap::Args)]
pub struct Args {
    /// The config file
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Compare just the objects in this file (- for standard input), with no cluster
    #[arg(long, value_name = "FILE")]
    live: Option<PathBuf>,
    /// The kubeconfig context, if not the current one
    #[arg(long, value_name = "NAME", conflicts_with = "live")]
    context: Option<String>,
    /// Only objects in this namespace
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
    /// Only this source; may be repeated
    #[arg(long, value_name = "NAME")]
    source: Vec<String>,
    /// Also show what was set aside or not compared, rules that nearly matched, and a rule to paste
    #[arg(long)]
    explain: bool,
    /// The form of the report
    #[arg(long, short, default_value = "text")]
    output: Output,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let config = only_sources(Config::load(&args.config)?, &args.source)?;
    let scope = Scope { namespace: args.namespace, explain: args.explain };
    let progress = Progress(std::io::stderr().is_terminal());
    progress.show(format_args!("Reading git"));
    let report = match &args.live {
        Some(file) => {
            let (snapshot, errors) = load::load(config, Cluster::Absent).await?;
            let mut report = Report::new(&snapshot, errors);
            report.summary.not_declared =
                scan::file(file, &snapshot, &scope, &mut |sighting| report.add(sighting))?;
            report
        }
        None => against_cluster(config, args.context, &scope, &progress).await?,
    };
    drop(progress);

    match args.output {
        Output::Text => print(&diff_text::render(&report, args.explain)?)?,
        Output::Json => print(&(serde_json::to_string_pretty(&report)? + "\n"))?,
    }
    report.errors.iter().for_each(complain);
    let summary = &report.summary;
    Ok(Exit::of(report.errors.len() + summary.not_readable, summary.drifted + summary.missing))
}

fn only_sources(mut config: Config, wanted: &[String]) -> anyhow::Result<Config> {
    let names: Vec<_> = config.sources.iter().map(|source| source.name.as_str()).collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        let meant = near_miss(unknown, names.iter().copied()).map(|name| format!("did you mean `{name}`?"));
        bail!(
            "no source is named `{unknown}`; {}",
            meant.unwrap_or_else(|| format!("the config has {}", names.join(", ")))
        );
    }
    config.sources.retain(|source| wanted.is_empty() || wanted.contains(&source.name));
    Ok(config)
}

/// A misspelt namespace would otherwise pass for one that is in sync.
fn check_namespace(snapshot: &Snapshot, scope: &Scope) -> anyhow::Result<()> {
    let declared: BTreeSet<_> =
        snapshot.entries().filter_map(|(kind, entry)| kind.namespace_of(&entry.object)).collect();
    if let Some(unknown) = scope.namespace.as_deref().filter(|name| !declared.contains(name)) {
        let meant =
            near_miss(unknown, declared.iter().copied()).map(|name| format!("; did you mean `{name}`?"));
        bail!("git declares nothing in namespace `{unknown}`{}", meant.unwrap_or_default());
    }
    Ok(())
}

async fn against_cluster(
    config: Config,
    context: Option<String>,
    scope: &Scope,
    progress: &Progress,
) -> anyhow::Result<Report> {
    let api = Api::connect(context).await?;
    let mut discovery = Discovery::new(api.clone());
    // Charts need the cluster's APIs, and only what they declare tells which schemas to load.
    let (declared, errors) =
        load::load(config, Cluster::Known(Arc::new(discovery.catalog(&[]).await?))).await?;
    let snapshot = declared.with_catalog(discovery.catalog(&declared.kinds).await?);

    if errors.is_empty() {
        check_namespace(&snapshot, scope)?;
    }
    let mut report = Report::new(&snapshot, errors);
    let total = snapshot.objects().filter(|(kind, entries)| scope.includes(kind, entries)).count();
    scan::cluster(&api, &snapshot, scope, &mut |sighting| {
        progress.show(format_args!(
            "Comparing {} of {total}: {}",
            report.objects.len() + 1,
            crate::text::one_line(&sighting.kind.name)
        ));
        report.add(sighting);
    })
    .await;
    Ok(report)
}

/// One line on standard error that is written over, if that is a terminal.
struct Progress(bool);

impl Progress {
    fn show(&self, line: std::fmt::Arguments<'_>) {
        if self.0 {
            let _ = std::io::stderr().write_all(format!("\r\x1b[K{line}").as_bytes());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.show(format_args!(""));
    }
}
