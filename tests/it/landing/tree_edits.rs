//! A tree with a few files changed is written without an index. It must come out as git's would.

use std::collections::BTreeMap;

use proptest::prelude::*;
use teamtree::git::{Entry, Oid, Repo};
use teamtree::paths::RepoPath;

use crate::support::{Sandbox, seeded};

/// Some of these are files, some are folders, and the rest are new. `d.x` sorts between `d` and `d/one`.
const PATHS: [&str; 9] = [
    "d",
    "d.x",
    "d/one",
    "d/one/deep/new",
    "d/sub",
    "d/sub/two",
    "e/new",
    "top",
    "top/new",
];

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn an_edited_tree_is_that_of_gits_index(
        edits in prop::collection::btree_map(prop::sample::select(&PATHS[..]), any::<bool>(), 1..5),
    ) {
        let sandbox = Sandbox::new().after("put d/one 1; put d/sub/two 2; put top 3; save");
        let repo = Repo::open(&sandbox.lead().join(".git")).unwrap();
        let head: Oid = sandbox.sh("git rev-parse HEAD").parse().unwrap();
        let blob = repo.write_blob(b"new").unwrap();
        let mut entries = BTreeMap::new();
        let mut script = String::new();
        for (path, is_written) in edits {
            entries.insert(RepoPath::new(path), is_written.then_some(Entry::file(blob)));
            let mode = if is_written { "100644" } else { "0" };
            script += &format!("printf '{mode} {blob}\\t{path}\\n' | git update-index --index-info\n");
        }

        let edited = repo.with_entries(head, &entries).unwrap();

        prop_assert_eq!(edited.to_string(), sandbox.sh(&format!("{script}git write-tree")));
    }
}
