//! Carries an object's drift, or an unmanaged object, back to git: as printed YAML, or into a checkout. It never
//! commits, and never writes to the cluster.

mod advice;
mod write;

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};

use super::connect::{ClusterArgs, Focus, Loaded, load_alone, load_with_cluster};
use super::target::Target;
use super::{Exit, print, remark};
use crate::adopt::{Adoption, LeftOut, Manifest, Why};
use crate::applier::{ManagingApplier, Session};
use crate::cluster::Api;
use crate::config::Config;
use crate::declared::{Unguarded, release};
use crate::json::Object;
use crate::kubernetes::ObjectName;
use crate::scan::{self, Found, ScanResult, Scope, SyncStatus, Unmanaged};
use crate::sync::read_config_for_comparing;
use crate::text::one_line;
use crate::write_back::Checkout;
use crate::yaml;
use write::Writing;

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
    /// Make the change in this git checkout, and print the diff. Nothing is committed
    #[arg(long, value_name = "CHECKOUT", conflicts_with = "live")]
    write: Option<PathBuf>,
    /// For a release of plain Helm: its value files, in order [default: those that match its record]
    #[arg(long = "values", short = 'f', value_name = "FILE", requires = "write")]
    value_files: Vec<PathBuf>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let target = Target::parse(&args.object, args.namespace.clone())?;
    let (config, scope) =
        (read_config_for_comparing(args.config.as_deref())?, Scope { adopts: true, ..Scope::default() });
    if let Some(file) = &args.live {
        let loaded = load_alone(config).await?.whole()?;
        return print_found(find_in(file, &target, &loaded, &scope)?, &[], &loaded.snapshot.config);
    }
    let checkout = match &args.write {
        Some(path) => Some(Checkout::open(path).await?),
        None => None,
    };
    let api = args.cluster.connect().await?;
    let object = target.resolve(&api).await?;
    let (mut loaded, mut found) = examine(&api, config, &scope, &object).await?;
    // An object of a release that was installed by hand is unmanaged, but no manifest of it belongs in a checkout.
    if let (Some(_), Found::Unmanaged(unmanaged)) = (&checkout, &found)
        && let Some(release) = release_of(&api, &loaded, &unmanaged.name()).await
    {
        let mut config = read_config_for_comparing(args.config.as_deref())?;
        config.unmanaged.enabled = false;
        let against_release = examine(&api, config, &scope, &object).await.ok();
        (loaded, found) = against_release.with_context(|| {
            format!("{object} is part of Helm release {release}, which was installed by hand; declare the release in git")
        })?;
    }
    let catalog = loaded.snapshot.catalog.as_deref().context("the cluster has not told its kinds")?;
    let session = Session { api: &api, catalog, config: &loaded.snapshot.config };
    let chain = ManagingApplier::chain_of(session, &loaded.owners, &object).await?;
    let Some(checkout) = &checkout else { return print_found(found, &chain, session.config) };
    let writing = Writing { session, loaded: &loaded, checkout, value_files: &args.value_files };
    let written = match found {
        Found::Declared(mut result) => {
            let adoption = adoption_of(&mut result)?;
            writing.drift(&result.object, &result.provenance, &chain, adoption).await
        }
        Found::Unmanaged(found) => writing.unmanaged(&found.name(), &manifest_of(found)?).await,
    };
    written.map_err(|error| anyhow!("{}", one_line(&format!("{error:#}"))))
}

async fn examine(
    api: &Api,
    config: Config,
    scope: &Scope,
    object: &ObjectName,
) -> anyhow::Result<(Loaded, Found)> {
    let loaded = load_with_cluster(config, api, &mut Focus::on_object(object)).await?.whole()?;
    let found = scan::object(api, &loaded.snapshot, &loaded.owners, scope, object).await?;
    Ok((loaded, found))
}

/// As `namespace/name`.
async fn release_of(api: &Api, loaded: &Loaded, object: &ObjectName) -> Option<String> {
    let text = api.text(&Api::path_of(object, loaded.snapshot.catalog.as_ref()?)?).await.ok()?;
    release::named_by(&Object::parse(&text).ok()?)
        .map(|(name, namespace)| one_line(&format!("{namespace}/{name}")).into())
}

