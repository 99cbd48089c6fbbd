//! Merges teammates into one target, one after the other, without moving it.
//!
//! Two teammates may each merge cleanly with the target, and still conflict with each other. So
//! each is merged into the result of those before it.
//!
//! ```text
//! main      A---X---Y    X and Y are throwaway commits, one for each step.
//!              /   /
//! api     ...-P   /      A conflict at Y is between web and api,
//! web     ...----W       unless W conflicts with A as well.
//! ```

use std::collections::BTreeSet;

use crate::checkout::submodules;
use crate::error::{Error, Result};
use crate::git::{Location, Oid, ToRegenerate};
use crate::integrate::regenerate::Regeneration;
use crate::integrate::{RepoStatus, TeammateStatus, case_collisions};
use crate::names::{Branch, Name};
use crate::paths::RepoPath;
use crate::problem::{CheckoutProblem, MergeProblem, TrialProblem};
use crate::store::Teammate;
use crate::team::Repository;
use crate::trial::TrialSetting;

/// The way of one target from its tip to the merged result.
pub struct Route {
    pub target: Branch,
    pub from: Oid,
    pub steps: Vec<LandingStep>,
    /// A throwaway commit with the merged tree.
    pub merged: Oid,
    /// The files that are still to be made again on that tree.
    pub regenerate: ToRegenerate,
    /// The number of files that change.
    pub files: usize,
}

/// One teammate's part of a route.
pub struct LandingStep {
    pub teammate: Teammate,
    pub tip: Oid,
    /// The upstream's commits that come in first.
    pub pulled: Vec<PulledCommit>,
    /// Teammates that it builds on and that have nothing to land, with their tips. They may have
    /// taken back what it got from them.
    pub idle: Vec<(Teammate, Oid)>,
    /// The target's tree with this teammate's work and that of all before it.
    pub tree: Oid,
    /// The files that this teammate changes.
    pub paths: Vec<RepoPath>,
    /// The files that it and an earlier side have both changed, and that are to be made again.
    pub regenerate: ToRegenerate,
}

/// A commit of the upstream that a teammate has pulled, and that the target lacks.
pub struct PulledCommit {
    pub commit: Oid,
    /// The target's tree once this commit is merged.
    pub tree: Oid,
}

impl LandingStep {
    /// Fails if the teammate has gone or has taken a commit back since the plan, as during `verify`.
    pub fn check_still_offered(&self, repository: &Repository, during: &'static str) -> Result<()> {
        let repo = repository.git()?;
        let state = repository.store.read()?;
        if let Some(teammate) = state.by_id(self.teammate.id)
            && teammate.phase == self.teammate.phase
            && let Some(tip) = repo.tip(&teammate.branch())?
            && repo.contains(tip, self.tip)?
        {
            return Ok(());
        }
        let name = &self.teammate.name;
        Err(CheckoutProblem::ChangedMeanwhile { name, during }.into())
    }
}

impl Route {
    /// Makes the route of a teammate's branch as it is, with no merge.
    pub(super) fn of_branch(
        repo_status: &RepoStatus,
        teammate_status: &TeammateStatus,
        target: &Branch,
    ) -> Result<Route> {
        let work = teammate_status.work()?;
        let step = LandingStep {
            teammate: teammate_status.teammate().clone(),
            tip: work.tip,
            pulled: Vec::new(),
            idle: Vec::new(),
            tree: repo_status.history.repo.tree_of(work.tip)?,
            paths: work.paths.clone(),
            regenerate: ToRegenerate::default(),
        };
        Ok(Route {
            target: target.clone(),
            from: work.target,
            files: step.paths.len(),
            steps: vec![step],
            merged: work.tip,
            regenerate: ToRegenerate::default(),
        })
    }

    pub fn step_of(&self, name: &Name) -> Option<&LandingStep> {
        self.steps.iter().find(|step| step.teammate.name == *name)
    }

    /// Tells whether no step changes a file. Steps that only cancel each other out still land.
    pub(super) fn changes_nothing(&self) -> bool {
        self.files == 0 && self.steps.iter().all(|step| step.paths.is_empty())
    }

    /// Refuses two names that the lead's disk takes for one. It blames the later teammate.
    pub(super) fn check_case_collisions(&self, repo_status: &RepoStatus) -> Result<()> {
        let pulled = self.steps.iter().flat_map(|step| &step.pulled);
        let earlier: Vec<Oid> = pulled
            .map(|pulled| pulled.commit)
            .chain([self.from])
            .collect();
        for step in self.steps.iter().rev() {
            case_collisions::check(
                repo_status.history.repo,
                &step.teammate,
                &step.paths,
                &earlier,
                self.merged,
            )?;
        }
        Ok(())
    }

