//! Hands credentials to git. They are read anew for each fetch, and travel in the environment or
//! in private files: never on a command line.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::ensure;
use tokio::process::Command;

use crate::MIB;
use crate::config::Remote;
use crate::file::read_text;

/// `printf` is built into the shell, so the values reach no process's arguments.
const HELPER: &str =
    r#"!f() { printf 'username=%s\npassword=%s\n' "$DRIFTGATE_USERNAME" "$DRIFTGATE_PASSWORD"; }; f"#;
const SSH: &str = r#"ssh -F /dev/null -o BatchMode=yes -o StrictHostKeyChecking=yes -o GlobalKnownHostsFile=/dev/null -o UpdateHostKeys=no -o "UserKnownHostsFile=\"$DRIFTGATE_KNOWN_HOSTS\"""#;
const SSH_KEY: &str = r#" -o IdentitiesOnly=yes -i "$DRIFTGATE_SSH_KEY""#;

/// What must be kept out of git's error messages.
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn hide_in(&self, text: &str) -> String {
        self.0
            .iter()
            .filter(|secret| !secret.is_empty())
            .fold(text.into(), |text, secret| text.replace(secret, "***"))
    }
}

/// Call before adding git's subcommand. `private` is a folder that only we can read.
pub fn provide(git: &mut Command, remote: &Remote, private: &Path) -> anyhow::Result<Secrets> {
    let (auth, mut secrets) = (&remote.auth, Vec::new());
    if let Some(file) = &auth.password_file {
        let from_file = auth.username_file.as_deref().map(single_line).transpose()?;
        let password = single_line(file)?;
        // Hosts that take a token as the password accept any name with it.
        git.env("DRIFTGATE_USERNAME", from_file.as_deref().or(auth.username.as_deref()).unwrap_or("git"));
        git.env("DRIFTGATE_PASSWORD", &password);
        secrets.extend(from_file.into_iter().chain([password]));
        // Offered to this host only, wherever it redirects to.
        let host = remote.url.splitn(4, '/').take(3).collect::<Vec<_>>().join("/");
        git.args(["-c", "credential.helper=", "-c"]).arg(format!("credential.{host}.helper={HELPER}"));
    }
    if let Some(file) = &auth.ca_file {
        git.env("GIT_SSL_CAINFO", file);
    }
    if let Some(file) = &auth.known_hosts_file {
        git.env("DRIFTGATE_KNOWN_HOSTS", private_copy(file, &private.join("known_hosts"))?);
        git.env("GIT_SSH_VARIANT", "ssh").env("GIT_SSH_COMMAND", SSH);
    }
    if let Some(file) = &auth.ssh_key_file {
        git.env("DRIFTGATE_SSH_KEY", private_copy(file, &private.join("key"))?);
        git.env("GIT_SSH_COMMAND", format!("{SSH}{SSH_KEY}"));
    }
    Ok(Secrets(secrets))
}

fn read(file: &Path) -> anyhow::Result<String> {
    Ok(read_text(file, &file.to_string_lossy().into(), MIB)?)
}

fn single_line(file: &Path) -> anyhow::Result<String> {
    let text = read(file)?;
    let line = text.trim();
    ensure!(
        !line.is_empty() && !line.contains(char::is_control),
        "{}: must hold exactly one line",
        file.display()
    );
    Ok(line.into())
}

/// ssh refuses a key that others can read, as a mounted Secret is, or that lacks its last newline.
fn private_copy<'p>(from: &Path, to: &'p Path) -> anyhow::Result<&'p Path> {
    let text: String = read(from)?.lines().flat_map(|line| [line, "\n"]).collect();
    OpenOptions::new()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(to)?
        .write_all(text.as_bytes())?;
    Ok(to)
}
