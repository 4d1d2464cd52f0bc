//! Break-glass: two annotations with which an administrator opens one object for a while.

use std::time::Duration;

use jiff::Timestamp;

use super::requester::Requester;
use super::{Judge, rollback};
use crate::config::Config;
use crate::kubernetes::review::Request;
use crate::kubernetes::{FieldsEntry, LiveObject};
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
    pub(super) fn on(object: &LiveObject<'_>, config: &Config, now: Timestamp) -> Option<Self> {
        let grant =
            Self::check(object.annotation(REASON), Some(object.annotation(UNTIL)?), config, now).ok()?;
        grant.filter(|_| !is_void(object))
    }

    /// The same for a client, which does not know the server's cap.
    pub fn claimed_on(object: &LiveObject<'_>, now: Timestamp) -> Option<Self> {
        let reason = object.annotation(REASON).filter(|reason| !reason.trim().is_empty())?;
        let until = object.annotation(UNTIL)?.parse().ok()?;
        (until >= now && !is_void(object)).then(|| Self::new(reason, until))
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

/// Whether the grant came by a way that opens nothing. A write to `status` may not be reviewed, yet can change
/// annotations, and a rollback brings back those of an old ReplicaSet. Neither can hide that it did.
fn is_void(object: &LiveObject<'_>) -> bool {
    let is_unfit = |entry: &FieldsEntry<'_>| {
        (entry.subresource == "status" || rollback::is_rollback(entry))
            && entry.has(&["metadata", "annotations", UNTIL])
    };
    object.annotation(UNTIL).is_some() && object.fields().0.iter().any(is_unfit)
}

/// An hour from now, or less if the cap is lower.
pub fn suggested_end(config: &Config, now: Timestamp) -> Timestamp {
    let length = config.break_glass.max_duration.0.as_secs().min(3600);
    Timestamp::from_second(now.as_second().saturating_add_unsigned(length)).unwrap_or(now)
}

pub fn may_open(request: &Request<'_>, config: &Config) -> bool {
    request.user_info.is_member(&config.break_glass.groups)
}

/// `false` only if nothing can let this request's drift in.
pub fn may_apply(judge: &Judge<'_, '_>) -> bool {
    may_open(judge.request, &judge.context.world.snapshot.config)
        || judge.subject.old.as_ref().is_some_and(|old| old.annotation(UNTIL).is_some())
}

pub fn of_request(judge: &Judge<'_, '_>) -> BreakGlass {
    let (config, now) = (&judge.context.world.snapshot.config, judge.context.world.now);
    let (request, old, new) = (judge.request, judge.subject.old.as_ref(), judge.subject.new.as_ref());
    let read = |key| [new, old].map(|object| object?.annotation(key));
    let [reason, old_reason] = read(REASON);
    let [until, old_until] = read(UNTIL);
    let held = || {
        let grant = old.filter(|_| judge.record.is_none()).and_then(|old| Grant::on(old, config, now));
        grant.map_or(BreakGlass::Closed, BreakGlass::Open)
    };
    // Taking over the management of a void grant would bring it to life.
    let revives = until.is_some() && old.is_some_and(is_void) && !new.is_some_and(is_void);
    let sets =
        revives || (reason.is_some() && reason != old_reason) || (until.is_some() && until != old_until);
    if !sets || judge.requester == Requester::Trusted {
        return held();
    }
    match Grant::check(reason, until, config, now) {
        // One that has run out opens nothing, as when an old export is applied.
        Ok(None) => held(),
        _ if judge.record.is_some() => BreakGlass::Refused(
            "a release record cannot be opened by itself; open the release: driftgate break-glass release/NAME".into(),
        ),
        _ if !may_open(request, config) => {
            let groups: Vec<_> = config.break_glass.groups.iter().map(ToString::to_string).collect();
            BreakGlass::Refused(format!(
                "only members of breakGlass.groups [{}] may set or extend break-glass",
                groups.join(", ")
            ))
        }
        Ok(Some(grant)) => BreakGlass::Opened(grant),
        Err(why) => BreakGlass::Refused(why),
    }
}
