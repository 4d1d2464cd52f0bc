//! The user's checkout. It is read once, and written only when all has been verified in a copy.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use tokio::process::Command;

use super::workbench::FileChange;
use crate::MIB;
use crate::fetch::program;
use crate::os;
use crate::text::{one_line, some_of, without_credentials};

const MAX_FILES: usize = 200_000;
const MAX_BYTES: u64 = 2 << 30;
const GIT_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Checkout {
    pub root: PathBuf,
    /// The folder in it that the user has named.
    pub named: PathBuf,
    /// Each in the form of [`address`].
    remotes: Vec<String>,
}

/// The user's own git, with their config and credentials. It asks no question, and runs no hook.
pub async fn git(folder: &Path, arguments: &[&str]) -> Result<String, program::Failure> {
    let mut git = Command::new("git");
    git.args(["--no-optional-locks", "--literal-pathspecs", "-c", "core.hooksPath=/dev/null", "-C"])
        .arg(folder);
    git.envs([
        ("GIT_TERMINAL_PROMPT", "0"),
        ("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file"),
        ("GIT_LFS_SKIP_SMUDGE", "1"),
        ("SSH_ASKPASS", "false"),
        ("SSH_ASKPASS_REQUIRE", "force"),
    ]);
    for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        git.env_remove(inherited);
    }
    let output = program::run(git.args(arguments), b"", GIT_TIMEOUT, 64 * MIB).await?;
    Ok(String::from_utf8_lossy(&output).into())
}

impl Checkout {
    pub async fn open(path: &Path) -> anyhow::Result<Self> {
        let named = path.canonicalize().with_context(|| format!("cannot read {}", shown(path)))?;
        let root = top_of(&named).await?.with_context(|| format!("{} is not a git checkout", shown(path)))?;
        // The first has the URLs after `insteadOf`, and the second as they are written.
        let rewritten = git(&root, &["remote", "--verbose"]).await.unwrap_or_default();
        let written = git(&root, &["config", "--get-regexp", r"^remote\..*\.url$"]).await.unwrap_or_default();
        let urls = rewritten.lines().filter_map(|line| Some(line.split_once('\t')?.1.rsplit_once(" (")?.0));
        let urls = urls.chain(written.lines().filter_map(|line| Some(line.split_once(' ')?.1)));
        let remotes = urls.chain(root.to_str()).map(|url| address(url, &root)).collect();
        Ok(Self { named: named.strip_prefix(&root).unwrap_or(Path::new("")).into(), root, remotes })
    }

    pub fn is_of(&self, url: &str) -> bool {
        self.remotes.contains(&address(url, &self.root))
    }

