//! Names new teammates after their task: "Fix the login redirect" makes `fix-login-redirect`.

use std::path::PathBuf;

use crate::agents;
use crate::error::Result;
use crate::names::Name;
use crate::store::{Lock, State};
use crate::system::disk;
use crate::team::{Effect, Repository, Team};

const FILLER: &str = "a an the to of in on for and or with from at by is are be it its that this
    please can you we i my our so when";
/// This folder of the store has a locked file for each name that a command is about to use.
const RESERVED: &str = "new-names";
const MOST_WORDS: usize = 3;
const LONGEST_WORD: usize = 14;

fn stem_of(task: &str) -> String {
    let lower = task.to_lowercase().replace('\'', "");
    let is_telling = |word: &&str| {
        (1..=LONGEST_WORD).contains(&word.len())
            && word.is_ascii()
            && !FILLER.split_whitespace().any(|filler| filler == *word)
    };
    let words = lower
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(is_telling);
    let stem = crate::text::join(words.take(MOST_WORDS), "-");
    if stem.is_empty() { "task".into() } else { stem }
}

/// New names, which no other command takes for as long as this value lives.
#[derive(Default)]
pub(super) struct Reservation {
    pub names: Vec<Name>,
    locks: Vec<(PathBuf, Lock)>,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        for (file, _) in &self.locks {
            let _ = disk::remove_all(file);
        }
    }
}

/// Reserves free names: one, or one with a number for each of the `rivals`.
pub(super) fn reserve(
    team: &Team,
    task: &str,
    rivals: Option<usize>,
    effect: Effect,
) -> Result<Reservation> {
    if effect == Effect::DryRun {
        let names = free_names(team, &team.first().store.read()?, task, rivals)?;
        return Ok(Reservation {
            names,
            locks: Vec::new(),
        });
    }
    let state = team.first().store.lock()?;
    let mut reservation = Reservation::default();
    for name in free_names(team, &state, task, rivals)? {
        let file = team.first().store.folder(RESERVED)?.join(name.as_str());
        reservation.locks.push((file.clone(), Lock::wait(&file)?));
        reservation.names.push(name);
    }
    Ok(reservation)
}

fn free_names(team: &Team, state: &State, task: &str, rivals: Option<usize>) -> Result<Vec<Name>> {
    let is_reserved = |name: &Name| {
        let file = team.first().store.path(RESERVED).join(name.as_str());
        file.exists() && Lock::try_existing(&file).is_none()
    };
    let file = team.first().team_file(state)?;
    let settings = crate::store::Settings::from(&file);
    let repositories = team.repositories()?;
    let root = crate::team_plan::root(team.first(), state)?;
    let has_branch = |repository: &Repository, name: &Name| {
        let tip = repository
            .git()
            .and_then(|repo| repo.tip(&settings.branch_of(name)));
        matches!(tip, Ok(Some(_)))
    };
    let is_free = |name: &Name| {
        let mut known = state
            .worktrees()
            .map(|worktree| &worktree.name)
            .chain(file.teammates.keys());
        !known.any(|other| other.clashes_with(name))
            && !is_reserved(name)
            && !root.join(name.as_str()).exists()
            && !repositories
                .iter()
                .any(|repository| has_branch(repository, name))
    };
    let with_stem = |stem: &Name| match rivals {
        Some(count) => (1..=count)
            .map(|number| Name::nearest(&format!("{stem}-{number}")))
            .collect(),
        None => vec![stem.clone()],
    };
    let stem = Name::first_free(&stem_of(task), |stem| with_stem(stem).iter().all(is_free));
    Ok(with_stem(&stem))
}

/// Finds the teammates that an earlier run has made for this very task.
pub(super) fn earlier_names(team: &Team, state: &State, task: &str, is_race: bool) -> Vec<Name> {
    let mut teammates: Vec<_> = state.team(&team.first().team_label(state)).collect();
    teammates.retain(|teammate| {
        teammate.is_rival == is_race
            && teammate.name.as_str().starts_with(&stem_of(task))
            && agents::activity(team.first(), teammate)
                .is_some_and(|activity| activity.task.as_deref() == Some(task))
    });
    teammates
        .iter()
        .map(|teammate| teammate.name.clone())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::stem_of;

    #[test]
    fn a_name_has_the_first_words_that_say_something() {
        assert_eq!(
            stem_of("Please fix the login's redirect, now"),
            "fix-logins-redirect"
        );
        assert_eq!(stem_of("--- ../$(x)"), "x");
        assert_eq!(stem_of("修正する"), "task");
    }
}
