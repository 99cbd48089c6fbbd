//! Plans a sync: the merges that bring a teammate's branch up to date.
//!
//! The target comes in first, and then each teammate that it is after, one merge commit each. The
//! answer to an ambiguity is about all of them at once, so they are joined first, and merged as
//! one.
//!
//! ```text
//! main      A---B
//!            \   \
//! tests       T---M---N    M merges the target, and N merges api, which tests is after.
//!                    /
//! api          ...--P
//! ```

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::links::{SuspectedLinks, writes_beside};
use super::replay::restack;
use super::{
    Assumption, Context, History, RepoStatus, Review, Sides, TeammateStatus, Work, gate, regenerate,
};
use crate::error::Result;
use crate::git::{Merged, Oid, ToRegenerate};
use crate::names::Name;
use crate::store::{Landing, LandingKind, Teammate};
use crate::text;

/// A commit that comes into the branch.
#[derive(Clone)]
pub struct SyncSource {
    /// The name of the target or of the teammate.
    pub label: String,
    pub commit: Oid,
    /// The teammate, with its worktree, which may hold commits of submodules.
    pub teammate: Option<(Name, PathBuf)>,
}

/// One merge into the branch.
pub struct SyncStep {
    pub sources: Vec<SyncSource>,
    /// The commit that is merged. For an answer, it is a throwaway that joins the `parts`.
    incoming: Oid,
    parts: Vec<Oid>,
    /// The lines of the commit message that answer for dropped commits.
    trailers: String,
    pub merged: Merged,
}

/// The plan of one teammate's sync.
pub struct SyncPlan<'a> {
    history: &'a History<'a>,
    teammate: &'a Teammate,
    work: &'a Work,
    /// The merges that are clean, in order.
    pub steps: Vec<SyncStep>,
    /// The merge after those, if it is left for the teammate to finish.
    pub conflict: Option<SyncStep>,
    /// The files that both sides have changed, and that are to be made again.
    pub regenerate: ToRegenerate,
    /// The links that the user has confirmed with `--assume landed`.
    pub confirmed: Vec<Landing>,
    /// The review that comes in. The rest then waits for another plan, made from the new branch.
    pub review: Option<Review<'a>>,
    /// A throwaway commit of the branch after the clean merges.
    so_far: Oid,
}

impl SyncStep {
    pub fn label(&self) -> String {
        text::list(self.sources.iter().map(|source| &source.label))
    }

    pub fn message(&self, teammate: &Teammate) -> String {
        format!("Merge {} into {}\n", self.label(), teammate.branch())
    }

    /// Returns the commit that is to be the merge's second parent, and makes it if need be.
    pub fn other_parent(&self, history: &History, teammate: &Teammate) -> Result<Oid> {
        if self.parts == [self.incoming] && self.trailers.is_empty() {
            return Ok(self.incoming);
        }
        let tree = history.repo.tree_of(self.incoming)?;
        let message = format!("Take {} as it is now\n\n{}", self.label(), self.trailers);
        history
            .repo
            .commit(teammate.work_tree(), tree, &self.parts, &message)
    }
}

