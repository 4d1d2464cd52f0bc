//! Sources, with real git, kustomize, helm, an HTTPS git server and sshd.

mod support;

mod faults;
mod helm;
mod kustomize;
mod lag;
mod plain;
mod reload;
mod remotes;
mod revisions;
mod untrusted;
