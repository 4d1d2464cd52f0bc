//! Which kinds can be unmanaged, and which of them matter most.

use crate::json::Object;
use crate::kubernetes::ObjectRef;

/// By group. Pods and Jobs are how people debug, and the rest come and go or register themselves. Reviews and
/// TokenRequests are never stored.
const LEFT_OUT: &[(&str, &str)] = &[
    ("", "Binding Event Node Pod"),
    ("apps", "ControllerRevision"),
    ("authentication.k8s.io", "*"),
    ("authorization.k8s.io", "*"),
    ("batch", "Job"),
    ("certificates.k8s.io", "CertificateSigningRequest"),
    ("cilium.io", "CiliumEndpoint CiliumIdentity"),
    ("coordination.k8s.io", "*"),
    ("events.k8s.io", "*"),
    ("openreports.io", "*"),
    ("wgpolicyk8s.io", "*"),
];

pub fn is_left_out(group: &str, kind: &str) -> bool {
    let mut rows = LEFT_OUT.iter().filter(|(known, _)| *known == group);
    rows.any(|(_, kinds)| kinds.split(' ').any(|known| known == "*" || known == kind))
}

/// A Secret that asks for a service account's token, or is a bootstrap token. Its metadata alone has no `type`.
pub fn is_token(id: ObjectRef<'_>, object: &Object<'_>) -> bool {
    id.is_secret()
        && match object.tree.text_at(&["type"]) {
            Some(name) => {
                matches!(name, "kubernetes.io/service-account-token" | "bootstrap.kubernetes.io/token")
            }
            None => {
                object.annotation("kubernetes.io/service-account.name").is_some()
                    || id.name.starts_with("bootstrap-token-")
            }
        }
}

/// RBAC, network policies of any make, and admission.
pub fn controls_access(group: &str, kind: &str) -> bool {
    matches!(group, "rbac.authorization.k8s.io" | "admissionregistration.k8s.io")
        || kind.ends_with("NetworkPolicy")
}
