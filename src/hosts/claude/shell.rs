//! Runs a teammate's shell commands in its worktree, in a way that permission rules do not see.
//!
//! With `cd WORKTREE` in front of a git command, Claude Code would ask the user each time. So the
//! hook only puts a comment there:
//!
//! ```text
//! # teamtree-worktree=/src/app.teamtree/alice
//! git commit -m 'Add search'
//! ```
//!
//! Each session has a script, in `CLAUDE_ENV_FILE`, that its shell runs before every command. Our
//! part of it sees the comment and hands the whole command to `teamtree enter`. That starts the
//! shell again, in the worktree, with the teammate's variables and inside the fence.
//!
//! `CLAUDE_CODE_SHELL_PREFIX` could do the same. But it wraps every hook and MCP server too, a
//! plugin cannot set it, and it must name a program whose absence would break them all.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::error::{Result, cannot};
use crate::hosts::host::{ShellCommand, ShellEntry};
use crate::paths::as_path;
use crate::system::disk;
use crate::system::program::{self, IfNewer};
use crate::text;

const COMMENT: &str = "# teamtree-worktree=";
/// The session's notes have this file once the session has our script.
const HAS_SCRIPT: &str = "enters-worktrees";
const HAS_WARNED: &str = "warned-of-fence";

/// The script is itself a part of the text that it searches, so its pattern has quotes in the
/// middle, and does not match itself. `TEAMTREE_ENTERED` stays set for a second copy of the script,
/// and is hidden from the programs that the command runs.
const SCRIPT: &str = r##"
__teamtree=${BASH_EXECUTION_STRING-}${ZSH_EXECUTION_STRING-}
case ${TEAMTREE_ENTERED:-no}$__teamtree in no*"# teamtree-"worktree=*)
    exec PROGRAM enter claude -- "${BASH:-$0}" "$__teamtree" ;;
esac
unset __teamtree
typeset +x TEAMTREE_ENTERED
"##;

/// Prepares a new session for `redirect_shell`, which gets the same folder for its notes.
pub fn prepare_session(notes: &Path) -> Result<()> {
    let Some(file) = std::env::var_os("CLAUDE_ENV_FILE").map(PathBuf::from) else {
        return Ok(());
    };
    // A session starts again when it is compacted. One copy of the script is enough.
    let present = disk::read(&file)?.unwrap_or_default();
    if !present.contains_str("TEAMTREE_ENTERED") {
        // The plugin brings hooks without an `install`. This binary is running, so a
        // failure to keep a copy of it can be ignored.
        let _ = program::keep(IfNewer::Stays);
        let script = SCRIPT.replace("PROGRAM", &text::quote_path(&program::lasting()?));
        let opened = OpenOptions::new().append(true).create(true).open(&file);
        let appended = opened.and_then(|mut file| file.write_all(script.as_bytes()));
        appended.map_err(cannot("write", &file))?;
    }
    disk::create_private_folder(notes)?;
    disk::replace(&notes.join(HAS_SCRIPT), b"")
}

/// A shell prefix of the user's may run the command in a way that hides its text from our script.
fn can_enter(command: &ShellCommand) -> bool {
    let prefix = std::env::var_os("CLAUDE_CODE_SHELL_PREFIX").unwrap_or_default();
    prefix.is_empty() && command.notes.join(HAS_SCRIPT).exists()
}

/// Returns the command as the teammate must run it, if that differs.
///
/// The command keeps its own line. After `cd FOLDER &&`, the `b` of `a & b` would not be moved.
pub fn rewrite(command: &ShellCommand) -> Option<String> {
    let is_in_place = command.folder == command.cwd && command.variables.is_empty();
    let preamble = if is_in_place && !command.is_fenced {
        return None;
    } else if can_enter(command) {
        format!("{COMMENT}{}\n", encode(command.folder))
    } else if is_in_place {
        return None;
    } else {
        cd_and_export(command)
    };
    // The hook runs twice if the user has both the plugin and the settings.
    if command.line.starts_with(&preamble) {
        return None;
    }
    Some(preamble + command.line)
}

/// Returns a command as the agent wrote it, without the comment that [`rewrite`] puts before it.
pub fn as_written(line: &str) -> &str {
    let marked = line
        .strip_prefix(COMMENT)
        .and_then(|rest| rest.split_once('\n'));
    marked.map_or(line, |(_, command)| command)
}

fn cd_and_export(command: &ShellCommand) -> String {
    let mut lines = format!("cd {}\n", text::quote_path(command.folder));
    if !command.variables.is_empty() {
        let assignments = command
            .variables
            .iter()
            .map(|(name, value)| format!("{name}={}", text::quote(value.as_encoded_bytes())));
        lines += &format!("export {}\n", text::join(assignments, " "));
    }
    lines
}

/// Returns a message for the user, once in a session, if the fence cannot be put around commands.
pub fn fence_warning(command: &ShellCommand) -> Option<&'static str> {
    let mark = command.notes.join(HAS_WARNED);
    if !command.is_fenced || can_enter(command) || mark.exists() {
        return None;
    }
    // If the mark cannot be written, the user is only told more often.
    let _ = disk::create_private_folder(command.notes).and_then(|()| disk::replace(&mark, b""));
    Some(
        "teamtree: teammates' shell commands are not fenced in this session. It began before \
         teamtree was set up here, or CLAUDE_CODE_SHELL_PREFIX is set.",
    )
}

/// Reads a script such as `source SNAPSHOT && eval 'COMMAND' && pwd -P >| FILE`.
pub fn entry(script: &[u8]) -> ShellEntry {
    let after_comment = ["eval '", "eval \""]
        .iter()
        .filter_map(|start| script.split_once_str(&format!("{start}{COMMENT}")))
        .min_by_key(|(before, _)| before.len());
    let folder = after_comment.and_then(|(_, rest)| decode(rest.lines().next()?));
    let last_word = script.rsplit_once_str("pwd -P >| ");
    let host_file = last_word
        .map(|(_, word)| as_path(word.trim_with(|character| character == '\'')).to_owned());
    ShellEntry {
        folder,
        host_file,
        variables: vec![("TEAMTREE_ENTERED", "yes")],
    }
}

/// Writes a path with `%XX` for each byte that some way of quoting might change.
fn encode(path: &Path) -> String {
    let mut encoded = String::new();
    for &byte in path.as_os_str().as_encoded_bytes() {
        if byte.is_ascii_alphanumeric() || b"/._-".contains(&byte) {
            encoded.push(byte.into());
        } else {
            encoded += &format!("%{byte:02X}");
        }
    }
    encoded
}

fn decode(encoded: &[u8]) -> Option<PathBuf> {
    let mut pieces = encoded.split(|byte| *byte == b'%');
    let mut bytes = pieces.next()?.to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits.to_str().ok()?, 16).ok()?);
        bytes.extend(rest);
    }
    Some(as_path(&bytes).to_owned())
}
