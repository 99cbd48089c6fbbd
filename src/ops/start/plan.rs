//! Works out which agent each teammate gets, before anything is brought up.
//!
//! For the agent and for the task, the first of these that has one decides: the command line, a
//! change to the team file since the last `start`, the agent's record, and the team file. The only
//! host that is installed needs no naming.

use std::ffi::OsString;

use schemars::JsonSchema;
use serde::Serialize;

use crate::agents::record::{AgentCommand, TeamFileChoice};
use crate::agents::{self, Activity, AgentRecord, Ending, command};
use crate::config::TeamFile;
use crate::error::Result;
use crate::hosts::{Host, RunMode};
use crate::names::{Branch, Name};
use crate::ops::{Identity, launch, up};
use crate::ownership::Mode;
use crate::problem::{AgentProblem, ForgeProblem};
use crate::shipping::Verify;
use crate::store::{Agent, Declared, Purpose, Settings, State, Teammate};
use crate::team::{Effect, Team};
use crate::{limits, text};

/// What the user has asked `start` for.
#[derive(Clone)]
pub struct Request {
    /// With no names, the whole team is started.
    pub names: Vec<Name>,
    /// Whether the task is for a new teammate, which is named after it.
    pub is_new: bool,
    /// How many rivals get that task, in place of one teammate.
    pub race: Option<usize>,
    /// Whether the new teammate gets the lead's uncommitted changes.
    pub take_changes: bool,
    /// The target of the new teammate, if the command line names one.
    pub into: Option<Branch>,
    /// The teammates take turns among these.
    pub hosts: Vec<Host>,
    pub task: Option<String>,
    pub attendance: RunMode,
    /// Each agent gets these arguments too.
    pub arguments: Vec<String>,
    /// With `--land`, how often agents may be sent back before the work lands.
    pub rounds: Option<usize>,
    /// Whether `--land` stays until the pull requests are merged or closed.
    pub follows: bool,
    pub verify: Verify,
    /// Whether an interactive agent gets this terminal, and not a tmux pane.
    pub in_this_terminal: bool,
    /// What `init` would write, for a new teammate whose team has no file. `start` fills this in.
    pub guess: Option<TeamFile>,
}

/// The agents to start.
pub struct StartPlan {
    pub assignments: Vec<Assignment>,
}

/// One teammate's agent and task.
pub struct Assignment {
    pub identity: Identity,
    /// The agent's host. A command has one too, if its program is a host's.
    pub host: Option<Host>,
    pub command: AgentCommand,
    pub task: Option<String>,
    pub from_team_file: TeamFileChoice,
    pub step: AgentStep,
}

/// What `start` does about one teammate's agent.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Step")]
pub enum AgentStep {
    Start,
    /// It was stopped or has failed in this same task, and goes on with it.
    Resume,
    /// It is running, and is sent the new task as a message.
    SendTask,
    Running,
    /// It has finished this task, which is not run again.
    Finished,
    /// It has asked something, and has had no answer.
    NeedsYou,
}

impl AgentStep {
    pub fn launches(self) -> bool {
        matches!(self, AgentStep::Start | AgentStep::Resume)
    }
}

/// Brings up those of the teammates that are not up yet, or with no names the team file's.
pub fn bring_up(team: &Team, request: &Request, effect: Effect) -> Result<Option<up::Report>> {
    let names = &request.names;
    if names.is_empty() {
        return launch::bring_up_roster(team, effect);
    }
    let state = team.first().store.read()?;
    let is_missing = |name: &&Name| state.find(name).is_none_or(|teammate| !teammate.is_ready());
    // `up` also gives a new target to a task that is there already.
    let for_up = names
        .iter()
        .filter(|name| request.into.is_some() || is_missing(name));
    // A new task goes by pull request if the team's other work does.
    let label = team.first().team_label(&state);
    let mut workers = state
        .team(&label)
        .filter(|teammate| teammate.only_views().is_none());
    let teams_target = match workers.next() {
        Some(teammate)
            if request.is_new && teammate.ships_by_push() && teammate.multi_repo.is_none() =>
        {
            teammate.target.clone()
        }
        _ => None,
    };
    let request = up::Request {
        teammates: for_up.map(|name| (name.clone(), Vec::new())).collect(),
        mode: request.race.map(|_| Mode::Scratch),
        take_changes: request.take_changes,
        for_race: request.race.is_some(),
        // A member of a team must not get past the team's rules by making a task.
        for_task: request.is_new
            && team
                .first()
                .caller(&state)
                .is_none_or(|caller| caller.rights.is_task()),
        guess: request.guess.clone(),
        into: request.into.clone().or(teams_target),
        ..up::Request::default()
    };
    if request.teammates.is_empty() {
        return Ok(None);
    }
    up::up(team, &request, effect).map(Some)
}

