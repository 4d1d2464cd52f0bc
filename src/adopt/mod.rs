//! Turns drift into entries for Kustomize's `patches`, and an unmanaged object into a `manifest`.
//!
//! ```text
//!   git, live, drift ─> wanted: git's tree with the drift in it ─> patch: what Kustomize needs to get there
//! ```
//!
//! For writing into a checkout, it also holds `edits` against a render, and guesses the `candidates` that produce them.

mod candidates;
mod carry;
mod edits;
mod lists;
mod manifest;
mod patch;
mod template;
mod wanted;

use serde::Serialize;

use crate::compare::{Compare, Difference, Next};
use crate::config::{Config, PauseTarget};
use crate::declared::Declaration;
use crate::json::{Json, Object, Path, Side};
use crate::kubernetes::{ObjectRef, Sensitivity, join_api_version};
use crate::pause::{self, Pauses, application_set};
use crate::verdict::scan::Scanned;
pub use candidates::{Candidate, candidates, candidates_by_type, changed_images, split_image};
pub use carry::{carry, override_in};
use edits::Edit;
pub use edits::{Comparison, Edits};
pub use manifest::Manifest;
use patch::Patcher;
pub use template::into_application_set;
use wanted::{Found, Role, Wanted};

/// Stands for the path of what a patch cannot say without repeating a credential.
pub const WHOLE_LIST: &str = "a list that must be replaced whole";

#[derive(Default)]
pub struct Adoption {
    /// Absent for a deleted object.
    pub edits: Option<Edits>,
    pub entries: Vec<Entry>,
    pub left_out: Vec<LeftOut>,
}

#[derive(Debug, Serialize)]
pub struct Entry {
    target: Json<'static>,
    patch: String,
}

#[derive(Debug)]
pub struct LeftOut {
    pub path: String,
    pub why: Why,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Why {
    Pause,
    Bookkeeping,
    Secret,
    Credential,
    NotKnown,
    TooMany,
}

impl Why {
    /// Whether git goes on lacking something that it should have.
    pub fn is_refusal(self) -> bool {
        !matches!(self, Self::Pause | Self::Bookkeeping)
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Self::Pause => "it pauses the applier",
            Self::Bookkeeping => "it is the applier's bookkeeping",
            Self::Secret => "a Secret's values are never printed; change them where you keep your secrets",
            Self::Credential => {
                "the patch would hold a credential, which is never printed; edit it where it is declared"
            }
            Self::NotKnown => {
                "the patch would overwrite a placeholder or an encrypted value; edit it where it is declared"
            }
            Self::TooMany => {
                "more fields have drifted than the limit of 200; adopt again once these are applied"
            }
        }
    }
}

/// The object that patches are for.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub object: ObjectRef<'a>,
    /// Kustomize sets a kustomization's namespace after its patches, so a target names one only if it must.
    pub has_namesake: bool,
}

impl Adoption {
    /// `scanned` is the scan of `live` against `declaration`.
    pub fn of_drift(
        subject: Subject<'_>,
        declaration: &Declaration<'_>,
        live: &Object<'_>,
        scanned: &Scanned,
        config: &Config,
    ) -> Self {
        let (git, schema) = (declaration.tree(), declaration.schema(live.api().1));
        let (pauses, mut left_out) = (pause_paths(subject.object, live, config), Vec::new());
        let applied = declaration.applied();
        let mut edits = Edits {
            object: ObjectRef { version: live.api().1, ..declaration.object }
                .to_name(declaration.is_namespaced),
            live: live.tree.to_static(),
            resource: declaration.resource.cloned(),
            marks: applied.iter().flat_map(|applied| &applied.marks).map(ToString::to_string).collect(),
            steering: applied.map(|applied| applied.applier.steering.clone()).unwrap_or_default(),
            is_exact: false,
            edited: Vec::new(),
            expected: Vec::new(),
        };
        let (mut unmatched, mut found): (Vec<_>, _) =
            (scanned.drift.iter().map(|field| &field.finding).collect(), Vec::new());
        Compare { explain: true, ..Compare::new(schema, &git, &live.tree) }.run(&mut |path, difference| {
            let text = path.to_string();
            let drifted = unmatched
                .iter()
                .position(|finding| finding.path == text && finding.change == difference.change);
            let role = match drifted {
                _ if difference.set_aside.is_some() => Role::Spelling,
                None => {
                    edits.expected.push(text);
                    Role::AsInGit
                }
                Some(position) => {
                    unmatched.remove(position);
                    let is_entry = application_set::is_one(subject.object)
                        && difference.live.is_some_and(application_set::is_only_ours);
                    let why = if pauses.contains(&text) || is_entry {
                        Some(Why::Pause)
                    } else {
                        objection(declaration, path, difference, &live.tree)
                    };
                    match why {
                        Some(Why::Pause | Why::Bookkeeping) => edits.expected.push(text.clone()),
                        _ => edits
                            .edited
                            .push(Edit { is_withheld: why.is_some(), ..edits.edit(&git, path, difference) }),
                    }
                    left_out.extend(why.map(|why| LeftOut { path: text, why }));
                    if why.is_some() { Role::AsInGit } else { Role::Adopted }
                }
            };
            found.push(Found { path: path.clone(), difference: *difference, role });
            Next::Continue
        });
        // What no tree shows is about the record itself.
        left_out.extend(
            unmatched.iter().map(|finding| LeftOut { path: finding.path.clone(), why: Why::Bookkeeping }),
        );
        if scanned.total > scanned.drift.len() {
            left_out.push(LeftOut { path: "the rest".into(), why: Why::TooMany });
        }

        let wanted = Wanted::new(schema, &live.tree).tree(&git, &found);
        let mut patches = Self::of_change(subject, !declaration.is_from_managed_fields(), &git, &wanted);
        left_out.append(&mut patches.left_out);
        Self { edits: Some(edits), entries: patches.entries, left_out }
    }

