//! Problems with remotes: pushing work for review, and ownership among several clones.

use macro_rules_attribute::macro_rules_derive;

use crate::error::{Code, Error};
use crate::hint::{Command, Hint};
use crate::names::{Branch, Label, Name, RemoteBranch};
use crate::ownership::Pattern;
use crate::paths::RepoPath;
use crate::{command, text};

/// Something stands between the work and a remote, or between two clones.
#[macro_rules_derive(super::IntoError)]
pub enum RemoteProblem<'a> {
    RemoteFailed {
        remote: &'a str,
        cause: String,
    },
    /// New rights cannot be checked against those of the other clones.
    OwnersOutOfReach {
        cause: Error,
    },
    Offline,
    NoSuchRemoteBranch {
        target: &'a Branch,
    },
    OnSeveralRemotes {
        branch: &'a Branch,
        places: Vec<RemoteBranch>,
    },
    /// `is_new` says that the target was only named with `--into`, and is not the teammates' yet.
    TargetIsRemote {
        target: &'a Branch,
        is_new: bool,
        team: &'a Label,
    },
    TargetIsLocal {
        team: &'a Label,
        name: &'a Name,
        example: String,
    },
    WouldPushToTarget {
        branch: &'a Branch,
    },
    /// `above` is the teammate that is stacked on this one, if it is that one's push which stops.
    RemoteHasMore {
        name: &'a Name,
        tracking: &'a Branch,
        above: Option<&'a Name>,
    },
    /// The remote branch has none of the work any more: a reviewer has purged all of it, or someone
    /// else has taken the name since it was deleted.
    BranchReplaced {
        name: &'a Name,
        git: Command,
        tracking: &'a Branch,
    },
    /// The teammate has taken back all of its work. `combined` is the name given to `--together`, if
    /// the branch has the work of others too.
    StillOffered {
        name: &'a Name,
        place: &'a RemoteBranch,
        combined: Option<&'a Branch>,
    },
    /// The review of a combined push conflicts with the work, and not in one teammate's files alone.
    JointConflicts {
        place: &'a RemoteBranch,
        paths: &'a [RepoPath],
    },
    HeldUp {
        name: &'a Name,
        below: &'a Name,
    },
    NoSuchPushRemote {
        key: &'a str,
    },
    HoldsStaleCommits {
        name: &'a Name,
    },
    /// The branch has work of its `lenders` that stands on a commit which the target lacks.
    BorrowedOnDropped {
        name: &'a Name,
        lenders: &'a [Name],
        commit: String,
    },
    Unpushed {
        name: &'a Name,
        team: &'a Label,
    },
    OnPushFailed {
        again: Command,
        branch: &'a Branch,
        cause: String,
    },
    HeldElsewhere {
        name: &'a Name,
        pattern: &'a Pattern,
        path: RepoPath,
        holder: String,
        until: String,
    },
    OwnershipNeedsRemote {
        target: Option<&'a Branch>,
    },
    BranchNotAllowed {
        branch: &'a Branch,
        why: &'a str,
    },
    BranchNeedsOne,
    NoUserForBranch,
    MessageWithRebase,
    BadRange {
        typed: &'a str,
    },
    NoTeamFileAt {
        base: &'a str,
    },
}

