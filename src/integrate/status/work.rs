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

use std::collections::BTreeSet;

use crate::error::Result;
use crate::git::{Entry, Oid, Upstream};
use crate::integrate::links::{Ambiguity, History, Sides, SuspectedLinks};
use crate::names::Name;
use crate::paths::RepoPath;
use crate::store::{Landing, LandingKind, Teammate};

/// What one teammate's branch holds, in relation to its target.
#[derive(Clone, Debug)]
pub struct Work {
    pub tip: Oid,
    /// The target's tip, or the teammate's base where it has no target.
    pub target: Oid,
    /// The target's upstream, if that has commits which the target lacks.
    pub upstream: Option<Upstream>,
    /// The commits of the branch that the target does not hold, parents first.
    pub unlanded: Vec<Oid>,
    /// Whether the branch has moved from the teammate's base.
    pub has_committed: bool,
    pub context: Context,
    pub suspected: SuspectedLinks,
    /// The files that the teammate has changed. There are none once all of its work has landed.
    pub paths: Vec<RepoPath>,
    /// Whether all of its work is on the upstream, and the target has yet to pull it.
    pub is_on_upstream: bool,
    /// Whether the upstream still has the dropped commits, so that a pull would bring them back.
    pub upstream_has_dropped: bool,
    /// An ambiguity that only arises against the upstream, and so waits for a pull.
    pub ambiguity_on_upstream: Option<Ambiguity>,
}

/// All that a branch stands on and that is not its teammate's own work.
#[derive(Clone, Debug)]
pub struct Context {
    /// The one commit that joins all of it.
    pub commit: Oid,
    /// The commits that were joined, the target's tip first.
    pub parts: Vec<Oid>,
    /// The newest of the branch's commits that are on the upstream, and not on the target.
    pub pulled: Vec<Oid>,
    /// The other teammates whose unlanded work the branch has.
    pub lenders: Vec<Name>,
    /// The tips of the lenders, and of the teammates that it is after.
    pub offered: Vec<Oid>,
    /// The lenders' commits that they have amended or rebased since. A sync takes the new ones in.
    pub outdated: Vec<OutdatedCommit>,
    /// Whether the parts conflict with one another.
    pub has_conflict: bool,
}

/// The newest commit that a branch has from a lender, if the lender has replaced it.
#[derive(Clone, Debug)]
pub struct OutdatedCommit {
    pub lender: Name,
    pub old: Oid,
    pub new: Oid,
}

impl Context {
    pub fn of_target(target: Oid) -> Context {
        Context {
            commit: target,
            parts: vec![target],
            pulled: Vec::new(),
            lenders: Vec::new(),
            offered: Vec::new(),
            outdated: Vec::new(),
            has_conflict: false,
        }
    }

    /// Joins the target with the commits that the branch has from other teammates or `upstream`.
    pub fn of(history: &History, sides: Sides, upstream: Option<&Upstream>) -> Result<Context> {
        let Sides {
            teammate,
            tip,
            target,
        } = sides;
        let repo = history.repo;
        let mut context = Context::of_target(target);
        let held = history.merger.between(&[tip], &[target])?;
        if held.is_empty() {
            return Ok(context);
        }
        let mut sources = Vec::new();
        for (_, theirs) in history.predecessors(teammate)? {
            context.offered.push(theirs);
            sources.push(theirs);
        }
        for (lender, commit) in borrowed(history, teammate, &held)? {
            context.lenders.push(lender.name.clone());
            context.offered.extend(repo.tip(&lender.branch())?);
            sources.push(commit);
            if let Some(new) = history.replacement_of(lender, commit)? {
                context.outdated.push(OutdatedCommit {
                    lender: lender.name.clone(),
                    old: commit,
                    new,
                });
            }
        }
        if let Some(upstream) = upstream {
            // What the target has dropped is not pulled, even if its upstream still has it.
            let dropped = history.dropped_by_target(sides)?;
            for fork in repo.merge_bases(upstream.tip, tip)? {
                let new = history.merger.between(&[fork], &[target])?;
                if !new.is_empty() && !new.iter().any(|commit| dropped.contains(commit)) {
                    context.pulled.push(fork);
                }
            }
        }
        for commit in [context.pulled.clone(), sources].concat() {
            context.add(history, teammate, commit)?;
        }
        Ok(context)
    }

    pub fn add(&mut self, history: &History, teammate: &Teammate, commit: Oid) -> Result<()> {
        if !history.merger.holds(self.commit, commit)? {
            let (joined, merged) = history.merger.join(self.commit, commit, &teammate.lead)?;
            self.commit = joined;
            self.parts.push(commit);
            self.has_conflict |= !merged.conflicts.is_empty();
        }
        Ok(())
    }
}

