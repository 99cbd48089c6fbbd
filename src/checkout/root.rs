//! The root: the folder that holds a team's worktrees.
//!
//! For a lead at `/src/shop` it is `/src/shop.teamtree`, unless the team file names another. In a
//! dev container `/src` is often not writable, and the root is then below the user's home.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::siblings;
use crate::error::Result;
use crate::git::{self, Location};
use crate::inventory::is_desktop_litter;
use crate::paths::RepoPath;
use crate::problem::StartProblem;
use crate::store::{Settings, Store, Worktree};
use crate::system::{access, disk};
use crate::team::Repository;

/// Where new worktrees go. The folder need not exist yet.
pub struct Root {
    pub path: PathBuf,
    /// The usual place, beside the lead checkout, is not writable.
    pub is_fallback: bool,
}

impl Root {
    /// Chooses for the team file's folder, which may be a plain one.
    pub fn beside_folder(folder: &Path, settings: &Settings) -> Result<Root> {
        let lead = Location::at(folder).unwrap_or_else(|| Location {
            top: folder.to_owned(),
            git_dir: folder.join(".git"),
            common: folder.join(".git"),
        });
        Root::choose(&lead, settings)
    }

    pub fn choose(lead: &Location, settings: &Settings) -> Result<Root> {
        if let Some(typed) = &settings.root {
            let path = from_team_file(lead, typed)?;
            return Ok(Root {
                path,
                is_fallback: false,
            });
        }
        if let Some(path) = beside(lead)
            && access::can_create_in(&path)
        {
            return Ok(Root {
                path,
                is_fallback: false,
            });
        }
        match in_data_folder(lead) {
            Some(path) if access::can_create_in(&path) && !path.starts_with(&lead.top) => {
                Ok(Root {
                    path,
                    is_fallback: true,
                })
            }
            _ => Err(StartProblem::NoRoomForWorktrees { lead: &lead.top }.into()),
        }
    }
}

fn from_team_file(lead: &Location, typed: &str) -> Result<PathBuf> {
    let path = match (typed.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => lead.top.join(typed),
    };
    let root = disk::resolve(&path);
    if let Some(inside) = RepoPath::below(&lead.top, &root) {
        let is_hidden_from_git = !inside.is_top()
            && !root.starts_with(&lead.common)
            && (!lead.git_dir.exists() || git::is_ignored(&lead.top, &inside.join("teammate"))?);
        if !is_hidden_from_git {
            return Err(StartProblem::RootInsideLead { root: &root }.into());
        }
    }
    Ok(root)
}

fn beside(lead: &Location) -> Option<PathBuf> {
    let mut name = Path::new(lead.top.file_name()?).to_owned();
    let is_bare = lead.top == lead.git_dir;
    if is_bare && name.extension().is_some_and(|ending| ending == "git") {
        name.set_extension("");
    }
    name.as_mut_os_string().push(".teamtree");
    // The worktrees of the submodule `top/lib` go in `top-lib.teamtree`, and not into `top`.
    let Some(superproject) = outermost_superproject(lead) else {
        return Some(disk::resolve(&lead.top.with_file_name(name)));
    };
    let mut joined = superproject.as_os_str().to_owned();
    for folder in lead.top.parent()?.strip_prefix(superproject).ok()? {
        joined.push("-");
        joined.push(folder);
    }
    joined.push("-");
    joined.push(name);
    Some(disk::resolve(Path::new(&joined)))
}

fn outermost_superproject(lead: &Location) -> Option<&Path> {
    let mut above = lead.top.ancestors().skip(1);
    above.find(|folder| lead.common.starts_with(folder.join(".git/modules")))
}

/// The hash of the lead's path keeps two repositories of the same name apart.
fn in_data_folder(lead: &Location) -> Option<PathBuf> {
    let data = match std::env::var_os("XDG_DATA_HOME").map(PathBuf::from) {
        Some(data) if data.is_absolute() => data,
        _ => std::env::home_dir()?.join(".local/share"),
    };
    let hash = Sha256::digest(lead.top.as_os_str().as_encoded_bytes());
    let hash = u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]);
    let mut name = lead.top.file_name().unwrap_or_default().to_owned();
    name.push(format!("-{hash:08x}"));
    Some(disk::resolve(&data.join("teamtree").join(name)))
}

/// Removes the root if all that it holds is litter and teamtree's own links.
///
/// It stays if a host's settings name it. The caller holds the store's lock.
pub fn release_root(repository: &Repository, root: &Path) {
    if repository.store.path(Store::KEEPS_ROOT).exists() {
        return;
    }
    // A root that cannot be emptied stays, which harms nothing.
    if empty_if_unused(root).is_ok() {
        disk::remove_if_empty(root);
    }
}

fn empty_if_unused(root: &Path) -> Result<()> {
    let links = siblings::recorded(root)?;
    let record = root.join(siblings::RECORD);
    let mut contents = disk::children(root)?;
    contents.retain(|path| *path != record);
    let is_needless = |path: &PathBuf| {
        links.contains(path)
            || Worktree::is_cache_draft(path)
            || (is_desktop_litter(path) && path.is_file())
    };
    if contents.iter().all(is_needless) {
        // The record goes last, so that a repeat after a crash still knows the links.
        for path in contents.iter().chain([&record]) {
            disk::remove_all(path)?;
        }
    }
    Ok(())
}
