//! Makes a worktree of the spare that was at its path.
//!
//! If `api` has built `target/` and comes up again a day later, it is as if `api` had stayed and
//! run `git switch`: what differs is newer than `target/`, and all else is as old as it was. A cache
//! stays only if it is known to fit.

use std::cell::LazyCell;
use std::path::Path;
use std::time::SystemTime;

use super::site::Site;
use super::spares::{self, Spare};
use super::{Batch, mtimes, rules, tasks};
use crate::carry::{self, Item, looks_like_output};
use crate::error::{Error, Result};
use crate::git::index::Index;
use crate::git::{Config, Extent, WorkTree};
use crate::inventory::{self, Baseline, Fingerprint, packages};
use crate::paths::RepoPath;
use crate::store::Worktree;
use crate::store::journal::step;
use crate::system::{dates, disk};
use crate::team::{Repository, WorktreeGitDir};
use crate::tools;
use crate::trash::{self, TREE};

/// The name of the note that holds a spare while a worktree is made from it.
const CLAIMED: &str = "spare";

/// Puts a spare's files in the place of an empty worktree, if there is one that can be trusted.
pub(super) fn move_in(
    repository: &Repository,
    worktree: &Worktree,
    git_dir: &WorktreeGitDir,
) -> Result<Option<Spare>> {
    let claimed = git_dir.note(CLAIMED);
    // Another command may throw the spare away until it has been moved.
    match spares::folder_for(&repository.store, &worktree.path)? {
        Some(folder) if std::fs::rename(&folder, &claimed).is_ok() => {}
        _ => return Ok(None),
    }
    let Some(mut spare) = Spare::read(claimed.clone()) else {
        disk::remove_all(&claimed)?;
        return Ok(None);
    };
    let tree = claimed.join(TREE);
    // Folders with different modes were made under different umasks, as were their files.
    let mode_of = |path: &Path| Ok::<_, Error>(disk::metadata(path)?.map(|meta| disk::mode(&meta)));
    let file_count = spare.last_look.count_if_untouched(&tree);
    // Tools may write the carried settings into their caches.
    let is_usable = spare.carries == worktree.carries
        && mode_of(&tree)? == mode_of(&worktree.path)?
        && repository.git()?.has_commit(spare.head)?
        && file_count.is_some();
    // The rename fails if the worktrees are on another file system, where a spare is of no use.
    if !is_usable || std::fs::rename(worktree.path.join(".git"), tree.join(".git")).is_err() {
        spare.throw_away(&repository.store)?;
        return Ok(None);
    }
    step();
    disk::rename(&tree, &worktree.path)?;
    let index = claimed.join(spares::INDEX);
    if let Some(entries) = Index::read(&index, spare.head.width())? {
        let submodules = entries.submodules();
        spare.is_complete = file_count == Some(entries.len() - submodules.len())
            && submodules
                .iter()
                .all(|path| worktree.path.join(path).is_dir());
        disk::rename(&index, &git_dir.path.join("index"))?;
    } else {
        worktree.work_tree().read_tree(spare.head)?;
    }
    disk::remove_all(&claimed)?;
    Ok(Some(spare))
}

/// Has git turn the spare's files into those of the batch's commit, and drops the caches that do
/// not fit that.
pub(super) fn refresh(
    repository: &Repository,
    batch: &Batch,
    site: &Site,
    spare: &Spare,
    config: &Config,
) -> Result<()> {
    let (worktree, commit) = (site.worktree, batch.commit);
    let mut baseline = Baseline::default();
    baseline.packages.extend(spare.packages.iter().cloned());
    let mut caches = spare.caches().to_vec();
    let unusable = unusable_caches(repository, batch, worktree, spare, &baseline)?;
    trash::take_out(&repository.store, &worktree.path, &unusable)?;
    caches.retain(|cache| !unusable.contains(cache));

    let work_tree = WorkTree(&worktree.path);
    let repo = repository.git()?;
    let is_current = spare.is_complete && repo.tree_of(spare.head)? == repo.tree_of(commit)?;
    if !is_current || !worktree.sparse.is_empty() {
        work_tree.check_out(commit)?;
    }
    let checkout_rules = rules::of_site(repository, site, config)?;
    if checkout_rules.is_none() || checkout_rules != spare.checkout_rules {
        // With a new index, git writes every file.
        work_tree.read_tree(commit)?;
        work_tree.check_out(commit)?;
    }
    let oldest_source = mtimes::backdate_gits_files(site, commit.width())?;
    site.keep_first_index(commit);

    if !caches.is_empty() {
        let visible = caches_not_ignored(repository, site, &caches)?;
        trash::take_out(&repository.store, &worktree.path, &visible)?;
        caches.retain(|cache| !visible.contains(cache));
    }
    baseline
        .packages
        .retain(|folder, _| caches.contains(folder));
    Baseline::update(&site.git_dir, |own| {
        own.packages = baseline.packages;
        own.checkout_rules = checkout_rules;
        own.oldest_source = oldest_source;
    })
}

