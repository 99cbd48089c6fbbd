//! Every command starts from a workspace: the repository, the store, and who is asking from where.
//!
//! The same command can mean different things in different places. In the lead checkout,
//! `teamtree give` may give away any file. In the worktree of `api`, or in a process that teamtree
//! started for `api`, it acts as `api` and may give away only what `api` owns.

mod find_set;
pub mod meeting;
mod parts;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

pub use self::find_set::{HOME_NOTE, Tense};
use crate::error::{Error, Result, cannot};
use crate::git::{self, Location, Repo};
use crate::names::{Branch, Id, Label, Name};
use crate::paths::RepoPath;
use crate::problem::Records;
use crate::store::journal::Run;
use crate::store::{RepoSet, State, Store, Teammate, Worktree, log};
use crate::system::disk;

/// News from long work, for the command line to show.
pub enum Progress<'a> {
    Working(&'a str),
    /// Something that the user should know before the long work begins.
    Notice(&'a str),
    /// A line that a teammate's command printed.
    Output(&'a Name, &'a [u8]),
    /// A command of the user's is about to take over the terminal, in this folder.
    Handover(&'a Path),
}

/// Whether a command changes things or only says what it would.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Apply,
    DryRun,
}

/// One command's view of a repository.
pub struct Repository {
    /// The folder that the command was given.
    pub cwd: PathBuf,
    pub here: Location,
    pub store: Store,
    /// The team that `--team` names.
    pub label: Label,
    /// Whether remotes are left alone, as with `--offline`.
    pub is_offline: bool,
    /// Whether the work of an agent that did not finish may land, as with `--unfinished`.
    pub takes_unfinished: bool,
    /// Whether this is the commit guard, which has no time to check git's version as `up` did.
    pub is_called_by_git: bool,
    /// The team's repositories, if it has several.
    pub set: Option<RepoSet>,
    /// The number of the repository, if this is one part of such a team's workspace.
    pub number: Option<usize>,
    parts: OnceLock<Vec<Repository>>,
    shared: Arc<Mutex<parts::Shared>>,
    repo: OnceLock<Result<Repo>>,
    run: OnceLock<Result<Run>>,
    on_progress: fn(Progress),
    /// The branches and worktrees, by their refs, whose interrupted work could not be finished.
    unrecovered: Mutex<HashMap<String, Error>>,
}

impl Repository {
    /// Finds the repository around a folder. It starts no process, and reads the repository only
    /// once `repo` is called.
    pub fn open(folder: &Path, label: Label, on_progress: fn(Progress)) -> Result<Repository> {
        let cwd = disk::resolve(&folder.canonicalize().map_err(cannot("enter", folder))?);
        let here = Repository::locate(&cwd);
        if let Some(set) = RepoSet::outside_checkouts(&cwd, here.as_ref(), &label)? {
            return Repository::of_set(set, cwd, on_progress);
        }
        let here = here.ok_or_else(|| not_a_repository(&cwd))?;
        Ok(Repository::at(cwd, here, label, on_progress))
    }

    fn at(cwd: PathBuf, here: Location, label: Label, on_progress: fn(Progress)) -> Repository {
        Repository {
            store: Store::at(&here.common),
            set: None,
            number: None,
            parts: OnceLock::new(),
            shared: Arc::default(),
            cwd,
            here,
            label,
            repo: OnceLock::new(),
            run: OnceLock::new(),
            on_progress,
            takes_unfinished: false,
            is_called_by_git: false,
            unrecovered: Mutex::default(),
            is_offline: std::env::var_os("TEAMTREE_OFFLINE").is_some_and(|value| !value.is_empty()),
        }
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
            if !self.is_called_by_git {
                git::check_version()?;
            }
            let cache = self.store.path(Store::HISTORY_CACHE);
            Ok(Repo::open(&self.here.common)?.with_history_cache(cache))
        };
        self.repo.get_or_init(open).as_ref().map_err(Clone::clone)
    }

    /// Reads a path as git would, from the working folder. It may lie in any checkout.
    pub fn path_of(&self, typed: &Path) -> Result<RepoPath> {
        let file = disk::resolve_folders(&self.cwd.join(typed));
        let checkout = Repository::locate(&file).filter(|it| it.common == self.here.common);
        let path = checkout.and_then(|it| RepoPath::below(&it.top, &file));
        path.ok_or_else(|| {
            Error::usage(format!(
                "{} is outside this repository",
                crate::text::path(typed)
            ))
        })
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
        let mut all = self
            .unrecovered
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        all.insert(branch.reference(), cause);
    }

    /// Fails if interrupted work on this branch or its worktree could not be finished.
    pub fn check_recovered(&self, branch: &Branch) -> Result<()> {
        let all = self
            .unrecovered
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        match all.get(&branch.reference()) {
            Some(cause) => Err(cause.clone()),
            None => Ok(()),
        }
    }

    pub fn report(&self, progress: Progress) {
        (self.on_progress)(progress);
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
        self.store
            .log(kind, self.caller(state).map(|mate| &mate.name), detail);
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

    /// Finds the teammate that the environment names. Its path tells it from a namesake in another
    /// repository.
    pub fn runs_for<'a>(&self, state: &'a State) -> Option<&'a Teammate> {
        match std::env::var_os("TEAMTREE_PATH") {
            Some(path) => state.at_home(Path::new(&path)),
            None => state.find(&std::env::var("TEAMTREE_NAME").ok()?.parse().ok()?),
        }
    }

    /// Returns the team that a command without names acts on.
    pub fn team(&self, state: &State) -> Label {
        self.label
            .clone()
            .or_else(|| self.caller(state)?.team.clone())
    }

    /// Finds the lead checkout: this one, or the one from which this worktree was made.
    pub fn lead(&self, state: &State) -> Result<Location> {
        match state.worktree_at(&self.here.top) {
            Some(mate) => self.lead_of(mate),
            None => Ok(self.here.clone()),
        }
    }

    pub fn lead_of(&self, mate: &Worktree) -> Result<Location> {
        match Location::at(&mate.lead) {
            Some(lead) if lead.common == self.here.common => Ok(lead),
            _ => Err(Records::LeadGone {
                name: &mate.name,
                from: &mate.lead,
            }
            .into()),
        }
    }

    /// Finds git's folder for a teammate's worktree, if it is still the one that teamtree made.
    pub fn admin(&self, mate: &Worktree) -> Result<Admin> {
        let all = self.here.common.join("worktrees");
        // Git names the folder after the worktree, unless that name is taken.
        let likely = Admin(all.join(mate.admin.as_deref().unwrap_or(mate.name.as_str())));
        if likely.belongs_to(mate) {
            return Ok(likely);
        }
        let others = match &mate.admin {
            Some(_) => Vec::new(),
            None => disk::children(&all)?,
        };
        others
            .into_iter()
            .map(Admin)
            .find(|admin| admin.belongs_to(mate))
            .ok_or_else(|| Records::NotRegistered { name: &mate.name }.into())
    }
}

