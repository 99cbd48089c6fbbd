//! Collects the versions that a teammate's files have gone through, for `copies` to search for.
//!
//! ```text
//! main      A---B     The lead has merged B with git.
//!            \
//! teammate    B'      B' amends B, and lacks a file that B adds. So B's version counts too.
//! ```

use std::collections::HashSet;

use super::copies::Versions;
use super::doubt::Readings;
use super::review::last_push;
use crate::error::Result;
use crate::git::Oid;
use crate::paths::RepoPath;
use crate::store::Landing;

impl Readings<'_> {
    /// Collects the versions of its files that the teammate has had since the merge base.
    pub(super) fn versions(
        &self,
        bases: &[Oid],
        base: Oid,
        rewritten: &[&Landing],
    ) -> Result<Versions> {
        let Readings { history, work, .. } = *self;
        let repo = history.repo;
        let mut versions = Versions::new();
        let mut add = |commit: Oid, paths: &[RepoPath]| -> Result<()> {
            for path in paths {
                let entry = repo.file_entry(commit, path)?;
                let known = versions.entry(path.clone()).or_default();
                if known.last() != Some(&entry) {
                    known.push(entry);
                }
            }
            Ok(())
        };
        for landing in rewritten {
            add(landing.tip, &history.repo.touched_by(landing.commit)?)?;
        }
        for earlier in self.left_behind()? {
            add(earlier, &self.amended_paths(earlier)?)?;
        }
        // A commit from before a sync lacks the target's changes, which it has not taken back.
        let mut after_base = HashSet::new();
        for commit in repo.commits_only_in(work.tip, bases)? {
            let parents = repo.parents(commit)?;
            let follows_known = parents.first().is_some_and(|it| after_base.contains(it));
            let has_base = |base: &Oid| repo.contains(commit, *base) == Ok(true);
            if follows_known {
                add(commit, &history.repo.touched_by(commit)?)?;
            } else if commit == work.tip || bases.iter().all(has_base) {
                add(commit, &repo.changed_paths(base, commit)?)?;
            } else {
                continue;
            }
            after_base.insert(commit);
        }
        Ok(versions)
    }

    /// Lists the commits that the teammate has amended or reset away after they had left its hands:
    /// its last push, and those that someone has merged into the target with git.
    fn left_behind(&self) -> Result<Vec<Oid>> {
        let Readings {
            history,
            mate,
            work,
        } = *self;
        let repo = history.repo;
        if repo.tip(&mate.branch())? != Some(work.tip) {
            return Ok(Vec::new());
        }
        let mut merged = Vec::new();
        for (&commit, makers) in history.makers() {
            if makers.contains(&mate.id)
                && !repo.contains(work.tip, commit)?
                && repo.contains(work.target, commit)?
            {
                merged.push(commit);
            }
        }
        merged.sort();
        let mut commits = repo.commits_between(&merged, &[work.tip])?;
        commits.retain(|commit| merged.contains(commit));
        if let Some(review) = last_push(repo, mate)
            && !history.merger.holds(work.tip, review.pushed)?
        {
            commits.push(review.pushed);
        }
        Ok(commits)
    }

    /// Lists the files of a commit that was left behind, if the branch is a new version of it.
    ///
    /// The teammate may instead have reset its branch for its next task, which takes nothing back.
    fn amended_paths(&self, earlier: Oid) -> Result<Vec<RepoPath>> {
        let repo = self.history.repo;
        let mut paths = Vec::new();
        for commit in repo.commits_only_in(earlier, &[self.work.tip])? {
            if self.history.has_made(self.mate, commit) {
                paths.extend(repo.touched_by(commit)?.iter().cloned());
            }
        }
        let moves = repo.reflog(&self.mate.branch().reference())?;
        let mut is_amended = moves
            .iter()
            .any(|it| it.is_amend && it.commits.first() == Some(&earlier));
        for path in &paths {
            let version = repo.file_entry(earlier, path)?;
            is_amended |= version.is_some() && version == repo.file_entry(self.work.tip, path)?;
        }
        Ok(if is_amended { paths } else { Vec::new() })
    }
}
