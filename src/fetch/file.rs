//! One file of a source, and where its bytes are.

use std::path::PathBuf;

use super::tree_object::ObjectId;
use crate::text::Place;

pub struct File {
    /// Below the source's `path`.
    pub path: String,
    /// As messages name it: from the repository's root, or below a local folder.
    pub name: String,
    pub size: u64,
    pub is_submodule: bool,
    /// Absent for a symlink that leads to no file of ours.
    pub(super) location: Option<Location>,
}

pub struct Blob<'f> {
    pub file: &'f File,
    pub bytes: Option<Vec<u8>>,
}

pub(super) enum Location {
    Git(ObjectId),
    Disk(PathBuf),
}

impl File {
    pub fn place(&self) -> Place {
        Place::new(&self.name.as_str().into(), 0)
    }

    /// Changes when the content does. Absent where that cannot be told without reading.
    pub fn version(&self) -> Option<ObjectId> {
        match self.location {
            Some(Location::Git(id)) => Some(id),
            _ => None,
        }
    }
}
