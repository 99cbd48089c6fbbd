//! Problems that stop an undo, or that it leaves behind.

use macro_rules_attribute::macro_rules_derive;

use super::merge::{conflict, sync_assuming};
use crate::error::{Code, Error};
use crate::hint::{Command, Hint};
use crate::names::{Branch, Label, Name};
use crate::paths::RepoPath;
use crate::{command, text};

/// A landing cannot be taken back as a whole.
#[macro_rules_derive(super::IntoError)]
pub enum UndoProblem<'a> {
    NothingToUndo {
        other_team: Option<&'a Name>,
    },
    MovedSinceMerge {
        target: &'a Branch,
        range: String,
        removed: Vec<&'a Name>,
        team: &'a Label,
    },
    TargetDeleted {
        target: &'a Branch,
        last_tip: String,
        team: &'a Label,
    },
    RevertConflicts {
        target: &'a Branch,
        paths: &'a [RepoPath],
    },
    /// The landing in `range` is reverted, and the teammate's part does not apply to its branch.
    NotHandedBack {
        name: &'a Name,
        paths: &'a [RepoPath],
        range: String,
    },
}

impl UndoProblem<'_> {
    fn describe(self) -> Error {
        match self {
            UndoProblem::NothingToUndo { other_team } => Error::failed(
                "there is no merge or cleanup to undo",
            )
            .hints(other_team.map(|team| {
                Hint::run(
                    format!("The team {team} has one"),
                    command!["teamtree", "undo", "--team", team],
                )
            })),
            UndoProblem::MovedSinceMerge {
                target,
                range,
                removed,
                team,
            } => moved_since_merge(target, range, &removed, team),
            UndoProblem::TargetDeleted {
                target,
                last_tip,
                team,
            } => target_deleted(target, &last_tip, team),
            UndoProblem::RevertConflicts { target, paths } => conflict(format!(
                "later commits on {target} have changed the same lines of {}, so the merge is not reverted",
                text::list(paths)
            ))
            .hint("Revert those commits first, or take the work out by hand."),
            UndoProblem::NotHandedBack { name, paths, range } => conflict(format!(
                "{name}'s reverted work is not on its branch again, since that conflicts in {}",
                text::list(paths)
            ))
            .suggest(
                "To see the commits, which `git cherry-pick` can bring back",
                Command::git_in_lead().arg("log").arg(&range),
            ),
        }
    }
}

fn target_deleted(target: &Branch, last_tip: &str, team: &Label) -> Error {
    let make_again = Command::git_in_lead().args(["branch", target.as_str(), last_tip]);
    let message = format!("{target} has been deleted since the merge, so it is not moved back");
    Error::new(Code::InTheWay, message).hint(
        Hint::run("To make it again, and then undo the merge", make_again)
            .then(command!["teamtree", "undo"].for_whole_team(team)),
    )
}

fn moved_since_merge(target: &Branch, range: String, removed: &[&Name], team: &Label) -> Error {
    let restore = |name: &&Name| {
        Hint::run(
            "To bring back just this teammate",
            command!["teamtree", "restore", name],
        )
    };
    let purpose = if removed.is_empty() {
        "To revert the merge with a new commit"
    } else {
        "To revert the merge with a new commit, and bring the teammates back"
    };
    Error::new(
        Code::InTheWay,
        format!("{target} has moved since the merge, so it is not moved back"),
    )
    .suggest(
        purpose,
        command!["teamtree", "undo", "--revert"].for_whole_team(team),
    )
    .suggest(
        "To see what the merge brought",
        Command::git_in_lead()
            .arg("log")
            .arg("--first-parent")
            .arg(&range),
    )
    .hints(removed.iter().take(text::LISTED).map(restore))
}

pub fn clear_undone(name: &Name, git: Command, onto: String, cut: String) -> Hint {
    Hint::run(
        format!("{name} had synced the withdrawn work. To clear it"),
        git.args(["rebase", "--onto", &onto, &cut]),
    )
}

pub fn clear_dropped(name: &Name) -> Hint {
    let text = format!("{name} had synced the withdrawn work. To clear it");
    Hint::run(text, sync_assuming([name], "landed"))
}
