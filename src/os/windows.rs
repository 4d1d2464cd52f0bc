//! Windows. It has no permission bits: a file takes the access list of its folder, and the temporary
//! folder is the user's own.

use std::fs::File;
use std::io;
use std::os::windows::fs::{symlink_dir, symlink_file};
use std::path::Path;

use tokio::process::{Child, Command};
use tokio::signal::windows::{CtrlC, CtrlShutdown, ctrl_c, ctrl_shutdown};

use super::Stop;

pub fn create_file(path: &Path, _mode: u32) -> io::Result<File> {
    File::create(path)
}

pub fn temporary(_mode: u32) -> tempfile::Builder<'static, 'static> {
    tempfile::Builder::new()
}

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    if target.is_dir() { symlink_dir(target, link) } else { symlink_file(target, link) }
}

/// There is no limit to raise.
pub fn allow_open_files(wanted: u64) -> u64 {
    wanted
}

/// Only the program itself is ended, and not its helpers.
pub struct ProcessGroup;

impl ProcessGroup {
    pub fn spawn(command: &mut Command, _max_file_size: u64) -> io::Result<(Child, Self)> {
        Ok((command.kill_on_drop(true).spawn()?, Self))
    }

    pub fn release(self) {}
}

pub struct Signals {
    terminate: CtrlShutdown,
    interrupt: CtrlC,
}

impl Signals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self { terminate: ctrl_shutdown()?, interrupt: ctrl_c()? })
    }

    pub async fn next(&mut self) -> Stop {
        tokio::select! {
            _ = self.terminate.recv() => Stop::Terminate,
            _ = self.interrupt.recv() => Stop::Interrupt,
        }
    }
}
