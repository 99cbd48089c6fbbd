//! Works out which agent each teammate gets, before anything is brought up.
//!
//! For the agent and for the task, the first of these that has one decides: the command line, the
//! teammate's table in the team file, and for the agent the top of the team file, the host of its
//! last run, and the only host that is installed.

use schemars::JsonSchema;
use serde::Serialize;

use super::naming;
use crate::agents::launch::{Launch, Order};
use crate::agents::{self, Activity, AgentState, Ending};
use crate::config::TeamFile;
use crate::error::Result;
use crate::hosts::{Attendance, Host};
use crate::names::Name;
use crate::ops::{Identity, launch, up};
use crate::problem::Agents;
use crate::store::{Agent, Declared, Purpose, Settings, State, Teammate};
use crate::workspace::{Effect, Workspace};

/// What the user has asked `start` for.
#[derive(Clone)]
pub struct Request {
    /// With no names, the whole team is started.
    pub names: Vec<Name>,
    /// Whether the task is for a new teammate, which is named after it.
    pub is_new: bool,
    /// How many rivals get that task, in place of one teammate.
    pub race: Option<usize>,
    /// The teammates take turns among these.
    pub hosts: Vec<Host>,
    pub task: Option<String>,
    pub attendance: Attendance,
    /// Each agent gets these arguments too.
    pub arguments: Vec<String>,
    /// With `--land`, how often agents may be sent back before the work lands.
    pub rounds: Option<usize>,
}

/// The agents to start.
pub struct Plan {
    pub assignments: Vec<Assignment>,
}

/// One teammate's agent and task.
pub struct Assignment {
    pub identity: Identity,
    /// The agent's host. A command has one too, if its program is a host's.
    pub host: Option<Host>,
    /// The command from the team file. It is empty if the agent was named as a host.
    command: Vec<String>,
    pub task: Option<String>,
    pub step: Step,
}

/// What `start` does about one teammate's agent.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    Start,
    /// It was stopped or has failed in this same task, and goes on with it.
    Resume,
    /// It is running, and is sent the new task as a message.
    SendTask,
    Running,
    /// It has finished this task, which is not run again.
    Finished,
}

impl Step {
    pub fn launches(self) -> bool {
        matches!(self, Step::Start | Step::Resume)
    }
}

impl Request {
    /// Gives a request for new teammates their names. `--land` goes on with those that it has made.
    pub(super) fn with_names(&self, ws: &Workspace) -> Result<Request> {
        let mut request = self.clone();
        if let Some(task) = self.task.as_deref().filter(|_| self.is_new) {
            let state = ws.store.read()?;
            if self.rounds.is_some() {
                request.names = naming::earlier_names(ws, &state, task, self.race.is_some());
            }
            if request.names.is_empty() {
                request.names = naming::new_names(ws, &state, task, self.race)?;
            }
        }
        Ok(request)
    }
}

/// Brings up those of the teammates that are not up yet, or with no names the team file's.
pub fn bring_up(ws: &Workspace, request: &Request, effect: Effect) -> Result<Option<up::Report>> {
    let names = &request.names;
    if names.is_empty() {
        return launch::bring_up_roster(ws, effect);
    }
    let state = ws.store.read()?;
    let is_missing = |name: &&Name| state.find(name).is_none_or(|mate| !mate.is_ready());
    let missing = names.iter().filter(is_missing);
    let request = up::Request {
        teammates: missing.map(|name| (name.clone(), Vec::new())).collect(),
        mode: request.race.map(|_| crate::ownership::Mode::Scratch),
        for_race: request.race.is_some(),
        // A new task goes by pull request if the team's other work does.
        into: state
            .team(&ws.team(&state))
            .next()
            .filter(|it| request.is_new && it.ships_by_push() && it.seat.is_none())
            .and_then(|it| it.target.clone()),
        ..up::Request::default()
    };
    if request.teammates.is_empty() {
        return Ok(None);
    }
    up::up(ws, &request, effect).map(Some)
}

pub fn has_running_agent(ws: &Workspace, mate: &Teammate) -> bool {
    agents::activity(ws, mate).is_some_and(|activity| activity.state != AgentState::Exited)
}

impl Plan {
    pub fn make(ws: &Workspace, request: &Request) -> Result<Plan> {
        let state = ws.store.read()?;
        let file = ws.team_file(&state)?;
        if request.race.is_some() && request.rounds.is_some() && file.verify.is_none() {
            return Err(Agents::RaceWithoutVerify.into());
        }
        let mut assignments = Vec::new();
        let mut turns = request.hosts.iter().copied().cycle();
        for identity in teammates(ws, &state, request)? {
            let mate = state.find(&identity.name);
            let mut assignment =
                Assignment::choose(ws, request, turns.next(), &file, &state, identity)?;
            if let Some(activity) = mate.and_then(|mate| agents::activity(ws, mate)) {
                assignment.step = assignment.step_after(&activity, request);
            }
            assignment.check(request)?;
            assignments.push(assignment);
        }
        if assignments.is_empty() {
            return Err(Agents::EmptyTeam.into());
        }
        if request.attendance == Attendance::Interactive && which::which("tmux").is_err() {
            return Err(Agents::NoTmux.into());
        }
        Ok(Plan { assignments })
    }

