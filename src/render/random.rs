//! Finds what a chart makes up anew each time, by holding two renders against each other.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use super::manifest::{Manifests, title};
use crate::compare::Unknowable;
use crate::config::Origin;
use crate::declared::SkipReason;
use crate::text::{Place, Problem};
use crate::yaml::{self, Node, Value};

/// The objects of the second render, unless it came out as the first did.
pub struct Twins(Option<HashMap<[Option<String>; 4], VecDeque<Node>>>);

impl Twins {
    /// `prepare` does to each twin what the caller does to the objects of the first render.
    pub fn of(
        first: &str,
        second: &str,
        name: &Arc<str>,
        prepare: impl Fn(&mut Node),
    ) -> Result<Self, Problem> {
        if first == second {
            return Ok(Self(None));
        }
        let mut twins: HashMap<_, VecDeque<_>> = HashMap::new();
        yaml::documents(second, name, |document| {
            for mut object in document.into_objects() {
                prepare(&mut object);
                twins.entry(identity(&object)).or_default().push_back(object);
            }
        })?;
        Ok(Self(Some(twins)))
    }

    /// Adds an object of the first render, without what differs in the second.
    pub fn declare(&mut self, mut object: Node, file: &Arc<str>, origin: &Origin, manifests: &mut Manifests) {
        // A line of the output is no line of any file.
        object.visit_mut(&mut |node| node.line = 0);
        if let Some(twins) = &mut self.0 {
            let Some(twin) = twins.get_mut(&identity(&object)).and_then(VecDeque::pop_front) else {
                let reason = SkipReason::Unknowable(Unknowable::Random);
                return manifests.skip(Place::new(file, 0), title(&object), reason);
            };
            mask(&mut object, &twin);
        }
        manifests.add(object, file, origin);
    }
}

/// Without this wait, a timestamp would come out the same in both renders.
pub async fn await_next_second() {
    let past_the_second = UNIX_EPOCH.elapsed().unwrap_or_default().subsec_millis();
    tokio::time::sleep(Duration::from_millis((1010 - past_the_second).into())).await;
}

fn identity(object: &Node) -> [Option<String>; 4] {
    [&["apiVersion"][..], &["kind"], &["metadata", "namespace"], &["metadata", "name"]]
        .map(|keys| object.at(keys)?.spelling())
}

fn mask(node: &mut Node, twin: &Node) {
    match (&mut node.value, &twin.value) {
        (Value::Scalar(one), Value::Scalar(other)) if one == other => {}
        (Value::List(entries), Value::List(others)) if entries.len() == others.len() => {
            entries.iter_mut().zip(others).for_each(|(entry, other)| mask(entry, other));
        }
        (Value::Map(members), Value::Map(others)) if members.keys().eq(others.keys()) => {
            members.values_mut().zip(others.values()).for_each(|(member, other)| mask(member, other));
        }
        _ => node.value = Unknowable::Random.marker().into(),
    }
}
