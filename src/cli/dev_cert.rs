use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;

use super::Exit;
use crate::os;
use crate::tls::{Pems, Policy};

#[derive(clap::Args)]
pub struct Args {
    /// Where ca.crt, tls.crt and tls.key go
    folder: PathBuf,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let policy = Policy {
        names: ["localhost", "127.0.0.1", "::1"].map(Into::into).into(),
        lifetime: Duration::from_secs(30 * 86_400),
    };
    let pems = policy.renew(&Pems::default(), "", jiff::Timestamp::now())?;
    // The CA's key is not kept, so trusting this CA trusts one certificate.
    for (name, text, mode) in [
        ("ca.crt", pems.authorities, 0o644),
        ("tls.crt", pems.certificate, 0o644),
        ("tls.key", pems.key, 0o600),
    ] {
        let path = args.folder.join(name);
        let write = || {
            std::fs::create_dir_all(&args.folder)?;
            os::create_file(&path, mode)?.write_all(text.as_bytes())
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(Exit::Clean)
}
