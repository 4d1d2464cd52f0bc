//! Holds the chart's values schema against what the config's types take, at every place in the config.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::fixture::load;

/// Like no key or value, so that the error lists them all.
const NONSENSE: &str = "qqqqqqqqqqqqqqqqqqqq";
/// These hold another program's data.
const FREE_FORM: [&str; 3] = ["values", "valuesObject", "value"];

struct Walk {
    root: Value,
    objects: usize,
}

/// Why the server refuses a config that has only `value`, at `path`. `None` in the path is a list's entry.
fn refusal(path: &[Option<&str>], value: Value) -> String {
    let mut config = path.iter().rev().fold(value, |inner, step| match step {
        Some(key) => json!({*key: inner}),
        None => json!([inner]),
    });
    // Rules are read last, so all else must be right.
    if let Some(source) =
        config.pointer_mut("/sources/0").filter(|_| path.contains(&Some("ignoreDifferences")))
    {
        json_patch::merge(source, &json!({"name": "a", "path": "."}));
    }
    if path.first() == Some(&Some("ignoreDifferences")) {
        config["appliers"] = json!(["flux"]);
    }
    load(&config.to_string()).err().map(|problem| problem.cause).unwrap_or_default()
}

#[track_caller]
fn assert_expects<'n>(refusal: &str, names: impl Iterator<Item = &'n str>, path: &[Option<&str>]) {
    let (_, listed) = refusal.split_once("expected one of ").unwrap_or_else(|| panic!("{path:?}: {refusal}"));
    assert_eq!(BTreeSet::from_iter(names), listed.split(", ").collect(), "{path:?}");
}

fn texts(one_or_many: &Value) -> Vec<&str> {
    let many = one_or_many.as_array().map_or(std::slice::from_ref(one_or_many), Vec::as_slice);
    many.iter().filter_map(Value::as_str).collect()
}

impl Walk {
    fn visit(&mut self, schema: &Value, path: &[Option<&str>]) {
        if let Some(reference) = schema["$ref"].as_str() {
            let target = self.root.pointer(&reference[1..]).unwrap().clone();
            return self.visit(&target, path);
        }
        if schema["enum"].is_array() {
            assert_expects(&refusal(path, NONSENSE.into()), texts(&schema["enum"]).into_iter(), path);
        }
        let branches: Vec<_> = ["then", "else"].iter().filter_map(|key| schema.get(key)).collect();
        branches.iter().for_each(|branch| self.visit(branch, path));
        if path.last().copied().flatten().is_some_and(|key| FREE_FORM.contains(&key)) {
            return;
        }
        let types = texts(&schema["type"]);
        assert!(!types.is_empty() || !branches.is_empty() || schema["enum"].is_array(), "{path:?} is open");
        for name in types {
            match name {
                "object" if branches.is_empty() => self.visit_object(schema, path),
                // Rules nest without end.
                "array" if !path.ends_with(&[None]) => {
                    self.visit(&schema["items"], &[path, &[None]].concat())
                }
                "string" | "boolean" if branches.is_empty() => {
                    let refusal = refusal(path, if name == "string" { json!("1s") } else { json!(true) });
                    let is_wrong_type = ["expected", "invalid"].iter().any(|word| refusal.contains(word))
                        && !refusal.contains("does not compile");
                    assert!(!is_wrong_type, "{path:?} takes no {name}: {refusal}");
                }
                _ => {}
            }
        }
    }

    fn visit_object(&mut self, schema: &Value, path: &[Option<&str>]) {
        if schema["additionalProperties"].is_object() {
            return self.visit(&schema["additionalProperties"], &[path, &[Some(NONSENSE)]].concat());
        }
        assert_eq!(schema["additionalProperties"], false, "{path:?} is open");
        let properties = schema["properties"].as_object().unwrap();
        assert_expects(&refusal(path, json!({NONSENSE: 1})), properties.keys().map(String::as_str), path);

        let own_refusal = refusal(path, json!({}));
        let missing =
            properties.keys().find(|key| own_refusal.ends_with(&format!("the key `{key}` is missing")));
        let is_in_this_object = own_refusal.matches(['.', '[']).count() + 1 == path.len();
        if let Some(missing) = missing.filter(|_| is_in_this_object) {
            assert!(texts(&schema["required"]).contains(&missing.as_str()), "{path:?} needs {missing}");
        }
        self.objects += 1;
        for (key, property) in properties {
            self.visit(property, &[path, &[Some(key)]].concat());
        }
    }
}

#[test]
fn the_values_schema_has_just_the_keys_and_values_of_the_config() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/charts/driftgate/values.schema.json");
    let root: Value = serde_json::from_str(&std::fs::read_to_string(file).unwrap()).unwrap();
    let mut walk = Walk { root: root.clone(), objects: 0 };
    walk.visit(&root["properties"]["config"], &[]);
    assert!(walk.objects > 20, "{}", walk.objects);
}
