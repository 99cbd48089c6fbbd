//! Tells what a teammate's agent is doing, from its record and from whether its process lives.
//!
//! A run with no report from a hook means that the agent works without its guard. Hosts skip hooks
//! in silence, so this is the only way to notice.

use std::fmt::{self, Display};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::record::{self, AgentRecord, Ending, Stage, Starter};
use super::stash;
use super::transcript::Account;
use crate::error::Error;
use crate::hint::{Command, Hint};
use crate::hosts::{Allowed, Host, Permissions, RunMode, Turn};
use crate::names::Name;
use crate::paths::DiskPath;
use crate::problem::AgentProblem;
use crate::store::Teammate;
use crate::system::disk;
use crate::team::{Repository, WorktreeGitDir};
use crate::{command, text};

const ENDED_IN_TURN: &str = "it was ended while it was at work";

/// What an agent is doing. The order is that of urgency: those who need you come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AgentState {
    /// It has asked for a permission or an answer, was started without a task, or has ended
    /// without saying that it is done.
    NeedsYou,
    Working,
    /// It will start once the agents of its `after` teammates have finished.
    Waiting,
    /// It has finished its turn, and waits for a prompt.
    Idle,
    Exited,
}

impl Display for AgentState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            AgentState::NeedsYou => "needs you",
            AgentState::Working => "working",
            AgentState::Waiting => "waiting",
            AgentState::Idle => "idle",
            AgentState::Exited => "exited",
        })
    }
}

impl Display for Ending {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Ending::Done => "done",
            Ending::ChangedNothing => "changed nothing",
            Ending::NeedsYou => "needs you",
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
    /// How it has ended, once it has exited. It is also `failed` if its turn has ended at an error.
    pub outcome: Option<Ending>,
    /// What it said of its work when it ran `done`.
    pub summary: Option<String>,
    /// The host's id for the conversation, with which it is resumed.
    pub session: Option<String>,
    #[serde(flatten)]
    pub account: Account,
    /// The line for the team file that would allow what was denied.
    pub allow: Option<String>,
    /// The seconds for which it had run when it last ended.
    pub seconds: u64,
    /// How many messages it has not got yet.
    pub undelivered: usize,
    /// What went wrong, if the agent has stopped without finishing.
    pub failure: Option<String>,
    /// The output of a headless agent.
    pub log: Option<DiskPath>,
    /// The step that turns the guard on, if the guard has not been heard from.
    pub hint: Option<Hint>,
    #[serde(skip)]
    pub stage: Stage,
    /// Whether it has run `done`. It has failed all the same if its work could not be committed.
    #[serde(skip)]
    pub has_said_done: bool,
    #[serde(skip)]
    has_cause_to_run: bool,
}

impl Activity {
    /// Returns a word or two for what the agent is doing, or for how it has ended.
    pub fn word(&self) -> String {
        self.outcome
            .map_or(self.state.to_string(), |ending| ending.to_string())
    }

    pub fn is_running(&self) -> bool {
        self.pid.is_some()
    }

    /// Tells whether the agent has stopped working, for good or until its next prompt.
    pub fn has_stopped(&self) -> bool {
        !self.is_running() || self.state == AgentState::Idle
    }

    /// Tells whether the agent has stopped by its own choice, and has messages.
    pub fn is_to_be_woken(&self) -> bool {
        let was_cut_short = matches!(self.outcome, Some(Ending::Failed | Ending::Stopped));
        self.has_cause_to_run && self.has_stopped() && !was_cut_short
    }

    /// Tells why its work is unfinished, if the agent has stopped before the end of its task.
    pub fn unfinished_work(&self, name: &Name) -> Option<Error> {
        if self.has_said_done || self.stage == Stage::HeldUp {
            return None;
        }
        let why = self.failure.as_deref()?;
        Some(if self.outcome.is_some_and(Ending::is_question) {
            AgentProblem::WorkAwaitsAnswer { name }.into()
        } else {
            let go_on = self.command_to_go_on(name);
            AgentProblem::WorkCutShort { name, why, go_on }.into()
        })
    }

    /// Returns the command that has an agent go on after a failure.
    pub fn command_to_go_on(&self, name: &Name) -> Command {
        match (self.is_running(), &self.log) {
            (true, _) => command!["teamtree", "send", name, "Go on."],
            (false, Some(_)) => command!["teamtree", "start", name, "--headless"],
            (false, None) => command!["teamtree", "start", name],
        }
    }
}

