//! What a merge would do: each step of it, or everything that stops it. Planning moves nothing.

use std::collections::BTreeSet;

use super::regenerate::Regeneration;
use super::review::{self, Shipment};
use super::{Assessment, Survey, branch, gate, twins};
use crate::checkout::submodules;
use crate::error::{Error, Result};
use crate::git::Location;
use crate::git::Oid;
use crate::names::{Branch, Name};
use crate::paths::RepoPath;
use crate::problem::{Merge, Rights, Trying};
use crate::store::Teammate;
use crate::workspace::Workspace;

/// How uncommitted work counts in a merge.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Uncommitted {
    #[default]
    Stops,
    /// What each teammate may write is committed first, as with `--commit`.
    Joins,
}

/// The whole of a merge, as plain data.
#[derive(Default)]
pub struct Plan {
    /// There is one route for each target that gains something.
    pub routes: Vec<Route>,
    /// If there are any stops, nothing lands.
    pub stops: Vec<Error>,
}

/// The way of one target from its tip to the merged result.
pub struct Route {
    pub target: Branch,
    pub from: Oid,
    pub steps: Vec<Step>,
    /// A throwaway commit with the merged tree.
    pub merged: Oid,
    /// The files that are still to be made again on that tree.
    pub regenerate: Vec<RepoPath>,
    /// The number of files that change.
    pub files: usize,
}

/// One teammate's part of a route.
pub struct Step {
    pub mate: Teammate,
    pub tip: Oid,
    /// The upstream's commits that come in first, each with the tree after it.
    pub pulled: Vec<(Oid, Oid)>,
    /// Teammates that it builds on and that have nothing to land, with their tips. They may have
    /// taken back what it got from them.
    pub idle: Vec<(Teammate, Oid)>,
    /// The target's tree with this teammate's work and that of all before it.
    pub tree: Oid,
    /// The files that this teammate changes.
    pub paths: Vec<RepoPath>,
    /// The files that it and an earlier side have both changed, and that are to be made again.
    pub regenerate: Vec<RepoPath>,
}

impl Route {
    /// Refuses two names that the lead's disk takes for one. It blames the later teammate.
    fn check_names(&self, survey: &Survey) -> Result<()> {
        let pulled = self.steps.iter().flat_map(|step| &step.pulled);
        let earlier: Vec<Oid> = pulled
            .map(|(commit, _)| *commit)
            .chain([self.from])
            .collect();
        for step in self.steps.iter().rev() {
            twins::check(
                survey.history.repo,
                &step.mate,
                &step.paths,
                &earlier,
                self.merged,
            )?;
        }
        Ok(())
    }
    /// Returns the tree that the route ends with. This runs the commands of `[regenerate]`.
    pub fn final_tree(&self, ws: &Workspace, survey: &Survey) -> Result<Oid> {
        let Some(last) = self.steps.last().filter(|_| !self.regenerate.is_empty()) else {
            return survey.history.repo.tree_of(self.merged);
        };
        let regeneration = Regeneration {
            model: &last.mate,
            start: self.from,
            merged: self.merged,
            paths: &self.regenerate,
        };
        let repo = survey.history.repo;
        let tree = regeneration.run(ws, survey.state)?;
        let mut leaked = Vec::new();
        for path in repo.changed_paths(self.merged, tree)? {
            if let Some(entry) = repo.file_entry(tree, &path)?
                && survey
                    .secrets()
                    .is_in_entry(repo, &[self.from], &path, entry)?
            {
                leaked.push(path);
            }
        }
        if !leaked.is_empty() {
            return Err(Trying::RegenerateLeaked { paths: leaked }.into());
        }
        Ok(tree)
    }

    /// Makes a commit of the result that is only to be tried out.
    pub fn throwaway_result(&self, ws: &Workspace, survey: &Survey) -> Result<Oid> {
        let repo = survey.history.repo;
        for step in &self.steps {
            if let Some(worktree) = Location::at(&step.mate.path) {
                submodules::hand_over(repo, &ws.lead_of(&step.mate)?, &worktree, &[step.tip])?;
            }
        }
        if self.regenerate.is_empty() {
            return Ok(self.merged);
        }
        repo.throwaway(self.final_tree(ws, survey)?, &[self.merged])
    }
}

/// A teammate that has something to land, with the commit that holds it.
type Mover<'a> = (&'a Assessment, Oid);

