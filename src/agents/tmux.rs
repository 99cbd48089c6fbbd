//! Gives each teammate a tmux pane: in a new window inside tmux, and else in a new session.

use std::ffi::{OsStr, OsString};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::screen::Screen;
use crate::error::Result;
use crate::hosts::InputLine;
use crate::names::{Id, Name};
use crate::paths::{DiskPath, as_path};
use crate::problem::AgentProblem;
use crate::store::Worktree;
use crate::system::{child, disk};
use crate::team::Repository;

/// A pane has its own values for the variables that start like this.
const PANE_VARIABLE_PREFIXES: [&str; 7] = [
    "TMUX",
    "TERM",
    "PWD",
    "GIT_DIR",
    "GIT_INDEX",
    "GIT_WORK",
    super::command::MARK,
];

/// A command to run in a pane, under a teammate's name.
pub struct Pane {
    pub title: Name,
    pub command: Vec<OsString>,
}

/// Whether new panes may take over the terminal of a user who is outside tmux.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Terminal {
    MayAttach,
    Stays,
}

/// The pane in which an agent runs.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct PaneId {
    socket: DiskPath,
    id: String,
}

/// A new server reuses the ids of panes, so each has its teammate's id in this option.
const OWNER_OPTION: &str = "@teamtree";

impl PaneId {
    /// Marks the pane that this process runs in as the teammate's.
    pub fn claim_own(teammate: &Worktree) -> Option<PaneId> {
        let server = std::env::var("TMUX").ok()?;
        let pane = PaneId {
            socket: Path::new(server.rsplitn(3, ',').last()?).into(),
            id: std::env::var("TMUX_PANE").ok()?,
        };
        pane.ask(
            "set-option",
            &["-p", OWNER_OPTION, &teammate.id.to_string()],
        )?;
        Some(pane)
    }

    fn command(&self, verb: &str) -> Command {
        let mut tmux = child::command("tmux", Path::new("/"));
        tmux.arg("-S")
            .arg(&*self.socket)
            .args([verb, "-t", &self.id]);
        tmux
    }

