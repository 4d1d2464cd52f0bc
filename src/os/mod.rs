//! What differs between operating systems. The server is meant for Linux; the commands run anywhere.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub use system::{ProcessGroup, Signals, allow_open_files, create_file, symlink, temporary};

/// What asks the server to stop.
pub enum Stop {
    /// SIGTERM, as the kubelet sends it.
    Terminate,
    /// Ctrl-C.
    Interrupt,
}
