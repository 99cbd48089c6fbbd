//! `drop` takes back a teammate's changes to files that it may not write.
//!
//! If `api` has changed `api/f` and `web/g`, the merge refuses all of its work. `drop` puts `web/g`
//! back as it was, so that `api/f` can land.
//!
//! If the commit that changed `web/g` also undid web's work in a shared file, that comes back too.
//!
//! With paths, it takes back the changes to just those, whether or not they could land.
//!
//! It also takes carried content out of the teammate's commits. Nothing is deleted: the files as
//! they were, and the old tip of the branch, go into a rescue.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::Identity;
use crate::authority::{self, Scope};
use crate::error::{Error, Result};
use crate::git::{Entry, Oid, RefChange, WorkTree, submodule};
use crate::integrate::accidental_reverts::Undone;
use crate::integrate::gate::ambiguity_problem;
use crate::integrate::regenerate::Regeneration;
use crate::integrate::{RepoStatus, TeammateStatus, audit};
use crate::names::Name;
use crate::paths::{DiskPath, RepoPath};
use crate::place::TeamPath;
use crate::problem::OwnershipProblem;
use crate::safety::displaced;
use crate::safety::recover;
use crate::safety::rescue::Rescue;
use crate::store::journal::step;
use crate::store::log;
use crate::system::disk;
use crate::system::processes::Callers;
use crate::team::{Effect, InRepository, Repository, Team};
use crate::text;
use crate::trial::TrialSetting;

/// What was dropped, and where it is now.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "DropReport")]
pub struct Report {
    pub dry_run: bool,
    #[serde(flatten)]
    pub identity: Identity,
    pub dropped: Vec<TeamPath>,
    /// Whether its unlanded commits were made again as one, to get carried content out of them.
    pub rewritten: bool,
    /// The folder of the rescue. There is none in a dry run, or if nothing was dropped.
    pub rescue: Option<DiskPath>,
}

/// What `drop` is to change in the teammate's branch and worktree.
struct DropPlan {
    /// Each path with the version that it goes back to.
    versions: BTreeMap<RepoPath, Option<Entry>>,
    /// The versions that the worktree gets where it keeps the teammate's uncommitted edits.
    with_edits: BTreeMap<RepoPath, Option<Entry>>,
    /// The paths that go back although the teammate may write them.
    writable_paths: Vec<RepoPath>,
    has_committed_secrets: bool,
    message: String,
}

/// Takes back the teammate's changes that may not land, and reports which those were.
pub fn drop(team: &Team, name: &Name, typed: &[PathBuf], effect: Effect) -> Result<Report> {
    let now = recover::begin_alongside(team, effect)?;
    let member = now.member(name)?;
    authority::require(
        team.first(),
        now.first(),
        "drop changes",
        Scope::Teammates(vec![name]),
    )?;
    let mut report = Report {
        dry_run: effect == Effect::DryRun,
        identity: member.first().into(),
        dropped: Vec::new(),
        rewritten: false,
        rescue: None,
    };
    let mut failures = Vec::new();
    for (repository, paths) in team.locate_all(typed)? {
        let Some(teammate) = member.teammate_in(repository) else {
            continue;
        };
        let dropped = RepoStatus::around(
            repository,
            now.state(repository),
            &[teammate],
            Callers::Count,
        )
        .and_then(|repo_status| {
            drop_in_worktree(
                team,
                &repo_status,
                repo_status.get(teammate)?,
                &paths,
                effect,
                &mut report,
            )
        });
        failures.extend(dropped.in_repository(repository).err());
    }
    Error::all_clear(failures)?;
    Ok(report)
}

