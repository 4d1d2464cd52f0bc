//! Tells which hand edits git lacks, before their applier is let loose on them.

use std::io::IsTerminal;

use anyhow::ensure;

use super::record_update::HandEdits;
use super::warn;
use crate::adopt::Comparison;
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

impl AtRisk {
    /// `is_synced` is what Argo CD says of the object.
    async fn of(
        session: Session<'_>,
        bench: &mut Workbench<'_>,
        managing: &ManagingApplier,
        ScanResult { object, provenance, adoption, .. }: &ScanResult,
        is_synced: Option<bool>,
    ) -> Option<Self> {
        let Some(edits) = &adoption.as_ref()?.edits else {
            let doubt = is_synced.is_none().then(|| "its owner still lists it".into());
            return Some(Self { object: object.clone(), paths: vec!["the deletion".into()], doubt });
        };
        let is_reverted = |is_addition: bool| !is_addition || managing.reverts_additions();
        let all = Vec::from_iter(
            edits
                .paths()
                .filter(|(_, is_addition)| is_reverted(*is_addition))
                .map(|(path, _)| path.to_owned()),
        );
        // A listed source is git itself.
        let (paths, doubt) = if provenance.applied.is_none() || all.is_empty() {
            (all, None)
        } else {
            match compare_with_git(bench, session, managing, edits).await {
                Ok(Comparison { lacks, unknown, .. }) => {
                    let doubt = unknown.first().map(|(path, why)| format!("{path} {}", why.reason()));
                    let lacking =
                        lacks.into_iter().filter(|gap| is_reverted(gap.is_addition)).map(|gap| gap.path);
                    (lacking.chain(unknown.into_iter().map(|(path, _)| path)).collect(), doubt)
                }
                Err(why) => (all, Some(format!("{why:#}"))),
            }
        };
        (!paths.is_empty()).then(|| Self { object: object.clone(), paths, doubt })
    }
}

impl Forecast {
    pub async fn new(
        session: Session<'_>,
        reconciler: &Reconciler<'_>,
        edits: &HandEdits,
        managing: &ManagingApplier,
    ) -> anyhow::Result<Self> {
        if managing.applier.run_by_people {
            return Ok(Self::default());
        }
        // Argo CD compares with git while auto-sync is off, but to refresh it while that is on is to have it revert.
        let is_comparing = managing.applier.owner.as_ref().is_some_and(|kind| kind.skips_matching)
            && managing.pauses().next().is_some();
        let application = if is_comparing { reconciler.reconcile(managing).await.ok() } else { None };
        let (mut bench, mut all) = (Workbench::new(None, &edits.loaded.snapshot).await?, Vec::new());
        for result in &edits.results {
            let is_synced =
                application.as_ref().and_then(|application| is_synced(&application.tree, &result.object));
            if is_synced != Some(true) || managing.reverts_additions() {
                all.extend(AtRisk::of(session, &mut bench, managing, result, is_synced).await);
            }
        }
        Ok(Self(all))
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
