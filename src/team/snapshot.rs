//! The state of all of a team's repositories at one time, and the members that it has.
//!
//! Each repository keeps its own record of a teammate. A [`Member`] puts those together, so a use
//! case builds one row for each teammate, however many worktrees that has.

use indexmap::IndexMap;

use super::{Effect, InRepository, Repository, Team};
use crate::error::{Error, Result};
use crate::names::{Id, Label, Name};
use crate::problem::RepositoriesProblem;
use crate::store::{Locked, State, Teammate, multi_repo};

/// The state of each repository that is there.
#[derive(Clone)]
pub struct Snapshot<'t> {
    pub team: &'t Team,
    states: Vec<State>,
}

/// A teammate with all of its worktrees. It has one in each repository, unless making or removing
/// it was cut short.
#[derive(Clone)]
pub struct Member<'s> {
    pub name: &'s Name,
    /// There is at least one.
    pub worktrees: Vec<MemberWorktree<'s>>,
}

/// One repository's record of a teammate.
#[derive(Clone, Copy)]
pub struct MemberWorktree<'s> {
    pub repository: &'s Repository,
    pub state: &'s State,
    pub teammate: &'s Teammate,
}

impl<'s> Member<'s> {
    /// Returns its first record, for what all of them have in common, such as its mode and its ports.
    pub fn first(&self) -> &'s Teammate {
        self.worktrees[0].teammate
    }

    pub fn teammates(&self) -> impl Iterator<Item = &'s Teammate> {
        self.worktrees.iter().map(|worktree| worktree.teammate)
    }

    pub fn teammate_in(&self, repository: &Repository) -> Option<&'s Teammate> {
        let is_there = |worktree: &&MemberWorktree| worktree.repository.id == repository.id;
        Some(self.worktrees.iter().find(is_there)?.teammate)
    }
}

/// Lists the records that one repository has of these members.
pub fn teammates_in<'s>(members: &[Member<'s>], repository: &Repository) -> Vec<&'s Teammate> {
    members
        .iter()
        .filter_map(|member| member.teammate_in(repository))
        .collect()
}

pub fn names_of(members: &[Member]) -> Vec<Name> {
    members.iter().map(|member| member.name.clone()).collect()
}

/// Lists the ids of the members' worktrees. In a later snapshot, they tell a member from a namesake.
pub fn ids_of(members: &[Member]) -> Vec<Id> {
    let teammates = members.iter().flat_map(Member::teammates);
    teammates.map(|teammate| teammate.id).collect()
}

impl PartialEq for Snapshot<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.states == other.states
    }
}

impl<'t> Snapshot<'t> {
    /// Takes a state for each repository that is there, in their order.
    pub fn new(team: &'t Team, states: Vec<State>) -> Snapshot<'t> {
        Snapshot { team, states }
    }

    /// Copies the states that [`Team::lock`] has returned.
    pub fn of_locked(team: &'t Team, states: &[Locked]) -> Snapshot<'t> {
        Snapshot::new(
            team,
            states.iter().map(|state| State::clone(state)).collect(),
        )
    }

    pub fn repositories(&self) -> impl Iterator<Item = (&'t Repository, &State)> + Clone {
        self.team.present().iter().zip(&self.states)
    }

    /// Returns the state of the team's first repository.
    pub fn first(&self) -> &State {
        &self.states[0]
    }

    pub fn state(&self, repository: &Repository) -> &State {
        &self.states[self.position_of(repository)]
    }

    fn position_of(&self, repository: &Repository) -> usize {
        let present = self.team.present();
        present.partition_point(|earlier| earlier.id < repository.id)
    }

    /// Changes one repository's state here and, unless this is a dry run, on disk.
    pub fn update<T>(
        &mut self,
        repository: &Repository,
        effect: Effect,
        change: impl FnOnce(&mut State) -> Result<T>,
    ) -> Result<T> {
        let position = self.position_of(repository);
        let own = &mut self.states[position];
        let changed = match effect {
            Effect::DryRun => change(own),
            Effect::Apply => repository.store.update(|state| {
                let value = change(state)?;
                own.clone_from(state);
                Ok(value)
            }),
        };
        changed.in_repository(repository)
    }

    /// Reads the state anew, since the user's code may have run and called teamtree. A dry run has
    /// run none, and keeps the changes that it has made here.
    pub fn refresh(&mut self, effect: Effect) -> Result<()> {
        if effect == Effect::Apply {
            *self = self.team.read()?;
        }
        Ok(())
    }

    /// Returns the label of the team that a command without names acts on.
    pub fn label(&self) -> Label {
        self.team.first().team_label(self.first())
    }

    /// Finds the teammate on whose behalf teamtree runs.
    pub fn caller(&self) -> Option<&Teammate> {
        self.team.first().caller(self.first())
    }

    /// Lists the members that have a record which fits, each with just those records.
    pub fn members_where(&self, fits: impl Fn(&Teammate) -> bool) -> Vec<Member<'_>> {
        let mut by_name: IndexMap<&Name, Vec<MemberWorktree>> = IndexMap::new();
        for (repository, state) in self.repositories() {
            for teammate in state.teammates().filter(|teammate| fits(teammate)) {
                let worktree = MemberWorktree {
                    repository,
                    state,
                    teammate,
                };
                by_name.entry(&teammate.name).or_default().push(worktree);
            }
        }
        let member = |(name, worktrees)| Member { name, worktrees };
        by_name.into_iter().map(member).collect()
    }

    /// Finds the members of an earlier snapshot again, and leaves out those that have gone.
    pub fn members_with(&self, ids: &[Id]) -> Vec<Member<'_>> {
        self.members_where(|teammate| ids.contains(&teammate.id))
    }

