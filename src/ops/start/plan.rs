//! Works out which agent each teammate gets, before anything is brought up.
//!
//! For the agent and for the task, the first of these that has one decides: the command line, the
//! teammate's table in the team file, and for the agent the top of the team file.

use crate::agents::launch::Order;
use crate::agents::{self, AgentState};
use crate::config::{self, TeamFile};
use crate::error::Result;
use crate::hosts::{Attendance, Host};
use crate::names::Name;
use crate::ops::{Identity, brief, launch, up};
use crate::problem::Agents;
use crate::store::{Agent, Declared, Purpose, Settings, State, Teammate};
use crate::workspace::{Effect, Workspace};

/// What the user has asked `start` for.
pub struct Request {
    /// With no names, the whole team is started.
    pub names: Vec<Name>,
    pub agent: Option<Host>,
    pub task: Option<String>,
    pub attendance: Attendance,
    /// Each agent gets these arguments too.
    pub arguments: Vec<String>,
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
    pub is_running: bool,
}

/// Brings up those of the teammates that are not up yet, or with no names the team file's.
pub fn bring_up(ws: &Workspace, names: &[Name], effect: Effect) -> Result<Option<up::Report>> {
    if names.is_empty() {
        return launch::bring_up_roster(ws, effect);
    }
    let state = ws.store.read()?;
    let is_missing = |name: &&Name| state.find(name).is_none_or(|mate| !mate.is_ready());
    let missing = names.iter().filter(is_missing);
    let request = up::Request {
        teammates: missing.map(|name| (name.clone(), Vec::new())).collect(),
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
        let file = TeamFile::read(&ws.lead(&state)?.top.join(config::FILE_NAME))?;
        let file = file.unwrap_or_default();
        let mut assignments = Vec::new();
        for identity in teammates(ws, &state, &request.names)? {
            let mate = state.find(&identity.name);
            let mut assignment = Assignment::choose(request, &file, &state, identity)?;
            assignment.is_running = mate.is_some_and(|mate| has_running_agent(ws, mate));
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
fn teammates(ws: &Workspace, state: &State, names: &[Name]) -> Result<Vec<Identity>> {
    let team = ws.team(state);
    let is_wanted = |mate: &&Teammate| match names {
        [] => mate.team == team && mate.purpose == Purpose::Member,
        names => names.contains(&mate.name),
    };
    let mut wanted: Vec<Identity> = state
        .teammates()
        .filter(is_wanted)
        .map(Identity::from)
        .collect();
    if let Some(coming) = bring_up(ws, names, Effect::DryRun)? {
        for allocation in coming.teammates {
            if state.find(&allocation.identity.name).is_none() {
                wanted.push(allocation.identity);
            }
        }
    }
    Ok(wanted)
}

fn host_names() -> Vec<&'static str> {
    Host::all().map(|host| host.name()).collect()
}

impl Assignment {
    fn choose(
        request: &Request,
        file: &TeamFile,
        state: &State,
        identity: Identity,
    ) -> Result<Self> {
        let name = &identity.name;
        // What `up` has recorded fills in for a team that came from another file.
        let mate = state.find(name);
        let role = file.teammates.get(name).map(Declared::from);
        let role = role.or_else(|| mate?.declared.clone()).unwrap_or_default();
        let asked = request.agent.map(|host| Agent::Host(host.name().into()));
        let agent = asked
            .or(role.agent)
            .or(Settings::from(file).agent)
            .or_else(|| state.settings(mate?).agent.clone());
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
            is_running: false,
        })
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
            _ if self.is_running => return Ok(()),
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

    pub fn order(&self, request: &Request, state: &State, mate: &Teammate) -> Order {
        let mut order = Order {
            command: self.command.clone(),
            has_task: self.task.is_some(),
            has_brief: false,
        };
        let Some(host) = self.named_host() else {
            order.command.extend_from_slice(&request.arguments);
            if let Some(task) = &self.task {
                order.command.push(task.clone());
            }
            return order;
        };
        // The brief is in the prompt, so that an agent whose hooks do not run still gets it.
        let brief = brief::for_teammate(state, mate);
        let prompt = self
            .task
            .as_ref()
            .map(|task| format!("{brief}\n\nYour task:\n{task}"));
        order.has_brief = prompt.is_some();
        order.command = host.start_command(prompt.as_deref(), request.attendance);
        order.command.extend_from_slice(&request.arguments);
        order
    }
}
