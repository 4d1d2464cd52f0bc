//! From a refused hotfix back to git: break-glass, pausing, `adopt`, and what tells of it all.

pub mod support;
mod write;

mod adopt;
mod break_glass;
mod pausing;
mod plugin;
mod reports;
mod story;
