//! Gets a source's files: runs git, and reads commits and local folders.

mod cache;
mod checkout;
mod commit;
mod commit_tree;
mod credential;
mod file;
mod folder;
mod git_auth;
mod git_errors;
mod limits;
mod objects;
pub mod program;
mod repository;
mod slots;
mod tree;
mod tree_object;

pub use cache::{Cache, Scratch};
pub use checkout::Checkout;
pub use commit::Commit;
pub use commit_tree::{CommitTree, Footprint};
pub use credential::{Login, write_private};
pub use file::{Blob, File};
pub use folder::list_folder;
pub use limits::MAX_MANIFESTS;
pub use objects::ObjectReader;
pub use repository::{Repositories, Repository};
pub use slots::Slots;
pub use tree::{NoSuchPath, Tree, enclosing_clone};
