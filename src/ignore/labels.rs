//! Kubernetes label selectors in their text form, as Flux's rules have them.

use crate::json::Json;

#[derive(Debug, Clone, Default)]
pub struct LabelSelector(Vec<Requirement>);

#[derive(Debug, Clone)]
struct Requirement {
    key: String,
    /// With none, the key need only exist.
    values: Option<Vec<String>>,
    negated: bool,
}

impl LabelSelector {
    /// `tier=web,env!=dev,zone in (a,b),team,!legacy`
    pub fn parse(text: &str) -> Option<Self> {
        let mut in_set = false;
        let terms = text.split(|character| {
            in_set = (in_set || character == '(') && character != ')';
            character == ',' && !in_set
        });
        terms
            .map(str::trim)
            .filter(|term| !term.is_empty())
            .map(Requirement::parse)
            .collect::<Option<_>>()
            .map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `map` is `labels` or `annotations`.
    pub fn matches(&self, object: &Json<'_>, map: &str) -> bool {
        self.0.iter().all(|Requirement { key, values, negated }| {
            let value = object.at(&["metadata", map, key]).and_then(Json::spelling);
            let holds = value.is_some_and(|value| {
                values.as_ref().is_none_or(|values| values.iter().any(|listed| *listed == value))
            });
            holds != *negated
        })
    }
}

impl Requirement {
    fn parse(term: &str) -> Option<Self> {
        let (key, values, negated) = if let Some((head, set)) = term.split_once('(') {
            let (key, operator) = head.trim().split_once(' ')?;
            let negated = ["in", "notin"].iter().position(|known| *known == operator.trim())? == 1;
            (key, Some(set.strip_suffix(')')?), negated)
        } else if let Some((key, value)) = term.split_once("!=") {
            (key, Some(value), true)
        } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
            (key, Some(value), false)
        } else {
            (term.trim_start_matches('!'), None, term.starts_with('!'))
        };
        let key = key.trim();
        let is_key = !key.is_empty()
            && key.chars().all(|character| character.is_alphanumeric() || "-_./".contains(character));
        let values = values.map(|values| values.split(',').map(|value| value.trim().to_owned()).collect());
        is_key.then(|| Self { key: key.into(), values, negated })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operator_is_understood() {
        let object = Json::parse(r#"{"metadata": {"labels": {"tier": "web", "zone": "b"}}}"#).unwrap();
        let matches = |text| LabelSelector::parse(text).unwrap().matches(&object, "labels");
        assert!(matches("tier=web, tier==web, env!=dev, zone in (a, b), zone notin (c), tier, !legacy"));
        for text in ["tier=db", "tier!=web", "zone in (a)", "zone notin (a,b)", "legacy", "!tier"] {
            assert!(!matches(text), "{text}");
        }
        assert!(
            LabelSelector::parse("zone near (a)").is_none() && LabelSelector::parse("size > 1").is_none()
        );
    }
}
