//! This is the only code that starts git or names git2.
//!
//! The `git` program does whatever involves a work tree, a filter, a hook or a merge of content,
//! and writes every ref. libgit2 reads refs and objects and builds trees, which saves a process
//! each time.

mod blobs;
mod case_collisions;
mod change;
mod command;
mod commits;
mod config;
pub mod first_index;
mod graph;
mod ignore;
pub mod index;
mod lines;
mod location;
mod merge;
mod objects;
mod places;
mod reflog;
mod refs;
mod register;
mod remote;
mod renames;
mod sparse;
mod staging;
mod status;
pub mod submodule;
mod tree_edit;
mod tree_merge;
mod unstage;
mod untouched;
mod work_tree;
mod worktrees;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, OnceLock, PoisonError};

// libgit2 inflates every file of a checkout. This crate has faster versions of zlib's functions, and the
// linker gives libgit2 those in place of the system's.
use libz_rs_sys as _;

pub use self::blobs::Blobs;
pub use self::change::{Change, ChangeKind};
pub use self::command::inherit_run_lock;
use self::command::{Git, git};
pub use self::commits::{Authorship, Signature};
pub use self::config::Config;
pub use self::graph::Grafts;
pub use self::ignore::is_ignored;
pub use self::lines::{
    apply_edits, has_all_of, has_same_edit, has_some_of, line_edits, shared_edits, shares_a_change,
};
pub use self::location::Location;
pub use self::merge::{Merged, ToRegenerate};
pub use self::objects::{Entry, Oid};
pub use self::reflog::{CommitOrigin, RefMove};
pub use self::refs::{Head, RefChange, Upstream};
pub use self::register::{Model, NewBranch, Registration};
pub use self::remote::{PushHook, RemoteUpdate};
pub use self::renames::Rename;
pub use self::sparse::Cone;
pub use self::staging::Selection;
pub use self::status::{Extent, Status};
pub use self::work_tree::{Conversion, WorkTree};
pub use self::worktrees::{BranchUse, operation_in};
use crate::error::{Error, Result};
pub use crate::names::RemoteBranch;
use crate::problem::StateProblem;

const OLDEST_GIT: (u32, u32) = (2, 39);

/// A repository, apart from any of its checkouts.
pub struct Repo {
    /// Git's common directory.
    pub common: PathBuf,
    libgit2: Mutex<git2::Repository>,
    config: OnceLock<Result<Config>>,
    /// Whoever needs both locks takes this one first.
    graph: Mutex<graph::Graph>,
}

impl Repo {
    pub fn open(common: &Path) -> Result<Repo> {
        Ok(Repo::new(common, open_libgit2(common)?))
    }

    /// Opens a repository whose work tree may no longer be where its config says.
    pub fn open_without_work_tree(common: &Path) -> Result<Repo> {
        Ok(Repo::new(common, git2::Repository::open_bare(common)?))
    }

    fn new(common: &Path, libgit2: git2::Repository) -> Repo {
        Repo {
            common: common.to_owned(),
            libgit2: Mutex::new(libgit2),
            config: OnceLock::new(),
            graph: Mutex::default(),
        }
    }

    /// Lets long walks through history use this file, which [`Repo::save_history`] writes.
    pub fn with_history_cache(mut self, file: PathBuf) -> Repo {
        // In these two cases a commit's id does not fix its parents.
        if !self.is_shallow() && !self.common.join("info/grafts").exists() {
            self.graph = Mutex::new(graph::Graph::with_cache(file));
        }
        self
    }

    fn graph(&self) -> MutexGuard<'_, graph::Graph> {
        self.graph.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn libgit2(&self) -> MutexGuard<'_, git2::Repository> {
        self.libgit2.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn git(&self) -> Git {
        self.git_as(&self.common)
    }

    /// Starts a git command on one worktree's folder in the repository, wherever its files are.
    fn git_as(&self, git_dir: &Path) -> Git {
        git(&self.common).env("GIT_DIR", git_dir)
    }

    /// Returns the settings that all checkouts share, as they were at the first call.
    pub fn config(&self) -> Result<&Config> {
        self.config
            .get_or_init(|| self.config_now())
            .as_ref()
            .map_err(Clone::clone)
    }

    pub fn config_now(&self) -> Result<Config> {
        Config::read(self.git())
    }

    pub fn is_shallow(&self) -> bool {
        self.common.join("shallow").exists()
    }
}

/// Refuses a git that is too old for the commands that teamtree gives it.
pub fn check_version() -> Result<()> {
    static VERDICT: std::sync::LazyLock<Result<()>> = std::sync::LazyLock::new(ask_version);
    VERDICT.clone()
}

fn ask_version() -> Result<()> {
    let reported = &git(Path::new("/")).arg("version").line()?;
    let mut numbers = reported
        .split(|character: char| !character.is_ascii_digit())
        .filter_map(|number| number.parse::<u32>().ok());
    if let Some(major) = numbers.next()
        && let Some(minor) = numbers.next()
        && (major, minor) >= OLDEST_GIT
    {
        return Ok(());
    }
    Err(StateProblem::GitTooOld {
        reported,
        oldest: OLDEST_GIT,
    }
    .into())
}

fn open_libgit2(git_dir: &Path) -> Result<git2::Repository> {
    static SET_UP: Once = Once::new();
    // SAFETY: these set libgit2's globals. `Once` runs them before any repository is open.
    SET_UP.call_once(|| unsafe {
        // Git does not hash what it checks out either.
        git2::opts::strict_hash_verification(false);
        // Mapped packs count as memory. A failure leaves libgit2's defaults, which only use more.
        let _ = git2::opts::set_mwindow_size(16 << 20);
        let _ = git2::opts::set_mwindow_mapped_limit(96 << 20);
        // A Mac's shell allows 256 open files, and a repository may have more packs than that.
        let _ = git2::opts::set_mwindow_file_limit(64);
        // By default a tree of more than a hundred files is read anew for each path in it.
        let _ = git2::opts::set_cache_object_limit(git2::ObjectType::Tree, 8 << 20);
        // This counts the objects' raw bytes, and parsed trees take several times as much.
        let _ = git2::opts::set_cache_max_size(16 << 20);
        let _ = git2::opts::set_extensions(&["partialclone", "submodulepathconfig"]);
    });
    Ok(git2::Repository::open_ext(
        git_dir,
        git2::RepositoryOpenFlags::NO_SEARCH | git2::RepositoryOpenFlags::CROSS_FS,
        [""; 0],
    )?)
}

impl From<git2::Error> for Error {
    fn from(cause: git2::Error) -> Error {
        Error::failed(format!("cannot read the repository: {}", cause.message()))
    }
}

/// Turns libgit2's "not found" into `None`.
fn found<T>(result: Result<T, git2::Error>) -> Result<Option<T>> {
    match result {
        Err(cause) if cause.code() == git2::ErrorCode::NotFound => Ok(None),
        other => Ok(Some(other?)),
    }
}
