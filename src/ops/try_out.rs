//! `try`: build the teammates' combined work in the trial worktree, and run a command on it.
//!
//! It lands nothing and changes no teammate. Only committed work takes part.

use std::ffi::OsString;
use std::process::Stdio;

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Serialize;

use super::Outcome;
use super::merge::select_writers;
use crate::error::{Error, Kind, Result};
use crate::integrate::{TeamStatus, Uncommitted};
use crate::names::{Branch, Id, Name};
use crate::paths::DiskPath;
use crate::place::TeamPath;
use crate::problem::{Occasion, TrialProblem};
use crate::safety::recover;
use crate::shipping::{self, BuiltTarget, Grouping, ShipRequest, Unit, blame};
use crate::store::Teammate;
use crate::system::processes::Callers;
use crate::system::{child, disk, interrupt};
use crate::team::{Effect, Progress, Team, names_of, teammates_in};
use crate::text;
use crate::trial::{Trial, TrialSetting};

/// Whose work to try, and with what.
pub struct Request {
    pub names: Vec<Name>,
    /// The program and its arguments. If there are none, the team's `verify` runs.
    pub command: Vec<OsString>,
    pub blame: bool,
    /// Whether standard output must stay free for a report, so that the command's goes elsewhere.
    pub reserves_stdout: bool,
}

impl Request {
    /// Asks for `verify` on the work of these teammates.
    pub fn of(names: &[Name]) -> Request {
        Request {
            names: names.to_vec(),
            command: Vec::new(),
            blame: false,
            reserves_stdout: true,
        }
    }
}

/// What was tried, where, and how it ended.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "TryReport")]
pub struct Report {
    pub dry_run: bool,
    pub target: Branch,
    /// The teammates whose work is in it, with those that the named ones build on.
    pub teammates: Vec<Name>,
    /// The files that `[regenerate]` made again.
    pub regenerated: Vec<TeamPath>,
    /// The uncommitted work of the teammates that were asked for, which is not in it.
    pub left_out: Vec<LeftOut>,
    /// The trial worktree. It stays until the team goes. A dry run has none.
    pub path: Option<DiskPath>,
    /// Whether the command or `verify` succeeded. This is null if nothing ran.
    pub passed: Option<bool>,
    /// The exit status of the command after `--`.
    pub status: Option<u8>,
    /// What `--blame` has found, if the work fails.
    pub blame: Option<Blame>,
}

/// The uncommitted files of one teammate.
#[derive(Serialize, JsonSchema)]
pub struct LeftOut {
    pub name: Name,
    pub paths: Vec<TeamPath>,
}

/// The teammates whose work is enough to make the command fail.
#[derive(Serialize, JsonSchema)]
pub struct Blame {
    /// The list is empty if the target fails alone.
    pub teammates: Vec<Name>,
    /// Those of them that are not there only because another builds on them.
    pub suspects: Vec<Name>,
    /// This is false if there were too many smaller sets to try. None can be left out even then.
    pub is_smallest: bool,
    pub runs: usize,
    /// Whether `setup` has failed or the program is missing, so that no work was judged at all.
    #[serde(skip)]
    pub cannot_run: bool,
    pub output: DiskPath,
}

/// The work that can be combined, in whole or in part.
struct Candidates<'s> {
    team_status: &'s TeamStatus<'s>,
    /// The teammates that were asked for.
    asked: Vec<Name>,
    /// The trial worktree is made like this one's.
    model: &'s Teammate,
}

impl<'s> Candidates<'s> {
    /// Plans the combined work of these teammates.
    fn plan(&self, names: &[Name]) -> Result<Unit<'s>> {
        let ship_request = ShipRequest {
            members: &self.asked,
            grouping: Grouping::Try(names),
            uncommitted: Uncommitted::Stops,
        };
        let unit = shipping::plan(self.team_status, &ship_request)?.swap_remove(0);
        unit.check()?;
        Ok(unit)
    }

    /// Returns a trial that has the work of these teammates, and describes it in the report.
    fn check_out(&self, names: &[Name], report: &mut Report) -> Result<Trial<'s>> {
        let unit = self.plan(names)?;
        report.describe(&unit);
        let built = shipping::build(self.team_status, unit, None)?;
        let setting = built.trial_of(&built.targets.iter().collect::<Vec<_>>())?;
        let mut trial = Trial::open(&setting, self.model)?;
        trial.switch_to(&setting)?;
        report.path = Some(trial.folder().into());
        Ok(trial)
    }
}

