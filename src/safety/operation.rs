//! Records one `merge`, `cleanup` or `up --take-changes`, so that `undo` can take it back as a whole.
//!
//! A cleanup may move `main` and remove three teammates. The move is stored in the operation, and
//! each of the three rescues bears the operation's id.

use jiff::Timestamp;

use crate::error::Result;
use crate::names::{Id, Label};
use crate::ownership::{Mode, Origin};
use crate::safety::branch::{Moved, move_branch, restore_edits};
use crate::safety::displaced;
use crate::safety::rescue::Rescue;
use crate::store::{Operation, State, TargetMove, Teammate};
use crate::team::{Repository, Team};

/// `undo` can go back this many operations.
const REMEMBERED: usize = 50;

/// An operation in progress, which has one id in all of the team's repositories. It is stored only
/// once there is something to record.
pub struct Recording<'a> {
    team: &'a Team,
    label: Label,
    id: Option<Id>,
    takes_changes: bool,
}

impl<'a> Recording<'a> {
    pub fn new(team: &'a Team, label: Label) -> Recording<'a> {
        Recording {
            team,
            label,
            id: None,
            takes_changes: false,
        }
    }

    /// Starts an `up --take-changes`. It is stored at once, so that an `undo` after a crash never
    /// takes back the merge before it.
    pub fn of_taking(team: &'a Team, label: Label) -> Result<Recording<'a>> {
        let mut recording = Recording {
            takes_changes: true,
            ..Recording::new(team, label)
        };
        recording.id()?;
        Ok(recording)
    }

    /// Returns the operation's id, and stores the operation on the first call.
    pub fn id(&mut self) -> Result<Id> {
        if let Some(id) = self.id {
            return Ok(id);
        }
        let id = self.store_in(self.team.first(), None)?;
        self.id = Some(id);
        for repository in &self.team.present()[1..] {
            self.store_in(repository, Some(id))?;
        }
        Ok(id)
    }

    /// If a crash has left the team's last operation open, that one is continued.
    fn store_in(&self, repository: &Repository, wanted: Option<Id>) -> Result<Id> {
        let run = repository.run()?;
        repository.store.update(|state| {
            let last = state
                .operations
                .iter_mut()
                .rfind(|operation| operation.team == self.label);
            if let Some(open) = last
                && let Some(by) = open.by
                && !repository.is_alive(by)
                && open.takes_changes == self.takes_changes
                && wanted.is_none_or(|id| id == open.id)
            {
                open.by = Some(run);
                return Ok(open.id);
            }
            let id = wanted.unwrap_or_else(Id::random);
            state.operations.push(Operation {
                id,
                team: self.label.clone(),
                by: Some(run),
                time: Timestamp::now(),
                moves: Vec::new(),
                landed: Vec::new(),
                ended_shares: Vec::new(),
                ended_claims: Vec::new(),
                equal_edits: Vec::new(),
                takes_changes: self.takes_changes,
                set: repository.set.clone(),
            });
            Ok(id)
        })
    }

    /// Closes the operation. A repository in which it has moved and removed nothing forgets it.
    pub fn finish(self) -> Result<()> {
        if let Some(id) = self.id {
            self.team.in_each(|repository| close(repository, id))?;
        }
        Ok(())
    }
}

fn close(repository: &Repository, id: Id) -> Result<()> {
    let store = &repository.store;
    let has_removed = Rescue::all(store)?
        .iter()
        .any(|rescue| rescue.operation == Some(id) && rescue.files(store).exists());
    store.update(|state| {
        state
            .operations
            .retain(|operation| operation.id != id || has_removed || !operation.moves.is_empty());
        for operation in &mut state.operations {
            if operation.id == id {
                operation.by = None;
            }
        }
        let excess = state.operations.len().saturating_sub(REMEMBERED);
        state.operations.drain(..excess);
        Ok(())
    })
}

/// Moves a target back to where it was before one of an operation's moves.
pub fn take_back(
    repository: &Repository,
    operation: &Operation,
    moved: &TargetMove,
) -> Result<Moved> {
    let back = TargetMove {
        branch: moved.branch.clone(),
        from: moved.to,
        to: moved.from,
    };
    displaced::keep(repository.git()?, back.from)?;
    let outcome = move_branch(repository, &back, |_| Ok(()))?;
    let equal: Vec<_> = operation
        .equal_edits
        .iter()
        .filter(|(commit, _)| *commit == moved.to)
        .map(|(_, path)| path.clone())
        .collect();
    if outcome == Moved::Yes && !equal.is_empty() {
        restore_edits(repository, moved, &equal)?;
    }
    Ok(outcome)
}

/// Takes back what an operation did to the teammates' rights.
pub fn restore_rights(state: &mut State, operation: &Operation) {
    for (name, shares) in &operation.ended_shares {
        if let Ok(teammate) = state.get_mut(name) {
            teammate.rights.shares.extend(shares.iter().cloned());
        }
    }
    for (name, pattern) in &operation.ended_claims {
        let is_free = |teammate: &Teammate| {
            let policy = state.policy(&teammate.target);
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
    for teammate in &mut state.teammates {
        let has_landed = operation
            .landed
            .iter()
            .any(|(name, _)| *name == teammate.name);
        if has_landed && (teammate.is_rival || teammate.rights.mode == Mode::Scratch) {
            teammate.rights.mode = Mode::Scratch;
            teammate.rights.claims.clear();
        }
    }
}
