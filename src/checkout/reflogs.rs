//! Keeps `git gc` from expiring reflogs while there are teammates.
//!
//! Only the target's reflog knows that it once had a commit, and only a worktree's reflog knows who
//! made one. Git forgets a dropped commit after 30 days, and a merge would then bring it back.

use crate::error::Result;
use crate::team::Repository;

/// The pattern matches every ref. It is spelled as nobody else would, so the section is teamtree's.
const SECTION: &str = "gc.?*";
const KEYS: [&str; 2] = ["reflogexpire", "reflogexpireunreachable"];

/// Turns expiry off. The caller holds the lock.
pub(super) fn keep(repository: &Repository) -> Result<()> {
    let repo = repository.git()?;
    if repo.has_config_lines(&["[gc \"?*\"]", "reflogexpireunreachable = never"])? {
        return Ok(());
    }
    for key in KEYS {
        repo.set_in(
            &repository.here.common.join("config"),
            &format!("{SECTION}.{key}"),
            "never".as_ref(),
        )?;
    }
    Ok(())
}

/// Lets the user's own settings hold again. The caller holds the lock.
pub fn release(repository: &Repository) -> Result<()> {
    repository.git()?.drop_section(SECTION)
}
