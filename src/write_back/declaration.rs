//! One object as its files declare it.

use std::path::Path;

use anyhow::{bail, ensure};

use super::owner::Owner;
use super::recipe::Recipe;
use super::render::{Rendered, Source};
use super::trial::Trial;
use super::workbench::Workbench;
use super::{helm, kustomize};
use crate::adopt::Edits;
use crate::compare::Unknowable;
use crate::json::Json;
use crate::kubernetes::ObjectName;
use crate::text::some_of;

pub struct Declaration {
    pub source: Source,
    pub owner: Option<Owner>,
    /// All that the source renders, and which of those is the object.
    pub objects: Vec<Rendered>,
    pub position: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotRendered(String);

impl Declaration {
    /// In the first of the owner's sources that renders the object. Those that need no download are tried first.
    pub async fn find(
        bench: &mut Workbench<'_>,
        mut recipes: Vec<Recipe>,
        owner: Option<Owner>,
        object: &ObjectName,
    ) -> anyhow::Result<Self> {
        recipes.sort_by_key(|recipe| !bench.has_files_of(recipe));
        let (mut failure, mut gaps, mut title) = (None, Vec::new(), String::new());
        for recipe in recipes {
            title = recipe.title.clone();
            let render = async {
                let source = Source::new(bench, recipe).await?;
                let render =
                    source.render(bench, owner.as_ref().map_or(&Json::Null, |owner| &owner.tree)).await?;
                anyhow::Ok((source, render))
            };
            match render.await {
                Ok((source, render)) => match render.objects.iter().rposition(|rendered| rendered.is(object))
                {
                    Some(position) => {
                        bench.secret_values.extend(render.objects.iter().flat_map(Rendered::secret_values));
                        return Ok(Self { source, owner, objects: render.objects, position });
                    }
                    None => gaps.extend(render.gaps),
                },
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        let absent = format!("the files of {title} do not render {object}");
        match failure {
            Some(error) => Err(error),
            None if gaps.is_empty() => Err(NotRendered(absent).into()),
            None => bail!("{absent}: {}", some_of(gaps.iter().take(3))),
        }
    }

    pub fn object(&self) -> &Rendered {
        &self.objects[self.position]
    }

    pub fn owner_tree(&self) -> &Json<'static> {
        self.owner.as_ref().map_or(&Json::Null, |owner| &owner.tree)
    }

    /// See [`Source::name_in`]. Without a `file`, it is for the owner's patches.
    pub fn name_in(&self, bench: &Workbench<'_>, file: Option<&Path>) -> String {
        self.source.name_in(bench, file, self.owner_tree(), self.object())
    }

    pub fn has_all(&self, edits: &Edits) -> bool {
        let comparison = edits.compare(&self.object().tree);
        comparison.lacks.is_empty() && comparison.unknown.is_empty() && comparison.mismatches.is_empty()
    }

    /// Changes the copy until it renders the object with all of `edits`.
    pub async fn adopt(self, bench: &mut Workbench<'_>, edits: &Edits) -> anyhow::Result<()> {
        let (comparison, object) = (edits.compare(&self.object().tree), &edits.object);
        if let Some((path, why)) = comparison.unknown.first() {
            bail!(
                "{path} of {object} {}",
                match why {
                    Unknowable::Encrypted => "is encrypted with SOPS; change it with sops",
                    Unknowable::Placeholder => "is substituted from a ${VAR}; change the variable",
                    Unknowable::Random => "differs each time the chart is rendered",
                }
            );
        }
        ensure!(
            comparison.mismatches.is_empty(),
            "the checkout would not match the cluster: it also differs in {} of {object}, which nobody has edited by hand",
            some_of(&comparison.mismatches)
        );
        let mut trial = Trial::new(bench, self, edits, comparison);
        if trial.declaration.source.is_chart() {
            helm::adopt(&mut trial).await?
        } else {
            kustomize::adopt(&mut trial).await?
        }
        let declaration = trial.finish()?;
        bench.note_sharers(&declaration.source);
        match declaration.owner {
            Some(owner) => Box::pin(owner.save(bench)).await,
            None => Ok(()),
        }
    }
}
