//! Reads the config file and the files that it names: from the disk, or from the ConfigMap that is mounted there.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use tokio::sync::watch;

use crate::MIB;
use crate::config::{Config, DefaultAppliers};
use crate::file::read_bytes;
use crate::text::{Place, Problem};

const MAX_FILE_SIZE: usize = 4 * MIB;

/// Without a file, the defaults.
pub fn read_config(path: Option<&Path>) -> Result<Config, Problem> {
    read_config_for_lint(path)?.refusing_broken_rules()
}

/// The same for `diff` and `adopt`, whose defaults follow Helm too.
pub fn read_config_for_comparing(path: Option<&Path>) -> Result<Config, Problem> {
    path.map_or_else(|| Config::without_file(DefaultAppliers::WithHelm), |path| read_config(Some(path)))
}

/// Accepts rules that cannot run, leaving them in [`Config::advice`].
pub fn read_config_for_lint(path: Option<&Path>) -> Result<Config, Problem> {
    let Some(path) = path else { return Config::without_file(DefaultAppliers::Controllers) };
    Config::parse(path, &ConfigFile::new(path)?.folder, &from_disk)
}

fn from_disk(path: &Path, name: &Arc<str>) -> Result<Vec<u8>, Problem> {
    read_bytes(path, name, MAX_FILE_SIZE)
}

/// The config file of a running server.
pub struct ConfigFile {
    path: PathBuf,
    folder: PathBuf,
    /// The ConfigMap that is mounted at `folder`, while we can watch it. It takes the place of the files there,
    /// which each kubelet updates at its own time, a minute or more later.
    pub config_map: watch::Sender<Option<Arc<ConfigMap>>>,
}

impl ConfigFile {
    pub fn new(path: &Path) -> Result<Self, Problem> {
        let absolute = std::path::absolute(path)
            .map_err(|error| Place::new(&path.to_string_lossy().into(), 0).problem(error))?;
        let folder = absolute.parent().unwrap_or(&absolute).into();
        Ok(Self { path: path.into(), folder, config_map: watch::Sender::new(None) })
    }

    pub(super) fn read(&self) -> Result<Config, Problem> {
        let config_map = self.config_map.borrow().clone();
        self.read_with(config_map.as_deref())
    }

    pub fn read_with(&self, config_map: Option<&ConfigMap>) -> Result<Config, Problem> {
        let read = |path: &Path, name: &Arc<str>| self.bytes(config_map, path, name);
        Config::parse(&self.path, &self.folder, &read)?.refusing_broken_rules()
    }

    /// Whether any file that `config` was read from now holds something else.
    pub(super) fn has_changed(&self, config: &Config) -> bool {
        let config_map = self.config_map.borrow().clone();
        let current = |path: &Path| self.bytes(config_map.as_deref(), path, &"".into()).ok();
        config.files.iter().any(|(path, bytes)| current(path).as_ref() != Some(bytes))
    }

    /// Why we would refuse the config, if the ConfigMap were this one. Files on other volumes need only exist:
    /// an error must not quote them to whoever asks.
    pub fn objection_to(&self, proposed: &ConfigMap) -> Option<Problem> {
        // Importing a file again can show no new error.
        let already_read = RefCell::new(BTreeSet::new());
        let read = |path: &Path, name: &Arc<str>| match self.key_of(path) {
            Some(key) if already_read.borrow_mut().insert(key.clone()) => entry(proposed, &key, name),
            None if !path.is_file() => Err(Place::new(name, 0)
                .problem("there is no such file; add a new volume before the config that needs it")),
            _ => Ok(Vec::new()),
        };
        Config::parse(&self.path, &self.folder, &read).and_then(Config::refusing_broken_rules).err()
    }

    fn bytes(
        &self,
        config_map: Option<&ConfigMap>,
        path: &Path,
        name: &Arc<str>,
    ) -> Result<Vec<u8>, Problem> {
        match config_map.zip(self.key_of(path)) {
            Some((config_map, key)) => entry(config_map, &key, name),
            None => from_disk(path, name),
        }
    }

    /// The key that a mounted ConfigMap has for `path`, unless that is in another folder.
    fn key_of(&self, path: &Path) -> Option<String> {
        let path = std::path::absolute(path).ok().filter(|path| path.parent() == Some(&self.folder))?;
        Some(path.file_name()?.to_str()?.into())
    }
}

fn entry(config_map: &ConfigMap, key: &str, name: &Arc<str>) -> Result<Vec<u8>, Problem> {
    let text = config_map.data.as_ref().and_then(|data| data.get(key)).map(|text| text.as_bytes());
    let binary = config_map.binary_data.as_ref().and_then(|data| data.get(key)).map(|bytes| &bytes.0[..]);
    let bytes = text.or(binary).map(Vec::from);
    bytes.ok_or_else(|| Place::new(name, 0).problem("the ConfigMap has no such key"))
}
