//! Scratch space for clones and renders. Nothing in it outlives the process, so a crash can leave
//! no state behind that the next start would trip over.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use tempfile::TempDir;

use crate::os;

const PREFIX: &str = "driftgate-cache-";

#[derive(Clone)]
pub struct Cache(Arc<PathBuf>);

/// A private folder, removed on drop and locked while in use.
pub struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Cache {
    /// Removes what killed processes left in `root`. An unusable folder fails only the sources that need it.
    pub fn new(root: Option<PathBuf>) -> Self {
        let root = root.unwrap_or_else(std::env::temp_dir);
        for entry in fs::read_dir(&root).into_iter().flatten().flatten() {
            let is_ours = entry.file_name().to_string_lossy().starts_with(PREFIX);
            if is_ours && File::open(entry.path().join("in-use")).is_ok_and(|lock| lock.try_lock().is_ok()) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        Self(Arc::new(root))
    }

    pub fn scratch(&self) -> anyhow::Result<Scratch> {
        let create = || {
            fs::create_dir_all(&*self.0)?;
            let folder = os::temporary(0o700).prefix(PREFIX).tempdir_in(self.0.canonicalize()?)?;
            // Named only once it is locked, so that no process that starts now takes it for abandoned.
            let lock = File::create(folder.path().join("new"))?;
            lock.lock()?;
            fs::rename(folder.path().join("new"), folder.path().join("in-use"))?;
            std::io::Result::Ok(Scratch { folder, _lock: lock })
        };
        create().with_context(|| format!("cannot write to the cache folder {}", self.0.display()))
    }
}

impl Scratch {
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}
