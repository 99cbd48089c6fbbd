//! Plans a sync: the merges that bring a teammate's branch up to date.
//!
//! The target comes in first, and then each teammate that it is after, one merge commit each. The
//! answer to a doubt is different. It is about all of them at once, so it makes a single commit.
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

use super::gate::doubt_problem;
use super::replay::replay;
use super::{Assessment, History, Reading, Survey, Work, review};
use crate::error::{Error, Result};
use crate::git::{Merged, Oid, Repo};
use crate::ownership::Mode;
use crate::paths::RepoPath;
use crate::problem::{Merge, Shipping};
use crate::store::Teammate;

/// A commit that comes into the branch.
#[derive(Clone)]
pub struct Source {
    /// The name of the target or of the teammate.
    pub label: String,
    pub commit: Oid,
    /// The teammate's worktree, which may hold commits of submodules.
    pub worktree: Option<PathBuf>,
    /// Whether it is a reviewer's commit, which becomes a part of the teammate's own work.
    pub is_review: bool,
    /// The branch's tree once this source is in.
    pub tree: Oid,
}

/// A merge that is left for the teammate to finish.
pub struct Conflict {
    pub sources: Vec<Source>,
    pub merged: Merged,
    pub message: String,
}

/// The plan of one teammate's sync.
#[derive(Default)]
pub struct CatchUp {
    /// The sources that merge cleanly, in order.
    pub merged: Vec<Source>,
    pub conflict: Option<Conflict>,
    /// The files that both sides have changed, and that are to be made again.
    pub regenerate: Vec<RepoPath>,
    /// Whether all sources come in with one commit.
    is_one_commit: bool,
    /// The lines that the first new commit has below its subject.
    trailers: String,
}

impl CatchUp {
    /// Plans the sync. `other` is one more teammate to merge, besides those that this one is after.
    pub fn plan(
        survey: &Survey,
        assessment: &Assessment,
        other: Option<&Teammate>,
        reading: Option<Reading>,
    ) -> Result<CatchUp> {
        let history = &survey.history;
        let mate = assessment.mate();
        let work = assessment.work()?;
        let sources = sources(survey, assessment, other)?;
        let mut plan = CatchUp {
            trailers: work.decision_trailers(history)?,
            ..CatchUp::default()
        };
        match (work.doubt(), reading) {
            (Some(doubt), Some(reading)) => {
                if let Some(source) = &work.conflict_in_context {
                    return Err(Merge::SourceConflicts {
                        name: &mate.name,
                        source,
                    }
                    .into());
                }
                let mut sources = sources;
                sources.retain(|source| {
                    history.repo.contains(work.context, source.commit) == Ok(true)
                });
                plan.merge_at_once(mate, sources, doubt.merge(history, mate, work, reading)?);
            }
            (Some(_), None) => {
                let names = vec![&mate.name];
                let no_target = || Merge::NoTarget { names }.into();
                return Err(doubt_problem(mate, work).unwrap_or_else(no_target));
            }
            (None, _) => plan.merge_in_turn(survey, mate, work, sources, reading)?,
        }
        plan.regenerate.sort();
        plan.regenerate.dedup();
        Ok(plan)
    }

    fn merge_at_once(&mut self, mate: &Teammate, mut sources: Vec<Source>, merged: Merged) {
        self.is_one_commit = true;
        for source in &mut sources {
            source.tree = merged.tree;
        }
        self.regenerate = merged.to_regenerate.clone();
        if merged.conflicts.is_empty() {
            self.merged = sources;
        } else {
            let message = self.message(mate, &sources[0]);
            self.conflict = Some(Conflict {
                sources,
                merged,
                message,
            });
        }
    }

