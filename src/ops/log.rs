//! `log`: what has happened, and what can be brought back.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Result;
use crate::git::Oid;
use crate::names::Name;
use crate::paths::DiskPath;
use crate::place::{InRepo, TeamPath};
use crate::safety::rescue::Rescue;
use crate::store::log::Event;
use crate::team::{Repository, Team};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "LogReport")]
pub struct Report {
    /// The latest events, oldest first.
    pub events: Vec<Event>,
    /// How many events before those were left out.
    pub earlier_events: usize,
    /// All rescues, oldest first.
    pub rescues: Vec<RescueEntry>,
}

#[derive(Serialize, JsonSchema)]
pub struct RescueEntry {
    #[serde(skip_serializing_if = "InRepo::is_none")]
    pub repo: InRepo,
    pub id: String,
    pub name: Name,
    #[schemars(with = "String")]
    pub time: Timestamp,
    pub tip: Option<Oid>,
    pub folder: DiskPath,
    pub files: Vec<TeamPath>,
    /// The size of its files in bytes.
    pub bytes: u64,
    /// How many commits of a discarded teammate it keeps that had not landed.
    pub commits: usize,
    /// False for what was found in a teammate that never became ready.
    pub restorable: bool,
}

impl RescueEntry {
    pub(super) fn of(repository: &Repository, rescue: &Rescue) -> RescueEntry {
        let Repository { store, place, .. } = repository;
        RescueEntry {
            repo: place.in_repo(),
            id: rescue.id.clone(),
            name: rescue.teammate.name.clone(),
            time: rescue.time,
            tip: rescue.tip,
            folder: rescue.folder(store).into(),
            files: place.paths(&rescue.saved.kept),
            bytes: rescue.size(store),
            commits: rescue.unlanded_commits,
            restorable: rescue.kind.is_restorable(),
        }
    }
}

/// Reports the latest `limit` events. It reads no state, so it works when that is damaged.
pub fn log(team: &Team, limit: usize) -> Result<Report> {
    let (mut events, mut earlier_events, mut rescues) = (Vec::new(), 0, Vec::new());
    team.in_each(|repository| {
        let (latest, earlier) = repository.store.events(limit)?;
        earlier_events += earlier;
        events.extend(latest.into_iter().map(|event| Event {
            detail: repository.place.sentence(&event.detail),
            ..event
        }));
        for rescue in Rescue::all(&repository.store)? {
            if rescue.files(&repository.store).exists() {
                rescues.push(RescueEntry::of(repository, &rescue));
            }
        }
        Ok(())
    })?;
    events.sort_by_key(|event| event.time);
    rescues.sort_by_key(|rescue| rescue.time);
    let too_many = events.len().saturating_sub(limit);
    Ok(Report {
        events: events.split_off(too_many),
        earlier_events: earlier_events + too_many,
        rescues,
    })
}
