//! Makes the commits of a unit, with its generated files made again, and has them audited.

use super::combined_branch::CombinedPushPlan;
use super::plan::{Destination, combine};
use super::{Pushed, TargetPlan, Unit};
use crate::error::{Error, Result};
use crate::git::Oid;
use crate::integrate::{LandingCommits, RepoStatus, Route, TeamStatus, build_and_audit};
use crate::names::Name;
use crate::team::InRepository;
use crate::trial::TrialSetting;

/// A unit with its commits. Nothing has moved yet.
pub struct Built<'s> {
    /// They are in the order of the repositories.
    pub targets: Vec<BuiltTarget<'s>>,
    pub(super) up_to_date: Vec<Pushed>,
    /// Why the work of a repository that ships nothing cannot be put beside the rest.
    pub(super) cannot_be_tried: Option<Error>,
    pub(super) setting: TrialSetting<'s>,
}

/// The plan for one target, with its commits.
pub struct BuiltTarget<'s> {
    pub repo_status: &'s RepoStatus<'s>,
    pub route: Route,
    pub(super) payload: Payload<'s>,
}

/// What a target gets.
pub(super) enum Payload<'s> {
    Landing(LandingCommits),
    /// The teammate's branch goes as it is.
    OwnBranch(Pushed),
    CombinedBranch {
        pushed: Pushed,
        combined: CombinedPushPlan<'s>,
        /// The combined work alone, without any review.
        work: Oid,
        tip: Oid,
    },
    /// The target is only there for `verify` or `try` to see.
    Nothing,
}

/// Makes the commits of a unit, and fails if the unit has blockers. `message` is that of `-m`.
pub fn build<'s>(
    team_status: &'s TeamStatus<'s>,
    unit: Unit<'s>,
    message: Option<&str>,
) -> Result<Built<'s>> {
    unit.check()?;
    let UnchangedRepositories {
        targets: beside,
        cannot_be_tried,
    } = unchanged_repositories(team_status, &unit)?;
    let mut targets = unit.targets;
    targets.extend(beside);
    targets.sort_by_key(|target_plan| target_plan.repo_status.repository.id);

    // `[regenerate]` in one repository may read the others.
    let mut setting = TrialSetting::new(team_status.team);
    for target_plan in &targets {
        setting = setting.with(target_plan.repo_status.repository, target_plan.route.merged);
    }
    let mut built = Vec::new();
    for target_plan in targets {
        let repository = target_plan.repo_status.repository;
        built.push(build_target(target_plan, &setting, message).in_repository(repository)?);
    }
    Ok(Built {
        targets: built,
        up_to_date: unit.up_to_date,
        cannot_be_tried,
        setting,
    })
}

/// The targets of the repositories in which a unit ships nothing.
#[derive(Default)]
struct UnchangedRepositories<'s> {
    targets: Vec<TargetPlan<'s>>,
    /// See [`Built::cannot_be_tried`].
    cannot_be_tried: Option<Error>,
}

/// Adds the target of each repository in which the unit ships nothing, since `verify` needs them all.
/// Beside a landing, such a repository has its target. Beside a push, it has the same teammates' work.
fn unchanged_repositories<'s>(
    team_status: &'s TeamStatus<'s>,
    unit: &Unit<'s>,
) -> Result<UnchangedRepositories<'s>> {
    let has_target = |repo_status: &&RepoStatus| {
        let id = repo_status.repository.id;
        unit.targets
            .iter()
            .any(|target_plan| target_plan.repo_status.repository.id == id)
    };
    let idle: Vec<&RepoStatus> = team_status
        .repo_statuses
        .iter()
        .filter(|repo_status| !has_target(repo_status))
        .collect();
    let mut beside = UnchangedRepositories::default();
    if unit.targets.is_empty() || idle.is_empty() {
        return Ok(beside);
    }
    let is_push = unit
        .targets
        .iter()
        .any(|target_plan| target_plan.push().is_some());
    let names: Vec<Name> = if is_push {
        team_status.with_prerequisites(&unit.members)?
    } else {
        Vec::new()
    };
    for repo_status in idle {
        match combine(repo_status, &unit.members, &names) {
            Ok(target_plan) => beside.targets.extend(target_plan),
            Err(stop) if is_push => {
                beside.cannot_be_tried = Some(stop.in_repository(repo_status.repository))
            }
            // Without a target, the trial takes a teammate's branch.
            Err(_) => {}
        }
    }
    Ok(beside)
}

fn build_target<'s>(
    target_plan: TargetPlan<'s>,
    setting: &TrialSetting,
    message: Option<&str>,
) -> Result<BuiltTarget<'s>> {
    let TargetPlan {
        repo_status,
        route,
        destination,
    } = target_plan;
    let payload = match destination {
        Destination::Target => {
            Payload::Landing(build_and_audit(repo_status, setting, &route, message)?)
        }
        Destination::OwnBranch(pushed) => {
            if let Some(step) = route.step_of(&pushed.teammates[0]) {
                route.check_regenerated(repo_status, setting, step)?;
            }
            Payload::OwnBranch(pushed)
        }
        Destination::CombinedBranch(mut pushed, combined) => {
            let work = build_and_audit(repo_status, setting, &route, message)?.tip;
            let tip = combined.put_on_branch(setting, &route, work, message)?;
            pushed.to = Some(tip);
            Payload::CombinedBranch {
                pushed,
                combined,
                work,
                tip,
            }
        }
        Destination::Nowhere => Payload::Nothing,
    };
    Ok(BuiltTarget {
        repo_status,
        route,
        payload,
    })
}

impl<'s> Built<'s> {
    /// Returns what a trial of these targets is to have.
    pub fn trial_of(&self, targets: &[&BuiltTarget]) -> Result<TrialSetting<'s>> {
        let mut setting = self.setting.clone();
        for target_plan in targets {
            let repository = target_plan.repo_status.repository;
            let result = match &target_plan.payload {
                Payload::Landing(commits) => commits.tip,
                Payload::CombinedBranch { tip, .. } => *tip,
                Payload::OwnBranch(_) | Payload::Nothing => target_plan
                    .route
                    .throwaway_result(target_plan.repo_status, &self.setting)
                    .in_repository(repository)?,
            };
            setting = setting.with(repository, result);
        }
        Ok(setting)
    }
}
