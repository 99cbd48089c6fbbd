//! Problems with remotes.

use teamtree::command;
use teamtree::git::RemoteBranch;
use teamtree::problem::RemoteProblem;

use super::*;

#[test]
fn each_reads_as_in_its_snapshot() {
    let mut examples = Examples::default();

    examples.add(RemoteProblem::RemoteFailed {
        remote: "origin",
        cause: "Connection refused".into(),
    });
    examples.add(RemoteProblem::OwnersOutOfReach {
        cause: Error::failed("git could not finish with the remote origin"),
    });
    examples.add(RemoteProblem::Offline);
    examples.add(RemoteProblem::NoSuchRemoteBranch {
        target: &Branch::remote("origin/main"),
    });
    let main_on = |remote: &str| RemoteBranch {
        remote: remote.into(),
        branch: target().clone(),
    };
    examples.add(RemoteProblem::OnSeveralRemotes {
        branch: target(),
        places: vec![main_on("origin"), main_on("upstream")],
    });
    examples.add(RemoteProblem::TargetIsRemote {
        target: &Branch::remote("origin/main"),
        is_new: true,
        team: &None,
    });
    examples.add(RemoteProblem::TargetIsLocal {
        team: &None,
        name: api(),
        example: "origin/main".into(),
    });
    examples.add(RemoteProblem::WouldPushToTarget { branch: target() });
    let place = &RemoteBranch {
        remote: "origin".into(),
        branch: Branch::new("checkout"),
    };
    let tracking = &place.tracking();
    for above in [None, Some(web())] {
        examples.add(RemoteProblem::RemoteHasMore {
            name: api(),
            tracking,
            above,
        });
    }
    examples.add(RemoteProblem::HoldsStaleCommits { name: api() });
    examples.add(RemoteProblem::BorrowedOnDropped {
        name: api(),
        lenders: &["web".parse().unwrap()],
        commit: "0123456789".into(),
    });
    examples.add(RemoteProblem::BranchReplaced {
        name: api(),
        git: git(),
        tracking,
    });
    for combined in [None, Some(&place.branch)] {
        examples.add(RemoteProblem::StillOffered {
            name: api(),
            place,
            combined,
        });
    }
    examples.add(RemoteProblem::JointConflicts {
        place,
        paths: &[path().clone()],
    });
    examples.add(RemoteProblem::HeldUp {
        name: web(),
        below: api(),
    });
    examples.add(RemoteProblem::NoSuchPushRemote {
        key: "remote.pushdefault",
    });
    examples.add(RemoteProblem::NoUserForBranch);
    examples.add(RemoteProblem::Unpushed {
        name: api(),
        team: &None,
    });
    examples.add(RemoteProblem::OnPushFailed {
        again: command!["teamtree", "push", "api"],
        branch: &api().branch(),
        cause: "on-push failed with status 1".into(),
    });
    examples.add(RemoteProblem::HeldElsewhere {
        name: api(),
        pattern: &pattern("api/*.rs"),
        path: path().clone(),
        holder: "web in the clone of Lead".into(),
        until: "2030-01-15".into(),
    });
    examples.add(RemoteProblem::OwnershipNeedsRemote {
        target: Some(target()),
    });
    examples.add(RemoteProblem::OwnershipNeedsRemote { target: None });
    examples.add(RemoteProblem::BranchNotAllowed {
        branch: target(),
        why: "it is the target",
    });
    examples.add(RemoteProblem::BranchNeedsOne);
    examples.add(RemoteProblem::MessageWithRebase);
    examples.add(RemoteProblem::BadRange {
        typed: "main..HEAD",
    });
    examples.add(RemoteProblem::NoTeamFileAt { base: "v2" });

    examples.assert_cover(RemoteProblem::KINDS, "remote");
}
