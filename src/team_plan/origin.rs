//! Works out where new teammates come from and go to: the team file, the base and the target.

use std::path::Path;

use indexmap::IndexMap;

use super::request::Request;
use crate::config::{TeamFile, TeammateConfig};
use crate::error::Result;
use crate::git::{Head, Location, Oid, Repo, WorkTree};
use crate::names::{Branch, Label, Name};
use crate::paths::TEAM_FILE;
use crate::problem::{RemoteProblem, RepositoriesProblem, StartProblem};
use crate::store::edits::{self, FileDigests};
use crate::store::{Settings, State, TeamSettings};
use crate::system::disk;
use crate::team::Repository;

/// The teammates of the team file, in its order.
pub type TeammateConfigs = IndexMap<Name, TeammateConfig>;

/// Finds the team and the lead that are meant. If all of the named teammates exist, the first of
/// them decides.
pub fn team_and_lead(
    repository: &Repository,
    state: &State,
    request: &Request,
) -> Result<(Label, Location)> {
    if request.share.is_some() {
        return Ok((repository.label.clone(), repository.here.clone()));
    }
    let named = request.teammates.iter().map(|(name, _)| state.find(name));
    if let Some(existing) = named.collect::<Option<Vec<_>>>()
        && let Some(first) = existing.first()
        && (repository.label.is_none() || repository.label == first.team)
    {
        return Ok((first.team.clone(), repository.lead_of(first)?));
    }
    let lead = match super::adopt::lead_for(repository, request) {
        Some(main_checkout) => main_checkout,
        None => repository.lead(state)?,
    };
    Ok((repository.team_label(state), lead))
}

/// Returns the team's record with the team file as it is now.
///
/// A teammate that calls `up` gets the settings as the lead last recorded them, and no roles.
pub fn team_settings(
    repository: &Repository,
    state: &State,
    request: &Request,
    team: Label,
    lead: &Path,
) -> Result<(TeamSettings, TeammateConfigs)> {
    let caller = repository.caller(state);
    let callers_team_settings = caller.map(|teammate| state.team_settings(teammate));
    let known = state
        .find_team_settings(&team, lead)
        .or(callers_team_settings);
    let mut team_settings = TeamSettings {
        team,
        lead: lead.into(),
        ..known.cloned().unwrap_or_default()
    };
    if let Some(caller) = caller {
        if request.file.is_some() {
            let caller = &caller.name;
            let action = "choose the team file";
            return Err(StartProblem::ReservedForLead { caller, action }.into());
        }
        return Ok((team_settings, TeammateConfigs::new()));
    }
    if let Some(typed) = &request.file {
        team_settings.file = Some(disk::resolve(&repository.cwd.join(typed)).into());
    }
    let (file, digests) = match &request.share {
        Some(share) => (Some(share.file.clone()), share.file_digests.clone()),
        None => read_team_file(&mut team_settings, request)?,
    };
    let Some(file) = file else {
        if !team_settings.has_had_a_file() {
            team_settings.file_digests = digests;
            team_settings.roster = Some(Vec::new());
        }
        return Ok((team_settings, TeammateConfigs::new()));
    };
    if request.share.is_none() && !file.repos.is_empty() {
        return Err(RepositoriesProblem::RepositoriesChanged { from: lead }.into());
    }
    let team_settings = TeamSettings {
        settings: Settings::from(&file),
        file_digests: digests,
        roster: Some(file.teammates.keys().cloned().collect()),
        guess: None,
        edited: None,
        ..team_settings
    };
    Ok((team_settings, file.teammates))
}

/// Reads the file that `--file` has named, now or earlier, or else the one in the lead checkout.
///
/// If there is none, what the team has recorded still holds. The file may have been a launcher's
/// temporary one, or the lead may have checked out a branch without it.
fn read_team_file(
    team_settings: &mut TeamSettings,
    request: &Request,
) -> Result<(Option<TeamFile>, FileDigests)> {
    let in_lead = team_settings.lead.join(TEAM_FILE);
    if let Some(file) = team_settings.file.as_deref().filter(|file| !file.exists()) {
        if request.file.is_some() {
            return Err(StartProblem::NoTeamFile { file }.into());
        }
        if in_lead.exists() {
            team_settings.file = None;
        }
    }
    let path = team_settings.file.as_deref().unwrap_or(&in_lead);
    let digests = edits::digests(path, None)?;
    Ok((TeamFile::read(path)?, digests))
}