impl<'a> SyncPlan<'a> {
    fn new(
        repo_status: &'a RepoStatus,
        teammate_status: &'a TeammateStatus,
    ) -> Result<SyncPlan<'a>> {
        let work = teammate_status.work()?;
        Ok(SyncPlan {
            history: &repo_status.history,
            teammate: teammate_status.teammate(),
            work,
            steps: Vec::new(),
            conflict: None,
            regenerate: ToRegenerate::default(),
            confirmed: Vec::new(),
            review: None,
            so_far: work.tip,
        })
    }

    /// Plans how a review comes in, if the teammate lacks one.
    pub fn review(
        repo_status: &'a RepoStatus,
        teammate_status: &'a TeammateStatus,
        assumption: Option<Assumption>,
    ) -> Result<Option<SyncPlan<'a>>> {
        let mut plan = SyncPlan::new(repo_status, teammate_status)?;
        let SyncPlan {
            history,
            teammate,
            work,
            ..
        } = plan;
        let Some(mut review) = history.reviews(teammate, work)?.into_iter().next() else {
            return Ok(None);
        };
        if assumption == Some(Assumption::New)
            && work.ambiguity().is_none()
            && review.pull_request.combined.is_none()
        {
            review.keep_all(history, teammate, work)?;
        }
        let source = SyncSource {
            label: format!("the review of {}", review.pull_request.place.branch),
            commit: review.incoming,
            teammate: None,
        };
        plan.merge(
            review.base,
            review.incoming,
            vec![source],
            review.parents.clone(),
            String::new(),
        )?;
        plan.review = Some(review);
        Ok(Some(plan))
    }

    /// Plans the sync. `other` is one more teammate to merge, besides those that this one is after.
    pub fn plan(
        repo_status: &'a RepoStatus,
        teammate_status: &'a TeammateStatus,
        other: Option<&Teammate>,
        assumption: Option<Assumption>,
    ) -> Result<SyncPlan<'a>> {
        let mut plan = SyncPlan::new(repo_status, teammate_status)?;
        let SyncPlan { teammate, work, .. } = plan;
        let mut sources = sources(repo_status, teammate_status, other)?;
        match (&work.suspected.ambiguity, assumption) {
            (Some(ambiguity), None) => return Err(gate::question(teammate, work, ambiguity)),
            (Some(_), Some(assumption)) => plan.answer(&mut sources, assumption)?,
            // Both assumptions give the same result, and the merge is to say that the dropped
            // commits are dealt with.
            (None, _) if !work.suspected.unanswered.is_empty() => {
                plan.answer(&mut sources, Assumption::New)?;
            }
            (None, _) => {}
        }
        // A teammate that this one is after may have changed its own lines, and landed that by hand.
        // Those then conflict with the target, unless that teammate comes in first.
        let may_reorder = plan.steps.is_empty() && plan.conflict.is_none() && sources.len() > 1;
        plan.merge_each(sources.clone())?;
        if plan.conflict.is_some() && may_reorder {
            sources.rotate_left(1);
            let mut target_last = SyncPlan::new(repo_status, teammate_status)?;
            target_last.merge_each(sources)?;
            if target_last.conflict.is_none() {
                return Ok(target_last);
            }
        }
        Ok(plan)
    }

    /// Merges one source after the other, up to the first conflict.
    fn merge_each(&mut self, sources: Vec<SyncSource>) -> Result<()> {
        let merger = &self.history.merger;
        for source in sources {
            if self.conflict.is_none() && !merger.holds(self.so_far, source.commit)? {
                let base = merger.base(source.commit, self.so_far, &self.teammate.lead)?;
                let parts = vec![source.commit];
                self.merge(base, source.commit, vec![source], parts, String::new())?;
            }
        }
        Ok(())
    }

    /// Merges the whole context under one assumption, and takes what the context holds out of the
    /// `sources`.
    fn answer(&mut self, sources: &mut Vec<SyncSource>, assumption: Assumption) -> Result<()> {
        let SyncPlan {
            history,
            teammate,
            work,
            ..
        } = *self;
        let Work { tip, target, .. } = *work;
        let mut context = work.context.clone();
        let mut suspected = work.suspected.clone();
        // A context with conflict markers may be no side of a merge, so the target comes in alone.
        // It does so too if the context has the very commit that the answer is about.
        if context.has_conflict || suspected.is_against_target_alone {
            suspected = history.suspect(
                Sides {
                    teammate,
                    tip,
                    target,
                },
                target,
                &context.offered,
            )?;
            context = Context::of_target(target);
        }
        let base = match suspected.base {
            Some(base) if assumption == Assumption::Landed => base,
            _ => history.merger.base(context.commit, tip, &teammate.lead)?,
        };
        let commits: Vec<Oid> = sources.iter().map(|source| source.commit).collect();
        let later = history.merger.not_held(&commits, &[context.commit])?;
        let in_context = sources
            .extract_if(.., |source| !later.contains(&source.commit))
            .collect();
        let in_branch = suspected
            .unanswered
            .iter()
            .filter(|commit| work.unlanded.contains(commit));
        context.parts.extend(in_branch);
        self.merge(
            base,
            context.commit,
            in_context,
            context.parts,
            suspected.trailers(),
        )?;

        // A merge that is left with a conflict may be called off, and its answer with it.
        if assumption == Assumption::Landed && self.conflict.is_none() {
            let confirmed = suspected.copies.iter();
            let confirmed = confirmed
                .map(|copy| Landing::new(teammate, copy.held, copy.holder, LandingKind::Assumed));
            self.confirmed = confirmed.collect();
        }
        Ok(())
    }

    fn merge(
        &mut self,
        base: Oid,
        incoming: Oid,
        sources: Vec<SyncSource>,
        parts: Vec<Oid>,
        trailers: String,
    ) -> Result<()> {
        let SyncPlan {
            history, teammate, ..
        } = *self;
        let History { repo, merger, .. } = history;
        // The incoming side goes first, so that its attributes decide as they will at the landing.
        let merged = merger.merge_from(base, incoming, self.so_far, &teammate.lead)?;
        self.regenerate.add(&merged.to_regenerate);
        let mut step = SyncStep {
            sources,
            incoming,
            parts,
            trailers,
            merged,
        };
        if step.merged.conflicts.is_empty() {
            self.so_far = repo.throwaway(step.merged.tree, &[self.so_far, incoming])?;
            self.steps.push(step);
            return Ok(());
        }
        let mut versions = BTreeMap::new();
        // Nobody checks the versions after this, so a lock file that has lost one stays a conflict.
        let ToRegenerate(stale_files) = &step.merged.to_regenerate;
        for (path, merges) in stale_files {
            let version = repo.file_entry(step.merged.tree, path)?;
            if regenerate::lost_versions(repo, path, merges, version)?.is_empty() {
                versions.insert(path.clone(), version);
            }
        }
        // Whoever resolves a conflict expects their own side to come first.
        let trees = [
            repo.tree_of(base)?,
            repo.tree_of(self.so_far)?,
            repo.tree_of(incoming)?,
        ];
        step.merged = repo.merge(trees, &teammate.lead)?;
        step.merged.resolve(repo, &versions)?;
        let label = step.label();
        step.merged
            .name_sides(repo, [teammate.name.as_str(), &label])?;
        self.conflict = Some(step);
        Ok(())
    }

    /// Lists all that comes in, whether it merges cleanly or not.
    pub fn sources(&self) -> impl Iterator<Item = &SyncSource> {
        let steps = self.steps.iter().chain(&self.conflict);
        steps.flat_map(|step| &step.sources)
    }

    /// Makes the commits of the clean merges, and returns the last.
    pub fn commit(&self) -> Result<Oid> {
        let repo = self.history.repo;
        let mut tip = self.work.tip;
        for step in &self.steps {
            let other = step.other_parent(self.history, self.teammate)?;
            let tree = step.merged.tree;
            tip = if repo.contains(other, tip)? && repo.tree_of(other)? == tree {
                other
            } else {
                repo.commit(
                    self.teammate.work_tree(),
                    tree,
                    &[tip, other],
                    &step.message(self.teammate),
                )?
            };
        }
        Ok(tip)
    }
}

