//! `init` writes a first team file, from what the team's repositories hold.

use std::io::{ErrorKind, Write};
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use crate::authority::{self, Scope};
use crate::config::TeamFile;
use crate::error::{Result, cannot};
use crate::names::Name;
use crate::paths::{DiskPath, TEAM_FILE};
use crate::problem::StartProblem;
use crate::project;
use crate::team::{Effect, Team};

/// The team file that `init` wrote.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "InitReport")]
pub struct Report {
    pub dry_run: bool,
    pub path: DiskPath,
    pub teammates: Vec<Name>,
    /// How many recent commits were read, and how many of them one teammate could have made alone.
    pub commits: usize,
    pub fitting: usize,
    pub content: String,
    /// What you may want to change, such as a command to add to `setup`.
    pub hints: Vec<String>,
}

pub fn init(team: &Team, effect: Effect) -> Result<Report> {
    let repository = team.first();
    let state = repository.store.read()?;
    if effect == Effect::Apply {
        authority::require(repository, &state, "write the team file", Scope::Repository)?;
    }
    let draft = match team.set() {
        Some(_) => project::draft_for_folder(team.repositories()?)?,
        None => project::draft(repository)?,
    };
    TeamFile::parse(&draft.content)?;
    let path = repository.lead_folder(&state)?.join(TEAM_FILE);
    if effect == Effect::Apply {
        write_new(&path, &draft.content)?;
    }
    Ok(Report {
        dry_run: effect == Effect::DryRun,
        path: path.into(),
        teammates: draft.teammates,
        commits: draft.commits,
        fitting: draft.fitting,
        content: draft.content,
        hints: draft.advice,
    })
}

fn write_new(file: &Path, content: &str) -> Result<()> {
    match std::fs::File::create_new(file)
        .and_then(|mut created| created.write_all(content.as_bytes()))
    {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
            Err(StartProblem::TeamFileExists { file }.into())
        }
        written => written.map_err(cannot("write", file)),
    }
}
