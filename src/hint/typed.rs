//! What the user has typed, as far as hints need it.
//!
//! After `teamtree -C ../shop remove api` is refused, the hint must not remove the `api` of the
//! current folder. So each hint that is shown has the `-C` and the `--team` of the running command.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::names::Label;

/// The options that decide which repository and team a command is for.
#[derive(Debug, Default)]
pub struct Scope {
    pub directory: Option<PathBuf>,
    pub team: Label,
}

static SCOPE: OnceLock<Scope> = OnceLock::new();
static LEADS_SCOPE: OnceLock<Scope> = OnceLock::new();

/// Notes the scope of the running command. Only the first call counts.
pub fn set_scope(scope: Scope) {
    let _ = SCOPE.set(scope);
}

/// Notes how the lead reaches the same team, for a `-C` that may have named a teammate's worktree.
pub fn set_leads_scope(scope: Scope) {
    let _ = LEADS_SCOPE.set(scope);
}

/// Returns the scope as it was typed, or the lead's once the command has removed that folder.
pub(super) fn scope() -> Option<&'static Scope> {
    let typed = SCOPE.get()?;
    match &typed.directory {
        Some(directory) if !directory.exists() => leads_scope(),
        _ => Some(typed),
    }
}

pub(super) fn leads_scope() -> Option<&'static Scope> {
    LEADS_SCOPE.get().or(SCOPE.get())
}

/// Returns the arguments of the running command. It leaves out the hidden options that the shell's
/// function and the live view put in front of the user's words.
pub(super) fn arguments() -> Vec<OsString> {
    let mut typed: Vec<OsString> = std::env::args_os().skip(1).collect();
    let hidden = match typed.first().and_then(|word| word.to_str()) {
        Some("--cd-file") => 2,
        Some("--text-and-json") => 1,
        _ => 0,
    };
    typed.split_off(hidden)
}
