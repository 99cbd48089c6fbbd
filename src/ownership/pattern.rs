//! The pattern language: from what people type to the files and globs that it means.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::glob::{Automaton, Case, fixed_ends};
use crate::error::{Error, Result};
use crate::paths::RepoPath;
use crate::{limits, text};

/// What stands at a path when a pattern without wildcards names it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    Nothing,
    File,
    Folder,
    /// A folder to its user, and one entry to git.
    Submodule,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pattern {
    /// As it was typed.
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    files: Vec<RepoPath>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    globs: Vec<String>,
    /// Higher than that of every other teammate's pattern that holds this one.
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
        for choice in
            expand(typed.strip_prefix('!').unwrap_or(typed)).map_err(|why| refuse(&why))?
        {
            let segments: Vec<&str> = choice
                .split('/')
                .filter(|segment| !matches!(*segment, "" | "."))
                .collect();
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
            return self.globs.push("**".into());
        } else if body.contains('*') {
            return self.globs.push(if has_slash { body + "/**" } else { body });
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

    /// This one file, whatever its name holds.
    pub fn exact(path: &RepoPath) -> Pattern {
        let guard = if path.as_bytes().starts_with(b"!") {
            "./"
        } else {
            ""
        };
        Pattern {
            text: format!("{guard}{path}"),
            files: vec![path.clone()],
            ..Pattern::default()
        }
    }

    /// The path that it names, if it has no wildcard and no choice.
    pub fn plain_path(&self) -> Option<RepoPath> {
        let body = self.text.trim_start_matches('!');
        let segments: Vec<&str> = body
            .split('/')
            .filter(|segment| !matches!(*segment, "" | "."))
            .collect();
        (!body.contains(['*', '{']) && !segments.is_empty())
            .then(|| RepoPath::new(segments.join("/")))
    }

    pub fn excludes(&self) -> bool {
        self.text.starts_with('!')
    }

    /// Whether the path fits, leaving a leading `!` aside.
    pub fn matches(&self, path: &RepoPath, case: Case) -> bool {
        let path = path.as_bytes();
        let is_file = |file: &RepoPath| {
            file.as_bytes().len() == path.len() && case.agree(file.as_bytes(), path)
        };
        let fits = |glob: &String| {
            let (start, end) = fixed_ends(glob.as_bytes());
            if !case.agree(start, path) || !case.agree(end.iter().rev(), path.iter().rev()) {
                return false;
            }
            let mut automaton = Automaton::new(case);
            automaton.add_glob(glob.as_bytes(), 0);
            automaton.accepts(path)
        };
        self.files.iter().any(is_file) || self.globs.iter().any(fits)
    }

    /// The pattern of a list that gives it this path, unless one of its `!` patterns takes it away.
    pub(super) fn find_in<'a>(
        list: &'a [Pattern],
        path: &RepoPath,
        case: Case,
    ) -> Option<&'a Pattern> {
        let matching = || list.iter().filter(|pattern| pattern.matches(path, case));
        let narrowest = matching().max_by_key(|pattern| pattern.rank)?;
        (!matching().any(Pattern::excludes)).then_some(narrowest)
    }

    pub(super) fn add_to(&self, automaton: &mut Automaton, number: usize) {
        self.files
            .iter()
            .for_each(|file| automaton.add_literal(file.as_bytes(), number));
        self.globs
            .iter()
            .for_each(|glob| automaton.add_glob(glob.as_bytes(), number));
    }

    /// What every match starts and ends with.
    pub(super) fn outline(&self) -> Outline<'_> {
        let files = self
            .files
            .iter()
            .map(|file| (file.as_bytes(), file.as_bytes()));
        let ends = files.chain(self.globs.iter().map(|glob| fixed_ends(glob.as_bytes())));
        let common = ends.reduce(|(start, end), (other_start, other_end)| {
            let same_start = start
                .iter()
                .zip(other_start)
                .take_while(|(a, b)| a == b)
                .count();
            let same_end = end
                .iter()
                .rev()
                .zip(other_end.iter().rev())
                .take_while(|(a, b)| a == b)
                .count();
            (&start[..same_start], &end[end.len() - same_end..])
        });
        let (start, end) = common.unwrap_or_default();
        Outline { start, end }
    }
}

impl Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::printable(self.text.as_bytes()).fmt(f)
    }
}

/// A cheap test that rules out most pairs of patterns before any automaton is built.
#[derive(Clone, Copy)]
pub(super) struct Outline<'a> {
    start: &'a [u8],
    end: &'a [u8],
}

impl Outline<'_> {
    pub fn may_meet(self, other: Outline, case: Case) -> bool {
        case.agree(self.start, other.start)
            && case.agree(self.end.iter().rev(), other.end.iter().rev())
    }
}

/// Splits at the commas that stand outside braces.
pub fn split_list(list: &str) -> Vec<&str> {
    let mut depth = 0_usize;
    let parts = list.split(|c| {
        match c {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ',' && depth == 0
    });
    parts.collect()
}

/// Writes out every choice. Braces with no comma of their own, as in `{{name}}`, are literal.
fn expand(pattern: &str) -> Result<Vec<String>, String> {
    let (mut pending, mut done) = (vec![pattern.to_owned()], Vec::new());
    while let Some(text) = pending.pop() {
        match first_choice(&text)? {
            Some((open, close)) => {
                let choices = split_list(&text[open + 1..close]).into_iter().rev();
                pending.extend(
                    choices
                        .map(|choice| [&text[..open], choice.trim(), &text[close + 1..]].concat()),
                );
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

/// The leftmost pair of braces that holds a comma of its own.
fn first_choice(text: &str) -> Result<Option<(usize, usize)>, String> {
    let (mut open, mut choices) = (Vec::new(), Vec::new());
    for (at, c) in text.char_indices() {
        match (c, open.last_mut()) {
            ('{', _) => open.push((at, false)),
            (',', Some((_, has_comma))) => *has_comma = true,
            ('}', Some(_)) => choices.extend(
                open.pop()
                    .filter(|brace| brace.1)
                    .map(|brace| (brace.0, at)),
            ),
            _ => {}
        }
    }
    if open.iter().any(|(_, has_comma)| *has_comma) {
        return Err("has a `{` that is never closed".into());
    }
    Ok(choices.into_iter().min())
}
