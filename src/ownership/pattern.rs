//! Turns the pattern that someone typed into the files and globs that it means.
//!
//! ```text
//! src             the glob src/**, if src is a folder
//! Makefile        that one file, if it is a file
//! new             the file new and the glob new/**, since nothing has that name yet
//! *.{ts,tsx}      the globs *.ts and *.tsx
//! ```

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::glob::{Automaton, fixed_ends, has_fixed_parts};
use crate::error::{Error, Result};
use crate::paths::RepoPath;
use crate::spelling::Case;
use crate::{limits, text};

/// What the repository has at the path that a pattern without wildcards names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    Nothing,
    File,
    Folder,
    /// A submodule is a folder to its user, and one entry to git.
    Submodule,
}

/// A set of paths, such as one entry of a teammate's `owns`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pattern {
    /// The pattern as it was typed.
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    files: Vec<RepoPath>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    globs: Vec<String>,
    /// The rank is higher than that of every other teammate's pattern that contains this one.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(super) rank: usize,
}

fn is_zero(rank: &usize) -> bool {
    *rank == 0
}

impl Pattern {
    pub fn parse(typed: &str, existing: &dyn Fn(&RepoPath) -> Existing) -> Result<Pattern> {
        let typed = typed.trim();
        let refuse = |why: &str| {
            let start: String = typed.chars().take(80).collect();
            Error::usage(format!(
                "the pattern `{}` {why}",
                text::printable(start.as_bytes())
            ))
        };
        if typed.len() > limits::PATTERN_BYTES {
            return Err(refuse(&format!(
                "is longer than the limit of {} bytes",
                limits::PATTERN_BYTES
            )));
        }
        let mut pattern = Pattern {
            text: typed.to_owned(),
            ..Pattern::default()
        };
        let body = typed.strip_prefix('!').unwrap_or(typed);
        for choice in expand(body).map_err(|why| refuse(&why))? {
            let segments = segments(&choice);
            if choice.is_empty() {
                return Err(
                    refuse("is empty").hint("Name a file, a folder, or `**` for everything.")
                );
            } else if segments.contains(&"..") {
                return Err(
                    refuse("has `..` in it").hint("Patterns start at the repository's top.")
                );
            } else if choice.contains('\\')
                && existing(&RepoPath::new(segments.join("/"))) == Existing::Nothing
            {
                return Err(refuse("has a backslash in it")
                    .hint("Separate folders with `/`. Nothing needs escaping."));
            }
            pattern.add(segments.join("/"), choice.ends_with('/'), existing);
        }
        Ok(pattern)
    }

    fn add(&mut self, body: String, has_slash: bool, existing: &dyn Fn(&RepoPath) -> Existing) {
        if body.is_empty() {
            self.globs.push("**".into());
            return;
        }
        if body.contains('*') {
            self.globs.push(if has_slash { body + "/**" } else { body });
            return;
        }
        let path = RepoPath::new(body.as_bytes());
        let existing = existing(&path);
        if has_slash || existing != Existing::File {
            self.globs.push(body + "/**");
        }
        if existing == Existing::Submodule || !has_slash && existing != Existing::Folder {
            self.files.push(path);
        }
    }

    /// Makes the pattern of this one file, even if its name has wildcards in it.
    pub fn exact(path: &RepoPath) -> Pattern {
        let prefix = if path.as_bytes().starts_with(b"!") {
            "./"
        } else {
            ""
        };
        Pattern {
            text: format!("{prefix}{path}"),
            files: vec![path.clone()],
            ..Pattern::default()
        }
    }

    /// Returns the path that the pattern names, if it has no wildcard and no choice.
    pub fn plain_path(&self) -> Option<RepoPath> {
        let body = self.text.trim_start_matches('!');
        let segments = segments(body);
        if body.contains(['*', '{']) || segments.is_empty() {
            return None;
        }
        Some(RepoPath::new(segments.join("/")))
    }

    /// Lists the folders that the pattern takes whole, unless it has other wildcards too.
    pub fn whole_folders(&self) -> Option<Vec<RepoPath>> {
        let whole = |glob: &String| {
            let folder = glob
                .strip_suffix("/**")
                .filter(|folder| !folder.contains('*'))?;
            Some(RepoPath::new(folder))
        };
        self.globs.iter().map(whole).collect()
    }

    pub(super) fn has_globs(&self) -> bool {
        !self.globs.is_empty()
    }

    /// Lists the files that the pattern names one by one.
    pub fn single_files(&self) -> &[RepoPath] {
        &self.files
    }

    /// Tells whether the pattern starts with `!`, and so takes files away from its list.
    pub fn excludes(&self) -> bool {
        self.text.starts_with('!')
    }