/// Finds the newest of the `held` commits that other teammates made and still have.
fn borrowed<'a>(
    history: &History<'a>,
    teammate: &Teammate,
    held: &[Oid],
) -> Result<Vec<(&'a Teammate, Oid)>> {
    let mut newest: Vec<(&Teammate, Oid)> = Vec::new();
    for &commit in held.iter().rev() {
        let Some(maker) = history.other_maker(teammate, commit) else {
            continue;
        };
        let mut is_covered = false;
        for (_, later) in newest.iter().filter(|(other, _)| other.id == maker.id) {
            is_covered |= history.merger.holds(*later, commit)?;
        }
        if !is_covered && history.still_has(maker, commit)? {
            newest.push((maker, commit));
        }
    }
    newest.reverse();
    Ok(newest)
}

impl Work {
    /// Works out what the branch at `tip` holds, and which files the teammate has changed.
    pub fn of(history: &History, teammate: &Teammate, tip: Oid) -> Result<Work> {
        history.check_readable(teammate)?;
        let target = history.target_of(teammate)?;
        let upstream = match history.upstream_of(teammate) {
            Some(upstream) if !history.repo.contains(target, upstream.tip)? => Some(upstream),
            _ => None,
        };
        let mut work = Work::against(
            history,
            Sides {
                teammate,
                tip,
                target,
            },
            upstream.clone(),
        )?;

        // A pull request may have been merged, and fetched but not pulled.
        let Some(Upstream { tip: target, .. }) =
            upstream.filter(|upstream| upstream.is_same_branch)
        else {
            return Ok(work);
        };
        let lacking = history
            .merger
            .not_held(&work.suspected.unanswered, &[target])?;
        work.upstream_has_dropped = lacking.is_empty();
        if !work.has_committed || work.unlanded.is_empty() || work.ambiguity().is_some() {
            return Ok(work);
        }
        let against_upstream = Work::against(
            history,
            Sides {
                teammate,
                tip,
                target,
            },
            None,
        )?;
        if against_upstream.ambiguity().is_some() {
            let is_about_a_copy = against_upstream.suspected.unanswered.is_empty();
            if is_about_a_copy {
                work.ambiguity_on_upstream = against_upstream.suspected.ambiguity;
            }
        } else if against_upstream.paths.is_empty() && work.is_to_land() {
            work.paths.clear();
            work.is_on_upstream = true;
        }
        Ok(work)
    }

    fn against(history: &History, sides: Sides, upstream: Option<Upstream>) -> Result<Work> {
        let Sides {
            teammate,
            tip,
            target,
        } = sides;
        let commits = history.repo.commits_only_in(tip, &[target])?;
        let context = Context::of(history, sides, upstream.as_ref())?;
        let mut work = Work {
            tip,
            target,
            upstream,
            unlanded: history.merger.not_held(&commits, &[target])?,
            suspected: history.suspect(sides, context.commit, &context.offered)?,
            has_committed: tip != teammate.base,
            context,
            paths: Vec::new(),
            is_on_upstream: false,
            upstream_has_dropped: false,
            ambiguity_on_upstream: None,
        };
        if work.has_committed && !work.unlanded.is_empty() {
            work.paths = work.find_paths(history, teammate)?;
        }
        Ok(work)
    }

    fn find_paths(&self, history: &History, teammate: &Teammate) -> Result<Vec<RepoPath>> {
        let merger = &history.merger;
        let changed_in = |onto| merger.paths_changed_by_merging(onto, self.tip, &teammate.lead);
        let mut paths: BTreeSet<RepoPath> = changed_in(self.context.commit)?.into_iter().collect();

        // Where two teammates have merged each other, the context holds this one's commits too.
        let mut lent = BTreeSet::new();
        if self.context.commit != self.target {
            // Those count that the branch holds only through a link, as in a squash that was undone.
            let held = merger.between(&[self.tip], &[self.target])?;
            let not_lent = merger.not_held(&held, &[self.context.commit])?;
            for &commit in held.iter().filter(|commit| !not_lent.contains(commit)) {
                if history.has_made(teammate, commit) && history.repo.parents(commit)?.len() == 1 {
                    lent.extend(history.repo.touched_by(commit)?.iter().cloned());
                }
            }
        }
        // Borrowed work may stand on a dropped commit. To leave that out is no change to the target.
        let mut left_out = BTreeSet::new();
        if self.context.commit != self.target {
            for commit in merger.between(&self.suspected.answered, &[self.target])? {
                if self.suspected.dropped.contains(&commit) {
                    left_out.extend(history.repo.touched_by(commit)?.iter().cloned());
                }
            }
        }
        if !lent.is_empty() || !left_out.is_empty() {
            let public = merger.join_all(&self.public_tips(), &teammate.lead)?;
            let added = changed_in(public.unwrap_or(self.target))?;
            paths.retain(|path| !left_out.contains(path) || added.contains(path));
            paths.retain(|path| !lent.contains(path));
            paths.extend(added.into_iter().filter(|path| lent.contains(path)));
        }
        Ok(paths.into_iter().collect())
    }

