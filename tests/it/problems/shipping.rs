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
    examples.add(Shipping::RemoteHasMore {
        name: api(),
        tracking: &Branch::remote("origin/teamtree/api"),
    });
    examples.add(Shipping::RemoteBranchTaken {
        tracking: &Branch::remote("origin/teamtree/api"),
        rename: None,
    });
    examples.add(Shipping::HoldsStaleCommits { name: api() });
    let tracking = &Branch::remote("origin/teamtree/api");
    let rename = || command!["git", "branch", "--move", "teamtree/api", "teamtree/api-2"];
    examples.add(Shipping::DroppedByReviewer {
        name: api(),
        tracking,
        leave_out: command!["git", "rebase", "--onto", "1111111111", "2222222222"],
        rename: rename(),
    });
    examples.add(Shipping::ReviewLacksWork {
        name: api(),
        paths: vec![path().clone()],
    });
    examples.add(Shipping::DroppedFromJoint {
        branch: &Branch::new("checkout"),
        dropped: vec![web()],
        others: vec![api()],
    });
    examples.add(Shipping::MayBeMerged {
        name: api(),
        tracking,
        paths: vec![path().clone()],
    });
    examples.add(Shipping::JointHoldsWithdrawn {
        joint: &RemoteBranch {
            remote: "origin".into(),
            branch: Branch::new("checkout"),
        },
        withdrawn: vec![api()],
    });
    for (branch, is_joint, paths) in [
        ("teamtree/api", false, Vec::new()),
        ("checkout", true, vec![path().clone()]),
    ] {
        examples.add(Shipping::StillOffered {
            name: api(),
            remote: &RemoteBranch {
                remote: "origin".into(),
                branch: Branch::new(branch),
            },
            is_joint,
            paths,
        });
    }
    examples.add(Shipping::ReviewedElsewhere {
        name: api(),
        git: git(),
        tracking: &Branch::new("refs/remotes/origin/checkout"),
        with_review: Some("3f2a9c41be".into()),
        paths: vec![path().clone()],
    });
    examples.add(Shipping::Unpushed { name: api() });
    examples.add(Shipping::OnPushFailed {
        name: api(),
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

    examples.assert_cover::<Shipping>("shipping");
}
