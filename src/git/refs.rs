//! Reads and changes branches, and the refs with which teamtree keeps commits from being collected.

use std::fmt::Write;
use std::path::Path;

use bstr::ByteSlice;

use super::case_collisions::case_of_refs;
use super::command::Git;
use super::{Oid, Repo, WorkTree, found, open_libgit2};
use crate::error::{Error, Result};
use crate::names::Branch;
use crate::system::disk::read;

/// What a checkout's HEAD points at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    /// This is `None` when HEAD is detached.
    pub branch: Option<Branch>,
    /// This is `None` before the first commit.
    pub commit: Option<Oid>,
}

impl Head {
    pub fn read(git_dir: &Path) -> Result<Head> {
        let libgit2 = open_libgit2(git_dir)?;
        let head = libgit2.find_reference("HEAD")?;
        let branch = branch_in_file(git_dir)?.or(head.symbolic_target()?.map(Branch::new));
        Ok(Head {
            branch,
            commit: found(libgit2.refname_to_id("HEAD"))?.map(Oid),
        })
    }

    /// Reads just the branch, which is quicker.
    pub fn branch_in(git_dir: &Path) -> Result<Option<Branch>> {
        match branch_in_file(git_dir)? {
            None if git_dir.join("reftable").exists() => Ok(Head::read(git_dir)?.branch),
            found => Ok(found),
        }
    }

    pub fn is_on(git_dir: &Path, branch: &Branch) -> Result<bool> {
        let is_same =
            |current: Branch| case_of_refs(git_dir).same(current.reference(), branch.reference());
        Ok(Head::branch_in(git_dir)?.is_some_and(is_same))
    }
}

/// The branch that a local branch pulls from, as it was last fetched.
#[derive(Clone, Debug)]
pub struct Upstream {
    pub reference: String,
    pub tip: Oid,
    /// This is true if it is the remote's copy of the same branch, as `origin/main` is of `main`.
    pub is_same_branch: bool,
}

/// One change of a ref, which is named in full.
pub enum RefChange {
    Set(String, Oid),
    /// This fails if the ref exists.
    Create(String, Oid),
    /// This fails unless the ref is still at `from`.
    Move {
        name: String,
        from: Oid,
        to: Oid,
    },
    /// This fails unless the ref is still at that commit.
    Delete(String, Oid),
}

/// Changes refs with a git that runs in a folder of the caller's choice, as do its hooks.
pub(super) fn change_refs_with(
    git: Git,
    changes: impl IntoIterator<Item = RefChange>,
) -> Result<()> {
    let mut script = String::new();
    for change in changes {
        let _ = match change {
            RefChange::Set(name, to) => writeln!(script, "update {name} {to}"),
            RefChange::Create(name, to) => writeln!(script, "create {name} {to}"),
            RefChange::Move { name, from, to } => writeln!(script, "update {name} {to} {from}"),
            RefChange::Delete(name, at) => writeln!(script, "delete {name} {at}"),
        };
    }
    if script.is_empty() {
        return Ok(());
    }
    let lock_timeouts = [
        "core.filesRefLockTimeout=2000",
        "core.packedRefsTimeout=2000",
        "reftable.lockTimeout=2000",
    ];
    git.settings(lock_timeouts)
        .args(["update-ref", "-m", "teamtree", "--stdin"])
        .input(script)
        .run()
}

/// Returns the branch that the file `HEAD` names, if that is where the checkout keeps it.
///
/// This spares libgit2 from opening each of many worktrees, and from reading its config.
fn branch_in_file(git_dir: &Path) -> Result<Option<Branch>> {
    /// With a reftable, the file names this in place of the real branch.
    const PLACEHOLDER: &str = "refs/heads/.invalid";

    let file = git_dir.join("HEAD");
    let head = read(&file)?.unwrap_or_default();
    let Some(reference) = head.trim_end().strip_prefix(b"ref: ") else {
        // With `core.preferSymlinkRefs`, HEAD is a link to the branch's file.
        let link = std::fs::read_link(file).unwrap_or_default();
        return Ok(link
            .to_str()
            .filter(|target| target.starts_with("refs/"))
            .map(Branch::new));
    };
    let reference = reference.to_str().ok();
    Ok(reference
        .filter(|name| *name != PLACEHOLDER)
        .map(Branch::new))
}

