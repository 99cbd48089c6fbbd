//! Problems with remotes: pushing work for review, and ownership among several clones.

use crate::error::{Code, Error};
use crate::hint::{Command, Hint};
use crate::names::{Branch, Name, RemoteBranch};
use crate::ownership::Pattern;
use crate::paths::RepoPath;
use crate::{command, text};

/// Something stands between the work and a remote, or between two clones.
#[derive(strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Shipping<'a> {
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
    /// `is_new` says that the target was only named with `--into`, and is not the teammates' yet.
    TargetIsRemote {
        target: &'a Branch,
        is_new: bool,
    },
    TargetIsLocal {
        name: &'a Name,
        example: String,
    },
    WouldPushToTarget {
        branch: &'a Branch,
    },
    RemoteHasMore {
        name: &'a Name,
        tracking: &'a Branch,
    },
    /// The remote has a branch of that name, and it is not this work's.
    RemoteBranchTaken {
        tracking: &'a Branch,
        rename: Option<Command>,
    },
    /// Someone has forced commits off the remote branch that the teammate still has.
    DroppedByReviewer {
        name: &'a Name,
        tracking: &'a Branch,
        leave_out: Command,
        rename: Command,
    },
    /// Someone has rewritten the remote branch, and it lacks changes that the teammate had pushed.
    ReviewLacksWork {
        name: &'a Name,
        paths: Vec<RepoPath>,
    },
    /// Someone has forced work off a branch of `--together`. `others` are the rest of the push.
    DroppedFromJoint {
        branch: &'a Branch,
        dropped: Vec<&'a Name>,
        others: Vec<&'a Name>,
    },
    /// Nothing proves how the last push was merged, and the target has changed files of the pull request.
    MayBeMerged {
        name: &'a Name,
        tracking: &'a Branch,
        paths: Vec<RepoPath>,
    },
    /// A branch of `--together` holds work that was taken back, and cannot simply be built anew.
    JointHoldsWithdrawn {
        joint: &'a RemoteBranch,
        withdrawn: Vec<&'a Name>,
    },
    /// The teammate has taken back changes of its last push, which is still open. No `paths` means
    /// all of them.
    StillOffered {
        name: &'a Name,
        remote: &'a RemoteBranch,
        is_joint: bool,
        paths: Vec<RepoPath>,
    },
    /// The last push went to another branch, where a review has changed the teammate's work.
    ReviewedElsewhere {
        name: &'a Name,
        git: Command,
        tracking: &'a Branch,
        paths: Vec<RepoPath>,
        /// A commit that has the teammate's files with the review in them, unless the two conflict.
        with_review: Option<String>,
    },
    HoldsStaleCommits {
        name: &'a Name,
    },
    Unpushed {
        name: &'a Name,
    },
    OnPushFailed {
        name: &'a Name,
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
    MessageWithRebase,
    BadRange {
        typed: &'a str,
    },
    NoTeamFileAt {
        base: &'a str,
    },
}

super::into_error!(Shipping);

/// Repeats the running command with `--offline`.
fn offline() -> Command {
    command!["teamtree", "--offline"].args(std::env::args_os().skip(1))
}

