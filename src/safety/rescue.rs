//! A rescue: all that a removed worktree had and that cannot be made again.
//!
//! Its files are moved as they are and never enter git's objects, so no filter changes them and no
//! secret is pushed. Its commits and staged content stay alive under a ref.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::{Result, cannot};
use crate::git::{Oid, RefChange};
use crate::inventory::Baseline;
use crate::names::{Branch, Id};
use crate::paths::RepoPath;
use crate::problem::StateProblem;
use crate::store::set_aside::new_id;
use crate::store::{FORMAT, State, Store, TeamSettings, Teammate, migrate};
use crate::system::disk::{self, FsTime};
use crate::team::{Repository, WorktreeGitDir};

const HOME: &str = "home";
const RECORD: &str = "rescue.json";
const FILES: &str = "files";
const GIT_DIR: &str = "admin";

/// The record of a removed teammate, with all that `restore` needs to bring it back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rescue {
    pub version: u32,
    pub id: String,
    pub time: Timestamp,
    /// The cleanup that made it.
    pub operation: Option<Id>,
    pub teammate: Teammate,
    #[serde(rename = "crew")]
    pub team_settings: TeamSettings,
    /// The commit that its branch was at.
    pub tip: Option<Oid>,
    pub head: Option<Oid>,
    /// The branch that it was on, if not its own.
    pub other_branch: Option<Branch>,
    /// The commit that keeps all of its commits and staged content alive.
    #[serde(alias = "pin")]
    pub keeper: Oid,
    /// How many commits a discarded teammate had that its target lacked.
    #[serde(default)]
    pub unlanded_commits: usize,
    #[serde(rename = "leftovers")]
    pub saved: Saved,
    pub kind: RescueKind,
    pub inspected: FsTime,
}

/// What a worktree held or lacked, compared with a fresh checkout of its commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    /// These files and whole folders are rescued.
    pub kept: Vec<RepoPath>,
    /// The teammate had deleted these tracked and carried files.
    pub absent: Vec<RepoPath>,
    /// These are not saved, and writes in them mean nothing.
    pub caches: Vec<RepoPath>,
    #[serde(default)]
    pub set_aside: Vec<RepoPath>,
}

/// What a rescue holds, and what became of the teammate's branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RescueKind {
    /// All of the teammate's work was committed. Its branch was deleted.
    Finished,
    /// The teammate had uncommitted work, so its index is here too. Its branch was deleted.
    Unfinished,
    /// The teammate's branch stayed, and may have gained commits since.
    BranchKept,
    /// The teammate never became ready, so there are only files. Its new branch was deleted.
    NeverReady,
    /// There are only files, and no branch was touched.
    FilesOnly,
    /// The files and the staged versions are the lead's, as they were when the teammate got them.
    TakenFromLead,
}

impl RescueKind {
    pub fn is_restorable(self) -> bool {
        !matches!(
            self,
            RescueKind::NeverReady | RescueKind::FilesOnly | RescueKind::TakenFromLead
        )
    }

    pub fn keeps_branch(self) -> bool {
        matches!(self, RescueKind::BranchKept | RescueKind::FilesOnly)
    }

    pub fn keeps_index(self) -> bool {
        self == RescueKind::Unfinished
    }
}

impl Rescue {
    /// Starts the record of a rescue that holds nothing yet.
    pub(super) fn new(state: &State, teammate: &Teammate, kind: RescueKind) -> Rescue {
        Rescue {
            version: FORMAT,
            id: new_id(&teammate.name),
            time: Timestamp::now(),
            unlanded_commits: 0,
            operation: None,
            teammate: teammate.clone(),
            team_settings: state.team_settings(teammate).clone(),
            tip: None,
            head: None,
            other_branch: None,
            keeper: teammate.base,
            saved: Saved::default(),
            kind,
            inspected: FsTime::EVER,
        }
    }

    /// Moves some files out of a worktree that stays, into a rescue that also keeps `tip` alive.
    pub fn of_files(
        repository: &Repository,
        state: &State,
        teammate: &Teammate,
        tip: Oid,
        paths: &[RepoPath],
    ) -> Result<Rescue> {
        let mut rescue = Rescue::new(state, teammate, RescueKind::FilesOnly);
        rescue.tip = Some(tip);
        rescue.keeper = tip;
        rescue.saved.kept = paths.to_vec();
        rescue.create(repository)?;
        let files = rescue.files(&repository.store);
        disk::create_private_folder(&files)?;
        for path in paths {
            if disk::metadata_in(&teammate.path, path)?.is_some() {
                disk::move_all(&teammate.path.join(path), &files.join(path))?;
                disk::remove_empty_folders(&teammate.path, path);
            }
        }
        Ok(rescue)
    }

    pub fn lay_over_home(&self, store: &Store, home: &Path) -> Result<()> {
        overlay(&self.home(store), home)
    }

    /// Adds up the sizes of its files.
    pub fn size(&self, store: &Store) -> u64 {
        [FILES, Store::LATE_FILES, HOME]
            .iter()
            .map(|part| disk::size(&self.folder(store).join(part)))
            .sum()
    }

    pub fn read(store: &Store, id: &str) -> Result<Option<Rescue>> {
        let file = store.rescue_folder(id).join(RECORD);
        let Some(mut stored) = disk::read_json::<serde_json::Value>(&file)? else {
            return Ok(None);
        };
        migrate::rescue(&mut stored);
        let found = stored["version"].as_u64().unwrap_or_default() as u32;
        if found > FORMAT {
            return Err(StateProblem::NewerFormat {
                file: &file,
                found,
                known: FORMAT,
            }
            .into());
        }
        serde_json::from_value(stored).map_err(cannot("parse", &file))
    }

