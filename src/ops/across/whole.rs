//! Checks that what is to land or be pushed is the whole of a teammate's work.
//!
//! Each repository's plan sees only that repository. If `web` is after `api`, and they have worked
//! in different ones, no plan would miss `api`.

use crate::error::{Error, Result};
use crate::integrate::{Shipment, Survey};
use crate::names::Name;
use crate::problem::{Across, Merge};
use crate::store::{State, seat};
use crate::team::Repository;

/// Lists what one repository has against the teammates that land work in any. `selected` are those
/// that the merge is about.
pub fn objections(survey: &Survey, movers: &[&Name], selected: &[&Name]) -> Result<Vec<Error>> {
    let mut stops = Vec::new();
    for &name in movers {
        let Some(assessment) = survey.find(name) else {
            stops.push(Across::WorktreeLost { name, left: None }.into());
            continue;
        };
        let mut missed = survey.with_prerequisites(assessment)?;
        missed.retain(|other| !selected.contains(other));
        if !missed.is_empty() && !assessment.has_commits_to_land() {
            let selected = selected.to_vec();
            stops.push(
                Merge::SourceLeftOut {
                    name,
                    missed,
                    selected,
                    by_push: false,
                }
                .into(),
            );
        }
        if assessment.mate().ships_by_push() {
            stops.extend(assessment.status.unfinished().or(assessment.unknown()));
            // What it builds on must be merged too.
            let needed = survey
                .with_prerequisites(assessment)?
                .into_iter()
                .filter_map(|it| survey.find(it));
            for unmerged in needed.filter(|it| it.has_commits_to_land()) {
                let (name, is_pushed) =
                    (unmerged.name(), unmerged.shipment == Some(Shipment::Pushed));
                stops.push(Across::PartGoesByPush { name, is_pushed }.into());
            }
        }
    }
    Ok(stops)
}

/// Finds the teammates' worktrees that their repository no longer knows, as after a new clone.
/// What they hold may be work, so nothing else of the teammate may land or go.
pub fn orphans(repository: &Repository, names: &[Name]) -> Result<Vec<Error>> {
    let parts = repository.present_parts();
    if repository.set.is_none() {
        return Ok(Vec::new());
    }
    let states: Vec<State> = parts
        .iter()
        .map(|it| it.store.read().map_err(|error| it.explain(error)))
        .collect::<Result<_>>()?;
    let mut mates = Vec::from_iter(
        states
            .iter()
            .flat_map(|state| state.team(&repository.label)),
    );
    mates.retain(|mate| names.is_empty() || names.contains(&mate.name));
    mates.sort_by_key(|mate| &mate.name);
    mates.dedup_by_key(|mate| &mate.worktree.name);
    let mut found = Vec::new();
    for (part, state) in parts.iter().zip(&states) {
        for mate in mates.iter().filter(|mate| state.find(&mate.name).is_none()) {
            let place = mate
                .seat
                .as_ref()
                .zip(part.number)
                .map(|(it, number)| &it.layout.repos[number]);
            let path = place.map(|place| seat::below(mate.home(), place));
            if let Some(path) = path.filter(|it| it.join(".git").exists()) {
                let away = mate.out().join(path.file_name().unwrap_or_default());
                let left = Some([path.as_path(), &away]);
                found.push(
                    part.explain(
                        Across::WorktreeLost {
                            name: &mate.name,
                            left,
                        }
                        .into(),
                    ),
                );
            }
        }
    }
    Ok(found)
}
