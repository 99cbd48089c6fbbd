//! Divides a repository among a few teammates, so that each gets about as much of the code.
//!
//! The code is cut into parts. The large parts are dealt out first, and the small ones then fill
//! up the shares in runs, since folders with similar names tend to belong together:
//!
//! ```text
//! crates/core   50 files      core    crates/core/
//! crates/cli    30 files      cli     crates/cli/, crates/log/
//! crates/web    25 files      web     crates/web/, docs/
//! crates/log    10 files      tests   the test folders, after the other three
//! docs          10 files
//! ```
//!
//! The recent commits then move parts to where they change together, and tell whether a folder's
//! own tests go with it.
//!
//! Every pattern is a folder or lies within one, so no two of them can cross.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::files::{Project, join, last_segment, parent};
use super::history::{History, OFTEN};
use super::shares::by_size;
use crate::names::Name;

/// The most teammates besides the one for tests. More would be a crowd to lead.
const MOST_TEAMMATES: usize = 3;
const TEST_FOLDERS: &str = "tests Tests test e2e spec __tests__ integration-tests";
const CODE_OWNERS: [&str; 4] = [
    ".github/CODEOWNERS",
    "CODEOWNERS",
    "docs/CODEOWNERS",
    ".gitlab/CODEOWNERS",
];

/// One teammate of the team file.
pub struct Proposal {
    pub name: Name,
    pub owns: Vec<String>,
    pub after: Vec<Name>,
}

/// The folders of one teammate.
pub(super) struct Group {
    pub name: String,
    pub folders: Vec<String>,
    /// The folders in those that have no pattern of their own, but may have their own tests.
    pub inner: Vec<String>,
}

pub fn propose(project: &Project, history: &History) -> Vec<Proposal> {
    let at_top = sources_at_top(project);
    let most = if at_top.is_empty() {
        MOST_TEAMMATES
    } else {
        MOST_TEAMMATES - 1
    };
    let groups = by_code_owners(project).unwrap_or_else(|| by_size(project, history, most));
    let mut team = Vec::new();
    if groups.is_empty() {
        add(&mut team, "code", vec!["**".into()]);
    } else if !at_top.is_empty() {
        add(&mut team, "core", at_top);
    }
    for group in &groups {
        let owns = group.folders.iter().map(|folder| format!("{folder}/"));
        add(&mut team, &group.name, owns.collect());
    }
    let folders = groups
        .iter()
        .flat_map(|group| group.folders.iter().chain(&group.inner));
    let folders: Vec<&String> = folders.collect();
    let mut owns = test_patterns(project, &folders);
    if writes_tests_with_code(history) {
        owns.retain(|pattern| !folders.iter().any(|folder| is_inside(pattern, folder)));
    }
    if !owns.is_empty() {
        let after = team.iter().map(|teammate| teammate.name.clone()).collect();
        let name = Name::nearest("tests");
        team.push(Proposal { name, owns, after });
    }
    team
}

/// Tells whether the tests inside a folder mostly change together with that folder's code.
fn writes_tests_with_code(history: &History) -> bool {
    let (mut together, mut alone) = (0, 0);
    for files in history.informative_commits() {
        let around = |file: &'_ String| {
            let mut folders = file.match_indices('/').map(|(at, _)| &file[..at]);
            Some(parent(folders.find(|folder| is_test_folder(last_segment(folder)))?).to_owned())
        };
        let folders: BTreeSet<String> = files
            .iter()
            .filter_map(around)
            .filter(|folder| !folder.is_empty())
            .collect();
        for folder in folders {
            if files
                .iter()
                .any(|file| is_inside(file, &folder) && !is_test(file))
            {
                together += 1;
            } else {
                alone += 1;
            }
        }
    }
    together >= OFTEN && together > alone
}

pub(super) fn is_test(file: &str) -> bool {
    parent(file).split('/').any(is_test_folder)
}

/// Returns patterns for the code that lies in no folder, as is usual in Go and C.
fn sources_at_top(project: &Project) -> Vec<String> {
    let has_files = |ending: &&str| {
        let mut at_top = project.files.iter().filter(|file| !file.contains('/'));
        at_top.any(|file| file.ends_with(ending))
    };
    let endings = [".go", ".c", ".h", ".cc", ".cpp", ".hpp"]
        .into_iter()
        .filter(has_files);
    endings.map(|ending| format!("*{ending}")).collect()
}

