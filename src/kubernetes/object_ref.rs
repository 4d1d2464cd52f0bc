use std::fmt;

use crate::json::Object;
use crate::text::{one_line, shell_word};

/// Which object is meant.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ObjectRef<'a> {
    pub group: &'a str,
    pub version: &'a str,
    pub kind: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
}

impl<'a> ObjectRef<'a> {
    pub fn of(object: &'a Object<'_>) -> Self {
        let ((group, version), kind) = (object.api(), object.tree.text_at(&["kind"]).unwrap_or_default());
        let [namespace, name] = ["namespace", "name"].map(|key| object.metadata(key).unwrap_or_default());
        Self { group, version, kind, namespace, name }
    }

    pub fn is_secret(&self) -> bool {
        self.kind == "Secret"
    }

    pub fn is_namespace(&self) -> bool {
        (self.group, self.kind) == ("", "Namespace")
    }

    /// The namespace that it is in, or is.
    pub fn home(&self) -> &'a str {
        if self.is_namespace() { self.name } else { self.namespace }
    }

    /// Its name, or the `generateName` of one that the server has yet to name.
    pub fn name_or_prefix(&self, object: &'a Object<'_>) -> &'a str {
        if self.name.is_empty() { object.metadata("generateName").unwrap_or_default() } else { self.name }
    }

    /// `Kind/namespace/name`, by which our annotations tell their own object from one with a copy of them.
    pub fn path(&self) -> String {
        [self.kind, self.namespace, self.name].join("/")
    }

    pub fn to_name(self, is_namespaced: bool) -> ObjectName {
        ObjectName {
            group: self.group.into(),
            version: self.version.into(),
            kind: self.kind.into(),
            namespace: is_namespaced.then(|| self.namespace.into()),
            name: self.name.into(),
        }
    }
}

/// The same, to keep.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct ObjectName {
    pub group: String,
    pub version: String,
    pub kind: String,
    /// Absent unless the object is known to have one.
    pub namespace: Option<String>,
    pub name: String,
}

impl ObjectName {
    /// Whether both name one object, in whichever version.
    pub fn is(&self, other: &Self) -> bool {
        (&self.group, &self.kind, &self.namespace, &self.name)
            == (&other.group, &other.kind, &other.namespace, &other.name)
    }

    pub fn id(&self) -> ObjectRef<'_> {
        let Self { group, version, kind, namespace, name } = self;
        ObjectRef { group, version, kind, namespace: namespace.as_deref().unwrap_or_default(), name }
    }

    /// `-n shop deployment.apps/web`
    pub fn arguments(&self) -> String {
        let namespace = self.namespace.as_ref().map(|name| format!("-n {} ", shell_word(name)));
        let kind = format!("{}.{}", self.kind.to_lowercase(), self.group);
        namespace.unwrap_or_default() + &shell_word(&format!("{}/{}", kind.trim_end_matches('.'), self.name))
    }
}

/// `Deployment shop/web`
impl fmt::Display for ObjectName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ", one_line(&self.kind))?;
        self.namespace.iter().try_for_each(|namespace| write!(out, "{}/", one_line(namespace)))?;
        out.write_str(&one_line(&self.name))
    }
}
