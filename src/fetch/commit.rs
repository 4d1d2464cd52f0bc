//! A fetched commit, and running git in the clone that holds it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use tokio::process::Command;
use tokio::sync::OnceCell;

use super::cache::Scratch;
use super::git_errors::last_lines;
use super::limits::MAX_LISTING;
use super::program;
use super::tree_object::{FolderCache, ObjectId};

#[derive(Clone)]
pub struct Commit {
    pub id: Arc<str>,
    pub(super) tree: ObjectId,
    pub(super) folders: Arc<FolderCache>,
    /// What recent commits have deleted, once someone has asked.
    pub(super) removed_files: Arc<OnceCell<Vec<PathBuf>>>,
    pub(super) timeout: Duration,
    pub(super) clone: Arc<Scratch>,
    /// How many commits the clone has seen before.
    pub(super) predecessors: u32,
}

impl Commit {
    /// A git command on the clone that heeds nobody's config, so that a repository's attributes
    /// can name no filter to run.
    pub(super) fn git(&self) -> Command {
        let mut git = base_command(&self.clone);
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        git
    }

    pub(super) async fn run(&self, git: &mut Command, input: &[u8]) -> anyhow::Result<Vec<u8>> {
        program::run(git, input, self.timeout, MAX_LISTING)
            .await
            .map_err(|failure| anyhow!("git {}", failure.map_stderr(last_lines)))
    }

    pub(super) fn clone_path(&self) -> &Path {
        self.clone.path()
    }
}

pub(super) fn base_command(clone: &Scratch) -> Command {
    let mut git = Command::new("git");
    // Set when we run inside a git hook, as `lint` may. Tracing would print credentials.
    for inherited in [
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_TRACE",
        "GIT_TRACE_CURL",
        "GIT_CURL_VERBOSE",
    ] {
        git.env_remove(inherited);
    }
    git.current_dir(clone.path()).env("GIT_DIR", clone.path().join("git"));
    git.env("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file")
        .env("GIT_TERMINAL_PROMPT", "0")
        .env("LC_ALL", "C");
    git.args(["-c", "core.hooksPath=/dev/null"]);
    git
}
