//! Tells what a teammate's agent is doing, from its launch and from what its hooks have reported.
//!
//! A launch that is running with no report from a hook means that the agent works without its
//! guard. Hosts skip hooks in silence, so this is the only way to notice.

use std::fmt::{self, Display};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::inbox;
use super::launch::{self, Launch, Stage};
use super::transcript::Summary;
use super::turns::{HookReport, Reported};
use crate::error::Error;
use crate::hint::Hint;
use crate::hosts::{Allowed, Attendance, Host};
use crate::paths::DiskPath;
use crate::problem::Agents;
use crate::store::Teammate;
use crate::system::disk;
use crate::workspace::{Admin, Workspace};
use crate::{command, text};

/// What an agent is doing. The order is that of urgency: those who need you come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AgentState {
    /// It has asked for a permission or an answer, or was started without a task.
    NeedsYou,
    Working,
    /// It will start once the agents of its `after` teammates have finished.
    Waiting,
    /// It has finished its turn, and waits for a prompt.
    Idle,
    Exited,
}

impl Display for AgentState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            AgentState::NeedsYou => "needs you",
            AgentState::Working => "working",
            AgentState::Waiting => "waiting",
            AgentState::Idle => "idle",
            AgentState::Exited => "exited",
        })
    }
}

/// How an agent has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Done,
    ChangedNothing,
    /// It was refused something, and has changed nothing.
    Denied,
    Failed,
    Stopped,
}

impl Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Ending::Done => "done",
            Ending::ChangedNothing => "changed nothing",
            Ending::Denied => "was denied",
            Ending::Failed => "failed",
            Ending::Stopped => "stopped",
        })
    }
}

/// What a teammate's agent is doing, and since when.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Activity {
    pub state: AgentState,
    #[schemars(with = "String")]
    pub since: Timestamp,
    /// The agent's host, if it is one that teamtree knows.
    pub host: Option<String>,
    /// While the agent runs, ending this process ends it.
    pub pid: Option<u32>,
    pub task: Option<String>,
    /// How it has ended, once it has exited.
    pub outcome: Option<Ending>,
    #[serde(flatten)]
    pub summary: Summary,
    /// The line for the team file that would allow what was denied.
    pub allow: Option<String>,
    /// The seconds for which it had run when it last ended.
    pub seconds: u64,
    /// How many messages it has not got yet.
    pub undelivered: usize,
    #[serde(skip)]
    has_cause_to_run: bool,
    /// What went wrong, if the agent has exited without finishing.
    pub failure: Option<String>,
    /// The output of a headless agent.
    pub log: Option<DiskPath>,
    /// The step that turns the guard on, if the guard has not been heard from.
    pub hint: Option<Hint>,
}

impl Activity {
    fn new(state: AgentState, since: Timestamp, host: Option<String>) -> Activity {
        Activity {
            state,
            since,
            host,
            pid: None,
            task: None,
            outcome: None,
            summary: Summary::default(),
            allow: None,
            seconds: 0,
            undelivered: 0,
            has_cause_to_run: false,
            failure: None,
            log: None,
            hint: None,
        }
    }

    /// Returns a word or two for how it is, or how it has ended.
    pub fn word(&self) -> String {
        self.outcome
            .map_or(self.state.to_string(), |it| it.to_string())
    }

    /// Tells whether it has finished well, and has messages.
    pub fn is_to_be_woken(&self) -> bool {
        self.has_cause_to_run && self.has_stopped() && self.failure.is_none()
    }

    /// Tells whether the agent has stopped working, for good or for its next prompt.
    pub fn has_stopped(&self) -> bool {
        matches!(self.state, AgentState::Idle | AgentState::Exited)
    }
}

/// Returns what the teammate's agent is doing, or nothing if it has never had one.
pub fn activity(ws: &Workspace, mate: &Teammate) -> Option<Activity> {
    let admin = ws.admin(mate).ok()?;
    let (mut activity, launch) = observe(ws, mate, &admin)?;
    activity.undelivered = inbox::count(&admin);
    let runs = launch.as_ref().map_or(0, |it| it.runs_for_teammates);
    activity.has_cause_to_run = inbox::calls_for_a_run(&admin, runs);
    if activity.state != AgentState::Exited {
        return Some(activity);
    }
    let has_changed_nothing = launch.as_ref().is_some_and(|launch| {
        let tip = ws.repo().and_then(|repo| repo.tip(&mate.branch()));
        let is_at_start = tip.is_ok_and(|tip| tip.is_some() && tip == launch.start);
        launch.attendance == Attendance::Headless && is_at_start && !launch.has_left_files
    });
    let Summary {
        denied,
        denied_tools,
        ..
    } = &activity.summary;
    activity.outcome = Some(match launch.as_ref().map(|launch| &launch.stage) {
        Some(Stage::Stopped) => Ending::Stopped,
        _ if activity.failure.is_some() => Ending::Failed,
        _ if !has_changed_nothing => Ending::Done,
        _ if denied.is_empty() && denied_tools.is_empty() => Ending::ChangedNothing,
        _ => Ending::Denied,
    });
    if !denied.is_empty()
        && launch?
            .host()
            .is_some_and(|host| host.takes_allowed_commands())
    {
        let state = ws.store.read().ok()?;
        let new = Allowed::of(&state, mate).entries_for(denied);
        let all = state.settings(mate).allow.iter().chain(&new);
        let quoted = text::join(all.map(|it| toml::Value::from(it.as_str())), ", ");
        activity.allow = (!new.is_empty()).then(|| format!("allow = [{quoted}]"));
    }
    Some(activity)
}

