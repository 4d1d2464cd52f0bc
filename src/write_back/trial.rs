//! Tries changes one at a time, and keeps those that bring the render closer to the cluster.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::ensure;

use super::declaration::Declaration;
use super::workbench::Workbench;
use crate::adopt::{Adoption, Candidate, Comparison, Edits, Subject, candidates};
use crate::json::Json;
use crate::kubernetes::{ObjectName, ObjectRef};
use crate::text::{short_line, some_of};

/// For one object. Each takes kustomize or helm a fraction of a second.
const MAX_RENDERS: usize = 500;

pub struct Trial<'t, 'w> {
    pub bench: &'t mut Workbench<'w>,
    pub declaration: Declaration,
    pub edits: &'t Edits,
    comparison: Comparison,
    renders: usize,
    /// Why a change that looked right was not kept, each with the paths of the edits that it was for.
    obstacles: Vec<(Vec<String>, String)>,
}

/// Where a tree of inputs is.
#[derive(Clone, PartialEq)]
pub enum Input {
    /// A file, and the position of a document in it.
    File(PathBuf, usize),
    /// The keys of a part of the owner.
    Owner(Vec<String>),
}

impl<'t, 'w> Trial<'t, 'w> {
    pub fn new(
        bench: &'t mut Workbench<'w>,
        declaration: Declaration,
        edits: &'t Edits,
        comparison: Comparison,
    ) -> Self {
        Self { bench, declaration, edits, comparison, renders: 0, obstacles: Vec::new() }
    }

    pub fn is_done(&self) -> bool {
        self.comparison.lacks.is_empty()
    }

    /// The paths of the edits that the render does not have yet.
    pub fn lacking(&self) -> Vec<String> {
        self.comparison.lacks.iter().map(|gap| gap.path.clone()).collect()
    }

