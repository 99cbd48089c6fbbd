//! Checks teamtree's own records: the state, and its lines in git's config.

use super::findings::Doctor;
use crate::config::TeamFile;
use crate::error::Result;
use crate::names::Id;
use crate::paths::TEAM_FILE;
use crate::patterns::Reader;
use crate::store::{Phase, Settings, State, StateFault, Store, TeamSettings, Teammate};
use crate::system::disk;
use crate::team::{Repository, WorktreeGitDir};

impl Doctor<'_> {
    /// Returns the state, unless it cannot be read and stays that way.
    pub(super) fn readable_state(&mut self) -> Result<Option<State>> {
        let store = &self.repository.store;
        let fault = match store.load()? {
            Ok(state) => return Ok(Some(state)),
            Err(fault) => fault,
        };
        if let StateFault::IfNewer(_) = fault {
            self.advise(None, store.explain(fault).message(), "upgrade teamtree");
            return Ok(None);
        }
        let backup = disk::read(&store.path(Store::BACKUP))?;
        let backup = backup.and_then(|bytes| Store::parse(&bytes).ok());
        let remedy = match backup {
            Some(_) => "put its backup in its place",
            None => "start it anew from the worktrees, without their claims",
        };
        let state = backup.unwrap_or_else(|| State::new(&self.repository.here.common));
        let replace = || replace_state(store, state.clone());
        let is_mended = self.mend(None, store.explain(fault).message(), remedy, replace);
        Ok(is_mended.then_some(state))
    }

    /// Finds the worktrees that teamtree made and that the state has lost.
    pub(super) fn check_unlisted_worktrees(&mut self) -> Result<()> {
        let repository = self.repository;
        let state = repository.store.read()?;
        for git_dir in repository
            .git()?
            .worktree_git_dirs()?
            .into_iter()
            .map(WorktreeGitDir::at)
        {
            let Ok(Some(teammate)) = disk::read_json::<Teammate>(&git_dir.record()) else {
                continue;
            };
            // The second look is for a teammate that another command has only just made.
            if state.by_id(teammate.id).is_none()
                && repository.store.read()?.by_id(teammate.id).is_none()
            {
                let problem = "the state does not list its worktree".into();
                let list = || {
                    repository
                        .store
                        .update(|state| list_again(repository, state, teammate.clone()))
                };
                self.mend(
                    Some(&teammate.name),
                    problem,
                    "list it again, as it was made",
                    list,
                );
            }
        }
        Ok(())
    }
}

/// Replaces the state, and keeps the damaged file under another name.
fn replace_state(store: &Store, state: State) -> Result<()> {
    let mut locked = store.lock_to_replace(state)?;
    let damaged = store.path(Store::STATE);
    if damaged.exists() {
        let other_name = format!("state.damaged-{}.json", Id::random());
        disk::rename(&damaged, &store.path(&other_name))?;
    }
    locked.save()
}

fn list_again(repository: &Repository, state: &mut State, mut teammate: Teammate) -> Result<()> {
    if state
        .find_team_settings(&teammate.team, &teammate.lead)
        .is_none()
    {
        let file = TeamFile::read(&teammate.lead.join(TEAM_FILE))?;
        let settings = Settings::from(&file.unwrap_or_default());
        let reader = Reader::new(repository.git()?, teammate.base, state.case);
        state.set_team_settings(TeamSettings {
            team: teammate.team.clone(),
            lead: teammate.lead.clone(),
            shared: reader.parse_all(&settings.shared, &[])?,
            settings,
            ..TeamSettings::default()
        });
    }
    let target = teammate.target.clone();
    teammate.phase = Phase::Ready;
    state.teammates.push(teammate);
    state.rank(&target)
}
