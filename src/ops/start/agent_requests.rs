//! Notes in the agents' records that they are to run.

use super::plan::{AgentStep, Assignment, Request, StartPlan};
use crate::agents::inbox::Source;
use crate::agents::launch::request_run;
use crate::agents::messages;
use crate::agents::{AgentRecord, command};
use crate::error::Result;
use crate::hint::Hint;
use crate::hosts::{Host, RunMode};
use crate::integrate::RepoStatus;
use crate::names::Name;
use crate::ops::sync;
use crate::problem::AgentProblem;
use crate::store::{State, Teammate};
use crate::system::disk;
use crate::system::processes::Callers;
use crate::team::{Effect, Repository, Team};

/// Asks for each agent that is to run, and returns their teammates' names.
pub(super) fn record(
    team: &Team,
    request: &Request,
    plan: &StartPlan,
    hints: &mut Vec<Hint>,
) -> Result<Vec<Name>> {
    sync_before_launch(team, plan, hints)?;

    let state = team.first().store.read()?;
    let source = team
        .first()
        .caller(&state)
        .map_or(Source::Task, |caller| Source::Teammate(caller.name.clone()));
    let rivals = if request.race.is_some() {
        &request.names[..]
    } else {
        &[]
    };
    let mut requested = Vec::new();
    for assignment in &plan.assignments {
        let teammate = state.get(&assignment.identity.name)?;
        let assign =
            |record: &mut AgentRecord| assignment.write_into(record, request.attendance, rivals);
        if assignment.step.launches() && request_run(team.first(), &state, teammate, assign)? {
            requested.push(teammate.name.clone());
        } else if let Some(task) = update_without_launch(team, teammate, assignment, request)? {
            messages::deliver(team.first(), teammate, source.clone(), &task)?;
        }
    }
    Ok(requested)
}

/// Syncs each teammate that is about to start, if it lacks its host's hooks or is idle and behind.
fn sync_before_launch(team: &Team, plan: &StartPlan, hints: &mut Vec<Hint>) -> Result<()> {
    let state = team.first().store.read()?;
    for assignment in &plan.assignments {
        if !assignment.step.launches() {
            continue;
        }
        let teammate = state.get(&assignment.identity.name)?;
        let needs_hooks = match assignment.host {
            Some(host) => lacks_hooks(team, teammate, host)?,
            None => false,
        };
        if needs_hooks
            || team
                .first()
                .ask_each(&state, teammate, is_idle_and_behind)?
                .contains(&true)
        {
            // If the sync is refused, the agent still starts.
            let request = sync::Request::of(std::slice::from_ref(&teammate.name));
            if let Some(refusal) = sync::sync(team, &request, Effect::Apply)?.error {
                hints.push(
                    format!("{} was not synced: {}", teammate.name, refusal.message()).into(),
                );
            }
        }
    }
    Ok(())
}

impl Assignment {
    /// Prepares the record for this agent's next run.
    fn write_into(&self, record: &mut AgentRecord, attendance: RunMode, rivals: &[Name]) {
        if self.step == AgentStep::Start {
            *record = AgentRecord {
                task: self.task.clone(),
                inbox: record.inbox.for_new_task(self.task.as_deref()),
                rivals: if rivals.is_empty() {
                    record.rivals.clone()
                } else {
                    rivals.to_vec()
                },
                ..AgentRecord::default()
            };
        }
        if record.host != self.host {
            record.session = None;
        }
        record.host = self.host;
        record.command = Some(self.command.clone());
        record.attendance = attendance;
        record.from_team_file = self.from_team_file.clone();
    }
}

/// Keeps what this `start` has said for the agent's next run. Returns a task that is new to it.
fn update_without_launch(
    team: &Team,
    teammate: &Teammate,
    assignment: &Assignment,
    request: &Request,
) -> Result<Option<String>> {
    AgentRecord::update(&team.first().git_dir_of(teammate)?, |record| {
        if record.run.stage.is_over() && request.rounds.is_some() {
            assignment.write_into(record, request.attendance, &[]);
        } else if record.host == assignment.host && record.command.is_some() {
            record.command = Some(assignment.command.clone());
        }
        // Another `start` may have got in first, with the same task or another.
        if assignment.step != AgentStep::SendTask
            && (record.task == assignment.task || assignment.step != AgentStep::Start)
        {
            return None;
        }
        record
            .from_team_file
            .task
            .clone_from(&assignment.from_team_file.task);
        record.task = assignment.task.clone().or(record.task.take());
        assignment.task.clone()
    })
}

/// Refuses a worktree that a host must not start in, and tells whether a sync would bring it hooks.
fn lacks_hooks(team: &Team, teammate: &Teammate, host: Host) -> Result<bool> {
    let name = &teammate.name;
    let files = &command::unseen_host_settings(team.first(), teammate)?;
    if !files.is_empty() {
        return Err(AgentProblem::UnseenHostSettings { name, files }.into());
    }
    let in_lead = disk::read(&teammate.lead_folder().join(host.settings_file))?;
    let in_worktree = disk::read(&teammate.folder().join(host.settings_file))?;
    Ok(teammate.carries && !host.hooks.come_as_arguments && in_lead != in_worktree)
}

/// Tells whether a teammate has nothing to land, and its target has moved on.
fn is_idle_and_behind(repository: &Repository, state: &State, teammate: &Teammate) -> Result<bool> {
    let repo = repository.git()?;
    let target = match &teammate.target {
        Some(target) => repo.tip(target)?,
        None => None,
    };
    let (Some(target), Some(tip)) = (target, repo.tip(&teammate.branch())?) else {
        return Ok(false);
    };
    // A reviewer is to see the very commit that it was given.
    if teammate.rights.mode == crate::ownership::Mode::ReadOnly || repo.contains(tip, target)? {
        return Ok(false);
    }
    let repo_status = RepoStatus::of(repository, state, &[teammate], Callers::OnlyTheWork)?;
    let teammate_status = repo_status.get(teammate)?;
    Ok(teammate_status.unlanded.is_empty() && !teammate_status.has_commits_to_land())
}
