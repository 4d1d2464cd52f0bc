//! Which mode holds for one declaration.

use std::time::Duration;

use super::requester::Requester;
use super::{Context, Judge};
use crate::config::{Choice, Config, Mode, ModeOverride, Requesters, fits};
use crate::declared::baseline::Baseline;
use crate::declared::{Basis, Declaration};
use crate::kubernetes::ObjectRef;
use crate::kubernetes::identities::SERVICE_ACCOUNT_PREFIX;
use crate::kubernetes::review::{Operation, Request, User};

#[derive(Debug, Clone, PartialEq)]
pub struct ModeChoice {
    pub mode: Mode,
    /// Why this is at most `annotate`, whatever the config says.
    pub softened: Option<Softened>,
    /// The entry of `modeOverrides` that decided, if one did.
    pub entry: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Softened {
    /// The source last synced this long ago.
    Stale(Duration),
    /// The requester may be a tenant's applier, but the owners that would tell cannot be read.
    OwnersUnread,
    /// The ApplicationSet deletes no Application, so this may be one that it no longer makes.
    NotPruned,
    /// The config names no user as the applier, and a delete has no field manager to go by.
    Unidentified,
    /// No object of the Helm release can be read, so we cannot see whether break-glass has opened it.
    ReleaseUnread,
    /// The object seems unmanaged, but what may declare it cannot be read.
    MayBeDeclared,
    /// The write changes only fields whose declared value is not known.
    Unknown,
}

impl ModeChoice {
    /// Of several declarations the softest decides, so that nothing is rejected by luck of order.
    pub fn softest(
        context: &Context<'_>,
        request: &Request<'_>,
        declarations: &[Declaration<'_>],
    ) -> Option<(usize, Self)> {
        let choices = declarations.iter().map(|declaration| Self::of(context, request, declaration));
        choices.enumerate().min_by_key(|(_, choice)| choice.mode)
    }

    /// For a request's object, whether or not anything declares it.
    pub fn of_any(judge: &Judge<'_, '_>) -> Mode {
        let (config, request) = (&judge.context.world.snapshot.config, judge.request);
        let declarations = Vec::from_iter(judge.baselines.iter().map(Baseline::declaration));
        let undeclared = || {
            entry_for_undeclared(config, request, judge.subject.id).map_or(config.mode, |entry| entry.mode)
        };
        Self::softest(judge.context, request, &declarations)
            .map_or_else(undeclared, |(_, choice)| choice.mode)
    }

    /// `modeOverrides` and the top level can make it softer than `unmanaged.mode`, and never stricter.
    pub fn of_unmanaged(config: &Config, request: &Request<'_>, id: ObjectRef<'_>) -> Self {
        let entry = entry_for_undeclared(config, request, id);
        let overridden = entry.map(|entry| entry.mode);
        let mode = match config.unmanaged.mode {
            Some(own) => own.min(overridden.unwrap_or(own)),
            None => overridden.unwrap_or(config.mode).min(Mode::Annotate),
        };
        Self { mode, softened: None, entry: entry.map(ModeOverride::cite) }
    }

    pub fn soften(&mut self, why: Softened) {
        self.mode = self.mode.min(Mode::Annotate);
        self.softened = Some(why);
    }

    fn of(context: &Context<'_>, request: &Request<'_>, declaration: &Declaration<'_>) -> Self {
        let config = &context.world.snapshot.config;
        // The request shows the namespace and the scope where git does not.
        let is_certain = declaration.resource.is_some() && declaration.namespace() != Some("");
        let requested = Some(&*request.namespace).filter(|namespace| !namespace.is_empty());
        let namespace = if is_certain { declaration.namespace() } else { requested };
        let entry =
            entries_for(config, declaration, namespace).find(|entry| fits_user(entry, &request.user_info));
        let mode = entry.map_or_else(|| own_mode(config, declaration), |entry| entry.mode);
        let softened = match declaration.basis {
            _ if mode != Mode::Reject => None,
            Basis::Listed(source, _) => (context.staleness)(source).map(Softened::Stale),
            Basis::Applied(applied, _) if request.operation == Operation::Delete && !applied.is_pruned() => {
                Some(Softened::NotPruned)
            }
            Basis::Applied(applied, _)
                if request.operation == Operation::Delete && applied.is_unidentified(declaration.object) =>
            {
                Some(Softened::Unidentified)
            }
            Basis::Applied(applied, _) => {
                let is_account = request.user_info.username.starts_with(SERVICE_ACCOUNT_PREFIX);
                let is_applying =
                    request.field_manager.as_ref().is_some_and(|manager| applied.applier.writes_as(manager));
                (is_account && is_applying && applied.may_have_unknown_account())
                    .then_some(Softened::OwnersUnread)
            }
        };
        Self {
            mode: if softened.is_some() { Mode::Annotate } else { mode },
            softened,
            entry: entry.map(ModeOverride::cite),
        }
    }
}

fn entry_for_undeclared<'c>(
    config: &'c Config,
    request: &Request<'_>,
    id: ObjectRef<'_>,
) -> Option<&'c ModeOverride> {
    config.mode_overrides.iter().find(|entry| {
        entry.sources.is_none()
            && fits(&entry.kinds, [id.kind])
            && fits(&entry.namespaces, Some(id.home()).filter(|home| !home.is_empty()))
            && fits_user(entry, &request.user_info)
    })
}

