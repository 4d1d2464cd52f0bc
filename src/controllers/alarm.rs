//! A Warning Event on our own pod, for a failure that lasts.

use std::fmt::Display;
use std::time::{Duration, Instant};

use crate::cluster::{Event, Events, Regarding};

/// Events expire, by default after an hour.
const REPEAT_AFTER: Duration = Duration::from_secs(1800);

pub struct Alarm {
    events: Events,
    pod: Regarding,
    /// The reason of the last Event, and when that was.
    sent: Option<(&'static str, Instant)>,
}

impl Alarm {
    pub fn new(events: Events, pod: Regarding) -> Self {
        Self { events, pod, sent: None }
    }

    /// `None` ends the failure.
    pub(super) fn set(&mut self, reason: &'static str, failure: Option<impl Display>) {
        let still_holds = |(known, at): &(&str, Instant)| *known == reason && at.elapsed() < REPEAT_AFTER;
        self.sent = self.sent.filter(|sent| failure.is_some() && still_holds(sent));
        if let (Some(failure), None) = (failure, self.sent) {
            let note = format!("{failure:#}");
            self.events.send(Event { regarding: self.pod.clone(), reason, action: "Check", note });
            self.sent = Some((reason, Instant::now()));
        }
    }
}
