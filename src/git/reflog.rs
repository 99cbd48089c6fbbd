//! Reflogs, which are git's record of where a branch or a worktree's HEAD has been.

use std::collections::HashSet;
use std::path::Path;

use bstr::ByteSlice;

use super::{Oid, Repo, open_library};
use crate::error::Result;
use crate::names::Branch;

/// One move of a ref.
pub struct RefMove {
    /// The commits before and after the move. A ref that was created has only the second.
    pub commits: Vec<Oid>,
    /// When it moved, in seconds since 1970.
    pub time: i64,
}

impl Repo {
    /// Lists the recorded moves of a ref, the newest first.
    pub fn reflog(&self, reference: &str) -> Result<Vec<RefMove>> {
        let library = self.library();
        // libgit2 would create a log that is missing.
        if !library.reference_has_log(reference)? {
            return Ok(Vec::new());
        }
        let log = library.reflog(reference)?;
        let moves = log.iter().map(|entry| {
            let ends = [entry.id_old(), entry.id_new()].into_iter();
            RefMove {
                commits: ends.filter(|oid| !oid.is_zero()).map(Oid).collect(),
                time: entry.committer().when().seconds(),
            }
        });
        Ok(moves.collect())
    }

    /// Tells whether `git branch -m` gave the branch `old` a name that has led to `new`.
    pub fn was_renamed(&self, old: &Branch, new: &Branch) -> Result<bool> {
        let start = format!("Branch: renamed {} to ", old.reference());
        let library = self.library();
        let log = library.reflog(&new.reference())?;
        Ok(log.iter().any(|entry| {
            entry
                .message_bytes()
                .is_some_and(|message| message.starts_with_str(&start))
        }))
    }

    /// Starts a reflog for a branch. Git adds to one that exists, even where reflogs are turned
    /// off.
    pub fn ensure_reflog(&self, branch: &Branch) -> Result<()> {
        Ok(self.library().reference_ensure_log(&branch.reference())?)
    }

    pub fn reflog_length(&self, branch: &Branch) -> Result<usize> {
        Ok(self.reflog(&branch.reference())?.len())
    }

    /// Lists the commits that were made in a worktree, as opposed to those that it only moved to.
    pub fn commits_made_in(&self, admin: &Path) -> Result<HashSet<Oid>> {
        let library = open_library(admin)?;
        if !library.reference_has_log("HEAD")? {
            return Ok(HashSet::new());
        }
        let log = library.reflog("HEAD")?;
        let made = log
            .iter()
            .filter(|entry| makes_a_commit(entry.message_bytes().unwrap_or_default()));
        Ok(made.map(|entry| Oid(entry.id_new())).collect())
    }

    /// Finds where a worktree's HEAD last was, after its branch has been deleted.
    pub fn last_head(&self, admin: &Path) -> Option<Oid> {
        let library = open_library(admin).ok()?;
        let log = library.reflog("HEAD").ok()?;
        let mut places = log.iter().map(|entry| entry.id_new());
        places.find(|oid| !oid.is_zero()).map(Oid)
    }
}

/// Reads the action that git puts before the colon, as in `commit (amend): Fix the parser`.
fn makes_a_commit(message: &[u8]) -> bool {
    const COMMANDS: [&str; 4] = ["commit", "revert", "cherry-pick", "am"];
    const REBASE_STEPS: [&str; 6] = [
        "(pick)",
        "(reword)",
        "(edit)",
        "(squash)",
        "(fixup)",
        "(continue)",
    ];

    let message = message.to_str_lossy();
    let (action, subject) = message.split_once(": ").unwrap_or((&message, ""));
    let command = action.split(' ').next().unwrap_or_default();
    let is_maker =
        COMMANDS.contains(&command) || REBASE_STEPS.iter().any(|step| action.ends_with(step));
    is_maker && subject != "fast-forward"
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_actions_that_write_a_commit_count() {
        for (message, expected) in [
            ("commit: Add search", true),
            ("commit (amend): Add search", true),
            ("pull --rebase origin main (pick): Add search", true),
            ("cherry-pick: fast-forward", false),
            ("merge main: Fast-forward", false),
            ("rebase (start): checkout main", false),
            ("reset: moving to commit", false),
        ] {
            assert_eq!(
                super::makes_a_commit(message.as_bytes()),
                expected,
                "{message}"
            );
        }
    }
}
