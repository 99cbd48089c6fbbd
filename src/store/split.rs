//! Splits a pattern that starts at the team's folder into one for each repository.
//!
//! ```text
//!               backend   kit
//! backend/      **        -
//! kit/src/      -         src/
//! */docs/       docs/     docs/
//! **/*.md       **/*.md   **/*.md
//! ```

use crate::error::Result;
use crate::ownership::{Existing, Pattern, expand};
use crate::paths::RepoPath;
use crate::place::NOTHING;
use crate::spelling::Case;
use crate::store::RepoSet;

/// Returns a list of patterns for each repository. A pattern that lies in none is an error.
pub fn split(set: &RepoSet, typed: &[impl AsRef<str>]) -> Result<Vec<Vec<String>>> {
    let mut lists = vec![Vec::new(); set.layout.repos.len()];
    for typed in typed.iter().map(|pattern| pattern.as_ref().trim()) {
        let body = typed.strip_prefix('!').unwrap_or(typed);
        let sign = &typed[..typed.len() - body.len()];
        // The parser of each repository says what is wrong with bad braces.
        for choice in expand(body).unwrap_or(vec![body.into()]) {
            let found = split_one(set, &choice);
            if found.is_empty() {
                return Err(set.in_none(&choice));
            }
            for (number, rest) in found {
                lists[number].push(format!("{sign}{rest}"));
            }
        }
    }
    Ok(lists)
}

/// Splits what a teammate owns. Where it owns nothing, it must not claim files by writing them.
pub fn split_owned(set: &RepoSet, typed: &[String]) -> Result<Vec<Vec<String>>> {
    let mut lists = split(set, typed)?;
    let owns_something =
        |list: &[String]| list.iter().any(|pattern| !pattern.trim().starts_with('!'));
    for list in &mut lists {
        if owns_something(typed) && !owns_something(list) {
            *list = vec![NOTHING.into()];
        }
    }
    Ok(lists)
}

/// Lists what one pattern without braces means in each repository, by the repository's number.
fn split_one(set: &RepoSet, pattern: &str) -> Vec<(usize, String)> {
    if pattern.is_empty() {
        return Vec::new();
    }
    let folder = set.layout.folder.to_string();
    let Some(segments) = segments_from_top(&folder, pattern) else {
        return Vec::new();
    };
    let places: Vec<String> = set.layout.repos.iter().map(RepoPath::to_string).collect();
    let is_within = |place: &String| segments.starts_with(&segments_of(place));
    let slash = if pattern.ends_with('/') { "/" } else { "" };
    let ends_in_wildcard = segments.last().is_some_and(|last| last.contains('*'));
    let mut found = Vec::new();
    for (number, place) in places.iter().enumerate() {
        // What lies in an inner repository is not the outer one's.
        if places
            .iter()
            .any(|inner| inner.len() > place.len() && is_within(inner))
        {
            continue;
        }
        for rest in remainders(&segments, &segments_of(place)) {
            match rest {
                [] if ends_in_wildcard && slash.is_empty() => {}
                [] | ["**"] => found.push((number, "**".into())),
                [first, ..] => {
                    let prefix = if first.starts_with('!') { "./" } else { "" };
                    found.push((number, format!("{prefix}{}{slash}", rest.join("/"))));
                }
            }
        }
    }
    found.dedup();
    found
}

/// Makes a pattern start at the folder that holds all repositories, and not at the team's `folder`.
/// Returns `None` if its `..` leads further up than that.
fn segments_from_top<'a>(folder: &'a str, pattern: &'a str) -> Option<Vec<&'a str>> {
    // A pattern for any folder reaches the repositories beside the team's folder too.
    let start = if pattern.starts_with("**") {
        ""
    } else {
        folder
    };
    let mut segments = Vec::new();
    for segment in start.split('/').chain(pattern.split('/')) {
        match segment {
            "" | "." => {}
            ".." => {
                segments.pop()?;
            }
            name => segments.push(name),
        }
    }
    Some(segments)
}

fn segments_of(place: &str) -> Vec<&str> {
    place
        .split('/')
        .filter(|segment| !segment.is_empty())
        .collect()
}

/// Lists what may be left of a pattern once it has matched the folders of a place.
fn remainders<'a>(pattern: &'a [&'a str], place: &[&str]) -> Vec<&'a [&'a str]> {
    match (pattern, place) {
        (_, []) | ([], _) => vec![pattern],
        (["**", rest @ ..], [_, deeper @ ..]) => {
            let mut others = Vec::new();
            if !rest.is_empty() {
                others.extend(remainders(rest, place));
            }
            others.extend(remainders(pattern, deeper));
            others.retain(|other| *other != pattern);
            [vec![pattern], others].concat()
        }
        ([first, rest @ ..], [name, deeper @ ..]) if segment_matches(first, name) => {
            remainders(rest, deeper)
        }
        _ => Vec::new(),
    }
}

fn segment_matches(segment: &str, name: &str) -> bool {
    let matches = |pattern: Pattern| pattern.matches(&RepoPath::new(name), Case::Sensitive);
    segment == name || Pattern::parse(segment, &|_| Existing::File).is_ok_and(matches)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn shown(folder: &str, repos: &[&str], pattern: &str) -> String {
        let place = |path: &&str| RepoPath::new(*path);
        let layout = crate::store::Layout {
            team: "team".parse().unwrap(),
            is_labelled: false,
            folder: RepoPath::new(folder),
            repos: repos.iter().map(place).collect(),
        };
        let top = Path::new("/src").into();
        match split(&RepoSet { top, layout }, &[pattern]) {
            Ok(lists) => crate::text::join(lists.iter().map(|list| list.join(",")), " | "),
            Err(error) => <&str>::from(error.problems()[0].kind).into(),
        }
    }

    #[test]
    fn a_pattern_goes_to_each_repository_that_it_reaches() {
        for (pattern, expected) in [
            ("app/", "** | "),
            ("./app", "** | "),
            ("libs/", " | **"),
            ("!libs/kit/src/gen/", " | !src/gen/"),
            ("{app,libs/kit}/a.rs", "a.rs | a.rs"),
            ("*/docs/", "docs/ | "),
            ("**", "** | **"),
            ("**/*.md", "**/*.md | **/*.md"),
            ("**/kit/src/", "**/kit/src/ | **/kit/src/,src/"),
            ("e2e.sh", "in-no-repository"),
            ("*", "in-no-repository"),
            ("../other/", "in-no-repository"),
        ] {
            assert_eq!(
                shown("", &["app", "libs/kit"], pattern),
                expected,
                "{pattern}"
            );
        }
    }

    #[test]
    fn a_repository_may_be_the_teams_folder() {
        assert_eq!(shown("app", &["app", "kit"], "api/"), "api/ | ");
        assert_eq!(shown("app", &["app", "kit"], "../kit/src/"), " | src/");
        assert_eq!(shown("app", &["app", "kit"], "**"), "** | **");
        assert_eq!(shown("", &["", "kit"], "kit/src/"), " | src/");
        assert_eq!(shown("", &["", "kit"], "docs/"), "docs/ | ");
    }
}
