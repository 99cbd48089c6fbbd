//! A teammate's own changes: what its branch adds to everything that is not its own.
//!
//! A diff against a merge base fails once the branch has merged both the target and another
//! teammate. So all of that is joined into one commit, the *context*, and the branch is merged
//! into it. What the merge changes is the teammate's work.
//!
//! ```text
//! main      A---B
//!            \   \
//! api         P---X      X is the context, a throwaway commit.
//!              \
//! tests         T        The work of tests is what a merge of T changes in X.
//! ```

use super::History;
use super::comparison::{self, Comparison, Doubt};
use crate::error::Result;
use crate::git::{Entry, Oid, Upstream};
use crate::names::Name;
use crate::paths::RepoPath;
use crate::store::{Landing, Teammate};

/// What one teammate's branch holds, in relation to its target.
#[derive(Clone, Debug)]
pub struct Work {
    pub tip: Oid,
    /// The target's tip, or the teammate's base where it has no target.
    pub target: Oid,
    /// The target's upstream, if that has commits which the target lacks.
    pub upstream: Option<Upstream>,
    /// The commits of the branch that have not landed, parents first.
    pub unlanded: Vec<Oid>,
    /// The unlanded commits that their source has dropped.
    pub withdrawn: Vec<Oid>,
    /// The newest of the unlanded commits that are on the upstream.
    pub pulled: Vec<Oid>,
    /// The other teammates whose commits are among the unlanded ones.
    pub lenders: Vec<Name>,
    /// The target, joined with the pulled commits and with other teammates' work.
    pub context: Oid,
    /// A teammate whose work conflicts with the rest of the context, if there is one.
    pub conflict_in_context: Option<Name>,
    /// The files that the teammate has changed. There are none once all of its work has landed.
    pub paths: Vec<RepoPath>,
    /// Whether all of its work is on the upstream, and the target has yet to pull it.
    pub is_on_upstream: bool,
    /// A doubt that only arises against the upstream, and so waits for a pull.
    pub doubt_on_upstream: Option<Doubt>,
    pub(super) comparison: Comparison,
}

impl Work {
    /// Describes a branch that has nothing which `target` lacks.
    pub fn none(tip: Oid, target: Oid) -> Work {
        Work {
            tip,
            target,
            upstream: None,
            unlanded: Vec::new(),
            withdrawn: Vec::new(),
            pulled: Vec::new(),
            lenders: Vec::new(),
            context: target,
            conflict_in_context: None,
            paths: Vec::new(),
            is_on_upstream: false,
            doubt_on_upstream: None,
            comparison: Comparison::default(),
        }
    }

