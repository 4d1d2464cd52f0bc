//! The rule that a rejection suggests lets that request through, and no wider one.

use super::*;
use crate::fixture::context;
use crate::fixture::judge;
use crate::kubernetes::review::Request;
use crate::verdict::Offence;

const GIT: &str = "{priority: 1, hostname: a, nodeSelector: {a.b/c: x, d: y}, containers: [
    {name: app, image: 'web:1', args: [one, two], env: [{name: A, value: a}, {name: B, value: b}]},
    {name: side, image: 'side:1'}]}";

/// Each changes another field, or another entry of a list.
const EDITS: [(&str, &str); 9] = [
    ("hostname: a", "hostname: b"),
    ("a.b/c: x", "a.b/c: z"),
    (", d: y", ""),
    ("web:1", "web:2"),
    ("side:1", "side:2"),
    ("two]", "three]"),
    ("value: a", "value: z"),
    (", {name: B, value: b}", ""),
    ("priority: 1", "priority: 1, subdomain: s"),
];

#[test]
fn pasting_it_passes_each_field_of_the_rejection_and_no_other() {
    let edited = |chosen: u32| {
        let edits = EDITS.iter().enumerate().filter(|(bit, _)| chosen >> bit & 1 == 1);
        edits.fold(GIT.to_owned(), |spec, (_, (from, to))| spec.replacen(from, to, 1))
    };
    let (plain, mut random) = (World::new("", POD, GIT), fastrand::Rng::with_seed(1));
    for chosen in (0..40).map(|_| random.u32(1..1 << EDITS.len())) {
        let body = review(PERSON, Some(&plain.object(GIT)), Some(&plain.object(&edited(chosen)))).to_string();
        let verdict =
            judge(&context(&plain.1), &Request::parse(&body, &|_| false).unwrap()).unwrap().unwrap();
        let Offence::Fields(fields) = verdict.drift.unwrap().offence else { panic!("no field has drifted") };
        let rule = fields.rule.unwrap();
        let ruled = World::new(&format!("ignoreDifferences: [{rule}]"), POD, GIT);
        assert_eq!(ruled.update(PERSON, GIT, &edited(chosen)), NONE, "{rule}");
        for other in (0..EDITS.len()).map(|bit| 1 << bit).filter(|other| chosen & other == 0) {
            assert_eq!(
                ruled.update(PERSON, GIT, &edited(chosen | other)).len(),
                1,
                "{rule} on {}",
                edited(chosen | other)
            );
        }
        let namesake = World::new(
            &format!("ignoreDifferences: [{rule}]"),
            "apiVersion: v1\nkind: Pod\nmetadata: {name: b}\nspec: ",
            GIT,
        );
        assert_eq!(
            namesake.update(PERSON, GIT, &edited(chosen)).len(),
            chosen.count_ones() as usize,
            "{rule}"
        );
    }
}
