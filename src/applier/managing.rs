//! Which applier keeps an object, and what it will do about a hand edit.

use super::{Session, Stored};
use crate::config::{Applier, PauseTarget, Switch};
use crate::declared::baseline::Baseline;
use crate::declared::{Applied, Location, Owners, Unguarded};
use crate::ignore::{Filter, JqSteps};
use crate::json::{Json, Path};
use crate::kubernetes::{LiveObject, ManagedFields, ObjectName, ObjectRef};
use crate::pause::{self, Setting, application_set};
use crate::text::one_line;

/// The longest chain of owners that is followed. Real ones have three or four.
pub const MAX_OWNERS: usize = 8;

#[derive(Clone)]
pub struct ManagingApplier {
    pub applier: Applier,
    /// The owner as far as it is known, or else the applier.
    pub title: String,
    /// Why it does not keep the object as declared, if so.
    pub unguarded: Option<Unguarded>,
    pub object: Stored,
    /// Absent if it cannot be read, as in a cluster that a hub deploys to.
    pub owner: Option<Stored>,
    /// Where the owner takes the object from.
    pub locations: Vec<Location>,
    /// The object as it was last applied.
    declared: Json<'static>,
    /// The keys of the object's switches that the owner's ignore rules cover.
    ignored_switches: Vec<Vec<String>>,
}

impl ManagingApplier {
    pub async fn of(session: Session<'_>, object: Stored) -> Option<Self> {
        let writers: Vec<_> = {
            let live = object.object();
            let fields = ManagedFields::of(&live);
            let has_written =
                |applier: &&Applier| fields.0.iter().any(|entry| applier.writes_as(&entry.manager));
            // Anybody's `kubectl apply` would pass for an applier that the config does not name.
            let counts =
                |applier: &&Applier| !applier.writes_as("kubectl") || session.config.follows(applier);
            session.config.known_appliers().filter(has_written).filter(counts).cloned().collect()
        };
        let owners =
            session.api.read_owners(&writers, session.catalog, object.name.namespace.as_slice()).await;
        let (managing, owner) = Self::among(&writers, &owners, &object, session)?;
        let Some(owner) = owner else { return Some(managing) };
        Some(Self { owner: session.find(&owner).await.ok().flatten(), ..managing })
    }

    /// The [chain](Self::chain) of an object by its name. Once it has been deleted, only an inventory tells its owner.
    pub async fn chain_of(
        session: Session<'_>,
        owners: &Owners,
        object: &ObjectName,
    ) -> anyhow::Result<Vec<Self>> {
        let managing = match (
            session.find(object).await?,
            owners.applied_listing(&session.config.appliers, object.id()),
        ) {
            (Some(stored), _) => Self::of(session, stored).await,
            (None, Some((applied, _))) => Self::of_owner(session, &applied).await,
            (None, None) => None,
        };
        let Some(managing) = managing else { return Ok(Vec::new()) };
        Ok(managing.chain(session).await)
    }

    /// For an owner as such, with no particular object. The owner stands in for that.
    pub async fn of_owner(session: Session<'_>, applied: &Applied<'_>) -> Option<Self> {
        let owner = session.find(&owner_name(applied)?).await.ok()??;
        Some(Self { owner: Some(owner.clone()), ..Self::new(applied, owner) })
    }

    fn new(applied: &Applied<'_>, object: Stored) -> Self {
        let from = applied.provenance().applied.unwrap_or_default();
        Self {
            applier: applied.applier.clone(),
            title: one_line(from.owner.as_ref().unwrap_or(&applied.applier.name)).into(),
            unguarded: None,
            object,
            owner: None,
            locations: from.locations,
            declared: Json::Null,
            ignored_switches: Vec::new(),
        }
    }

    /// With the name of the owner, which has yet to be read.
    fn among(
        appliers: &[Applier],
        owners: &Owners,
        object: &Stored,
        session: Session<'_>,
    ) -> Option<(Self, Option<ObjectName>)> {
        let live = object.object();
        let (id, stored) = (ObjectRef::of(&live), LiveObject::new(&live));
        let baseline = Baseline::applied(id, &stored, None, appliers, owners)?;
        let applied = baseline.applied_by()?;
        let rules = applied.rule_sets().flat_map(|set| &set.rules);
        let filter = Filter::new(rules, id, baseline.desired(), &live.tree, JqSteps::All);
        let is_ignored = |switch: &&Switch| filter.by_path(&Path::of_keys(&switch.keys())).is_some();
        let ignored = pause::switches(session.config, id.group, id.kind).filter(is_ignored);
        let managing = Self {
            unguarded: baseline.unguarded(jiff::Timestamp::now(), session.config.scan.grace.0),
            declared: baseline.desired().to_static(),
            ignored_switches: ignored.map(|switch| switch.at.clone()).collect(),
            ..Self::new(applied, object.clone())
        };
        Some((managing, owner_name(applied)))
    }

