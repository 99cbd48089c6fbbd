//! Works out what a merge would do: each step of it, or everything that stops it.
//!
//! A team's work lands whole or not at all, so every stop must be known before a branch moves. If
//! `api` is ready and `web` has an uncommitted file, the plan has a [`Route`] for api's work and a
//! stop for web's file, and nothing lands. Planning itself moves nothing.

use std::collections::BTreeSet;

use super::route::{LandingStep, Route, next_step};
use crate::error::{Error, Kind, Result};
use crate::git::{Oid, ToRegenerate};
use crate::integrate::gate::Violation;
use crate::integrate::{RepoStatus, TeammateStatus, gate};
use crate::names::Name;
use crate::paths::RepoPath;
use crate::problem::{MergeProblem, SecretProblem};
use crate::safety::branch;
use crate::store::Teammate;

/// How uncommitted work counts in a merge.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Uncommitted {
    /// Uncommitted work stops the merge.
    #[default]
    Stops,
    /// What each teammate may write is committed first, as with `--commit`.
    Joins,
}

/// The whole of a merge, as plain data.
#[derive(Default)]
pub struct LandingPlan {
    /// There is one route for each target that gains something.
    pub routes: Vec<Route>,
    /// If there are any stops, nothing lands.
    pub stops: Vec<Error>,
    /// What would stop a landing, and does not stop a push: uncommitted work, or a conflict.
    pub warnings: Vec<Error>,
    /// Whether the work only goes to a remote branch, for review.
    is_for_review: bool,
}

/// A teammate that has something to land, with the commit that holds it.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    teammate_status: &'a TeammateStatus,
    tip: Oid,
}

impl LandingPlan {
    /// Plans the merge of these teammates into their targets.
    pub fn make(
        repo_status: &RepoStatus,
        teammates: &[&Teammate],
        uncommitted: Uncommitted,
    ) -> Result<LandingPlan> {
        LandingPlan::default().with_work(repo_status, teammates, &[], uncommitted)
    }

    fn for_review() -> LandingPlan {
        LandingPlan {
            is_for_review: true,
            ..LandingPlan::default()
        }
    }

    /// Lists what stops the push of a teammate's work, without a look at what it is to be merged into.
    pub fn refusals(
        repo_status: &RepoStatus,
        teammate_status: &TeammateStatus,
        uncommitted: Uncommitted,
    ) -> Result<Vec<Error>> {
        let mut plan = LandingPlan::for_review();
        plan.admit(
            repo_status,
            teammate_status,
            &repo_status.teammate_statuses.iter().collect::<Vec<_>>(),
            uncommitted,
        )?;
        plan.blame_since(0, teammate_status);
        Ok(plan.stops)
    }

    /// Plans one teammate's pull request, on top of those that it builds on. Each of those takes
    /// part with the commit that `tip_of` gives. If they conflict, the route has the branch as it is.
    pub fn alone(
        repo_status: &RepoStatus,
        teammate: &Teammate,
        uncommitted: Uncommitted,
        tip_of: impl Fn(&TeammateStatus) -> Result<Oid>,
    ) -> Result<LandingPlan> {
        let mut below = Vec::new();
        for name in repo_status.with_prerequisites(repo_status.get(teammate)?)? {
            let other = repo_status.state.get(name)?;
            if other.id != teammate.id {
                below.push((other, tip_of(repo_status.get(other)?)?));
            }
        }
        let mut plan = LandingPlan::with_extras(repo_status, &[teammate], &below, uncommitted)?;
        let is_clash =
            |stop: &mut Error| stop.is(Kind::Conflict) || stop.is(Kind::SameMigrationNumber);
        let clashes: Vec<Error> = plan.stops.extract_if(.., is_clash).collect();
        if let Some(target) = &teammate.target
            && !clashes.is_empty()
        {
            plan.warnings.extend(clashes);
            plan.routes = vec![Route::of_branch(
                repo_status,
                repo_status.get(teammate)?,
                target,
            )?];
        }
        Ok(plan)
    }