    fn merge_in_turn(
        &mut self,
        survey: &Survey,
        mate: &Teammate,
        work: &Work,
        sources: Vec<Source>,
        reading: Option<Reading>,
    ) -> Result<()> {
        let repo = survey.history.repo;
        let merger = &survey.history.merger;
        let mut tip = work.tip;
        for mut source in sources {
            if merger.holds(tip, source.commit)? {
                continue;
            }
            let mut incoming = source.commit;
            let mut own = tip;
            if source.is_review {
                [own, incoming] = sides_of_review(&survey.history, mate, [own, incoming], reading)?;
            }
            if work.has_landed_by_hand() && source.commit == work.target {
                incoming = repo.graft(incoming, &[work.tip])?;
            }
            // The incoming side goes first, so that its attributes decide as they will at the
            // merge.
            let merged = merger.merge(incoming, own, &mate.lead)?;
            self.regenerate.extend(merged.to_regenerate.iter().cloned());
            if !merged.conflicts.is_empty() {
                let mut to_resolve = merger.merge(own, incoming, &mate.lead)?;
                let mut versions = BTreeMap::new();
                for path in merged.to_regenerate {
                    let version = repo.file_entry(incoming, &path)?;
                    versions.insert(path, version);
                }
                to_resolve.resolve_for_regeneration(repo, &versions)?;
                self.conflict = Some(Conflict {
                    merged: to_resolve,
                    message: self.message(mate, &source),
                    sources: vec![source],
                });
                break;
            }
            tip = repo.throwaway(merged.tree, &[tip, source.commit])?;
            source.tree = merged.tree;
            self.merged.push(source);
        }
        Ok(())
    }

    fn message(&self, mate: &Teammate, source: &Source) -> String {
        let subject = format!("Merge {} into {}\n", source.label, mate.branch());
        let is_first = self
            .merged
            .first()
            .is_none_or(|first| first.commit == source.commit);
        if is_first && !self.trailers.is_empty() {
            format!("{subject}\n{}", self.trailers)
        } else {
            subject
        }
    }

    /// Lists all that comes in, whether it merges cleanly or not.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        let conflicting = self.conflict.iter().flat_map(|conflict| &conflict.sources);
        self.merged.iter().chain(conflicting)
    }

    /// Rebuilds a branch without the commits that were squashed or dropped below it.
    ///
    /// In a pull request they would show, and land a second time. And a merge that leaves a dropped
    /// commit out would act as its revert, should the commit ever return to the target.
    ///
    /// `tip` is the branch after its merges. It returns the new tip, if there is any such commit.
    pub fn restack(survey: &Survey, assessment: &Assessment, tip: Oid) -> Result<Option<Oid>> {
        let history = &survey.history;
        let repo = history.repo;
        let mate = survey.state.get(assessment.name())?;
        let work = assessment.work()?;
        let bases = bases_of(survey, assessment)?;
        let Some(own) = review::own_commits_if_stale(history, mate, work, tip, &bases)? else {
            return Ok(None);
        };
        let mut onto = work.target;
        for base in bases {
            if repo.contains(base, onto)? {
                onto = base;
            } else if !history.merger.holds(onto, base)? {
                let tree = history.merger.merge(onto, base, &mate.lead)?.tree;
                onto = repo.commit(
                    mate.work_tree(),
                    tree,
                    &[base, onto],
                    &format!("Merge into {}\n", mate.branch()),
                )?;
            }
        }
        let tree = repo.tree_of(tip)?;
        match replay(&history.merger, &mate.path, &own, onto, tree)? {
            Some(line) => Ok(Some(line)),
            None => repo
                .copy_commit(mate.work_tree(), tip, tree, &[onto])
                .map(Some),
        }
    }

    /// Makes the commits of the clean merges on top of `tip`, and returns the last.
    pub fn commit(&self, repo: &Repo, mate: &Teammate, mut tip: Oid) -> Result<Oid> {
        if self.is_one_commit
            && let Some(first) = self.merged.first()
        {
            let mut parents = vec![tip];
            for source in &self.merged {
                if !repo.contains(tip, source.commit)? {
                    parents.push(source.commit);
                }
            }
            return repo.commit(
                mate.work_tree(),
                first.tree,
                &parents,
                &self.message(mate, first),
            );
        }
        for source in &self.merged {
            let is_all_of_it = !source.is_review || repo.tree_of(source.commit)? == source.tree;
            tip = if is_all_of_it && repo.contains(source.commit, tip)? {
                source.commit
            } else {
                repo.commit(
                    mate.work_tree(),
                    source.tree,
                    &[tip, source.commit],
                    &self.message(mate, source),
                )?
            };
        }
        Ok(tip)
    }
}

