//! Works out where new teammates come from and go to: the team file, the base and the target.

use std::path::Path;

use indexmap::IndexMap;

use super::request::Request;
use crate::config::{self, Role, TeamFile};
use crate::error::Result;
use crate::git::{Head, Location, Oid, Repo, WorkTree};
use crate::names::{Branch, Name, Team};
use crate::problem::{Across, Shipping, Start};
use crate::store::{Crew, Settings, State};
use crate::system::disk;
use crate::workspace::Workspace;

/// The teammates of the team file, in its order.
pub type Roles = IndexMap<Name, Role>;

/// Finds the team and the lead that are meant. Naming only teammates that exist is enough to say.
pub fn team_and_lead(ws: &Workspace, state: &State, request: &Request) -> Result<(Team, Location)> {
    if request.share.is_some() {
        return Ok((ws.label.clone(), ws.here.clone()));
    }
    let named = request.teammates.iter().map(|(name, _)| state.find(name));
    if let Some(existing) = named.collect::<Option<Vec<_>>>()
        && let Some(first) = existing.first()
        && (ws.label.is_none() || ws.label == first.team)
    {
        return Ok((first.team.clone(), ws.lead_of(first)?));
    }
    let lead = super::adopt::lead_for(ws, request).map_or_else(|| ws.lead(state), Ok)?;
    Ok((ws.team(state), lead))
}

/// Returns the team's record with the team file as it is now.
///
/// A teammate that calls `up` gets the settings as the lead last recorded them, and no roles.
pub fn crew(
    ws: &Workspace,
    state: &State,
    request: &Request,
    team: Team,
    lead: &Path,
) -> Result<(Crew, Roles)> {
    let caller = ws.caller(state);
    let callers_crew = caller.map(|mate| state.crew(mate));
    let known = state.find_crew(&team, lead).or(callers_crew);
    let mut crew = Crew {
        team,
        lead: lead.into(),
        ..known.cloned().unwrap_or_default()
    };
    let file = match (caller, &request.file) {
        (Some(caller), Some(_)) => {
            let caller = &caller.name;
            let action = "choose the team file";
            return Err(Start::ReservedForLead { caller, action }.into());
        }
        (Some(_), None) => None,
        (None, typed) if let Some(share) = &request.share => {
            let named = typed
                .as_ref()
                .map(|it| disk::resolve(&ws.cwd.join(it)).into());
            crew.file = named.or(crew.file);
            Some(share.file.clone())
        }
        (None, Some(typed)) => {
            let file = &disk::resolve(&ws.cwd.join(typed));
            crew.file = Some(file.as_path().into());
            Some(TeamFile::read(file)?.ok_or(Start::NoTeamFile { file })?)
        }
        (None, None) => usual_team_file(&crew)?,
    };
    let Some(file) = file else {
        return Ok((crew, Roles::new()));
    };
    if request.share.is_none() && !file.repos.is_empty() {
        return Err(Across::RepositoriesChanged { from: lead }.into());
    }
    crew.settings = Settings::from(&file);
    Ok((crew, file.teammates))
}

/// Returns `None` if the recorded settings are to stay.
fn usual_team_file(crew: &Crew) -> Result<Option<TeamFile>> {
    let in_lead = || TeamFile::read(&crew.lead.join(config::FILE_NAME));
    let Some(named_earlier) = &crew.file else {
        return Ok(Some(in_lead()?.unwrap_or_default()));
    };
    // If both are missing, the file was a launcher's temporary one, and what it said still holds.
    match TeamFile::read(named_earlier)? {
        Some(file) => Ok(Some(file)),
        None => in_lead(),
    }
}

/// Returns the target that the command line or the team file names, if either does.
pub fn into(repo: &Repo, request: &Request, crew: &Crew) -> Result<Option<Branch>> {
    let files_into = crew.settings.into.as_deref().map(Branch::new);
    let Some(typed) = request.into.clone().or(files_into) else {
        return Ok(None);
    };
    check_target(repo, &typed)?;
    repo.target_named(&typed).map(Some)
}

pub fn check_target(repo: &Repo, target: &Branch) -> Result<()> {
    repo.check_branch_name(target)?;
    if target.is_a_teammates() || target.as_str().eq_ignore_ascii_case("teamtree") {
        return Err(Start::TargetIsReserved { target }.into());
    }
    repo.check_branch_spelling(target)
}

/// Where new teammates start, and where their work is to land.
pub struct Route {
    pub base: Oid,
    pub target: Option<Branch>,
    /// This is `None` if there is no target, or if it is yet to be made.
    pub target_tip: Option<Oid>,
}

impl Route {
    /// Chooses from `--base` and `--into`, and from the lead's HEAD where they say nothing.
    pub fn choose(
        repo: &Repo,
        lead: &Location,
        typed_base: Option<&str>,
        into: Option<&Branch>,
    ) -> Result<Route> {
        let tip_of = |branch: Option<&Branch>| match branch {
            Some(branch) => repo.tip(branch),
            None => Ok(None),
        };

        let head = Head::read(&lead.git_dir)?;
        let into_tip = tip_of(into)?;
        let remote_tip = match into.filter(|into| into.is_remote()) {
            Some(target) => Some(into_tip.ok_or(Shipping::NoSuchRemoteBranch { target })?),
            None => None,
        };
        let base_as_branch = typed_base.map(Branch::new);
        let base_as_branch = base_as_branch.filter(|it| repo.check_branch_name(it).is_ok());
        if let Some(branch) = &base_as_branch {
            repo.check_branch_spelling(branch)?;
        }
        let base_branch_tip = tip_of(base_as_branch.as_ref())?;
        let base = match (base_branch_tip, typed_base) {
            (Some(tip), _) => tip,
            (None, Some(base)) => {
                let commit = WorkTree(&lead.top).resolve(base)?;
                commit.ok_or(Start::UnknownBase { base })?
            }
            (None, None) if let Some(tip) = remote_tip => tip,
            (None, None) => default_base(repo, &head, into_tip)?,
        };
        if let (Some(into), Some(tip)) = (into, into_tip)
            && repo.merge_bases(tip, base)?.is_empty()
        {
            let consequence = format!("work from this base cannot land on {into}");
            return Err(repo.unrelated(tip, base).within(consequence));
        }
        let target = match head.commit {
            _ if into.is_some() => into.cloned(),
            _ if base_branch_tip.is_some() => base_as_branch,
            Some(tip) if repo.contains(tip, base)? => head.branch,
            _ => None,
        };
        let target = target.filter(|target| !target.is_a_teammates());
        Ok(Route {
            base,
            target_tip: tip_of(target.as_ref())?,
            target,
        })
    }

    /// Tells whether the target has every commit of the base, or will once it is made.
    pub fn is_base_on_target(&self, repo: &Repo) -> Result<bool> {
        match self.target_tip {
            Some(tip) => repo.contains(tip, self.base),
            None => Ok(self.target.is_some()),
        }
    }
}

fn default_base(repo: &Repo, head: &Head, into_tip: Option<Oid>) -> Result<Oid> {
    let head = head.commit.ok_or(Start::NoCommits)?;
    match into_tip {
        // Starting ahead of the target would make the lead's commits count as each teammate's.
        Some(tip) if !repo.contains(tip, head)? => Ok(tip),
        _ => Ok(head),
    }
}