/// A worktree's folder in git's common directory. teamtree keeps its notes on the worktree there,
/// so that they come and go with it.
#[derive(Clone, Debug)]
pub struct Admin(pub PathBuf);

impl Admin {
    pub const NOTES: &str = "teamtree";

    pub fn note(&self, name: &str) -> PathBuf {
        self.0.join(Admin::NOTES).join(name)
    }

    /// Returns the reason that the worktree is locked with. Git writes it into the folder before
    /// anything else.
    pub fn lock_reason(mate: &Worktree) -> String {
        format!("teamtree {}", mate.id)
    }

    /// Returns the file that describes the teammate as it was made. `doctor` reads it if the state
    /// is lost.
    pub fn record(&self) -> PathBuf {
        self.note("teammate.json")
    }

    pub fn mark(&self, mate: &impl serde::Serialize) -> Result<()> {
        disk::create_private_folder(&self.0.join(Admin::NOTES))?;
        disk::write_json(&self.record(), mate)
    }

    pub fn belongs_to(&self, mate: &Worktree) -> bool {
        let reason = std::fs::read_to_string(self.0.join("locked"));
        if reason.is_ok_and(|reason| reason.trim() == Admin::lock_reason(mate)) {
            return true;
        }
        let recorded = disk::read_json::<Worktree>(&self.record());
        matches!(recorded, Ok(Some(recorded)) if recorded.id == mate.id)
    }

    pub fn name(&self) -> String {
        self.0
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    /// Tells whether the `.git` file in `top` points at this folder.
    pub fn is_linked_from(&self, top: &Path) -> bool {
        disk::is_folder(top) && Location::link_in(top).as_ref() == Some(&self.0)
    }
}

fn not_a_repository(folder: &Path) -> Error {
    match folder.ancestors().find_map(Location::link_in) {
        Some(gone) => Records::RepositoryGone { from: &gone }.into(),
        None => Records::NotARepository { folder }.into(),
    }
}
