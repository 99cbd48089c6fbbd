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
use crate::team::Repository;

/// `undo` can go back this many operations.
const REMEMBERED: usize = 50;

/// An operation in progress. It is stored only once there is something to record.
pub struct Recording<'a> {
    repository: &'a Repository,
    team: Label,
    id: Option<Id>,
    takes_changes: bool,
}

impl<'a> Recording<'a> {
    pub fn new(repository: &'a Repository, team: Label) -> Recording<'a> {
        Recording {
            repository,
            team,
            id: None,
            takes_changes: false,
        }
    }

    /// Starts an `up --take-changes`. It is stored at once, so that an `undo` after a crash never
    /// takes back the merge before it.
    pub fn of_taking(repository: &'a Repository, team: Label) -> Result<Recording<'a>> {
        let mut recording = Recording {
            takes_changes: true,
            ..Recording::new(repository, team)
        };
        recording.id()?;
        Ok(recording)
    }

    /// Returns the operation's id, and stores the operation on the first call. If a crash left the
    /// team's last operation open, that one is continued.
    pub fn id(&mut self) -> Result<Id> {
        if let Some(id) = self.id {
            return Ok(id);
        }
        let run = self.repository.run()?;
        let mut shared = self.repository.shared();
        let id = self.repository.store.update(|state| {
            let last = state
                .operations
                .iter_mut()
                .rfind(|operation| operation.team == self.team);
            if let Some(open) = last
                && let Some(by) = open.by
                && !self.repository.is_alive(by)
                && open.takes_changes == self.takes_changes
                && shared.operation.is_none_or(|id| id == open.id)
            {
                open.by = Some(run);
                return Ok(open.id);
            }
            let id = shared.operation.unwrap_or_else(Id::random);
            state.operations.push(Operation {
                id,
                team: self.team.clone(),
                by: Some(run),
                time: Timestamp::now(),
                moves: Vec::new(),
                landed: Vec::new(),
                ended_shares: Vec::new(),
                ended_claims: Vec::new(),
                equal_edits: Vec::new(),
                takes_changes: self.takes_changes,
                set: self.repository.set.clone(),
            });
            Ok(id)
        })?;
        shared.operation = self.repository.number.map(|_| id);
        Ok(*self.id.insert(id))
    }

    /// Closes the operation, and forgets it if it has moved and removed nothing.
    pub fn finish(self) -> Result<()> {
        let Some(id) = self.id else { return Ok(()) };
        self.repository.shared().operation = None;
        let has_removed = Rescue::all(&self.repository.store)?.iter().any(|rescue| {
            rescue.operation == Some(id) && rescue.files(&self.repository.store).exists()
        });
        self.repository.store.update(|state| {
            state.operations.retain(|operation| {
                operation.id != id || has_removed || !operation.moves.is_empty()
            });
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
    let equal = operation.equal_edits.iter().filter(|it| it.0 == moved.to);
    let equal = Vec::from_iter(equal.map(|(_, path)| path.clone()));
    if outcome == Moved::Yes && !equal.is_empty() {
        restore_edits(repository, moved, &equal)?;
    }
    Ok(outcome)
}

/// Takes back what an operation did to the teammates' rights.
pub fn restore_rights(state: &mut State, operation: &Operation) {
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
