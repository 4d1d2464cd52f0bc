//! An unmanaged object as a manifest for git: what people have written, and nothing that the cluster has added.

use super::wanted::less_defaults;
use super::{LeftOut, Why};
use crate::declared::unmanaged::HandMade;
use crate::json::{Item, Json, Path, Step};
use crate::kubernetes::{KindSchema, LiveObject, ObjectRef, Sensitivity};

pub struct Manifest {
    pub tree: Json<'static>,
    pub left_out: Vec<LeftOut>,
}

struct Cleaner<'a> {
    schema: KindSchema<'a>,
    /// Without managedFields, nothing tells a value that the cluster has picked from one that a person has.
    drops_allocated: bool,
    path: Path<'a>,
    left_out: Vec<LeftOut>,
}

impl Manifest {
    pub fn of<'a>(live: &'a LiveObject<'a>, made: &HandMade, schema: KindSchema<'a>) -> Self {
        let (id, drops_allocated) = (ObjectRef::of(live), live.fields().0.is_empty());
        let written = if drops_allocated { live.tree.clone() } else { made.content(live, schema) };
        let mut tree = less_defaults(schema, &written, &live.tree);
        // A uid means nothing in another cluster, and most finalizers are a controller's.
        for key in ["ownerReferences"].into_iter().chain(drops_allocated.then_some("finalizers")) {
            tree.member("metadata".into()).remove(key);
        }
        // An empty one selects every pod, and readers and older schemas expect it to be spelled out.
        if (id.group, id.kind) == ("networking.k8s.io", "NetworkPolicy")
            && tree.at(&["spec", "podSelector"]).is_none()
        {
            tree.set(&["spec", "podSelector"], Json::Map(Vec::new()));
        }
        let mut cleaner = Cleaner { schema, drops_allocated, path: Path::default(), left_out: Vec::new() };
        let mut tree = cleaner.clean(&tree, Sensitivity::of_object(id.is_secret())).unwrap_or_default();

        for key in ["apiVersion", "kind"] {
            tree.set(&[key], live.tree.get(key).map(Json::to_static).unwrap_or_default());
        }
        for (key, value) in [("name", id.name), ("namespace", id.namespace)] {
            if !value.is_empty() {
                tree.set(&["metadata", key], Json::Text(value.to_owned().into()));
            }
        }
        Self { tree, left_out: cleaner.left_out }
    }
}

impl<'a> Cleaner<'a> {
    /// `None` if the value is left out.
    fn clean(&mut self, value: &'a Json<'a>, sensitivity: Sensitivity) -> Option<Json<'static>> {
        let field = self.schema.field(&self.path);
        let is_picked =
            self.drops_allocated && (field.open || field.allocated) && value.text() != Some("None");
        if is_picked || field.is_trigger(value) {
            return None;
        }
        if sensitivity.hides(value) {
            let why = if sensitivity == Sensitivity::SecretValue { Why::Secret } else { Why::Credential };
            self.left_out.push(LeftOut { path: self.path.to_string(), why });
            return None;
        }
        let mut cleaned = match value {
            Json::Map(members) => Json::Map(
                (members.iter())
                    .filter_map(|(key, member)| {
                        let cleaned =
                            self.below(Step::Key(key), member, sensitivity.of_member(value, key))?;
                        Some((key.to_string().into(), cleaned))
                    })
                    .collect(),
            ),
            Json::List(entries) => Json::List(
                (entries.iter().enumerate())
                    .filter_map(|(index, entry)| {
                        let item = Item { entry, live: Some(index), ..Item::ANY };
                        self.below(Step::Item(item), entry, sensitivity.of_entry(entries, index))
                    })
                    .collect(),
            ),
            scalar => scalar.to_static(),
        };
        // The server takes a volume with only a name for this, but a reader would not.
        let is_volume = self.path.ends_in_item() && self.path.keys().next_back() == Some("volumes");
        if field.typed && is_volume && matches!(cleaned.members(), [(key, _)] if key == "name") {
            cleaned.set(&["emptyDir"], Json::Map(Vec::new()));
        }
        let is_emptied = !value.is_scalar() && cleaned.is_zero() && !value.is_zero() && !field.keeps_empty;
        (!is_emptied).then_some(cleaned)
    }

    fn below(
        &mut self,
        step: Step<'a>,
        value: &'a Json<'a>,
        sensitivity: Sensitivity,
    ) -> Option<Json<'static>> {
        self.path.0.push(step);
        let cleaned = self.clean(value, sensitivity);
        self.path.0.pop();
        cleaned
    }
}
