//! What the user has typed, as far as hints need it.
//!
//! After `teamtree -C ../shop remove api` is refused, the hint must not remove the `api` of the
//! current folder. So each hint that is shown has the `-C` and the `--team` of the running command.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::names::Label;

/// The options that decide which repository and team a command is for.
#[derive(Debug, Default)]
pub struct Scope {
    pub directory: Option<PathBuf>,
    pub team: Label,
}

static SCOPE: OnceLock<Scope> = OnceLock::new();
static LEAD_FOLDER: OnceLock<PathBuf> = OnceLock::new();

/// Notes the scope of the running command. Only the first call counts.
pub fn set_scope(scope: Scope) {
    let _ = SCOPE.set(scope);
}

/// Names the folder that stands in for a `-C` which has named a worktree: in hints for the lead, and
/// in all hints once that worktree is removed.
pub fn set_lead_folder(folder: &Path) {
    let _ = LEAD_FOLDER.set(folder.to_owned());
}

pub(super) fn directory() -> Option<&'static Path> {
    let typed = SCOPE.get()?.directory.as_ref()?;
    match LEAD_FOLDER.get() {
        Some(lead) if !typed.exists() => Some(lead),
        _ => Some(typed),
    }
}

pub(super) fn directory_for_lead() -> Option<&'static Path> {
    let typed = SCOPE.get()?.directory.as_ref()?;
    Some(LEAD_FOLDER.get().unwrap_or(typed))
}

pub(super) fn team() -> Option<&'static str> {
    Some(SCOPE.get()?.team.as_ref()?.as_str())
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
