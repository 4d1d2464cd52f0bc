//! The end of a refusal, which tells how an administrator gets past it.

use jiff::Timestamp;

use crate::admission::decision::Decision;
use crate::config::Config;
use crate::kubernetes::ObjectName;
use crate::kubernetes::review::Operation;
use crate::text::shell_word;
use crate::verdict::break_glass::{REASON, UNTIL, USUAL_LENGTH, suggested_end};
use crate::verdict::pause::EarlyResume;
use crate::verdict::{Drift, Offence};

const FOR_THE_GROUPS: &str = "\nOnly members of breakGlass.groups may pause or resume an applier.";

/// Empty if nobody may break the glass.
pub fn advice(decision: &Decision, config: &Config) -> String {
    if config.break_glass.groups.is_empty() {
        return String::new();
    }
    let (end, cap) = (suggested_end(config, Timestamp::now()), config.break_glass.max_duration.0);
    let length = if cap < USUAL_LENGTH { format!(" --for {}s", cap.as_secs()) } else { String::new() };
    let command = |target: &str| format!("driftgate break-glass {target} --reason '<reason>'{length}");
    // Opening the owner would let the write in, but its parent may undo that.
    if decision.switched.as_ref().is_some_and(|switched| switched.pauses) {
        let alone = if decision.only_switches() { "" } else { " That write must change nothing else." };
        return format!(
            "{FOR_THE_GROUPS}{alone}\n\
             In an incident, an administrator opens the object that needs the edit, and pauses its applier with it: {} --pause",
            command("KIND/NAME -n NAMESPACE")
        );
    }
    let way = match decision.drift() {
        Some(drift @ Drift { offence: Offence::Release(_), .. }) => command(&drift.object.arguments()),
        // Flux takes back what is written under kubectl's own field managers.
        Some(drift) if decision.operation != Operation::Create => {
            let target = target(decision, drift);
            format!(
                "kubectl annotate --overwrite {target} {REASON}='<reason>' {UNTIL}={end} --field-manager=driftgate\n\
                 or: {}",
                command(&target)
            )
        }
        // There is no object to annotate yet.
        drift => {
            let mut way =
                format!(r#"create it with the annotations {{"{REASON}": "<reason>", "{UNTIL}": "{end}"}}"#);
            let namespace = &decision.about.regarding.namespace;
            if !namespace.is_empty()
                && drift.is_none_or(|drift| matches!(drift.offence, Offence::Created { .. }))
            {
                way += &format!("\nor: {}", command(&shell_word(&format!("namespace/{namespace}"))));
            }
            way
        }
    };
    let resuming = if decision.only_switches() { FOR_THE_GROUPS } else { "" };
    format!("{resuming}\nIn an incident, an administrator can break the glass: {way}")
}

pub fn early_resume(EarlyResume { open_object, until, .. }: &EarlyResume) -> String {
    format!(
        "the applier is paused while {open_object} is open, until {until}, and would revert the fix; till then only \
         members of breakGlass.groups may resume it: driftgate break-glass {} --close",
        open_object.arguments()
    )
}

/// The object of the request, as arguments for kubectl.
fn target(decision: &Decision, drift: &Drift) -> String {
    if let Offence::CascadeDeleted { parent, .. } = &drift.offence {
        return shell_word(&parent.replacen(' ', "/", 1).to_lowercase());
    }
    let namespace = Some(decision.about.regarding.namespace.clone()).filter(|name| !name.is_empty());
    ObjectName { namespace, ..drift.object.clone() }.arguments()
}
