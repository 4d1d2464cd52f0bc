//! A `Scale` has no marks or annotations. It shows only who owns the count, and an inventory tells the rest.

use crate::config::Config;
use crate::declared::annotation::Annotation;
use crate::declared::{Applied, Declaration, Listing, Record, entries_of};
use crate::json::{Json, Object};
use crate::kubernetes::identities::is_by_hand;
use crate::kubernetes::{ManagedFields, ObjectRef, builtin_kinds, guess_plural, join_api_version};
use crate::verdict::request::Judge;
use crate::verdict::scale::{USUAL_PATH, count, replicas_path};
use crate::verdict::{NoVerdict, Verdict};

impl Judge<'_, '_> {
    pub(super) fn scale_by_record(&self, old: &Object<'_>) -> Result<Option<Verdict>, NoVerdict> {
        let (request, snapshot) = (self.request, self.context.snapshot);
        let (group, plural) = (&*request.resource.group, &*request.resource.name);
        let served = snapshot
            .catalog
            .iter()
            .flat_map(|it| it.resources.values())
            .find(|it| it.group == group && it.plural == plural);
        let kind =
            served.map_or_else(|| guess_kind(&snapshot.config, group, plural), |resource| &resource.kind);
        let id = ObjectRef {
            group,
            version: &request.resource.version,
            kind,
            namespace: &request.namespace,
            name: &request.name,
        };
        match self.context.parent {
            Some(parent) => self.scale_of_parent(id, parent, old),
            None => self.scale_alone(id, old),
        }
    }

    fn scale_of_parent(
        &self,
        id: ObjectRef<'_>,
        parent: &Object<'_>,
        old: &Object<'_>,
    ) -> Result<Option<Verdict>, NoVerdict> {
        let (snapshot, fields, kept) =
            (self.context.snapshot, ManagedFields::of(parent), Annotation::of(parent).kept);
        let Some(record) =
            Record::of(id, (parent, &fields), kept.as_ref(), &snapshot.config.appliers, self.context.owners)
        else {
            return Ok(None);
        };
        let resource = snapshot.resource(id.group, id.kind);
        let tree = record.tree(resource, &record.earlier_in_force(kept.as_ref()));
        match record.unguarded(&tree, self.context.now, snapshot.config.scan.grace.0) {
            Some(_) => Ok(None),
            None => self.scale_against(&record.applied, record.declaration(resource, &tree), old),
        }
    }

    fn scale_alone(&self, id: ObjectRef<'_>, old: &Object<'_>) -> Result<Option<Verdict>, NoVerdict> {
        let (snapshot, owners, fields) = (self.context.snapshot, self.context.owners, ManagedFields::of(old));
        let appliers = &snapshot.config.appliers;
        let owning =
            appliers.iter().find_map(|applier| Some((applier, entries_of(applier, &fields).next()?)));
        let listing =
            owners.applied_listing(appliers, id).filter(|(_, listing)| *listing == Listing::Declared);
        let applied = match (listing, owning) {
            (Some((applied, _)), _) => applied,
            (None, Some((applier, _))) => Applied::by(applier, None, owners),
            (None, None) => return Ok(None),
        };
        // Scaling to zero leaves no manager behind.
        let was_by_hand = fields.0.iter().any(|entry| is_by_hand(&entry.manager)) || count(old) == 0;
        if owning.is_none() && was_by_hand {
            return Ok(Some(Verdict::default()));
        }

        let (api_version, resource) =
            (join_api_version(id.group, id.version), snapshot.resource(id.group, id.kind));
        let mut tree = Json::Null;
        tree.set(&["apiVersion"], api_version.as_str().into());
        tree.set(&["spec"], Json::Map(Vec::new()));
        // An Update also owns a count that the server filled in.
        if owning
            .is_some_and(|(_, entry)| entry.is_apply() || count(old) != 1 || !matches!(id.group, "" | "apps"))
        {
            let path = replicas_path(id, resource, &tree).unwrap_or_else(|| USUAL_PATH.into());
            tree.set(&path, count(old).into());
        }
        self.scale_against(&applied, applied.declaration(id, resource, &tree), old)
    }

    fn scale_against(
        &self,
        applied: &Applied<'_>,
        declaration: Declaration<'_>,
        old: &Object<'_>,
    ) -> Result<Option<Verdict>, NoVerdict> {
        let (judge, none) = (self.for_objects_of(applied), Annotation::default());
        let Some(new) = &self.request.object else { return Ok(None) };
        let judged = judge.against(&declaration, &judge.write_of(new.get()?, Some(old), &none))?;
        Ok(Some(judge.conclude(&[declaration], 0, judged)))
    }
}

/// With no cluster to ask: a built-in kind, or one that a rule names, or else the resource's own name.
fn guess_kind<'k>(config: &'k Config, group: &str, plural: &'k str) -> &'k str {
    let built_in = builtin_kinds().filter(|known| known.0 == group).map(|(_, kind, _)| kind);
    let ruled = config.rules.rules.iter().filter_map(|rule| rule.selector.kind.exact());
    built_in
        .map(|kind| -> &'k str { kind })
        .chain(ruled)
        .find(|kind| guess_plural(kind) == plural)
        .unwrap_or(plural)
}