/// Returns the target that the command line or the team file names, if either does.
pub fn into(
    repo: &Repo,
    request: &Request,
    team_settings: &TeamSettings,
) -> Result<Option<Branch>> {
    let files_into = team_settings.settings.into.as_deref().map(Branch::new);
    let Some(typed) = request.into.clone().or(files_into) else {
        return Ok(None);
    };
    check_target(repo, &typed)?;
    let target = repo.target_named(&typed)?;
    // The file may be older than the rename, where a name on the command line is meant as it stands.
    if request.into.is_none()
        && let Some(new) = &repo.new_name_of(&target)?
    {
        return Err(StartProblem::TargetRenamed { old: &target, new }.into());
    }
    Ok(Some(target))
}

pub fn check_target(repo: &Repo, target: &Branch) -> Result<()> {
    repo.check_branch_name(target)?;
    if target.is_a_teammates() || target.as_str().eq_ignore_ascii_case("teamtree") {
        return Err(StartProblem::TargetIsReserved { target }.into());
    }
    repo.check_branch_spelling(target)
}

/// Where new teammates start, and where their work is to land.
pub struct BaseAndTarget {
    pub base: Oid,
    pub target: Option<Branch>,
    /// This is `None` if there is no target, or if it is yet to be made at the base.
    pub target_tip: Option<Oid>,
}

impl BaseAndTarget {
    /// Chooses from `--base` and `--into`, and from the lead's HEAD where they say nothing.
    pub fn choose(
        repo: &Repo,
        lead: &Location,
        typed_base: Option<&str>,
        into: Option<&Branch>,
    ) -> Result<BaseAndTarget> {
        let tip_of = |branch: Option<&Branch>| match branch {
            Some(branch) => repo.tip_here_or_on_remote(branch),
            None => Ok(None),
        };

        let head = Head::read(&lead.git_dir)?;
        let into_tip = tip_of(into)?;
        let remote_tip = match into.filter(|into| into.is_remote()) {
            Some(target) => Some(into_tip.ok_or(RemoteProblem::NoSuchRemoteBranch { target })?),
            None => None,
        };
        let base_as_branch = typed_base.map(Branch::new);
        let mut base_as_branch =
            base_as_branch.filter(|branch| repo.check_branch_name(branch).is_ok());
        if let Some(branch) = &base_as_branch {
            repo.check_branch_spelling(branch)?;
            // A tag outranks a remote's branch of the same name, as it does in git.
            if repo.tip(branch)?.is_none()
                && WorkTree(&lead.top).resolve(branch.as_str())?.is_some()
            {
                base_as_branch = None;
            }
        }
        let base_branch_tip = tip_of(base_as_branch.as_ref())?;
        let base = match (base_branch_tip, typed_base) {
            (Some(tip), _) => tip,
            (None, Some(base)) => {
                let commit = WorkTree(&lead.top).resolve(base)?;
                commit.ok_or(StartProblem::UnknownBase { base })?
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
        let target = if into.is_some() {
            into.cloned()
        } else if base_branch_tip.is_some() {
            base_as_branch
        } else if let Some(tip) = head.commit
            && repo.contains(tip, base)?
        {
            head.branch
        } else {
            None
        };
        let target = target.filter(|target| !target.is_a_teammates());
        Ok(BaseAndTarget {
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
    let head = head.commit.ok_or(StartProblem::NoCommits)?;
    match into_tip {
        // Starting ahead of the target would make the lead's commits count as each teammate's.
        Some(tip) if !repo.contains(tip, head)? => Ok(tip),
        _ => Ok(head),
    }
}
