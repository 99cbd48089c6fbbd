//! Keeps the parts of an `up` in step, each of which runs on a thread of its own.
//!
//! The `setup` of `app` may need the files of `../kit`, and a failure in either must take both
//! back. So the code that makes worktrees calls [`meet`] between its steps. With one repository
//! there is nobody to meet, and that does nothing.

use std::cell::RefCell;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use crate::error::Kind;
use crate::error::{Error, Result};
use crate::problem::Across;

/// How far a part has come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Begun,
    Planned,
    /// Its worktrees lie inside another repository's, which must be checked out first.
    Inside,
    Filled,
    SetUp,
    Whole,
    Ended,
}

struct Meeting {
    /// The stage of each part, and whether any has failed.
    progress: Mutex<(Vec<Stage>, bool)>,
    news: Condvar,
}

thread_local! {
    static PLACE: RefCell<Option<(Arc<Meeting>, usize)>> = const { RefCell::new(None) };
}

/// Reports this thread's stage, and waits until `is_enough` holds. Tells whether a part has failed.
fn report(stage: Stage, fails: bool, is_enough: impl Fn(usize, &[Stage], bool) -> bool) -> bool {
    let Some((meeting, own)) = PLACE.with_borrow(Clone::clone) else {
        return false;
    };
    let mut progress = meeting
        .progress
        .lock()
        .unwrap_or_else(PoisonError::into_inner);
    progress.0[own] = progress.0[own].max(stage);
    progress.1 |= fails;
    meeting.news.notify_all();
    let waited = meeting
        .news
        .wait_while(progress, |it| !is_enough(own, &it.0, it.1));
    waited.unwrap_or_else(PoisonError::into_inner).1
}

/// Waits until all parts have come this far, and fails if one of them has failed.
pub fn meet(stage: Stage) -> Result<()> {
    let is_enough = |_, all: &[Stage], has_failed| has_failed || all.iter().all(|it| *it >= stage);
    match report(stage, false, is_enough) {
        true => Err(Across::CalledOff.into()),
        false => Ok(()),
    }
}

/// Tells the others to take their work back. The first part waits for that, since it goes last.
pub fn give_up() {
    report(Stage::Begun, true, |own, all, _| {
        own > 0 || all[1..].iter().all(|it| *it == Stage::Ended)
    });
}

/// Ends a thread's share of the meeting, even at a panic.
struct Departure {
    has_failed: bool,
}

impl Drop for Departure {
    fn drop(&mut self) {
        report(Stage::Ended, self.has_failed, |_, _, _| true);
    }
}

/// Does the work for all items at once.
pub fn side_by_side<I: Sync, T: Send>(
    items: &[I],
    work: impl Fn(&I) -> Result<T> + Sync,
) -> Vec<Result<T>> {
    if let [only] = items {
        return vec![work(only)];
    }
    let meeting = Arc::new(Meeting {
        progress: Mutex::new((vec![Stage::Begun; items.len()], false)),
        news: Condvar::new(),
    });
    let take_part = |number: usize| {
        PLACE.set(Some((Arc::clone(&meeting), number)));
        let mut departure = Departure { has_failed: true };
        let result = work(&items[number]);
        departure.has_failed = result.is_err();
        result
    };
    std::thread::scope(|scope| {
        let threads = (0..items.len()).map(|number| scope.spawn(move || take_part(number)));
        let ended = Vec::from_iter(threads).into_iter().map(|it| it.join());
        ended
            .map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

pub fn is_called_off(error: &Error) -> bool {
    error.is(Kind::CalledOff)
}
