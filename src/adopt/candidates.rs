//! Guesses which inputs, such as a chart's values, produce the fields that have been edited. Only a render can tell
//! whether a guess is right.

use std::cmp::Reverse;

use super::carry;
use crate::json::{Json, align};

/// For each field that differs, or that holds one that does.
const MAX_PER_FIELD: usize = 12;
const MAX_PER_PART: usize = 4;
const MAX_BY_TYPE: usize = 40;

/// The keys and list indexes that lead to a value.
pub type Keys = Vec<String>;

/// New values for some inputs.
#[derive(Debug, Clone, PartialEq)]
pub struct Candidate(pub Vec<(Keys, Json<'static>)>);

/// A value of the rendered object that should be another. Null stands for none.
struct Field<'j> {
    /// The keys on the way, and the names of the list entries.
    trail: Vec<&'j str>,
    before: &'j Json<'j>,
    after: &'j Json<'j>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likelihood {
    /// By both its name and its value.
    Both,
    ByValue,
    ByName,
    PartOfValue,
}

impl Candidate {
    pub fn applied_to(&self, inputs: &Json<'static>) -> Json<'static> {
        let mut result = inputs.clone();
        self.0.iter().for_each(|(keys, value)| *result.descend(keys) = value.clone());
        result
    }
}

/// The likeliest first. Those for a single field come before those for what holds it.
pub fn candidates(inputs: &Json<'static>, rendered: &Json<'_>, wanted: &Json<'_>) -> Vec<Candidate> {
    let (mut nodes, mut fields, mut all) = (Vec::new(), Vec::new(), Vec::new());
    collect_nodes(inputs, &mut Vec::new(), &mut nodes);
    let name = rendered.text_at(&["metadata", "name"]).unwrap_or_default();
    collect_fields(rendered, wanted, &mut vec![name], &mut fields);
    for field in &fields {
        let found = match field.image_parts() {
            Some(parts) => {
                let mut joined = vec![Candidate(Vec::new())];
                for part in parts.iter().filter(|part| part.before != part.after) {
                    let guesses = part.guesses(&nodes);
                    let with = |first: &Candidate| {
                        Vec::from_iter(
                            guesses
                                .iter()
                                .take(MAX_PER_PART)
                                .map(|next| Candidate([&first.0[..], &next.0].concat())),
                        )
                    };
                    joined = joined.iter().flat_map(with).collect();
                }
                [joined, field.guesses(&nodes)].concat()
            }
            None => field.guesses(&nodes),
        };
        for candidate in found {
            if !all.contains(&candidate) {
                all.push(candidate);
            }
        }
    }
    all
}

/// For when no name or value gives a hint, as `extraVars` gives none of `env`: each empty list or map, with what has
/// been added to a field of that type. The outermost come first.
pub fn candidates_by_type(inputs: &Json<'static>, rendered: &Json<'_>, wanted: &Json<'_>) -> Vec<Candidate> {
    let (mut nodes, mut fields, mut all) = (Vec::new(), Vec::new(), Vec::new());
    collect_nodes(inputs, &mut Vec::new(), &mut nodes);
    nodes.retain(|(_, input)| !input.is_scalar() && input.is_zero());
    nodes.sort_by_key(|(keys, _)| keys.len());
    collect_fields(rendered, wanted, &mut vec![""], &mut fields);
    for Field { before, after, .. } in fields {
        let has_new_key = after.members().iter().any(|(key, _)| before.get(key).is_none());
        let has_grown = (has_new_key && after.children().all(Json::is_scalar))
            || after.entries().len() > before.entries().len();
        let alike = nodes.iter().filter(|(_, input)| has_grown && is_list(input) == is_list(after));
        all.extend(
            alike
                .take(MAX_BY_TYPE)
                .map(|(keys, input)| Candidate(vec![(keys.clone(), carry(before, after, input))])),
        );
    }
    all
}

fn collect_nodes<'j>(node: &'j Json<'static>, keys: &mut Keys, all: &mut Vec<(Keys, &'j Json<'static>)>) {
    let entries = node.entries().iter().enumerate().map(|(index, entry)| (index.to_string(), entry));
    for (key, child) in entries.chain(node.members().iter().map(|(key, member)| (key.to_string(), member))) {
        keys.push(key);
        all.push((keys.clone(), child));
        collect_nodes(child, keys, all);
        keys.pop();
    }
}

fn collect_fields<'j>(
    before: &'j Json<'j>,
    after: &'j Json<'j>,
    trail: &mut Vec<&'j str>,
    all: &mut Vec<Field<'j>>,
) {
    if before == after {
        return;
    }
    let added = after.members().iter().filter(|(key, _)| before.get(key).is_none());
    let members =
        before.members().iter().chain(added).map(|(key, _)| (Some(&**key), before.get(key), after.get(key)));
    let entries = align(before.entries(), after.entries()).into_iter().filter_map(|(old, new)| {
        let (old, new) = (&before.entries()[old?], &after.entries()[new?]);
        Some((old.text_at(&["name"]), Some(old), Some(new)))
    });
    for (key, old, new) in members.chain(entries) {
        // An env variable goes by its name.
        let (depth, key) = (trail.len(), key.filter(|key| *key != "value"));
        trail.extend(key);
        collect_fields(old.unwrap_or(&Json::Null), new.unwrap_or(&Json::Null), trail, all);
        trail.truncate(depth);
    }
    all.extend((trail.len() > 1).then(|| Field { trail: trail.clone(), before, after }));
}

/// An owned part of a [`Field`].
struct Part {
    key: &'static str,
    trail: Vec<String>,
    before: Json<'static>,
    after: Json<'static>,
}

impl Part {
    fn guesses(&self, nodes: &[(Keys, &Json<'static>)]) -> Vec<Candidate> {
        let trail = self.trail.iter().map(String::as_str).chain([self.key]).collect();
        Field { trail, before: &self.before, after: &self.after }.guesses(nodes)
    }
}

impl Field<'_> {
    /// Charts and kustomizations take an image's repository, tag and digest apart.
    fn image_parts(&self) -> Option<[Part; 3]> {
        (self.trail.last() == Some(&"image")).then_some(())?;
        let (before, after) = (split_image(self.before.text()?), split_image(self.after.text()?));
        Some(std::array::from_fn(|index| Part {
            key: ["repository", "tag", "digest"][index],
            trail: self.trail.iter().map(ToString::to_string).collect(),
            before: Json::from(before[index]).to_static(),
            after: Json::from(after[index]).to_static(),
        }))
    }

    fn guesses(&self, nodes: &[(Keys, &Json<'static>)]) -> Vec<Candidate> {
        let mut found = Vec::new();
        for (keys, input) in nodes {
            let is_named = keys.last().zip(self.trail.last()).is_some_and(|(key, own)| resembles(key, own));
            let shared = keys.iter().filter(|key| self.trail.iter().any(|own| resembles(key, own))).count();
            for (likelihood, value) in
                self.values_for(input, is_named).into_iter().filter(|(_, value)| value != *input)
            {
                found.push((
                    (likelihood, Reverse(shared), keys.len()),
                    Candidate(vec![(keys.clone(), value)]),
                ));
            }
        }
        found.sort_by_key(|(rank, _)| *rank);
        found.into_iter().map(|(_, candidate)| candidate).take(MAX_PER_FIELD).collect()
    }

    /// What `input` would have to be, if it produces this field.
    fn values_for(&self, input: &Json<'_>, is_named: bool) -> Vec<(Likelihood, Json<'static>)> {
        let Self { before, after, .. } = *self;
        let by_value = if is_named { Likelihood::Both } else { Likelihood::ByValue };
        if before.is_scalar() && after.is_scalar() {
            let found = match (input.spelling(), before.spelling()) {
                (Some(own), Some(old)) if own == old => Some((by_value, typed_like(input, after))),
                _ if is_named && input.is_zero() => Some((Likelihood::ByName, after.to_static())),
                (Some(own), Some(old)) => after.spelling().and_then(|new| {
                    let value = Json::Text(with_part_replaced(&own, &old, &new)?.into());
                    Some((
                        if is_named { Likelihood::ByValue } else { Likelihood::PartOfValue },
                        typed_like(input, &value),
                    ))
                }),
                _ => None,
            };
            return found.into_iter().collect();
        }
        let is_in_field = match input {
            Json::List(entries) => entries.iter().any(|entry| before.entries().contains(entry)),
            _ => !input.is_zero() && !input.is_scalar() && before.contains(input),
        };
        if !is_in_field && !(is_named && (!input.is_scalar() || *input == Json::Null)) {
            return Vec::new();
        }
        let emptied =
            if matches!(before, Json::List(_)) { Json::List(Vec::new()) } else { Json::Map(Vec::new()) };
        let after = if *after == Json::Null { &emptied } else { after };
        let as_is =
            (*input == Json::Null || is_list(input) == is_list(after)).then(|| carry(before, after, input));
        // Many charts take `env` as a map.
        let as_map =
            (is_list(after) && !is_list(input)).then(|| carry(&by_name(before), &by_name(after), input));
        let likelihood = if is_in_field { by_value } else { Likelihood::ByName };
        as_is.into_iter().chain(as_map).map(|value| (likelihood, value)).collect()
    }
}

fn is_list(value: &Json<'_>) -> bool {
    matches!(value, Json::List(_))
}

fn by_name<'j>(list: &Json<'j>) -> Json<'j> {
    let mut map = Json::Map(Vec::new());
    for entry in list.entries() {
        if let Some((Json::Text(name), value)) = entry.get("name").zip(entry.get("value")) {
            *map.member(name.clone()) = value.clone();
        }
    }
    map
}

/// Each container's image that differs, before and after.
pub fn changed_images(rendered: &Json<'_>, wanted: &Json<'_>) -> Vec<[String; 2]> {
    let mut fields = Vec::new();
    collect_fields(rendered, wanted, &mut vec![""], &mut fields);
    let images = fields.iter().filter(|field| field.trail.last() == Some(&"image"));
    images.filter_map(|field| Some([field.before.text()?.into(), field.after.text()?.into()])).collect()
}

/// The repository, the tag and the digest. One that it lacks is empty.
pub fn split_image(image: &str) -> [&str; 3] {
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    let (repository, tag) = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((name, ""));
    [repository, tag, digest]
}

/// The new `input`, where it is part of a field that goes from `old` to `new`, or has that field as a part.
fn with_part_replaced(input: &str, old: &str, new: &str) -> Option<String> {
    (!input.is_empty() && !old.is_empty()).then_some(())?;
    let as_part = old.match_indices(input).find_map(|(start, _)| {
        new.strip_prefix(&old[..start])?.strip_suffix(&old[start + input.len()..]).map(String::from)
    });
    as_part.or_else(|| (input.matches(old).count() == 1).then(|| input.replace(old, new)))
}

/// A template's `quote` makes text of a number, and its absence a number of text.
fn typed_like(input: &Json<'_>, value: &Json<'_>) -> Json<'static> {
    let Some(text) = value.spelling() else { return Json::Null };
    let is_alike = |parsed: &Json<'_>| {
        std::mem::discriminant(parsed) == std::mem::discriminant(input) && parsed.to_string() == text
    };
    match input {
        Json::Text(_) => Json::from(&*text).to_static(),
        _ => Json::parse(&text).ok().filter(is_alike).as_ref().unwrap_or(value).to_static(),
    }
}

/// As `replicaCount` resembles `replicas`, and `logLevel` does `LOG_LEVEL`.
fn resembles(input: &str, field: &str) -> bool {
    let [input, field] = [input, field].map(|key| {
        key.to_lowercase()
            .replace(|letter: char| !letter.is_alphanumeric(), "")
            .trim_end_matches('s')
            .to_owned()
    });
    let is_in = |part: &str, whole: &str| part.len() > 2 && whole.contains(part);
    input == field
        || is_in(&field, &input)
        || is_in(&input, &field)
        || (field == "container" && input.contains("sidecar"))
}
