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
    for typed in typed.iter().map(|it| it.as_ref().trim()) {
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
    let has_own = |list: &[String]| list.iter().any(|it| !it.trim().starts_with('!'));
    for list in lists
        .iter_mut()
        .filter(|list| has_own(typed) && !has_own(list))
    {
        *list = vec![NOTHING.into()];
    }
    Ok(lists)
}

fn split_one(set: &RepoSet, pattern: &str) -> Vec<(usize, String)> {
    let folder = set.layout.folder.to_string();
    // A pattern for any folder reaches the repositories beside the team's folder too.
    let start = if pattern.starts_with("**") {
        ""
    } else {
        &folder
    };
    let mut segments = Vec::new();
    for segment in start.split('/').chain(pattern.split('/')) {
        match segment {
            "" | "." => {}
            ".." if segments.pop().is_none() => return Vec::new(),
            ".." => {}
            name => segments.push(name),
        }
    }
    let places = Vec::from_iter(set.layout.repos.iter().map(RepoPath::to_string));
    let is_within = |place: &String| segments.starts_with(&segments_of(place));
    let slash = if pattern.ends_with('/') { "/" } else { "" };
    let mut found = Vec::new();
    for (number, place) in places.iter().enumerate() {
        // What lies in an inner repository is not the outer one's.
        if pattern.is_empty()
            || places
                .iter()
                .any(|it| it.len() > place.len() && is_within(it))
        {
            continue;
        }
        for rest in rests(&segments, &segments_of(place)) {
            let is_wild = segments.last().is_some_and(|it| it.contains('*'));
            match rest {
                [] if is_wild && slash.is_empty() => {}
                [] | ["**"] => found.push((number, "**".into())),
                rest => found.push((
                    number,
                    format!(
                        "{}{}{slash}",
                        if rest[0].starts_with('!') { "./" } else { "" },
                        rest.join("/")
                    ),
                )),
            }
        }
    }
    found.dedup();
    found
}

fn segments_of(place: &str) -> Vec<&str> {
    place.split('/').filter(|it| !it.is_empty()).collect()
}

/// Lists what may be left of a pattern once it has matched the folders of a place.
fn rests<'a>(pattern: &'a [&'a str], place: &[&str]) -> Vec<&'a [&'a str]> {
    match (pattern, place) {
        (_, []) | ([], _) => vec![pattern],
        (["**", rest @ ..], [_, deeper @ ..]) => {
            let within = rests(rest, place).into_iter().filter(|_| !rest.is_empty());
            let mut all = vec![pattern];
            all.extend(
                within
                    .chain(rests(pattern, deeper))
                    .filter(|it| *it != pattern),
            );
            all
        }
        ([first, rest @ ..], [name, deeper @ ..]) if fits(first, name) => rests(rest, deeper),
        _ => Vec::new(),
    }
}

fn fits(segment: &str, name: &str) -> bool {
    let matches = |it: Pattern| it.matches(&RepoPath::new(name), Case::Sensitive);
    segment == name || Pattern::parse(segment, &|_| Existing::File).is_ok_and(matches)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn shown(folder: &str, repos: &[&str], pattern: &str) -> String {
        let place = |it: &&str| RepoPath::new(*it);
        let layout = crate::store::Layout {
            team: "team".parse().unwrap(),
            is_labelled: false,
            folder: RepoPath::new(folder),
            repos: repos.iter().map(place).collect(),
        };
        let top = Path::new("/src").into();
        match split(&RepoSet { top, layout }, &[pattern]) {
            Ok(lists) => crate::text::join(lists.iter().map(|it| it.join(",")), " | "),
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