    /// Plans a pull request in which the `extras` take part with the given commits, whatever state
    /// their worktrees are in.
    pub fn with_extras(
        repo_status: &RepoStatus,
        teammates: &[&Teammate],
        extras: &[(&Teammate, Oid)],
        uncommitted: Uncommitted,
    ) -> Result<LandingPlan> {
        LandingPlan::for_review().with_work(repo_status, teammates, extras, uncommitted)
    }

    fn with_work(
        self,
        repo_status: &RepoStatus,
        teammates: &[&Teammate],
        extras: &[(&Teammate, Oid)],
        uncommitted: Uncommitted,
    ) -> Result<LandingPlan> {
        let mut plan = self;
        let mut all = teammates.to_vec();
        all.extend(extras.iter().map(|(extra, _)| extra));
        let selected = repo_status.select(&repo_status.state.in_order(&all)?);
        let mut candidates = Vec::new();
        for &teammate_status in &selected {
            if let Some(&(_, tip)) = extras
                .iter()
                .find(|(extra, _)| extra.name == *teammate_status.name())
            {
                // The branches above it hold its commits, so an ambiguity about those stops them
                // too.
                let work = teammate_status.work()?;
                plan.stops
                    .extend(gate::ambiguity_problem(teammate_status.teammate(), work));
                candidates.push(Candidate {
                    teammate_status,
                    tip,
                });
                continue;
            }
            let first_new_stop = plan.stops.len();
            match plan.admit(repo_status, teammate_status, &selected, uncommitted) {
                Ok(Some(tip)) => candidates.push(Candidate {
                    teammate_status,
                    tip,
                }),
                Ok(None) => {}
                Err(stop) => plan.stops.push(stop),
            }
            plan.blame_since(first_new_stop, teammate_status);
        }
        // Without the team file, it is not known what must pass before the work lands.
        let mut checks = candidates.iter().map(|candidate| {
            repo_status
                .state
                .check_team_file(candidate.teammate_status.teammate())
        });
        plan.stops.extend(checks.find_map(Result::err));
        while let Some(first) = candidates
            .first()
            .map(|candidate| candidate.teammate_status)
        {
            let has_same_target = |other: &mut Candidate| {
                other.teammate_status.teammate().target == first.teammate().target
            };
            let group = candidates.extract_if(.., has_same_target).collect();
            match plan.route(repo_status, first, &sources_first(repo_status, group)?) {
                Ok(route) => plan.add_route(repo_status, route),
                Err(stop) => plan.stops.push(stop),
            }
        }
        Ok(plan)
    }

    /// Adds a route unless it changes nothing, and notes what would keep its target from moving.
    fn add_route(&mut self, repo_status: &RepoStatus, route: Route) {
        if route.changes_nothing() {
            return;
        }
        if let Err(stop) = route.check_case_collisions(repo_status) {
            self.stops.push(stop);
            return;
        }
        if !route.target.is_remote() {
            let makes_way = |_: &RepoPath| false;
            if let Err(stop) = branch::checkout_to_move(
                repo_status.repository,
                repo_status.state,
                &route.target,
                [route.from, route.merged],
                &makes_way,
            ) {
                self.stops.push(stop);
            }
        }
        self.routes.push(route);
    }

    /// Combines the committed work of teammates that share `model`'s target, with that of all
    /// that they build on. It does not ask whether the work is finished, or may land.
    pub fn combine(
        repo_status: &RepoStatus,
        model: &Teammate,
        teammates: &[&Teammate],
    ) -> Result<Route> {
        repo_status.state.check_team_file(model)?;
        let mut wanted = Vec::new();
        for teammate_status in repo_status.select(teammates) {
            for name in repo_status.with_prerequisites(teammate_status)? {
                wanted.push(repo_status.state.get(name)?);
            }
        }
        let mut candidates = Vec::new();
        for teammate_status in repo_status.select(&repo_status.state.in_order(&wanted)?) {
            let work = teammate_status.work()?;
            if let Some(ambiguity) = gate::ambiguity_problem(teammate_status.teammate(), work) {
                return Err(ambiguity);
            }
            if work.is_to_land() {
                candidates.push(Candidate {
                    teammate_status,
                    tip: work.tip,
                });
            }
        }
        let mut plan = LandingPlan::default();
        let route = plan.route(
            repo_status,
            repo_status.get(model)?,
            &sources_first(repo_status, candidates)?,
        )?;
        Error::all_clear(plan.stops).map(|()| route)
    }

