//! One entry of `sources`.

mod chart;

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use globset::{Glob, GlobSet};
use serde::Deserialize;

use super::{Mode, Period, or_empty};
use crate::ignore::RuleSet;
use crate::text::Place;
use crate::yaml::{self, Node};
pub use chart::{Chart, Helm, is_exact_version};

#[derive(Debug)]
pub struct SourceConfig {
    pub name: String,
    pub mode: Mode,
    pub rules: RuleSet,
    pub poll_interval: Duration,
    pub max_staleness: Duration,
    pub origin: Origin,
}

/// All that decides which objects a source declares.
#[derive(Debug, Clone, PartialEq)]
pub struct Origin {
    pub remote: Option<Remote>,
    /// Inside the repository; without one, an absolute folder.
    pub path: PathBuf,
    pub namespace: String,
    pub include: Globs,
    pub exclude: Globs,
    /// Given only with Argo CD's `directory` key. Without it, all folders below are read.
    pub recurse: Option<bool>,
    /// The name of the Argo CD Application, if the config gives it.
    pub application: Option<String>,
    /// With one, the source's own files are only its values.
    pub chart: Option<Chart>,
    pub helm: Helm,
    pub remote_bases: bool,
    /// Present if Flux substitutes variables in this source.
    pub variables: Option<BTreeMap<String, String>>,
    pub render_timeout: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Remote {
    pub url: String,
    pub revision: String,
    pub auth: Auth,
    pub timeout: Duration,
}

impl SourceConfig {
    /// For a render that nothing is guarded by.
    pub fn for_rendering(name: &str, origin: Origin) -> Self {
        let (mode, rules, poll_interval, max_staleness) = Default::default();
        Self { name: name.into(), mode, rules, poll_interval, max_staleness, origin }
    }

    pub fn application(&self) -> &str {
        self.origin.application.as_deref().unwrap_or(&self.name)
    }
}

impl Origin {
    /// From what could be an entry of `sources`, with the same checks.
    pub fn from_json(source: &serde_json::Value) -> Result<Self, String> {
        let text = source.to_string();
        let written: Written = serde_saphyr::from_str_with_options(&text, yaml::options(&text))
            .map_err(|error| yaml::cause_of(&error))?;
        written.origin(Path::new("/")).map_err(|(key, why)| format!("`{key}` {why}"))
    }

    /// The source's folder, as messages name it.
    pub fn place(&self) -> Place {
        let path = self.path.to_string_lossy();
        Place::new(&if path.is_empty() { "." } else { &path }.into(), 0)
    }

    /// Whether the config shows that the applier is not Flux.
    pub fn is_argo_cds(&self) -> bool {
        self.recurse.is_some() || self.application.is_some()
    }

