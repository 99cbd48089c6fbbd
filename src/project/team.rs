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

use std::cmp::Reverse;
use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::files::{Project, join, last_segment, parent};
use super::history::{History, OFTEN};
use super::regroup::{Placed, regroup};
use super::workspaces;
use crate::names::Name;

/// The most teammates besides the one for tests. More would be a crowd to lead.
const MOST: usize = 3;
/// A folder with fewer files is never cut up, except into the members of a workspace.
const WORTH_CUTTING: usize = 40;
const TEST_FOLDERS: &str = "tests Tests test e2e spec __tests__ integration-tests";
/// These top-level folders are seldom anyone's to work on.
const ASIDES: &str = "vendor third_party node_modules img images assets LICENSES scripts hooks
    examples patches testdata";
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

/// A folder, less the other parts that lie in it.
struct Part {
    folder: String,
    size: usize,
    /// How many recent commits have changed it.
    commits: usize,
}

/// The folders of one teammate.
struct Group {
    name: String,
    folders: Vec<String>,
    /// The folders in those that have no pattern of their own, but may have their own tests.
    inner: Vec<String>,
}

pub fn propose(project: &Project, history: &History) -> Vec<Proposal> {
    let at_top = sources_at_top(project);
    let most = if at_top.is_empty() { MOST } else { MOST - 1 };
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
        .flat_map(|it| it.folders.iter().chain(&it.inner));
    let folders: Vec<&String> = folders.collect();
    let mut owns = test_patterns(project, &folders);
    if writes_tests_with_code(history) {
        owns.retain(|pattern| !folders.iter().any(|it| is_inside(pattern, it)));
    }
    if !owns.is_empty() {
        let after = team.iter().map(|mate| mate.name.clone()).collect();
        let name = Name::nearest("tests");
        team.push(Proposal { name, owns, after });
    }
    team
}

/// Tells whether the tests inside a folder mostly change together with that folder's code.
fn writes_tests_with_code(history: &History) -> bool {
    let (mut together, mut alone) = (0, 0);
    for files in history.telling() {
        let around = |file: &'_ String| {
            let mut folders = file.match_indices('/').map(|(at, _)| &file[..at]);
            Some(parent(folders.find(|it| is_test_folder(last_segment(it)))?).to_owned())
        };
        let folders =
            BTreeSet::from_iter(files.iter().filter_map(around).filter(|it| !it.is_empty()));
        for folder in folders {
            match files
                .iter()
                .any(|it| is_inside(it, &folder) && !is_test(it))
            {
                true => together += 1,
                false => alone += 1,
            }
        }
    }
    together >= OFTEN && together > alone
}

/// Notes, pictures and data say little about what a teammate is for.
fn is_code(file: &str) -> bool {
    const NOT_CODE: &str = "md mdx mdc rst txt adoc json yml yaml toml csv po png jpg jpeg gif svg ico webp woff woff2 ttf";
    let ending = file.rsplit_once('.').map_or("", |(_, ending)| ending);
    !NOT_CODE.split(' ').any(|known| known == ending)
}

