//! Problems with starting teammates: in `init`, `up` and `restore`, and in the team's commands.

use std::path::Path;

use macro_rules_attribute::macro_rules_derive;

use super::doctor_fix;
use crate::error::Error;
use crate::hint::Command;
use crate::hint::Hint;
use crate::names::{Branch, Label, Name};
use crate::ownership::Pattern;
use crate::paths::RepoPath;
use crate::{command, limits, text};

/// A reason why a teammate cannot be made, changed or brought back.
#[macro_rules_derive(super::IntoError)]
pub enum StartProblem<'a> {
    TeamFileExists {
        file: &'a Path,
    },
    NoTeamFile {
        file: &'a Path,
    },
    NoTeammateNamed {
        has_team_file: bool,
    },
    TooManyTeammates {
        total: usize,
    },
    NoCommits,
    UnknownBase {
        base: &'a str,
    },
    TargetIsReserved {
        target: &'a Branch,
    },
    TargetRenamed {
        old: &'a Branch,
        new: &'a Branch,
    },
    NoRoomForWorktrees {
        lead: &'a Path,
    },
    RootInsideLead {
        root: &'a Path,
    },
    NameTaken {
        name: &'a Name,
        existing: &'a Name,
    },
    NameInAnotherTeam {
        name: &'a Name,
        team: &'a Label,
        lead: &'a Path,
    },
    FolderInTheWay {
        name: &'a Name,
        path: &'a Path,
    },
    BranchInTheWay {
        name: &'a Name,
        branch: &'a Branch,
    },
    BranchInWorktree {
        name: &'a Name,
        branch: &'a Branch,
        path: &'a Path,
    },
    CannotAdopt {
        path: &'a Path,
        why: &'a str,
    },
    ChangedSinceTaken {
        paths: Vec<RepoPath>,
        saved: &'a Path,
    },
    WorktreeMissing {
        name: &'a Name,
        path: &'a Path,
    },
    UnknownPort {
        variable: &'a str,
        name: &'a Name,
        known: Vec<&'a str>,
    },
    PatternWithinClaim {
        name: &'a Name,
        pattern: &'a Pattern,
        other: &'a Name,
        claim: &'a Pattern,
    },
    SplitWithoutWriter,
    SplitWithoutFiles {
        pattern: &'a Pattern,
        doubt: Option<String>,
    },
    SparseWithoutFolder {
        pattern: &'a Pattern,
        doubt: Option<String>,
    },
    SplitOfOwnedFile {
        pattern: &'a Pattern,
        file: &'a RepoPath,
        owner: &'a Name,
    },
    ReservedForLead {
        caller: &'a Name,
        action: &'a str,
    },
    TaskFailed {
        task: &'a str,
        name: &'a Name,
        status: u8,
        last_line: Option<&'a str>,
    },
    GuardOutranked,
    NoSuchRescue {
        which: &'a str,
        known: Vec<&'a str>,
    },
    TeammateExists {
        name: &'a Name,
        is_in_review: bool,
        rescue: &'a str,
    },
    RescueUnreadable {
        path: &'a Path,
    },
    DoctorFoundProblems {
        count: usize,
        can_fix: bool,
    },
}

