//! Problems that stop a sync, or that it leaves to be resolved.

use macro_rules_attribute::macro_rules_derive;

use super::merge::{conflict, literally};
use crate::error::Error;
use crate::hint::{Command, Hint};
use crate::names::Name;
use crate::paths::RepoPath;
use crate::{command, text};

/// A teammate cannot take in other commits as it was asked to.
#[macro_rules_derive(super::IntoError)]
pub enum SyncProblem<'a> {
    /// `sync --with` has left a conflict in the worktree, as it was asked to.
    ConflictToResolve {
        name: &'a Name,
        git: Command,
        other: &'a str,
        paths: &'a [RepoPath],
        /// The files to make again once the conflict is resolved, and the scripts that do so.
        regenerate: (&'a [RepoPath], Vec<&'a str>),
        /// Whether a review is only taken in once `sync` has run again.
        needs_another_sync: bool,
    },
    EditsWouldMixIn {
        name: &'a Name,
    },
    WithNeedsOne,
    ViewerHasCommits {
        name: &'a Name,
        git: Command,
        base: String,
    },
    WithWrongTeammate {
        name: &'a Name,
    },
    WithWrongWayRound {
        name: &'a Name,
        other: &'a Name,
    },
}

impl SyncProblem<'_> {
    fn describe(self) -> Error {
        match self {
            SyncProblem::ConflictToResolve {
                needs_another_sync,
                name,
                git,
                other,
                paths,
                regenerate: (generated, scripts),
            } => {
                let all = [paths, generated].concat();
                let add = if all.len() > text::LISTED {
                    git.clone().args(["add", "--update"])
                } else {
                    literally(git.clone(), &all)
                        .args(["add", "--all", "--"])
                        .args(&all)
                };
                let commit = git.clone().args(["commit", "--no-edit"]);
                let run = |script| {
                    command!["teamtree", "run", name]
                        .in_this_repository()
                        .args(["--", "sh", "-ec", script])
                };
                let mut commands: Vec<Command> = scripts.into_iter().map(run).collect();
                commands.extend([add, commit]);
                if needs_another_sync {
                    commands.push(command!["teamtree", "sync", name]);
                }
                let text = "Edit those files, and then".into();
                conflict(format!(
                    "{name} has a conflict with {other} to resolve in {}",
                    text::list(paths)
                ))
                .hint(Hint { text, commands })
                .suggest("To call it off", git.args(["merge", "--abort"]))
            }
            SyncProblem::EditsWouldMixIn { name } => Error::unfinished(format!(
                "{name} has uncommitted work that would get mixed into the merge"
            ))
            .hint("Commit it, and run this again."),
            SyncProblem::WithNeedsOne => {
                Error::usage("--with needs exactly one teammate's name, and --assume at least one")
                    .suggest(
                        "For example",
                        command!["teamtree", "sync", "tests", "--with", "backend"],
                    )
            }
            SyncProblem::ViewerHasCommits { name, git, base } => Error::unfinished(format!(
                "{name} only shows a pull request, and its branch has been moved away from that"
            ))
            .hint(
                Hint::run(
                    "To give up what was committed there",
                    git.args(["reset", "--keep", &base]),
                )
                .then(command!["teamtree", "sync", name]),
            ),
            SyncProblem::WithWrongTeammate { name } => Error::usage(format!(
                "{name} can build only on another teammate who writes for the same target"
            )),
            SyncProblem::WithWrongWayRound { name, other } => Error::usage(format!(
                "{other} is after {name}, so the conflict is {other}'s to resolve"
            ))
            .suggest(
                "To do so",
                command!["teamtree", "sync", other]
                    .in_this_repository()
                    .arg("--with")
                    .arg(name),
            ),
        }
    }
}
