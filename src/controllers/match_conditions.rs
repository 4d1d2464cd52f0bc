//! The `matchConditions` of our webhooks. The API server weighs them itself, so what they leave out
//! never waits on us, even when we fail closed.

use std::collections::BTreeSet;

use k8s_openapi::api::admissionregistration::v1::MatchCondition;

use super::cel::{has_entry, has_own_annotation, is_any, is_user, is_written_as, list};
use super::unmanaged_conditions::{is_persons_create, needs_annotation_upkeep, opens_namespace};
use super::webhook_rules::{self, Purpose, RuleEntry, appliers_with_records};
use crate::config::{Applier, Config};
use crate::declared::release::{NAMESPACE_MARK, PRE_DELETE, RECORD_PREFIX};
use crate::declared::{Owner, Owners, Snapshot, annotation, baseline};
use crate::json::quoted;
use crate::kubernetes::{FOLDED_ENTRIES, METADATA_OPEN_TO_STATUS, OUR_PREFIX};
use crate::text::Pattern;

/// The chart's objects outside its namespace: group, kind, and what follows the release's name.
/// Helm must be able to change them while we are down and fail closed.
const OWN_OBJECTS: &[(&str, &str, &str)] = &[
    (RBAC, "ClusterRole", ""),
    (RBAC, "ClusterRoleBinding", ""),
    (RBAC, "ClusterRoleBinding", "-view"),
    (RBAC, "ClusterRole", "-reports"),
    (RBAC, "ClusterRoleBinding", "-reports"),
    (RBAC, "Role", "-secrets"),
    (RBAC, "RoleBinding", "-secrets"),
    ("", "ConfigMap", "-dashboard"),
];
const RBAC: &str = "rbac.authorization.k8s.io";

/// A CEL expression may have 100,000 characters.
const MAX_NAMESPACES: usize = 500;
/// A Namespace's request has its own name here.
const NAMESPACE: &str = r#"(has(request.namespace) ? request.namespace : "")"#;

const IS_SCALE: &str = r#"has(request.subResource) && request.subResource == "scale""#;

/// `release` is the name that the chart gives its objects, and `entries` are the webhook's rules.
pub fn conditions(
    snapshot: &Snapshot,
    owners: &Owners,
    release: Option<&str>,
    purpose: Purpose,
    entries: &BTreeSet<RuleEntry>,
) -> Vec<MatchCondition> {
    let config = &snapshot.config;
    let not_own_object = ("not-own-object", release.map(|name| format!("!({})", is_own_object(name))));
    let declared = || ("may-be-declared", Some(may_be_declared(snapshot, owners, purpose, entries)));
    let (mut is_trusted, mut needs_upkeep) = (is_trusted(config), needs_upkeep(config));
    // Only we can tell whose an object is. So the users of a `use` entry are judged by the webhook that fails open,
    // where there is one, and can deploy while we are down.
    if let Some(is_applier) = is_named_applier(config).filter(|_| purpose != Purpose::Everything) {
        needs_upkeep =
            format!("({}) && ({needs_upkeep} || (({is_applier}) && !({is_trusted})))", not_only_status());
        is_trusted += &format!(" || {is_applier}");
    }
    let conditions = match purpose {
        Purpose::Unmanaged => {
            vec![("may-be-unmanaged", Some(may_be_unmanaged(snapshot, owners))), not_own_object]
        }
        Purpose::AnnotationUpkeep => {
            vec![("needs-upkeep", Some(needs_upkeep)), ("trusted", Some(is_trusted)), declared()]
        }
        _ => vec![
            ("not-only-status", (purpose != Purpose::Deletes).then(not_only_status)),
            ("not-trusted", Some(format!("!({is_trusted})"))),
            not_own_object,
            declared(),
        ],
    };
    conditions
        .into_iter()
        .filter_map(|(name, expression)| Some(MatchCondition { name: name.into(), expression: expression? }))
        .collect()
}

