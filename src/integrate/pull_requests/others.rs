//! Tells the commits that reviewers and bots have put on a remote branch from the teammate's own.
//!
//! A bot may add `.changeset/a.md` to api's pull request, although api owns only `api/`. That is no
//! violation of api's, and no push of api's may remove it.
//!
//! A commit is another's if it has reached the remote branch without being made here. A rebase
//! changes nothing about that, whether a reviewer or the teammate does it.

use std::collections::HashSet;

use crate::error::Result;
use crate::git::{Authorship, Oid};
use crate::integrate::{History, Sides, Work};
use crate::store::{PullRequest, Teammate};

impl History<'_> {
    /// Notes that the reviewers' commits which the teammate has had are a part of its work, so that
    /// they count as borrowed in any other teammate's branch.
    pub(super) fn note_reviewed(&mut self, teammate: &Teammate) -> Result<()> {
        if self
            .pull_requests_of(teammate)
            .iter()
            .any(|pull_request| pull_request.combined.is_none())
        {
            for commit in
                self.commits_of_others(teammate, &self.tips_of(teammate, &teammate.branch())?, &[])?
            {
                self.reviewed.entry(commit).or_insert(teammate.id);
            }
        }
        Ok(())
    }

    fn is_made_elsewhere(&self, teammate: &Teammate, commit: Oid) -> bool {
        self.maker(commit)
            .is_none_or(|maker| maker.id == teammate.id && !self.has_made(teammate, commit))
    }

    /// Lists what identifies the commits that other people have pushed, and the copies of those.
    fn authorships_of_others(&self, teammate: &Teammate) -> Result<HashSet<Authorship>> {
        let repo = self.repo;
        let offered: Vec<Oid> = self
            .pull_requests_of(teammate)
            .iter()
            .flat_map(PullRequest::tips)
            .collect();
        let mut known = vec![self.target_of(teammate)?];
        known.extend(teammate.imported_commits());
        let mut others = HashSet::new();
        for commit in repo.commits_between(&offered, &known)? {
            if self.is_made_elsewhere(teammate, commit) && repo.parents(commit)?.len() == 1 {
                others.insert(repo.authorship(commit)?);
            }
        }
        if !others.is_empty() {
            for commit in self.written_here()? {
                others.remove(&repo.authorship(commit)?);
            }
        }
        Ok(others)
    }

    /// Lists the commits of other people that `tips` have and that none of `known` holds.
    pub(super) fn commits_of_others(
        &self,
        teammate: &Teammate,
        tips: &[Oid],
        known: &[Oid],
    ) -> Result<Vec<Oid>> {
        let known = [known, &[self.target_of(teammate)?]].concat();
        let commits = self
            .merger
            .not_held(&self.repo.commits_between(tips, &known)?, &known)?;
        if commits.is_empty() {
            return Ok(commits);
        }
        let of_others = self.authorships_of_others(teammate)?;
        let mut others = Vec::new();
        for commit in commits {
            if of_others.contains(&self.repo.authorship(commit)?) {
                others.push(commit);
            }
        }
        Ok(others)
    }

    pub fn authorships(&self, commits: &[Oid]) -> Result<HashSet<Authorship>> {
        commits
            .iter()
            .map(|commit| self.repo.authorship(*commit))
            .collect()
    }

    /// Lists the commits of others whose changes a push of `tip` would take off the remote branch.
    pub(super) fn lost_by(
        &self,
        teammate: &Teammate,
        pull_request: &PullRequest,
        tip: Oid,
    ) -> Result<Vec<Oid>> {
        let mut known = vec![tip];
        known.extend(pull_request.remade);
        let mut lacking =
            self.commits_of_others(teammate, &[pull_request.last_synced_tip], &known)?;
        lacking.retain(|commit| !pull_request.adopted.contains(commit));
        if lacking.is_empty() {
            return Ok(lacking);
        }
        // A squash or a new message loses nothing, whoever has written the commits.
        let holders = self.with_faithful_rewrites(teammate, tip)?;
        let lacking = self.merger.not_held(&lacking, &holders)?;
        let target = self.target_of(teammate)?;
        let dropped = self.dropped_by_target(Sides {
            teammate,
            tip,
            target,
        })?;
        let copies = self.authorships(
            &self
                .repo
                .commits_only_in(tip, &[pull_request.last_synced_tip])?,
        )?;
        let mut lost = Vec::new();
        for commit in lacking {
            if !dropped.contains(&commit)
                && !copies.contains(&self.repo.authorship(commit)?)
                && !self.has_changes_of(teammate, tip, commit)?
            {
                lost.push(commit);
            }
        }
        Ok(lost)
    }

    /// Tells whether a cherry-pick of `commit` onto `tip` would change nothing.
    fn has_changes_of(&self, teammate: &Teammate, tip: Oid, commit: Oid) -> Result<bool> {
        let [parent] = self.repo.parents(commit)?[..] else {
            return Ok(false);
        };
        let picked = self
            .merger
            .merge_from(parent, tip, commit, &teammate.lead)?;
        Ok(picked.conflicts.is_empty()
            && picked.to_regenerate.is_empty()
            && picked.tree == self.repo.tree_of(tip)?)
    }

    /// Picks those of the commits that count as made in the teammate's worktree, although its
    /// reflog may not say so.
    pub fn own_among(&self, teammate: &Teammate, commits: &[Oid]) -> Result<Vec<Oid>> {
        let of_others = self.authorships_of_others(teammate)?;
        let imports = teammate.imported_commits();
        let mut own = Vec::new();
        for commit in self.merger.not_held(commits, &imports)? {
            if self.repo.parents(commit)?.len() == 1
                && self.other_maker(teammate, commit).is_none()
                && !teammate.remade.contains(&commit)
                && !of_others.contains(&self.repo.authorship(commit)?)
            {
                own.push(commit);
            }
        }
        Ok(own)
    }

    /// Makes a throwaway commit of the teammate's baseline with what others have committed to its
    /// pull requests. There is none if they have committed nothing.
    pub fn baseline_with_reviews(&self, teammate: &Teammate, work: &Work) -> Result<Option<Oid>> {
        let repo = self.repo;
        let mut taken = Vec::new();
        let mut all = Vec::new();
        for pull_request in self
            .pull_requests_of(teammate)
            .iter()
            .filter(|pull_request| pull_request.combined.is_none())
        {
            all.extend(pull_request.tips());
            taken.push(pull_request.last_synced_tip);
            taken.extend(repo.merge_bases(pull_request.tip(), work.tip)?);
        }
        let mut changes = Vec::new();
        let mut of_others = self.commits_of_others(teammate, &taken, &[work.context.commit])?;
        // A squash has replaced the commit, but its changes are still the reviewer's.
        for commit in self.commits_of_others(
            teammate,
            &all,
            &[&taken[..], &[work.context.commit]].concat(),
        )? {
            if self.has_changes_of(teammate, work.tip, commit)? {
                of_others.push(commit);
            }
        }
        for commit in repo.commits_between(&all, &[work.context.commit])? {
            match repo.parents(commit)?[..] {
                [parent] if of_others.contains(&commit) => changes.push([parent, commit]),
                // A merge has changes of its own where it differs from what git would make.
                [ours, theirs] if self.maker(commit).is_none() => {
                    let (clean_merge, _) = self.merger.join(ours, theirs, &teammate.lead)?;
                    changes.push([clean_merge, commit]);
                }
                _ => {}
            }
        }
        if changes.is_empty() {
            return Ok(None);
        }
        let mut result = work.baseline(self, teammate)?;
        for [old, new] in changes {
            let picked = self.merger.merge_from(old, result, new, &teammate.lead)?;
            result = repo.throwaway(picked.settled_as_in(repo, new)?, &[result])?;
        }
        Ok(Some(result))
    }
}
