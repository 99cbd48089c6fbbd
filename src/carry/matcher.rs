//! Matches paths against the patterns of `.worktreeinclude` and `[carry]`.

use std::path::Path;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::error::{Error, Result};
use crate::limits::{PATTERN_BYTES, PATTERNS};
use crate::paths::{RepoPath, as_path};
use crate::spelling::Case;
use crate::system::lookup;
use crate::text;

/// A list of patterns in gitignore syntax.
pub struct Matcher {
    rules: Gitignore,
    lines: Vec<String>,
    case: Case,
}

impl Matcher {
    /// Reads patterns. An error names `source` and the number of the line.
    pub fn new<'a>(source: &str, lines: impl IntoIterator<Item = &'a str>) -> Result<Matcher> {
        let refuse = |cause: String| Error::usage(text::printable(cause.as_bytes())).within(source);
        let mut builder = GitignoreBuilder::new(".");
        let mut kept = Vec::new();
        for (number, line) in (1..).zip(lines) {
            let line = line.trim();
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            if kept.len() == PATTERNS || line.len() > PATTERN_BYTES {
                let limit = format!("{PATTERNS} patterns of {PATTERN_BYTES} bytes each");
                return Err(refuse(format!("line {number}: past the limit of {limit}")));
            }
            // Git matches nothing with `./` in front, which is never what was meant.
            let line = match line.strip_prefix("./") {
                Some(rest) => format!("/{rest}"),
                None => line.replace("!./", "!/"),
            };
            builder
                .add_line(None, &line)
                .map_err(|cause| refuse(format!("line {number}: {cause}")))?;
            kept.push(line);
        }
        Ok(Matcher {
            rules: builder.build().map_err(|cause| refuse(cause.to_string()))?,
            lines: kept,
            case: Case::Sensitive,
        })
    }

    /// Makes the patterns match every spelling that the disk of this checkout takes for the same.
    pub fn on_disk_of(self, top: &Path) -> Result<Matcher> {
        let case = lookup::case_at(&top.join(".git"));
        if case == Case::Sensitive {
            return Ok(self);
        }
        let fold = |line: &String| String::from_utf8_lossy(&case.key(line.as_bytes())).into_owned();
        let lines: Vec<String> = self.lines.iter().map(fold).collect();
        let folded = Matcher::new("the patterns", lines.iter().map(String::as_str))?;
        Ok(Matcher { case, ..folded })
    }

    /// Reads the patterns of one key of `[carry]`.
    pub fn of_key(key: &str, patterns: &[String]) -> Result<Matcher> {
        let lines = patterns.iter().map(String::as_str);
        Matcher::new(&format!("[carry] {key}"), lines)
    }

    pub(super) fn built_in(lists: &[&str]) -> Result<Matcher> {
        let words = lists.iter().flat_map(|list| list.split_whitespace());
        Matcher::new("the defaults", words)
    }

    /// Returns `Some(false)` where a `!` line has the last word, and `None` where no line matches.
    ///
    /// A line for a folder covers what the folder holds.
    pub(super) fn verdict(&self, path: &RepoPath, is_folder: bool) -> Option<bool> {
        let path = self.case.path_key(path);
        match self.rules.matched_path_or_any_parents(path, is_folder) {
            Match::None => None,
            matched => Some(matched.is_ignore()),
        }
    }

    pub fn covers(&self, path: &RepoPath, is_folder: bool) -> bool {
        self.verdict(path, is_folder) == Some(true)
    }

    /// Tells whether a line matches the path itself, and not just a folder around it.
    pub(super) fn matches_itself(&self, path: &RepoPath) -> bool {
        let path = self.case.key(path.as_bytes());
        self.rules.matched(as_path(&path), true).is_ignore()
    }

    /// Tells whether a line asks for all that a folder holds, as `target/**` does.
    pub(super) fn takes_all_in(&self, folder: &RepoPath) -> bool {
        let folder = self.case.path_key(folder);
        let name = String::from_utf8_lossy(folder.file_name());
        let endings = [format!("{name}/*"), format!("{name}/**")];
        let has_such_line = self
            .positive_lines()
            .any(|line| endings.iter().any(|ending| line.ends_with(ending)));
        has_such_line && self.matches_itself(&folder.join("any name"))
    }

    /// Tells whether a pattern spells out this folder's name.
    pub(super) fn mentions(&self, folder: &RepoPath) -> bool {
        let folder = self.case.path_key(folder);
        self.positive_lines()
            .flat_map(|line| line.split('/'))
            .any(|segment| segment.as_bytes() == folder.file_name())
    }

    /// Returns false only if no pattern can match below the folder, so that it need not be walked.
    pub(super) fn may_reach_into(&self, folder: &RepoPath) -> bool {
        let inside = [&self.case.key(folder.as_bytes())[..], b"/"].concat();
        self.positive_lines().any(|line| {
            let is_anchored = line.trim_end_matches('/').contains('/');
            let line = line.trim_start_matches('/');
            let first_wildcard = line.find(['*', '?', '[', '{', '\\']);
            let fixed = &line.as_bytes()[..first_wildcard.unwrap_or(line.len())];
            !is_anchored || fixed.starts_with(&inside) || inside.starts_with(fixed)
        })
    }

    fn positive_lines(&self) -> impl Iterator<Item = &String> {
        self.lines.iter().filter(|line| !line.starts_with('!'))
    }
}