fn print_found(found: Found, chain: &[ManagingApplier], config: &Config) -> anyhow::Result<Exit> {
    match found {
        Found::Declared(result) => print_patches(*result, chain, config),
        Found::Unmanaged(found) => print_manifest(found),
    }
}

fn manifest_of(found: Unmanaged) -> anyhow::Result<Manifest> {
    let object = found.name();
    let manifest = found.into_details().manifest.with_context(|| format!("{object} has no manifest"))?;
    if manifest.left_out.iter().any(|field| field.why == Why::Secret) {
        bail!(
            "cannot adopt {object}: a Secret's values are never printed; add it to git in the way that you keep secrets"
        );
    }
    Ok(manifest)
}

fn print_manifest(found: Unmanaged) -> anyhow::Result<Exit> {
    let (object, Manifest { tree, left_out }) = (found.name(), manifest_of(found)?);
    print(&yaml::to_text(&tree))?;
    remark(format_args!("{object} is unmanaged. Add this to git, and its applier will take it over."));
    for field in &left_out {
        remark(format_args!(
            "Left out {}: it holds a credential, which is never printed.",
            one_line(&field.path)
        ));
    }
    Ok(Exit::of(0, left_out.len()))
}

fn adoption_of(result: &mut ScanResult) -> anyhow::Result<Adoption> {
    let ScanResult { object, provenance, status, adoption, remark: why, .. } = result;
    match (&*status, &adoption, why) {
        (SyncStatus::Drifted, None, Some(why)) => {
            bail!("{object} cannot be compared with {}: {why}", provenance.declarer())
        }
        (SyncStatus::Unguarded(why), ..) if *why != Unguarded::Ignored => {
            bail!("{object} is not compared: {}", why.explanation())
        }
        (SyncStatus::Missing, ..) => remark(format_args!(
            "{object} is not in the cluster, so this takes it out of {}.",
            provenance.declarer()
        )),
        _ => {}
    }
    Ok(adoption.take().unwrap_or_default())
}

fn print_patches(mut result: ScanResult, chain: &[ManagingApplier], config: &Config) -> anyhow::Result<Exit> {
    let Adoption { entries, left_out, .. } = adoption_of(&mut result)?;
    if entries.is_empty() {
        return nothing_to_adopt(&result.object, &Vec::from_iter(&left_out));
    }
    print(&serde_saphyr::to_string(&entries)?)?;
    remark(one_line(&advice::destination(&result.provenance, chain, config)));
    remark("With --write CHECKOUT, this command finds the place and makes the change.");
    left_out.iter().for_each(tell_left_out);
    Ok(Exit::of(0, left_out.iter().filter(|field| field.why.is_refusal()).count()))
}

fn nothing_to_adopt(object: &ObjectName, left_out: &[&LeftOut]) -> anyhow::Result<Exit> {
    if let Some(refusal) = left_out.iter().find(|field| field.why.is_refusal()) {
        bail!("cannot adopt {} of {object}: {}", refusal.path, refusal.why.explanation());
    }
    remark(format_args!("{object} has no drift to adopt."));
    left_out.iter().copied().for_each(tell_left_out);
    Ok(Exit::Clean)
}

fn tell_left_out(field: &LeftOut) {
    remark(format_args!("Left out {}: {}.", field.path, field.why.explanation()));
}

fn find_in(file: &Path, target: &Target, loaded: &Loaded, scope: &Scope) -> anyhow::Result<Found> {
    let mut found = Vec::new();
    let (_, unmanaged) = scan::file(file, &loaded.snapshot, scope, &mut |result| {
        found.extend(target.matches(&result.object).then(|| Found::Declared(result.into())))
    })?;
    found.extend(
        unmanaged.objects.into_iter().filter(|object| target.matches(&object.name())).map(Found::Unmanaged),
    );
    match (found.pop(), found.is_empty()) {
        (Some(result), true) => Ok(result),
        (Some(_), false) => bail!("{} has more than one {target}; choose with -n", file.display()),
        (None, _) => bail!("{} has no {target} that is declared", file.display()),
    }
}
