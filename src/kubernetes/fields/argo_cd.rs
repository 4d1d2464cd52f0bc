//! The state that Argo CD's server keeps inside objects which git declares. It exits if it cannot write some of it.

use super::fits;
use crate::json::Path;
use crate::kubernetes::ObjectRef;

/// A group, kind and name, and the keys that lead to the state. `*` at the end stands for any ending.
#[rustfmt::skip]
const SERVER_STATE: &[(&str, &str, &str, &[&str])] = &[
    ("", "Secret", "argocd-secret", &["data", "server.secretkey"]),
    ("", "Secret", "argocd-secret", &["data", "admin.password*"]),
    ("", "Secret", "argocd-secret", &["data", "admin.tokens"]),
    ("", "Secret", "argocd-secret", &["data", "accounts.*"]),
    ("", "Secret", "argocd-secret", &["data", "tls.*"]),
    // It respells an account's settings whenever it saves the account's password or tokens.
    ("", "ConfigMap", "argocd-cm", &["data", "accounts.*"]),
    ("", "ConfigMap", "argocd-cm", &["data", "admin.enabled"]),
    ("argoproj.io", "AppProject", "*", &["spec", "roles", "jwtTokens"]),
];

/// Whether `path` is such state, or lies inside it.
pub fn is_argo_cd_state(object: ObjectRef<'_>, path: &Path<'_>) -> bool {
    SERVER_STATE.iter().any(|(group, kind, name, patterns)| {
        let mut keys = path.keys();
        (*group, *kind) == (object.group, object.kind)
            && fits(name, object.name)
            && patterns.iter().all(|pattern| keys.next().is_some_and(|key| fits(pattern, key)))
    })
}
