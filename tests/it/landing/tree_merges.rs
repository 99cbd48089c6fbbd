//! Merges whose sides do not meet are made without git. They must come out as git's would.

use proptest::prelude::*;

use crate::support::{Sandbox, seeded};

/// Each change may be made by either side. `$1` is the side's name.
const CHANGES: [&str; 12] = [
    "echo $1 >> d/one",
    "echo $1 >> d/sub/two",
    "put d/new-$1 $1",
    "put d/sub/new-$1 $1",
    "put e/$1 $1",
    "git mv d/one d/one-$1",
    "git mv d/sub moved-$1",
    "git mv d d-$1",
    "git rm -q d/one",
    "git rm -qr d/sub",
    "git rm -q d/one; put d/one/$1 $1",
    "chmod +x d/sub/two",
];

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn a_merge_is_gits_merge_or_a_refusal(
        ours in prop::sample::select(&CHANGES[..]),
        theirs in prop::sample::select(&CHANGES[..]),
    ) {
        prop_assume!(ours != theirs);
        let repo = Sandbox::new();
        repo.sh("mkdir -p d/sub; seq 20 > d/one; seq 40 60 > d/sub/two; save");
        repo.sh("teamtree up w='**'");
        repo.sh(&format!("set -- lead; {ours}; save"));
        repo.sh(&format!("set -- w; cd $T/w; {theirs}; save"));
        let gits = repo.run("git merge-tree --write-tree main teamtree/w");

        let merged = repo.run("teamtree merge");

        if gits.code == 0 {
            prop_assert_eq!(merged.code, 0, "{}", merged.stderr);
            prop_assert_eq!(repo.sh("git rev-parse main^{tree}"), gits.stdout.trim());
        } else {
            prop_assert_eq!(merged.code, 4);
        }
    }
}
