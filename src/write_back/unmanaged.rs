//! Gives an unmanaged object a file of its own, in a folder that is deployed to its namespace.

use anyhow::{Context, bail, ensure};

use super::recipe::Recipe;
use super::render::{Rendered, Source};
use super::workbench::Workbench;
use crate::adopt::Edits;
use crate::applier::{ManagingApplier, Session};
use crate::declared::{Owners, Snapshot};
use crate::json::Json;
use crate::kubernetes::ObjectName;
use crate::text::some_of;

/// A source in the checkout, with its owner and what it renders.
struct Candidate {
    source: Source,
    owner: Json<'static>,
    objects: Vec<Rendered>,
}

pub async fn add_unmanaged(
    bench: &mut Workbench<'_>,
    session: Session<'_>,
    (snapshot, owners): (&Snapshot, &Owners),
    object: &ObjectName,
    manifest: &Json<'static>,
) -> anyhow::Result<()> {
    let mut candidates = candidates(bench, session, snapshot, owners, object).await?;
    if let Some(found) =
        candidates.iter().flat_map(|candidate| &candidate.objects).find(|rendered| rendered.is(object))
    {
        return verify(found, object, manifest);
    }
    let named = bench.copy.join(&bench.checkout()?.named);
    candidates
        .retain(|candidate| !candidate.source.is_chart() && candidate.source.folder.starts_with(&named));
    if candidates.iter().any(|candidate| candidate.source.folder == named) {
        candidates.retain(|candidate| candidate.source.folder == named);
    }
    candidates.sort_by(|one, other| one.source.folder.cmp(&other.source.folder));
    candidates.dedup_by(|one, other| one.source.folder == other.source.folder);
    let Candidate { source, owner, objects } = match &candidates[..] {
        [only] => only,
        [] => bail!(
            "no folder of manifests or kustomization there deploys beside {object}; a chart takes no new file from us"
        ),
        several => bail!(
            "several folders deploy beside {object}; give one to --write: {}",
            some_of(several.iter().map(|candidate| bench.name(&candidate.source.folder)))
        ),
    };

    let words = format!("{}-{}", object.kind, object.name).to_lowercase();
    let name = words.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.', "-") + ".yaml";
    let file = source.folder.join(&name);
    ensure!(file.symlink_metadata().is_err(), "{} exists, and does not declare {object}", bench.name(&file));
    bench.edit(&file, 0, manifest)?;
    if let Some(file) = Source::kustomization_in(&source.folder) {
        let mut kustomization = bench.documents(&file)?.into_iter().next().unwrap_or_default();
        let end = kustomization.list_at(&["resources"]).len().to_string();
        *kustomization.descend(&["resources", &end]) = Json::Text(name.into());
        bench.edit(&file, 0, &kustomization)?;
    }
    let mut after = source.render(bench, owner).await?.objects;
    let added = after.extract_if(.., |rendered| rendered.is(object)).last();
    let added = added.with_context(|| {
        format!("{} would rename {object}, move it or pass its file over", source.recipe.title)
    })?;
    ensure!(after == *objects, "adding {object} would change other objects of {}", source.recipe.title);
    verify(&added, object, manifest)
}

/// A kustomization may add labels and annotations, as it does to all its objects.
fn verify(rendered: &Rendered, object: &ObjectName, manifest: &Json<'static>) -> anyhow::Result<()> {
    let edits = Edits::between(object.clone(), manifest, &rendered.tree);
    let differing =
        edits.paths().filter(|(path, is_addition)| !(*is_addition && path.starts_with("metadata.")));
    let differing = Vec::from_iter(differing.map(|(path, _)| path));
    ensure!(
        differing.is_empty(),
        "the checkout would not match the cluster: it renders {object} with another {}",
        some_of(differing)
    );
    Ok(())
}

/// The sources in the checkout that have objects in the same namespace, or for a cluster-scoped object, in none.
async fn candidates(
    bench: &mut Workbench<'_>,
    session: Session<'_>,
    snapshot: &Snapshot,
    owners: &Owners,
    object: &ObjectName,
) -> anyhow::Result<Vec<Candidate>> {
    let (home, checkout) = (object.namespace.as_deref(), bench.checkout()?);
    let is_near = |namespace: &str| home.is_none_or(|home| home == namespace);
    let (mut recipes, mut others) = (Vec::new(), Vec::new());
    for source in &snapshot.config.sources {
        let mut declared = snapshot.entries().map(|(kind, entry)| snapshot.declaration(kind, entry));
        if declared.any(|other| {
            other.source().is_some_and(|own| own.name() == source.name) && is_near(other.object.home())
        }) {
            recipes.push((Recipe::of_listed(source)?, Json::Null));
        }
    }
    let mut near = Vec::new();
    for applied in owners.applied(&snapshot.config.appliers).filter(|applied| applied.owner.is_some()) {
        let urls = applied.provenance().applied.into_iter().flat_map(|from| from.locations);
        let urls = Vec::from_iter(urls.filter_map(|location| location.repository));
        let deploys_here = applied.inventory(snapshot).any(|other| is_near(other.object.home()));
        match deploys_here {
            true if urls.iter().any(|url| checkout.is_of(url)) => near.push(applied),
            true => others.extend(urls),
            false => {}
        }
    }
    for applied in near {
        let Some(managing) = ManagingApplier::of_owner(session, &applied).await else { continue };
        let own = Recipe::of_owner(session, &managing, &managing.object.tree).await.unwrap_or_default();
        recipes.extend(own.into_iter().map(|recipe| (recipe, managing.object.tree.clone())));
    }
    let elsewhere = recipes.extract_if(.., |(recipe, _)| !bench.has_files_of(recipe));
    others.extend(elsewhere.flat_map(|(recipe, _)| Vec::from_iter(recipe.repositories().map(String::from))));
    ensure!(
        !recipes.is_empty() || others.is_empty(),
        checkout.is_not_of(others.iter().map(String::as_str), None)
    );
    let mut candidates = Vec::new();
    for (recipe, owner) in
        recipes.into_iter().filter(|(recipe, _)| matches!(recipe.files, super::recipe::Files::Git(..)))
    {
        let source = Source::new(bench, recipe).await?;
        let objects =
            if source.is_chart() { Vec::new() } else { source.render(bench, &owner).await?.objects };
        candidates.push(Candidate { source, owner, objects });
    }
    // A cluster-scoped object goes with its like, where a source has some.
    let has_like = |candidate: &Candidate| {
        candidate.objects.iter().any(|other| other.tree.text_at(&["kind"]) == Some(&object.kind))
    };
    if home.is_none() && checkout.named == *"" && candidates.iter().any(has_like) {
        candidates.retain(has_like);
    }
    Ok(candidates)
}
