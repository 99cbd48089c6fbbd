//! Finds out whether a command is for a team with several repositories, and which those are.
//!
//! The records of a team that is up outrank any file. Without them, the team file decides: the one
//! in this folder, or one further up that lists this checkout.

use std::path::{Path, PathBuf};

use super::Repository;
use crate::config::TeamFile;
use crate::error::{Error, Result};
use crate::git::Location;
use crate::limits;
use crate::names::{Label, Name};
use crate::paths::RepoPath;
use crate::paths::TEAM_FILE;
use crate::problem::RepositoriesProblem;
use crate::store::{RepoSet, Store};
use crate::system::disk;

/// This file in a home has its [`RepoSet`], for the commands that are run outside its worktrees.
pub const HOME_NOTE: &str = ".teamtree-home.json";

/// Whether a command may be about a team that has been cleaned up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CleanedUpTeams {
    Ignore,
    Include,
}

impl RepoSet {
    /// Describes the repositories that are listed for a folder. They need not exist.
    pub fn declared(folder: &Path, typed: &[String], label: &Label) -> Result<RepoSet> {
        if typed.len() > limits::REPOSITORIES {
            let (count, limit) = (typed.len(), limits::REPOSITORIES);
            let message = format!("{count} repositories are more than the limit of {limit}");
            return Err(Error::usage(message));
        }
        let resolve = |typed: &String| match (typed.trim().strip_prefix("~/"), std::env::home_dir())
        {
            (Some(rest), Some(home)) => disk::resolve_folders(&home.join(rest)),
            _ => disk::resolve_folders(&folder.join(typed.trim())),
        };
        let mut leads: Vec<PathBuf> = typed.iter().map(resolve).collect();
        if Location::at(folder).is_some() {
            leads.retain(|lead| lead != folder);
            leads.insert(0, folder.to_owned());
        }
        // A repository that is a link keeps the link's place.
        let resolved: Vec<PathBuf> = leads.iter().map(|lead| disk::resolve(lead)).collect();
        check_separate(folder, &resolved)?;
        let holds_all = |top: &&Path| leads.iter().all(|lead| lead.starts_with(top));
        let top = folder.ancestors().find(holds_all).unwrap_or(folder);
        let place = |path: &Path| RepoPath::below(top, path).unwrap_or_default();
        let layout = crate::store::Layout {
            team: label.clone().unwrap_or_else(|| usual_label(folder)),
            is_labelled: label
                .as_ref()
                .is_some_and(|label| *label != usual_label(folder)),
            folder: place(folder),
            repos: leads.iter().map(|lead| place(lead)).collect(),
        };
        Ok(RepoSet {
            top: top.into(),
            layout,
        })
    }

    /// Finds the set of the plain folder or home that holds `cwd`, below the checkout `around`.
    pub(super) fn outside_checkouts(
        cwd: &Path,
        around: Option<&Location>,
        label: &Label,
    ) -> Result<Option<RepoSet>> {
        let is_outside = |folder: &&Path| around.is_none_or(|checkout| checkout.top != *folder);
        let folders = cwd.ancestors().take_while(is_outside);
        // A home has a copy of the team file, which must not be taken for the lead's.
        for folder in folders.clone() {
            if let Some(set) = disk::read_json(&folder.join(HOME_NOTE))? {
                return Ok(Some(set));
            }
        }
        for folder in folders {
            let file = match TeamFile::read(&folder.join(TEAM_FILE)) {
                Ok(Some(file)) if !file.repos.is_empty() => file,
                Err(error) if around.is_none() => {
                    return recorded_near(folder, &[], label).map(Some).ok_or(error);
                }
                _ => continue,
            };
            let declared = RepoSet::declared(folder, &file.repos, label)?;
            let recorded = recorded_near(folder, &declared.leads(), label);
            return Ok(recorded.or(Some(declared)));
        }
        if around.is_some() {
            return Ok(None);
        }
        Ok(recorded_near(cwd, &[], label))
    }
}

/// Names a team after its folder, so that the team is never taken for a repository's own unlabelled team.
fn usual_label(folder: &Path) -> Name {
    Name::nearest(&folder.file_name().unwrap_or_default().to_string_lossy())
}

