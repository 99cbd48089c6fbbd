//! Runs the team's `verify` on combined work, and remembers a failure until the work changes.
//!
//! Without that memory, `status` would recommend the very `cleanup` that has just failed.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use jiff::Timestamp;

use crate::checkout::tasks;
use crate::error::{Error, Result, cannot};
use crate::git::Oid;
use crate::integrate::{Route, Survey};
use crate::names::Id;
use crate::problem::{Occasion, Trying};
use crate::store::{FailedVerify, State, Teammate, log};
use crate::system::{disk, interrupt};
use crate::text;
use crate::trial::Trial;
use crate::workspace::{Progress, Workspace};

const OUTPUT_FOLDER: &str = "verify";

/// Lists each different `verify` script among the teammates' team files, with one who has it.
pub fn scripts<'a>(state: &'a State, mates: &[&'a Teammate]) -> Vec<(&'a Teammate, &'a str)> {
    let mut scripts: Vec<(&Teammate, &str)> = Vec::new();
    for &mate in mates {
        if let Some(script) = &state.settings(mate).verify
            && scripts.iter().all(|(_, known)| known != script)
        {
            scripts.push((mate, script));
        }
    }
    scripts
}

/// Runs `verify` on the commit that a route leads to, if the team has one.
pub fn run_verify(ws: &Workspace, state: &State, route: &Route, commit: Oid) -> Result<()> {
    let mates: Vec<&Teammate> = route.steps.iter().map(|step| &step.mate).collect();
    for (model, script) in scripts(state, &mates) {
        let mut trial = Trial::open(ws, model, commit)?;
        verify_in(ws, &mut trial, route, commit, script, Occasion::Shipping)?;
    }
    Ok(())
}

/// Runs one script in a trial worktree, and records how that ended.
pub fn verify_in(
    ws: &Workspace,
    trial: &mut Trial,
    route: &Route,
    commit: Oid,
    script: &str,
    occasion: Occasion,
) -> Result<()> {
    let output = ws
        .store
        .folder(OUTPUT_FOLDER)?
        .join(format!("{}.log", Id::random()));
    trial.switch_to(commit, &[])?;
    let outcome = run_logged(ws, trial, script, &output);
    interrupt::check()?;

    let failure = FailedVerify {
        target: route.target.clone(),
        from: route.from,
        tips: route
            .steps
            .iter()
            .map(|step| (step.mate.name.clone(), step.tip))
            .collect(),
        script: script.to_owned(),
        output: output.clone().into(),
        time: Timestamp::now(),
    };
    let mut outdated = Vec::new();
    if outcome.is_ok() {
        outdated.push(output);
    }
    let state = ws.store.update(|state| {
        // A pass of other work says nothing about this failure, and a new failure replaces it.
        let is_outdated = |old: &mut FailedVerify| {
            old.target == failure.target && (outcome.is_err() || old.tips == failure.tips)
        };
        outdated.extend(
            state
                .failed_verifies
                .extract_if(.., is_outdated)
                .map(|old| old.output.to_path_buf()),
        );
        if outcome.is_err() {
            state.failed_verifies.push(failure.clone());
        }
        Ok(state.clone())
    })?;
    for file in outdated {
        disk::remove_all(&file)?;
    }
    let Err(cause) = outcome else { return Ok(()) };
    let names = text::list(failure.tips.iter().map(|(name, _)| name));
    ws.log(
        &state,
        log::Kind::Verify,
        format!("failed for {names}; its output is in {}", failure.output),
    );
    Err(describe(&failure, Some(cause.message), occasion))
}

/// Sets the trial worktree up, and runs a script there. Its output is shown, and goes to a file.
pub fn run_logged(ws: &Workspace, trial: &mut Trial, script: &str, output: &Path) -> Result<()> {
    let log = File::create(output).map_err(cannot("write", output))?;
    let write = |line: &[u8]| drop((&log).write_all(&[line, b"\n"].concat()));
    trial
        .set_up()
        .inspect_err(|error| write(error.message.as_bytes()))?;

    ws.report(Progress::Working("Running verify"));
    let worktree = &trial.worktree;
    let show = |line: &[u8]| {
        write(line);
        ws.report(Progress::Output(&worktree.name, line));
    };
    let outcome = tasks::run_script(ws, worktree, "verify", script, &show, &interrupt::requested);
    trial.note_verified()?;
    outcome
}

/// Lists the failures whose target, teammates and script are all still as they were then.
pub fn current_failures<'a>(survey: &Survey<'a>) -> Vec<&'a FailedVerify> {
    let is_current = |failure: &&FailedVerify| {
        let is_unchanged = |(name, tip): &(_, Oid)| {
            let Some(assessment) = survey.find(name) else {
                return false;
            };
            let Ok(work) = &assessment.work else {
                return false;
            };
            let has_script = survey.state.settings(assessment.mate()).verify.is_some();
            has_script && work.tip == *tip && work.target == failure.from
        };
        let has_same_script =
            |mate: &Teammate| survey.state.settings(mate).verify.as_ref() == Some(&failure.script);
        failure.tips.iter().all(is_unchanged) && survey.state.teammates().any(has_same_script)
    };
    survey
        .state
        .failed_verifies
        .iter()
        .filter(is_current)
        .collect()
}

/// Puts a remembered failure into words.
pub fn problem(failure: &FailedVerify) -> Error {
    describe(failure, None, Occasion::Shipping)
}

/// Puts a failure into words. `cause` is known only to the command that has just seen the failure.
fn describe(failure: &FailedVerify, cause: Option<String>, occasion: Occasion) -> Error {
    let names = failure.tips.iter().map(|(name, _)| name).collect();
    Trying::VerifyFailed {
        target: &failure.target,
        names,
        output: &failure.output,
        cause,
        occasion,
    }
    .into()
}
