//! Problems with who may write a file, and with who may run a command.

use std::ffi::OsStr;
use std::path::Path;

use macro_rules_attribute::macro_rules_derive;

use super::merge::literally;
use crate::error::Error;
use crate::hint::{Command, Hint};
use crate::names::Name;
use crate::ownership::{Denial, Pattern};
use crate::paths::RepoPath;
use crate::{command, text};

/// Someone has done, or is about to do, what is not theirs to do.
#[macro_rules_derive(super::IntoError)]
pub enum OwnershipProblem<'a> {
    MayNotWrite {
        name: &'a Name,
        paths: Vec<&'a RepoPath>,
        denial: &'a Denial,
        owner: Owner,
    },
    /// A task has changed files that their owner is changing too.
    OwnerIsChanging {
        name: &'a Name,
        paths: Vec<&'a RepoPath>,
        owner: &'a Name,
    },
    TaskClaimsNothing {
        name: &'a Name,
    },
    NothingToDrop {
        name: &'a Name,
        path: &'a RepoPath,
    },
    /// A reset has taken commits into the branch, and has left their changes out of its files.
    UndoneByReset {
        name: &'a Name,
        paths: Vec<&'a RepoPath>,
    },
    ReadOnly {
        name: &'a Name,
    },
    /// An owner is kept at cleanup while others have changes to its files.
    OwnerStays {
        name: &'a Name,
        intruders: Vec<&'a Name>,
    },
    WouldStrandWork {
        name: &'a Name,
        paths: Vec<&'a RepoPath>,
        to_merge: Vec<&'a Name>,
        needs_commit: bool,
        by_push: bool,
    },
    /// An owner cannot be inspected, so it may have changes to the files that it would lose.
    OwnerUnknown {
        name: &'a Name,
        cause: Error,
    },
    NotForAnother {
        caller: &'a Name,
        other: &'a Name,
        act: &'a str,
    },
    OnlyTheLead {
        caller: &'a Name,
        act: &'a str,
    },
    AlreadyOwned {
        name: &'a Name,
        pattern: &'a Pattern,
        owner: &'a Name,
        path: RepoPath,
    },
    NotTheGivers {
        giver: &'a Name,
        name: &'a Name,
        pattern: &'a Pattern,
        owner: &'a Name,
        path: RepoPath,
    },
    NothingToGive {
        giver: &'a Name,
        name: &'a Name,
        pattern: &'a Pattern,
    },
    NothingToShare {
        name: &'a Name,
        pattern: &'a Pattern,
    },
    NoSuchClaim {
        name: &'a Name,
        pattern: &'a Pattern,
        claims: Vec<String>,
    },
    WrongFolder {
        name: &'a Name,
        home: &'a Path,
        file: &'a Path,
        place: String,
        own_copy: &'a Path,
    },
    GitsOwnFile {
        file: &'a Path,
    },
    LeadInWorktree {
        name: &'a Name,
        file: &'a Path,
    },
    LeadEditsOwned {
        owner: &'a Name,
        path: &'a RepoPath,
        theirs: &'a Path,
    },
}

/// What is known of the owner of some files that another teammate wants.
#[derive(Clone, Copy)]
pub enum Owner {
    CanGiveThem,
    HasChangedThem,
    Unseen,
}

pub fn drop_changes(name: &Name) -> Hint {
    let text = "To drop those changes, and keep them in a rescue";
    Hint::run(text, command!["teamtree", "drop", name])
}

/// Suggests how to put back in the index the versions that `source` has, or else those of HEAD.
pub fn unstage(git: Command, source: Option<String>, paths: &[RepoPath]) -> Hint {
    if paths.len() > text::LISTED {
        let reset = git
            .args(["reset", "--quiet"])
            .args(source)
            .args(["--", "."]);
        return Hint::run("To unstage everything and start again", reset);
    }
    let reset = literally(git, paths)
        .args(["reset", "--quiet"])
        .args(source);
    Hint::run(
        "To leave it out of this commit",
        reset.arg("--").args(paths),
    )
}

/// Makes the hint of [`unstage`] fit `git commit --all`, which would stage the files again.
pub fn without_all(unstage: Hint, git: Command, paths: &[RepoPath]) -> Hint {
    if paths.len() > text::LISTED {
        let text = format!("{}, without --all", unstage.text);
        return Hint { text, ..unstage };
    }
    let left_out = |path: &RepoPath| {
        [":(exclude,literal)".as_ref(), path.as_path().as_os_str()].join(OsStr::new(""))
    };
    let stage_the_rest = git
        .args(["add", "--update", "--", "."])
        .args(paths.iter().map(left_out));
    Hint {
        text: "To leave it out, run this and then commit without --all".into(),
        ..unstage.then(stage_the_rest)
    }
}