impl Plan {
    pub fn make(
        ws: &Workspace,
        survey: &Survey,
        mates: &[&Teammate],
        uncommitted: Uncommitted,
    ) -> Result<Plan> {
        Plan::with_extras(ws, survey, mates, &[], uncommitted)
    }

    /// Plans a push. In a stack of branches, one that is pushed already need not be pushed along.
    pub fn make_for_push(
        ws: &Workspace,
        survey: &Survey,
        mates: &[&Teammate],
        uncommitted: Uncommitted,
        is_stack: bool,
    ) -> Result<Plan> {
        let mut pushed = Vec::new();
        for assessment in survey.select(mates).into_iter().filter(|_| is_stack) {
            for source in survey.sources(assessment)? {
                let is_pushed =
                    review::shipment(survey.history.repo, source) == Some(Shipment::Pushed);
                if is_pushed && mates.iter().all(|mate| mate.name != *source.name()) {
                    pushed.push(survey.state.get(source.name())?);
                }
            }
        }
        Plan::with_extras(ws, survey, mates, &pushed, uncommitted)
    }

    /// The commits of the `extras` take part as they are, whatever state their worktrees are in.
    fn with_extras(
        ws: &Workspace,
        survey: &Survey,
        mates: &[&Teammate],
        extras: &[&Teammate],
        uncommitted: Uncommitted,
    ) -> Result<Plan> {
        let mut plan = Plan::default();
        let selected = survey.select(&survey.state.in_order(&[mates, extras].concat())?);
        let mut movers = Vec::new();
        for &assessment in &selected {
            if extras.iter().any(|extra| extra.name == *assessment.name()) {
                movers.push((assessment, assessment.work()?.tip));
                continue;
            }
            match plan.admit(survey, assessment, &selected, uncommitted) {
                Ok(tip) => movers.extend(tip.map(|tip| (assessment, tip))),
                Err(stop) => plan.stops.push(stop),
            }
        }
        while let Some(&(first, _)) = movers.first() {
            let has_same_target =
                |(other, _): &mut Mover| other.mate().target == first.mate().target;
            let group = movers.extract_if(.., has_same_target).collect();
            match plan.route(survey, first, &sources_first(survey, group)?) {
                Ok(route) if route.files == 0 => {}
                Ok(route) if let Err(stop) = route.check_names(survey) => plan.stops.push(stop),
                Ok(route) if route.target.is_remote() => plan.routes.push(route),
                Ok(route) => {
                    let trees = [route.from, route.merged];
                    let checkout =
                        branch::checkout_to_move(ws, survey.state, &route.target, trees, &|_| {
                            false
                        });
                    plan.stops.extend(checkout.err());
                    plan.routes.push(route);
                }
                Err(stop) => plan.stops.push(stop),
            }
        }
        Ok(plan)
    }

    /// Combines the committed work of teammates that share `model`'s target, with that of all
    /// that they build on. It does not ask whether the work is finished, or may land.
    pub fn combine(survey: &Survey, model: &Teammate, mates: &[&Teammate]) -> Result<Route> {
        let mut wanted = Vec::new();
        for assessment in survey.select(mates) {
            for name in survey.with_prerequisites(assessment)? {
                wanted.push(survey.state.get(name)?);
            }
        }
        let mut movers = Vec::new();
        for assessment in survey.select(&survey.state.in_order(&wanted)?) {
            let work = assessment.work()?;
            if let Some(doubt) = gate::doubt_problem(assessment.mate(), work) {
                return Err(doubt);
            }
            if work.is_to_land() {
                movers.push((assessment, work.tip));
            }
        }
        let mut plan = Plan::default();
        let route = plan.route(
            survey,
            survey.select(&[model])[0],
            &sources_first(survey, movers)?,
        )?;
        Error::combine(plan.stops).map_or(Ok(route), Err)
    }

    pub fn lands(&self, name: &Name) -> bool {
        let mut steps = self.routes.iter().flat_map(|route| &route.steps);
        self.stops.is_empty() && steps.any(|step| step.mate.name == *name)
    }

