//! The one type that holds a credential. It has no `Display`, `Debug` or `Serialize`, so it reaches
//! a message, a log line or a metric only if someone writes `expose`.

use std::io::Write;
use std::path::Path;

use anyhow::ensure;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::MIB;
use crate::config::Auth;
use crate::file::read_text;
use crate::os;

pub struct Credential(String);

pub struct Login {
    pub username: Credential,
    pub password: Credential,
}

impl Credential {
    pub(super) fn read(file: &Path) -> anyhow::Result<Self> {
        Ok(Self(read_text(file, &file.to_string_lossy().into(), MIB)?))
    }

    fn read_line(file: &Path) -> anyhow::Result<Self> {
        let text = Self::read(file)?;
        let line = text.0.trim();
        ensure!(
            !line.is_empty() && !line.contains(char::is_control),
            "{}: must hold exactly one line",
            file.display()
        );
        Ok(Self(line.into()))
    }

    /// Only for a child's environment, or for [`write_private`].
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl Login {
    /// Reads the files anew, so that they may rotate.
    pub fn read(auth: &Auth) -> anyhow::Result<Option<Self>> {
        let Some(password_file) = &auth.password_file else { return Ok(None) };
        let username = match &auth.username_file {
            Some(file) => Credential::read_line(file)?,
            // Hosts that take a token as the password accept any name with it.
            None => Credential(auth.username.as_deref().unwrap_or("git").into()),
        };
        Ok(Some(Self { username, password: Credential::read_line(password_file)? }))
    }

    /// As HTTP's basic scheme has it.
    pub fn basic(&self) -> Credential {
        Credential(BASE64_STANDARD.encode(format!("{}:{}", self.username.0, self.password.0)))
    }
}

/// Writes a file that only we can read.
pub fn write_private(path: &Path, text: &str) -> std::io::Result<()> {
    os::create_file(path, 0o600)?.write_all(text.as_bytes())
}
