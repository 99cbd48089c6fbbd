//! Finds the repository that a hook call is about, and who in it has made the call.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::hosts::{Caller, ENLIST_VARIABLE, Host, Identity, Payload, Reply, Verdict};
use crate::names::{Label, Name};
use crate::ops::guard::Actor;
use crate::store::{Purpose, State, Teammate};
use crate::system::disk;
use crate::team::{HOME_NOTE, Options, Repository, Team, TeamLookup};

/// One call of a hook.
pub struct Call<'a> {
    pub host: Host,
    pub payload: &'a Payload,
    pub caller: Caller,
    /// The folder that the agent is in, free of links.
    pub cwd: PathBuf,
    /// The folder that the host was started in, free of links.
    project: Option<PathBuf>,
    pub label: &'a Label,
    pub options: Options,
}

/// Tells whether the host may bring up a team from nothing in this repository.
pub fn may_enlist_in(repository: &Repository) -> bool {
    std::env::var_os(ENLIST_VARIABLE).is_some_and(|common| common == repository.here.common)
}

/// Finds a teammate by the name that a host has for it, whose letter case may differ.
pub fn on_roster<'a>(state: &'a State, name: &Name) -> Option<&'a Teammate> {
    state
        .teammates()
        .find(|teammate| teammate.name.clashes_with(name))
}

impl<'a> Call<'a> {
    pub fn new(
        host: Host,
        payload: &'a Payload,
        start: &Path,
        label: &'a Label,
        options: Options,
    ) -> Call<'a> {
        let caller = (host.hooks.caller)(payload);
        let resolve = |folder: &Path| disk::resolve(&start.join(folder));
        Call {
            host,
            payload,
            cwd: resolve(caller.cwd.as_deref().unwrap_or(start)),
            project: caller.project.as_deref().map(resolve),
            caller,
            label,
            options,
        }
    }

    pub fn reply(&self, verdict: Verdict) -> Reply {
        (self.host.hooks.reply)(self.payload, verdict)
    }

    pub fn has_own_hooks(&self) -> bool {
        let top = self.project.as_ref().unwrap_or(&self.cwd);
        top.join(self.host.settings_file).exists()
    }

    /// Returns the folder for notes on the caller's session.
    pub fn notes(&self, repository: &Repository) -> PathBuf {
        let session = Name::nearest(&self.caller.session);
        repository.store.path("sessions").join(session.as_str())
    }

    /// Opens the teams that the session may be in, likeliest first.
    pub fn possible_teams(&self) -> impl Iterator<Item = Team> {
        let inherited = std::env::var_os("TEAMTREE_PATH").map(PathBuf::from);
        let mut folders = vec![Some(self.cwd.clone()), self.project.clone(), inherited];
        folders.dedup();
        let open = |folder: PathBuf| {
            // Only a teammate's home, or the variables that it has, can mean another repository.
            let is_in_home = folder
                .ancestors()
                .any(|above| above.join(HOME_NOTE).exists());
            let lookup = if is_in_home || self.label.is_some() {
                TeamLookup::Current(&[])
            } else {
                TeamLookup::FolderOnly
            };
            Team::open(&folder, self.label.clone(), lookup, self.options).ok()
        };
        folders.into_iter().flatten().filter_map(open)
    }

    /// Opens the session's team, if it has members or may get some. The state is its first repository's.
    pub fn team(&self) -> Result<Option<(Team, State)>> {
        for team in self.possible_teams() {
            let state = team.first().store.read()?;
            if state.teammates().next().is_some() || may_enlist_in(team.first()) {
                return Ok(Some((team, state)));
            }
        }
        Ok(None)
    }

    /// Opens what this folder alone says.
    pub fn open(&self, folder: &Path, label: Label) -> Result<Team> {
        Team::open(folder, label, TeamLookup::FolderOnly, self.options)
    }

    /// Tells who has made the call: by the name that the host gives, else by the worktree that the
    /// host works in, and last by the variables, which it may have inherited from another teammate.
    pub fn actor<'s>(&self, repository: &Repository, state: &'s State) -> Actor<'s> {
        let identity = &self.caller.identity;
        let named = match identity {
            Identity::Teammate(name) | Identity::NamedSubagent(name) => on_roster(state, name),
            Identity::Session | Identity::Unknown => None,
        };
        match named
            .or_else(|| self.resident(state))
            .or_else(|| repository.runs_for(state))
        {
            Some(teammate) => Actor::Teammate(teammate),
            None if matches!(identity, Identity::Session) => Actor::Lead,
            None => Actor::Unknown,
        }
    }

    /// Finds the teammate whose worktree the host works in. An agent whose shell has wandered into
    /// another's worktree is still who it was, unless its host has had that worktree made for it.
    fn resident<'s>(&self, state: &'s State) -> Option<&'s Teammate> {
        match (state.at_home(&self.cwd), &self.project) {
            (Some(teammate), _) if teammate.purpose == Purpose::Hosted => Some(teammate),
            (_, Some(project)) => state.at_home(project),
            (at_cwd, None) => at_cwd,
        }
    }
}
