//! One declaration of one object, whatever it comes from. All judging goes by this.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Applied, Declared, Provenance, Source};
use crate::config::Config;
use crate::ignore::Rule;
use crate::json::{Json, Path};
use crate::kubernetes::{KindSchema, ObjectName, ObjectRef, Resource};
use crate::text::Place;

#[derive(Clone, Copy)]
pub struct Declaration<'a> {
    /// In the API version that it is declared in.
    pub object: ObjectRef<'a>,
    pub is_namespaced: bool,
    pub resource: Option<&'a Resource>,
    pub basis: Basis<'a>,
}

#[derive(Clone, Copy)]
pub enum Basis<'a> {
    Listed(&'a Source, &'a Declared),
    /// With the baseline's fields, which is null where the object itself is not at hand.
    Applied(&'a Applied<'a>, &'a Json<'a>),
}

impl<'a> Declaration<'a> {
    pub fn schema(&self, version: &str) -> KindSchema<'a> {
        let schema = KindSchema::new(self.object.group, version, self.object.kind, self.resource);
        self.applied()
            .map_or(schema, |applied| schema.with_applier(&applied.marks, &applied.applier.steering))
    }

    pub fn is_from_managed_fields(&self) -> bool {
        self.applied().is_some_and(|applied| applied.from_managed_fields)
    }

    /// Its own rules, then those for every object.
    pub fn rules(&self, config: &'a Config) -> impl Iterator<Item = &'a Arc<Rule>> + Clone + use<'a> {
        let own = self
            .source()
            .map(|source| &source.config.rules)
            .into_iter()
            .chain(self.applied().into_iter().flat_map(Applied::rule_sets));
        own.chain([&config.rules]).flat_map(|set| &set.rules)
    }

    /// What git has. A listed object's is read anew each time.
    pub fn tree(&self) -> Cow<'a, Json<'a>> {
        match self.basis {
            Basis::Listed(_, object) => Cow::Owned(object.tree()),
            Basis::Applied(_, tree) => Cow::Borrowed(tree),
        }
    }

    /// An inventory gives only names.
    pub fn has_content(&self) -> bool {
        !matches!(self.basis, Basis::Applied(_, Json::Null))
    }

    pub fn applied(&self) -> Option<&'a Applied<'a>> {
        match self.basis {
            Basis::Listed(..) => None,
            Basis::Applied(applied, _) => Some(applied),
        }
    }

    pub fn source(&self) -> Option<&'a Source> {
        match self.basis {
            Basis::Listed(source, _) => Some(source),
            Basis::Applied(..) => None,
        }
    }

    pub fn name(&self) -> ObjectName {
        self.object.to_name(self.is_namespaced)
    }

    /// The namespace that it is in, or is. A listed kind whose scope is not known is taken to have one.
    pub fn namespace(&self) -> Option<&'a str> {
        let has_one = self.is_namespaced || (self.resource.is_none() && self.source().is_some());
        (has_one || self.object.is_namespace()).then(|| self.object.home())
    }

    /// All that its source or owner goes by.
    pub fn source_names(&self) -> Vec<String> {
        self.provenance().names().map(Into::into).collect()
    }

    pub fn provenance(&self) -> Provenance {
        match self.basis {
            Basis::Listed(source, object) => Provenance {
                source: source.name().into(),
                revision: source.revision().into(),
                place: Some(object.place()),
                applied: None,
            },
            Basis::Applied(applied, _) => applied.provenance(),
        }
    }

    /// Where `path` is in git, if we have read the file. `tree` is [`Self::tree`].
    pub fn place_of(&self, tree: &Json<'_>, path: &Path<'_>) -> Option<Place> {
        match self.basis {
            Basis::Listed(_, object) => Some(object.place_of(tree, path)),
            Basis::Applied(..) => None,
        }
    }
}