impl StartProblem<'_> {
    fn describe(self) -> Error {
        match self {
            StartProblem::TeamFileExists { file } => {
                let dry_run = command!["teamtree", "init", "--dry-run"];
                Error::failed(format!("{} exists already", text::path(file)))
                    .suggest("To see what would be written", dry_run)
            }
            StartProblem::BranchInWorktree { name, branch, path } => {
                let adopt = command!["teamtree", "up", name, "--adopt", path];
                Error::usage(format!("{branch} is checked out in {}", text::path(path)))
                    .suggest("To make a teammate of that worktree", adopt)
            }
            StartProblem::CannotAdopt { path, why } => {
                Error::usage(format!("cannot adopt {}: {why}", text::path(path)))
            }
            StartProblem::ChangedSinceTaken { paths, saved } => Error::new(
                crate::error::Code::Conflict,
                format!(
                    "you have changed {} since your edits were taken",
                    text::list(paths)
                ),
            )
            .hint(format!(
                "The edits that were taken are in {}.",
                text::path(saved)
            )),
            StartProblem::NoTeamFile { file } => {
                Error::usage(format!("there is no team file {}", text::path(file)))
            }
            StartProblem::NoTeammateNamed { has_team_file } => {
                let up = command!["teamtree", "up", "backend=backend/", "frontend=frontend/"];
                let lasting_way = if has_team_file {
                    Hint::from(
                        "To keep them in the team file, add a [teammates.NAME] table for each.",
                    )
                } else {
                    let init = command!["teamtree", "init"];
                    Hint::run("To write a team file that fits this repository", init)
                };
                Error::usage("no teammate is named, on the command line or in a team file")
                    .suggest("To name some", up)
                    .hint(lasting_way)
            }
            StartProblem::TooManyTeammates { total } => {
                let limit = limits::TEAMMATES;
                Error::usage(format!(
                    "{total} teammates are more than the limit of {limit}"
                ))
            }
            StartProblem::NoCommits => {
                let commit = Command::git_in_lead()
                    .arg("commit")
                    .arg("--allow-empty")
                    .arg("-m")
                    .arg("Start");
                Error::failed(
                    "this repository has no commits yet, so there is nothing to branch from",
                )
                .suggest("To make the first", commit)
            }
            StartProblem::UnknownBase { base } => {
                Error::usage(format!("the base {} names no commit", text::quote(base)))
            }
            StartProblem::TargetIsReserved { target } => Error::usage(format!(
                "{target} cannot be a target: the branches under teamtree/ belong to teammates"
            ))
            .hint("To build on a teammate's work, use --after and `teamtree sync`."),
            StartProblem::TargetRenamed { old, new } => Error::usage(format!(
                "the team file's `into` is {old}, which has been renamed to {new}"
            ))
            .hint(format!("To land on {new}, change `into` to that."))
            .suggest(
                format!("To land on a new {old}, first run"),
                Command::git_in_lead().args(["branch", old.as_str()]),
            ),
            StartProblem::NoRoomForWorktrees { lead } => Error::failed(format!(
                "no folder for worktrees can be made beside {}, or in your home folder",
                text::path(lead)
            ))
            .hint("Set `root` in teamtree.toml to a folder that you can write in."),
            StartProblem::RootInsideLead { root } => {
                let root = text::path(root);
                Error::usage(format!("`root` is {root}, inside the lead checkout"))
                    .hint("Choose a folder outside it, or one that git ignores.")
            }
            StartProblem::NameTaken { name, existing } => Error::usage(format!(
                "the name {name} is taken: there is a teammate {existing}"
            ))
            .hint("Spell it the same way, or choose a name that differs in more than case."),
            StartProblem::NameInAnotherTeam { name, team, lead } => {
                let team = match team {
                    Some(label) => format!("the team {label}"),
                    None => "the unlabelled team".into(),
                };
                let lead = text::path(lead);
                Error::usage(format!(
                    "the name {name} is taken by a teammate of {team}, led from {lead}"
                ))
                .hint("Choose another name.")
            }
            StartProblem::FolderInTheWay { name, path } => {
                let path = text::path(path);
                Error::failed(format!("{path} is in the way of {name}'s worktree"))
                    .hint("Move it away, or choose another name.")
            }
            StartProblem::BranchInTheWay { name, branch } => branch_in_the_way(name, branch),
            StartProblem::WorktreeMissing { name, path } => {
                let path = text::path(path);
                Error::failed(format!("{name}'s worktree is no longer at {path}"))
                    .suggest("To mend it", doctor_fix())
            }
            StartProblem::UnknownPort {
                variable,
                name,
                known,
            } => Error::usage(format!(
                "{variable} names the port of {name}, but there is no such teammate"
            ))
            .hints(text::suggest(name.as_str(), known)),
            StartProblem::PatternWithinClaim {
                name,
                pattern,
                other,
                claim,
            } => {
                let unclaim = command!["teamtree", "unclaim", other].pattern(&claim.text);
                Error::ownership(format!(
                    "{name}'s `{pattern}` lies within `{claim}`, which {other} has claimed"
                ))
                .suggest("To free it", unclaim)
            }
            StartProblem::SplitWithoutWriter => Error::usage("--split needs a teammate who writes"),
            StartProblem::SparseWithoutFolder { pattern, doubt } => Error::usage(format!(
                "`sparse` takes tracked folders, and `{pattern}` is not one"
            ))
            .hints(doubt),
            StartProblem::SplitWithoutFiles { pattern, doubt } => {
                Error::usage(format!("--split `{pattern}` has no file to deal out")).hints(doubt)
            }
            StartProblem::SplitOfOwnedFile {
                pattern,
                file,
                owner,
            } => Error::ownership(format!(
                "--split `{pattern}` matches {file}, which {owner} owns"
            ))
            .hint("Narrow the pattern."),
            StartProblem::ReservedForLead { caller, action } => Error::ownership(format!(
                "{caller} is a teammate, and only the lead can {action}"
            ))
            .hint("Ask the lead to do it."),
            StartProblem::TaskFailed {
                task,
                name,
                status,
                last_line,
            } => {
                let failure = format!("{task} failed in {name} with status {status}");
                match last_line {
                    Some(line) => {
                        Error::failed(format!("{failure}: {}", text::output_line(line.as_bytes())))
                    }
                    None => Error::failed(failure),
                }
            }

            StartProblem::GuardOutranked => {
                Error::failed("the worktree's own config sets core.hooksPath")
            }
            StartProblem::NoSuchRescue { which, known } => {
                Error::usage(format!("there is no rescue of {}", text::quote(which)))
                    .hints(text::suggest(which, known))
                    .suggest("To list them", command!["teamtree", "log"])
            }
            StartProblem::TeammateExists {
                name,
                rescue,
                is_in_review,
            } => {
                // A plain `cleanup` would keep a teammate whose pull request is not merged.
                let cleanup =
                    command!["teamtree", "cleanup"].args(is_in_review.then_some("--discard"));
                let make_room = Hint::run("To make room", cleanup.arg(name));
                Error::failed(format!("there is a teammate {name} already"))
                    .hint(make_room.then(command!["teamtree", "restore", rescue]))
            }
            StartProblem::RescueUnreadable { path } => {
                let unlock = command!["chmod", "-R", "u+rX", path];
                Error::failed(format!("{} in the rescue cannot be read", text::path(path)))
                    .suggest(
                        "If it is yours, make it readable and run this again",
                        unlock,
                    )
                    .hint("If it is another user's, have that user or root hand it over to you.")
            }
            StartProblem::DoctorFoundProblems { count, can_fix } => {
                let fix = Hint::run("To mend what teamtree can", doctor_fix());
                Error::failed(format!("{} found", text::count(count, "problem")))
                    .hints(can_fix.then_some(fix))
            }
        }
    }
}

fn branch_in_the_way(name: &Name, branch: &Branch) -> Error {
    let other_name = format!("old-{}", branch.as_str().replace('/', "-"));
    let rename = Command::git_in_lead()
        .arg("branch")
        .arg("-m")
        .arg(branch)
        .arg(&other_name);
    let error = Error::failed(format!(
        "the branch {branch} is in the way of {name}'s branch"
    ))
    .suggest("To keep it under another name", rename);
    if *branch != name.branch() {
        return error;
    }
    let restore = command!["teamtree", "restore", name];
    error.suggest("If `cleanup --keep-branch` left it, go on with it", restore)
}