    /// Returns nothing if tmux fails, as it does once the pane or its server has gone.
    fn ask(&self, verb: &str, arguments: &[&str]) -> Option<String> {
        let output = self.command(verb).args(arguments).output().ok()?;
        output
            .status
            .success()
            .then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Tells whether the pane's command has ended, if the pane is still the teammate's.
    fn is_dead(&self, teammate: &Worktree) -> Option<bool> {
        let answer = self.ask(
            "display-message",
            &["-p", &format!("#{{{OWNER_OPTION}}} #{{pane_dead}}")],
        )?;
        Some(answer.trim().strip_prefix(&format!("{} ", teammate.id))? == "1")
    }

    pub fn is_open(&self, teammate: &Worktree) -> bool {
        self.is_dead(teammate).is_some()
    }

    pub fn close_if_dead(&self, teammate: &Worktree) {
        if self.is_dead(teammate) == Some(true) {
            self.ask("kill-pane", &[]);
        }
    }

    /// Types a line if the host's prompt is empty, and tells whether tmux has taken it.
    pub fn enter(&self, teammate: &Worktree, input: &InputLine, line: &str) -> bool {
        let is_free = self
            .screen(teammate)
            .is_some_and(|screen| screen.shows_an_empty_prompt(input));
        if !is_free || self.ask("send-keys", &["-l", line]).is_none() {
            return false;
        }
        // Hosts take an Enter that follows at once for a part of something pasted.
        std::thread::sleep(std::time::Duration::from_millis(300));
        self.ask("send-keys", &["Enter"]).is_some()
    }

    /// Returns what the pane shows, if it is the teammate's and its keys go to its program.
    pub(super) fn screen(&self, teammate: &Worktree) -> Option<Screen> {
        let format = format!(
            "#{{{OWNER_OPTION}}} #{{pane_dead}}#{{pane_in_mode}} #{{cursor_x}} #{{cursor_y}} #{{cursor_flag}}"
        );
        let answer = self.ask(
            "display-message",
            &[
                "-p",
                &format,
                ";",
                "capture-pane",
                "-p",
                "-e",
                "-t",
                &self.id,
            ],
        )?;
        let mut lines = answer.lines();
        let cursor = lines
            .next()?
            .strip_prefix(&format!("{} 00 ", teammate.id))?;
        let mut numbers = cursor.split(' ').map(|number| number.parse::<usize>().ok());
        Some(Screen {
            cursor_column: numbers.next()??,
            cursor_line: numbers.next()??,
            is_cursor_shown: numbers.next()?? == 1,
            lines: lines.map(str::to_owned).collect(),
        })
    }

    /// Returns the text that the pane shows.
    pub fn capture(&self, teammate: &Worktree) -> Option<String> {
        self.is_dead(teammate)?;
        self.ask("capture-pane", &["-p", "-J"])
    }

    /// Shows the pane in this terminal, and returns tmux's exit status.
    pub fn attach(&self) -> Result<u8> {
        self.ask("select-window", &[]);
        self.ask("select-pane", &[]);
        let server = std::env::var("TMUX").unwrap_or_default();
        let is_inside = server.starts_with(&format!("{},", self.socket.to_string_lossy()));
        let mut tmux = self.command(if is_inside {
            "switch-client"
        } else {
            "attach-session"
        });
        if !is_inside {
            tmux.env_remove("TMUX");
        }
        let status = tmux
            .status()
            .map_err(|cause| child::cannot_start(&tmux, cause))?;
        Ok(child::exit_code(status))
    }
}

/// Opens the panes. Returns the name of the new session if there is no terminal to attach to it.
pub fn open(repository: &Repository, panes: &[Pane], terminal: Terminal) -> Result<Option<String>> {
    let mut tmux = child::command("tmux", &repository.here.top);
    let mut detached_session = None;
    if std::env::var_os("TMUX").is_some() {
        tmux.args(["new-window", "-n", "teamtree"]);
    } else {
        let session = format!("teamtree-{}", Id::random());
        tmux.args(["new-session", "-s", &session]);
        if terminal == Terminal::Stays || !std::io::stdin().is_terminal() {
            tmux.args(["-d", "-x", "200", "-y", "100"]);
            detached_session = Some(session);
        }
    }
    for (number, pane) in panes.iter().enumerate() {
        if number > 0 {
            tmux.args([";", "split-window"]);
        }
        tmux.arg("--")
            .args(pane.command.iter().map(|word| escape(word)));
        // The pane stays, so that the command's last words can be read.
        tmux.args([";", "set-option", "-w", "remain-on-exit", "on"]);
        tmux.args([";", "set-option", "-w", "pane-border-status", "top"]);
        tmux.args([";", "select-pane", "-T", pane.title.as_str()]);
        tmux.args([";", "select-layout", "tiled"]);
    }
    let status = tmux
        .status()
        .map_err(|cause| child::cannot_start(&tmux, cause))?;
    if !status.success() {
        return Err(AgentProblem::TmuxFailed { status: &status }.into());
    }
    Ok(detached_session)
}

/// Saves our variables for a pane, which would otherwise get those of tmux's server.
///
/// They may hold keys, so they go through a private file and not through arguments.
pub fn save_variables(repository: &Repository) -> Result<PathBuf> {
    let is_set_by_pane = |name: &OsStr| {
        let name = name.as_encoded_bytes();
        PANE_VARIABLE_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix.as_bytes()))
    };
    let variables: Vec<_> = std::env::vars_os()
        .filter(|(name, _)| !is_set_by_pane(name))
        .collect();
    let file = repository
        .store
        .folder("runs")?
        .join(format!("{}.variables", Id::random()));
    disk::write_json(&file, &variables)?;
    Ok(file)
}

/// Reads the file that `save_variables` wrote, and deletes it.
pub fn take_variables(file: &Path) -> Result<Vec<(OsString, OsString)>> {
    let variables = disk::read_json(file)?.unwrap_or_default();
    disk::remove_all(file)?;
    Ok(variables)
}

/// tmux takes a `;` at the end of an argument for the end of a command, unless it is escaped.
fn escape(argument: &OsStr) -> OsString {
    match argument.as_encoded_bytes().strip_suffix(b";") {
        Some(start) => as_path(&[start, b"\\;"].concat()).into(),
        None => argument.to_owned(),
    }
}
