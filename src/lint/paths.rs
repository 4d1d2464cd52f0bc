//! Checks a rule's pointers, jq expressions and managers against the objects that it selects.

use super::is_same_kind;
use crate::declared::Declaration;
use crate::ignore::{Advice, Jq, Matcher, PathRule, Rule, Segment, fix};
use crate::json::{Item, Json, Path, Step};
use crate::kubernetes::identities::is_interactive;
use crate::text::Pattern;
use crate::text::near_miss;

/// Objects of one kind are much alike, so a sample of them will do.
const SAMPLE: usize = 200;

pub fn check(rule: &Rule, selected: &[Declaration<'_>]) -> Vec<Advice> {
    let kinds = selected.chunk_by(is_same_kind);
    let sample = kinds.flat_map(|subjects| subjects.iter().step_by(subjects.len().div_ceil(SAMPLE)));
    let objects: Vec<_> = sample.map(|subject| (*subject, subject.tree().into_owned())).collect();
    let by_hand = rule.managers.iter().filter(|manager| is_interactive(manager)).map(|manager| {
        let message =
            format!("`{manager}` is how hand edits are recorded, so this rule hides them from scans");
        Advice::warning(
            &rule.place,
            message,
            "name the controller's own field manager, or the paths that it writes",
        )
    });
    rule.paths.iter().filter_map(|path| check_path(rule, path, &objects)).chain(by_hand).collect()
}

fn check_path(rule: &Rule, path: &PathRule, objects: &[(Declaration<'_>, Json<'_>)]) -> Option<Advice> {
    let warn =
        |what: &str, mend: &str| Some(Advice::warning(&path.place, format!("`{}` {what}", path.text), mend));
    let (mut is_declared, mut failure) = (false, None);
    for (subject, tree) in objects {
        let selection = match &path.matcher {
            Matcher::Pointer(pointer) => pointer.select(tree),
            Matcher::Jq(jq) => {
                let (paths, why) = jq.paths(tree, subject.object.is_secret());
                failure = failure.or(why.map(|why| (subject.name(), why)));
                paths
            }
        };
        is_declared |= !selection.is_empty();
        if let Some(what) =
            selection.iter().find_map(|selected| too_much(rule, path, selected, subject.object.kind))
        {
            return warn(
                &format!("hides {what}, as in {}", subject.name()),
                "name the fields that really vary, or the object by `name`",
            );
        }
    }
    if let Some((object, why)) = failure.filter(|_| !is_declared) {
        let mend = match why {
            Jq::OUT_OF_STEPS => "make it go through fewer values",
            _ => "if it goes through a list, add `[]`, as in `.containers[].image`",
        };
        return warn(&format!("fails on {object}: {why}"), mend);
    }
    if let (Matcher::Pointer(pointer), false) = (&path.matcher, is_declared) {
        let trees = objects.iter().map(|(_, tree)| tree).chain(objects.is_empty().then_some(&Json::Null));
        if let Some(fixed) = trees.filter_map(|tree| fix(pointer, tree)).next() {
            return warn(fixed.why, &format!("use {}", fixed.pointer));
        }
    }
    let keys = plain_keys(path)?;
    if let Some((written, meant)) =
        objects.iter().filter(|_| !is_declared).find_map(|(_, tree)| slip(tree, &keys))
    {
        let (message, mend) =
            (format!("`{}` names `{written}` where git has `{meant}`", path.text), format!("use `{meant}`"));
        // Only another letter case is surely a slip: `port` and `ports` are both fields.
        return Some(match written.eq_ignore_ascii_case(meant) {
            true => Advice::warning(&path.place, message, mend),
            false => Advice::note(&path.place, message, mend + ", if that was meant"),
        });
    }
    let mut reasons =
        objects.iter().map(|(subject, tree)| built_in_reason(*subject, tree, &keys, is_declared));
    let reason = reasons.next().flatten().filter(|_| reasons.all(|reason| reason.is_some()))?;
    Some(Advice::note(
        &path.place,
        format!("`{}` is not needed here: {reason}", path.text),
        "it can go, unless it is meant to allow hand edits",
    ))
}

/// The first of `keys` that is not in `node`, and the key there that it is nearly.
fn slip<'a>(node: &'a Json<'a>, keys: &'a [String]) -> Option<(&'a str, &'a str)> {
    let (key, rest) = keys.split_first()?;
    match node.get(key) {
        _ if key == "*" => node.children().find_map(|child| slip(child, rest)),
        Some(child) => slip(child, rest),
        None => {
            let meant = near_miss(key, node.members().iter().map(|(name, _)| name.as_ref()))?;
            (strsim::osa_distance(&key.to_lowercase(), &meant.to_lowercase()) <= 1).then_some((key, meant))
        }
    }
}

