//! Runs git, kustomize or helm, within limits of time and output.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use crate::MIB;

const MAX_STDERR: u64 = 16 * 1024;
/// The largest file that a program may write, which is how a fetch is bounded.
pub const MAX_REPOSITORY: u64 = 1 << 30;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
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

/// Ends a program's helpers with it, also when the future that runs it is dropped.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = kill_process_group(leader, Signal::KILL);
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
    let mut child = command.process_group(0).kill_on_drop(true).spawn()?;
    let mut group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
    #[cfg(target_os = "linux")]
    if group.0.is_some() {
        use rustix::process::{Resource, Rlimit, prlimit};
        let _ = prlimit(
            group.0,
            Resource::Fsize,
            Rlimit { current: Some(MAX_REPOSITORY), maximum: Some(MAX_REPOSITORY) },
        );
    }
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
    group.0 = None;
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
