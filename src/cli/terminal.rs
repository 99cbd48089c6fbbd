//! Answers go to stdout, and progress and errors go to stderr.
//!
//! Colour goes through `anstream`, which honours `NO_COLOR` and strips it from pipes.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::ProgressBar;

use crate::error::{Error, Result};
use crate::names::Name;
use crate::team::Progress;

static SPINNER: Mutex<Option<ProgressBar>> = Mutex::new(None);

fn spinner() -> MutexGuard<'static, Option<ProgressBar>> {
    SPINNER.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn show_progress(progress: Progress) {
    let mut spinner = spinner();
    match progress {
        Progress::Working(what) if io::stderr().is_terminal() => {
            let bar = spinner.get_or_insert_with(ProgressBar::new_spinner);
            bar.set_message(what.to_owned());
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Progress::Working(_) => {}
        Progress::Notice(notice) => {
            drop(spinner);
            tell(&format!("{notice}\n"));
        }
        Progress::Handover(folder) => {
            drop(spinner);
            tell(&format!("Running in {}\n", crate::text::path(folder)));
        }
        Progress::Output(name, line) => {
            let line = crate::text::output_line(line);
            let write = || {
                let _ = io::stderr().write_all(&prefixed(name, line.as_bytes()));
            };
            match spinner.as_ref() {
                Some(bar) => bar.suspend(write),
                None => write(),
            }
        }
    }
}

pub fn end_progress() {
    if let Some(bar) = spinner().take() {
        bar.finish_and_clear();
    }
}

/// Puts a teammate's name in front of a line that its command printed.
pub fn prefixed(name: &Name, line: &[u8]) -> Vec<u8> {
    [format!("[{name}] ").as_bytes(), line, b"\n"].concat()
}

/// Tells whether anyone is still reading. A reader that has had enough is no error.
fn is_still_read(written: io::Result<()>) -> Result<bool> {
    match written {
        Ok(()) => Ok(true),
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(false),
        Err(cause) => Err(Error::failed(format!("cannot write the output: {cause}"))),
    }
}

/// Prints an answer on stdout, and tells whether anyone is still reading.
pub fn print(text: &str) -> Result<bool> {
    end_progress();
    let mut stdout = anstream::stdout().lock();
    is_still_read(
        stdout
            .write_all(text.as_bytes())
            .and_then(|()| stdout.flush()),
    )
}

/// Prints bytes for another program to read, with nothing stripped from them.
pub fn print_exactly(bytes: &[u8]) -> Result<bool> {
    end_progress();
    let mut stdout = io::stdout().lock();
    is_still_read(stdout.write_all(bytes).and_then(|()| stdout.flush()))
}

/// Prints a message on stderr.
pub fn tell(text: &str) {
    end_progress();
    let _ = anstream::stderr().write_all(text.as_bytes());
}