    /// Tells whether the path fits, leaving a leading `!` aside.
    pub fn matches(&self, path: &RepoPath, case: Case) -> bool {
        let path = path.as_bytes();
        let is_file = |file: &RepoPath| case.same(file.as_bytes(), path);
        let fits = |glob: &String| {
            let (start, end) = fixed_ends(glob.as_bytes());
            if !case.may_agree(start, path)
                || !case.may_agree(end.iter().rev(), path.iter().rev())
                || !has_fixed_parts(&case.key(glob.as_bytes()), &case.key(path))
            {
                return false;
            }
            let mut automaton = Automaton::new(case);
            automaton.add_glob(glob.as_bytes(), 0);
            automaton.accepts(path)
        };
        self.files.iter().any(is_file) || self.globs.iter().any(fits)
    }

    /// Finds the narrowest pattern of a list that matches the path, unless a `!` pattern does too.
    pub(super) fn find_in<'a>(
        list: &'a [Pattern],
        path: &RepoPath,
        case: Case,
    ) -> Option<&'a Pattern> {
        let matching = || list.iter().filter(|pattern| pattern.matches(path, case));
        let narrowest = matching().max_by_key(|pattern| pattern.rank)?;
        if matching().any(Pattern::excludes) {
            return None;
        }
        Some(narrowest)
    }

    pub(super) fn add_to(&self, automaton: &mut Automaton, number: usize) {
        for file in &self.files {
            automaton.add_literal(file.as_bytes(), number);
        }
        for glob in &self.globs {
            automaton.add_glob(glob.as_bytes(), number);
        }
    }

    pub(super) fn outline(&self) -> Outline<'_> {
        let of_files = self.files.iter().map(|file| Outline {
            start: file.as_bytes(),
            end: file.as_bytes(),
        });
        let of_globs = self.globs.iter().map(|glob| {
            let (start, end) = fixed_ends(glob.as_bytes());
            Outline { start, end }
        });
        let common = of_files.chain(of_globs).reduce(Outline::in_common);
        common.unwrap_or_default()
    }
}

/// Splits a path at its slashes, and drops the segments that mean nothing.
fn segments(path: &str) -> Vec<&str> {
    path.split('/')
        .filter(|segment| !matches!(*segment, "" | "."))
        .collect()
}

impl Display for Pattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::printable(self.text.as_bytes()).fmt(formatter)
    }
}

/// The text that every match of a pattern starts and ends with.
///
/// Comparing outlines is cheap, and rules out most pairs of patterns before an automaton is built.
#[derive(Clone, Copy, Default)]
pub(super) struct Outline<'a> {
    start: &'a [u8],
    end: &'a [u8],
}

impl Outline<'_> {
    fn in_common(self, other: Self) -> Self {
        let forwards = self.start.iter().zip(other.start);
        let same_start = forwards.take_while(|(ours, theirs)| ours == theirs).count();
        let backwards = self.end.iter().rev().zip(other.end.iter().rev());
        let same_end = backwards
            .take_while(|(ours, theirs)| ours == theirs)
            .count();
        Outline {
            start: &self.start[..same_start],
            end: &self.end[self.end.len() - same_end..],
        }
    }

    /// Returns false only if no path can match both patterns.
    pub fn may_meet(self, other: Outline, case: Case) -> bool {
        case.may_agree(self.start, other.start)
            && case.may_agree(self.end.iter().rev(), other.end.iter().rev())
    }
}

/// Splits at the commas that stand outside braces.
pub fn split_list(list: &str) -> Vec<&str> {
    let mut depth = 0_usize;
    let parts = list.split(|character| {
        match character {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ',' && depth == 0
    });
    parts.collect()
}

/// Writes out every choice. Braces with no comma of their own, as in `{{name}}`, are literal.
pub fn expand(pattern: &str) -> Result<Vec<String>, String> {
    let mut pending = vec![pattern.to_owned()];
    let mut done = Vec::new();
    while let Some(text) = pending.pop() {
        match first_choice(&text)? {
            Some((open, close)) => {
                for choice in split_list(&text[open + 1..close]).into_iter().rev() {
                    pending.push([&text[..open], choice.trim(), &text[close + 1..]].concat());
                }
            }
            None => done.push(text),
        }
        if pending.len() + done.len() > limits::ALTERNATIVES {
            return Err(format!(
                "expands to more than the limit of {} choices",
                limits::ALTERNATIVES
            ));
        }
    }
    Ok(done)
}

/// Finds the leftmost pair of braces that holds a comma of its own.
fn first_choice(text: &str) -> Result<Option<(usize, usize)>, String> {
    // Each brace that is still open is kept with whether it has had a comma.
    let mut open = Vec::new();
    let mut choices = Vec::new();
    for (at, character) in text.char_indices() {
        match (character, open.last_mut()) {
            ('{', _) => open.push((at, false)),
            (',', Some((_, has_comma))) => *has_comma = true,
            ('}', Some(_)) => {
                if let Some((start, true)) = open.pop() {
                    choices.push((start, at));
                }
            }
            _ => {}
        }
    }
    if open.iter().any(|(_, has_comma)| *has_comma) {
        return Err("has a `{` that is never closed".into());
    }
    Ok(choices.into_iter().min())
}
