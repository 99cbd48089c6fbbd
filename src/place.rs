//! How one of a team's several repositories appears to the user.
//!
//! Inside the repository `kit`, a file is `src/lib.rs`. Users work from the team's folder, so reports
//! and hints call it `kit/src/lib.rs`. Each spelling has a type, so a report cannot get the wrong one.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::ops::Deref;
use std::path::PathBuf;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;

use crate::paths::RepoPath;
use crate::text;

/// A teammate owns this pattern in each repository where it has no other.
pub const NOTHING: &str = "!**";

/// Where a repository lies in its team. The default is that of a team's only repository.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RepoPlace {
    /// The way to it from the team's folder, such as `backend` or `../kit`.
    pub way: RepoPath,
    /// The lead's checkout of it.
    pub checkout: PathBuf,
    /// How many repositories the team lists. A team with only its own lists none.
    pub listed: usize,
}

impl RepoPlace {
    pub fn is_listed(&self) -> bool {
        self.listed > 0
    }

    /// Returns the word for the repository in messages and in `--repo`.
    pub fn name(&self) -> String {
        if self.way.is_top() {
            ".".into()
        } else {
            self.way.to_string()
        }
    }

    pub fn in_repo(&self) -> InRepo {
        InRepo(self.is_listed().then(|| self.name()))
    }

    pub fn path(&self, path: &RepoPath) -> TeamPath {
        TeamPath(self.way.join(path.as_bytes()))
    }

    pub fn paths<'a>(&self, paths: impl IntoIterator<Item = &'a RepoPath>) -> Vec<TeamPath> {
        paths.into_iter().map(|path| self.path(path)).collect()
    }

    /// Returns what goes before the repository's paths, such as `kit/`.
    pub fn prefix(&self) -> String {
        self.way.join("").to_string()
    }

    /// Spells one of the repository's patterns from the team's folder.
    pub fn pattern(&self, pattern: &str) -> String {
        if self.way.is_top() {
            return pattern.to_owned();
        }
        let body = pattern.trim_start_matches('!');
        let sign = &pattern[..pattern.len() - body.len()];
        match body.trim_start_matches("./") {
            "**" => format!("{sign}{}/", self.way),
            rest => format!("{sign}{}/{rest}", self.way),
        }
    }

    /// Does the same for a list, and leaves out the pattern that only says "nothing here".
    pub fn patterns(&self, patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
        patterns
            .into_iter()
            .filter(|pattern| !self.is_listed() || pattern.as_ref() != NOTHING)
            .map(|pattern| self.pattern(pattern.as_ref()))
            .collect()
    }

    /// Puts the repository's name before each line of something that is said of it alone.
    pub fn sentence(&self, words: impl Display) -> String {
        let words = words.to_string();
        if self.way.is_top() {
            return words;
        }
        let lines = words.lines().map(|line| format!("{}: {line}", self.way));
        text::join(lines, "\n")
    }
}

/// A path from the team's folder, as reports show it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(transparent)]
pub struct TeamPath(RepoPath);

impl TeamPath {
    /// Names a file of the team's folder that is in none of its repositories.
    pub fn in_folder(path: RepoPath) -> TeamPath {
        TeamPath(path)
    }
}

impl Deref for TeamPath {
    type Target = RepoPath;

    fn deref(&self) -> &RepoPath {
        &self.0
    }
}

impl Display for TeamPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl JsonSchema for TeamPath {
    fn schema_name() -> Cow<'static, str> {
        RepoPath::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        RepoPath::json_schema(generator)
    }
}

/// The repository that something is in, from the team's folder. A team with one repository has none.
#[derive(Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct InRepo(Option<String>);

impl InRepo {
    pub fn is_none(&self) -> bool {
        self.0.is_none()
    }
}

impl Display for InRepo {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(name) if name != "." => write!(formatter, " in {name}"),
            _ => Ok(()),
        }
    }
}
