//! Which entries of two versions of a list are the same one.

use similar::{Algorithm, capture_diff_slices};

use super::Json;

/// Each entry's index in `old` and in `new`, in the order of both. An entry goes by its `name`, or else by its
/// content or its place.
pub fn align(old: &[Json<'_>], new: &[Json<'_>]) -> Vec<(Option<usize>, Option<usize>)> {
    let identities = |list: &[Json<'_>]| {
        Vec::from_iter(list.iter().map(|entry| entry.get("name").unwrap_or(entry).fingerprint()))
    };
    let is_named = |entry: &Json<'_>| entry.get("name").is_some();
    let mut pairs = Vec::new();
    for run in capture_diff_slices(Algorithm::Myers, &identities(old), &identities(new)) {
        let (olds, news) = (run.old_range(), run.new_range());
        let is_pair = |(one, other): &(usize, usize)| {
            !is_named(&old[*one]) || old[*one].get("name") == new[*other].get("name")
        };
        let paired = olds.clone().zip(news.clone()).take_while(is_pair).count();
        pairs.extend(olds.clone().map(Some).zip(news.clone().map(Some)).take(paired));
        pairs.extend(olds.skip(paired).map(|index| (Some(index), None)));
        pairs.extend(news.skip(paired).map(|index| (None, Some(index))));
    }
    pairs
}
