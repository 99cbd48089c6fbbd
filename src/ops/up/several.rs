//! `up` for a team with several repositories, which come up side by side.
//!
//! Each repository gets a [`Share`]: a team file of its own, put together from the team's and from
//! the one that it has itself, and a seat for each teammate. From there on it is a plain `up`.

use std::collections::HashMap;
use std::path::PathBuf;

use super::request::{Change, Request, Share};
use super::{Report, up_here};
use crate::carry;
use crate::checkout::Root;
use crate::config::TeamFile;
use crate::error::{Error, Result};
use crate::names::{Id, Name};
use crate::ops::across;
use crate::paths::TEAM_FILE;
use crate::problem::{Across, Start};
use crate::safety::joint;
use crate::store::layers::{files_of_repositories, sparse_folders};
use crate::store::{RepoSet, Settings, State, Teammate, edits, free_port, split};
use crate::system::disk;
use crate::team::{Effect, Repository, meeting};

pub(super) fn up(
    repository: &Repository,
    set: &RepoSet,
    request: &Request,
    effect: Effect,
) -> Result<Report> {
    if request.adopt.is_some() {
        return Err(Error::usage(
            "--adopt takes one worktree, and this team has several repositories",
        ));
    }
    let parts = repository.parts()?;
    let read = || -> Result<Vec<State>> {
        let state = |part: &Repository| part.store.read().map_err(|it| part.explain(it));
        parts.iter().map(state).collect()
    };
    // Bad input must not leave even a lock file behind.
    requests(repository, set, &read()?, request)?;
    let _turn = joint::take_turn(repository, effect)?;
    let work = Vec::from_iter(
        parts
            .iter()
            .zip(requests(repository, set, &read()?, request)?),
    );
    let results = meeting::side_by_side(&work, |(part, request)| up_here(part, request, effect));
    let mut report: Report = across::join_all(parts.iter().zip(results))?;
    let places = Vec::from_iter((1..parts.len()).map(|number| set.layout.way_to(number)));
    report
        .not_carried
        .retain(|it| !places.iter().any(|place| place.is_within(&it.path)));
    let is_new = |mate: &&Teammate| {
        report
            .teammates
            .iter()
            .any(|it| it.identity.name == mate.name && it.change == Change::Created)
    };
    if let Some(first) = parts[0]
        .store
        .read()?
        .teammates()
        .find(is_new)
        .filter(|it| it.keeps_plain_folder())
    {
        let files = carry::folder::list(first)?
            .into_iter()
            .map(|(path, _)| path);
        report
            .carried
            .extend(files.filter(|it| it.as_bytes() != TEAM_FILE.as_bytes()));
    }
    Ok(report)
}

/// Makes the request for each repository.
fn requests(
    repository: &Repository,
    set: &RepoSet,
    states: &[State],
    request: &Request,
) -> Result<Vec<Request>> {
    let path = &team_file(repository, set, &states[0], request);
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
    let is_caller = repository.caller(&states[0]).is_some();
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
    let mut taken = Vec::from_iter(states.iter().flat_map(State::worktrees).map(|it| it.port));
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
        .find_crew(&repository.label, &repository.here.top)
        .and_then(|it| it.file.as_ref());
    match named_earlier.filter(|file| file.exists()) {
        Some(file) => file.to_path_buf(),
        None => set.folder().join(TEAM_FILE),
    }
}
