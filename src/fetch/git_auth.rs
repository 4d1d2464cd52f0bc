//! Hands credentials to git. They are read anew for each fetch, and travel in the environment or
//! in private files: never on a command line.

use std::path::Path;

use tokio::process::Command;

use super::credential::{Credential, Login, write_private};
use crate::config::Remote;

/// `printf` is built into the shell, so the values reach no process's arguments.
const HELPER: &str =
    r#"!f() { printf 'username=%s\npassword=%s\n' "$DRIFTGATE_USERNAME" "$DRIFTGATE_PASSWORD"; }; f"#;
const SSH: &str = r#"ssh -F /dev/null -o BatchMode=yes -o StrictHostKeyChecking=yes -o GlobalKnownHostsFile=/dev/null -o UpdateHostKeys=no -o "UserKnownHostsFile=\"$DRIFTGATE_KNOWN_HOSTS\"""#;
const SSH_KEY: &str = r#" -o IdentitiesOnly=yes -i "$DRIFTGATE_SSH_KEY""#;

/// Call before adding git's subcommand. `private` is a folder that only we can read.
pub fn provide(git: &mut Command, remote: &Remote, private: &Path) -> anyhow::Result<()> {
    let auth = &remote.auth;
    if let Some(login) = Login::read(auth)? {
        git.env("DRIFTGATE_USERNAME", login.username.expose());
        git.env("DRIFTGATE_PASSWORD", login.password.expose());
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
    Ok(())
}

/// ssh refuses a key that others can read, as a mounted Secret is, or that lacks its last newline.
fn private_copy<'p>(from: &Path, to: &'p Path) -> anyhow::Result<&'p Path> {
    let text: String = Credential::read(from)?.expose().lines().flat_map(|line| [line, "\n"]).collect();
    write_private(to, &text)?;
    Ok(to)
}
