//! Runs a use case in each of a team's repositories, and makes one report of theirs.
//!
//! ```text
//! teamtree sync api  -->  sync in backend   -->  api  merged backend: main, kit: master
//!                         sync in kit
//! ```
//!
//! With one repository, the use case simply runs.

mod join;
mod reports;
pub mod whole;

use std::path::PathBuf;

pub use self::join::{InRepo, Join, Place};
use super::Outcome;
use crate::error::{Code, Error, Kind, Result};
use crate::names::Name;
use crate::problem::Across;
use crate::team::{Repository, meeting};

/// A repository, with those of the named teammates that it has.
pub type Concerned<'a> = (&'a Repository, Vec<Name>);

/// Lists the parts that a command with these names is about. No names mean the whole team.
///
/// A teammate is in all of them, unless making or removing it was cut short.
pub fn concerned<'a>(parts: &'a [Repository], names: &[Name]) -> Result<Vec<Concerned<'a>>> {
    let Some(set) = parts[0].set.as_ref().filter(|_| !names.is_empty()) else {
        return Ok(parts.iter().map(|part| (part, names.to_vec())).collect());
    };
    let (team, mut all) = (&set.layout.team, Vec::new());
    for part in parts {
        let state = part.store.read().map_err(|it| part.explain(it))?;
        let mut present = Vec::new();
        for mate in names.iter().filter_map(|name| state.find(name)) {
            if mate.set().as_ref() != Some(set) {
                return Err(Across::NotInThisTeam {
                    name: &mate.name,
                    team,
                }
                .into());
            }
            present.push(mate.name.clone());
        }
        all.push((part, present));
    }
    // The first part says what is wrong with a name that none has.
    let unknown = names
        .iter()
        .filter(|name| all.iter().all(|it| !it.1.contains(name)));
    let unknown = Vec::from_iter(unknown.cloned());
    all[0].1.extend(unknown);
    all.retain(|(_, names)| !names.is_empty());
    Ok(all)
}

/// Runs a use case in the repositories one after the other.
pub fn each<T: Join>(
    repository: &Repository,
    names: &[Name],
    run: impl Fn(&Repository, &[Name]) -> Result<Outcome<T>>,
) -> Result<Outcome<T>> {
    let concerned = concerned(repository.parts()?, names)?;
    join(
        concerned
            .iter()
            .map(|(part, names)| (*part, run(part, names))),
    )
}

/// Runs a use case in each repository that has any of the paths, with those. No paths mean all.
pub fn each_with_paths<T: Join>(
    repository: &Repository,
    names: &[Name],
    paths: &[PathBuf],
    run: impl Fn(&Repository, &[PathBuf]) -> Result<T>,
) -> Result<T> {
    let holders: Vec<_> = paths
        .iter()
        .map(|it| repository.part_with(it))
        .collect::<Result<_>>()?;
    let run_in = |part: &Repository| {
        let own = paths
            .iter()
            .zip(&holders)
            .filter(|it| it.1.number == part.number);
        let own = Vec::from_iter(own.map(|it| it.0.clone()));
        (paths.is_empty() || !own.is_empty()).then(|| run(part, &own))
    };
    let concerned = concerned(repository.parts()?, names)?;
    join_all(
        concerned
            .iter()
            .filter_map(|it| Some((it.0, run_in(it.0)?))),
    )
}

/// Makes one outcome of those of several repositories. It fails only if each of them has.
pub fn join<'a, T: Join>(
    results: impl IntoIterator<Item = (&'a Repository, Result<Outcome<T>>)>,
) -> Result<Outcome<T>> {
    let (mut whole, mut errors): (Option<T>, _) = (None, Vec::new());
    for (part, result) in results {
        let Outcome { mut report, error } = match result {
            Ok(outcome) => outcome,
            Err(error) => {
                errors.push((part, error));
                continue;
            }
        };
        errors.extend(error.map(|error| (part, error)));
        Place::of(part).iter().for_each(|place| report.place(place));
        match &mut whole {
            Some(whole) => whole.absorb(report),
            None => whole = Some(report),
        }
    }
    let errors = explain(errors);
    match whole {
        Some(report) => Ok(Outcome::new(report, errors)),
        None => Err(Error::combine(errors).unwrap_or_else(|| Across::CalledOff.into())),
    }
}

/// Does the same for reports that hold only if none has failed.
pub fn join_all<'a, T: Join>(
    results: impl IntoIterator<Item = (&'a Repository, Result<T>)>,
) -> Result<T> {
    let outcomes = results
        .into_iter()
        .map(|(part, it)| (part, it.map(Outcome::from)));
    let Outcome { report, error } = join(outcomes)?;
    Error::all_clear(error).map(|()| report)
}

/// Names the repositories in their errors, and tells an error that several have only once.
pub fn explain<'a>(errors: impl IntoIterator<Item = (&'a Repository, Error)>) -> Vec<Error> {
    let mut groups: Vec<(Error, Vec<&Repository>)> = Vec::new();
    for (part, error) in errors
        .into_iter()
        .filter(|it| !meeting::is_called_off(&it.1))
    {
        let is_same = |known: &Error| part.set.is_some() && *known == error;
        match groups.iter_mut().find(|(known, _)| is_same(known)) {
            Some((_, parts)) => parts.push(part),
            None => groups.push((error, vec![part])),
        }
    }
    let explain = |(error, parts): (Error, Vec<&Repository>)| {
        let Some(set) = &parts[0].set else {
            return error;
        };
        let numbers = Vec::from_iter(parts.iter().filter_map(|part| part.number));
        let is_general = numbers.len() == set.layout.repos.len() && error.code() == Code::Usage;
        let hints = Vec::from_iter(
            parts
                .iter()
                .flat_map(|part| part.explain(error.clone()).remedies()),
        );
        let error = error.without_hints().hints(hints);
        if is_general || error.is(Kind::UnknownTeammate) || error.is(Kind::FolderTaskFailed) {
            return error;
        }
        set.layout.with_names(&numbers, error)
    };
    groups.into_iter().map(explain).collect()
}