    /// Takes out of this work the files of `owner` in which `owner` has made the same changes, and
    /// returns those files.
    pub(super) fn leave_copies_to(
        &mut self,
        history: &History,
        teammate: &Teammate,
        owner: &Teammate,
    ) -> Result<Vec<RepoPath>> {
        let Some(mut tip) = history.repo.tip(&owner.branch())? else {
            return Ok(Vec::new());
        };
        // An owner that has only merged this teammate's change has not made it.
        for commit in self
            .unlanded
            .iter()
            .filter(|commit| history.has_made(teammate, **commit))
        {
            while history.repo.contains(tip, *commit)? {
                tip = *history.repo.parents(tip)?.first().unwrap_or(&self.target);
            }
        }
        let policy = history.state.policy(&teammate.target);
        let mut copied = self.paths.clone();
        copied.retain(|path| policy.holder(path).owner() == Some(&owner.name));
        let (both, _) = history.merger.join(self.target, tip, &teammate.lead)?;
        let added = history
            .merger
            .paths_changed_by_merging(both, self.tip, &teammate.lead)?;
        copied.retain(|path| !added.contains(path));
        if !copied.is_empty() {
            self.paths.retain(|path| !copied.contains(path));
            self.context.lenders.push(owner.name.clone());
        }
        Ok(copied)
    }

    /// Tells whether this branch has some unlanded commits of another, and not all of them. Even if
    /// the other has nothing to land, its later commits count, since they take the first ones back.
    pub fn lacks_end_of(&self, history: &History, other: &Work) -> Result<bool> {
        let merger = &history.merger;
        let shared = merger.bases(other.tip, self.tip)?;
        Ok(other.has_committed
            && !shared.contains(&other.tip)
            && !merger.not_held(&shared, &[self.target])?.is_empty())
    }

    /// Lists the tips whose history others have already: the target's, and those that were pulled.
    pub fn public_tips(&self) -> Vec<Oid> {
        [&[self.target], &self.context.pulled[..]].concat()
    }

    /// Lists the unlanded commits but for those that were dropped, parents first.
    pub fn commits_to_land(&self) -> Vec<Oid> {
        let mut commits = self.unlanded.clone();
        commits.retain(|commit| !self.suspected.dropped.contains(commit));
        commits
    }

    /// Returns the ambiguity that stops a landing. A teammate that has not committed has none.
    pub fn ambiguity(&self) -> Option<&Ambiguity> {
        if self.has_committed {
            self.suspected.ambiguity.as_ref()
        } else {
            None
        }
    }

    /// Tells whether a merge would change the target, or might.
    pub fn is_to_land(&self) -> bool {
        let brings_another_branch = !self.context.pulled.is_empty() && !self.is_on_upstream;
        !self.paths.is_empty()
            || brings_another_branch
            || self.ambiguity().is_some()
            || self.ambiguity_on_upstream.is_some()
    }

    /// Describes how the work reached the target or its upstream, if no link says so yet.
    pub fn observed_landing(
        &self,
        history: &History,
        teammate: &Teammate,
    ) -> Result<Option<Landing>> {
        if self.is_to_land() || self.unlanded.is_empty() || !self.has_committed {
            return Ok(None);
        }
        let holder = match &self.upstream {
            Some(upstream) if self.is_on_upstream => upstream.tip,
            _ => self.target,
        };
        // Commits that cancel each other out add nothing, and yet have not landed.
        let fork = history.merger.base(self.target, self.tip, &teammate.lead)?;
        let has_landed = history.repo.tree_of(fork)? != history.repo.tree_of(self.tip)?
            && history
                .merger
                .adds_nothing(holder, self.tip, &teammate.lead)?;
        Ok(has_landed.then(|| Landing::new(teammate, self.tip, holder, LandingKind::Observed)))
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
    pub fn baseline(&self, history: &History, teammate: &Teammate) -> Result<Oid> {
        history
            .merger
            .base(self.context.commit, self.tip, &teammate.lead)
    }
}
