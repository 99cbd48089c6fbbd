//! What `up` is asked for, and what that comes to for each teammate.

use std::collections::HashMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::pull_request::WantedPullRequest;
use crate::config::TeamFile;
use crate::names::{Branch, Name};
use crate::ownership::Mode;
use crate::store::MultiRepoInfo;
use crate::store::ViewedPullRequest;
use crate::store::edits::FileDigests;

/// The arguments of `up`.
#[derive(Clone, Default)]
pub struct Request {
    /// Each teammate with its patterns. An empty list means those of the team file.
    pub teammates: Vec<(Name, Vec<String>)>,
    pub base: Option<String>,
    pub into: Option<Branch>,
    /// The branch of the one new teammate.
    pub branch: Option<Branch>,
    pub pull_request: Option<WantedPullRequest>,
    /// What that pull request has turned out to be, if the teammates only start at its last commit.
    pub viewed: Option<ViewedPullRequest>,
    pub mode: Option<Mode>,
    pub after: Vec<Name>,
    pub split: Vec<String>,
    pub sparse: Vec<String>,
    pub file: Option<PathBuf>,
    pub setup: Setup,
    pub no_carry: bool,
    /// The worktree that is to be the one teammate's.
    pub adopt: Option<PathBuf>,
    pub take_changes: bool,
    /// The teammates are rivals, with one task.
    pub for_race: bool,
    /// The teammates are made for a task, and claim nothing.
    pub for_task: bool,
    /// The settings for those teammates, if the team has no file.
    pub guess: Option<TeamFile>,
    /// An agent host asks, for a session or subagent that it is about to move into the worktree.
    pub for_host: bool,
    /// The repositories that `--repos` names.
    pub repos: Vec<String>,
    pub share: Option<Share>,
}

/// What is settled for one of a team's several repositories before its own `up` begins.
#[derive(Clone)]
pub struct Share {
    pub file: TeamFile,
    pub file_digests: FileDigests,
    pub root: PathBuf,
    pub locations: HashMap<Name, PlannedLocation>,
    pub is_teams_folder: bool,
}

/// Where a teammate's worktree of one repository is to be.
#[derive(Clone)]
pub struct PlannedLocation {
    /// The folder that holds the teammate's home.
    pub root: PathBuf,
    pub multi_repo: MultiRepoInfo,
    /// The first of the teammate's ports.
    pub port: u16,
}

/// Which `setup` to run.
#[derive(Clone, Default, PartialEq, Eq)]
pub enum Setup {
    #[default]
    AsDeclared,
    Command(String),
    Skip,
}

impl Request {
    /// Asks for one teammate, as the team file has it or else without patterns.
    pub fn just(name: &Name) -> Request {
        Request {
            teammates: vec![(name.clone(), Vec::new())],
            ..Request::default()
        }
    }
}

/// What `up` does to one teammate.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Created,
    /// Its `setup` had been cut short, and has now run.
    Resumed,
    Updated,
    Unchanged,
}
