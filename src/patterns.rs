//! Reading patterns against the files of a commit.

use std::cell::OnceCell;

use bstr::ByteSlice;

use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::ownership::{Case, Existing, Pattern};
use crate::paths::RepoPath;
use crate::text;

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

    pub fn parse(&self, typed: &str) -> Result<Pattern> {
        Pattern::parse(typed, &|path| self.existing(path))
    }

    /// A pattern that is among `known` keeps the meaning that it had when it was first read.
    pub fn parse_all(&self, typed: &[String], known: &[Pattern]) -> Result<Vec<Pattern>> {
        let read = |typed: &String| {
            known
                .iter()
                .find(|old| old.text == typed.trim())
                .cloned()
                .map_or_else(|| self.parse(typed), Ok)
        };
        typed.iter().map(read).collect()
    }

    pub fn matching(&self, pattern: &Pattern) -> Result<impl Iterator<Item = &RepoPath>> {
        if self.files.get().is_none() {
            let _ = self.files.set(self.repo.files(self.commit)?);
        }
        Ok(self
            .files
            .get()
            .into_iter()
            .flatten()
            .filter(move |file| pattern.matches(file, self.case)))
    }

    /// A word for a pattern that matches no file, with what may have been meant.
    pub fn doubt(&self, pattern: &Pattern) -> Result<Option<String>> {
        let plain = pattern.plain_path();
        let fits = |path: &RepoPath| {
            self.existing(path) == Existing::Folder
                || self.existing(path) != Existing::Nothing && pattern.matches(path, self.case)
        };
        if pattern.excludes()
            || plain.as_ref().is_some_and(fits)
            || self.matching(pattern)?.next().is_some()
        {
            return Ok(None);
        }
        let bare = pattern
            .text
            .trim_start_matches("./")
            .trim_start_matches('/');
        let mut guess = None;
        for other in [
            format!("**/{bare}"),
            format!("{bare}/"),
            format!("**/{bare}/"),
            bare.trim_end_matches('/').to_owned(),
        ] {
            if guess.is_none()
                && let Ok(parsed) = self.parse(&other)
                && self.matching(&parsed)?.next().is_some()
            {
                guess = Some(format!("Did you mean `{other}`?"));
            }
        }
        let guess = guess
            .or_else(|| self.misspelling(&plain?))
            .map(|guess| format!(" {guess}"));
        Ok(Some(format!(
            "`{pattern}` matches no file yet.{}",
            guess.unwrap_or_default()
        )))
    }

    fn misspelling(&self, path: &RepoPath) -> Option<String> {
        let (depth, typed) = (path.folders().count(), path.to_string());
        let at_depth = self
            .files
            .get()?
            .iter()
            .filter_map(|file| file.folders().chain([file.clone()]).nth(depth));
        let mut near: Vec<String> = at_depth
            .map(|other| other.as_bytes().to_str_lossy().into_owned())
            .collect();
        near.dedup();
        near.retain(|other| {
            other.len().abs_diff(typed.len()) <= 1
                && strsim::osa_distance(&other.to_lowercase(), &typed.to_lowercase()) <= 1
        });
        text::suggest(&typed, near.iter().map(String::as_str))
    }
}