    /// The applier of its owner.
    pub async fn parent(&self, session: Session<'_>) -> Option<Self> {
        Self::of(session, self.owner.clone()?).await
    }

    /// Itself, its parent, and so on. An Application that declares itself comes once.
    pub async fn chain(self, session: Session<'_>) -> Vec<Self> {
        let (mut next, mut chain) = (Some(self), Vec::<Self>::new());
        while let Some(link) = next.filter(|link| chain.iter().all(|known| known.title != link.title)) {
            next = if chain.len() + 1 < MAX_OWNERS { link.parent(session).await } else { None };
            chain.push(link);
        }
        chain
    }

    /// Where the owner takes its files from, without the revision, or else the owner itself.
    pub fn whereabouts(&self) -> String {
        let places = self.locations.iter().map(Location::without_revision);
        let places = Vec::from_iter(places.filter(|place| !place.is_empty()));
        if places.is_empty() { format!("what {} applies", self.title) } else { places.join(" or ") }
    }

    /// Whether reverting an edit also removes the fields that were added.
    pub fn reverts_additions(&self) -> bool {
        self.applier.reverts_additions || self.replaces_whole_object()
    }

    pub fn is_application_set(&self) -> bool {
        self.applier.owner.as_ref().is_some_and(|kind| {
            application_set::is_one(ObjectRef {
                group: &kind.group,
                kind: &kind.kind,
                ..self.object.name.id()
            })
        })
    }

    /// Whether it is an ApplicationSet that syncs its Applications itself, whatever their auto-sync.
    pub fn starts_syncs(&self) -> bool {
        let strategy =
            self.owner.as_ref().and_then(|owner| owner.tree.text_at(&["spec", "strategy", "type"]));
        self.is_application_set() && strategy == Some("RollingSync")
    }

    /// The object or owner that has this switch.
    pub fn target(&self, switch: &Switch) -> Option<&Stored> {
        if switch.of == PauseTarget::Object { Some(&self.object) } else { self.owner.as_ref() }
    }

    /// The switches that are set, each with what it is set on.
    pub fn pauses(&self) -> impl Iterator<Item = (&Switch, &Stored)> {
        self.applier.pauses.iter().filter_map(|switch| {
            Some((switch, self.target(switch).filter(|target| switch.is_set_in(&target.tree))?))
        })
    }

    /// Whether its next apply would take `setting` off the object.
    pub fn undoes(&self, setting: &Setting) -> bool {
        let contradicts = self.declared.at(&setting.keys()).is_some() || self.replaces_whole_object();
        self.unguarded.is_none() && contradicts && !setting.is_set_in(&self.declared)
    }

    /// The others leave alone what they do not declare.
    fn replaces_whole_object(&self) -> bool {
        let of_owner =
            self.owner.iter().flat_map(|owner| owner.tree.list_at(&["spec", "syncPolicy", "syncOptions"]));
        let own = self.declared.at(&["metadata", "annotations", "argocd.argoproj.io/sync-options"]);
        let mut options = of_owner.chain(own).filter_map(Json::text);
        self.is_application_set() || options.any(|option| option.contains("Replace=true"))
    }

    pub fn ignores(&self, switch: &Switch) -> bool {
        self.ignored_switches.contains(&switch.at)
    }

    /// The first of the conditions for reverting an edit unprompted that is not met. `None` if that cannot be told.
    pub fn unmet_condition(&self) -> Option<Option<&Switch>> {
        for switch in self.applier.reverts_if.as_ref()? {
            if !switch.is_set_in(&self.target(switch)?.tree) {
                return Some(Some(switch));
            }
        }
        Some(None)
    }

    pub fn revert_forecast(&self) -> String {
        let title = &self.title;
        if let Some((switch, target)) = self.pauses().next() {
            return format!("{title} will not revert an edit by itself, as {} has {switch}.", target.name);
        }
        if let Some(why) = self.unguarded {
            return format!("{title} will not revert an edit by itself: {}.", why.explanation());
        }
        if self.applier.run_by_people {
            return format!("{title} will not revert an edit until it is next deployed.");
        }
        let can_pause = !self.applier.pauses.is_empty() || self.is_application_set();
        let advice = if can_pause { " Add --pause to prevent that." } else { "" };
        match self.unmet_condition() {
            None => format!("{title} may revert an edit; its settings cannot be read from here.{advice}"),
            Some(None) => format!("{title} will revert an edit.{advice}"),
            Some(Some(unmet)) => format!(
                "{title} will not revert an edit until it next applies a change, as it lacks {unmet}.{advice}"
            ),
        }
    }
}

fn owner_name(applied: &Applied<'_>) -> Option<ObjectName> {
    let (kind, [_, namespace, name]) = applied.applier.owner.as_ref().zip(applied.owner_name())?;
    let (group, kind, version) = (&kind.group, &kind.kind, "");
    Some(ObjectRef { group, version, kind, namespace: namespace?, name: name? }.to_name(true))
}
