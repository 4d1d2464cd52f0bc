//! Reads a clone's objects through `git cat-file`. The processes are kept from one source to the
//! next, because starting one costs more than reading a small source.

use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, anyhow, ensure};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout};

use super::commit::Commit;
use super::program::Failure;
use super::tree_object::ObjectId;
use crate::hash::hex;

#[derive(Default)]
pub struct ObjectReader {
    sizes: Option<CatFile>,
    contents: Option<CatFile>,
}

struct CatFile {
    clone: PathBuf,
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
    _killed_on_drop: Child,
}

impl ObjectReader {
    pub(super) async fn sizes(&mut self, commit: &Commit, ids: &[ObjectId]) -> anyhow::Result<Vec<u64>> {
        let answers = ask(&mut self.sizes, commit, ids, None).await?;
        Ok(answers.into_iter().map(|(size, _)| size).collect())
    }

    /// Fails if the objects are larger than `limit` together.
    pub(super) async fn contents(
        &mut self,
        commit: &Commit,
        ids: &[ObjectId],
        limit: usize,
    ) -> anyhow::Result<Vec<Vec<u8>>> {
        let answers = ask(&mut self.contents, commit, ids, Some(limit)).await?;
        Ok(answers.into_iter().map(|(_, bytes)| bytes).collect())
    }
}

/// Each object's size, and with a `limit` its bytes.
async fn ask(
    kept: &mut Option<CatFile>,
    commit: &Commit,
    ids: &[ObjectId],
    limit: Option<usize>,
) -> anyhow::Result<Vec<(u64, Vec<u8>)>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    // It is put back only after a whole exchange, so that no later one reads this one's answers.
    let mut git = match kept.take().filter(|git| git.clone == commit.clone_path()) {
        Some(git) => git,
        None => CatFile::start(commit, if limit.is_some() { "--batch" } else { "--batch-check" })?,
    };
    let requests: String = ids.iter().map(|id| hex(id) + "\n").collect();
    let write = async { Ok(git.requests.write_all(requests.as_bytes()).await?) };
    let exchange = async { tokio::try_join!(write, read_answers(&mut git.answers, ids.len(), limit)) };
    let ((), answers) = tokio::time::timeout(commit.timeout, exchange)
        .await
        .map_err(|_| anyhow!("git {}", Failure::TimedOut(commit.timeout)))?
        .context("git could not read the commit")?;
    *kept = Some(git);
    Ok(answers)
}

async fn read_answers(
    output: &mut BufReader<ChildStdout>,
    count: usize,
    limit: Option<usize>,
) -> anyhow::Result<Vec<(u64, Vec<u8>)>> {
    let (mut answers, mut header, mut total) = (Vec::with_capacity(count), String::new(), 0);
    for _ in 0..count {
        header.clear();
        output.read_line(&mut header).await?;
        // `<id> <type> <size>`, or `<id> missing`.
        let size = header.split_ascii_whitespace().nth(2).and_then(|size| size.parse::<u64>().ok());
        let size = size.context("an object is missing")?;
        let mut bytes = Vec::new();
        if let Some(limit) = limit {
            total = size.saturating_add(total);
            ensure!(total <= limit as u64, "it {}", Failure::TooLarge(limit));
            bytes.resize(size as usize, 0);
            output.read_exact(&mut bytes).await?;
            let _newline = output.read_u8().await?;
        }
        answers.push((size, bytes));
    }
    Ok(answers)
}

impl CatFile {
    fn start(commit: &Commit, mode: &str) -> anyhow::Result<Self> {
        let mut git = commit.git();
        git.args(["cat-file", mode]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = git.kill_on_drop(true).spawn().context("git cannot be run")?;
        let (requests, answers) = child.stdin.take().zip(child.stdout.take()).context("git has no pipes")?;
        Ok(Self {
            clone: commit.clone_path().into(),
            requests,
            answers: BufReader::with_capacity(64 * 1024, answers),
            _killed_on_drop: child,
        })
    }
}
