//! Decides which folders a sparse teammate has in its worktree.
//!
//! With `sparse = ["libs/"]`, `owns = ["api/"]` and `shared = ["web/package.json"]`, it has `libs`,
//! `api`, the files directly in `web`, and the top-level files. Git's cones are made of folders, so
//! a single file brings its neighbours along.
//!
//! A worktree only ever widens. To narrow it would mean deleting files.

use std::collections::{BTreeMap, BTreeSet};

use super::submodules;
use crate::error::Result;
use crate::git::{Cone, Head, Location, Oid, Repo};
use crate::ownership::Pattern;
use crate::paths::RepoPath;
use crate::problem::StateProblem;
use crate::store::{State, Teammate};
use crate::team::Repository;

/// Makes a teammate's new, empty worktree sparse if it is to be.
pub fn start(
    repository: &Repository,
    state: &State,
    teammate: &Teammate,
    commit: Oid,
) -> Result<()> {
    if teammate.sparse.is_empty() {
        return Ok(());
    }
    let folders = missing_from_cone(repository.git()?, state, teammate, commit, &Cone::default())?;
    teammate
        .work_tree()
        .start_cone(&repository.git_dir_of(teammate)?.path, &folders)
}

/// Checks out what a sparse teammate may write by now and does not have yet.
pub fn widen(repository: &Repository, state: &State, teammate: &Teammate) -> Result<()> {
    if teammate.sparse.is_empty() || !teammate.is_ready() {
        return Ok(());
    }
    let git_dir = repository.git_dir_of(teammate)?.path;
    let head = Head::read(&git_dir)?.commit.unwrap_or(teammate.base);
    let folders = missing_from_cone(
        repository.git()?,
        state,
        teammate,
        head,
        &Cone::read(&git_dir)?,
    )?;
    add_to_cone(repository, teammate, &folders)
}

/// Makes room for files that a sparse teammate is about to write, so that git will add them.
pub fn widen_for(repository: &Repository, teammate: &Teammate, files: &[RepoPath]) -> Result<()> {
    if teammate.sparse.is_empty() {
        return Ok(());
    }
    let cone = Cone::read(&repository.git_dir_of(teammate)?.path)?;
    let mut outside = files.to_vec();
    outside.retain(|file| !cone.holds_file(file));
    if outside.is_empty() {
        return Ok(());
    }
    add_to_cone(repository, teammate, &outside)
}

fn add_to_cone(repository: &Repository, teammate: &Teammate, folders: &[RepoPath]) -> Result<()> {
    let work_tree = teammate.work_tree();
    // After `git sparse-checkout disable` the worktree has everything.
    if !work_tree.config()?.is_on("core.sparsecheckout") {
        return Ok(());
    }
    let name = &teammate.name;
    Location::at(&teammate.path)
        .ok_or(StateProblem::NotRegistered { name })?
        .prove()?;
    let git_dir = repository.git_dir_of(teammate)?.path;
    if !folders.is_empty() {
        work_tree.widen_cone(&git_dir, folders)?;
    }
    if work_tree.fill_cone(&Cone::read(&git_dir)?)? > 0 {
        submodules::populate(&teammate.lead, &teammate.path)?;
    }
    Ok(())
}

/// Lists what must be added to a cone. A file's path in a cone stands for the files beside it.
fn missing_from_cone(
    repo: &Repo,
    state: &State,
    teammate: &Teammate,
    commit: Oid,
    cone: &Cone,
) -> Result<Vec<RepoPath>> {
    let rights = &teammate.rights;
    let claimed = rights.claims.iter().map(|claim| &claim.pattern);
    let granted = rights.owns.iter().chain(claimed).chain(&rights.shares);
    let patterns = granted.chain(state.team_settings(teammate).current_shared());

    let mut folders: BTreeSet<RepoPath> = teammate.sparse.iter().cloned().collect();
    let mut files = Vec::new();
    let mut with_wildcards: Vec<&Pattern> = Vec::new();
    for pattern in patterns.filter(|pattern| !pattern.excludes()) {
        match pattern.whole_folders() {
            Some(whole) => folders.extend(whole),
            None => with_wildcards.push(pattern),
        }
        files.extend(pattern.single_files().iter().cloned());
    }
    if !with_wildcards.is_empty() {
        let is_wanted = |file: &RepoPath| {
            with_wildcards
                .iter()
                .any(|pattern| pattern.matches(file, state.case))
        };
        files.extend(repo.files(commit)?.into_iter().filter(is_wanted));
    }

    folders.retain(|folder| !cone.holds_all_of(folder));
    files.retain(|file| !cone.holds_file(file));
    let one_per_folder: BTreeMap<_, _> = files
        .into_iter()
        .map(|file| (file.folders().last(), file))
        .collect();
    folders.extend(one_per_folder.into_values());

    Ok(folders.into_iter().collect())
}
