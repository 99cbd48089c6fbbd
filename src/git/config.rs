//! Reads and edits git's settings through git itself, which alone knows all includes and overrides.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use bstr::ByteSlice;

use super::Repo;
use super::command::{Git, records};
use crate::error::Result;
use crate::names::Branch;
use crate::problem::Records;
use crate::system::disk;

/// The settings in git's order. Keys are in lower case, but for their subsection.
pub struct Config(Vec<(String, Option<Vec<u8>>)>);

impl Config {
    pub(super) fn read(git: Git) -> Result<Config> {
        Ok(Config::parse(
            &git.args(["config", "-z", "--list"]).bytes()?,
        ))
    }

    pub(super) fn parse(listing: &[u8]) -> Config {
        let settings = records(listing).map(|record| match record.split_once_str("\n") {
            Some((key, value)) => (key.to_str_lossy().into_owned(), Some(value.to_vec())),
            None => (record.to_str_lossy().into_owned(), None),
        });
        Config(settings.collect())
    }

    pub fn get(&self, key: &str) -> Option<&[u8]> {
        let (_, value) = self.0.iter().rfind(|(name, _)| name == key)?;
        Some(value.as_deref().unwrap_or(b"true"))
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key).map(|value| {
            !matches!(
                &value.to_ascii_lowercase()[..],
                b"" | b"false" | b"no" | b"off" | b"0"
            )
        })
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.flag(key) == Some(true)
    }

    pub fn is(&self, key: &str, value: &str) -> bool {
        self.get(key)
            .is_some_and(|set| set.eq_ignore_ascii_case(value.as_bytes()))
    }

    /// Lists the patterns for the git directories that include this file.
    pub fn worktrees_including(&self, file: &str) -> BTreeSet<String> {
        let includes = self.subsections("includeif", "path");
        includes
            .filter(|(_, path)| *path == file.as_bytes())
            .filter_map(|(condition, _)| condition.strip_prefix(CONDITION).map(str::to_owned))
            .collect()
    }

    /// Tells whether these worktrees include a file, and no later line can set `key` for them.
    pub fn has_last_word_on(&self, key: &str, worktrees: &str) -> bool {
        let may_set_it = |name: &&String| *name == key || name.starts_with("includeif.");
        let last = self.0.iter().map(|(name, _)| name).rfind(may_set_it);
        last == Some(&include_key(worktrees))
    }

    /// Lists each `X` for which `section.X.key` is set, with its value.
    pub fn subsections<'a>(
        &'a self,
        section: &'a str,
        key: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        self.0.iter().filter_map(move |(name, value)| {
            let middle = name
                .strip_prefix(section)?
                .strip_prefix('.')?
                .strip_suffix(key)?
                .strip_suffix('.')?;
            Some((middle, value.as_deref().unwrap_or_default()))
        })
    }
}

impl Repo {
    /// Includes a file in the settings of the checkouts whose git directories match a pattern. Its
    /// path is relative to the common directory, so it holds when the repository moves.
    pub fn include_for_worktrees(&self, pattern: &str, file: &str) -> Result<()> {
        let key = format!("includeIf.{CONDITION}{pattern}.path");
        self.edit_config(&["--add", &key, file], &[0])
    }

    /// Writes a file that git's config includes, in the common directory.
    ///
    /// Git stops at one that it cannot read, so all who may read the config may read this.
    pub fn write_included(&self, file: &str, settings: &[u8]) -> Result<()> {
        let file = self.common.join(file);
        disk::replace(&file, settings)?;
        match disk::metadata(&disk::resolve(&self.common.join("config")))? {
            Some(config) => disk::set_mode(&file, disk::mode(&config)),
            None => Ok(()),
        }
    }

    pub fn drop_plain_include(&self, file: &str) -> Result<()> {
        self.edit_config(
            &["--fixed-value", "--unset-all", "include.path", file],
            &[0, WAS_NOT_SET],
        )
    }

    pub fn drop_include(&self, pattern: &str, file: &str) -> Result<()> {
        self.edit_config(
            &["--fixed-value", "--unset-all", &include_key(pattern), file],
            &[0, WAS_NOT_SET],
        )
    }

    /// Removes a branch's settings, so that a later one of its name does not inherit its upstream.
    pub fn drop_branch_settings(&self, branch: &Branch) -> Result<()> {
        const NO_SUCH_SECTION: i32 = 128;
        let section = format!("branch.{branch}");
        let is_set = self.config()?.0.iter().any(|(key, _)| {
            key.rsplit_once('.')
                .is_some_and(|(start, _)| start == section)
        });
        if is_set {
            self.edit_config(&["--remove-section", &section], &[0, NO_SUCH_SECTION])
        } else {
            Ok(())
        }
    }

    /// Git gives up at once when another git is writing the file, so this tries for a second.
    pub(super) fn edit_config(&self, args: &[&str], expected: &[i32]) -> Result<()> {
        let edit = || {
            self.git()
                .args(["config", "--local"])
                .args(args)
                .answer(expected)
                .map(drop)
        };
        for _ in 0..20 {
            if edit().is_ok() {
                return Ok(());
            }
            thread::sleep(Duration::from_millis(50));
        }
        let lock = self.common.join("config.lock");
        match edit() {
            Err(_) if lock.exists() => Err(Records::GitLock { lock: &lock }.into()),
            other => other,
        }
    }
}

/// The exit status of `git config --unset-all` for a key that is not there.
pub(super) const WAS_NOT_SET: i32 = 5;
const CONDITION: &str = "gitdir:";

/// Returns the key as git lists it.
fn include_key(pattern: &str) -> String {
    format!("includeif.{CONDITION}{pattern}.path")
}
