//! How many refreshes rejections may cause. Each requester has an allowance of its own, so that an
//! operator that is rejected all day takes nothing from a person who has just pushed.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::bucket::Bucket;
use crate::hash::hash;

const BURST: u32 = 4;
const REFILL: Duration = Duration::from_secs(2);
/// Only those who asked in the last few seconds are remembered.
const MAX_REQUESTERS: usize = 256;

/// A user name, which may be of any length, as a number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Requester(u64);

pub struct Allowance {
    accounts: HashMap<Requester, Account>,
    /// Those who keep asking for more than their own also share this, so that their number adds no load.
    overdrawn: Bucket,
}

struct Account {
    bucket: Bucket,
    is_overdrawn: bool,
}

impl Requester {
    pub fn named(name: &str) -> Self {
        Self(hash(name))
    }
}

impl Default for Allowance {
    fn default() -> Self {
        Self { accounts: HashMap::new(), overdrawn: Bucket::new(1, REFILL) }
    }
}

impl Allowance {
    pub fn take(&mut self, requester: Requester, now: Instant) -> bool {
        self.accounts.retain(|_, account| !account.bucket.is_full(now));
        if self.accounts.len() >= MAX_REQUESTERS && !self.accounts.contains_key(&requester) {
            return self.overdrawn.take(now);
        }
        let new = || Account { bucket: Bucket::new(BURST, REFILL), is_overdrawn: false };
        let account = self.accounts.entry(requester).or_insert_with(new);
        let is_granted = account.bucket.take(now);
        account.is_overdrawn |= !is_granted;
        is_granted && (!account.is_overdrawn || self.overdrawn.take(now))
    }

    /// A refresh that found a new commit is free. Any other also costs the time that it `took`, or a
    /// slow remote would earn the next refresh while this one runs.
    pub fn settle(&mut self, requester: Requester, found_news: bool, took: Duration) {
        match self.accounts.get_mut(&requester) {
            Some(account) if found_news => account.bucket.give_back(),
            Some(account) => account.bucket.hold_back(took),
            None => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operators_share_a_trickle_and_never_use_up_a_persons_refresh() {
        for seed in 0..20 {
            let (mut random, mut allowance) = (fastrand::Rng::with_seed(seed), Allowance::default());
            let (operators, start) = (random.usize(1..50), Instant::now() + Duration::from_secs(60));
            let mut granted_once_settled = 0;
            for tick in 0..240 {
                let now = start + Duration::from_millis(500) * tick;
                for operator in 0..operators {
                    let is_granted = allowance.take(Requester::named(&format!("operator-{operator}")), now);
                    granted_once_settled += usize::from(is_granted && tick >= 40);
                }
                let person = Requester::named(&format!("person-{}", random.u32(..)));
                assert!(allowance.take(person, now), "seed {seed}, tick {tick}");
            }
            // One for each two of the last hundred seconds.
            assert!((25..=51).contains(&granted_once_settled), "seed {seed}: {granted_once_settled}");
        }
    }
}
