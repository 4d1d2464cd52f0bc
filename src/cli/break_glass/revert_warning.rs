//! Tells which hand edits git lacks, before their applier is let loose on them.

use std::io::IsTerminal;

use anyhow::ensure;

use super::close::warn;
use super::record_update::HandEdits;
use crate::adopt::Edits;
use crate::applier::{ManagingApplier, Reconciler, Session, is_synced};
use crate::cli::remark;
use crate::kubernetes::ObjectName;
use crate::scan::ScanResult;
use crate::text::some_of;
use crate::write_back::{Workbench, compare_with_git};

#[derive(Default)]
pub struct Forecast(Vec<AtRisk>);

struct AtRisk {
    object: ObjectName,
    paths: Vec<String>,
    /// Why git may have them after all.
    doubt: Option<String>,
}

impl Forecast {
    pub async fn new(
        session: Session<'_>,
        reconciler: &Reconciler<'_>,
        edits: &HandEdits,
        managing: &ManagingApplier,
    ) -> Self {
        if managing.applier.run_by_people {
            return Self::default();
        }
        // Argo CD compares with git while auto-sync is off, but to refresh it while that is on is to have it revert.
        let is_comparing = managing.applier.owner.as_ref().is_some_and(|kind| kind.skips_matching)
            && managing.pauses().next().is_some();
        let application = if is_comparing { reconciler.reconcile(managing).await.ok() } else { None };
        let (mut bench, mut all) = (Workbench::new(None, &edits.loaded.snapshot).await, Vec::new());
        let is_reverted = |is_addition: bool| !is_addition || managing.reverts_additions();
        for ScanResult { object, provenance, adoption, .. } in &edits.results {
            let is_synced = application.as_ref().and_then(|application| is_synced(&application.tree, object));
            let edited = |edits: &Edits| {
                edits
                    .paths()
                    .filter(|(_, is_addition)| is_reverted(*is_addition) || is_synced == Some(false))
                    .map(|(path, _)| path.into())
                    .collect()
            };
            let (paths, doubt) = match (adoption.as_ref().map(|adoption| &adoption.edits), &mut bench) {
                _ if is_synced == Some(true) && !managing.reverts_additions() => continue,
                // A listed source is git itself.
                (Some(Some(edits)), _) if provenance.applied.is_none() => (edited(edits), None),
                (Some(Some(edits)), Ok(bench)) => match compare_with_git(bench, session, managing, edits)
                    .await
                {
                    Ok(comparison) => {
                        let counts = |is_addition| is_reverted(is_addition) || is_synced == Some(false);
                        let lacking = comparison
                            .lacks
                            .into_iter()
                            .filter(|gap| counts(gap.is_addition))
                            .map(|gap| gap.path);
                        let doubt =
                            comparison.unknown.first().map(|(path, why)| format!("{path} {}", why.reason()));
                        (lacking.chain(comparison.unknown.into_iter().map(|(path, _)| path)).collect(), doubt)
                    }
                    Err(why) => (edited(edits), Some(format!("{why:#}"))),
                },
                (Some(Some(edits)), Err(why)) => (edited(edits), Some(format!("{why:#}"))),
                (Some(None), _) => (
                    vec!["the deletion".into()],
                    is_synced.is_none().then(|| "it was listed when last applied".into()),
                ),
                (None, _) => continue,
            };
            all.extend((!Vec::is_empty(&paths)).then(|| AtRisk { object: object.clone(), paths, doubt }));
        }
        Self(all)
    }

    pub fn is_safe(&self) -> bool {
        self.0.is_empty()
    }

    /// At a terminal, it also asks whether to go on, if `is_undoing` anything.
    pub fn tell(
        &self,
        managing: &ManagingApplier,
        paused_parent: Option<&ManagingApplier>,
        stays_paused: bool,
        is_undoing: bool,
    ) -> anyhow::Result<()> {
        let is_prompt = !stays_paused && !matches!(managing.unmet_condition(), Some(Some(_)));
        let when = match (stays_paused, is_prompt) {
            (true, _) => " once it is resumed",
            (_, false) => " when it next applies a change",
            _ => "",
        };
        let title = &managing.title;
        for AtRisk { object, paths, doubt } in &self.0 {
            let fields = format!("{} of {object}{when}", some_of(paths));
            match (doubt, paused_parent) {
                (Some(doubt), _) => {
                    warn(format_args!("{title} will revert {fields}, unless git has that by now ({doubt})"))
                }
                (None, Some(parent)) => warn(format_args!(
                    "{title} will revert {fields}, unless that is in a commit which {} has yet to apply",
                    parent.title
                )),
                (None, None) => warn(format_args!("{title} will revert {fields}, as git does not have that")),
            }
        }
        if !self.is_safe()
            && is_prompt
            && is_undoing
            && std::io::stdin().is_terminal()
            && std::io::stderr().is_terminal()
        {
            remark("Close it all the same? [y/N]");
            let answer = tokio::task::block_in_place(|| std::io::stdin().lines().next())
                .transpose()?
                .unwrap_or_default();
            ensure!(answer.trim().to_lowercase().starts_with('y'), "it is still open and paused");
        }
        Ok(())
    }
}
