//! Works out the settings of each of a team's several repositories, from the team's file and from
//! the one that the repository has of its own.

use indexmap::IndexSet;

use super::{RepoSet, split};
use crate::config::TeamFile;
use crate::error::{Error, Result};
use crate::paths::TEAM_FILE;
use crate::shell::run_in;
use crate::text;

/// A repository that `sparse` names whole, or does not name, is checked out whole.
pub fn sparse_folders(set: &RepoSet, typed: &[String]) -> Result<Vec<Vec<String>>> {
    let mut lists = split::split(set, typed)?;
    for list in &mut lists {
        if list.iter().any(|folder| folder == "**") {
            list.clear();
        }
    }
    Ok(lists)
}

/// Puts together the team file of each repository.
pub fn files_of_repositories(set: &RepoSet, team: &TeamFile) -> Result<Vec<TeamFile>> {
    let mut files = read_own_files(set, team)?;
    let all = agent_settings_of(&files);
    let verify = team.verify.clone().or(combined_verify(set, &files));
    let shared = split::split(set, &team.shared)?;
    if set.layout.is_plain()
        && let Some((pattern, _)) = team.regenerate.first()
    {
        let message =
            format!("`{pattern}` under [regenerate] belongs in its own repository's teamtree.toml");
        return Err(Error::usage(message));
    }
    for (number, (file, shared)) in files.iter_mut().zip(shared).enumerate() {
        let is_teams_folder = number == 0 && !set.layout.is_plain();
        if is_teams_folder {
            file.shared.clear();
        } else if set.layout.is_plain() {
            inherit_remote_settings(file, team);
        }
        file.shared.extend(shared);
        file.verify = verify.clone();
        inherit_agent_settings(file, team, &all);
        inherit_defaults(file, team);
        file.teammates = team.teammates.clone();
        if !is_teams_folder {
            for config in file.teammates.values_mut() {
                config.setup = None;
            }
        }
    }
    split_teammates_patterns(set, team, &mut files)?;
    Ok(files)
}

/// Reads each repository's own team file, and makes `{path}` in its variables name that repository.
fn read_own_files(set: &RepoSet, team: &TeamFile) -> Result<Vec<TeamFile>> {
    let mut files = Vec::new();
    for (number, lead) in set.leads().into_iter().enumerate() {
        let mut file = if lead == set.folder() {
            team.clone()
        } else {
            TeamFile::read(&lead.join(TEAM_FILE))?.unwrap_or_default()
        };
        let way = set.layout.way_to(number).to_string();
        for template in file.env.values_mut() {
            *template = template.below(&way);
        }
        files.push(file);
    }
    Ok(files)
}

/// Gathers what all the files say about commands and variables, since one agent works in all of
/// the repositories.
fn agent_settings_of(files: &[TeamFile]) -> TeamFile {
    let mut all = TeamFile::default();
    for file in files {
        all.env.extend(file.env.clone());
        all.allow.extend(file.allow.iter().cloned());
        all.carry.public.extend(file.carry.public.iter().cloned());
        all.fence |= file.fence;
    }
    all
}

/// Makes one script that runs each repository's own `verify` in that repository.
fn combined_verify(set: &RepoSet, files: &[TeamFile]) -> Option<String> {
    let mut lines = Vec::new();
    for (number, file) in files.iter().enumerate() {
        if let Some(script) = &file.verify {
            let name = text::quote(set.layout.name_of(number));
            let way = set.layout.way_to(number).to_string();
            lines.push(format!("echo Verifying {name}"));
            lines.push(run_in(
                &way,
                &format!("sh -ec {}", text::quote_for_sh(script)),
            ));
        }
    }
    if lines.is_empty() {
        return None;
    }
    Some(lines.join("\n"))
}

fn inherit_remote_settings(file: &mut TeamFile, team: &TeamFile) {
    file.into = file.into.take().or(team.into.clone());
    file.on_push = file.on_push.take().or(team.on_push.clone());
    file.forge = file.forge.or(team.forge);
    file.reviewers.extend(team.reviewers.iter().cloned());
    file.remote_ownership |= team.remote_ownership;
}

/// Gives a repository the team's agent, with what the team and `all` the repositories allow it.
fn inherit_agent_settings(file: &mut TeamFile, team: &TeamFile, all: &TeamFile) {
    file.env = [&all.env, &file.env, &team.env]
        .into_iter()
        .flat_map(Clone::clone)
        .collect();
    let allow: IndexSet<String> = team.allow.iter().chain(&all.allow).cloned().collect();
    file.allow = allow.into_iter().collect();
    file.carry.public = [&team.carry.public[..], &all.carry.public].concat();
    file.fence = team.fence || all.fence;
    file.agent = team.agent.clone();
}

fn inherit_defaults(file: &mut TeamFile, team: &TeamFile) {
    file.branch = file.branch.take().or(team.branch.clone());
    file.spares = file.spares.max(team.spares);
    file.task_spares = file.task_spares.or(team.task_spares);
    file.spare_megabytes = file.spare_megabytes.or(team.spare_megabytes);
    file.spare_days = file.spare_days.or(team.spare_days);
    file.strategy = file.strategy.or(team.strategy);
}

/// Leaves in each repository's file only that repository's part of each `owns` and `sparse`.
fn split_teammates_patterns(set: &RepoSet, team: &TeamFile, files: &mut [TeamFile]) -> Result<()> {
    for (name, config) in &team.teammates {
        let owns = split::split_owned(set, &config.owns)?;
        let sparse = sparse_folders(set, &config.sparse)?;
        for ((file, owns), sparse) in files.iter_mut().zip(owns).zip(sparse) {
            file.teammates[name].owns = owns;
            file.teammates[name].sparse = sparse;
        }
    }
    Ok(())
}
