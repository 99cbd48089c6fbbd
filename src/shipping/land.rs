//! Moves the targets of verified work, all of them or none.
//!
//! A target must never hold half of a team's work. So the commits for `api` and `web` have been made
//! beside `main`, and `main` moves past both in one step.

use super::Verified;
use super::build::{BuiltTarget, Payload};
use crate::error::{Error, Result};
use crate::integrate::gate::{self, Violation};
use crate::integrate::{LandingCommits, LandingStep, Permissions, RepoStatus, Route, keep_tips};
use crate::names::{Id, Name};
use crate::ownership::{Mode, Origin, Pattern, Verdict};
use crate::problem::CheckoutProblem;
use crate::safety::branch::{Moved, move_branch};
use crate::safety::multi_repo_move;
use crate::store::journal::step;
use crate::store::{MultiRepoMove, State, TargetMove, log};
use crate::team::{InRepository, Repository, Team};
use crate::text;

/// How far a landing has got.
#[derive(PartialEq, Eq)]
pub enum LandingProgress {
    /// Every target has moved.
    All,
    /// Someone has moved a target meanwhile, so the plan must be made again.
    Overtaken,
}

/// The work that has landed on one target.
pub struct Landed<'s> {
    pub repo_status: &'s RepoStatus<'s>,
    pub route: Route,
    pub commits: LandingCommits,
}

impl<'s> Verified<'s> {
    /// Moves the targets, as a part of the operation that `undo` takes back. It lists those that have
    /// moved, which after a failure may be some of them.
    pub fn land(self, team: &Team, operation: Id) -> (Vec<Landed<'s>>, Result<LandingProgress>) {
        let mut landings = Vec::new();
        for BuiltTarget {
            repo_status,
            route,
            payload,
        } in self.into_built().targets
        {
            if let Payload::Landing(commits) = payload {
                landings.push(Landed {
                    repo_status,
                    route,
                    commits,
                });
            }
        }
        let mut moved = Vec::new();
        let arrival = move_as_one(team, &landings, operation, &mut moved);
        let mut has_moved = moved.into_iter();
        landings.retain(|_| has_moved.next().unwrap_or(false));
        (landings, arrival)
    }
}

/// `moved` gets an answer for each of the first landings: whether its target has moved for good.
fn move_as_one(
    team: &Team,
    landings: &[Landed],
    operation: Id,
    moved: &mut Vec<bool>,
) -> Result<LandingProgress> {
    for Landed {
        repo_status, route, ..
    } in landings
    {
        let repository = repo_status.repository;
        for step in &route.steps {
            step.check_still_offered(repository, "the merge")
                .in_repository(repository)?;
        }
    }
    let Some(set) = team.set() else {
        return move_each(landings, operation, moved);
    };
    let record = multi_repo_move_record(&set.layout.team, landings, operation);
    multi_repo_move::begin(team.first(), &record)?;
    let arrival = move_each(landings, operation, &mut Vec::new());
    match arrival {
        Ok(LandingProgress::All) => multi_repo_move::end(team.first(), &record)?,
        Ok(LandingProgress::Overtaken) | Err(_) => multi_repo_move::settle(team)?,
    }
    for landing in landings {
        moved.push(multi_repo_move::has_happened(
            landing.repo_status.repository,
            &landing.target_move(),
        )?);
    }
    arrival
}

fn multi_repo_move_record(label: &Name, landings: &[Landed], operation: Id) -> MultiRepoMove {
    let mut record = MultiRepoMove {
        team: label.clone(),
        operation,
        teammates: Vec::new(),
        moves: Vec::new(),
    };
    for landing in landings {
        let id = landing.repo_status.repository.id;
        let steps = landing.route.steps.iter();
        record
            .teammates
            .extend(steps.map(|step| (id, step.teammate.name.clone())));
        record.moves.push((id, landing.target_move()));
    }
    record
}

fn move_each(landings: &[Landed], operation: Id, moved: &mut Vec<bool>) -> Result<LandingProgress> {
    for landing in landings {
        let Landed {
            repo_status,
            route,
            commits,
        } = landing;
        step();
        if landing
            .move_target(operation)
            .in_repository(repo_status.repository)?
            == Moved::Overtaken
        {
            return Ok(LandingProgress::Overtaken);
        }
        moved.push(true);
        let names = text::list(route.steps.iter().map(|step| &step.teammate.name));
        let detail = format!("{names} into {} at {}", route.target, commits.tip.short());
        repo_status
            .repository
            .log(repo_status.state, log::Kind::Merge, detail);
    }
    Ok(LandingProgress::All)
}

impl Landed<'_> {
    fn target_move(&self) -> TargetMove {
        TargetMove {
            branch: self.route.target.clone(),
            from: self.route.from,
            to: self.commits.tip,
        }
    }

    fn move_target(&self, operation: Id) -> Result<Moved> {
        let repository = self.repo_status.repository;
        keep_tips(repository.git()?, &self.commits.landings)?;
        let change = self.target_move();
        move_branch(repository, &change, |state| {
            for step in &self.route.steps {
                claim_for(repository, state, step)?;
            }
            state.ledger.extend(self.commits.landings.iter().cloned());
            if let Some(operation) = state
                .operations
                .iter_mut()
                .find(|known| known.id == operation)
            {
                operation.moves.push(change.clone());
                let steps = self.route.steps.iter();
                operation
                    .landed
                    .extend(steps.map(|step| (step.teammate.name.clone(), step.tip)));
            }
            Ok(())
        })
    }
}

/// Asks the policy once more, under the lock, and records what the teammate claims by landing it.
fn claim_for(repository: &Repository, state: &mut State, step: &LandingStep) -> Result<()> {
    let LandingStep {
        teammate, paths, ..
    } = step;
    let changed = || {
        Error::from(CheckoutProblem::ChangedMeanwhile {
            name: &teammate.name,
            during: "the merge",
        })
    };
    let is_same = state
        .by_id(teammate.id)
        .is_some_and(|now| now.phase == teammate.phase && now.target == teammate.target);
    if !is_same {
        return Err(changed());
    }
    let permissions = Permissions::of(repository, state, teammate);
    let mut claimed = Vec::new();
    for path in paths {
        match permissions.may_land(path) {
            Verdict::Allowed => {}
            Verdict::Claims => claimed.push(Pattern::exact(path)),
            Verdict::Denied(denial) => {
                let violation = Violation {
                    path: path.clone(),
                    denial,
                };
                return Err(
                    gate::refusal_unseen(&teammate.name, &[violation]).unwrap_or_else(changed)
                );
            }
        }
    }
    // A scratch teammate keeps what it has landed, so that a rival cannot land on top of it.
    let origin = match teammate.rights.mode {
        Mode::Scratch => Origin::Claimed,
        _ => Origin::Written,
    };
    state.grant(&teammate.name, claimed, origin)
}
