//! What `diff` has to say about Helm releases that it could not compare with their records.

use std::collections::{BTreeMap, BTreeSet};

use crate::declared::Provenance;
use crate::declared::release::{Release, Releases};
use crate::text::{one_line, some_of};

#[derive(Default)]
pub struct ReleaseFindings {
    /// By namespace and name: those whose objects were compared by field ownership, and whether they have an owner.
    without_record: BTreeMap<(String, String), bool>,
    problems: BTreeSet<String>,
}

impl ReleaseFindings {
    pub fn note_object(&mut self, provenance: &Provenance) {
        if let Some(release) = provenance.release().filter(|release| release.revision.is_none()) {
            self.without_record
                .insert((release.namespace.clone(), release.name.clone()), provenance.is_from_git());
        }
    }

    pub fn note_release(&mut self, release: Option<&Release>) {
        self.problems.extend(release.and_then(|release| {
            let (key, why) = (&release.key, release.problem.as_ref()?);
            Some(format!("Helm release {key} is compared by field ownership only: {}", one_line(why)))
        }));
    }

    /// Those of the releases whose records were not at hand.
    pub fn namespaces(&self) -> impl Iterator<Item = &String> {
        self.without_record.keys().map(|(namespace, _)| namespace)
    }

    /// Warnings, then errors. A user who may not read Secrets is no error, but a damaged record is.
    /// `wants_all` says that releases count which their objects may not show.
    pub fn shortcomings(&mut self, releases: &Releases, wants_all: bool) -> (Vec<String>, Vec<String>) {
        let (mut unread, mut absent) = (Vec::new(), Vec::new());
        for ((namespace, name), has_owner) in std::mem::take(&mut self.without_record) {
            match releases.named(&name, &namespace) {
                Some(release) => self.note_release(Some(release)),
                None if releases.problem().is_some() && (has_owner || !releases.has_read(&namespace)) => {
                    unread.push(format!("{namespace}/{name}"))
                }
                None if has_owner => {}
                None => absent.push(format!("{namespace}/{name}")),
            }
        }
        let unseen = releases.problem().filter(|_| wants_all && unread.is_empty()).map(|why| {
            format!("Helm's release records cannot all be read, so a release may go unseen: {why}")
        });
        let reasons = [
            (unread, format!("their records cannot be read ({})", releases.problem().unwrap_or_default())),
            (absent, "no Secret or ConfigMap has their records".into()),
        ];
        let warnings = reasons.into_iter().filter(|(names, _)| !names.is_empty()).map(|(names, why)| {
            format!("these Helm releases are compared by field ownership only, as {why}: {}", some_of(names))
        });
        (warnings.chain(unseen).collect(), Vec::from_iter(self.problems.iter().cloned()))
    }
}