impl Report {
    fn describe(&mut self, unit: &Unit) {
        let mut teammates = IndexSet::new();
        self.regenerated.clear();
        for target_plan in &unit.targets {
            let place = &target_plan.repo_status.repository.place;
            self.regenerated
                .extend(place.paths(&target_plan.route.regenerate.paths()));
            teammates.extend(
                target_plan
                    .route
                    .steps
                    .iter()
                    .map(|step| step.teammate.name.clone()),
            );
        }
        self.teammates = teammates.into_iter().collect();
    }
}

pub fn try_out(team: &Team, request: &Request, effect: Effect) -> Result<Outcome<Report>> {
    let now = recover::begin_alongside(team, effect)?;
    let members = select_writers(&now, &request.names)?;
    let model = members.first().ok_or(TrialProblem::NobodyToTry)?.first();
    team.in_each(|repository| {
        let teammates = teammates_in(&members, repository);
        if !teammates.is_empty() {
            shipping::first_of_one_target(&teammates)?;
        }
        Ok(())
    })?;
    let script = now.first().settings(model).verify.as_deref();
    if request.blame && request.command.is_empty() && script.is_none() {
        return Err(TrialProblem::NothingToRun.into());
    }
    let team_status = TeamStatus::around(&now, &members, Callers::Count)?;
    let candidates = Candidates {
        team_status: &team_status,
        asked: names_of(&members),
        model,
    };
    let names = team_status.with_prerequisites(&candidates.asked)?;
    let unit = candidates.plan(&names)?;
    let mut report = Report {
        dry_run: effect == Effect::DryRun,
        target: unit.targets[0].route.target.clone(),
        teammates: Vec::new(),
        regenerated: Vec::new(),
        left_out: uncommitted_work(&team_status, &names),
        path: None,
        passed: None,
        status: None,
        blame: None,
    };
    report.describe(&unit);
    if effect == Effect::DryRun {
        return Ok(report.into());
    }
    if request.blame {
        let words = request
            .command
            .iter()
            .map(|word| text::quote(word.as_encoded_bytes()));
        let script = match script {
            Some(script) if request.command.is_empty() => script.to_owned(),
            _ => text::join(words, " "),
        };
        let error = find_blame(&candidates, &script, &mut report)?;
        return Ok(Outcome::new(report, error));
    }

    let built = shipping::build(&team_status, unit, None)?;
    let targets: Vec<&BuiltTarget> = built.targets.iter().collect();
    let setting = built.trial_of(&targets)?;
    let mut trial = Trial::open(&setting, candidates.model)?;
    report.path = Some(trial.folder().into());
    let outcome = match script {
        Some(script) if request.command.is_empty() => {
            let outcome =
                shipping::run_and_record(&mut trial, &setting, &targets, script, Occasion::Try);
            report.passed = Some(outcome.is_ok());
            outcome
        }
        _ => run_command(&mut trial, &setting, request).map(|status| {
            report.status = status;
            report.passed = status.map(|status| status == 0);
        }),
    };
    Ok(Outcome::new(report, outcome.err()))
}

fn uncommitted_work(team_status: &TeamStatus, names: &[Name]) -> Vec<LeftOut> {
    let mut left_out = Vec::new();
    for name in names {
        let mut paths = Vec::new();
        for (repo_status, teammate_status) in team_status.worktrees_of(name) {
            paths.extend(
                repo_status
                    .repository
                    .place
                    .paths(&teammate_status.worktree.known_uncommitted()),
            );
        }
        if !paths.is_empty() {
            let name = name.clone();
            left_out.push(LeftOut { name, paths });
        }
    }
    left_out
}

