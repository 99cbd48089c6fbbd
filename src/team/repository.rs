//! One of a team's repositories: its store, its objects, and the teammate that is asking.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use super::{Effect, Options, Progress, WorktreeGitDir};
use crate::config::TeamFile;
use crate::error::{Error, Result};
use crate::git::{self, Location, Repo};
use crate::names::{Branch, Id, Label};
use crate::paths::TEAM_FILE;
use crate::place::RepoPlace;
use crate::problem::StateProblem;
use crate::store::journal::Run;
use crate::store::{RepoSet, State, Store, Teammate, Worktree, log, multi_repo};
use crate::system::disk;

/// The number of a repository in its team's list.
pub type RepoId = usize;

/// One command's view of a repository.
pub struct Repository {
    pub id: RepoId,
    /// The folder that the command was given.
    pub cwd: PathBuf,
    pub here: Location,
    pub store: Store,
    /// The label that `--team` gives, or that of a team with several repositories.
    pub label: Label,
    pub options: Options,
    /// The team's list of repositories, if it has one.
    pub set: Option<RepoSet>,
    /// This spells the repository's paths and patterns for the user.
    pub place: RepoPlace,
    git: OnceLock<Result<Repo>>,
    run: OnceLock<Result<Run>>,
    /// The branches and worktrees, by their refs, whose interrupted work could not be finished.
    unrecovered: Mutex<HashMap<String, Error>>,
}

/// Notes which repository an error is from, so that its message and its hints can name that.
pub trait InRepository {
    fn in_repository(self, repository: &Repository) -> Self;
}

impl InRepository for Error {
    fn in_repository(self, repository: &Repository) -> Error {
        self.at(&repository.place)
    }
}

impl<T> InRepository for Result<T> {
    fn in_repository(self, repository: &Repository) -> Result<T> {
        self.map_err(|error| error.at(&repository.place))
    }
}

impl Repository {
    pub(super) fn at(cwd: PathBuf, here: Location, label: Label, options: Options) -> Repository {
        Repository {
            id: 0,
            store: Store::at(&here.common),
            cwd,
            here,
            label,
            options,
            set: None,
            place: RepoPlace::default(),
            git: OnceLock::new(),
            run: OnceLock::new(),
            unrecovered: Mutex::default(),
        }
    }

    /// Opens each repository of a set that is there.
    pub(super) fn all_of(set: &RepoSet, cwd: &Path, options: Options) -> Vec<Repository> {
        let open = |(id, lead): (RepoId, PathBuf)| {
            let label = Some(set.layout.team.clone());
            Some(Repository {
                id,
                set: Some(set.clone()),
                place: set.layout.place_of(id, &lead),
                ..Repository::at(cwd.to_owned(), Location::at(&lead)?, label, options)
            })
        };
        set.leads()
            .into_iter()
            .enumerate()
            .filter_map(open)
            .collect()
    }

    /// Finds the innermost checkout around a path. For a submodule of a repository with a team, it
    /// finds the checkout around the submodule.
    pub fn locate(path: &Path) -> Option<Location> {
        let has_team = |checkout: &Location| {
            Store::at(&checkout.common)
                .read()
                .map_or(true, |state| state.teammates().next().is_some())
        };
        let mut checkouts = Location::around(path);
        let innermost = checkouts.next()?;
        if !innermost.git_dir.iter().any(|part| part == "modules") || has_team(&innermost) {
            return Some(innermost);
        }
        let outer = checkouts.find(|outer| innermost.is_submodule_of(outer) && has_team(outer));
        Some(outer.unwrap_or(innermost))
    }

    pub fn git(&self) -> Result<&Repo> {
        let open = || {
            if !self.options.is_called_by_git {
                git::check_version()?;
            }
            let cache = self.store.path(Store::HISTORY_CACHE);
            Ok(Repo::open(&self.here.common)?.with_history_cache(cache))
        };
        self.git.get_or_init(open).as_ref().map_err(Clone::clone)
    }

    /// Returns the id under which this process records work in progress.
    pub fn run(&self) -> Result<Id> {
        self.run
            .get_or_init(|| Run::start(&self.store))
            .as_ref()
            .map(|run| run.id)
            .map_err(Clone::clone)
    }

    pub fn is_own_run(&self, id: Id) -> bool {
        matches!(self.run.get(), Some(Ok(run)) if run.id == id)
    }

    pub fn is_alive(&self, run: Id) -> bool {
        Run::is_alive(&self.store, run)
    }

    /// Keeps a failure for whoever needs this branch or its worktree. Other work goes on.
    pub fn note_unrecovered(&self, branch: &Branch, cause: Error) {
        let mut unrecovered = self
            .unrecovered
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        unrecovered.insert(branch.reference(), cause);
    }

    /// Fails if interrupted work on this branch or its worktree could not be finished.
    pub fn check_recovered(&self, branch: &Branch) -> Result<()> {
        let unrecovered = self
            .unrecovered
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        match unrecovered.get(&branch.reference()) {
            Some(cause) => Err(cause.clone()),
            None => Ok(()),
        }
    }

