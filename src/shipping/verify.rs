//! Runs the team's `verify` on built work, in the trial worktree.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use super::build::Payload;
use super::{Built, BuiltTarget, failures};
use crate::checkout::tasks;
use crate::error::{Error, Kind, Result, cannot};
use crate::names::Id;
use crate::problem::Occasion;
use crate::store::{State, Teammate};
use crate::system::interrupt;
use crate::team::Progress;
use crate::trial::{Trial, TrialSetting};

const OUTPUT_FOLDER: &str = "verify";

/// Whether the team's `verify` runs before work is delivered.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Verify {
    #[default]
    Run,
    Skip,
}

impl Verify {
    /// Tells whether any script will run on these teammates' work.
    pub fn will_run(self, state: &State, teammates: &[&Teammate]) -> bool {
        self == Verify::Run && !scripts(state, teammates).is_empty()
    }
}

/// Work that has passed `verify`, or for which the user has skipped it. Only this can be delivered.
pub struct Verified<'s>(Built<'s>);

impl<'s> Verified<'s> {
    pub(super) fn into_built(self) -> Built<'s> {
        let Verified(built) = self;
        built
    }
}

pub fn verify(built: Built, mode: Verify) -> Result<Verified> {
    if mode == Verify::Skip {
        return Ok(Verified(built));
    }
    for targets in rounds(&built.targets) {
        let state = targets[0].repo_status.state;
        let names = failures::teammates_in(&targets);
        let teammates: Vec<&Teammate> = names.iter().filter_map(|name| state.find(name)).collect();
        let scripts = scripts(state, &teammates);
        if scripts.is_empty()
            || targets
                .iter()
                .all(|target_plan| matches!(target_plan.payload, Payload::Nothing))
        {
            continue;
        }
        Error::all_clear(built.cannot_be_tried.clone())?;
        let setting = built.trial_of(&targets)?;
        for (model, script) in scripts {
            let mut trial = Trial::open(&setting, model)?;
            run_and_record(&mut trial, &setting, &targets, script, Occasion::Shipping)?;
        }
    }
    Ok(Verified(built))
}

/// Groups the targets that are tried together. Repositories go side by side, and several targets of one
/// repository go one after the other.
fn rounds<'l, 's>(targets: &'l [BuiltTarget<'s>]) -> Vec<Vec<&'l BuiltTarget<'s>>> {
    let mut rounds: Vec<Vec<&BuiltTarget>> = Vec::new();
    for target_plan in targets {
        let id = target_plan.repo_status.repository.id;
        let has_room = |round: &&mut Vec<&BuiltTarget>| {
            round
                .iter()
                .all(|other| other.repo_status.repository.id != id)
        };
        match rounds.iter_mut().find(has_room) {
            Some(round) => round.push(target_plan),
            None => rounds.push(vec![target_plan]),
        }
    }
    rounds
}

/// Lists each different `verify` script among the teammates' team files, with one who has it.
fn scripts<'a>(state: &'a State, teammates: &[&'a Teammate]) -> Vec<(&'a Teammate, &'a str)> {
    let mut scripts: Vec<(&Teammate, &str)> = Vec::new();
    for &teammate in teammates {
        if let Some(script) = &state.settings(teammate).verify
            && scripts.iter().all(|(_, known)| known != script)
        {
            scripts.push((teammate, script));
        }
    }
    scripts
}

/// Runs one script on the work for these targets, and records how that has ended.
pub fn run_and_record(
    trial: &mut Trial,
    setting: &TrialSetting,
    targets: &[&BuiltTarget],
    script: &str,
    occasion: Occasion,
) -> Result<()> {
    let repository = targets[0].repo_status.repository;
    let output = repository
        .store
        .folder(OUTPUT_FOLDER)?
        .join(format!("{}.log", Id::random()));
    let run = failures::record_of(targets, script, &output)?;
    trial.switch_to(setting)?;
    let outcome = run_logged(trial, script, &output);
    interrupt::check()?;
    failures::record_outcome(repository, &run, outcome, occasion)
}

/// Sets the trial worktree up, and runs a script there. Its output is shown, and goes to a file.
pub fn run_logged(trial: &mut Trial, script: &str, output: &Path) -> Result<()> {
    let log = File::create(output).map_err(cannot("write", output))?;
    let write = |line: &[u8]| {
        // A log that cannot be written is no reason to fail the run.
        let _ = (&log).write_all(&[line, b"\n"].concat());
    };
    trial
        .set_up()
        .inspect_err(|error| write(error.message().as_bytes()))
        .map_err(|error| error.with_kind(Kind::CannotVerify))?;

    let (repository, worktree) = (trial.first().repository, &trial.first().worktree);
    repository.report(Progress::Working("Running verify"));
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
