//! The order of `env` matters only between a variable and an entry that uses it as `$(NAME)`.

use std::collections::HashMap;

use crate::json::Json;

/// The positions, rising, of the entries of `env` that are on the other side of one of their variables
/// in a second list. `place` gives an entry's position there.
pub fn broken_references(env: &[Json<'_>], place: impl Fn(usize) -> Option<usize>) -> Vec<usize> {
    let named =
        env.iter().enumerate().rev().filter_map(|(index, entry)| Some((entry.text_at(&["name"])?, index)));
    let first_with_name: HashMap<_, _> = named.collect();
    let has_crossed = |user: usize, variable: usize| {
        place(user).zip(place(variable)).is_some_and(|(one, other)| (one < other) != (user < variable))
    };
    let is_broken = |user: &usize| {
        let mut variables = references(env[*user].text_at(&["value"]).unwrap_or_default());
        variables.any(|name| first_with_name.get(name).is_some_and(|variable| has_crossed(*user, *variable)))
    };
    (0..env.len()).filter(is_broken).collect()
}

/// `$$` is a dollar sign, and starts no reference.
fn references(value: &str) -> impl Iterator<Item = &str> {
    let after_openings = value.split("$$").flat_map(|part| part.split("$(").skip(1));
    after_openings.filter_map(|rest| Some(rest.split_once(')')?.0))
}