fn ask_owner(owner: &Name, path: &RepoPath) -> Hint {
    Hint::run(
        format!("To ask {owner} for the change"),
        command!["teamtree", "send", owner].mention("In ", path, ", please ..."),
    )
}

fn let_write(name: &Name) -> Hint {
    Hint::run(
        "To let it write, the lead runs",
        command!["teamtree", "up", name, "--mode", "write"],
    )
}

fn hand_over(owner: &Name, give: Command) -> Hint {
    Hint::run(format!("To hand it over, {owner} or the lead runs"), give)
}

/// Suggests sharing files that cannot be handed over. `give` is the command that would hand them
/// over.
pub fn share(owner: &Name, give: Command) -> Hint {
    Hint::run(
        format!("To let both write it until this lands, {owner} or the lead runs"),
        give.arg("--share"),
    )
}

/// Builds a `claim` or a `give`. A few files are spelled out, and many become `--changed`.
fn transfer_command(verb: &str, name: &Name, paths: &[&RepoPath]) -> Command {
    let start = command!["teamtree", verb, name];
    if paths.len() > text::LISTED {
        start.arg("--changed")
    } else {
        paths.iter().fold(start, |command, path| command.path(path))
    }
}

fn may_not_write(name: &Name, paths: &[&RepoPath], denial: &Denial, owner_state: Owner) -> Error {
    let claim = Hint::run("To take it", transfer_command("claim", name, paths));
    let (why, hint) = match denial {
        Denial::TeamFile => (
            "a task leaves the team file to the lead".to_owned(),
            Some(Hint::run(
                "To let it this once, the lead runs",
                transfer_command("give", name, paths).arg("--share"),
            )),
        ),
        Denial::Owned { owner } | Denial::OwnerIsChanging { owner } => {
            let give = transfer_command("give", name, paths);
            match owner_state {
                Owner::CanGiveThem => (format!("{owner} owns it"), Some(hand_over(owner, give))),
                Owner::Unseen => (format!("{owner} owns it"), Some(share(owner, give))),
                Owner::HasChangedThem => (
                    format!("{owner} owns it, and has changed it too"),
                    Some(share(owner, give)),
                ),
            }
        }
        Denial::Unowned => (
            format!("nobody owns it, and it is outside {name}'s patterns"),
            Some(claim),
        ),
        Denial::Contested { rival } => (
            format!("nobody has claimed it, and {rival} has changed it too"),
            Some(claim),
        ),
        Denial::OwnedElsewhere { owner, who } => {
            (format!("{owner} in the clone of {who} owns it"), None)
        }
        Denial::ReadOnly => (format!("{name} is read-only"), Some(let_write(name))),
    };
    let ask = denial
        .owner()
        .zip(paths.first())
        .map(|(owner, path)| ask_owner(owner, path));
    Error::ownership(format!("{name} may not write {}: {why}", text::list(paths)))
        .hints(hint)
        .hints(ask)
}

