//! `undo` takes back the last merge, cleanup or `up --take-changes`.
//!
//! If a cleanup moved `main` from A to M and removed `api`, `undo` moves `main` back to A and
//! restores `api` from its rescue. It refuses if `main` has moved on from M, since that would drop
//! someone's commits.

use schemars::JsonSchema;
use serde::Serialize;

use super::restore::{self, Restored};
use super::{Outcome, across};
use crate::authority::{self, Scope};
use crate::error::{Code, Error, Result};
use crate::git::Oid;
use crate::integrate::leftover_commits::{self, AffectedTeammate};
use crate::names::{Branch, Id, Name};
use crate::ops::across::InRepo;
use crate::paths::RepoPath;
use crate::problem::Merge;
use crate::safety::branch::{Moved, checkout_to_move};
use crate::safety::operation::{restore_rights, take_back};
use crate::safety::recover::recover;
use crate::safety::rescue::{Rescue, RescueKind};
use crate::safety::{handover, joint};
use crate::store::{JointMove, Operation, State, TargetMove, log};
use crate::team::{Effect, Repository};
use crate::text;

/// What `undo` took back.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "UndoReport")]
pub struct Report {
    pub dry_run: bool,
    pub moved_back: Vec<MovedBack>,
    pub teammates: Vec<Restored>,
    /// The changes that `up --take-changes` had moved, and that the lead has again.
    pub put_back: Vec<RepoPath>,
    /// Those of them that a teammate has worked on since, and so keeps too.
    pub also_kept: Vec<RepoPath>,
    /// Teammates that had synced the work that was taken back.
    #[serde(rename = "tainted")]
    pub affected: Vec<AffectedTeammate>,
}

/// A target that is back where it was before the merge.
#[derive(Serialize, JsonSchema)]
pub struct MovedBack {
    #[serde(skip_serializing_if = "InRepo::is_none")]
    pub repo: InRepo,
    pub target: Branch,
    pub from: Oid,
    pub to: Oid,
}

pub fn undo(repository: &Repository, effect: Effect) -> Result<Outcome<Report>> {
    let _turn = joint::take_turn(repository, effect)?;
    let parts = repository.parts()?;
    let states: Vec<State> = parts
        .iter()
        .map(|it| recover(it, effect))
        .collect::<Result<_>>()?;
    let id = last_operation(parts, &states)?;
    let mut plans = Vec::new();
    for (part, state) in parts.iter().zip(&states) {
        if let Some(operation) = state.operations.iter().find(|it| it.id == id) {
            plans.push(Plan::make(part, state, operation).map_err(|it| part.explain(it))?);
        }
    }
    // A teammate comes back with all of its worktrees, or stays in its rescues.
    let cannot = |plan: &Plan| {
        let is_planned = |name: &&Name| plan.rescues.iter().any(|it| it.teammate.name == **name);
        Vec::from_iter(
            plan.removed
                .iter()
                .filter(|name| !is_planned(name))
                .cloned(),
        )
    };
    let left_out = Vec::from_iter(plans.iter().flat_map(cannot));
    for plan in &mut plans {
        plan.rescues
            .retain(|it| !left_out.contains(&it.teammate.name));
        plan.restored
            .retain(|it| !left_out.contains(&it.identity.name));
    }
    if effect == Effect::Apply {
        apply(repository, &mut plans)?;
    }
    across::join(
        plans
            .into_iter()
            .map(|plan| (plan.repository, Ok(plan.into_outcome(effect)))),
    )
}

fn apply(repository: &Repository, plans: &mut [Plan]) -> Result<()> {
    let record = repository.set.as_ref().map(|set| JointMove {
        team: set.layout.team.clone(),
        operation: plans[0].operation.id,
        teammates: plans.iter().flat_map(Plan::landed).collect(),
        moves: plans
            .iter()
            .filter_map(|it| Some((it.repository.number?, (*it.moves.first()?).clone())))
            .collect(),
    });
    record
        .iter()
        .try_for_each(|it| joint::begin(repository, it))?;
    for plan in plans.iter_mut() {
        plan.move_back().map_err(|it| plan.repository.explain(it))?;
    }
    record
        .iter()
        .try_for_each(|it| joint::end(repository, it))?;

    let rescues = plans
        .iter()
        .flat_map(|plan| plan.rescues.iter().map(|it| (plan.repository, it)));
    let mut restored = restore::bring_back_all(rescues)?;
    for plan in plans {
        let own = restored.extract_if(.., |(part, _)| part.number == plan.repository.number);
        plan.restored = own.map(|(_, restored)| restored).collect();
        plan.finish()?;
    }
    Ok(())
}

/// What it takes to undo one operation.
struct Plan<'a> {
    repository: &'a Repository,
    state: &'a State,
    operation: &'a Operation,
    /// The teammates that the operation removed, and that are not back yet.
    removed: Vec<Name>,
    /// The moves to take back, the latest first.
    moves: Vec<&'a TargetMove>,
    /// The rescues that can be restored.
    rescues: Vec<Rescue>,
    /// The rescues of the changes that were taken from the lead.
    taken: Vec<Rescue>,
    /// What the restoring would bring back, and later what it has.
    restored: Vec<Restored>,
    also_kept: Vec<RepoPath>,
    /// Why each of the other rescues cannot be restored.
    left_out: Vec<Error>,
    affected: Vec<AffectedTeammate>,
}

