//! Hashes all that decides a file's bytes and mtime on disk, other than its blob.
//!
//! Git does not write a file again because `core.autocrlf` or a `.gitattributes` has changed. A link
//! shows the mtime of the file behind it, so a build would not notice a new target. If the hash
//! differs from a spare's, every file is written anew.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use super::site::Site;
use crate::error::Result;
use crate::git::index::Index;
use crate::git::{Config, Entry};
use crate::paths::as_path;
use crate::system::disk;
use crate::team::Repository;

/// Returns `None` for a worktree whose index does not list every file.
pub(super) fn of_site(
    repository: &Repository,
    site: &Site,
    config: &Config,
) -> Result<Option<u64>> {
    let oid_width = site.worktree.base.width();
    match Index::read(&site.index_file(), oid_width)?.filter(Index::is_whole) {
        Some(index) => of_index(repository, &index, config).map(Some),
        None => Ok(None),
    }
}

pub(super) fn of_index(repository: &Repository, index: &Index, config: &Config) -> Result<u64> {
    const KEYS: [&str; 3] = ["core.autocrlf", "core.eol", "core.symlinks"];
    let mut hasher = DefaultHasher::new();
    for (key, value) in config.entries() {
        if KEYS.contains(&key) || key.starts_with("filter.") {
            (key, value).hash(&mut hasher);
        }
    }
    let own_attributes = repository.here.common.join("info/attributes");
    for file in [Some(own_attributes), users_attributes(config)]
        .iter()
        .flatten()
    {
        disk::read(file).ok().flatten().hash(&mut hasher);
    }
    for number in 0..index.len() {
        let (path, entry) = (index.path(number), index.entry(number)?);
        if Entry::is_link(entry) || path.ends_with(b".gitattributes") {
            (path, entry.oid.to_string()).hash(&mut hasher);
        }
    }
    Ok(hasher.finish())
}

fn users_attributes(config: &Config) -> Option<PathBuf> {
    let home = std::env::home_dir();
    match config.get("core.attributesfile").map(as_path) {
        Some(file) => match file.strip_prefix("~") {
            Ok(below_home) => Some(home?.join(below_home)),
            Err(_) => Some(file.to_owned()),
        },
        None => {
            let folder = match std::env::var_os("XDG_CONFIG_HOME") {
                Some(folder) => PathBuf::from(folder),
                None => home?.join(".config"),
            };
            Some(folder.join("git/attributes"))
        }
    }
}