/// Prepares the worktree, and runs the user's command in the foreground if there is one.
fn run_command(trial: &mut Trial, setting: &TrialSetting, request: &Request) -> Result<Option<u8>> {
    trial.switch_to(setting)?;
    trial.set_up()?;
    let Some((program, arguments)) = request.command.split_first() else {
        return Ok(None);
    };
    let (repository, worktree) = (trial.first().repository, &trial.first().worktree);
    // The command may be a server that never ends, so the folder is named before it starts.
    repository.report(Progress::Handover(&worktree.folder()));
    let mut command = child::command(program, &worktree.folder());
    command
        .args(arguments)
        .envs(worktree.environment(&repository.store.read()?));
    if request.reserves_stdout {
        command.stdout(Stdio::from(std::io::stderr()));
    }
    interrupt::leave_to_child(|| {
        let mut process = command
            .spawn()
            .map_err(|cause| child::cannot_start(&command, cause))?;
        child::wait(&mut process).map(Some)
    })
}

/// Lists, for each teammate, the positions in `names` of the teammates whose work it needs.
fn prerequisites_of_each(team_status: &TeamStatus, names: &[Name]) -> Result<Vec<blame::Set>> {
    let mut prerequisites = Vec::new();
    for name in names {
        let needed = team_status.with_prerequisites(std::slice::from_ref(name))?;
        let numbers = (0..names.len()).filter(|number| needed.contains(&names[*number]));
        prerequisites.push(numbers.collect());
    }
    Ok(prerequisites)
}

/// Applies `--blame`: finds the fewest teammates whose work makes `script` fail, and returns the
/// error that names them.
fn find_blame(candidates: &Candidates, script: &str, report: &mut Report) -> Result<Option<Error>> {
    let team = candidates.team_status.team;
    let target = report.target.clone();
    let folder = team.first().store.folder("verify")?;
    let kept_log = folder.join("blame.log");
    let latest_log = folder.join(format!("{}.log", Id::random()));
    let all_names = report.teammates.clone();
    let prerequisites = prerequisites_of_each(candidates.team_status, &all_names)?;

    let mut build = |set: &blame::Set| {
        let names: Vec<Name> = set
            .iter()
            .map(|number| all_names[*number].clone())
            .collect();
        let trial = candidates.check_out(&names, report)?;
        report.teammates = names;
        Ok::<_, Error>(trial)
    };
    let mut cannot_run = false;
    let mut fails = |set: &blame::Set| {
        let mut trial = build(set)?;
        let names = text::join(
            set.iter()
                .map(|number| format!(" + {}", all_names[*number])),
            "",
        );
        team.report(Progress::Output(
            &trial.first().worktree.name,
            format!("trying {target}{names}").as_bytes(),
        ));
        let outcome = shipping::run_logged(&mut trial, script, &latest_log);
        interrupt::check()?;
        // The search only ever moves on to a smaller set, so the last failure is the one to show.
        if let Err(error) = &outcome {
            cannot_run = error.is(Kind::CannotVerify);
            disk::rename(&latest_log, &kept_log)?;
        }
        Ok(outcome.is_err())
    };
    let found = blame::smallest_failing_set(&prerequisites, &mut fails)?;
    disk::remove_all(&latest_log)?;
    let Some(found) = found else {
        report.passed = Some(true);
        return Ok(None);
    };
    // The folder is left with the work that fails. If its `setup` is what fails, that is known.
    let _ = build(&found.set)?.set_up();
    report.passed = Some(false);
    let is_built_on = |number: &usize| {
        let mut others = found.set.iter().filter(|other| *other != number);
        others.any(|other| {
            prerequisites[*other].contains(number) && !prerequisites[*number].contains(other)
        })
    };
    let (below, on_top): (Vec<usize>, Vec<usize>) =
        found.set.iter().copied().partition(is_built_on);
    let names_of = |numbers: &[usize]| numbers.iter().map(|number| &all_names[*number]).collect();
    let error = TrialProblem::Blamed {
        target: &report.target,
        names: names_of(&on_top),
        below: names_of(&below),
        output: &kept_log,
    }
    .into();
    report.blame = Some(Blame {
        teammates: report.teammates.clone(),
        suspects: on_top
            .iter()
            .map(|number| all_names[*number].clone())
            .collect(),
        is_smallest: found.is_smallest,
        runs: found.runs,
        cannot_run,
        output: kept_log.into(),
    });
    Ok(Some(error))
}
