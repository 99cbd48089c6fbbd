//! `undo`: take back the last merge or cleanup.

use schemars::JsonSchema;
use serde::Serialize;

use super::Outcome;
use super::restore::{Restored, bring_back};
use crate::authority::{self, Scope};
use crate::error::{Code, Error, Result};
use crate::git::Oid;
use crate::integrate::branch::{Moved, checkout_to_move, move_branch};
use crate::integrate::leftover_commits::{self, AffectedTeammate};
use crate::integrate::recover::recover;
use crate::names::Branch;
use crate::ownership::Mode;
use crate::problem::Merge;
use crate::safety::displaced;
use crate::safety::rescue::Rescue;
use crate::store::{TargetMove, Teammate, log};
use crate::text;
use crate::workspace::{Effect, Workspace};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "UndoReport")]
pub struct Report {
    pub dry_run: bool,
    pub moved_back: Vec<MovedBack>,
    pub teammates: Vec<Restored>,
    /// Teammates that had synced the work that was taken back.
    #[serde(rename = "tainted")]
    pub affected: Vec<AffectedTeammate>,
}

#[derive(Serialize, JsonSchema)]
pub struct MovedBack {
    pub target: Branch,
    pub from: Oid,
    pub to: Oid,
}

pub fn undo(ws: &Workspace, effect: Effect) -> Result<Outcome<Report>> {
    let (state, repo) = (recover(ws, effect)?, ws.repo()?);
    let team = ws.team(&state);
    let finished = || {
        state
            .operations
            .iter()
            .filter(|operation| !operation.by.is_some_and(|run| ws.is_alive(run)))
    };
    let Some(operation) = finished().rfind(|operation| operation.team == team) else {
        let other = finished()
            .filter_map(|operation| operation.team.as_ref())
            .next_back();
        return Err(Merge::NothingToUndo { other_team: other }.into());
    };
    let mut rescues = Rescue::restorable(&ws.store)?;
    // One that `restore`, or an undo that was cut short, has brought back keeps its time of creation.
    let is_back = |rescue: &Rescue| {
        state
            .find(&rescue.teammate.name)
            .is_some_and(|mate| mate.created == rescue.teammate.created)
    };
    rescues.retain(|rescue| rescue.operation == Some(operation.id) && !is_back(rescue));
    let mut report = Report {
        dry_run: effect == Effect::DryRun,
        moved_back: Vec::new(),
        teammates: Vec::new(),
        affected: Vec::new(),
    };

    let names: Vec<_> = rescues
        .iter()
        .map(|rescue| rescue.teammate.name.clone())
        .collect();
    let landed = operation.landed.iter().map(|(name, _)| name);
    authority::require(
        ws,
        &state,
        "undo a merge or cleanup",
        Scope::Teammates(landed.chain(&names).collect()),
    )?;
    let overtaken = |moved: &TargetMove| {
        let range = format!("{}..{}", moved.from.short(), moved.to.short());
        Error::from(Merge::MovedSinceMerge {
            target: &moved.branch,
            range,
            removed: names.iter().collect(),
        })
    };
    let mut backs: Vec<TargetMove> = Vec::new();
    for moved in operation.moves.iter().rev() {
        let planned = backs
            .iter()
            .rfind(|back| back.branch == moved.branch)
            .map(|back| back.to);
        let tip = planned.or(repo.tip(&moved.branch)?);
        if tip == Some(moved.to) {
            if planned.is_none() {
                checkout_to_move(ws, &state, &moved.branch, [moved.to, moved.from], &|_| {
                    false
                })?;
            }
            backs.push(TargetMove {
                branch: moved.branch.clone(),
                from: moved.to,
                to: moved.from,
            });
        } else if tip != Some(moved.from) {
            return Err(overtaken(moved));
        }
        report
            .affected
            .extend(leftover_commits::by_undo(repo, &state, operation, moved)?);
    }
    // A teammate whose place has been taken stays in its rescue, and does not hold up the rest.
    let mut left_out = Vec::new();
    for rescue in std::mem::take(&mut rescues) {
        match bring_back(ws, &rescue, Effect::DryRun) {
            Ok(restored) => {
                report.teammates.push(restored);
                rescues.push(rescue);
            }
            Err(error) => left_out.push(Error {
                code: Code::Unfinished,
                ..error.within(format!("{} is not restored", rescue.teammate.name))
            }),
        }
    }
    report.moved_back = backs
        .iter()
        .map(|back| MovedBack {
            target: back.branch.clone(),
            from: back.from,
            to: back.to,
        })
        .collect();
    if effect == Effect::DryRun {
        return Ok(Outcome::new(report, left_out));
    }

    for back in &backs {
        displaced::keep(repo, back.from)?;
        if move_branch(ws, back, |_| Ok(()))? == Moved::Overtaken {
            return Err(overtaken(&TargetMove {
                branch: back.branch.clone(),
                from: back.to,
                to: back.from,
            }));
        }
    }
    report.teammates = rescues
        .iter()
        .map(|rescue| bring_back(ws, rescue, effect))
        .collect::<Result<_>>()?;
    ws.store.update(|state| {
        state.operations.retain(|known| known.id != operation.id);
        for (name, shares) in &operation.ended_shares {
            if let Ok(mate) = state.get_mut(name) {
                mate.rights.shares.extend(shares.iter().cloned());
            }
        }
        // A scratch winner claimed its files by landing, and a rival may now want them.
        let is_winner = |mate: &&mut Teammate| {
            mate.rights.mode == Mode::Scratch
                && operation.landed.iter().any(|(name, _)| *name == mate.name)
        };
        state
            .teammates
            .iter_mut()
            .filter(is_winner)
            .for_each(|mate| mate.rights.claims.clear());
        Ok(())
    })?;
    let moves = backs
        .iter()
        .map(|back| format!("{} back to {}", back.branch, back.to.short()));
    ws.log(
        &state,
        log::Kind::Undo,
        text::list(
            moves.chain(
                rescues
                    .iter()
                    .map(|rescue| format!("{} restored", rescue.teammate.name)),
            ),
        ),
    );
    Ok(Outcome::new(report, left_out))
}