    /// Notes that the stops from number `first_new_stop` on lie in this teammate's work.
    fn blame_since(&mut self, first_new_stop: usize, teammate_status: &TeammateStatus) {
        for stop in &mut self.stops[first_new_stop..] {
            *stop = stop.clone().of_teammate(teammate_status.name());
        }
    }

    /// Notes what stops the teammate, and returns the commit to merge if there is one to try.
    fn admit(
        &mut self,
        repo_status: &RepoStatus,
        teammate_status: &TeammateStatus,
        selected: &[&TeammateStatus],
        uncommitted: Uncommitted,
    ) -> Result<Option<Oid>> {
        let worktree = &teammate_status.worktree;
        let pending = match uncommitted {
            Uncommitted::Joins => repo_status.committable(teammate_status)?,
            Uncommitted::Stops => BTreeSet::new(),
        };
        self.stops
            .extend(worktree.at_work().or(worktree.out_of_order()));
        if worktree.tip.is_none() {
            return Ok(None);
        }
        let work = teammate_status.work()?;
        if !teammate_status.unlanded.is_empty() {
            self.stops.extend(teammate_status.cut_short.clone());
        }
        // A push sends commits, and leaves the rest where it is, as git does.
        let leaves_rest = self.is_for_review && (work.has_committed || !pending.is_empty());
        let mut violations = repo_status.violations_on_landing(teammate_status);
        if leaves_rest {
            violations.retain(|violation| work.paths.contains(&violation.path));
        }
        self.stops
            .extend(repo_status.refusal(teammate_status, &violations)?);
        // A teammate in the middle of a merge may be resolving the very conflict that a trial
        // finds.
        if worktree.out_of_order().is_some() {
            return Ok(None);
        }

        let mut left: BTreeSet<RepoPath> = worktree.known_uncommitted().into_iter().collect();
        left.retain(|path| !pending.contains(path));
        if !leaves_rest {
            self.stop_for_uncommitted(repo_status, teammate_status, left, &violations)?;
        } else if !left.is_empty()
            && let Some(warning) = worktree.unfinished()
        {
            self.warnings
                .push(warning.of_teammate(teammate_status.name()));
        }

        let is_ambiguous = work.ambiguity().is_some() || work.ambiguity_on_upstream.is_some();
        let has_work = work.is_to_land() || !pending.is_empty();
        if is_ambiguous || !has_work {
            return Ok(None);
        }
        check_none_left_out(repo_status, teammate_status, selected)?;
        repo_status
            .snapshot(teammate_status, |path| pending.contains(path))
            .map(Some)
    }

    /// Notes a stop for the files that are `left` uncommitted.
    fn stop_for_uncommitted(
        &mut self,
        repo_status: &RepoStatus,
        teammate_status: &TeammateStatus,
        mut left: BTreeSet<RepoPath>,
        violations: &[Violation],
    ) -> Result<()> {
        // `--commit` would not get past a violation or a secret, so it is not offered for those.
        for violation in violations {
            left.remove(&violation.path);
        }
        let mut leaks = repo_status.uncommitted_secrets(teammate_status)?;
        leaks.retain(|leak| left.contains(&leak.path));
        left.retain(|path| leaks.iter().all(|leak| leak.path != *path));
        if !leaks.is_empty() {
            let (name, leaks) = (teammate_status.name(), &leaks);
            self.stops
                .push(SecretProblem::SecretCopied { name, leaks }.into());
        }
        // The stop for an agent that has not finished tells of its files too.
        if !left.is_empty() && teammate_status.cut_short.is_none() {
            self.stops.extend(teammate_status.worktree.unfinished());
        }
        Ok(())
    }

