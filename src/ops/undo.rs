//! `undo` takes back the last merge, cleanup or `up --take-changes`.
//!
//! If a cleanup moved `main` from A to M and removed `api`, `undo` moves `main` back to A and
//! restores `api` from its rescue. If `main` has moved on from M, that would drop someone's commits.
//! Then it refuses, and `undo --revert` takes the work out with a new commit.

use schemars::JsonSchema;
use serde::Serialize;

use super::Outcome;
use super::restore::Restored;
use crate::authority::{self, Scope};
use crate::error::{Code, Error, Result};
use crate::git::Oid;
use crate::integrate::Revert;
use crate::integrate::leftover_commits::{self, AffectedTeammate};
use crate::names::{Branch, Id, Name};
use crate::place::{InRepo, TeamPath};
use crate::problem::UndoProblem;
use crate::safety::branch::{Moved, checkout_to_move};
use crate::safety::operation::{restore_rights, take_back};
use crate::safety::recover;
use crate::safety::rescue::{Rescue, RescueKind};
use crate::safety::{handover, multi_repo_move};
use crate::store::{MultiRepoMove, Operation, State, TargetMove, log};
use crate::team::{Effect, InRepository, RepoId, Repository, Snapshot, Team};
use crate::team_plan::{self, RestorePlan};
use crate::text;

/// What `undo` took back.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "UndoReport")]
pub struct Report {
    pub dry_run: bool,
    pub moved_back: Vec<MovedBack>,
    /// The merges that a new commit has taken back. Each had moved its target `from` one commit `to` another.
    pub reverted: Vec<MovedBack>,
    pub teammates: Vec<Restored>,
    /// The changes that `up --take-changes` had moved, and that the lead has again.
    pub put_back: Vec<TeamPath>,
    /// Those of them that a teammate has worked on since, and so keeps too.
    pub also_kept: Vec<TeamPath>,
    /// Teammates that had synced the work that was taken back.
    #[serde(rename = "tainted")]
    pub affected: Vec<AffectedTeammate>,
}

/// A move of a target.
#[derive(Serialize, JsonSchema)]
pub struct MovedBack {
    #[serde(skip_serializing_if = "InRepo::is_none")]
    pub repo: InRepo,
    pub target: Branch,
    pub from: Oid,
    pub to: Oid,
}

/// What to do about a target that has moved since the merge.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfMoved {
    Refuse,
    Revert,
}

pub fn undo(team: &Team, if_moved: IfMoved, effect: Effect) -> Result<Outcome<Report>> {
    team.repositories()?;
    for repository in team.present() {
        crate::checkout::follow_renames_for_undo(repository)?;
    }
    let (_lock, now) = recover::begin(team, effect)?;
    let id = last_operation(&now)?;
    let mut plans = Vec::new();
    for (repository, state) in now.repositories() {
        if let Some(operation) = state.operations.iter().find(|operation| operation.id == id) {
            plans.push(
                UndoPlan::make(repository, state, operation, if_moved).in_repository(repository)?,
            );
        }
    }
    let (mut restore_plans, mut errors) = plan_restores(&plans);
    let mut also_kept = Vec::new();
    if effect == Effect::Apply {
        also_kept = move_all_back(team, &plans)?;
        let rescues: Vec<_> = restore_plans
            .iter()
            .map(|restore_plan| (restore_plan.repository, restore_plan.rescue))
            .collect();
        restore_plans = team_plan::bring_back(team, &rescues)?;
        for plan in &plans {
            for revert in &plan.reverts {
                errors.extend(revert.hand_back().in_repository(plan.repository)?);
            }
            plan.finish(&restore_plans)?;
        }
    }
    let mut report = Report {
        dry_run: effect == Effect::DryRun,
        moved_back: Vec::new(),
        reverted: Vec::new(),
        teammates: Restored::all_of(&restore_plans),
        put_back: Vec::new(),
        also_kept,
        affected: Vec::new(),
    };
    for plan in plans {
        plan.add_to(&mut report);
    }
    Ok(Outcome::new(report, errors))
}

