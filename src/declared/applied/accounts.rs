//! Who applies an object: the users of a `use` entry, or the service account that an owner applies as. They are
//! trusted with those objects, and with no others.

use super::paths::{first, text, values};
use super::{Applied, Listing, Owner, Owners, WatchState};
use crate::config::{Applier, Config, OwnerKind};
use crate::json::Json;
use crate::kubernetes::ObjectRef;
use crate::kubernetes::identities::{SERVICE_ACCOUNT_PREFIX, service_account_user};
use crate::kubernetes::review::User;
use crate::text::Pattern;

/// The key of `argocd-cm` without which Argo CD uses no project's accounts.
pub const IMPERSONATION: &str = "application.sync.impersonation.enabled";
const DEFAULT_ACCOUNT_FLAG: &str = "--default-service-account";
const SERVER: &str = "spec.destination.server";

/// What one object says about accounts. Each kind fills in its own part.
#[derive(Debug, Clone, Default)]
pub struct Accounts {
    /// The name of one in the owner's namespace.
    own: Option<String>,
    /// Of an Application.
    destination: Option<Destination>,
    /// Of an AppProject.
    by_destination: Vec<DestinationAccount>,
    /// Of a controller's Deployment.
    default: Option<DefaultAccount>,
}

#[derive(Debug, Clone)]
struct Destination {
    project: String,
    /// Absent if the cluster goes by a name, which only Argo CD's Secrets resolve.
    server: Option<String>,
    namespace: String,
}

#[derive(Debug, Clone)]
struct DestinationAccount {
    /// Each is absent if it has more syntax than `*` and `?`, and so may match anything.
    server: Option<Pattern>,
    namespace: Option<Pattern>,
    /// `name`, or `namespace:name`.
    account: String,
}

#[derive(Debug, Clone)]
struct DefaultAccount {
    name: String,
    /// The controller's own account.
    runs_as: String,
}

impl Accounts {
    /// `is_local` says that the owner's destination is this cluster, by its usual name or URL.
    pub(super) fn read(owner_kind: &OwnerKind, declared: &Json<'_>, live: &Json<'_>, is_local: bool) -> Self {
        let destination = owner_kind.project.as_ref().and_then(|project| {
            let local_server = || owner_kind.remote_unless.get(SERVER).filter(|_| is_local)?.clone();
            Some(Destination {
                project: text(declared, [&project.name])?,
                server: text(live, [SERVER]).or_else(local_server),
                namespace: text(live, ["spec.destination.namespace"]).unwrap_or_default(),
            })
        });
        let entries = declared.list_at(&["spec", "destinationServiceAccounts"]).iter();
        Self {
            own: text(declared, &owner_kind.service_account),
            destination,
            by_destination: entries.filter_map(DestinationAccount::read).collect(),
            default: DefaultAccount::read(live),
        }
    }
}

impl DestinationAccount {
    fn read(entry: &Json<'_>) -> Option<Self> {
        let pattern = |key| {
            let glob = entry.text_at(&[key]).unwrap_or_default();
            Pattern::glob(glob).ok().filter(|_| !glob.contains(['[', '{', '\\']))
        };
        let account = entry.text_at(&["defaultServiceAccount"])?.into();
        Some(Self { server: pattern("server"), namespace: pattern("namespace"), account })
    }

    /// `None` if we cannot tell.
    fn fits(&self, destination: &Destination) -> Option<bool> {
        let namespace = self.namespace.as_ref().map(|pattern| pattern.matches(&destination.namespace));
        let server = self.server.as_ref().and_then(|pattern| match &destination.server {
            Some(server) => Some(pattern.matches(server)),
            None => matches!(pattern, Pattern::Any).then_some(true),
        });
        if namespace == Some(false) || server == Some(false) { Some(false) } else { namespace.and(server) }
    }
}

impl DefaultAccount {
    fn read(deployment: &Json<'_>) -> Option<Self> {
        let pod = first(deployment, ["spec.template.spec"])?;
        let arguments: Vec<_> =
            values(pod, "containers.*.args.*").into_iter().flatten().filter_map(Json::text).collect();
        // The last one counts, as `--flag=value` or `--flag value`.
        let flagged = arguments.iter().enumerate().rev().find_map(|(position, argument)| {
            match argument.strip_prefix(DEFAULT_ACCOUNT_FLAG)? {
                "" => arguments.get(position + 1).copied(),
                rest => rest.strip_prefix('='),
            }
        });
        // The Flux Operator's chart sets it this way.
        let variables = values(pod, "containers.*.env.*").into_iter().flatten();
        let mut variables =
            variables.filter(|entry| entry.text_at(&["name"]) == Some("DEFAULT_SERVICE_ACCOUNT"));
        let name = flagged.or_else(|| variables.next()?.text_at(&["value"]))?;
        Some(Self { name: name.into(), runs_as: pod.text_at(&["serviceAccountName"])?.into() })
    }
}

impl Owner {
    /// `account` is a namespace and a name.
    fn applies_as(&self, kind: &OwnerKind, account: (&str, &str), owners: &Owners, config: &Config) -> bool {
        match (&self.accounts.own, &self.accounts.destination) {
            (Some(own), _) => account == (&self.namespace, own),
            (None, Some(destination)) => self.project_names(kind, destination, account, owners),
            (None, None) => {
                account.0 == self.namespace && is_default_account(kind, account.1, owners, config)
            }
        }
    }

