//! Problems with finding the repository, and with teamtree's own records in it.

use std::path::Path;

use macro_rules_attribute::macro_rules_derive;

use crate::error::Error;
use crate::hint::{Command, Hint};
use crate::names::Name;
use crate::{command, text};

/// Something that teamtree or git has recorded is missing, damaged or out of date.
#[macro_rules_derive(super::IntoError)]
pub enum StateProblem<'a> {
    /// A command that is for one teammate was run outside the worktrees, and without a name.
    NobodyNamed {
        verb: &'a str,
        known: Vec<&'a Name>,
    },
    ShellIsATeammates {
        name: &'a Name,
    },
    NotARepository {
        folder: &'a Path,
    },
    RepositoryGone {
        from: &'a Path,
    },
    RepositoryMoved {
        from: &'a Path,
    },
    StateDamaged {
        file: &'a Path,
        cause: &'a str,
    },
    NewerFormat {
        file: &'a Path,
        found: u32,
        known: u32,
    },
    LeadGone {
        name: &'a Name,
        from: &'a Path,
    },
    NotRegistered {
        name: &'a Name,
    },
    UnknownTeammate {
        name: &'a Name,
        known: Vec<&'a str>,
    },
    AfterCycle {
        cycle: Vec<&'a Name>,
    },
    GitLock {
        lock: &'a Path,
    },
    GitTooOld {
        reported: &'a str,
        oldest: (u32, u32),
    },
    UnrelatedHistories {
        commits: [String; 2],
        is_shallow: bool,
    },
}

pub fn doctor_fix() -> Command {
    command!["teamtree", "doctor", "--fix"]
}

impl StateProblem<'_> {
    fn describe(self) -> Error {
        match self {
            StateProblem::NobodyNamed { verb, known } => {
                let hint = if known.is_empty() {
                    "There are no teammates.".to_owned()
                } else {
                    format!("The teammates are {}.", text::list(known))
                };
                Error::usage(format!(
                    "outside a teammate's worktree, `{verb}` needs a name"
                ))
                .hint(hint)
            }
            StateProblem::ShellIsATeammates { name } => Error::usage(format!(
                "this shell was opened for {name}, and acts as that teammate anywhere"
            ))
            .suggest("To go back to your own shell", command!["exit"]),
            StateProblem::NotARepository { folder } => Error::failed(format!(
                "{} is not in a git repository",
                text::path(folder)
            ))
            .hint("Run teamtree inside one, or name one with -C DIR.")
            .hint(
                "In a folder of repositories, `teamtree init` writes a team file for all of them.",
            ),
            StateProblem::RepositoryGone { from } => {
                let from = text::path(from);
                Error::failed(format!("this worktree's repository is no longer at {from}")).suggest(
                    "If it was moved, run this in the lead checkout",
                    doctor_fix().without_scope(),
                )
            }
            StateProblem::RepositoryMoved { from } => {
                let from = text::path(from);
                Error::failed(format!("this repository was moved or copied from {from}"))
                    .suggest("To mend its team", doctor_fix())
            }
            StateProblem::StateDamaged { file, cause } => {
                let file = text::path(file);
                Error::failed(format!("the state file {file} is damaged: {cause}"))
                    .suggest("To rebuild it", doctor_fix())
            }
            StateProblem::NewerFormat { file, found, known } => Error::failed(format!(
                "{} is from a newer teamtree (format {found}; this one reads {known})",
                text::path(file)
            ))
            .hint("Upgrade teamtree."),
            StateProblem::LeadGone { name, from } => {
                let from = text::path(from);
                Error::failed(format!(
                    "the lead checkout of {name} is no longer at {from}"
                ))
                .suggest("From the checkout that is to lead now, run", doctor_fix())
            }
            StateProblem::NotRegistered { name } => Error::failed(format!(
                "git no longer has the worktree that teamtree made for {name}"
            )),
            StateProblem::UnknownTeammate { name, known } => {
                let roster = if known.is_empty() {
                    let start = command!["teamtree", "up", name];
                    Hint::run("There are none yet. To start this one", start)
                } else {
                    format!("The teammates are {}.", text::list(&known)).into()
                };
                Error::usage(format!("there is no teammate named {name}"))
                    .hints(text::suggest(name.as_str(), known))
                    .hint(roster)
            }
            StateProblem::AfterCycle { cycle } => {
                let cycle = text::join(cycle, " after ");
                Error::usage(format!("`after` has a cycle: {cycle}"))
                    .hint("One of them must go first.")
            }
            StateProblem::GitLock { lock } => {
                Error::failed(format!("git holds the lock {}", text::path(lock))).suggest(
                    "If no git is running, remove the lock",
                    command!["rm", lock],
                )
            }
            StateProblem::GitTooOld {
                reported,
                oldest: (major, minor),
            } => Error::failed(format!(
                "{reported} is too old: teamtree needs git {major}.{minor} or later"
            ))
            .hint("Install a newer git, and put it first on PATH."),
            StateProblem::UnrelatedHistories {
                commits: [first, second],
                is_shallow,
            } => {
                let deepen = Hint::run(
                    "This clone is shallow. To get the rest of its history",
                    Command::git_in_lead().arg("fetch").arg("--unshallow"),
                );
                Error::failed(format!(
                    "the commits {first} and {second} have no history in common"
                ))
                .hints(is_shallow.then_some(deepen))
            }
        }
    }
}