/// Whether the object is in `audit` mode whoever writes it.
pub fn is_always_audit(config: &Config, declaration: &Declaration<'_>) -> bool {
    let mut entries = entries_for(config, declaration, declaration.namespace());
    let decisive = entries.find(|entry| entry.mode != Mode::Audit || entry.is_for_everyone());
    decisive.map_or_else(|| own_mode(config, declaration), |entry| entry.mode) == Mode::Audit
}

fn own_mode(config: &Config, declaration: &Declaration<'_>) -> Mode {
    declaration.source().map_or(config.mode, |source| source.config.mode)
}

/// Those that fit the object, whoever writes it.
fn entries_for<'c>(
    config: &'c Config,
    declaration: &'c Declaration<'c>,
    namespace: Option<&'c str>,
) -> impl Iterator<Item = &'c ModeOverride> {
    config.mode_overrides.iter().filter(move |entry| {
        fits(&entry.kinds, [declaration.object.kind])
            && fits(&entry.namespaces, namespace)
            && (entry.sources.is_none() || fits(&entry.sources, declaration.source_names()))
    })
}

fn fits_user(entry: &ModeOverride, user: &User<'_>) -> bool {
    let is_person = Requester::untrusted(&user.username).is_person();
    entry.requesters.is_none_or(|wanted| is_person == (wanted == Requesters::People))
        && fits(&entry.users, [&user.username])
        && (entry.groups.is_none() || fits(&entry.groups, user.groups()))
}

/// A scan has no requester, so this gives each entry that could decide, in order, and for whom.
pub fn explain(config: &Config, declaration: &Declaration<'_>) -> Vec<String> {
    let (mut lines, mut covered) = (Vec::new(), Vec::new());
    for entry in entries_for(config, declaration, declaration.namespace()) {
        if entry.requesters.is_some_and(|requesters| covered.contains(&requesters)) {
            continue;
        }
        lines.push(format!("{} for {}, by {}", entry.mode.name(), audience(entry), entry.cite()));
        covered.extend(entry.requesters.filter(|_| entry.users.is_none() && entry.groups.is_none()));
        if entry.is_for_everyone() || covered.len() == 2 {
            return lines;
        }
    }
    if !config.mode_overrides.is_empty() {
        let whom = if lines.is_empty() { "everyone" } else { "all others" };
        lines.push(format!(
            "{} for {whom}, as no entry of modeOverrides fits",
            own_mode(config, declaration).name()
        ));
    }
    lines
}

fn audience(entry: &ModeOverride) -> String {
    let named = |words: &str, choice: &Choice| {
        let names: Vec<_> = choice.as_ref()?.iter().map(ToString::to_string).collect();
        Some(format!("{words} {}", names.join(" or ")))
    };
    let who = match entry.requesters {
        Some(Requesters::People) => "people",
        Some(Requesters::ServiceAccounts) => "service accounts",
        None => "everyone",
    };
    let parts = [Some(who.into()), named("named", &entry.users), named("in", &entry.groups)];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}