    pub fn report(&self, progress: Progress) {
        (self.options.on_progress)(progress);
    }

    /// Changes the state under the lock or, in a dry run, a copy of it.
    pub fn change_state<T>(
        &self,
        effect: Effect,
        change: impl FnOnce(&mut State) -> Result<T>,
    ) -> Result<T> {
        match effect {
            Effect::Apply => self.store.update(change),
            Effect::DryRun => change(&mut self.store.read()?),
        }
    }

    /// Logs an event as the caller's doing.
    pub fn log(&self, state: &State, kind: log::Kind, detail: impl Into<String>) {
        self.store.log(
            kind,
            self.caller(state).map(|teammate| &teammate.name),
            detail,
        );
    }

    /// Finds the teammate on whose behalf teamtree runs: in its worktree, or with its environment.
    pub fn caller<'a>(&self, state: &'a State) -> Option<&'a Teammate> {
        let place = if self.set.is_some() {
            &self.cwd
        } else {
            &self.here.top
        };
        self.runs_for(state).or_else(|| state.at_home(place))
    }

    /// Finds the teammate that the environment names. `TEAMTREE_PATH` goes first, since another
    /// repository may have a teammate of the same name.
    pub fn runs_for<'a>(&self, state: &'a State) -> Option<&'a Teammate> {
        match std::env::var_os("TEAMTREE_PATH") {
            Some(path) => state.at_home(Path::new(&path)),
            None => state.find(&std::env::var("TEAMTREE_NAME").ok()?.parse().ok()?),
        }
    }

    /// Returns the label of the team that a command without names acts on.
    pub fn team_label(&self, state: &State) -> Label {
        self.label
            .clone()
            .or_else(|| self.caller(state)?.team.clone())
    }

    /// Finds the lead checkout: this one, or the one from which this worktree was made.
    pub fn lead(&self, state: &State) -> Result<Location> {
        match state.worktree_at(&self.here.top) {
            Some(teammate) => self.lead_of(teammate),
            None => Ok(self.here.clone()),
        }
    }

    pub fn lead_of(&self, teammate: &Worktree) -> Result<Location> {
        match Location::at(&teammate.lead) {
            Some(lead) if lead.common == self.here.common => Ok(lead),
            _ => Err(StateProblem::LeadGone {
                name: &teammate.name,
                from: &teammate.lead,
            }
            .into()),
        }
    }

    /// Finds git's folder for a teammate's worktree, if it is still the one that teamtree made.
    pub fn git_dir_of(&self, teammate: &Worktree) -> Result<WorktreeGitDir> {
        let worktrees_folder = self.here.common.join("worktrees");
        // Git names the folder after the worktree, unless that name is taken.
        let likely = WorktreeGitDir::at(
            worktrees_folder.join(
                teammate
                    .git_dir
                    .as_deref()
                    .unwrap_or(teammate.name.as_str()),
            ),
        );
        if likely.belongs_to(teammate) {
            return Ok(likely);
        }
        let others = match &teammate.git_dir {
            Some(_) => Vec::new(),
            None => disk::children(&worktrees_folder)?,
        };
        others
            .into_iter()
            .map(WorktreeGitDir::at)
            .find(|git_dir| git_dir.belongs_to(teammate))
            .ok_or_else(|| {
                StateProblem::NotRegistered {
                    name: &teammate.name,
                }
                .into()
            })
    }

    /// Finds git's folder for the teammate's first worktree, which has the notes on its agent.
    pub fn agents_git_dir(&self, teammate: &Worktree) -> Result<WorktreeGitDir> {
        if !teammate.is_first()
            && let Some(multi_repo) = &teammate.multi_repo
        {
            let first_worktree = multi_repo::below(teammate.home(), &multi_repo.layout.repos[0]);
            if let Some(git_dir) = Location::link_in(&first_worktree) {
                return Ok(WorktreeGitDir::at(git_dir));
            }
        }
        self.git_dir_of(teammate)
    }

    /// Returns the team file's folder.
    pub fn lead_folder(&self, state: &State) -> Result<PathBuf> {
        match &self.set {
            Some(set) => Ok(set.folder()),
            None => Ok(self.lead(state)?.top),
        }
    }

    pub fn team_file(&self, state: &State) -> Result<TeamFile> {
        let file = self.lead_folder(state)?.join(TEAM_FILE);
        Ok(TeamFile::read(&file)?.unwrap_or_default())
    }

    /// Asks something of each of a teammate's worktrees, in whichever repositories those are.
    pub fn ask_each<T>(
        &self,
        state: &State,
        teammate: &Teammate,
        ask: impl Fn(&Repository, &State, &Teammate) -> Result<T>,
    ) -> Result<Vec<T>> {
        let Some(set) = teammate.set() else {
            return Ok(vec![ask(self, state, teammate)?]);
        };
        let mut answers = Vec::new();
        for repository in Repository::all_of(&set, &self.cwd, self.options) {
            let state = repository.store.read()?;
            if let Some(teammate) = state.at_home(teammate.home()) {
                answers.push(ask(&repository, &state, teammate).in_repository(&repository)?);
            }
        }
        Ok(answers)
    }
}
