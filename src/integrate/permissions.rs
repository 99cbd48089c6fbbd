//! Decides what one teammate may write, once its target has renamed files.
//!
//! If `api` owns `api/`, and the lead runs `git mv api server`, no pattern matches `server/f`. But git
//! carries api's edits there, and they are still api's. So a file that nobody owns goes by the name
//! that it had when the teammate was made.

use std::cell::OnceCell;

use crate::error::Result;
use crate::git::Rename;
use crate::ownership::{Denial, Policy, Verdict};
use crate::paths::RepoPath;
use crate::store::{State, Teammate};
use crate::team::Repository;

/// The policy as it applies to one teammate.
pub struct Permissions<'a> {
    repository: &'a Repository,
    teammate: &'a Teammate,
    policy: Policy<'a>,
    /// The files and folders that the target has renamed. Most writes need no look at those.
    renames: OnceCell<Vec<Rename>>,
}

impl<'a> Permissions<'a> {
    pub fn of(
        repository: &'a Repository,
        state: &'a State,
        teammate: &'a Teammate,
    ) -> Permissions<'a> {
        Permissions {
            repository,
            teammate,
            policy: state.policy(&teammate.target),
            renames: OnceCell::new(),
        }
    }

    pub fn may_write(&self, path: &RepoPath) -> Verdict {
        self.judge(path, |path| {
            self.policy.may_write(&self.teammate.name, path)
        })
    }

    pub fn may_land(&self, path: &RepoPath) -> Verdict {
        self.judge(path, |path| self.policy.may_land(&self.teammate.name, path))
    }

    fn judge(&self, path: &RepoPath, verdict_on: impl Fn(&RepoPath) -> Verdict) -> Verdict {
        let verdict = verdict_on(path);
        if verdict == Verdict::Denied(Denial::Unowned)
            && let Some(former) = self.former_name(path)
        {
            return verdict_on(&former);
        }
        verdict
    }

    /// Finds the path that a file had when the teammate was made, if the target has renamed it since.
    pub fn former_name(&self, path: &RepoPath) -> Option<RepoPath> {
        // If the renames cannot be read, the file stays unowned, and the write is refused.
        let renames = self
            .renames
            .get_or_init(|| self.find_renames().unwrap_or_default());
        let rename = renames.iter().find(|rename| rename.to.covers(path))?;
        let rest = &path.as_bytes()[rename.to.as_bytes().len()..];
        Some(RepoPath::new([rename.from.as_bytes(), rest].concat()))
    }

    /// Lists the renamed files, and then the folders that have moved whole to a new place.
    fn find_renames(&self) -> Result<Vec<Rename>> {
        let repo = self.repository.git()?;
        let Some(target) = &self.teammate.target else {
            return Ok(Vec::new());
        };
        let Some(tip) = repo.tip(target)? else {
            return Ok(Vec::new());
        };
        let mut renames = repo.renames(self.teammate.base, tip)?;
        let mut folders: Vec<Rename> = Vec::new();
        for rename in renames.iter().filter_map(folder_rename) {
            if folders.iter().all(|known| known.to != rename.to)
                && repo.entry(tip, &rename.from)?.is_none()
                && repo.entry(self.teammate.base, &rename.to)?.is_none()
            {
                folders.push(rename);
            }
        }
        renames.append(&mut folders);
        Ok(renames)
    }
}

/// Takes the common end off a file's two paths. `api/x/f` and `server/x/f` give `api` and `server`.
fn folder_rename(file: &Rename) -> Option<Rename> {
    let (mut from, mut to) = (file.from.clone(), file.to.clone());
    while from.file_name() == to.file_name()
        && let (Some(old), Some(new)) = (from.folders().last(), to.folders().last())
    {
        (from, to) = (old, new);
    }
    (from != file.from).then_some(Rename { from, to })
}
