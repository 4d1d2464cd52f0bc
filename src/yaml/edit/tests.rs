use fastrand::Rng;

use super::*;

const FILE: &str = r#"# The shop
---
kind: First   # untouched
---
apiVersion: v1
metadata:
    name: 'web' # kept 1
    labels: {app: web, tier: "front"}
    annotations: {}

# kept 2
spec:
  replicas: 3   # kept 3
  empty:
  none: []
  args: [--port, '80']
  script: |
    echo a
    echo b
  containers:
  - name: app  # kept 4
    image: "web:1"
    env:
      - {name: A, value: a}
      # kept 5
      - name: B
        value: b
    ports:
    - 80
    - 81
  - name: proxy
    limits: {
      cpu: 1,
      memory: 1Gi
    }
  last: word
# kept 6
---
kind: Last
"#;

const VALUES: &str = r#"[1, true, null, "on", "010", "a: b", "it's", "", " a", "a,b", "a\nb\n", " a\n\nb", "é#", "web:2", {}, [],
    {"name": "C", "value": "1"}, {"no": {"list": [{"a": 1, "b": ["x"]}, 2], "text": "a\nb\n"}}, ["a", {"b": 1, "c": 2}]]"#;

fn rewritten(
    text: &str,
    position: usize,
    change: impl FnOnce(&mut Json<'static>),
) -> Result<String, Problem> {
    let name = "a.yaml".into();
    let mut wanted = trees(text, &name).unwrap().into_iter().nth(position).unwrap_or_default();
    change(&mut wanted);
    rewrite(text, &name, position, &wanted)
}

fn change(node: &mut Json<'static>, values: &[Json<'static>], random: &mut Rng) {
    let (value, length) = (random.choice(values).unwrap().clone(), node.children().count());
    let index = random.usize(..length.max(1));
    match (node, random.u8(..8)) {
        (Json::Map(members), 2..) if length > 0 => change(&mut members[index].1, values, random),
        (Json::List(entries), 3..) if length > 0 => change(&mut entries[index], values, random),
        (Json::Map(members), 0) if length > 0 => drop(members.remove(index)),
        (Json::List(entries), 0) if length > 0 => drop(entries.remove(index)),
        (Json::List(entries), _) => entries.insert(random.usize(..=length), value),
        (map @ Json::Map(_), _) => {
            *map.member((*random.choice(&["new", "on", "a.b/c"]).unwrap()).into()) = value
        }
        (scalar, _) => *scalar = value,
    }
}

#[test]
fn any_change_reads_back_and_keeps_the_rest() {
    let (mut random, values) = (Rng::with_seed(23), Json::parse(VALUES).unwrap().to_static());
    let as_json = serde_json::to_string_pretty(&trees(FILE, &"".into()).unwrap()[1]).unwrap();
    for _ in 0..500 {
        let mut changes = |tree: &mut Json<'static>| {
            (0..random.u8(1..4)).for_each(|_| change(tree, values.entries(), &mut random))
        };
        // The members of these two change, and they stay.
        let text = rewritten(FILE, 1, |tree| {
            ["metadata", "spec"].into_iter().for_each(|key| changes(tree.member(key.into())))
        });
        let text = text.unwrap();
        assert!(text.contains("\n# kept 2\nspec:"), "{text}");
        assert!(text.starts_with("# The shop\n---\nkind: First   # untouched\n---\n"), "{text}");
        assert!(text.contains("# kept 6\n") && text.ends_with("---\nkind: Last\n"), "{text}");
        let text = rewritten(&as_json, 0, changes).unwrap();
        assert!(Json::parse(&text).is_ok(), "{text}");
    }
}

#[test]
fn only_the_value_changes() {
    let edited = rewritten(FILE, 1, |tree| {
        tree.set(&["metadata", "name"], "it's".into());
        tree.set(&["metadata", "labels", "tier"], "back".into());
        tree.set(&["metadata", "annotations", "on"], "no".into());
        tree.set(&["spec", "replicas"], 5.into());
        tree.set(&["spec", "script"], "echo a\necho c\n".into());
        tree.member("spec".into()).remove("last");
    });
    let expected = [
        ("'web'", "'it''s'"),
        ("\"front\"", "\"back\""),
        ("annotations: {}", "annotations:\n      \"on\": \"no\""),
        ("replicas: 3", "replicas: 5"),
        ("echo b", "echo c"),
        ("  last: word\n", ""),
    ];
    assert_eq!(
        edited.unwrap(),
        expected.iter().fold(FILE.to_owned(), |text, (old, new)| text.replace(old, new))
    );
}

#[test]
fn a_value_that_an_alias_repeats_is_refused() {
    let text = "a: &size {cpu: 1}\nb: *size\n";
    let refusal = rewritten(text, 0, |tree| tree.set(&["a", "cpu"], 2.into())).unwrap_err();
    assert!(refusal.to_string().starts_with("a.yaml: cannot be edited"));
    let edited = rewritten(text, 0, |tree| tree.set(&["b", "cpu"], 2.into()));
    assert_eq!(edited.unwrap(), "a: &size {cpu: 1}\nb:\n  cpu: 2\n");
}

#[test]
fn a_file_without_values_gets_them() {
    for text in ["", "# None yet", "{}\n"] {
        let edited = rewritten(text, 0, |tree| tree.set(&["a", "b"], 1.into())).unwrap();
        assert!(edited.starts_with(text.trim_end_matches("}\n")), "{edited}");
        assert_eq!(trees(&edited, &"".into()).unwrap()[0].to_string(), r#"{"a":{"b":1}}"#);
    }
}
