//! Gives a teammate's worktree git settings that no other checkout has.
//!
//! ```text
//! config                               [extensions]  worktreeConfig = true
//! worktrees/api/config.worktree        [include]     path = teamtree/guard.config
//! worktrees/api/teamtree/guard.config  [core]        hooksPath = ...
//! ```
//!
//! Git copies `config.worktree` to a worktree that is added from this one. The included files are
//! not copied, and git passes over one that is missing, so the settings stay here. An `includeIf` in
//! the shared config would do too, but Claude Code makes no worktree where there is one.
//!
//! A submodule does get the `includeIf`. Git keeps writing its `core.worktree` into the shared
//! config, and with the extension on, that would aim every other worktree at the wrong folder.
//!
//! Callers hold the store's lock.

use std::path::Path;

use bstr::ByteSlice;

use super::{commit_guard, reflogs};
use crate::error::Result;
use crate::git::RemoteBranch;
use crate::store::{State, Worktree};
use crate::system::disk;
use crate::team::{Repository, WorktreeGitDir};

/// The note with the commit guard's setting.
pub(super) const GUARD: &str = "guard.config";
/// The note in which a worktree says where its branch is pushed to.
const PUSHES: &str = "push.config";
/// With the extension on, a stray `core.bare` in the shared config would otherwise reach the worktree.
const OWN_SETTINGS: &str = "[core]
\tbare = false
[include]
\tpath = teamtree/guard.config
\tpath = teamtree/push.config
";
const OWN_FILE: &str = "config.worktree";
const EXTENSION: &str = "extensions.worktreeconfig";
/// The store has this file if it was teamtree that turned the extension on.
const TURNED_ON: &str = "turned-on-worktree-config";
/// With the extension on, git would apply this to every worktree if it stayed in the shared config.
const BARE: &str = "core.bare";

/// Has git read the worktrees' own settings.
pub(super) fn include_notes(repository: &Repository, worktrees: &[Worktree]) -> Result<()> {
    if worktrees.is_empty() {
        return Ok(());
    }
    let is_on = turn_on_extension(repository)?;
    for worktree in worktrees {
        let git_dir = repository.git_dir_of(worktree)?;
        write_own_file(&git_dir)?;
        if !is_on {
            include_own_file(repository, &git_dir)?;
        }
    }
    Ok(())
}

fn include_own_file(repository: &Repository, git_dir: &WorktreeGitDir) -> Result<()> {
    let folder = format!("worktrees/{}", git_dir.name());
    // An adopted worktree's name may have characters that are special in a pattern.
    let pattern = folder.replace(['[', '*', '\\'], "?");
    let key = format!("includeIf.gitdir:./{pattern}.path");
    let file = format!("{folder}/{OWN_FILE}");
    repository
        .git()?
        .set_in(&repository.here.common.join("config"), &key, file.as_ref())
}

pub(super) fn write_own_file(git_dir: &WorktreeGitDir) -> Result<()> {
    let file = git_dir.path.join(OWN_FILE);
    let present = disk::read(&file)?.unwrap_or_default();
    if present.contains_str("path = teamtree/guard.config") {
        return Ok(());
    }
    let gap = if present.is_empty() || present.ends_with(b"\n") {
        ""
    } else {
        "\n"
    };
    disk::replace(
        &file,
        &[&present, gap.as_bytes(), OWN_SETTINGS.as_bytes()].concat(),
    )
}

/// Turns the extension on, unless the repository is a submodule. Tells whether it is on.
fn turn_on_extension(repository: &Repository) -> Result<bool> {
    let repo = repository.git()?;
    if repo.has_config_lines(&["worktreeConfig = true", "bare = false"])? {
        return Ok(true);
    }
    let shared_file = repository.here.common.join("config");
    let main_file = repository.here.common.join(OWN_FILE);
    let shared = repo.config_in(&shared_file)?;
    let is_on = shared.is_on(EXTENSION);
    let is_turned_on_by_user = is_on && !repository.store.path(TURNED_ON).exists();
    if is_turned_on_by_user || shared.get("core.worktree").is_some() {
        return Ok(is_on);
    }
    if shared.is_on(BARE) {
        repo.set_in(&main_file, BARE, "true".as_ref())?;
    }
    if !is_on {
        disk::replace(&repository.store.path(TURNED_ON), b"")?;
        repo.set_in(&shared_file, "extensions.worktreeConfig", "true".as_ref())?;
    }
    if shared.is_on(BARE) {
        repo.unset_in(&shared_file, BARE)?;
    }
    Ok(true)
}

