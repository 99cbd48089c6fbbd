//! What a merge would do: each step of it, or all that stops it. It moves nothing.

use super::gate::Violation;
use super::{Assessment, Survey, Work, branch};
use crate::error::{Code, Error, Result};
use crate::git::Oid;
use crate::names::{Branch, Name};
use crate::ownership::{Mode, Verdict};
use crate::paths::RepoPath;
use crate::store::Teammate;
use crate::text;
use crate::workspace::Workspace;

/// How uncommitted work counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Uncommitted {
    Stops,
    /// As if what each teammate may write had been committed, for `--commit --dry-run`.
    Joins,
}

#[derive(Default)]
pub struct Plan {
    /// One for each target that gains something.
    pub routes: Vec<Route>,
    /// If there are any, nothing lands.
    pub stops: Vec<Error>,
}

pub struct Route {
    pub target: Branch,
    pub from: Oid,
    pub steps: Vec<Step>,
}

pub struct Step {
    pub mate: Teammate,
    pub tip: Oid,
    /// Other teammates' tips that land with it, and add nothing.
    pub idle: Vec<Oid>,
    /// The target's, with this teammate's work and that of all before it.
    pub tree: Oid,
    pub paths: Vec<RepoPath>,
}

impl Plan {
    pub fn make(
        ws: &Workspace,
        survey: &Survey,
        mates: &[&Teammate],
        uncommitted: Uncommitted,
    ) -> Result<Plan> {
        let mut plan = Plan::default();
        let ordered = survey.select(&survey.state.in_order(mates)?);
        let mut moving: Vec<(&Assessment, Oid)> = Vec::new();
        for assessment in &ordered {
            let pending = if uncommitted == Uncommitted::Joins {
                survey.committable(assessment)
            } else {
                Vec::new()
            };
            plan.stops.extend(objections(survey, assessment, &pending)?);
            // One that is mid-merge may be settling the very conflict that a trial would report.
            let is_sound = assessment.fault.is_none()
                && assessment.tangle.is_none()
                && assessment.status.out_of_order().is_none();
            if is_sound && (assessment.has_commits_to_land() || !pending.is_empty()) {
                plan.stops.extend(left_out(survey, assessment, &ordered)?);
                moving.push((
                    assessment,
                    survey.snapshot(assessment, |path| pending.contains(path))?,
                ));
            }
        }
        while let Some(&(first, _)) = moving.first() {
            let group: Vec<_> = moving
                .extract_if(.., |(assessment, _)| {
                    assessment.mate().target == first.mate().target
                })
                .collect();
            match route(ws, survey, &group, &mut plan.stops) {
                Ok(route) => plan
                    .routes
                    .extend((!route.steps.is_empty()).then_some(route)),
                Err(stop) => plan.stops.push(stop),
            }
        }
        Ok(plan)
    }

    pub fn lands(&self, name: &Name) -> bool {
        self.stops.is_empty()
            && self
                .routes
                .iter()
                .flat_map(|route| &route.steps)
                .any(|step| step.mate.name == *name)
    }
}

impl Survey<'_> {
    /// What `--commit` commits for a teammate.
    pub fn committable(&self, assessment: &Assessment) -> Vec<RepoPath> {
        let (status, policy) = (
            &assessment.status,
            self.state.policy(&assessment.mate().target),
        );
        if status.out_of_order().or_else(|| status.at_work()).is_some() {
            return Vec::new();
        }
        let is_barred = |path: &RepoPath| {
            self.is_secret(assessment, path)
                || assessment
                    .violations
                    .iter()
                    .any(|violation| violation.path == *path)
                || matches!(policy.may_land(assessment.name(), path), Verdict::Denied(_))
                || status
                    .changes()
                    .iter()
                    .any(|change| change.path == *path && !change.can_be_committed())
        };
        status
            .uncommitted()
            .into_iter()
            .filter(|path| !is_barred(path))
            .collect()
    }
}

fn objections(
    survey: &Survey,
    assessment: &Assessment,
    pending: &[RepoPath],
) -> Result<Vec<Error>> {
    let status = &assessment.status;
    let violations = match assessment.mode() {
        Mode::Scratch => denied(survey, assessment, assessment.unlanded.iter()),
        _ => assessment.violations.clone(),
    };
    // A violation has told of its own files, and `--commit` would not get past them.
    let is_told = |path: &RepoPath| {
        pending.contains(path) || violations.iter().any(|violation| violation.path == *path)
    };
    let unfinished = if status.uncommitted().iter().all(is_told) {
        status.out_of_order()
    } else {
        status.unfinished()
    };
    let refusal = survey
        .refusal(assessment, &violations)?
        .or(assessment.tangle.clone());
    Ok([
        assessment.fault.clone(),
        refusal,
        status.at_work(),
        unfinished,
    ]
    .into_iter()
    .flatten()
    .collect())
}

fn denied<'a>(
    survey: &Survey,
    assessment: &Assessment,
    paths: impl Iterator<Item = &'a RepoPath>,
) -> Vec<Violation> {
    let policy = survey.state.policy(&assessment.mate().target);
    let violation = |path: &RepoPath| match policy.may_land(assessment.name(), path) {
        Verdict::Denied(denial) => Some(Violation {
            path: path.clone(),
            denial,
        }),
        _ => None,
    };
    paths.filter_map(violation).collect()
}

