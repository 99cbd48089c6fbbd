//! Remembers a failure of `verify` until the work changes.
//!
//! Without that memory, `status` would recommend the very `cleanup` that has just failed.

use std::path::Path;

use indexmap::IndexSet;
use jiff::Timestamp;

use super::BuiltTarget;
use crate::error::{Error, Result};
use crate::git::{Oid, Repo};
use crate::integrate::RepoStatus;
use crate::names::{Branch, Name};
use crate::paths::DiskPath;
use crate::problem::{Occasion, TrialProblem};
use crate::store::{FailedVerify, Teammate, log};
use crate::system::disk;
use crate::team::Repository;
use crate::text;

/// An agent is sent this many of the last lines of a failed `verify`, cut to this many characters.
const LINES_OF_OUTPUT: usize = 60;
const LINE_WIDTH: usize = 500;

/// Lists the teammates that have work for any of the targets.
pub(super) fn teammates_in<'l>(targets: &[&'l BuiltTarget]) -> IndexSet<&'l Name> {
    let steps = targets
        .iter()
        .flat_map(|target_plan| &target_plan.route.steps);
    steps.map(|step| &step.teammate.name).collect()
}

/// Describes the work as it is before `verify` runs, for the record of a failure.
pub(super) fn record_of(
    targets: &[&BuiltTarget],
    script: &str,
    output: &Path,
) -> Result<FailedVerify> {
    let BuiltTarget {
        repo_status, route, ..
    } = targets[0];
    let (mut tips, mut elsewhere) = (Vec::new(), Vec::new());
    let names = teammates_in(targets);
    for &name in &names {
        let tip = match (route.step_of(name), repo_status.state.find(name)) {
            (Some(step), _) => Some(step.tip),
            (None, Some(teammate)) => repo_status.history.repo.tip(&teammate.branch())?,
            (None, None) => None,
        };
        if let Some(tip) = tip {
            tips.push((name.clone(), tip));
        }
    }
    for BuiltTarget {
        repo_status, route, ..
    } in &targets[1..]
    {
        let branches = names
            .iter()
            .filter_map(|name| Some(repo_status.state.find(name)?.branch()));
        for branch in branches.chain([route.target.clone()]) {
            let common = repo_status.repository.here.common.clone().into();
            elsewhere.push((
                common,
                branch.reference(),
                repo_status.history.repo.tip(&branch)?,
            ));
        }
    }
    Ok(FailedVerify {
        target: route.target.clone(),
        from: route.from,
        tips,
        elsewhere,
        script: script.to_owned(),
        output: output.into(),
        time: Timestamp::now(),
    })
}

/// Records how a run has ended, and puts a failure into words.
pub(super) fn record_outcome(
    repository: &Repository,
    run: &FailedVerify,
    outcome: Result<()>,
    occasion: Occasion,
) -> Result<()> {
    let mut outdated = Vec::new();
    if outcome.is_ok() {
        outdated.push(run.output.clone());
    }
    let state = repository.store.update(|state| {
        // A pass of other work says nothing about this failure, and a new failure replaces it.
        let is_outdated = |old: &mut FailedVerify| {
            old.target == run.target && (outcome.is_err() || old.tips == run.tips)
        };
        let old = state.failed_verifies.extract_if(.., is_outdated);
        outdated.extend(old.map(|old| old.output));
        if outcome.is_err() {
            state.failed_verifies.push(run.clone());
        }
        Ok(state.clone())
    })?;
    for file in outdated {
        disk::remove_all(&file)?;
    }
    let Err(cause) = outcome else { return Ok(()) };
    let names = text::list(run.tips.iter().map(|(name, _)| name));
    let detail = format!("failed for {names}; its output is in {}", run.output);
    repository.log(&state, log::Kind::Verify, detail);
    Err(describe(run, Some(cause.message()), occasion))
}

/// Lists the failures whose target, teammates and script are all still as they were then.
pub fn current<'a>(repo_status: &RepoStatus<'a>) -> Vec<&'a FailedVerify> {
    let is_current = |failure: &&FailedVerify| {
        let is_unchanged = |(name, tip): &(_, Oid)| {
            let Some(teammate_status) = repo_status.find(name) else {
                return false;
            };
            let Ok(work) = &teammate_status.work else {
                return false;
            };
            let has_script = repo_status
                .state
                .settings(teammate_status.teammate())
                .verify
                .is_some();
            has_script && work.tip == *tip && work.target == failure.from
        };
        let has_same_script = |teammate: &Teammate| {
            repo_status.state.settings(teammate).verify.as_ref() == Some(&failure.script)
        };
        let has_same_tip = |(common, reference, tip): &(DiskPath, String, _)| {
            let now = Repo::open(common).and_then(|repo| repo.tip(&Branch::new(reference)));
            now.is_ok_and(|now| now == *tip)
        };
        failure.elsewhere.iter().all(has_same_tip)
            && failure.tips.iter().all(is_unchanged)
            && repo_status.state.teammates().any(has_same_script)
    };
    repo_status
        .state
        .failed_verifies
        .iter()
        .filter(is_current)
        .collect()
}

/// Adds the end of the output to a failure, for an agent, which cannot read the log.
pub fn with_output(failure: Error, log: &Path) -> Error {
    let lines = disk::last_lines(log, LINES_OF_OUTPUT);
    if lines.is_empty() {
        return failure;
    }
    let printable = |line: &String| {
        text::output_line(line.as_bytes())
            .chars()
            .take(LINE_WIDTH)
            .collect::<String>()
    };
    let output = text::join(lines.iter().map(printable), "\n");
    failure.with_detail(format!("The output of verify ends:\n{output}"))
}

/// Puts a remembered failure into words.
pub fn problem(failure: &FailedVerify) -> Error {
    describe(failure, None, Occasion::Shipping)
}

/// Puts a failure into words. `cause` is known only to the command that has just seen the failure.
fn describe(failure: &FailedVerify, cause: Option<String>, occasion: Occasion) -> Error {
    let names = failure.tips.iter().map(|(name, _)| name).collect();
    TrialProblem::VerifyFailed {
        target: &failure.target,
        names,
        output: &failure.output,
        cause,
        occasion,
    }
    .into()
}
