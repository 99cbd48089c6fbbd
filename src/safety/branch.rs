//! Moves a branch together with the checkout that has it, and overwrites nothing there.
//!
//! When work lands on `main`, the lead usually has `main` checked out, perhaps with edits. The ref
//! and the files cannot change in one step, so a move takes four:
//!
//! 1. It checks that no edit, untracked file or ignored file is in the way.
//! 2. It records the move in the state, so that the next command can close it after a crash.
//! 3. Git writes the files, and then the ref.
//! 4. It closes the move. If the ref did not move, it puts the files back.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use crate::checkout::commit_guard;
use crate::checkout::submodules;
use crate::error::{Error, Result};
use crate::git::Extent;
use crate::git::{self, BranchUse, ChangeKind, Entry, Location, Oid, RefChange, Repo, WorkTree};
use crate::names::{Branch, Id};
use crate::paths::RepoPath;
use crate::problem::{CheckoutProblem, MergeProblem};
use crate::spelling::Case;
use crate::store::journal::step;
use crate::store::{Locked, State, TargetMove};
use crate::system::{disk, interrupt};
use crate::team::Repository;

/// Whether a branch has moved.
#[derive(PartialEq, Eq)]
pub enum Moved {
    Yes,
    /// The branch was no longer where the move starts.
    Overtaken,
}

fn find_use(repository: &Repository, state: &State, branch: &Branch) -> Result<BranchUse> {
    let known: Vec<&Path> = state
        .teams
        .iter()
        .map(|team_settings| &*team_settings.lead)
        .chain([&*repository.here.top])
        .collect();
    repository.git()?.use_of(branch, &known)
}

/// Finds the checkout whose files must follow the branch, if there is one. It fails if the move
/// would overwrite a file there, unless `makes_way` says that the file will be gone by then.
pub fn checkout_to_move(
    repository: &Repository,
    state: &State,
    branch: &Branch,
    [from, to]: [Oid; 2],
    makes_way: &dyn Fn(&RepoPath) -> bool,
) -> Result<Option<Follower>> {
    repository.check_recovered(branch)?;
    let checkout = match find_use(repository, state, branch)? {
        BranchUse::Free => return Ok(None),
        BranchUse::CheckedOut(checkout) => checkout,
        BranchUse::Held { git_dir, how } => {
            let place = &Location::registered_top(&git_dir).unwrap_or(git_dir);
            return Err(CheckoutProblem::BranchHeld { branch, how, place }.into());
        }
    };
    let place = &checkout.top;
    if let Some(operation) = git::operation_in(&checkout.git_dir) {
        return Err(CheckoutProblem::TargetMidOperation { place, operation }.into());
    }
    let repo = repository.git()?;
    let (proof, paths) = rayon::join(
        || checkout.prove(),
        || files_in_the_way(repo, &checkout, from, to),
    );
    proof?;
    let mut paths: Vec<RepoPath> = paths?.into_iter().collect();
    paths.retain(|path| !makes_way(path));
    let equal = equal_edits(repo, &checkout, [from, to], &paths)?;
    paths.retain(|path| equal.iter().all(|(same, _)| same != path));
    if !paths.is_empty() {
        return Err(CheckoutProblem::FilesInTheWay { place, paths }.into());
    }
    Ok(Some(Follower { checkout, equal }))
}

/// A checkout that follows a branch.
pub struct Follower {
    checkout: Location,
    /// The uncommitted files that are just as the move would make them.
    equal: Vec<(RepoPath, Option<Entry>)>,
}

/// Picks the edits that hold nothing but the incoming version, on disk and in the index.
fn equal_edits(
    repo: &Repo,
    checkout: &Location,
    [from, to]: [Oid; 2],
    paths: &[RepoPath],
) -> Result<Vec<(RepoPath, Option<Entry>)>> {
    let mut equal = Vec::new();
    if paths.is_empty() {
        return Ok(equal);
    }
    let work_tree = WorkTree(&checkout.top);
    let on_disk = work_tree.hash_files(paths)?;
    let staged: BTreeMap<_, _> = work_tree.staged(None, from)?.into_iter().collect();
    for path in paths {
        let new = repo.file_entry(to, path)?;
        let is_same = match new {
            Some(_) => on_disk.get(path) == new.as_ref(),
            None => {
                repo.file_entry(from, path)?.is_some() && !disk::exists(&checkout.top.join(path))
            }
        };
        if is_same && staged.get(path).is_none_or(|version| *version == new) {
            equal.push((path.clone(), new));
        }
    }
    Ok(equal)
}

/// Returns the path, or else the first folder above it that `from` or the disk does not have.
fn outermost_change(
    repo: &Repo,
    checkout: &Location,
    from: Oid,
    path: &RepoPath,
) -> Result<RepoPath> {
    for folder in path.folders() {
        let is_tracked = repo.entry(from, &folder)?.is_some_and(Entry::is_folder);
        if !is_tracked || !disk::is_folder(&checkout.top.join(&folder)) {
            return Ok(folder);
        }
    }
    Ok(path.clone())
}

