//! Installs the commit guard, which refuses a teammate's commit of files that it may not write.
//!
//! Each teammate's worktree, and no other checkout, includes a setting that points
//! `core.hooksPath` at a folder of stand-ins. They run the repository's own hooks in turn.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::worktree_config::{self, GUARD};
use crate::error::Result;
use crate::names::Id;
use crate::problem::StartProblem;
use crate::store::Worktree;
use crate::system::{child, disk};
use crate::team::Repository;

const SCRIPT: &[u8] = include_bytes!("hook.sh");
const SCRIPT_MARK: &str = "teamtree's stand-in";
/// The link to teamtree, in the store.
const PROGRAM: &str = "program";

/// These are all the hooks of githooks(5) but three. The mere presence of `push-to-checkout` or
/// `proc-receive` changes what git does, and git finds `fsmonitor-watchman` through a setting.
const HOOKS: &str = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit
    prepare-commit-msg commit-msg post-commit pre-rebase post-checkout post-merge pre-push
    pre-receive update post-receive post-update reference-transaction pre-auto-gc post-rewrite
    sendemail-validate post-index-change p4-changelist p4-prepare-changelist p4-post-changelist
    p4-pre-submit";

pub fn folder(repository: &Repository) -> PathBuf {
    repository.store.path("hooks")
}

/// Turns the guard on for these teammates. The caller holds the lock.
pub fn install(repository: &Repository, worktrees: &[Worktree]) -> Result<()> {
    write_stand_ins(repository)?;
    let quoted = folder(repository)
        .as_os_str()
        .as_encoded_bytes()
        .replace("\\", "\\\\")
        .replace("\"", "\\\"")
        .replace("\n", "\\n");
    let settings = [b"[core]\n\thooksPath = \"", &quoted[..], b"\"\n"].concat();
    for worktree in worktrees {
        let file = repository.git_dir_of(worktree)?.note(GUARD);
        if disk::read(&file)?.as_ref() != Some(&settings) {
            disk::replace(&file, &settings)?;
        }
    }
    worktree_config::include_notes(repository, worktrees)
}

/// Turns the guard off for these teammates. The caller holds the lock.
pub(super) fn turn_off(repository: &Repository, worktrees: &[Worktree]) -> Result<()> {
    for worktree in worktrees {
        disk::remove_all(&repository.git_dir_of(worktree)?.note(GUARD))?;
    }
    Ok(())
}

/// Turns the guard on for a teammate, and fails if some setting outranks it all the same.
pub fn reinstall(repository: &Repository, worktree: &Worktree) -> Result<()> {
    install(repository, std::slice::from_ref(worktree))?;
    if is_on(repository, worktree)? {
        Ok(())
    } else {
        Err(StartProblem::GuardOutranked.into())
    }
}

pub fn is_on(repository: &Repository, worktree: &Worktree) -> Result<bool> {
    let is_ours = |name: &str| {
        std::fs::read(folder(repository).join(name)).is_ok_and(|script| script == SCRIPT)
    };
    Ok(HOOKS.split_whitespace().all(is_ours)
        && worktree.work_tree().hooks_folder()? == folder(repository))
}

fn write_stand_ins(repository: &Repository) -> Result<()> {
    let folder = repository.store.folder("hooks")?;
    for name in HOOKS.split_whitespace() {
        let hook = folder.join(name);
        let present = disk::read(&hook)?;
        if present
            .as_ref()
            .is_some_and(|script| !script.contains_str(SCRIPT_MARK))
        {
            move_foreign_hook(repository, &hook, name)?;
        }
        if present.as_deref() != Some(SCRIPT) {
            disk::replace(&hook, SCRIPT)?;
        }
        if disk::metadata(&hook)?.is_some_and(|meta| disk::mode(&meta) != 0o755) {
            disk::set_mode(&hook, 0o755)?;
        }
    }
    link_program(repository)
}

/// Git's hooks often run without the user's PATH, as in an editor, so they get a link to teamtree.
fn link_program(repository: &Repository) -> Result<()> {
    let link = repository.store.path(PROGRAM);
    let program = child::own_program()?;
    if std::fs::read_link(&link).ok().as_ref() != Some(&program) {
        // Another teamtree may be doing the same, and a rename lets both succeed.
        let draft = link.with_extension(Id::random().to_string());
        disk::create_link(&program, &draft)?;
        disk::rename(&draft, &link)?;
    }
    Ok(())
}

/// Points the guard at this program, since an older one may not read the state that it writes.
///
/// A failure can pass: the guard then goes on with the program that it has.
pub fn follow_program(repository: &Repository) {
    let Ok(linked) = std::fs::read_link(repository.store.path(PROGRAM)) else {
        return;
    };
    if child::own_program().is_ok_and(|own| own != linked) && repository.store.read().is_ok() {
        let _ = link_program(repository);
    }
}

/// Moves a hook that a hook manager has put in the place of a stand-in. The hook goes where it would
/// have gone without teamtree, or beside that if the place is taken.
fn move_foreign_hook(repository: &Repository, hook: &Path, name: &str) -> Result<()> {
    let usual = repository.here.common.join("hooks").join(name);
    if disk::exists(&usual) {
        disk::move_all(hook, &usual.with_extension("from-worktree"))
    } else {
        disk::move_all(hook, &usual)
    }
}
