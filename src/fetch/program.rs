//! Runs git, kustomize or helm, within limits of time and output.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::limits::MAX_REPOSITORY;
use crate::MIB;
use crate::os::ProcessGroup;

const MAX_STDERR: u64 = 16 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(
        "is not installed: put it on PATH, or in a pod run the image with the tag {}-sources",
        env!("CARGO_PKG_VERSION")
    )]
    NotInstalled,
    #[error("cannot be run: {0}")]
    Io(#[from] io::Error),
    #[error("did not finish within {}", humantime::format_duration(*.0))]
    TimedOut(Duration),
    #[error("printed more than the limit of {} MiB", .0 / MIB)]
    TooLarge(usize),
    /// What it printed, which the caller must make safe to show.
    #[error("failed: {0}")]
    Exited(String),
}

impl Failure {
    pub fn map_stderr(self, clean: impl FnOnce(&str) -> String) -> Self {
        match self {
            Self::Exited(stderr) => Self::Exited(clean(&stderr)),
            other => other,
        }
    }
}

pub async fn run(
    command: &mut Command,
    input: &[u8],
    limit: Duration,
    max_output: usize,
) -> Result<Vec<u8>, Failure> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (mut child, group) =
        ProcessGroup::spawn(command, MAX_REPOSITORY).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Failure::NotInstalled,
            _ => error.into(),
        })?;
    let (Some(mut stdin), Some(stdout), Some(mut stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(io::Error::from(io::ErrorKind::BrokenPipe).into());
    };

    let feed = async move {
        // A program that fails may not read its input; its exit status tells the rest.
        let _ = stdin.write_all(input).await;
        Ok(())
    };
    let output = async {
        let output = read(stdout, max_output as u64 + 1).await?;
        if output.len() > max_output { Err(Failure::TooLarge(max_output)) } else { Ok(output) }
    };
    let errors = async {
        let start = read(&mut stderr, MAX_STDERR).await?;
        tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await?;
        Ok(start)
    };
    let all = async { tokio::try_join!(feed, output, errors, async { Ok(child.wait().await?) }) };
    let ((), output, errors, status) =
        tokio::time::timeout(limit, all).await.map_err(|_| Failure::TimedOut(limit))??;
    group.release();
    if status.success() {
        return Ok(output);
    }
    // `helm repo update` gives its reason on standard output.
    let said = [&output[..output.len().min(MAX_STDERR as usize)], &errors].concat();
    match String::from_utf8_lossy(&said).trim() {
        "" => Err(Failure::Exited(status.to_string())),
        stderr => Err(Failure::Exited(stderr.into())),
    }
}

async fn read(pipe: impl AsyncRead + Unpin, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.take(limit).read_to_end(&mut bytes).await?;
    Ok(bytes)
}
