//! Who is asking. This goes by `userInfo` alone, which the client cannot choose.

use crate::compare::{Ambiguity, Difference};
use crate::config::{Additions, Config};
use crate::kubernetes::identities::{SERVICE_ACCOUNT_PREFIX, writes_for_people};
use crate::kubernetes::review::User;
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

pub fn is_member(user: &User<'_>, groups: &[Pattern]) -> bool {
    user.groups().iter().any(|group| groups.iter().any(|pattern| pattern.matches(group)))
}
