//! Puts an object's hand edits into the files that declare it.
//!
//! ```text
//!   owner or source ─> Recipe ─> render of a copy of the checkout ─> Trial: change a file, render, compare ─> Checkout
//! ```
//!
//! Every change is a guess, made in a copy. It is kept only if the real kustomize or helm then gives more of the edits
//! and changes nothing else. A change to an owner, such as to a HelmRelease's values, is an edit of that object, which
//! is put into its own files in the same way.

mod checkout;
mod declaration;
mod diff;
mod helm;
mod kustomizations;
mod kustomize;
mod manifest;
mod neighbours;
mod owner;
mod owner_kustomization;
mod recipe;
mod render;
mod trial;
mod unmanaged;
mod workbench;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, bail};

use crate::adopt::{Comparison, Edits};
use crate::applier::{ManagingApplier, Session};
use crate::config::SourceConfig;
use crate::kubernetes::ObjectName;
pub use checkout::Checkout;
use declaration::Declaration;
pub use neighbours::Neighbours;
use owner::{Home, Owner};
use recipe::Recipe;
pub use unmanaged::add_unmanaged;
pub use workbench::Workbench;

/// What deploys an object.
#[derive(Clone)]
pub enum Deployer<'d> {
    Listed(Arc<SourceConfig>),
    /// Its applier, then that one's parent, and so on.
    Owners(&'d [ManagingApplier]),
    /// kubectl or the like, which leaves no word of the file.
    ByHand,
    /// Helm with no owner: the release's record, and the value files that the user has named.
    Release(ObjectName, &'d [PathBuf]),
}

/// Makes the edits in the workbench's copy of the checkout.
pub async fn adopt(
    bench: &mut Workbench<'_>,
    session: Session<'_>,
    deployer: Deployer<'_>,
    edits: &Edits,
) -> anyhow::Result<()> {
    let declaration = match &deployer {
        Deployer::Release(record, named) => {
            let (recipe, edited) = Recipe::of_release(bench, session, record, named).await?;
            for recipe in edited {
                let found = Declaration::find(bench, vec![recipe], None, &edits.object).await;
                if found.is_ok_and(|found| found.has_all(edits)) {
                    return Ok(());
                }
            }
            Declaration::find(bench, vec![recipe?], None, &edits.object).await?
        }
        _ => declare(bench, session, deployer.clone(), &edits.object).await?,
    };
    let is_in_owner =
        declaration.owner.as_ref().is_some_and(|owner| matches!(owner.home, Ok(Home::Declared(_))));
    declaration.adopt(bench, edits).await?;
    // The object was verified with the owner as it was meant to become. This goes by what the files now make of that.
    if is_in_owner && !declare(bench, session, deployer, &edits.object).await?.has_all(edits) {
        bail!(
            "the checkout would not match the cluster: the change to the owner of {} does not render as it should",
            edits.object
        );
    }
    Ok(())
}

/// Takes an object that has been deleted by hand out of the copy.
pub async fn adopt_deletion(
    bench: &mut Workbench<'_>,
    session: Session<'_>,
    deployer: Deployer<'_>,
    object: &ObjectName,
) -> anyhow::Result<()> {
    match declare(bench, session, deployer, object).await {
        Err(error) if error.is::<declaration::NotRendered>() => Ok(()),
        declaration => kustomize::delete(bench, declaration?, object).await,
    }
}

async fn declare(
    bench: &mut Workbench<'_>,
    session: Session<'_>,
    deployer: Deployer<'_>,
    object: &ObjectName,
) -> anyhow::Result<Declaration> {
    let (recipes, owner) = match deployer {
        Deployer::Listed(source) => (vec![Recipe::of_listed(&source)?], None),
        Deployer::Owners(chain @ [managing, ..]) => {
            let owner = Owner::load(bench, session, chain).await?;
            (Recipe::of_owner(session, managing, &owner.tree).await?, Some(owner))
        }
        Deployer::ByHand => (vec![Recipe::by_search(bench, object)?], None),
        _ => bail!("nothing tells which files declare it"),
    };
    if !recipes.iter().any(|recipe| bench.has_files_of(recipe))
        && owner.as_ref().is_none_or(|owner| owner.home.is_err())
    {
        let owners = owner.and_then(|owner| owner.home.err());
        bail!(bench.checkout()?.is_not_of(recipes.iter().flat_map(Recipe::repositories), owners));
    }
    Declaration::find(bench, recipes, owner, object).await
}

/// How what the owner would apply now differs from the cluster, for each of its edited objects. This fetches its
/// repository with the user's own git.
pub async fn compare_with_git(
    bench: &mut Workbench<'_>,
    session: Session<'_>,
    managing: &ManagingApplier,
    edits: &Edits,
) -> anyhow::Result<Comparison> {
    let stored = managing.owner.as_ref().with_context(|| format!("{} cannot be read", managing.title))?;
    let recipes = Recipe::of_owner(session, managing, &stored.tree).await?;
    let declaration =
        Declaration::find(bench, recipes, Some(Owner::elsewhere(stored, String::new())), &edits.object)
            .await?;
    Ok(edits.compare(&declaration.object().tree))
}
