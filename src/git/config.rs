//! Reads and edits git's settings through git itself, which alone knows all includes and overrides.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::thread;
use std::time::Duration;

use bstr::ByteSlice;

use super::Repo;
use super::command::{Git, records};
use crate::error::Result;
use crate::names::Branch;
use crate::paths::as_path;
use crate::problem::StateProblem;
use crate::system::disk;

/// The settings in git's order. Keys are in lower case, but for their subsection.
pub struct Config {
    settings: Vec<Setting>,
}

struct Setting {
    key: String,
    /// A key without `=` has no value, which git reads as true.
    value: Option<Vec<u8>>,
}

impl Setting {
    fn parse(record: &[u8]) -> Setting {
        let (key, value) = match record.split_once_str("\n") {
            Some((key, value)) => (key, Some(value.to_vec())),
            None => (record, None),
        };
        Setting {
            key: key.to_str_lossy().into_owned(),
            value,
        }
    }

    fn value_or_true(&self) -> &[u8] {
        self.value.as_deref().unwrap_or(b"true")
    }
}

impl Config {
    pub(super) fn read(git: Git) -> Result<Config> {
        Ok(Config::parse(
            &git.args(["config", "-z", "--list"]).bytes()?,
        ))
    }

    pub(super) fn parse(listing: &[u8]) -> Config {
        Config {
            settings: records(listing).map(Setting::parse).collect(),
        }
    }

    pub fn get(&self, key: &str) -> Option<&[u8]> {
        let setting = self.settings.iter().rfind(|setting| setting.key == key)?;
        Some(setting.value_or_true())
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

    pub fn entries(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.settings
            .iter()
            .map(|setting| (setting.key.as_str(), setting.value_or_true()))
    }

    /// Lists each `X` for which `section.X.key` is set, with its value.
    pub fn subsections<'a>(
        &'a self,
        section: &'a str,
        key: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        self.settings.iter().filter_map(move |setting| {
            let subsection = setting
                .key
                .strip_prefix(section)?
                .strip_prefix('.')?
                .strip_suffix(key)?
                .strip_suffix('.')?;
            Some((subsection, setting.value.as_deref().unwrap_or_default()))
        })
    }
}

impl Repo {
    /// Tells whether the repository's config has these lines as git writes them. It starts no process.
    pub fn has_config_lines(&self, wanted: &[&str]) -> Result<bool> {
        let text = disk::read(&self.common.join("config"))?.unwrap_or_default();
        Ok(wanted
            .iter()
            .all(|wanted| text.lines().any(|line| line.trim() == wanted.as_bytes())))
    }

    /// Reads one file of settings, without what it includes.
    pub fn config_in(&self, file: &Path) -> Result<Config> {
        let git = self.git().args(["config", "-z", "--list", "--file"]);
        Ok(Config::parse(&git.arg(file).bytes()?))
    }

    pub fn value_in(&self, file: &Path, key: &str) -> Result<Option<OsString>> {
        Ok(self
            .config_in(file)?
            .get(key)
            .map(|value| as_path(value).into()))
    }

    pub fn set_in(&self, file: &Path, key: &str, value: &OsStr) -> Result<()> {
        self.edit_config_in(file, &[key.as_ref(), value], &[0])
    }

    pub fn unset_in(&self, file: &Path, key: &str) -> Result<()> {
        self.edit_config_in(
            file,
            &["--unset-all", key].map(OsStr::new),
            &[0, WAS_NOT_SET],
        )
    }

    /// Removes each line of the repository's config that includes one of these files, on any condition.
    pub fn drop_includes(&self, is_meant: impl Fn(&str) -> bool) -> Result<()> {
        let config = self.config_in(&self.common.join("config"))?;
        for (key, value) in config.entries() {
            if key.starts_with("include")
                && let Ok(file) = str::from_utf8(value)
                && is_meant(file)
            {
                self.edit_config(
                    &["--fixed-value", "--unset-all", key, file],
                    &[0, WAS_NOT_SET],
                )?;
            }
        }
        Ok(())
    }

    pub fn drop_section(&self, section: &str) -> Result<()> {
        const NO_SUCH_SECTION: i32 = 128;
        self.edit_config(&["--remove-section", section], &[0, NO_SUCH_SECTION])
    }

    /// Removes a branch's settings, so that a later one of its name does not inherit its upstream.
    pub fn drop_branch_settings(&self, branch: &Branch) -> Result<()> {
        let section = format!("branch.{branch}");
        let is_set = self.config()?.entries().any(|(key, _)| {
            key.rsplit_once('.')
                .is_some_and(|(start, _)| start == section)
        });
        if is_set {
            self.drop_section(&section)
        } else {
            Ok(())
        }
    }

    pub(super) fn edit_config(&self, args: &[&str], expected: &[i32]) -> Result<()> {
        let args: Vec<&OsStr> = args.iter().map(OsStr::new).collect();
        self.edit_config_in(&self.common.join("config"), &args, expected)
    }

    /// Git gives up at once when another git is writing the file, so this tries for a second.
    fn edit_config_in(&self, file: &Path, args: &[&OsStr], expected: &[i32]) -> Result<()> {
        let edit = || {
            self.git()
                .args(["config", "--file"])
                .arg(file)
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
        let lock = file.with_added_extension("lock");
        match edit() {
            Err(_) if lock.exists() => Err(StateProblem::GitLock { lock: &lock }.into()),
            other => other,
        }
    }
}

/// The exit status of `git config --unset-all` for a key that is not there.
pub(super) const WAS_NOT_SET: i32 = 5;
