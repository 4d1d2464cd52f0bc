//! How an applier renders one of its sources.

mod argo_cd;
mod flux;
mod release;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, anyhow, bail};
use serde_json::{Value, json};

use super::Workbench;
use crate::applier::{ManagingApplier, Session};
use crate::config::{Chart, Origin, Remote, SourceConfig};
use crate::fetch::enclosing_clone;
use crate::json::Json;
use crate::kubernetes::ObjectName;
use crate::text::{some_of, without_credentials};
use crate::yaml;

#[derive(Clone)]
pub struct Recipe {
    /// As messages name the owner or source.
    pub title: String,
    /// A listed source's, which stands for the name of its Application or release.
    pub name: String,
    pub files: Files,
    /// The settings that no edit of the owner changes. Its location is not used.
    pub origin: Origin,
    /// The value files that are in a repository of their own, by the name that `origin` has for them.
    pub foreign_values: BTreeMap<PathBuf, (Remote, PathBuf)>,
    /// They apply after the value files, and are not in git.
    pub cluster_values: Vec<ClusterValues>,
    pub owner_kind: OwnerKind,
}

#[derive(Clone)]
pub enum Files {
    Git(Remote, PathBuf),
    /// With whether its registry speaks plain HTTP.
    Chart(Chart, bool),
    /// A chart from a release's record.
    Stored(Vec<(PathBuf, Vec<u8>)>),
}

#[derive(Clone)]
pub struct ClusterValues {
    pub tree: Json<'static>,
    /// Nothing of it may be copied into git.
    pub is_secret: bool,
    /// It wins over an owner's inline values too.
    pub is_last: bool,
}

/// Tells where the owner has the settings that we may edit.
#[derive(Clone, PartialEq)]
pub enum OwnerKind {
    None,
    /// With the keys of the source.
    Application(Vec<String>),
    Kustomization,
    HelmRelease,
}

impl Recipe {
    fn new(title: &str, files: Files, settings: Value, owner_kind: OwnerKind) -> anyhow::Result<Self> {
        let mut source = json!({"name": "source", "path": ".", "kustomize": {"remoteBases": true}});
        json_patch::merge(&mut source, &settings);
        let origin = Origin::from_json(&source).map_err(|why| anyhow!("cannot follow {title}: {why}"))?;
        let (foreign_values, cluster_values) = Default::default();
        Ok(Self {
            title: title.into(),
            name: "source".into(),
            files,
            origin,
            foreign_values,
            cluster_values,
            owner_kind,
        })
    }

    /// One for each source of the owner. `owner` is its spec as git has it, or else the cluster.
    pub async fn of_owner(
        session: Session<'_>,
        managing: &ManagingApplier,
        owner: &Json<'_>,
    ) -> anyhow::Result<Vec<Self>> {
        match managing.applier.owner.as_ref().map(|kind| (&*kind.group, &*kind.kind)) {
            Some(("argoproj.io", "Application")) => argo_cd::recipes(&managing.title, owner),
            Some(("kustomize.toolkit.fluxcd.io", _)) => {
                Ok(vec![flux::kustomization(session, managing, owner).await?])
            }
            Some(("helm.toolkit.fluxcd.io", _)) => {
                Ok(vec![flux::helm_release(session, managing, owner).await?])
            }
            _ => bail!(
                "what {} applies cannot be rendered here; make the change in its templates",
                managing.title
            ),
        }
    }

    pub fn of_listed(source: &SourceConfig) -> anyhow::Result<Self> {
        let origin = source.origin.clone();
        let git = match &origin.remote {
            Some(remote) => Files::Git(remote.clone(), origin.path.clone()),
            None => {
                let folder = origin.path.canonicalize()?;
                let root = enclosing_clone(&folder)
                    .with_context(|| format!("source {} is in no git checkout", source.name))?;
                Files::git(&root.to_string_lossy(), "", &folder.strip_prefix(root)?.to_string_lossy())?
            }
        };
        let mut recipe =
            Self::new(&format!("source {}", source.name), git.clone(), json!({}), OwnerKind::None)?;
        if let (Some(chart), Files::Git(remote, folder)) = (&origin.chart, git) {
            recipe.files = Files::Chart(chart.clone(), false);
            for written in &origin.helm.value_files {
                let text = written.to_string_lossy();
                let beside =
                    text.strip_prefix('$').and_then(|rest| Some(folder.join(rest.split_once('/')?.1)));
                let path = beside.or(text.strip_prefix('/').map(Into::into));
                recipe.foreign_values.extend(path.map(|path| (written.clone(), (remote.clone(), path))));
            }
        }
        Ok(Self { name: source.name.clone(), origin, ..recipe })
    }