fn check_separate(folder: &Path, leads: &[PathBuf]) -> Result<()> {
    let checkouts: Vec<Option<Location>> = leads.iter().map(|lead| Location::at(lead)).collect();
    for (number, (one, checkout)) in leads.iter().zip(&checkouts).enumerate() {
        if folder.starts_with(one)
            && checkout
                .as_ref()
                .is_none_or(|checkout| checkout.top != folder)
        {
            return Err(RepositoriesProblem::RepositoriesOverlap { one, other: folder }.into());
        }
        for (other, earlier) in leads.iter().zip(&checkouts).take(number) {
            let is_inside = one.starts_with(other) && other != folder || other.starts_with(one);
            let pair = checkout.as_ref().zip(earlier.as_ref());
            let shares_git_dir = |(checkout, earlier): (&Location, &Location)| {
                checkout.common == earlier.common || checkout.is_submodule_of(earlier)
            };
            if is_inside || pair.is_some_and(shares_git_dir) {
                return Err(RepositoriesProblem::RepositoriesOverlap { one, other }.into());
            }
        }
    }
    Ok(())
}

/// Looks for a folder's team in the records of these checkouts, and of those directly in it.
///
/// A team that is up comes first. One that has been cleaned up counts only if `leads` is empty.
fn recorded_near(folder: &Path, leads: &[PathBuf], label: &Label) -> Option<RepoSet> {
    // The folder may have been renamed since it gave the team its label.
    let is_wanted = |set: &RepoSet| {
        let has_label = label
            .as_ref()
            .map_or(!set.layout.is_labelled, |label| *label == set.layout.team);
        has_label && set.folder() == folder
    };
    let children = disk::children(folder).unwrap_or_default();
    let checkouts = leads
        .iter()
        .chain(&children)
        .filter_map(|path| Location::at(&disk::resolve(path)));
    let mut cleaned_up = None;
    for state in checkouts.filter_map(|checkout| Store::at(&checkout.common).read().ok()) {
        if let Some(set) = state
            .teammates()
            .filter_map(|teammate| teammate.set())
            .find(is_wanted)
        {
            return Some(set);
        }
        cleaned_up = cleaned_up.or(state
            .operations
            .into_iter()
            .filter_map(|operation| operation.set)
            .rfind(is_wanted));
    }
    if leads.is_empty() { cleaned_up } else { None }
}

impl Repository {
    /// Finds the repositories of the team that a command means here, if that has several.
    pub(super) fn find_set(
        &self,
        names: &[Name],
        cleaned_up: CleanedUpTeams,
    ) -> Result<Option<RepoSet>> {
        // Each command reports a state that cannot be read, or mends it.
        let Ok(Ok(state)) = &self.store.load() else {
            return Ok(None);
        };
        let mut named = names.iter().filter_map(|name| state.find(name)).peekable();
        if self.set.is_some() || named.peek().is_some() {
            return Ok(named.find_map(|teammate| teammate.set()));
        }
        let team = self.team_label(state);
        if let Some(teammate) = state.team(&team).next() {
            return Ok(teammate.set());
        }
        let lead = &self.lead(state)?.top;
        let last = state
            .operations
            .iter()
            .rfind(|operation| team.is_none() || operation.team == team);
        if cleaned_up == CleanedUpTeams::Include
            && let Some(last) = last
        {
            return Ok(last.set.clone());
        }
        let is_meant = |set: &RepoSet| team.is_none() && set.leads().contains(lead);
        let recorded = state
            .teammates()
            .filter_map(|teammate| teammate.set())
            .filter(is_meant);
        let recorded = recorded.min_by_key(|set| set.folder() != *lead);
        let read = |folder: &Path| TeamFile::read(&folder.join(TEAM_FILE)).ok().flatten();
        let own_file = read(lead).unwrap_or_default();
        if recorded
            .as_ref()
            .is_some_and(|set| names.is_empty() || set.folder() == *lead)
        {
            return Ok(recorded);
        }
        if !own_file.repos.is_empty() {
            return RepoSet::declared(lead, &own_file.repos, &team).map(Some);
        }
        // A repository's own teammates, and those that only the command line has, stay in it.
        if !own_file.teammates.is_empty() && names.is_empty() {
            return Ok(None);
        }
        for folder in lead.ancestors().skip(1) {
            if let Some(file) = read(folder).filter(|file| !file.repos.is_empty())
                && names.iter().all(|name| {
                    file.teammates.contains_key(name) && !own_file.teammates.contains_key(name)
                })
            {
                return Ok(RepoSet::declared(folder, &file.repos, &team)
                    .ok()
                    .filter(is_meant));
            }
        }
        Ok(None)
    }
}
