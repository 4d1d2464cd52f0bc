//! An object's hand edits, held against a render of the files that declare it.

use crate::compare::{Ambiguity, Compare, Difference, Next, Unknowable};
use crate::json::{Json, Path, Side, Step, rest_below};
use crate::kubernetes::{KindSchema, ObjectName, Resource};

use super::wanted::{Found, Role, Wanted};

/// What [`spelled_out`] begins its texts with. No manifest holds it.
const EMPTY: &str = "\0empty ";

#[derive(Clone)]
pub struct Edits {
    pub object: ObjectName,
    pub(super) live: Json<'static>,
    pub(super) resource: Option<Resource>,
    /// The applier's labels and annotations.
    pub(super) marks: Vec<String>,
    pub(super) steering: Vec<String>,
    /// A null or an empty value differs from none, as it does in a chart's values.
    pub(super) is_exact: bool,
    pub(super) edited: Vec<Edit>,
    /// The paths at which the cluster differs from the last apply for other reasons, such as an autoscaler.
    pub(super) expected: Vec<String>,
}

#[derive(Clone)]
pub(super) struct Edit {
    pub path: String,
    pub region: String,
    /// An apply that lacks it leaves it alone.
    pub is_addition: bool,
    /// It is a Secret's value or a credential, which is never written.
    pub is_withheld: bool,
}

/// How a render differs from the cluster.
#[derive(Default)]
pub struct Comparison {
    /// The edits that it does not have.
    pub lacks: Vec<Gap>,
    /// Edited fields whose value the render does not tell.
    pub unknown: Vec<(String, Unknowable)>,
    /// Fields that nobody has edited, and that would be applied differently.
    pub mismatches: Vec<String>,
    rest: Vec<Gap>,
}

#[derive(Clone)]
pub struct Gap {
    pub path: String,
    pub is_addition: bool,
    /// Its region and the fingerprints of both values, which other edits of the same list do not change.
    identity: (String, [Option<u64>; 2]),
}

/// `path` as far as it is the same in each version of the object: an index changes with the entries before it.
fn region(path: &Path<'_>) -> String {
    let is_stable = |step: &&Step<'_>| !matches!(step, Step::Item(item) if item.identity().next().is_none());
    Path(path.0.iter().take_while(is_stable).copied().collect()).to_string()
}

impl Edits {
    /// Those that make `after` of `before`.
    pub fn between(object: ObjectName, before: &Json<'_>, after: &Json<'_>) -> Self {
        let (live, none) = (spelled_out(after), Vec::new);
        let mut edits = Self {
            object,
            live,
            resource: None,
            marks: none(),
            steering: none(),
            is_exact: true,
            edited: Vec::new(),
            expected: none(),
        };
        let (before, mut edited) = (spelled_out(before), Vec::new());
        Compare::new(edits.schema(&[]), &before, &edits.live).run(&mut |path, difference| {
            edited.push(edits.edit(&before, path, difference));
            Next::Continue
        });
        edits.edited = edited;
        edits
    }

    /// Without those that are never written.
    pub fn writable(mut self) -> Self {
        let withheld = self.edited.extract_if(.., |edit| edit.is_withheld);
        self.expected.extend(withheld.map(|edit| edit.path));
        self
    }

    /// Each edited path, and whether it is an addition.
    pub fn paths(&self) -> impl Iterator<Item = (&str, bool)> {
        self.edited.iter().map(|edit| (&*edit.path, edit.is_addition))
    }

