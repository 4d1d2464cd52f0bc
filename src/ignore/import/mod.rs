//! Reads the rules that users already keep for Argo CD and Flux. These files have another master,
//! so nothing in them is an error: what we do not honour becomes advice.

mod argo;
mod flux;

use std::sync::Arc;

use super::read::{PATH_KEYS, rule_nodes};
use super::{Advice, RuleSet, Selector, Severity};
use crate::json::Json;
use crate::text::{Place, Problem, count};
use crate::yaml::{self, Node, Value};

/// Of one owner, or one `argocd-cm`. Whoever may write an owner must not be able to use up our memory.
const MAX_OWNERS_PATHS: usize = 1_000;

struct Import<'f> {
    file: &'f Arc<str>,
    set: RuleSet,
    /// How many more pointers, expressions and managers are taken. `None` once a rule has not fitted.
    paths_left: Option<usize>,
}

/// Fails only if `text` is not YAML.
pub fn import(text: &str, file: &Arc<str>) -> Result<RuleSet, Problem> {
    let mut import = Import { file, set: RuleSet::default(), paths_left: Some(usize::MAX) };
    yaml::documents(text, file, |document| {
        document.into_objects().iter().for_each(|object| import.object(object))
    })?;
    let mut set = import.finish();
    if set.rules.is_empty() && set.advice.is_empty() {
        let mend = "name a file with an Application, ApplicationSet, argocd-cm, HelmRelease, Flux Kustomization or list of rules";
        set.advice.push(Advice::warning(
            &Place::new(file, 0),
            "no ignore rules were found in this file",
            mend,
        ));
    }
    Ok(set)
}

/// The rules in an owner's list, in Argo CD's form or in Flux's. `name` is what advice calls the owner.
pub fn import_list(list: &Json<'_>, name: &Arc<str>) -> RuleSet {
    let mut import = Import::of_owner(name);
    for rule in list.entries().iter().map(to_node) {
        if import.paths_left.is_none() {
            break;
        }
        if rule.get("paths").is_some() {
            import.flux_rules([&rule]);
        } else {
            import.check_group(&rule);
            import.rules(&rule, &Selector::default());
        }
    }
    import.finish()
}

/// The rules in the `data` of a cluster's `argocd-cm`. Its other settings are not ours to remark on.
pub fn import_settings(data: &Json<'_>, name: &Arc<str>) -> RuleSet {
    let mut import = Import::of_owner(name);
    import.argocd_cm(&to_node(data));
    import.set.advice.retain(|advice| advice.severity != Severity::Note);
    import.finish()
}

fn to_node(json: &Json<'_>) -> Node {
    let value = match json {
        Json::List(entries) => Value::List(entries.iter().map(to_node).collect()),
        Json::Map(members) => {
            Value::Map(members.iter().map(|(key, value)| (key.to_string(), to_node(value))).collect())
        }
        scalar => Value::Scalar(scalar.to_static()),
    };
    Node { line: 0, value }
}

impl<'f> Import<'f> {
    fn of_owner(name: &'f Arc<str>) -> Self {
        Self { file: name, set: RuleSet::default(), paths_left: Some(MAX_OWNERS_PATHS) }
    }

    /// Counts the rule's paths against the limit. A rule with none counts as one.
    fn has_room_for(&mut self, rule: &Node) -> bool {
        let Some(left) = self.paths_left else { return false };
        let paths: usize = rule.members().map(|(_, value)| value.entries().len()).sum();
        self.paths_left = left.checked_sub(paths.max(1));
        if self.paths_left.is_none() {
            let message = format!(
                "its ignore rules pass the limit of {MAX_OWNERS_PATHS} paths, so they are honoured only up to there: {}",
                count(self.set.rules.len(), "rule")
            );
            self.warn(rule, message, "let one rule cover several objects or paths, or split the owner up");
        }
        self.paths_left.is_some()
    }

    fn finish(mut self) -> RuleSet {
        self.set
            .advice
            .iter_mut()
            .for_each(|advice| advice.severity = advice.severity.max(Severity::Warning));
        self.set
    }

    fn object(&mut self, object: &Node) {
        let is_rule = PATH_KEYS.iter().any(|key| object.get(key).is_some());
        match object.text_at(&["kind"]) {
            _ if is_rule || matches!(object.value, Value::List(_)) => {
                self.rules(object, &Selector::default())
            }
            Some("ApplicationSet") => self.application_set(object),
            Some("ConfigMap") => object.get("data").into_iter().for_each(|data| self.argocd_cm(data)),
            Some("HelmRelease" | "Kustomization") => self.flux(object),
            // An Application, or a part of one; or the values of Argo CD's Helm chart.
            _ => {
                self.application(object.get("spec").unwrap_or(object));
                object.at(&["configs", "cm"]).into_iter().for_each(|data| self.argocd_cm(data));
            }
        }
    }

    fn rules(&mut self, list: &Node, selector: &Selector) {
        self.rules_after(|_| (), list, selector);
    }

    fn rules_after(&mut self, prepare: fn(&mut Node), list: &Node, selector: &Selector) {
        for mut node in self.honoured(rule_nodes(list, self.file)).unwrap_or_default() {
            if !self.has_room_for(&node) {
                return;
            }
            prepare(&mut node);
            if node.to_json().contains("{{") {
                self.warn(
                    &node,
                    "this rule holds a {{ template }}, so it is not honoured",
                    "write it in the config, with `*` for the template",
                );
                continue;
            }
            let added = self.set.add(&node, self.file, self.id(&node), selector.clone());
            self.honoured(added);
        }
    }

    fn id(&self, rule: &Node) -> String {
        self.place(rule).to_string()
    }

    fn place(&self, node: &Node) -> Place {
        Place::new(self.file, node.line)
    }

    fn honoured<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        let advise = |problem: Problem| {
            Advice::warning(&problem.place, problem.cause, "correct it: until then it is not honoured")
        };
        result.map_err(|problem| self.set.advice.push(advise(problem))).ok()
    }

    fn warn(&mut self, node: &Node, message: impl Into<String>, mend: impl Into<String>) {
        self.set.advice.push(Advice::warning(&self.place(node), message, mend));
    }

    fn note(&mut self, node: &Node, message: impl Into<String>, mend: impl Into<String>) {
        self.set.advice.push(Advice::note(&self.place(node), message, mend));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_owners_rules_are_honoured_up_to_the_limit() {
        let argo = json!({"group": "apps", "jqPathExpressions": [".a", ".b"]});
        for rule in [argo, json!({"paths": ["/a", "/b"]})] {
            for (rules, has_advice) in [(500, false), (501, true), (3_600, true)] {
                let list = json!(vec![&rule; rules]).to_string();
                let set = import_list(&Json::parse(&list).unwrap(), &"Application/argocd/shop".into());
                let advice: Vec<_> = set.advice.iter().map(|advice| &advice.message).collect();
                assert_eq!((set.rules.len(), advice.len()), (500, has_advice.into()), "{advice:?}");
                assert!(advice.iter().all(|message| message.contains("limit of 1000 paths")));
            }
        }
    }
}
