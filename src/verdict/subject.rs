//! The object that a request is about, before and after. A scale or a status write is rewritten as an update
//! of its parent, so that it gets the very verdict that the same patch would.

use super::{Context, Fetched, NoVerdict, rollback};
use crate::declared::Snapshot;
use crate::declared::baseline::Observed;
use crate::json::{Json, Object};
use crate::kubernetes::review::{LazyObject, Operation, Request};
use crate::kubernetes::scale::{USUAL_PATH, count, replicas_path};
use crate::kubernetes::{LiveObject, ObjectRef, metadata_open_to_status};

pub struct Subject<'a> {
    pub id: ObjectRef<'a>,
    pub old: Option<LiveObject<'a>>,
    /// Absent in a delete.
    pub new: Option<LiveObject<'a>>,
    pub field_manager: Option<String>,
    /// The annotations that a rollback has brought back or dropped. `new` has them as `old` does.
    pub rolled_back: Vec<String>,
    /// A scale's parent could not be read, so `old` and `new` have only the count.
    is_bare_scale: bool,
}

impl<'a> Subject<'a> {
    pub fn of(context: &Context<'a>, request: &'a Request<'_>) -> Result<Self, NoVerdict> {
        let read = |object: &'a Option<LazyObject<'_>>| object.as_ref().map(LazyObject::get).transpose();
        let old: Option<&Object<'_>> =
            read(&request.old_object)?.filter(|_| request.operation != Operation::Create);
        let new: Option<&Object<'_>> =
            read(&request.object)?.filter(|_| request.operation != Operation::Delete);
        let mut id = id_of(context.world.snapshot, request, request.object_name()?);
        // A Namespace's request names the Namespace itself as its namespace.
        id.namespace = match old {
            _ if id.is_namespace() => "",
            Some(old) => old.metadata("namespace").unwrap_or_default(),
            None => id.namespace,
        };
        let mut subject = Self {
            id,
            old: old.map(LiveObject::new),
            new: new.map(LiveObject::new),
            field_manager: request.field_manager.clone(),
            rolled_back: Vec::new(),
            is_bare_scale: false,
        };
        match (&*request.sub_resource, old.zip(new)) {
            ("scale", Some((old, new))) => {
                subject.rewrite_scale(context, &request.resource.name, old, new)?
            }
            // The server keeps the old spec, whatever is sent.
            ("status", Some((old, new))) => {
                let mut tree = old.tree.clone();
                for key in metadata_open_to_status(id.group, id.kind) {
                    let keys = ["metadata", key];
                    tree.set(&keys, new.tree.at(&keys).cloned().unwrap_or_default());
                }
                subject.new =
                    Some(LiveObject::owned(Object { tree, last_applied: new.last_applied.clone(), ..*new }));
            }
            _ => rollback::keep_annotations(&mut subject, &context.world.snapshot.config),
        }
        Ok(subject)
    }

    pub fn observed(&'a self) -> Observed<'a> {
        match &self.old {
            None => Observed::Nothing,
            Some(old) if self.is_bare_scale => Observed::Scale(old),
            Some(old) => Observed::Object(old),
        }
    }

    /// Whether the write's field manager is one of these. Where the request names none, managedFields tell.
    pub fn is_written_as(&self, is_one: impl Fn(&str) -> bool) -> bool {
        match (&self.field_manager, &self.old, &self.new) {
            (Some(manager), ..) => is_one(manager),
            (None, Some(old), Some(new)) => {
                new.fields().written_since(old.fields()).iter().any(|entry| is_one(&entry.manager))
            }
            (None, None, Some(new)) => new.fields().0.iter().any(|entry| is_one(&entry.manager)),
            (None, _, None) => false,
        }
    }

    fn rewrite_scale(
        &mut self,
        context: &Context<'a>,
        plural: &str,
        old: &'a Object<'a>,
        new: &'a Object<'a>,
    ) -> Result<(), NoVerdict> {
        let (id, snapshot) = (self.id, context.world.snapshot);
        if let (None, Some(old), Some(new)) = (&self.field_manager, &self.old, &self.new) {
            self.field_manager =
                new.fields().written_since(old.fields()).first().map(|entry| entry.manager.to_string());
        }
        let resource = snapshot.resource(id.group, id.kind);
        let (parent, path) = match context.fetch([id.group, id.version, id.namespace, plural, id.name])? {
            Fetched::Found(parent) => (parent.clone(), replicas_path(id, resource, &parent.tree)),
            Fetched::NotFound | Fetched::Unreadable => {
                self.is_bare_scale = true;
                let declared = snapshot.declarations_of(id).first().map(|listed| listed.tree().into_owned());
                let path =
                    replicas_path(id, resource, &declared.unwrap_or_else(|| scale_shape(&USUAL_PATH, 0)));
                let mut tree = path.as_ref().map(|path| scale_shape(path, count(old))).unwrap_or_default();
                tree.set(
                    &["apiVersion"],
                    Json::Text(crate::kubernetes::join_api_version(id.group, id.version).into()),
                );
                (Object { tree, managed_fields: old.managed_fields, last_applied: None }, path)
            }
        };
        let mut scaled = parent.clone();
        if let Some(path) = path.filter(|_| count(old) != count(new)) {
            scaled.tree.set(&path, count(new).into());
        }
        (self.old, self.new) = (Some(LiveObject::owned(parent)), Some(LiveObject::owned(scaled)));
        Ok(())
    }
}

/// The object that `request` is about. A `Scale` names only its parent's resource.
pub fn id_of<'a>(snapshot: &'a Snapshot, request: &'a Request<'_>, name: &'a str) -> ObjectRef<'a> {
    let Request { kind, resource, namespace, .. } = request;
    if request.sub_resource == "scale" {
        let kind = snapshot.kind_of_resource(&resource.group, &resource.name);
        ObjectRef { group: &resource.group, version: &resource.version, kind, namespace, name }
    } else {
        ObjectRef { group: &kind.group, version: &kind.version, kind: &kind.name, namespace, name }
    }
}

fn scale_shape<'a>(path: &[&'a str], count: i64) -> Json<'a> {
    let mut tree = Json::Null;
    tree.set(path, count.into());
    tree
}
