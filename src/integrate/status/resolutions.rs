//! Judges each merge and rebase in a teammate's branch against git's own result for it.
//!
//! Suppose that `api` and `web` have both changed line 2 of a shared file, and `web` has changed line
//! 15 too. If `api` settles the conflict with `git checkout --ours`, then line 15 is gone as well, and
//! every later merge takes that for api's wish. The gate stops such a merge, whoever has started it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{RepoStatus, TeammateStatus};
use crate::error::{Error, Result};
use crate::git::{Entry, Oid, Repo};
use crate::integrate::{Link, Merger};
use crate::paths::RepoPath;
use crate::problem::MergeProblem;

/// A line of a commit's message that names a merge as meant, whatever it has done.
const TRAILER: &str = "Teamtree-Resolved: ";

/// A merge, or a step of a rebase, that someone may have resolved by hand.
#[derive(Clone, Copy)]
pub(super) struct Resolution {
    commit: Oid,
    /// The teammate's side, which git calls "theirs" in a rebase.
    ours: Oid,
    theirs: Oid,
    /// A rebase starts from the parent of the old commit, and a merge from what its sides share.
    base: Option<Oid>,
}

impl RepoStatus<'_> {
    /// Lists the merges and rebases that were made with git in the teammate's worktree, but for those that a
    /// later commit has confirmed.
    pub(super) fn resolutions(&self, teammate_status: &TeammateStatus) -> Result<Vec<Resolution>> {
        let (history, repo) = (&self.history, self.history.repo);
        let (teammate, work) = (teammate_status.teammate(), teammate_status.work()?);
        let mut resolutions = Vec::new();
        for commit in work.commits_to_land() {
            if let [ours, theirs] = repo.parents(commit)?[..]
                && history.has_merged_by_hand(teammate, commit)?
            {
                resolutions.push(Resolution {
                    commit,
                    ours,
                    theirs,
                    base: None,
                });
            }
        }
        for copy in history.rebased_commits(teammate)? {
            resolutions.extend(Resolution::of_rebase(repo, copy)?);
        }
        if !resolutions.is_empty() {
            for &commit in &work.unlanded {
                let message = repo.message(commit)?;
                resolutions.retain(|merge| !message.contains(&merge.trailer()));
            }
        }
        Ok(resolutions)
    }

    /// Lists the files in which git has met a conflict in any of these merges.
    pub(super) fn conflicts_of(
        &self,
        teammate_status: &TeammateStatus,
        resolutions: &[Resolution],
    ) -> Result<BTreeSet<RepoPath>> {
        let plain_git = self.history.merger.without_links();
        let mut conflicts = BTreeSet::new();
        for merge in resolutions {
            let lead = &teammate_status.teammate().lead;
            let base = merge.base_under(&plain_git, lead)?;
            conflicts.extend(
                plain_git
                    .merge_from(base, merge.ours, merge.theirs, lead)?
                    .conflicts,
            );
        }
        Ok(conflicts)
    }

    /// Refuses each merge that has kept the teammate's side of one of `paths` whole, and has so dropped
    /// changes that did not conflict, unless the branch has them again.
    pub(super) fn dropped_changes(
        &self,
        teammate_status: &TeammateStatus,
        resolutions: &[Resolution],
        paths: &[&RepoPath],
    ) -> Result<Vec<Error>> {
        let (repo, merger) = (self.history.repo, &self.history.merger);
        let (teammate, tip) = (teammate_status.teammate(), teammate_status.work()?.tip);
        let mut refusals = Vec::new();
        for merge in resolutions {
            let mut mended = merge.mended_files(&merger.without_links(), teammate_status, paths)?;
            if !mended.is_empty() {
                // What plain git takes for changes of others may be the teammate's own, after a squash.
                let with_links = merge.mended_files(merger, teammate_status, paths)?;
                mended = with_links
                    .into_iter()
                    .filter(|(path, _)| mended.contains_key(path))
                    .collect();
            }
            if mended.is_empty() {
                continue;
            }
            let tree = repo.with_entries(repo.tree_of(tip)?, &mended)?;
            let problem = MergeProblem::ChangesDropped {
                name: &teammate.name,
                git: teammate.git_command(),
                paths: &mended.keys().collect::<Vec<_>>(),
                merge: merge.commit.short(),
                mend: repo.throwaway(tree, &[tip])?.short(),
                trailer: merge.trailer(),
            };
            refusals.push(problem.into());
        }
        Ok(refusals)
    }
}