    /// Merges the teammates of one target in order. That target is the one that `first` has.
    fn route(
        &mut self,
        repo_status: &RepoStatus,
        first: &TeammateStatus,
        group: &[Candidate],
    ) -> Result<Route> {
        let repo = repo_status.history.repo;
        let mut names: Vec<&Name> = group
            .iter()
            .map(|candidate| candidate.teammate_status.name())
            .collect();
        if names.is_empty() {
            names.push(first.name());
        }
        let Some(target) = first.teammate().target.clone() else {
            return Err(MergeProblem::NoTarget { names }.into());
        };
        if repo.tip(&target)?.is_none() && repo_status.unborn.as_ref() != Some(&target) {
            return Err(MergeProblem::TargetGone {
                target: &target,
                names,
            }
            .into());
        }
        let from = first.work()?.target;
        let mut route = Route {
            target,
            from,
            steps: Vec::new(),
            merged: from,
            regenerate: ToRegenerate::default(),
            files: 0,
        };
        for &Candidate {
            teammate_status,
            tip,
        } in group
        {
            let first_new_stop = self.stops.len();
            match next_step(repo_status, &route, teammate_status, tip) {
                Ok((mut step, joined)) => {
                    step.paths = without_taken_back(repo_status, from, group, &step)?;
                    // Git may carry an edit along a rename, into a file that its teammate never
                    // touched.
                    let moved = step
                        .paths
                        .iter()
                        .filter(|path| !teammate_status.unlanded.contains(*path));
                    let violations = repo_status.denied(teammate_status.teammate(), moved);
                    if self.stops.is_empty() && !violations.is_empty() {
                        self.stops
                            .extend(repo_status.refusal(teammate_status, &violations)?);
                    }
                    route.regenerate.add(&step.regenerate);
                    route.steps.push(step);
                    route.merged = joined;
                }
                Err(stop) => self.stops.push(stop),
            }
            self.blame_since(first_new_stop, teammate_status);
        }
        let mut files: BTreeSet<RepoPath> = repo
            .changed_paths(from, route.merged)?
            .into_iter()
            .collect();
        files.extend(route.regenerate.paths());
        route.files = files.len();
        Ok(route)
    }
}

/// Lists a step's files, less those where it only takes back a change that is nobody's work.
///
/// Such a change comes in with an earlier teammate, who had merged it before it was dropped.
fn without_taken_back(
    repo_status: &RepoStatus,
    from: Oid,
    group: &[Candidate],
    step: &LandingStep,
) -> Result<Vec<RepoPath>> {
    let repo = repo_status.history.repo;
    let mut paths = Vec::new();
    for path in &step.paths {
        let is_work = group
            .iter()
            .any(|other| other.teammate_status.unlanded.contains(path));
        if is_work || repo.file_entry(step.tree, path)? != repo.file_entry(from, path)? {
            paths.push(path.clone());
        }
    }
    Ok(paths)
}

/// Refuses a teammate that builds on the unlanded work of one that is not selected.
fn check_none_left_out(
    repo_status: &RepoStatus,
    teammate_status: &TeammateStatus,
    selected: &[&TeammateStatus],
) -> Result<()> {
    let selected: Vec<&Name> = selected.iter().map(|chosen| chosen.name()).collect();
    let mut missed = repo_status.with_prerequisites(teammate_status)?;
    missed.retain(|name| !selected.contains(name));
    if missed.is_empty() {
        return Ok(());
    }
    Err(MergeProblem::SourceLeftOut {
        name: teammate_status.name(),
        missed,
        selected,
        by_push: teammate_status.teammate().ships_by_push(),
    }
    .into())
}

fn sources_first<'a>(
    repo_status: &RepoStatus,
    candidates: Vec<Candidate<'a>>,
) -> Result<Vec<Candidate<'a>>> {
    let teammate_statuses: Vec<&TeammateStatus> = candidates
        .iter()
        .map(|candidate| candidate.teammate_status)
        .collect();
    let candidate_named = |name: &Name| {
        candidates
            .iter()
            .find(|other| other.teammate_status.name() == name)
            .copied()
    };
    Ok(repo_status
        .sources_first(&teammate_statuses)?
        .into_iter()
        .filter_map(candidate_named)
        .collect())
}
