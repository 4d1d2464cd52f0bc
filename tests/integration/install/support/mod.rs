pub mod forbidden;
mod pod;
mod proxy;
mod release;
mod secret;
mod traffic;

pub use proxy::ServiceProxy;
pub use release::{ACCOUNT, CHART, MUTATING, Release, VALIDATING};
pub use secret::leaf;
pub use traffic::{Answer, Client, Traffic};

use crate::support::{Cluster, Ran, assert_has, eventually};

pub const HOTFIX: &str = "set image deploy/web app=shop/web:hotfix";
pub const DENIED: &str = "denied the request";
pub const UNANSWERED: &str = "failed calling webhook";
pub const SETTINGS: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: blue}}";
pub const RECOLOUR: &str = r#"patch configmap/settings -p {"data":{"colour":"red"}}"#;

/// A manifest that kubectl does not take for JSON.
pub fn document(flow_style: &str) -> String {
    format!("---\n{flow_style}\n")
}

#[track_caller]
pub fn assert_denied(ran: Ran, why: &str) {
    assert_has(&ran.exits(1).stderr, &[DENIED, why]);
}

/// Waits until a dry run of `dev`'s command fails with this text.
#[track_caller]
pub fn await_refusal(cluster: &Cluster, command: &str, text: &str) {
    eventually(&format!("`{command}` fails with `{text}`"), || {
        let ran = cluster.kubectl("dev", &format!("{command} --dry-run=server"));
        ran.code != 0 && ran.stderr.contains(text)
    });
}
