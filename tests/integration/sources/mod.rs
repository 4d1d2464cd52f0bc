//! Sources, with real git, kustomize, helm, an HTTPS git server and sshd.

pub mod support;

mod argo_cd;
mod chart_repositories;
mod faults;
mod fleet;
mod flux;
mod helm;
mod kustomize;
mod lag;
mod leaks;
mod plain;
mod reload;
mod remotes;
mod revisions;
mod untrusted;
