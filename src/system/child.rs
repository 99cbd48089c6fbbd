//! Runs other people's programs: `setup`, `verify`, and git where it runs hooks.
//!
//! Such a program may print for minutes, ignore a request to stop, or leave a server running. None
//! of that may make teamtree hang.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use bstr::ByteSlice;
use rustix::process::{Resource, getrlimit, setrlimit};

use super::{interrupt, processes};
use crate::error::{Error, Result, cannot};

const TAIL_LINES: usize = 20;
/// A longer line is passed on in pieces of this many bytes.
const LONGEST_LINE: usize = 16 << 10;

/// Git sets these for its hooks. A child that inherited them would work on the wrong repository.
const GIT_CONTEXT: [&str; 14] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_ATTR_SOURCE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
];

/// Makes a command that will run in `dir`, on the repository that it finds there.
pub fn command(program: impl AsRef<std::ffi::OsStr>, dir: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(dir).env("PWD", dir);
    for variable in GIT_CONTEXT {
        command.env_remove(variable);
    }
    command
}

/// Puts the command in a process group of its own, which Ctrl-C in the terminal does not reach.
pub fn detach(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

/// Lets all other work on the machine go first.
pub fn lower_own_priority() {
    let _ = rustix::process::nice(10);
}

/// Raises the limit on open files to `count`, if it is lower and the system allows that.
pub fn allow_open_files(count: u64) {
    let mut limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < count) {
        limit.current = Some(limit.maximum.unwrap_or(count).min(count));
        let _ = setrlimit(Resource::Nofile, limit);
    }
}

/// Lets one thread at a time start a command, since that takes several more open files.
pub fn in_turn<T>(start: impl FnOnce() -> T) -> T {
    static STARTING: Mutex<()> = Mutex::new(());
    let _lock = STARTING.lock();
    start()
}

/// Ends this process at once, as `kill -9` would.
pub fn kill_self() {
    let _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL);
}

pub fn own_program() -> Result<PathBuf> {
    std::env::current_exe().map_err(cannot("find", Path::new("teamtree")))
}

pub fn cannot_start(command: &Command, cause: std::io::Error) -> Error {
    cannot("start", Path::new(command.get_program()))(cause)
}

/// Returns a status as a shell reports it.
pub fn exit_code(status: ExitStatus) -> u8 {
    status
        .code()
        .or(status.signal().map(|signal| 128 + signal))
        .unwrap_or(1) as u8
}

/// Waits for a child, and passes a request to stop on to it.
pub fn wait(child: &mut Child) -> Result<u8> {
    let mut was_signalled = false;
    loop {
        if let Some(status) = child
            .try_wait()
            .map_err(|cause| Error::failed(format!("cannot wait for a command: {cause}")))?
        {
            return Ok(exit_code(status));
        }
        if interrupt::requested() && !was_signalled {
            was_signalled = true;
            processes::signal_tree(child.id(), sysinfo::Signal::Term);
        }
        thread::sleep(Duration::from_millis(20));
    }
}

/// A command that has ended.
pub struct Finished {
    pub status: ExitStatus,
    /// These are the last lines of its output.
    pub tail: String,
}

/// Sends a command's output to a file, and returns that file to read from.
pub fn capture_output(command: &mut Command) -> Result<File> {
    let open = || -> std::io::Result<(File, File, File)> {
        let log = tempfile::NamedTempFile::new()?;
        Ok((log.reopen()?, log.as_file().try_clone()?, log.into_file()))
    };
    let (reader, stdout, stderr) = open().map_err(cannot("write in", &std::env::temp_dir()))?;
    command.stdout(stdout).stderr(stderr);
    Ok(reader)
}

fn start_with_log(command: &mut Command) -> Result<(Child, File)> {
    let reader = capture_output(command)?;
    let spawned = command.spawn();
    // The command would otherwise hold our ends of the two open for as long as the child runs.
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let child = spawned.map_err(|cause| cannot_start(command, cause))?;
    Ok((child, reader))
}

/// Runs a command to its end, or until `stop` says so, and passes on each line that it prints.
///
/// Output goes through a file. A pipe would stay open for as long as any server that the command
/// leaves running, and closing it would kill that server.
pub fn follow(
    command: &mut Command,
    on_line: &dyn Fn(&[u8]),
    stop: &dyn Fn() -> bool,
) -> Result<Finished> {
    let (child, reader) = in_turn(|| start_with_log(command))?;
    pass_on(
        child,
        |mut child| child.wait(),
        reader,
        LONGEST_LINE,
        on_line,
        stop,
    )
}

/// Does the same as [`follow`] for a child that is already running. `reader` has its output.
pub fn pass_on(
    child: Child,
    wait: fn(Child) -> std::io::Result<ExitStatus>,
    reader: File,
    longest: usize,
    on_line: &dyn Fn(&[u8]),
    stop: &dyn Fn() -> bool,
) -> Result<Finished> {
    let pid = child.id();
    let (sender, ended) = mpsc::channel();
    thread::spawn(move || sender.send(wait(child)));

    let mut reader = BufReader::new(reader);
    let mut line = Vec::new();
    let mut tail = VecDeque::new();
    let mut polls_since_stop = 0;
    loop {
        let status = ended.recv_timeout(Duration::from_millis(50)).ok();
        loop {
            let room = (longest - line.len()) as u64;
            let read = reader.by_ref().take(room).read_until(b'\n', &mut line);
            let is_whole = line.ends_with(b"\n") || line.len() == longest || status.is_some();
            if read.is_err() || line.is_empty() || !is_whole {
                break;
            }
            on_line(line.trim_end());
            tail.push_back(line.trim_end().to_str_lossy().into_owned());
            tail.drain(..tail.len().saturating_sub(TAIL_LINES));
            line.clear();
        }
        if let Some(status) = status {
            let status = status
                .map_err(|cause| Error::failed(format!("cannot wait for a command: {cause}")))?;
            return Ok(Finished {
                status,
                tail: Vec::from(tail).join("\n"),
            });
        }
        if stop() {
            match polls_since_stop {
                0 => processes::signal_tree(pid, sysinfo::Signal::Term),
                60 => processes::signal_tree(pid, sysinfo::Signal::Kill),
                _ => {}
            }
            polls_since_stop += 1;
        }
    }
}
