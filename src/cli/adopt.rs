//! Prints the patches that carry an object's drift back to git, or the manifest of an unmanaged one. It writes to neither git nor the cluster.

use std::path::PathBuf;

use anyhow::{Context, bail};

use super::connect::{ClusterArgs, Focus, Loaded, load_alone, load_with_cluster};
use super::target::Target;
use super::{Exit, print, remark};
use crate::adopt::{Adoption, Manifest, Why};
use crate::config::Config;
use crate::declared::{AppliedFrom, Provenance, Unguarded};
use crate::scan::{self, Found, ScanResult, Scope, SyncStatus, Unmanaged};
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
    match examine(&args).await? {
        (loaded, Found::Declared(result)) => print_patches(*result, &loaded.snapshot.config),
        (_, Found::Unmanaged(found)) => print_manifest(found),
    }
}

fn print_manifest(found: Unmanaged) -> anyhow::Result<Exit> {
    let object = found.name();
    let Manifest { tree, left_out } =
        found.into_details().manifest.with_context(|| format!("{object} has no manifest"))?;
    if left_out.iter().any(|field| field.why == Why::Secret) {
        bail!(
            "cannot adopt {object}: a Secret's values are never printed; add it to git in the way that you keep secrets"
        );
    }
    print(&serde_saphyr::to_string(&tree)?)?;
    remark(format_args!("{object} is unmanaged. Add this to git, and its applier will take it over."));
    for field in &left_out {
        remark(format_args!(
            "Left out {}: it holds a credential, which is never printed.",
            one_line(&field.path)
        ));
    }
    Ok(Exit::of(0, left_out.len()))
}

fn print_patches(result: ScanResult, config: &Config) -> anyhow::Result<Exit> {
    let ScanResult { object, provenance, status, adoption, remark: why, .. } = result;
    if let (SyncStatus::Drifted, None, Some(why)) = (&status, &adoption, why) {
        bail!("{object} cannot be compared with {}: {why}", provenance.declarer());
    }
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
        remark(one_line(&destination(&provenance, config)));
    }
    left_out
        .iter()
        .for_each(|field| remark(format_args!("Left out {}: {}.", field.path, field.why.explanation())));
    Ok(Exit::of(0, usize::from(refusal.is_some())))
}

async fn examine(args: &Args) -> anyhow::Result<(Loaded, Found)> {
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
    let (_, unmanaged) = scan::file(file, &loaded.snapshot, &scope, &mut |result| {
        found.extend(target.matches(&result.object).then(|| Found::Declared(result.into())))
    })?;
    found.extend(
        unmanaged.objects.into_iter().filter(|object| target.matches(&object.name())).map(Found::Unmanaged),
    );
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
