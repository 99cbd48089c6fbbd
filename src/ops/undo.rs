//! `undo`: take back the last merge or cleanup.

use schemars::JsonSchema;
use serde::Serialize;

use super::recover::recover;
use super::restore::{Restored, bring_back};
use super::withdrawn::{self, Taint};
use crate::error::{Code, Error, Result};
use crate::git::Oid;
use crate::integrate::branch::{Moved, checkout_to_move, move_branch};
use crate::names::Branch;
use crate::safety::pins;
use crate::safety::rescue::Rescue;
use crate::store::{TargetMove, log};
use crate::text;
use crate::workspace::{Effect, Workspace};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "UndoReport")]
pub struct Report {
    pub dry_run: bool,
    pub moved_back: Vec<MovedBack>,
    pub teammates: Vec<Restored>,
    /// Teammates that had synced the work that was taken back.
    pub tainted: Vec<Taint>,
}

#[derive(Serialize, JsonSchema)]
pub struct MovedBack {
    pub target: Branch,
    pub from: Oid,
    pub to: Oid,
}

pub fn undo(ws: &Workspace, effect: Effect) -> Result<Report> {
    let (state, repo) = (recover(ws, effect)?, ws.repo()?);
    let team = ws.team(&state);
    let finished = || state.operations.iter().filter(|operation| !operation.by.is_some_and(|run| ws.is_alive(run)));
    let Some(operation) = finished().rfind(|operation| team.is_none() || operation.team == team) else {
        return Err(Error::failed("there is no merge or cleanup to undo"));
    };
    let mut rescues = Rescue::restorable(&ws.store)?;
    // One that `restore`, or an undo that was cut short, has brought back keeps its time of creation.
    let is_back =
        |rescue: &Rescue| state.find(&rescue.teammate.name).is_some_and(|mate| mate.created == rescue.teammate.created);
    rescues.retain(|rescue| rescue.operation == Some(operation.id) && !is_back(rescue));
    let mut report = Report {
        dry_run: effect == Effect::DryRun,
        moved_back: Vec::new(),
        teammates: Vec::new(),
        tainted: Vec::new(),
    };

    let overtaken = |moved: &TargetMove| {
        let restores = rescues
            .iter()
            .map(|rescue| format!("To bring back just this teammate: teamtree restore {}", rescue.teammate.name));
        Error::new(Code::InTheWay, format!("{} has moved since the merge, so it is not moved back", moved.branch))
            .hint(format!(
                "To see what the merge brought: git log --first-parent {}..{}",
                moved.from.short(),
                moved.to.short()
            ))
            .hints(restores)
    };
    let mut backs: Vec<TargetMove> = Vec::new();
    for moved in operation.moves.iter().rev() {
        let planned = backs.iter().rfind(|back| back.branch == moved.branch).map(|back| back.to);
        let tip = planned.or(repo.tip(&moved.branch)?);
        if tip == Some(moved.to) {
            if planned.is_none() {
                checkout_to_move(ws, &state, &moved.branch, moved.to, moved.from)?;
            }
            backs.push(TargetMove { branch: moved.branch.clone(), from: moved.to, to: moved.from });
        } else if tip != Some(moved.from) {
            return Err(overtaken(moved));
        }
        report.tainted.extend(withdrawn::by_undo(repo, &state, operation, moved)?);
    }
    report.teammates = rescues.iter().map(|rescue| bring_back(ws, rescue, Effect::DryRun)).collect::<Result<_>>()?;
    report.moved_back =
        backs.iter().map(|back| MovedBack { target: back.branch.clone(), from: back.from, to: back.to }).collect();
    if effect == Effect::DryRun {
        return Ok(report);
    }

    for back in &backs {
        pins::pin(repo, back.from)?;
        if move_branch(ws, back, |_| Ok(()))? == Moved::Overtaken {
            return Err(overtaken(&TargetMove { branch: back.branch.clone(), from: back.to, to: back.from }));
        }
    }
    report.teammates = rescues.iter().map(|rescue| bring_back(ws, rescue, effect)).collect::<Result<_>>()?;
    ws.store.update(|state| {
        state.operations.retain(|known| known.id != operation.id);
        Ok(())
    })?;
    let moves = backs.iter().map(|back| format!("{} back to {}", back.branch, back.to.short()));
    ws.log(
        &state,
        log::Kind::Undo,
        text::list(moves.chain(rescues.iter().map(|rescue| format!("{} restored", rescue.teammate.name)))),
    );
    Ok(report)
}
