//! Makes the moves of several repositories' targets count as one.
//!
//! No two repositories can change in one step. So the moves are recorded first, in the team's first
//! repository, and the record goes once all have happened. If only some have, [`settle`] takes those
//! back: at once after a lost race, and in the next command after a crash.
//!
//! A move is never taken back from under someone's commit. The record then stays, and `status`
//! shows it, until a merge lands the rest.

use std::collections::BTreeSet;

use super::branch::Moved;
use super::operation::{restore_rights, take_back};
use super::queue;
use crate::error::{Error, Result};
use crate::names::Name;
use crate::problem::{RepositoriesProblem, doctor_fix};
use crate::store::journal::step;
use crate::store::{MultiRepoMove, TargetMove, log};
use crate::team::{Repository, Team};

/// Records moves that are about to be made or taken back. The caller holds the team's lock.
pub fn begin(first: &Repository, multi_move: &MultiRepoMove) -> Result<()> {
    first.store.update(|state| {
        state.multi_repo_moves.push(multi_move.clone());
        Ok(())
    })?;
    step();
    Ok(())
}

/// Forgets the record of these moves, and any earlier record whose remaining work they have landed.
pub fn end(first: &Repository, done: &MultiRepoMove) -> Result<()> {
    step();
    first.store.update(|state| {
        let mut records = std::mem::take(&mut state.multi_repo_moves);
        records.retain(|old| {
            let is_left = |entry @ (_, name): &(usize, Name)| {
                !done.teammates.contains(entry) && state.find(name).is_some()
            };
            old.team != done.team || old.teammates.iter().any(is_left)
        });
        state.multi_repo_moves = records;
        Ok(())
    })
}

fn records(first: &Repository) -> Result<Vec<MultiRepoMove>> {
    let mut records = first.store.read()?.multi_repo_moves;
    records.retain(|record| Some(&record.team) == first.label.as_ref());
    Ok(records)
}

pub fn has_happened(repository: &Repository, moved: &TargetMove) -> Result<bool> {
    let repo = repository.git()?;
    match repo.tip(&moved.branch)? {
        Some(tip) => repo.contains(tip, moved.to),
        None => Ok(false),
    }
}

/// Takes back each landing that has happened only in part, if it can. The caller holds the team's
/// lock.
pub fn settle(team: &Team) -> Result<()> {
    let repositories = team.repositories()?;
    for multi_move in records(team.first())? {
        let (mut done, mut is_built_on) = (Vec::new(), false);
        for (number, moved) in &multi_move.moves {
            let repository = &repositories[*number];
            if has_happened(repository, moved)? {
                is_built_on |= repository.git()?.tip(&moved.branch)? != Some(moved.to);
                done.push((repository, moved));
            }
        }
        let is_whole = done.len() == multi_move.moves.len();
        let mut rest = None;
        if !is_whole && (is_built_on || !take_all_back(repositories, &multi_move, &done)?) {
            let is_done = |number| done.iter().any(|(repository, _)| repository.id == number);
            let mut remaining = multi_move.clone();
            remaining.teammates.retain(|(number, _)| !is_done(*number));
            rest = Some(remaining);
        }
        repositories[0].store.update(|state| {
            state
                .multi_repo_moves
                .retain(|record| *record != multi_move);
            state.multi_repo_moves.extend(rest);
            Ok(())
        })?;
    }
    Ok(())
}

fn take_all_back(
    repositories: &[Repository],
    multi_move: &MultiRepoMove,
    done: &[(&Repository, &TargetMove)],
) -> Result<bool> {
    for (repository, moved) in done {
        let state = repository.store.read()?;
        let Some(operation) = state
            .operations
            .iter()
            .find(|operation| operation.id == multi_move.operation)
        else {
            return Ok(false);
        };
        // The lead may have edited one of the files since. The rest must land then.
        if !matches!(take_back(repository, operation, moved), Ok(Moved::Yes)) {
            return Ok(false);
        }
        let detail = format!(
            "{} back to {}, since the rest had not landed",
            moved.branch,
            moved.from.short()
        );
        repository.log(&state, log::Kind::Undo, detail);
    }
    // The operation stays, so that an `undo` which follows does not take back the one before it.
    for (number, moved) in &multi_move.moves {
        repositories[*number].store.update(|state| {
            let Some(operation) = state
                .operations
                .iter_mut()
                .find(|operation| operation.id == multi_move.operation)
            else {
                return Ok(());
            };
            let before = operation.clone();
            operation.moves.retain(|other| other != moved);
            operation.ended_shares.clear();
            operation.ended_claims.clear();
            restore_rights(state, &before);
            Ok(())
        })?;
    }
    Ok(true)
}

/// Describes each landing that has happened only in part, and that no command is at work on.
pub fn half_landed(team: &Team) -> Result<Vec<Error>> {
    let (Some(set), Ok(repositories)) = (team.set(), team.repositories()) else {
        return Ok(Vec::new());
    };
    let first = team.first();
    let (state, mut problems) = (first.store.read()?, Vec::new());
    for multi_move in records(first)? {
        let (mut landed, mut left) = (Vec::new(), Vec::new());
        for (number, moved) in &multi_move.moves {
            if has_happened(&repositories[*number], moved)? {
                landed.push(set.layout.name_of(*number));
            } else {
                left.push(set.layout.name_of(*number));
            }
        }
        if queue::is_set_busy(first)? {
            continue;
        }
        let is_moving = |repository: &Repository| {
            repository
                .store
                .read()
                .is_ok_and(|state| !state.moving.is_empty())
        };
        if landed.is_empty() || left.is_empty() {
            if repositories.iter().any(is_moving) {
                let problem = Error::unfinished("a command was cut short while it moved a branch");
                problems.push(problem.suggest("To put that right", doctor_fix()));
            }
        } else {
            let names: BTreeSet<Name> = multi_move
                .teammates
                .iter()
                .map(|(_, name)| name.clone())
                .collect();
            let is_up = names.iter().all(|name| state.find(name).is_some());
            let names: Vec<Name> = names.into_iter().collect();
            let mut problem = Error::from(RepositoriesProblem::HalfLanded {
                names: &names,
                landed,
                left,
            });
            if !is_up {
                problem = problem.without_hints().suggest(
                    "To take back all of it",
                    crate::command!["teamtree", "undo"],
                );
            }
            problems.push(problem);
        }
    }
    Ok(problems)
}
