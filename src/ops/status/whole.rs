//! Puts the status of a team's repositories together, so that each teammate has one row.

use rayon::prelude::*;

use super::{Condition, Entry, Forecast, Report, forecast, status_here};
use crate::agents::AgentState;
use crate::error::{Error, Kind, Result};
use crate::integrate::Survey;
use crate::integrate::decision::Action;
use crate::ops::across::{self, Join, Place};
use crate::problem::Across;
use crate::safety::joint;
use crate::store::OfferState;
use crate::team::Repository;

/// Also returns what `more` makes of the same look at the teammates, for each repository.
pub(super) fn status_and<T: Send>(
    repository: &Repository,
    more: impl Fn(&Repository, &Survey) -> T + Sync,
) -> Result<(Report, Vec<T>)> {
    let look = |part| status_here(part, |survey| more(part, survey)).map_err(|it| part.explain(it));
    let parts = repository.present_parts();
    let looks: Vec<_> = parts.par_iter().map(look).collect::<Result<_>>()?;
    let (mut reports, extras): (Vec<Report>, Vec<T>) = looks.into_iter().unzip();
    let mut whole = None;
    if repository.set.is_some() {
        let is_stopped = whole
            .insert(forecast_of_all(repository, &mut reports)?)
            .is_stopped;
        let entries = reports.iter_mut().flat_map(|it| &mut it.teammates);
        for mate in entries.filter(|it| is_stopped && it.action == Action::Merge) {
            mate.action = Action::Keep;
            if !mate.outlook.is_trouble {
                mate.outlook.words = "waits for the team".into();
            }
        }
    }
    let mut report = across::join_all(parts.iter().zip(reports.into_iter().map(Ok)))?;
    if let Some(whole) = whole.filter(|it| !report.teammates.is_empty() || it.exit > 1) {
        report.forecasts = vec![whole];
        report.other_worktrees.clear();
    }
    let needs_you = |mate: &Entry| {
        mate.agent
            .as_ref()
            .is_some_and(|it| it.state == AgentState::NeedsYou)
    };
    report.teammates.sort_by_key(|mate| !needs_you(mate));
    Ok((report, extras))
}

/// Takes the forecasts out of the repositories' reports, and makes one of them.
fn forecast_of_all(repository: &Repository, reports: &mut [Report]) -> Result<Forecast> {
    let mut problems = Vec::from_iter(repository.parts().err());
    problems.extend(across::whole::orphans(repository, &[])?);
    let mut is_stopped = !problems.is_empty();
    problems.extend(joint::half_landed(repository)?);
    let (mut own, mut regenerate, mut failed_verifies) = (Vec::new(), Vec::new(), Vec::new());
    let entries = || reports.iter().flat_map(|report| &report.teammates);
    let is_in_review = entries()
        .flat_map(|it| &it.pull_requests)
        .any(|it| it.state == OfferState::Open);
    let landing = entries().filter(|it| it.action == Action::Merge);
    let landing = Vec::from_iter(landing.map(|it| it.identity.name.clone()));
    for (part, report) in repository.present_parts().iter().zip(reports) {
        for mate in &mut report.teammates {
            let name = &mate.identity.name;
            if landing.contains(name) && mate.remote.is_some() && mate.state == Condition::Committed
            {
                let is_pushed = mate.remote == Some(crate::integrate::Shipment::Pushed);
                own.push((
                    part,
                    Error::from(Across::PartGoesByPush { name, is_pushed }),
                ));
                is_stopped = true;
            }
            // A failure of `verify` is the whole team's.
            if mate.outlook.is_trouble && !mate.outlook.is_failed_verify {
                Place::of(part)
                    .iter()
                    .for_each(|at| mate.outlook.words.place(at));
            }
        }
        for mut forecast in report.forecasts.drain(..) {
            Place::of(part)
                .iter()
                .for_each(|at| forecast.regenerate.place(at));
            is_stopped |= forecast.is_stopped;
            let is_teams = |problem: &mut Error| problem.is(Kind::VerifyFailed);
            problems.extend(forecast.problems.extract_if(.., is_teams));
            own.extend(forecast.problems.into_iter().map(|problem| (part, problem)));
            regenerate.extend(forecast.regenerate);
            failed_verifies.extend(forecast.failed_verifies);
        }
    }
    problems.extend(across::explain(own));
    Ok(Forecast {
        regenerate,
        failed_verifies,
        is_stopped,
        ..forecast(&repository.label, problems, is_in_review)
    })
}
