//! `push` for a team with several repositories: a pull request in each one that has work.
//!
//! A dry run in all of them comes first, and then `verify` on each teammate's work in all of them
//! together. A teammate that is refused in one repository is pushed in none.

use super::{Report, Request, push_here};
use crate::error::{Error, Result};
use crate::integrate::{Shipment, Survey, Uncommitted, Verify};
use crate::names::Name;
use crate::ops::commit;
use crate::ops::merge::{self, select_writers};
use crate::ops::{Outcome, across, try_out};
use crate::problem::{Merge, Shipping};
use crate::safety::joint;
use crate::store::State;
use crate::system::processes::Callers;
use crate::team::{Effect, Repository};

pub(super) fn push(
    repository: &Repository,
    request: &Request,
    effect: Effect,
) -> Result<Outcome<Report>> {
    let _turn = joint::take_turn(repository, effect)?;
    let (mut sides, mut committed) = (Vec::new(), Vec::new());
    Error::all_clear(across::whole::orphans(repository, &request.names)?)?;
    let concerned = across::concerned(repository.parts()?, &request.names)?;
    for (part, names) in &concerned {
        let state = part.store.read()?;
        let mates = select_writers(part, &state, names)?;
        if effect == Effect::Apply {
            let done = commit::commit_all(part, &state, &mates, &request.merge, effect);
            committed.extend(
                done.map_err(|it| part.explain(it))?
                    .into_iter()
                    .map(|it| (part.number, it)),
            );
        }
        if mates.iter().any(|mate| mate.ships_by_push()) {
            sides.push((*part, names.clone()));
        }
    }
    // The first repository says so if no target is a remote's.
    sides.extend(concerned.first().cloned().filter(|_| sides.is_empty()));
    let in_part = |part, names: &[Name], effect_here| {
        let mut merge = merge::Options {
            verify: Verify::Skip,
            ..request.merge.clone()
        };
        if effect == Effect::Apply {
            merge.uncommitted = Uncommitted::Stops;
        }
        let (names, together) = (names.to_vec(), request.together.clone());
        push_here(
            part,
            &Request {
                names,
                together,
                again: request.again,
                merge,
            },
            effect_here,
        )
    };
    let foreseen = Vec::from_iter(
        sides
            .iter()
            .map(|(part, names)| (*part, in_part(part, names, Effect::DryRun))),
    );
    if effect == Effect::DryRun {
        return across::join(foreseen);
    }
    let failures = foreseen
        .iter()
        .filter_map(|(part, it)| Some((*part, it.as_ref().err()?.clone())));
    Error::all_clear(across::explain(failures))?;
    let foreseen = Vec::from_iter(
        foreseen
            .into_iter()
            .filter_map(|(part, it)| Some((part, it.ok()?))),
    );

    let entries = foreseen.iter().flat_map(|it| &it.1.report.teammates);
    let mut held = Vec::from_iter(
        entries
            .filter(|it| it.is_refused)
            .map(|it| it.identity.name.clone()),
    );
    let branches = foreseen.iter().flat_map(|it| &it.1.report.branches);
    let new = branches
        .filter(|it| it.to.is_none() || it.to != it.from)
        .flat_map(|it| &it.teammates);
    let state = repository.store.read()?;
    let new = state.in_order(&Vec::from_iter(new.filter_map(|name| state.find(name))))?;
    let new = Vec::from_iter(new.iter().map(|mate| mate.name.clone()));
    let mut errors = Vec::new();
    let size = if request.together.is_some() {
        new.len().max(1)
    } else {
        1
    };
    for names in new.chunks(size) {
        if names.iter().any(|name| held.contains(name)) {
            held.extend_from_slice(names);
        } else if let Err(refusal) = check_sources(&sides, names, &new, &held) {
            errors.push(refusal);
            held.extend_from_slice(names);
        } else if request.merge.verify == Verify::Run
            && let Err(failure) = verify(repository, &state, names)
        {
            crate::system::interrupt::check()?;
            errors.push(failure);
            held.extend_from_slice(names);
        }
    }

    let mut outcomes = Vec::new();
    for (
        part,
        Outcome {
            mut report,
            mut error,
        },
    ) in foreseen
    {
        let entries = report.teammates.iter().filter(|it| !it.closed);
        let mut names = Vec::from_iter(entries.map(|it| it.identity.name.clone()));
        names.retain(|name| !held.contains(name));
        report.branches.clear();
        if !names.is_empty() {
            let (branches, failure) = match in_part(part, &names, Effect::Apply) {
                Ok(outcome) => (outcome.report.branches, outcome.error),
                Err(failure) => (Vec::new(), Some(failure)),
            };
            report.branches = branches;
            error = Error::combine(error.into_iter().chain(failure));
        }
        report.dry_run = false;
        for entry in &mut report.teammates {
            let own = committed
                .iter()
                .filter(|(number, it)| *number == part.number && it.0 == entry.identity.name);
            entry.committed = own.flat_map(|(_, it)| it.1.clone()).collect();
        }
        outcomes.push((part, Ok(Outcome { report, error })));
    }
    let Outcome { report, error } = across::join(outcomes)?;
    Ok(Outcome::new(report, error.into_iter().chain(errors)))
}

/// Refuses teammates that build on work which, in any repository, is neither pushed nor about to be.
fn check_sources(
    sides: &[across::Concerned],
    names: &[Name],
    new: &[Name],
    held: &[Name],
) -> Result<()> {
    for (part, _) in sides {
        let state = part.store.read()?;
        let mates = Vec::from_iter(names.iter().filter_map(|name| state.find(name)));
        let survey = Survey::around(part, &state, &mates, Callers::Count)?;
        for assessment in survey.select(&mates) {
            let name = assessment.name();
            let mut missed = survey.with_prerequisites(assessment)?;
            missed.retain(|it| {
                let is_unpushed = survey
                    .find(it)
                    .is_some_and(|it| it.shipment == Some(Shipment::Unpushed));
                *it != name && is_unpushed && (held.contains(it) || !new.contains(it))
            });
            let problem: Error = match missed.iter().find(|it| held.contains(it)) {
                Some(below) => Shipping::HeldUp { name, below }.into(),
                None if missed.is_empty() => continue,
                None => Merge::SourceLeftOut {
                    name,
                    missed,
                    selected: new.iter().collect(),
                    by_push: true,
                }
                .into(),
            };
            return Err(part.explain(problem));
        }
    }
    Ok(())
}

fn verify(repository: &Repository, state: &State, names: &[Name]) -> Result<()> {
    let mates = state.select(names, &None)?;
    if mates
        .iter()
        .all(|mate| state.settings(mate).verify.is_none())
    {
        return Ok(());
    }
    let request = try_out::Request::of(mates.into_iter());
    Error::all_clear(try_out::try_out(repository, &request, Effect::Apply)?.error)
}
