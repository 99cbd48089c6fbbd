//! `undo` takes back the last merge, cleanup or `up --take-changes`.
//!
//! If a cleanup moved `main` from A to M and removed `api`, `undo` moves `main` back to A and
//! restores `api` from its rescue. It refuses if `main` has moved on from M, since that would drop
//! someone's commits.

use schemars::JsonSchema;
use serde::Serialize;

use super::Outcome;
use super::restore::{self, Restored};
use crate::authority::{self, Scope};
use crate::error::{Code, Error, Result};
use crate::git::Oid;
use crate::integrate::leftover_commits::{self, AffectedTeammate};
use crate::names::{Branch, Name};
use crate::ownership::{Mode, Origin};
use crate::paths::RepoPath;
use crate::problem::Merge;
use crate::safety::branch::{Moved, checkout_to_move, move_branch, restore_edits};
use crate::safety::recover::recover;
use crate::safety::rescue::{Rescue, RescueKind};
use crate::safety::{displaced, handover};
use crate::store::{Operation, State, TargetMove, Teammate, log};
use crate::text;
use crate::workspace::{Effect, Workspace};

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
    pub target: Branch,
    pub from: Oid,
    pub to: Oid,
}

pub fn undo(ws: &Workspace, effect: Effect) -> Result<Outcome<Report>> {
    let state = recover(ws, effect)?;
    let plan = Plan::make(ws, &state)?;
    let mut also_kept = Vec::new();
    for rescue in plan.taken.iter().filter(|_| effect == Effect::Apply) {
        also_kept.extend(handover::put_back(ws, rescue)?);
    }
    let teammates = match effect {
        Effect::DryRun => plan.foreseen,
        Effect::Apply => plan.apply(ws, &state)?,
    };
    let moved_back = plan.moves.iter().map(|moved| MovedBack {
        target: moved.branch.clone(),
        from: moved.to,
        to: moved.from,
    });
    let report = Report {
        dry_run: effect == Effect::DryRun,
        moved_back: moved_back.collect(),
        teammates,
        put_back: plan.taken.iter().flat_map(handover::paths_of).collect(),
        also_kept,
        affected: plan.affected,
    };
    Ok(Outcome::new(report, plan.left_out))
}

/// What it takes to undo one operation.
struct Plan<'a> {
    operation: &'a Operation,
    /// The teammates that the operation removed, and that are not back yet.
    removed: Vec<Name>,
    /// The moves to take back, the latest first.
    moves: Vec<&'a TargetMove>,
    /// The rescues that can be restored.
    rescues: Vec<Rescue>,
    /// The rescues of the changes that were taken from the lead.
    taken: Vec<Rescue>,
    /// What the restoring would bring back.
    foreseen: Vec<Restored>,
    /// Why each of the other rescues cannot be restored.
    left_out: Vec<Error>,
    affected: Vec<AffectedTeammate>,
}

