//! What judging a request comes to. It borrows nothing, so the request's trees can go before any wait.

use super::break_glass::Grant;
use super::mode::ModeChoice;
use super::{Finding, HandOperation, UnmanagedCreate, UntrustedApplier};
use crate::declared::annotation::{Annotation, Blame};
use crate::declared::baseline::Changes;
use crate::declared::unmanaged::Creation;
use crate::declared::{Declaration, Provenance};
use crate::ignore::RuleUse;
use crate::kubernetes::ObjectName;

#[derive(Default)]
pub struct Verdict {
    pub drift: Option<Drift>,
    /// What remains of the old object's drift annotation.
    pub carried: Annotation,
    pub rule_uses: Vec<RuleUse>,
    pub changes: Changes,
    pub untrusted_applier: Option<UntrustedApplier>,
    /// Set if the request creates an unmanaged object.
    pub unmanaged: Option<UnmanagedCreate>,
    /// The unmanaged annotation that the object has, and keeps.
    pub creation: Option<Creation>,
    /// A break-glass on something else: the objects of a Helm release, or the Namespace of what is being created.
    pub inherited_grant: Option<Grant>,
    /// The request creates a Helm release's record. That is no drift, but the requester is not the applier.
    pub is_hand_made_record: bool,
}

pub struct Drift {
    pub object: ObjectName,
    /// The declaration that decides the mode. Its place is that of the first field that differs.
    pub provenance: Provenance,
    /// The object's other declarations.
    pub also_in: Vec<Provenance>,
    /// The baseline cannot tell that a field is not in git, only that the applier does not manage it.
    pub is_from_managed_fields: bool,
    pub mode: ModeChoice,
    pub offence: Offence,
}

pub enum Offence {
    Fields(Fields),
    Deleted,
    /// An owner lists it, and somebody else creates it. `baseline` is the annotation that keeps it guarded.
    Created {
        baseline: Option<String>,
    },
    /// A Namespace or CRD is deleted, and with it the object and this many more.
    CascadeDeleted {
        parent: String,
        more: usize,
    },
    Release(HandOperation),
}

/// The drift that a write introduces.
#[derive(Debug, Default)]
pub struct Fields {
    /// The first few, spelled out.
    pub findings: Vec<Finding>,
    /// As many as the annotation could take.
    pub blames: Vec<Blame>,
    pub total: usize,
    /// How many of them have a declared value that is not known.
    pub unknown: usize,
    /// There were so many that we stopped counting.
    pub has_more: bool,
    /// The rule that would let the write through, unless it would be too long.
    pub rule: Option<String>,
}

impl Drift {
    pub(super) fn new(
        declarations: &[Declaration<'_>],
        decisive: usize,
        mode: ModeChoice,
        offence: Offence,
    ) -> Self {
        let declaration = &declarations[decisive];
        let mut provenance = declaration.provenance();
        if let Offence::Fields(Fields { findings, .. }) = &offence
            && let Some(place) = findings.first().and_then(|finding| finding.place.clone())
        {
            provenance.place = Some(place);
        }
        let others = declarations.iter().enumerate().filter(|(position, _)| *position != decisive);
        let also_in = others.map(|(_, other)| other.provenance()).collect();
        let is_from_managed_fields = declaration.is_from_managed_fields();
        Self { object: declaration.name(), provenance, also_in, is_from_managed_fields, mode, offence }
    }
}
