//! An object that shows nothing of any applier. If a person has made it, it is drift where an owner lists it, and may
//! be unmanaged where none does.

use super::{Inspector, ScanResult, Search, SyncStatus};
use crate::declared::unmanaged::HandMade;
use crate::declared::{Applied, Declaration, Listing, Unguarded};
use crate::json::Object;
use crate::kubernetes::{LiveObject, ObjectRef};

pub const RECREATED: &str = "somebody else has created it, and its applier has not applied it since";

impl Inspector<'_> {
    /// `listed` is its entry in an inventory or a Helm release. `None` if nothing declares it.
    pub(super) fn not_applied(
        &self,
        live: &Object<'_>,
        listed: Option<Declaration<'_>>,
        search: &mut Search<'_>,
    ) -> Option<ScanResult> {
        let (id, live) = (ObjectRef::of(live), LiveObject::new(live));
        let no_record = || self.unseen(&[listed?], SyncStatus::Unguarded(Unguarded::NoRecord));
        let Some(made) = HandMade::of(id, &live) else { return no_record() };
        let declares = |applied: &&Applied<'_>| {
            if made.edit.is_some() { applied.has_adopted(id) } else { applied.declares(id) }
        };
        let Some(applied) = listed.and_then(|listed| listed.applied()).filter(declares) else {
            // Argo CD lists a copy of one of its objects, too. One that it has not compared may be git's.
            let may_be_declared =
                listed.and_then(|listed| listed.applied()?.owner?.listing(id)) == Some(Listing::Unknown);
            if may_be_declared && made.edit.is_none() {
                return no_record();
            }
            search.add(&live, made);
            return None;
        };
        // An applier puts no mark on a CRD, so it leaves nothing on one that already matches.
        if id.kind == "CustomResourceDefinition" && made.edit.is_none() {
            return no_record();
        }
        if applied.has_skipped(&live) {
            return self.unseen(&[listed?], SyncStatus::Unguarded(Unguarded::Skipped));
        }
        let result = self.unseen(&[listed?], SyncStatus::Drifted)?;
        let remark = (result.status == SyncStatus::Drifted).then_some(RECREATED);
        Some(ScanResult { remark, uid: live.metadata("uid").unwrap_or_default().into(), ..result })
    }
}
