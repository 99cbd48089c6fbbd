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
use crate::config::{self, Strategy, TeamFile, Template};
use crate::error::{Error, Result};
use crate::names::{Id, Name};
use crate::ops::across::{self, patterns};
use crate::ops::init::run_in;
use crate::problem::{Across, Start};
use crate::safety::joint;
use crate::store::{RepoSet, Settings, State, Teammate, free_port};
use crate::system::disk;
use crate::text;
use crate::workspace::{Effect, Workspace, meeting};

pub(super) fn up(
    ws: &Workspace,
    set: &RepoSet,
    request: &Request,
    effect: Effect,
) -> Result<Report> {
    if request.adopt.is_some() {
        return Err(Error::usage(
            "--adopt takes one worktree, and this team has several repositories",
        ));
    }
    let parts = ws.parts()?;
    let read = || -> Result<Vec<State>> {
        let state = |part: &Workspace| part.store.read().map_err(|it| part.explain(it));
        parts.iter().map(state).collect()
    };
    // Bad input must not leave even a lock file behind.
    requests(ws, set, &read()?, request)?;
    let _turn = joint::take_turn(ws, effect)?;
    let work = Vec::from_iter(parts.iter().zip(requests(ws, set, &read()?, request)?));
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
            .extend(files.filter(|it| it.as_bytes() != config::FILE_NAME.as_bytes()));
    }
    Ok(report)
}

/// Makes the request for each repository.
fn requests(
    ws: &Workspace,
    set: &RepoSet,
    states: &[State],
    request: &Request,
) -> Result<Vec<Request>> {
    let file = team_file(ws, set, &states[0], request)?;
    let folder = set.folder();
    let mates = || states.iter().flat_map(|state| state.team(&ws.label));
    let is_caller = ws.caller(&states[0]).is_some();
    let is_changed = !is_caller
        && !file.repos.is_empty()
        && request.repos.is_empty()
        && RepoSet::declared(&folder, &file.repos, &ws.label)?.leads() != set.leads();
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

    let owned = |(name, typed): &(Name, Vec<String>)| {
        Ok((name.clone(), patterns::split_owned(set, typed)?))
    };
    let owned: Vec<_> = request.teammates.iter().map(owned).collect::<Result<_>>()?;
    let (split, sparse) = (
        patterns::split(set, &request.split)?,
        sparse_folders(set, &request.sparse)?,
    );
    let mut requests = Vec::new();
    for (number, file) in files_of_parts(set, &file)?.into_iter().enumerate() {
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
                root: root.clone(),
                seats: homes.iter().map(seat).collect(),
                is_teams_folder: number == 0 && !set.layout.is_plain(),
            }),
            ..request.clone()
        });
    }
    Ok(requests)
}

fn team_file(ws: &Workspace, set: &RepoSet, state: &State, request: &Request) -> Result<TeamFile> {
    if let Some(typed) = &request.file {
        let file = &disk::resolve(&ws.cwd.join(typed));
        return Ok(TeamFile::read(file)?.ok_or(Start::NoTeamFile { file })?);
    }
    let named_earlier = state
        .find_crew(&ws.label, &ws.here.top)
        .and_then(|it| it.file.as_ref());
    let file = match named_earlier.filter(|file| file.exists()) {
        Some(file) => file.to_path_buf(),
        None => set.folder().join(config::FILE_NAME),
    };
    Ok(TeamFile::read(&file)?.unwrap_or_default())
}

/// A repository that `sparse` names whole, or does not name, is checked out whole.
fn sparse_folders(set: &RepoSet, typed: &[String]) -> Result<Vec<Vec<String>>> {
    let mut lists = patterns::split(set, typed)?;
    lists
        .iter_mut()
        .filter(|list| list.iter().any(|it| it == "**"))
        .for_each(Vec::clear);
    Ok(lists)
}

/// Puts together the team file of each repository.
pub(in crate::ops) fn files_of_parts(set: &RepoSet, team: &TeamFile) -> Result<Vec<TeamFile>> {
    let mut files = Vec::new();
    for lead in set.leads() {
        files.push(match lead == set.folder() {
            true => team.clone(),
            false => TeamFile::read(&lead.join(config::FILE_NAME))?.unwrap_or_default(),
        });
    }
    // One agent works in all of them, so it needs what each says about commands and variables.
    let mut all = TeamFile::default();
    let mut own_verifies = Vec::new();
    for (number, file) in files.iter_mut().enumerate() {
        let way = set.layout.way_to(number).to_string();
        file.env
            .values_mut()
            .for_each(|it| *it = Template::below(it, &way));
        all.env.extend(file.env.clone());
        all.allow.extend(file.allow.iter().cloned());
        all.carry.public.extend(file.carry.public.iter().cloned());
        all.fence |= file.fence;
        if let Some(script) = &file.verify {
            let name = text::quote(set.layout.name_of(number));
            own_verifies.push(format!("echo Verifying {name}"));
            own_verifies.push(run_in(&way, &format!("sh -ec {}", text::quote(script))));
        }
    }
    let verify = team
        .verify
        .clone()
        .or(Some(own_verifies.join("\n")).filter(|it| !it.is_empty()));
    let shared = patterns::split(set, &team.shared)?;
    let regenerate = team.regenerate.first().filter(|_| set.layout.is_plain());
    if let Some((pattern, _)) = regenerate {
        let message =
            format!("`{pattern}` under [regenerate] belongs in its own repository's teamtree.toml");
        return Err(Error::usage(message));
    }
    for (number, (file, shared)) in files.iter_mut().zip(shared).enumerate() {
        let is_teams_folder = number == 0 && !set.layout.is_plain();
        if is_teams_folder {
            file.shared.clear();
        } else if set.layout.is_plain() {
            file.into = file.into.take().or(team.into.clone());
            file.on_push = file.on_push.take().or(team.on_push.clone());
            file.remote_ownership |= team.remote_ownership;
        }
        file.shared.extend(shared);
        file.env = [&all.env, &file.env, &team.env]
            .into_iter()
            .flat_map(Clone::clone)
            .collect();
        let allow = team.allow.iter().chain(&all.allow).cloned();
        file.allow = Vec::from_iter(indexmap::IndexSet::<String>::from_iter(allow));
        file.carry.public = [&team.carry.public[..], &all.carry.public].concat();
        file.fence = team.fence || all.fence;
        file.verify = verify.clone();
        file.agent = team.agent.clone();
        file.branch = file.branch.take().or(team.branch.clone());
        file.spares = file.spares.max(team.spares);
        file.spare_megabytes = file.spare_megabytes.or(team.spare_megabytes);
        file.spare_days = file.spare_days.or(team.spare_days);
        if file.strategy == Strategy::Merge {
            file.strategy = team.strategy;
        }
        file.teammates = team.teammates.clone();
        for role in file.teammates.values_mut() {
            role.setup.take_if(|_| !is_teams_folder);
        }
    }
    for (name, role) in &team.teammates {
        let lists = patterns::split_owned(set, &role.owns)?
            .into_iter()
            .zip(sparse_folders(set, &role.sparse)?);
        for (file, (owns, sparse)) in files.iter_mut().zip(lists) {
            (file.teammates[name].owns, file.teammates[name].sparse) = (owns, sparse);
        }
    }
    Ok(files)
}