fn drop_in_worktree(
    team: &Team,
    repo_status: &RepoStatus,
    teammate_status: &TeammateStatus,
    paths: &[RepoPath],
    effect: Effect,
    report: &mut Report,
) -> Result<()> {
    let (repository, name) = (repo_status.repository, teammate_status.name());
    let mut chosen = BTreeSet::new();
    for path in paths {
        let changed: Vec<_> = teammate_status
            .unlanded
            .iter()
            .filter(|file| path.covers(file))
            .collect();
        if changed.is_empty() {
            teammate_status.work()?;
            return Err(OwnershipProblem::NothingToDrop { name, path }.into());
        }
        chosen.extend(changed.into_iter().cloned());
    }
    let plan = DropPlan::make(team, repo_status, teammate_status, &chosen, effect)?;
    report
        .dropped
        .extend(repository.place.paths(plan.versions.keys()));
    report.rewritten |= plan.has_committed_secrets;
    if effect == Effect::Apply && (plan.has_committed_secrets || !plan.versions.is_empty()) {
        let rescue = plan.apply(repository, repo_status, teammate_status)?;
        report
            .rescue
            .get_or_insert(rescue.folder(&repository.store).into());
        let detail = format!("{} dropped by {name}", text::list(plan.versions.keys()));
        repository.log(repo_status.state, log::Kind::Rescue, detail);
    }
    Ok(())
}

/// Chooses the version that each path goes back to. `None` means that the file is to go.
fn versions_to_restore(
    repo_status: &RepoStatus,
    teammate_status: &TeammateStatus,
    baseline: Oid,
    paths: BTreeSet<RepoPath>,
    committed_secrets: &BTreeSet<RepoPath>,
) -> Result<BTreeMap<RepoPath, Option<Entry>>> {
    let repo = repo_status.history.repo;
    let teammate = teammate_status.teammate();
    let work = teammate_status.work()?;
    let reviewed = repo_status.history.baseline_with_reviews(teammate, work)?;
    let of_the_base = repo_status.changes_of_the_base(teammate_status)?;
    let mut versions = BTreeMap::new();
    for path in paths {
        let version = if of_the_base.contains(&path) {
            repo.file_entry(teammate.base, &path)?
        } else if committed_secrets.contains(&path) {
            repo.file_entry(work.target, &path)?
                .and(repo.file_entry(baseline, &path)?)
        } else if work.paths.binary_search(&path).is_ok() {
            match repo.file_entry(reviewed.unwrap_or(baseline), &path)? {
                version if version != repo.file_entry(baseline, &path)? => version,
                _ => work.version_before(&repo_status.history, baseline, &path)?,
            }
        } else {
            repo.file_entry(work.tip, &path)?
        };
        versions.insert(path, version);
    }
    Ok(versions)
}

/// Brings back the old name of each moved file whose new name is dropped. To drop only the new
/// name would leave a bare deletion.
fn restore_moved_files(
    repo_status: &RepoStatus,
    teammate_status: &TeammateStatus,
    baseline: Oid,
    versions: &mut BTreeMap<RepoPath, Option<Entry>>,
) -> Result<()> {
    let repo = repo_status.history.repo;
    let teammate = teammate_status.teammate();
    let added = versions.iter().filter(|(_, old)| old.is_none());
    let moved = teammate
        .work_tree()
        .hash_files(added.map(|(path, _)| path))?;
    let moved: BTreeSet<Oid> = moved.into_values().map(|entry| entry.oid).collect();
    for path in &teammate_status.unlanded {
        if !disk::exists(&teammate.path.join(path))
            && let Some(old) = repo.file_entry(baseline, path)?
            && moved.contains(&old.oid)
        {
            versions.insert(path.clone(), Some(old));
        }
    }
    Ok(())
}

/// Replaces each path that the branch has never changed by the one whose change git moves there.
///
/// If the target has renamed `api/f` to `web/f`, an edit of `api/f` would land in `web/f`. The
/// branch has only the old name, so that is where the edit must be taken back.
fn undo_at_old_names(
    repo_status: &RepoStatus,
    teammate_status: &TeammateStatus,
    baseline: Oid,
    versions: &mut BTreeMap<RepoPath, Option<Entry>>,
) -> Result<()> {
    let repo = repo_status.history.repo;
    let work = teammate_status.work()?;
    let on_branch = repo.changed_paths(baseline, work.tip)?;
    let is_moved_here = |path: &&RepoPath| {
        work.paths.binary_search(path).is_ok() && on_branch.binary_search(path).is_err()
    };
    let new_names: Vec<RepoPath> = versions.keys().filter(is_moved_here).cloned().collect();
    if new_names.is_empty() {
        return Ok(());
    }
    let uncommitted = teammate_status.worktree.known_uncommitted();
    for old_name in on_branch
        .iter()
        .filter(|path| work.paths.binary_search(path).is_err())
    {
        // Git alone knows what it takes for a rename, so the merge is tried without this change.
        let undone = BTreeMap::from([(old_name.clone(), repo.file_entry(baseline, old_name)?)]);
        let trial = repo.throwaway(repo.with_entries(work.tip, &undone)?, &[work.tip])?;
        let left = repo_status.history.merger.paths_changed_by_merging(
            work.context.commit,
            trial,
            &teammate_status.teammate().lead,
        )?;
        for new_name in new_names.iter().filter(|path| !left.contains(path)) {
            versions.extend(undone.clone());
            if !uncommitted.contains(new_name) {
                versions.remove(new_name);
            }
        }
    }
    Ok(())
}

