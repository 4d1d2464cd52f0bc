//! Gets a source's files: runs git, and reads commits and local folders.

mod cache;
mod checkout;
mod commit_tree;
mod credential;
mod files;
mod folder;
mod git;
mod git_auth;
mod git_errors;
mod objects;
pub mod program;
mod slots;

pub use cache::{Cache, Scratch};
pub use checkout::Checkout;
pub use commit_tree::{CommitTree, Footprint};
pub use credential::{Login, write_private};
pub use files::{Blob, File, MAX_MANIFESTS, NoSuchPath, Tree, enclosing_clone};
pub use folder::list_folder;
pub use git::{Commit, Repositories, Repository};
pub use objects::ObjectReader;
pub use slots::Slots;
