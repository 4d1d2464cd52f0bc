//! Who is asking. Trust goes by `userInfo`, which the client cannot choose. A field manager only tells
//! apart what one account does for different callers.

use super::Subject;
use crate::compare::{Ambiguity, Difference};
use crate::config::{Additions, Applier, Config};
use crate::declared::Applied;
use crate::declared::baseline::{Baseline, is_appliers};
use crate::declared::release::NAMESPACE_MARK;
use crate::json::quoted;
use crate::kubernetes::identities::{SERVICE_ACCOUNT_PREFIX, writes_for_people};
use crate::kubernetes::review::{Request, User};
use crate::kubernetes::{LiveObject, ObjectRef};
use crate::text::short_line;

const MAX_USER: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Requester {
    Trusted,
    ServiceAccount,
    /// A service account that writes what a person asks it to.
    Console,
    Person,
}

/// The applier that an untrusted requester seems to be.
pub struct UntrustedApplier {
    pub name: String,
    /// Where to add what, so that the requester is trusted as that.
    pub setting: String,
}

impl Requester {
    pub fn of(user: &User<'_>, config: &Config) -> Self {
        if user.is_among(&config.trusted.users, &config.trusted.groups) {
            Self::Trusted
        } else {
            Self::untrusted(&user.username)
        }
    }

    /// Some users are trusted with one applier's or one owner's objects. `baseline` is the subject's.
    pub fn of_request(
        request: &Request<'_>,
        subject: &Subject<'_>,
        baseline: Option<&Baseline<'_>>,
        config: &Config,
    ) -> Self {
        match baseline.map(Baseline::applied_by) {
            Some(Some(applied)) => Self::of_applied(request, subject, subject.id, applied, config),
            Some(None) => {
                Self::unless_applier(request, subject, config, || applies_listed(request, subject, config))
            }
            None => Self::of(&request.user_info, config),
        }
    }

    /// `applied` is who applied the object `id`.
    pub fn of_applied(
        request: &Request<'_>,
        subject: &Subject<'_>,
        id: ObjectRef<'_>,
        applied: &Applied<'_>,
        config: &Config,
    ) -> Self {
        let (user, manager) = (&request.user_info, request.field_manager.as_deref());
        Self::unless_applier(request, subject, config, || {
            let is_applying = manager.is_some_and(|manager| applied.applier.writes_as(manager));
            applied.is_applier(id, user, manager, config)
                || (is_applying && applied.is_taken_over_by(id, &user.username, config))
                || (applied.is_unidentified(id) && is_made_like_appliers(subject, applied.applier))
        })
    }

    fn unless_applier(
        request: &Request<'_>,
        subject: &Subject<'_>,
        config: &Config,
        is_applier: impl FnOnce() -> bool,
    ) -> Self {
        match Self::of(&request.user_info, config) {
            requester if requester == Self::Trusted || !is_applier() => requester,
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

impl UntrustedApplier {
    /// `applied` is who applied the object `id`, which `request` writes.
    pub(super) fn new(applied: &Applied<'_>, id: ObjectRef<'_>, request: &Request<'_>) -> Self {
        let (applier, namespace) = (applied.applier, applied.scope_namespace(id));
        let user = quoted(&short_line(&request.user_info.username, MAX_USER));
        // Without them the entry would have the applier followed everywhere.
        let namespaces = applier.namespaces().map(|_| format!(", namespaces: [{}]", quoted(namespace)));
        let setting = if applier.is_built_in() {
            format!(
                "`appliers`: {{use: {}, users: [{user}]{}}}",
                applier.name,
                namespaces.unwrap_or_default()
            )
        } else {
            format!("its entry in `appliers`: users: [{user}]")
        };
        Self { name: applier.name.clone(), setting }
    }
}

/// Whether the config names the user as an applier, and a source's object is that applier's too.
fn applies_listed(request: &Request<'_>, subject: &Subject<'_>, config: &Config) -> bool {
    let namespace = subject.old.as_ref().and_then(|old| old.annotation(NAMESPACE_MARK));
    config.appliers.iter().any(|applier| {
        let namespace = namespace.filter(|_| applier.uses_helm()).unwrap_or(subject.id.home());
        let has_applied =
            |old: &LiveObject<'_>| old.fields().0.iter().any(|entry| is_appliers(applier, entry));
        applier.trusts(&request.user_info, namespace)
            && subject.old.as_ref().map_or_else(|| is_made_like_appliers(subject, applier), has_applied)
    })
}

/// Where the config names nobody, this is all that there is to go by. A program that is built on Helm may have any
/// name, which shows on the marks that it has set.
fn is_made_like_appliers(subject: &Subject<'_>, applier: &Applier) -> bool {
    let has_set_marks = |manager: &str| {
        let mut entries = subject.old.iter().flat_map(|old| &old.fields().0);
        entries
            .any(|entry| entry.manager == manager && entry.has(&["metadata", "annotations", NAMESPACE_MARK]))
    };
    subject.is_written_as(|manager| {
        applier.writes_as(manager) || (applier.takes_all_releases() && has_set_marks(manager))
    })
}

/// Under impersonation, Argo CD's server makes a person's edits as the account that it syncs with.
fn is_from_console(subject: &Subject<'_>) -> bool {
    subject.is_written_as(writes_for_people)
}
