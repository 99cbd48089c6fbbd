//! Recognises commands and flags that people know from other tools, and names teamtree's own.
//!
//! `teamtree cleanup --force` is right in many tools. The parser could only say that it does not
//! know `--force`, or suggest a flag that is spelled alike and does something else.

use clap::error::{ContextKind, ErrorKind};

use crate::command;
use crate::error::Error;
use crate::hint::Hint;
use crate::names::Name;

const SQUASH: &str = "To land each teammate as one commit, put `strategy = \"squash\"` in teamtree.toml, which `teamtree init` writes.";
const REBASE: &str = "To land commits in linear history, put `strategy = \"rebase\"` in teamtree.toml, which `teamtree init` writes.";
const FORCE: &str = "To remove worktrees without merging, and rescue their work, use --discard. \
    To merge uncommitted work, use --commit. To skip the tests, use --no-verify.";
const BRANCH: &str = "To choose the branch: teamtree up NAME --branch BRANCH";

/// Flags that some commands do not have. Each list is separated by spaces.
struct MissingFlags {
    commands: &'static str,
    flags: &'static str,
    advice: &'static str,
}

const MISSING_FLAGS: [MissingFlags; 5] = [
    MissingFlags {
        commands: "cleanup land",
        flags: "--force -f",
        advice: FORCE,
    },
    MissingFlags {
        commands: "merge cleanup land push",
        flags: "--squash",
        advice: SQUASH,
    },
    MissingFlags {
        commands: "merge cleanup land push sync",
        flags: "--rebase --ff-only",
        advice: REBASE,
    },
    MissingFlags {
        commands: "up",
        flags: "-b -B --create -c",
        advice: BRANCH,
    },
    MissingFlags {
        commands: "cleanup land merge",
        flags: "--all -a",
        advice: "Without a name, it is for the whole team.",
    },
];

/// Some commands that teamtree does not have, and what to use in their place.
const MISSING_COMMANDS: [(&str, &str); 5] = [
    (
        "add create spawn",
        "For a task with an agent: teamtree new TEXT. For a worktree alone: teamtree up NAME",
    ),
    (
        "switch checkout co open go",
        "To go to a worktree: teamtree cd NAME",
    ),
    (
        "delete del destroy down close",
        "To remove a teammate without merging: teamtree remove NAME",
    ),
    (
        "finish",
        "To merge a teammate's work and remove it: teamtree land NAME",
    ),
    (
        "prune clean",
        "To remove the teammates that have no work: teamtree cleanup --no-merge. To free disk space: teamtree gc",
    ),
];

/// Explains a mistake in the arguments, if it is a known habit. `command` is the one that was typed.
pub fn explain(mistake: &clap::Error, command: &str) -> Option<Error> {
    let is_among = |words: &str, word: &str| words.split(' ').any(|known| known == word);
    let context = |kind| mistake.get(kind).map(ToString::to_string);
    match mistake.kind() {
        ErrorKind::UnknownArgument
            if command == "new" && !context(ContextKind::InvalidArg)?.starts_with('-') =>
        {
            let mistake = Error::usage("`new` takes the task as one argument");
            Some(mistake.hint("Put it in quotes: teamtree new 'Fix the login'"))
        }
        ErrorKind::UnknownArgument => {
            let flag = context(ContextKind::InvalidArg)?;
            let habit = MISSING_FLAGS
                .iter()
                .find(|habit| is_among(habit.commands, command) && is_among(habit.flags, &flag))?;
            Some(Error::usage(format!("`{command}` has no {flag}")).hint(habit.advice))
        }
        ErrorKind::InvalidSubcommand => {
            let typed = context(ContextKind::InvalidSubcommand)?;
            let (_, advice) = MISSING_COMMANDS
                .iter()
                .find(|(commands, _)| is_among(commands, &typed))?;
            Some(Error::usage(format!("teamtree has no command `{typed}`")).hint(*advice))
        }
        ErrorKind::ValueValidation if context(ContextKind::InvalidArg)?.contains("NAME") => {
            let typed = context(ContextKind::InvalidValue)?;
            let bad_name = typed.split('=').next()?.parse::<Name>().err()?;
            Some(bad_name.hint(in_place_of_a_name(command, &typed)?))
        }
        _ => None,
    }
}

/// Recognises a task or a branch where a teammate's name belongs.
fn in_place_of_a_name(command: &str, typed: &str) -> Option<Hint> {
    let is_task = typed.trim().contains(char::is_whitespace);
    match command {
        "cd" if typed == "-" => Some(Hint::run(
            "To go to the lead checkout",
            command!["teamtree", "cd"],
        )),
        "start" | "up" if is_task => Some(Hint::run(
            "To give that task to a new teammate",
            command!["teamtree", "new", typed],
        )),
        "up" if !typed.contains('=') => {
            let (_, last_part) = typed
                .rsplit_once('/')
                .filter(|(_, last)| !last.is_empty())?;
            let up = command![
                "teamtree",
                "up",
                Name::nearest(last_part),
                "--branch",
                typed
            ];
            Some(Hint::run("For a teammate on that branch", up))
        }
        _ => None,
    }
}
