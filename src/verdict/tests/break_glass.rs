use jiff::Timestamp;

use super::*;
use crate::fixture::{context, snapshot};
use crate::kubernetes::review::Request;
use crate::verdict::break_glass::{BreakGlass, REASON, UNTIL, of_request};
use crate::verdict::{Judge, Subject};

const NOW: &str = "2030-01-01T12:00:00Z";
const SOON: &str = "2030-01-01T13:00:00Z";
const ADMINISTRATOR: &str = "system:masters";

/// A person in `group` changes the annotations from `old` to `new`.
fn outcome(group: &str, old: &Value, new: &Value) -> String {
    let object = |metadata: &Value| json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata});
    let mut review = review(PERSON, Some(&object(old)), Some(&object(new)));
    review["request"]["userInfo"]["groups"] = json!([group]);
    let body = review.to_string();
    let snapshot = snapshot(&config(""), "").unwrap();
    let mut context = context(&snapshot);
    context.world.now = NOW.parse::<Timestamp>().unwrap();
    let request = Request::parse(&body, &|_| false).unwrap();
    let subject = Subject::of(&context, &request).unwrap();
    match of_request(&Judge::new(&context, &request, &subject)) {
        BreakGlass::Closed => "closed".into(),
        BreakGlass::Open(grant) => format!("open: {}", grant.reason),
        BreakGlass::Opened(grant) => format!("opened: {}", grant.reason),
        BreakGlass::Refused(why) => format!("refused: {why}"),
    }
}

#[test]
fn only_an_administrator_opens_it_with_a_reason_and_an_end_within_the_cap() {
    let grant = |reason: &str, until: &str| json!({"annotations": {REASON: reason, UNTIL: until}});
    let (none, open) = (json!({}), grant("outage", SOON));
    let mut through_status = open.clone();
    let fields = json!({"f:metadata": {"f:annotations": {format!("f:{UNTIL}"): {}}}});
    through_status["managedFields"] =
        json!([{"manager": "kubectl", "subresource": "status", "fieldsV1": fields}]);
    let cases = [
        ("nothing is set", "", &none, &none, "closed"),
        ("an administrator sets it", ADMINISTRATOR, &none, &open, "opened: outage"),
        ("anyone else sets it", "", &none, &open, "refused: only members of breakGlass.groups"),
        ("anyone writes while it is open", "", &open, &open, "open: outage"),
        ("anyone closes it", "", &open, &none, "open: outage"),
        (
            "anyone else extends it",
            "",
            &open,
            &grant("outage", "2030-01-01T14:00:00Z"),
            "refused: only members",
        ),
        ("the reason is blank", ADMINISTRATOR, &none, &grant(" ", SOON), "refused: break-glass needs both"),
        (
            "the end is no time",
            ADMINISTRATOR,
            &none,
            &grant("outage", "soon"),
            "refused: driftgate.dev/break-glass-until must be",
        ),
        (
            "the end is past the cap",
            ADMINISTRATOR,
            &none,
            &grant("outage", "2030-01-02T12:00:00Z"),
            "refused: break-glass may last at most 4h",
        ),
        ("an old export is applied", "", &none, &grant("outage", "2029-01-01T12:00:00Z"), "closed"),
        ("it came through status", "", &through_status, &through_status, "closed"),
        ("that is then covered up", "", &through_status, &open, "refused: only members"),
    ];
    for (name, group, old, new, expected) in cases {
        let outcome = outcome(group, old, new);
        assert!(outcome.starts_with(expected), "{name}: {outcome}");
    }
}
