//! Judges rival attempts at one task, by `verify` and by their size.

use schemars::JsonSchema;
use serde::Serialize;

use super::across::{self, Join};
use super::diff::Stat;
use super::{commit, try_out};
use crate::agents::{Activity, AgentRecord};
use crate::error::{Error, Result};
use crate::integrate::{Survey, verify};
use crate::names::Name;
use crate::ownership::Mode;
use crate::store::Teammate;
use crate::system::interrupt;
use crate::system::processes::Callers;
use crate::team::{Effect, Repository};

/// How one attempt has turned out.
#[derive(Serialize, JsonSchema)]
pub struct Rival {
    pub name: Name,
    /// Whether its agent has finished the task. No other can win.
    pub is_done: bool,
    /// This is null if there is no `verify`, or no finished change to run it on.
    pub passed: Option<bool>,
    /// Why it has not passed.
    pub error: Option<Error>,
    pub diffstat: Stat,
    pub seconds: u64,
    pub cost: Option<f64>,
}

/// Judges the rivals among some agents that have all stopped. The best comes first.
pub(super) fn judge(repository: &Repository, agents: &[(&Name, &Activity)]) -> Result<Vec<Rival>> {
    let state = repository.store.read()?;
    let mut rivals = Vec::new();
    for (name, activity) in agents {
        let Some(mate) = state.find(name).filter(|mate| mate.is_rival) else {
            continue;
        };
        let is_done = activity.failure.is_none() || activity.has_said_done;
        let mut error = None;
        if is_done {
            error = commit::commit_leftovers(repository, &[mate]).err();
        }
        let mut diffstat = Stat::default();
        let measure = |repository: &Repository, state: &_, mate: &_| {
            let survey = Survey::of(repository, state, &[mate], Callers::OnlyTheWork)?;
            Stat::of(&survey, survey.get(mate)?)
        };
        for part in repository.ask_each(&state, mate, measure)? {
            diffstat.absorb(part);
        }
        let mut rival = Rival {
            name: mate.name.clone(),
            passed: None,
            is_done,
            error,
            diffstat,
            seconds: activity.seconds,
            cost: activity.account.cost,
        };
        let has_verify = state.settings(mate).verify.is_some();
        if has_verify && is_done && rival.error.is_none() && rival.diffstat.files > 0 {
            rival.error = verify(repository, mate).err();
            interrupt::check()?;
            rival.passed = Some(rival.error.is_none());
        }
        rivals.push(rival);
    }
    rivals.sort_by_key(|rival| {
        let size = &rival.diffstat;
        (
            rival.passed != Some(true),
            !rival.is_done,
            size.files == 0,
            size.weight(),
            size.files,
        )
    });
    Ok(rivals)
}

fn verify(repository: &Repository, mate: &Teammate) -> Result<()> {
    let request = try_out::Request::of([mate].into_iter());
    let Some(mut error) = try_out::try_out(repository, &request, Effect::Apply)?.error else {
        return Ok(());
    };
    let failures = repository.store.read()?.failed_verifies;
    if let Some(failure) = failures
        .iter()
        .rfind(|it| it.tips.iter().any(|it| it.0 == mate.name))
    {
        error = verify::with_output(error, &failure.output);
    }
    Err(error)
}

/// Tells whether these teammates are rivals of which none has been picked, and none has landed.
pub(super) fn is_open(repository: &Repository, names: &[Name]) -> Result<bool> {
    let state = repository.store.read()?;
    let mates = state.select(names, &None)?;
    if !mates.iter().all(|mate| mate.is_rival) {
        return Ok(false);
    }
    let first = mates[0];
    let rivals = AgentRecord::read(&repository.admin(first)?)?.rivals;
    for part in repository.parts()? {
        let state = part.store.read()?;
        let mut all = rivals.iter().chain(names);
        if let Some(landed) = all.find(|name| state.has_landed_since(name, first.created)) {
            pick(repository, names, landed)?;
            return Ok(false);
        }
    }
    Ok(mates.iter().all(|mate| mate.rights.mode != Mode::Write))
}

/// Makes the winner a teammate like any other. The rest are scratch, and so never land.
pub(super) fn pick(repository: &Repository, names: &[Name], winner: &Name) -> Result<()> {
    for (part, names) in across::concerned(repository.parts()?, names)? {
        part.store.update(|state| {
            for name in &names {
                state.get_mut(name)?.rights.mode = if name == winner {
                    Mode::Write
                } else {
                    Mode::Scratch
                };
            }
            Ok(())
        })?;
    }
    Ok(())
}
