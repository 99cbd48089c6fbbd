//! Runs a program that must neither ask anything nor hang.
//!
//! `git fetch` may ask for a passphrase, or wait on a dead network. Nobody may be there to answer
//! or to press Ctrl-C.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group, setsid};

use super::{child, interrupt};
use crate::error::Result;

/// Runs a command without a terminal. It gives up, and returns `None`, once the command has
/// printed nothing for as long as `timeout`.
pub fn run(command: &mut Command, timeout: Duration) -> Result<Option<Output>> {
    // The command is out of reach of Ctrl-C in the terminal, so that is passed on from here.
    interrupt::catch();
    let outcome = watch(command, timeout).map_err(|cause| child::cannot_start(command, cause));
    interrupt::check()?;
    outcome
}

fn watch(command: &mut Command, timeout: Duration) -> io::Result<Option<Output>> {
    // A pipe would stay open for as long as a credential cache that the command starts.
    let stdout = tempfile::tempfile()?;
    let stderr = tempfile::tempfile()?;
    command
        .stdin(Stdio::null())
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?);
    // ssh asks through /dev/tty, which a session of its own does not have.
    // SAFETY: `setsid` is one system call, which is safe between `fork` and `exec`.
    unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
    let mut process = command.spawn()?;

    let mut printed = 0;
    let mut last_heard = Instant::now();
    loop {
        if let Some(status) = process.try_wait()? {
            return Ok(Some(Output {
                status,
                stdout: contents(stdout)?,
                stderr: contents(stderr)?,
            }));
        }
        let now_printed = stdout.metadata()?.len() + stderr.metadata()?.len();
        if now_printed > printed {
            printed = now_printed;
            last_heard = Instant::now();
        } else if last_heard.elapsed() > timeout || interrupt::requested() {
            return end(process).map(|()| None);
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn end(mut process: Child) -> io::Result<()> {
    // Git removes its lock files when it is asked to end, so it gets a moment for that.
    let group = Pid::from_child(&process);
    let _ = kill_process_group(group, Signal::TERM);
    std::thread::sleep(Duration::from_millis(100));
    let _ = kill_process_group(group, Signal::KILL);
    process.wait().map(drop)
}

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Returns how long a remote may stay silent: `TEAMTREE_NETWORK_TIMEOUT`, or else the `usual` time.
pub fn network_patience(usual: Duration) -> Duration {
    match std::env::var("TEAMTREE_NETWORK_TIMEOUT").map(|typed| typed.parse()) {
        Ok(Ok(seconds)) => Duration::from_secs(seconds),
        _ => usual,
    }
}
