//! Carries a change of an Application into the ApplicationSet that makes it, where that leaves its siblings as they are.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use super::{candidates, carry};
use crate::json::Json;

static PARAMETER: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\{\{ *\.?([\w.-]+) *\}\}").ok());

/// `set` as it makes `after` in place of `before`. `has_siblings` says that it makes other Applications too.
pub fn into_application_set(
    set: &Json<'static>,
    has_siblings: bool,
    before: &Json<'_>,
    after: &Json<'_>,
) -> Option<Json<'static>> {
    let (template, mut result) = (set.at(&["spec", "template"])?, set.clone());
    let name = before.at(&["metadata", "name"]);
    for (generator, list) in set.list_at(&["spec", "generators"]).iter().enumerate() {
        for (index, element) in list.list_at(&["list", "elements"]).iter().enumerate() {
            let made = expand(template, element);
            let wanted = carry(before, after, &made);
            if made.at(&["metadata", "name"]) != name {
                continue;
            }
            let changed =
                candidates(element, &made, &wanted).into_iter().map(|guess| guess.applied_to(element));
            let mut elements = [element.clone()].into_iter().chain(changed);
            if let Some(element) = elements.find(|element| expand(template, element) == wanted) {
                let (generator, index) = (generator.to_string(), index.to_string());
                *result.descend(&["spec", "generators", &generator, "list", "elements", &index]) = element;
                return Some(result);
            }
        }
    }
    let changed = carry(before, after, template);
    let parameters = |template: &Json<'_>| template.to_string().matches("{{").count();
    let is_safe = changed == *template || (!has_siblings && parameters(&changed) == parameters(template));
    result.set(&["spec", "template"], changed);
    is_safe.then_some(result)
}

/// Only plain parameters are put in. Functions and pipelines stay as they are.
fn expand(template: &Json<'static>, element: &Json<'_>) -> Json<'static> {
    match (template, PARAMETER.as_ref()) {
        (Json::Map(members), _) => {
            Json::Map(members.iter().map(|(key, member)| (key.clone(), expand(member, element))).collect())
        }
        (Json::List(entries), _) => Json::List(entries.iter().map(|entry| expand(entry, element)).collect()),
        (Json::Text(text), Some(parameter)) => {
            let value = |found: &Captures<'_>| {
                let value = element.at(&Vec::from_iter(found[1].split('.'))).and_then(Json::spelling);
                value.map_or_else(|| found[0].to_owned(), Into::into)
            };
            Json::Text(parameter.replace_all(text, value).into_owned().into())
        }
        (scalar, _) => scalar.clone(),
    }
}
