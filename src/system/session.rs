//! Starts an agent in our place or in the background, and finds the one that has called a hook.
//!
//! A host runs its hook through a shell, as in `claude` → `sh -c` → `teamtree hook`. So the host is
//! seldom our own parent.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// The programs that stand between an agent host and the hook that it runs.
const GO_BETWEENS: [&str; 8] = [
    "sh", "bash", "dash", "zsh", "fish", "ksh", "env", "teamtree",
];

/// Replaces this process with the command, so it returns only if that fails.
pub fn replace_with(command: &mut Command) -> io::Error {
    command.exec()
}

/// Makes the command leave our terminal, so that it outlives it and cannot read from it.
pub fn without_terminal(command: &mut Command) -> &mut Command {
    let leave = || Ok(rustix::process::setsid().map(drop)?);
    // SAFETY: the closure makes one system call, and allocates nothing.
    unsafe { command.pre_exec(leave) }
}

/// Returns the id of the nearest ancestor of this process that is not a shell.
pub fn calling_program() -> Option<u32> {
    let mut system = System::new().ok()?;
    let details = ProcessRefreshKind::nothing().without_tasks();
    let mut pid = Pid::from_u32(std::os::unix::process::parent_id());
    loop {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, details);
        let process = system.process(pid)?;
        if !GO_BETWEENS.iter().any(|name| process.name() == *name) {
            return Some(pid.as_u32());
        }
        pid = process.parent()?;
    }
}
