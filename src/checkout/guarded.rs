//! The list of the worktrees in which the commit guard is on.
//!
//! Git tests each condition in its config whenever it starts. So the repository's config has one
//! line, whatever the size of the team, and the lead checkout never reads the list behind it:
//!
//! ```text
//! config                  [includeIf "gitdir:worktrees/?*"]   path = teamtree-guards.config
//! teamtree-guards.config  [includeIf "gitdir:worktrees/api"]  path = teamtree/guard.config
//! teamtree/guard.config   [core]                              hooksPath = ...
//! ```
//!
//! The list also includes each worktree's own `push.config`, which git passes over if it is missing.
//!
//! A worktree goes by the name of its folder under `worktrees`. Callers hold the store's lock.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::git::RemoteBranch;
use crate::store::Worktree;
use crate::system::disk;
use crate::workspace::{Admin, Workspace};

/// The file with the guard's setting, from git's common directory.
pub(super) const SETTINGS: &str = "teamtree/guard.config";
/// The file with the list. It lies outside the store, since other users' worktrees read it too.
const LIST: &str = "teamtree-guards.config";
/// Each name in the list stands between these.
const BEFORE: &str = "[includeIf \"gitdir:worktrees/";
const AFTER: &str = "\"] path = teamtree/guard.config";
/// The note in which a worktree says where its branch is pushed to.
const PUSHES: &str = "push.config";
/// A plain `*` may head a section of the user's, and git would add the line to that.
const EVERY_WORKTREE: &str = "worktrees/?*";

/// Moves the lines that format 1 had in the config, one for each teammate, into the list.
pub fn migrate(ws: &Workspace) -> Result<()> {
    let repo = ws.repo()?;
    for pattern in repo.config_now()?.worktrees_including(SETTINGS) {
        if let Some(name) = pattern.strip_prefix("./worktrees/") {
            add(ws, vec![name.to_owned()])?;
            repo.drop_include(&pattern, SETTINGS)?;
        }
    }
    Ok(())
}

pub(super) fn add(ws: &Workspace, new: Vec<String>) -> Result<()> {
    let repo = ws.repo()?;
    let mut names = all(ws)?;
    names.extend(new);
    if names.is_empty() {
        return Ok(());
    }
    write(ws, &names)?;
    // The last value of a setting counts, so the line must stand behind all that could set one.
    let config = repo.config_now()?;
    if config.has_last_word_on("core.hookspath", EVERY_WORKTREE) {
        return Ok(());
    }
    if !config.worktrees_including(LIST).is_empty() {
        repo.drop_include(EVERY_WORKTREE, LIST)?;
    }
    repo.include_for_worktrees(EVERY_WORKTREE, LIST)
}

/// Gives a worktree what git lacks to push its branch to its upstream `place`, and to track that.
///
/// Git refuses to push to an upstream of another name, and a clone of a single branch tracks no other.
pub fn direct_pushes(
    ws: &Workspace,
    worktree: &Worktree,
    place: Option<&RemoteBranch>,
) -> Result<()> {
    let file = ws.admin(worktree)?.note(PUSHES);
    let own = worktree.branch();
    let is_tracked = ws.repo()?.upstream(&own).is_some();
    let Some(place) = place.filter(|place| place.branch != own || !is_tracked) else {
        return disk::remove_all(&file);
    };
    // No name of a ref can have a backslash or a line break.
    let [remote, own, theirs] =
        [&place.remote, own.as_str(), place.branch.as_str()].map(|it| it.replace('"', "\\\""));
    let mut settings = format!("[remote \"{remote}\"]\n");
    if own != theirs {
        settings += &format!("\tpush = \"refs/heads/{own}:refs/heads/{theirs}\"\n");
    }
    if !is_tracked {
        settings +=
            &format!("\tfetch = \"+refs/heads/{theirs}*:refs/remotes/{remote}/{theirs}*\"\n");
    }
    disk::replace(&file, settings.as_bytes())?;
    // An earlier release wrote the list without this file.
    ws.store.update(|_| add(ws, Vec::new()))
}

pub fn remove(ws: &Workspace, name: &str) -> Result<()> {
    let repo = ws.repo()?;
    let mut names = all(ws)?;
    names.remove(name);
    if names.is_empty() {
        repo.drop_include(EVERY_WORKTREE, LIST)?;
        disk::remove_all(&ws.here.common.join(LIST))
    } else {
        write(ws, &names)
    }
}

pub fn all(ws: &Workspace) -> Result<BTreeSet<String>> {
    let list = disk::read_text(&ws.here.common.join(LIST))?.unwrap_or_default();
    let name_in = |line: &str| Some(line.strip_prefix(BEFORE)?.strip_suffix(AFTER)?.to_owned());
    Ok(list.lines().filter_map(name_in).collect())
}

fn write(ws: &Workspace, names: &BTreeSet<String>) -> Result<()> {
    let lines = names.iter().map(|name| {
        let own = format!("worktrees/{name}/{}/{PUSHES}", Admin::NOTES);
        format!("{BEFORE}{name}{AFTER}\n\tpath = {own}\n")
    });
    let list: String = lines.collect();
    // Inside a host's sandbox, `sync` may not write beside git's config.
    if disk::read_text(&ws.here.common.join(LIST))?.as_ref() == Some(&list) {
        return Ok(());
    }
    ws.repo()?.write_included(LIST, list.as_bytes())
}