impl Shipping<'_> {
    fn describe(self) -> Error {
        match self {
            Shipping::RemoteFailed { remote, cause } => Error::failed(format!(
                "git could not finish with the remote {remote}: {cause}"
            )),
            Shipping::OwnersOutOfReach { cause } => Error::ownership(format!(
                "no new files can be taken without knowing which ones the other clones own: {}",
                cause.message
            ))
            .suggest(
                "To go by what was last heard of them, and have `push` check again",
                offline(),
            ),
            Shipping::Offline => {
                Error::usage("`push` needs the remote, so it cannot run with --offline")
            }
            Shipping::NoSuchRemoteBranch { target } => {
                Error::usage(format!("the remote has no branch for the target {target}"))
            }
            Shipping::TargetIsRemote { target, is_new } => {
                let retarget = is_new.then(|| command!["teamtree", "up", "--into", target]);
                let commands = retarget
                    .into_iter()
                    .chain([command!["teamtree", "push"]])
                    .collect();
                let text = "To send the work for review".into();
                Error::usage(format!(
                    "{target} is on a remote, so work reaches it by pull request"
                ))
                .hint(Hint { text, commands })
            }
            Shipping::TargetIsLocal { name, example } => Error::usage(format!(
                "{name}'s work lands on a local branch, so there is nothing to push"
            ))
            .suggest(
                "To ship by pull request, name a remote's branch",
                command!["teamtree", "up", "--into", example],
            ),
            Shipping::WouldPushToTarget { branch } => Error::usage(format!(
                "{branch} is the target, and teamtree never pushes to that"
            )),
            Shipping::RemoteHasMore { name, tracking } => Error::new(
                Code::InTheWay,
                format!("{tracking} has commits that {name} lacks"),
            )
            .suggest("To bring them in", command!["teamtree", "sync", name]),
            Shipping::RemoteBranchTaken { tracking, rename } => Error::new(
                Code::InTheWay,
                format!("{tracking} exists already, and holds other work"),
            )
            .hint(rename.map_or("Choose another name.".into(), |rename| {
                Hint::run("To go by another name", rename)
            })),
            Shipping::DroppedByReviewer {
                name,
                tracking,
                leave_out,
                rename,
            } => Error::new(
                Code::Conflict,
                format!("{name} would bring back commits that were dropped from {tracking}"),
            )
            .suggest("To leave them out", leave_out)
            .hint(
                Hint::run("To offer them again, under another name", rename)
                    .then(command!["teamtree", "push", name, "--again"]),
            ),
            Shipping::ReviewLacksWork { name, paths } => {
                let paths = text::list(paths);
                let assume = |reading| command!["teamtree", "sync", name, "--assume", reading];
                let message = format!(
                    "a forced push has taken {name}'s changes to {paths} off its remote branch"
                );
                Error::new(Code::Conflict, message)
                    .suggest("If that was meant", assume("landed"))
                    .suggest("To keep them", assume("new"))
            }
            Shipping::DroppedFromJoint {
                branch,
                dropped,
                others,
            } => {
                let names = text::list(dropped);
                let message =
                    format!("a forced push has taken work of {names} off the remote's {branch}");
                let mut error = Error::new(Code::Conflict, message);
                if !others.is_empty() {
                    let push = command!["teamtree", "push", "--together", branch].args(others);
                    error = error.suggest("To go on without it", push);
                }
                let other = format!("{branch}-2");
                error.suggest(
                    "To offer it again, on a new branch",
                    command!["teamtree", "push", "--together", other, "--again"],
                )
            }
            Shipping::MayBeMerged {
                name,
                tracking,
                paths,
            } => {
                let paths = text::list(paths);
                let message = format!(
                    "{name}'s work on {tracking} may have been merged with changes to {paths}"
                );
                Error::new(Code::Conflict, message)
                    .suggest(
                        "If it was, and the teammate is done",
                        command!["teamtree", "cleanup", "--discard", name],
                    )
                    .hint("To offer all of its work again, add --again.")
            }
            Shipping::JointHoldsWithdrawn { joint, withdrawn } => {
                let tracking = joint.tracking();
                let names = text::list(withdrawn);
                let other = format!("{}-2", joint.branch);
                let message = format!(
                    "{tracking} holds work of {names} that has since been amended or dropped"
                );
                Error::new(Code::Conflict, message)
                    .suggest(
                        "To push the work as it is now to a new branch",
                        command!["teamtree", "push", "--together", other],
                    )
                    .suggest(
                        "To give up the old branch, with its reviews",
                        command!["git", "push", "--delete", joint.remote, joint.branch],
                    )
            }
            Shipping::StillOffered {
                name,
                remote,
                is_joint,
                paths,
            } => {
                let tracking = remote.tracking();
                let gone = match &paths[..] {
                    [] => "its pushed work".to_owned(),
                    _ => format!("its pushed change to {}", text::list(&paths)),
                };
                let mut error = Error::unfinished(format!(
                    "{name} no longer has {gone}, and {tracking} still offers it"
                ));
                if is_joint {
                    let push = command!["teamtree", "push", "--together", remote.branch];
                    error = error.suggest("To take it off that branch", push);
                }
                let delete = command!["git", "push", "--delete", remote.remote, remote.branch];
                error.suggest("To give up that branch, with its reviews", delete)
            }
            Shipping::ReviewedElsewhere {
                name,
                git,
                tracking,
                paths,
                with_review,
            } => {
                let listed = text::list(&paths);
                let message =
                    format!("{name} would undo what a review on {tracking} has done to {listed}");
                let mut error = Error::new(Code::Conflict, message);
                if let Some(commit) = with_review.filter(|_| paths.len() <= text::LISTED) {
                    let source = format!("--source={commit}");
                    let restore = git
                        .clone()
                        .args(["restore", "-SW", &source, "--"])
                        .args(&paths);
                    let commit = git.args(["commit", "-m", "Take the review"]);
                    error = error
                        .hint(Hint::run("To take the review into its files", restore).then(commit));
                }
                error.hint("To offer its own version all the same, add --again.")
            }
            Shipping::HoldsStaleCommits { name } => Error::new(
                Code::Conflict,
                format!("{name}'s branch holds commits that have been squashed or dropped"),
            )
            .suggest(
                "To put its own commits on top of the target",
                command!["teamtree", "sync", name],
            ),
            Shipping::Unpushed { name } => {
                Error::unfinished(format!("{name} has commits that are not pushed"))
                    .suggest("To send the work for review", command!["teamtree", "push"])
            }
            Shipping::OnPushFailed {
                name,
                branch,
                cause,
            } => Error::failed(format!("{branch} is pushed, but {cause}"))
                .suggest("To run `on-push` again", command!["teamtree", "push", name]),
            Shipping::HeldElsewhere {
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
            Shipping::OwnershipNeedsRemote { target } => {
                let need =
                    "`remote-ownership` needs a target that is on a remote or has an upstream";
                Error::usage(match target {
                    Some(target) => {
                        format!("{need}, and {} is neither", text::quote(target.as_str()))
                    }
                    None => format!("{need}, and there is no target"),
                })
            }
            Shipping::BranchNotAllowed { branch, why } => {
                Error::usage(format!("{branch} cannot be a teammate's branch: {why}"))
            }
            Shipping::BranchNeedsOne => Error::usage("--branch needs exactly one new teammate")
                .hint("For several, set `branch = \"agents/{name}\"` in the team file."),
            Shipping::MessageWithRebase => Error::usage(
                "with `strategy = \"rebase\"` each commit keeps its own message, so -m has no use",
            ),
            Shipping::BadRange { typed } => Error::usage(format!(
                "{} is not BASE...HEAD with two commits that this clone has",
                text::quote(typed)
            ))
            .hint("In CI, fetch the whole history of both."),
            Shipping::NoTeamFileAt { base } => Error::usage(format!(
                "there is no teamtree.toml at {}",
                text::quote(base)
            )),
        }
    }
}
