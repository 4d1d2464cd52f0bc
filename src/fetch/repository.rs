//! Fetches a revision into a shallow, bare clone.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Instant;

use anyhow::{Context, anyhow};
use tokio::sync::{Mutex, watch};
use walkdir::WalkDir;

use super::cache::Cache;
use super::commit::{Commit, base_command};
use super::git_auth;
use super::git_errors::{known_causes, last_lines};
use super::limits::{MAX_LISTING, MAX_REPOSITORY};
use super::program;
use super::slots::Slots;
use super::tree_object::ObjectId;
use crate::MIB;
use crate::config::Remote;
use crate::text::without_credentials;

const FETCHED: &str = "refs/driftgate/fetched";
/// Each new commit adds a pack. Starting afresh is simpler than collecting garbage under readers.
const COMMITS_PER_CLONE: u32 = 100;
/// How far back we look for a path that is not there, to tell one that was removed from a slip.
const HISTORY_DEPTH: u32 = 100;
const FETCHES: usize = 24;
/// Fewer than [`FETCHES`], so that a host that hangs leaves slots for the others.
const FETCHES_PER_HOST: usize = 8;
/// Beside either number.
const URGENT_FETCHES: usize = 2;

/// Gives sources with the same remote the same [`Repository`].
pub struct Repositories {
    pub cache: Cache,
    open: HashMap<Remote, Weak<Repository>>,
    hosts: HashMap<String, Arc<Slots>>,
    all_hosts: Arc<Slots>,
}

impl Repositories {
    pub fn new(cache: Cache) -> Self {
        let all_hosts = Arc::new(Slots::new(FETCHES, URGENT_FETCHES));
        Self { cache, open: HashMap::new(), hosts: HashMap::new(), all_hosts }
    }

    pub fn get(&mut self, remote: &Remote) -> Arc<Repository> {
        self.open.get(remote).and_then(Weak::upgrade).unwrap_or_else(|| {
            self.open.retain(|_, repository| repository.strong_count() > 0);
            let host = (self.hosts.entry(remote.host().into()))
                .or_insert_with(|| Arc::new(Slots::new(FETCHES_PER_HOST, URGENT_FETCHES)));
            let repository = Arc::new(Repository {
                remote: remote.clone(),
                cache: self.cache.clone(),
                slots: [host.clone(), self.all_hosts.clone()],
                is_urgent: watch::Sender::new(false),
                last: Mutex::new(None),
            });
            self.open.insert(remote.clone(), Arc::downgrade(&repository));
            repository
        })
    }
}

pub struct Repository {
    remote: Remote,
    cache: Cache,
    /// A fetch needs one of each.
    slots: [Arc<Slots>; 2],
    /// Whether a review waits for the next fetch, which may be another source's to make.
    is_urgent: watch::Sender<bool>,
    /// When the last fetch began, and how it ended.
    last: Mutex<Option<(Instant, Result<Commit, String>)>>,
}

impl Repository {
    /// The revision as of `not_before` or later. Callers that come together share one fetch.
    /// Once `urgent` resolves, the fetch no longer waits behind those of other repositories.
    pub async fn fetch(
        &self,
        not_before: Instant,
        urgent: impl Future<Output = ()>,
    ) -> anyhow::Result<Commit> {
        let mut fetch = std::pin::pin!(self.fetch_in_turn(not_before));
        tokio::select! {
            biased;
            () = urgent => drop(self.is_urgent.send_replace(true)),
            result = &mut fetch => return result,
        }
        fetch.await
    }

    async fn fetch_in_turn(&self, not_before: Instant) -> anyhow::Result<Commit> {
        let mut last = self.last.lock().await;
        let result = match &*last {
            Some((began, result)) if *began >= not_before => result.clone(),
            // A commit never moves.
            Some((_, Ok(commit))) if self.names_commit() && commit.id.starts_with(&self.remote.revision) => {
                Ok(commit.clone())
            }
            _ => {
                let urgent = async || drop(self.is_urgent.subscribe().wait_for(|is_urgent| *is_urgent).await);
                let [host, all_hosts] = &self.slots;
                let _slots = (host.acquire(urgent()).await?, all_hosts.acquire(urgent()).await?);
                self.is_urgent.send_replace(false);
                // A failed or cancelled fetch may leave locks behind, so its clone is not used again.
                let previous = last.take().and_then(|(_, result)| result.ok());
                let began = Instant::now();
                let result = self.fetch_after(previous).await.map_err(|error| format!("{error:#}"));
                last.insert((began, result)).1.clone()
            }
        };
        result.map_err(|message| anyhow!(message))
    }