/// Turns the extension off again, unless anyone else has come to use it.
pub fn release(repository: &Repository) -> Result<()> {
    let mark = repository.store.path(TURNED_ON);
    let repo = repository.git()?;
    if !mark.exists() {
        let is_own_file = |file: &str| file.starts_with("worktrees/") && file.ends_with(OWN_FILE);
        return repo.drop_includes(is_own_file);
    }
    let shared = repository.here.common.join("config");
    let main_file = repository.here.common.join(OWN_FILE);
    let others = repo
        .worktree_git_dirs()?
        .into_iter()
        .map(|git_dir| git_dir.join(OWN_FILE));
    for file in others.chain([main_file.clone()]) {
        if has_users_settings(repository, &file)? {
            return disk::remove_all(&mark);
        }
    }
    if main_file.exists()
        && let Some(value) = repo.value_in(&main_file, BARE)?
    {
        repo.set_in(&shared, BARE, &value)?;
    }
    repo.unset_in(&shared, EXTENSION)?;
    disk::remove_all(&main_file)?;
    disk::remove_all(&mark)
}

fn has_users_settings(repository: &Repository, file: &Path) -> Result<bool> {
    if !file.exists() {
        return Ok(false);
    }
    let is_ours = |key: &str, value: &[u8]| {
        key == BARE
            || (key == "include.path" && value.starts_with(WorktreeGitDir::NOTES.as_bytes()))
    };
    let config = repository.git()?.config_in(file)?;
    Ok(config.entries().any(|(key, value)| !is_ours(key, value)))
}

/// Gives a worktree what git lacks to push its branch to its upstream `place`, and to track that.
///
/// Git refuses to push to an upstream of another name, and a clone of a single branch tracks no other.
pub fn direct_pushes(
    repository: &Repository,
    worktree: &Worktree,
    place: Option<&RemoteBranch>,
) -> Result<()> {
    let file = repository.git_dir_of(worktree)?.note(PUSHES);
    let own = worktree.branch();
    let is_tracked = repository.git()?.upstream(&own).is_some();
    let place = match place {
        Some(place) if place.branch != own || !is_tracked => place,
        _ => return disk::remove_all(&file),
    };
    // No name of a ref can have a backslash or a line break.
    let [remote, own, theirs] =
        [&place.remote, own.as_str(), place.branch.as_str()].map(|name| name.replace('"', "\\\""));
    let mut settings = format!("[remote \"{remote}\"]\n");
    if own != theirs {
        settings += &format!("\tpush = \"refs/heads/{own}:refs/heads/{theirs}\"\n");
    }
    if !is_tracked {
        settings +=
            &format!("\tfetch = \"+refs/heads/{theirs}*:refs/remotes/{remote}/{theirs}*\"\n");
    }
    disk::replace(&file, settings.as_bytes())
}

/// Replaces the includes that formats 1 to 3 had in the shared config.
pub fn migrate(repository: &Repository, state: &State) -> Result<()> {
    let is_guarded =
        |worktree: &&Worktree| worktree.is_ready() && repository.git_dir_of(worktree).is_ok();
    let worktrees = state.teammates().map(|teammate| &teammate.worktree);
    let guarded: Vec<Worktree> = worktrees.filter(is_guarded).cloned().collect();
    if !guarded.is_empty() {
        reflogs::keep(repository)?;
        commit_guard::install(repository, &guarded)?;
    }
    for file in [
        "teamtree/guard.config",
        "teamtree-guards.config",
        "teamtree-reflogs.config",
    ] {
        repository
            .git()?
            .drop_includes(|included| included == file)?;
        disk::remove_all(&repository.here.common.join(file))?;
    }
    Ok(())
}