/// Returns the teammates that can come back, and why each of the others cannot. A teammate whose
/// place has been taken in any repository stays in its rescues, and does not hold up the rest.
fn plan_restores<'p>(plans: &'p [UndoPlan]) -> (Vec<RestorePlan<'p>>, Vec<Error>) {
    let (mut restore_plans, mut staying, mut errors) = (Vec::new(), Vec::new(), Vec::new());
    for plan in plans {
        for rescue in &plan.rescues {
            let name = &rescue.teammate.name;
            match RestorePlan::foresee(plan.repository, plan.state, rescue) {
                Ok(restore_plan) => restore_plans.push(restore_plan),
                Err(error) => {
                    staying.push(name);
                    let error = error.within(format!("{name} is not restored"));
                    errors.push(error.edit(|problem| problem.code = Code::Unfinished));
                }
            }
        }
    }
    restore_plans.retain(|restore_plan| !staying.contains(&&restore_plan.teammate.name));
    (restore_plans, errors)
}

/// Puts the lead's changes and the targets back. It lists the changes that a teammate keeps too.
fn move_all_back(team: &Team, plans: &[UndoPlan]) -> Result<Vec<TeamPath>> {
    let record = team.set().map(|set| MultiRepoMove {
        team: set.layout.team.clone(),
        operation: plans[0].operation.id,
        teammates: plans.iter().flat_map(UndoPlan::landed).collect(),
        moves: plans
            .iter()
            .filter_map(|plan| Some((plan.repository.id, (*plan.moves.first()?).clone())))
            .collect(),
    });
    if let Some(record) = &record {
        multi_repo_move::begin(team.first(), record)?;
    }
    let mut also_kept = Vec::new();
    for plan in plans {
        also_kept.extend(plan.move_back().in_repository(plan.repository)?);
    }
    if let Some(record) = &record {
        multi_repo_move::end(team.first(), record)?;
    }
    Ok(also_kept)
}

/// What it takes to undo an operation in one repository.
struct UndoPlan<'a> {
    repository: &'a Repository,
    state: &'a State,
    operation: &'a Operation,
    /// The moves to take back, the latest first.
    moves: Vec<&'a TargetMove>,
    /// The moves that later commits lie on.
    reverts: Vec<Revert<'a>>,
    /// The rescues of the teammates that the operation removed, and that are not back yet.
    rescues: Vec<Rescue>,
    /// The rescues of the changes that were taken from the lead.
    taken: Vec<Rescue>,
    affected: Vec<AffectedTeammate>,
}

impl<'a> UndoPlan<'a> {
    fn make(
        repository: &'a Repository,
        state: &'a State,
        operation: &'a Operation,
        if_moved: IfMoved,
    ) -> Result<UndoPlan<'a>> {
        let mut rescues = Rescue::restorable(&repository.store)?;
        rescues.retain(|rescue| rescue.operation == Some(operation.id) && !is_back(state, rescue));
        let removed = rescues.iter().map(|rescue| &rescue.teammate.name);
        let landed = operation.landed.iter().map(|(name, _)| name);
        let scope = Scope::Teammates(landed.chain(removed).collect());
        authority::require(repository, state, "undo a merge or cleanup", scope)?;