    /// Lists each host once.
    pub fn hosts(&self) -> Vec<Host> {
        let is_used = |host: &Host| self.assignments.iter().any(|one| one.host == Some(*host));
        Host::all().filter(is_used).collect()
    }
}

/// Lists the teammates that the request is for: those that are up, and then those to bring up.
fn teammates(ws: &Workspace, state: &State, request: &Request) -> Result<Vec<Identity>> {
    let team = ws.team(state);
    let is_wanted = |mate: &&Teammate| match &request.names[..] {
        [] => mate.team == team && mate.purpose == Purpose::Member,
        names => names.contains(&mate.name),
    };
    let mut wanted: Vec<Identity> = state
        .teammates()
        .filter(is_wanted)
        .map(Identity::from)
        .collect();
    if let Some(coming) = bring_up(ws, request, Effect::DryRun)? {
        for allocation in coming.teammates {
            if state.find(&allocation.identity.name).is_none() {
                wanted.push(allocation.identity);
            }
        }
    }
    Ok(wanted)
}

fn only_installed_host() -> Option<Host> {
    let is_installed =
        |host: &Host| which::which(&host.start_command(None, Attendance::Headless)[0]).is_ok();
    let mut installed = Host::all().filter(is_installed);
    installed.next().filter(|_| installed.next().is_none())
}

fn host_names() -> Vec<&'static str> {
    Host::all().map(|host| host.name()).collect()
}

impl Assignment {
    fn choose(
        ws: &Workspace,
        request: &Request,
        asked: Option<Host>,
        file: &TeamFile,
        state: &State,
        identity: Identity,
    ) -> Result<Self> {
        let name = &identity.name;
        // What `up` has recorded fills in for a team that came from another file.
        let mate = state.find(name);
        let role = file.teammates.get(name).map(Declared::from);
        let role = role.or_else(|| mate?.declared.clone()).unwrap_or_default();
        let named = |host: Host| Agent::Host(host.name().into());
        let agent = asked
            .map(named)
            .or(role.agent)
            .or(Settings::from(file).agent)
            .or_else(|| state.settings(mate?).agent.clone())
            .or_else(|| Launch::read(&ws.admin(mate?).ok()?)?.host().map(named))
            .or_else(|| only_installed_host().map(named));
        let hosts = host_names();
        let (host, command) = match agent {
            Some(Agent::Host(typed)) => match Host::named(&typed) {
                Some(host) => (Some(host), Vec::new()),
                None => {
                    return Err(Agents::UnknownHost {
                        typed: &typed,
                        hosts,
                    }
                    .into());
                }
            },
            Some(Agent::Command(words)) if !words.is_empty() => {
                (Host::of_program(words[0].as_ref()), words)
            }
            _ => return Err(Agents::NoAgent { name, hosts }.into()),
        };
        let task = request.task.clone().or(role.task);
        Ok(Assignment {
            identity,
            host,
            command,
            task: task.filter(|task| !task.trim().is_empty()),
            step: Step::Start,
        })
    }

    fn step_after(&mut self, last: &Activity, request: &Request) -> Step {
        // To name a teammate or a task is to ask for it, but `--land` goes on where it has stopped.
        let is_asked =
            request.rounds.is_none() && (request.task.is_some() || !request.names.is_empty());
        let is_same = self.task.is_none() || self.task == last.task;
        let is_same_agent = last.host.as_deref() == self.host.map(|host| host.name());
        let step = match last.outcome {
            None if is_same && (request.task.is_none() || !is_asked) => Step::Running,
            None if self.task.is_some() => Step::SendTask,
            None => Step::Running,
            Some(_) if !is_same || last.task.is_none() => Step::Start,
            Some(Ending::Done | Ending::ChangedNothing) if is_asked => Step::Start,
            Some(Ending::Done | Ending::ChangedNothing) => Step::Finished,
            Some(_) if is_same_agent => Step::Resume,
            Some(_) => Step::Start,
        };
        if step != Step::Start {
            self.task = self.task.take().or(last.task.clone());
        }
        step
    }

    /// Returns the host that was named, as opposed to one that a command happens to run.
    fn named_host(&self) -> Option<Host> {
        self.host.filter(|_| self.command.is_empty())
    }

    pub fn agent_name(&self) -> &str {
        match self.named_host() {
            Some(host) => host.name(),
            None => &self.command[0],
        }
    }

    /// Refuses an agent that could not run.
    fn check(&self, request: &Request) -> Result<()> {
        let name = &self.identity.name;
        let program = match self.named_host() {
            _ if !self.step.launches() => return Ok(()),
            Some(_) if request.attendance == Attendance::Headless && self.task.is_none() => {
                return Err(Agents::NoTask { name }.into());
            }
            Some(host) => &host.start_command(None, request.attendance)[0],
            None => &self.command[0],
        };
        // A path starts at the worktree, which may not exist yet.
        if !program.contains('/') && which::which(program).is_err() {
            return Err(Agents::ProgramMissing { program }.into());
        }
        Ok(())
    }

    pub fn order(&self, request: &Request) -> Order {
        Order {
            command: self.command.clone(),
            arguments: request.arguments.clone(),
            task: self.task.clone(),
        }
    }
}
