//! Makes up the merge base of a branch and its target, from all that both are suspected to hold.

use std::collections::HashSet;

use super::Sides;
use crate::error::Result;
use crate::git::Oid;
use crate::integrate::Merger;

/// A merge base to which more is being added.
pub struct Base<'a> {
    pub merger: &'a Merger<'a>,
    pub sides: Sides<'a>,
    pub commit: Oid,
    /// The newest of the branch's commits that it stands for.
    pub forks: Vec<Oid>,
}

impl<'a> Base<'a> {
    pub fn of(merger: &'a Merger<'a>, sides: Sides<'a>, context: Oid) -> Result<Base<'a>> {
        Ok(Base {
            merger,
            sides,
            commit: merger.base(context, sides.tip, &sides.teammate.lead)?,
            forks: merger.bases(context, sides.tip)?,
        })
    }

    /// Adds the changes of these commits, given parents first, and no others.
    ///
    /// Mostly the commits themselves can be joined. But one may stand on work that is still to
    /// land, and would bring that along. Then its changes are made again without that work.
    pub fn add_commits(&mut self, commits: &[Oid]) -> Result<()> {
        let (merger, repo) = (self.merger, self.merger.repo);
        let mut new = merger.between(commits, &[self.commit])?;
        if new.iter().all(|commit| commits.contains(commit)) {
            let all = [vec![self.commit], repo.newest_of(&new)?].concat();
            self.commit = merger
                .join_all(&all, &self.sides.teammate.lead)?
                .unwrap_or(self.commit);
            return Ok(());
        }
        let mut seen = HashSet::new();
        new.retain(|commit| commits.contains(commit));
        for commit in self.without_replaced(&new)? {
            if let [parent] = repo.parents(commit)?[..]
                && seen.insert(repo.authorship(commit)?)
            {
                self.commit = self.with_change([parent, commit])?;
            }
        }
        Ok(())
    }

    /// Leaves out the commits that later ones hold only through a link, as after an amend. To make
    /// both the old change and the new one would give a conflict. Both lists have parents first.
    fn without_replaced(&self, commits: &[Oid]) -> Result<Vec<Oid>> {
        let (mut kept, mut tips) = (Vec::new(), vec![self.commit]);
        for &commit in commits.iter().rev() {
            if !self.merger.not_held(&[commit], &tips)?.is_empty() {
                tips.push(commit);
                kept.push(commit);
            } else if self.merger.repo.commits_only_in(commit, &tips)?.is_empty() {
                kept.push(commit);
            }
        }
        kept.reverse();
        Ok(kept)
    }

    /// Makes up a child of the base that has the change from one commit to another.
    pub fn with_change(&self, [old, new]: [Oid; 2]) -> Result<Oid> {
        let merged = self
            .merger
            .merge_from(old, self.commit, new, &self.sides.teammate.lead)?;
        self.merger.repo.throwaway(merged.tree, &[self.commit])
    }
}
