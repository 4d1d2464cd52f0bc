//! Which objects have an autoscaler.

use std::collections::HashMap;

use super::ObjectRef;
use crate::json::Json;

/// The kind, namespace and name of what an autoscaler scales.
pub type Target = [String; 3];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Autoscaling {
    None,
    /// The cluster's autoscalers could not be listed.
    NotKnown,
    AboveZero,
    DownToZero,
}

#[derive(Default)]
pub struct Autoscalers {
    targets: HashMap<Target, Autoscaling>,
    /// They were read from the cluster, so an object that is not among their targets has none.
    pub is_complete: bool,
}

impl Autoscalers {
    /// What `object` scales, if it is a HorizontalPodAutoscaler or KEDA's ScaledObject.
    pub fn target_of(object: &Json<'_>) -> Option<(Target, Autoscaling)> {
        let minimum = |key, default| object.at(&["spec", key]).and_then(Json::integer).unwrap_or(default);
        let reaches_zero = match object.text_at(&["kind"])? {
            "HorizontalPodAutoscaler" => minimum("minReplicas", 1) == 0,
            // An annotation can also pause it at zero.
            "ScaledObject" => {
                minimum("minReplicaCount", 0) == 0
                    || minimum("idleReplicaCount", 1) == 0
                    || object.text_at(&["metadata", "annotations", "autoscaling.keda.sh/paused-replicas"])
                        == Some("0")
            }
            _ => return None,
        };
        let target = object.at(&["spec", "scaleTargetRef"])?;
        let kind = target.text_at(&["kind"]).unwrap_or("Deployment");
        let target =
            [kind, object.text_at(&["metadata", "namespace"])?, target.text_at(&["name"])?].map(Into::into);
        Some((target, if reaches_zero { Autoscaling::DownToZero } else { Autoscaling::AboveZero }))
    }

    pub fn of(&self, id: ObjectRef<'_>) -> Autoscaling {
        let found = self.targets.get(&[id.kind, id.namespace, id.name].map(Into::into)).copied();
        found.unwrap_or(if self.is_complete { Autoscaling::None } else { Autoscaling::NotKnown })
    }
}

impl Extend<(Target, Autoscaling)> for Autoscalers {
    /// KEDA makes a HorizontalPodAutoscaler for the same target, and itself scales to zero.
    fn extend<I: IntoIterator<Item = (Target, Autoscaling)>>(&mut self, targets: I) {
        for (target, autoscaling) in targets {
            let known = self.targets.entry(target).or_insert(autoscaling);
            *known = autoscaling.max(*known);
        }
    }
}
