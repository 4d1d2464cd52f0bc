//! Reads the config file, and the files that it names, from the disk.

use std::path::Path;

use crate::MIB;
use crate::config::Config;
use crate::file::read_bytes;
use crate::text::{Place, Problem};

const MAX_FILE_SIZE: usize = 4 * MIB;

/// Without a file, the defaults.
pub fn read_config(path: Option<&Path>) -> Result<Config, Problem> {
    read_config_for_lint(path)?.refusing_broken_rules()
}

/// Accepts rules that cannot run, leaving them in [`Config::advice`].
pub fn read_config_for_lint(path: Option<&Path>) -> Result<Config, Problem> {
    let Some(path) = path else { return Config::without_file() };
    let absolute = std::path::absolute(path)
        .map_err(|error| Place::new(&path.to_string_lossy().into(), 0).problem(error))?;
    Config::parse(path, absolute.parent().unwrap_or(&absolute), &|path, name| {
        read_bytes(path, name, MAX_FILE_SIZE)
    })
}

/// Whether any file that `config` was read from now holds something else.
pub fn is_outdated(config: &Config) -> bool {
    let current = |path: &Path| read_bytes(path, &"".into(), MAX_FILE_SIZE).ok();
    config.files.iter().any(|(path, bytes)| current(path).as_ref() != Some(bytes))
}