/// What a selected path hides, if that is far more than a rule usually means to.
fn too_much(rule: &Rule, path: &PathRule, selected: &[Segment], kind: &str) -> Option<String> {
    let names: Vec<_> =
        selected.iter().map(|step| if let Segment::Key(key) = step { key.as_str() } else { "*" }).collect();
    let every_object = matches!(rule.selector.name, Pattern::Any)
        && rule.selector.labels.is_empty()
        && rule.selector.annotations.is_empty();
    let every_key = plain_keys(path).is_some_and(|keys| keys.last().is_some_and(|key| key == "*"));
    let says_so = matches!(&path.matcher, Matcher::Pointer(pointer) if pointer.is_whole_object());
    match names.as_slice() {
        [] if says_so => (every_object
            && matches!(
                (&rule.selector.kind, &rule.selector.group, &rule.selector.namespace),
                (Pattern::Any, Pattern::Any, Pattern::Any)
            ))
        .then(|| "every object".into()),
        [] => Some("the whole object".into()),
        ["spec"] => Some("the whole spec".into()),
        ["spec", .., "template"] | ["spec", .., "template", "spec"] => Some("the whole template".into()),
        [.., "containers" | "initContainers"] => Some("all containers".into()),
        [.., "containers" | "initContainers", "*"] => Some("a whole container".into()),
        ["data"] if every_object => Some(format!("all data of every {kind}")),
        ["data", _] if every_object && every_key => Some(format!("all data of every {kind}")),
        _ => None,
    }
}

/// The keys of a pointer, or of jq that is no more than one, with `*` for any index.
fn plain_keys(path: &PathRule) -> Option<Vec<String>> {
    let name = |segment: String| if segment.parse::<usize>().is_ok() { "*".into() } else { segment };
    match &path.matcher {
        Matcher::Pointer(pointer) => {
            Some(pointer.segments.iter().map(ToString::to_string).map(name).collect())
        }
        Matcher::Jq(jq) => jq.stem.plain_keys(),
    }
}

fn built_in_reason(
    subject: Declaration<'_>,
    tree: &Json<'_>,
    keys: &[String],
    is_declared: bool,
) -> Option<&'static str> {
    let item = Step::Item(Item::ANY);
    let steps: Vec<_> = keys.iter().map(|key| if key == "*" { item } else { Step::Key(key) }).collect();
    let schema = subject.schema(subject.object.version);
    let mut around = (1..=steps.len()).map(|depth| Path(steps[..depth].into()));
    if around.any(|path| schema.field(&path).never(&path, tree).is_some()) {
        return Some("the field is built in as never drift");
    }
    let field = schema.field(&Path(steps));
    let is_blank = || blank_everywhere(tree, keys);
    match (
        field.open || field.appends.is_some(),
        field.default.is_some() || field.derived.is_some() || field.allocated,
    ) {
        (true, _) if !is_declared || is_blank() => {
            Some("it is built in that the cluster may fill this field")
        }
        (_, true) if !is_declared => {
            Some("git does not declare the field, and the server's default is never drift")
        }
        _ => None,
    }
}

fn blank_everywhere(node: &Json<'_>, keys: &[String]) -> bool {
    match keys.split_first() {
        None => matches!(node.text(), Some("" | "Cg==")) || *node == Json::Null,
        Some((key, rest)) if key == "*" => node.children().all(|child| blank_everywhere(child, rest)),
        Some((key, rest)) => node.get(key).is_none_or(|child| blank_everywhere(child, rest)),
    }
}
