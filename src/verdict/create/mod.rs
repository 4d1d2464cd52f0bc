//! Judges a person's create of an object that no source lists. If an owner lists it, that is drift. If nothing
//! does and git governs there, it is `unmanaged`.

mod unmanaged;

use super::break_glass::Grant;
use super::deletion::is_wholly_ignored;
use super::mode::ModeChoice;
use super::{Drift, Fetched, Judge, NoVerdict, Offence, Requester, Verdict};
use crate::config::Config;
use crate::declared::Applied;
use crate::declared::baseline::recreated_annotation;
use crate::declared::unmanaged::is_left_out;
use crate::json::Json;
use crate::kubernetes::LiveObject;
use crate::kubernetes::identities::is_persons_name;
use crate::kubernetes::review::{Operation, Request};
use crate::text::shorten;
pub use unmanaged::UnmanagedCreate;

/// The API server's own limit.
const MAX_MANAGER: usize = 128;

struct Create<'c, 'a, 'r> {
    judge: &'c Judge<'a, 'r>,
    new: &'a LiveObject<'a>,
}

/// The webhook's match conditions say the same.
pub fn is_persons_create(config: &Config, request: &Request<'_>) -> bool {
    request.operation == Operation::Create
        && request.sub_resource.is_empty()
        && config.judges_creates()
        && is_persons_name(&request.user_info.username)
        && !is_left_out(&request.kind.group, &request.kind.name)
        && Requester::of(&request.user_info, config) != Requester::Trusted
}

/// `None` if there is nothing to hold against the request.
pub fn judge(judge: &Judge<'_, '_>) -> Result<Option<Verdict>, NoVerdict> {
    let (world, id) = (judge.context.world, judge.subject.id);
    let config = &world.snapshot.config;
    let Some(new) = judge.subject.new.as_ref().filter(|_| is_persons_create(config, judge.request)) else {
        return Ok(None);
    };
    let create = Create { judge, new };
    let verdict = match world.owners.applied_listing(&config.appliers, id) {
        Some((applied, _)) if applied.declares(id) => create.of_listed(&applied),
        _ => create.unmanaged()?,
    };
    match verdict {
        Some(verdict) if !create.exists_already()? => {
            Ok(Some(Verdict { inherited_grant: grant_on_namespace(judge)?, ..verdict }))
        }
        _ => Ok(None),
    }
}

/// Break-glass on a Namespace lets people's creates in, and no other write.
pub fn grant_on_namespace(judge: &Judge<'_, '_>) -> Result<Option<Grant>, NoVerdict> {
    let (context, namespace) = (judge.context, judge.subject.id.namespace);
    let config = &context.world.snapshot.config;
    if namespace.is_empty() || !is_persons_create(config, judge.request) {
        return Ok(None);
    }
    let Fetched::Found(object) = context.fetch(["", "v1", "", "namespaces", namespace])? else {
        return Ok(None);
    };
    Ok(Grant::on(&LiveObject::new(object), config, context.world.now))
}

impl Create<'_, '_, '_> {
    fn of_listed(&self, applied: &Applied<'_>) -> Option<Verdict> {
        let Judge { context, request, subject, .. } = *self.judge;
        let (snapshot, id) = (context.world.snapshot, subject.id);
        let declarations = [applied.declaration(id, snapshot.resource(id.group, id.kind), &Json::Null)];
        let requester = Requester::of_applied(request, subject, id, applied, &snapshot.config);
        if requester == Requester::Trusted || is_wholly_ignored(&snapshot.config, &declarations) {
            return None;
        }
        let (_, choice) = ModeChoice::softest(context, request, &declarations)?;
        let baseline = recreated_annotation(applied, self.new, &self.manager());
        Some(Verdict {
            drift: Some(Drift::new(&declarations, 0, choice, Offence::Created { baseline })),
            untrusted_applier: self.judge.as_untrusted(applied),
            ..Verdict::default()
        })
    }

    fn manager(&self) -> String {
        let first = || Some(&*self.new.fields().0.first()?.manager);
        shorten(
            self.judge.subject.field_manager.as_deref().or_else(first).unwrap_or_default().into(),
            MAX_MANAGER,
        )
    }

    /// Admission comes before the server's "already exists", on which `helm install --create-namespace` and many
    /// scripts rely. We may not read Secrets, and trying would look like a hunt for them.
    fn exists_already(&self) -> Result<bool, NoVerdict> {
        let Judge { context, request, subject, .. } = *self.judge;
        let id = subject.id;
        if id.name.is_empty() || id.is_secret() {
            return Ok(false);
        }
        Ok(match context.fetch([id.group, id.version, id.namespace, &request.resource.name, id.name])? {
            Fetched::Found(object) => object.metadata("deletionTimestamp").is_none(),
            Fetched::NotFound | Fetched::Unreadable => false,
        })
    }
}
