//! Problems with the state of a checkout: a teammate's worktree, or the one that has the target.

use std::path::Path;

use macro_rules_attribute::macro_rules_derive;

use super::doctor_fix;
use crate::error::{Code, Error, Kind};
use crate::hint::{Command, Hint};
use crate::names::{Branch, Name};
use crate::paths::RepoPath;
use crate::{command, text};

/// Something in a checkout keeps teamtree from merging, moving or removing it.
#[macro_rules_derive(super::IntoError)]
pub enum CheckoutProblem<'a> {
    /// `remove` has kept these teammates.
    WorkWouldGo {
        names: Vec<&'a Name>,
    },
    /// Git, when run in `top`, works on other files or on none.
    GitLooksElsewhere {
        top: &'a Path,
        common: &'a Path,
        is_bare: bool,
    },
    Unreadable {
        name: &'a Name,
        top: &'a Path,
        path: &'a RepoPath,
    },
    Unmovable {
        name: &'a Name,
        top: &'a Path,
        path: &'a RepoPath,
    },
    OutOfSight {
        name: &'a Name,
        top: &'a Path,
    },
    CannotInspect {
        name: &'a Name,
        cause: &'a str,
    },
    HistoryUnreadable {
        name: &'a Name,
        cause: Error,
    },
    NeverFinished {
        name: &'a Name,
    },
    Busy {
        name: &'a Name,
    },
    AgentAtWork {
        name: &'a Name,
        host: String,
    },
    InUse {
        name: &'a Name,
        processes: String,
    },
    HoldsWorktree {
        name: &'a Name,
        git: Command,
        inner: &'a Path,
        outside: &'a Path,
    },
    BranchGone {
        name: &'a Name,
    },
    MidOperation {
        name: &'a Name,
        git: Command,
        operation: &'a str,
    },
    OffBranch {
        name: &'a Name,
        git: Command,
        branch: Branch,
        on: Option<&'a Branch>,
        commit: Option<String>,
    },
    UncommittedWork {
        name: &'a Name,
        paths: Vec<RepoPath>,
        obstacle: Option<Uncommittable<'a>>,
        by_push: bool,
    },
    /// A teammate that wants to stop is told that it has uncommitted work.
    CommitFirst {
        paths: Vec<RepoPath>,
    },
    /// One of the repository's hooks has refused a commit that teamtree made for a teammate.
    CommitRefused {
        name: &'a Name,
        cause: Error,
    },
    /// The teammate changed after teamtree had inspected it, and before teamtree acted.
    ChangedMeanwhile {
        name: &'a Name,
        during: &'a str,
    },
    TeardownFailed {
        name: &'a Name,
        cause: String,
    },
    /// A branch is held by a rebase or the like, so its files cannot follow it.
    BranchHeld {
        branch: &'a Branch,
        how: &'a str,
        place: &'a Path,
    },
    TargetMidOperation {
        place: &'a Path,
        operation: &'a str,
    },
    FilesInTheWay {
        place: &'a Path,
        paths: Vec<RepoPath>,
    },
    TrashStuck {
        folder: &'a Path,
        cause: String,
    },
}

