//! The drift ignore rules of Flux's HelmRelease and Kustomization.

use std::sync::Arc;

use super::Import;
use crate::ignore::labels::LabelSelector;
use crate::ignore::read::strings;
use crate::ignore::{PathRule, Rule, Selector};
use crate::text::Pattern;
use crate::text::Problem;
use crate::yaml::Node;

impl Import<'_> {
    pub(super) fn flux(&mut self, object: &Node) {
        self.flux_rules(
            [&["spec", "driftDetection", "ignore"][..], &["spec", "ignore"]]
                .iter()
                .flat_map(|keys| object.list_at(keys)),
        );
        if let Some(mode) =
            object.at(&["spec", "driftDetection", "mode"]).filter(|mode| mode.text() != Some("enabled"))
        {
            self.note(mode, "`driftDetection.mode` is not honoured", "set the source's `mode`");
        }
    }

    pub(super) fn flux_rules<'n>(&mut self, nodes: impl IntoIterator<Item = &'n Node>) {
        for node in nodes {
            if !self.has_room_for(node) {
                return;
            }
            let rule = self.flux_rule(node);
            let rule = self.honoured(rule);
            self.set.rules.extend(rule.map(Arc::new));
        }
    }

    fn flux_rule(&mut self, node: &Node) -> Result<Rule, Problem> {
        let place = self.place(node);
        if let Some((key, value)) = node.members().find(|(key, _)| !["paths", "target"].contains(key)) {
            return Err(self
                .place(value)
                .problem(format_args!("unknown key `{key}`; a Flux rule has `paths` and `target`")));
        }
        let written = node.get("paths").ok_or_else(|| place.problem("a Flux rule needs `paths`"))?;
        let selector = node.get("target").map_or(Ok(Selector::default()), |target| self.target(target))?;
        let mut paths = Vec::new();
        for (place, text) in strings("paths", written, self.file)? {
            paths
                .extend(PathRule::compile(place, text, false).map_err(|advice| self.set.advice.push(advice)));
        }
        Ok(Rule { id: self.id(node), place, selector, paths, managers: Vec::new() })
    }

    fn target(&self, target: &Node) -> Result<Selector, Problem> {
        let mut selector = Selector::default();
        for (key, value) in target.members() {
            let wrong = |what: &str| self.place(value).problem(format_args!("`target.{key}` is not {what}"));
            let Some(text) = value.spelling().filter(|text| !text.is_empty()) else { continue };
            let pattern = || Pattern::regex(&text).map_err(|_| wrong("a regular expression"));
            let labels = || LabelSelector::parse(&text).ok_or_else(|| wrong("a label selector"));
            match key {
                "group" => selector.group = pattern()?,
                "version" => selector.version = pattern()?,
                "kind" => selector.kind = pattern()?,
                "name" => selector.name = pattern()?,
                "namespace" => selector.namespace = pattern()?,
                "labelSelector" => selector.labels = labels()?,
                "annotationSelector" => selector.annotations = labels()?,
                _ => return Err(wrong("a key that Flux knows")),
            }
        }
        Ok(selector)
    }
}