impl<'a> Plan<'a> {
    fn make(
        repository: &'a Repository,
        state: &'a State,
        operation: &'a Operation,
    ) -> Result<Plan<'a>> {
        let mut rescues = Rescue::restorable(&repository.store)?;
        rescues.retain(|rescue| rescue.operation == Some(operation.id) && !is_back(state, rescue));
        let removed: Vec<Name> = rescues.iter().map(|it| it.teammate.name.clone()).collect();
        let landed = operation.landed.iter().map(|(name, _)| name);
        let scope = Scope::Teammates(landed.chain(&removed).collect());
        authority::require(repository, state, "undo a merge or cleanup", scope)?;

        let mut taken = Rescue::all(&repository.store)?;
        taken.retain(|it| {
            let is_whole = it.files(&repository.store).exists();
            it.operation == Some(operation.id) && it.kind == RescueKind::TakenFromLead && is_whole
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
        let mut plan = Plan {
            repository,
            state,
            also_kept: Vec::new(),
            taken,
            operation,
            removed,
            moves: Vec::new(),
            rescues: Vec::new(),
            restored: Vec::new(),
            left_out: Vec::new(),
            affected: Vec::new(),
        };
        for moved in operation.moves.iter().rev() {
            plan.add_move(repository, state, moved)?;
        }
        for rescue in rescues {
            plan.add_rescue(repository, rescue);
        }
        Ok(plan)
    }

    fn add_move(
        &mut self,
        repository: &Repository,
        state: &State,
        moved: &'a TargetMove,
    ) -> Result<()> {
        let repo = repository.git()?;
        // An operation may have moved a branch twice. The later move is taken back first.
        let later = self.moves.iter().rfind(|it| it.branch == moved.branch);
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
            return Err(self.overtaken(moved));
        }
        let affected = leftover_commits::by_undo(repo, state, self.operation, moved)?;
        self.affected.extend(affected);
        Ok(())
    }

    /// A teammate whose place has been taken stays in its rescue, and does not hold up the rest.
    fn add_rescue(&mut self, repository: &Repository, rescue: Rescue) {
        match restore::foresee(repository, &rescue) {
            Ok(restored) => {
                self.restored.push(restored);
                self.rescues.push(rescue);
            }
            Err(error) => self.left_out.push(
                error
                    .within(format!("{} is not restored", rescue.teammate.name))
                    .edit(|problem| problem.code = Code::Unfinished),
            ),
        }
    }

    fn overtaken(&self, moved: &TargetMove) -> Error {
        Error::from(Merge::MovedSinceMerge {
            target: &moved.branch,
            range: format!("{}..{}", moved.from.short(), moved.to.short()),
            removed: self.removed.iter().collect(),
        })
    }

    /// Lists whose work had landed, with the number of the repository.
    fn landed(&self) -> impl Iterator<Item = (usize, Name)> {
        let number = self.repository.number.unwrap_or_default();
        self.operation
            .landed
            .iter()
            .map(move |(name, _)| (number, name.clone()))
    }

    /// Puts the lead's changes and the targets back.
    fn move_back(&mut self) -> Result<()> {
        for rescue in &self.taken {
            self.also_kept
                .extend(handover::put_back(self.repository, rescue)?);
        }
        for moved in &self.moves {
            if take_back(self.repository, self.operation, moved)? == Moved::Overtaken {
                return Err(self.overtaken(moved));
            }
        }
        Ok(())
    }

    /// Takes the operation out of the state, with what it did to the teammates' rights.
    fn finish(&self) -> Result<()> {
        self.repository.store.update(|state| {
            state
                .operations
                .retain(|known| known.id != self.operation.id);
            restore_rights(state, self.operation);
            Ok(())
        })?;
        let mut done = Vec::from_iter(self.taken.first().map(|_| "changes put back".to_owned()));
        done.extend(
            self.moves
                .iter()
                .map(|it| format!("{} back to {}", it.branch, it.from.short())),
        );
        done.extend(
            self.rescues
                .iter()
                .map(|it| format!("{} restored", it.teammate.name)),
        );
        self.repository
            .log(self.state, log::Kind::Undo, text::list(done));
        Ok(())
    }

    fn into_outcome(self, effect: Effect) -> Outcome<Report> {
        let moved_back = self.moves.iter().map(|moved| MovedBack {
            repo: InRepo::default(),
            target: moved.branch.clone(),
            from: moved.to,
            to: moved.from,
        });
        let report = Report {
            dry_run: effect == Effect::DryRun,
            moved_back: moved_back.collect(),
            teammates: self.restored,
            put_back: self.taken.iter().flat_map(handover::paths_of).collect(),
            also_kept: self.also_kept,
            affected: self.affected,
        };
        Outcome::new(report, self.left_out)
    }
}

/// Finds the team's last operation that is no longer running. It has one id in all repositories.
fn last_operation(parts: &[Repository], states: &[State]) -> Result<Id> {
    let team = parts[0].team(&states[0]);
    let (mut last, mut other_team) = (Vec::new(), None);
    for (repository, state) in parts.iter().zip(states) {
        let is_running =
            |operation: &Operation| operation.by.is_some_and(|run| repository.is_alive(run));
        let finished = || state.operations.iter().filter(|it| !is_running(it));
        last.extend(finished().rfind(|it| it.team == team));
        other_team = finished().filter_map(|it| it.team.as_ref()).next_back();
    }
    let last = last.into_iter().max_by_key(|operation| operation.time);
    Ok(last.ok_or(Merge::NothingToUndo { other_team })?.id)
}

/// Tells whether `restore`, or an undo that was cut short, has brought the teammate back already.
/// A restored teammate keeps its time of creation, which tells it from a namesake.
fn is_back(state: &State, rescue: &Rescue) -> bool {
    let namesake = state.find(&rescue.teammate.name);
    namesake.is_some_and(|mate| mate.created == rescue.teammate.created)
}
