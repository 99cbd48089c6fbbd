//! Runs the commands of `[regenerate]`, and sees that no version goes back.
//!
//! A command starts from git's merge of the file. Where lines conflict, that may lose an upgrade, or
//! be no valid file. The command then starts again from the whole of one side's version, and of the
//! other's. If no start keeps what both sides have moved, nothing lands.

use std::collections::BTreeMap;

use bstr::ByteSlice;

use super::Rules;
use crate::checkout::tasks;
use crate::error::Kind;
use crate::error::{Error, Result};
use crate::git::Extent;
use crate::git::{Change, ChangeKind, Entry, Oid, Repo, Selection, ToRegenerate};
use crate::integrate::RepoStatus;
use crate::inventory::Baseline;
use crate::paths::RepoPath;
use crate::problem::TrialProblem;
use crate::store::{Teammate, Worktree};
use crate::system::interrupt;
use crate::team::{Progress, Repository};
use crate::tools;
use crate::tools::versions::{Locked, LostVersion};
use crate::trial::{Trial, TrialSetting};

/// Lists the changes of package versions that a side of these merges has made, and that the lock
/// file `result` has lost.
pub fn lost_versions(
    repo: &Repo,
    path: &RepoPath,
    merges: &[[Option<Entry>; 3]],
    result: Option<Entry>,
) -> Result<Vec<LostVersion>> {
    let Some(format) = tools::locking(path).and_then(|tool| tool.lock_format) else {
        return Ok(Vec::new());
    };
    let read = |version: Option<Entry>| -> Result<Locked> {
        let text = match version {
            Some(entry) => repo.blob(entry.oid)?,
            None => Vec::new(),
        };
        Ok(Locked::read(format, &text.to_str_lossy()))
    };
    let result = read(result)?;
    let mut found = Vec::new();
    for &[base, ours, theirs] in merges {
        let base = read(base)?;
        for side in [ours, theirs] {
            found.extend(result.lost_versions(&base, &read(side)?));
        }
    }
    Ok(found)
}

/// One run of the `[regenerate]` commands on a merged tree.
pub struct Regeneration<'a> {
    /// The teammate whose team file gives the commands and sets up the trial worktree.
    pub model: &'a Teammate,
    /// The target's tip.
    pub start: Oid,
    /// The commit with the merged tree.
    pub merged: Oid,
    /// The files to make again.
    pub stale: &'a ToRegenerate,
}