fn left_out(
    survey: &Survey,
    assessment: &Assessment,
    selected: &[&Assessment],
) -> Result<Option<Error>> {
    let before = survey.select(&survey.state.before(assessment.mate())?);
    let is_missed = |first: &&Assessment| {
        let matters = first.mode() == Mode::Write
            && first.mate().target == assessment.mate().target
            && !first.unlanded.is_empty();
        matters && selected.iter().all(|chosen| chosen.name() != first.name())
    };
    let missed: Vec<&Name> = before
        .into_iter()
        .filter(is_missed)
        .map(Assessment::name)
        .collect();
    let all = text::join(
        missed
            .iter()
            .copied()
            .chain(selected.iter().map(|chosen| chosen.name())),
        " ",
    );
    Ok((!missed.is_empty()).then(|| {
        Error::unfinished(format!(
            "{} is after {}, whose work has not landed",
            assessment.name(),
            text::list(&missed)
        ))
        .hint(format!("To land them together: teamtree merge {all}"))
    }))
}

/// Merges one target's teammates in order. The gate looks at each step as well, since git may
/// carry an edit along a rename into a file that its teammate never touched.
fn route(
    ws: &Workspace,
    survey: &Survey,
    group: &[(&Assessment, Oid)],
    stops: &mut Vec<Error>,
) -> Result<Route> {
    let (repo, first) = (survey.merger.repo, group[0].0);
    let names = || text::join(group.iter().map(|(assessment, _)| assessment.name()), " ");
    let name_one = || {
        format!(
            "To name one, which is made if it is new: teamtree merge --into work/{} {}",
            first.name(),
            names()
        )
    };
    let Some(target) = first.mate().target.clone() else {
        return Err(
            Error::unfinished(format!("there is no target branch for {}", names()))
                .hint(name_one()),
        );
    };
    if repo.tip(&target)?.is_none() && survey.unborn.as_ref() != Some(&target) {
        return Err(
            Error::unfinished(format!("the target branch {target} no longer exists"))
                .hint(name_one()),
        );
    }
    let mut route = Route {
        target,
        from: first.work.target,
        steps: Vec::new(),
    };
    let mut so_far = route.from;
    for &(assessment, tip) in group {
        let mate = assessment.mate();
        let idle = idle_sources(survey, mate, tip, so_far)?;
        for first in &idle {
            so_far = survey.merger.join(so_far, *first, &mate.lead)?.0;
        }
        let (joined, merged) = survey.merger.join(so_far, tip, &mate.lead)?;
        if !merged.conflicts.is_empty() {
            stops.push(conflict(
                survey,
                &route,
                assessment,
                tip,
                &merged.conflicts,
            )?);
            continue;
        }
        let paths = repo.changed_paths(so_far, merged.tree)?;
        let violations = denied(
            survey,
            assessment,
            paths
                .iter()
                .filter(|path| !assessment.unlanded.contains(*path)),
        );
        if stops.is_empty() && !violations.is_empty() {
            stops.extend(survey.refusal(assessment, &violations)?);
        }
        if !paths.is_empty() {
            route.steps.push(Step {
                mate: mate.clone(),
                tip,
                idle,
                tree: merged.tree,
                paths,
            });
        }
        so_far = joined;
    }
    if let Some(last) = route.steps.last() {
        stops.extend(
            branch::checkout_to_move(ws, survey.state, &route.target, route.from, last.tree).err(),
        );
    }
    Ok(route)
}

/// The tips of `after` teammates that have nothing to land, and whose commits `tip` has in part.
/// They may have taken back what it synced from them.
fn idle_sources(survey: &Survey, mate: &Teammate, tip: Oid, so_far: Oid) -> Result<Vec<Oid>> {
    let (merger, repo, mut idle) = (&survey.merger, survey.merger.repo, Vec::new());
    for (_, first) in Work::sources(repo, survey.state, mate)? {
        let known = merger.with_pins(so_far, first)?;
        if repo.share_beyond(first, tip, known)?
            && merger.added(so_far, first, &mate.lead)?.is_empty()
        {
            idle.push(first);
        }
    }
    Ok(idle)
}

fn conflict(
    survey: &Survey,
    route: &Route,
    assessment: &Assessment,
    tip: Oid,
    paths: &[RepoPath],
) -> Result<Error> {
    let (name, lead) = (assessment.name(), &assessment.mate().lead);
    let is_with_target = !survey
        .merger
        .merge(route.from, tip, lead)?
        .conflicts
        .is_empty();
    let rival = route
        .steps
        .iter()
        .rfind(|step| paths.iter().any(|path| step.paths.contains(path)))
        .or(route.steps.last());
    let other = rival
        .filter(|_| !is_with_target)
        .map_or(route.target.as_str(), |step| step.mate.name.as_str());
    Ok(Error::new(
        Code::Conflict,
        format!("{name} conflicts with {other} in {}", text::list(paths)),
    )
    .hint(format!(
        "To settle it in {name}'s worktree: teamtree sync {name} --with {}",
        text::quote(other)
    ))
    .hints(survey.history_hints(assessment)?))
}