/// Makes a branch again without the commits below it that were squashed, replaced or dropped.
///
/// In a pull request they would show, and land a second time. And a merge that leaves a dropped
/// commit out would act as its revert, should the commit ever return to the target.
///
/// `tip` is the branch after its merges. There is no result if it has no such commit, unless the
/// branch is to be made again `in_any_case`.
pub fn rebuild(
    repo_status: &RepoStatus,
    teammate_status: &TeammateStatus,
    tip: Oid,
    in_any_case: bool,
) -> Result<Option<Oid>> {
    let history = &repo_status.history;
    let repo = history.repo;
    let teammate = teammate_status.teammate();
    let work = teammate_status.work()?;
    let bases = bases_of(repo_status, teammate_status)?;
    // The dropped commit would stay all the same, and the merge that answers for it would go.
    if dropped_below(history, work, &bases)?.is_some() {
        return Ok(None);
    }
    let own = match own_commits_if_stale(history, &work.suspected, tip, &bases)? {
        Some(own) => own,
        None if in_any_case => repo.commits_only_in(tip, &bases)?,
        None => return Ok(None),
    };
    let own = if work.suspected.has_dropped_changes {
        &[]
    } else {
        &own[..]
    };
    let message = format!("Work of {}", teammate.name);
    restack(
        &history.merger,
        teammate,
        &bases,
        own,
        repo.tree_of(tip)?,
        &message,
    )
    .map(Some)
}

