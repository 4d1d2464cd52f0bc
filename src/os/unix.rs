//! Linux and macOS.

use std::fs::{File, OpenOptions, Permissions};
use std::io;
pub use std::os::unix::fs::symlink;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process_group, setrlimit};
use tokio::process::{Child, Command};
use tokio::signal::unix::{self, SignalKind, signal};

use super::Stop;

/// Empties the file, or creates it with these permission bits.
pub fn create_file(path: &Path, mode: u32) -> io::Result<File> {
    OpenOptions::new().write(true).create(true).truncate(true).mode(mode).open(path)
}

/// Makes temporary files or folders with these permission bits.
pub fn temporary(mode: u32) -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.permissions(Permissions::from_mode(mode));
    builder
}

/// Raises the limit on open files towards `wanted`, and returns how many may be open now.
pub fn allow_open_files(wanted: u64) -> u64 {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.unwrap_or(u64::MAX);
    let allowed = maximum.unwrap_or(u64::MAX).min(wanted).max(current);
    setrlimit(Resource::Nofile, Rlimit { current: Some(allowed), maximum }).map_or(current, |()| allowed)
}

/// Ends a program's helpers with it, also when the future that runs it is dropped.
pub struct ProcessGroup(Option<Pid>);

impl ProcessGroup {
    /// On Linux, the program can write no file larger than `max_file_size`.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub fn spawn(command: &mut Command, max_file_size: u64) -> io::Result<(Child, Self)> {
        let child = command.process_group(0).kill_on_drop(true).spawn()?;
        let leader = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        #[cfg(target_os = "linux")]
        if leader.is_some() {
            let limit = Rlimit { current: Some(max_file_size), maximum: Some(max_file_size) };
            let _ = rustix::process::prlimit(leader, Resource::Fsize, limit);
        }
        Ok((child, Self(leader)))
    }

    /// For when the program has ended, as its number may then be given to another.
    pub fn release(mut self) {
        self.0 = None;
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

pub struct Signals {
    terminate: unix::Signal,
    interrupt: unix::Signal,
}

impl Signals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self { terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())? })
    }

    pub async fn next(&mut self) -> Stop {
        tokio::select! {
            _ = self.terminate.recv() => Stop::Terminate,
            _ = self.interrupt.recv() => Stop::Interrupt,
        }
    }
}
