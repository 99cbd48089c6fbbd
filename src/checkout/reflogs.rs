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

/// Turns expiry off. The caller holds the lock.
pub(super) fn keep(ws: &Workspace) -> Result<()> {
    if !disk::exists(&ws.here.common.join(FILE)) || !ws.repo()?.config()?.includes(FILE) {
        ws.repo()?.include(FILE)?;
        ws.repo()?.write_included(FILE, SETTINGS)?;
    }
    Ok(())
}

/// Lets the user's own settings hold again. The caller holds the lock.
pub fn release(ws: &Workspace) -> Result<()> {
    disk::remove_all(&ws.here.common.join(FILE))?;
    ws.repo()?.drop_plain_include(FILE)
}
