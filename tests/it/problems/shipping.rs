//! Problems with remotes.

use teamtree::command;
use teamtree::git::RemoteBranch;
use teamtree::problem::Shipping;

use super::*;

#[test]
fn each_reads_as_in_its_snapshot() {
    let mut examples = Examples::default();

    examples.add(Shipping::RemoteFailed {
        remote: "origin",
        cause: "Connection refused".into(),
    });
    examples.add(Shipping::OwnersOutOfReach {
        cause: Error::failed("git could not finish with the remote origin"),
    });
    examples.add(Shipping::Offline);
    examples.add(Shipping::NoSuchRemoteBranch {
        target: &Branch::remote("origin/main"),
    });
    examples.add(Shipping::TargetIsRemote {
        target: &Branch::remote("origin/main"),
        is_new: true,
    });
    examples.add(Shipping::TargetIsLocal {
        name: api(),
        example: "origin/main".into(),
    });
    examples.add(Shipping::WouldPushToTarget { branch: target() });
    let place = &RemoteBranch {
        remote: "origin".into(),
        branch: Branch::new("checkout"),
    };
    let tracking = &place.tracking();
    for above in [None, Some(web())] {
        examples.add(Shipping::RemoteHasMore {
            name: api(),
            tracking,
            above,
        });
    }
    examples.add(Shipping::HoldsStaleCommits { name: api() });
    examples.add(Shipping::BranchReplaced {
        name: api(),
        git: git(),
        tracking,
    });
    for combined in [None, Some(&place.branch)] {
        examples.add(Shipping::StillOffered {
            name: api(),
            place,
            combined,
        });
    }
    examples.add(Shipping::JointConflicts {
        place,
        paths: &[path().clone()],
    });
    examples.add(Shipping::HeldUp {
        name: web(),
        below: api(),
    });
    examples.add(Shipping::NoSuchPushRemote {
        key: "remote.pushdefault",
    });
    examples.add(Shipping::NoUserForBranch);
    examples.add(Shipping::Unpushed { name: api() });
    examples.add(Shipping::OnPushFailed {
        again: command!["teamtree", "push", "api"],
        branch: &api().branch(),
        cause: "on-push failed with status 1".into(),
    });
    examples.add(Shipping::HeldElsewhere {
        name: api(),
        pattern: &pattern("api/*.rs"),
        path: path().clone(),
        holder: "web in the clone of Lead".into(),
        until: "2030-01-15".into(),
    });
    examples.add(Shipping::OwnershipNeedsRemote {
        target: Some(target()),
    });
    examples.add(Shipping::OwnershipNeedsRemote { target: None });
    examples.add(Shipping::BranchNotAllowed {
        branch: target(),
        why: "it is the target",
    });
    examples.add(Shipping::BranchNeedsOne);
    examples.add(Shipping::MessageWithRebase);
    examples.add(Shipping::BadRange {
        typed: "main..HEAD",
    });
    examples.add(Shipping::NoTeamFileAt { base: "v2" });

    examples.assert_cover(Shipping::KINDS, "shipping");
}