        let mut taken = Rescue::all(&repository.store)?;
        taken.retain(|rescue| {
            let is_whole = rescue.files(&repository.store).exists();
            rescue.operation == Some(operation.id)
                && rescue.kind == RescueKind::TakenFromLead
                && is_whole
        });
        for rescue in &taken {
            authority::require(
                repository,
                state,
                "put the lead's changes back",
                Scope::Repository,
            )?;
            handover::check_way_back(repository, rescue)?;
        }
        let mut plan = UndoPlan {
            repository,
            state,
            taken,
            operation,
            moves: Vec::new(),
            reverts: Vec::new(),
            rescues,
            affected: Vec::new(),
        };
        for moved in operation.moves.iter().rev() {
            plan.add_move(moved, if_moved)?;
        }
        Ok(plan)
    }

    fn add_move(&mut self, moved: &'a TargetMove, if_moved: IfMoved) -> Result<()> {
        let (repository, state) = (self.repository, self.state);
        let repo = repository.git()?;
        // An operation may have moved a branch twice. The later move is taken back first.
        let later = self
            .moves
            .iter()
            .rfind(|planned| planned.branch == moved.branch);
        let tip = match later {
            Some(later) => Some(later.from),
            None => repo.tip(&moved.branch)?,
        };
        if tip == Some(moved.to) {
            if later.is_none() {
                let back = [moved.to, moved.from];
                checkout_to_move(repository, state, &moved.branch, back, &|_| false)?;
            }
            self.moves.push(moved);
        } else if tip != Some(moved.from) {
            let tip = tip.ok_or(UndoProblem::TargetDeleted {
                target: &moved.branch,
                last_tip: moved.to.short(),
                team: &self.operation.team,
            })?;
            if let IfMoved::Refuse = if_moved {
                return Err(self.overtaken(moved));
            }
            self.reverts
                .push(Revert::plan(repository, state, moved, tip)?);
            return Ok(());
        }
        let affected = leftover_commits::by_undo(repository, state, self.operation, moved)?;
        self.affected.extend(affected);
        Ok(())
    }

    fn overtaken(&self, moved: &TargetMove) -> Error {
        Error::from(UndoProblem::MovedSinceMerge {
            target: &moved.branch,
            range: format!("{}..{}", moved.from.short(), moved.to.short()),
            removed: self
                .rescues
                .iter()
                .map(|rescue| &rescue.teammate.name)
                .collect(),
            team: &self.operation.team,
        })
    }

    /// Lists whose work had landed, with the id of the repository.
    fn landed(&self) -> impl Iterator<Item = (RepoId, Name)> {
        let repo_id = self.repository.id;
        self.operation
            .landed
            .iter()
            .map(move |(name, _)| (repo_id, name.clone()))
    }

    fn move_back(&self) -> Result<Vec<TeamPath>> {
        let mut also_kept = Vec::new();
        for rescue in &self.taken {
            let paths = handover::put_back(self.repository, rescue)?;
            also_kept.extend(self.repository.place.paths(&paths));
        }
        for moved in &self.moves {
            if take_back(self.repository, self.operation, moved)? == Moved::Overtaken {
                return Err(self.overtaken(moved));
            }
        }
        for revert in &self.reverts {
            if revert.commit()? == Moved::Overtaken {
                return Err(self.overtaken(revert.landed));
            }
        }
        Ok(also_kept)
    }

    /// Takes the operation out of the state, with what it did to the teammates' rights.
    fn finish(&self, restore_plans: &[RestorePlan]) -> Result<()> {
        self.repository.store.update(|state| {
            state
                .operations
                .retain(|known| known.id != self.operation.id);
            restore_rights(state, self.operation);
            Ok(())
        })?;
        let mut done = Vec::new();
        if !self.taken.is_empty() {
            done.push("changes put back".to_owned());
        }
        for moved in &self.moves {
            done.push(format!("{} back to {}", moved.branch, moved.from.short()));
        }
        for revert in &self.reverts {
            done.push(format!("{} reverted", revert.landed.to.short()));
        }
        let restored = restore_plans
            .iter()
            .filter(|restore_plan| restore_plan.repository.id == self.repository.id);
        done.extend(
            restored.map(|restore_plan| format!("{} restored", restore_plan.teammate.name)),
        );
        self.repository
            .log(self.state, log::Kind::Undo, text::list(done));
        Ok(())
    }

    fn add_to(self, report: &mut Report) {
        let place = &self.repository.place;
        report
            .moved_back
            .extend(self.moves.iter().map(|moved| MovedBack {
                repo: place.in_repo(),
                target: moved.branch.clone(),
                from: moved.to,
                to: moved.from,
            }));
        for Revert { landed, .. } in &self.reverts {
            report.reverted.push(MovedBack {
                repo: place.in_repo(),
                target: landed.branch.clone(),
                from: landed.from,
                to: landed.to,
            });
        }
        for rescue in &self.taken {
            report.put_back.extend(
                handover::paths_of(rescue)
                    .into_iter()
                    .map(|path| place.path(&path)),
            );
        }
        report.affected.extend(self.affected);
    }
}

/// Finds the team's last operation that is no longer running. It has one id in all repositories.
fn last_operation(now: &Snapshot) -> Result<Id> {
    let label = now.label();
    let (mut last, mut other_team) = (Vec::new(), None);
    for (repository, state) in now.repositories() {
        let is_running =
            |operation: &Operation| operation.by.is_some_and(|run| repository.is_alive(run));
        let finished = || {
            state
                .operations
                .iter()
                .filter(|operation| !is_running(operation))
        };
        last.extend(finished().rfind(|operation| operation.team == label));
        let mut teams = finished().filter_map(|operation| operation.team.as_ref());
        other_team = teams.next_back().or(other_team);
    }
    let last = last.into_iter().max_by_key(|operation| operation.time);
    Ok(last.ok_or(UndoProblem::NothingToUndo { other_team })?.id)
}

/// Tells whether `restore`, or an undo that was cut short, has brought the teammate back already.
/// A restored teammate keeps its time of creation, which tells it from a namesake.
fn is_back(state: &State, rescue: &Rescue) -> bool {
    let namesake = state.find(&rescue.teammate.name);
    namesake.is_some_and(|teammate| teammate.created == rescue.teammate.created)
}
