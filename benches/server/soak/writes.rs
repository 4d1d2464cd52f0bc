//! Steady good and bad writes, and what became of each.

use std::fmt;
use std::ops::Range;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::install::{Answer, Client, UNANSWERED};
use crate::support::Cluster;

const WRITERS: usize = 4;
const PAUSE: Duration = Duration::from_millis(25);
const WEB: &str = "/apis/apps/v1/namespaces/shop/deployments/web";
const RECORDED: &str = "/api/v1/namespaces/shop/configmaps/recorded";

#[derive(Clone, Copy, PartialEq)]
pub enum Excuse {
    Killed,
    ApiServerDown,
}

struct Write {
    is_good: bool,
    during: Range<Instant>,
    answer: Answer,
}

pub struct Writes {
    done: Receiver<Write>,
    excuses: Vec<(Excuse, Range<Instant>)>,
}

#[derive(Default)]
pub struct Tally {
    good: usize,
    bad: usize,
    /// What each was told.
    good_refused: Vec<Answer>,
    bad_admitted: usize,
    to_killed: usize,
    api_server_down: usize,
}

impl Writes {
    /// They go on until this is dropped.
    pub fn start(cluster: &Cluster) -> Self {
        let (sender, done) = channel();
        for writer in 0..WRITERS {
            let (client, sender) = (Client::new(cluster), sender.clone());
            std::thread::spawn(move || {
                for turn in writer.. {
                    let (began, (is_good, answer)) = (Instant::now(), write(&client, turn));
                    if sender.send(Write { is_good, during: began..Instant::now(), answer }).is_err() {
                        return;
                    }
                    std::thread::sleep(PAUSE);
                }
            });
        }
        Self { done, excuses: Vec::new() }
    }

    /// A write that is under way during `fault` may fail for that reason.
    pub fn excuse(&mut self, excuse: Excuse, fault: impl FnOnce()) {
        let began = Instant::now();
        fault();
        self.excuses.push((excuse, began..Instant::now()));
    }

    /// Those that have ended since the last call.
    pub fn take(&self) -> Tally {
        let mut tally = Tally::default();
        for Write { is_good, during, answer } in self.done.try_iter() {
            *if is_good { &mut tally.good } else { &mut tally.bad } += 1;
            let overlaps = |(_, fault): &&(_, Range<_>)| fault.start < during.end && during.start < fault.end;
            match (&answer, self.excuses.iter().find(overlaps).map(|(excuse, _)| *excuse)) {
                (Answer::Allowed, _) => tally.bad_admitted += usize::from(!is_good),
                (Answer::Failed(why), Some(Excuse::Killed)) if why.contains(UNANSWERED) => {
                    tally.to_killed += 1
                }
                (Answer::Failed(why), Some(Excuse::ApiServerDown)) if !why.contains(UNANSWERED) => {
                    tally.api_server_down += 1
                }
                _ if is_good => tally.good_refused.push(answer),
                _ => {}
            }
        }
        tally
    }
}

/// Whether it is a good one, and its answer. Half go to listed objects, and half to one with only a record.
fn write(client: &Client, turn: usize) -> (bool, Answer) {
    let restart = json!({"kubectl.kubernetes.io/restartedAt": turn.to_string()});
    match turn % 4 {
        0 => {
            (true, client.patch(WEB, &json!({"spec": {"template": {"metadata": {"annotations": restart}}}})))
        }
        1 => (false, client.paint("red")),
        2 => (true, client.patch(RECORDED, &json!({"data": {"colour": "blue"}}))),
        _ => (false, client.patch(RECORDED, &json!({"data": {"colour": "red"}}))),
    }
}

impl Tally {
    pub const HEADER: &str =
        "Good writes | Refused | Bad writes | Admitted | In flight to a killed replica | Met no API server |";

    pub fn add(&mut self, other: Self) {
        self.good += other.good;
        self.bad += other.bad;
        self.good_refused.extend(other.good_refused);
        self.bad_admitted += other.bad_admitted;
        self.to_killed += other.to_killed;
        self.api_server_down += other.api_server_down;
    }

    pub fn assert_sound(&self) {
        assert_eq!(self.good_refused, [], "good writes were refused");
        assert_eq!(self.bad_admitted, 0, "bad writes were admitted");
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { good, bad, bad_admitted, to_killed, api_server_down, .. } = self;
        let refused = self.good_refused.len();
        write!(out, "{good} | {refused} | {bad} | {bad_admitted} | {to_killed} | {api_server_down} |")
    }
}
