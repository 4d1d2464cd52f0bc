//! Carries out a [`Plan`] with a record of who needs it, checks that it holds, and takes it back.

use std::time::Duration;

use anyhow::{bail, ensure};
use jiff::Timestamp;

use super::pause_plan::{Plan, Step, because_of};
use crate::applier::{ManagingApplier, Reconciler, Session, Stored, is_synced};
use crate::cli::complain;
use crate::json::Json;
use crate::kubernetes::ObjectName;
use crate::pause::{MAX_PAUSED_FOR, Pause, PausedFor, Pauses, Released, Setting};
use crate::text::one_line;

/// For all parents together. Somebody is waiting to make a fix.
const PATIENCE: Duration = Duration::from_secs(20);
/// For a controller that we do not know, and so cannot ask.
const UNKNOWN_CONTROLLERS_TURN: Duration = Duration::from_secs(5);

/// The pauses for one open object.
pub struct Pausing<'p> {
    session: Session<'p>,
    object: &'p ObjectName,
    until: Timestamp,
    /// Those that this run has added the object to, parents first.
    added: Vec<(ObjectName, Pause)>,
    pub warnings: Vec<String>,
}

impl<'p> Pausing<'p> {
    pub fn new(session: Session<'p>, object: &'p ObjectName, until: Timestamp) -> Self {
        Self { session, object, until, added: Vec::new(), warnings: Vec::new() }
    }

    /// Tries each of its writes in a dry run. The parents in `distrusted` are paused whatever they declare.
    pub async fn plan(&mut self, managing: ManagingApplier, distrusted: &[String]) -> anyhow::Result<Plan> {
        let plan = Plan::new(self.session, managing, distrusted).await?;
        for (depth, step) in plan.steps.iter().enumerate() {
            self.write(step, depth, true)
                .await
                .map_err(|why| because_of(why, &step.managing, &plan.steps[..depth]))?;
        }
        Ok(plan)
    }

    /// Gives the lines that tell what is paused. If it fails, nothing is.
    pub async fn hold(&mut self, managing: &ManagingApplier, mut plan: Plan) -> anyhow::Result<String> {
        let mut distrusted = Vec::new();
        loop {
            let outcome = self.carry_out(&plan).await;
            if matches!(outcome, Ok(None)) {
                return Ok(self.describe(&plan));
            }
            self.take_back().await;
            let undoer = outcome?.unwrap_or_default();
            let can_be_paused = plan.parent.as_ref().is_some_and(|parent| parent.title == undoer);
            if !can_be_paused || distrusted.contains(&undoer) {
                bail!(
                    "the pause of {} does not hold, as {undoer} undoes it; nothing was changed",
                    managing.title
                );
            }
            distrusted.push(undoer);
            let again = ManagingApplier::of(self.session, self.session.read(self.object).await?).await;
            plan = self.plan(again.unwrap_or(managing.clone()), &distrusted).await?;
        }
    }

    /// Without `--pause`: notes the new end on the pauses that there are, so that only the groups can end them till then.
    pub async fn renew(&mut self, managing: &ManagingApplier) -> anyhow::Result<()> {
        if managing.pauses().any(|(switch, _)| switch.value.is_some()) {
            let plan = Plan::new(self.session, managing.clone(), &[]).await?;
            let is_set =
                |step: &Step| step.settings.iter().all(|setting| setting.is_set_in(&step.target.tree));
            for (depth, step) in plan.steps.iter().enumerate().take_while(|(_, step)| is_set(step)) {
                self.write(step, depth, false).await?;
            }
        }
        Ok(())
    }

    pub async fn take_back(&mut self) {
        for (target, pause) in std::mem::take(&mut self.added).iter().rev() {
            release(self.session, target, pause, self.object, false)
                .await
                .err()
                .into_iter()
                .for_each(complain);
        }
    }

    /// Gives who has undone it, if somebody has.
    async fn carry_out(&mut self, plan: &Plan) -> anyhow::Result<Option<String>> {
        let reconciler = Reconciler::new(self.session, PATIENCE);
        for (depth, step) in plan.steps.iter().enumerate().rev() {
            self.write(step, depth, false).await?;
            // It works from a cache, which must have the entry before the Application changes.
            if step.managing.is_application_set() {
                self.give_turn(&reconciler, &step.managing).await;
            }
        }
        for (depth, step) in plan.steps.iter().enumerate().rev() {
            let above = plan.steps.get(depth + 1).map(|above| &above.managing);
            let (mut undoer, mut is_doomed) = (above.map(|above| above.title.clone()), false);
            let is_running = |above: &&Step| above.switch().is_none() || !above.is_on_owner();
            let running = plan.steps.get(depth + 1).filter(is_running).map(|above| &above.managing);
            if let Some(parent) = running.or(plan.parent.as_ref().filter(|_| above.is_none())) {
                undoer = Some(parent.title.clone());
                // Argo CD heals after a delay, but shows at once that it will.
                let synced = |owner: Option<Stored>| is_synced(&owner?.tree, &step.target.name);
                is_doomed = synced(self.give_turn(&reconciler, parent).await) == Some(false)
                    && synced(parent.owner.clone()) == Some(true);
            } else if above.is_none() && step.is_on_owner() {
                undoer = controller_of(&step.target);
                if undoer.is_some() {
                    tokio::time::sleep(UNKNOWN_CONTROLLERS_TURN).await;
                }
            }
            let after = self.session.read(&step.target.name).await?;
            if is_doomed || !step.settings.iter().all(|setting| setting.is_set_in(&after.tree)) {
                return Ok(Some(undoer.unwrap_or_else(|| "another writer".into())));
            }
            let is_syncing = depth == 0 && after.tree.get("operation").is_some();
            self.warnings.extend(
                is_syncing
                    .then(|| format!("a sync of {} is under way, and may still revert an edit", after.name)),
            );
        }
        Ok(None)
    }