    pub fn rendered(&self) -> &Json<'static> {
        &self.declaration.object().tree
    }

    /// The rendered object with all of the edits, or `only` one.
    pub fn wanted(&self, only: Option<&str>) -> Json<'static> {
        self.edits.applied_to(self.rendered(), only)
    }

    pub fn read(&self, input: &Input) -> anyhow::Result<Json<'static>> {
        Ok(match input {
            Input::File(path, _) if !path.exists() => Json::Null,
            Input::File(path, position) => {
                self.bench.documents(path)?.into_iter().nth(*position).unwrap_or_default()
            }
            Input::Owner(keys) => self.declaration.owner_tree().find(keys).cloned().unwrap_or_default(),
        })
    }

    pub fn is_in_checkout(&self, path: &Path) -> bool {
        path.starts_with(&self.bench.copy)
    }

    /// Sets `input` to `tree`, and keeps that if it gives some of the edits and changes nothing else.
    pub async fn attempt(&mut self, input: &Input, tree: Json<'static>) -> anyhow::Result<bool> {
        self.attempt_leaving(input, tree, usize::MAX).await
    }

    /// The same, if at most `left` edits are then lacking.
    pub async fn attempt_leaving(
        &mut self,
        input: &Input,
        tree: Json<'static>,
        left: usize,
    ) -> anyhow::Result<bool> {
        if self.is_done() || self.read(input).is_ok_and(|current| current == tree) {
            return Ok(false);
        }
        self.renders += 1;
        ensure!(self.renders <= MAX_RENDERS, "no change was found within the limit of {MAX_RENDERS} renders");
        let (mut owner, mut undo) = (self.declaration.owner_tree().clone(), None);
        match input {
            Input::Owner(keys) => *owner.descend(keys) = tree,
            Input::File(path, position) => match self.bench.edit(path, *position, &tree) {
                Ok(edit) => undo = Some(edit),
                Err(why) => {
                    self.note_obstacle(self.lacking(), format!("{why:#}"));
                    return Ok(false);
                }
            },
        }
        let is_kept = self.keep_if_closer(input, owner, left).await;
        if let Some(undo) = undo.filter(|_| !is_kept) {
            self.bench.undo(undo)?;
        }
        Ok(is_kept)
    }

    async fn keep_if_closer(&mut self, input: &Input, owner: Json<'static>, left: usize) -> bool {
        // A wrong guess may well break a template.
        let Ok(render) = self.declaration.source.render(self.bench, &owner).await else { return false };
        let (object, place) = (&self.edits.object, self.name(input));
        let Some(position) = render.objects.iter().rposition(|rendered| rendered.is(object)) else {
            let why = format!("a change in {place} would rename it, as a generator does whatever it makes");
            self.note_obstacle(self.lacking(), why);
            return false;
        };
        let comparison = self.edits.compare(&render.objects[position].tree);
        if comparison.lacks.len() >= self.comparison.lacks.len() || comparison.lacks.len() > left {
            return false;
        }
        let (before, after) = (&self.declaration.objects, &render.objects);
        let changed = [(before, after), (after, before)].into_iter().find_map(|(one, other)| {
            one.iter().find(|rendered| {
                !rendered.is(object) && !other.iter().any(|other| other.tree == rendered.tree)
            })
        });
        let other_object = changed.map(|rendered| {
            let [kind, name] = [&["kind"][..], &["metadata", "name"]]
                .map(|keys| rendered.tree.text_at(keys).unwrap_or_default());
            short_line(&format!("{kind} {name}"), 120)
        });
        if let Some(what) = comparison.side_effect(&self.comparison).map(String::from).or(other_object) {
            let mut given = self.lacking();
            given.retain(|path| comparison.lacks.iter().all(|gap| gap.path != *path));
            self.note_obstacle(
                given,
                format!("the change in {place} that gives it would also change {what}"),
            );
            return false;
        }
        (self.declaration.objects, self.declaration.position, self.comparison) =
            (render.objects, position, comparison);
        self.declaration.owner.iter_mut().for_each(|own| own.tree = owner.clone());
        true
    }

    fn name(&self, input: &Input) -> String {
        match input {
            Input::File(path, _) => self.bench.name(path).to_string(),
            Input::Owner(_) => self.declaration.source.recipe.title.clone(),
        }
    }

    /// Changes the values in `input` that look as if they produce an edited field.
    pub async fn replace_values(&mut self, input: &Input) -> anyhow::Result<()> {
        self.try_candidates(input, |candidate| candidate.0.iter().all(|(_, value)| value.is_scalar())).await
    }

    /// The same for its maps and lists, which may gain and lose entries.
    pub async fn extend(&mut self, input: &Input) -> anyhow::Result<()> {
        self.try_candidates(input, |_| true).await
    }

    async fn try_candidates(
        &mut self,
        input: &Input,
        is_wanted: fn(&Candidate) -> bool,
    ) -> anyhow::Result<()> {
        'changed: while !self.is_done() {
            let tree = self.read(input)?;
            let relevant = without_others_patches(&tree, &self.edits.object);
            for candidate in
                candidates(&relevant, self.rendered(), &self.wanted(None)).into_iter().filter(is_wanted)
            {
                if self.attempt(input, candidate.applied_to(&tree)).await? {
                    continue 'changed;
                }
            }
            break;
        }
        Ok(())
    }

    /// The same in the settings that win over all other files: Argo CD's `.argocd-source` files, and the owner's.
    pub async fn replace_overrides(&mut self) -> anyhow::Result<()> {
        let source = &self.declaration.source;
        let own = format!(
            ".argocd-source-{}.yaml",
            source.recipe.origin.application.as_ref().unwrap_or(&source.recipe.name)
        );
        for file in [&*own, ".argocd-source.yaml"].map(|name| source.folder.join(name)) {
            if self.is_in_checkout(&file) {
                self.replace_values(&Input::File(file, 0)).await?;
            }
        }
        for keys in self.declaration.source.recipe.owner_kind.overrides() {
            self.replace_values(&Input::Owner(keys)).await?;
        }
        Ok(())
    }

    /// Appends the entries for all that is lacking to a list of `patches`, at `keys` in `input`. `name` is the object's there.
    pub async fn add_patches(&mut self, input: &Input, keys: &[String], name: &str) -> anyhow::Result<()> {
        let (mut tree, object) = (self.read(input)?, &self.edits.object);
        let namesakes = self.declaration.objects.iter().filter(|other| {
            other.name() == self.declaration.object().name()
                && other.tree.get("kind") == self.rendered().get("kind")
        });
        let subject =
            Subject { object: ObjectRef { name, ..object.id() }, has_namesake: namesakes.count() > 1 };
        let adoption = Adoption::of_change(subject, true, self.rendered(), &self.wanted(None));
        for field in &adoption.left_out {
            self.note_obstacle(self.lacking(), field.why.explanation().into());
        }
        let list = tree.descend(keys);
        *list = Json::List(
            list.entries().iter().cloned().chain(adoption.entries.iter().map(|entry| entry.tree())).collect(),
        );
        if !adoption.entries.is_empty() {
            self.attempt_leaving(input, tree, 0).await?;
        }
        Ok(())
    }

    /// The same in the owner, if it takes patches for this source.
    pub async fn add_patches_to_owner(&mut self, is_kustomize: bool) -> anyhow::Result<()> {
        let Declaration { source, .. } = &self.declaration;
        let Some(keys) = source.recipe.owner_kind.patches(self.declaration.owner_tree(), is_kustomize) else {
            return Ok(());
        };
        let name = self.declaration.name_in(self.bench, None);
        self.add_patches(&Input::Owner(Vec::new()), &keys, &name).await
    }

    pub fn note_obstacle(&mut self, paths: Vec<String>, why: String) {
        self.obstacles.push((paths, why));
    }

    /// If edits are still lacking, each is told with the first obstacle that it met.
    pub fn finish(self) -> anyhow::Result<Declaration> {
        let mut by_reason = BTreeMap::<&str, Vec<String>>::new();
        for path in self.lacking() {
            let obstacle = self.obstacles.iter().find(|(paths, _)| paths.contains(&path));
            let why = obstacle.map_or("no change to its files gives the cluster's value", |(_, why)| why);
            by_reason.entry(why).or_default().push(path);
        }
        let object = &self.edits.object;
        let refusals = by_reason
            .iter()
            .map(|(why, paths)| format!("cannot write {} of {object}: {why}", some_of(paths)));
        ensure!(self.is_done(), Vec::from_iter(refusals).join("; "));
        Ok(self.declaration)
    }
}

/// With null for each patch that names another object, as each guess costs a render.
fn without_others_patches(inputs: &Json<'static>, object: &ObjectName) -> Json<'static> {
    let [kind, name] = ["kind", "name"].map(|key| inputs.text_at(&["target", key]));
    let is_literal = |name: &&str| !name.contains(['.', '*', '|', '[', '\\']);
    let below = |value| without_others_patches(value, object);
    match inputs {
        _ if kind.is_some_and(|kind| kind != object.kind) => Json::Null,
        // The object's name may have a prefix or suffix that the target lacks.
        _ if name.filter(is_literal).is_some_and(|name| !object.name.contains(name)) => Json::Null,
        Json::Map(members) => {
            Json::Map(members.iter().map(|(key, member)| (key.clone(), below(member))).collect())
        }
        Json::List(entries) => Json::List(entries.iter().map(below).collect()),
        scalar => scalar.clone(),
    }
}
