//! Which of the chart's `rbac` values would let the scan read the kinds that it may not.

use std::collections::BTreeSet;

/// Past this, naming each is no help.
const MAX_NAMESPACES: usize = 10;

/// As YAML on one line. `kinds` are by group and name, and `secret_namespaces` have Secrets that were not read.
pub fn values_to_read(kinds: &BTreeSet<(String, String)>, secret_namespaces: &BTreeSet<String>) -> String {
    let mut values = Vec::new();
    let groups: BTreeSet<_> =
        kinds.iter().map(|(group, _)| group.as_str()).filter(|group| !group.is_empty()).collect();
    if !groups.is_empty() {
        values.push(format!("extraAPIGroups: [{}]", Vec::from_iter(groups).join(", ")));
    }
    let core_kinds = kinds.iter().filter(|(group, _)| group.is_empty()).map(|(_, kind)| kind.as_str());
    let (secrets, others): (Vec<_>, Vec<_>) = core_kinds.partition(|kind| *kind == "Secret");
    if !secrets.is_empty() {
        values.push(match secret_namespaces.len() {
            1..=MAX_NAMESPACES => {
                let names: Vec<_> = secret_namespaces.iter().map(String::as_str).collect();
                format!("secrets: {{namespaces: [{}]}}", names.join(", "))
            }
            _ => "secrets: {allNamespaces: true}".into(),
        });
    }
    if !others.is_empty() {
        let plurals: Vec<_> = others.into_iter().map(crate::kubernetes::guess_plural).collect();
        values.push(format!(
            "extraRules: [{{apiGroups: [''], resources: [{}], verbs: [get, list]}}]",
            plurals.join(", ")
        ));
    }
    format!("rbac: {{{}}}", values.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_gets_the_value_that_covers_it() {
        let kinds = [("", "Secret"), ("", "Event"), ("a.io", "One"), ("a.io", "Two"), ("b.io", "Three")];
        let kinds = kinds.map(|(group, kind)| (group.into(), kind.into())).into();
        assert_eq!(
            values_to_read(&kinds, &["shop".into()].into()),
            "rbac: {extraAPIGroups: [a.io, b.io], secrets: {namespaces: [shop]}, \
             extraRules: [{apiGroups: [''], resources: [events], verbs: [get, list]}]}"
        );
        let many = (0..=MAX_NAMESPACES).map(|number| number.to_string()).collect();
        assert!(values_to_read(&kinds, &many).contains("secrets: {allNamespaces: true}"));
    }
}