    /// Sorts the branch's commits and builds the context, but merges nothing into that.
    pub fn without_paths<'a>(history: &History<'a>, mate: &'a Teammate, tip: Oid) -> Result<Work> {
        let repo = history.repo;
        let Some(branch) = &mate.target else {
            return Work::against(history, mate, tip, mate.base, None);
        };
        let target = repo.tip(branch)?.unwrap_or(mate.base);
        Work::against(history, mate, tip, target, repo.upstream(branch))
    }

    pub(super) fn against<'a>(
        history: &History<'a>,
        mate: &'a Teammate,
        tip: Oid,
        target: Oid,
        upstream: Option<Upstream>,
    ) -> Result<Work> {
        let repo = history.repo;
        let mut work = Work::none(tip, target);
        work.unlanded = history.unlanded(mate, tip, target)?;
        if let Some(upstream) = &upstream
            && !repo.contains(target, upstream.tip)?
        {
            work.upstream = Some(upstream.clone());
        }
        if work.unlanded.is_empty() {
            return Ok(work);
        }

        history.find_coincidences(mate, &work.unlanded)?;
        let borrowed = history.borrowed(mate, &work.unlanded)?;
        work.lenders = borrowed
            .iter()
            .map(|(lender, _)| lender.name.clone())
            .collect();
        let sources = [history.predecessors(mate)?, borrowed].concat();
        let offered: Vec<Oid> = sources.iter().map(|(_, tip)| *tip).collect();
        work.withdrawn =
            history.withdrawn(mate, &work.unlanded, target, upstream.as_ref(), &offered)?;

        if let Some(upstream) = &work.upstream {
            for fork in repo.merge_bases(upstream.tip, tip)? {
                let new = repo.commits_only_in(fork, &[target])?;
                if !new.is_empty() && !new.iter().any(|commit| work.withdrawn.contains(commit)) {
                    work.pulled.push(fork);
                    work.context = history.merger.join(work.context, fork, &mate.lead)?.0;
                }
            }
        }
        for (source, commit) in sources {
            if !repo.contains(work.context, commit)? {
                let (joined, merged) = history.merger.join(work.context, commit, &mate.lead)?;
                work.context = joined;
                if !merged.conflicts.is_empty() {
                    work.conflict_in_context = Some(source.name.clone());
                }
            }
        }
        Ok(work)
    }

    /// Lists the tips whose history others have already: the target's, and those that were pulled.
    pub(super) fn public_tips(&self) -> Vec<Oid> {
        [&[self.target], &self.pulled[..]].concat()
    }

    pub fn doubt(&self) -> Option<&Doubt> {
        self.comparison.doubt.as_ref()
    }

    /// Tells whether a merge would change the target, or might.
    pub fn is_to_land(&self) -> bool {
        let brings_another_branch = !self.pulled.is_empty() && !self.is_on_upstream;
        !self.paths.is_empty()
            || brings_another_branch
            || self.doubt().is_some()
            || self.doubt_on_upstream.is_some()
    }

    /// Tells whether all of the work reached the target through a squash or cherry-pick by hand.
    pub fn has_landed_by_hand(&self) -> bool {
        self.comparison.landed_in.is_some() && !self.is_on_upstream
    }

    /// Tells whether commits on the branch hold copies of changes that the target has dropped.
    pub fn has_dropped_copies(&self) -> bool {
        !self.comparison.dropped_copies.is_empty()
    }

    /// Tells whether the branch holds withdrawn commits about which no sync has decided yet.
    pub fn has_undecided_withdrawn(&self) -> bool {
        self.comparison.has_undecided_withdrawn
    }

    /// Writes the lines with which a sync records that it has dealt with all that was dropped.
    pub fn decision_trailers(&self, history: &History) -> Result<String> {
        let withdrawn = history.newest_of(&self.withdrawn)?;
        Ok(comparison::trailers(
            &[withdrawn, self.comparison.dropped_copies.clone()].concat(),
        ))
    }

    /// Describes how the work reached the target without teamtree, if git's history does not say.
    pub fn observed_landing(&self, mate: &Teammate) -> Option<Landing> {
        if self.is_to_land() || self.unlanded.is_empty() || self.tip == mate.base {
            return None;
        }
        let proof = self.comparison.landed_in?;
        Some(Landing::observed(mate, self.tip, proof))
    }

    /// Finds the version of a file from before the teammate changed it.
    ///
    /// The baseline has that version, unless another teammate has merged the change from this one.
    pub fn version_before(
        &self,
        history: &History,
        baseline: Oid,
        path: &RepoPath,
    ) -> Result<Option<Entry>> {
        let repo = history.repo;
        let version = repo.file_entry(baseline, path)?;
        if version != repo.file_entry(self.tip, path)? {
            return Ok(version);
        }
        let fork = history.merger.bases(self.target, self.tip)?;
        repo.file_entry(fork.first().copied().unwrap_or(baseline), path)
    }

    /// Finds a commit whose version of a file adds nothing: the one to go back to.
    pub fn baseline(&self, history: &History, mate: &Teammate) -> Result<Oid> {
        let bases = history.merger.bases(self.context, self.tip)?;
        Ok(history
            .merger
            .join_all(&bases, &mate.lead)?
            .unwrap_or(self.context))
    }
}
