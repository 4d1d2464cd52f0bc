//! An Application, Kustomization or HelmRelease, and where the checkout declares it.

use anyhow::{Context, anyhow, bail, ensure};

use super::declaration::Declaration;
use super::recipe::Recipe;
use super::workbench::Workbench;
use crate::adopt::{Edits, into_application_set};
use crate::applier::{ManagingApplier, Session, Stored};
use crate::compare::Unknowable;
use crate::json::Json;
use crate::kubernetes::ObjectName;
use crate::text::some_of;

pub struct Owner {
    name: ObjectName,
    /// Its spec is the checkout's if that has it, so that one adoption builds on another. Trials change it.
    pub tree: Json<'static>,
    original: Json<'static>,
    /// Or else a sentence that says where it is declared.
    pub home: Result<Home, String>,
}

pub enum Home {
    Declared(Box<Declaration>),
    /// By an ApplicationSet.
    Generated(Box<Owner>),
}

impl Owner {
    pub fn elsewhere(stored: &Stored, whereabouts: String) -> Self {
        Self {
            name: stored.name.clone(),
            tree: stored.tree.clone(),
            original: stored.tree.clone(),
            home: Err(whereabouts),
        }
    }

    /// The owner of the first applier in `chain`.
    pub async fn load(
        bench: &mut Workbench<'_>,
        session: Session<'_>,
        chain: &[ManagingApplier],
    ) -> anyhow::Result<Self> {
        let (managing, parents) = chain.split_first().context("it has no owner")?;
        let stored = managing
            .owner
            .as_ref()
            .with_context(|| format!("{} cannot be read from this cluster", managing.title))?;
        let home =
            Box::pin(Home::of(bench, session, stored, parents)).await.map_err(|why| format!("{why:#}"));
        let mut owner = Self { home, ..Self::elsewhere(stored, String::new()) };
        if let Ok(Home::Declared(declaration)) = &owner.home
            && let Some(spec) = declaration.object().tree.get("spec")
        {
            owner.tree.set(&["spec"], with_known_values(spec, stored.tree.get("spec")));
            owner.original = owner.tree.clone();
        }
        Ok(owner)
    }

    /// Whether the checkout has a place for its settings that no other owner shares.
    pub fn has_own_manifest(&self) -> bool {
        match &self.home {
            Ok(Home::Generated(set)) => !set.makes_several(),
            home => home.is_ok(),
        }
    }

    fn makes_several(&self) -> bool {
        self.tree.list_at(&["status", "resources"]).len() != 1
    }

    /// Puts what the trials have changed into its own files.
    pub async fn save(self, bench: &mut Workbench<'_>) -> anyhow::Result<()> {
        let Self { name, tree, original, home } = self;
        if tree == original {
            return Ok(());
        }
        match home.map_err(|whereabouts| anyhow!("the change belongs in the owner, and {whereabouts}"))? {
            Home::Declared(declaration) => {
                let rendered = &declaration.object().tree;
                let [before, after] = [original, tree].map(|own| {
                    let mut whole = rendered.clone();
                    whole.set(&["spec"], own.get("spec").cloned().unwrap_or_default());
                    whole
                });
                declaration.adopt(bench, &Edits::between(name, &before, &after)).await
            }
            Home::Generated(mut set) => {
                let changed = into_application_set(&set.tree, set.makes_several(), &original, &tree);
                set.tree = changed.with_context(|| {
                    let paths = some_of(Edits::between(name.clone(), &original, &tree).paths().map(|(path, _)| path));
                    format!("the change belongs in {paths} of {name}; make it in {}, whose template is shared, or takes that from a generator other than a list", set.name)
                })?;
                Box::pin(set.save(bench)).await
            }
        }
    }
}

impl Home {
    async fn of(
        bench: &mut Workbench<'_>,
        session: Session<'_>,
        stored: &Stored,
        parents: &[ManagingApplier],
    ) -> anyhow::Result<Self> {
        let name = &stored.name;
        let Some(parent) = parents.first().filter(|parent| parent.applier.owner.is_some()) else {
            let recipe = Recipe::by_search(bench, name)?;
            return Ok(Self::Declared(Declaration::find(bench, vec![recipe], None, name).await?.into()));
        };
        let owner = Owner::load(bench, session, parents).await?;
        if parent.is_application_set() {
            if let Err(whereabouts) = &owner.home {
                bail!("{name} is made by an ApplicationSet: {whereabouts}");
            }
            return Ok(Self::Generated(owner.into()));
        }
        let mut recipes = Recipe::of_owner(session, parent, &owner.tree).await.unwrap_or_default();
        recipes.retain(|recipe| bench.has_files_of(recipe));
        ensure!(!recipes.is_empty(), "{name} is declared in {}", parent.whereabouts());
        Ok(Self::Declared(Declaration::find(bench, recipes, Some(owner), name).await?.into()))
    }
}

/// `rendered`, with the cluster's value in place of each that is substituted or encrypted.
fn with_known_values(rendered: &Json<'static>, live: Option<&Json<'static>>) -> Json<'static> {
    match rendered {
        Json::Map(members) => {
            let known = |(key, member): &crate::json::Member<'static>| {
                (key.clone(), with_known_values(member, live.and_then(|live| live.get(key))))
            };
            Json::Map(members.iter().map(known).collect())
        }
        Json::List(entries) => {
            let live = |index| live.and_then(|live| live.entries().get(index));
            Json::List(
                entries
                    .iter()
                    .enumerate()
                    .map(|(index, entry)| with_known_values(entry, live(index)))
                    .collect(),
            )
        }
        scalar => live.filter(|_| Unknowable::of(scalar).is_some()).unwrap_or(scalar).clone(),
    }
}