/// Lists the caches that the new commit does not ignore. They would count as the teammate's work.
fn caches_not_ignored(
    repository: &Repository,
    site: &Site,
    caches: &[RepoPath],
) -> Result<Vec<RepoPath>> {
    let extent = Extent::AtLeast(caches);
    let status = repository
        .git()?
        .status(&site.worktree.path, &site.git_dir.path, extent)?;
    let is_visible = |cache: &&RepoPath| {
        let mut changes = status.changes.iter();
        changes.any(|change| change.path.is_within(cache))
    };
    Ok(caches.iter().filter(is_visible).cloned().collect())
}

/// Lists the spare's caches that a build of the batch's commit must not use.
fn unusable_caches(
    repository: &Repository,
    batch: &Batch,
    worktree: &Worktree,
    spare: &Spare,
    baseline: &Baseline,
) -> Result<Vec<RepoPath>> {
    let has_other_settings = LazyCell::new(|| has_other_settings(batch, worktree, spare));
    let mut unusable = Vec::new();
    for cache in spare.caches() {
        let is_usable = if !inventory::has_place_in(repository.git()?, batch.commit, cache)? {
            false
        } else if !tools::holds_packages(&worktree.path.join(cache)) {
            !*has_other_settings
        } else if matches!(batch.carry_plan.items.get(cache), Some(Item::Cache)) {
            packages::equal_the_leads(baseline, &worktree.lead, cache)
        } else {
            !has_other_dependencies(repository, batch, worktree, spare, cache)?
        };
        if !is_usable {
            unusable.push(cache.clone());
        }
    }
    Ok(unusable)
}

/// Tells whether the spare's packages may not be the commit's, even after `setup`.
fn has_other_dependencies(
    repository: &Repository,
    batch: &Batch,
    worktree: &Worktree,
    spare: &Spare,
    folder: &RepoPath,
) -> Result<bool> {
    let changed = repository.git()?.changed_paths(spare.head, batch.commit)?;
    let has_setup = tasks::setup_of(worktree, batch.settings).is_some();
    Ok(
        packages::cannot_be_updated(&worktree.path, folder, &changed)
            || (!has_setup && changed.iter().any(tools::calls_for_setup)),
    )
}

/// Tells whether a setting differs from the spare's. A build may have read it without telling its
/// tool, and so would hold the old value for good.
fn has_other_settings(batch: &Batch, new: &Worktree, spare: &Spare) -> bool {
    let lead = &new.lead;
    let is_same = |path: &RepoPath| {
        Fingerprint::of(lead, path).is_ok_and(|now| spare.had_copy(path, now.as_ref()))
    };
    // Databases and the hosts' files change all the time, and no build reads them.
    let is_irrelevant = |path: &RepoPath| {
        carry::is_for_agents(path) || lead.join(path).exists() && looks_like_output(lead, path)
    };
    let items = &batch.carry_plan.items;
    let is_new = |(path, item): (&RepoPath, &Item)| {
        matches!(item, Item::File) && !is_same(path) && !is_irrelevant(path)
    };
    let is_gone = |path: &RepoPath| !items.contains_key(path) && !is_irrelevant(path);
    items.iter().any(is_new) || spare.copies.iter().any(|(path, _)| is_gone(path))
}

/// Makes each carried setting that differs from the spare's newer than what was built from the old one.
pub(super) fn touch_new_settings(
    worktree: &Worktree,
    git_dir: &WorktreeGitDir,
    spare: &Spare,
) -> Result<()> {
    let top = &worktree.path;
    for (path, copy) in &Baseline::read(git_dir)?.copies {
        let file = top.join(path);
        let is_file = disk::metadata(&file)?.is_some_and(|meta| meta.is_file());
        if is_file && !spare.had_copy(path, Some(&copy.original)) && !looks_like_output(top, path) {
            dates::set_mtime(&file, SystemTime::now())?;
        }
    }
    Ok(())
}