impl StartPlan {
    pub fn make(team: &Team, request: &Request) -> Result<StartPlan> {
        let state = team.first().store.read()?;
        let file = team.first().team_file(&state)?;
        let has_verify = request.guess.as_ref().unwrap_or(&file).verify.is_some();
        if request.race.is_some() && request.rounds.is_some() && !has_verify {
            return Err(AgentProblem::RaceWithoutVerify.into());
        }
        let mut assignments = Vec::new();
        let mut hosts_in_rotation = request.hosts.iter().copied().cycle();
        for identity in teammates(team, &state, request)? {
            let is_new = state.find(&identity.name).is_none();
            if is_new && request.rounds.is_some() && identity.target.is_none() {
                return Err(AgentProblem::NowhereToLand.into());
            }
            // With several repositories, any of them may take pull requests.
            let is_local = identity
                .target
                .as_ref()
                .is_some_and(|target| !target.is_remote());
            if request.follows && is_local && team.set().is_none() {
                let name = &identity.name;
                return Err(ForgeProblem::NothingToFollow { name }.into());
            }
            let assignment = Assignment::choose(
                team,
                request,
                hosts_in_rotation.next(),
                &file,
                &state,
                identity,
            )?;
            assignment.check(team, &state, request)?;
            assignments.push(assignment);
        }
        if assignments.is_empty() {
            return Err(AgentProblem::EmptyTeam.into());
        }
        let needs_panes = request.attendance == RunMode::Interactive && !request.in_this_terminal;
        if needs_panes && which::which("tmux").is_err() {
            return Err(AgentProblem::NoTmux.into());
        }
        Ok(StartPlan { assignments })
    }

    /// Lists each host once.
    pub fn hosts(&self) -> Vec<Host> {
        let is_used = |host: &Host| {
            self.assignments
                .iter()
                .any(|assignment| assignment.host == Some(*host))
        };
        Host::all().filter(is_used).collect()
    }
}

/// Lists the teammates that the request is for: those that are up, and then those to bring up.
fn teammates(team: &Team, state: &State, request: &Request) -> Result<Vec<Identity>> {
    let label = team.first().team_label(state);
    let is_wanted = |teammate: &&Teammate| match &request.names[..] {
        [] => teammate.team == label && teammate.purpose == Purpose::Member,
        names => names.contains(&teammate.name),
    };
    let mut wanted: Vec<Identity> = state
        .teammates()
        .filter(is_wanted)
        .map(Identity::from)
        .collect();
    if let Some(coming) = bring_up(team, request, Effect::DryRun)? {
        for allocation in coming.teammates {
            if state.find(&allocation.identity.name).is_none() {
                wanted.push(allocation.identity);
            }
        }
    }
    Ok(wanted)
}

fn only_installed_host(name: &Name) -> Result<Host> {
    let is_installed = |host: &Host| which::which(host.program).is_ok();
    let installed: Vec<Host> = Host::all().filter(is_installed).collect();
    match installed[..] {
        [only] => Ok(only),
        [] => {
            let programs = Host::all().map(|host| host.program).collect();
            Err(AgentProblem::NoAgentInstalled { programs }.into())
        }
        _ => {
            let hosts = installed.iter().map(|host| host.name).collect();
            Err(AgentProblem::NoAgent { name, hosts }.into())
        }
    }
}

fn host_names() -> Vec<&'static str> {
    Host::all().map(|host| host.name).collect()
}

/// Reads the team file's `agent` as a host, if it is one, and its command.
fn command_of(agent: &Agent) -> Result<(Option<Host>, AgentCommand)> {
    let (host, program, options) = match agent {
        Agent::Host(typed) => {
            let hosts = host_names();
            let host = Host::named(typed).ok_or(AgentProblem::UnknownHost { typed, hosts })?;
            (Some(host), host.program.to_owned(), Vec::new())
        }
        Agent::Command(words) => {
            let (program, mut options) = (words[0].clone(), words[1..].to_vec());
            let host = Host::of_program(program.as_ref());
            // `["codex", "exec"]` is Codex too. teamtree adds that word where it is needed.
            if let Some(host) = host {
                options.retain(|word| !host.headless_words.contains(&word.as_str()));
            }
            (host, program, options)
        }
    };
    let arguments = Vec::new();
    Ok((
        host,
        AgentCommand {
            program,
            options,
            arguments,
        },
    ))
}

/// Reads what the team file says. What `up` has recorded fills in for a team from another file.
fn choice_of_team_file(file: &TeamFile, state: &State, name: &Name) -> TeamFileChoice {
    let teammate = state.find(name);
    let config = file.teammates.get(name).map(Declared::from);
    let config = config
        .or_else(|| teammate?.config(state).cloned())
        .unwrap_or_default();
    let agent = config
        .agent
        .or(Settings::from(file).agent)
        .or_else(|| state.settings(teammate?).agent.clone());
    TeamFileChoice {
        agent: agent.filter(|agent| *agent != Agent::Command(Vec::new())),
        task: config.task.filter(|task| !task.trim().is_empty()),
    }
}