impl OwnershipProblem<'_> {
    fn describe(self) -> Error {
        match self {
            OwnershipProblem::MayNotWrite {
                name,
                paths,
                denial,
                owner,
            } => may_not_write(name, &paths, denial, owner),
            OwnershipProblem::OwnerIsChanging { name, paths, owner } => Error::ownership(format!(
                "{name} has changed {}, which {owner} owns and is changing too",
                text::list(&paths)
            ))
            .hint(share(owner, transfer_command("give", name, &paths))),
            OwnershipProblem::TaskClaimsNothing { name } => {
                Error::ownership(format!("{name} is a task, and claims nothing"))
                    .hint("It may write any file but the team file, without a claim.")
            }
            OwnershipProblem::NothingToDrop { name, path } => {
                Error::usage(format!("{name} has no unlanded change to {path}")).suggest(
                    "To list its files",
                    command!["teamtree", "diff", name, "--name-only"],
                )
            }
            OwnershipProblem::UndoneByReset { name, paths } => Error::ownership(format!(
                "{name}'s `git reset` has undone the changes of others to {}",
                text::list(paths)
            ))
            .suggest(
                "To put them back, and keep its own",
                command!["teamtree", "drop", name],
            ),
            OwnershipProblem::ReadOnly { name } => Error::ownership(format!(
                "{name} is read-only, so it can own and land nothing"
            ))
            .hint(let_write(name)),
            OwnershipProblem::OwnerStays { name, intruders } => Error::ownership(format!(
                "{name} is kept, because {} has changed files that it owns",
                text::list(&intruders)
            ))
            .suggest(
                "To see which, and what to do",
                command!["teamtree", "check"].args(intruders),
            ),
            OwnershipProblem::WouldStrandWork {
                name,
                paths,
                to_merge,
                needs_commit,
                by_push,
            } => {
                let (text, verb) = if by_push {
                    (
                        "To send them for review, and try again once that is merged",
                        "push",
                    )
                } else {
                    ("To land them first", "merge")
                };
                let land = command!["teamtree", verb]
                    .args(to_merge)
                    .args(needs_commit.then_some("--commit"));
                Error::ownership(format!(
                    "{name} has unlanded changes to {}, so it cannot change hands",
                    text::list(paths)
                ))
                .suggest(text, land)
            }
            OwnershipProblem::OwnerUnknown { name, cause } => Error::ownership(format!(
                "{name} keeps its files while its changes are unknown. {}",
                cause.message()
            ))
            .hints(cause.remedies()),
            OwnershipProblem::NotForAnother { caller, other, act } => Error::ownership(format!(
                "{caller} cannot {act} for {other}; only {other} or the lead can"
            ))
            .hint(AS_THE_LEAD),
            OwnershipProblem::OnlyTheLead { caller, act } => Error::ownership(format!(
                "{caller} is a teammate, and only the lead can {act}"
            ))
            .hint(AS_THE_LEAD),
            OwnershipProblem::AlreadyOwned {
                name,
                pattern,
                owner,
                path,
            } => Error::ownership(format!(
                "{name} cannot claim `{pattern}`: {owner} owns {path}"
            ))
            .hint(hand_over(
                owner,
                command!["teamtree", "give", name].pattern(&pattern.text),
            )),
            OwnershipProblem::NotTheGivers {
                giver,
                name,
                pattern,
                owner,
                path,
            } => Error::ownership(format!(
                "{giver} can give away only its own files, and {owner} owns {path}"
            ))
            .hint(hand_over(
                owner,
                command!["teamtree", "give", name].pattern(&pattern.text),
            )),
            OwnershipProblem::NothingToGive {
                giver,
                name,
                pattern,
            } => Error::ownership(format!("{giver} owns nothing under `{pattern}`")).suggest(
                format!("To take what nobody owns, {name} runs"),
                command!["teamtree", "claim", name].pattern(&pattern.text),
            ),
            OwnershipProblem::NothingToShare { name, pattern } => {
                Error::ownership(format!("no other teammate owns anything under `{pattern}`"))
                    .suggest(
                        "To take what nobody owns",
                        command!["teamtree", "claim", name].pattern(&pattern.text),
                    )
            }
            OwnershipProblem::NoSuchClaim {
                name,
                pattern,
                claims,
            } => {
                let known = if claims.is_empty() {
                    "It has no claims. To change the patterns in its `owns`, use `teamtree up`."
                        .into()
                } else {
                    format!("Its claims are {}.", text::list(claims))
                };
                Error::usage(format!("{name} has no claim within `{pattern}`")).hint(known)
            }
            OwnershipProblem::WrongFolder {
                name,
                home,
                file,
                place,
                own_copy,
            } => Error::ownership(format!(
                "{} is in {place}, and {name} works in {}",
                text::path(file),
                text::path(home)
            ))
            .hint(format!("Read and edit {} instead.", text::path(own_copy))),
            OwnershipProblem::GitsOwnFile { file } => Error::ownership(format!(
                "{} belongs to the repository that all teammates share, \
                 and is not to be edited",
                text::path(file)
            )),
            OwnershipProblem::LeadInWorktree { name, file } => {
                Error::ownership(format!("{} is in {name}'s worktree", text::path(file)))
                    .hint(format!("Ask {name} to make the change."))
            }
            OwnershipProblem::LeadEditsOwned {
                owner,
                path,
                theirs,
            } => Error::ownership(format!(
                "{owner} owns {path}, so it is not to be edited in the lead checkout"
            ))
            .hint(format!(
                "Ask {owner} to make the change, in {}.",
                text::path(theirs)
            ))
            .suggest(
                "To land its work and get its files back",
                command!["teamtree", "cleanup", owner],
            ),
        }
    }
}

const AS_THE_LEAD: &str =
    "Ask the lead. A command is the lead's when it runs outside the teammates' worktrees.";
