//! The record of who owns what, as it lies on the remote.
//!
//! It is a commit with one small file for each clone:
//!
//! ```json
//! {"who": "Lead", "renewed": "2026-03-02T09:00:00Z",
//!  "teammates": [{"name": "api", "patterns": ["api/"]}]}
//! ```
//!
//! Anyone who can push can write anything there. So all of it is checked as it is read, and a file
//! that fails a check holds nothing.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::git::{Entry, Oid, Repo};
use crate::names::{Branch, Name};
use crate::ownership::{Existing, Pattern, Rights};
use crate::paths::RepoPath;
use crate::store::RemoteTeammate;
use crate::{limits, text};

/// A clone renews its file whenever it talks to the remote on a later day.
pub const RENEW_AFTER: SignedDuration = SignedDuration::from_hours(24);
const MOST_CLONES: usize = 2_000;
const LONGEST_WHO: usize = 64;

/// One clone's file.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CloneFile {
    /// The `user.name` of the clone's lead.
    pub who: String,
    pub renewed: Timestamp,
    pub teammates: Vec<PublishedPatterns>,
}

/// One teammate's patterns.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct PublishedPatterns {
    pub name: Name,
    pub patterns: Vec<String>,
}

/// Lists what a record holds. The ref may be missing, or point to something that is no commit.
pub fn entries(repo: &Repo, record: Option<Oid>) -> Result<Vec<(RepoPath, Entry)>> {
    match record {
        Some(commit) if repo.has_commit(commit)? => repo.top_entries(commit),
        _ => Ok(Vec::new()),
    }
}

/// Reads the files of a record, each with its name.
pub fn read(repo: &Repo, record: Option<Oid>) -> Result<Vec<(RepoPath, CloneFile)>> {
    let mut files = Vec::new();
    for (name, entry) in entries(repo, record)?.into_iter().take(MOST_CLONES) {
        if entry.is_file()
            && repo.blob_size(entry.oid)? <= limits::FILE_BYTES
            && let Ok(file) = serde_json::from_slice(&repo.blob(entry.oid)?)
        {
            files.push((name, file));
        }
    }
    Ok(files)
}

impl CloneFile {
    /// A date in the future would hold files for ever, so it counts as lapsed too.
    pub fn is_current(&self) -> bool {
        let age = Timestamp::now().duration_since(self.renewed);
        -RENEW_AFTER < age && age < RemoteTeammate::LEASE
    }

    pub fn colleagues(&self, target: &Branch) -> Vec<RemoteTeammate> {
        let who: String = self.who.chars().take(LONGEST_WHO).collect();
        let parse = |typed: &String| Pattern::parse(typed, &|_| Existing::Nothing).ok();
        let colleague = |holding: &PublishedPatterns| RemoteTeammate {
            target: target.clone(),
            who: text::printable(who.as_bytes()),
            name: holding.name.clone(),
            rights: Rights {
                owns: holding
                    .patterns
                    .iter()
                    .take(limits::PATTERNS)
                    .filter(|typed| !typed.contains(char::is_control))
                    .filter_map(parse)
                    .collect(),
                ..Rights::default()
            },
            renewed: self.renewed,
        };
        self.teammates
            .iter()
            .take(limits::TEAMMATES)
            .map(colleague)
            .collect()
    }
}
