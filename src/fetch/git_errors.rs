//! Makes git's error output fit to show.

use crate::text::short_line;

/// What git, curl and the system say when a fetch over HTTP fails.
const HTTP_CAUSES: &[&str] = &[
    "Authentication failed",
    "could not read Username",
    "could not read Password",
    "returned error: 400",
    "returned error: 403",
    "returned error: 407",
    "returned error: 429",
    "returned error: 500",
    "returned error: 502",
    "returned error: 503",
    "returned error: 504",
    "not found",
    "couldn't find remote ref",
    "not our ref",
    "does not support shallow",
    "is this a git repository?",
    "Could not resolve host",
    "Could not resolve proxy",
    "CONNECT tunnel failed",
    "Failed to connect",
    "Connection refused",
    "Connection reset",
    "timed out",
    "Empty reply from server",
    "redirect",
    "certificate verification failed",
    "certificate problem",
    "certificate has expired",
    "certificate subject name",
    "SSL CA cert",
    "error setting certificate",
    "handshake",
    "TLS connection",
    "remote error",
    "protocol error",
    "RPC failed",
    "early EOF",
    "hung up unexpectedly",
    "index-pack failed",
    "File too large",
    "No space left on device",
    "Read-only file system",
    "Permission denied",
    "Out of memory",
];

/// The cause comes last, after any banner.
pub fn last_lines(stderr: &str) -> String {
    let lines: Vec<_> = stderr.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    short_line(&lines[lines.len().saturating_sub(6)..].join(" "), 600)
}

/// Over HTTP the server is sent the credential. It may echo it in any encoding, and git prints what
/// it says, so nothing is passed on but our own copy of the phrases that we know.
pub fn known_causes(stderr: &str) -> String {
    let stderr = stderr.to_lowercase();
    let causes = HTTP_CAUSES.iter().copied().filter(|cause| stderr.contains(&cause.to_lowercase()));
    let advice = "run git by hand for the whole message, which may quote a credential";
    causes.chain([advice]).collect::<Vec<_>>().join("; ")
}