impl RemoteProblem<'_> {
    fn describe(self) -> Error {
        match self {
            RemoteProblem::RemoteFailed { remote, cause } => Error::failed(format!(
                "git could not finish with the remote {remote}: {cause}"
            )),
            RemoteProblem::OwnersOutOfReach { cause } => Error::ownership(format!(
                "no new files can be taken without knowing which ones the other clones own: {}",
                cause.message()
            ))
            .suggest(
                "To go by what was last heard of them, and have `push` check again",
                Command::typed_with_global("--offline"),
            ),
            RemoteProblem::Offline => {
                Error::usage("`push` needs the remote, so it cannot run with --offline")
            }
            RemoteProblem::NoSuchRemoteBranch { target } => {
                Error::usage(format!("the remote has no branch for the target {target}"))
            }
            RemoteProblem::OnSeveralRemotes { branch, places } => {
                let remotes = text::list(places.iter().map(|place| &place.remote));
                let take_from = |place: &RemoteBranch| {
                    let track = Command::git_in_lead().args(["branch", "--track"]);
                    Hint::run(
                        format!("To use the one on {}, first run", place.remote),
                        track.args([branch, &place.tracking()]),
                    )
                };
                Error::usage(format!(
                    "there is no local branch {branch}, and those on {remotes} differ"
                ))
                .hints(places.iter().take(text::LISTED).map(take_from))
            }
            RemoteProblem::TargetIsRemote {
                target,
                is_new,
                team,
            } => {
                let mut commands = Vec::new();
                if is_new {
                    commands
                        .push(command!["teamtree", "up", "--into", target].for_whole_team(team));
                }
                commands.push(command!["teamtree", "push"].for_whole_team(team));
                let text = "To send the work for review".into();
                Error::usage(format!(
                    "{target} is on a remote, so work reaches it by pull request"
                ))
                .hint(Hint { text, commands })
            }
            RemoteProblem::TargetIsLocal {
                team,
                name,
                example,
            } => Error::usage(format!(
                "{name}'s work lands on a local branch, so there is nothing to push"
            ))
            .suggest(
                "To ship by pull request, the lead names a remote's branch",
                command!["teamtree", "up", "--into", example].for_whole_team(team),
            ),
            RemoteProblem::WouldPushToTarget { branch } => Error::usage(format!(
                "{branch} is the target, and teamtree never pushes to that"
            )),
            RemoteProblem::RemoteHasMore {
                name,
                tracking,
                above,
            } => Error::new(
                Code::InTheWay,
                format!("{name} lacks what others have done on {tracking}"),
            )
            .suggest(
                "To bring that in",
                command!["teamtree", "sync", name].args(above),
            ),
            RemoteProblem::BranchReplaced {
                name,
                git,
                tracking,
            } => Error::new(
                Code::Conflict,
                format!("a forced push has taken all of {name}'s work off {tracking}"),
            )
            .suggest(
                "To go on from what that branch has now",
                git.args(["reset", "--keep", tracking.as_str()]),
            )
            .hint("To offer the work again, under a free name, add --again."),
            RemoteProblem::StillOffered {
                name,
                place,
                combined,
            } => {
                let tracking = place.tracking();
                let take_off = combined.map(|combined_branch| {
                    Hint::run(
                        "To take it off that branch",
                        command!["teamtree", "push", "--together", combined_branch],
                    )
                });
                let delete = Command::git_in_lead()
                    .arg("push")
                    .arg("--delete")
                    .arg(&place.remote)
                    .arg(&place.branch);
                Error::unfinished(format!(
                    "{name} no longer has its pushed work, and {tracking} still offers it"
                ))
                .hints(take_off)
                .suggest("To give up that branch, with its reviews", delete)
            }
            RemoteProblem::JointConflicts { place, paths } => {
                let (tracking, paths) = (place.tracking(), text::list(paths));
                let other = format!("{}-2", place.branch);
                Error::new(
                    Code::Conflict,
                    format!("the team's work conflicts with the review on {tracking} in {paths}"),
                )
                .hint(
                    Hint::run(
                        "To offer the work on a new branch",
                        command!["teamtree", "sync"],
                    )
                    .then(command!["teamtree", "push", "--together", other]),
                )
            }
            RemoteProblem::HeldUp { name, below } => Error::unfinished(format!(
                "{name} is not pushed, since it is stacked on {below}"
            )),
            RemoteProblem::NoSuchPushRemote { key } => Error::usage(format!(
                "git's setting {key} names no remote"
            ))
            .hint(
                "Add the place with `git remote add`, and put that remote's name into the setting.",
            ),
            RemoteProblem::HoldsStaleCommits { name } => Error::new(
                Code::Conflict,
                format!("{name}'s branch holds commits that have been squashed or dropped"),
            )
            .suggest(
                "To put its own commits on top of the target",
                command!["teamtree", "sync", name],
            ),
            RemoteProblem::BorrowedOnDropped {
                name,
                lenders,
                commit,
            } => {
                let push = command!["teamtree", "push", name].args(lenders);
                Error::new(
                    Code::Conflict,
                    format!(
                        "{name}'s branch would publish {commit}, which the target lacks, below \
                         the work of {}",
                        text::list(lenders)
                    ),
                )
                .suggest(
                    "To push their work on one branch, without that commit",
                    push.arg("--together").arg(format!("{name}-together")),
                )
            }
            RemoteProblem::Unpushed { name, team } => {
                let push = command!["teamtree", "push"].for_whole_team(team);
                Error::unfinished(format!("{name} has commits that are not pushed"))
                    .suggest("To send the work for review", push)
            }
            RemoteProblem::OnPushFailed {
                again,
                branch,
                cause,
            } => Error::failed(format!("{branch} is pushed, but {cause}"))
                .suggest("To run `on-push` again", again),
            RemoteProblem::HeldElsewhere {
                name,
                pattern,
                path,
                holder,
                until,
            } => Error::ownership(format!(
                "{name} cannot have `{pattern}`: {holder} owns {path}"
            ))
            .hint(format!(
                "Ask them to free it. If their clone is gone, it is free from {until} on."
            )),
            RemoteProblem::OwnershipNeedsRemote { target } => {
                let need =
                    "`remote-ownership` needs a target that is on a remote or has an upstream";
                Error::usage(match target {
                    Some(target) => {
                        format!("{need}, and {} is neither", text::quote(target.as_str()))
                    }
                    None => format!("{need}, and there is no target"),
                })
            }
            RemoteProblem::BranchNotAllowed { branch, why } => {
                Error::usage(format!("{branch} cannot be a teammate's branch: {why}"))
            }
            RemoteProblem::BranchNeedsOne => {
                Error::usage("--branch needs exactly one new teammate")
                    .hint("For several, set `branch = \"agents/{name}\"` in the team file.")
            }
            RemoteProblem::NoUserForBranch => Error::usage(
                "`branch` has {user} in it, and git's `user.email` gives no name for that",
            )
            .hint("Set it with `git config --global user.email`."),
            RemoteProblem::MessageWithRebase => Error::usage(
                "with `strategy = \"rebase\"` each commit keeps its own message, so -m has no use",
            ),
            RemoteProblem::BadRange { typed } => Error::usage(format!(
                "{} is not BASE...HEAD with two commits that this clone has",
                text::quote(typed)
            ))
            .hint("In CI, fetch the whole history of both."),
            RemoteProblem::NoTeamFileAt { base } => Error::usage(format!(
                "there is no teamtree.toml at {}",
                text::quote(base)
            )),
        }
    }
}
