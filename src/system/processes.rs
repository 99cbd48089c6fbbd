//! Finds out who is inside a folder, and whether a process still lives.
//!
//! A worktree must not be removed under a dev server or a shell that is still in it. Processes of
//! other users and of other containers are invisible here.

use std::ffi::{OsStr, OsString};
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use sysinfo::Signal;
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::error::{Error, Result};
use crate::text;

/// A running process.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Process {
    pub pid: u32,
    pub name: String,
    /// Its start, in seconds since 1970. It tells a process from a later one with the same id.
    pub started: u64,
}

impl Process {
    pub fn find(pid: u32) -> Option<Process> {
        with_process(pid, ProcessRefreshKind::nothing(), describe)
    }

    pub fn own() -> Result<Process> {
        Process::find(std::process::id()).ok_or_else(|| Error::failed("cannot list processes"))
    }

    pub fn is_alive(&self) -> bool {
        // The start time is derived from the boot time, which drifts as the clock is set.
        Process::find(self.pid).is_some_and(|now| now.started.abs_diff(self.started) < 5)
    }
}

impl Display for Process {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} (pid {})", self.name, self.pid)
    }
}

fn describe(process: &sysinfo::Process) -> Process {
    let name = text::printable(process.name().as_encoded_bytes());
    Process {
        pid: process.pid().as_u32(),
        name,
        started: process.start_time(),
    }
}

fn load(which: ProcessesToUpdate, details: ProcessRefreshKind) -> Result<System> {
    let mut system =
        System::new().map_err(|cause| Error::failed(format!("cannot list processes: {cause}")))?;
    system.refresh_processes_specifics(which, true, details.without_tasks());
    Ok(system)
}

fn with_process<T>(
    pid: u32,
    details: ProcessRefreshKind,
    read: impl Fn(&sysinfo::Process) -> T,
) -> Option<T> {
    let pid = Pid::from_u32(pid);
    let system = load(ProcessesToUpdate::Some(&[pid]), details).ok()?;
    system
        .process(pid)
        .filter(|process| process.status() != ProcessStatus::Zombie)
        .map(read)
}

pub fn arguments(pid: u32) -> Option<Vec<OsString>> {
    with_process(
        pid,
        ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always),
        |process| process.cmd().to_vec(),
    )
}

fn self_and_ancestors(system: &System, pid: Pid) -> impl Iterator<Item = Pid> {
    std::iter::successors(Some(pid), |pid| system.process(*pid)?.parent()).take(256)
}

/// Lists the ids of the processes that led to this one.
pub fn own_ancestors() -> Vec<u32> {
    let Ok(system) = load(ProcessesToUpdate::All, ProcessRefreshKind::nothing()) else {
        return Vec::new();
    };
    let own_pid = Pid::from_u32(std::process::id());
    self_and_ancestors(&system, own_pid)
        .skip(1)
        .map(Pid::as_u32)
        .collect()
}

/// Lists the current folders of this process and of those that led to it.
pub fn folders_of_callers() -> Vec<PathBuf> {
    let details = ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always);
    let read = |process: &sysinfo::Process| (process.cwd().map(Path::to_owned), process.parent());
    let mut folders = Vec::new();
    let mut next = Some(Pid::from_u32(std::process::id()));
    while let Some((folder, parent)) =
        next.and_then(|pid| with_process(pid.as_u32(), details, read))
    {
        folders.extend(folder);
        next = parent;
    }
    folders
}

/// Signals a child of ours and all that it started.
pub fn signal_tree(root: u32, signal: Signal) {
    let Ok(system) = load(ProcessesToUpdate::All, ProcessRefreshKind::nothing()) else {
        return;
    };
    for (pid, process) in system.processes() {
        if self_and_ancestors(&system, *pid).any(|ancestor| ancestor.as_u32() == root) {
            process.kill_with(signal);
        }
    }
}

/// Which of the marked processes to end.
#[derive(Clone, Copy)]
pub enum Reach<'a> {
    /// Those that are in the folder or in the session.
    Near {
        folder: &'a Path,
        session: Option<u32>,
    },
    Everywhere,
}

