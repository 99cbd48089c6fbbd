//! `try`: build the teammates' combined work in the trial worktree, and run a command on it.
//!
//! It lands nothing and changes no teammate. Only committed work takes part.

mod blame;

use std::ffi::OsString;
use std::process::Stdio;

use schemars::JsonSchema;
use serde::Serialize;

use super::merge::select_writers;
use super::{Outcome, first_of_one_target};
use crate::error::{Error, Result};
use crate::git::Oid;
use crate::integrate::{Plan, Route, Survey, verify};
use crate::names::{Branch, Id, Name};
use crate::paths::{DiskPath, RepoPath};
use crate::problem::{Occasion, Trying};
use crate::safety::recover::recover;
use crate::store::Teammate;
use crate::system::processes::Callers;
use crate::system::{child, disk, interrupt};
use crate::text;
use crate::trial::Trial;
use crate::workspace::{Effect, Progress, Workspace};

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
    pub output: DiskPath,
}

pub fn try_out(ws: &Workspace, request: &Request, effect: Effect) -> Result<Outcome<Report>> {
    let state = recover(ws, effect)?;
    let named = select_writers(ws, &state, &request.names)?;
    let model = first_of_one_target(&named)?;
    let script = state.settings(model).verify.as_deref();
    if request.blame && request.command.is_empty() && script.is_none() {
        return Err(Trying::NothingToRun.into());
    }
    let survey = Survey::around(ws, &state, &named, Callers::Count)?;
    let route = Plan::combine(&survey, model, &named)?;
    let mut left_out = Vec::new();
    for assessment in &survey.assessments {
        let (name, paths) = (
            assessment.name().clone(),
            assessment.status.known_uncommitted(),
        );
        let mut wanted = named
            .iter()
            .copied()
            .chain(route.steps.iter().map(|step| &step.mate));
        if !paths.is_empty() && wanted.any(|mate| mate.name == name) {
            left_out.push(LeftOut { name, paths });
        }
    }
    let mut report = Report {
        left_out,
        dry_run: effect == Effect::DryRun,
        target: route.target.clone(),
        teammates: route
            .steps
            .iter()
            .map(|step| step.mate.name.clone())
            .collect(),
        regenerated: route.regenerate.paths(),
        path: None,
        passed: None,
        status: None,
        blame: None,
    };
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
        let error = find_blame(ws, &survey, model, script, &mut report)?;
        return Ok(Outcome::new(report, error));
    }

    let commit = route.throwaway_result(ws, &survey)?;
    let mut trial = Trial::open(ws, model, commit)?;
    report.path = Some(trial.worktree.path.clone());
    let outcome = match script {
        Some(script) if request.command.is_empty() => {
            let outcome = verify::verify_in(ws, &mut trial, &route, commit, script, Occasion::Try);
            report.passed = Some(outcome.is_ok());
            outcome
        }
        _ => run_command(ws, &mut trial, commit, request).map(|status| {
            report.status = status;
            report.passed = status.map(|status| status == 0);
        }),
    };
    Ok(Outcome::new(report, outcome.err()))
}

/// Prepares the worktree, and runs the user's command in the foreground if there is one.
fn run_command(
    ws: &Workspace,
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
    ws.report(Progress::Handover(&worktree.path));
    let mut command = child::command(program, &worktree.path);
    command
        .args(arguments)
        .envs(worktree.environment(&ws.store.read()?));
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

fn find_blame(
    ws: &Workspace,
    survey: &Survey,
    model: &Teammate,
    script: &str,
    report: &mut Report,
) -> Result<Option<Error>> {
    let target = report.target.clone();
    let folder = ws.store.folder("verify")?;
    let kept = folder.join("blame.log");
    let latest = folder.join(format!("{}.log", Id::random()));
    let all: Vec<&Teammate> = report
        .teammates
        .iter()
        .filter_map(|name| survey.state.find(name))
        .collect();
    let mut prerequisites: Vec<blame::Set> = Vec::new();
    for assessment in survey.select(&all) {
        let needed = survey.with_prerequisites(assessment)?;
        prerequisites.push(
            (0..all.len())
                .filter(|number| needed.contains(&&all[*number].name))
                .collect(),
        );
    }

    let mut build = |set: &blame::Set| {
        let mates: Vec<&Teammate> = set.iter().map(|number| all[*number]).collect();
        let route: Route = Plan::combine(survey, model, &mates)?;
        let commit = route.throwaway_result(ws, survey)?;
        let mut trial = Trial::open(ws, model, commit)?;
        trial.switch_to(commit, &[])?;
        report.path = Some(trial.worktree.path.clone());
        report.teammates = mates.iter().map(|mate| mate.name.clone()).collect();
        report.regenerated = route.regenerate.paths();
        Ok::<_, Error>(trial)
    };
    let mut fails = |set: &blame::Set| {
        let mut trial = build(set)?;
        let names = text::join(
            set.iter().map(|number| format!(" + {}", all[*number].name)),
            "",
        );
        ws.report(Progress::Output(
            &trial.worktree.name,
            format!("trying {}{names}", target).as_bytes(),
        ));
        let outcome = verify::run_logged(ws, &mut trial, script, &latest);
        interrupt::check()?;
        // The search only ever moves on to a smaller set, so the last failure is the one to show.
        if outcome.is_err() {
            disk::rename(&latest, &kept)?;
        }
        Ok(outcome.is_err())
    };
    let found = blame::smallest_failing_set(&prerequisites, &mut fails)?;
    disk::remove_all(&latest)?;
    report.passed = Some(found.is_none());
    let Some(found) = found else { return Ok(None) };
    // The folder is left with the work that fails. If its `setup` is what fails, that is known.
    let _ = build(&found.set)?.set_up();
    let is_built_on = |number: &usize| {
        let mut others = found.set.iter().filter(|other| *other != number);
        others.any(|other| {
            prerequisites[*other].contains(number) && !prerequisites[*number].contains(other)
        })
    };
    let (below, on_top): (Vec<usize>, Vec<usize>) =
        found.set.iter().copied().partition(is_built_on);
    let names_of = |numbers: &[usize]| numbers.iter().map(|number| &all[*number].name).collect();
    let error = Trying::Blamed {
        target: &report.target,
        names: names_of(&on_top),
        below: names_of(&below),
        output: &kept,
    }
    .into();
    report.blame = Some(Blame {
        teammates: report.teammates.clone(),
        suspects: on_top
            .iter()
            .map(|number| all[*number].name.clone())
            .collect(),
        is_smallest: found.is_smallest,
        runs: found.runs,
        output: kept.into(),
    });
    Ok(Some(error))
}