    /// Returns the tree that the route ends with. This runs the commands of `[regenerate]`.
    pub fn final_tree(&self, repo_status: &RepoStatus, setting: &TrialSetting) -> Result<Oid> {
        self.regenerated(repo_status, setting, self.merged, &self.regenerate)
    }

    /// Returns the tree of a commit that has this route's work, once these files are made again.
    pub fn regenerated(
        &self,
        repo_status: &RepoStatus,
        setting: &TrialSetting,
        merged: Oid,
        stale: &ToRegenerate,
    ) -> Result<Oid> {
        let cause = self.steps.iter().rfind(|step| !step.regenerate.is_empty());
        let last = match cause.or(self.steps.last()) {
            Some(last) if !stale.is_empty() => last,
            _ => return repo_status.history.repo.tree_of(merged),
        };
        let regeneration = Regeneration {
            model: &last.teammate,
            start: self.from,
            merged,
            stale,
        };
        let repo = repo_status.history.repo;
        let tree = regeneration.run(repo_status, setting)?;
        let mut leaked = Vec::new();
        for path in repo.changed_paths(merged, tree)? {
            if let Some(entry) = repo.file_entry(tree, &path)?
                && !repo_status
                    .secrets()
                    .in_entry(repo, &[self.from], &path, entry)?
                    .is_empty()
            {
                leaked.push(path);
            }
        }
        if !leaked.is_empty() {
            return Err(TrialProblem::RegenerateLeaked { paths: leaked }.into());
        }
        Ok(tree)
    }

    /// Refuses a branch that a forge would merge as it is, with a file that is out of date.
    pub fn check_regenerated(
        &self,
        repo_status: &RepoStatus,
        setting: &TrialSetting,
        step: &LandingStep,
    ) -> Result<()> {
        let repo = repo_status.history.repo;
        if step.regenerate.is_empty() || repo.tree_of(step.tip)? != repo.tree_of(self.merged)? {
            return Ok(());
        }
        let paths = repo.changed_paths(step.tip, self.final_tree(repo_status, setting)?)?;
        if paths.is_empty() {
            return Ok(());
        }
        Err(TrialProblem::NotRegenerated {
            name: &step.teammate.name,
            git: step.teammate.git_command(),
            scripts: repo_status
                .history
                .merger
                .regenerate
                .commands_for(&step.teammate.lead, &paths),
            paths,
        }
        .into())
    }

    /// Makes a commit of the result that is only to be tried out.
    pub fn throwaway_result(
        &self,
        repo_status: &RepoStatus,
        setting: &TrialSetting,
    ) -> Result<Oid> {
        let repo = repo_status.history.repo;
        for step in &self.steps {
            if let Some(worktree) = Location::at(&step.teammate.path) {
                submodules::hand_over(
                    repo,
                    &repo_status.repository.lead_of(&step.teammate)?,
                    &worktree,
                    &[step.tip],
                )?;
            }
        }
        if self.regenerate.is_empty() {
            return Ok(self.merged);
        }
        repo.throwaway(self.final_tree(repo_status, setting)?, &[self.merged])
    }
}

/// Merges one teammate into the route so far. It returns the step, and a throwaway commit of the
/// result.
pub(super) fn next_step(
    repo_status: &RepoStatus,
    route: &Route,
    teammate_status: &TeammateStatus,
    tip: Oid,
) -> Result<(LandingStep, Oid)> {
    let repo = repo_status.history.repo;
    let merger = &repo_status.history.merger;
    let teammate = teammate_status.teammate();
    let join_cleanly = |ours: Oid, theirs: Oid| {
        let (joined, merged) = merger.join(ours, theirs, &teammate.lead)?;
        if merged.conflicts.is_empty() {
            return Ok((joined, merged));
        }
        let paths = &merged.conflicts;
        Err(conflict_error(
            repo_status,
            route,
            teammate_status,
            tip,
            paths,
        )?)
    };

    let mut so_far = route.merged;
    let mut regenerate = ToRegenerate::default();
    let mut pulled = Vec::new();
    for &commit in &teammate_status.work()?.context.pulled {
        if !repo.contains(so_far, commit)? {
            let (joined, merged) = join_cleanly(so_far, commit)?;
            pulled.push(PulledCommit {
                commit,
                tree: merged.tree,
            });
            regenerate.add(&merged.to_regenerate);
            so_far = joined;
        }
    }

    let Incoming {
        commit: incoming,
        idle,
        paths_of_sources,
    } = Incoming::of(repo_status, route, teammate_status, tip, so_far)?;
    let (joined, merged) = join_cleanly(so_far, incoming)?;
    // Of two that have merged each other, the first to land brings some of the other's work.
    let mut paths = repo.changed_paths(so_far, merged.tree)?;
    paths
        .retain(|path| teammate_status.unlanded.contains(path) || !paths_of_sources.contains(path));
    regenerate.add(&merged.to_regenerate);
    let commits = teammate_status.work()?.commits_to_land();
    regenerate.add(&merger.regenerate.left_behind(
        repo,
        teammate,
        &commits,
        so_far,
        merged.tree,
    )?);
    let step = LandingStep {
        teammate: teammate.clone(),
        tip,
        pulled,
        idle,
        tree: merged.tree,
        paths,
        regenerate,
    };
    super::migrations::check(repo, so_far, &step)?;
    Ok((step, joined))
}

