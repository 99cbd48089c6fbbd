//! Keeps `git gc` from expiring reflogs while there are teammates.
//!
//! Only the target's reflog knows that it once had a commit, and only a worktree's reflog knows who
//! made one. Git forgets a dropped commit after 30 days, and a merge would then bring it back.

use crate::error::Result;
use crate::system::disk;
use crate::workspace::Workspace;

/// The file with the settings, in git's common directory. Other users cannot enter the store.
const FILE: &str = "teamtree-reflogs.config";
const SETTINGS: &[u8] = b"[gc \"*\"]\n\treflogExpire = never\n\treflogExpireUnreachable = never\n";

/// This matches every git directory. The plain `include.path` is left to the user, since a second
/// value there would make `git config include.path FILE` fail.
const EVERY_CHECKOUT: &str = "/**/?*";

/// Turns expiry off. The caller holds the lock.
pub(super) fn keep(ws: &Workspace) -> Result<()> {
    let repo = ws.repo()?;
    if repo.config()?.worktrees_including(FILE).is_empty()
        || !disk::exists(&ws.here.common.join(FILE))
    {
        repo.write_included(FILE, SETTINGS)?;
        if repo.config_now()?.worktrees_including(FILE).is_empty() {
            repo.include_for_worktrees(EVERY_CHECKOUT, FILE)?;
        }
    }
    Ok(())
}

/// Replaces the plain `include.path` that format 2 had.
pub fn migrate(ws: &Workspace) -> Result<()> {
    if disk::exists(&ws.here.common.join(FILE)) {
        keep(ws)?;
    }
    ws.repo()?.drop_plain_include(FILE)
}

/// Lets the user's own settings hold again. The caller holds the lock.
pub fn release(ws: &Workspace) -> Result<()> {
    disk::remove_all(&ws.here.common.join(FILE))?;
    ws.repo()?.drop_include(EVERY_CHECKOUT, FILE)
}
