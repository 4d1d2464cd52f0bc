//! Which applier keeps an object, and what it will do about a hand edit.

use super::Session;
use crate::config::{Applier, PauseTarget, Switch};
use crate::declared::Unguarded;
use crate::declared::baseline::Baseline;
use crate::json::{Json, Object};
use crate::kubernetes::{LiveObject, ManagedFields, ObjectName, ObjectRef};
use crate::text::one_line;

pub struct ManagingApplier {
    pub applier: Applier,
    /// The owner as far as it is known, or else the applier.
    pub title: String,
    /// Why it does not keep the object as declared, if so.
    pub unguarded: Option<Unguarded>,
    object: (ObjectName, Json<'static>),
    /// Absent if it cannot be read, as in a cluster that a hub deploys to.
    owner: Option<(ObjectName, Json<'static>)>,
}

impl ManagingApplier {
    pub async fn of(session: &Session, object: &ObjectName, live: &Object<'_>) -> Option<Self> {
        let text = |name| async move { session.read(&name).await.ok().flatten().map(|text| (name, text)) };
        let writers: Vec<_> = {
            let fields = ManagedFields::of(live);
            let has_written =
                |applier: &&Applier| fields.0.iter().any(|entry| applier.writes_as(&entry.manager));
            // Anybody's `kubectl apply` would pass for an applier that the config does not name.
            let counts =
                |applier: &&Applier| !applier.writes_as("kubectl") || session.config.follows(applier);
            session.config.known_appliers().filter(has_written).filter(counts).cloned().collect()
        };
        let owners = session.api.read_owners(&writers, &session.catalog, object.namespace.as_slice()).await;
        let (mut managing, owner) = {
            let stored = LiveObject::new(live);
            let baseline = Baseline::applied(ObjectRef::of(live), &stored, None, &writers, &owners)?;
            let applied = baseline.applied_by()?;
            let unguarded = baseline.unguarded(jiff::Timestamp::now(), session.config.scan.grace.0);
            let title = applied.provenance().applied.and_then(|from| from.owner);
            let managing = Self {
                applier: applied.applier.clone(),
                title: one_line(title.as_ref().unwrap_or(&applied.applier.name)).into(),
                unguarded,
                object: (object.clone(), live.tree.to_static()),
                owner: None,
            };
            let owner = applied.applier.owner.as_ref().zip(applied.owner_name());
            let owner = owner.and_then(|(kind, [_, namespace, name])| {
                let (group, kind, version) = (&kind.group, &kind.kind, "");
                Some(ObjectRef { group, version, kind, namespace: namespace?, name: name? }.to_name(true))
            });
            (managing, owner)
        };
        if let Some(owner) = owner
            && let Some((name, text)) = text(owner).await
        {
            managing.owner = Object::parse(&text).ok().map(|owner| (name, owner.tree.to_static()));
        }
        Some(managing)
    }

    /// The object or owner that has this switch.
    pub fn target(&self, switch: &Switch) -> Option<&(ObjectName, Json<'static>)> {
        if switch.of == PauseTarget::Object { Some(&self.object) } else { self.owner.as_ref() }
    }

    /// The first switch that is set, and on what.
    pub fn pause(&self) -> Option<(&Switch, &ObjectName)> {
        self.applier.pauses.iter().find_map(|switch| {
            self.target(switch).filter(|(_, tree)| switch.is_set_in(tree)).map(|(name, _)| (switch, name))
        })
    }

    pub fn revert_forecast(&self) -> String {
        let title = &self.title;
        if let Some((switch, target)) = self.pause() {
            return format!("{title} will not revert an edit by itself, as {target} has {switch}.");
        }
        if let Some(why) = self.unguarded {
            return format!("{title} will not revert an edit by itself: {}.", why.explanation());
        }
        if self.applier.run_by_people {
            return format!("{title} will not revert an edit until it is next deployed.");
        }
        let conditions = self.applier.reverts_if.as_ref().and_then(|conditions| {
            let is_met = |switch: &Switch| Some(switch.is_set_in(&self.target(switch)?.1));
            conditions.iter().map(|switch| Some((switch, is_met(switch)?))).collect::<Option<Vec<_>>>()
        });
        let advice = if self.applier.pauses.is_empty() { "" } else { " Add --pause to prevent that." };
        match conditions.map(|conditions| conditions.into_iter().find(|(_, is_met)| !is_met)) {
            None => format!("{title} may revert an edit; its settings cannot be read from here.{advice}"),
            Some(None) => format!("{title} will revert an edit.{advice}"),
            Some(Some((unmet, _))) => format!(
                "{title} will not revert an edit until it next applies a change, as it lacks {unmet}.{advice}"
            ),
        }
    }
}