/// Lists the edits, untracked files and ignored files that a change of tree would overwrite.
fn files_in_the_way(
    repo: &Repo,
    checkout: &Location,
    from: Oid,
    to: Oid,
) -> Result<BTreeSet<RepoPath>> {
    let case = repo.case_in(&checkout.top)?;
    let changed = repo.changed_paths(from, to)?.into_iter();
    let written: BTreeMap<_, _> = changed.map(|path| (case.path_key(&path), path)).collect();
    let status = if case == Case::Sensitive {
        let outermost = written
            .values()
            .map(|path| outermost_change(repo, checkout, from, path));
        let outermost: BTreeSet<RepoPath> = outermost.collect::<Result<_>>()?;
        let paths: Vec<RepoPath> = outermost.into_iter().collect();
        repo.status(&checkout.top, &checkout.git_dir, Extent::AtLeast(&paths))?
    } else {
        repo.status(&checkout.top, &checkout.git_dir, Extent::Everything)?
    };
    let edits = status
        .changes
        .iter()
        .filter(|change| change.kind != ChangeKind::Submodule || change.is_staged);
    let mut found = BTreeSet::new();
    for local in edits.map(|change| &change.path).chain(&status.ignored) {
        let key = case.path_key(local);
        if written.contains_key(&key) || key.folders().any(|folder| written.contains_key(&folder)) {
            found.insert(local.clone());
        }
        // Below an ignored folder, only what is really there is in the way.
        for (_, path) in written
            .range(key.join("")..)
            .take_while(|(other, _)| other.is_within(&key))
        {
            let is_file = |folder: &RepoPath| {
                let on_disk = checkout.top.join(folder);
                case.path_key(folder).is_within(&key)
                    && disk::exists(&on_disk)
                    && !disk::is_folder(&on_disk)
            };
            if let Some(file) = path.folders().find(is_file) {
                found.insert(file);
            } else if disk::exists(&checkout.top.join(path)) {
                found.insert(path.clone());
            }
        }
    }
    Ok(found)
}

/// Moves a branch forward or back. `record` changes the state in the write that announces the move.
pub fn move_branch(
    repository: &Repository,
    change: &TargetMove,
    record: impl FnOnce(&mut State) -> Result<()>,
) -> Result<Moved> {
    let repo = repository.git()?;
    let run = repository.run()?;
    repository.check_recovered(&change.branch)?;
    let mut state = lock_when_branch_is_idle(repository, &change.branch)?;
    let is_overtaken = || Ok::<_, Error>(repo.tip(&change.branch)? != Some(change.from));
    if is_overtaken()? {
        return Ok(Moved::Overtaken);
    }
    let checkout = checkout_to_move(
        repository,
        &state,
        &change.branch,
        [change.from, change.to],
        &|_| false,
    )?;
    if let Some(Follower { checkout, equal }) = &checkout {
        repo.await_index(&checkout.git_dir)?;
        let paths = equal.iter().map(|(path, _)| (change.to, path.clone()));
        state.equal_edits.extend(paths);
    }
    interrupt::check()?;
    record(&mut state)?;
    state.moving.push((run, change.clone()));
    state.save()?;
    // The repository's hooks run next, and may call teamtree.
    drop(state);
    step();
    let attempt = apply(repository, change, checkout.as_ref());
    step();
    match close_move(repository, run, change) {
        Ok(true) => Ok(Moved::Yes),
        Ok(false) if is_overtaken()? => Ok(Moved::Overtaken),
        closed => {
            // Git's own complaint says the most, so it goes first.
            attempt?;
            closed?;
            Err(Error::failed(format!("{} did not move", change.branch)))
        }
    }
}

/// Locks the state once no other run is moving this branch. It waits up to a minute for that.
fn lock_when_branch_is_idle<'a>(repository: &'a Repository, branch: &Branch) -> Result<Locked<'a>> {
    let deadline = Instant::now() + Duration::from_secs(60);
    let is_busy =
        |(run, change): &(Id, TargetMove)| change.branch == *branch && repository.is_alive(*run);
    loop {
        let state = repository.store.lock()?;
        if !state.moving.iter().any(is_busy) {
            return Ok(state);
        }
        drop(state);
        if Instant::now() > deadline {
            return Err(MergeProblem::BranchBusy { branch }.into());
        }
        thread::sleep(Duration::from_millis(20));
        interrupt::check()?;
    }
}

fn apply(
    repository: &Repository,
    TargetMove { branch, from, to }: &TargetMove,
    follower: Option<&Follower>,
) -> Result<()> {
    let repo = repository.git()?;
    if let Some(Follower { checkout, equal }) = follower {
        let work_tree = WorkTree(&checkout.top);
        // Git passes over a file whose staged version is the incoming one.
        if !equal.is_empty() {
            work_tree.set_index_entries(repo, equal)?;
            work_tree.refresh_index()?;
        }
        if repo.contains(*to, *from)? {
            let stand_ins = commit_guard::folder(repository);
            return work_tree.fast_forward(repo, &stand_ins, branch, *to);
        }
        work_tree.switch_files(*from, *to)?;
    }
    step();
    repo.change_refs([RefChange::Move {
        name: branch.reference(),
        from: *from,
        to: *to,
    }])
}