    /// The entries that make `wanted` of `git`. `is_literal` says that `git` is spelled just as the manifest has it.
    pub fn of_change(subject: Subject<'_>, is_literal: bool, git: &Json<'_>, wanted: &Json<'_>) -> Self {
        let (patch, mut adoption) = (Patcher::run(subject.object, is_literal, git, wanted), Self::default());
        adoption
            .left_out
            .extend(patch.not_known.into_iter().map(|path| LeftOut { path, why: Why::NotKnown }));
        let merge = patch.merge.map(|body| subject.with_header(&body));
        let operations = Some(Json::List(patch.operations)).filter(|list| !list.is_zero());
        for patch in merge.iter().chain(&operations) {
            // A patch may have to repeat a whole list, with values that have not drifted.
            if Sensitivity::Plain.hides_part_of(patch) {
                adoption.left_out.push(LeftOut { path: WHOLE_LIST.into(), why: Why::Credential });
            } else {
                adoption.entries.push(subject.entry(patch));
            }
        }
        adoption
    }

    pub fn of_deletion(subject: Subject<'_>) -> Self {
        let patch = subject.with_header(&Json::Map(vec![("$patch".into(), "delete".into())]));
        Self { entries: vec![subject.entry(&patch)], ..Self::default() }
    }
}

impl Entry {
    pub fn tree(&self) -> Json<'static> {
        let mut tree = Json::Null;
        self.target.members().iter().for_each(|(key, value)| *tree.descend(&["target", key]) = value.clone());
        tree.set(&["patch"], Json::Text(self.patch.clone().into()));
        tree
    }
}

fn objection(
    declaration: &Declaration<'_>,
    path: &Path<'_>,
    difference: &Difference<'_>,
    live: &Json<'_>,
) -> Option<Why> {
    let is_mark = |mark: &&str| ["labels", "annotations"].iter().any(|map| path.is(&["metadata", map, mark]));
    if declaration.applied().is_some_and(|applied| applied.marks.iter().any(is_mark)) {
        return Some(Why::Bookkeeping);
    }
    match Sensitivity::of_object(declaration.object.is_secret()).at(live, path, Side::Live) {
        Sensitivity::SecretValue => Some(Why::Secret),
        sensitivity => {
            difference.live.is_some_and(|value| sensitivity.hides_part_of(value)).then_some(Why::Credential)
        }
    }
}

/// In git, these would keep the applier from ever applying the fix.
fn pause_paths(object: ObjectRef<'_>, live: &Object<'_>, config: &Config) -> Vec<String> {
    let ours = Pauses::recorded_on(live).0.into_iter().filter_map(|pause| pause.in_force(live, config));
    let ours =
        ours.filter(|setting| matches!(setting, pause::Setting::Switch(_))).map(|setting| setting.path());
    let own = pause::switches(config, object.group, object.kind)
        .filter(|switch| switch.of == PauseTarget::Object && switch.is_set_in(&live.tree));
    own.flat_map(|switch| switch.paths()).chain(ours).collect()
}

/// These maps are only ever written out, so their keys are in the order for reading.
impl<'a> Subject<'a> {
    fn with_header(self, body: &Json<'a>) -> Json<'a> {
        let ObjectRef { group, version, kind, name, .. } = self.object;
        let (metadata, rest): (Vec<_>, Vec<_>) =
            body.members().iter().cloned().partition(|(key, _)| key == "metadata");
        let metadata = metadata.iter().flat_map(|(_, metadata)| metadata.members()).cloned();
        let header = [
            ("apiVersion".into(), Json::Text(join_api_version(group, version).into())),
            ("kind".into(), kind.into()),
            (
                "metadata".into(),
                Json::Map([("name".into(), name.into())].into_iter().chain(metadata).collect()),
            ),
        ];
        Json::Map(header.into_iter().chain(rest).collect())
    }

    fn entry(self, patch: &Json<'_>) -> Entry {
        let ObjectRef { group, kind, namespace, name, .. } = self.object;
        let namespace = if self.has_namesake { namespace } else { "" };
        // Kustomize takes each as a regular expression.
        let literal = |text: &str| text.split('-').map(regex_lite::escape).collect::<Vec<_>>().join("-");
        let target = [
            ("group", group.into()),
            ("kind", kind.into()),
            ("namespace", literal(namespace)),
            ("name", literal(name)),
        ];
        let target = target.into_iter().filter(|(_, value): &(_, String)| !value.is_empty());
        Entry {
            target: Json::Map(target.map(|(key, value)| (key.into(), Json::Text(value.into()))).collect()),
            patch: spell(patch),
        }
    }
}

fn spell(patch: &Json<'_>) -> String {
    let last = std::iter::successors(Some(patch), |node| node.children().last()).last();
    // Kustomize trims a patch, and with it the last line break of a block of text.
    let guard =
        if last.and_then(Json::text).is_some_and(|text| text.ends_with('\n')) { "# end\n" } else { "" };
    serde_saphyr::to_string(patch).map_or_else(|_| patch.to_string(), |yaml| yaml + guard)
}
