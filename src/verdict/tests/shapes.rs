//! Writes that are long, deep or densely packed still get their verdict. `scripts/bench dense` shows the cost.

use fastrand::Rng;

use super::*;
use crate::declared::annotation;

/// Many values under `depth` maps, which are more than we count or keep evidence for.
fn bulk(rng: &mut Rng, salt: usize) -> Value {
    let count = rng.usize(1..7_000);
    let values = match rng.usize(..5) {
        0 => (0..count).map(|_| json!(salt)).collect(),
        1 => (0..count).map(|number| json!({"name": format!("n{number}"), "value": salt})).collect(),
        2 => (0..count).map(|number| json!({"host": number + salt, "port": 80})).collect(),
        3 => (0..count / 10).map(|number| json!([[number, salt], [salt]])).collect(),
        _ => Value::Object((0..count).map(|number| (format!("k{number}"), json!(salt))).collect()),
    };
    let key = "k".repeat([1, 1, 30, 5_000][rng.usize(..4)]);
    (0..rng.usize(..if key.len() > 30 { 3 } else { 40 })).fold(values, |inner, _| json!({&key: inner}))
}

#[test]
fn no_bulk_under_an_ignored_path_hides_drift_or_counts_as_any() {
    let rules =
        ["jsonPointers: [/spec/bulk]", "jsonPointers: ['/spec/b*']", "jqPathExpressions: [.spec.bulk]"];
    for seed in 0..36 {
        let mut rng = Rng::with_seed(seed);
        let rule = rules[rng.usize(..rules.len())];
        let world = World::new(&format!("ignoreDifferences: [{{{rule}}}]"), POOL, "{a: 1, bulk: {}, z: 1}");
        let (mut old, mut new) = (world.object("{a: 1, z: 1}"), world.object("{a: 1, z: 1}"));
        new["spec"]["bulk"] = bulk(&mut rng.clone(), 1);
        if rng.bool() {
            old["spec"]["bulk"] = bulk(&mut Rng::with_seed(seed + rng.u64(..2)), 2);
        }
        if rng.bool() {
            old["metadata"]["annotations"] = json!({annotation::KEY: r#"{"paths":["spec.other"]}"#});
        }
        assert_eq!(offences(&world.1, &review(PERSON, Some(&old), Some(&new))), NONE, "seed {seed}");
        new["spec"]["z"] = 2.into();
        assert_eq!(offences(&world.1, &review(PERSON, Some(&old), Some(&new))), ["spec.z"], "seed {seed}");
    }
}

#[test]
fn bulk_is_drift_for_a_person_and_hides_none_for_a_service_account() {
    let world = World::new("", POOL, "{z: 1}");
    for seed in 0..24 {
        let (old, mut new) = (world.object("{z: 1}"), world.object("{z: 2}"));
        new["spec"]["bulk"] = bulk(&mut Rng::with_seed(seed), 1);
        assert_eq!(offences(&world.1, &review(ROBOT, Some(&old), Some(&new))), ["spec.z"], "seed {seed}");
        new["spec"]["z"] = 1.into();
        assert!(
            offences(&world.1, &review(PERSON, Some(&old), Some(&new)))[0].starts_with("spec.bulk"),
            "seed {seed}"
        );
        assert_eq!(offences(&world.1, &review(PERSON, Some(&new), Some(&old))), NONE, "seed {seed}");
    }
}

#[test]
fn one_change_in_a_long_list_is_found_alone() {
    let list = |changed: usize| {
        (0..30_000)
            .map(|index| if index == changed { "x".into() } else { format!("a{index}") })
            .collect::<Vec<_>>()
    };
    let spec = |changed| json!({"args": list(changed)}).to_string();
    let world = World::new("", POOL, &spec(usize::MAX));
    assert_eq!(world.update(PERSON, &spec(usize::MAX), &spec(777)), ["spec.args[777]"]);
}
