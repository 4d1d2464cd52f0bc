//! Prints the patches that carry an object's drift back to git. It writes to neither git nor the cluster.

use std::path::PathBuf;

use anyhow::bail;

use super::connect::{ClusterArgs, Focus, Loaded, load_alone, load_with_cluster};
use super::target::Target;
use super::{Exit, print, remark};
use crate::adopt::Adoption;
use crate::config::Config;
use crate::declared::{AppliedFrom, Provenance, Unguarded};
use crate::scan::{self, ScanResult, Scope, SyncStatus};
use crate::sync::read_config_for_comparing;
use crate::text::one_line;
use crate::text::without_credentials;

#[derive(clap::Args)]
pub struct Args {
    /// The object, as kubectl takes it
    #[arg(value_name = "KIND/NAME")]
    object: String,
    /// The object's namespace [default: the context's]
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
    /// The config file [default: follow Argo CD, Flux and Helm]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Take the object from this file (- for standard input), with no cluster
    #[arg(long, value_name = "FILE", conflicts_with_all = ["context", "kubeconfig"])]
    live: Option<PathBuf>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let (loaded, result) = examine(&args).await?;
    let ScanResult { object, provenance, status, adoption, .. } = result;
    let Adoption { entries, left_out } = adoption.unwrap_or_default();
    match status {
        SyncStatus::Unguarded(why) if why != Unguarded::Ignored => {
            bail!("{object} is not compared: {}", why.explanation())
        }
        SyncStatus::Missing => remark(format_args!(
            "{object} is not in the cluster, so this takes it out of {}.",
            provenance.declarer()
        )),
        _ => {}
    }
    let refusal = left_out.iter().find(|field| field.why.is_refusal());
    if entries.is_empty()
        && let Some(refusal) = refusal
    {
        bail!("cannot adopt {} of {object}: {}", refusal.path, refusal.why.explanation());
    }
    if entries.is_empty() {
        remark(format_args!("{object} has no drift to adopt."));
    } else {
        print(&serde_saphyr::to_string(&entries)?)?;
        remark(one_line(&destination(&provenance, &loaded.snapshot.config)));
    }
    left_out
        .iter()
        .for_each(|field| remark(format_args!("Left out {}: {}.", field.path, field.why.explanation())));
    Ok(Exit::of(0, usize::from(refusal.is_some())))
}

async fn examine(args: &Args) -> anyhow::Result<(Loaded, ScanResult)> {
    let target = Target::parse(&args.object, args.namespace.clone())?;
    let (config, scope) =
        (read_config_for_comparing(args.config.as_deref())?, Scope { adopts: true, ..Scope::default() });
    let Some(file) = &args.live else {
        let api = args.cluster.connect().await?;
        let object = target.resolve(&api).await?;
        let loaded = whole(load_with_cluster(config, &api, &mut Focus::on_object(&object)).await?)?;
        let result = scan::object(&api, &loaded.snapshot, &loaded.owners, &scope, &object).await?;
        return Ok((loaded, result));
    };
    let (loaded, mut found) = (whole(load_alone(config).await?)?, Vec::new());
    scan::file(file, &loaded.snapshot, &scope, &mut |result| {
        found.extend(target.matches(&result.object).then_some(result))
    })?;
    match (found.pop(), found.is_empty()) {
        (Some(result), true) => Ok((loaded, result)),
        (Some(_), false) => bail!("{} has more than one {target}; choose with -n", file.display()),
        (None, _) => bail!("{} has no {target} that is declared", file.display()),
    }
}

/// The source that did not load may be the one that declares the object.
fn whole(loaded: Loaded) -> anyhow::Result<Loaded> {
    match loaded.errors.first() {
        Some(error) => bail!("{}", one_line(error)),
        None => Ok(loaded),
    }
}

/// Where the entries belong.
fn destination(provenance: &Provenance, config: &Config) -> String {
    let Some(AppliedFrom { applier, owner, locations, .. }) = &provenance.applied else {
        let origin = config
            .sources
            .iter()
            .find(|source| source.name == provenance.source)
            .map(|source| &source.origin);
        let remote = origin
            .and_then(|origin| origin.remote.as_ref())
            .map(|remote| format!("{}, ", without_credentials(&remote.url)));
        let folder = origin.map(|origin| origin.place().to_string()).unwrap_or_default();
        return format!(
            "Add this to `patches` in the kustomization of {}{folder}, or make the same change where it is declared ({provenance}).",
            remote.unwrap_or_default()
        );
    };
    if let Some(release) = provenance.release().filter(|_| !provenance.is_from_git()) {
        let fallback = if release.revision.is_none() {
            " Its record was not read, so a removal may be missed."
        } else {
            ""
        };
        return format!(
            "Make this change in the chart or values of {provenance}, or give the patch to a Kustomize post-renderer.{fallback}"
        );
    }
    let Some(owner) = owner else {
        return format!(
            "Add this to `patches` in the kustomization from which {applier} applies the object."
        );
    };
    let mut kinds = config.appliers.iter().filter_map(|applier| applier.owner.as_ref());
    let kind = kinds.find(|kind| owner.split(' ').next() == Some(&kind.kind));
    let places = locations.iter().map(ToString::to_string).filter(|location| !location.is_empty());
    let places = places.collect::<Vec<_>>().join(" and ");
    let advice = match (kind.and_then(|kind| kind.patches.as_ref()), places.is_empty()) {
        (Some(field), true) => format!("Add this in git to `{field}` of {owner}."),
        (Some(field), false) => {
            format!("Add this in git to `{field}` of {owner}, or make the same change in {places}.")
        }
        (None, _) => format!("{owner} takes no patches: make the same change where git declares it."),
    };
    let needs_sync = kind.is_some_and(|kind| kind.skips_matching);
    advice + if needs_sync { " Then sync it once, although it will look in sync." } else { "" }
}
