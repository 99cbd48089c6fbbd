//! Giving a teammate's shell commands its folder and variables, so that permission rules still match.
//!
//! Claude Code lets a `cd` in front of a command pass, but asks about an `export`. So the variables
//! go another way: at its start a session gets a script, which the host runs before each command,
//! and in which `cd FOLDER/.` loads the variables of the teammate whose folder that is.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::error::{Result, cannot};
use crate::names::Name;
use crate::store::{State, Teammate};
use crate::system::{child, disk};
use crate::text;
use crate::workspace::Workspace;

const SESSIONS: &str = "sessions";

fn notes(ws: &Workspace, session: &str) -> PathBuf {
    ws.store
        .path(SESSIONS)
        .join(Name::nearest(session).as_str())
}

/// Says that the session has the script.
fn mark(ws: &Workspace, session: &str) -> PathBuf {
    notes(ws, session).join("script")
}

fn leave(mark: &Path) -> Result<()> {
    disk::create_private_folder(mark.parent().unwrap_or(mark))?;
    disk::replace(mark, b"")
}

/// Whether this is the session's first sight of the teammate.
pub fn meets_first(ws: &Workspace, session: &str, name: &Name) -> Result<bool> {
    let mark = notes(ws, session).join(format!("met-{name}"));
    if mark.exists() {
        Ok(false)
    } else {
        leave(&mark).map(|()| true)
    }
}

pub fn prepare_session(ws: &Workspace, session: &str) -> Result<()> {
    let Some(file) = std::env::var_os("CLAUDE_ENV_FILE").map(PathBuf::from) else {
        return Ok(());
    };
    let program = text::quote_path(&child::own_program()?);
    let script = format!(
        "unalias cd 2>/dev/null || true\n\
        cd() {{ builtin cd \"$@\" || return; case \"${{1-}}\" in /*/.) eval \"$({program} exports 2>/dev/null)\";; esac; }}\n"
    );
    let appended = OpenOptions::new()
        .append(true)
        .create(true)
        .open(&file)
        .and_then(|mut file| file.write_all(script.as_bytes()));
    appended.map_err(cannot("write", &file))?;
    leave(&mark(ws, session))
}

pub fn forget_session(ws: &Workspace, session: &str) -> Result<()> {
    disk::remove_all(&notes(ws, session))
}

pub fn exports(mate: &Teammate, state: &State) -> String {
    let variables = mate.environment(state);
    let assignments = variables
        .iter()
        .map(|(name, value)| format!("{name}={}", text::quote(value.as_encoded_bytes())));
    format!("export {}", text::join(assignments, " "))
}

/// The command as the teammate must run it, if that differs.
///
/// It goes on a line of its own: after `cd … &&`, the `b` of `a & b` would run in the lead checkout.
pub fn rewrite(
    ws: &Workspace,
    state: &State,
    mate: &Teammate,
    session: &str,
    cwd: &Path,
    command: &str,
) -> Option<String> {
    let folder = if cwd.starts_with(&mate.path) {
        cwd
    } else {
        &mate.path
    };
    let preamble = if std::env::var_os("TEAMTREE_PATH").is_some_and(|path| path == *mate.path) {
        (folder != cwd).then(|| format!("cd {}", text::quote_path(folder)))?
    } else if mark(ws, session).exists() {
        format!("cd {}", text::quote_path(&folder.join(".")))
    } else {
        format!("cd {}\n{}", text::quote_path(folder), exports(mate, state))
    };
    (!command.starts_with(&format!("{preamble}\n"))).then(|| format!("{preamble}\n{command}"))
}