/// Returns the tree of a commit of the teammate's once the undone changes are back in it.
fn mended(
    team: &Team,
    repo_status: &RepoStatus,
    teammate_status: &TeammateStatus,
    commit: Oid,
    undone: &[Undone],
    effect: Effect,
) -> Result<Oid> {
    let mended = repo_status.mend(teammate_status, commit, undone)?;
    if mended.to_regenerate.is_empty() || effect == Effect::DryRun {
        return repo_status.history.repo.tree_of(mended.commit);
    }
    let regeneration = Regeneration {
        model: teammate_status.teammate(),
        start: teammate_status.work()?.target,
        merged: mended.commit,
        stale: &mended.to_regenerate,
    };
    regeneration.run(repo_status, &TrialSetting::new(team))
}

impl DropPlan {
    fn make(
        team: &Team,
        repo_status: &RepoStatus,
        teammate_status: &TeammateStatus,
        chosen: &BTreeSet<RepoPath>,
        effect: Effect,
    ) -> Result<DropPlan> {
        let repo = repo_status.history.repo;
        let teammate = teammate_status.teammate();
        let work = teammate_status.work()?;
        let out_of_order = teammate_status.worktree.out_of_order();
        if let Some(problem) = out_of_order.or(ambiguity_problem(teammate, work)) {
            return Err(problem);
        }
        let leaks = repo_status.committed_secrets(teammate_status)?;
        let mut committed_secrets: BTreeSet<_> = leaks.into_iter().map(|leak| leak.path).collect();
        let mut paths = committed_secrets.clone();
        paths.extend(
            repo_status
                .uncommitted_secrets(teammate_status)?
                .into_iter()
                .map(|leak| leak.path),
        );
        let violations = repo_status
            .violations_on_landing(teammate_status)
            .into_iter();
        let forbidden: Vec<RepoPath> = violations.map(|violation| violation.path).collect();
        paths.extend(forbidden.iter().cloned());
        if !chosen.is_empty() {
            committed_secrets.retain(|path| chosen.contains(path));
            paths = chosen.clone();
        }

        let baseline = work.baseline(&repo_status.history, teammate)?;
        let mut versions = versions_to_restore(
            repo_status,
            teammate_status,
            baseline,
            paths,
            &committed_secrets,
        )?;

        let snapshot = repo_status.snapshot(teammate_status, |_| true)?;
        let mut undone = Vec::new();
        if chosen.is_empty() {
            undone = repo_status.undone_by_resets(teammate_status, snapshot)?;
            undone.extend(repo_status.reverted(teammate_status, snapshot, &forbidden)?);
        }
        let committed = mended(
            team,
            repo_status,
            teammate_status,
            work.tip,
            &undone,
            effect,
        )?;
        let on_disk = if snapshot == work.tip {
            committed
        } else {
            mended(
                team,
                repo_status,
                teammate_status,
                snapshot,
                &undone,
                effect,
            )?
        };
        let mut with_edits = BTreeMap::new();
        for path in repo.changed_paths(snapshot, on_disk)? {
            if !versions.contains_key(&path) {
                versions.insert(path.clone(), repo.file_entry(committed, &path)?);
                let version = repo.file_entry(on_disk, &path)?;
                with_edits.insert(path, version);
            }
        }
        let plain: BTreeSet<RepoPath> = versions.keys().cloned().collect();
        undo_at_old_names(repo_status, teammate_status, baseline, &mut versions)?;
        restore_moved_files(repo_status, teammate_status, baseline, &mut versions)?;

        let is_special = |path: &&RepoPath| {
            !plain.contains(*path) || committed_secrets.contains(*path) || chosen.contains(*path)
        };
        Ok(DropPlan {
            writable_paths: versions.keys().filter(is_special).cloned().collect(),
            versions,
            with_edits,
            has_committed_secrets: !committed_secrets.is_empty()
                || chosen.is_empty() && repo_status.secret_in_message(teammate_status)?.is_some(),
            message: if chosen.is_empty() {
                "Take back changes outside my files\n".into()
            } else {
                format!("Take back the changes to {}\n", text::list(chosen))
            },
        })
    }