impl Repo {
    pub fn tip(&self, branch: &Branch) -> Result<Option<Oid>> {
        Ok(found(self.libgit2().refname_to_id(&branch.reference()))?.map(Oid))
    }

    /// Follows an alias, such as a `master` that `git symbolic-ref` has pointed at `main`.
    pub(super) fn real_branch(&self, branch: Branch) -> Branch {
        let libgit2 = self.libgit2();
        let real = libgit2
            .find_reference(&branch.reference())
            .and_then(|reference| reference.resolve());
        real.map_or(branch, |real| {
            Branch::new(&real.name_bytes().to_str_lossy())
        })
    }

    pub fn upstream(&self, branch: &Branch) -> Option<Upstream> {
        let libgit2 = self.libgit2();
        let local = branch.reference();
        let name = libgit2.branch_upstream_name(&local).ok()?;
        let reference = str::from_utf8(&name).ok()?.to_owned();
        let remote_name = libgit2.branch_upstream_merge(&local).ok()?;
        Some(Upstream {
            tip: Oid(libgit2.refname_to_id(&reference).ok()?),
            is_same_branch: *remote_name == *local.as_bytes() && reference != local,
            reference,
        })
    }

    pub fn refs_under(&self, prefix: &str) -> Result<Vec<(String, Oid)>> {
        let libgit2 = self.libgit2();
        let mut refs = Vec::new();
        for reference in libgit2.references_glob(&format!("{prefix}*"))? {
            let reference = reference?;
            if let Some(oid) = reference.target() {
                let name = reference.name_bytes().to_str_lossy().into_owned();
                refs.push((name, Oid(oid)));
            }
        }
        Ok(refs)
    }

    /// Makes all of the changes, or none.
    pub fn change_refs(&self, changes: impl IntoIterator<Item = RefChange>) -> Result<()> {
        change_refs_with(self.git(), changes)
    }

    /// Reads the HEAD of one of this repository's checkouts.
    pub fn head_of(&self, git_dir: &Path) -> Result<Head> {
        match branch_in_file(git_dir)? {
            Some(branch) => Ok(Head {
                commit: self.tip(&branch)?,
                branch: Some(branch),
            }),
            None => Head::read(git_dir),
        }
    }

    /// Lists the commits that a worktree's HEAD or branch has been at, or that only its own refs
    /// hold.
    pub fn commits_seen_by(&self, git_dir: &Path, branch: Option<&Branch>) -> Result<Vec<Oid>> {
        let mut moves = self.reflog_of_head(git_dir)?;
        if let Some(branch) = branch {
            moves.extend(self.reflog(&branch.reference())?);
        }
        let mut listed = String::new();
        if git_dir.join("refs/worktree").exists() || git_dir.join("reftable").exists() {
            listed = self
                .git_as(git_dir)
                .args(["rev-list", "--no-walk", "--glob=refs/worktree/*"])
                .line()?;
        }
        for file in [
            "MERGE_HEAD",
            "MERGE_AUTOSTASH",
            "rebase-merge/autostash",
            "rebase-apply/autostash",
        ] {
            listed = format!(
                "{listed}\n{}",
                std::fs::read_to_string(git_dir.join(file)).unwrap_or_default()
            );
        }
        let logged = moves.into_iter().flat_map(|entry| entry.commits).map(Ok);
        logged
            .chain(listed.split_whitespace().map(str::parse))
            .collect()
    }

    pub fn check_branch_name(&self, branch: &Branch) -> Result<()> {
        let name = branch.as_str();
        if name.starts_with('-')
            || name == "HEAD"
            || name.contains('\0')
            || !git2::Reference::is_valid_name(&branch.reference())
        {
            return Err(Error::usage(format!(
                "{} is not a valid branch name",
                branch.quoted()
            )));
        }
        Ok(())
    }
}

impl WorkTree<'_> {
    /// Finds the commit that a revision names here, if any.
    pub fn resolve(self, revision: &str) -> Result<Option<Oid>> {
        let parse = self
            .git()
            .args(["rev-parse", "--verify", "--quiet", "--end-of-options"]);
        let (_, oid) = parse
            .arg(format!("{revision}^{{commit}}"))
            .answer(&[0, 1, 128])?;
        Ok(oid.trim().to_str_lossy().parse().ok())
    }
}
