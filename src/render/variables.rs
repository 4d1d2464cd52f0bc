//! Flux's `${VAR}` substitution, as far as the source gives the values.

use super::envsubst::{self, Values};
use crate::compare::Unknowable;
use crate::yaml::{self, Node, Value};

pub fn substitute(node: &mut Node, values: &Values) {
    let unknown = || Value::from(Unknowable::Placeholder.marker());
    match &mut node.value {
        Value::List(entries) => entries.iter_mut().for_each(|entry| substitute(entry, values)),
        Value::Map(members) => {
            let expanded = std::mem::take(members).into_iter().map(|(key, mut member)| {
                substitute(&mut member, values);
                Some((expand(&key, values)?, member))
            });
            node.value = expanded.collect::<Option<_>>().map_or_else(unknown, Value::Map);
        }
        Value::Scalar(scalar) => {
            if let Some(text) = scalar.text().filter(|text| text.contains('$')) {
                let expanded = expand(text, values).and_then(|expanded| retype(text, expanded, node.line));
                node.value = expanded.unwrap_or_else(unknown);
            }
        }
    }
}

fn expand(text: &str, values: &Values) -> Option<String> {
    // With no variable at all Flux leaves `$$` alone, and only the cluster knows whether there is one.
    if values.is_empty() && text.contains("$$") { None } else { envsubst::expand(text, values) }
}

/// Flux writes the object as YAML, substitutes in that text and reads it again. So
/// `replicas: ${COUNT}` becomes a number, and a quote in a value may end a string.
fn retype(original: &str, expanded: String, line: u32) -> Option<Value> {
    if expanded == original || original.contains('\n') {
        return Some(expanded.into());
    }
    let is_quoted = original.starts_with(|first| "#,[]{}&*!|>'\"%@` ".contains(first))
        || original.ends_with([' ', ':'])
        || ["- ", "? ", "---"].iter().any(|start| original.starts_with(start))
        || [": ", " #"].iter().any(|inside| original.contains(inside));
    if is_quoted {
        return (expanded.matches('\'').count() == original.matches('\'').count()).then(|| expanded.into());
    }
    let mut parsed = yaml::document(&format!("key: {expanded}"), &"".into()).ok()?.remove("key")?;
    parsed.visit_mut(&mut |node| node.line = line);
    Some(parsed.value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn given_values_are_put_in_and_others_are_unknown() {
        let values = [("N", "3"), ("TAG", "v1"), ("EMPTY", ""), ("LINES", "a\nb\n")]
            .map(|(key, value)| (key.into(), value.into()))
            .into();
        for (written, expected) in [
            ("${N}", "3"),
            ("app:${TAG}-${N}", r#""app:v1-3""#),
            ("${TAG:=v0}", r#""v1""#),
            ("${EMPTY:-v0}", r#""v0""#),
            ("echo $${HOME} $PATH $", r#""echo ${HOME} $PATH $""#),
            ("${OTHER}", r#""\u0000placeholder""#),
            ("${OTHER:=x}", r#""\u0000placeholder""#),
            ("${TAG/v/w}", r#""w1""#),
            ("${TAG/v}", r#""\u0000placeholder""#),
            ("1${N}", "13"),
            ("${EMPTY}", "null"),
            ("'a: ${N}'", r#""a: 3""#),
            ("${LINES}", r#""ab""#),
            ("{'${OTHER}': a}", r#""\u0000placeholder""#),
            ("{'${TAG}': a}", r#"{"v1":"a"}"#),
        ] {
            let mut node = yaml::document(written, &"".into()).unwrap();
            substitute(&mut node, &values);
            assert_eq!(node.to_json(), expected, "{written}");
        }
    }
}
