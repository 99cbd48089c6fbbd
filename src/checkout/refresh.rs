//! Keeps a worktree working after it was made.
//!
//! The lead edits its `.env`, `git clean` deletes a copy, or a merge brings a new lock file. In
//! each case the teammate's tests would start to fail for no fault of its own.

use std::collections::BTreeSet;
use std::slice;

use super::{Leads, commit_guard, home, siblings, sparse, submodules, tasks};
use crate::carry::{self, CarryPlan, Manifest, NotWork, SetupRun, Stage};
use crate::error::Result;
use crate::git::{Head, Oid};
use crate::paths::RepoPath;
use crate::store::{Settings, Worktree};
use crate::system::disk;
use crate::tools;
use crate::workspace::{Admin, Workspace};

/// Brings the carried files back and up to date, and returns those that it wrote.
///
/// It runs `setup` again if the move from `old_tip` to `new_tip` calls for that. The caller must
/// not hold the store's lock.
pub fn refresh(
    ws: &Workspace,
    leads: &Leads,
    worktree: &Worktree,
    old_tip: Oid,
    new_tip: Oid,
) -> Result<Vec<RepoPath>> {
    let admin = ws.admin(worktree)?;
    let state = ws.store.read()?;
    let settings = state.settings(worktree).clone();
    if let Some(teammate) = state.by_id(worktree.id) {
        sparse::widen(ws, &state, teammate)?;
    }
    let written = carry_again(ws, leads, worktree, &settings, new_tip)?;
    home::furnish(ws, worktree)?;
    if worktree.seat.is_some()
        && ws
            .repo()?
            .changed_paths(old_tip, new_tip)?
            .iter()
            .any(tools::calls_for_setup)
    {
        home::mark_as_due(ws, worktree)?;
    }
    if let Some(script) = tasks::setup_of(worktree, &settings) {
        let merged = ws.repo()?.changed_paths(old_tip, new_tip)?;
        let changed: BTreeSet<&RepoPath> = merged.iter().chain(&written).collect();
        let is_due = changed.iter().any(|path| tools::calls_for_setup(path))
            || SetupRun::changed_any(&admin, &changed)?
            || SetupRun::has_succeeded(&admin, script)? == Some(false);
        // A `setup` that calls `teamtree sync` must not start itself again.
        if is_due && !tasks::is_setup_running(&admin) {
            set_up_again(ws, slice::from_ref(worktree), &settings)?;
        }
    }
    Ok(written)
}

/// Fills an empty folder for a worktree whose own is lost, with what was committed and staged.
pub fn refill(ws: &Workspace, worktree: &Worktree, admin: &Admin) -> Result<()> {
    worktree.work_tree().check_out_index()?;
    submodules::populate(&worktree.lead, &worktree.path)?;
    disk::create_folder(&worktree.out())?;
    // What `setup` made is lost too, so the next `up` or `sync` runs it again.
    SetupRun::record_none(admin)?;
    let head = Head::read(&admin.0)?.commit.unwrap_or(worktree.base);
    let settings = ws.store.read()?.settings(worktree).clone();
    carry_again(ws, &Leads::default(), worktree, &settings, head)?;
    if worktree.seat.is_some() {
        home::mark_as_due(ws, worktree)?;
    }
    home::furnish(ws, worktree)
}

fn carry_again(
    ws: &Workspace,
    leads: &Leads,
    worktree: &Worktree,
    settings: &Settings,
    commit: Oid,
) -> Result<Vec<RepoPath>> {
    let plan = if worktree.carries {
        leads.of(ws, worktree)?.plan_carry(&settings.carry)?
    } else {
        CarryPlan::default()
    };
    let delivery = carry::deliver(ws, slice::from_ref(worktree), commit, &plan)?;
    siblings::link(ws, worktree, &plan)?;
    Ok(delivery.written)
}

/// Runs `setup` in worktrees that have had it before. The caller must not hold the store's lock.
///
/// The commit guard is off meanwhile, as it is the first time. With `core.hooksPath` set, some
/// hook managers refuse to install themselves.
pub fn set_up_again(ws: &Workspace, worktrees: &[Worktree], settings: &Settings) -> Result<()> {
    if worktrees.is_empty() {
        return Ok(());
    }
    let state = ws.store.read()?;
    if worktrees.iter().all(|it| state.by_id(it.id).is_none()) {
        return tasks::run_setups(ws, worktrees, settings, Stage::InUse);
    }
    ws.store.update(|_| commit_guard::turn_off(ws, worktrees))?;
    let outcome = tasks::run_setups(ws, worktrees, settings, Stage::InUse);
    let guarded = ws.store.update(|_| commit_guard::install(ws, worktrees));
    outcome.and(guarded)
}

/// Makes way for a move of the branch that writes these paths.
///
/// It takes out the untouched copies, the litter and the changes of `setup` that git would refuse
/// to overwrite. [`refresh`] then makes them again where they still fit.
pub fn clear_untouched_copies(
    ws: &Workspace,
    worktree: &Worktree,
    paths: &[RepoPath],
) -> Result<()> {
    let admin = ws.admin(worktree)?;
    let top = &worktree.path;
    let files: BTreeSet<&RepoPath> = paths.iter().collect();
    let folders: BTreeSet<RepoPath> = paths.iter().flat_map(RepoPath::folders).collect();
    Manifest::clear_untouched(&admin, worktree, |copy| {
        files.contains(copy)
            || folders.contains(copy)
            || copy.folders().any(|folder| files.contains(&folder))
    })?;

    let not_work = NotWork::read(&admin)?;
    let head = Head::read(&admin.0)?.commit.unwrap_or(worktree.base);
    let mut tracked = Vec::new();
    for path in paths.iter().chain(&folders) {
        if !not_work.is_reproducible(top, path) {
            continue;
        }
        if ws.repo()?.file_entry(head, path)?.is_some() {
            tracked.push(path.clone());
        } else {
            disk::remove_all(&top.join(path))?;
        }
    }
    if tracked.is_empty() {
        return Ok(());
    }
    worktree.work_tree().stop_hiding(&tracked)?;
    worktree.work_tree().check_out_paths(&tracked)
}
