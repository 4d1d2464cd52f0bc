//! Finds entries of `modeOverrides` that can never decide.

use std::collections::BTreeSet;

use crate::config::{Choice, Config, ModeOverride, Requesters, fits};
use crate::declared::Declaration;
use crate::ignore::Advice;
use crate::kubernetes::identities::SERVICE_ACCOUNT_PREFIX;
use crate::text::{Pattern, near_miss};
use crate::verdict::Requester;

/// `declared` is all that is declared, if that is known.
pub fn check(config: &Config, declared: Option<&[Declaration<'_>]>) -> Vec<Advice> {
    let entries = &config.mode_overrides;
    let check = |(position, entry): (usize, &ModeOverride)| {
        let (why, mend) = fits_nobody(entry, config)
            .or_else(|| fits_no_object(entry, declared?))
            .map(|(why, mend)| (format!("can never fit: {why}"), mend))
            .or_else(|| hidden(entry, &entries[..position]))?;
        Some(Advice::warning(&entry.place, format!("{} {why}", entry.id), mend))
    };
    entries.iter().enumerate().filter_map(check).collect()
}

/// What is wrong, and how to mend it.
type Fault = (String, String);

fn keys(entry: &ModeOverride) -> [(&'static str, &Choice); 5] {
    let ModeOverride { namespaces, kinds, sources, users, groups, .. } = entry;
    [("namespaces", namespaces), ("kinds", kinds), ("sources", sources), ("users", users), ("groups", groups)]
}

fn fits_nobody(entry: &ModeOverride, config: &Config) -> Option<Fault> {
    if let Some((key, _)) =
        keys(entry).into_iter().find(|(_, choice)| choice.as_ref().is_some_and(Vec::is_empty))
    {
        return Some((format!("`{key}` is empty"), format!("fill `{key}` in, or leave it out to fit all")));
    }
    let is_trusted = |choice: &Choice, trusted: &[Pattern]| {
        choice.as_ref().is_some_and(|all| all.iter().all(|one| trusted.iter().any(|wide| covers(wide, one))))
    };
    if is_trusted(&entry.users, &config.trusted.users) || is_trusted(&entry.groups, &config.trusted.groups) {
        return Some(("all that it names are trusted, and answer for nothing".into(), "remove it".into()));
    }
    requesters(entry).next().is_none().then(|| {
        ("`requesters` rules out all of its `users` or `groups`".into(), "remove `requesters`".into())
    })
}

/// Which of people and service accounts the entry could fit.
fn requesters(entry: &ModeOverride) -> impl Iterator<Item = Requesters> {
    let may_name = |user: &Pattern, wanted| {
        let written = user.to_string();
        let start = written.split(['*', '?']).next().unwrap_or_default();
        match (user.exact(), wanted) {
            (Some(name), _) => Requester::untrusted(name).is_person() == (wanted == Requesters::People),
            (None, Requesters::People) => !start.starts_with(SERVICE_ACCOUNT_PREFIX),
            (None, _) => {
                start.starts_with(SERVICE_ACCOUNT_PREFIX) || SERVICE_ACCOUNT_PREFIX.starts_with(start)
            }
        }
    };
    let is_of_accounts = |group: &Pattern| group.to_string().starts_with("system:serviceaccounts");
    [Requesters::People, Requesters::ServiceAccounts].into_iter().filter(move |wanted| {
        entry.requesters.is_none_or(|named| named == *wanted)
            && entry.users.as_ref().is_none_or(|users| users.iter().any(|user| may_name(user, *wanted)))
            && (*wanted != Requesters::People
                || entry.groups.as_ref().is_none_or(|all| !all.iter().all(is_of_accounts)))
    })
}

fn fits_no_object(entry: &ModeOverride, declared: &[Declaration<'_>]) -> Option<Fault> {
    let names: [fn(&Declaration<'_>) -> Vec<String>; 3] = [
        |declaration| declaration.namespace().into_iter().map(Into::into).collect(),
        |declaration| vec![declaration.object.kind.into()],
        |declaration| declaration.source_names(),
    ];
    let mut left: Vec<_> = declared.iter().collect();
    for ((key, choice), names) in keys(entry).into_iter().zip(names) {
        let Some(patterns) = choice else { continue };
        // An object that git declares without a namespace may be in any.
        let may_fit =
            |declaration: &&Declaration<'_>| fits(choice, names(declaration)) || names(declaration) == [""];
        if !left.iter().any(may_fit) {
            let known: BTreeSet<_> = left.into_iter().flat_map(names).collect();
            let meant = patterns
                .iter()
                .find_map(|pattern| near_miss(&pattern.to_string(), known.iter().map(String::as_str)));
            let mend = meant.map_or("correct it, or remove the entry".into(), |meant| format!("use {meant}"));
            return Some((format!("no declared object is left that `{key}` matches"), mend));
        }
        left.retain(may_fit);
    }
    None
}

/// Earlier entries may hide it together, one for people and one for service accounts.
fn hidden(entry: &ModeOverride, earlier: &[ModeOverride]) -> Option<Fault> {
    let for_requesters = |wanted| {
        (0..earlier.len())
            .filter(|index| earlier[*index].requesters.is_none_or(|named| named == wanted))
            .collect()
    };
    // For each kind of request that the entry fits, the earlier entries that fit it too.
    let mut rivals: BTreeSet<Vec<usize>> = requesters(entry).map(for_requesters).collect();
    for (key, (_, choice)) in keys(entry).into_iter().enumerate() {
        let cases: Vec<_> = choice.as_ref().map_or(vec![None], |all| all.iter().map(Some).collect());
        let takes = |rival: &usize, case: Option<&Pattern>| {
            keys(&earlier[*rival])[key].1.as_ref().is_none_or(|all| {
                // Objects outside any namespace escape even `namespaces: ["*"]`.
                all.iter()
                    .any(|wide| case.map_or(key > 0 && matches!(wide, Pattern::Any), |one| covers(wide, one)))
            })
        };
        let narrowed =
            |(set, case): (&Vec<usize>, _)| set.iter().copied().filter(|rival| takes(rival, case)).collect();
        rivals =
            rivals.iter().flat_map(|set| cases.iter().map(move |case| (set, *case))).map(narrowed).collect();
        if rivals.contains(&Vec::new()) || rivals.len() > MAX_CASES {
            return None;
        }
    }
    let first: BTreeSet<_> = rivals.iter().filter_map(|set| set.first()).collect();
    let names: Vec<_> = first.into_iter().map(|index| earlier[*index].id.as_str()).collect();
    Some((
        format!("never decides: all that it fits goes to {} first", names.join(" or ")),
        "move it up, or remove it".into(),
    ))
}

/// Past this many, an entry is taken not to be hidden.
const MAX_CASES: usize = 1_000;

/// Whether `wide` surely matches all that `narrow` does.
fn covers(wide: &Pattern, narrow: &Pattern) -> bool {
    let (wide_text, narrow_text) = (wide.to_string(), narrow.to_string());
    wide_text == narrow_text
        || (wide.matches(&narrow_text) && !(wide_text.contains('?') && narrow_text.contains('*')))
}
