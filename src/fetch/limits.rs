//! How much of a repository we are willing to hold.

use crate::MIB;

/// The largest file that a program may write, which is how a fetch is bounded.
pub(super) const MAX_REPOSITORY: u64 = 1 << 30;
/// For all that git prints but the contents of files.
pub(super) const MAX_LISTING: usize = 64 * MIB;
pub(super) const MAX_FILES: usize = 200_000;
/// For all the manifests of a source.
pub const MAX_MANIFESTS: usize = 256 * MIB;

pub(super) fn too_many_files() -> String {
    format!("there are more files than the limit of {MAX_FILES}")
}