    /// Whether both name the same files, however they fetch and render them.
    pub fn has_location_of(&self, other: &Self) -> bool {
        let [own, others] =
            [self, other].map(|origin| origin.remote.as_ref().map(|remote| (&remote.url, &remote.revision)));
        let [own_chart, other_chart] = [self, other]
            .map(|origin| origin.chart.as_ref().map(|chart| (&chart.repo_url, &chart.name, &chart.version)));
        (own, own_chart, &self.path) == (others, other_chart, &other.path)
    }
}

impl Remote {
    /// With its user and port, if the URL has them. Empty for a local repository.
    pub fn host(&self) -> &str {
        match self.url.split_once("://") {
            Some((_, rest)) => rest.split('/').next(),
            None => self.url.split([':', '/']).next(),
        }
        .unwrap_or_default()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Auth {
    pub username: Option<String>,
    pub username_file: Option<PathBuf>,
    pub password_file: Option<PathBuf>,
    pub ssh_key_file: Option<PathBuf>,
    pub known_hosts_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
}

/// One glob or a list of them, over paths below the source's. As in Argo CD, `*` crosses folders.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(try_from = "Node")]
pub struct Globs {
    written: Vec<String>,
    set: GlobSet,
}

impl Globs {
    /// These, or those under `directory`.
    fn or(&self, other: Option<&Self>) -> Result<Self, Objection> {
        match other.filter(|other| !other.written.is_empty()) {
            Some(_) if !self.written.is_empty() => {
                Err(("directory", "has globs that the source also has beside it"))
            }
            other => Ok(other.unwrap_or(self).clone()),
        }
    }

    /// `None` if there are no globs.
    pub fn matches(&self, path: &str) -> Option<bool> {
        (!self.written.is_empty())
            .then(|| Path::new(path).ancestors().any(|folder| folder != "" && self.set.is_match(folder)))
    }
}

impl PartialEq for Globs {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}

impl TryFrom<Node> for Globs {
    type Error = String;

    fn try_from(node: Node) -> Result<Self, String> {
        let entries = if node.entries().is_empty() && node.text().is_some() {
            std::slice::from_ref(&node)
        } else {
            node.entries()
        };
        let written: Option<Vec<_>> = entries.iter().map(Node::spelling).collect();
        let written = written
            .filter(|_| node.members().next().is_none())
            .ok_or("expected a glob or a list of globs")?;
        let globs: Result<Vec<_>, _> = written
            .iter()
            .map(|text| Glob::new(text.trim_start_matches("./").trim_end_matches('/')))
            .collect();
        Ok(Self { set: globs.and_then(GlobSet::new).map_err(|error| error.to_string())?, written })
    }
}

/// A source as the file has it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Written {
    pub name: String,
    #[serde(rename = "repoURL")]
    pub repo_url: Option<String>,
    pub target_revision: Option<String>,
    pub path: Option<PathBuf>,
    pub namespace: Option<String>,
    pub mode: Option<Mode>,
    #[serde(default)]
    pub ignore_differences: Node,
    #[serde(default, deserialize_with = "or_empty")]
    pub ignore_differences_from: Vec<String>,
    pub poll_interval: Option<Period>,
    pub max_staleness: Option<Period>,
    pub fetch_timeout: Option<Period>,
    pub render_timeout: Option<Period>,
    #[serde(default)]
    pub include: Globs,
    #[serde(default)]
    pub exclude: Globs,
    pub directory: Option<Directory>,
    pub application: Option<String>,
    pub auth: Option<Auth>,
    pub chart: Option<Chart>,
    pub helm: Option<Helm>,
    pub kustomize: Option<Kustomize>,
    pub post_build: Option<PostBuild>,
}

/// As in an Argo CD Application.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Directory {
    recurse: bool,
    include: Globs,
    exclude: Globs,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Kustomize {
    remote_bases: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PostBuild {
    #[serde(deserialize_with = "or_empty")]
    substitute: BTreeMap<String, String>,
}

/// The key that is wrong, and why.
pub type Objection = (&'static str, &'static str);

impl Written {
    /// `folder` holds the config file.
    pub fn origin(&self, folder: &Path) -> Result<Origin, Objection> {
        const MINUTE: Period = Period::seconds(60);
        if !(1..=63).contains(&self.name.len()) || self.name.contains(char::is_control) {
            return Err(("name", "must be 1 to 63 characters on one line"));
        }
        let path = self.path.clone().unwrap_or_default();
        let (remote, path) = match &self.repo_url {
            Some(url) => {
                let remote = Remote {
                    url: checked_url(url, folder)?,
                    revision: checked_revision(self.target_revision.as_deref().unwrap_or_default())?,
                    auth: self.auth.clone().unwrap_or_default().resolved(folder)?,
                    timeout: self.fetch_timeout.unwrap_or(MINUTE).0,
                };
                (Some(remote), inside_repository(&path).ok_or(("path", "leads out of the repository"))?)
            }
            None if self.path.is_none() && self.chart.is_none() => {
                return Err(("name", "a source needs `repoURL`, `path` or both"));
            }
            None if self.target_revision.is_some() => return Err(("targetRevision", "needs a `repoURL`")),
            None if self.auth.is_some() => return Err(("auth", "needs a `repoURL`")),
            None => (None, folder.join(path)),
        };
        Ok(Origin {
            remote,
            path,
            namespace: self
                .namespace
                .clone()
                .filter(|name| !name.is_empty())
                .unwrap_or_else(|| "default".into()),
            include: self.include.or(self.directory.as_ref().map(|directory| &directory.include))?,
            exclude: self.exclude.or(self.directory.as_ref().map(|directory| &directory.exclude))?,
            recurse: self.directory.as_ref().map(|directory| directory.recurse),
            application: self.application.clone(),
            chart: self.chart.clone().map(|chart| chart.checked(folder)).transpose()?,
            helm: self.helm.clone().unwrap_or_default(),
            remote_bases: self.kustomize.as_ref().is_some_and(|kustomize| kustomize.remote_bases),
            variables: self.post_build.as_ref().map(|post_build| post_build.substitute.clone()),
            render_timeout: self.render_timeout.unwrap_or(MINUTE).0,
        })
    }
}

impl Auth {
    fn resolved(mut self, folder: &Path) -> Result<Self, Objection> {
        if self.ssh_key_file.is_some() && self.known_hosts_file.is_none() {
            return Err((
                "auth",
                "`sshKeyFile` needs a `knownHostsFile`, so that the server can be verified",
            ));
        }
        let files = [
            &mut self.username_file,
            &mut self.password_file,
            &mut self.ssh_key_file,
            &mut self.known_hosts_file,
            &mut self.ca_file,
        ];
        files.into_iter().flatten().for_each(|file| *file = folder.join(&*file));
        Ok(self)
    }
}

fn checked_url(url: &str, folder: &Path) -> Result<String, Objection> {
    let wrong = |why| Err(("repoURL", why));
    if url.is_empty() || url.starts_with('-') || url.contains(char::is_control) {
        return wrong("is not a git URL");
    }
    let Some((scheme, rest)) = url.split_once("://") else {
        return match url.split_once(':') {
            Some((_, path)) if path.starts_with(':') => {
                wrong("names a remote helper; use https, ssh or a path")
            }
            Some((host, _)) if !host.contains('/') => Ok(url.into()),
            _ => Ok(folder.join(url).to_string_lossy().into_owned()),
        };
    };
    let user = rest.split('/').next().and_then(|authority| authority.rsplit_once('@')).map(|(user, _)| user);
    // A slash in a password makes it look like a port.
    let port = rest.split('/').next().and_then(|authority| authority.rsplit(']').next()?.split_once(':'));
    let has_password = rest.contains('@') && port.is_some_and(|(_, port)| port.parse::<u16>().is_err());
    match scheme {
        _ if has_password || user.is_some_and(|user| scheme != "ssh" || user.contains(':')) => {
            wrong("holds a credential; use `auth.username` and `auth.passwordFile`")
        }
        "https" | "http" | "ssh" | "git" | "file" if !rest.starts_with('-') => Ok(url.into()),
        "oci" => wrong("is not a git URL; a chart's registry goes under `chart`"),
        _ => wrong("must start with https://, http://, ssh://, git:// or file://"),
    }
}

fn checked_revision(revision: &str) -> Result<String, Objection> {
    let is_special = |character: char| character.is_control() || " ~^:?*[\\".contains(character);
    if revision.starts_with(['-', '+']) || revision.contains(is_special) || revision.contains("..") {
        return Err(("targetRevision", "is not the name of a branch, tag or commit"));
    }
    Ok(if revision.is_empty() { "HEAD" } else { revision }.into())
}

/// `path` without `.` and `..`, unless it leads out. A leading slash is the repository's root.
fn inside_repository(path: &Path) -> Option<PathBuf> {
    let mut inside = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) if !name.to_string_lossy().contains(char::is_control) => {
                inside.push(name)
            }
            Component::CurDir | Component::RootDir => {}
            Component::ParentDir if inside.pop() => {}
            _ => return None,
        }
    }
    Some(inside)
}