/// Finds a dropped commit that the branch has below the borrowed work among its `bases`.
pub fn dropped_below(history: &History, work: &Work, bases: &[Oid]) -> Result<Option<Oid>> {
    let mut dropped = work.suspected.dropped.clone();
    if work.context.lenders.is_empty() || dropped.is_empty() {
        return Ok(None);
    }
    let borrowed = history.repo.commits_between(bases, &[work.target])?;
    dropped.retain(|commit| borrowed.contains(commit));
    Ok(dropped.first().copied())
}

/// Lists the branch's own commits, if it also has some that `bases` hold as copies or have dropped.
pub fn own_commits_if_stale(
    history: &History,
    suspected: &SuspectedLinks,
    tip: Oid,
    bases: &[Oid],
) -> Result<Option<Vec<Oid>>> {
    let all = history.repo.commits_only_in(tip, bases)?;
    let mut own = history.merger.not_held(&all, bases)?;
    own.retain(|commit| !suspected.dropped.contains(commit));
    Ok((own.len() < all.len() || suspected.has_dropped_changes).then_some(own))
}

/// Lists the commits that a branch rightly stands on, the target's tip first.
pub fn bases_of(repo_status: &RepoStatus, teammate_status: &TeammateStatus) -> Result<Vec<Oid>> {
    let history = &repo_status.history;
    let work = teammate_status.work()?;
    let mut bases = work.context.parts.clone();
    for outdated in &work.context.outdated {
        if let Some(base) = bases.iter_mut().find(|base| **base == outdated.old) {
            *base = outdated.new;
        }
    }
    for (predecessor, theirs) in history.predecessors(teammate_status.teammate())? {
        bases.retain(|base| *base != theirs || *base == work.target);
        if repo_status
            .find(&predecessor.name)
            .is_some_and(TeammateStatus::has_commits_to_land)
        {
            bases.push(theirs);
        }
    }
    Ok(bases)
}

/// Lists the target, and then each teammate to build on whose work is not on it. Last come the
/// replacements of commits that the branch has merged by hand.
fn sources(
    repo_status: &RepoStatus,
    teammate_status: &TeammateStatus,
    other: Option<&Teammate>,
) -> Result<Vec<SyncSource>> {
    let repo = repo_status.history.repo;
    let teammate = repo_status.state.get(teammate_status.name())?;
    let source = |label: String, commit: Oid| SyncSource {
        label,
        commit,
        teammate: None,
    };
    let mut sources = Vec::new();
    if let Some(target) = &teammate.target
        && let Some(tip) = repo.tip(target)?
    {
        sources.push(source(target.to_string(), tip));
    }
    let mut wanted = repo_status.state.before(teammate)?;
    wanted.extend(other);
    for predecessor in repo_status.select(&repo_status.state.with_predecessors(&wanted)?) {
        if !writes_beside(predecessor.teammate(), teammate) {
            continue;
        }
        let theirs = predecessor.work()?;
        // A merge of its branch would settle its ambiguity by chance, in this teammate's files.
        if let Some(ambiguity) = theirs.ambiguity() {
            return Err(gate::question(predecessor.teammate(), theirs, ambiguity));
        }
        let has_work_to_merge = theirs.is_to_land()
            || theirs.is_on_upstream
            || teammate_status
                .work()?
                .lacks_end_of(&repo_status.history, theirs)?;
        // Its tip is read anew, since this same command may have synced it a moment ago.
        if has_work_to_merge && let Some(tip) = repo.tip(&predecessor.teammate().branch())? {
            sources.push(SyncSource {
                teammate: Some((
                    predecessor.name().clone(),
                    predecessor.teammate().path.to_path_buf(),
                )),
                ..source(predecessor.name().to_string(), tip)
            });
        }
    }
    for outdated in &teammate_status.work()?.context.outdated {
        let lender = repo_status.state.get(&outdated.lender)?;
        sources.push(SyncSource {
            teammate: Some((lender.name.clone(), lender.path.to_path_buf())),
            ..source(lender.name.to_string(), outdated.new)
        });
    }
    Ok(sources)
}