    /// Notes what stops the teammate, and returns the commit to merge if there is one to try.
    fn admit(
        &mut self,
        survey: &Survey,
        assessment: &Assessment,
        selected: &[&Assessment],
        uncommitted: Uncommitted,
    ) -> Result<Option<Oid>> {
        let status = &assessment.status;
        let pending = match uncommitted {
            Uncommitted::Joins => survey.committable(assessment),
            Uncommitted::Stops => BTreeSet::new(),
        };
        let violations = survey.violations_on_landing(assessment);
        self.stops
            .extend(status.at_work().or(status.out_of_order()));
        if status.tip.is_none() {
            return Ok(None);
        }
        let work = assessment.work()?;
        self.stops.extend(survey.refusal(assessment, &violations)?);
        // A teammate in the middle of a merge may be resolving the very conflict that a trial finds.
        if status.out_of_order().is_some() {
            return Ok(None);
        }

        // `--commit` would not get past a violation or a secret, so it is not offered for those.
        let mut left = BTreeSet::from_iter(status.known_uncommitted());
        left.retain(|path| !pending.contains(path));
        for violation in &violations {
            left.remove(&violation.path);
        }
        let mut secrets = survey.uncommitted_secrets(assessment);
        secrets.retain(|path| left.remove(path));
        if !secrets.is_empty() {
            self.stops.push(
                Rights::SecretCopied {
                    name: assessment.name(),
                    paths: secrets,
                }
                .into(),
            );
        }
        if !left.is_empty() {
            self.stops.extend(status.unfinished());
        }

        let is_in_doubt = work.doubt().is_some() || work.doubt_on_upstream.is_some();
        if is_in_doubt || !work.is_to_land() && pending.is_empty() {
            return Ok(None);
        }
        check_none_left_out(survey, assessment, selected)?;
        survey
            .snapshot(assessment, |path| pending.contains(path))
            .map(Some)
    }

    /// Merges the teammates of one target in order. That target is the one that `first` has.
    fn route(&mut self, survey: &Survey, first: &Assessment, group: &[Mover]) -> Result<Route> {
        let repo = survey.history.repo;
        let mut names: Vec<&Name> = group
            .iter()
            .map(|(assessment, _)| assessment.name())
            .collect();
        if names.is_empty() {
            names.push(first.name());
        }
        let Some(target) = first.mate().target.clone() else {
            return Err(Merge::NoTarget { names }.into());
        };
        if repo.tip(&target)?.is_none() && survey.unborn.as_ref() != Some(&target) {
            return Err(Merge::TargetGone {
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
            regenerate: Vec::new(),
            files: 0,
        };
        for &(assessment, tip) in group {
            match next_step(survey, &route, assessment, tip) {
                Ok((mut step, joined)) => {
                    step.paths = without_taken_back(survey, from, group, &step)?;
                    // Git may carry an edit along a rename, into a file that its teammate never touched.
                    let moved = step
                        .paths
                        .iter()
                        .filter(|path| !assessment.unlanded.contains(*path));
                    let violations = survey.denied(assessment.mate(), moved);
                    if self.stops.is_empty() && !violations.is_empty() {
                        self.stops.extend(survey.refusal(assessment, &violations)?);
                    }
                    route.regenerate.extend(step.regenerate.iter().cloned());
                    route.steps.push(step);
                    route.merged = joined;
                }
                Err(stop) => self.stops.push(stop),
            }
        }
        route.regenerate.sort();
        route.regenerate.dedup();
        let mut files = BTreeSet::from_iter(repo.changed_paths(from, route.merged)?);
        files.extend(route.regenerate.iter().cloned());
        route.files = files.len();
        Ok(route)
    }
}

/// Lists a step's files, less those where it only takes back a change that is nobody's work.
///
/// Such a change comes in with an earlier teammate, who had merged it before it was dropped.
fn without_taken_back(
    survey: &Survey,
    from: Oid,
    group: &[Mover],
    step: &Step,
) -> Result<Vec<RepoPath>> {
    let repo = survey.history.repo;
    let mut paths = Vec::new();
    for path in &step.paths {
        let is_work = group.iter().any(|(other, _)| other.unlanded.contains(path));
        if is_work || repo.file_entry(step.tree, path)? != repo.file_entry(from, path)? {
            paths.push(path.clone());
        }
    }
    Ok(paths)
}

fn check_none_left_out(
    survey: &Survey,
    assessment: &Assessment,
    selected: &[&Assessment],
) -> Result<()> {
    let selected: Vec<&Name> = selected.iter().map(|chosen| chosen.name()).collect();
    let mut missed = survey.with_prerequisites(assessment)?;
    missed.retain(|name| !selected.contains(name));
    if missed.is_empty() {
        return Ok(());
    }
    Err(Merge::SourceLeftOut {
        name: assessment.name(),
        missed,
        selected,
        by_push: assessment.mate().ships_by_push(),
    }
    .into())
}

/// Moves each teammate behind those whose commits it has. The list comes in `after` order, which
/// decides where two have merged each other.
fn sources_first<'a>(survey: &Survey, mut waiting: Vec<Mover<'a>>) -> Result<Vec<Mover<'a>>> {
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let mut next = 0;
        for (number, (assessment, _)) in waiting.iter().enumerate() {
            let is_waiting = |source: &&Assessment| {
                waiting
                    .iter()
                    .any(|(other, _)| other.name() == source.name())
            };
            if !survey.sources(assessment)?.iter().any(is_waiting) {
                next = number;
                break;
            }
        }
        ordered.push(waiting.remove(next));
    }
    Ok(ordered)
}

