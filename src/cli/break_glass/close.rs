//! Closes a break-glass: warns of what would be reverted, resumes the appliers, and brings their record up to date.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use serde_json::json;

use super::pausing::release;
use super::record_update::{self, HandEdits};
use super::revert_warning::Forecast;
use super::warn;
use crate::applier::{ManagingApplier, Reconciler, Session};
use crate::cli::{Exit, print};
use crate::kubernetes::ObjectName;
use crate::pause::{Pause, Released};
use crate::scan::{PauseSearch, Paused};
use crate::verdict::break_glass::{REASON, UNTIL};

pub struct Closing {
    pub config_file: Option<PathBuf>,
    pub timeout: Duration,
}

/// One pause that an object holds.
struct Held {
    target: ObjectName,
    pause: Pause,
    object: ObjectName,
    depth: usize,
    /// Found out beforehand, since a parent that is resumed first may undo the rest itself.
    outcome: Released,
}

/// `parts` are the objects that `whole` stands for: itself, or those of a Helm release.
pub async fn run(
    session: Session<'_>,
    whole: &ObjectName,
    parts: &[ObjectName],
    closing: &Closing,
) -> anyhow::Result<Exit> {
    let (open, held) = survey(session, parts).await?;
    let patch = json!({"metadata": {"annotations": {REASON: null, UNTIL: null}}});
    for object in &open {
        session.patch("close", object, &patch, true).await?;
    }

    let resumes_owner = held
        .iter()
        .any(|held| held.depth == 0 && held.outcome == Released::Resumed && !held.target.is(&held.object));
    let edits = HandEdits::read(session, closing.config_file.as_deref(), parts, resumes_owner).await;
    let unsure = |why: anyhow::Error| warn(format_args!("cannot tell whether git has its edits: {why:#}"));
    let edits = edits.map_err(unsure).ok().flatten();
    let mut may_sync = false;
    let reconciler = Reconciler::new(session, closing.timeout);
    if let Some(edits) = &edits
        && let Some(managing) = record_update::deliver_commit(session, &reconciler, &edits.chain).await
    {
        let paused_parent = edits.chain.iter().skip(1).find(|parent| parent.pauses().next().is_some());
        let resumes = held.iter().any(|held| held.depth == 0 && held.outcome == Released::Resumed);
        let stays_paused = !resumes && managing.pauses().any(|(switch, _)| switch.value.is_some());
        let forecast = Forecast::new(session, &reconciler, edits, &managing).await;
        may_sync = !managing.reverts_additions() || forecast.as_ref().is_ok_and(Forecast::is_safe);
        match forecast {
            Ok(forecast) => {
                forecast.tell(&managing, paused_parent, stays_paused, !open.is_empty() || !held.is_empty())?
            }
            Err(why) => unsure(why),
        }
    }

    // With a time limit of its own, as git may be down and somebody may have been asked.
    let reconciler = Reconciler::new(session, closing.timeout);
    for (position, Held { target, pause, object, depth, outcome }) in held.iter().enumerate() {
        release(session, target, pause, object, false).await?;
        if held.get(position + 1).is_some_and(|next| (&next.target, next.depth) == (target, *depth)) {
            continue;
        }
        print(&describe(outcome, target, pause))?;
        // The fix may be in the owner's own manifest, which must arrive before the owner resumes.
        if let Some(parent) = edits.as_ref().and_then(|edits| edits.chain.get(*depth)).filter(|_| *depth > 0)
        {
            let _ = reconciler.reconcile(parent).await;
        }
    }
    for object in &open {
        session.patch("close", object, &patch, false).await?;
    }
    print(&format!(
        "{whole} is {}.\n",
        if open.is_empty() && held.is_empty() { "not open" } else { "closed" }
    ))?;
    if let Some(edits) = edits {
        print(&edits.update_record(session, &reconciler, whole, may_sync).await)?;
    }
    Ok(Exit::Clean)
}

/// Those of `parts` that are open, and the pauses that they hold, parents first. Fails if one may not be released.
async fn survey(session: Session<'_>, parts: &[ObjectName]) -> anyhow::Result<(Vec<ObjectName>, Vec<Held>)> {
    // By the owners' own records, since an object may have been deleted while it was open.
    let (mut paused, unlisted) =
        PauseSearch::new(session.config, Some(session.catalog)).run(session.api).await;
    let (mut open, mut held) = (Vec::new(), Vec::new());
    for object in parts {
        let (stored, before) = (session.find(object).await?, held.len());
        let mut nearby = Vec::from_iter(stored.clone());
        if let Some(stored) = stored.clone().filter(|_| unlisted.is_some())
            && let Some(managing) = ManagingApplier::of(session, stored).await
        {
            nearby.extend(managing.chain(session).await.into_iter().filter_map(|link| link.owner));
        }
        for other in nearby {
            if paused.iter().all(|found| !found.target.is(&other.name)) {
                paused.push(Paused::new(other.name.clone(), &other.object(), session.config));
            }
        }
        for (target, pause) in
            paused.iter().flat_map(|found| found.pauses.0.iter().map(|pause| (&found.target, pause)))
        {
            let Some(depth) = pause.holder(object).map(|holder| holder.depth) else { continue };
            let outcome = release(session, target, pause, object, true).await?;
            held.push(Held {
                target: target.clone(),
                pause: pause.clone(),
                object: object.clone(),
                depth,
                outcome,
            });
        }
        ensure!(stored.is_some() || held.len() > before, "there is no {object}");
        let is_open = stored.is_some_and(|stored| {
            [REASON, UNTIL].iter().any(|key| stored.object().annotation(key).is_some())
        });
        open.extend(is_open.then(|| object.clone()));
    }
    unlisted.into_iter().for_each(warn);
    held.sort_by_key(|held| std::cmp::Reverse(held.depth));
    Ok((open, held))
}

fn describe(released: &Released, target: &ObjectName, pause: &Pause) -> String {
    match released {
        Released::Resumed if pause.is_entry() => format!("{target} no longer makes an exception for it.\n"),
        Released::Resumed => format!("{target} is no longer paused.\n"),
        Released::LeftAlone => format!("{target} was paused or resumed by hand, and stays as it is.\n"),
        Released::StillHeldBy(paused_for) => {
            let others: Vec<_> =
                paused_for.iter().map(|open_object| open_object.object().to_string()).collect();
            format!("{target} stays paused for {}.\n", others.join(", "))
        }
    }
}
