//! What to do about a verdict, given the mode and break-glass.

use super::{Outcome, Webhook, patch};
use crate::cluster::Regarding;
use crate::config::Mode;
use crate::kubernetes::join_api_version;
use crate::text::short_line;
use crate::verdict::break_glass::{self, BreakGlass, Grant};
use crate::verdict::pause::Switched;
use crate::verdict::review::{Operation, Request};
use crate::verdict::{Context, Drift, NoVerdict, Offence, Verdict, judge};

/// All that answering and recording need. It holds none of the request's trees.
pub struct Decision {
    pub uid: String,
    pub operation: Operation,
    pub is_dry_run: bool,
    /// Absent if the object is not declared.
    pub verdict: Option<Verdict>,
    pub action: Action,
    /// The break-glass that this request sets.
    pub opened: Option<Grant>,
    /// How this request pauses or resumes an applier.
    pub switched: Option<Switched>,
    /// A JSON patch.
    pub patch: Option<Vec<u8>>,
    /// Filled only if there is something to tell.
    pub about: About,
}

#[derive(Default)]
pub struct About {
    pub user: String,
    /// The object that the request is for; of a `Scale`, its parent.
    pub regarding: Regarding,
    /// For a `Scale`: the parent's group, version and resource.
    pub parent: Option<[String; 3]>,
}

pub enum Action {
    Allow,
    Audit,
    Annotate,
    Reject,
    BreakGlass(Grant),
    /// The only drift is that a member of the break-glass groups pauses or resumes an applier.
    Pause,
    RefuseBreakGlass(String),
}

impl Decision {
    pub fn new(context: &Context<'_>, webhook: Webhook, request: &Request<'_>) -> Result<Self, NoVerdict> {
        let mut decision = Self {
            uid: request.uid.to_string(),
            operation: request.operation,
            is_dry_run: request.dry_run,
            verdict: judge(context, request)?,
            action: Action::Allow,
            opened: None,
            switched: None,
            patch: None,
            about: About::default(),
        };
        if decision.verdict.is_none() {
            return Ok(decision);
        }
        decision.switched = Switched::by(request, &context.snapshot.config)?;
        decision.choose_action(context, request)?;
        if webhook == Webhook::Mutate && decision.outcome() != Outcome::Rejected {
            decision.patch = patch::patch(request, &decision, context.now)?;
        }
        if !matches!(decision.action, Action::Allow)
            || decision.opened.is_some()
            || decision.switched.is_some()
            || decision.untrusted_applier().is_some()
        {
            decision.about = About::new(request, decision.drift())?;
        }
        Ok(decision)
    }

    fn choose_action(&mut self, context: &Context<'_>, request: &Request<'_>) -> serde_json::Result<()> {
        let (config, now) = (&context.snapshot.config, context.now);
        let grant = match break_glass::of_request(request, config, now)? {
            BreakGlass::Closed => context.parent.and_then(|parent| Grant::on(parent, config, now)),
            BreakGlass::Open(grant) => Some(grant),
            BreakGlass::Opened(grant) => Some(self.opened.insert(grant).clone()),
            BreakGlass::Refused(why) => {
                self.action = Action::RefuseBreakGlass(why);
                return Ok(());
            }
        };
        let Some(drift) = self.drift() else { return Ok(()) };
        // Nothing guards the annotations of a Namespace or CRD that git does not declare.
        let is_credible = !matches!(drift.offence, Offence::CascadeDeleted { .. })
            || break_glass::may_open(request, config);
        self.action = match (grant.filter(|_| is_credible), drift.mode.mode) {
            (_, Mode::Audit) => Action::Audit,
            (Some(grant), _) => Action::BreakGlass(grant),
            (None, _) if self.only_switches() && break_glass::may_open(request, config) => Action::Pause,
            (None, Mode::Annotate) => Action::Annotate,
            (None, Mode::Reject) => Action::Reject,
        };
        Ok(())
    }

    pub fn drift(&self) -> Option<&Drift> {
        self.verdict.as_ref()?.drift.as_ref()
    }

    pub fn only_switches(&self) -> bool {
        self.switched.as_ref().zip(self.drift()).is_some_and(|(switched, drift)| switched.is_all_of(drift))
    }

    /// What the drift annotation gives as the reason for this write.
    pub fn why(&self) -> Option<&str> {
        match (&self.action, &self.switched) {
            (Action::Pause, Some(Switched { pauses: true, .. })) => Some("paused the applier"),
            (Action::Pause, _) => Some("resumed the applier"),
            (action, _) => action.reason(),
        }
    }

    pub fn untrusted_applier(&self) -> Option<&str> {
        self.verdict.as_ref()?.untrusted_applier.as_deref()
    }

    pub fn outcome(&self) -> Outcome {
        match self.action {
            Action::Allow if self.verdict.is_none() => Outcome::Undeclared,
            Action::Allow => Outcome::Allowed,
            Action::Audit => Outcome::Audited,
            Action::Annotate | Action::BreakGlass(_) | Action::Pause => Outcome::Annotated,
            Action::Reject | Action::RefuseBreakGlass(_) => Outcome::Rejected,
        }
    }
}

impl About {
    fn new(request: &Request<'_>, drift: Option<&Drift>) -> serde_json::Result<Self> {
        let object =
            request.old_object.as_ref().or(request.object.as_ref()).map(|it| it.get()).transpose()?;
        let uid = object.and_then(|object| object.metadata("uid")).unwrap_or_default();
        // A `Scale` has its parent's name and uid, but not its kind.
        let scaled = drift.filter(|_| request.sub_resource == "scale");
        let (served_as, kind) = scaled
            .map_or((&request.kind, &*request.kind.name), |drift| (&request.resource, &drift.object.kind));
        Ok(Self {
            user: short_line(&request.user_info.username, 256),
            regarding: Regarding {
                api_version: join_api_version(&served_as.group, &served_as.version),
                kind: kind.into(),
                namespace: if kind == "Namespace" { String::new() } else { request.namespace.to_string() },
                name: request.object_name()?.into(),
                uid: uid.into(),
            },
            parent: scaled
                .map(|_| [&served_as.group, &served_as.version, &served_as.name].map(ToString::to_string)),
        })
    }
}

impl Action {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Audit => "audit",
            Self::Annotate => "annotate",
            Self::Reject | Self::RefuseBreakGlass(_) => "reject",
            Self::BreakGlass(_) => "break-glass",
            Self::Pause => "pause",
        }
    }

    /// The reason of the break-glass that lets the write in.
    pub fn reason(&self) -> Option<&str> {
        if let Self::BreakGlass(grant) = self { Some(&grant.reason) } else { None }
    }
}