/// Adds a teammate, with a number before its name if the name is taken.
fn add(team: &mut Vec<Proposal>, wanted: &str, owns: Vec<String>) {
    let mut name = Name::nearest(wanted);
    for number in 2.. {
        let is_taken = name.as_str().eq_ignore_ascii_case("tests")
            || team
                .iter()
                .any(|teammate| teammate.name.clashes_with(&name));
        if !is_taken {
            break;
        }
        name = Name::nearest(&format!("{number}-{wanted}"));
    }
    let after = Vec::new();
    team.push(Proposal { name, owns, after });
}

fn is_test_folder(name: &str) -> bool {
    TEST_FOLDERS.split_whitespace().any(|known| known == name)
}

pub(super) fn can_be_owned(folder: &str) -> bool {
    let name = last_segment(folder);
    !folder.starts_with('.') && !name.starts_with(['.', ' ']) && !is_test_folder(name)
}

/// Takes the test folders at the top and in the owned folders, or else those deeper in.
fn test_patterns(project: &Project, owned: &[&String]) -> Vec<String> {
    let mut found = BTreeSet::new();
    for folder in owned.iter().map(|folder| folder.as_str()).chain([""]) {
        for name in TEST_FOLDERS.split_whitespace() {
            let tests = join(folder, name);
            if !project.files_in(&tests).is_empty() {
                found.insert(format!("{tests}/"));
            }
        }
    }
    if found.is_empty() {
        // In a folder that holds another teammate's, the pattern would cross that one.
        let innermost = owned
            .iter()
            .filter(|folder| !owned.iter().any(|other| is_inside(other, folder)));
        for folder in innermost {
            for file in project.files_in(folder) {
                let mut inner = parent(&file[folder.len() + 1..]).split('/');
                if let Some(name) = inner.find(|name| is_test_folder(name)) {
                    found.insert(format!("{folder}/**/{name}/"));
                }
            }
        }
    }
    // Where tests lie in the code's own folders, a teammate with a new `tests/` could not write them.
    if found.is_empty() && !project.files.iter().any(|file| is_named_as_test(file)) {
        return vec!["tests/".into()];
    }
    found.into_iter().collect()
}

/// Recognises `parse.spec.ts`, `parse.test.js`, `parse_test.go` and `test_parse.py`.
fn is_named_as_test(file: &str) -> bool {
    let name = last_segment(file);
    let has_mark = |mark: &str| name.contains(mark);
    name.starts_with("test_") || [".spec.", ".test.", "_test."].into_iter().any(has_mark)
}

pub(super) fn is_inside(inner: &str, outer: &str) -> bool {
    inner
        .strip_prefix(outer)
        .is_some_and(|rest| rest.starts_with('/'))
}

/// Groups folders by their first owner in CODEOWNERS, if that makes a small and balanced team.
fn by_code_owners(project: &Project) -> Option<Vec<Group>> {
    let rules = project.read(CODE_OWNERS.into_iter().find(|file| project.has(file))?);
    let mut owner_of: IndexMap<&str, &str> = IndexMap::new();
    for line in rules
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'))
    {
        if let [pattern, owner, ..] = line.split_whitespace().collect::<Vec<_>>()[..] {
            let folder = pattern.trim_end_matches('*').trim_matches('/');
            if can_be_owned(folder) && !project.files_in(folder).is_empty() {
                owner_of.insert(folder, owner);
            }
        }
    }
    let mut groups: IndexMap<&str, Group> = IndexMap::new();
    for (folder, owner) in owner_of {
        // `@org/team` names a part of the code. A person's handle does not, so the folder does.
        let name = match owner.split_once('/') {
            Some((_, team)) => team,
            None => last_segment(folder),
        };
        let group = groups.entry(owner).or_insert_with(|| Group {
            name: name.to_owned(),
            folders: Vec::new(),
            inner: Vec::new(),
        });
        group.folders.push(folder.to_owned());
    }
    let size = |group: &Group| {
        group
            .folders
            .iter()
            .map(|folder| project.files_in(folder).len())
            .sum()
    };
    let sizes: Vec<usize> = groups.values().map(size).collect();
    let covered: usize = sizes.iter().sum();
    let is_a_few = (2..=MOST_TEAMMATES + 1).contains(&groups.len());
    let covers_most = 2 * covered > project.files.len();
    let is_balanced = sizes.iter().all(|size| 4 * size <= 3 * covered);
    (is_a_few && covers_most && is_balanced).then(|| groups.into_values().collect())
}
