//! What teamtree can tell about a project from its files and its history: how it is installed and
//! tested, and how its files might be divided among teammates.
//!
//! `init` writes that down as a team file. A task in a project without one uses it as a guess.

mod compose;
mod database;
mod files;
mod folder;
mod forge;
mod history;
mod lock_files;
mod node;
mod other_tools;
mod python;
mod regroup;
mod shares;
mod team;
mod tools;
mod workspaces;

use std::path::Path;

use self::compose::compose;
use self::database::SharedDatabase;
use self::files::Project;
pub use self::folder::{draft_for_folder, repositories_in};
use self::history::History;
use self::tools::Tools;
use crate::config::TeamFile;
use crate::error::Result;
use crate::git::{Head, Location};
use crate::names::Name;
use crate::paths::{RepoPath, TEAM_FILE};
use crate::system::disk;
use crate::team::{Repository, Team};

/// A team file that fits a project, and that has not been written yet.
pub struct Draft {
    pub content: String,
    pub teammates: Vec<Name>,
    /// How many recent commits were read.
    pub commits: usize,
    /// How many of those one teammate could have made alone.
    pub fitting: usize,
    pub advice: Vec<String>,
}

/// Drafts the team file of one repository.
pub fn draft(repository: &Repository) -> Result<Draft> {
    let (lead, head, tracked) = read_lead(repository)?;
    let project = Project::new(&lead.top, &tracked);
    // A shallow or partial clone may lack the history, which is only advice.
    let history = head
        .commit
        .and_then(|tip| History::read(repository.git().ok()?, tip).ok());
    let history = history.unwrap_or_default();
    let mut proposals = team::propose(&project, &history);
    let mut shared = lock_files::shared(&project);
    history.place_companions(&project, &mut proposals, &mut shared)?;
    let fitting = history.count_fitting(&proposals, &shared)?;
    let tools = Tools::detect(&project);
    let shipping = match &head.branch {
        Some(branch) => forge::suggest(repository.git()?, &project, branch)?,
        None => None,
    };
    let content = compose(&project, &tools, shipping.as_ref(), &proposals, &shared);
    let mut advice = tools.advice;
    advice.extend(tools.database.as_ref().map(advice_on_database));
    advice.extend(lock_files::advice(&project));
    Ok(Draft {
        content,
        teammates: proposals
            .into_iter()
            .map(|teammate| teammate.name)
            .collect(),
        commits: history.count(),
        fitting,
        advice,
    })
}

/// What `init` would write, less the teammates.
pub struct Guess {
    pub file: TeamFile,
    pub advice: Vec<String>,
}

/// Works out what `init` would write, if the team has one repository and has never had a team file.
pub fn guess_without_team_file(team: &Team) -> Result<Option<Guess>> {
    if team.set().is_some() {
        return Ok(None);
    }
    let state = team.first().store.read()?;
    let lead = team.first().lead_folder(&state)?;
    let team_settings = state.find_team_settings(&team.first().team_label(&state), &lead);
    let has_had_a_file = team_settings.is_some_and(|team_settings| team_settings.has_had_a_file());
    if has_had_a_file || disk::exists(&lead.join(TEAM_FILE)) {
        return Ok(None);
    }
    guess(team.first()).map(Some)
}

fn guess(repository: &Repository) -> Result<Guess> {
    let (lead, _, tracked) = read_lead(repository)?;
    let project = Project::new(&lead.top, &tracked);
    let tools = Tools::detect(&project);
    let content = compose(&project, &tools, None, &[], &lock_files::shared(&project));
    Ok(Guess {
        file: TeamFile::parse(&content)?,
        advice: tools
            .database
            .iter()
            .map(|database| {
                format!(
                    "All worktrees share the database in {}. `teamtree init` shows how to give each its own.",
                    database.file
                )
            })
            .collect(),
    })
}

fn advice_on_database(database: &SharedDatabase) -> String {
    format!(
        "All worktrees share the database in {}. For one each, put this under [env] in {TEAM_FILE}: {}",
        database.file,
        database.line()
    )
}

/// Finds the lead checkout, with its HEAD and the files that this has.
fn read_lead(repository: &Repository) -> Result<(Location, Head, Vec<RepoPath>)> {
    let lead = repository.lead(&repository.store.read()?)?;
    let head = Head::read(&lead.git_dir)?;
    let tracked = match head.commit {
        Some(commit) => repository.git()?.files(commit)?,
        None => Vec::new(),
    };
    Ok((lead, head, tracked))
}

/// Returns the command that installs the dependencies of a checkout with these files, if any does.
pub fn install_command(top: &Path, tracked: &[RepoPath]) -> Option<String> {
    let setup = Tools::detect(&Project::new(top, tracked)).setup;
    (!setup.is_empty()).then(|| setup.join(" && "))
}
