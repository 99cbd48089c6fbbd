//! Looks after what a home has besides its worktrees: the copy of a plain folder, with that
//! folder's `setup` and `teardown`. The home's first worktree does this, and is the last to go.

use std::path::Path;

use super::tasks;
use crate::carry::folder::{self, Contents};
use crate::config::{self, TeamFile};
use crate::error::Result;
use crate::paths::RepoPath;
use crate::store::{Worktree, shelf};
use crate::system::{disk, interrupt};
use crate::workspace::{Admin, HOME_NOTE, Progress, Workspace};

/// This note has the folder's `setup` as it last succeeded.
const SET_UP: &str = "set-up.json";

/// Gives a home the files of a plain folder, or brings them up to date.
pub fn furnish(ws: &Workspace, worktree: &Worktree) -> Result<()> {
    let Some(set) = worktree.set().filter(|_| worktree.is_first()) else {
        return Ok(());
    };
    if *worktree.path != *worktree.home() {
        disk::write_json(&worktree.home().join(HOME_NOTE), &set)?;
    }
    if set.layout.is_plain() {
        disk::create_folder(&worktree.folder())?;
        folder::deliver(worktree, &ws.admin(worktree)?, &ws.here.common)?;
    }
    Ok(())
}

fn team_file(worktree: &Worktree) -> Result<TeamFile> {
    if !worktree.set().is_some_and(|it| it.layout.is_plain()) || !worktree.runs_commands {
        return Ok(TeamFile::default());
    }
    let file = TeamFile::read(&worktree.lead_folder().join(config::FILE_NAME))?;
    Ok(file.unwrap_or_default())
}

/// When the folder's `setup` is to run.
#[derive(Clone, Copy)]
pub enum Due<'a> {
    /// It runs unless it has succeeded here as it now reads.
    Once,
    Again,
    /// This command runs in its place.
    Instead(&'a str),
}

/// Runs a plain folder's `setup`. The repositories' own have run by then.
pub fn set_up(ws: &Workspace, worktree: &Worktree, due: Due) -> Result<()> {
    if !worktree.keeps_plain_folder() {
        return Ok(());
    }
    let mut file = team_file(worktree)?;
    let role = file.teammates.shift_remove(&worktree.name);
    let declared = role.and_then(|it| it.setup).or(file.setup);
    let script = match due {
        Due::Instead(script) => Some(script),
        _ => declared.as_deref(),
    };
    let Some(script) = script else { return Ok(()) };
    let note = folder::notes(&ws.admin(worktree)?).note(SET_UP);
    if matches!(due, Due::Once) && disk::read_json(&note)? == Some(declared.clone()) {
        return Ok(());
    }
    run(ws, worktree, "setup", script)?;
    disk::write_json(&note, &declared)
}

pub fn teardown_of(worktree: &Worktree) -> Option<String> {
    team_file(worktree).ok()?.teardown
}

pub fn tear_down(ws: &Workspace, worktree: &Worktree) -> Result<()> {
    match teardown_of(worktree).filter(|_| worktree.is_first() && worktree.folder().is_dir()) {
        Some(script) => run(ws, worktree, "teardown", &script),
        None => Ok(()),
    }
}

fn run(ws: &Workspace, worktree: &Worktree, task: &str, script: &str) -> Result<()> {
    ws.report(Progress::Working(&format!("Running {task}")));
    let show = |line: &[u8]| ws.report(Progress::Output(&worktree.name, line));
    tasks::run_in_folder(ws, worktree, task, script, &show, &interrupt::requested)
}

/// Lists what a home holds outside its worktrees. Only its first worktree answers for that.
fn contents(ws: &Workspace, worktree: &Worktree) -> Result<Contents> {
    if worktree.seat.is_none() || !worktree.is_first() {
        return Ok(Contents::default());
    }
    let admin: Option<Admin> = ws.admin(worktree).ok();
    Contents::of(worktree, admin.as_ref())
}

/// Lists what a removal would rescue from a home, by paths from the team's folder, with its size.
pub fn own_files(ws: &Workspace, worktree: &Worktree) -> Result<(Vec<RepoPath>, u64)> {
    let own = Vec::from_iter(
        contents(ws, worktree)?
            .own
            .iter()
            .map(|it| worktree.home().join(it)),
    );
    let from_folder = |file: &std::path::PathBuf| {
        RepoPath::below(&worktree.folder(), file).or(RepoPath::below(worktree.home(), file))
    };
    Ok((
        own.iter().filter_map(from_folder).collect(),
        own.iter().map(|it| disk::size(it)).sum(),
    ))
}

/// Moves what may be someone's work to `keep`, and deletes the copies. Caches stay.
pub fn clear(ws: &Workspace, worktree: &Worktree, keep: &Path) -> Result<Vec<RepoPath>> {
    let (home, contents) = (worktree.home(), contents(ws, worktree)?);
    shelf::move_missing(home, keep, &contents.own)?;
    for path in &contents.disposable {
        disk::remove_all(&home.join(path))?;
    }
    Ok(contents.own)
}

/// Clears a home in which no teammate works. What was written there is set aside.
pub fn clear_to_shelf(ws: &Workspace, worktree: &Worktree) -> Result<()> {
    let keep = shelf::folder(&ws.store, &shelf::new_id(&worktree.name));
    clear(ws, worktree, &keep).map(drop)
}

/// Removes a home once its last worktree has gone, unless it still holds anything of value.
pub fn release(worktree: &Worktree) -> Result<()> {
    let is_there = |(_, path): &(_, std::path::PathBuf)| disk::exists(&path.join(".git"));
    if worktree.seat.is_none() || worktree.neighbours().iter().any(is_there) {
        return Ok(());
    }
    let home = worktree.home();
    for cache in Contents::of(worktree, None)?.caches {
        disk::remove_all(&home.join(cache))?;
    }
    disk::remove_all(&home.join(HOME_NOTE))?;
    let folders = disk::walk(home).filter(|it| it.file_type().is_dir());
    for folder in Vec::from_iter(folders).iter().rev() {
        disk::remove_if_empty(folder.path());
    }
    Ok(())
}
