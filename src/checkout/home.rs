//! Looks after what a home has besides its worktrees: the copy of a plain folder, with that
//! folder's `setup` and `teardown`. The home's first worktree does this, and is the last to go.

use std::cell::RefCell;
use std::path::Path;

use super::setup_run::{SetupRun, Stage};
use super::tasks;
use crate::carry::{Matcher, folder};
use crate::config::TeamFile;
use crate::error::Kind;
use crate::error::Result;
use crate::git::Location;
use crate::git::Repo;
use crate::inventory::{Baseline, BuildCaches, Fate, Inventory, InventoryRequest, packages};
use crate::paths::RepoPath;
use crate::paths::TEAM_FILE;
use crate::store::{Lock, Store, Worktree, set_aside};
use crate::system::{disk, interrupt};
use crate::team::{HOME_NOTE, Progress, Repository, WorktreeGitDir};
use crate::tools;

/// This note has the folder's `setup` as it last succeeded.
const SET_UP: &str = "set-up.json";

/// Gives a home the files of a plain folder, or brings them up to date.
pub fn copy_team_folder(repository: &Repository, worktree: &Worktree) -> Result<()> {
    let set = match worktree.set() {
        Some(set) if worktree.is_first() => set,
        _ => return Ok(()),
    };
    if *worktree.path != *worktree.home() {
        disk::write_json(&worktree.home().join(HOME_NOTE), &set)?;
    }
    if set.layout.is_plain() {
        disk::create_folder(&worktree.folder())?;
        folder::deliver(
            worktree,
            &repository.git_dir_of(worktree)?,
            &repository.here.common,
        )?;
    }
    Ok(())
}

fn team_file(worktree: &Worktree) -> Result<TeamFile> {
    if !worktree.set().is_some_and(|set| set.layout.is_plain()) || !worktree.runs_commands {
        return Ok(TeamFile::default());
    }
    let file = TeamFile::read(&worktree.lead_folder().join(TEAM_FILE))?;
    Ok(file.unwrap_or_default())
}

/// When the folder's `setup` is to run.
#[derive(Clone, Copy)]
pub enum SetupTiming<'a> {
    /// It runs unless it has succeeded here as it now reads.
    Once,
    Again,
    /// This command runs in its place.
    Instead(&'a str),
}

/// Runs a plain folder's `setup`. The repositories' own have run by then.
pub fn set_up(repository: &Repository, worktree: &Worktree, due: SetupTiming) -> Result<()> {
    if !worktree.keeps_plain_folder() {
        return Ok(());
    }
    let declared = setup_of(worktree)?;
    let script = match due {
        SetupTiming::Instead(script) => Some(script),
        _ => declared.as_deref(),
    };
    let Some(script) = script else { return Ok(()) };
    let notes = folder::notes(&repository.git_dir_of(worktree)?);
    if matches!(due, SetupTiming::Once)
        && disk::read_json(&notes.note(SET_UP))? == Some(declared.clone())
    {
        return Ok(());
    }
    // A `setup` that calls `teamtree sync` must not start itself again.
    let Some(_running) = Lock::try_new(&notes.note("setup.lock"))? else {
        return Ok(());
    };
    // A run that fails or is cut short must be repeated.
    disk::remove_all(&notes.note(SET_UP))?;
    // What this script writes in the worktrees is not the teammate's work, as with their own `setup`.
    let members = members_of_home(worktree)?;
    let mut watched = Vec::new();
    for Member {
        repo,
        worktree,
        git_dir,
    } in &members
    {
        let stage = if worktree.is_ready() {
            Stage::InUse
        } else {
            Stage::New
        };
        let own_setup = Baseline::read(git_dir)?.setup;
        let setup_run = SetupRun::start(repository, repo, worktree, git_dir.clone(), stage)?;
        watched.push((setup_run, own_setup));
    }
    let outcome = run(repository, worktree, "setup", script);
    for (setup_run, own_setup) in watched {
        setup_run.finish(own_setup)?;
    }
    outcome.and_then(|()| disk::write_json(&notes.note(SET_UP), &declared))
}

/// One of the worktrees in a home.
struct Member {
    repo: Repo,
    worktree: Worktree,
    git_dir: WorktreeGitDir,
}

/// Lists the worktrees of a home as their repositories have them on record now.
fn members_of_home(first: &Worktree) -> Result<Vec<Member>> {
    let paths = first.neighbours().into_iter().map(|(_, path)| path);
    let mut found = Vec::new();
    for place in paths
        .chain([first.path.to_path_buf()])
        .filter_map(|path| Location::at(&path))
    {
        let state = Store::at(&place.common).read()?;
        if let Some(worktree) = state.worktree_at(&place.top) {
            found.push(Member {
                repo: Repo::open(&place.common)?,
                worktree: worktree.clone(),
                git_dir: WorktreeGitDir::at(place.git_dir),
            });
        }
    }
    Ok(found)
}

/// Returns a plain folder's `setup`, or the teammate's own in its place.
pub fn setup_of(worktree: &Worktree) -> Result<Option<String>> {
    let mut file = team_file(worktree)?;
    let teammate_config = file.teammates.shift_remove(&worktree.name);
    Ok(teammate_config
        .and_then(|config| config.setup)
        .or(file.setup))
}

/// Has the folder's `setup` run again, since one of the repositories has a new lock file.
pub(super) fn mark_as_due(repository: &Repository, worktree: &Worktree) -> Result<()> {
    disk::remove_all(&folder::notes(&repository.agents_git_dir(worktree)?).note(SET_UP))
}