fn choose_agent(
    name: &Name,
    asked: Option<Host>,
    declared: &TeamFileChoice,
    record: &AgentRecord,
) -> Result<(Option<Host>, AgentCommand)> {
    let has_file_changed =
        declared.agent.is_some() && declared.agent != record.from_team_file.agent;
    let is_record_wanted = match asked {
        Some(host) => record.host == Some(host),
        None => !has_file_changed,
    };
    if let Some(command) = record.command.clone()
        && is_record_wanted
    {
        return Ok((record.host, command));
    }
    let named = |host: Host| Agent::Host(host.name.into());
    let agent = asked
        .map(named)
        .or(declared.agent.clone())
        .or(record.host.map(named));
    let (host, mut command) = match agent {
        Some(agent) => command_of(&agent)?,
        None => command_of(&named(only_installed_host(name)?))?,
    };
    if let Some(last) = &record.command
        && last.program == command.program
    {
        command.arguments.clone_from(&last.arguments);
    }
    Ok((host, command))
}

fn choose_task(
    request: &Request,
    declared: &TeamFileChoice,
    record: &AgentRecord,
    last: Option<&Activity>,
) -> Option<String> {
    if let Some(task) = &request.task {
        return Some(task.clone()).filter(|task| !task.trim().is_empty());
    }
    let has_file_changed = declared.task.is_some() && declared.task != record.from_team_file.task;
    let is_finished = last
        .and_then(|last| last.outcome)
        .is_some_and(Ending::is_done);
    if has_file_changed || (is_finished && request.rounds.is_none()) {
        return declared.task.clone();
    }
    record.task.clone().or(declared.task.clone())
}

/// Decides what to do about an agent that has run before, or is running.
fn step_after(last: &Activity, task: Option<&str>, request: &Request) -> AgentStep {
    // To name a teammate or a task is to ask for it, but `--land` goes on where it has stopped.
    let is_asked =
        request.rounds.is_none() && (request.task.is_some() || !request.names.is_empty());
    let is_same_task = task.is_none() || task == last.task.as_deref();
    if last.is_running() {
        let is_new = !is_same_task || (is_asked && request.task.is_some());
        return if is_new && task.is_some() {
            AgentStep::SendTask
        } else {
            AgentStep::Running
        };
    }
    let is_done = last.outcome.is_some_and(Ending::is_done);
    if !is_same_task || last.task.is_none() || (is_done && is_asked) {
        AgentStep::Start
    } else if is_done || (last.has_said_done && request.rounds.is_some()) {
        AgentStep::Finished
    } else if last.outcome == Some(Ending::NeedsYou) && !is_asked && last.undelivered == 0 {
        AgentStep::NeedsYou
    } else {
        AgentStep::Resume
    }
}

impl Assignment {
    fn choose(
        team: &Team,
        request: &Request,
        asked: Option<Host>,
        file: &TeamFile,
        state: &State,
        identity: Identity,
    ) -> Result<Self> {
        let name = &identity.name;
        let teammate = state.find(name);
        let record = teammate
            .and_then(|teammate| AgentRecord::read(&team.first().git_dir_of(teammate).ok()?).ok())
            .unwrap_or_default();
        let last = teammate.and_then(|teammate| agents::activity(team.first(), teammate));
        let from_team_file = choice_of_team_file(file, state, name);
        let (host, mut command) = choose_agent(name, asked, &from_team_file, &record)?;
        if !request.arguments.is_empty() {
            command.arguments.clone_from(&request.arguments);
        }
        let mut task = choose_task(request, &from_team_file, &record, last.as_ref());
        let step = last.map_or(AgentStep::Start, |last| {
            step_after(&last, task.as_deref(), request)
        });
        if step != AgentStep::Start {
            task = task.or(record.task);
        }
        Ok(Assignment {
            identity,
            host,
            command,
            task,
            from_team_file,
            step,
        })
    }

    pub fn agent_name(&self) -> &str {
        self.host.map_or(&self.command.program, |host| host.name)
    }

    /// Refuses an agent that could not run.
    fn check(&self, team: &Team, state: &State, request: &Request) -> Result<()> {
        let name = &self.identity.name;
        let task = self.task.as_deref();
        if task.is_some_and(|task| text::without_nul(task).len() > limits::TASK_BYTES) {
            return Err(AgentProblem::TaskTooLong { name }.into());
        }
        if !self.step.launches() {
            return Ok(());
        }
        let headless_host = match request.attendance {
            RunMode::Headless => self.host,
            RunMode::Interactive => None,
        };
        if headless_host.is_some() && task.is_none() {
            return Err(AgentProblem::NoTask { name }.into());
        }
        // A path starts at the worktree, which may not exist yet.
        let program = &self.command.program;
        if !program.contains('/') && which::which(program).is_err() {
            return Err(AgentProblem::ProgramMissing { program }.into());
        }
        if let Some(host) = headless_host
            && let Some(is_read_only) = host.is_read_only
        {
            let lead = &command::main_checkout(team.first(), &team.first().lead_folder(state)?);
            let words = self.command.options.iter().chain(&self.command.arguments);
            let arguments: Vec<OsString> = words.map(OsString::from).collect();
            if is_read_only([lead, &self.identity.path], &arguments) {
                return Err(AgentProblem::HostIsReadOnly {
                    host: host.name,
                    program,
                    lead,
                }
                .into());
            }
        }
        Ok(())
    }
}
