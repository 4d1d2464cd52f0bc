//! Renders a [`Recipe`] from the workbench's copies, with the code that renders a listed source.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::checkout::shown;
use super::owner_kustomization::{self, Replaced};
use super::recipe::Recipe;
use super::workbench::Workbench;
use crate::compare::Unknowable;
use crate::config::{Origin, SourceConfig};
use crate::declared::Contents;
use crate::fetch::Tree;
use crate::json::Json;
use crate::kubernetes::ObjectName;
use crate::render::{ChartCache, KUSTOMIZATION_FILES, SourceRenderer, expand_variables};

/// In each root, for the files that we add to a render. It is hidden, so no render takes it for manifests.
pub const OWN_FOLDER: &str = ".driftgate";

/// A recipe whose files are on disk.
pub struct Source {
    pub recipe: Recipe,
    pub root: PathBuf,
    pub folder: PathBuf,
    /// Where the recipe's `foreign_values` are.
    foreign_values: BTreeMap<PathBuf, PathBuf>,
}

#[derive(Clone, PartialEq)]
pub struct Rendered {
    pub tree: Json<'static>,
    /// From the root, or for a plain manifest from the folder.
    pub file: Arc<str>,
}

pub struct Render {
    pub objects: Vec<Rendered>,
    /// Why an object may be missing from it.
    pub gaps: Vec<String>,
}

impl Rendered {
    pub fn name(&self) -> &str {
        self.tree.text_at(&["metadata", "name"]).unwrap_or_default()
    }

    /// Each line of a Secret's values.
    pub fn secret_values(&self) -> Vec<String> {
        let data = self.tree.get("data").filter(|_| self.tree.text_at(&["kind"]) == Some("Secret"));
        let values = data
            .into_iter()
            .flat_map(Json::children)
            .filter_map(|value| BASE64_STANDARD.decode(value.text()?.replace('\n', "")).ok());
        values
            .flat_map(|bytes| {
                Vec::from_iter(String::from_utf8_lossy(&bytes).lines().map(|line| line.trim().into()))
            })
            .collect()
    }

    pub fn is(&self, object: &ObjectName) -> bool {
        let text = |keys: &[&str]| self.tree.text_at(keys).unwrap_or_default();
        let group = crate::json::split_api_version(text(&["apiVersion"])).0;
        (group, text(&["kind"]), text(&["metadata", "name"]))
            == (&*object.group, &*object.kind, &*object.name)
            && object.namespace.as_ref().is_none_or(|namespace| namespace == text(&["metadata", "namespace"]))
    }
}

impl Source {
    pub async fn new(bench: &mut Workbench<'_>, recipe: Recipe) -> anyhow::Result<Self> {
        let ((root, folder), mut foreign_values) = (bench.place(&recipe.files).await?, BTreeMap::new());
        for (written, (remote, path)) in &recipe.foreign_values {
            let root = bench.root_of(remote).await?;
            let file = root.join(path).canonicalize().unwrap_or(root.join(path));
            ensure!(file.starts_with(&root), "{} is a link that leaves the checkout", shown(path));
            foreign_values.insert(written.clone(), file);
        }
        Ok(Self { recipe, root, folder, foreign_values })
    }

    /// The kustomization in a folder, if it has one.
    pub fn kustomization_in(folder: &Path) -> Option<PathBuf> {
        KUSTOMIZATION_FILES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
    }

    pub fn is_chart(&self) -> bool {
        self.folder.join("Chart.yaml").is_file() && Self::kustomization_in(&self.folder).is_none()
    }

    /// Where a value file is, if it exists.
    pub fn value_file(&self, written: &Path) -> Option<PathBuf> {
        let own = written
            .strip_prefix("/")
            .map_or_else(|_| self.folder.join(written), |inside| self.root.join(inside));
        self.foreign_values.get(written).unwrap_or(&own).canonicalize().ok()
    }

    pub async fn render(&self, bench: &Workbench<'_>, owner: &Json<'_>) -> anyhow::Result<Render> {
        let (origin, settings) = (self.origin(owner)?, self.recipe.kustomizations(owner));
        let mut contents = match settings.first().filter(|_| !self.is_chart()) {
            Some(settings) => self.build_with(bench, origin, settings).await?,
            None => self.run(bench, origin).await?,
        };
        let skipped = contents
            .skipped
            .iter()
            .map(|skipped| format!("{} is {}", skipped.what, skipped.reason.explanation()));
        let gaps = contents.broken.iter().map(ToString::to_string).chain(skipped).collect();
        for post_renderer in settings.into_iter().filter(|_| self.is_chart()) {
            contents = self.post_render(bench, &contents, post_renderer).await?;
        }
        let objects = contents.objects.iter();
        let mut objects = Vec::from_iter(
            objects.map(|object| Rendered { tree: object.tree().to_static(), file: object.file.clone() }),
        );
        if let Some(variables) = &self.recipe.origin.variables {
            let is_exempt = |object: &Rendered| {
                let mark =
                    |map| object.tree.text_at(&["metadata", map, "kustomize.toolkit.fluxcd.io/substitute"]);
                ["labels", "annotations"].map(mark).contains(&Some("disabled"))
            };
            objects
                .iter_mut()
                .filter(|object| !is_exempt(object))
                .for_each(|object| mask(&mut object.tree, "", variables));
        }
        Ok(Render { objects, gaps })
    }

