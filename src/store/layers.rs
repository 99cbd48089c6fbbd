//! Works out the settings of each of a team's several repositories, from the team's file and from
//! the one that the repository has of its own.

use super::{RepoSet, split};
use crate::config::{TeamFile, Template};
use crate::error::{Error, Result};
use crate::paths::TEAM_FILE;
use crate::shell::run_in;
use crate::text;

/// A repository that `sparse` names whole, or does not name, is checked out whole.
pub fn sparse_folders(set: &RepoSet, typed: &[String]) -> Result<Vec<Vec<String>>> {
    let mut lists = split::split(set, typed)?;
    lists
        .iter_mut()
        .filter(|list| list.iter().any(|it| it == "**"))
        .for_each(Vec::clear);
    Ok(lists)
}

/// Puts together the team file of each repository.
pub fn files_of_repositories(set: &RepoSet, team: &TeamFile) -> Result<Vec<TeamFile>> {
    let mut files = Vec::new();
    for lead in set.leads() {
        files.push(match lead == set.folder() {
            true => team.clone(),
            false => TeamFile::read(&lead.join(TEAM_FILE))?.unwrap_or_default(),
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
            own_verifies.push(run_in(
                &way,
                &format!("sh -ec {}", text::quote_for_sh(script)),
            ));
        }
    }
    let verify = team
        .verify
        .clone()
        .or(Some(own_verifies.join("\n")).filter(|it| !it.is_empty()));
    let shared = split::split(set, &team.shared)?;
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
            file.forge = file.forge.or(team.forge);
            file.reviewers.extend(team.reviewers.iter().cloned());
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
        file.task_spares = file.task_spares.or(team.task_spares);
        file.spare_megabytes = file.spare_megabytes.or(team.spare_megabytes);
        file.spare_days = file.spare_days.or(team.spare_days);
        file.strategy = file.strategy.or(team.strategy);
        file.teammates = team.teammates.clone();
        for role in file.teammates.values_mut() {
            role.setup.take_if(|_| !is_teams_folder);
        }
    }
    for (name, role) in &team.teammates {
        let lists = split::split_owned(set, &role.owns)?
            .into_iter()
            .zip(sparse_folders(set, &role.sparse)?);
        for (file, (owns, sparse)) in files.iter_mut().zip(lists) {
            (file.teammates[name].owns, file.teammates[name].sparse) = (owns, sparse);
        }
    }
    Ok(files)
}
