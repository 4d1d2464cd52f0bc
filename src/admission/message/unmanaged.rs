//! The words for the create of an unmanaged object.

use crate::admission::decision::{Action, Decision};
use crate::config::Mode;
use crate::declared::unmanaged::{entry_for, title};
use crate::verdict::{Softened, UnmanagedCreate};

pub fn rejection(decision: &Decision, create: &UnmanagedCreate) -> String {
    format!(
        "{}\nRequested by {}. Add it to git, or to unmanaged.ignore: {}",
        headline(create),
        decision.about.user,
        entry_for(create.object.id())
    )
}

pub fn warnings(action: &Action, create: &UnmanagedCreate) -> Vec<String> {
    let remark = match (action, &create.doubt) {
        (Action::BreakGlass(grant), _) => Some(super::by_break_glass(grant)),
        (Action::Annotate, Some(doubt)) if create.mode.softened == Some(Softened::MayBeDeclared) => {
            Some(format!("allowed only because {doubt}, and it may be declared there"))
        }
        (Action::Annotate, _) => None,
        (Action::Preview, _) => {
            let fate = if create.mode.mode == Mode::Reject { "refused" } else { "recorded as unmanaged" };
            return vec![super::preview(fate, &headline(create))];
        }
        _ => return Vec::new(),
    };
    [format!("unmanaged: {}", headline(create))].into_iter().chain(remark).collect()
}

pub fn headline(UnmanagedCreate { object, power, is_by_namespace, .. }: &UnmanagedCreate) -> String {
    let place = if *is_by_namespace { "this namespace" } else { "this cluster" };
    let power = power.as_ref().map(|power| format!("; {power}")).unwrap_or_default();
    format!("{} is not declared in git, which governs {place}{power}", title(object))
}
