//! Gives each teammate a tmux pane: in a new window inside tmux, and else in a new session.

use std::ffi::{OsStr, OsString};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::names::{Id, Name};
use crate::paths::as_path;
use crate::problem::Agents;
use crate::system::{child, disk};
use crate::workspace::Workspace;

/// A pane has its own values for the variables that start like this.
const PANES_OWN: [&str; 6] = ["TMUX", "TERM", "PWD", "GIT_DIR", "GIT_INDEX", "GIT_WORK"];

/// A command to run in a pane, under a teammate's name.
pub struct Pane {
    pub title: Name,
    pub command: Vec<OsString>,
}

/// Opens the panes. Returns the name of the new session if there is no terminal to attach to it.
pub fn open(ws: &Workspace, panes: &[Pane]) -> Result<Option<String>> {
    let mut tmux = child::command("tmux", &ws.here.top);
    let mut detached = None;
    if std::env::var_os("TMUX").is_some() {
        tmux.args(["new-window", "-n", "teamtree"]);
    } else {
        let session = format!("teamtree-{}", Id::random());
        tmux.args(["new-session", "-s", &session]);
        if !std::io::stdin().is_terminal() {
            tmux.args(["-d", "-x", "200", "-y", "100"]);
            detached = Some(session);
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
        return Err(Agents::TmuxFailed { status: &status }.into());
    }
    Ok(detached)
}

/// Saves our variables for a pane, which would otherwise get those of tmux's server.
///
/// They may hold keys, so they go through a private file and not through arguments.
pub fn save_variables(ws: &Workspace) -> Result<PathBuf> {
    let is_the_panes = |name: &OsStr| {
        let name = name.as_encoded_bytes();
        PANES_OWN
            .iter()
            .any(|start| name.starts_with(start.as_bytes()))
    };
    let variables: Vec<_> = std::env::vars_os()
        .filter(|(name, _)| !is_the_panes(name))
        .collect();
    let file = ws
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
