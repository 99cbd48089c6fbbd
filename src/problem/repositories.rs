//! Problems of a team that has several repositories.

use std::path::Path;

use macro_rules_attribute::macro_rules_derive;

use crate::error::Error;
use crate::hint::Hint;
use crate::names::Name;
use crate::{command, limits, text};

/// Something is wrong with the set of repositories, or with a landing in it.
#[macro_rules_derive(super::IntoError)]
pub enum RepositoriesProblem<'a> {
    RepositoryMissing {
        top: &'a Path,
    },
    /// One checkout is listed twice, lies in another, or shares its repository with another.
    RepositoriesOverlap {
        one: &'a Path,
        other: &'a Path,
    },
    RepositoriesChanged {
        from: &'a Path,
    },
    InNoRepository {
        typed: &'a str,
        known: Vec<String>,
    },
    NotInThisTeam {
        name: &'a Name,
        team: &'a Name,
    },
    FolderTooLarge {
        folder: &'a Path,
    },
    HalfLanded {
        names: &'a [Name],
        landed: Vec<String>,
        left: Vec<String>,
    },
    /// The teammate's work in one repository can only go by pull request, and its other work cannot.
    PartGoesByPush {
        name: &'a Name,
        is_pushed: bool,
    },
    /// One repository has no record of the teammate. `left` is its old folder, and a place for that.
    WorktreeLost {
        name: &'a Name,
        left: Option<[&'a Path; 2]>,
    },
}

impl RepositoriesProblem<'_> {
    fn describe(self) -> Error {
        match self {
            RepositoriesProblem::RepositoryMissing { top } => Error::failed(format!(
                "the team's repository {} is missing",
                text::path(top)
            ))
            .hint("Put it back there. If the path is wrong, mend `repos`.")
            .hint(
                "If it is gone for good, run `teamtree cleanup --discard`, take it out of \
                 `repos`, and restore the teammates.",
            ),
            RepositoriesProblem::RepositoriesOverlap { one, other } => Error::usage(format!(
                "{} and {} are not two separate repositories",
                text::path(one),
                text::path(other)
            ))
            .hint(
                "List each repository once. Only the team file's folder may hold the others, and \
                 a submodule comes with the repository around it.",
            ),
            RepositoriesProblem::RepositoriesChanged { from } => Error::usage(format!(
                "the team that is up was started from {} with other repositories",
                text::path(from)
            ))
            .hint("Clean it up first, or start one more team with --team LABEL."),
            RepositoriesProblem::InNoRepository { typed, known } => Error::usage(format!(
                "`{}` lies in none of the team's repositories",
                text::printable(typed.as_bytes())
            ))
            .hint(format!(
                "From the team file's folder, they are {}.",
                text::list(known)
            )),
            RepositoriesProblem::NotInThisTeam { name, team } => {
                Error::usage(format!("{name} is not in the team {team}"))
                    .hint("Name the teammates of one team at a time.")
            }
            RepositoriesProblem::FolderTooLarge { folder } => Error::usage(format!(
                "besides its repositories, {} has more than the {} files or {} MB that can be \
                 carried",
                text::path(folder),
                limits::FOLDER_FILES,
                limits::FOLDER_BYTES >> 20
            ))
            .hint(
                "In its teamtree.toml, list what teammates do not need under `[carry] skip`, or \
                 under `link`.",
            ),
            RepositoriesProblem::HalfLanded {
                names,
                landed,
                left,
            } => Error::unfinished(format!(
                "a landing was cut short: the work of {} is in {}, and not in {}",
                text::list(names),
                text::list(landed),
                text::list(left)
            ))
            .suggest(
                "To land all of it",
                command!["teamtree", "merge"].args(names),
            ),
            RepositoriesProblem::PartGoesByPush { name, is_pushed } => Error::unfinished(format!(
                "{name} has work for a remote's branch, and what goes with it lands only once \
                 that is merged"
            ))
            .hint(match is_pushed {
                true => "Merge its pull request, or name only the other teammates.".into(),
                false => Hint::run("To send it for review", command!["teamtree", "push", name]),
            }),
            RepositoriesProblem::WorktreeLost { name, left: None } => {
                Error::unfinished(format!("{name} has no worktree of this repository"))
                    .suggest("To make one", command!["teamtree", "up", name])
            }
            RepositoriesProblem::WorktreeLost {
                name,
                left: Some([path, away]),
            } => Error::unfinished(format!(
                "this repository no longer knows {name}'s worktree {}, which may hold its work",
                text::path(path)
            ))
            .hint(
                Hint::run(
                    "To move that aside, for you to copy the work from, and make a new one",
                    command!["mv", path, away],
                )
                .then(command!["teamtree", "up", name]),
            ),
        }
    }
}
