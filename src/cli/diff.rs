use std::path::PathBuf;

use anyhow::{bail, ensure};

use super::connect::{ClusterArgs, load_alone};
use super::diff_cluster::{Comparison, is_from};
use super::diff_report::Report;
use super::narrowing::Narrowing;
use super::progress::Progress;
use super::target::Target;
use super::{Exit, Output, complain, diff_text, print};
use crate::config::Config;
use crate::scan::{self, ScanResult, Scope};
use crate::sync::read_config_for_comparing;
use crate::text::near_miss;

#[derive(clap::Args)]
pub struct Args {
    /// Only this object, or this owner's objects: deploy/web, kustomization/shop, release/web, or an owner's name
    #[arg(value_name = "KIND/NAME")]
    object: Option<String>,
    /// The config file [default: follow Argo CD, Flux and Helm]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Compare just the objects in this file (- for standard input), with no cluster
    #[arg(long, value_name = "FILE", conflicts_with_all = ["context", "kubeconfig"])]
    live: Option<PathBuf>,
    /// Only objects in this namespace; with KIND/NAME, the namespace of that
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
    /// Only this source, owner or applier; may be repeated
    #[arg(long, value_name = "NAME")]
    source: Vec<String>,
    /// Also show what was set aside or not compared, rules that nearly matched, and a rule to paste
    #[arg(long)]
    explain: bool,
    /// Also exit 1 for these, separated by commas
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    fail_on: Vec<FailOn>,
    /// The form of the report
    #[arg(long, short, default_value = "text")]
    output: Output,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FailOn {
    /// An object that a person has made where git governs, and that nothing declares
    Unmanaged,
    /// An object whose owner is gone, or no longer lists it
    Orphaned,
    /// An applier's object that is not guarded, for any reason
    Unguarded,
    /// An owner that has not applied what it tracks, or cannot render it
    Behind,
}

impl FailOn {
    fn count(self, report: &Report) -> usize {
        match self {
            Self::Unmanaged => report.summary.unmanaged.unwrap_or_default(),
            Self::Orphaned => report.summary.orphaned.unwrap_or_default(),
            Self::Unguarded => report.appliers.0.values().flat_map(|share| share.not_guarded.values()).sum(),
            Self::Behind => report.behind_owners.len(),
        }
    }
}

pub async fn run(mut args: Args) -> anyhow::Result<Exit> {
    // Any other argument than KIND/NAME is what --source takes.
    let (target, owner) = match args.object.take() {
        Some(text) if text.matches('/').count() == 1 => {
            (Some(Target::parse(&text, args.namespace.take())?), None)
        }
        other => (None, other),
    };
    args.source.extend(owner);
    let (config, wanted) = only_sources(read_config_for_comparing(args.config.as_deref())?, &args.source)?;
    let (finds_unmanaged, fails_on_unmanaged) =
        (args.source.is_empty(), args.fail_on.contains(&FailOn::Unmanaged));
    if fails_on_unmanaged {
        ensure!(
            finds_unmanaged,
            "--fail-on unmanaged takes no source or owner, as such objects have none; use -n"
        );
        ensure!(
            config.unmanaged.enabled,
            "--fail-on unmanaged cannot be checked, as `unmanaged.enabled` is false"
        );
    }
    let (namespace, explain) = (args.namespace, args.explain);
    let scope = Scope { namespace, explain, is_thorough: true, finds_unmanaged, ..Scope::default() };
    let mut progress = Progress::new();
    progress.show(format_args!("Reading what is declared"));
    let (mut report, narrowing) = match &args.live {
        Some(file) => {
            let (loaded, narrowing) =
                (load_alone(config).await?, target.map_or(Narrowing::Nothing, Narrowing::InFile));
            let mut report = Report::new(&loaded);
            let mut add = |result: ScanResult| {
                if is_from(&result.provenance, wanted) && narrowing.includes(&result, &loaded.snapshot.config)
                {
                    report.add(result)
                }
            };
            let (not_declared, unmanaged) = scan::file(file, &loaded.snapshot, &scope, &mut add)?;
            report.summary.not_declared = not_declared;
            report.add_unmanaged(unmanaged, &narrowing, &loaded.snapshot.config);
            (report, narrowing)
        }
        None => {
            let api = args.cluster.connect().await?;
            let narrowing = Narrowing::in_cluster(target, &api, &config).await?;
            let comparison = Comparison { api: &api, scope: &scope, sources: wanted, narrowing: &narrowing };
            (comparison.run(config, &mut progress).await?, narrowing)
        }
    };
    if let Some(unknown) =
        wanted.first().filter(|_| report.objects.is_empty() && report.behind_owners.is_empty())
    {
        bail!("no object belongs to a source, owner or applier named `{unknown}`");
    }
    if let Some(why) = narrowing
        .unmatched()
        .filter(|_| report.objects.is_empty() && report.behind_owners.is_empty() && report.errors.is_empty())
    {
        bail!("{why}");
    }
    if !args.fail_on.is_empty() && report.errors.is_empty() {
        report.errors.extend(report.owners.error_for_fail_on(args.fail_on.contains(&FailOn::Behind)));
    }
    if let Some(why) = report.unmanaged_shortfall.take().filter(|_| fails_on_unmanaged) {
        report.errors.push(format!("--fail-on unmanaged cannot be checked, as {why}"));
    }
    report.group_by_owner();
    drop(progress);

    match args.output {
        Output::Text => print(&diff_text::render(&report, args.explain)?)?,
        Output::Json => print(&(serde_json::to_string_pretty(&report)? + "\n"))?,
    }
    report.errors.iter().for_each(complain);
    let summary = &report.summary;
    let asked_for: usize = args.fail_on.iter().map(|what| what.count(&report)).sum();
    Ok(Exit::of(
        report.errors.len() + summary.not_readable,
        summary.drifted + summary.missing + report.overdue_pauses.len() + report.empty_sources + asked_for,
    ))
}

/// The config cut down to the `wanted` sources, and the names to go by if some of them may be owners.
fn only_sources(mut config: Config, wanted: &[String]) -> anyhow::Result<(Config, &[String])> {
    let names: Vec<_> = config.sources.iter().map(|source| source.name.as_str()).collect();
    match wanted.iter().find(|name| !names.contains(&name.as_str())) {
        Some(_) if !config.appliers.is_empty() => return Ok((config, wanted)),
        Some(unknown) => {
            let meant =
                near_miss(unknown, names.iter().copied()).map(|name| format!("did you mean `{name}`?"));
            bail!(
                "no source is named `{unknown}`; {}",
                meant.unwrap_or_else(|| format!("the config has {}", names.join(", ")))
            );
        }
        None if wanted.is_empty() => {}
        None => {
            config.sources.retain(|source| wanted.contains(&source.name));
            config.appliers.clear();
        }
    }
    Ok((config, &[]))
}
