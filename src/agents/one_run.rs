//! One run of an agent's program: on its task, or on what has come up since.
//!
//! ```text
//!                      the first time             later
//! a host               the brief and the task     its session is resumed with the messages
//! any other command    the task                   it is run again, with the messages as its task
//! ```

use std::cell::RefCell;
use std::ffi::OsString;
use std::process::{Child, Command};
use std::time::Duration;

use crate::agents::brief;
use crate::agents::job::{self, Writes};
use crate::agents::record::AgentCommand;
use crate::agents::transcript::Transcript;
use crate::agents::{AgentRecord, command, inbox};
use crate::error::Result;
use crate::hosts::{Host, RunMode, Start};
use crate::limits::TASK_BYTES;
use crate::problem::AgentProblem;
use crate::store::{State, Teammate};
use crate::system::processes::Process;
use crate::system::{child, interrupt, orphans};
use crate::team::{Repository, WorktreeGitDir};
use crate::text;

/// A host prints a tool's whole result as one line of JSON.
const LONGEST_LINE: usize = 16 << 20;
/// A prompt is one argument, which must stay under 128 KiB. These are the shares of its parts.
const BRIEF_BYTES: usize = 20_000;
const EARLIER_TASK_BYTES: usize = 50_000;
/// A host that has given its result gets this long to save its session and exit.
const TIME_TO_EXIT: Duration = Duration::from_secs(3);

const GO_ON: &str = "teamtree: Go on with your task. When it is finished, run `teamtree done`.";
const EARLIER_SESSION: &str =
    "An earlier session has worked on this, and its changes are in your worktree.";

/// How an agent's program has ended.
pub struct Exit {
    pub status: u8,
    /// The error with which the host has given up.
    pub failure: Option<String>,
    /// Whether the host has got as far as opening its session.
    has_begun: bool,
}

impl Exit {
    pub fn is_success(&self) -> bool {
        self.status == 0 && self.failure.is_none()
    }
}

pub struct OneRun<'a> {
    pub repository: &'a Repository,
    pub teammate: &'a Teammate,
    pub git_dir: &'a WorktreeGitDir,
    pub log: fn(&str),
}

