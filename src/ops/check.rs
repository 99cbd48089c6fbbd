//! `check` tells which changes of each teammate a merge would refuse, committed or not.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Identity, Outcome};
use crate::error::{Error, Result};
use crate::integrate::gate::Violation;
use crate::integrate::{RepoStatus, TeamStatus, TeammateStatus};
use crate::names::Name;
use crate::place::TeamPath;
use crate::system::processes::Callers;
use crate::team::Team;

/// The verdict on each teammate.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CheckReport")]
pub struct Report {
    pub teammates: Vec<Entry>,
}

/// The verdict on one teammate.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CheckEntry")]
pub struct Entry {
    #[serde(flatten)]
    pub identity: Identity,
    pub passed: bool,
    pub changed: Vec<TeamPath>,
    pub violations: Vec<Violation<TeamPath>>,
}

pub fn check(team: &Team, names: &[Name]) -> Result<Outcome<Report>> {
    let now = team.read()?;
    let members = now.select(names)?;
    let team_status = TeamStatus::around(&now, &members, Callers::Count)?;
    let (mut teammates, mut errors) = (Vec::new(), Vec::new());
    for member in &members {
        let mut entry = Entry {
            identity: member.first().into(),
            passed: true,
            changed: Vec::new(),
            violations: Vec::new(),
        };
        for (repo_status, teammate_status) in team_status.worktrees_of(member.name) {
            let place = &repo_status.repository.place;
            entry.changed.extend(place.paths(&teammate_status.unlanded));
            let violations = teammate_status.violations.iter();
            entry
                .violations
                .extend(violations.map(|violation| violation.for_report(place)));
            if let Some(objection) = objection(repo_status, teammate_status) {
                entry.passed = false;
                errors.push(objection.at(place));
            }
        }
        teammates.push(entry);
    }
    Ok(Outcome::new(Report { teammates }, errors))
}

fn objection(repo_status: &RepoStatus, teammate_status: &TeammateStatus) -> Option<Error> {
    let refusal = match teammate_status.worktree.tip {
        Some(_) => repo_status.refusal(teammate_status, &teammate_status.violations),
        None => Ok(teammate_status.worktree.out_of_order()),
    };
    // What could not be inspected does not pass.
    match refusal {
        Ok(Some(error)) | Err(error) => Some(error),
        Ok(None) => teammate_status.unknown(),
    }
}