impl<'a> Plan<'a> {
    fn make(ws: &Workspace, state: &'a State) -> Result<Plan<'a>> {
        let operation = last_operation(ws, state)?;
        let mut rescues = Rescue::restorable(&ws.store)?;
        rescues.retain(|rescue| rescue.operation == Some(operation.id) && !is_back(state, rescue));
        let removed: Vec<Name> = rescues.iter().map(|it| it.teammate.name.clone()).collect();
        let landed = operation.landed.iter().map(|(name, _)| name);
        let scope = Scope::Teammates(landed.chain(&removed).collect());
        authority::require(ws, state, "undo a merge or cleanup", scope)?;

        let mut taken = Rescue::all(&ws.store)?;
        taken.retain(|it| {
            let is_whole = it.files(&ws.store).exists();
            it.operation == Some(operation.id) && it.kind == RescueKind::TakenFromLead && is_whole
        });
        for rescue in &taken {
            authority::require(ws, state, "put the lead's changes back", Scope::Repository)?;
            handover::check_way_back(ws, rescue)?;
        }
        let mut plan = Plan {
            taken,
            operation,
            removed,
            moves: Vec::new(),
            rescues: Vec::new(),
            foreseen: Vec::new(),
            left_out: Vec::new(),
            affected: Vec::new(),
        };
        for moved in operation.moves.iter().rev() {
            plan.add_move(ws, state, moved)?;
        }
        for rescue in rescues {
            plan.add_rescue(ws, rescue);
        }
        Ok(plan)
    }

    fn add_move(&mut self, ws: &Workspace, state: &State, moved: &'a TargetMove) -> Result<()> {
        let repo = ws.repo()?;
        // An operation may have moved a branch twice. The later move is taken back first.
        let later = self.moves.iter().rfind(|it| it.branch == moved.branch);
        let tip = match later {
            Some(later) => Some(later.from),
            None => repo.tip(&moved.branch)?,
        };
        if tip == Some(moved.to) {
            if later.is_none() {
                let back = [moved.to, moved.from];
                checkout_to_move(ws, state, &moved.branch, back, &|_| false)?;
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
    fn add_rescue(&mut self, ws: &Workspace, rescue: Rescue) {
        match restore::foresee(ws, &rescue) {
            Ok(restored) => {
                self.foreseen.push(restored);
                self.rescues.push(rescue);
            }
            Err(error) => self.left_out.push(Error {
                code: Code::Unfinished,
                ..error.within(format!("{} is not restored", rescue.teammate.name))
            }),
        }
    }

    fn overtaken(&self, moved: &TargetMove) -> Error {
        Error::from(Merge::MovedSinceMerge {
            target: &moved.branch,
            range: format!("{}..{}", moved.from.short(), moved.to.short()),
            removed: self.removed.iter().collect(),
        })
    }

    fn apply(&self, ws: &Workspace, state: &State) -> Result<Vec<Restored>> {
        let mut done = Vec::from_iter(self.taken.first().map(|_| "changes put back".to_owned()));
        for moved in &self.moves {
            let back = TargetMove {
                branch: moved.branch.clone(),
                from: moved.to,
                to: moved.from,
            };
            displaced::keep(ws.repo()?, back.from)?;
            if move_branch(ws, &back, |_| Ok(()))? == Moved::Overtaken {
                return Err(self.overtaken(moved));
            }
            let equal = self
                .operation
                .equal_edits
                .iter()
                .filter(|it| it.0 == moved.to);
            let equal = Vec::from_iter(equal.map(|(_, path)| path.clone()));
            if !equal.is_empty() {
                restore_edits(ws, moved, &equal)?;
            }
            done.push(format!("{} back to {}", back.branch, back.to.short()));
        }
        let mut restored = Vec::new();
        for rescue in &self.rescues {
            restored.push(restore::bring_back(ws, rescue)?);
            done.push(format!("{} restored", rescue.teammate.name));
        }
        ws.store.update(|state| {
            forget(state, self.operation);
            Ok(())
        })?;
        ws.log(state, log::Kind::Undo, text::list(done));
        Ok(restored)
    }
}

/// Finds the team's last operation that is no longer running.
fn last_operation<'a>(ws: &Workspace, state: &'a State) -> Result<&'a Operation> {
    let team = ws.team(state);
    let is_running = |operation: &Operation| operation.by.is_some_and(|run| ws.is_alive(run));
    let finished = || state.operations.iter().filter(|it| !is_running(it));
    if let Some(operation) = finished().rfind(|it| it.team == team) {
        return Ok(operation);
    }
    let other_team = finished().filter_map(|it| it.team.as_ref()).next_back();
    Err(Merge::NothingToUndo { other_team }.into())
}

/// Tells whether `restore`, or an undo that was cut short, has brought the teammate back already.
/// A restored teammate keeps its time of creation, which tells it from a namesake.
fn is_back(state: &State, rescue: &Rescue) -> bool {
    let namesake = state.find(&rescue.teammate.name);
    namesake.is_some_and(|mate| mate.created == rescue.teammate.created)
}

/// Takes the operation out of the state, with what it did to the teammates' rights.
fn forget(state: &mut State, operation: &Operation) {
    state.operations.retain(|known| known.id != operation.id);
    for (name, shares) in &operation.ended_shares {
        if let Ok(mate) = state.get_mut(name) {
            mate.rights.shares.extend(shares.iter().cloned());
        }
    }
    for (name, pattern) in &operation.ended_claims {
        let is_free = |mate: &Teammate| {
            let policy = state.policy(&mate.target);
            pattern
                .single_files()
                .iter()
                .all(|file| policy.holder(file).owner().is_none())
        };
        if state.find(name).is_some_and(is_free) {
            let _ = state.grant(name, [pattern.clone()], Origin::Written);
        }
    }
    // A scratch teammate claimed its files by landing, and a rival may now want them.
    for mate in &mut state.teammates {
        let has_landed = operation.landed.iter().any(|(name, _)| *name == mate.name);
        if has_landed && (mate.is_rival || mate.rights.mode == Mode::Scratch) {
            mate.rights.mode = Mode::Scratch;
            mate.rights.claims.clear();
        }
    }
}