/// Closes a move, whether it ended well, badly or in a crash, and tells whether it happened. If it
/// did not, the files that git had already written are put back.
pub fn close_move(repository: &Repository, run: Id, change: &TargetMove) -> Result<bool> {
    let repo = repository.git()?;
    let state = repository.store.read()?;
    let checkout = match find_use(repository, &state, &change.branch)? {
        BranchUse::CheckedOut(checkout) => Some(checkout),
        _ => None,
    };
    let tip = repo.tip(&change.branch)?;
    let has_happened = match tip {
        Some(tip) => tip != change.from && repo.contains(tip, change.to)?,
        None => false,
    };
    match &checkout {
        Some(checkout) if has_happened => {
            let lead = state
                .at(&checkout.top)
                .map_or(&*checkout.top, |teammate| &teammate.lead);
            submodules::follow(repo, lead, &checkout.top, change.from)?;
        }
        Some(checkout) if tip == Some(change.from) => put_back(repo, &state, checkout, change)?,
        _ => {}
    }
    repository.store.update(|state| {
        state
            .moving
            .retain(|(by, moving)| *by != run || moving != change);
        let equal: Vec<_> = state
            .equal_edits
            .extract_if(.., |(commit, _)| *commit == change.to)
            .collect();
        if has_happened {
            let mut operations = state.operations.iter_mut();
            if let Some(operation) = operations.rfind(|operation| operation.moves.contains(change))
            {
                operation.equal_edits.extend(equal);
            }
            state.end_passing_rights(change);
        } else {
            for operation in &mut state.operations {
                operation.moves.retain(|moved| moved != change);
            }
        }
        Ok(has_happened)
    })
}

/// Makes these files uncommitted edits again, once a move that had them too has been taken back.
pub fn restore_edits(
    repository: &Repository,
    undone: &TargetMove,
    paths: &[RepoPath],
) -> Result<()> {
    let (repo, state) = (repository.git()?, repository.store.read()?);
    let BranchUse::CheckedOut(checkout) = find_use(repository, &state, &undone.branch)? else {
        return Ok(());
    };
    let work_tree = WorkTree(&checkout.top);
    let (kept, deleted): (Vec<_>, Vec<_>) = repo
        .versions(undone.to, paths)?
        .into_iter()
        .partition(|(_, version)| version.is_some());
    for (path, _) in deleted {
        disk::remove_all(&checkout.top.join(path))?;
    }
    work_tree.set_index_entries(repo, &kept)?;
    let kept_paths: Vec<RepoPath> = kept.into_iter().map(|(path, _)| path).collect();
    work_tree.check_out_paths(&kept_paths)?;
    work_tree.set_index_entries(repo, &repo.versions(undone.from, paths)?)
}

/// Takes back the files that git wrote for a move that did not happen.
///
/// Apart from the equal edits, every path of the move was clean before it. So a file that is missing,
/// or that holds all or the start of its new content, is git's doing. Any other file is someone's
/// edit, and stays.
fn put_back(repo: &Repo, state: &State, checkout: &Location, change: &TargetMove) -> Result<()> {
    repo.await_index(&checkout.git_dir)?;
    let top = &checkout.top;
    let work_tree = WorkTree(&checkout.top);
    let paths = repo.changed_paths(change.from, change.to)?;
    let on_disk = work_tree.hash_files(&paths)?;
    let (mut entries, mut edits) = (Vec::new(), Vec::new());
    for path in paths {
        let old = repo.file_entry(change.from, &path)?;
        if state.equal_edits.contains(&(change.to, path.clone())) {
            edits.push((path, old));
            continue;
        }
        let new = repo.file_entry(change.to, &path)?;
        if let Some(now) = on_disk.get(&path).filter(|now| Some(**now) != old) {
            let Some(new) = new.filter(|new| !new.is_submodule()) else {
                continue;
            };
            let is_cut_short = || -> Result<bool> {
                if now.is_link() {
                    return Ok(false);
                }
                let whole = repo.blob(new.oid)?;
                let written = disk::read(&top.join(&path))?.unwrap_or_default();
                Ok(whole.starts_with(&written))
            };
            if now.oid != new.oid && !is_cut_short()? {
                continue;
            }
            disk::remove_all(&top.join(&path))?;
            disk::remove_empty_folders(top, &path);
        }
        entries.push((path, old));
    }
    work_tree.set_index_entries(repo, &[&entries[..], &edits].concat())?;
    let missing = entries
        .into_iter()
        .filter(|(path, old)| old.is_some() && !disk::exists(&top.join(path)));
    work_tree.check_out_paths(&missing.map(|(path, _)| path).collect::<Vec<_>>())?;
    work_tree.refresh_index()
}
