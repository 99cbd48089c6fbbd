//! The steps of `start --land` that look at the work or ship it. Each returns what it has found.

use super::Report;
use super::decide::Work;
use crate::command;
use crate::error::{Code, Error, Kind, Result};
use crate::hint::Hint;
use crate::integrate::decision::Finish;
use crate::integrate::{Plan, Survey, Uncommitted, Verify, verify};
use crate::names::Name;
use crate::ops::{across, cleanup, commit, merge, push, race, try_out};
use crate::ownership::Mode;
use crate::problem::Agents;
use crate::store::{State, Teammate};
use crate::system::interrupt;
use crate::system::processes::Callers;
use crate::team::{Effect, Repository};

/// What a landing would meet, in all of the team's repositories.
#[derive(Default)]
pub struct Forecast {
    stops: Vec<Error>,
    by_push: bool,
    /// The last teammate whose work has files made again.
    regenerating: Option<Name>,
}

impl Forecast {
    /// Commits what the agents have left, and plans the landing.
    pub fn make(repository: &Repository, names: &[Name]) -> Result<Forecast> {
        let mut all = Forecast::default();
        let state = repository.store.read()?;
        if let Err(refusal) = commit::commit_leftovers(repository, &writers_among(&state, names)?) {
            all.stops.push(refusal);
            return Ok(all);
        }
        let mut stops = Vec::new();
        for (part, names) in across::concerned(repository.parts()?, names)? {
            let state = part.store.read()?;
            let writers = writers_among(&state, &names)?;
            let survey = Survey::around(part, &state, &writers, Callers::Count)?;
            let plan = Plan::make(part, &survey, &writers, Uncommitted::Stops)?;
            stops.extend(plan.stops.into_iter().map(|stop| (part, stop)));
            all.by_push |= writers.iter().any(|mate| mate.ships_by_push())
                && (part.set.is_none() || !plan.routes.is_empty());
            let mut steps = plan.routes.iter().flat_map(|route| &route.steps);
            if let Some(step) = steps.rfind(|step| !step.regenerate.is_empty()) {
                all.regenerating = Some(step.mate.name.clone());
            }
        }
        all.stops = across::explain(stops);
        Ok(all)
    }

    pub fn verdict(&self) -> Work {
        Error::combine(self.stops.clone()).map_or(Work::Clear, Work::Blocked)
    }
}

fn writers_among<'a>(state: &'a State, names: &[Name]) -> Result<Vec<&'a Teammate>> {
    let mut writers = state.select(names, &None)?;
    writers.retain(|mate| mate.rights.mode == Mode::Write);
    Ok(writers)
}

/// Tells which of the judged rivals has won, or why none has.
pub fn verdict_on_rivals(repository: &Repository, rivals: &[race::Rival]) -> Result<Work> {
    if let Some(best) = rivals.iter().find(|rival| rival.passed == Some(true)) {
        return Ok(Work::Winner(best.name.clone()));
    }
    let fault = |rival: &race::Rival| Some(rival.error.clone()?.of_teammate(&rival.name));
    let Some(faults) = Error::combine(rivals.iter().filter_map(fault)) else {
        let has_work = rivals
            .iter()
            .any(|rival| rival.is_done && rival.diffstat.files > 0);
        let problem = if has_work {
            Agents::RaceWithoutVerify
        } else {
            Agents::NoRivalHasWork
        };
        return Ok(Work::Blocked(problem.into()));
    };
    // If `verify` cannot even run on the target alone, no rival can mend that.
    if let Some(failed) = rivals.iter().find(|rival| rival.passed == Some(false))
        && faults.is(Kind::VerifyFailed)
    {
        let state = repository.store.read()?;
        if let Some(Work::Blocked(error)) = blame(repository, &[state.get(&failed.name)?])?
            && error
                .problems()
                .iter()
                .all(|problem| problem.teammates.is_empty())
        {
            return Ok(Work::Blocked(error));
        }
    }
    Ok(Work::Blocked(faults))
}

