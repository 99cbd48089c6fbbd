//! `run`: a command in a teammate's worktree, with its environment.

use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, IsTerminal, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;

use crate::carry::Manifest;
use crate::error::{Error, Result};
use crate::git::Location;
use crate::names::{Id, Name};
use crate::paths::as_path;
use crate::store::{Phase, State, Teammate};
use crate::system::fence::Fence;
use crate::system::{child, disk, interrupt};
use crate::workspace::Workspace;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writes {
    Anywhere,
    /// Not in the lead checkout or in other worktrees.
    Fenced,
}

#[derive(Clone, Copy)]
pub enum Stream {
    Out,
    Err,
}

pub struct Job<'a> {
    pub command: &'a [OsString],
    pub writes: Writes,
    /// A file from `pass_on_variables`.
    pub variables: Option<&'a Path>,
}

/// Becomes the command, so that its signals and its status are its own. Returns only on failure.
pub fn exec(ws: &Workspace, name: &Name, job: &Job) -> Result<std::io::Error> {
    let state = ws.store.read()?;
    let mate = state.get(name)?;
    if matches!(mate.phase, Phase::Creating { .. } | Phase::Removing { .. }) || !mate.path.is_dir()
    {
        return Err(Error::failed(format!("{name}'s worktree is not whole"))
            .hint("To see why: teamtree status"));
    }
    let mut command = child::command(&job.command[0], &mate.path);
    if let Some(file) = job.variables {
        command.envs(disk::read_json::<Vec<(OsString, OsString)>>(file)?.unwrap_or_default());
        disk::remove_all(file)?;
    }
    command
        .args(&job.command[1..])
        .envs(mate.environment(&state));
    if job.writes == Writes::Fenced {
        let fence = fence(ws, &state, mate)?;
        if fence.is_on_the_way(&disk::resolve(&std::env::temp_dir())) {
            let own = ws.admin(mate)?.note("tmp");
            disk::create_private_folder(&own)?;
            command.env("TMPDIR", own);
        }
        fence.raise()?;
    }
    Ok(command.exec())
}

fn fence(ws: &Workspace, state: &State, mate: &Teammate) -> Result<Fence> {
    let common = &ws.here.common;
    let registered = ws
        .repo()?
        .admin_folders()?
        .into_iter()
        .filter_map(|admin| Location::registered_top(&admin));
    let main = common
        .parent()
        .filter(|_| common.ends_with(".git"))
        .map(Path::to_owned);
    let leads = state
        .crews
        .iter()
        .map(|crew| crew.lead.to_path_buf())
        .chain(main);
    let closed = registered
        .chain(leads)
        .filter(|top| *top != *mate.path && top != common)
        .collect();
    // The links that `[carry] link` asked for lead into the lead checkout.
    let manifest = Manifest::read(&ws.admin(mate)?)?;
    let linked = manifest.paths().filter(|path| {
        std::fs::read_link(mate.path.join(path)).is_ok_and(|target| target == mate.lead.join(path))
    });
    let open: Vec<PathBuf> = linked
        .map(|path| mate.lead.join(path))
        .chain([mate.path.to_path_buf(), mate.out(), common.clone()])
        .collect();
    Ok(Fence { closed, open })
}

/// For each teammate, the arguments of a teamtree that runs the job for it.
fn one_each(ws: &Workspace, names: &[Name], job: &Job) -> Result<Vec<(Name, Vec<OsString>)>> {
    let state = ws.store.read()?;
    let program = child::own_program()?;
    let mates = state.select(names, &ws.team(&state))?;
    if mates.is_empty() {
        return Err(Error::usage("the team has no teammates to run this for")
            .hint("To start some: teamtree up"));
    }
    let arguments = |mate: &Teammate| {
        let start = [
            program.as_os_str(),
            "-C".as_ref(),
            ws.here.top.as_os_str(),
            "run".as_ref(),
            mate.name.as_str().as_ref(),
        ];
        let fence = (job.writes == Writes::Fenced).then_some(OsStr::new("--fence"));
        start
            .into_iter()
            .chain(fence)
            .chain([OsStr::new("--")])
            .map(OsStr::to_owned)
            .chain(job.command.iter().cloned())
            .collect()
    };
    Ok(mates
        .into_iter()
        .map(|mate| (mate.name.clone(), arguments(mate)))
        .collect())
}

