//! Turns Ctrl-C into a request to stop at the next safe point.
//!
//! A command that died between two of its steps would leave work for the next one to finish. So
//! long work calls [`check`] between steps. A second Ctrl-C ends the program at once.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::low_level;

use crate::error::{Error, Result};

static REQUESTED: AtomicBool = AtomicBool::new(false);
static PAUSE_REQUESTED: AtomicBool = AtomicBool::new(false);
static CHILD_HAS_KEYBOARD: AtomicBool = AtomicBool::new(false);

pub fn catch() {
    static CAUGHT: Once = Once::new();
    CAUGHT.call_once(|| {
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            let handler = move || {
                let is_ours = signal != SIGINT || !CHILD_HAS_KEYBOARD.load(Ordering::Relaxed);
                if is_ours && REQUESTED.swap(true, Ordering::Relaxed) {
                    let _ = low_level::emulate_default_handler(signal);
                }
            };
            // SAFETY: the handler uses only atomics and a function that is safe in a handler.
            // Registration fails only for signals that cannot be caught.
            let _ = unsafe { low_level::register(signal, handler) };
        }
    });
}

/// Also catches the signals to quit and to pause, for a program that must first restore the terminal.
pub fn catch_all() {
    catch();
    for (signal, flag) in [(SIGQUIT, &REQUESTED), (SIGTSTP, &PAUSE_REQUESTED)] {
        let handler = move || {
            if CHILD_HAS_KEYBOARD.load(Ordering::Relaxed) || flag.swap(true, Ordering::Relaxed) {
                let _ = low_level::emulate_default_handler(signal);
            }
        };
        // SAFETY: as in `catch`.
        let _ = unsafe { low_level::register(signal, handler) };
    }
}

pub fn is_asked_to_pause() -> bool {
    PAUSE_REQUESTED.swap(false, Ordering::Relaxed)
}

/// Stops this process until the shell has it go on.
pub fn pause() {
    let _ = low_level::emulate_default_handler(SIGTSTP);
}

/// Leaves Ctrl-C to a child that runs in the foreground for as long as `wait` does.
pub fn leave_to_child<T>(wait: impl FnOnce() -> T) -> T {
    catch();
    CHILD_HAS_KEYBOARD.store(true, Ordering::Relaxed);
    let result = wait();
    CHILD_HAS_KEYBOARD.store(false, Ordering::Relaxed);
    result
}

pub fn requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}

pub fn check() -> Result<()> {
    if requested() {
        Err(Error::failed("interrupted"))
    } else {
        Ok(())
    }
}
