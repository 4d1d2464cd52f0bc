//! Argo CD's `.argocd-source.yaml` and `.argocd-source-<app>.yaml`, with which git changes an
//! Application's settings. Its Image Updater writes them.

use serde_json::{Value, json};

use crate::config::{Origin, SourceConfig};
use crate::declared::{Caveat, CaveatKind};
use crate::fetch::{File, Tree};
use crate::text::Place;
use crate::yaml::{self, Node};

const SHARED: &str = ".argocd-source.yaml";
/// Argo CD takes these from the Application, whatever the file says.
const WITHOUT_EFFECT: [&str; 4] = ["repoURL", "path", "targetRevision", "chart"];

pub struct Overrides {
    /// The source's settings, with those of the files.
    pub origin: Origin,
    pub images: Option<Images>,
    /// The first thing that we cannot do as Argo CD does. If there is one, nothing is compared.
    pub unsupported: Option<Caveat>,
}

pub struct Images {
    pub place: Place,
    /// As a kustomization lists them.
    pub entries: Vec<Value>,
}

impl Overrides {
    pub async fn read(tree: &mut Tree<'_>, files: &[File], config: &SourceConfig) -> anyhow::Result<Self> {
        let mut overrides = Self { origin: config.origin.clone(), images: None, unsupported: None };
        let named = |name: &str| files.iter().find(|file| file.path == name);
        let own = named(&format!(".argocd-source-{}.yaml", config.application()));
        let other = files
            .iter()
            .find(|file| file.path.starts_with(".argocd-source-") && file.path.ends_with(".yaml"));
        if let (None, None, Some(other)) = (own, &config.origin.application, other) {
            overrides.unsupported =
                Some(Caveat::new(CaveatKind::OtherApplication, other.place(), config.application()));
        }
        for (file, text) in tree.read_settings(named(SHARED).into_iter().chain(own).collect()).await? {
            let name = file.place().file;
            let document = yaml::document(&text, &name)?;
            for (tool, settings) in document.members().filter(|(key, _)| !WITHOUT_EFFECT.contains(key)) {
                for (key, node) in settings.members() {
                    let place = Place::new(&name, node.line);
                    if overrides.apply(tool, key, node, &place).is_none() {
                        let caveat = Caveat::new(CaveatKind::Override, place, format!("{tool}.{key}"));
                        overrides.unsupported.get_or_insert(caveat);
                    }
                }
            }
        }
        Ok(overrides)
    }

    fn apply(&mut self, tool: &str, key: &str, node: &Node, place: &Place) -> Option<()> {
        match (tool, key) {
            ("helm", _) => self.origin.helm.set(key, node),
            ("kustomize", "images") => {
                let entries = node
                    .entries()
                    .iter()
                    .map(|entry| image_override(entry.text()?))
                    .collect::<Option<_>>()?;
                self.images = Some(Images { place: place.clone(), entries });
                Some(())
            }
            _ => None,
        }
    }
}

/// `[old=]new:tag` or `[old=]new@digest`.
pub fn image_override(written: &str) -> Option<Value> {
    let (old, new) = written.split_once('=').map_or((None, written), |(old, new)| (Some(old), new));
    let (new, digest) = new.split_once('@').map_or((new, None), |(new, digest)| (new, Some(digest)));
    let tagged = new.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    let (new, tag) = tagged.map_or((new, None), |(new, tag)| (new, Some(tag)));
    let is_complete = tag.or(digest).is_some() && !written.contains(['$', '*']);
    is_complete.then(|| json!({"name": old.unwrap_or(new), "newName": new, "newTag": tag, "digest": digest}))
}
