//! Sets an applier's switch with a record of who needs it, and takes it back.

use anyhow::{Context, bail, ensure};
use serde_json::Value;

use super::outlook::Keeper;
use super::{Session, failure};
use crate::config::{Bearer, Switch};
use crate::json::Object;
use crate::kubernetes::ObjectName;
use crate::verdict::pause::{Holder, MAX_HOLDERS, Pause};

/// An owner's controller writes its status all the time.
const ATTEMPTS: usize = 8;

pub struct Held {
    pub outlook: String,
    /// What bears the pause, unless the holder had no new part in it.
    pub newly_on: Option<ObjectName>,
}

pub enum Released {
    Resumed,
    StillHeldBy(Vec<Holder>),
    /// Somebody has set the switch by hand since.
    LeftAlone,
}

pub async fn hold(session: &Session, keeper: &Keeper, holder: &Holder) -> anyhow::Result<Held> {
    if keeper.unguarded.is_some_and(|why| why.is_orphan()) {
        return Ok(Held { outlook: keeper.outlook(), newly_on: None });
    }
    let (switch, bearer) = match keeper.pause() {
        Some(set) => set,
        None => first_that_takes(session, keeper).await?,
    };
    let is_new = update(session, "pause", bearer, |live| {
        let ours = Pause::recorded_on(live).filter(|pause| pause.in_force(live, &session.config).is_some());
        if ours.is_none() && switch.is_set_in(&live.tree) {
            return Ok((None, None));
        }
        let mut pause = ours.unwrap_or_else(|| Pause::new(switch, live));
        let before = pause.holders.len();
        pause.holders.retain(|other| !other.is(&holder.object()));
        pause.holders.push(holder.clone());
        ensure!(
            pause.holders.len() <= MAX_HOLDERS,
            "{bearer} is paused for the limit of {MAX_HOLDERS} objects"
        );
        let patch = if pause.at == switch.at { pause.setting(switch) } else { pause.recording() };
        Ok((Some(patch), Some(pause.holders.len() > before)))
    });
    let title = &keeper.title;
    Ok(match is_new.await? {
        None => Held {
            outlook: format!("{} --close will leave that as it is.", keeper.outlook()),
            newly_on: None,
        },
        Some(is_new) => {
            let extent = if switch.of == Bearer::Object { "this object" } else { "all of its objects" };
            Held {
                outlook: format!(
                    "{title} is paused for {extent} until --close ({switch}), and will not revert an edit."
                ),
                newly_on: is_new.then(|| bearer.clone()),
            }
        }
    })
}

/// An older version of the applier lacks some switches, which the API server then drops without a word.
async fn first_that_takes<'k>(
    session: &Session,
    keeper: &'k Keeper,
) -> anyhow::Result<(&'k Switch, &'k ObjectName)> {
    for switch in keeper.applier.pauses.iter().filter(|switch| switch.value.is_some()) {
        let Some((bearer, _)) = keeper.bearer(switch) else { continue };
        let patch = Pause::new(switch, &Object::default()).setting(switch);
        let text = session.patch("pause", bearer, &patch, true).await?;
        if Object::parse(&text).is_ok_and(|after| switch.is_set_in(&after.tree)) {
            return Ok((switch, bearer));
        }
    }
    bail!("cannot pause {} from this cluster; pause it where it runs, and leave out --pause", keeper.title)
}

/// Takes `object` from the holders of the pause on `bearer`.
pub async fn release(
    session: &Session,
    bearer: &ObjectName,
    object: &ObjectName,
) -> anyhow::Result<Released> {
    let decide = |live: &Object<'_>| {
        let Some(mut pause) = Pause::recorded_on(live) else { return Ok((None, Released::LeftAlone)) };
        pause.holders.retain(|holder| !holder.is(object));
        Ok(match pause.in_force(live, &session.config) {
            None => (Some(Pause::forgetting()), Released::LeftAlone),
            Some(_) if pause.holders.is_empty() => (Some(pause.undoing()), Released::Resumed),
            Some(_) => (Some(pause.recording()), Released::StillHeldBy(pause.holders)),
        })
    };
    update(session, "resume", bearer, decide).await
}

/// Writes the patch that `decide` makes of the object, unless that has changed meanwhile.
async fn update<T>(
    session: &Session,
    verb: &str,
    bearer: &ObjectName,
    decide: impl Fn(&Object<'_>) -> anyhow::Result<(Option<Value>, T)>,
) -> anyhow::Result<T> {
    for _ in 0..ATTEMPTS {
        let text = session.read(bearer).await?.with_context(|| format!("there is no {bearer}"))?;
        let live = Object::parse(&text).ok().with_context(|| format!("{bearer} is too large or too deep"))?;
        let (mut patch, outcome) = match decide(&live)? {
            (Some(patch), outcome) => (patch, outcome),
            (None, outcome) => return Ok(outcome),
        };
        patch["metadata"]["resourceVersion"] = live.metadata("resourceVersion").into();
        match session.api.merge(&session.path(bearer)?, &patch, false).await {
            Ok(_) => return Ok(outcome),
            Err(error) if error.code == 409 => {}
            Err(error) => return Err(failure(verb, bearer, &error)),
        }
    }
    bail!("cannot {verb} {bearer}: it keeps changing; try again")
}