/// What one step merges, in the light of the teammates that it builds on.
struct Incoming {
    /// The teammate's tip, joined with those of the `idle` teammates.
    commit: Oid,
    /// See [`LandingStep::idle`].
    idle: Vec<(Teammate, Oid)>,
    /// The files in which the teammates that it builds on have unlanded commits.
    paths_of_sources: BTreeSet<RepoPath>,
}

impl Incoming {
    /// Works out what to merge into `so_far` for a teammate whose work is at `tip`.
    fn of(
        repo_status: &RepoStatus,
        route: &Route,
        teammate_status: &TeammateStatus,
        tip: Oid,
        so_far: Oid,
    ) -> Result<Incoming> {
        let history = &repo_status.history;
        let merger = &history.merger;
        let teammate = teammate_status.teammate();
        let name = &teammate.name;
        let target = &route.target;
        let mut incoming = Incoming {
            commit: tip,
            idle: Vec::new(),
            paths_of_sources: BTreeSet::new(),
        };
        for source in repo_status.sources(teammate_status)? {
            let theirs = source.work()?;
            if theirs.is_to_land() {
                let paths = &mut incoming.paths_of_sources;
                paths.extend(theirs.paths.iter().cloned());
                // This branch may have a commit that the source has taken back since.
                for &commit in &theirs.unlanded {
                    if history.has_made(source.teammate(), commit)
                        && history.repo.parents(commit)?.len() == 1
                        && !merger.holds(so_far, commit)?
                        && merger.holds(tip, commit)?
                    {
                        paths.extend(history.repo.touched_by(commit)?.iter().cloned());
                    }
                }
            } else if theirs.is_on_upstream {
                let paths = &merger.paths_changed_by_merging(so_far, theirs.tip, &teammate.lead)?;
                let shared = merger.bases(theirs.tip, tip)?;
                if !paths.is_empty() && !merger.not_held(&shared, &[so_far])?.is_empty() {
                    return Err(MergeProblem::AwaitsPull {
                        name,
                        target,
                        paths,
                    }
                    .into());
                }
            } else if teammate_status.work()?.lacks_end_of(history, theirs)? {
                let (joined, merged) = merger.join(incoming.commit, theirs.tip, &teammate.lead)?;
                if !merged.conflicts.is_empty() {
                    let other = source.name().as_str();
                    let paths = &merged.conflicts;
                    return Err(MergeProblem::Conflict {
                        name,
                        side: other,
                        other,
                        paths,
                    }
                    .into());
                }
                incoming.commit = joined;
                incoming.idle.push((source.teammate().clone(), theirs.tip));
            }
        }
        Ok(incoming)
    }
}

/// Names the other side of a conflict: the target, or the last teammate that it conflicts with.
fn conflict_error(
    repo_status: &RepoStatus,
    route: &Route,
    teammate_status: &TeammateStatus,
    tip: Oid,
    paths: &[RepoPath],
) -> Result<Error> {
    let with_target =
        repo_status
            .history
            .merger
            .merge(route.from, tip, &teammate_status.teammate().lead)?;
    let shares_a_file = |step: &&LandingStep| paths.iter().any(|path| step.paths.contains(path));
    let mut rival = route.steps.iter().rfind(shares_a_file);
    for step in route.steps.iter().filter(shares_a_file) {
        let with_step_alone =
            repo_status
                .history
                .merger
                .merge(step.tip, tip, &step.teammate.lead)?;
        if !with_step_alone.conflicts.is_empty() {
            rival = Some(step);
        }
    }
    let other = match rival.or(route.steps.last()) {
        Some(rival) if with_target.conflicts.is_empty() => rival.teammate.name.as_str(),
        _ => route.target.as_str(),
    };
    Ok(MergeProblem::Conflict {
        name: teammate_status.name(),
        side: other,
        other,
        paths,
    }
    .into())
}