    /// Lists the rescues, oldest first. One that cannot be read is left out, and so never deleted.
    pub fn all(store: &Store) -> Result<Vec<Rescue>> {
        let folders = disk::children(&store.path(Store::RESCUES))?;
        let ids = folders
            .iter()
            .filter_map(|folder| folder.file_name()?.to_str());
        let mut rescues: Vec<Rescue> = ids.filter_map(|id| Rescue::read(store, id).ok()?).collect();
        rescues.sort_by_key(|rescue| rescue.time);
        Ok(rescues)
    }

    /// Lists the rescues made up to a time. Their names tell their age, so newer ones are not read.
    pub fn made_until(store: &Store, cutoff: Timestamp) -> Result<Vec<Rescue>> {
        let latest = cutoff.strftime("%Y%m%d-%H%M%S~").to_string();
        let folders = disk::children(&store.path(Store::RESCUES))?;
        let ids = folders
            .iter()
            .filter_map(|folder| folder.file_name()?.to_str());
        let old = ids.filter(|id| **id < *latest);
        Ok(old.filter_map(|id| Rescue::read(store, id).ok()?).collect())
    }

    /// Lists the rescues that `restore` can bring back. A record without files is from a removal that
    /// a crash called off.
    pub fn restorable(store: &Store) -> Result<Vec<Rescue>> {
        Ok(Rescue::all(store)?
            .into_iter()
            .filter(|rescue| rescue.kind.is_restorable() && rescue.files(store).exists())
            .collect())
    }

    pub fn folder(&self, store: &Store) -> PathBuf {
        store.rescue_folder(&self.id)
    }

    /// Returns the folder for what its teammate had written in its home, outside any worktree.
    pub fn home(&self, store: &Store) -> PathBuf {
        self.folder(store).join(HOME)
    }

    pub fn files(&self, store: &Store) -> PathBuf {
        self.folder(store).join(FILES)
    }

    /// Returns where the worktree's own git directory goes, with its HEAD, index and submodules.
    pub fn git_dir(&self, store: &Store) -> WorktreeGitDir {
        WorktreeGitDir::at(self.folder(store).join(GIT_DIR))
    }

    fn ref_name(&self) -> String {
        format!("refs/teamtree/rescues/{}", self.id)
    }

    pub(super) fn create(&self, repository: &Repository) -> Result<()> {
        disk::create_private_folder(&self.folder(&repository.store))?;
        self.write(&repository.store)?;
        repository
            .git()?
            .change_refs([RefChange::Set(self.ref_name(), self.keeper)])
    }

    pub(super) fn write(&self, store: &Store) -> Result<()> {
        let file = self.folder(store).join(RECORD);
        let record = serde_json::to_vec_pretty(self).map_err(cannot("encode", &file))?;
        disk::replace_durably(&file, &record)
    }

    pub fn delete(&self, repository: &Repository) -> Result<()> {
        let repo = repository.git()?;
        let folder = self.folder(&repository.store);
        let refs = repo
            .refs_under(&self.ref_name())?
            .into_iter()
            .filter(|(name, _)| *name == self.ref_name());
        repo.change_refs(refs.map(|(name, at)| RefChange::Delete(name, at)))?;
        // The record goes last, so that a repeat after a crash finds the rest.
        for part in [FILES, Store::LATE_FILES, HOME, GIT_DIR] {
            disk::remove_all(&folder.join(part))?;
        }
        disk::remove_all(&folder)
    }

    /// Copies the rescue over a fresh worktree of its HEAD. The rescue itself stays as it is.
    pub fn lay_over(&self, store: &Store, top: &Path, git_dir: &WorktreeGitDir) -> Result<()> {
        for path in self.saved.absent.iter().chain(&self.saved.kept) {
            if disk::metadata_in(top, path)?.is_some() {
                disk::remove_all(&top.join(path))?;
                disk::remove_empty_folders(top, path);
            }
        }
        for part in [FILES, Store::LATE_FILES] {
            overlay(&self.folder(store).join(part), top)?;
        }
        let registration = ["gitdir", "commondir", "locked", WorktreeGitDir::NOTES];
        for saved in disk::children(&self.git_dir(store).path)? {
            let name = saved.file_name().unwrap_or_default();
            let is_registration = registration.iter().any(|ours| name == *ours);
            if !is_registration && !name.as_encoded_bytes().ends_with(b".lock") {
                disk::remove_all(&git_dir.path.join(name))?;
                disk::copy_all(&saved, &git_dir.path.join(name))?;
            }
        }
        let earlier = Baseline::read(&self.git_dir(store)).unwrap_or_default();
        Baseline::update(git_dir, |baseline| baseline.inherit(earlier))
    }
}

/// Copies what one folder holds into another, merging the folders that both have.
fn overlay(from: &Path, onto: &Path) -> Result<()> {
    for source in disk::children(from)? {
        let place = onto.join(source.file_name().unwrap_or_default());
        if disk::is_folder(&source) && disk::is_folder(&place) {
            overlay(&source, &place)?;
        } else {
            disk::remove_all(&place)?;
            disk::copy_all(&source, &place)?;
        }
    }
    Ok(())
}
