//! Turns the request of an `up` into one for each of the team's repositories.
//!
//! Where the team lists repositories, each gets a [`Share`]: a team file of its own, put together from
//! the team's and from the one that it has itself, and a seat in each teammate's home.

use std::collections::HashMap;
use std::path::PathBuf;

use super::request::{Request, Share};
use crate::checkout::Root;
use crate::config::TeamFile;
use crate::error::{Error, Result};
use crate::names::{Id, Name};
use crate::paths::TEAM_FILE;
use crate::problem::{Across, Start};
use crate::store::layers::{files_of_repositories, sparse_folders};
use crate::store::{RepoSet, Settings, State, edits, free_port, split};
use crate::system::disk;
use crate::team::{Repository, Snapshot};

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
    let states: Vec<&State> = now.repositories().map(|(_, state)| state).collect();
    let path = &team_file(repository, set, now.first(), request);
    let file_digests = edits::digests(path, Some(set))?;
    let file = match TeamFile::read(path)? {
        None if request.file.is_some() => return Err(Start::NoTeamFile { file: path }.into()),
        file => file.unwrap_or_default(),
    };
    let folder = set.folder();
    let mates = || {
        states
            .iter()
            .flat_map(|state| state.team(&repository.label))
    };
    let is_caller = now.caller().is_some();
    let is_changed = !is_caller
        && !file.repos.is_empty()
        && request.repos.is_empty()
        && RepoSet::declared(&folder, &file.repos, &repository.label)?.leads() != set.leads();
    if let Some(mate) = mates().find(|mate| is_changed || mate.set().as_ref() != Some(set)) {
        let from = &mate.lead_folder();
        return Err(Across::RepositoriesChanged { from }.into());
    }
    let mut names = Vec::from_iter(request.teammates.iter().map(|(name, _)| name));
    names.extend(file.teammates.keys().chain(mates().map(|mate| &mate.name)));
    let mut taken = Vec::from_iter(
        states
            .iter()
            .flat_map(|state| state.worktrees())
            .map(|it| it.port),
    );
    let mut homes = HashMap::new();
    let root = Root::beside_folder(&folder, &Settings::from(&file))?.path;
    for name in names {
        homes.entry(name.clone()).or_insert_with(|| {
            let known = mates().find(|mate| mate.name == *name);
            let port =
                known.map_or_else(|| free_port(&folder, taken.iter().copied()), |it| it.port);
            taken.push(port);
            let id = known
                .and_then(|it| it.seat.as_ref())
                .map_or_else(Id::random, |it| it.home);
            (
                known.map_or(root.clone(), |it| it.root().to_owned()),
                id,
                port,
            )
        });
    }

    let owned =
        |(name, typed): &(Name, Vec<String>)| Ok((name.clone(), split::split_owned(set, typed)?));
    let owned: Vec<_> = request.teammates.iter().map(owned).collect::<Result<_>>()?;
    let (split, sparse) = (
        split::split(set, &request.split)?,
        sparse_folders(set, &request.sparse)?,
    );
    let mut requests = Vec::new();
    for (number, file) in files_of_repositories(set, &file)?.into_iter().enumerate() {
        let seat = |(name, (root, home, port)): (&Name, &(PathBuf, Id, u16))| {
            (name.clone(), (root.clone(), set.seat(number, *home), *port))
        };
        requests.push(Request {
            teammates: owned
                .iter()
                .map(|(name, lists)| (name.clone(), lists[number].clone()))
                .collect(),
            split: split[number].clone(),
            sparse: sparse[number].clone(),
            share: Some(Share {
                file,
                file_digests: file_digests.clone(),
                root: root.clone(),
                seats: homes.iter().map(seat).collect(),
                is_teams_folder: number == 0 && !set.layout.is_plain(),
            }),
            ..request.clone()
        });
    }
    Ok(requests)
}

fn team_file(repository: &Repository, set: &RepoSet, state: &State, request: &Request) -> PathBuf {
    if let Some(typed) = &request.file {
        return disk::resolve(&repository.cwd.join(typed));
    }
    let named_earlier = state
        .find_team_settings(&repository.label, &repository.here.top)
        .and_then(|it| it.file.as_ref());
    match named_earlier.filter(|file| file.exists()) {
        Some(file) => file.to_path_buf(),
        None => set.folder().join(TEAM_FILE),
    }
}
