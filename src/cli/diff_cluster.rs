//! `diff` against a cluster.

use std::collections::{BTreeSet, HashSet};

use anyhow::bail;

use super::connect::{Focus, Loaded, load_owners, load_with_cluster};
use super::diff_report::Report;
use super::narrowing::Narrowing;
use super::progress::Progress;
use crate::cluster::Api;
use crate::config::{Applier, Config};
use crate::declared::{Provenance, Snapshot};
use crate::kubernetes::ObjectName;
use crate::scan::{self, Found, PauseSearch, ScanResult, Scope, UnmanagedFindings};
use crate::text::{count, near_miss, some_of};

/// What the command line asks to have compared.
#[derive(Clone, Copy)]
pub struct Comparison<'c> {
    pub api: &'c Api,
    pub scope: &'c Scope,
    pub sources: &'c [String],
    pub narrowing: &'c Narrowing,
}

impl Comparison<'_> {
    pub async fn run(&self, config: Config, progress: &mut Progress) -> anyhow::Result<Report> {
        let mut focus = self.narrowing.focus(self.scope.namespace.as_ref());
        let mut loaded = load_with_cluster(config, self.api, &mut focus).await?;
        let mut report = self.scan(&loaded, progress).await?;
        if let Some(catalog) = loaded.snapshot.catalog.as_ref().filter(|_| widen(&mut focus, &report)) {
            loaded.owners = load_owners(self.api, &loaded.snapshot.config.appliers, catalog, &focus).await;
            report = self.scan(&loaded, progress).await?;
        }
        self.add_owners(&loaded, &mut report);
        let wants_all = matches!(self.narrowing, Narrowing::Nothing)
            && loaded.snapshot.config.helm_appliers().any(Applier::takes_all_releases);
        let (warnings, errors) = report.releases.shortcomings(&loaded.owners.releases, wants_all);
        report.warnings.extend(warnings);
        report.errors.extend(errors);
        Ok(report)
    }

    fn is_whole(&self) -> bool {
        self.scope.namespace.is_none()
            && self.sources.is_empty()
            && matches!(self.narrowing, Narrowing::Nothing)
    }

    async fn scan(&self, loaded: &Loaded, progress: &mut Progress) -> anyhow::Result<Report> {
        let (Self { api, scope, sources, narrowing }, is_whole) = (*self, self.is_whole());
        let (Loaded { snapshot, owners, errors }, mut report) = (loaded, Report::new(loaded));
        let (mut found, mut pauses, mut compared) = (0, PauseSearch::of(snapshot), HashSet::new());
        let mut add = |result: ScanResult| {
            found += 1;
            let (drifted, kind) = (report.summary.drifted, &result.object.kind);
            progress.show(format_args!("Compared {}, {drifted} drifted: {kind}", count(found, "object")));
            if is_from(&result.provenance, sources) && narrowing.includes(&result, &snapshot.config) {
                pauses.note(&result);
                compared.extend(
                    (!is_whole).then(|| ObjectName { version: String::new(), ..result.object.clone() }),
                );
                report.add(result);
            }
        };
        let (mut warnings, mut unmanaged) = (Vec::new(), UnmanagedFindings::default());
        if let Narrowing::Object(object) = narrowing {
            match scan::object(api, snapshot, owners, scope, object).await {
                Ok(Found::Declared(result)) => add(*result),
                Ok(Found::Unmanaged(object)) => unmanaged.objects.push(object),
                // The source that did not load may be the one that declares it.
                Err(why) if !errors.is_empty() => warnings.push(why.to_string()),
                Err(why) => return Err(why.into()),
            }
        } else {
            let gaps;
            (gaps, unmanaged) = scan::cluster(api, snapshot, owners, scope, &mut add).await;
            warnings = gaps.all_warnings();
        }
        found += unmanaged.objects.len();
        report.add_unmanaged(unmanaged, narrowing, &snapshot.config);
        let (mut paused, unlisted) = pauses.run(api).await;
        paused.retain(|found| {
            is_whole
                || scope.namespace.as_ref().is_some_and(|namespace| found.concerns(namespace))
                || found.paused_for.iter().any(|open_object| compared.contains(&open_object.object()))
        });
        report.overdue_pauses = pauses.overdue(api, &paused).await;
        report.warnings.extend(warnings.into_iter().chain(unlisted));

        if found == 0 && errors.is_empty() {
            check_namespace(snapshot, scope)?;
        }
        if is_whole && !snapshot.config.appliers.is_empty() && report.appliers.0.is_empty() {
            let names: BTreeSet<_> =
                snapshot.config.appliers.iter().map(|applier| applier.name.as_str()).collect();
            report
                .warnings
                .push(format!("no object was found that {} applied", Vec::from_iter(names).join(" or ")));
        }
        Ok(report)
    }

    fn add_owners(&self, Loaded { snapshot, owners, .. }: &Loaded, report: &mut Report) {
        let config = &snapshot.config;
        // An owner that has never rendered has no object to lead to it.
        for applied in
            owners.applied(&config.appliers).filter(|applied| !applied.is_unmanaged_release(config))
        {
            let provenance = applied.provenance();
            let home = applied
                .owner
                .map(|owner| &owner.namespace)
                .or(applied.release.map(|release| &release.namespace));
            if (self.scope.namespace.is_none() || self.scope.namespace.as_ref() == home)
                && is_from(&provenance, self.sources)
                && self.narrowing.includes_owner(&provenance, config)
            {
                report.owners.note(&provenance);
                report.releases.note_release(applied.release);
            }
        }
        report.behind_owners = report.owners.behind();
        if matches!(self.narrowing, Narrowing::Object(_)) {
            return;
        }
        report.warnings.extend(report.owners.warning());
        let kinds = Some(some_of(owners.unread_kinds(&config.appliers)))
            .filter(|kinds| self.is_whole() && !kinds.is_empty());
        let unread = kinds
            .map(|kinds| format!("missing objects cannot be found, as not all owners can be read: {kinds}"));
        report.errors.extend(unread.or_else(|| report.owners.error()));
    }
}

/// Adds the namespaces in which the objects say that their owners and releases are. Returns whether there are any.
fn widen(focus: &mut Focus, report: &Report) -> bool {
    focus.namespaces.extend(report.owners.unread_namespaces.iter().cloned());
    let has_more_releases = focus.releases.namespaces.as_mut().is_some_and(|wanted| {
        let before = wanted.len();
        wanted.extend(report.releases.namespaces().cloned());
        wanted.len() > before
    });
    has_more_releases || !report.owners.unread_namespaces.is_empty()
}

pub fn is_from(provenance: &Provenance, sources: &[String]) -> bool {
    sources.is_empty() || provenance.names().any(|name| sources.iter().any(|source| source == name))
}

/// A misspelt namespace would otherwise pass for one that is in sync.
fn check_namespace(snapshot: &Snapshot, scope: &Scope) -> anyhow::Result<()> {
    let declared: BTreeSet<_> =
        snapshot.entries().filter_map(|(kind, entry)| kind.namespace_of(&entry.object)).collect();
    if let Some(unknown) = scope.namespace.as_deref().filter(|name| !declared.contains(name)) {
        let meant =
            near_miss(unknown, declared.iter().copied()).map(|name| format!("; did you mean `{name}`?"));
        bail!("git declares nothing in namespace `{unknown}`{}", meant.unwrap_or_default());
    }
    Ok(())
}