/// Returns what the teammate's agent is doing, or nothing if it has never had one.
pub fn activity(repository: &Repository, teammate: &Teammate) -> Option<Activity> {
    let git_dir = repository.agents_git_dir(teammate).ok()?;
    let (record, pid) = read_record_and_pid(&git_dir);
    if record.run.stage == Stage::NoAgent {
        return None;
    }
    let turn = record.turn();
    let is_headless = record.attendance == RunMode::Headless;
    let since = match &turn {
        Some((_, since)) if !is_headless && !record.run.stage.is_over() => *since,
        _ => record.run.since,
    };
    let turn = turn.map(|(turn, _)| turn);
    let (outcome, failure) = match (pid, &turn) {
        (None, _) => {
            let (ending, why) = ending_of(&record, turn.as_ref());
            if ending == Ending::ChangedNothing && has_branch_moved(repository, teammate, &record) {
                (Some(Ending::Done), why)
            } else {
                (Some(ending), why)
            }
        }
        (Some(_), Some(Turn::Failed(cause))) if !is_headless => {
            (Some(Ending::Failed), Some(ended_at_error(cause)))
        }
        (Some(_), _) => (None, None),
    };
    let state = match (pid, outcome) {
        (Some(_), _) => state_while_running(&record, teammate, turn.as_ref()),
        (None, Some(Ending::NeedsYou)) => AgentState::NeedsYou,
        (None, _) => AgentState::Exited,
    };
    let has_run = match record.run.stage {
        Stage::Running => pid.is_some(),
        Stage::Ended(ending) => !matches!(ending, Ending::Failed | Ending::Stopped),
        _ => false,
    };
    let unheard_host = if has_run && turn.is_none() {
        record.host
    } else {
        None
    };
    Some(Activity {
        state,
        since,
        host: record.host.map(|host| host.name.to_owned()),
        pid,
        outcome,
        failure,
        summary: record.done.as_ref().and_then(|done| done.summary.clone()),
        allow: line_for_allow(repository, teammate, &record),
        seconds: record.seconds.round() as u64,
        undelivered: record.inbox.undelivered().count(),
        log: is_headless.then(|| record::log_file(&repository.store, &teammate.name).into()),
        hint: unheard_host.map(|host| how_to_enable_hooks(host, teammate, &record)),
        stage: record.run.stage,
        has_said_done: record.done.is_some() && record.run.stage.is_over(),
        has_cause_to_run: record.inbox.calls_for_a_run(),
        task: record.task,
        session: record.session,
        account: record.account,
    })
}

/// Reads the agent's record, and finds the id of the process that keeps its run going.
fn read_record_and_pid(git_dir: &WorktreeGitDir) -> (AgentRecord, Option<u32>) {
    let read = || {
        // Whether the work is finished is unknown if the record cannot be read.
        let record = AgentRecord::read(git_dir).unwrap_or_else(|error| failed_record(&error));
        let pid = record.run.live_process().map(|process| process.pid);
        (record, pid)
    };
    let (record, pid) = read();
    if pid.is_none() && !record.run.stage.is_over() {
        // The supervisor may have recorded the end just before the look at its process.
        return read();
    }
    (record, pid)
}

/// Tells whether the teammate's branch has moved since the agent began on its task.
fn has_branch_moved(repository: &Repository, teammate: &Teammate, record: &AgentRecord) -> bool {
    let tip = repository
        .git()
        .and_then(|repo| repo.tip(&teammate.branch()));
    tip.is_ok_and(|tip| tip != record.first_tip)
}

impl AgentRecord {
    /// Records the end of a run whose processes have gone with nobody watching.
    pub fn end_if_unseen(&mut self) {
        if !self.run.stage.is_over() {
            let turn = self.turn().map(|(turn, _)| turn);
            let (ending, why) = ending_of(self, turn.as_ref());
            if !ending.is_done() {
                self.done = None;
            }
            // The time since its processes went is not known, and must not count as work.
            self.run.since = Timestamp::now();
            self.end(ending, why);
        }
    }
}

fn failed_record(error: &Error) -> AgentRecord {
    let mut record = AgentRecord::default();
    record.end(Ending::Failed, Some(error.message()));
    record
}

pub fn ended_at_error(cause: &str) -> String {
    match cause {
        "" => "its turn ended at an error".to_owned(),
        _ => format!("its turn ended at an error: {cause}"),
    }
}

