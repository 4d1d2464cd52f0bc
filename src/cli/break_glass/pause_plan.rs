//! Works out the narrowest pause that holds. An owner is an applied object too, so its own applier, the *parent*,
//! may undo a switch on it. Another switch is tried first, and only then is the parent paused in turn.

use anyhow::{anyhow, bail, ensure};
use jiff::Timestamp;

use crate::applier::{MAX_OWNERS, ManagingApplier, Session, Stored};
use crate::config::{PauseTarget, Switch};
use crate::json::Object;
use crate::pause::{PausedFor, Pauses, Setting, application_set};

/// The pause of one applier in the chain.
pub struct Step {
    pub managing: ManagingApplier,
    pub target: Stored,
    pub settings: Vec<Setting>,
}

pub struct Plan {
    /// The object's own applier first.
    pub steps: Vec<Step>,
    /// The parent of the last step's owner, which should leave the pause alone.
    pub parent: Option<ManagingApplier>,
}

impl Plan {
    /// The parents in `distrusted`, by title, have been seen to undo what they do not seem to declare.
    pub async fn new(
        session: Session<'_>,
        mut managing: ManagingApplier,
        distrusted: &[String],
    ) -> anyhow::Result<Self> {
        let mut steps = Vec::<Step>::new();
        while steps.len() < MAX_OWNERS {
            let options = options(session, &managing, steps.last()).await;
            let mut options = options.map_err(|why| because_of(why, &managing, &steps))?;
            let is_new = |parent: &ManagingApplier| {
                steps
                    .iter()
                    .map(|step| &step.managing)
                    .chain([&managing])
                    .all(|known| known.title != parent.title)
            };
            // An Application that declares itself is stopped by its own pause.
            let parent = managing.parent(session).await.filter(is_new);
            if parent.as_ref().is_some_and(ManagingApplier::starts_syncs) {
                options.sort_by_key(|step| !step.switch().is_some_and(|switch| switch.stops_reconciling));
                options.truncate(1);
            }
            let holds = |step: &Step| {
                parent
                    .as_ref()
                    .filter(|parent| step.is_on_owner() && !parent.applier.run_by_people)
                    .is_none_or(|parent| !distrusted.contains(&parent.title) && !step.needs_pause_of(parent))
            };
            let holding = options.iter().position(holds);
            let step = options.swap_remove(holding.unwrap_or(0));
            let parent = parent.filter(|_| step.is_on_owner());
            steps.push(step);
            match parent {
                Some(parent) if holding.is_none() => managing = parent,
                parent => return Ok(Self { steps, parent }),
            }
        }
        bail!("cannot pause: the chain of owners is longer than the limit of {MAX_OWNERS}")
    }
}

impl Step {
    pub fn switch(&self) -> Option<&Switch> {
        if let [Setting::Switch(switch)] = &self.settings[..] { Some(switch) } else { None }
    }

    pub fn is_on_owner(&self) -> bool {
        self.switch().is_none_or(|switch| switch.of == PauseTarget::Owner)
    }

    /// Whether somebody else has paused it, in git or by hand.
    pub fn is_paused_otherwise(&self, session: Session<'_>) -> bool {
        let (live, Some(setting)) = (self.target.object(), self.settings.first()) else { return false };
        let mut ours = Pauses::recorded_on(&live).0.into_iter().filter(|pause| pause.is_of(setting));
        setting.is_set_in(&live.tree) && !ours.any(|pause| pause.in_force(&live, session.config).is_some())
    }

    /// A pause can hide from us that the parent declares the field. One that we share is therefore followed as it stands.
    fn needs_pause_of(&self, parent: &ManagingApplier) -> bool {
        let holders = |stored: &Stored| Pauses::recorded_on(&stored.object()).0.into_iter();
        let own =
            holders(&self.target).filter(|pause| self.settings.iter().any(|setting| pause.is_of(setting)));
        let own = Vec::from_iter(own.flat_map(|pause| pause.paused_for));
        let mut above =
            parent.owner.iter().chain([&parent.object]).flat_map(holders).flat_map(|pause| pause.paused_for);
        self.settings.iter().any(|setting| parent.undoes(setting))
            || above
                .any(|upper| own.iter().any(|own| upper.is(&own.object()) && upper.depth == own.depth + 1))
    }
}

/// An error about pausing `managing`, with why that is needed if it is a parent of the steps `below`.
pub fn because_of(error: anyhow::Error, managing: &ManagingApplier, below: &[Step]) -> anyhow::Error {
    let Some(below) = below.last() else { return error };
    anyhow!(
        "{} would undo the pause of {}, so nothing was changed: {error:#}",
        managing.title,
        below.managing.title
    )
}

/// The ways to pause it, of which there is at least one. The preferred come first.
async fn options(
    session: Session<'_>,
    managing: &ManagingApplier,
    below: Option<&Step>,
) -> anyhow::Result<Vec<Step>> {
    let title = &managing.title;
    ensure!(
        !managing.applier.run_by_people,
        "there is nothing to pause, as {title} reverts no edit by itself; leave out --pause"
    );
    let step =
        |target: &Stored, settings| Step { managing: managing.clone(), target: target.clone(), settings };
    let of_switch = |switch: &Switch, target| step(target, vec![Setting::Switch(switch.clone())]);
    let mut options = Vec::from_iter(managing.pauses().map(|(switch, target)| of_switch(switch, target)));
    if let Some(set) = managing.owner.as_ref().filter(|_| managing.is_application_set()) {
        options.push(match below.and_then(Step::switch) {
            Some(switch) if managing.ignores(switch) => {
                step(set, application_set::preserving_record().into())
            }
            switch => step(set, vec![application_set::ignoring(&managing.object.name.name, switch)]),
        });
    }
    // A pause of ours is joined, and never doubled.
    if let Some(ours) =
        options.iter().position(|step| step.switch().is_some() && !step.is_paused_otherwise(session))
    {
        return Ok(vec![options.swap_remove(ours)]);
    }
    let mut kind = None;
    for switch in managing.applier.pauses.iter().filter(|switch| switch.value.is_some()) {
        // A later switch of another kind does less than the first.
        let Some(target) = managing.target(switch).filter(|_| kind.is_none_or(|kind| kind == switch.of))
        else {
            continue;
        };
        if takes(session, switch, target).await? {
            kind = Some(switch.of);
            options.push(of_switch(switch, target));
        }
    }
    ensure!(
        !options.is_empty(),
        "cannot pause {title} from this cluster; pause it where it runs, and leave out --pause"
    );
    Ok(options)
}

/// An older version of the applier lacks some switches, which the API server then drops without a word.
async fn takes(session: Session<'_>, switch: &Switch, target: &Stored) -> anyhow::Result<bool> {
    let (live, holder) = (target.object(), PausedFor::new(&target.name, Timestamp::now(), 0));
    let patch = Pauses::recorded_on(&live).add(&Setting::Switch(switch.clone()), &holder, &live);
    let text = session.patch("pause", &target.name, &patch, true).await?;
    Ok(Object::parse(&text).is_ok_and(|after| switch.is_set_in(&after.tree)))
}
