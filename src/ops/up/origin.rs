//! Where new teammates come from and go to: the team file, the base, the target and the folder.

use std::path::{Path, PathBuf};

use super::Request;
use crate::config::{self, Role, TeamFile};
use crate::error::{Error, Result};
use crate::git::{self, Head, Location, Oid, Repo, WorkTree};
use crate::names::Name;
use crate::names::{Branch, Team};
use crate::paths::RepoPath;
use crate::store::Settings;
use crate::store::{Crew, State};
use crate::system::disk;
use crate::text;
use crate::workspace::Workspace;
use indexmap::IndexMap;

/// Naming only teammates that exist is enough to say which team and lead are meant.
pub fn team_and_lead(ws: &Workspace, state: &State, request: &Request) -> Result<(Team, Location)> {
    let named: Option<Vec<_>> = request
        .teammates
        .iter()
        .map(|(name, _)| state.find(name))
        .collect();
    match named
        .unwrap_or_default()
        .first()
        .filter(|mate| ws.label.is_none() || ws.label == mate.team)
    {
        Some(mate) => Ok((mate.team.clone(), ws.lead_of(mate)?)),
        None => Ok((ws.team(state), ws.lead(state)?)),
    }
}

/// The crew with the team file as it is now. A teammate gets it as the lead last recorded it.
pub fn crew(
    ws: &Workspace,
    state: &State,
    request: &Request,
    team: Team,
    lead: &Path,
) -> Result<(Crew, IndexMap<Name, Role>)> {
    let mut read = None;
    let (caller, recorded) = (ws.caller(state), state.find_crew(&team, lead));
    let known = recorded
        .or(caller.map(|mate| state.crew(mate)))
        .cloned()
        .unwrap_or_default();
    let mut crew = Crew {
        team,
        lead: lead.into(),
        ..known
    };
    match (caller, &request.file) {
        (Some(mate), Some(_)) => {
            return Err(Error::ownership(format!(
                "{} is a teammate, and only the lead chooses the team file",
                mate.name
            )));
        }
        (Some(_), None) => {}
        (None, Some(file)) => {
            let file = disk::resolve(&ws.cwd.join(file));
            read = Some(TeamFile::read(&file)?.ok_or_else(|| {
                Error::usage(format!("there is no team file {}", text::path(&file)))
            })?);
            crew.file = Some(file.into());
        }
        (None, None) => {
            let named = crew
                .file
                .as_ref()
                .map(|file| TeamFile::read(file))
                .transpose()?
                .flatten();
            match named.map_or_else(
                || TeamFile::read(&lead.join(config::FILE_NAME)),
                |named| Ok(Some(named)),
            )? {
                Some(file) => read = Some(file),
                // A launcher's file was a temporary one, and what it said still holds.
                None if crew.file.is_some() => {}
                None => crew.settings = Settings::default(),
            }
        }
    }
    let Some(file) = read else {
        return Ok((crew, IndexMap::new()));
    };
    crew.settings = Settings::from(&file);
    Ok((crew, file.teammates))
}

pub fn check_target(repo: &Repo, target: &Branch) -> Result<()> {
    repo.check_branch_name(target)?;
    if target.is_a_teammates() || target.as_str() == "teamtree" {
        return Err(Error::usage(format!(
            "{target} cannot be a target: the branches under teamtree/ are teammates'"
        ))
        .hint("To build on a teammate's work, use --after and `teamtree sync`."));
    }
    Ok(())
}

pub fn base_and_target(
    repo: &Repo,
    lead: &Location,
    base: Option<&str>,
    into: Option<&Branch>,
) -> Result<(Oid, Option<Branch>)> {
    let head = Head::read(&lead.git_dir)?;
    into.map_or(Ok(()), |into| check_target(repo, into))?;
    let local = base
        .map(Branch::new)
        .filter(|branch| repo.check_branch_name(branch).is_ok());
    let local = local
        .map(|branch| Ok::<_, Error>(repo.tip(&branch)?.map(|tip| (branch, tip))))
        .transpose()?
        .flatten();
    let into_tip = into.map(|into| repo.tip(into)).transpose()?.flatten();
    let commit = match (&local, base, head.commit) {
        (Some((_, tip)), ..) => *tip,
        (None, Some(base), _) => WorkTree(&lead.top).resolve(base)?.ok_or_else(|| {
            Error::usage(format!("the base {} names no commit", text::quote(base)))
        })?,
        // Starting ahead of the target would make the lead's commits count as each teammate's.
        (None, None, Some(head)) => into_tip
            .filter(|tip| !repo.contains(*tip, head).unwrap_or(true))
            .unwrap_or(head),
        (None, None, None) => {
            return Err(Error::failed(
                "this repository has no commits yet, so there is nothing to branch from",
            )
            .hint("To make the first: git commit --allow-empty -m 'Start'"));
        }
    };
    if let Some((into, tip)) = into.zip(into_tip)
        && repo.merge_bases(tip, commit)?.is_empty()
    {
        return Err(repo
            .unrelated(tip, commit)
            .within(format!("work from this base cannot land on {into}")));
    }
    let leads_branch = head.branch.filter(|_| {
        head.commit
            .is_some_and(|tip| repo.contains(tip, commit).unwrap_or(false))
    });
    let target = into
        .cloned()
        .or(local.map(|(branch, _)| branch))
        .or(leads_branch);
    Ok((commit, target.filter(|target| !target.is_a_teammates())))
}

pub fn root(lead: &Location, settings: &Settings) -> Result<PathBuf> {
    let Some(typed) = &settings.root else {
        let is_bare = lead.top == lead.git_dir;
        let name = lead.top.file_name().ok_or_else(|| {
            Error::usage("there is no room beside this repository")
                .hint("Set `root` in teamtree.toml.")
        })?;
        let mut folder = Path::new(name)
            .file_stem()
            .filter(|_| is_bare && name.as_encoded_bytes().ends_with(b".git"))
            .unwrap_or(name)
            .to_owned();
        folder.push(".teamtree");
        return Ok(disk::resolve(&lead.top.with_file_name(folder)));
    };
    let in_home = typed
        .strip_prefix("~/")
        .zip(std::env::home_dir())
        .map(|(rest, home)| home.join(rest));
    let root = disk::resolve(&in_home.unwrap_or_else(|| lead.top.join(typed)));
    match RepoPath::below(&lead.top, &root) {
        Some(inside)
            if inside.is_top()
                || root.starts_with(&lead.common)
                || !git::is_ignored(&lead.top, &inside.join("teammate"))? =>
        {
            Err(Error::usage(format!(
                "`root` is {}, inside the lead checkout",
                text::path(&root)
            ))
            .hint("Choose a folder outside it, or one that git ignores."))
        }
        _ => Ok(root),
    }
}