fn is_test(file: &str) -> bool {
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
            || team.iter().any(|mate| mate.name.clashes_with(&name));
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

fn can_be_owned(folder: &str) -> bool {
    let name = last_segment(folder);
    !folder.starts_with('.') && !name.starts_with(['.', ' ']) && !is_test_folder(name)
}

/// Counts the files in a folder that are not tests.
fn size_of(project: &Project, folder: &str) -> usize {
    let files = project.files_in(folder).iter();
    files.filter(|file| !is_test(file)).count()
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
    if found.is_empty() {
        return vec!["tests/".into()];
    }
    found.into_iter().collect()
}

fn is_inside(inner: &str, outer: &str) -> bool {
    inner
        .strip_prefix(outer)
        .is_some_and(|rest| rest.starts_with('/'))
}

/// Groups folders by their first owner in CODEOWNERS, if that makes a small and balanced team.
fn by_code_owners(project: &Project) -> Option<Vec<Group>> {
    let rules = project.read(CODE_OWNERS.into_iter().find(|file| project.has(file))?);
    let mut owner_of: IndexMap<&str, &str> = IndexMap::new();
    for line in rules.lines().filter(|it| !it.trim_start().starts_with('#')) {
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
            .map(|it| project.files_in(it).len())
            .sum()
    };
    let sizes: Vec<usize> = groups.values().map(size).collect();
    let covered: usize = sizes.iter().sum();
    let is_a_few = (2..=MOST + 1).contains(&groups.len());
    let covers_most = 2 * covered > project.files.len();
    let is_balanced = sizes.iter().all(|size| 4 * size <= 3 * covered);
    (is_a_few && covers_most && is_balanced).then(|| groups.into_values().collect())
}

fn by_size(project: &Project, history: &History, most: usize) -> Vec<Group> {
    let mut parts = parts(project);
    parts.sort_by_key(|part| Reverse(part.size));
    let total: usize = parts.iter().map(|part| part.size).sum();
    let Some(largest) = parts.first().map(|part| part.size) else {
        return Vec::new();
    };
    let substantial = parts.iter().filter(|part| 10 * part.size >= total).count();
    let count = substantial.max((total + largest / 2) / largest).min(most);

    let mut shares = by_history(share_out(parts, count, total), history);
    shorten_lists(&mut shares);
    let mut groups: Vec<Group> = shares
        .iter()
        .filter_map(|it| group_of(project, it, &shares))
        .collect();
    groups.sort_by(|a, b| a.folders.cmp(&b.folders));
    groups
}

fn by_history(shares: Vec<Vec<Part>>, history: &History) -> Vec<Vec<Part>> {
    let mut regrouped: Vec<Vec<Part>> = shares.iter().map(|_| Vec::new()).collect();
    let (mut parts, mut places) = (Vec::new(), Vec::new());
    for (share, members) in shares.into_iter().enumerate() {
        places.extend(members.iter().map(|part| Placed {
            size: part.size,
            share,
        }));
        parts.extend(members);
    }
    let part_of = |file: &String| {
        let around = (0..parts.len()).filter(|it| is_inside(file, &parts[*it].folder));
        around.max_by_key(|it| parts[*it].folder.len())
    };
    let touched = |files: &[String]| BTreeSet::from_iter(files.iter().filter_map(part_of));
    let commits = Vec::from_iter(history.telling().map(touched));
    regroup(&mut places, &commits);
    for (number, (mut part, place)) in parts.into_iter().zip(places).enumerate() {
        part.commits = commits.iter().filter(|it| it.contains(&number)).count();
        regrouped[place.share].push(part);
    }
    regrouped
}

fn load(share: &[Part]) -> usize {
    share.iter().map(|part| part.size).sum()
}

/// `parts` has the largest first, and their sizes add up to `total`.
fn share_out(parts: Vec<Part>, count: usize, total: usize) -> Vec<Vec<Part>> {
    let mut shares: Vec<Vec<Part>> = (0..count).map(|_| Vec::new()).collect();
    let mut small = Vec::new();
    for part in parts {
        match shares.iter_mut().min_by_key(|share| load(share)) {
            Some(lightest) if 10 * part.size >= total => lightest.push(part),
            _ => small.push(part),
        }
    }
    small.sort_by(|a, b| a.folder.cmp(&b.folder));
    let mut small = small.into_iter().peekable();
    shares.sort_by_key(|share| Reverse(load(share)));
    let mut left = total;
    for (share, shares_left) in shares.iter_mut().zip((1..=count).rev()) {
        let fair = left / shares_left;
        while let Some(part) = small.next_if(|part| load(share) + part.size / 2 <= fair) {
            share.push(part);
        }
        left -= load(share);
    }
    shares
}

/// Gives a folder of many parts to the teammate with most of them, in place of that long list.
fn shorten_lists(shares: &mut [Vec<Part>]) {
    const MANY: usize = 5;
    let all: Vec<String> = shares
        .iter()
        .flatten()
        .map(|it| it.folder.clone())
        .collect();
    let parents: BTreeSet<&str> = all.iter().map(|folder| parent(folder)).collect();
    for folder in parents {
        let parts_in = |share: &[Part]| {
            share
                .iter()
                .filter(|it| parent(&it.folder) == folder)
                .count()
        };
        let is_free = !folder.is_empty() && !all.iter().any(|owned| owned == folder);
        if is_free
            && let Some(share) = shares.iter_mut().max_by_key(|share| parts_in(share))
            && parts_in(share) >= MANY
        {
            let folder = folder.to_owned();
            share.push(Part {
                folder,
                size: 0,
                commits: 0,
            });
        }
    }
}

/// Names a share after the part with the most in it, counting both code and recent commits.
/// A folder that it gets anyway needs no pattern.
fn group_of(project: &Project, share: &[Part], shares: &[Vec<Part>]) -> Option<Group> {
    let has_folder_around = |folder: &String| {
        let around = shares
            .iter()
            .flatten()
            .filter(|it| is_inside(folder, &it.folder));
        let nearest = around.max_by_key(|outer| outer.folder.len());
        nearest.is_some_and(|outer| share.iter().any(|own| own.folder == outer.folder))
    };
    let weight = |part: &&Part| {
        let is_in_another = |file: &&String| {
            shares.iter().flatten().any(|other| {
                is_inside(&other.folder, &part.folder) && is_inside(file, &other.folder)
            })
        };
        let files = project
            .files_in(&part.folder)
            .iter()
            .filter(|file| !is_in_another(file));
        let code = files.filter(|file| is_code(file) && !is_test(file)).count();
        Reverse((code > 0, code + part.commits, part.size))
    };
    let largest = share.iter().min_by_key(weight)?;
    let all: BTreeSet<String> = share.iter().map(|part| part.folder.clone()).collect();
    let (inner, folders) = all.into_iter().partition(has_folder_around);
    Some(Group {
        name: last_segment(&largest.folder).to_owned(),
        folders,
        inner,
    })
}

/// Cuts the code into top-level folders and workspace members, and cuts up any that is too large.
fn parts(project: &Project) -> Vec<Part> {
    let members = workspaces::members(project);
    let tops = project
        .files
        .iter()
        .filter_map(|it| Some(it.split_once('/')?.0));
    let mut tops: BTreeSet<&str> = tops.collect();
    tops.retain(|top| can_be_owned(top) && !ASIDES.split_whitespace().any(|it| it == *top));
    let mut parts = Vec::new();
    for top in tops {
        let inside = members.iter().copied().filter(|it| is_inside(it, top));
        let outermost = inside.filter(|it| !members.iter().any(|other| is_inside(it, other)));
        parts.extend(cut(project, top, outermost.collect()));
    }
    let total: usize = parts.iter().map(|part| part.size).sum();
    // A package, like the manual, is best kept in one pair of hands.
    let is_one_piece = |folder: &str| members.contains(folder) || folder == "docs";
    let is_too_large = |part: &Part| {
        part.size >= WORTH_CUTTING && 2 * part.size > total && !is_one_piece(&part.folder)
    };
    // A folder that is mostly loose files stays too large, so each is tried only once.
    let mut tried = BTreeSet::new();
    while let Some(n) = parts
        .iter()
        .position(|it| is_too_large(it) && !tried.contains(&it.folder))
    {
        let folder = parts[n].folder.clone();
        if !parts.iter().any(|other| is_inside(&other.folder, &folder)) {
            parts.splice(n..=n, cut(project, &folder, subfolders(project, &folder)));
        }
        tried.insert(folder);
    }
    parts
}

fn subfolders<'a>(project: &'a Project, folder: &str) -> BTreeSet<&'a str> {
    let start = folder.len() + 1;
    let subfolder = |file: &'a String| Some(&file[..start + file[start..].find('/')?]);
    project
        .files_in(folder)
        .iter()
        .filter_map(subfolder)
        .collect()
}

/// Makes a part of each of the `inner` folders, and one of what is left of `folder`.
fn cut(project: &Project, folder: &str, inner: BTreeSet<&str>) -> Vec<Part> {
    let whole = |folder: &str| Part {
        folder: folder.to_owned(),
        size: size_of(project, folder),
        commits: 0,
    };
    let mut parts: Vec<Part> = inner
        .into_iter()
        .filter(|it| can_be_owned(it))
        .map(whole)
        .collect();
    let mut rest = whole(folder);
    rest.size -= parts.iter().map(|part| part.size).sum::<usize>();
    parts.push(rest);
    parts.retain(|part| part.size > 0);
    parts
}
