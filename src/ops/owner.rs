//! `owner` tells who may write a path, and by which pattern.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Result;
use crate::git::Head;
use crate::integrate::Permissions;
use crate::names::{Branch, Name};
use crate::ownership::{Holder, Mode, PlannedTeam, Verdict};
use crate::paths::RepoPath;
use crate::patterns::Reader;
use crate::place::TeamPath;
use crate::store::{State, layers};
use crate::system::disk;
use crate::team::{InRepository, Repository, Team};

/// Who may write each of the paths.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "OwnerReport")]
pub struct Report {
    pub paths: Vec<Entry>,
}

/// Who may write one path.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "OwnerEntry")]
pub struct Entry {
    pub path: TeamPath,
    /// The owner is null if the path is shared, or nobody's.
    pub owner: Option<Name>,
    pub shared: bool,
    /// The teammate in another clone that owns it, with the lead of that clone.
    pub colleague: Option<String>,
    pub pattern: Option<String>,
    /// The teammates whose change to it would land.
    pub writers: Vec<Name>,
    /// Whether no team is up, so that this is what the team file says.
    pub from_team_file: bool,
}

/// Looks up paths. They are relative to the working folder, as in git, and may lie in any checkout.
pub fn owner(team: &Team, typed: &[PathBuf]) -> Result<Report> {
    let now = team.read()?;
    let mut paths = Vec::new();
    for typed in typed {
        let (repository, path) = team.locate(typed)?;
        paths.push(
            look_up(repository, now.state(repository), typed, &path).in_repository(repository)?,
        );
    }
    Ok(Report { paths })
}

fn look_up(repository: &Repository, state: &State, typed: &Path, path: &RepoPath) -> Result<Entry> {
    let file = disk::resolve_folders(&repository.cwd.join(typed));
    let is_folder = disk::is_folder(&file) && !disk::exists(&file.join(".git"));
    let ends_in_slash = typed.as_os_str().as_encoded_bytes().ends_with(b"/");
    // A folder belongs to whoever would own a new file in it, with a name that no pattern spells.
    let mut judged = if is_folder || ends_in_slash {
        path.join("\u{1}")
    } else {
        path.clone()
    };

    let planned = team_of_file(repository, state)?;
    let target = target_for(repository, state, &file);
    let policy = match &planned {
        Some(team) => team.policy(),
        None => state.policy(&target),
    };
    if planned.is_none() && matches!(policy.holder(&judged), Holder::Nobody) {
        let mut owners = state
            .peers(&target)
            .filter(|teammate| teammate.rights.has_patterns());
        let former = owners
            .find_map(|teammate| Permissions::of(repository, state, teammate).former_name(&judged));
        judged = former.unwrap_or(judged);
    }
    let holder = policy.holder(&judged);
    let mut entry = Entry {
        path: repository.place.path(path),
        owner: holder.owner().cloned(),
        shared: matches!(holder, Holder::Shared(_)),
        colleague: None,
        pattern: None,
        writers: Vec::new(),
        from_team_file: planned.is_some(),
    };
    if let Holder::Shared(pattern) | Holder::Teammate(_, pattern) = holder {
        entry.pattern = Some(repository.place.pattern(&pattern.text));
    } else if matches!(holder, Holder::Nobody)
        && let Some((name, who, pattern)) = policy.holder_elsewhere(&judged)
    {
        entry.colleague = Some(format!("{name} in the clone of {who}"));
        entry.pattern = Some(repository.place.pattern(&pattern.text));
    }
    for &(name, rights) in &policy.members {
        let is_denied = matches!(policy.may_land(name, &judged), Verdict::Denied(_));
        // A task may write almost anything, so to list it would say nothing.
        if rights.mode == Mode::Write && !is_denied && !rights.is_task() {
            entry.writers.push(name.clone());
        }
    }
    Ok(entry)
}

/// Reads the team file's teammates, unless a team is up. Tasks alone are no team.
fn team_of_file(repository: &Repository, state: &State) -> Result<Option<PlannedTeam>> {
    if state.teammates().any(|teammate| !teammate.rights.is_task()) {
        return Ok(None);
    }
    let mut file = repository.team_file(state)?;
    if let Some(set) = &repository.set {
        file = layers::files_of_repositories(set, &file)?.swap_remove(repository.id);
    }
    let lead = repository.lead(state)?;
    match Head::read(&lead.git_dir)?.commit {
        Some(head) if !file.teammates.is_empty() => {
            let repo = repository.git()?;
            let reader = Reader::new(repo, head, repo.case_in(&lead.top)?);
            reader.plan_team(&file).map(Some)
        }
        _ => Ok(None),
    }
}

/// Picks the target whose rules apply. It is that of the teammate in whose worktree the file lies,
/// or else the caller's, the team's, or anyone's.
fn target_for(repository: &Repository, state: &State, file: &Path) -> Option<Branch> {
    let team = repository.team_label(state);
    let teammate = state
        .at(file)
        .or(repository.caller(state))
        .or(state.team(&team).next())
        .or(state.teammates().next())?;
    teammate.target.clone()
}
