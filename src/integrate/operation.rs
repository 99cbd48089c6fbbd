//! The record of one `merge` or `cleanup`, which `undo` goes by.

use jiff::Timestamp;

use crate::error::Result;
use crate::names::{Id, Team};
use crate::safety::rescue::Rescue;
use crate::store::Operation;
use crate::workspace::Workspace;

/// How many operations `undo` can go back.
const REMEMBERED: usize = 50;

/// It is written only once there is something to record.
pub struct Recording<'a> {
    ws: &'a Workspace,
    team: Team,
    id: Option<Id>,
}

impl<'a> Recording<'a> {
    pub fn new(ws: &'a Workspace, team: Team) -> Recording<'a> {
        Recording { ws, team, id: None }
    }

    /// Goes on with the team's last operation if a crash left that open.
    pub fn id(&mut self) -> Result<Id> {
        if let Some(id) = self.id {
            return Ok(id);
        }
        let run = self.ws.run()?;
        let id = self.ws.store.update(|state| {
            let last = state
                .operations
                .iter_mut()
                .rfind(|operation| operation.team == self.team);
            if let Some(open) = last.filter(|last| last.by.is_some_and(|by| !self.ws.is_alive(by)))
            {
                open.by = Some(run);
                return Ok(open.id);
            }
            let (id, team, time) = (Id::random(), self.team.clone(), Timestamp::now());
            state.operations.push(Operation {
                id,
                team,
                by: Some(run),
                time,
                moves: Vec::new(),
                landed: Vec::new(),
                ended_shares: Vec::new(),
            });
            Ok(id)
        })?;
        Ok(*self.id.insert(id))
    }

    pub fn finish(self) -> Result<()> {
        let Some(id) = self.id else { return Ok(()) };
        let has_removed = Rescue::restorable(&self.ws.store)?
            .iter()
            .any(|rescue| rescue.operation == Some(id));
        self.ws.store.update(|state| {
            state.operations.retain(|operation| {
                operation.id != id || has_removed || !operation.moves.is_empty()
            });
            state
                .operations
                .iter_mut()
                .filter(|operation| operation.id == id)
                .for_each(|operation| operation.by = None);
            state
                .operations
                .drain(..state.operations.len().saturating_sub(REMEMBERED));
            Ok(())
        })
    }
}
