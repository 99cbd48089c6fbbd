//! Makes the commits of a unit, with its generated files made again, and has them audited.

use super::combined_branch::CombinedPushPlan;
use super::plan::{Destination, combine};
use super::{Lane, Pushed, Unit};
use crate::error::{Error, Result};
use crate::git::Oid;
use crate::integrate::{LandingCommits, RepoStatus, Route, TeamStatus, build_and_audit};
use crate::names::Name;
use crate::team::InRepository;
use crate::trial::TrialSetting;

/// A unit with its commits. Nothing has moved yet.
pub struct Built<'s> {
    /// They are in the order of the repositories.
    pub lanes: Vec<BuiltLane<'s>>,
    pub(super) up_to_date: Vec<Pushed>,
    /// Why the work of a repository that ships nothing cannot be put beside the rest.
    pub(super) cannot_be_tried: Option<Error>,
    pub(super) setting: TrialSetting<'s>,
}

/// A lane with its commits.
pub struct BuiltLane<'s> {
    pub repo_status: &'s RepoStatus<'s>,
    pub route: Route,
    pub(super) payload: Payload<'s>,
}

/// What a lane delivers.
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
    /// The lane is only there for `verify` or `try` to see.
    Nothing,
}

/// Makes the commits of a unit, and fails if the unit has blockers. `message` is that of `-m`.
pub fn build<'s>(
    team_status: &'s TeamStatus<'s>,
    unit: Unit<'s>,
    message: Option<&str>,
) -> Result<Built<'s>> {
    unit.check()?;
    let LanesBeside {
        lanes: beside,
        cannot_be_tried,
    } = lanes_beside(team_status, &unit)?;
    let mut lanes = unit.lanes;
    lanes.extend(beside);
    lanes.sort_by_key(|lane| lane.repo_status.repository.id);

    // `[regenerate]` in one repository may read the others.
    let mut setting = TrialSetting::new(team_status.team);
    for lane in &lanes {
        setting = setting.with(lane.repo_status.repository, lane.route.merged);
    }
    let mut built = Vec::new();
    for lane in lanes {
        let repository = lane.repo_status.repository;
        built.push(build_lane(lane, &setting, message).in_repository(repository)?);
    }
    Ok(Built {
        lanes: built,
        up_to_date: unit.up_to_date,
        cannot_be_tried,
        setting,
    })
}

/// The lanes of the repositories in which a unit ships nothing.
#[derive(Default)]
struct LanesBeside<'s> {
    lanes: Vec<Lane<'s>>,
    /// See [`Built::cannot_be_tried`].
    cannot_be_tried: Option<Error>,
}

/// Makes a lane for each repository in which the unit ships nothing, since `verify` needs them all.
/// Beside a landing, such a repository has its target. Beside a push, it has the same teammates' work.
fn lanes_beside<'s>(team_status: &'s TeamStatus<'s>, unit: &Unit<'s>) -> Result<LanesBeside<'s>> {
    let has_lane = |repo_status: &&RepoStatus| {
        let id = repo_status.repository.id;
        unit.lanes
            .iter()
            .any(|lane| lane.repo_status.repository.id == id)
    };
    let idle: Vec<&RepoStatus> = team_status
        .repo_statuses
        .iter()
        .filter(|repo_status| !has_lane(repo_status))
        .collect();
    let mut beside = LanesBeside::default();
    if unit.lanes.is_empty() || idle.is_empty() {
        return Ok(beside);
    }
    let is_push = unit.lanes.iter().any(|lane| lane.push().is_some());
    let names: Vec<Name> = if is_push {
        team_status.with_prerequisites(&unit.members)?
    } else {
        Vec::new()
    };
    for repo_status in idle {
        match combine(repo_status, &unit.members, &names) {
            Ok(lane) => beside.lanes.extend(lane),
            Err(stop) if is_push => {
                beside.cannot_be_tried = Some(stop.in_repository(repo_status.repository))
            }
            // Without a target, the trial takes a teammate's branch.
            Err(_) => {}
        }
    }
    Ok(beside)
}

fn build_lane<'s>(
    lane: Lane<'s>,
    setting: &TrialSetting,
    message: Option<&str>,
) -> Result<BuiltLane<'s>> {
    let Lane {
        repo_status,
        route,
        destination,
    } = lane;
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
    Ok(BuiltLane {
        repo_status,
        route,
        payload,
    })
}

impl<'s> Built<'s> {
    /// Returns what a trial of these lanes is to have.
    pub fn trial_of(&self, lanes: &[&BuiltLane]) -> Result<TrialSetting<'s>> {
        let mut setting = self.setting.clone();
        for lane in lanes {
            let repository = lane.repo_status.repository;
            let result = match &lane.payload {
                Payload::Landing(commits) => commits.tip,
                Payload::CombinedBranch { tip, .. } => *tip,
                Payload::OwnBranch(_) | Payload::Nothing => lane
                    .route
                    .throwaway_result(lane.repo_status, &self.setting)
                    .in_repository(repository)?,
            };
            setting = setting.with(repository, result);
        }
        Ok(setting)
    }
}
