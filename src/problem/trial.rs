//! Problems with the commands that run on combined work: `verify`, and those of `[regenerate]`.

use std::path::Path;

use macro_rules_attribute::macro_rules_derive;

use super::merge::literally;
use crate::error::{Code, Error};
use crate::hint::{Command, Hint};
use crate::names::{Branch, Name};
use crate::paths::RepoPath;
use crate::tools::versions::LostVersion;
use crate::{command, text};

/// Why `verify` was run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// A merge or a push depends on it.
    Shipping,
    Try,
}

/// A command has failed in the trial worktree, or cannot be run there.
#[macro_rules_derive(super::IntoError)]
pub enum TrialProblem<'a> {
    VerifyFailed {
        target: &'a Branch,
        names: Vec<&'a Name>,
        output: &'a Path,
        cause: Option<String>,
        occasion: Occasion,
    },
    /// `try --blame` has found whose work fails. With no names, the target fails alone.
    Blamed {
        target: &'a Branch,
        names: Vec<&'a Name>,
        /// The teammates that those build on, and cannot be tried without.
        below: Vec<&'a Name>,
        output: &'a Path,
    },
    RegenerateFailed {
        paths: &'a [RepoPath],
        folder: &'a Path,
        cause: String,
    },
    RegenerateStrayed {
        paths: &'a [RepoPath],
        others: Vec<&'a RepoPath>,
        folder: &'a Path,
    },
    /// No run of the command has kept what both sides had moved. `target` is the target's tip.
    VersionLost {
        name: &'a Name,
        git: Command,
        target: String,
        path: &'a RepoPath,
        lost: Vec<LostVersion>,
    },
    /// A branch that is to be pushed has files that these commands would change.
    NotRegenerated {
        name: &'a Name,
        git: Command,
        paths: Vec<RepoPath>,
        scripts: Vec<&'a str>,
    },
    /// The command has written a carried file's content into these files.
    RegenerateLeaked {
        paths: Vec<RepoPath>,
    },
    NothingToRun,
    NobodyToTry,
    SeveralTargets {
        targets: Vec<&'a Branch>,
    },
    FolderStays {
        folder: &'a Path,
        cause: Error,
    },
}

impl TrialProblem<'_> {
    fn describe(self) -> Error {
        match self {
            TrialProblem::VerifyFailed {
                target,
                names,
                output,
                cause,
                occasion,
            } => {
                let message = match cause {
                    Some(cause) if occasion == Occasion::Try => {
                        format!("the merged result did not pass: {cause}")
                    }
                    Some(cause) if target.is_remote() => format!(
                        "the merged result did not pass, so the work of {} is not pushed: {cause}",
                        text::list(&names)
                    ),
                    Some(cause) => format!(
                        "the merged result did not pass, so {target} has not moved: {cause}"
                    ),
                    None => format!(
                        "verify has failed for {} on {target}, and the work is still the same",
                        text::list(&names)
                    ),
                };
                let error = Error::new(Code::VerifyFailed, message)
                    .suggest("To read the output of verify", command!["cat", output])
                    .suggest(
                        "To find whose work fails",
                        command!["teamtree", "try", "--blame"].args(names),
                    );
                match occasion {
                    Occasion::Shipping => error.hint("To go on all the same, add --no-verify."),
                    Occasion::Try => error,
                }
            }
            TrialProblem::Blamed {
                target,
                names,
                below,
                output,
            } => {
                let mut message = match &names[..] {
                    [] => format!("{target} fails alone, without any teammate's work"),
                    [name] => format!("the work of {name} fails on {target}"),
                    _ => format!(
                        "the work of {} fails together on {target}",
                        text::list(names)
                    ),
                };
                if !below.is_empty() {
                    message += &format!(", on top of the work of {}", text::list(below));
                }
                Error::new(Code::VerifyFailed, message)
                    .suggest("To read the output", command!["cat", output])
            }
            TrialProblem::RegenerateFailed {
                paths,
                folder,
                cause,
            } => Error::new(
                Code::Conflict,
                format!("{} could not be regenerated: {cause}", text::list(paths)),
            )
            .hint(format!("The merged files are in {}.", text::path(folder))),
            TrialProblem::RegenerateStrayed {
                paths,
                others,
                folder,
            } => Error::new(
                Code::Conflict,
                format!(
                    "the command that regenerates {} has changed {} too",
                    text::list(paths),
                    text::list(others)
                ),
            )
            .suggest("To see how", command!["git", "-C", folder, "diff"])
            .hint("If it is meant to, add those files to [regenerate], and run `teamtree up`."),
            TrialProblem::VersionLost {
                name,
                git,
                target,
                path,
                lost,
            } => {
                let describe = |lost_version: &LostVersion| {
                    let LostVersion {
                        package,
                        wanted,
                        found,
                    } = lost_version;
                    text::printable(format!("{package} from {wanted} back to {found}").as_bytes())
                };
                let message = format!(
                    "merging {path} would take {}",
                    text::list(lost.iter().map(describe))
                );
                let text = format!(
                    "To take the target's {path}, so that {name} can choose its versions again"
                );
                let take = literally(git.clone(), &[path])
                    .args(["checkout", &target, "--"])
                    .arg(path);
                let hint = Hint::run(text, take)
                    .then(git.args(["commit", "--message", "Take the lock file of the target"]))
                    .then(command!["teamtree", "sync", name]);
                Error::new(Code::Conflict, message).hint(hint)
            }
            TrialProblem::NotRegenerated {
                name,
                git,
                paths,
                scripts,
            } => {
                let run = |script| {
                    command!["teamtree", "run", name]
                        .in_this_repository()
                        .args(["--", "sh", "-ec", script])
                };
                let commit = literally(git, &paths)
                    .args(["commit", "--message", "Regenerate", "--"])
                    .args(&paths);
                let hint = Hint {
                    text: "To make it again".into(),
                    commands: scripts.into_iter().map(run).chain([commit]).collect(),
                };
                Error::new(
                    Code::Conflict,
                    format!("{name}'s {} is out of date", text::list(&paths)),
                )
                .hint(hint)
            }
            TrialProblem::RegenerateLeaked { paths } => {
                let paths = text::list(paths);
                Error::ownership(format!(
                    "regenerating {paths} has put a carried file's content into it"
                ))
                .hint("Change the command under [regenerate], and run `teamtree up`.")
            }
            TrialProblem::NothingToRun => {
                Error::usage("--blame needs a command after `--`, or a `verify` in the team file")
            }
            TrialProblem::NobodyToTry => Error::usage("the team has no teammates that may write")
                .suggest("To start some", command!["teamtree", "up"]),
            TrialProblem::SeveralTargets { targets } => Error::usage(format!(
                "these teammates land on different targets: {}",
                text::list(targets)
            ))
            .hint("Name the teammates of one target."),
            TrialProblem::FolderStays { folder, cause } => Error::unfinished(format!(
                "the folder of `try`, {}, stays: {}",
                text::path(folder),
                cause.message()
            ))
            .hint("Once nothing uses it, run this again."),
        }
    }
}