/// Lists the commits that a branch rightly stands on, the target's tip first.
pub fn bases_of(survey: &Survey, assessment: &Assessment) -> Result<Vec<Oid>> {
    let history = &survey.history;
    let mate = survey.state.get(assessment.name())?;
    let work = assessment.work()?;
    let mut bases = vec![work.target];
    for (first, theirs) in history.predecessors(mate)? {
        if survey
            .find(&first.name)
            .is_some_and(Assessment::has_commits_to_land)
        {
            bases.push(theirs);
        }
    }
    bases.extend(&work.pulled);
    for (lender, commit) in history.borrowed(mate, &work.unlanded)? {
        // A lender that is a base already may have been rebuilt, and the old commit is then stale.
        let tip = history.repo.tip(&lender.branch())?;
        if !tip.is_some_and(|tip| bases.contains(&tip)) {
            bases.push(commit);
        }
    }
    Ok(bases)
}

/// Returns the teammate's tip and the reviewer's as they must enter their merge.
///
/// Either side may have amended what was pushed, and only a merge from that push shows it. But a
/// reviewer whose clone was out of date forces work off the branch in just the same way. So where
/// that would cost the teammate something, the user decides.
fn sides_of_review(
    history: &History,
    mate: &Teammate,
    [own, theirs]: [Oid; 2],
    reading: Option<Reading>,
) -> Result<[Oid; 2]> {
    let repo = history.repo;
    let Some(review) = review::last_push(repo, mate) else {
        return Ok([own, theirs]);
    };
    let own = repo.graft(own, &[review.pushed])?;
    let from_push = repo.graft(theirs, &[review.pushed])?;
    let has_all = review::keeps_push(history, mate, theirs)?;
    match reading {
        _ if has_all => Ok([own, from_push]),
        Some(Reading::Landed) => Ok([own, from_push]),
        Some(Reading::New) => Ok([own, theirs]),
        None => {
            let plain = history.merger.merge(theirs, own, &mate.lead)?;
            let amended = history.merger.merge(from_push, own, &mate.lead)?;
            let paths = repo.changed_paths(plain.tree, amended.tree)?;
            if paths.is_empty() {
                return Ok([own, from_push]);
            }
            let name = &mate.name;
            Err(Shipping::ReviewLacksWork { name, paths }.into())
        }
    }
}

/// Lists a reviewer's commits, the target, and then each teammate to build on whose work is not on
/// it.
fn sources(
    survey: &Survey,
    assessment: &Assessment,
    other: Option<&Teammate>,
) -> Result<Vec<Source>> {
    let repo = survey.history.repo;
    let mate = survey.state.get(assessment.name())?;
    let source = |label: String, commit: Oid, worktree| {
        Ok::<_, Error>(Source {
            label,
            commit,
            worktree,
            is_review: false,
            tree: repo.tree_of(commit)?,
        })
    };
    let mut sources = Vec::new();
    if let Some(tip) = review::reviewers_tip(repo, mate)?
        && !review::has_landed_whole(&survey.history, mate, tip)?
    {
        sources.push(Source {
            is_review: true,
            ..source(format!("the review of {}", mate.branch()), tip, None)?
        });
    }
    if let Some(target) = &mate.target
        && let Some(tip) = repo.tip(target)?
    {
        sources.push(source(target.to_string(), tip, None)?);
    }
    let mut wanted = survey.state.before(mate)?;
    wanted.extend(other);
    for first in survey.select(&survey.state.with_predecessors(&wanted)?) {
        let is_beside = first.mode() == Mode::Write && first.mate().target == mate.target;
        if !is_beside {
            continue;
        }
        let theirs = first.work()?;
        let has_news = theirs.is_to_land()
            || theirs.is_on_upstream
            || has_taken_back(survey, first, assessment)?;
        // Its tip is read anew, since this same command may have synced it a moment ago.
        if has_news && let Some(tip) = repo.tip(&first.mate().branch())? {
            sources.push(source(
                first.name().to_string(),
                tip,
                Some(first.mate().path.to_path_buf()),
            )?);
        }
    }
    Ok(sources)
}

/// Tells whether a teammate with nothing to land has unlanded commits that this one holds in part.
pub fn has_taken_back(
    survey: &Survey,
    first: &Assessment,
    assessment: &Assessment,
) -> Result<bool> {
    let theirs = first.work()?;
    let ours = assessment.work()?;
    let shares = theirs
        .unlanded
        .iter()
        .any(|commit| ours.unlanded.contains(commit));
    Ok(shares
        && theirs.tip != first.mate().base
        && !survey.history.repo.contains(ours.tip, theirs.tip)?)
}