/// Lands or pushes the work. If that is refused, it finds whose work is the cause.
pub fn ship(
    repository: &Repository,
    names: &[Name],
    forecast: &Forecast,
    verify: Verify,
    report: &mut Report,
) -> Result<Work> {
    let state = repository.store.read()?;
    let writers = writers_among(&state, names)?;
    let outcome = if forecast.by_push {
        push_all(repository, &state, names, &writers, verify, report)
    } else {
        clean_up(repository, names, verify, report)
    };
    let Err(stop) = outcome else {
        return Ok(Work::Shipped);
    };
    interrupt::check()?;
    if stop.code() == Code::VerifyFailed {
        return Ok(blame(repository, &writers)?.unwrap_or(Work::Blocked(stop)));
    }
    let about_lock_files = [
        Kind::RegenerateFailed,
        Kind::NotRegenerated,
        Kind::VersionLost,
    ];
    Ok(Work::Blocked(match &forecast.regenerating {
        Some(name) if about_lock_files.iter().any(|kind| stop.has(*kind)) => stop.of_teammate(name),
        // Some of the work may have landed by now, so nobody is sent back for what is left.
        _ => stop.edit(|problem| problem.teammates.clear()),
    }))
}

pub fn clean_up(
    repository: &Repository,
    names: &[Name],
    verify: Verify,
    report: &mut Report,
) -> Result<()> {
    let request = cleanup::Request {
        merge: merge::Options {
            verify,
            ..merge::Options::default()
        },
        finish: Finish::Merge,
        is_all_or_none: true,
        ..cleanup::Request::without_merging(names.to_vec(), Callers::Count)
    };
    let outcome = cleanup::cleanup(repository, &request, Effect::Apply)?;
    report.untested |= outcome
        .report
        .landed
        .iter()
        .any(merge::Landing::is_untested);
    report.cleanup = Some(outcome.report);
    Error::all_clear(outcome.error)
}

/// Pushes the writers once they pass together, and removes the rivals that have lost.
fn push_all(
    repository: &Repository,
    state: &State,
    names: &[Name],
    writers: &[&Teammate],
    verify: Verify,
    report: &mut Report,
) -> Result<()> {
    let together = try_out::Request::of(writers.iter().copied());
    let is_tested = verify.will_run(state, writers);
    if writers.len() > 1 && is_tested {
        Error::all_clear(try_out::try_out(repository, &together, Effect::Apply)?.error)?;
    }
    let request = push::Request {
        names: together.names,
        together: None,
        again: false,
        merge: merge::Options {
            verify,
            ..merge::Options::default()
        },
    };
    let outcome = push::push(repository, &request, Effect::Apply)?;
    report.untested = !is_tested && !outcome.report.branches.is_empty();
    report.push = Some(outcome.report);
    Error::all_clear(outcome.error)?;

    let mut losers = state.select(names, &None)?;
    losers.retain(|mate| mate.is_rival && mate.rights.mode != Mode::Write);
    let losers: Vec<Name> = losers.iter().map(|mate| mate.name.clone()).collect();
    if losers.is_empty() {
        return Ok(());
    }
    clean_up(repository, &losers, verify, report)
}

/// Finds whose work fails `verify`. There is no answer if it passes this time.
fn blame(repository: &Repository, writers: &[&Teammate]) -> Result<Option<Work>> {
    let request = try_out::Request {
        blame: true,
        ..try_out::Request::of(writers.iter().copied())
    };
    let outcome = try_out::try_out(repository, &request, Effect::Apply)?;
    let (Some(found), Some(verdict)) = (outcome.report.blame, outcome.error) else {
        return Ok(None);
    };
    let verdict = verify::with_output(verdict, &found.output);
    let fault = |name: &Name| {
        let others = found.teammates.iter().filter(|other| *other != name);
        let hints = others.map(|other| {
            let sync = command!["teamtree", "sync", name, "--with", other];
            Hint::run(format!("To get the work of {other}"), sync)
        });
        verdict
            .clone()
            .without_hints()
            .hints(hints)
            .of_teammate(name)
    };
    let state = repository.store.read()?;
    let settings = state.settings(writers[0]);
    Ok(Some(
        match Error::combine(found.suspects.iter().map(fault)) {
            Some(faults) => Work::Blocked(faults),
            // The guess may be wrong, and then no agent could mend anything.
            None if let Some(script) = &settings.verify
                && settings.is_guessed =>
            {
                let verb = if writers[0].ships_by_push() {
                    "push"
                } else {
                    "land"
                };
                let names = writers.iter().map(|mate| &mate.name);
                let land = command!["teamtree", verb].args(names).arg("--no-verify");
                Work::Blocked(
                    Agents::GuessedTestsFail {
                        script,
                        cause: verdict,
                        land,
                    }
                    .into(),
                )
            }
            None if found.cannot_run => Work::Blocked(verdict),
            None => Work::TargetFails(verdict),
        },
    ))
}
