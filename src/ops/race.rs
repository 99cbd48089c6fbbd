//! Judges rival attempts at one task, by `verify` and by their size.

use schemars::JsonSchema;
use serde::Serialize;

use super::across::Join;
use super::diff::Stat;
use super::start::land::{commit_leftovers, with_output};
use super::{try_out, wait};
use crate::error::{Error, Result};
use crate::integrate::Survey;
use crate::names::Name;
use crate::store::Teammate;
use crate::system::interrupt;
use crate::system::processes::Callers;
use crate::workspace::{Effect, Workspace};

/// How one attempt has turned out.
#[derive(Serialize, JsonSchema)]
pub struct Rival {
    pub name: Name,
    /// This is null if there is no `verify`, or no finished change to run it on.
    pub passed: Option<bool>,
    /// Why it has not passed.
    pub error: Option<Error>,
    pub diffstat: Stat,
    pub seconds: u64,
    pub cost: Option<f64>,
}

/// Judges the rivals among some agents that have all stopped. The best comes first.
pub(super) fn judge(ws: &Workspace, entries: &[wait::Entry]) -> Result<Vec<Rival>> {
    let state = ws.store.read()?;
    let mut rivals = Vec::new();
    for entry in entries {
        let mate = state.find(&entry.identity.name).filter(|it| it.is_rival);
        let Some((mate, activity)) = mate.zip(entry.activity.as_ref()) else {
            continue;
        };
        if activity.failure.is_none() {
            commit_leftovers(ws, &[mate])?;
        }
        let mut diffstat = Stat::default();
        let measure = |ws: &Workspace, state: &_, mate: &_| {
            let survey = Survey::of(ws, state, &[mate], Callers::Count)?;
            Stat::of(&survey, survey.get(mate)?)
        };
        for part in ws.ask_each(&state, mate, measure)? {
            diffstat.absorb(part);
        }
        let mut rival = Rival {
            name: mate.name.clone(),
            passed: None,
            error: None,
            diffstat,
            seconds: activity.seconds,
            cost: activity.summary.cost,
        };
        let has_verify = state.settings(mate).verify.is_some();
        if has_verify && activity.failure.is_none() && rival.diffstat.files > 0 {
            rival.error = verify(ws, mate).err();
            interrupt::check()?;
            rival.passed = Some(rival.error.is_none());
        }
        rivals.push(rival);
    }
    rivals.sort_by_key(|it| {
        let size = &it.diffstat;
        (
            it.passed != Some(true),
            size.files == 0,
            size.weight(),
            size.files,
        )
    });
    Ok(rivals)
}

fn verify(ws: &Workspace, mate: &Teammate) -> Result<()> {
    let request = try_out::Request::of([mate].into_iter());
    let Some(mut error) = try_out::try_out(ws, &request, Effect::Apply)?.error else {
        return Ok(());
    };
    let failures = ws.store.read()?.failed_verifies;
    if let Some(failure) = failures
        .iter()
        .rfind(|it| it.tips.iter().any(|it| it.0 == mate.name))
    {
        error.message = with_output(&error, &failure.output);
    }
    Err(error)
}