impl Regeneration<'_> {
    /// Runs the commands in the trial worktree, and returns the merged tree with their results.
    ///
    /// `setting` has what the team's other repositories are to have meanwhile.
    pub fn run(&self, repo_status: &RepoStatus, setting: &TrialSetting) -> Result<Oid> {
        let repository = repo_status.repository;
        let repo = repository.git()?;
        let rules = Rules::of(repo_status.state);
        // A new worktree is set up at the target, since `setup` may refuse a lock file that is stale.
        let mut trial = Trial::open(&setting.clone().with(repository, self.start), self.model)?;
        let worktree = &trial.worktree_of(repository)?.clone();
        let mut attempt = |tree: Oid| -> Result<Oid> {
            let commit = repo.throwaway(tree, &[self.merged])?;
            trial.switch_to(
                &setting
                    .clone()
                    .with_reset(repository, commit, self.stale.paths()),
            )?;
            let outcome = self
                .run_commands(repository, &rules, worktree)
                .and_then(|()| self.tree_with_results(repository, &rules, worktree, commit));
            trial.note_as_left()?;
            let regenerated = outcome?;
            self.check_versions(repo, regenerated)?;
            Ok(regenerated)
        };
        let mut outcome = attempt(repo.tree_of(self.merged)?);
        for tree in self.other_starts(repo)? {
            interrupt::check()?;
            if let Err(first) = outcome {
                // A lost version says more than the failure of a command on a patched file.
                let is_telling = |error: &Error| error.has(Kind::VersionLost);
                outcome = attempt(tree).map_err(|later| {
                    if is_telling(&later) && !is_telling(&first) {
                        later
                    } else {
                        first
                    }
                });
            }
        }
        outcome
    }

    /// Lists the merged tree with other lock files: the last merge of each by lines, those of the
    /// first side, and those of the last.
    fn other_starts(&self, repo: &Repo) -> Result<Vec<Oid>> {
        let mut starts = [(); 3].map(|()| BTreeMap::new());
        let ToRegenerate(stale_files) = self.stale;
        for (path, merges) in stale_files {
            if tools::locking(path).is_some()
                && let (Some([_, first, _]), Some(&[old, Some(our), Some(last)])) =
                    (merges.first(), merges.last())
            {
                let versions = [
                    Some(repo.merge_in_favour(old, our, last)?),
                    *first,
                    Some(last),
                ];
                for (start, version) in starts.iter_mut().zip(versions) {
                    start.insert(path.clone(), version);
                }
            }
        }
        let mut trees = vec![repo.tree_of(self.merged)?];
        for start in starts {
            let tree = repo.with_entries(trees[0], &start)?;
            if !trees.contains(&tree) {
                trees.push(tree);
            }
        }
        Ok(trees.split_off(1))
    }

    fn check_versions(&self, repo: &Repo, tree: Oid) -> Result<()> {
        let ToRegenerate(stale_files) = self.stale;
        for (path, merges) in stale_files {
            let lost = lost_versions(repo, path, merges, repo.file_entry(tree, path)?)?;
            if !lost.is_empty() {
                return Err(TrialProblem::VersionLost {
                    name: &self.model.name,
                    git: self.model.git_command(),
                    target: self.start.short(),
                    path,
                    lost,
                }
                .into());
            }
        }
        Ok(())
    }

    fn run_commands(
        &self,
        repository: &Repository,
        rules: &Rules,
        worktree: &Worktree,
    ) -> Result<()> {
        let show = |line: &[u8]| repository.report(Progress::Output(&worktree.name, line));
        for command in rules.commands_for(&self.model.lead, &self.stale.paths()) {
            repository.report(Progress::Working(&format!("Running {command}")));
            let outcome = tasks::run_script(
                repository,
                worktree,
                command,
                command,
                &show,
                &interrupt::requested,
            );
            interrupt::check()?;
            let paths = &self.stale.paths();
            outcome.map_err(|cause| TrialProblem::RegenerateFailed {
                paths,
                folder: &worktree.path,
                cause: cause.message(),
            })?;
        }
        Ok(())
    }

    /// Returns the tree of `head` with the files that the commands have made. It fails if they have
    /// changed any other tracked file.
    fn tree_with_results(
        &self,
        repository: &Repository,
        rules: &Rules,
        worktree: &Worktree,
        head: Oid,
    ) -> Result<Oid> {
        let git_dir = repository.git_dir_of(worktree)?;
        let baseline = Baseline::read(&git_dir)?;
        let status = repository
            .git()?
            .status(&worktree.path, &git_dir.path, Extent::Everything)?;
        let (taken, left): (Vec<&Change>, Vec<&Change>) = status
            .changes
            .iter()
            .partition(|change| rules.covers(&self.model.lead, &change.path));

        let is_tracked = |change: &&&Change| {
            !matches!(change.kind, ChangeKind::Untracked | ChangeKind::Repository)
        };
        let mut others: Vec<&RepoPath> = left
            .iter()
            .filter(is_tracked)
            .map(|change| &change.path)
            .collect();
        others.retain(|path| baseline.setup_change(&worktree.path, path).is_none());
        if !others.is_empty() {
            return Err(TrialProblem::RegenerateStrayed {
                paths: &self.stale.paths(),
                others,
                folder: &worktree.path,
            }
            .into());
        }
        Selection {
            work_tree: worktree.work_tree(),
            git_dir: &git_dir.path,
            head,
            taken,
            left,
        }
        .tree(repository.git()?)
    }
}
