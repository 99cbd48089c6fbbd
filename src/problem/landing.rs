//! Problems that stop a merge, a sync or an undo.

use std::path::Path;

use macro_rules_attribute::macro_rules_derive;

use crate::error::{Code, Error};
use crate::hint::{Command, Hint};
use crate::names::{Branch, Name};
use crate::paths::RepoPath;
use crate::{command, text};

/// Work cannot be brought together as it is.
#[macro_rules_derive(super::IntoError)]
pub enum Merge<'a> {
    /// `side` says what the conflict is with, and `other` is the argument of `--with` for it.
    Conflict {
        name: &'a Name,
        side: &'a str,
        other: &'a str,
        paths: &'a [RepoPath],
    },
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
    /// The result depends on whether a commit of the target is a copy of the teammate's work.
    MayBeCopied {
        name: &'a Name,
        target: &'a Branch,
        paths: &'a [RepoPath],
        commit: String,
    },
    /// `names` are all who have the dropped commit. There is at least one.
    BringsBackDropped {
        names: &'a [Name],
        target: &'a Branch,
        paths: &'a [RepoPath],
        commit: String,
        can_pull: bool,
    },
    AwaitsPull {
        name: &'a Name,
        target: &'a Branch,
        paths: &'a [RepoPath],
    },
    SourceLeftOut {
        name: &'a Name,
        missed: Vec<&'a Name>,
        selected: Vec<&'a Name>,
        by_push: bool,
    },
    MarkersCommitted {
        name: &'a Name,
        git: Command,
        paths: &'a [&'a RepoPath],
    },
    /// `mend` is a commit that brings the changes back, and `trailer` says that the merge was meant.
    ChangesDropped {
        name: &'a Name,
        git: Command,
        paths: &'a [&'a RepoPath],
        merge: String,
        mend: String,
        trailer: String,
    },
    /// `renames` has each file of the teammate's migration, with its name under the next number.
    SameMigrationNumber {
        name: &'a Name,
        git: Command,
        rival: RepoPath,
        renames: Vec<(RepoPath, RepoPath)>,
    },
    /// `inner` is the nested repository's `.git`, if that is still there. `out` has room for it.
    NestedRepository {
        name: &'a Name,
        git: Command,
        path: &'a RepoPath,
        inner: Option<&'a Path>,
        out: &'a Path,
    },
    NoTarget {
        names: Vec<&'a Name>,
    },
    TargetGone {
        target: &'a Branch,
        names: Vec<&'a Name>,
    },
    TargetKeepsMoving {
        attempts: usize,
    },
    BranchBusy {
        branch: &'a Branch,
    },
    /// `by_hand` is the command that merges in the teammate's worktree, with git.
    ResultLacksWork {
        name: &'a Name,
        paths: Vec<RepoPath>,
        by_hand: Option<Command>,
    },
    ResultUnexplained {
        paths: Vec<RepoPath>,
        by_hand: Option<Command>,
    },
    CommittedMeanwhile {
        name: &'a Name,
    },
    WithNeedsOne,
    WithWrongTeammate {
        name: &'a Name,
    },
    WithWrongWayRound {
        name: &'a Name,
        other: &'a Name,
    },
    NothingToUndo {
        other_team: Option<&'a Name>,
    },
    MovedSinceMerge {
        target: &'a Branch,
        range: String,
        removed: Vec<&'a Name>,
        team: Option<&'a Name>,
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

fn conflict(message: String) -> Error {
    Error::new(Code::Conflict, message)
}

fn pull(target: &Branch) -> Hint {
    Hint::run(
        format!("To bring {target} up to date, the lead runs this where it is checked out"),
        Command::git_in_lead().arg("pull"),
    )
}

fn sync_assuming<'a>(names: impl IntoIterator<Item = &'a Name>, assumption: &str) -> Command {
    command!["teamtree", "sync"]
        .args(names)
        .in_this_repository()
        .args(["--assume", assumption])
}

fn name_a_target(names: &[&Name]) -> Hint {
    let merge = command!["teamtree", "merge", "--into", format!("work/{}", names[0])];
    Hint::run("To name one, which is made if it is new", merge.args(names))
}

/// Starts a git command that takes these paths as they are, and not as patterns.
pub fn literally(git: Command, paths: &[impl AsRef<std::path::Path>]) -> Command {
    let has_wildcard = paths.iter().any(|path| {
        path.as_ref()
            .to_string_lossy()
            .contains(['*', '?', '[', '\\'])
    });
    if has_wildcard {
        git.arg("--literal-pathspecs")
    } else {
        git
    }
}