    /// For an object that is applied by hand: the one file of the checkout that has it.
    pub fn by_search(bench: &Workbench<'_>, object: &ObjectName) -> anyhow::Result<Self> {
        let is_it = |document: &Json<'_>| {
            (document.text_at(&["kind"]), document.text_at(&["metadata", "name"]))
                == (Some(&object.kind), Some(&object.name))
                && document.text_at(&["apiVersion"]).is_some_and(|version| version.starts_with(&object.group))
                && document
                    .text_at(&["metadata", "namespace"])
                    .is_none_or(|own| Some(own) == object.namespace.as_deref())
        };
        let has_it =
            |file: &PathBuf| bench.documents(file).is_ok_and(|documents| documents.iter().any(is_it));
        match &Vec::from_iter(bench.yaml_files().filter(has_it).map(|file| bench.name(&file)))[..] {
            [file] => {
                let files = Files::git(&bench.checkout()?.root.to_string_lossy(), "", file)?;
                Self::new(file, files, json!({"namespace": object.namespace}), OwnerKind::None)
            }
            [] => bail!("no file in the checkout declares {object}"),
            files => bail!("nothing tells which of {} declares {object}", some_of(files)),
        }
    }

    pub fn repositories(&self) -> impl Iterator<Item = &str> {
        let own = if let Files::Git(remote, _) = &self.files { Some(remote) } else { None };
        own.into_iter()
            .chain(self.foreign_values.values().map(|(remote, _)| remote))
            .map(|remote| &*remote.url)
    }

    /// With the owner's inline values and parameters.
    pub fn origin_for(&self, owner: &Json<'_>) -> Origin {
        let (mut origin, mut settings) = (self.origin.clone(), Json::Null);
        match &self.owner_kind {
            OwnerKind::Application(source) => {
                settings =
                    owner.find(source).and_then(|source| source.get("helm")).cloned().unwrap_or_default()
            }
            OwnerKind::HelmRelease => {
                settings.set(&["valuesObject"], owner.at(&["spec", "values"]).cloned().unwrap_or_default())
            }
            _ => {}
        }
        // A setting that we cannot follow shows as a render that does not match the cluster.
        for (key, node) in yaml::document(&settings.to_string(), &"".into()).unwrap_or_default().members() {
            origin.helm.set(key, node);
        }
        origin
    }

    /// What the applier does to the rendered objects, as kustomizations without `resources`.
    pub fn kustomizations(&self, owner: &Json<'_>) -> Vec<Value> {
        let all = match &self.owner_kind {
            OwnerKind::None => Vec::new(),
            OwnerKind::Application(source) => Vec::from_iter(
                owner.find(source).and_then(|source| source.get("kustomize")).map(argo_cd::kustomization),
            ),
            OwnerKind::Kustomization => Vec::from_iter(owner.get("spec").map(flux::kustomization_of)),
            OwnerKind::HelmRelease => {
                let renderers = owner
                    .list_at(&["spec", "postRenderers"])
                    .iter()
                    .filter_map(|renderer| renderer.get("kustomize"));
                renderers.chain(owner.get("spec")).map(flux::kustomization_of).collect()
            }
        };
        let without_nulls = |kustomization: Value| {
            let mut kept = json!({});
            json_patch::merge(&mut kept, &kustomization);
            Some(kept).filter(|kept| *kept != json!({}))
        };
        all.into_iter().filter_map(without_nulls).collect()
    }
}

impl OwnerKind {
    fn below(&self, keys: &[&str]) -> Option<Vec<String>> {
        let start = match self {
            Self::None => return None,
            Self::Application(source) => source.clone(),
            _ => vec!["spec".into()],
        };
        Some(start.into_iter().chain(keys.iter().map(|key| (*key).into())).collect())
    }

    /// The keys of its inline values, which are a map, or for Argo CD also text.
    pub fn inline_values(&self, owner: &Json<'_>) -> Option<Vec<String>> {
        let Self::Application(_) = self else {
            return self.below(&["values"]).filter(|_| *self == Self::HelmRelease);
        };
        let [map, text] = ["valuesObject", "values"].map(|key| self.below(&["helm", key]));
        let is_set = |keys: &Option<Vec<String>>| {
            keys.as_ref().and_then(|keys| owner.find(keys)).is_some_and(|value| !value.is_zero())
        };
        if is_set(&text) && !is_set(&map) { text } else { map }
    }

    /// The keys of settings that win over all files, each of which sets a few fields.
    pub fn overrides(&self) -> Vec<Vec<String>> {
        let all: &[&[&str]] = match self {
            Self::Application(_) => &[&["helm", "parameters"], &["kustomize"]],
            Self::HelmRelease => &[&["postRenderers"]],
            _ => &[&["images"], &["patches"], &["commonMetadata"]],
        };
        all.iter().filter_map(|keys| self.below(keys)).collect()
    }

    /// The keys of the list that takes entries like Kustomize's `patches`, if it has one for such a source.
    pub fn patches(&self, owner: &Json<'_>, is_kustomize: bool) -> Option<Vec<String>> {
        match self {
            Self::Application(_) => self.below(&["kustomize", "patches"]).filter(|_| is_kustomize),
            Self::HelmRelease => {
                let last = owner.list_at(&["spec", "postRenderers"]).len().saturating_sub(1).to_string();
                self.below(&["postRenderers", &last, "kustomize", "patches"])
            }
            _ => self.below(&["patches"]),
        }
    }
}

impl Files {
    /// Checked as a listed source's are, since whoever can write an owner chooses them.
    fn git(url: &str, revision: &str, path: &str) -> anyhow::Result<Self> {
        let url = without_credentials(url);
        let source = json!({"name": "source", "repoURL": url, "targetRevision": revision, "path": path});
        let origin = Origin::from_json(&source).map_err(|why| anyhow!("cannot read {url}: {why}"))?;
        Ok(Self::Git(origin.remote.context("there is no repository")?, origin.path))
    }

    fn chart(url: &str, name: &str, version: &str, is_plain_http: bool) -> anyhow::Result<Self> {
        let url = without_credentials(url);
        // Unlike a listed source's, the version may be a range.
        let source = json!({"name": "source", "chart": {"repoURL": url, "name": name, "version": "0.0.0"}});
        let origin = Origin::from_json(&source).map_err(|why| anyhow!("cannot read {url}: {why}"))?;
        Ok(Self::Chart(
            Chart { version: version.into(), ..origin.chart.context("there is no chart")? },
            is_plain_http,
        ))
    }
}