/// A write to `status` concerns us only if it changes metadata too, which it can.
fn not_only_status() -> String {
    let changes = METADATA_OPEN_TO_STATUS
        .iter()
        .map(|key| format!(" || object.metadata.?{key} != oldObject.metadata.?{key}"));
    r#"!has(request.subResource) || request.subResource != "status""#.to_owned() + &String::from_iter(changes)
}

fn is_trusted(config: &Config) -> String {
    is_user(&config.trusted.users, &config.trusted.groups)
}

fn is_named_applier(config: &Config) -> Option<String> {
    let scopes = || config.appliers.iter().flat_map(|applier| &applier.scopes);
    let (users, groups) = (scopes().flat_map(|scope| &scope.users), scopes().flat_map(|scope| &scope.groups));
    config.names_appliers().then(|| is_user(users, groups))
}

/// A trusted write concerns us if the object has something of ours, or if it takes fields from an applier.
fn needs_upkeep(config: &Config) -> String {
    let annotated = ["object", "oldObject"].into_iter().flat_map(|object| {
        [annotation::KEY, baseline::KEY].map(|key| {
            format!("({object} != null && {object}.metadata.?annotations[?{}].hasValue())", quoted(key))
        })
    });
    let by_applier = [
        has_entry("oldObject", &format!("entry.manager.startsWith({})", quoted(OUR_PREFIX))),
        format!(
            "(!{} && {})",
            is_written_as(config.applier_managers()),
            has_entry(
                "oldObject",
                &format!(
                    "({}) && object != null && !(entry in object.metadata.?managedFields.orValue([]))",
                    is_any("entry.manager", config.applier_managers())
                )
            ),
        ),
        // Scaling to zero leaves no manager behind to show who did it.
        format!("({IS_SCALE} && !object.?spec.?replicas.hasValue())"),
    ];
    annotated
        .chain(by_applier.into_iter().filter(|_| !config.appliers.is_empty()))
        .collect::<Vec<_>>()
        .join(" || ")
}

/// An object of an applier's or with a saved baseline, a `Scale`, which may show nothing of the applier, or what
/// is sent to the guard in any case.
fn may_be_declared(
    snapshot: &Snapshot,
    owners: &Owners,
    purpose: Purpose,
    entries: &BTreeSet<RuleEntry>,
) -> String {
    let config = &snapshot.config;
    let mut cases = is_applied("oldObject", config);
    cases.extend([has_own_annotation("oldObject", baseline::KEY), format!("({IS_SCALE})")]);
    if purpose == Purpose::AnnotationUpkeep {
        // An apply after the managed fields were reset.
        cases.extend(is_applied("object", config));
    }
    cases.push(is_always_guarded(snapshot, owners, entries));
    cases.join(" || ")
}

/// A kind that a source lists, a Helm release's record, the opening of a Namespace, and where unmanaged objects are
/// refused, a person's create.
fn is_always_guarded(snapshot: &Snapshot, owners: &Owners, entries: &BTreeSet<RuleEntry>) -> String {
    let config = &snapshot.config;
    let cases = [
        Some(format!(
            r#"(request.operation + " " + request.resource.group + "/" + request.resource.resource) in {}"#,
            list(entries.iter().filter_map(RuleEntry::listed_name))
        )),
        is_helms_own(snapshot, owners),
        config.judges_creates().then(opens_namespace),
        config.unmanaged.rejects().then(|| is_persons_create(&is_trusted(config))),
    ];
    Vec::from_iter(cases.into_iter().flatten()).join(" || ")
}

/// The creates that the guard does not get, so that none is judged twice, and the upkeep of the annotation.
fn may_be_unmanaged(snapshot: &Snapshot, owners: &Owners) -> String {
    let config = &snapshot.config;
    format!(
        "({} && !({})) || {}",
        is_persons_create(&is_trusted(config)),
        is_always_guarded(snapshot, owners, &webhook_rules::wanted(snapshot, Purpose::Writes)),
        needs_annotation_upkeep(config)
    )
}