    /// Whether any of the last commits of the revision had `path`. They are fetched to find out, once
    /// for all who ask at one `commit`, and into a clone of their own so that ours stays shallow.
    pub async fn has_had(&self, commit: &Commit, path: &Path) -> anyhow::Result<bool> {
        let fetch_history = || async {
            let (clone, depth) = (self.empty_clone().await?, format!("--depth={HISTORY_DEPTH}"));
            let revision = if self.names_commit() { &*commit.id } else { &self.remote.revision };
            self.transfer(&clone, &[&depth], &[&format!("+{revision}:{FETCHED}")]).await?;
            let mut log = clone.git();
            log.args([
                "log",
                "-z",
                "-m",
                "--format=",
                "--name-only",
                "--no-renames",
                "--diff-filter=D",
                FETCHED,
            ]);
            let removed = clone.run(&mut log, b"").await?;
            anyhow::Ok(String::from_utf8_lossy(&removed).split('\0').map(PathBuf::from).collect())
        };
        let removed = commit.removed_files.get_or_try_init(fetch_history).await?;
        Ok(removed.iter().any(|file| file.starts_with(path)))
    }

    async fn empty_clone(&self) -> anyhow::Result<Commit> {
        let empty = Commit {
            id: "".into(),
            tree: ObjectId::default(),
            folders: Arc::default(),
            removed_files: Arc::default(),
            timeout: self.remote.timeout,
            clone: Arc::new(self.cache.scratch()?),
            predecessors: 0,
        };
        empty.run(empty.git().args(["init", "--quiet", "--bare", "--template="]), b"").await?;
        Ok(empty)
    }

    fn names_commit(&self) -> bool {
        self.remote.revision.len() >= 7 && self.remote.revision.bytes().all(|byte| byte.is_ascii_hexdigit())
    }

    async fn fetch_after(&self, previous: Option<Commit>) -> anyhow::Result<Commit> {
        let mut commit = match previous.filter(|commit| commit.predecessors < COMMITS_PER_CLONE) {
            Some(commit) => commit,
            None => self.empty_clone().await?,
        };
        let revision = self.remote.revision.as_str();
        let target = match self.transfer(&commit, &["--depth=1"], &[&format!("+{revision}:{FETCHED}")]).await
        {
            // A server cannot be asked for an abbreviated commit, and some refuse a whole one.
            Err(_) if self.names_commit() => {
                self.transfer(&commit, &[], &["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"])
                    .await?;
                revision
            }
            result => result.map(|()| FETCHED)?,
        };
        let peeled = ["commit", "tree"].map(|kind| format!("{target}^{{{kind}}}"));
        let ids = commit.run(commit.git().arg("rev-parse").args(peeled), b"").await;
        let ids =
            String::from_utf8(ids.map_err(|_| anyhow!("{} has no commit {revision}", self.shown_url()))?)?;
        let (id, tree) = ids.trim().split_once('\n').context("git named no commit")?;
        if *commit.id != *id {
            commit.tree = object_id(tree).context("only SHA-1 repositories can be read")?;
            (commit.id, commit.folders, commit.removed_files) = (id.into(), Arc::default(), Arc::default());
            commit.predecessors += 1;
        }
        Ok(commit)
    }

    async fn transfer(&self, into: &Commit, options: &[&str], refspecs: &[&str]) -> anyhow::Result<()> {
        // The user's own git config stays in force here, for its proxies and credential helpers.
        let mut git = base_command(&into.clone);
        git.args([
            "-c",
            "gc.auto=0",
            "-c",
            "maintenance.auto=false",
            "-c",
            "fetch.unpackLimit=1",
            "-c",
            "core.fsync=none",
        ]);
        git_auth::provide(&mut git, &self.remote, into.clone.path())?;
        git.args(["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"]).args(options);
        git.arg("--").arg(&self.remote.url).args(refspecs);
        program::run(&mut git, b"", self.remote.timeout, MAX_LISTING).await.map(drop).map_err(|failure| {
            // git tells only that its helper died.
            let mut files = WalkDir::new(into.clone.path()).into_iter().flatten();
            if files.any(|file| file.metadata().is_ok_and(|metadata| metadata.len() >= MAX_REPOSITORY)) {
                return anyhow!(
                    "{} is larger than the limit of {} MiB",
                    self.shown_url(),
                    MAX_REPOSITORY / MIB as u64
                );
            }
            let failure = failure.map_stderr(
                if self.remote.url.starts_with("http") || self.remote.url.contains(['?', '#']) {
                    known_causes
                } else {
                    last_lines
                },
            );
            anyhow!("git fetch of {} from {} {failure}", self.remote.revision, self.shown_url())
        })
    }

    /// A query may hold a token.
    fn shown_url(&self) -> String {
        without_credentials(&self.remote.url)
    }
}

fn object_id(hex: &str) -> Option<ObjectId> {
    let bytes = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok());
    bytes.collect::<Option<Vec<_>>>()?.try_into().ok()
}
