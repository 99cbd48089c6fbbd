//! Gives a teammate what a review of a combined branch has done to its own files.
//!
//! ```text
//! the combined branch   A---W---R    W has the work of api and web, and R changes files of both.
//! api                   A---P---V    V has only what R did to api's files.
//! ```
//!
//! If the reviewer has forced the branch, as to purge a password, the teammate's commits must lose
//! what was taken out too. They would otherwise show it again in its next pull request.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Review;
use crate::error::Result;
use crate::git::Oid;
use crate::integrate::{History, Work};
use crate::store::{CombinedPush, PullRequest, Teammate};

impl History<'_> {
    pub(super) fn review_of_own_files<'p>(
        &self,
        teammate: &Teammate,
        work: &Work,
        pull_request: &'p PullRequest,
        combined: &CombinedPush,
    ) -> Result<Option<Review<'p>>> {
        let (repo, merger) = (self.repo, &self.merger);
        let (theirs, base) = (pull_request.tip(), pull_request.own_tip());
        if !pull_request.is_reviewed() || !repo.has_commit(base)? {
            return Ok(None);
        }
        let unreviewed = [&combined.work[..], &merger.bases(work.target, theirs)?].concat();
        let unreviewed = merger
            .join_all(&unreviewed, &teammate.lead)?
            .unwrap_or(theirs);
        let reviewed = merger.merge_from(unreviewed, combined.own, theirs, &teammate.lead)?;

        let policy = self.state.policy(&teammate.target);
        let mut paths: BTreeSet<_> = repo
            .changed_paths(combined.own, base)?
            .into_iter()
            .collect();
        for path in repo.changed_paths(combined.own, reviewed.tree)? {
            let is_own_file =
                work.paths.contains(&path) || policy.holder(&path).owner() == Some(&teammate.name);
            if is_own_file
                && !reviewed.conflicts.contains(&path)
                && !merger.regenerate.covers(&teammate.lead, &path)
            {
                paths.insert(path);
            }
        }
        let mut versions = BTreeMap::new();
        for path in paths {
            let version = repo.file_entry(reviewed.tree, &path)?;
            versions.insert(path, version);
        }
        let tree = repo.with_entries(base, &versions)?;
        let needs_replay = self.is_forced(pull_request)?;
        let mut review = Review {
            pull_request,
            incoming: base,
            parents: vec![base],
            base,
            taken_out: Vec::new(),
            needs_replay,
        };
        if tree == repo.tree_of(base)? {
            let is_half_done = self.is_half_done(pull_request, work)?;
            return Ok((is_half_done && needs_replay).then_some(review));
        }
        review.incoming = repo.throwaway(tree, &[base])?;
        let offered = self.signatures(&pull_request.tips(), &[pull_request.base])?;
        let kept = self.signatures(&[theirs], &[pull_request.base])?;
        for &commit in &work.unlanded {
            let signature = repo.signature(commit)?;
            if self.has_made(teammate, commit)
                && offered.contains(&signature)
                && !kept.contains(&signature)
            {
                review.taken_out.push(commit);
            }
        }
        Ok(Some(review))
    }

    /// Tells whether a reviewer has ever forced a combined branch. teamtree itself forces such a
    /// branch only before its first review.
    pub fn is_forced(&self, pull_request: &PullRequest) -> Result<bool> {
        let tips = [
            &[pull_request.last_synced_tip],
            &pull_request.unseen_tips[..],
        ]
        .concat();
        let was_forced = pull_request
            .combined
            .as_ref()
            .is_some_and(|combined| combined.was_forced);
        Ok(was_forced
            || !self
                .repo
                .commits_between(&tips, &[pull_request.tip()])?
                .is_empty())
    }
}

impl Review<'_> {
    /// Makes the teammate's commits up to `merged` again, and returns the new tip. Each file that
    /// `review` changes has its final version from the first commit on that touches it.
    pub fn scrub(
        &self,
        history: &History,
        teammate: &Teammate,
        work: &Work,
        review: Oid,
        merged: Oid,
    ) -> Result<Oid> {
        let repo = history.repo;
        let own = self
            .pull_request
            .combined
            .as_ref()
            .map_or(self.base, |combined| combined.own);
        let reviewed = repo.changed_paths(own, review)?;
        let commits = repo.commits_only_in(merged, &work.context.parts)?;
        let mut versions = BTreeMap::new();
        let mut copies: HashMap<Oid, Oid> = HashMap::new();
        for commit in history.merger.not_held(&commits, &[work.context.commit])? {
            for path in repo
                .touched_by(commit)?
                .iter()
                .filter(|path| reviewed.contains(path))
            {
                versions.insert(path.clone(), repo.file_entry(merged, path)?);
            }
            let tree = repo.with_entries(commit, &versions)?;
            let old_parents = repo.parents(commit)?;
            let new_parents: Vec<Oid> = old_parents
                .iter()
                .map(|parent| *copies.get(parent).unwrap_or(parent))
                .collect();
            let copy = match repo.newest_of(&new_parents)?[..] {
                [parent] if repo.tree_of(parent)? == tree => parent,
                _ if new_parents == old_parents && tree == repo.tree_of(commit)? => commit,
                ref parents => repo.copy_commit(teammate.work_tree(), commit, tree, parents)?,
            };
            copies.insert(commit, copy);
        }
        Ok(*copies.get(&merged).unwrap_or(&merged))
    }
}
