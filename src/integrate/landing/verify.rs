//! Runs the team's `verify` on combined work, and remembers a failure until the work changes.
//!
//! Without that memory, `status` would recommend the very `cleanup` that has just failed.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use indexmap::IndexSet;
use jiff::Timestamp;

use crate::checkout::tasks;
use crate::error::{Error, Kind, Result, cannot};
use crate::git::{Oid, Repo};
use crate::integrate::{Route, Survey};
use crate::names::{Branch, Id, Name};
use crate::paths::DiskPath;
use crate::problem::{Occasion, Trying};
use crate::store::{FailedVerify, State, Teammate, log};
use crate::system::{disk, interrupt};
use crate::team::{Progress, Repository};
use crate::text;
use crate::trial::Trial;

const OUTPUT_FOLDER: &str = "verify";
/// An agent is sent this many of the last lines of a failed `verify`, cut to this many characters.
const LINES_OF_OUTPUT: usize = 60;
const LINE_WIDTH: usize = 500;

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

/// One repository's share of the work that is to be tried.
pub struct Tried<'a> {
    pub repository: &'a Repository,
    pub state: &'a State,
    pub route: &'a Route,
    pub commit: Oid,
}

/// Opens a trial worktree with this work. `repository` is the first repository's.
pub fn open_trial<'a>(
    repository: &'a Repository,
    work: &[Tried],
    model: &Teammate,
) -> Result<Trial<'a>> {
    let commits = work
        .iter()
        .filter_map(|it| Some((it.repository.number?, it.commit)));
    repository.shared().on_trial = commits.collect();
    Trial::open(repository, model, work[0].commit)
}

/// Runs `verify` on the commits that the routes lead to, if the team has one.
pub fn run_verify(work: &[Tried]) -> Result<()> {
    let Tried { state, route, .. } = work[0];
    let mut mates = Vec::from_iter(route.steps.iter().map(|step| &step.mate));
    mates.extend(
        teammates_in(work)
            .iter()
            .filter_map(|name| state.find(name)),
    );
    if work.len() > 1 {
        mates.extend(state.team(&work[0].repository.label));
    }
    for (model, script) in scripts(state, &mates) {
        verify_in(
            &mut open_trial(work[0].repository, work, model)?,
            work,
            script,
            Occasion::Shipping,
        )?;
    }
    Ok(())
}

/// Lists the teammates that have work on any of the routes.
pub fn teammates_in(work: &[Tried]) -> Vec<Name> {
    let steps = work.iter().flat_map(|it| &it.route.steps);
    Vec::from_iter(IndexSet::<Name>::from_iter(
        steps.map(|step| step.mate.name.clone()),
    ))
}

/// Describes the work for the record of a failure.
fn record_of(work: &[Tried], script: &str, output: &Path) -> Result<FailedVerify> {
    let Tried {
        repository,
        state,
        route,
        ..
    } = work[0];
    let (mut tips, mut elsewhere) = (Vec::new(), Vec::new());
    let names = teammates_in(work);
    for name in &names {
        let step = route.steps.iter().find(|step| step.mate.name == *name);
        let tip = match (step, state.find(name)) {
            (None, Some(mate)) => repository.git()?.tip(&mate.branch())?,
            (step, _) => step.map(|step| step.tip),
        };
        tips.extend(tip.map(|tip| (name.clone(), tip)));
    }
    for other in &work[1..] {
        let branches = names
            .iter()
            .filter_map(|name| Some(other.state.find(name)?.branch()));
        for branch in branches.chain([other.route.target.clone()]) {
            let tip = other.repository.git()?.tip(&branch)?;
            elsewhere.push((
                other.repository.here.common.clone().into(),
                branch.reference(),
                tip,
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

/// Runs one script in a trial worktree, and records how that ended.
pub fn verify_in(
    trial: &mut Trial,
    work: &[Tried],
    script: &str,
    occasion: Occasion,
) -> Result<()> {
    let Tried {
        repository, commit, ..
    } = work[0];
    let output = repository
        .store
        .folder(OUTPUT_FOLDER)?
        .join(format!("{}.log", Id::random()));
    let failure = record_of(work, script, &output)?;
    trial.switch_to(commit, &[])?;
    let outcome = run_logged(repository, trial, script, &output);
    interrupt::check()?;

    let mut outdated = Vec::new();
    if outcome.is_ok() {
        outdated.push(output);
    }
    let state = repository.store.update(|state| {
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
    repository.log(
        &state,
        log::Kind::Verify,
        format!("failed for {names}; its output is in {}", failure.output),
    );
    Err(describe(&failure, Some(cause.message()), occasion))
}

/// Sets the trial worktree up, and runs a script there. Its output is shown, and goes to a file.
pub fn run_logged(
    repository: &Repository,
    trial: &mut Trial,
    script: &str,
    output: &Path,
) -> Result<()> {
    let log = File::create(output).map_err(cannot("write", output))?;
    let write = |line: &[u8]| drop((&log).write_all(&[line, b"\n"].concat()));
    trial
        .set_up()
        .inspect_err(|error| write(error.message().as_bytes()))
        .map_err(|error| error.with_kind(Kind::CannotVerify))?;

    repository.report(Progress::Working("Running verify"));
    let worktree = &trial.worktree;
    let show = |line: &[u8]| {
        write(line);
        repository.report(Progress::Output(&worktree.name, line));
    };
    let outcome = tasks::run_in_folder(
        repository,
        worktree,
        "verify",
        script,
        &show,
        &interrupt::requested,
    );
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
        let has_same_tip = |(common, reference, tip): &(DiskPath, String, _)| {
            let now = Repo::open(common).and_then(|repo| repo.tip(&Branch::new(reference)));
            now.is_ok_and(|now| now == *tip)
        };
        failure.elsewhere.iter().all(has_same_tip)
            && failure.tips.iter().all(is_unchanged)
            && survey.state.teammates().any(has_same_script)
    };
    survey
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
    Trying::VerifyFailed {
        target: &failure.target,
        names,
        output: &failure.output,
        cause,
        occasion,
    }
    .into()
}