    /// Lists the named members, or without names the whole team. It fails if a repository is missing.
    pub fn select(&self, names: &[Name]) -> Result<Vec<Member<'_>>> {
        self.team.repositories()?;
        self.select_in_present(names)
    }

    pub fn member(&self, name: &Name) -> Result<Member<'_>> {
        Ok(self.select(std::slice::from_ref(name))?.swap_remove(0))
    }

    /// Does the same as [`Snapshot::select`], with the repositories that are there.
    pub fn select_in_present(&self, names: &[Name]) -> Result<Vec<Member<'_>>> {
        if names.is_empty() {
            let label = self.label();
            return Ok(self.members_where(|teammate| teammate.team == label));
        }
        let members = self.members_where(|teammate| names.contains(&teammate.name));
        if let Some(set) = self.team.set() {
            let mut teammates = members.iter().flat_map(Member::teammates);
            if let Some(stranger) = teammates.find(|teammate| teammate.set().as_ref() != Some(set))
            {
                let (name, team) = (&stranger.name, &set.layout.team);
                return Err(RepositoriesProblem::NotInThisTeam { name, team }.into());
            }
        }
        let is_unknown = |name: &&Name| members.iter().all(|member| member.name != *name);
        match names.iter().find(is_unknown) {
            Some(name) => Err(self.first().unknown(name)),
            None => Ok(members),
        }
    }

    /// Sorts members so that each comes behind those that it is after.
    pub fn in_order<'s>(&'s self, members: &[Member<'s>]) -> Result<Vec<Member<'s>>> {
        let first = self.team.first();
        let order = self.first().in_order(&teammates_in(members, first))?;
        let mut sorted = members.to_vec();
        sorted.sort_by_cached_key(|member| {
            let position = order
                .iter()
                .position(|teammate| teammate.name == *member.name);
            position.unwrap_or(usize::MAX)
        });
        Ok(sorted)
    }

    /// Finds the members' worktrees that their repository no longer knows, as after a new clone.
    /// What they hold may be work, so nothing else of the member may land or go.
    pub fn lost_worktrees(&self, members: &[Member]) -> Vec<Error> {
        let mut problems = Vec::new();
        for repository in self.team.present() {
            for member in members {
                let teammate = member.first();
                let Some(multi_repo) = &teammate.multi_repo else {
                    continue;
                };
                let Some(place) = multi_repo.layout.repos.get(repository.id) else {
                    continue;
                };
                let path = multi_repo::below(teammate.home(), place);
                if member.teammate_in(repository).is_none() && path.join(".git").exists() {
                    let away = teammate.out().join(path.file_name().unwrap_or_default());
                    let problem = RepositoriesProblem::WorktreeLost {
                        name: member.name,
                        left: Some([&path, &away]),
                    };
                    problems.push(Error::from(problem).in_repository(repository));
                }
            }
        }
        problems
    }
}
