//! `try`: build the teammates' combined work in the trial worktree, and run a command on it.
//!
//! It lands nothing and changes no teammate. Only committed work takes part.

mod blame;

use std::ffi::OsString;
use std::process::Stdio;

use schemars::JsonSchema;
use serde::Serialize;

use super::across::{self, Join, Place};
use super::merge::select_writers;
use super::{Outcome, first_of_one_target};
use crate::error::{Error, Kind, Result};
use crate::git::Oid;
use crate::integrate::verify::Tried;
use crate::integrate::{Plan, Route, Survey, verify};
use crate::names::{Branch, Id, Name};
use crate::paths::{DiskPath, RepoPath};
use crate::problem::{Occasion, Trying};
use crate::safety::joint;
use crate::safety::recover::recover;
use crate::store::{State, Teammate};
use crate::system::processes::Callers;
use crate::system::{child, disk, interrupt};
use crate::team::{Effect, Progress, Repository};
use crate::text;
use crate::trial::Trial;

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
    pub fn of<'a>(mates: impl Iterator<Item = &'a Teammate>) -> Request {
        Request {
            names: mates.map(|mate| mate.name.clone()).collect(),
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
    pub regenerated: Vec<RepoPath>,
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
    pub paths: Vec<RepoPath>,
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

/// One repository, with the teammates that were asked for there.
struct Side<'a> {
    repository: &'a Repository,
    survey: Survey<'a>,
    model: &'a Teammate,
}

/// Combines the work of these teammates in each repository.
fn combine(sides: &[Side], names: &[Name]) -> Result<Vec<Route>> {
    let combine = |Side {
                       repository,
                       survey,
                       model,
                   }: &Side| {
        let mates = Vec::from_iter(names.iter().filter_map(|name| survey.state.find(name)));
        Plan::combine(survey, model, &mates).map_err(|it| repository.explain(it))
    };
    sides.iter().map(combine).collect()
}

/// Makes the commits to try out.
fn build<'a>(sides: &'a [Side], routes: &'a [Route]) -> Result<Vec<Tried<'a>>> {
    let merged = sides
        .iter()
        .zip(routes)
        .filter_map(|(side, route)| Some((side.repository.number?, route.merged)));
    sides[0].repository.shared().on_trial = merged.collect();
    let build = |(
        Side {
            repository, survey, ..
        },
        route,
    ): (&'a Side, &'a Route)| {
        let commit = route
            .throwaway_result(repository, survey)
            .map_err(|it| repository.explain(it))?;
        Ok(Tried {
            repository,
            state: survey.state,
            route,
            commit,
        })
    };
    sides.iter().zip(routes).map(build).collect()
}

impl Report {
    fn describe(&mut self, sides: &[Side], routes: &[Route]) {
        (self.teammates, self.regenerated) = Default::default();
        for (side, route) in sides.iter().zip(routes) {
            let mut regenerated = route.regenerate.paths();
            Place::of(side.repository)
                .iter()
                .for_each(|at| regenerated.place(at));
            self.regenerated.extend(regenerated);
            self.teammates.absorb(
                route
                    .steps
                    .iter()
                    .map(|step| step.mate.name.clone())
                    .collect(),
            );
        }
    }
}

pub fn try_out(
    repository: &Repository,
    request: &Request,
    effect: Effect,
) -> Result<Outcome<Report>> {
    joint::settle_if_idle(repository, effect)?;
    let concerned = across::concerned(repository.parts()?, &request.names)?;
    let states: Vec<State> = concerned
        .iter()
        .map(|it| recover(it.0, effect))
        .collect::<Result<_>>()?;
    let (mut sides, mut names) = (Vec::new(), Vec::new());
    for ((repository, asked), state) in concerned.iter().zip(&states) {
        let named = select_writers(repository, state, asked)?;
        let model = first_of_one_target(&named)?;
        let survey = Survey::around(repository, state, &named, Callers::Count)
            .map_err(|it| repository.explain(it))?;
        // What a teammate builds on in one repository comes along in all.
        for assessment in survey.select(&named) {
            names.absorb(vec![assessment.name().clone()]);
            names.absorb(
                survey
                    .with_prerequisites(assessment)?
                    .into_iter()
                    .cloned()
                    .collect(),
            );
        }
        sides.push(Side {
            repository,
            survey,
            model,
        });
    }
    let model = sides[0].model;
    let script = states[0].settings(model).verify.as_deref();
    if request.blame && request.command.is_empty() && script.is_none() {
        return Err(Trying::NothingToRun.into());
    }
    let routes = combine(&sides, &names)?;
    let mut report = Report {
        left_out: Vec::new(),
        dry_run: effect == Effect::DryRun,
        target: routes[0].target.clone(),
        teammates: Vec::new(),
        regenerated: Vec::new(),
        path: None,
        passed: None,
        status: None,
        blame: None,
    };
    report.describe(&sides, &routes);
    for side in &sides {
        for assessment in side
            .survey
            .assessments
            .iter()
            .filter(|it| names.contains(it.name()))
        {
            let (name, mut paths) = (
                assessment.name().clone(),
                assessment.status.known_uncommitted(),
            );
            Place::of(side.repository)
                .iter()
                .for_each(|at| paths.place(at));
            report
                .left_out
                .extend((!paths.is_empty()).then_some(LeftOut { name, paths }));
        }
    }
    if effect == Effect::DryRun {
        return Ok(report.into());
    }
    if request.blame {
        let words = request
            .command
            .iter()
            .map(|word| text::quote(word.as_encoded_bytes()));
        let typed = Some(text::join(words, " ")).filter(|typed| !typed.is_empty());
        let script = typed.as_deref().or(script).unwrap_or_default();
        let error = find_blame(&sides, script, &mut report)?;
        return Ok(Outcome::new(report, error));
    }

    let work = build(&sides, &routes)?;
    let mut trial = verify::open_trial(sides[0].repository, &work, model)?;
    report.path = Some(trial.worktree.folder().into());
    let outcome = match script {
        Some(script) if request.command.is_empty() => {
            let outcome = verify::verify_in(&mut trial, &work, script, Occasion::Try);
            report.passed = Some(outcome.is_ok());
            outcome
        }
        _ => run_command(work[0].repository, &mut trial, work[0].commit, request).map(|status| {
            report.status = status;
            report.passed = status.map(|status| status == 0);
        }),
    };
    Ok(Outcome::new(report, outcome.err()))
}

/// Prepares the worktree, and runs the user's command in the foreground if there is one.
fn run_command(
    repository: &Repository,
    trial: &mut Trial,
    commit: Oid,
    request: &Request,
) -> Result<Option<u8>> {
    trial.switch_to(commit, &[])?;
    trial.set_up()?;
    let Some((program, arguments)) = request.command.split_first() else {
        return Ok(None);
    };
    let worktree = &trial.worktree;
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

fn find_blame(sides: &[Side], script: &str, report: &mut Report) -> Result<Option<Error>> {
    let repository = sides[0].repository;
    let target = report.target.clone();
    let folder = repository.store.folder("verify")?;
    let kept = folder.join("blame.log");
    let latest = folder.join(format!("{}.log", Id::random()));
    let all = report.teammates.clone();
    let mut prerequisites = vec![blame::Set::new(); all.len()];
    for Side { survey, .. } in sides {
        for (name, set) in all.iter().zip(&mut prerequisites) {
            if let Some(assessment) = survey.find(name) {
                let needed = survey.with_prerequisites(assessment)?;
                set.extend((0..all.len()).filter(|number| needed.contains(&&all[*number])));
            }
        }
    }

    let mut build = |set: &blame::Set| {
        let names = Vec::from_iter(set.iter().map(|number| all[*number].clone()));
        let routes = combine(sides, &names)?;
        let work = build(sides, &routes)?;
        let mut trial = verify::open_trial(repository, &work, sides[0].model)?;
        trial.switch_to(work[0].commit, &[])?;
        report.path = Some(trial.worktree.folder().into());
        report.describe(sides, &routes);
        report.teammates = names;
        Ok::<_, Error>(trial)
    };
    let mut cannot_run = false;
    let mut fails = |set: &blame::Set| {
        let mut trial = build(set)?;
        let names = text::join(set.iter().map(|number| format!(" + {}", all[*number])), "");
        repository.report(Progress::Output(
            &trial.worktree.name,
            format!("trying {}{names}", target).as_bytes(),
        ));
        let outcome = verify::run_logged(repository, &mut trial, script, &latest);
        interrupt::check()?;
        // The search only ever moves on to a smaller set, so the last failure is the one to show.
        if let Err(error) = &outcome {
            cannot_run = error.is(Kind::CannotVerify);
            disk::rename(&latest, &kept)?;
        }
        Ok(outcome.is_err())
    };
    let found = blame::smallest_failing_set(&prerequisites, &mut fails)?;
    disk::remove_all(&latest)?;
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
    let names_of = |numbers: &[usize]| numbers.iter().map(|number| &all[*number]).collect();
    let error = Trying::Blamed {
        target: &report.target,
        names: names_of(&on_top),
        below: names_of(&below),
        output: &kept,
    }
    .into();
    report.blame = Some(Blame {
        teammates: report.teammates.clone(),
        suspects: on_top.iter().map(|number| all[*number].clone()).collect(),
        is_smallest: found.is_smallest,
        runs: found.runs,
        cannot_run,
        output: kept.into(),
    });
    Ok(Some(error))
}