    /// Gives the parent as it is afterwards.
    async fn give_turn(&mut self, reconciler: &Reconciler<'_>, parent: &ManagingApplier) -> Option<Stored> {
        if parent.applier.run_by_people || parent.unguarded.is_some() {
            return None;
        }
        let reconciled = reconciler.reconcile(parent).await;
        let warn = |why: &anyhow::Error| {
            format!("could not check that {} leaves the pause alone: {why}", parent.title)
        };
        let warning = reconciled.as_ref().err().map(warn);
        self.warnings.extend(warning.filter(|warning| !self.warnings.contains(warning)));
        reconciled.ok()
    }

    async fn write(&mut self, step: &Step, depth: usize, is_dry_run: bool) -> anyhow::Result<()> {
        let (target, holder) = (&step.target.name, PausedFor::new(self.object, self.until, depth));
        // An Application without `automated` has nothing that could be set, or undone.
        for setting in
            step.settings.iter().filter(|_| step.switch().is_none_or(|switch| switch.value.is_some()))
        {
            let decide = |stored: &Stored| {
                let live = stored.object();
                let mut pauses = Pauses::recorded_on(&live);
                let is_known =
                    pauses.0.iter().any(|pause| pause.is_of(setting) && pause.holder(self.object).is_some());
                let patch = pauses.add(setting, &holder, &live);
                ensure!(
                    pauses.holders() <= MAX_PAUSED_FOR,
                    "{target} is paused for the limit of {MAX_PAUSED_FOR} objects"
                );
                Ok((Some(patch), pauses.0.pop().filter(|_| !is_known && !is_dry_run)))
            };
            let added = self.session.update("pause", target, is_dry_run, decide).await?;
            self.added.extend(added.map(|pause| (target.clone(), pause)));
        }
        Ok(())
    }

    fn describe(&mut self, Plan { steps, parent }: &Plan) -> String {
        let line = |(depth, step): (usize, &Step)| {
            let (title, object) = (&step.managing.title, &step.managing.object.name);
            let how = step.switch().map_or_else(
                || step.settings.iter().take(1).map(Setting::path).collect(),
                ToString::to_string,
            );
            let extent = match (step.switch().is_some() && step.is_on_owner(), depth) {
                (true, _) => "all of its objects".into(),
                (false, 0) => "this object".into(),
                (false, _) => format!("{object} alone"),
            };
            match depth {
                0 if step.is_paused_otherwise(self.session) => {
                    format!("{} --close will leave that as it is.", step.managing.revert_forecast())
                }
                0 => format!(
                    "{title} is paused for {extent} until --close ({how}), and will not revert an edit."
                ),
                _ if step.is_paused_otherwise(self.session) => {
                    format!("{title} would undo that, but is paused ({how}).")
                }
                _ if step.switch().is_none() => format!("{title} is told to leave that alone ({how})."),
                _ => format!("{title} would undo that, and is paused too, for {extent} ({how})."),
            }
        };
        let lines = Vec::from_iter(steps.iter().enumerate().map(line)).join("\n");
        let mut settings = steps.last().into_iter().flat_map(|step| &step.settings);
        let deployer = parent.as_ref().filter(|parent| settings.any(|setting| parent.undoes(setting)));
        self.warnings.extend(
            deployer.map(|parent| format!("the next deploy of {} will undo the pause", parent.title)),
        );
        lines
    }
}

fn controller_of(stored: &Stored) -> Option<String> {
    let mut references = stored.tree.list_at(&["metadata", "ownerReferences"]).iter();
    let reference = references.find(|reference| reference.get("controller") == Some(&Json::Bool(true)))?;
    Some(one_line(&format!("{} {}", reference.text_at(&["kind"])?, reference.text_at(&["name"])?)).into())
}

/// Takes `object` off the list of those that `pause` on `target` is for.
pub async fn release(
    session: Session<'_>,
    target: &ObjectName,
    pause: &Pause,
    object: &ObjectName,
    is_dry_run: bool,
) -> anyhow::Result<Released> {
    let decide = |stored: &Stored| {
        let live = stored.object();
        let (patch, released) = Pauses::recorded_on(&live).remove(pause, object, &live, session.config);
        Ok((Some(patch), released))
    };
    session.update("resume", target, is_dry_run, decide).await
}