/// Tells how a run whose processes are gone has ended, and why if not well.
fn ending_of(record: &AgentRecord, turn: Option<&Turn>) -> (Ending, Option<String>) {
    let run = &record.run;
    let failed = |why: &str| (Ending::Failed, Some(why.to_owned()));
    match (run.stage, turn) {
        (Stage::Ended(Ending::Stopped), _) => (Ending::Stopped, Some("it was stopped".into())),
        (Stage::Ended(ending), _) => (ending, run.why.clone()),
        (Stage::HeldUp, _) => (Ending::Failed, run.why.clone()),
        (Stage::NoAgent | Stage::Requested | Stage::Waiting, _) => {
            failed("it was ended before it started")
        }
        // From here on, nobody has seen the end: there was no supervisor, or it was killed.
        (Stage::Running, Some(Turn::Failed(cause))) => failed(&ended_at_error(cause)),
        (Stage::Running, Some(Turn::Idle | Turn::Exited))
            if record.attendance == RunMode::Interactive || record.done.is_some() =>
        {
            (Ending::Done, None)
        }
        (Stage::Running, None) if run.starter == Starter::Run => (Ending::Done, None),
        (Stage::Running, _) => failed(ENDED_IN_TURN),
    }
}

fn state_while_running(
    record: &AgentRecord,
    teammate: &Teammate,
    turn: Option<&Turn>,
) -> AgentState {
    if record.run.stage == Stage::Waiting {
        return AgentState::Waiting;
    }
    // A headless host refuses what it would have to ask about, and goes on.
    if record.attendance == RunMode::Headless {
        return AgentState::Working;
    }
    match turn {
        Some(Turn::AtDialog) => AgentState::NeedsYou,
        None if record.is_silent_for_now() => AgentState::NeedsYou,
        _ if is_at_first_dialog(record, teammate) => AgentState::NeedsYou,
        Some(Turn::Idle | Turn::Failed(_) | Turn::Exited) => AgentState::Idle,
        Some(Turn::Working) | None => AgentState::Working,
    }
}

/// Tells whether the host is asking for trust, or for a review of its hooks.
///
/// A host asks that before it runs any hook, so only its pane shows the question.
fn is_at_first_dialog(record: &AgentRecord, teammate: &Teammate) -> bool {
    let run = &record.run;
    let has_had_a_prompt = run
        .hooks
        .as_ref()
        .is_some_and(|hooks| hooks.prompted.is_some());
    if has_had_a_prompt || record.host.is_none() {
        return false;
    }
    let screen = run.pane.as_ref().and_then(|pane| pane.screen(teammate));
    screen.is_some_and(|screen| screen.shows_a_dialog())
}

fn line_for_allow(
    repository: &Repository,
    teammate: &Teammate,
    record: &AgentRecord,
) -> Option<String> {
    let mut denied = record.account.denied.clone();
    // teamtree's own hook refuses these, whatever is allowed.
    denied.retain(|line| !stash::stashes(line));
    if denied.is_empty() || record.host?.permissions != Permissions::AllowList {
        return None;
    }
    let state = repository.store.read().ok()?;
    let new = Allowed::of(&state, teammate).entries_for(&denied);
    let all = state.settings(teammate).allow.iter().chain(&new);
    let quoted = text::join(all.map(|entry| toml::Value::from(entry.as_str())), ", ");
    (!new.is_empty()).then(|| format!("allow = [{quoted}]"))
}

/// Finds the first thing that keeps a host from running the hooks in a worktree.
fn how_to_enable_hooks(host: Host, teammate: &Teammate, record: &AgentRecord) -> Hint {
    let name = &teammate.name;
    let file = host.settings_file;
    let has_hooks = |top: &std::path::Path| {
        let text = disk::read_text(&top.join(file)).ok().flatten();
        let needle = format!(" hook {}", host.name);
        host.hooks.come_as_arguments || text.is_some_and(|text| text.contains(&needle))
    };
    let sync = command!["teamtree", "sync", name];
    let mut hint = if has_hooks(&teammate.folder()) {
        let advice = format!("See that hooks are not turned off in {}.", host.name);
        host.activation(&teammate.lead_folder())
            .unwrap_or(advice.into())
    } else if !teammate.carries {
        format!("Its worktree carries nothing, so it has hooks only if git tracks {file}.").into()
    } else if has_hooks(&teammate.lead_folder()) {
        Hint::run(
            format!("If git tracks {file}, commit it. To bring the hooks in"),
            sync,
        )
    } else {
        let install = command!["teamtree", "install", host.name];
        Hint::run("To install the hooks, before you start it again", install).then(sync)
    };
    let mut finding = format!("{name}'s guard has not been heard from");
    if record.is_silent_for_now() {
        finding += ", which is normal until its first prompt";
    }
    hint.text = format!("{finding}. {}", hint.text);
    hint
}
