//! Learns from the latest commits which files change together.
//!
//! A commit *fits* a team if one teammate could have made it alone: each of its files is that
//! teammate's, or is shared.

use std::collections::{BTreeMap, BTreeSet};

use super::files::Project;
use super::team::Proposal;
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::names::Name;
use crate::ownership::{Case, Existing, Holder, Pattern, PlannedTeam, Policy, Rights};
use crate::paths::RepoPath;

const COMMITS_READ: usize = 200;
/// Fewer commits say too little to go by.
const FEWEST: usize = 20;
/// A commit of more files is a reformatting or a move, and shows no habit.
const SWEEPING: usize = 50;
/// What has happened in this many commits is a habit.
pub const OFTEN: usize = 3;

/// The files of each recent commit.
#[derive(Default)]
pub struct History(Vec<Vec<String>>);

impl History {
    pub fn read(repo: &Repo, tip: Oid) -> Result<History> {
        let commits = repo.recent_changes(tip, COMMITS_READ)?;
        let as_text = |paths: &[RepoPath]| paths.iter().map(RepoPath::to_string).collect();
        Ok(History(
            commits.iter().map(|paths| as_text(paths)).collect(),
        ))
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Lists the commits to learn from.
    pub fn telling(&self) -> impl Iterator<Item = &[String]> {
        let is_telling = |files: &&Vec<String>| self.0.len() >= FEWEST && files.len() <= SWEEPING;
        self.0.iter().filter(is_telling).map(Vec::as_slice)
    }

    pub fn count_fitting(&self, team: &[Proposal], shared: &[String]) -> Result<usize> {
        let owners = plan(team, shared)?;
        let policy = owners.policy();
        let fits = |files: &&Vec<String>| {
            let holders = BTreeSet::from_iter(files.iter().filter_map(|it| holder(&policy, it)));
            holders.len() <= 1 && !holders.contains(&None)
        };
        Ok(self.0.iter().filter(fits).count())
    }

    /// Shares what changes with several teammates' files, as a changelog does. A file that is nobody's and
    /// changes with the files of just one becomes that one's.
    pub fn place_companions(
        &self,
        project: &Project,
        team: &mut [Proposal],
        shared: &mut Vec<String>,
    ) -> Result<()> {
        let owners = plan(team, shared)?;
        let policy = owners.policy();
        let mut habits: BTreeMap<String, Habit> = BTreeMap::new();
        for files in self.telling() {
            let held = files
                .iter()
                .filter_map(|file| Some((file, holder(&policy, file)?)));
            let held = Vec::from_iter(held);
            let present = BTreeSet::from_iter(held.iter().filter_map(|(_, owner)| *owner));
            let pieces = held
                .iter()
                .filter_map(|(file, owner)| Some((piece_of(project, &policy, file)?, *owner)));
            for (piece, owner) in BTreeMap::from_iter(pieces) {
                let habit = habits.entry(piece).or_default();
                let mut others =
                    Vec::from_iter(present.iter().copied().filter(|it| Some(*it) != owner));
                // Code changes with its tests wherever it is, and that is no reason to share either.
                let is_for_tests = |name: &Name| name.as_str() == "tests";
                if owner.is_some() {
                    others.retain(|it| !is_for_tests(it) && !owner.is_some_and(is_for_tests));
                }
                habit.is_owned = owner.is_some();
                habit.commits += 1;
                habit.with_others += usize::from(!others.is_empty());
                habit.others.extend(others);
            }
        }
        for (piece, habit) in habits {
            let is_habit = match habit.is_owned {
                true => habit.with_others >= 2 * OFTEN && habit.with_others == habit.commits,
                false => habit.with_others >= OFTEN,
            };
            if is_habit && habit.others.len() > 1 {
                shared.push(piece);
            } else if is_habit && !habit.is_owned && !piece.ends_with('/') {
                let only = team
                    .iter_mut()
                    .find(|mate| habit.others.contains(&mate.name));
                only.into_iter()
                    .for_each(|mate| mate.owns.push(piece.clone()));
            }
        }
        Ok(())
    }
}

/// How one file or folder has changed.
#[derive(Default)]
struct Habit<'a> {
    is_owned: bool,
    commits: usize,
    /// How many of them have also changed the files of other teammates, and whose.
    with_others: usize,
    others: BTreeSet<&'a Name>,
}

/// Returns a file's owner or the lack of one, and nothing if the file is shared.
fn holder<'a>(policy: &Policy<'a>, file: &str) -> Option<Option<&'a Name>> {
    match policy.holder(&RepoPath::new(file)) {
        Holder::Shared(_) => None,
        holder => Some(holder.owner()),
    }
}

/// Returns the pattern for a file that still exists, or for its top folder if nobody owns any of that.
fn piece_of(project: &Project, policy: &Policy, file: &str) -> Option<String> {
    let is_nobodys = |file: &String| holder(policy, file).flatten().is_none();
    if let Some((top, _)) = file.split_once('/')
        && let files @ [_, ..] = project.files_in(top)
        && files.iter().all(is_nobodys)
    {
        return Some(format!("{top}/"));
    }
    project.has(file).then(|| file.to_owned())
}

/// Works out the rights that `up` would give a proposed team.
fn plan(team: &[Proposal], shared: &[String]) -> Result<PlannedTeam> {
    let parse = |all: &[String]| -> Result<Vec<Pattern>> {
        all.iter()
            .map(|typed| Pattern::parse(typed, &|_| Existing::File))
            .collect()
    };
    let mut members = Vec::new();
    for mate in team {
        let rights = Rights {
            owns: parse(&mate.owns)?,
            ..Rights::default()
        };
        members.push((mate.name.clone(), rights));
    }
    PlannedTeam::new(members, parse(shared)?, Case::Sensitive)
}
