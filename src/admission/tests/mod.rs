mod annotation;
mod baselines;
mod gate;
mod properties;
mod unmanaged;

use serde_json::Value;

use super::decision::Decision;
use crate::declared::Snapshot;
use crate::fixture::{context, review};
use crate::kubernetes::review::Request;

/// The object as it is stored after the write.
fn admit(snapshot: &Snapshot, user: &str, old: &Value, mut new: Value) -> Value {
    let body = review(user, Some(old), Some(&new)).to_string();
    let decision = Decision::new(&context(snapshot), &Request::parse(&body, &|_| false).unwrap()).unwrap();
    if let Some(patch) = decision.patch {
        json_patch::patch(&mut new, &serde_json::from_slice::<json_patch::Patch>(&patch).unwrap()).unwrap();
    }
    new
}