/// The cases in which `object` may have been applied by an applier, where that is followed.
fn is_applied(object: &str, config: &Config) -> Vec<String> {
    let has_managers = |managers: Vec<&Pattern>| {
        let folded = Pattern::Exact(FOLDED_ENTRIES.into());
        has_entry(object, &format!("({})", is_any("entry.manager", managers.into_iter().chain([&folded]))))
    };
    let release_namespace = format!("{object}.metadata.?annotations[?{}]", quoted(NAMESPACE_MARK));
    let (everywhere, limited): (Vec<_>, Vec<_>) =
        config.appliers.iter().partition(|applier| applier.namespaces().is_none());
    let mut cases = BTreeSet::new();
    if !everywhere.is_empty() {
        cases.insert(has_managers(everywhere.iter().flat_map(|applier| &applier.managers).collect()));
    }
    for applier in limited {
        let namespace = match applier.uses_helm() {
            true => format!("{release_namespace}.orValue({NAMESPACE})"),
            false => NAMESPACE.into(),
        };
        let is_covered = is_covered(&namespace, applier);
        cases.insert(format!("({} && ({is_covered}))", has_managers(applier.managers.iter().collect())));
    }
    // A program that is built on Helm may write under any name.
    for applier in config.appliers.iter().filter(|applier| applier.takes_all_releases()) {
        let is_covered = is_covered(&format!("{release_namespace}.value()"), applier);
        cases.insert(format!("({object} != null && {release_namespace}.hasValue() && ({is_covered}))"));
    }
    Vec::from_iter(cases)
}

/// CEL for "this writes a release's record, or creates a pre-delete hook".
fn is_helms_own(snapshot: &Snapshot, owners: &Owners) -> Option<String> {
    let is_covered = |applier: &Applier| match &applier.owner {
        Some(kind) => is_where_releases_are(owners.local(kind)),
        None => is_covered(NAMESPACE, applier),
    };
    let covered: BTreeSet<_> = appliers_with_records(snapshot).map(is_covered).collect();
    // A collection delete has no name, but an old object.
    let is_record = format!(
        r#"request.resource.group == "" && (oldObject != null ? oldObject : object).metadata.?name.orValue("").startsWith({})"#,
        quoted(RECORD_PREFIX)
    );
    let is_hook = format!(
        r#"oldObject == null && request.resource.group == "batch" && object.metadata.?annotations[?"helm.sh/hook"].orValue("").contains({})"#,
        quoted(PRE_DELETE)
    );
    (!covered.is_empty())
        .then(|| format!("((({is_record}) || ({is_hook})) && ({}))", Vec::from_iter(covered).join(" || ")))
}

/// So that `helm` never waits on us in a namespace that has nothing to do with Flux.
fn is_where_releases_are<'o>(owners: impl Iterator<Item = &'o Owner>) -> String {
    let releases = owners.filter_map(|owner| owner.release.as_ref());
    let namespaces: BTreeSet<_> =
        releases.flat_map(|release| [&release.key.storage_namespace, &release.namespace]).collect();
    match namespaces.len() {
        ..=MAX_NAMESPACES => format!("{NAMESPACE} in {}", list(namespaces.into_iter().cloned())),
        _ => "true".into(),
    }
}

fn is_covered(namespace: &str, applier: &Applier) -> String {
    applier.namespaces().map_or_else(|| "true".into(), |patterns| is_any(namespace, patterns))
}

fn is_own_object(release: &str) -> String {
    let own: Vec<_> = OWN_OBJECTS
        .iter()
        .map(|(group, kind, suffix)| quoted(&format!("{group}/{kind}/{release}{suffix}")))
        .collect();
    // A collection delete has no name.
    format!(
        r#"has(request.name) && (request.kind.group + "/" + request.kind.kind + "/" + request.name) in [{}]"#,
        own.join(", ")
    )
}
