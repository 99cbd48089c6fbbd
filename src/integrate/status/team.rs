//! The status of all of a team's repositories, read at one time.

use super::{RepoStatus, TeammateStatus};
use crate::error::Result;
use crate::names::Name;
use crate::system::processes::Callers;
use crate::team::{InRepository, Member, Snapshot, Team, teammates_in};

/// The status of each repository that is there, in their order.
pub struct TeamStatus<'a> {
    pub team: &'a Team,
    pub repo_statuses: Vec<RepoStatus<'a>>,
}

impl<'a> TeamStatus<'a> {
    /// Reads the status of these members, and of all who share a target with one of them.
    pub fn around(
        snapshot: &'a Snapshot,
        members: &[Member],
        callers: Callers,
    ) -> Result<TeamStatus<'a>> {
        let repo_statuses = snapshot.team.in_all_at_once(|repository| {
            let teammates = teammates_in(members, repository);
            RepoStatus::around(repository, snapshot.state(repository), &teammates, callers)
        })?;
        Ok(TeamStatus {
            team: snapshot.team,
            repo_statuses,
        })
    }

    /// Goes on with teammate statuses that were read earlier, and that are still current.
    pub fn from_teammate_statuses(
        snapshot: &'a Snapshot,
        by_repository: Vec<Vec<TeammateStatus>>,
    ) -> Result<TeamStatus<'a>> {
        let mut repo_statuses = Vec::new();
        for ((repository, state), teammate_statuses) in snapshot.repositories().zip(by_repository) {
            let repo_status =
                RepoStatus::from_teammate_statuses(repository, state, teammate_statuses);
            repo_statuses.push(repo_status.in_repository(repository)?);
        }
        Ok(TeamStatus {
            team: snapshot.team,
            repo_statuses,
        })
    }

    pub fn into_teammate_statuses(self) -> Vec<Vec<TeammateStatus>> {
        let repo_statuses = self.repo_statuses.into_iter();
        repo_statuses
            .map(|repo_status| repo_status.teammate_statuses)
            .collect()
    }

    /// Lists the status of each of a teammate's worktrees, with the status of its repository.
    pub fn worktrees_of(&self, name: &Name) -> Vec<(&RepoStatus<'a>, &TeammateStatus)> {
        self.repo_statuses
            .iter()
            .filter_map(|repo_status| Some((repo_status, repo_status.find(name)?)))
            .collect()
    }

    /// Adds to these teammates all with unlanded work that one of them builds on, in any repository.
    pub fn with_prerequisites(&self, names: &[Name]) -> Result<Vec<Name>> {
        let mut all = names.to_vec();
        for name in names {
            for (repo_status, teammate_status) in self.worktrees_of(name) {
                for needed in repo_status.with_prerequisites(teammate_status)? {
                    if !all.contains(needed) {
                        all.push(needed.clone());
                    }
                }
            }
        }
        Ok(all)
    }

    /// Moves each teammate behind those whose commits it has, in any repository. The list comes in
    /// `after` order, which decides where two have merged each other.
    pub fn sources_first(&self, names: &[Name]) -> Result<Vec<Name>> {
        let mut waiting = Vec::new();
        for name in names {
            let mut sources = Vec::new();
            for (repo_status, teammate_status) in self.worktrees_of(name) {
                sources.extend(
                    repo_status
                        .sources(teammate_status)?
                        .into_iter()
                        .map(TeammateStatus::name),
                );
            }
            waiting.push((name, sources));
        }
        Ok(super::behind_their_sources(waiting)
            .into_iter()
            .cloned()
            .collect())
    }
}
