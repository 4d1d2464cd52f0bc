//! `tls.clientCA`, with the API server given its certificate as `docs/security.md` says.

use std::process::Command;

use serde_json::json;

use super::support::{HOTFIX, Release, UNANSWERED, await_refusal};
use crate::support::client::Identity;
use crate::support::{APPLIER, WEB, eventually, run};

/// The block of that page which holds this text.
fn documented(text: &str) -> &'static str {
    let mut blocks = include_str!("../../../docs/security.md").split("```").skip(1).step_by(2);
    blocks.find(|block| block.contains(text)).unwrap().split_once('\n').unwrap().1
}

#[test]
fn the_api_server_is_heard_only_with_its_admission_kubeconfig() {
    let folder = tempfile::tempdir().unwrap();
    run(Command::new("sh").args(["-ec", documented("openssl req")]).current_dir(&folder), "").ok();
    let authority = std::fs::read_to_string(folder.path().join("client-ca.crt")).unwrap();
    let mut release = Release::install(&[("web.yaml", WEB)], json!({"tls": {"clientCA": authority}}));
    let (pod, address) = (release.pod("only"), release.service_address());
    let server = pod.start(address).ready();
    release.cluster.apply(APPLIER, WEB).ok();
    await_refusal(&release.cluster, HOTFIX, UNANSWERED);
    eventually("the server says why", || server.log().contains("refused a client without a certificate"));
    assert_eq!(server.metric("reviews_total", &[]), Some(0.0));

    for (name, text) in
        [("admission.yaml", "kind: AdmissionConfiguration"), ("kubeconfig.yaml", "kind: Config")]
    {
        let text = documented(text)
            .replace("/etc/kubernetes/admission", folder.path().to_str().unwrap())
            .replace(".svc", &format!(".svc:{}", address.port()));
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let flag = format!("--admission-control-config-file={}/admission.yaml", folder.path().display());
    release.cluster.api_server_flags.push(flag);
    release.cluster.start_api_server();
    await_refusal(&release.cluster, HOTFIX, "declared in git");
    await_refusal(&release.cluster, "delete deploy/web", "this request deletes it");

    // The API server has connections open by now.
    for (authority, answer) in [(Identity::generate().authority, UNANSWERED), (authority, "declared in git")]
    {
        release.upgrade(json!({"tls": {"clientCA": authority}})).ok();
        pod.sync_volumes(&release);
        await_refusal(&release.cluster, HOTFIX, answer);
    }
}