impl Resolution {
    /// Describes the step of a rebase, if both sides have changed one of its files.
    fn of_rebase(repo: &Repo, Link { holder, held }: Link) -> Result<Option<Resolution>> {
        let (&[base], &[theirs]) = (&repo.parents(held)?[..], &repo.parents(holder)?[..]) else {
            return Ok(None);
        };
        for path in repo.touched_by(held)?.iter() {
            if repo.file_entry(base, path)? != repo.file_entry(theirs, path)? {
                return Ok(Some(Resolution {
                    commit: holder,
                    ours: held,
                    theirs,
                    base: Some(base),
                }));
            }
        }
        Ok(None)
    }

    fn base_under(self, merger: &Merger, lead: &Path) -> Result<Oid> {
        match self.base {
            Some(base) => Ok(base),
            None => merger.base(self.ours, self.theirs, lead),
        }
    }

    fn trailer(self) -> String {
        format!("{TRAILER}{}", self.commit.short())
    }

    /// Finds those of the `paths` that still lack changes which this merge has dropped. Each comes
    /// with the version that has them.
    fn mended_files(
        self,
        merger: &Merger,
        teammate_status: &TeammateStatus,
        paths: &[&RepoPath],
    ) -> Result<BTreeMap<RepoPath, Option<Entry>>> {
        let repo = merger.repo;
        let (lead, tip) = (
            &teammate_status.teammate().lead,
            teammate_status.work()?.tip,
        );
        let commits = &teammate_status.work()?.unlanded;
        let context = teammate_status.work()?.context.commit;
        let base = self.base_under(merger, lead)?;
        let by_git = merger.merge_from(base, self.ours, self.theirs, lead)?;
        let mut mended = BTreeMap::new();
        for path in repo.changed_paths(self.ours, by_git.tree)? {
            let version = |commit| repo.file_entry(commit, &path);
            let mut ours = version(self.ours)?;
            if !paths.contains(&&path) || merger.regenerate.covers(lead, &path) {
                continue;
            }
            // A conflict may be committed with its markers, and be settled only later.
            let has_conflict = by_git.conflicts.contains(&path);
            let mut is_kept_whole = version(self.commit)? == ours;
            if has_conflict {
                for &later in commits {
                    is_kept_whole |=
                        version(later)? == ours && repo.contains(later, self.commit)?;
                }
            }
            if !is_kept_whole {
                continue;
            }
            // This is the teammate's side of each conflict, with all that did not conflict.
            let mut with_clean_changes = if has_conflict {
                add_change(merger, ours, [version(base)?, version(self.theirs)?])?
            } else {
                version(by_git.tree)?
            };
            // What the others have taken back since is not missed.
            let since = [version(self.theirs)?, version(context)?];
            if since[0] != since[1] && merger.holds(context, self.theirs)? {
                ours = add_change(merger, ours, since)?;
                with_clean_changes = add_change(merger, with_clean_changes, since)?;
            }
            let now = version(tip)?;
            let mended_version = if now == ours {
                with_clean_changes
            } else {
                add_change(merger, now, [ours, with_clean_changes])?
            };
            if mended_version != now {
                mended.insert(path, mended_version);
            }
        }
        Ok(mended)
    }
}

/// Makes a change to a version of a file, as far as the two do not conflict.
fn add_change(
    merger: &Merger,
    version: Option<Entry>,
    [old, new]: [Option<Entry>; 2],
) -> Result<Option<Entry>> {
    match (version, new) {
        (Some(version), Some(new)) if version.is_file() && new.is_file() => {
            merger.repo.merge_in_favour(old, version, new).map(Some)
        }
        _ => Ok(version),
    }
}
