use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use anyhow::bail;

use super::connect::{ClusterArgs, Loaded, load_alone, load_with_cluster};
use super::diff_report::Report;
use super::narrowing::Narrowing;
use super::progress::Progress;
use super::target::Target;
use super::{Exit, Output, complain, diff_text, print};
use crate::cluster::Api;
use crate::config::Config;
use crate::declared::Snapshot;
use crate::kubernetes::ObjectName;
use crate::scan::{self, PauseSearch, ScanResult, Scope};
use crate::sync::read_config;
use crate::text::{count, near_miss};

#[derive(clap::Args)]
pub struct Args {
    /// Only this object, or this owner's objects: deploy/web, kustomization/shop, or an owner's name
    #[arg(value_name = "KIND/NAME")]
    object: Option<String>,
    /// The config file [default: follow Argo CD and Flux]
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
    /// The form of the report
    #[arg(long, short, default_value = "text")]
    output: Output,
    #[command(flatten)]
    cluster: ClusterArgs,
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
    let (config, wanted) = only_sources(read_config(args.config.as_deref())?, &args.source)?;
    let scope = Scope { namespace: args.namespace, explain: args.explain, is_thorough: true, adopts: false };
    let mut progress = Progress::new();
    progress.show(format_args!("Reading what is declared"));
    let (mut report, narrowing) = match &args.live {
        Some(file) => {
            let (loaded, narrowing) =
                (load_alone(config).await?, target.map_or(Narrowing::Nothing, Narrowing::InFile));
            let mut report = Report::new(&loaded);
            let mut add = |result| {
                if is_from(&result, wanted) && narrowing.includes(&result, &loaded.snapshot.config) {
                    report.add(result)
                }
            };
            report.summary.not_declared = scan::file(file, &loaded.snapshot, &scope, &mut add)?;
            (report, narrowing)
        }
        None => {
            let api = args.cluster.connect().await?;
            let narrowing = Narrowing::in_cluster(target, &api, &config).await?;
            let loaded = load_with_cluster(config, &api).await?;
            (against_cluster(&api, &loaded, &scope, wanted, &narrowing, &mut progress).await?, narrowing)
        }
    };
    if let Some(unknown) = wanted.first().filter(|_| report.objects.is_empty()) {
        bail!("no object belongs to a source, owner or applier named `{unknown}`");
    }
    if let Some(why) = narrowing.unmatched().filter(|_| report.objects.is_empty() && report.errors.is_empty())
    {
        bail!("{why}");
    }
    report.group_by_owner();
    drop(progress);

    match args.output {
        Output::Text => print(&diff_text::render(&report, args.explain)?)?,
        Output::Json => print(&(serde_json::to_string_pretty(&report)? + "\n"))?,
    }
    report.errors.iter().for_each(complain);
    let summary = &report.summary;
    Ok(Exit::of(
        report.errors.len() + summary.not_readable,
        summary.drifted + summary.missing + report.overdue_pauses.len() + report.empty_sources,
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

fn is_from(result: &ScanResult, sources: &[String]) -> bool {
    sources.is_empty() || result.provenance.names().any(|name| sources.iter().any(|source| source == name))
}

async fn against_cluster(
    api: &Api,
    loaded: &Loaded,
    scope: &Scope,
    sources: &[String],
    narrowing: &Narrowing,
    progress: &mut Progress,
) -> anyhow::Result<Report> {
    let (Loaded { snapshot, owners, errors }, mut report) = (loaded, Report::new(loaded));
    let (mut found, mut pauses, mut compared) = (0, PauseSearch::of(snapshot), HashSet::new());
    let is_whole = scope.namespace.is_none() && sources.is_empty() && matches!(narrowing, Narrowing::Nothing);
    let mut add = |result: ScanResult| {
        found += 1;
        let (drifted, kind) = (report.summary.drifted, &result.object.kind);
        progress.show(format_args!("Compared {}, {drifted} drifted: {kind}", count(found, "object")));
        if is_from(&result, sources) && narrowing.includes(&result, &snapshot.config) {
            pauses.note(&result);
            compared
                .extend((!is_whole).then(|| ObjectName { version: String::new(), ..result.object.clone() }));
            report.add(result);
        }
    };
    let warnings = match narrowing {
        Narrowing::Object(object) => match scan::object(api, snapshot, owners, scope, object).await {
            // The source that did not load may be the one that declares it.
            Err(why) if !errors.is_empty() => vec![why.to_string()],
            result => {
                add(result?);
                Vec::new()
            }
        },
        _ => scan::cluster(api, snapshot, owners, scope, &mut add).await,
    };
    let (mut paused, unlisted) = pauses.run(api).await;
    paused.retain(|found| {
        is_whole
            || scope.namespace.as_ref().is_some_and(|namespace| found.concerns(namespace))
            || found.pause.paused_for.iter().any(|open_object| compared.contains(&open_object.object()))
    });
    report.overdue_pauses = pauses.overdue(api, &paused).await;
    report.warnings.extend(warnings.into_iter().chain(unlisted));

    if found == 0 && errors.is_empty() {
        check_namespace(snapshot, scope)?;
    }
    if is_whole && !snapshot.config.appliers.is_empty() && report.appliers.0.is_empty() {
        let names: BTreeSet<_> =
            snapshot.config.appliers.iter().map(|applier| applier.name.as_str()).collect();
        report
            .warnings
            .push(format!("no object was found that {} applied", Vec::from_iter(names).join(" or ")));
    }
    Ok(report)
}
