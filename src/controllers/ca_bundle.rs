//! Which CAs the API server should trust us by.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use crate::tls::Certificate;

/// Another replica may serve a certificate that we have not loaded yet, or no longer hold.
const KEEP_OTHER_AUTHORITIES: Duration = Duration::from_secs(600);

/// Since when we have seen CAs registered that are not ours.
#[derive(Default)]
pub struct OtherAuthorities(BTreeMap<String, Instant>);

impl OtherAuthorities {
    /// Empty if we have no CA to publish, which leaves the field to somebody else.
    pub fn bundle(&mut self, ours: &str, registered: Vec<Certificate>) -> Vec<u8> {
        let mut bundle: BTreeSet<_> =
            Certificate::all_in(ours).into_iter().map(|certificate| certificate.pem).collect();
        self.0.retain(|pem, since| !bundle.contains(pem) && since.elapsed() < 2 * KEEP_OTHER_AUTHORITIES);
        for other in registered {
            if !ours.is_empty() && !bundle.contains(&other.pem) && other.not_after > jiff::Timestamp::now() {
                let since = self.0.entry(other.pem.clone()).or_insert_with(Instant::now);
                bundle.extend((since.elapsed() < KEEP_OTHER_AUTHORITIES).then_some(other.pem));
            }
        }
        bundle.into_iter().collect::<String>().into_bytes()
    }
}