/// Merges one teammate into the route so far. It returns the step, and a throwaway commit of the result.
fn next_step(
    survey: &Survey,
    route: &Route,
    assessment: &Assessment,
    tip: Oid,
) -> Result<(Step, Oid)> {
    let repo = survey.history.repo;
    let merger = &survey.history.merger;
    let mate = assessment.mate();
    let name = &mate.name;
    let target = &route.target;

    let mut so_far = route.merged;
    let mut regenerate = Vec::new();
    let mut pulled = Vec::new();
    for &commit in survey.continues.iter().chain(&assessment.work()?.pulled) {
        if !repo.contains(so_far, commit)? {
            let (joined, merged) = merger.join(so_far, commit, &mate.lead)?;
            if !merged.conflicts.is_empty() {
                return Err(conflict(survey, route, assessment, tip, &merged.conflicts)?);
            }
            pulled.push((commit, merged.tree));
            regenerate.extend(merged.to_regenerate);
            so_far = joined;
        }
    }

    let mut idle = Vec::new();
    let mut of_others = BTreeSet::new();
    for source in survey.sources(assessment)? {
        let theirs = source.work()?;
        if theirs.is_to_land() {
            of_others.extend(&theirs.paths);
        } else if theirs.tip != source.mate().base
            && repo.share_beyond(theirs.tip, tip, merger.with_squashed(so_far, theirs.tip)?)?
        {
            let paths = merger.added(so_far, theirs.tip, &mate.lead)?;
            if paths.is_empty() {
                so_far = merger.join(so_far, theirs.tip, &mate.lead)?.0;
                idle.push((source.mate().clone(), theirs.tip));
            } else if theirs.is_on_upstream {
                return Err(Merge::AwaitsPull {
                    name,
                    target,
                    paths: &paths,
                }
                .into());
            }
        }
    }

    let (joined, merged) = merger.join(so_far, tip, &mate.lead)?;
    if !merged.conflicts.is_empty() {
        return Err(conflict(survey, route, assessment, tip, &merged.conflicts)?);
    }
    // Of two that have merged each other, the first to land brings some of the other's work.
    let mut paths = repo.changed_paths(so_far, merged.tree)?;
    paths.retain(|path| assessment.unlanded.contains(path) || !of_others.contains(path));
    regenerate.extend(merged.to_regenerate);
    Ok((
        Step {
            mate: mate.clone(),
            tip,
            pulled,
            idle,
            tree: merged.tree,
            paths,
            regenerate,
        },
        joined,
    ))
}

/// Names the other side of a conflict: the target, or the last teammate to change those files.
fn conflict(
    survey: &Survey,
    route: &Route,
    assessment: &Assessment,
    tip: Oid,
    paths: &[RepoPath],
) -> Result<Error> {
    let with_target = survey
        .history
        .merger
        .merge(route.from, tip, &assessment.mate().lead)?;
    let shares_a_file = |step: &&Step| paths.iter().any(|path| step.paths.contains(path));
    let other = match route
        .steps
        .iter()
        .rfind(shares_a_file)
        .or(route.steps.last())
    {
        Some(rival) if with_target.conflicts.is_empty() => rival.mate.name.as_str(),
        _ => route.target.as_str(),
    };
    Ok(Merge::Conflict {
        name: assessment.name(),
        side: other,
        other,
        paths,
    }
    .into())
}