    /// The entries of its AppProject, if Argo CD goes by them.
    fn project_accounts<'o>(
        &self,
        kind: &OwnerKind,
        project: &str,
        owners: &'o Owners,
    ) -> Option<&'o [DestinationAccount]> {
        owners.settings(kind, &self.controller_namespace).filter(|settings| impersonates(settings))?;
        let key = Owners::key(&kind.group, &kind.project.as_ref()?.kind, project, &self.controller_namespace);
        Some(&owners.get(&key)?.accounts.by_destination)
    }

    /// Argo CD takes the first entry that fits. Where we cannot tell which that is, each that may be counts.
    fn project_names(
        &self,
        kind: &OwnerKind,
        destination: &Destination,
        account: (&str, &str),
        owners: &Owners,
    ) -> bool {
        let home = if destination.namespace.is_empty() { &self.namespace } else { &destination.namespace };
        for entry in self.project_accounts(kind, &destination.project, owners).unwrap_or_default() {
            let is_named = entry.account.split_once(':').unwrap_or((home, &entry.account)) == account;
            match entry.fits(destination) {
                Some(true) => return is_named,
                None if is_named => return true,
                Some(false) | None => {}
            }
        }
        false
    }
}

fn impersonates(settings: &Owner) -> bool {
    settings.data.get(IMPERSONATION).is_some_and(|enabled| enabled == "true")
}

/// Anyone can give a Deployment the controller's name, so only one that runs as a trusted account counts.
fn is_default_account(kind: &OwnerKind, name: &str, owners: &Owners, config: &Config) -> bool {
    let mut controllers =
        kind.controller.iter().flat_map(|name| owners.named("apps", "Deployment", name, None));
    controllers.any(|controller| {
        controller.accounts.default.as_ref().is_some_and(|default| {
            let user = service_account_user(&controller.namespace, &default.runs_as);
            default.name == name && config.trusted.users.iter().any(|trusted| trusted.matches(&user))
        })
    })
}

fn account_of(username: &str) -> Option<(&str, &str)> {
    username.strip_prefix(SERVICE_ACCOUNT_PREFIX)?.split_once(':')
}

impl Applied<'_> {
    /// Whether this user is the applier of this object: the config names them, or the owner applies as them.
    /// `manager` is the field manager that they write as.
    pub fn is_applier(
        &self,
        id: ObjectRef<'_>,
        user: &User<'_>,
        manager: Option<&str>,
        config: &Config,
    ) -> bool {
        let namespace = self.scope_namespace(id);
        // Any program that is built on Helm can upgrade a release that another has installed.
        let may_upgrade = |other: &Applier| {
            other.owner.is_none()
                && (other.takes_all_releases() || manager.is_some_and(|manager| other.writes_as(manager)))
                && other.trusts(user, namespace)
        };
        self.applier.trusts(user, namespace)
            || (self.is_plain_release() && config.helm_appliers().any(may_upgrade))
            || self.applies_as(&user.username, config)
    }

    /// Whether nothing tells the applier of this object from a person who runs the same tool.
    pub fn is_unidentified(&self, id: ObjectRef<'_>) -> bool {
        self.applier.is_unidentified_in(self.scope_namespace(id))
    }

    /// Whether the owner applies as this user.
    fn applies_as(&self, username: &str, config: &Config) -> bool {
        let (Some(kind), Some(account)) = (&self.applier.owner, account_of(username)) else { return false };
        let is_controller = self.controller_namespace == Some(account.0)
            && kind.controller_account.as_ref().is_some_and(|ending| account.1.ends_with(ending));
        is_controller || self.owner.is_some_and(|owner| owner.applies_as(kind, account, self.owners, config))
    }

    /// Whether another owner declares the object and applies as this user, as when it moves between Applications.
    pub fn is_taken_over_by(&self, id: ObjectRef<'_>, username: &str, config: &Config) -> bool {
        let (Some(kind), Some(account)) = (&self.applier.owner, account_of(username)) else { return false };
        let mut owners = self.owners.local(kind).filter(|owner| owner.listing(id) == Some(Listing::Declared));
        !kind.lists_skipped && owners.any(|owner| owner.applies_as(kind, account, self.owners, config))
    }

    /// Whether owners can have service accounts, and we have failed to read something that names them.
    pub fn may_have_unknown_account(&self) -> bool {
        let Some(kind) = &self.applier.owner else { return false };
        let has_failed =
            |group, kind, name| matches!(self.owners.state(group, kind, name), Some(WatchState::Failed(_)));
        let by_project = kind.project.as_ref().is_some_and(|project| {
            let settings = kind.settings.as_ref().map(|settings| &*settings.config_map);
            has_failed("", "ConfigMap", settings)
                || (self.settings.is_none_or(impersonates)
                    && [&kind.kind, &project.kind].iter().any(|name| has_failed(&kind.group, name, None)))
        });
        by_project
            || (kind.service_account.is_some() && has_failed(&kind.group, &kind.kind, None))
            || (kind.controller.is_some() && has_failed("apps", "Deployment", kind.controller.as_deref()))
    }
}
