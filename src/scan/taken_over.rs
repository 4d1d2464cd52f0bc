//! A release is often left in place when Argo CD or a Kustomization takes its objects over. Its manifest then says
//! nothing about what should exist. Only the end of a scan tells whether that has happened.

use std::collections::HashSet;

use super::{ScanResult, SyncStatus};
use crate::declared::Unguarded;
use crate::declared::release::Releases;

pub struct MissingFromReleases<'r> {
    releases: &'r Releases,
    missing: Vec<ScanResult>,
    /// The names and namespaces of the releases with an object that has since been applied without Helm.
    taken_over: HashSet<(String, String)>,
}

impl<'r> MissingFromReleases<'r> {
    pub fn new(releases: &'r Releases) -> Self {
        Self { releases, missing: Vec::new(), taken_over: HashSet::new() }
    }

    /// Gives the result back, unless it must wait for the end.
    pub fn hold(&mut self, result: ScanResult) -> Option<ScanResult> {
        match result.provenance.release() {
            Some(_) if result.status == SyncStatus::Missing && !result.provenance.is_from_git() => {
                self.missing.push(result);
                return None;
            }
            None if result.compared_by.is_some() => {
                let releases = self.releases.listing(result.object.id());
                self.taken_over
                    .extend(releases.map(|release| (release.key.name.clone(), release.namespace.clone())));
            }
            _ => {}
        }
        Some(result)
    }

    pub fn results(self) -> impl Iterator<Item = ScanResult> {
        self.missing.into_iter().map(move |mut result| {
            let name =
                result.provenance.release().map(|release| (release.name.clone(), release.namespace.clone()));
            if name.is_some_and(|name| self.taken_over.contains(&name)) {
                result.status = SyncStatus::Unguarded(Unguarded::TakenOver);
            }
            result
        })
    }
}
