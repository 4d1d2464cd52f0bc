//! Where an applier is followed, and which users are trusted with its objects there.
//!
//! An object is in its own namespace, and a Namespace in itself. The objects of a Helm release are all in the
//! release's. Any other cluster-scoped object is in none, which is written as the empty text.

use super::Applier;
use crate::config::{Choice, fits};
use crate::kubernetes::review::User;
use crate::text::Pattern;

#[derive(Debug, Clone, Default)]
pub struct ApplierScope {
    pub namespaces: Choice,
    pub users: Vec<Pattern>,
    pub groups: Vec<Pattern>,
}

impl ApplierScope {
    fn covers(&self, namespace: &str) -> bool {
        fits(&self.namespaces, [namespace])
    }

    pub fn names_someone(&self) -> bool {
        !(self.users.is_empty() && self.groups.is_empty())
    }

    fn names(&self, user: &User<'_>) -> bool {
        user.is_among(&self.users, &self.groups)
    }
}

impl Applier {
    pub fn covers(&self, namespace: &str) -> bool {
        self.scopes.iter().any(|scope| scope.covers(namespace))
    }

    /// The namespaces in which it is followed. `None` if that is everywhere.
    pub fn namespaces(&self) -> Option<Vec<&Pattern>> {
        let all = self.scopes.iter().map(|scope| scope.namespaces.as_ref()).collect::<Option<Vec<_>>>()?;
        Some(all.into_iter().flatten().collect())
    }

    /// Whether the config says that this user is the applier in this namespace.
    pub fn trusts(&self, user: &User<'_>, namespace: &str) -> bool {
        self.scopes.iter().any(|scope| scope.names(user) && scope.covers(namespace))
    }

    pub fn trusts_anywhere(&self, user: &User<'_>) -> bool {
        self.scopes.iter().any(|scope| scope.names(user))
    }

    /// Whether nothing tells the applier from a person who runs the same tool in this namespace.
    pub fn is_unidentified_in(&self, namespace: &str) -> bool {
        self.may_be_unidentified()
            && !self.scopes.iter().any(|scope| scope.names_someone() && scope.covers(namespace))
    }

    /// The same for any namespace.
    pub fn may_be_unidentified(&self) -> bool {
        self.run_by_people
            && self.users.is_empty()
            && self.groups.is_empty()
            && !self.scopes.iter().all(ApplierScope::names_someone)
    }
}
