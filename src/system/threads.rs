//! Runs work side by side that waits for locks and for other programs.
//!
//! Such work must stay out of rayon's pool. A thread there that holds a lock may pick up another
//! piece of work that waits for the same lock, and then never ends.

use std::sync::{Mutex, PoisonError};
use std::thread;

/// Does the work for all items at once, and returns the results in the order of the items.
pub fn side_by_side<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    a_few_at_a_time(usize::MAX, items, work)
}

/// Does the same with at most this many threads.
pub fn a_few_at_a_time<I: Send, T: Send>(
    most: usize,
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    let items: Vec<I> = items.into_iter().collect();
    let helpers = items.len().min(most).saturating_sub(1);
    let waiting = Mutex::new(items.into_iter().enumerate());
    let next = || {
        let mut waiting = waiting.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.next()
    };
    let work_until_none_is_left = || {
        let mut results = Vec::new();
        while let Some((number, item)) = next() {
            results.push((number, work(item)));
        }
        results
    };
    let mut results = thread::scope(|scope| {
        let threads: Vec<_> = (0..helpers)
            .map(|_| scope.spawn(work_until_none_is_left))
            .collect();
        let mut results = work_until_none_is_left();
        for thread in threads {
            match thread.join() {
                Ok(more) => results.extend(more),
                Err(panic) => std::panic::resume_unwind(panic),
            }
        }
        results
    });
    results.sort_by_key(|(number, _)| *number);
    results.into_iter().map(|(_, result)| result).collect()
}