/// Tells why the teammate's work may be half done, if its agent has not ended by its own choice.
pub fn cut_short(ws: &Workspace, mate: &Teammate) -> Option<Error> {
    let (activity, launch) = observe(ws, mate, &ws.agents_admin(mate).ok()?)?;
    let has_never_run = launch.is_some_and(|it| matches!(it.stage, Stage::HeldUp { .. }));
    let why = activity.failure.as_deref().filter(|_| !has_never_run)?;
    let (name, is_headless) = (&mate.name, activity.log.is_some());
    Some(
        Agents::WorkCutShort {
            name,
            why,
            is_headless,
        }
        .into(),
    )
}

fn observe(ws: &Workspace, mate: &Teammate, admin: &Admin) -> Option<(Activity, Option<Launch>)> {
    let Some(mut launch) = Launch::read(admin) else {
        return Some((from_hooks(HookReport::read(admin)?), None));
    };
    let is_alive = launch.is_alive();
    if !is_alive {
        // The launch may have recorded its end just before the look at its process.
        launch = Launch::read(admin)?;
    }
    let report = HookReport::read(admin);
    let mut activity = from_launch(&launch, is_alive, report.as_ref());
    activity.task = launch.task(admin);
    if launch.attendance == Attendance::Headless {
        activity.log = Some(launch::log_file(&ws.store, &mate.name).into());
    }
    let has_run = match launch.stage {
        Stage::Running => is_alive,
        Stage::Exited { .. } => true,
        _ => false,
    };
    if has_run && report.is_none() {
        activity.hint = launch.host().map(|host| how_to_guard(host, mate, &launch));
    }
    Some((activity, Some(launch)))
}

fn from_hooks(report: HookReport) -> Activity {
    let process = report.process.filter(|process| process.is_alive());
    let state = match report.state {
        _ if process.is_none() => AgentState::Exited,
        Reported::Working => AgentState::Working,
        Reported::NeedsYou => AgentState::NeedsYou,
        Reported::Idle => AgentState::Idle,
        Reported::Exited => AgentState::Exited,
    };
    let mut failure = None;
    if process.is_none() && matches!(report.state, Reported::Working | Reported::NeedsYou) {
        failure = Some(ENDED_IN_TURN.to_owned());
    }
    Activity {
        pid: process.map(|process| process.pid),
        failure,
        ..Activity::new(state, report.since, Some(report.host))
    }
}

const ENDED_IN_TURN: &str = "it was ended while it was at work";

fn from_launch(launch: &Launch, is_alive: bool, report: Option<&HookReport>) -> Activity {
    let mut activity = Activity {
        summary: launch.summary.clone(),
        seconds: launch.seconds.round() as u64,
        ..Activity::new(AgentState::Exited, launch.since, launch.host.clone())
    };
    let reported = report.map(|report| report.state);
    let is_interactive = launch.attendance == Attendance::Interactive;
    if !is_alive {
        let was_done = matches!(reported, Some(Reported::Idle | Reported::Exited));
        activity.failure = match &launch.stage {
            Stage::Exited { status: 0 } => None,
            // Closing the pane of an idle agent ends it with a signal.
            Stage::Exited { status: 128.. } if was_done && is_interactive => None,
            Stage::Exited { status } => Some(format!("it exited with status {status}")),
            Stage::Failed { why } | Stage::LeftWork { why } | Stage::HeldUp { why } => {
                Some(why.clone())
            }
            Stage::Stopped => Some("it was stopped".into()),
            Stage::Requested | Stage::Waiting => Some("it was ended before it started".into()),
            // Nobody has seen how it ended: `run` started it, or its pane was closed.
            Stage::Running if was_done || launch.order.is_none() && report.is_none() => None,
            Stage::Running => Some(ENDED_IN_TURN.into()),
        };
        return activity;
    }
    activity.pid = Some(launch.process.pid);
    activity.state = match (&launch.stage, reported) {
        (Stage::Waiting, _) => AgentState::Waiting,
        // A headless host refuses what it would have to ask about, and goes on.
        _ if !is_interactive => AgentState::Working,
        (_, Some(Reported::NeedsYou)) => AgentState::NeedsYou,
        (_, None) if launch.is_silent_for_now() => AgentState::NeedsYou,
        (_, Some(Reported::Idle | Reported::Exited)) => AgentState::Idle,
        (_, Some(Reported::Working) | None) => AgentState::Working,
    };
    if let Some(report) = report.filter(|_| is_interactive) {
        activity.since = report.since;
    }
    activity
}

/// Finds the first thing that keeps a host from running the hooks in a worktree.
fn how_to_guard(host: Host, mate: &Teammate, launch: &Launch) -> Hint {
    let name = &mate.name;
    let file = host.settings_file();
    let has_hooks = |top: &std::path::Path| {
        let text = disk::read_text(&top.join(file)).ok().flatten();
        let needle = format!(" hook {}", host.name());
        host.takes_hooks_as_arguments() || text.is_some_and(|text| text.contains(&needle))
    };
    let sync = command!["teamtree", "sync", name];
    let mut hint = if has_hooks(&mate.folder()) {
        let advice = format!("See that hooks are not turned off in {}.", host.name());
        host.activation(&mate.lead_folder())
            .unwrap_or(advice.into())
    } else if !mate.carries {
        format!("Its worktree carries nothing, so it has hooks only if git tracks {file}.").into()
    } else if has_hooks(&mate.lead_folder()) {
        Hint::run(
            format!("If git tracks {file}, commit it. To bring the hooks in"),
            sync,
        )
    } else {
        let install = command!["teamtree", "install", host.name()];
        Hint::run("To install the hooks, before you start it again", install).then(sync)
    };
    let mut finding = format!("{name}'s guard has not been heard from");
    if launch.is_silent_for_now() {
        finding += ", which is normal until its first prompt";
    }
    hint.text = format!("{finding}. {}", hint.text);
    hint
}