    /// The recipe as a local source, whose value files are all below the root.
    fn origin(&self, owner: &Json<'_>) -> anyhow::Result<Origin> {
        let mut origin = Origin {
            remote: None,
            chart: None,
            variables: None,
            path: self.folder.clone(),
            ..self.recipe.origin_for(owner)
        };
        let (own, helm) = (self.root.join(OWN_FOLDER), &mut origin.helm);
        // The repository may have a link of that name.
        let _ = fs::remove_dir_all(&own);
        fs::create_dir(&own)?;
        let mut count = 0;
        let mut add = |bytes: &[u8]| {
            count += 1;
            fs::write(own.join(format!("{count}.yaml")), bytes)
                .map(|()| PathBuf::from(format!("/{OWN_FOLDER}/{count}.yaml")))
        };
        for written in &mut helm.value_files {
            match self.foreign_values.get(written).map(|file| (file, file.strip_prefix(&self.root))) {
                Some((_, Ok(inside))) => *written = Path::new("/").join(inside),
                Some((file, _)) if file.is_file() => *written = add(&fs::read(file)?)?,
                _ => {}
            }
        }
        let cluster_values =
            |is_last| self.recipe.cluster_values.iter().filter(move |values| values.is_last == is_last);
        let inline = helm.values_object.take().or(helm.values.take()).map(|inline| inline.0);
        let [first, last] =
            [false, true].map(|is_last| cluster_values(is_last).map(|values| values.tree.to_string()));
        helm.values = None;
        for text in first.chain(inline).chain(last) {
            helm.value_files.push(add(text.as_bytes())?);
        }
        Ok(origin)
    }

    /// The folder, with the owner's `settings` in its kustomization.
    async fn build_with(
        &self,
        bench: &Workbench<'_>,
        origin: Origin,
        settings: &Value,
    ) -> anyhow::Result<Contents> {
        let (file, own, plain) = match Self::kustomization_in(&self.folder) {
            Some(file) => (file.canonicalize()?, bench.documents(&file)?.first().map(Json::to_value), None),
            None => {
                let plain = self.run(bench, origin.clone()).await?;
                let (file, own) = owner_kustomization::generated(&self.folder, &plain);
                (file, Some(own), Some(plain))
            }
        };
        ensure!(
            file.starts_with(&self.root) && !file.is_symlink(),
            "the kustomization is a link that leaves the checkout"
        );
        let _replaced =
            Replaced::new(file, &owner_kustomization::merged(own.unwrap_or_default(), settings).to_string())?;
        match plain {
            Some(plain) if plain.objects.is_empty() => Ok(plain),
            Some(Contents { broken, skipped, .. }) => {
                Ok(Contents { broken, skipped, ..self.run(bench, origin).await? })
            }
            None => self.run(bench, origin).await,
        }
    }

    /// The name by which the patches of the kustomization in `file` know an object, as its prefix and suffix come later.
    pub fn name_in(
        &self,
        bench: &Workbench<'_>,
        file: Option<&Path>,
        owner: &Json<'_>,
        object: &Rendered,
    ) -> String {
        let read = |file: &Path| bench.documents(file).ok()?.first().map(Json::to_value);
        let own = Self::kustomization_in(&self.folder);
        let settings = self.recipe.kustomizations(owner).into_iter().next().unwrap_or_default();
        let outer = owner_kustomization::merged(own.as_deref().and_then(read).unwrap_or_default(), &settings);
        let inner = file.filter(|file| Some(*file) != own.as_deref()).and_then(read);
        let name = [outer].into_iter().chain(inner).fold(object.name(), |name, kustomization| {
            let [prefix, suffix] =
                ["namePrefix", "nameSuffix"].map(|key| kustomization[key].as_str().unwrap_or_default());
            name.strip_prefix(prefix).and_then(|name| name.strip_suffix(suffix)).unwrap_or(name)
        });
        name.into()
    }

    /// Builds `kustomization` on top of what a chart has given.
    async fn post_render(
        &self,
        bench: &Workbench<'_>,
        contents: &Contents,
        mut kustomization: Value,
    ) -> anyhow::Result<Contents> {
        let folder = self.root.join(OWN_FOLDER).join("post-renderer");
        let manifests: String =
            contents.objects.iter().map(|object| format!("---\n{}\n", object.tree())).collect();
        kustomization["resources"] = json!(["objects.yaml"]);
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("objects.yaml"), manifests)?;
        fs::write(folder.join(KUSTOMIZATION_FILES[0]), kustomization.to_string())?;
        let origin =
            Origin { remote: None, chart: None, variables: None, path: folder, ..self.recipe.origin.clone() };
        self.run(bench, origin).await.with_context(|| format!("a post-renderer of {}", self.recipe.title))
    }

    async fn run(&self, bench: &Workbench<'_>, origin: Origin) -> anyhow::Result<Contents> {
        let config = Arc::new(SourceConfig::for_rendering(&self.recipe.name, origin));
        let mut renderer = SourceRenderer::new(config, bench.cache.clone(), &mut ChartCache::default());
        (renderer.may_download, renderer.is_on_copy) = (true, true);
        renderer.render(&mut Tree::Folder, &bench.cluster).await
    }
}

/// Marks each value that Flux substitutes, since the files do not have it. Names are filled in, to find things by.
fn mask(value: &mut Json<'static>, key: &str, variables: &BTreeMap<String, String>) {
    match value {
        Json::Map(members) => members.iter_mut().for_each(|(key, member)| mask(member, key, variables)),
        Json::List(entries) => entries.iter_mut().for_each(|entry| mask(entry, "", variables)),
        Json::Text(text) if text.contains("${") => {
            let name = expand_variables(text, variables).filter(|_| matches!(key, "name" | "namespace"));
            *text = name.unwrap_or_else(|| Unknowable::Placeholder.marker()).into();
        }
        _ => {}
    }
}
