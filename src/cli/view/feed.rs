//! Keeps the view's data current, on three threads: for what is cheap, for the work, and for the forge.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::Place;
use super::model::{MOST_LINES, News, Subject};
use crate::command;
use crate::ops::status::{self, board};

const GLANCE: Duration = Duration::from_millis(500);
/// After reading the work, the feed rests this many times as long as that took. The first holds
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
    pub fn start(place: Place, news: &Sender<News>) -> Feed {
        let (subjects, wanted) = mpsc::channel();
        let (signal, signs) = mpsc::channel();
        let (keep_fetching, closed) = mpsc::channel();
        let fetching = place.clone();
        thread::spawn(move || fetch(&fetching, &closed));
        let (glancing, looking) = ((place.clone(), news.clone()), (place, news.clone()));
        let threads = [
            thread::spawn(move || glance(&glancing.0, &glancing.1, &wanted, &signal)),
            thread::spawn(move || look(&looking.0, &looking.1, &signs)),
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
fn glance(
    place: &Place,
    news: &Sender<News>,
    wanted: &mpsc::Receiver<Option<Subject>>,
    signal: &Sender<()>,
) -> Option<()> {
    let (mut subject, mut signs) = (None, None);
    loop {
        let mut is_new = true;
        match wanted.recv_timeout(GLANCE) {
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
            news.send(News::Lines(
                subject,
                lines.unwrap_or_else(|it| vec![it.message()]),
            ))
            .ok()?;
        }
        if let Ok(roll) = board::roll(&team) {
            news.send(News::Roll(roll.teammates)).ok()?;
            if signs
                .replace(roll.signs.clone())
                .is_some_and(|last| last != roll.signs)
            {
                signal.send(()).ok()?;
            }
        }
    }
}

fn look(place: &Place, news: &Sender<News>, signs: &mpsc::Receiver<()>) -> Option<()> {
    loop {
        let began = Instant::now();
        let work = place.open().and_then(|team| board::work(&team));
        let cost = began.elapsed();
        news.send(News::Work(work)).ok()?;
        thread::sleep(cost * BUSY_REST);
        if signs.recv_timeout((cost * IDLE_REST).max(SHORTEST_IDLE_REST))
            == Err(RecvTimeoutError::Disconnected)
        {
            return None;
        }
        signs.try_iter().for_each(drop);
    }
}

/// Fetches once a minute while work is on offer. What that finds, or why it has failed, goes into the
/// state, where the other threads see it.
fn fetch(place: &Place, closed: &mpsc::Receiver<()>) {
    loop {
        let is_worth_it = place
            .open()
            .and_then(|team| status::has_open_pull_requests(&team));
        if is_worth_it.unwrap_or(false) {
            let _ = place.run(&command!["teamtree", "status", "--fetch"]);
        }
        if closed.recv_timeout(status::FETCH_INTERVAL) != Err(RecvTimeoutError::Timeout) {
            return;
        }
    }
}
