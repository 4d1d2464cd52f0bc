use std::time::Duration;

use anyhow::Context;
use jiff::Timestamp;
use serde_json::json;

use super::pausing::Pausing;
use crate::applier::{ManagingApplier, Session};
use crate::cli::{Exit, complain, print, remark};
use crate::declared::release::is_release;
use crate::kubernetes::ObjectName;
use crate::text::{age, shell_word};
use crate::verdict::break_glass::{REASON, UNTIL};

pub struct Opening {
    pub reason: String,
    pub length: Duration,
    pub pauses: bool,
}

/// `parts` are the objects that `whole` stands for: itself, or those of a Helm release. The first holds any pause.
pub async fn run(
    session: Session<'_>,
    whole: &ObjectName,
    parts: &[ObjectName],
    opening: &Opening,
) -> anyhow::Result<Exit> {
    let object = parts.first().unwrap_or(whole);
    let managing = ManagingApplier::of(session, session.read(object).await?).await;

    // Rounded down, so that the cap itself can be asked for, but never into the past.
    let until =
        Timestamp::from_second(Timestamp::now().as_second())? + opening.length.max(Duration::from_secs(2));
    let patch = json!({"metadata": {"annotations": {REASON: opening.reason, UNTIL: until}}});
    let (mut pausing, mut held) = (Pausing::new(session, object, until), None);
    // So that nothing is left half done.
    for part in parts.iter().filter(|_| opening.pauses || parts.len() > 1) {
        session.patch("open", part, &patch, true).await?;
    }
    let mut planned = None;
    if opening.pauses {
        let managing = managing.as_ref().with_context(|| {
            format!("cannot pause: nothing shows that Argo CD or Flux applied {object}; leave out --pause")
        })?;
        if !managing.unguarded.is_some_and(|why| why.is_orphan()) {
            planned = Some((managing, pausing.plan(managing.clone(), &[]).await?));
        }
    }
    let mut earlier = Vec::new();
    let opened = async {
        // This comes first, or a scan would meanwhile take the pause for overdue.
        for part in parts {
            let stored = session.read(part).await?;
            session.patch("open", part, &patch, false).await?;
            earlier.push(stored);
        }
        if let Some((managing, plan)) = planned {
            held = Some(pausing.hold(managing, plan).await?);
            // An ApplicationSet takes the annotations off an Application until it is told to leave that alone.
            session.patch("open", object, &patch, false).await?;
        }
        anyhow::Ok(())
    };
    if let Err(error) = opened.await {
        pausing.take_back().await;
        for stored in earlier {
            let [reason, until] =
                [REASON, UNTIL].map(|key| stored.tree.text_at(&["metadata", "annotations", key]));
            let patch = json!({"metadata": {"annotations": {REASON: reason, UNTIL: until}}});
            session.patch("close", &stored.name, &patch, false).await.err().into_iter().for_each(complain);
        }
        return Err(error);
    }
    if let Some(managing) = managing.as_ref().filter(|_| !opening.pauses)
        && let Err(why) = pausing.renew(managing).await
    {
        pausing.warnings.push(format!("anybody may resume {} meanwhile: {why:#}", managing.title));
    }
    pausing.warnings.iter().for_each(|warning| remark(format_args!("warning: {warning}")));

    let revert_forecast = match (held, &managing) {
        (Some(held), _) => held,
        (None, Some(managing)) => managing.revert_forecast(),
        (None, None) => {
            "Nothing shows that Argo CD or Flux applied it. Whatever does may revert an edit.".into()
        }
    };
    let arguments = whole.arguments();
    let next = match is_release(whole) {
        true => format!("To see what has changed: driftgate diff {arguments}"),
        false if whole.id().is_namespace() => format!(
            "People may create objects in it.\nTo see what they have:   driftgate diff -n {}",
            shell_word(&whole.name)
        ),
        false => format!("To get an edit into git: driftgate adopt {arguments} --write CHECKOUT"),
    };
    print(&format!(
        "{whole} is open until {until}, for {}.\n{revert_forecast}\n{next}\n\
         To close it:             driftgate break-glass {arguments} --close\n",
        age(opening.length)
    ))?;
    Ok(Exit::Clean)
}
