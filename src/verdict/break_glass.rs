//! Break-glass: two annotations with which an administrator opens one object for a while.

use std::time::Duration;

use jiff::Timestamp;

use super::requester::{Requester, is_member};
use super::review::{LazyObject, Operation, Request};
use crate::config::Config;
use crate::json::{Object, Path, Step};
use crate::kubernetes::ManagedFields;
use crate::text::short_line;

pub const REASON: &str = "driftgate.dev/break-glass";
pub const UNTIL: &str = "driftgate.dev/break-glass-until";
pub const MAX_REASON: usize = 200;
/// Of `driftgate break-glass` without `--for`.
pub const USUAL_LENGTH: Duration = Duration::from_secs(30 * 60);

#[derive(Debug, Clone, PartialEq)]
pub struct Grant {
    pub reason: String,
    pub until: Timestamp,
}

/// What a request does about break-glass.
#[derive(Debug, PartialEq)]
pub enum BreakGlass {
    Closed,
    Open(Grant),
    /// This request sets or changes it.
    Opened(Grant),
    /// This request tries to, and may not.
    Refused(String),
}

impl Grant {
    /// The grant that `object` holds, if it is in force.
    pub fn on(object: &Object<'_>, config: &Config, now: Timestamp) -> Option<Self> {
        let grant = Self::check(object.annotation(REASON), object.annotation(UNTIL), config, now).ok()?;
        grant.filter(|_| !came_through_status(object))
    }

    /// The same for a client, which does not know the server's cap.
    pub fn claimed_on(object: &Object<'_>, now: Timestamp) -> Option<Self> {
        let reason = object.annotation(REASON).filter(|reason| !reason.trim().is_empty())?;
        let until = object.annotation(UNTIL)?.parse().ok()?;
        (until >= now && !came_through_status(object)).then(|| Self::new(reason, until))
    }

    fn new(reason: &str, until: Timestamp) -> Self {
        Self { reason: short_line(reason, MAX_REASON), until }
    }

    fn check(
        reason: Option<&str>,
        until: Option<&str>,
        config: &Config,
        now: Timestamp,
    ) -> Result<Option<Self>, String> {
        let (Some(reason), Some(until)) = (reason.filter(|reason| !reason.trim().is_empty()), until) else {
            return Err(format!("break-glass needs both {REASON} (a reason) and {UNTIL} (a time)"));
        };
        let until: Timestamp = until
            .parse()
            .map_err(|_| format!("{UNTIL} must be a time such as {}", suggested_end(config, now)))?;
        let Ok(left) = Duration::try_from(until.duration_since(now)) else { return Ok(None) };
        let cap = config.break_glass.max_duration.0;
        if left > cap {
            return Err(format!(
                "break-glass may last at most {}: try {UNTIL}={}",
                crate::text::age(cap),
                suggested_end(config, now)
            ));
        }
        Ok(Some(Self::new(reason, until)))
    }
}

/// A write to `status` is not reviewed, yet can change annotations. It cannot hide that it did.
fn came_through_status(object: &Object<'_>) -> bool {
    let path = Path(["metadata", "annotations", UNTIL].map(Step::Key).into());
    ManagedFields::of(object).managers(&path).iter().any(|manager| manager.subresource == "status")
}

/// An hour from now, or less if the cap is lower.
pub fn suggested_end(config: &Config, now: Timestamp) -> Timestamp {
    let length = config.break_glass.max_duration.0.as_secs().min(3600);
    Timestamp::from_second(now.as_second().saturating_add_unsigned(length)).unwrap_or(now)
}

pub fn may_open(request: &Request<'_>, config: &Config) -> bool {
    is_member(&request.user_info, &config.break_glass.groups)
}

pub fn of_request(request: &Request<'_>, config: &Config, now: Timestamp) -> serde_json::Result<BreakGlass> {
    let ([reason, old_reason], [until, old_until]) =
        (request.annotations(REASON)?, request.annotations(UNTIL)?);
    if [reason, old_reason, until, old_until] == [None; 4] {
        return Ok(BreakGlass::Closed);
    }
    let [new, old] =
        [&request.object, &request.old_object].map(|it| it.as_ref().map(LazyObject::get).transpose());
    let (new, old) = (new?, old?);
    let held =
        || old.and_then(|old| Grant::on(old, config, now)).map_or(BreakGlass::Closed, BreakGlass::Open);
    let launders =
        until.is_some() && old.is_some_and(came_through_status) && !new.is_some_and(came_through_status);
    let sets =
        launders || (reason.is_some() && reason != old_reason) || (until.is_some() && until != old_until);
    if !sets
        || request.operation == Operation::Delete
        || Requester::of(&request.user_info, config) == Requester::Trusted
    {
        return Ok(held());
    }
    Ok(match Grant::check(reason, until, config, now) {
        // One that has run out opens nothing, as when an old export is applied.
        Ok(None) => held(),
        _ if !may_open(request, config) => {
            let groups: Vec<_> = config.break_glass.groups.iter().map(ToString::to_string).collect();
            BreakGlass::Refused(format!(
                "only members of breakGlass.groups [{}] may set or extend break-glass",
                groups.join(", ")
            ))
        }
        Ok(Some(grant)) => BreakGlass::Opened(grant),
        Err(why) => BreakGlass::Refused(why),
    })
}
