//! Finds what `break-glass --pause` has paused, and whether its break-glass is still open.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use super::ScanResult;
use crate::cluster::Api;
use crate::config::Config;
use crate::declared::Snapshot;
use crate::json::Object;
use crate::kubernetes::{Catalog, LiveObject, ObjectName, ObjectRef, join_api_version};
use crate::pause::{self, PausedFor, Pauses};
use crate::text::some_of;
use crate::verdict::break_glass::Grant;

/// The kinds to look in: those of owners, and those in which a scan came across a pause.
pub struct PauseSearch<'c> {
    config: &'c Config,
    catalog: Option<&'c Catalog>,
    kinds: BTreeSet<(String, String)>,
}

/// An owner or object with the record of a pause.
pub struct Paused {
    pub target: ObjectName,
    pub uid: String,
    pub pauses: Pauses,
    /// The objects that it is paused for. There are none once somebody has resumed it by hand.
    pub paused_for: Vec<PausedFor>,
}

/// A pause that has outlived its break-glass. This is also part of `diff`'s JSON.
#[derive(Clone, PartialEq, Serialize)]
pub struct OverduePause {
    #[serde(serialize_with = "as_text")]
    pub paused: ObjectName,
    #[serde(skip)]
    pub uid: String,
    /// The commands that end it.
    pub close: Vec<String>,
}

impl<'c> PauseSearch<'c> {
    pub fn of(snapshot: &'c Snapshot) -> Self {
        Self::new(&snapshot.config, snapshot.catalog.as_deref())
    }

    pub fn new(config: &'c Config, catalog: Option<&'c Catalog>) -> Self {
        let owners = config.known_appliers().filter_map(|applier| applier.owner.as_ref());
        Self {
            config,
            catalog,
            kinds: owners.map(|owner| (owner.group.clone(), owner.kind.clone())).collect(),
        }
    }

    pub fn add_kind_of(&mut self, object: &ObjectName) {
        self.kinds.insert((object.group.clone(), object.kind.clone()));
    }

    pub fn note(&mut self, result: &ScanResult) {
        if result.has_pause {
            self.add_kind_of(&result.object);
        }
    }

    /// With a warning if some kinds cannot be listed.
    pub async fn run(&self, api: &Api) -> (Vec<Paused>, Option<String>) {
        let (mut found, mut unread) = (Vec::<Paused>::new(), Vec::new());
        for resource in self.kinds.iter().filter_map(|(group, kind)| self.catalog?.get(group, kind)) {
            let version = resource.preferred_version();
            let api_version = join_api_version(&resource.group, version);
            let mut each = |item: &str| {
                let live = Object::parse_item(item, &api_version, &resource.kind)?;
                let target = ObjectRef::of(&live).to_name(resource.namespaced);
                if found.iter().all(|known| known.target != target) {
                    found.push(Paused::new(target, &live, self.config));
                }
                Ok(())
            };
            let path = Api::path(&resource.group, version, "", &resource.plural, "");
            let path = format!("{path}?labelSelector={}", Api::escape(pause::KEY));
            if let Err(error) = api.list(&path, &mut each).await {
                unread.push((&resource.kind, error));
            }
        }
        let kinds = some_of(unread.iter().map(|(kind, _)| kind));
        (found, unread.first().map(|(_, error)| format!("a paused {kinds} would go unseen: {error}")))
    }

    /// Those among `paused` that no open break-glass holds.
    pub async fn overdue(&self, api: &Api, paused: &[Paused]) -> Vec<OverduePause> {
        let mut overdue = Vec::new();
        'pauses: for Paused { target, uid, paused_for, .. } in
            paused.iter().filter(|found| !found.paused_for.is_empty())
        {
            for open_object in paused_for {
                if self.is_open(api, open_object).await {
                    continue 'pauses;
                }
            }
            let close =
                |open: &PausedFor| format!("driftgate break-glass {} --close", open.object().arguments());
            let close = paused_for.iter().map(close).collect();
            overdue.push(OverduePause { paused: target.clone(), uid: uid.clone(), close });
        }
        overdue
    }

    /// The object has the last word, as kubectl can extend or close its break-glass.
    async fn is_open(&self, api: &Api, open_object: &PausedFor) -> bool {
        let text = match self.catalog.and_then(|catalog| Api::path_of(&open_object.object(), catalog)) {
            Some(path) => api.text(&path).await.ok(),
            None => None,
        };
        match text.as_deref().and_then(|text| Object::parse(text).ok()) {
            Some(object) => Grant::claimed_on(&LiveObject::new(&object), Timestamp::now()).is_some(),
            None => open_object.until > Timestamp::now(),
        }
    }
}

impl Paused {
    pub fn new(target: ObjectName, live: &Object<'_>, config: &Config) -> Self {
        let (pauses, mut paused_for) = (Pauses::recorded_on(live), Vec::new());
        let in_force = pauses.0.iter().filter(|pause| pause.in_force(live, config).is_some());
        for open_object in in_force.flat_map(|pause| &pause.paused_for) {
            if !paused_for.iter().any(|known: &PausedFor| known.is(&open_object.object())) {
                paused_for.push(open_object.clone());
            }
        }
        Self { target, uid: live.metadata("uid").unwrap_or_default().into(), pauses, paused_for }
    }

    /// Whether it, or an object that holds it, is in this namespace.
    pub fn concerns(&self, namespace: &str) -> bool {
        let paused_for = self.paused_for.iter().map(|open_object| open_object.object().namespace);
        paused_for.chain([self.target.namespace.clone()]).any(|own| own.as_deref() == Some(namespace))
    }
}

impl fmt::Display for OverduePause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let close = self.close.join("; ");
        write!(out, "{} is still paused, though its break-glass has ended. To resume: {close}", self.paused)
    }
}

fn as_text<S: serde::Serializer>(object: &ObjectName, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(object)
}