/// Ends the processes that have `variable` in their environment.
pub fn end_marked(variable: &OsStr, reach: Reach) {
    let details = ProcessRefreshKind::nothing()
        .with_cwd(UpdateKind::Always)
        .with_environ(UpdateKind::Always);
    for attempt in 0..50 {
        let Ok(system) = load(ProcessesToUpdate::All, details) else {
            return;
        };
        let ours: Vec<Pid> =
            self_and_ancestors(&system, Pid::from_u32(std::process::id())).collect();
        let is_left = |process: &&sysinfo::Process| {
            let is_near = || match reach {
                Reach::Everywhere => true,
                Reach::Near { folder, session } => {
                    process.cwd().is_some_and(|cwd| cwd.starts_with(folder))
                        || session.is_some() && process.session_id().map(Pid::as_u32) == session
                }
            };
            process.environ().iter().any(|entry| entry == variable)
                && is_near()
                && !ours.contains(&process.pid())
        };
        let left: Vec<_> = system.processes().values().filter(is_left).collect();
        if left.is_empty() {
            return;
        }
        for process in left {
            match attempt {
                0 => process.kill_with(Signal::Term),
                40.. => process.kill_with(Signal::Kill),
                _ => None,
            };
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
}

/// Whether the processes that started teamtree count as being inside a folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callers {
    Count,
    /// This is for a host that asks for the removal of the worktree that it sits in.
    Overlook,
    /// The shell in which the user has typed the command does not count, since it can go elsewhere.
    OverlookShell,
    /// No process counts at all. This is for inspecting an agent's work on that agent's behalf.
    OnlyTheWork,
}

/// Every process but teamtree's own, with the paths that it uses.
#[derive(Default)]
pub struct ProcessTable {
    rows: Vec<ProcessRow>,
    /// The shells in which this command was typed.
    own_shells: Vec<Pid>,
}

struct ProcessRow {
    process: Process,
    /// Its current folder, its program, and the files that it is writing.
    paths: Vec<PathBuf>,
}

impl ProcessRow {
    fn of(process: &sysinfo::Process) -> ProcessRow {
        let places = [process.cwd(), process.exe()]
            .into_iter()
            .flatten()
            .map(Path::to_owned);
        ProcessRow {
            process: describe(process),
            paths: places
                .chain(files_open_for_writing(process.pid()))
                .collect(),
        }
    }
}

impl ProcessTable {
    pub fn take(callers: Callers) -> Result<ProcessTable> {
        if callers == Callers::OnlyTheWork {
            return Ok(ProcessTable::default());
        }
        let details = ProcessRefreshKind::nothing()
            .with_cwd(UpdateKind::Always)
            .with_exe(UpdateKind::Always);
        let system = load(ProcessesToUpdate::All, details)?;
        ProcessTable::of(&system, callers)
    }

    fn of(system: &System, callers: Callers) -> Result<ProcessTable> {
        let own_pid = Pid::from_u32(std::process::id());
        // On macOS the list can come back empty. One that lacks this very process proves nothing.
        let own_process = system.process(own_pid).ok_or_else(|| {
            Error::failed("cannot list processes: the list lacks teamtree itself")
        })?;
        // Hooks run a copy of teamtree, so the name counts and the folder does not.
        let program = own_process.exe().and_then(Path::file_name);
        let is_teamtree = |pid: Pid| {
            let other = system
                .process(pid)
                .and_then(|process| process.exe()?.file_name());
            pid == own_pid || program.is_some() && other == program
        };
        let own_shells: Vec<Pid> = self_and_ancestors(system, own_pid)
            .take_while(|pid| is_teamtree(*pid) || is_shell(system, *pid))
            .collect();
        let overlooked: Vec<Pid> = match callers {
            Callers::Overlook => self_and_ancestors(system, own_pid).collect(),
            Callers::OverlookShell => own_shells.clone(),
            Callers::Count | Callers::OnlyTheWork => Vec::new(),
        };
        // The first process of our pipeline is this one, or the shell that runs the function from
        // `teamtree shell` around it.
        let pipeline = group_of(own_pid)
            .filter(|first| {
                self_and_ancestors(system, own_pid)
                    .take(2)
                    .any(|own| own == *first)
            })
            .and_then(|first| system.process(first));
        let others = system.processes().values().filter(|process| {
            let is_our_git = process.name() == "git" && process.parent().is_some_and(is_teamtree);
            let is_passed_over = is_our_git
                || overlooked.contains(&process.pid())
                || pipeline.is_some_and(|first| is_in_pipeline_of(first, process));
            !is_teamtree(process.pid())
                && !is_passed_over
                && !is_housekeeping(system, process.pid())
        });
        Ok(ProcessTable {
            rows: others.map(ProcessRow::of).collect(),
            own_shells,
        })
    }

    pub fn is_own_shell(&self, process: &Process) -> bool {
        self.own_shells.contains(&Pid::from_u32(process.pid))
    }

    pub fn inside(&self, folder: &Path) -> Vec<Process> {
        let users = self
            .rows
            .iter()
            .filter(|row| row.paths.iter().any(|path| path.starts_with(folder)));
        let mut inside: Vec<Process> = users.map(|row| row.process.clone()).collect();
        inside.sort_by_key(|process| process.pid);
        inside
    }
}

/// Recognises the `grep` of `teamtree land | grep x`. A shell puts the commands of one job in a
/// process group that has the id of the first.
fn is_in_pipeline_of(first: &sysinfo::Process, process: &sysinfo::Process) -> bool {
    process.pid() != first.pid()
        && process.parent() == first.parent()
        && group_of(process.pid()) == Some(first.pid())
}

fn group_of(pid: Pid) -> Option<Pid> {
    let pid = rustix::process::Pid::from_raw(pid.as_u32().try_into().ok()?)?;
    let group = rustix::process::getpgid(Some(pid)).ok()?;
    Some(Pid::from_u32(group.as_raw_pid().try_into().ok()?))
}

fn is_shell(system: &System, pid: Pid) -> bool {
    const SHELLS: [&str; 9] = [
        "sh", "bash", "dash", "zsh", "fish", "ksh", "tcsh", "nu", "pwsh",
    ];
    let program = system
        .process(pid)
        .and_then(|process| process.exe()?.file_name()?.to_str());
    // Some systems put the version after the name, as in `zsh-5.9`.
    program
        .and_then(|name| name.split('-').next())
        .is_some_and(|name| SHELLS.contains(&name))
}

/// A commit may start `git gc` in the background. That sits in the worktree, and uses no file of it.
fn is_housekeeping(system: &System, pid: Pid) -> bool {
    let is_git = |pid: &Pid| {
        system
            .process(*pid)
            .is_some_and(|process| process.name() == "git")
    };
    let is_gc = |words: Vec<OsString>| {
        words
            .get(1)
            .is_some_and(|subcommand| subcommand == "gc" || subcommand == "maintenance")
    };
    let mut gits = self_and_ancestors(system, pid).filter(is_git);
    gits.any(|git| arguments(git.as_u32()).is_some_and(is_gc))
}

/// Lists the files that a process is writing. It finds none where there is no `/proc`.
fn files_open_for_writing(pid: Pid) -> impl Iterator<Item = PathBuf> {
    let descriptors = std::fs::read_dir(format!("/proc/{pid}/fd"))
        .into_iter()
        .flatten()
        .flatten();
    descriptors
        .filter(|link| {
            link.metadata()
                .is_ok_and(|link| !link.permissions().readonly())
        })
        .filter_map(|link| std::fs::read_link(link.path()).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_lacks_this_process_is_not_taken_for_an_empty_one() {
        let nothing_listed = System::new().unwrap();

        assert!(ProcessTable::of(&nothing_listed, Callers::Count).is_err());
        assert!(ProcessTable::take(Callers::Count).is_ok());
    }
}