    fn apply(
        &self,
        repository: &Repository,
        repo_status: &RepoStatus,
        teammate_status: &TeammateStatus,
    ) -> Result<Rescue> {
        let repo = repo_status.history.repo;
        let status = &teammate_status.worktree;
        let teammate = teammate_status.teammate();
        let tip = teammate_status.work()?.tip;
        status.prove(repository)?;
        let new_tip = self.commit(repo_status, teammate_status)?;
        audit::drop(repository, (teammate, tip), &self.writable_paths, new_tip)?;
        if new_tip != tip {
            repository.store.update(|state| {
                state.by_id_mut(teammate.id)?.remade.push(new_tip);
                Ok(())
            })?;
        }

        // A carried file stays where it was carried to, and a submodule stays where it is.
        let is_submodule = |version: &Option<Entry>| version.is_some_and(Entry::is_submodule);
        let moves = |(path, version): &(&RepoPath, &Option<Entry>)| {
            !status.baseline.has_copy(path) && !is_submodule(version)
        };
        let to_move: Vec<RepoPath> = self
            .versions
            .iter()
            .filter(moves)
            .map(|(path, _)| path.clone())
            .collect();
        displaced::keep_staged(repo, status, &self.versions.keys().cloned().collect())?;
        let rescue = Rescue::of_files(repository, repo_status.state, teammate, tip, &to_move)?;
        step();
        repo.change_refs([RefChange::Move {
            name: teammate.branch().reference(),
            from: tip,
            to: new_tip,
        }])?;
        step();

        let mut entries = self.versions.clone();
        entries.extend(self.with_edits.clone());
        let entries: Vec<_> = entries.into_iter().collect();
        teammate.work_tree().set_index_entries(repo, &entries)?;
        let mut missing = Vec::new();
        for (path, version) in entries {
            let on_disk = teammate.path.join(&path);
            match version {
                Some(entry) if entry.is_submodule() && disk::exists(&on_disk.join(".git")) => {
                    submodule::switch_to(WorkTree(&on_disk), entry.oid)?
                }
                Some(_) if !disk::exists(&on_disk) => missing.push(path),
                _ => {}
            }
        }
        teammate.work_tree().check_out_paths(&missing)?;
        if !self.with_edits.is_empty() {
            let committed: Vec<_> = self.versions.clone().into_iter().collect();
            teammate.work_tree().set_index_entries(repo, &committed)?;
        }
        Ok(rescue)
    }

    /// Returns the tip that the branch is to have.
    fn commit(&self, repo_status: &RepoStatus, teammate_status: &TeammateStatus) -> Result<Oid> {
        let repo = repo_status.history.repo;
        let teammate = teammate_status.teammate();
        let work = teammate_status.work()?;
        let tree = repo.with_entries(work.tip, &self.versions)?;
        if self.has_committed_secrets {
            // The parents have all that is other people's, so the commit adds only its own work.
            // A link may lead to commits that their teammate has made again for the same reason.
            let mut parents = Vec::new();
            for source in [&work.public_tips(), &work.context.offered[..]].concat() {
                parents.extend(repo.merge_bases(source, work.tip)?);
            }
            let parents = repo.newest_of(&parents)?;
            return repo.commit(
                teammate.work_tree(),
                tree,
                &parents,
                &format!("Work of {}\n", teammate.name),
            );
        }
        if tree == repo.tree_of(work.tip)? {
            return Ok(work.tip);
        }
        repo.commit(teammate.work_tree(), tree, &[work.tip], &self.message)
    }
}
