//! Argo CD's Applications, ApplicationSets and `argocd-cm`.

use super::Import;
use crate::ignore::Selector;
use crate::ignore::read::{PATH_KEYS, embedded};
use crate::kubernetes::Resource;
use crate::text::Pattern;
use crate::text::near_miss;
use crate::yaml::Node;

const RULES: &str = "ignoreDifferences";
const PREFIX: &str = "resource.customizations.";

impl Import<'_> {
    pub(super) fn application(&mut self, spec: &Node) {
        for (key, value) in spec.members() {
            if key == RULES {
                self.rules(value, &Selector::default());
            } else if near_miss(key, [RULES]).is_some() {
                self.warn(
                    value,
                    format!("Argo CD does not read `{key}`, and nor do we"),
                    format!("rename it `{RULES}`"),
                );
            } else if let Some(misplaced) = value.get(RULES) {
                self.warn(
                    misplaced,
                    format!("Argo CD does not read rules under `{key}`, and nor do we"),
                    format!("move them to `spec.{RULES}`"),
                );
            }
        }
    }

    /// To Argo CD a rule without a group is for the core group. We take it for any.
    pub(super) fn check_group(&mut self, rule: &Node) {
        let Some(kind) =
            rule.text_at(&["kind"]).filter(|kind| rule.get("group").is_none() && !kind.contains('*'))
        else {
            return;
        };
        if Resource::builtin("", kind).is_none() {
            self.warn(
                rule,
                format!("the rule for {kind} names no group, so Argo CD ignores nothing by it"),
                "add the kind's `group`",
            );
        }
    }

    pub(super) fn application_set(&mut self, object: &Node) {
        object.at(&["spec", "template", "spec"]).into_iter().for_each(|spec| self.application(spec));
        if let Some(misplaced) = object.at(&["spec", RULES]) {
            self.warn(
                misplaced,
                "an ApplicationSet has no rules of its own",
                format!("move them to `spec.template.spec.{RULES}`"),
            );
        }
        if let Some(rules) = object.at(&["spec", "ignoreApplicationDifferences"]) {
            let message = "`ignoreApplicationDifferences` is not honoured from a file: `appliers: [argocd]` reads it from the cluster";
            self.note(rules, message, "nothing to do");
        }
        let in_patch = object.at(&["spec", "templatePatch"]).into_iter();
        for node in
            in_patch.chain(object.at(&["spec", "generators"])).filter(|node| node.to_json().contains(RULES))
        {
            self.warn(
                node,
                "rules in `templatePatch` or a generator's template are not honoured",
                "write them in the config",
            );
        }
    }

    pub(super) fn argocd_cm(&mut self, data: &Node) {
        for (key, value) in data.members() {
            match key {
                "resource.customizations" => {
                    let block = self.honoured(embedded(value, self.file)).unwrap_or_default();
                    for (target, settings) in block.members() {
                        let is_replaced = data
                            .get(&format!(
                                "{PREFIX}{RULES}.{}",
                                target.replace("*/*", "all").replace('/', "_")
                            ))
                            .is_some();
                        for (setting, value) in settings.members() {
                            match setting.eq_ignore_ascii_case(RULES) {
                                true if is_replaced => self.warn(
                                    value,
                                    format!("a key of its own replaces these rules for `{target}`"),
                                    "move them there",
                                ),
                                true => self.customization(RULES, target, '/', value),
                                false => self.customization(setting, target, '/', value),
                            }
                        }
                    }
                }
                "resource.compareoptions" => self.compare_options(value),
                "resource.exclusions" | "resource.inclusions" => {
                    self.note(
                        value,
                        format!("`{key}` is not honoured"),
                        r#"to leave a kind alone, give it a rule with `jsonPointers: ["*"]`"#,
                    );
                }
                _ => {
                    if let Some(rest) = key.strip_prefix(PREFIX) {
                        let (setting, target) = rest.split_once('.').unwrap_or((rest, ""));
                        self.customization(setting, target, '_', value);
                    }
                }
            }
        }
    }

    /// `target` is `all`, a kind of the core group, or a group and kind joined by `separator`.
    fn customization(&mut self, setting: &str, target: &str, separator: char, value: &Node) {
        match setting {
            RULES if target.is_empty() => self.warn(
                value,
                "this key names no kind, so Argo CD does not read it",
                "end it in `.all` or `.<group>_<Kind>`",
            ),
            RULES if target.matches(separator).count() > 1 => self.warn(
                value,
                format!("`{target}` is no group and kind, so Argo CD refuses it"),
                format!("write `<group>{separator}<Kind>`"),
            ),
            RULES => {
                let (group, kind) = target
                    .rsplit_once(separator)
                    .unwrap_or(if (target, separator) == ("all", '_') { ("*", "*") } else { ("", target) });
                let patterns = Pattern::glob(group).and_then(|group| Ok((group, Pattern::glob(kind)?)));
                if let Some((group, kind)) =
                    self.honoured(patterns.map_err(|error| self.place(value).problem(error)))
                {
                    self.rules_after(respell_keys, value, &Selector { group, kind, ..Selector::default() });
                }
            }
            "knownTypeFields" => self.note(
                value,
                "`knownTypeFields` is not needed here: quantities and durations compare by value",
                "nothing to do",
            ),
            "ignoreResourceUpdates" => self.note(
                value,
                "`ignoreResourceUpdates` is not honoured: it spares Argo CD work and hides no difference",
                "nothing to do",
            ),
            _ if PATH_KEYS.contains(&setting) || near_miss(setting, [RULES]).is_some() => {
                self.warn(
                    value,
                    format!("Argo CD does not read `{setting}` here, and nor do we"),
                    format!("put the rule under `{RULES}`"),
                );
            }
            _ => {}
        }
    }

    fn compare_options(&mut self, value: &Node) {
        let options = self.honoured(embedded(value, self.file)).unwrap_or_default();
        let misplaced =
            "rules under `resource.compareoptions` do nothing: Argo CD ignores them, and so do we";
        let mend = format!("move them to `{PREFIX}{RULES}.all` or `.<group>_<Kind>`");
        options.entries().iter().take(1).for_each(|rule| self.warn(rule, misplaced, &mend));
        for (option, value) in options.members() {
            match (option, value.spelling().as_deref()) {
                ("ignoreAggregatedRoles", Some("true"))
                | ("ignoreResourceStatusField", Some("all" | "crd")) => {
                    self.note(
                        value,
                        format!("`{option}` is not needed here: it is built in"),
                        "nothing to do",
                    );
                }
                (_, Some(_)) if !option.contains(RULES) || option == "ignoreDifferencesOnResourceUpdates" => {
                    self.note(
                        value,
                        format!("`{option}` is not honoured"),
                        "status and an aggregated role's rules are never drift",
                    );
                }
                _ => self.warn(value, misplaced, &mend),
            }
        }
    }
}

/// Argo CD reads the rules in its ConfigMap with Go's JSON, which takes its keys in any letter case.
fn respell_keys(rule: &mut Node) {
    let Some(members) = rule.members_mut() else { return };
    let respell = |(key, value): (String, Node)| {
        (
            PATH_KEYS
                .iter()
                .find(|known| known.eq_ignore_ascii_case(&key))
                .map_or(key, |known| (*known).into()),
            value,
        )
    };
    *members = std::mem::take(members).into_iter().map(respell).collect();
}