/// Runs the job for the whole team at once, and gives the status of the first teammate that failed.
/// `on_line` says whether anyone is still reading; if not, the command gets a closed pipe too.
pub fn all(
    ws: &Workspace,
    job: &Job,
    on_line: &(dyn Fn(&Name, Stream, &[u8]) -> bool + Sync),
) -> Result<u8> {
    let relay = |name: &Name, stream, output: Box<dyn Read>| {
        BufReader::new(output)
            .split(b'\n')
            .map_while(Result::ok)
            .all(|line| on_line(name, stream, &line))
    };
    let run_one = |(name, arguments): &(Name, Vec<OsString>)| {
        let mut command = Command::new(&arguments[0]);
        command
            .args(&arguments[1..])
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut process = command
            .spawn()
            .map_err(|cause| child::cannot_start(&command, cause))?;
        thread::scope(|scope| {
            process
                .stdout
                .take()
                .map(|output| scope.spawn(|| relay(name, Stream::Out, Box::new(output))));
            process
                .stderr
                .take()
                .map(|output| scope.spawn(|| relay(name, Stream::Err, Box::new(output))));
            child::wait(&mut process)
        })
    };
    let runs = one_each(ws, &[], job)?;
    let statuses: Result<Vec<u8>> = interrupt::leave_to_child(|| {
        thread::scope(|scope| {
            let running: Vec<_> = runs
                .iter()
                .map(|run| scope.spawn(|| run_one(run)))
                .collect();
            running
                .into_iter()
                .map(|thread| thread.join().unwrap_or(Ok(1)))
                .collect()
        })
    });
    Ok(statuses?
        .into_iter()
        .find(|status| *status != 0)
        .unwrap_or(0))
}

/// Gives each teammate a pane. Returns the name of a new session that nobody is attached to.
pub fn in_tmux(ws: &Workspace, names: &[Name], job: &Job) -> Result<Option<String>> {
    let (is_inside, session) = (
        std::env::var_os("TMUX").is_some(),
        format!("teamtree-{}", Id::random()),
    );
    let is_detached = !is_inside && !std::io::stdin().is_terminal();
    let mut tmux = child::command("tmux", &ws.here.top);
    for (number, (name, mut arguments)) in one_each(ws, names, job)?.into_iter().enumerate() {
        arguments.insert(
            arguments.len() - job.command.len() - 1,
            pass_on_variables(ws)?,
        );
        match number {
            0 if is_inside => tmux.args(["new-window", "-n", "teamtree"]),
            0 => tmux.args(["new-session", "-s", &session]).args(
                is_detached
                    .then_some(["-d", "-x", "200", "-y", "100"])
                    .into_iter()
                    .flatten(),
            ),
            _ => tmux.args([";", "split-window"]),
        };
        tmux.arg("--")
            .args(arguments.iter().map(|argument| tmux_word(argument)));
        // The pane stays, so that the command's last words can be read.
        tmux.args([";", "set-option", "-w", "remain-on-exit", "on"]);
        tmux.args([";", "set-option", "-w", "pane-border-status", "top"]);
        tmux.args([
            ";",
            "select-pane",
            "-T",
            name.as_str(),
            ";",
            "select-layout",
            "tiled",
        ]);
    }
    match tmux
        .status()
        .map_err(|cause| child::cannot_start(&tmux, cause))?
    {
        status if status.success() => Ok(is_detached.then_some(session)),
        status => Err(Error::failed(format!("tmux failed with {status}"))),
    }
}

/// A pane gets the variables of tmux's server, and not ours. Ours may hold keys, so they go through
/// a private file and not through arguments. Returns the option that reads it.
fn pass_on_variables(ws: &Workspace) -> Result<OsString> {
    let is_the_panes = |name: &OsStr| {
        ["TMUX", "TERM", "PWD", "GIT_DIR", "GIT_INDEX", "GIT_WORK"]
            .iter()
            .any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
    };
    let file = ws
        .store
        .folder("runs")?
        .join(format!("{}.variables", Id::random()));
    disk::write_json(
        &file,
        &std::env::vars_os()
            .filter(|(name, _)| !is_the_panes(name))
            .collect::<Vec<_>>(),
    )?;
    Ok([OsStr::new("--variables"), file.as_os_str()].join(OsStr::new("=")))
}

/// tmux takes a `;` at the end of an argument for the end of a command, unless a backslash precedes it.
fn tmux_word(argument: &OsStr) -> OsString {
    match argument.as_encoded_bytes().strip_suffix(b";") {
        Some(start) => as_path(&[start, b"\\;"].concat()).into(),
        None => argument.to_owned(),
    }
}
