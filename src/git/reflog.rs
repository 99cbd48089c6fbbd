//! Reflogs, which are git's record of where a branch or a worktree's HEAD has been.

use std::collections::HashMap;
use std::path::Path;

use bstr::ByteSlice;

use super::{Oid, Repo, open_libgit2};
use crate::error::Result;
use crate::names::Branch;
use crate::system::disk;

/// How a commit was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitOrigin {
    Written,
    /// It is a copy of another, which anyone may have written.
    Picked,
}

/// One move of a ref.
pub struct RefMove {
    /// The commits before and after the move. A ref that was created has only the second.
    pub commits: Vec<Oid>,
    /// When it moved, in seconds since 1970.
    pub time: i64,
    /// How the move made the commit that it ends at, if it did not just go there.
    making: Option<CommitOrigin>,
    pub is_reset: bool,
    /// Whether `git commit --amend` or a rebase has made it.
    pub is_amend_or_rebase: bool,
    /// Whether `git merge` or `git pull` has made a merge commit without stopping.
    pub is_merge: bool,
}

impl RefMove {
    fn new(ends: [Oid; 2], time: i64, message: &[u8]) -> RefMove {
        let (action, outcome) = message.split_once_str(": ").unwrap_or_default();
        RefMove {
            commits: ends.into_iter().filter(|oid| !oid.0.is_zero()).collect(),
            time,
            making: CommitOrigin::of(message),
            is_reset: message.starts_with_str("reset:"),
            // A rebase ends with an action such as `rebase (finish)` or `pull --rebase (finish)`.
            is_amend_or_rebase: action.ends_with(b"(amend)") || action.ends_with(b"(finish)"),
            is_merge: outcome.starts_with(b"Merge made by "),
        }
    }

    /// Reads a line such as `OLD NEW Name <mail> 1700000000 +0100`, with a message after a tab.
    fn parse(line: &[u8]) -> Option<RefMove> {
        let (about, message) = line.split_once_str("\t").unwrap_or((line, b""));
        let about = about.to_str_lossy();
        let mut words = about.split(' ');
        let ends = [words.next()?.parse().ok()?, words.next()?.parse().ok()?];
        let time = words.nth_back(1).and_then(|time| time.parse().ok());
        Some(RefMove::new(ends, time.unwrap_or_default(), message))
    }
}

fn read_reflog(libgit2: &git2::Repository, reference: &str) -> Result<Vec<RefMove>> {
    // libgit2 would create a log that is missing.
    if !libgit2.reference_has_log(reference)? {
        return Ok(Vec::new());
    }
    let log = libgit2.reflog(reference)?;
    let moves = log.iter().map(|entry| {
        let ends = [entry.id_old(), entry.id_new()].map(Oid);
        let time = entry.committer().when().seconds();
        RefMove::new(ends, time, entry.message_bytes().unwrap_or_default())
    });
    Ok(moves.collect())
}

impl Repo {
    /// Lists the recorded moves of a ref, the newest first.
    pub fn reflog(&self, reference: &str) -> Result<Vec<RefMove>> {
        read_reflog(&self.libgit2(), reference)
    }

    /// Lists the recorded moves of a worktree's HEAD, the newest first.
    pub(super) fn reflog_of_head(&self, git_dir: &Path) -> Result<Vec<RefMove>> {
        if git_dir.join("reftable").exists() {
            return read_reflog(&open_libgit2(git_dir)?, "HEAD");
        }
        // Opening each of many worktrees with libgit2 would be slow. Git skips a broken line too.
        let log = disk::read(&git_dir.join("logs/HEAD"))?.unwrap_or_default();
        Ok(log.rsplit_str("\n").filter_map(RefMove::parse).collect())
    }

    /// Tells whether `git branch -m` gave the branch `old` a name that has led to `new`.
    pub fn was_renamed(&self, old: &Branch, new: &Branch) -> Result<bool> {
        let start = format!("Branch: renamed {} to ", old.reference());
        let libgit2 = self.libgit2();
        let log = libgit2.reflog(&new.reference())?;
        Ok(log.iter().any(|entry| {
            entry
                .message_bytes()
                .is_some_and(|message| message.starts_with_str(&start))
        }))
    }

    /// Starts a reflog for a branch. Git adds to one that exists, even where reflogs are turned
    /// off.
    pub fn ensure_reflog(&self, branch: &Branch) -> Result<()> {
        Ok(self.libgit2().reference_ensure_log(&branch.reference())?)
    }

    pub fn reflog_length(&self, branch: &Branch) -> Result<usize> {
        Ok(self.reflog(&branch.reference())?.len())
    }

    /// Lists the commits that were made in a worktree, as opposed to those that it only moved to.
    pub fn commits_made_in(&self, git_dir: &Path) -> Result<HashMap<Oid, CommitOrigin>> {
        let moves = self.reflog_of_head(git_dir)?;
        Ok(moves
            .iter()
            .filter_map(|entry| entry.commits.last().copied().zip(entry.making))
            .collect())
    }

    /// Tells whether a worktree was ever reset to the commit that it was at, as `git stash` does.
    pub fn has_reset_in_place(&self, git_dir: &Path) -> Result<bool> {
        let is_in_place = |entry: &RefMove| matches!(entry.commits[..], [from, to] if from == to);
        let moves = self.reflog_of_head(git_dir)?;
        Ok(moves
            .iter()
            .any(|entry| entry.is_reset && is_in_place(entry)))
    }

    /// Finds where a worktree's HEAD last was, after its branch has been deleted.
    pub fn last_head(&self, git_dir: &Path) -> Option<Oid> {
        let moves = self.reflog_of_head(git_dir).ok()?;
        moves.iter().find_map(|entry| entry.commits.last().copied())
    }
}

impl CommitOrigin {
    /// Reads the action that git puts before the colon, as in `commit (amend): Fix the parser`.
    fn of(message: &[u8]) -> Option<CommitOrigin> {
        let message = message.to_str_lossy();
        let (action, subject) = message.split_once(": ").unwrap_or((&message, ""));
        match (action.split(' ').next()?, action.rsplit(' ').next()?) {
            _ if subject == "fast-forward" => None,
            ("cherry-pick", _) | (_, "(pick)" | "(continue)" | "(cherry-pick)") => {
                Some(CommitOrigin::Picked)
            }
            ("commit" | "revert" | "am", _)
            | (_, "(reword)" | "(edit)" | "(squash)" | "(fixup)") => Some(CommitOrigin::Written),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::CommitOrigin::{self, Picked, Written};

    #[test]
    fn only_actions_that_write_a_commit_count() {
        for (message, expected) in [
            ("commit: Add search", Some(Written)),
            ("commit (amend): Add search", Some(Written)),
            ("pull --rebase origin main (pick): Add search", Some(Picked)),
            ("cherry-pick: fast-forward", None),
            ("merge main: Fast-forward", None),
            ("rebase (start): checkout main", None),
            ("reset: moving to commit", None),
        ] {
            assert_eq!(CommitOrigin::of(message.as_bytes()), expected, "{message}");
        }
    }
}
