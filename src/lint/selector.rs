//! Why a rule selects no object, and what it probably meant.

use std::collections::BTreeSet;

use super::is_same_kind;
use crate::declared::Declaration;
use crate::declared::{Basis, Role};
use crate::ignore::{Advice, Rule};
use crate::kubernetes::{builtin_kinds, guess_plural};
use crate::text::Pattern;
use crate::text::near_miss;

const SHORT_NAMES: &[(&str, &str)] = &[
    ("cm", "ConfigMap"),
    ("crd", "CustomResourceDefinition"),
    ("deploy", "Deployment"),
    ("ds", "DaemonSet"),
    ("hpa", "HorizontalPodAutoscaler"),
    ("pvc", "PersistentVolumeClaim"),
    ("sts", "StatefulSet"),
    ("svc", "Service"),
];

/// Group, kind and resource name.
type Known<'s> = (&'s str, &'s str, String);

/// The objects that the rule applies to, or the advice if there are none.
pub fn select<'s>(rule: &Rule, declared: &[Declaration<'s>]) -> Result<Vec<Declaration<'s>>, Advice> {
    let selector = &rule.selector;
    let by_kind = declared.chunk_by(is_same_kind);
    let fits = |subjects: &&[Declaration<'s>]| {
        subjects.first().is_some_and(|subject| {
            selector.kind.matches(subject.object.kind) && selector.group.matches(subject.object.group)
        })
    };
    let mut selected: Vec<_> = by_kind.filter(fits).flatten().copied().collect();
    if selected.is_empty() {
        return Err(no_such_kind(rule, &known_kinds(declared)));
    }
    narrow(&mut selected, rule, "name", &selector.name, |declaration| declaration.object.name)?;
    narrow(&mut selected, rule, "namespace", &selector.namespace, |declaration| {
        declaration.object.namespace
    })?;
    narrow(&mut selected, rule, "version", &selector.version, |declaration| declaration.object.version)?;
    if !(selector.labels.is_empty() && selector.annotations.is_empty()) {
        selected
            .retain(|declaration| !declaration.has_content() || selector.matches_labels(&declaration.tree()));
    }
    if selected.is_empty() {
        return Err(Advice::warning(
            &rule.place,
            "the label or annotation selector matches nothing declared",
            "select by what git declares; a label that only the live object has excuses no one but service accounts",
        ));
    }
    Ok(selected)
}

fn narrow<'s>(
    selected: &mut Vec<Declaration<'s>>,
    rule: &Rule,
    field: &str,
    pattern: &Pattern,
    of: fn(&Declaration<'s>) -> &'s str,
) -> Result<(), Advice> {
    if selected.iter().any(|subject| pattern.matches(of(subject))) {
        selected.retain(|subject| pattern.matches(of(subject)));
        return Ok(());
    }
    let values: BTreeSet<_> = selected.iter().map(of).filter(|value| !value.is_empty()).collect();
    let mend = match near_miss(&pattern.to_string(), values.iter().copied()) {
        Some(meant) => format!("use {meant}"),
        None if values.is_empty() => format!("remove `{field}`: the kind is cluster-scoped"),
        None => format!(
            "git declares {}{}",
            values.iter().take(5).copied().collect::<Vec<_>>().join(", "),
            if values.len() > 5 { ", ..." } else { "" }
        ),
    };
    let kind = rule.selector.kind.exact().unwrap_or("object");
    Err(Advice::warning(&rule.place, format!("{field} `{pattern}` matches no declared {kind}"), mend))
}

/// Declared kinds first, as they are what a rule most likely means.
fn known_kinds<'s>(declared: &[Declaration<'s>]) -> Vec<Known<'s>> {
    let kinds = declared.chunk_by(is_same_kind).filter_map(<[_]>::first);
    let defined = declared.iter().filter_map(|declaration| match declaration.basis {
        Basis::Listed(_, object) if let Some(Role::Defines(resource)) = object.role.as_deref() => {
            Some((resource.group.as_str(), resource.kind.as_str(), resource.plural.clone()))
        }
        _ => None,
    });
    let plural = |declaration: &Declaration<'_>| {
        declaration
            .resource
            .map_or_else(|| guess_plural(declaration.object.kind), |resource| resource.plural.clone())
    };
    (kinds.map(|declaration| (declaration.object.group, declaration.object.kind, plural(declaration))))
        .chain(defined)
        .chain(builtin_kinds().map(|(group, kind, _)| (group, kind, guess_plural(kind))))
        .collect()
}

fn no_such_kind(rule: &Rule, known: &[Known<'_>]) -> Advice {
    let (group, kind) = (&rule.selector.group, &rule.selector.kind);
    let written = match group {
        Pattern::Any => format!("kind `{kind}`"),
        _ => format!("kind `{kind}` in group `{group}`"),
    };
    // A group that is spelled out and resembles none of ours is most likely an operator that is not here.
    let is_foreign =
        |name: &str| name.contains('.') && near_miss(name, known.iter().map(|known| known.0)).is_none();
    let is_elsewhere = group.exact().is_some_and(is_foreign) && meant_kind(rule, known).is_none();
    if is_elsewhere || known.iter().any(|known| group.matches(known.0) && kind.matches(known.1)) {
        return Advice::note(
            &rule.place,
            format!("git declares nothing of {written}, so this rule is idle"),
            "nothing to do",
        );
    }
    let spell =
        |group: &str| if group.is_empty() { r#""" (the core group)"#.to_owned() } else { group.to_owned() };
    let mend = match (kind, meant_kind(rule, known)) {
        (Pattern::Any, _) => {
            let text = group.to_string();
            let name =
                text.split('/').next().filter(|name| !["core", "v1"].contains(name)).unwrap_or_default();
            near_miss(name, known.iter().map(|known| known.0)).map(|meant| format!("use {}", spell(meant)))
        }
        (_, Some((meant_group, meant, _))) => Some(match (group.matches(meant_group), kind.matches(meant)) {
            (false, true) => {
                let message = format!("{meant} is not in group `{group}`, so this rule matches nothing");
                return Advice::warning(&rule.place, message, format!("use {}", spell(meant_group)));
            }
            (true, _) if !kind.to_string().contains('/') => format!("use {meant}"),
            _ => format!("use {meant_group}/{meant} (group: {}, kind: {meant})", spell(meant_group))
                .replace("use /", "use "),
        }),
        _ => None,
    };
    let mend = mend
        .unwrap_or_else(|| "check it against the manifest's apiVersion and kind, or remove the rule".into());
    Advice::warning(&rule.place, format!("{written} matches nothing"), mend)
}

fn meant_kind<'k, 's>(rule: &Rule, known: &'k [Known<'s>]) -> Option<&'k Known<'s>> {
    let text = rule.selector.kind.to_string();
    // People paste `group/Kind` and `plural.group`.
    let bare = text.rsplit(['/', '_']).next().and_then(|name| name.split('.').next()).unwrap_or_default();
    let bare = SHORT_NAMES.iter().find(|(short, _)| *short == bare).map_or(bare, |(_, kind)| kind);
    let is_spelling = |known: &&Known<'s>| {
        rule.selector.kind.matches(known.1)
            || known.1.eq_ignore_ascii_case(bare)
            || known.2.eq_ignore_ascii_case(bare)
    };
    let name = known
        .iter()
        .find(is_spelling)
        .map(|known| known.1)
        .or_else(|| near_miss(bare, known.iter().map(|known| known.1)))?;
    known.iter().filter(|known| known.1 == name).min_by_key(|known| !rule.selector.group.matches(known.0))
}