/// A change that `--commit` cannot take, because only its author can put it in order.
pub enum Uncommittable<'a> {
    Conflict(&'a RepoPath),
    Submodule(&'a RepoPath),
    Repository(&'a RepoPath),
}

const RUN_AGAIN: &str = "Run the command again.";
const FINISH_FIRST: &str = "Finish that or call it off, and run this again.";

fn discard(name: &Name) -> Hint {
    Hint::run(
        "To rescue its work and remove it, the lead runs",
        command!["teamtree", "cleanup", "--discard", name],
    )
}

/// Has the hint for uncommitted work repeat the user's command with `--commit`. Left alone, it ships
/// that one teammate's work, whatever was asked for. Any other problem stays as it is.
pub fn with_commit_hint(error: Error, with_commit: Option<&Command>) -> Error {
    error.edit(|problem| {
        if problem.kind == Kind::UncommittedWork
            && let Some(command) = with_commit
            && let Some(commit_hint) = problem.hints.first_mut()
            && !commit_hint.commands.is_empty()
        {
            *commit_hint = Hint::run("To commit what it may write, and go on", command.clone());
        }
    })
}

/// Leaves only the hint to stop an agent that is at work, for a command that is not to merge.
/// Waiting would let a running `--land` merge the work.
pub fn without_hint_to_wait(error: Error, name: &Name) -> Error {
    if error.is(Kind::AgentAtWork) {
        error.without_hints().hint(stop_agent(name))
    } else {
        error
    }
}

fn stop_agent(name: &Name) -> Hint {
    Hint::run("To end it", command!["teamtree", "stop", name])
}

/// Gives the commands that make a folder the current user's again, as after a container wrote it.
fn take_ownership(folder: &Path) -> Hint {
    let user = crate::system::access::user_id().to_string();
    Hint::run(
        "If another user owns it, take it over",
        command!["sudo", "chown", "-R", user, folder],
    )
}

fn grant_access(folder: &Path) -> Hint {
    Hint::run(
        "If it is yours, give yourself access",
        command!["chmod", "-R", "u+rwX", folder],
    )
}

impl CheckoutProblem<'_> {
    fn describe(self) -> Error {
        match self {
            CheckoutProblem::WorkWouldGo { names } => Error::unfinished(format!(
                "the work of {} has not landed, so it is kept",
                text::list(&names)
            ))
            .suggest(
                "To remove it all the same, and save it for `teamtree restore`",
                command!["teamtree", "remove"].args(&names).arg("--force"),
            ),
            CheckoutProblem::GitLooksElsewhere {
                top,
                common,
                is_bare,
            } => {
                let config = command!["git", "config", "--file", common.join("config")];
                let (setting, fix) = if is_bare {
                    ("core.bare", config.args(["core.bare", "false"]))
                } else {
                    ("core.worktree", config.args(["--unset", "core.worktree"]))
                };
                let message = format!(
                    "git does not work on the files of {} when it runs there",
                    text::path(top)
                );
                Error::new(Code::InTheWay, message).suggest(
                    format!("If {setting} is set in the shared config, undo that"),
                    fix,
                )
            }
            CheckoutProblem::Unreadable { name, top, path } => {
                Error::unfinished(format!("{name} cannot be inspected: {path} cannot be read"))
                    .hint(grant_access(&top.join(path)))
                    .hint(take_ownership(&top.join(path)))
            }
            CheckoutProblem::Unmovable { name, top, path } => Error::unfinished(format!(
                "{name} stays, because {path} cannot be moved into its rescue"
            ))
            .hint(take_ownership(&top.join(path)))
            .hint(grant_access(&top.join(path))),
            CheckoutProblem::OutOfSight { name, top } => Error::unfinished(format!(
                "{name} cannot be inspected: its folder {} is gone, or cannot be reached from here",
                text::path(top)
            ))
            .hint("If this is a container that lacks the folder, run the command outside it.")
            .suggest("If the folder was deleted or moved, mend it", doctor_fix())
            .hint(discard(name)),
            CheckoutProblem::CannotInspect { name, cause } => {
                Error::unfinished(format!("{name} cannot be inspected: {cause}"))
                    .suggest("To mend it", doctor_fix())
                    .hint(discard(name))
            }
            CheckoutProblem::HistoryUnreadable { name, cause } => {
                cause.within(name).hint(discard(name))
            }
            CheckoutProblem::NeverFinished { name } => {
                Error::unfinished(format!("the worktree of {name} was never completed"))
                    .suggest("To finish it", command!["teamtree", "up", name])
                    .hint(discard(name))
            }
            CheckoutProblem::Busy { name } => Error::unfinished(format!(
                "another teamtree command is making or removing {name}"
            ))
            .hint("Wait for it to end."),
            CheckoutProblem::AgentAtWork { name, host } => {
                Error::unfinished(format!("{name}'s agent is at work in {host}"))
                    .suggest("To wait for it", command!["teamtree", "wait", name])
                    .hint(stop_agent(name))
            }
            // The hint names no command, since a plain `cleanup` would merge what was to be discarded.
            CheckoutProblem::InUse { name, processes } => {
                Error::unfinished(format!("{name} is in use by {processes}"))
                    .hint("End it, or leave the folder, and run this again.")
            }
            CheckoutProblem::HoldsWorktree {
                name,
                git,
                inner,
                outside,
            } => Error::unfinished(format!(
                "{name} holds another worktree, {}",
                text::path(inner)
            ))
            .suggest(
                "To move it out",
                git.args(["worktree", "move"]).args([inner, outside]),
            ),
            CheckoutProblem::BranchGone { name } => {
                Error::unfinished(format!("{name} has lost its branch"))
                    .suggest("To mend it", doctor_fix())
                    .hint(discard(name))
            }
            CheckoutProblem::MidOperation {
                name,
                git,
                operation,
            } => {
                let error = Error::unfinished(format!("{name} is in the middle of a {operation}"));
                let finish = Hint::run(
                    "To finish it, edit and add the files that conflict, and then",
                    match operation {
                        "merge" => git.clone().args(["commit", "--no-edit"]),
                        _ => git.clone().args([operation, "--continue"]),
                    },
                );
                let error = match operation {
                    "bisect" => error.suggest("To call it off", git.args(["bisect", "reset"])),
                    _ => error
                        .hint(finish)
                        .suggest("To call it off", git.args([operation, "--abort"])),
                };
                error.hint(discard(name))
            }
            CheckoutProblem::OffBranch {
                name,
                git,
                branch,
                on,
                commit,
            } => {
                let place = on.map_or("a detached HEAD", Branch::as_str);
                let switch = git.clone().arg("switch").arg(branch);
                let mut back = Hint::run("To go back, with the commits made there", switch);
                if let Some(commit) = commit {
                    back = back.then(git.args(["merge", "--no-edit", &commit]));
                }
                Error::unfinished(format!("{name} is on {place}, not on its branch"))
                    .hint(back)
                    .hint(discard(name))
            }
            CheckoutProblem::UncommittedWork {
                name,
                paths,
                obstacle,
                by_push,
            } => {
                let first_step = match obstacle {
                    None if by_push => Hint::run(
                        "To commit what it may write, and push it",
                        command!["teamtree", "push", "--commit", name],
                    ),
                    None => Hint::run(
                        "To commit what it may write, and land it",
                        command!["teamtree", "merge", "--commit", name],
                    ),
                    Some(Uncommittable::Conflict(path)) => {
                        format!("Resolve the conflict in {path}, and commit.").into()
                    }
                    Some(Uncommittable::Submodule(path)) => {
                        format!("Commit inside the submodule {path} first.").into()
                    }
                    Some(Uncommittable::Repository(path)) => format!(
                        "{path} is a repository. Move it out, ignore it, or add it as a submodule."
                    )
                    .into(),
                };
                Error::unfinished(format!(
                    "{name} has uncommitted work in {}",
                    text::list(paths)
                ))
                .hint(first_step)
                .hint(discard(name))
            }
            CheckoutProblem::CommitFirst { paths } => {
                let add = command!["git", "add", "--all"];
                let commit = command!["git", "commit", "-m", "MESSAGE"];
                Error::unfinished(format!(
                    "you have uncommitted work in {}",
                    text::list(paths)
                ))
                .hint(Hint::run("To commit it", add).then(commit))
            }
            CheckoutProblem::CommitRefused { name, cause } => {
                cause.within(format!("cannot commit for {name}"))
            }
            CheckoutProblem::ChangedMeanwhile { name, during } => {
                Error::unfinished(format!("{name} changed during {during}")).hint(RUN_AGAIN)
            }
            CheckoutProblem::TeardownFailed { name, cause } => Error::unfinished(cause).suggest(
                "To remove it all the same, and rescue any work that has not landed",
                command!["teamtree", "cleanup", "--discard", name],
            ),
            CheckoutProblem::BranchHeld { branch, how, place } => Error::new(
                Code::InTheWay,
                format!("{branch} {how} ({})", text::path(place)),
            )
            .hint(FINISH_FIRST),
            CheckoutProblem::TargetMidOperation { place, operation } => {
                let message = format!("{} is in the middle of a {operation}", text::path(place));
                Error::new(Code::InTheWay, message).hint(FINISH_FIRST)
            }
            CheckoutProblem::FilesInTheWay { place, paths } => {
                let message = format!(
                    "files in {} would be overwritten: {}",
                    text::path(place),
                    text::list(paths)
                );
                Error::new(Code::InTheWay, message)
                    .hint("Commit them, or move them out of the way, and run this again.")
            }
            CheckoutProblem::TrashStuck { folder, cause } => Error::failed(format!(
                "{} is not deleted yet: {cause}",
                text::path(folder)
            ))
            .hint(take_ownership(folder))
            .suggest(
                "If a process is writing there, end it. Then",
                command!["teamtree", "gc"],
            ),
        }
    }
}
