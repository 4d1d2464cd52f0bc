//! Sets an applier's switch with a record of who needs it, and takes it back.

use anyhow::{Context, bail, ensure};
use serde_json::Value;

use super::managing_applier::ManagingApplier;
use super::{Session, failure};
use crate::config::{PauseTarget, Switch};
use crate::json::Object;
use crate::kubernetes::ObjectName;
use crate::pause::{MAX_PAUSED_FOR, Pause, PausedFor};

/// An owner's controller writes its status all the time.
const ATTEMPTS: usize = 8;

pub struct Held {
    pub revert_forecast: String,
    /// The object that is paused, unless it already was for this break-glass.
    pub newly_on: Option<ObjectName>,
}

pub enum Released {
    Resumed,
    StillHeldBy(Vec<PausedFor>),
    /// Somebody has set the switch by hand since.
    LeftAlone,
}

pub async fn hold(
    session: &Session,
    managing: &ManagingApplier,
    open_object: &PausedFor,
) -> anyhow::Result<Held> {
    if managing.unguarded.is_some_and(|why| why.is_orphan()) {
        return Ok(Held { revert_forecast: managing.revert_forecast(), newly_on: None });
    }
    let (switch, target) = match managing.pause() {
        Some(set) => set,
        None => first_that_takes(session, managing).await?,
    };
    let is_new = update(session, "pause", target, |live| {
        let ours = Pause::recorded_on(live).filter(|pause| pause.in_force(live, &session.config).is_some());
        if ours.is_none() && switch.is_set_in(&live.tree) {
            return Ok((None, None));
        }
        let mut pause = ours.unwrap_or_else(|| Pause::new(switch, live));
        let before = pause.paused_for.len();
        pause.paused_for.retain(|other| !other.is(&open_object.object()));
        pause.paused_for.push(open_object.clone());
        ensure!(
            pause.paused_for.len() <= MAX_PAUSED_FOR,
            "{target} is paused for the limit of {MAX_PAUSED_FOR} objects"
        );
        let patch = if pause.at == switch.at { pause.setting(switch) } else { pause.recording() };
        Ok((Some(patch), Some(pause.paused_for.len() > before)))
    });
    let title = &managing.title;
    Ok(match is_new.await? {
        None => Held {
            revert_forecast: format!("{} --close will leave that as it is.", managing.revert_forecast()),
            newly_on: None,
        },
        Some(is_new) => {
            let extent = if switch.of == PauseTarget::Object { "this object" } else { "all of its objects" };
            Held {
                revert_forecast: format!(
                    "{title} is paused for {extent} until --close ({switch}), and will not revert an edit."
                ),
                newly_on: is_new.then(|| target.clone()),
            }
        }
    })
}

/// An older version of the applier lacks some switches, which the API server then drops without a word.
async fn first_that_takes<'k>(
    session: &Session,
    managing: &'k ManagingApplier,
) -> anyhow::Result<(&'k Switch, &'k ObjectName)> {
    let title = &managing.title;
    ensure!(
        !managing.applier.run_by_people,
        "there is nothing to pause, as {title} reverts no edit by itself; leave out --pause"
    );
    for switch in managing.applier.pauses.iter().filter(|switch| switch.value.is_some()) {
        let Some((target, _)) = managing.target(switch) else { continue };
        let patch = Pause::new(switch, &Object::default()).setting(switch);
        let text = session.patch("pause", target, &patch, true).await?;
        if Object::parse(&text).is_ok_and(|after| switch.is_set_in(&after.tree)) {
            return Ok((switch, target));
        }
    }
    bail!("cannot pause {title} from this cluster; pause it where it runs, and leave out --pause")
}

/// Takes `object` off the list of those that `target` is paused for.
pub async fn release(
    session: &Session,
    target: &ObjectName,
    object: &ObjectName,
) -> anyhow::Result<Released> {
    let decide = |live: &Object<'_>| {
        let Some(mut pause) = Pause::recorded_on(live) else { return Ok((None, Released::LeftAlone)) };
        pause.paused_for.retain(|open_object| !open_object.is(object));
        Ok(match pause.in_force(live, &session.config) {
            None => (Some(Pause::forgetting()), Released::LeftAlone),
            Some(_) if pause.paused_for.is_empty() => (Some(pause.undoing()), Released::Resumed),
            Some(_) => (Some(pause.recording()), Released::StillHeldBy(pause.paused_for)),
        })
    };
    update(session, "resume", target, decide).await
}

/// Writes the patch that `decide` makes of the object, unless that has changed meanwhile.
async fn update<T>(
    session: &Session,
    verb: &str,
    target: &ObjectName,
    decide: impl Fn(&Object<'_>) -> anyhow::Result<(Option<Value>, T)>,
) -> anyhow::Result<T> {
    for _ in 0..ATTEMPTS {
        let text = session.read(target).await?.with_context(|| format!("there is no {target}"))?;
        let live = Object::parse(&text).ok().with_context(|| format!("{target} is too large or too deep"))?;
        let (mut patch, outcome) = match decide(&live)? {
            (Some(patch), outcome) => (patch, outcome),
            (None, outcome) => return Ok(outcome),
        };
        patch["metadata"]["resourceVersion"] = live.metadata("resourceVersion").into();
        match session.api.merge(&session.path(target)?, &patch, false).await {
            Ok(_) => return Ok(outcome),
            Err(error) if error.code == Some(409) => {}
            Err(error) => return Err(failure(verb, target, &error)),
        }
    }
    bail!("cannot {verb} {target}: it keeps changing; try again")
}
