//! Turns the request of an `up` into one for each of the team's repositories.
//!
//! Where the team lists repositories, each gets a [`Share`]: a team file of its own, put together from
//! the team's and from the one that it has itself, and a place in each teammate's home.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::request::{PlannedLocation, Request, Share};
use crate::checkout::Root;
use crate::config::TeamFile;
use crate::error::{Error, Result};
use crate::names::{Id, Name};
use crate::paths::TEAM_FILE;
use crate::problem::{RepositoriesProblem, StartProblem};
use crate::store::layers::{files_of_repositories, sparse_folders};
use crate::store::{RepoSet, Settings, State, Teammate, edits, free_port, split};
use crate::system::disk;
use crate::team::{Repository, Snapshot};

/// What a teammate's worktrees in all of the repositories have in common.
struct Home {
    /// The folder that holds the home.
    root: PathBuf,
    id: Id,
    port: u16,
}

pub(super) fn requests(now: &Snapshot, request: &Request) -> Result<Vec<Request>> {
    let Some(set) = now.team.set() else {
        return Ok(vec![request.clone()]);
    };
    if request.adopt.is_some() {
        return Err(Error::usage(
            "--adopt takes one worktree, and this team has several repositories",
        ));
    }
    let repository = now.team.first();

    let path = &team_file(repository, set, now.first(), request);
    let file_digests = edits::digests(path, Some(set))?;
    let file = match TeamFile::read(path)? {
        None if request.file.is_some() => {
            return Err(StartProblem::NoTeamFile { file: path }.into());
        }
        file => file.unwrap_or_default(),
    };
    let folder = set.folder();
    let teammates: Vec<&Teammate> = now
        .repositories()
        .flat_map(|(_, state)| state.team(&repository.label))
        .collect();
    let is_caller = now.caller().is_some();
    let is_changed = !is_caller
        && !file.repos.is_empty()
        && request.repos.is_empty()
        && RepoSet::declared(&folder, &file.repos, &repository.label)?.leads() != set.leads();
    if let Some(teammate) = teammates
        .iter()
        .find(|teammate| is_changed || teammate.set().as_ref() != Some(set))
    {
        let from = &teammate.lead_folder();
        return Err(RepositoriesProblem::RepositoriesChanged { from }.into());
    }
    let mut names: Vec<&Name> = request.teammates.iter().map(|(name, _)| name).collect();
    names.extend(file.teammates.keys());
    names.extend(teammates.iter().map(|teammate| &teammate.name));
    let root = Root::beside_folder(&folder, &Settings::from(&file))?.path;
    let homes = choose_homes(now, &teammates, &names, &folder, &root);

    let owned =
        |(name, typed): &(Name, Vec<String>)| Ok((name.clone(), split::split_owned(set, typed)?));
    let owned: Vec<_> = request.teammates.iter().map(owned).collect::<Result<_>>()?;
    let split = split::split(set, &request.split)?;
    let sparse = sparse_folders(set, &request.sparse)?;
    let mut requests = Vec::new();
    for (repo_id, file) in files_of_repositories(set, &file)?.into_iter().enumerate() {
        let multi_repo = |(name, home): (&Name, &Home)| {
            let planned = PlannedLocation {
                root: home.root.clone(),
                multi_repo: set.multi_repo(repo_id, home.id),
                port: home.port,
            };
            (name.clone(), planned)
        };
        requests.push(Request {
            teammates: owned
                .iter()
                .map(|(name, lists)| (name.clone(), lists[repo_id].clone()))
                .collect(),
            split: split[repo_id].clone(),
            sparse: sparse[repo_id].clone(),
            share: Some(Share {
                file,
                file_digests: file_digests.clone(),
                root: root.clone(),
                locations: homes.iter().map(multi_repo).collect(),
                is_teams_folder: repo_id == 0 && !set.layout.is_plain(),
            }),
            ..request.clone()
        });
    }
    Ok(requests)
}

/// Gives each name a home. One of the `existing` teammates keeps the home that it has.
fn choose_homes(
    now: &Snapshot,
    existing: &[&Teammate],
    names: &[&Name],
    lead_folder: &Path,
    root: &Path,
) -> HashMap<Name, Home> {
    let worktrees = now.repositories().flat_map(|(_, state)| state.worktrees());
    let mut taken_ports: Vec<u16> = worktrees.map(|worktree| worktree.port).collect();
    let mut homes = HashMap::new();
    for &name in names {
        if homes.contains_key(name) {
            continue;
        }
        let home = match existing.iter().find(|teammate| teammate.name == *name) {
            Some(teammate) => Home {
                root: teammate.root().to_owned(),
                id: teammate
                    .multi_repo
                    .as_ref()
                    .map_or_else(Id::random, |multi_repo| multi_repo.home),
                port: teammate.port,
            },
            None => Home {
                root: root.to_owned(),
                id: Id::random(),
                port: free_port(lead_folder, taken_ports.iter().copied()),
            },
        };
        taken_ports.push(home.port);
        homes.insert(name.clone(), home);
    }
    homes
}

fn team_file(repository: &Repository, set: &RepoSet, state: &State, request: &Request) -> PathBuf {
    if let Some(typed) = &request.file {
        return disk::resolve(&repository.cwd.join(typed));
    }
    let named_earlier = state
        .find_team_settings(&repository.label, &repository.here.top)
        .and_then(|team_settings| team_settings.file.as_ref());
    match named_earlier.filter(|file| file.exists()) {
        Some(file) => file.to_path_buf(),
        None => set.folder().join(TEAM_FILE),
    }
}