    fn schema<'s>(&'s self, marks: &'s [&'s str]) -> KindSchema<'s> {
        let ObjectName { group, version, kind, .. } = &self.object;
        KindSchema::new(group, version, kind, self.resource.as_ref()).with_applier(marks, &self.steering)
    }

    pub(super) fn edit(&self, git: &Json<'_>, path: &Path<'_>, difference: &Difference<'_>) -> Edit {
        // An apply replaces a list whole, unless the server or kubectl knows how to merge it.
        let is_built_in = Resource::builtin(&self.object.group, &self.object.kind).is_some();
        let (mut node, mut is_replaced) = (git, false);
        for step in &path.0 {
            is_replaced |=
                matches!(step, Step::Item(item) if !node.is_zero() && (item.keys.is_empty() || !is_built_in));
            node = step.follow(node, Side::Git).unwrap_or(&Json::Null);
        }
        let is_addition = !difference.contradicts_git && !is_replaced;
        Edit { path: path.to_string(), region: region(path), is_addition, is_withheld: false }
    }

    fn as_compared(&self, rendered: &Json<'_>) -> Json<'static> {
        if self.is_exact { spelled_out(rendered) } else { rendered.to_static() }
    }

    fn is_edited(&self, path: &Path<'_>, difference: &Difference<'_>) -> bool {
        let (text, region) = (path.to_string(), region(path));
        let overlaps =
            |edit: &Edit| rest_below(&region, &edit.region).or(rest_below(&edit.region, &region)).is_some();
        match difference.ambiguity {
            Some(Ambiguity::ServerAllocated) => self.edited.iter().any(|edit| edit.path == text),
            _ => !self.expected.contains(&text) && self.edited.iter().any(overlaps),
        }
    }

    pub fn compare(&self, rendered: &Json<'_>) -> Comparison {
        let (marks, mut comparison) =
            (Vec::from_iter(self.marks.iter().map(String::as_str)), Comparison::default());
        // A marker equals anything, so it is spoiled to show where it stands.
        let mut spoiled = self.as_compared(rendered);
        each_leaf(&mut spoiled, &|leaf| {
            if Unknowable::of(leaf).is_some() {
                *leaf = Json::Unknown;
            }
        });
        Compare::new(self.schema(&marks), &spoiled, &self.live).run(&mut |path, difference| {
            let gap = Gap::new(self.edit(rendered, path, difference), difference);
            match (marker_on(rendered, path), self.is_edited(path, difference)) {
                (Some(why), true) => comparison.unknown.push((gap.path, why)),
                (Some(_), false) => {}
                (None, true) => comparison.lacks.push(gap),
                (None, false) if difference.may_be_default || difference.ambiguity.is_some() => {}
                (None, false) => {
                    // An applier adds labels and annotations of its own.
                    let is_mark = |mark: &&str| path.keys().next_back() == Some(mark);
                    let is_appliers = path.keys().next() == Some("metadata")
                        && (gap.is_addition || marks.iter().any(is_mark));
                    let is_mismatch = !is_appliers && !self.expected.contains(&gap.path);
                    comparison.mismatches.extend(is_mismatch.then(|| gap.path.clone()));
                    comparison.rest.push(gap);
                }
            }
            Next::Continue
        });
        comparison
    }

    /// `rendered` with all the edits, or with `only` the one at that path.
    pub fn applied_to(&self, rendered: &Json<'_>, only: Option<&str>) -> Json<'static> {
        let wanted = self.applied_once(rendered, only);
        // An edit can turn a default into a difference, as a new `port` does the `targetPort` that was the same.
        if only.is_none() { self.applied_once(&wanted, None) } else { wanted }
    }

    fn applied_once(&self, rendered: &Json<'_>, only: Option<&str>) -> Json<'static> {
        let (marks, mut found) = (Vec::from_iter(self.marks.iter().map(String::as_str)), Vec::new());
        let (schema, rendered) = (self.schema(&marks), &self.as_compared(rendered));
        Compare { explain: true, ..Compare::new(schema, rendered, &self.live) }.run(
            &mut |path, difference| {
                let role = match self.is_edited(path, difference)
                    && only.is_none_or(|only| only == path.to_string())
                {
                    _ if difference.set_aside.is_some() => Role::Spelling,
                    true => Role::Adopted,
                    false => Role::AsInGit,
                };
                found.push(Found { path: path.clone(), difference: *difference, role });
                Next::Continue
            },
        );
        let mut wanted = Wanted::new(schema, &self.live).tree(rendered, &found).to_static();
        each_leaf(&mut wanted, &|leaf| {
            if let Some(empty) = leaf.text().and_then(|text| Json::parse(text.strip_prefix(EMPTY)?).ok()) {
                *leaf = empty.to_static();
            }
        });
        wanted
    }
}

impl Gap {
    fn new(Edit { path, region, is_addition, .. }: Edit, difference: &Difference<'_>) -> Self {
        let values = [difference.declared, difference.live].map(|value| value.map(Json::fingerprint));
        Self { path, is_addition, identity: (region, values) }
    }

    fn is_among(&self, gaps: &[Self]) -> bool {
        gaps.iter().any(|gap| gap.identity == self.identity)
    }
}

impl Comparison {
    /// A field that has changed since `before`, and not to its edited value.
    pub fn side_effect<'c>(&'c self, before: &'c Self) -> Option<&'c str> {
        let new = |now: &'c [Gap], earlier: &[Gap]| now.iter().find(|gap| !gap.is_among(earlier));
        let changed = new(&self.rest, &before.rest)
            .or(new(&before.rest, &self.rest))
            .or(new(&self.lacks, &before.lacks));
        changed.map(|gap| &*gap.path).or(self.unknown.first().map(|(path, _)| &**path))
    }
}

/// Visits each value that holds no others.
fn each_leaf(value: &mut Json<'static>, visit: &impl Fn(&mut Json<'static>)) {
    match value {
        Json::Map(members) if !members.is_empty() => {
            members.iter_mut().for_each(|(_, member)| each_leaf(member, visit))
        }
        Json::List(entries) if !entries.is_empty() => {
            entries.iter_mut().for_each(|entry| each_leaf(entry, visit))
        }
        leaf => visit(leaf),
    }
}

/// With text in place of each null, `{}` and `[]`, which a comparison would take for nothing.
fn spelled_out(tree: &Json<'_>) -> Json<'static> {
    let mut tree = tree.to_static();
    each_leaf(&mut tree, &|leaf| {
        if leaf.spelling().is_none() {
            *leaf = Json::Text(format!("{EMPTY}{leaf}").into());
        }
    });
    tree
}

/// The marker at `path`, on the way to it, or in what it leads to.
fn marker_on(rendered: &Json<'_>, path: &Path<'_>) -> Option<Unknowable> {
    fn within(value: &Json<'_>) -> Option<Unknowable> {
        Unknowable::of(value).or_else(|| value.children().find_map(within))
    }
    let mut node = rendered;
    for step in &path.0 {
        node = match step.follow(node, Side::Git) {
            Some(child) => child,
            None => return Unknowable::of(node),
        };
    }
    within(node)
}
