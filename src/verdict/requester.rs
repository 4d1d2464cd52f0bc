//! Who is asking. Trust goes by `userInfo`, which the client cannot choose. A field manager only tells
//! apart what one account does for different callers.

use super::Subject;
use crate::compare::{Ambiguity, Difference};
use crate::config::{Additions, Config};
use crate::declared::Applied;
use crate::kubernetes::identities::{SERVICE_ACCOUNT_PREFIX, writes_for_people};
use crate::kubernetes::review::{Request, User};
use crate::text::Pattern;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Requester {
    Trusted,
    ServiceAccount,
    /// A service account that writes what a person asks it to.
    Console,
    Person,
}

impl Requester {
    pub fn of(user: &User<'_>, config: &Config) -> Self {
        let trusted = &config.trusted;
        if trusted.users.iter().any(|name| name.matches(&user.username)) || is_member(user, &trusted.groups) {
            Self::Trusted
        } else {
            Self::untrusted(&user.username)
        }
    }

    /// An owner's service account is trusted with that owner's objects. `applied` is who applied the subject.
    pub fn of_request(
        request: &Request<'_>,
        subject: &Subject<'_>,
        applied: Option<&Applied<'_>>,
        config: &Config,
    ) -> Self {
        let (user, manager) = (&request.user_info, request.field_manager.as_deref());
        let is_owners = applied.is_some_and(|applied| {
            let is_applying = manager.is_some_and(|manager| applied.applier.writes_as(manager));
            applied.applies_as(&user.username, config)
                || (is_applying && applied.is_taken_over_by(subject.id, &user.username, config))
        });
        match Self::of(user, config) {
            requester if requester == Self::Trusted || !is_owners => requester,
            _ if is_from_console(subject) => Self::Console,
            _ => Self::Trusted,
        }
    }

    pub fn untrusted(username: &str) -> Self {
        match username.starts_with(SERVICE_ACCOUNT_PREFIX) {
            true if writes_for_people(username) => Self::Console,
            true => Self::ServiceAccount,
            false => Self::Person,
        }
    }

    /// Whether writing this difference can be held against the requester.
    pub fn answers_for(self, difference: &Difference<'_>, additions: Additions) -> bool {
        let adds = match additions {
            Additions::Everyone => true,
            Additions::People => self.is_person(),
            Additions::Nobody => false,
        };
        match (self, difference.ambiguity) {
            (Self::Trusted, _) | (Self::ServiceAccount | Self::Console, Some(Ambiguity::ZeroValue)) => false,
            (Self::ServiceAccount, Some(Ambiguity::ControllerFilled | Ambiguity::BlankInGit)) => false,
            (Self::ServiceAccount, Some(Ambiguity::Placeholder)) => adds,
            _ => difference.contradicts_git || adds,
        }
    }

    pub fn is_person(self) -> bool {
        matches!(self, Self::Person | Self::Console)
    }
}

/// Under impersonation, Argo CD's server makes a person's edits as the account that it syncs with.
fn is_from_console(subject: &Subject<'_>) -> bool {
    match (&subject.field_manager, subject.old.as_ref().zip(subject.new.as_ref())) {
        (Some(manager), _) => writes_for_people(manager),
        (None, Some((old, new))) => {
            new.fields().written_since(old.fields()).iter().any(|entry| writes_for_people(&entry.manager))
        }
        (None, None) => false,
    }
}

pub fn is_member(user: &User<'_>, groups: &[Pattern]) -> bool {
    user.groups().iter().any(|group| groups.iter().any(|pattern| pattern.matches(group)))
}
