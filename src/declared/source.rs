//! What one listed source declares, and what in it is left out.

mod caveat;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use super::Declared;
use crate::config::SourceConfig;
use crate::hash::digest;
use crate::ignore::Advice;
use crate::text::{Place, Problem};
pub use caveat::{Caveat, CaveatKind};

#[derive(Debug, Clone)]
pub struct Source {
    pub config: Arc<SourceConfig>,
    /// A commit, or for a local folder [`Contents::digest`]. Empty until the source has loaded.
    pub revision: Arc<str>,
    /// Absent until the source has loaded. Revisions that declare the same share one.
    pub contents: Option<Arc<Contents>>,
}

#[derive(Debug, Default)]
pub struct Contents {
    pub objects: Vec<Arc<Declared>>,
    pub skipped: Vec<Skipped>,
    pub broken: Vec<Problem>,
    pub caveats: Vec<Caveat>,
    /// When objects, by fingerprint, arrived with a later commit than the first one loaded.
    pub arrivals: HashMap<u64, Instant>,
}

/// Something in git that is not declared, though it may look so.
#[derive(Debug, Clone, PartialEq)]
pub struct Skipped {
    pub place: Place,
    pub what: String,
    pub reason: SkipReason,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SkipReason {
    Hook,
    Unnamed,
    OptedOut,
    NestedPackage,
    Symlink,
    Submodule,
    Jsonnet,
    SourceIgnored,
    Overridden,
    Unknowable(crate::compare::Unknowable),
}

impl Skipped {
    /// An object with a random name is another one in each render.
    fn is_like(&self, other: &Self) -> bool {
        (&self.place, self.reason) == (&other.place, other.reason)
            && (self.what == other.what
                || matches!(self.reason, SkipReason::Hook | SkipReason::Unknowable(_)))
    }
}

impl SkipReason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Hook => "hook",
            Self::Unnamed => "unnamed",
            Self::OptedOut => "opted-out",
            Self::NestedPackage => "nested-package",
            Self::Symlink => "symlink",
            Self::Submodule => "submodule",
            Self::Jsonnet => "jsonnet",
            Self::SourceIgnored => "sourceignore",
            Self::Overridden => "override",
            Self::Unknowable(why) => why.name(),
        }
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Self::Hook => "a hook or test, which comes and goes",
            Self::Unnamed => "has no name to be found by",
            Self::OptedOut => "marked as not applied or not reconciled",
            Self::NestedPackage => {
                "a chart or kustomization below plain manifests; give it a source of its own"
            }
            Self::Symlink => "a symlink that leads to no file inside the source",
            Self::Submodule => "a git submodule; give its repository a source of its own",
            Self::Jsonnet => "Jsonnet, which is not evaluated",
            Self::SourceIgnored => "kept from Flux by a .sourceignore",
            Self::Overridden => "an .argocd-source file may change it in a way that we cannot follow",
            Self::Unknowable(why) => why.reason(),
        }
    }
}

impl Source {
    pub fn not_loaded(config: Arc<SourceConfig>) -> Self {
        Self { config, revision: "".into(), contents: None }
    }

    #[cfg(any(test, fuzzing))]
    pub fn loaded(config: Arc<SourceConfig>, revision: &str, objects: Vec<Arc<Declared>>) -> Self {
        let contents = Contents { objects, ..Contents::default() };
        Self { config, revision: revision.into(), contents: Some(contents.into()) }
    }

    /// When a commit brought this form of the object, unless the first load did.
    pub fn arrival(&self, object: &Declared) -> Option<Instant> {
        self.contents.as_ref()?.arrivals.get(&object.fingerprint).copied()
    }

    /// What `lint`, `diff` and the log tell the source's owner.
    pub fn advice(&self) -> Vec<Advice> {
        self.caveats().map(|caveat| caveat.advice(self.name())).collect()
    }

    pub fn caveats(&self) -> impl Iterator<Item = Caveat> {
        let skipped = self.contents.iter().flat_map(|contents| &contents.skipped).filter_map(|skipped| {
            let kind = match skipped.reason {
                SkipReason::Jsonnet => CaveatKind::Jsonnet,
                SkipReason::NestedPackage => CaveatKind::NestedPackage,
                SkipReason::Submodule => CaveatKind::Submodule,
                _ => return None,
            };
            Some(Caveat::new(kind, skipped.place.clone(), &skipped.what))
        });
        let own = self.contents.iter().flat_map(|contents| &contents.caveats);
        let is_explained = own.clone().any(|caveat| caveat.kind == CaveatKind::PathRemoved);
        let empty = self.declares_nothing() && !is_explained;
        own.cloned()
            .chain(skipped)
            .chain(empty.then(|| Caveat::new(CaveatKind::Empty, self.config.origin.place(), "")))
    }

    /// Whether it has loaded, and holds no object. Such a source is never in sync.
    pub fn declares_nothing(&self) -> bool {
        self.contents.as_ref().is_some_and(|contents| contents.objects.is_empty())
    }

    pub fn name(&self) -> &str {
        &self.config.name
    }

    pub fn revision(&self) -> &str {
        &self.revision
    }

    pub fn short_revision(&self) -> &str {
        self.revision().get(..7).unwrap_or_default()
    }

    pub fn shares_contents_with(&self, other: &Self) -> bool {
        self.contents.as_ref().map(Arc::as_ptr) == other.contents.as_ref().map(Arc::as_ptr)
    }

    /// Whether it has loaded, and with no file left out as broken.
    pub fn is_complete(&self) -> bool {
        self.contents.as_ref().is_some_and(|contents| contents.broken.is_empty())
    }
}

impl Contents {
    pub fn says_the_same_as(&self, other: &Self) -> bool {
        let same =
            |(one, other): (&Arc<Declared>, &Arc<Declared>)| Arc::ptr_eq(one, other) || one.is_copy_of(other);
        (&self.broken, &self.caveats, self.skipped.len())
            == (&other.broken, &other.caveats, other.skipped.len())
            && self.skipped.iter().zip(&other.skipped).all(|(one, other)| one.is_like(other))
            && self.objects.len() == other.objects.len()
            && self.objects.iter().zip(&other.objects).all(same)
    }

    /// The SHA-256 of a line for each object: its file, a space and its JSON.
    pub fn digest(&self) -> String {
        digest(self.objects.iter().map(|object| format!("{} {}\n", object.file, object.tree())))
    }

    /// All that is not looked at: whole objects, then single values.
    pub fn not_compared(&self) -> impl Iterator<Item = Skipped> {
        let values = self.objects.iter().flat_map(|object| {
            object.unknowable().into_iter().map(|(path, line, why)| Skipped {
                place: Place::new(&object.file, line),
                what: format!("{} {} {path}", object.kind, object.name),
                reason: SkipReason::Unknowable(why),
            })
        });
        self.skipped.iter().cloned().chain(values)
    }
}
