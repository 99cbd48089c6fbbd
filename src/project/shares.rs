//! Cuts the code into parts, and deals them out in shares of about the same size.
//!
//! [`super::team`] makes a teammate of each share, unless CODEOWNERS suggests a team.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::files::{Project, last_segment, parent};
use super::history::History;
use super::regroup::{Placed, regroup};
use super::team::{Group, can_be_owned, is_inside, is_test};
use super::workspaces;

/// A folder with fewer files is never cut up, except into the members of a workspace.
const WORTH_CUTTING: usize = 40;
/// These top-level folders are seldom anyone's to work on.
const SELDOM_OWNED: &str =
    "vendor third_party node_modules img images assets LICENSES scripts hooks
    examples patches testdata";

/// A folder, less the other parts that lie in it.
struct Part {
    folder: String,
    size: usize,
    /// How many recent commits have changed it.
    commits: usize,
}

/// Divides the code into at most `most` groups of about the same size.
pub(super) fn by_size(project: &Project, history: &History, most: usize) -> Vec<Group> {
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
        .filter_map(|share| group_of(project, share, &shares))
        .collect();
    groups.sort_by(|left, right| left.folders.cmp(&right.folders));
    groups
}

/// Moves parts to the shares with which they change, and counts each part's commits.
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
        let around = (0..parts.len()).filter(|number| is_inside(file, &parts[*number].folder));
        around.max_by_key(|number| parts[*number].folder.len())
    };
    let parts_of = |files: &[String]| files.iter().filter_map(part_of).collect();
    let commits: Vec<BTreeSet<usize>> = history.informative_commits().map(parts_of).collect();
    regroup(&mut places, &commits);
    for (number, (mut part, place)) in parts.into_iter().zip(places).enumerate() {
        part.commits = commits
            .iter()
            .filter(|touched| touched.contains(&number))
            .count();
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
    small.sort_by(|left, right| left.folder.cmp(&right.folder));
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
        .map(|part| part.folder.clone())
        .collect();
    let parents: BTreeSet<&str> = all.iter().map(|folder| parent(folder)).collect();
    for folder in parents {
        let parts_in = |share: &[Part]| {
            share
                .iter()
                .filter(|part| parent(&part.folder) == folder)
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
            .filter(|part| is_inside(folder, &part.folder));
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
        .filter_map(|file| file.split_once('/'))
        .map(|(top, _)| top);
    let mut tops: BTreeSet<&str> = tops.collect();
    tops.retain(|top| {
        can_be_owned(top) && !SELDOM_OWNED.split_whitespace().any(|aside| aside == *top)
    });
    let mut parts = Vec::new();
    for top in tops {
        let inside = members
            .iter()
            .copied()
            .filter(|member| is_inside(member, top));
        let outermost =
            inside.filter(|member| !members.iter().any(|other| is_inside(member, other)));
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
    while let Some(position) = parts
        .iter()
        .position(|part| is_too_large(part) && !tried.contains(&part.folder))
    {
        let folder = parts[position].folder.clone();
        if !parts.iter().any(|other| is_inside(&other.folder, &folder)) {
            parts.splice(
                position..=position,
                cut(project, &folder, subfolders(project, &folder)),
            );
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
        .filter(|folder| can_be_owned(folder))
        .map(whole)
        .collect();
    let mut rest = whole(folder);
    rest.size -= parts.iter().map(|part| part.size).sum::<usize>();
    parts.push(rest);
    parts.retain(|part| part.size > 0);
    parts
}

/// Notes, pictures and data say little about what a teammate is for.
fn is_code(file: &str) -> bool {
    const NOT_CODE: &str = "md mdx mdc rst txt adoc json yml yaml toml csv po png jpg jpeg gif svg ico webp woff woff2 ttf";
    let ending = file.rsplit_once('.').map_or("", |(_, ending)| ending);
    !NOT_CODE.split(' ').any(|known| known == ending)
}

/// Counts the files in a folder that are not tests.
fn size_of(project: &Project, folder: &str) -> usize {
    let files = project.files_in(folder).iter();
    files.filter(|file| !is_test(file)).count()
}
