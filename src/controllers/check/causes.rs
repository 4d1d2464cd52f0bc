//! From the API server's error for a failed webhook call, to what an operator should look at.

/// The first row with a phrase that is in the error counts.
const CAUSES: &[(&[&str], &str)] = &[
    (&["no endpoints available"], "no replica is ready, or the Service's selector fits no pod"),
    (
        &["certificate required", "bad certificate", "unknown certificate authority"],
        "the API server presents no certificate from `tls.clientCA`",
    ),
    (
        &["x509:"],
        "`caBundle` lacks the certificate's CA, or the certificate has expired or is for another name",
    ),
    (
        &["Address is not allowed"],
        "the control plane may not call the pod network, as on EKS with an overlay; set `hostNetwork`",
    ),
    (&["No agent available"], "the control plane's tunnel to the nodes (Konnectivity) is down"),
    (
        &["deadline exceeded", "i/o timeout", "Timeout exceeded", "handshake timeout", "timed out"],
        "a firewall or NetworkPolicy drops the control plane's packets to the pods' port, as on a private GKE \
         cluster; open that port, or set `ports.webhook` to one that is open",
    ),
    (
        &["connection refused", "no route to host", "network is unreachable", "connection reset", "EOF"],
        "no replica is ready, the Service leads to another port, or a firewall rejects the connection",
    ),
    (
        &["could not find the requested resource"],
        "the Service leads to another program, or to an older driftgate",
    ),
    (&["not found", "no service port"], "the Service is gone, or lacks the port that the webhook names"),
];

/// Whether it is our webhook that the API server could not call, and not another's.
pub fn is_failed_call(error: &str) -> bool {
    error.contains(r#"failed calling webhook "check.driftgate.dev""#)
}

pub fn likely_cause(error: &str) -> &'static str {
    let row = CAUSES.iter().find(|(phrases, _)| phrases.iter().any(|phrase| error.contains(phrase)));
    row.map_or("something between the control plane and the pods", |(_, cause)| cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_timeout_in_the_url_is_not_taken_for_one() {
        let call =
            r#"failed calling webhook "check.driftgate.dev": Post "https://a.b.svc:443/check?timeout=3s""#;
        for (error, cause) in [
            ("context deadline exceeded", "a firewall or NetworkPolicy"),
            ("dial tcp 10.96.0.7:443: connect: connection refused", "no replica is ready"),
            (
                "tls: failed to verify certificate: x509: certificate signed by unknown authority",
                "`caBundle`",
            ),
            ("remote error: tls: certificate required", "the API server presents no"),
            ("something new", "something between"),
        ] {
            let error = format!("{call}: {error}");
            assert!(is_failed_call(&error) && likely_cause(&error).starts_with(cause), "{error}");
        }
        assert!(!is_failed_call(r#"failed calling webhook "policy.example.com": EOF"#));
    }
}