pub fn teardown_of(worktree: &Worktree) -> Option<String> {
    team_file(worktree).ok()?.teardown
}

pub fn tear_down(repository: &Repository, worktree: &Worktree) -> Result<()> {
    match teardown_of(worktree) {
        Some(script) if worktree.is_first() && worktree.folder().is_dir() => {
            run(repository, worktree, "teardown", &script)
        }
        _ => Ok(()),
    }
}

fn run(repository: &Repository, worktree: &Worktree, task: &str, script: &str) -> Result<()> {
    repository.report(Progress::Working(&format!("Running {task}")));
    let output = RefCell::new(Vec::new());
    let remember = |line: &[u8]| output.borrow_mut().push(line.to_vec());
    let outcome = tasks::run_in_folder(
        repository,
        worktree,
        task,
        script,
        &remember,
        &interrupt::requested,
    );
    let lines = match outcome {
        Ok(()) => vec![format!("{task} finished").into()],
        Err(_) => output.take(),
    };
    for line in &lines[lines.len().saturating_sub(tasks::LINES_SHOWN)..] {
        repository.report(Progress::Output(&worktree.name, line));
    }
    outcome.map_err(|error| error.with_kind(Kind::FolderTaskFailed))
}

/// Takes the inventory of a home, without its worktrees. Only its first worktree answers for that.
fn inventory_of(worktree: &Worktree, git_dir: Option<&WorktreeGitDir>) -> Result<Inventory> {
    let home = worktree.home();
    let Some(set) = worktree.set() else {
        return Ok(Inventory::default());
    };
    if !worktree.is_first() || *worktree.path == *home || !disk::is_folder(home) {
        return Ok(Inventory::default());
    }
    // Without the record, the copies count as someone's own files.
    let recorded = git_dir.and_then(|git_dir| Baseline::read(&folder::notes(git_dir)).ok());
    let mut baseline = Baseline::default();
    for (path, copy) in recorded.unwrap_or_default().copies {
        baseline
            .copies
            .insert(set.layout.folder.join(path.as_bytes()), copy);
    }
    let request = InventoryRequest {
        top: home,
        lead: &set.top,
        baseline: &baseline,
        disposable: &Matcher::of_key("disposable", &[])?,
        passed_over: &[&set.layout.repos[..], &[RepoPath::new(HOME_NOTE)]].concat(),
        build_caches: BuildCaches::Search,
    };
    Ok(request.of_plain_folder())
}

/// A home has no place of its own for what is set aside, so that is rescued too.
fn to_keep(inventory: &Inventory) -> Vec<RepoPath> {
    [Fate::Rescue, Fate::SetAside]
        .map(|fate| inventory.at_removal(fate))
        .concat()
}

/// Lists what a removal would rescue from a home, by paths from the team's folder, with its size.
pub fn own_files(repository: &Repository, worktree: &Worktree) -> Result<(Vec<RepoPath>, u64)> {
    let inventory = inventory_of(worktree, repository.git_dir_of(worktree).ok().as_ref())?;
    let (mut paths, mut bytes) = (Vec::new(), 0);
    for path in to_keep(&inventory) {
        let file = worktree.home().join(&path);
        bytes += disk::size(&file);
        paths.push(RepoPath::below(&worktree.folder(), &file).unwrap_or(path));
    }
    Ok((paths, bytes))
}

/// Moves what may be someone's work to `keep`, and deletes what may go. Sound caches stay.
pub fn clear(repository: &Repository, worktree: &Worktree, keep: &Path) -> Result<()> {
    let home = worktree.home();
    let inventory = inventory_of(worktree, repository.git_dir_of(worktree).ok().as_ref())?;
    set_aside::move_missing(home, keep, &to_keep(&inventory))?;
    for path in inventory.at_removal(Fate::Delete) {
        disk::remove_despite_modes(&home.join(path))?;
    }
    Ok(())
}

/// Clears a home in which no teammate works. What was written there is set aside.
pub fn clear_and_set_aside(repository: &Repository, worktree: &Worktree) -> Result<()> {
    let keep = set_aside::folder(&repository.store, &set_aside::new_id(&worktree.name));
    clear(repository, worktree, &keep)
}

/// Deletes a trial's packages that the folder's `setup` would not bring up to date, now that these
/// files of its repositories have changed.
pub fn drop_outdated_packages(
    repository: &Repository,
    worktree: &Worktree,
    changed: &[RepoPath],
) -> Result<()> {
    let home = worktree.home();
    let inventory = inventory_of(worktree, repository.git_dir_of(worktree).ok().as_ref())?;
    for cache in inventory.caches().map(|item| &item.path) {
        if tools::holds_packages(&home.join(cache))
            && packages::cannot_be_updated(home, cache, changed)
        {
            disk::remove_all(&home.join(cache))?;
        }
    }
    Ok(())
}

/// Removes a home once its last worktree has gone, unless it still holds anything of value.
pub fn release(worktree: &Worktree) -> Result<()> {
    let is_there = |(_, path): &(_, std::path::PathBuf)| disk::exists(&path.join(".git"));
    if worktree.multi_repo.is_none() || worktree.neighbours().iter().any(is_there) {
        return Ok(());
    }
    let home = worktree.home();
    for cache in inventory_of(worktree, None)?.at_removal(Fate::Leave) {
        disk::remove_despite_modes(&home.join(cache))?;
    }
    disk::remove_all(&home.join(HOME_NOTE))?;
    disk::remove_empty_tree(home);
    Ok(())
}
