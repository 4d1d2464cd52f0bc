//! A difference in the form that may be shown. Every value that reaches a message, a log or a
//! report passes through here, where Secrets and credentials are hidden.

use serde::Serialize;

use super::classify::Classifier;
use crate::compare::{Change, Difference, Unknowable};
use crate::json::{Json, Naming, Path, Side, Step, UNKNOWN};
use crate::kubernetes::{HIDDEN, Sensitivity};
use crate::text::{Place, short_line};

const MAX_VALUE: usize = 160;

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub path: String,
    pub change: Change,
    /// As JSON, cut short. For an entry that moved, its position.
    pub git: Option<String>,
    pub live: Option<String>,
    #[serde(flatten)]
    pub place: Option<Place>,
}

impl Finding {
    /// Whether we cannot say what git has here. Field ownership does not prove that git has nothing.
    pub fn is_unsure_of_git(&self, is_from_managed_fields: bool) -> bool {
        self.git.as_ref().map_or(is_from_managed_fields, |git| git == UNKNOWN)
    }

    pub(super) fn new(
        path: &Path<'_>,
        difference: &Difference<'_>,
        classifier: &Classifier<'_, '_>,
        is_unknown: bool,
    ) -> Self {
        let (declaration, git) = (classifier.baseline.declaration(), classifier.baseline.desired());
        let root = Sensitivity::of_object(declaration.object.is_secret());
        // The name that marks a credential may be on one side only.
        let sensitivity =
            root.at(git, path, Side::Git).max(root.at(&classifier.evidence.live.tree, path, Side::Live));
        let show = |value: &Json<'_>| match value {
            _ if *value == Json::Unknown || Unknowable::of(value).is_some() => UNKNOWN.to_owned(),
            _ if sensitivity.hides(value) || sensitivity == Sensitivity::SecretValue => HIDDEN.to_owned(),
            _ => excerpt(sensitivity.redact(value)),
        };
        let is_creators = classifier.baseline.is_as_recreated() && !path.is(&["metadata", "managedFields"]);
        let (declared, live) = match (difference.change, path.0.last()) {
            (Change::Moved, Some(Step::Item(item))) => {
                let position = |index: usize| format!("position {}", index + 1);
                (item.git.map(position), item.live.map(position))
            }
            _ => (difference.declared.map(show), difference.live.map(show)),
        };
        Self {
            path: path.text(Naming::Index),
            change: difference.change,
            git: if is_unknown || is_creators { Some(UNKNOWN.into()) } else { declared },
            live,
            place: declaration.place_of(git, path),
        }
    }
}

/// The start of `value` as JSON. The rest, which may be megabytes, is never spelled out.
fn excerpt(value: impl Serialize) -> String {
    let mut start = std::io::Cursor::new([0; MAX_VALUE + 4]);
    let _ = serde_json::to_writer(&mut start, &value);
    let text = String::from_utf8_lossy(&start.get_ref()[..start.position() as usize]);
    short_line(&text, MAX_VALUE)
}
