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

use crate::agents::command;
use crate::agents::inbox::{self, Taken};
use crate::agents::launch::{Launch, Order, Stage};
use crate::agents::transcript::Transcript;
use crate::agents::turns::HookReport;
use crate::error::Result;
use crate::hosts::{Attendance, Host};
use crate::ops::brief;
use crate::ops::run::{self, Writes};
use crate::problem::Agents;
use crate::store::{State, Teammate};
use crate::system::{child, interrupt};
use crate::workspace::{Admin, Workspace};

/// A host prints a tool's whole result as one line of JSON.
const LONGEST_LINE: usize = 16 << 20;
const GO_ON: &str = "teamtree: You were interrupted. Go on with your task.";

pub(super) struct Turn<'a> {
    pub ws: &'a Workspace,
    pub mate: &'a Teammate,
    pub admin: &'a Admin,
    pub log: fn(&str),
}

impl Turn<'_> {
    /// Runs the agent to its end. `reason` is why teamtree sends it back, if it does.
    pub fn run(&self, launch: &mut Launch, reason: Option<String>) -> Result<Stage> {
        let state = self.ws.store.read()?;
        let order = launch.order.clone().ok_or(Agents::NothingToSupervise)?;
        // A command has one task at a time, so its messages wait until it has done its first.
        let is_busy = order.is_command() && !launch.has_begun && order.task.is_some();
        let messages = if is_busy {
            None
        } else {
            inbox::take(self.admin)?
        };
        match &messages {
            Some(messages) if messages.has_any_from_the_lead() => launch.runs_for_teammates = 0,
            Some(_) => launch.runs_for_teammates += 1,
            None => {}
        }
        let words = match launch.host().filter(|_| !order.is_command()) {
            Some(host) => {
                let news = reason
                    .into_iter()
                    .chain(messages.as_ref().map(Taken::for_a_model));
                self.words_for_host(&state, host, launch, &order, news.collect())
            }
            None => {
                let task = messages.as_ref().map(Taken::as_a_task).or(order.task);
                [order.command, order.arguments, Vec::from_iter(task)].concat()
            }
        };
        let mut transcript = Transcript::new(launch.host(), launch.summary.clone());
        let outcome = self.run_words(&state, launch, &words, &mut transcript);
        let has_failed = !matches!(outcome, Ok(0));
        // A host that fails without a word has not got as far as its prompt.
        let has_listened =
            outcome.is_ok() && (launch.host.is_none() || !has_failed || transcript.has_answered);
        match messages {
            Some(messages) if !has_listened => messages.put_back()?,
            _ => launch.has_begun |= has_listened,
        }
        launch.summary = transcript.summary;
        if launch.summary.session.is_none() {
            let reported = HookReport::read(self.admin).map(|report| report.session);
            launch.summary.session = reported.filter(|session| !session.is_empty());
        }
        Ok(match (outcome?, transcript.failure) {
            (_, Some(why)) => Stage::Failed { why },
            (status, None) => Stage::Exited { status },
        })
    }

    fn words_for_host(
        &self,
        state: &State,
        host: Host,
        launch: &Launch,
        order: &Order,
        news: Vec<String>,
    ) -> Vec<String> {
        let session = launch.summary.session.as_deref();
        let session =
            session.filter(|_| launch.has_begun && launch.attendance == Attendance::Headless);
        let mut words = if let Some(session) = session {
            let prompt = Some(news.join("\n\n")).filter(|it| !it.is_empty());
            let prompt = prompt.as_deref().unwrap_or(GO_ON);
            (self.log)(&format!("\n{prompt}\n"));
            host.resume_command(session, prompt)
        } else {
            let heading = match launch.has_begun {
                true => "An earlier session has worked on this task:",
                false => "Your task:",
            };
            let task = order.task.iter().map(|task| format!("{heading}\n{task}"));
            let prompt = Vec::from_iter(task.chain(news)).join("\n\n");
            if launch.attendance == Attendance::Headless {
                (self.log)(&format!("{prompt}\n"));
            }
            // The brief is in the prompt, so that an agent whose hooks do not run still gets it.
            let brief = brief::for_agent(state, self.mate, launch.attendance);
            let prompt = (!prompt.is_empty()).then(|| format!("{brief}\n\n{prompt}"));
            host.start_command(prompt.as_deref(), launch.attendance)
        };
        words.extend_from_slice(&order.arguments);
        words
    }

    fn run_words(
        &self,
        state: &State,
        launch: &Launch,
        words: &[String],
        transcript: &mut Transcript,
    ) -> Result<u8> {
        let Turn { ws, mate, .. } = *self;
        let words: Vec<OsString> = words.iter().map(OsString::from).collect();
        let mut command = match launch.host() {
            Some(host) => command::for_host(ws, state, mate, host, launch.attendance, &words)?,
            None => command::plain(state, mate, &words),
        };
        command.env("TEAMTREE_BRIEF", brief::for_teammate(state, mate));
        command::mark(&mut command, mate);
        if launch.attendance == Attendance::Interactive {
            let mut agent = self.spawn(state, launch.host(), &mut command)?;
            return interrupt::leave_to_child(|| child::wait(&mut agent));
        }
        let output = child::capture_output(&mut command)?;
        let agent = self.spawn(state, launch.host(), &mut command)?;
        let transcript = RefCell::new(transcript);
        let on_line = |line: &[u8]| {
            for line in transcript.borrow_mut().read(line) {
                (self.log)(&line);
            }
        };
        let finished =
            child::pass_on(agent, output, LONGEST_LINE, &on_line, &interrupt::requested)?;
        if let Some(line) = transcript.borrow_mut().finish() {
            (self.log)(&line);
        }
        Ok(child::exit_code(finished.status))
    }

    /// The fence holds for the thread that raises it, and the supervisor must stay outside.
    fn spawn(&self, state: &State, host: Option<Host>, command: &mut Command) -> Result<Child> {
        let Turn { ws, mate, .. } = *self;
        let fenced_run = || {
            run::fence_agent(ws, state, mate, host, Writes::Anywhere, command)?;
            command
                .spawn()
                .map_err(|cause| child::cannot_start(command, cause))
        };
        let spawned = std::thread::scope(|scope| scope.spawn(fenced_run).join());
        spawned.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
