//! `log`: what has happened, and what can be brought back.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Result;
use crate::git::Oid;
use crate::names::Name;
use crate::ops::across::InRepo;
use crate::paths::{DiskPath, RepoPath};
use crate::safety::rescue::Rescue;
use crate::store::Store;
use crate::store::log::Event;
use crate::team::Repository;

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
    pub files: Vec<RepoPath>,
    /// The size of its files in bytes.
    pub bytes: u64,
    /// How many commits of a discarded teammate it keeps that had not landed.
    pub commits: usize,
    /// False for what was found in a teammate that never became ready.
    pub restorable: bool,
}

impl RescueEntry {
    pub(super) fn of(store: &Store, rescue: &Rescue) -> RescueEntry {
        RescueEntry {
            repo: InRepo::default(),
            id: rescue.id.clone(),
            name: rescue.teammate.name.clone(),
            time: rescue.time,
            tip: rescue.tip,
            folder: rescue.folder(store).into(),
            files: rescue.saved.kept.clone(),
            bytes: rescue.size(store),
            commits: rescue.unlanded_commits,
            restorable: rescue.kind.is_restorable(),
        }
    }
}

/// Reports the latest `limit` events. It reads no state, so it works when that is damaged.
pub fn log(repository: &Repository, limit: usize) -> Result<Report> {
    let parts = repository.present_parts().iter();
    let mut report = super::across::join_all(parts.map(|part| (part, log_here(part, limit))))?;
    if repository.set.is_some() {
        report.events.sort_by_key(|event| event.time);
        report.earlier_events += report
            .events
            .drain(..report.events.len().saturating_sub(limit))
            .count();
        report.rescues.sort_by_key(|rescue| rescue.time);
    }
    Ok(report)
}

fn log_here(repository: &Repository, limit: usize) -> Result<Report> {
    let (events, earlier_events) = repository.store.events(limit)?;
    let rescues = Rescue::all(&repository.store)?
        .into_iter()
        .filter(|rescue| rescue.files(&repository.store).exists());
    Ok(Report {
        events,
        earlier_events,
        rescues: rescues
            .map(|rescue| RescueEntry::of(&repository.store, &rescue))
            .collect(),
    })
}
