//! Tells whether a program has left anything running, without a look at every process.
//!
//! On Linux a process can adopt its descendants whose parents have died. If it then has no child,
//! it has no descendant at all. Fifty supervisors can each ask that with one system call.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};

use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions, wait};

/// Makes this process the parent of all its orphaned descendants. Tells whether that is possible.
pub fn adopt() -> bool {
    #[cfg(target_os = "linux")]
    return rustix::process::set_child_subreaper(Some(rustix::process::getpid())).is_ok();
    #[cfg(not(target_os = "linux"))]
    false
}

/// Waits for a child, and reaps the orphans that exit meanwhile. No other thread may wait for one.
pub fn wait_for(child: Child) -> io::Result<ExitStatus> {
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == Pid::from_child(&child) => {
                return Ok(ExitStatus::from_raw(status.as_raw()));
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(cause) => return Err(cause.into()),
        }
    }
}

/// Collects the exit status of each child that has exited, so that no zombie stays.
pub fn reap() {
    are_any_left();
}

/// Tells whether this process has a child that is still running.
pub fn are_any_left() -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Err(Errno::CHILD) => return false,
            Ok(None) | Err(_) => return true,
        }
    }
}
