//! Reads patterns against the files of a commit.
//!
//! `src` means all that is below it if it is a folder, and one file if it is a file. The ownership
//! code does no I/O, so this module looks that up for it. It also notices a pattern that matches
//! nothing, such as `bakend/`, and guesses what was meant.

use std::cell::OnceCell;

use bstr::ByteSlice;

use crate::config::TeamFile;
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::ownership::{Case, Existing, Pattern, PlannedTeam, Rights};
use crate::paths::RepoPath;
use crate::store::Settings;
use crate::text;

/// A parser of patterns that knows the files of one commit.
pub struct Reader<'a> {
    repo: &'a Repo,
    commit: Oid,
    case: Case,
    files: OnceCell<Vec<RepoPath>>,
}

impl<'a> Reader<'a> {
    pub fn new(repo: &'a Repo, commit: Oid, case: Case) -> Reader<'a> {
        Reader {
            repo,
            commit,
            case,
            files: OnceCell::new(),
        }
    }

    fn existing(&self, path: &RepoPath) -> Existing {
        match self.repo.entry(self.commit, path) {
            Ok(Some(entry)) if entry.is_folder() => Existing::Folder,
            Ok(Some(entry)) if entry.is_submodule() => Existing::Submodule,
            Ok(Some(_)) => Existing::File,
            _ => Existing::Nothing,
        }
    }

    pub fn has_folder(&self, path: &RepoPath) -> bool {
        matches!(self.existing(path), Existing::Folder | Existing::Submodule)
    }

    pub fn parse(&self, typed: &str) -> Result<Pattern> {
        Pattern::parse(typed, &|path| self.existing(path))
    }

    /// Parses a list. A pattern among `known` keeps the meaning that it had when it was first parsed.
    pub fn parse_all(&self, typed: &[String], known: &[Pattern]) -> Result<Vec<Pattern>> {
        let read = |typed: &String| match known.iter().find(|old| old.text == typed.trim()) {
            Some(old) => Ok(old.clone()),
            None => self.parse(typed),
        };
        typed.iter().map(read).collect()
    }

    /// Works out who would own what, if the file's team were brought up at this commit.
    pub fn plan_team(&self, file: &TeamFile) -> Result<PlannedTeam> {
        let mut members = Vec::new();
        for (name, config) in &file.teammates {
            let rights = Rights {
                mode: config.mode,
                owns: self.parse_all(&config.owns, &[])?,
                ..Rights::default()
            };
            members.push((name.clone(), rights));
        }
        let shared = self.parse_all(&Settings::from(file).shared, &[])?;
        PlannedTeam::new(members, shared, self.case)
    }

    /// Lists the commit's files on first use, since most commands never need them.
    fn files(&self) -> Result<&[RepoPath]> {
        if let Some(files) = self.files.get() {
            return Ok(files);
        }
        let files = self.repo.files(self.commit)?;
        Ok(self.files.get_or_init(|| files))
    }

    pub fn matching(&self, pattern: &Pattern) -> Result<impl Iterator<Item = &RepoPath>> {
        let files = self.files()?.iter();
        Ok(files.filter(move |file| pattern.matches(file, self.case)))
    }

    fn matches_something(&self, pattern: &Pattern) -> Result<bool> {
        if let Some(path) = pattern.plain_path() {
            match self.existing(&path) {
                Existing::Folder => return Ok(true),
                Existing::Nothing => {}
                _ if pattern.matches(&path, self.case) => return Ok(true),
                _ => {}
            }
        }
        Ok(self.matching(pattern)?.next().is_some())
    }

    /// Returns a warning if the pattern matches no file, with what may have been meant.
    pub fn doubt(&self, pattern: &Pattern) -> Result<Option<String>> {
        if pattern.excludes() || self.matches_something(pattern)? {
            return Ok(None);
        }
        let warning = format!("`{pattern}` matches no file yet.");
        Ok(Some(match self.guess(pattern)? {
            Some(guess) => format!("{warning} {guess}"),
            None => warning,
        }))
    }

    /// Tries the pattern in any folder, as a folder, as a file, and with one letter changed.
    fn guess(&self, pattern: &Pattern) -> Result<Option<String>> {
        let bare = pattern
            .text
            .trim_start_matches("./")
            .trim_start_matches('/');
        let variants = [
            format!("**/{bare}"),
            format!("{bare}/"),
            format!("**/{bare}/"),
            bare.trim_end_matches('/').to_owned(),
        ];
        for variant in variants {
            if let Ok(parsed) = self.parse(&variant)
                && self.matching(&parsed)?.next().is_some()
            {
                return Ok(Some(format!("Did you mean `{variant}`?")));
            }
        }
        Ok(pattern
            .plain_path()
            .and_then(|path| self.suggest_spelling(&path)))
    }

    fn suggest_spelling(&self, path: &RepoPath) -> Option<String> {
        let depth = path.folders().count();
        let typed = path.to_string();
        let at_depth = self.files.get()?.iter().filter_map(|file| {
            let file = file.as_bytes();
            let end = file.find_iter("/").chain([file.len()]).nth(depth)?;
            Some(file[..end].to_str_lossy())
        });
        let mut similar: Vec<_> = at_depth.collect();
        similar.dedup();
        similar.retain(|other| {
            other.len().abs_diff(typed.len()) <= 1
                && strsim::osa_distance(&other.to_lowercase(), &typed.to_lowercase()) <= 1
        });
        text::suggest(&typed, similar.iter().map(AsRef::as_ref))
    }
}