impl OneRun<'_> {
    /// Runs the agent to its end. A host gets the `reminder`, if there is one, with its messages.
    pub fn run(&self, reminder: Option<&str>) -> Result<Exit> {
        let state = self.repository.store.read()?;
        let record = AgentRecord::read(self.git_dir)?;
        let command = record
            .command
            .as_ref()
            .ok_or(AgentProblem::NothingToSupervise)?;
        let Some(host) = record.host else {
            let messages =
                self.reopen_and_take(|record| record.inbox.take_for_command(TASK_BYTES))?;
            let mut arguments = users_arguments(command);
            if !messages.is_empty() {
                arguments.push(inbox::as_a_task(&messages));
            }
            return self.run_program(&state, &record, &command.program, arguments);
        };
        let run_host = |start: Start| {
            let arguments = host.arguments(start, &users_arguments(command));
            self.run_program(&state, &record, &command.program, arguments)
        };
        if let Some(session) = &record.session
            && record.attendance == RunMode::Headless
        {
            let prompt = &self.further_prompt(reminder)?;
            let exit = run_host(Start::Resume { prompt, session })?;
            if exit.is_success() || exit.has_begun || interrupt::requested() {
                return Ok(exit);
            }
            (self.log)("\nteamtree: The session could not be resumed, so a new one starts.\n");
        }
        let prompt = self.first_prompt(&state, &record, host, reminder)?;
        run_host(match (&prompt, record.attendance) {
            (None, _) => Start::WithoutPrompt,
            (Some(prompt), RunMode::Interactive) => Start::Interactive { prompt },
            (Some(prompt), RunMode::Headless) => Start::Headless { prompt },
        })
    }

    /// Takes what this run is to act on. That opens the work again.
    fn reopen_and_take<T>(&self, take: impl FnOnce(&mut AgentRecord) -> T) -> Result<T> {
        AgentRecord::update(self.git_dir, |record| {
            record.done = None;
            take(record)
        })
    }

    fn further_prompt(&self, reminder: Option<&str>) -> Result<String> {
        let messages = self.reopen_and_take(|record| record.inbox.take_for_host(TASK_BYTES))?;
        let prompt = paragraphs([&inbox::for_a_model(&messages), reminder.unwrap_or(GO_ON)]);
        (self.log)(&format!("\n{prompt}\n"));
        Ok(prompt)
    }

    /// Words all that a new session must know. There is nothing to say without a task or a message.
    fn first_prompt(
        &self,
        state: &State,
        record: &AgentRecord,
        host: Host,
        reminder: Option<&str>,
    ) -> Result<Option<String>> {
        let earlier = match &record.task {
            Some(task) if !record.inbox.has_task() => {
                let task = text::shorten(&text::without_nul(task), EARLIER_TASK_BYTES);
                format!("An earlier session has worked on this task:\n{task}")
            }
            _ if record.account.last_message.is_some() => EARLIER_SESSION.to_owned(),
            _ => String::new(),
        };
        let messages = self.reopen_and_take(|record| {
            record.inbox.start_over();
            record.inbox.take_for_host(TASK_BYTES - earlier.len())
        })?;
        let assignment = paragraphs([
            &earlier,
            &inbox::for_a_model(&messages),
            reminder.unwrap_or_default(),
        ]);
        if assignment.is_empty() {
            return Ok(None);
        }
        if record.attendance == RunMode::Headless {
            (self.log)(&format!("{assignment}\n"));
        }
        // The brief is in the prompt, so that an agent whose hooks do not run still gets it.
        let brief = brief::for_agent(state, self.teammate, host, record.attendance);
        Ok(Some(paragraphs([
            &text::shorten(&brief, BRIEF_BYTES),
            &assignment,
        ])))
    }

    fn run_program(
        &self,
        state: &State,
        record: &AgentRecord,
        program: &str,
        arguments: Vec<String>,
    ) -> Result<Exit> {
        let OneRun {
            repository,
            teammate,
            ..
        } = *self;
        let mut words = vec![OsString::from(program)];
        words.extend(arguments.into_iter().map(OsString::from));
        let mut command = match record.host {
            Some(host) => {
                command::for_host(repository, state, teammate, host, record.attendance, &words)?
            }
            None => command::plain(state, teammate, &words),
        };
        let brief = brief::for_teammate(state, teammate);
        command.env("TEAMTREE_BRIEF", text::shorten(&brief, TASK_BYTES));
        command::mark(&mut command, teammate);
        if record.attendance == RunMode::Headless {
            return self.run_headless(state, record, command);
        }
        let mut agent = self.spawn(state, record.host, &mut command)?;
        Ok(Exit {
            status: interrupt::leave_to_child(|| child::wait(&mut agent))?,
            failure: None,
            has_begun: true,
        })
    }

    fn run_headless(
        &self,
        state: &State,
        record: &AgentRecord,
        mut command: Command,
    ) -> Result<Exit> {
        let output = child::capture_output(&mut command)?;
        let agent = self.spawn(state, record.host, &mut command)?;
        let transcript = RefCell::new(Transcript::new(record.host, record.account.clone()));
        let on_line = |line: &[u8]| {
            for line in transcript.borrow_mut().read(line) {
                (self.log)(&line);
            }
        };
        // Claude Code stays for as long as a server that its agent has started.
        let lingers = || {
            let finished = transcript.borrow().finished;
            finished.is_some_and(|time| time.elapsed() > TIME_TO_EXIT)
        };
        let must_stop = || interrupt::requested() || lingers();
        let finished = child::pass_on(
            agent,
            orphans::wait_for,
            output,
            LONGEST_LINE,
            &on_line,
            &must_stop,
        )?;
        let status = if lingers() {
            0
        } else {
            child::exit_code(finished.status)
        };

        let mut transcript = transcript.into_inner();
        if let Some(line) = transcript.finish() {
            (self.log)(&line);
        }
        let exit = Exit {
            status,
            failure: transcript.failure,
            has_begun: transcript.session.is_some() || transcript.has_answered,
        };
        AgentRecord::update(self.git_dir, |record| {
            // The hooks may have noted denials meanwhile.
            for command in &record.account.denied {
                transcript.account.note_denied(command);
            }
            record.account = transcript.account;
            record.session = transcript.session.or(record.session.take());
        })?;
        Ok(exit)
    }

    /// Starts the agent from a thread of its own, since the fence holds for the thread that raises
    /// it, and the supervisor must stay outside.
    fn spawn(&self, state: &State, host: Option<Host>, command: &mut Command) -> Result<Child> {
        let OneRun {
            repository,
            teammate,
            ..
        } = *self;
        let fenced_run = || {
            job::fence_agent(repository, state, teammate, host, Writes::Anywhere, command)?;
            command
                .spawn()
                .map_err(|cause| child::cannot_start(command, cause))
        };
        let spawned = std::thread::scope(|scope| scope.spawn(fenced_run).join());
        let agent = spawned.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        AgentRecord::update(self.git_dir, |record| {
            record.run.process = Process::find(agent.id())
        })?;
        Ok(agent)
    }
}

fn users_arguments(command: &AgentCommand) -> Vec<String> {
    [&command.options[..], &command.arguments].concat()
}

fn paragraphs<const N: usize>(texts: [&str; N]) -> String {
    text::join(texts.iter().filter(|text| !text.is_empty()), "\n\n")
}
