use anyhow::ensure;
use serde_json::json;

use super::Session;
use super::pausing::{Released, release};
use crate::cli::{Exit, print, remark};
use crate::declared::annotation::Annotation;
use crate::json::Object;
use crate::kubernetes::ObjectName;
use crate::pause::Pause;
use crate::scan::PauseSearch;
use crate::text::count;
use crate::verdict::break_glass::{REASON, UNTIL};

/// `parts` are the objects that `whole` stands for: itself, or those of a Helm release.
pub async fn run(session: &Session, whole: &ObjectName, parts: &[ObjectName]) -> anyhow::Result<Exit> {
    // By the owners' own records, since an object may have been deleted while it was open.
    let (paused, warnings) =
        PauseSearch::new(&session.config, Some(&session.catalog)).run(&session.api).await;
    let (mut open, mut pauses) = (Vec::new(), Vec::new());
    for object in parts {
        let text = session.read(object).await?;
        let live = text.as_deref().and_then(|text| Object::parse(text).ok());
        let holds = |pause: &Pause| pause.paused_for.iter().any(|open_object| open_object.is(object));
        let mut targets: Vec<_> =
            paused.iter().filter(|found| holds(&found.pause)).map(|found| &found.target).collect();
        if live.as_ref().and_then(Pause::recorded_on).is_some_and(|pause| holds(&pause))
            && !targets.contains(&object)
        {
            targets.push(object);
        }
        ensure!(live.is_some() || !targets.is_empty(), "there is no {object}");
        pauses.extend(targets.into_iter().map(|target| (target, object)));
        let is_open =
            live.is_some_and(|live| [REASON, UNTIL].iter().any(|key| live.annotation(key).is_some()));
        open.extend(is_open.then_some(object));
    }

    let patch = json!({"metadata": {"annotations": {REASON: null, UNTIL: null}}});
    for object in &open {
        session.patch("close", object, &patch, true).await?;
    }
    for (target, object) in pauses {
        print(&describe(release(session, target, object).await?, target))?;
    }
    warnings.iter().for_each(|warning| remark(format_args!("warning: {warning}")));
    if open.is_empty() {
        print(&format!("{whole} is not open.\n"))?;
        return Ok(Exit::Clean);
    }
    let mut drifted = 0;
    for object in open {
        let closed = session.patch("close", object, &patch, false).await?;
        drifted += Object::parse(&closed).map_or(0, |closed| Annotation::of(&closed).fields.len());
    }
    print(&format!("{whole} is closed.\n"))?;
    if drifted > 0 {
        let (fields, arguments) = (count(drifted, "field"), whole.arguments());
        print(&format!("It has {fields} edited by hand and not yet deployed: driftgate diff {arguments}\n"))?;
    }
    Ok(Exit::Clean)
}

fn describe(released: Released, target: &ObjectName) -> String {
    match released {
        Released::Resumed => format!("{target} is no longer paused.\n"),
        Released::LeftAlone => format!("{target} was paused or resumed by hand since, and stays as it is.\n"),
        Released::StillHeldBy(paused_for) => {
            let others: Vec<_> =
                paused_for.iter().map(|open_object| open_object.object().to_string()).collect();
            format!("{target} stays paused for {}.\n", others.join(", "))
        }
    }
}