    /// The refusal for a checkout of none of `urls`. `owner` says where the object's owner is declared.
    pub fn is_not_of<'u>(&self, urls: impl Iterator<Item = &'u str>, owner: Option<String>) -> String {
        let (root, mut urls) = (shown(&self.root), Vec::from_iter(urls.map(without_credentials)));
        urls.dedup();
        let wanted = (!urls.is_empty()).then(|| format!("none of its remotes is {}", some_of(&urls)));
        let reasons = Vec::from_iter(wanted.into_iter().chain(owner)).join(", and ");
        format!("{root} is a checkout of another repository: {reasons}")
    }

    /// Copies the files that git tracks or would add, as they are on disk.
    pub async fn copy_to(&self, copy: &Path) -> anyhow::Result<()> {
        let list =
            async |arguments: &[&str]| git(&self.root, arguments).await.map_err(|why| anyhow!("git {why}"));
        let names = list(&["ls-files", "-z", "--recurse-submodules"]).await?
            + &list(&["ls-files", "-z", "--others", "--exclude-standard"]).await?;
        ensure!(
            names.matches('\0').count() <= MAX_FILES,
            "the checkout has more files than the limit of {MAX_FILES}"
        );
        let mut bytes = 0;
        for name in names.split_terminator('\0') {
            let (from, to) = (self.root.join(name), copy.join(name));
            // A folder that has become a link would lead the copy elsewhere.
            let is_direct =
                from.parent().is_some_and(|folder| folder.canonicalize().is_ok_and(|real| real == folder));
            let Some(metadata) = from.symlink_metadata().ok().filter(|_| is_direct && !to.is_symlink())
            else {
                continue;
            };
            bytes += metadata.len();
            ensure!(bytes <= MAX_BYTES, "the checkout is larger than the limit of {} GiB", MAX_BYTES >> 30);
            let copied =
                fs::create_dir_all(to.parent().unwrap_or(copy)).and_then(|()| match from.canonicalize() {
                    // A link that leads out still does, so that it is refused for that.
                    Ok(real) if metadata.is_symlink() => {
                        let inside = real.strip_prefix(&self.root).map(|inside| copy.join(inside));
                        os::symlink(inside.as_ref().unwrap_or(&real), &to)
                    }
                    _ if metadata.is_file() => fs::read(&from).and_then(|content| fs::write(&to, content)),
                    _ => Ok(()),
                });
            copied.with_context(|| format!("cannot copy {}", one_line(name)))?;
        }
        Ok(())
    }

    /// Writes all of the changes, or none.
    pub async fn write(&self, changes: &[FileChange]) -> anyhow::Result<()> {
        let mut staged = Vec::new();
        for FileChange { path, before, after } in changes {
            let (name, file) = (shown(path), self.root.join(path));
            let folder = file.parent().unwrap_or(&self.root);
            ensure!(
                folder.canonicalize()? == folder && !file.is_symlink(),
                "{name} is a link, or lies behind one"
            );
            ensure!(
                top_of(folder).await?.as_ref() == Some(&self.root),
                "{name} is in a submodule, which is another repository"
            );
            let status = git(&self.root, &["status", "--porcelain", "--", &path.to_string_lossy()]).await;
            ensure!(
                status.map_err(|why| anyhow!("git {why}"))?.is_empty() && fs::read(&file).ok() == *before,
                "{name} has uncommitted changes; commit or stash them first"
            );
            let stage = || {
                let mut new = os::temporary(0o644).tempfile_in(folder)?;
                if let Ok(old) = file.metadata() {
                    new.as_file().set_permissions(old.permissions())?;
                }
                new.write_all(after).map(|()| new)
            };
            staged.push((stage().with_context(|| format!("cannot write {name}"))?, file.clone()));
        }
        staged.into_iter().try_for_each(|(new, file)| Ok(new.persist(file).map(drop)?))
    }
}

async fn top_of(folder: &Path) -> anyhow::Result<Option<PathBuf>> {
    match git(folder, &["rev-parse", "--show-toplevel"]).await {
        Ok(top) => Ok(Some(Path::new(top.trim_end_matches('\n')).canonicalize()?)),
        Err(program::Failure::Exited(_)) => Ok(None),
        Err(why) => Err(anyhow!("git {why}")),
    }
}

pub fn shown(path: &Path) -> String {
    one_line(&path.to_string_lossy()).into()
}

/// What the https and the ssh URL of one repository have in common: its host and path.
fn address(url: &str, base: &Path) -> String {
    let url = without_credentials(url);
    let remote = match url.split_once("://") {
        Some(("file", _)) => None,
        Some((_, rest)) => rest.split_once('/'),
        None => url.split_once(':').filter(|(host, _)| !host.contains('/')),
    };
    let whole = match remote {
        Some((authority, path)) => {
            let host =
                authority.rsplit('@').next().and_then(|host| host.split(':').next()).unwrap_or_default();
            format!("{host}/{}", path.trim_start_matches('/')).to_lowercase()
        }
        None => {
            let path = base.join(url.trim_start_matches("file://"));
            path.canonicalize().unwrap_or(path).to_string_lossy().into()
        }
    };
    whole.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/').into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_repository_has_one_address() {
        let address = |url| address(url, Path::new("/"));
        for url in [
            "git@example.com:Shop/platform.git",
            "ssh://git@example.com:22/shop/platform",
            "https://me:token@example.com/shop/platform.git/",
        ] {
            assert_eq!(address(url), "example.com/shop/platform", "{url}");
        }
        assert_ne!(address("https://example.com/shop/platform-2"), "example.com/shop/platform");
        assert_eq!(address("file:///absent/platform.git"), address("/absent/platform"));
    }
}
