//! Problems that keep work from being merged.

use std::path::Path;

use macro_rules_attribute::macro_rules_derive;

use crate::error::{Code, Error};
use crate::hint::{Command, Hint};
use crate::names::{Branch, Name};
use crate::paths::RepoPath;
use crate::{command, text};

/// Work cannot be brought together as it is.
#[macro_rules_derive(super::IntoError)]
pub enum MergeProblem<'a> {
    /// `side` says what the conflict is with, and `other` is the argument of `--with` for it.
    Conflict {
        name: &'a Name,
        side: &'a str,
        other: &'a str,
        paths: &'a [RepoPath],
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
}

pub(super) fn conflict(message: String) -> Error {
    Error::new(Code::Conflict, message)
}

fn pull(target: &Branch) -> Hint {
    Hint::run(
        format!("To bring {target} up to date, the lead runs this where it is checked out"),
        Command::git_in_lead().arg("pull"),
    )
}

pub(super) fn sync_assuming<'a>(
    names: impl IntoIterator<Item = &'a Name>,
    assumption: &str,
) -> Command {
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

fn merge_by_hand(merge: Command) -> Hint {
    Hint::run("To merge with git, and look at the result", merge)
}

impl MergeProblem<'_> {
    fn describe(self) -> Error {
        match self {
            MergeProblem::Conflict {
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
            MergeProblem::MayBeCopied {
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
            MergeProblem::BringsBackDropped {
                names,
                target,
                paths,
                commit,
                can_pull,
            } => conflict(format!(
                "{} would bring back changes to {} from {commit}, which {target} has dropped or never had",
                text::list(names),
                text::list(paths)
            ))
            .suggest("To leave them out", sync_assuming(names, "landed"))
            .suggest(
                format!("To make them the work of {}, the lead runs", names[0]),
                sync_assuming(&names[..1], "new").for_lead(),
            )
            .hints(can_pull.then(|| pull(target))),
            MergeProblem::AwaitsPull {
                name,
                target,
                paths,
            } => conflict(format!(
                "{name} builds on a version of {} that only the upstream of {target} has",
                text::list(paths)
            ))
            .hint(pull(target)),
            MergeProblem::SourceLeftOut {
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
            MergeProblem::MarkersCommitted { name, git, paths } => {
                let commit = git.args(["commit", "--all", "--message", "Resolve the conflict"]);
                conflict(format!(
                    "{name} has committed conflict markers in {}",
                    text::list(paths)
                ))
                .suggest("Edit those files, and then", commit)
            }
            MergeProblem::ChangesDropped {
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
            MergeProblem::SameMigrationNumber {
                name,
                git,
                rival,
                renames,
            } => same_migration_number(name, git, &rival, &renames),
            MergeProblem::NestedRepository {
                name,
                git,
                path,
                inner,
                out,
            } => nested_repository(name, git, path, inner, out),
            MergeProblem::NoTarget { names } => Error::unfinished(format!(
                "there is no target branch for {}",
                text::list(&names)
            ))
            .hint(name_a_target(&names)),
            MergeProblem::TargetGone { target, names } => {
                Error::unfinished(format!("the target branch {target} no longer exists"))
                    .hint(name_a_target(&names))
            }
            MergeProblem::TargetKeepsMoving { attempts } => Error::new(
                Code::InTheWay,
                format!("the target moved during each of {attempts} attempts"),
            )
            .hint("Run this again when nobody is committing to it."),
            MergeProblem::BranchBusy { branch } => {
                Error::failed(format!("another teamtree command is moving {branch}"))
                    .hint("Wait for it to end.")
            }
            MergeProblem::ResultLacksWork {
                name,
                paths,
                by_hand,
            } => conflict(format!(
                "the result would lack {name}'s changes to {}",
                text::list(paths)
            ))
            .hints(by_hand.map(merge_by_hand)),
            MergeProblem::ResultUnexplained { paths, by_hand } => conflict(format!(
                "the result would change {}, which no owner has changed",
                text::list(paths)
            ))
            .hints(by_hand.map(merge_by_hand)),
            MergeProblem::CommittedMeanwhile { name } => {
                Error::unfinished(format!("{name} committed more during the merge"))
                    .hint("To land that too, run this again.")
            }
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
