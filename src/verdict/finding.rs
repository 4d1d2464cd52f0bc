//! A difference in the form that may be shown. Every value that reaches a message, a log or a
//! report passes through here, and this is the one place that hides Secrets.

use serde::Serialize;

use crate::compare::{Change, Difference, LOST, Unknowable};
use crate::declared::Declaration;
use crate::json::{Json, Naming, Path, Step};
use crate::text::{Place, short_line};

const MAX_VALUE: usize = 160;
pub const UNKNOWN: &str = "(unknown)";
const HIDDEN: &str = "(hidden)";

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
    /// `git` is the declaration's tree.
    pub fn new(
        path: &Path<'_>,
        difference: &Difference<'_>,
        declaration: &Declaration<'_>,
        git: &Json<'_>,
    ) -> Self {
        let is_public = !declaration.object.is_secret() || path.is_public_in_secret();
        let show = |value: &Json<'_>| match Unknowable::of(value) {
            Some(_) => UNKNOWN.to_owned(),
            None if value.text() == Some(LOST) => UNKNOWN.to_owned(),
            None if is_public => excerpt(value),
            None => HIDDEN.to_owned(),
        };
        let (declared, live) = match (difference.change, path.0.last()) {
            (Change::Moved, Some(Step::Item(item))) => {
                let position = |index: usize| format!("position {}", index + 1);
                (item.git.map(position), item.live.map(position))
            }
            _ => (difference.declared.map(show), difference.live.map(show)),
        };
        let place = declaration.place_of(git, path);
        Self { path: path.text(Naming::Index), change: difference.change, git: declared, live, place }
    }
}

/// The start of `value` as JSON. The rest, which may be megabytes, is never spelled out.
fn excerpt(value: &Json<'_>) -> String {
    let mut start = std::io::Cursor::new([0; MAX_VALUE + 4]);
    let _ = serde_json::to_writer(&mut start, value);
    let text = String::from_utf8_lossy(&start.get_ref()[..start.position() as usize]);
    short_line(&text, MAX_VALUE)
}
