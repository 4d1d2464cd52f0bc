//! The state that Argo CD's server keeps inside objects which git declares. It exits if it cannot write some of it.

use super::fits;
use crate::json::{Json, Path};
use crate::kubernetes::ObjectRef;

#[derive(Clone, Copy, PartialEq)]
enum Habit {
    Sets,
    SetsAndRemoves,
    /// It writes a list such as `apiKey, login` back without the spaces.
    Respells,
}

use Habit::*;

/// A group, kind and name, and the keys that lead to the state. `*` at the end stands for any ending.
#[rustfmt::skip]
const SERVER_STATE: &[(&str, &str, &str, &[&str], Habit)] = &[
    ("", "Secret", "argocd-secret", &["data", "server.secretkey"],       Sets),
    ("", "Secret", "argocd-secret", &["data", "admin.password*"],        Sets),
    ("", "Secret", "argocd-secret", &["data", "admin.tokens"],           SetsAndRemoves),
    ("", "Secret", "argocd-secret", &["data", "accounts.*"],             SetsAndRemoves),
    ("", "Secret", "argocd-secret", &["data", "tls.*"],                  SetsAndRemoves),
    ("", "ConfigMap", "argocd-cm",  &["data", "accounts.*"],             Respells),
    ("argoproj.io", "AppProject", "*", &["spec", "roles", "jwtTokens"],  SetsAndRemoves),
];

/// Whether the server may have turned `git` into `live` by itself, at `path` of `object`.
pub fn is_argo_cd_state(
    object: ObjectRef<'_>,
    path: &Path<'_>,
    git: Option<&Json<'_>>,
    live: Option<&Json<'_>>,
) -> bool {
    let unspaced = |value: Option<&Json<'_>>| Some(value?.text()?.replace(' ', ""));
    SERVER_STATE.iter().any(|(group, kind, name, patterns, habit)| {
        let mut keys = path.keys();
        (*group, *kind) == (object.group, object.kind)
            && fits(name, object.name)
            && patterns.iter().all(|pattern| keys.next().is_some_and(|key| fits(pattern, key)))
            && match habit {
                Sets => live.is_some(),
                SetsAndRemoves => true,
                Respells => unspaced(git).is_some_and(|git| Some(git) == unspaced(live)),
            }
    })
}