pub fn leave_base_out(name: &Name, git: Command, target: &Branch, base: String) -> Hint {
    let rebase = git.args(["rebase", "--onto", target.as_str(), &base]);
    Hint::run(
        format!("The target lacks {name}'s base. To move just its commits over"),
        rebase,
    )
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

fn merge_by_hand(merge: Command) -> Hint {
    Hint::run("To merge with git, and look at the result", merge)
}

impl Merge<'_> {
    fn describe(self) -> Error {
        match self {
            Merge::Conflict {
                name,
                side,
                other,
                paths,
            } => conflict(format!(
                "{name} conflicts with {side} in {}",
                text::list(paths)
            ))
            .suggest(
                format!("To resolve it in {name}'s worktree"),
                command!["teamtree", "sync", name]
                    .in_this_repository()
                    .args(["--with", other]),
            ),
            Merge::ConflictToResolve {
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
            Merge::EditsWouldMixIn { name } => Error::unfinished(format!(
                "{name} has uncommitted work that would get mixed into the merge"
            ))
            .hint("Commit it, and run this again."),
            Merge::MayBeCopied {
                name,
                target,
                paths,
                commit,
            } => conflict(format!(
                "{target} seems to have had some of {name}'s changes since {commit}, \
                 but git has no record of a merge. The result for {} depends on whether they had \
                 landed",
                text::list(paths)
            ))
            .suggest(
                "If they had landed, keep what either side did afterwards",
                sync_assuming([name], "landed"),
            )
            .suggest("To merge as plain git would", sync_assuming([name], "new")),
            Merge::BringsBackDropped {
                names,
                target,
                paths,
                commit,
                can_pull,
            } => conflict(format!(
                "{} would bring back changes to {} that were dropped with {commit}",
                text::list(names),
                text::list(paths)
            ))
            .suggest("To leave them out", sync_assuming(names, "landed"))
            .suggest(
                format!("To make them the work of {}, the lead runs", names[0]),
                sync_assuming(&names[..1], "new"),
            )
            .hints(can_pull.then(|| pull(target))),
            Merge::AwaitsPull {
                name,
                target,
                paths,
            } => conflict(format!(
                "{name} builds on a version of {} that only the upstream of {target} has",
                text::list(paths)
            ))
            .hint(pull(target)),
            Merge::SourceLeftOut {
                name,
                missed,
                selected,
                by_push,
            } => Error::unfinished(format!(
                "{name} builds on {}, whose work has not landed",
                text::list(&missed)
            ))
            .suggest(
                "To land them together",
                command!["teamtree", if by_push { "push" } else { "merge" }]
                    .args(missed)
                    .args(selected),
            ),
            Merge::MarkersCommitted { name, git, paths } => {
                let commit = git.args(["commit", "--all", "--message", "Resolve the conflict"]);
                conflict(format!(
                    "{name} has committed conflict markers in {}",
                    text::list(paths)
                ))
                .suggest("Edit those files, and then", commit)
            }
            Merge::ChangesDropped {
                name,
                git,
                paths,
                merge,
                mend,
                trailer,
            } => {
                let pick = git.clone().args(["cherry-pick", "--no-commit", &mend]);
                let commit = literally(git.clone(), paths)
                    .args([
                        "commit",
                        "--message",
                        "Bring back what a merge dropped",
                        "--",
                    ])
                    .args(paths);
                let confirm = git.args(["commit", "--allow-empty", "--only"]).args([
                    "--message",
                    "Confirm a merge",
                    "--message",
                    &trailer,
                ]);
                conflict(format!(
                    "{name}'s merge {merge} has dropped changes of others to {}, which did not conflict",
                    text::list(paths)
                ))
                .hint(Hint {
                    text: "To bring them back".into(),
                    commands: vec![pick, commit],
                })
                .suggest("If that was meant", confirm)
            }
            Merge::SameMigrationNumber {
                name,
                git,
                rival,
                renames,
            } => same_migration_number(name, git, &rival, &renames),
            Merge::NestedRepository {
                name,
                git,
                path,
                inner,
                out,
            } => nested_repository(name, git, path, inner, out),
            Merge::NoTarget { names } => Error::unfinished(format!(
                "there is no target branch for {}",
                text::list(&names)
            ))
            .hint(name_a_target(&names)),
            Merge::TargetGone { target, names } => {
                Error::unfinished(format!("the target branch {target} no longer exists"))
                    .hint(name_a_target(&names))
            }
            Merge::TargetKeepsMoving { attempts } => Error::new(
                Code::InTheWay,
                format!("the target moved during each of {attempts} attempts"),
            )
            .hint("Run this again when nobody is committing to it."),
            Merge::BranchBusy { branch } => {
                Error::failed(format!("another teamtree command is moving {branch}"))
                    .hint("Wait for it to end.")
            }
            Merge::ResultLacksWork {
                name,
                paths,
                by_hand,
            } => conflict(format!(
                "the result would lack {name}'s changes to {}",
                text::list(paths)
            ))
            .hints(by_hand.map(merge_by_hand)),
            Merge::ResultUnexplained { paths, by_hand } => conflict(format!(
                "the result would change {}, which no owner has changed",
                text::list(paths)
            ))
            .hints(by_hand.map(merge_by_hand)),
            Merge::CommittedMeanwhile { name } => {
                Error::unfinished(format!("{name} committed more during the merge"))
                    .suggest("To land that too", command!["teamtree", "cleanup", name])
            }
            Merge::WithNeedsOne => {
                Error::usage("--with needs exactly one teammate's name, and --assume at least one").suggest(
                    "For example",
                    command!["teamtree", "sync", "tests", "--with", "backend"],
                )
            }
            Merge::WithWrongTeammate { name } => Error::usage(format!(
                "{name} can build only on another teammate who writes for the same target"
            )),
            Merge::WithWrongWayRound { name, other } => Error::usage(format!(
                "{other} is after {name}, so the conflict is {other}'s to resolve"
            ))
            .suggest(
                "To do so",
                command!["teamtree", "sync", other]
                    .in_this_repository()
                    .arg("--with")
                    .arg(name),
            ),
            Merge::NothingToUndo { other_team } => Error::failed(
                "there is no merge or cleanup to undo",
            )
            .hints(other_team.map(|team| {
                Hint::run(
                    format!("The team {team} has one"),
                    command!["teamtree", "undo", "--team", team],
                )
            })),
            Merge::MovedSinceMerge {
                target,
                range,
                removed,
                team,
            } => moved_since_merge(target, range, &removed, team),
            Merge::RevertConflicts { target, paths } => conflict(format!(
                "later commits on {target} have changed the same lines of {}, so the merge is not reverted",
                text::list(paths)
            ))
            .hint("Revert those commits first, or take the work out by hand."),
            Merge::NotHandedBack { name, paths, range } => conflict(format!(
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

fn same_migration_number(
    name: &Name,
    git: Command,
    rival: &RepoPath,
    renames: &[(RepoPath, RepoPath)],
) -> Error {
    let rename = |(old, new): &(_, _)| git.clone().args(["mv", "--"]).args([old, new]);
    let names = renames.iter().flat_map(|(old, new)| [old, new]);
    let commit = git
        .clone()
        .args(["commit", "--message", "Renumber migrations", "--"])
        .args(names);
    let hint = Hint {
        text: "To make it follow the other, correct any predecessor that it names, and run".into(),
        commands: renames.iter().rev().map(rename).chain([commit]).collect(),
    };
    let own = text::list(renames.first().map(|(old, _)| old));
    conflict(format!(
        "{name}'s migration {own} conflicts with {rival}, which has the same number"
    ))
    .hint(hint)
}

fn nested_repository(
    name: &Name,
    git: Command,
    path: &RepoPath,
    inner: Option<&Path>,
    out: &Path,
) -> Error {
    let git = literally(git, &[path]);
    let forget = git
        .clone()
        .args(["rm", "--quiet", "--cached", "--"])
        .arg(path);
    let commit = |message| git.clone().args(["commit", "--message", message]);
    let hint = match inner {
        Some(inner) => {
            let aside = out.join(format!("{}.git", Name::nearest(&path.to_string())));
            Hint::run("To commit its files, and set its own history aside", forget)
                .then(command!["mv", inner, aside])
                .then(git.clone().args(["add", "--"]).arg(path))
                .then(commit("Add the files of a nested repository"))
        }
        None => Hint::run("To commit the files in its place", forget)
            .then(git.clone().args(["add", "--all"]))
            .then(commit("Remove the pointer to a nested repository")),
    };
    conflict(format!(
        "{name} has committed {path} as a repository that is no submodule, \
         so none of its files would land"
    ))
    .hint(hint)
}

fn moved_since_merge(
    target: &Branch,
    range: String,
    removed: &[&Name],
    team: Option<&Name>,
) -> Error {
    let team = team.iter().flat_map(|team| ["--team", team.as_str()]);
    let restore = |name: &&Name| {
        Hint::run(
            "To bring back just this teammate",
            command!["teamtree", "restore", name],
        )
    };
    Error::new(
        Code::InTheWay,
        format!("{target} has moved since the merge, so it is not moved back"),
    )
    .suggest(
        "To revert the merge with a new commit, and bring the teammates back",
        command!["teamtree", "undo", "--revert"].args(team),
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
