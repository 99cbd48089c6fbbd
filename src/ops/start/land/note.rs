//! Remembers a landing until all of its teammates have gone.
//!
//! `start --land` may be killed after `api` has landed and gone, or may have to keep `web` because a
//! shell is open in it. Run again, it would find no `api`, and give a new one the same task. With
//! this note, it only finishes the cleanup.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::names::{Id, Label, Name};
use crate::ops::start::Request;
use crate::safety::recover;
use crate::store::State;
use crate::system::disk;
use crate::team::{Effect, Team};

const FOLDER: &str = "landings";

/// A landing that has begun.
#[derive(Serialize, Deserialize)]
pub struct LandingNote {
    /// The run of teamtree that has written it.
    run: Id,
    /// Whether that run got as far as telling the user the result.
    has_reported: bool,
    team: Label,
    /// The task from the command line.
    task: Option<String>,
    members: Vec<Member>,
}

#[derive(Serialize, Deserialize)]
struct Member {
    name: Name,
    id: Id,
    created: Timestamp,
}

impl LandingNote {
    /// Notes that these teammates are about to land. `earlier` is the note that this run goes on with.
    pub fn begin(
        team: &Team,
        request: &Request,
        names: &[Name],
        earlier: Option<LandingNote>,
    ) -> Result<LandingNote> {
        let state = team.first().store.read()?;
        let mut note = LandingNote {
            run: team.first().run()?,
            has_reported: false,
            team: team.first().team_label(&state),
            task: request.task.clone(),
            members: Vec::new(),
        };
        let outdated = earlier.as_ref().map(|earlier| earlier.file(team));
        match earlier {
            Some(earlier) => (note.task, note.members) = (earlier.task, earlier.members),
            None => {
                for teammate in state.select(names, &None)? {
                    let (name, id, created) =
                        (teammate.name.clone(), teammate.id, teammate.created);
                    note.members.push(Member { name, id, created });
                }
            }
        }
        team.first().store.folder(FOLDER)?;
        disk::write_json(&note.file(team), &note)?;
        if let Some(file) = outdated {
            disk::remove_all(&file)?;
        }
        Ok(note)
    }

    /// Drops the note, unless some of its teammates have gone and others are left.
    pub fn close(mut self, team: &Team) -> Result<()> {
        let left = self.remaining(&team.first().store.read()?).len();
        if left == 0 || left == self.members.len() {
            return disk::remove_all(&self.file(team));
        }
        self.has_reported = true;
        disk::write_json(&self.file(team), &self)
    }

    /// Finds the note of an earlier run of this request, whose work has landed.
    pub fn find(team: &Team, request: &Request) -> Result<Option<LandingNote>> {
        for file in disk::children(&team.first().store.path(FOLDER))? {
            let Ok(Some(note)) = disk::read_json::<LandingNote>(&file) else {
                continue;
            };
            if team.first().is_alive(note.run)
                || !note.is_for(
                    request,
                    &team.first().team_label(&team.first().store.read()?),
                )
            {
                continue;
            }
            team.repositories()?;
            let now = recover::begin_alongside(team, Effect::Apply)?;
            let has_landed = now
                .repositories()
                .any(|(_, state)| note.has_landed_in(state));
            let is_over =
                note.has_reported && note.remaining(&team.first().store.read()?).is_empty();
            if has_landed && !is_over {
                return Ok(Some(note));
            }
            disk::remove_all(&file)?;
        }
        Ok(None)
    }

    pub fn names(&self) -> Vec<Name> {
        self.members
            .iter()
            .map(|member| member.name.clone())
            .collect()
    }

    /// Lists its teammates that are still there.
    pub fn remaining(&self, state: &State) -> Vec<Name> {
        let left = self
            .members
            .iter()
            .filter(|member| state.by_id(member.id).is_some());
        left.map(|member| member.name.clone()).collect()
    }

    fn is_for(&self, request: &Request, label: &Label) -> bool {
        let names = self.names();
        let has_same_task =
            request.task == self.task || (request.task.is_none() && !request.names.is_empty());
        self.team == *label
            && has_same_task
            && request.names.iter().all(|name| names.contains(name))
    }

    fn has_landed_in(&self, state: &State) -> bool {
        let has_landed = |member: &Member| state.has_landed_since(&member.name, member.created);
        self.members.iter().any(has_landed)
    }

    fn file(&self, team: &Team) -> PathBuf {
        team.first()
            .store
            .path(FOLDER)
            .join(format!("{}.json", self.run))
    }
}
