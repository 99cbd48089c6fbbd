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
pub struct History {
    commits: Vec<Vec<String>>,
}

impl History {
    pub fn read(repo: &Repo, tip: Oid) -> Result<History> {
        let commits = repo.recent_changes(tip, COMMITS_READ)?;
        let as_text = |paths: &[RepoPath]| paths.iter().map(RepoPath::to_string).collect();
        Ok(History {
            commits: commits.iter().map(|paths| as_text(paths)).collect(),
        })
    }

    pub fn count(&self) -> usize {
        self.commits.len()
    }

    /// Lists the commits to learn from.
    pub fn informative_commits(&self) -> impl Iterator<Item = &[String]> {
        let is_informative =
            |files: &&Vec<String>| self.commits.len() >= FEWEST && files.len() <= SWEEPING;
        self.commits
            .iter()
            .filter(is_informative)
            .map(Vec::as_slice)
    }

    pub fn count_fitting(&self, team: &[Proposal], shared: &[String]) -> Result<usize> {
        let owners = plan(team, shared)?;
        let policy = owners.policy();
        let fits = |files: &&Vec<String>| {
            let holders: BTreeSet<_> = files
                .iter()
                .filter_map(|file| holder(&policy, file))
                .collect();
            holders.len() <= 1 && !holders.contains(&None)
        };
        Ok(self.commits.iter().filter(fits).count())
    }

    /// Shares each file that changes together with several teammates' files, as a changelog does. An
    /// unowned file that changes with the files of just one teammate goes to that teammate.
    pub fn place_companions(
        &self,
        project: &Project,
        team: &mut [Proposal],
        shared: &mut Vec<String>,
    ) -> Result<()> {
        let owners = plan(team, shared)?;
        let policy = owners.policy();
        for (piece, habit) in self.habits(project, &policy) {
            let is_habit = if habit.is_owned {
                habit.with_others >= 2 * OFTEN && habit.with_others == habit.commits
            } else {
                habit.with_others >= OFTEN
            };
            if is_habit && habit.others.len() > 1 {
                shared.push(piece);
            } else if is_habit
                && !habit.is_owned
                && !piece.ends_with('/')
                && let Some(teammate) = team
                    .iter_mut()
                    .find(|teammate| habit.others.contains(&teammate.name))
            {
                teammate.owns.push(piece);
            }
        }
        Ok(())
    }

    /// Counts, for each file or unowned top folder, whose files have changed together with it.
    fn habits<'a>(
        &self,
        project: &Project,
        policy: &Policy<'a>,
    ) -> BTreeMap<String, ChangeHistory<'a>> {
        let mut habits: BTreeMap<String, ChangeHistory> = BTreeMap::new();
        for files in self.informative_commits() {
            let held: Vec<_> = files
                .iter()
                .filter_map(|file| Some((file, holder(policy, file)?)))
                .collect();
            let present: BTreeSet<&Name> = held.iter().filter_map(|(_, owner)| *owner).collect();
            let pieces: BTreeMap<_, _> = held
                .iter()
                .filter_map(|(file, owner)| Some((piece_of(project, policy, file)?, *owner)))
                .collect();
            for (piece, owner) in pieces {
                let habit = habits.entry(piece).or_default();
                let mut others: Vec<&Name> = present
                    .iter()
                    .copied()
                    .filter(|name| Some(*name) != owner)
                    .collect();
                // Code changes with its tests wherever it is, and that is no reason to share either.
                let is_for_tests = |name: &Name| name.as_str() == "tests";
                if let Some(owner) = owner {
                    others.retain(|name| !is_for_tests(name) && !is_for_tests(owner));
                }
                habit.is_owned = owner.is_some();
                habit.commits += 1;
                habit.with_others += usize::from(!others.is_empty());
                habit.others.extend(others);
            }
        }
        habits
    }
}

/// How one file or folder has changed.
#[derive(Default)]
struct ChangeHistory<'a> {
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
    for teammate in team {
        let rights = Rights {
            owns: parse(&teammate.owns)?,
            ..Rights::default()
        };
        members.push((teammate.name.clone(), rights));
    }
    PlannedTeam::new(members, parse(shared)?, Case::Sensitive)
}
