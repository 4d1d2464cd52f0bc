//! A folder as git stores it.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Context;

/// A SHA-1 object name.
pub type ObjectId = [u8; 20];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Entry {
    pub kind: Kind,
    pub id: ObjectId,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Folder,
    File,
    Symlink,
    Submodule,
}

pub(super) type Folder = BTreeMap<String, Entry>;

/// The folders on the way to the sources' paths, read once for all the sources of a commit.
#[derive(Default)]
pub(super) struct FolderCache(Mutex<HashMap<ObjectId, Arc<Folder>>>);

impl FolderCache {
    pub(super) fn lock(&self) -> MutexGuard<'_, HashMap<ObjectId, Arc<Folder>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A tree object is a row of `<mode> <name>\0<id>`.
pub(super) fn parse(mut object: &[u8]) -> anyhow::Result<Folder> {
    let mut folder = Folder::new();
    while !object.is_empty() {
        let (mode, name, id) = next_entry(&mut object).context("the commit holds a malformed folder")?;
        let kind = match mode.trim_start_matches('0') {
            "40000" => Kind::Folder,
            "120000" => Kind::Symlink,
            "160000" => Kind::Submodule,
            _ => Kind::File,
        };
        // git would refuse to check these out.
        if !name.contains('/') && !["", ".", "..", ".git"].contains(&name.as_str()) {
            folder.insert(name, Entry { kind, id });
        }
    }
    Ok(folder)
}

fn next_entry(object: &mut &[u8]) -> Option<(String, String, ObjectId)> {
    let (label, rest) = object.split_at(object.iter().position(|byte| *byte == 0)?);
    let (id, rest) = rest.get(1..)?.split_first_chunk()?;
    *object = rest;
    String::from_utf8_lossy(label).split_once(' ').map(|(mode, name)| (mode.into(), name.into(), *id))
}
