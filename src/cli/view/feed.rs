//! Keeps the view's data current, on three threads: for the agents, for the work, and for the forge.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::Place;
use super::model::{MOST_LINES, Subject, Update};
use crate::command;
use crate::ops::status::{self, board};

const AGENT_POLL_INTERVAL: Duration = Duration::from_millis(500);
/// After reading the work, the feed rests this many times as long as that took. `IDLE_REST` applies
/// while there is no sign of a change, and keeps an idle view near one percent of a core.
const IDLE_REST: u32 = 120;
const BUSY_REST: u32 = 3;
const SHORTEST_IDLE_REST: Duration = Duration::from_secs(2);

pub struct Feed {
    subjects: Sender<Option<Subject>>,
    last: Option<Subject>,
    threads: [JoinHandle<Option<()>>; 2],
    /// The thread that fetches ends once this is dropped.
    _keep_fetching: Sender<()>,
}

impl Feed {
    pub fn start(place: Place, updates: &Sender<Update>) -> Feed {
        let (subjects, wanted) = mpsc::channel();
        let (signal, change_signals) = mpsc::channel();
        let (keep_fetching, closed) = mpsc::channel();
        let fetching = place.clone();
        thread::spawn(move || fetch(&fetching, &closed));
        let agents_poller = {
            let (place, updates) = (place.clone(), updates.clone());
            move || poll_agents(&place, &updates, &wanted, &signal)
        };
        let updates = updates.clone();
        let threads = [
            thread::spawn(agents_poller),
            thread::spawn(move || poll_work(&place, &updates, &change_signals)),
        ];
        Feed {
            subjects,
            last: None,
            _keep_fetching: keep_fetching,
            threads,
        }
    }

    /// Tells the feed what the lower half of the screen is to show.
    pub fn follow(&mut self, subject: Option<Subject>) {
        if subject != self.last {
            self.last.clone_from(&subject);
            let _ = self.subjects.send(subject);
        }
    }

    /// A thread ends only by a panic, which has given the terminal back.
    pub fn is_alive(&self) -> bool {
        !self.threads.iter().any(JoinHandle::is_finished)
    }
}

/// Reads the agents and the chosen teammate's lines, and signals when the work may have changed.
fn poll_agents(
    place: &Place,
    updates: &Sender<Update>,
    wanted: &mpsc::Receiver<Option<Subject>>,
    signal: &Sender<()>,
) -> Option<()> {
    let (mut subject, mut last_mtimes) = (None, None);
    loop {
        let mut is_new = true;
        match wanted.recv_timeout(AGENT_POLL_INTERVAL) {
            Ok(first) => subject = wanted.try_iter().last().unwrap_or(first),
            Err(RecvTimeoutError::Timeout) => is_new = false,
            Err(RecvTimeoutError::Disconnected) => return None,
        }
        // The other thread reports what keeps the team from being read.
        let Ok(team) = place.open() else {
            continue;
        };
        let lines = match &subject {
            Some(Subject::Output(name)) => Some(board::output(&team, name, MOST_LINES)),
            Some(Subject::Diff(trees)) if is_new => Some(board::diff(&team, trees, MOST_LINES)),
            _ => None,
        };
        if let Some((subject, lines)) = subject.clone().zip(lines) {
            updates
                .send(Update::Lines(
                    subject,
                    lines.unwrap_or_else(|error| vec![error.message()]),
                ))
                .ok()?;
        }
        if let Ok(roll) = board::roll(&team) {
            updates.send(Update::Teammates(roll.teammates)).ok()?;
            if last_mtimes
                .replace(roll.signs.clone())
                .is_some_and(|last| last != roll.signs)
            {
                signal.send(()).ok()?;
            }
        }
    }
}

/// Reads every teammate's changes, and rests for longer the longer that took.
fn poll_work(
    place: &Place,
    updates: &Sender<Update>,
    change_signals: &mpsc::Receiver<()>,
) -> Option<()> {
    loop {
        let began = Instant::now();
        let work = place.open().and_then(|team| board::work(&team));
        let cost = began.elapsed();
        updates.send(Update::Work(work)).ok()?;
        thread::sleep(cost * BUSY_REST);
        if change_signals.recv_timeout((cost * IDLE_REST).max(SHORTEST_IDLE_REST))
            == Err(RecvTimeoutError::Disconnected)
        {
            return None;
        }
        // The next read answers all signals that have come so far.
        while change_signals.try_recv().is_ok() {}
    }
}

/// Fetches once a minute while a pull request is open. The result, or the reason for a failure,
/// goes into the state, where the other threads see it.
fn fetch(place: &Place, closed: &mpsc::Receiver<()>) {
    loop {
        let has_open_pull_requests = place
            .open()
            .and_then(|team| status::has_open_pull_requests(&team));
        if has_open_pull_requests.unwrap_or(false) {
            let _ = place.run(&command!["teamtree", "status", "--fetch"]);
        }
        if closed.recv_timeout(status::FETCH_INTERVAL) != Err(RecvTimeoutError::Timeout) {
            return;
        }
    }
}
