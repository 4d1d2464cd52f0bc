//! Flux's `.sourceignore` files, which keep files from ever reaching its controllers.

use std::path::PathBuf;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::config::Origin;
use crate::fetch::{File, Tree};

const FILE_NAME: &str = ".sourceignore";

/// The deepest file first.
#[derive(Default)]
pub struct SourceIgnore(Vec<Patterns>);

struct Patterns {
    /// From the file's folder down to the source's, if the file is above it.
    way_down: PathBuf,
    /// From the source's folder down to the file's, if the file is in it.
    folder: String,
    matcher: Gitignore,
}

impl SourceIgnore {
    /// Empty where Flux cannot be the applier: the source has Argo CD's keys, or nothing would be left of it.
    pub async fn read(tree: &mut Tree<'_>, files: &[File], origin: &Origin) -> anyhow::Result<Self> {
        if origin.is_argo_cds() {
            return Ok(Self::default());
        }
        let mut all = Vec::new();
        let inside = files.iter().filter(|file| file.path.rsplit('/').next() == Some(FILE_NAME));
        for (file, text) in tree.read_settings(inside.collect()).await? {
            all.push(Patterns::new("".into(), file.path.trim_end_matches(FILE_NAME), &text)?);
        }
        all.sort_by_key(|patterns| std::cmp::Reverse(patterns.folder.len()));
        for (way_down, file) in tree.find_above(&origin.path, FILE_NAME).await? {
            for (_, text) in tree.read_settings(vec![&file]).await? {
                all.push(Patterns::new(way_down.clone(), "", &text)?);
            }
        }
        let all = Self(all);
        let leaves_some = files.iter().any(|file| !file.path.ends_with(FILE_NAME) && !all.covers(&file.path));
        Ok(if leaves_some { all } else { Self::default() })
    }

    /// `path` starts at the source's folder.
    pub fn covers(&self, path: &str) -> bool {
        let verdict = |patterns: &Patterns| {
            let path = patterns.way_down.join(path.strip_prefix(&patterns.folder)?);
            let found = patterns.matcher.matched_path_or_any_parents(path, false);
            (!found.is_none()).then(|| found.is_ignore())
        };
        self.0.iter().find_map(verdict).unwrap_or(false)
    }
}

impl Patterns {
    fn new(way_down: PathBuf, folder: &str, text: &str) -> anyhow::Result<Self> {
        let mut builder = GitignoreBuilder::new(".");
        for line in text.lines() {
            // As in git, a malformed pattern matches nothing.
            let _ = builder.add_line(None, line);
        }
        Ok(Self { way_down, folder: folder.into(), matcher: builder.build()? })
    }
}
