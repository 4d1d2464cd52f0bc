//! Live objects from a file, as `kubectl get` writes them.

use std::path::Path;
use std::sync::Arc;

use super::{Governed, Inspector, ScanResult, Scope, Search, UnmanagedFindings};
use crate::MIB;
use crate::declared::{Owners, Snapshot};
use crate::file::{read_stdin, read_text};
use crate::json::Object;
use crate::kubernetes::Autoscalers;
use crate::text::{Place, Problem};
use crate::yaml;

const MAX_FILE_SIZE: usize = 256 * MIB;

/// Reports the file's declared objects, and returns how many others it holds and which of those are unmanaged.
/// `-` is standard input.
pub fn file(
    path: &Path,
    snapshot: &Snapshot,
    scope: &Scope,
    report: &mut dyn FnMut(ScanResult),
) -> Result<(usize, UnmanagedFindings), Problem> {
    let name: Arc<str> = path.to_string_lossy().into();
    let text =
        if path == "-" { read_stdin(&name, MAX_FILE_SIZE)? } else { read_text(path, &name, MAX_FILE_SIZE)? };
    let (mut texts, mut is_empty) = (Vec::new(), true);
    yaml::large_documents(&text, &name, |document| {
        is_empty = false;
        texts.extend(document.into_objects().iter().map(|object| (object.line, object.to_json())));
    })?;
    if is_empty {
        return Err(Place::new(&name, 0)
            .problem("is empty; expected the output of `kubectl get -o yaml` or `-o json`"));
    }

    let owners = Owners::default();
    let mut inspector = Inspector::new(snapshot, &owners, scope);
    let mut objects = Vec::new();
    for (line, text) in &texts {
        let has_identity = |object: &Object<'_>| {
            object.tree.text_at(&["kind"]).and(object.metadata("name")).is_some()
                && !object.api().1.is_empty()
        };
        let object = Object::parse(text).ok().filter(has_identity);
        let object = object.ok_or_else(|| {
            Place::new(&name, *line)
                .problem("not a Kubernetes object: it needs apiVersion, kind and metadata.name")
        })?;
        inspector.autoscalers.extend(Autoscalers::target_of(&object.tree));
        objects.push(object);
    }
    let (mut undeclared, mut search, mut governed) =
        (0, Search::new(inspector.world(), scope), Governed::default());
    for (kind, entry) in snapshot.entries() {
        governed.add(snapshot.declaration(kind, entry).namespace().unwrap_or_default());
    }
    for object in &objects {
        let is_in_scope = scope.has_namespace(object.metadata("namespace").unwrap_or_default());
        let Some(result) = inspector.seen(object) else {
            undeclared += 1;
            if is_in_scope {
                inspector.not_applied(object, None, &mut search);
            }
            continue;
        };
        governed.note(&result);
        if is_in_scope {
            report(result);
        }
    }
    Ok((undeclared, search.finish(&governed)))
}
