//! Reads and changes git's register of worktrees, and tells what each of them is doing.
//!
//! Moving a branch that some checkout has would leave that checkout's files behind. A rebase or a
//! bisect also holds a branch, although HEAD is detached meanwhile.

use std::path::{Path, PathBuf};

use super::{Head, Location, Oid, Repo};
use crate::error::Result;
use crate::names::Branch;
use crate::problem::StateProblem;
use crate::system::disk;

/// Whether a checkout has a branch, and in what way.
pub enum BranchUse {
    Free,
    CheckedOut(Location),
    /// A checkout that will come back to the branch, or whose files cannot be found.
    Held {
        git_dir: PathBuf,
        how: &'static str,
    },
}

const OPERATIONS: [(&str, &str); 7] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "cherry-pick"),
    ("BISECT_START", "bisect"),
];

/// Names the git command that a checkout is in the middle of.
pub fn operation_in(git_dir: &Path) -> Option<&'static str> {
    // A reftable has `CHERRY_PICK_HEAD` and its kind as refs, and not as files.
    let libgit2 = if git_dir.join("reftable").exists() {
        super::open_libgit2(git_dir).ok()
    } else {
        None
    };
    let is_ref = |name: &str| {
        name.ends_with("_HEAD")
            && libgit2
                .as_ref()
                .is_some_and(|libgit2| libgit2.find_reference(name).is_ok())
    };
    let (_, operation) = OPERATIONS
        .into_iter()
        .find(|(mark, _)| git_dir.join(mark).exists() || is_ref(mark))?;
    Some(if git_dir.join("rebase-apply/applying").exists() {
        "am"
    } else {
        operation
    })
}

impl Repo {
    /// Lists each linked worktree's folder in the common directory.
    pub fn worktree_git_dirs(&self) -> Result<Vec<PathBuf>> {
        disk::children(&self.common.join("worktrees"))
    }

    /// Joins a worktree's folder and its git directory again, after either has moved.
    pub fn relink(&self, git_dir: &Path, top: &Path) -> Result<()> {
        let line = |prefix: &str, path: &Path| {
            [
                prefix.as_bytes(),
                path.as_os_str().as_encoded_bytes(),
                b"\n",
            ]
            .concat()
        };
        // `git worktree repair` would also rewrite the links of worktrees that are not ours.
        disk::replace(&top.join(".git"), &line("gitdir: ", git_dir))?;
        disk::replace(&git_dir.join("gitdir"), &line("", &top.join(".git")))
    }

    /// Finds where a branch is checked out. Git does not know where the files of a separate git
    /// directory are, so `known` lists checkouts that might be the main one.
    pub fn use_of(&self, branch: &Branch, known: &[&Path]) -> Result<BranchUse> {
        let mut git_dirs = self.worktree_git_dirs()?;
        git_dirs.retain(|git_dir| git_dir.join("commondir").exists());
        // An index shows that there are files, even if a stray `core.bare` says otherwise.
        let has_files = !self.libgit2().is_bare() || self.common.join("index").exists();
        if has_files {
            git_dirs.push(self.common.clone());
        }
        let case = super::case_collisions::case_of_refs(&self.common);
        let real = self.real_branch(branch.clone()).reference();
        // To look up the branch of each of many teammates would be slow, and those are no aliases.
        let is_wanted = |other: Branch| {
            let other = if other.is_a_teammates() {
                other
            } else {
                self.real_branch(other)
            };
            case.same(other.reference(), &real)
        };
        for git_dir in git_dirs {
            let names_branch = |file: &str| {
                let name = std::fs::read_to_string(git_dir.join(file));
                name.is_ok_and(|name| is_wanted(Branch::new(name.trim())))
            };
            if names_branch("rebase-merge/head-name") || names_branch("rebase-apply/head-name") {
                return Ok(BranchUse::Held {
                    git_dir,
                    how: "is being rebased",
                });
            } else if names_branch("BISECT_START") {
                return Ok(BranchUse::Held {
                    git_dir,
                    how: "is being bisected",
                });
            } else if !Head::branch_in(&git_dir)?.is_some_and(is_wanted) {
                continue;
            }
            let registered = Location::registered_top(&git_dir)
                .or_else(|| self.libgit2().workdir().map(disk::resolve));
            let tops = registered
                .into_iter()
                .chain(known.iter().map(|top| top.to_path_buf()));
            for checkout in tops.filter_map(|top| Location::at(&top)) {
                if checkout.git_dir == git_dir && checkout.top != git_dir {
                    return Ok(BranchUse::CheckedOut(checkout));
                }
            }
            let how = "is checked out in a folder that cannot be found";
            return Ok(BranchUse::Held { git_dir, how });
        }
        Ok(BranchUse::Free)
    }

    /// Writes the tree of a worktree's index, if it has one without conflicts.
    pub fn index_tree(&self, git_dir: &Path) -> Option<Oid> {
        if !git_dir.join("index").exists() {
            return None;
        }
        let git = self.git_as(git_dir).without_hooks();
        git.arg("write-tree").parse().ok()
    }

    /// Waits a moment for a git that holds a checkout's index, and names the lock if it stays.
    pub fn await_index(&self, git_dir: &Path) -> Result<()> {
        let lock = git_dir.join("index.lock");
        for _ in 0..60 {
            if !lock.exists() {
                return Ok(());
            }
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        Err(StateProblem::GitLock { lock: &lock }.into())
    }
}
