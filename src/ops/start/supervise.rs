//! `supervise` runs the agent that `start` has ordered for a worktree, and records how it ends.
//!
//! A headless agent cannot be told later to pick up others' work. So it starts only when the agents
//! of its `after` teammates have finished, and its branch has been synced with theirs. When it has
//! ended, it is run again for as long as messages wait for it.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use super::turn::Turn;
use crate::agents::launch::{Launch, Stage};
use crate::agents::tmux::PaneId;
use crate::agents::turns::HookReport;
use crate::agents::{self, inbox};
use crate::error::Result;
use crate::hosts::Attendance;
use crate::integrate::Survey;
use crate::ops::{check, send, send_back, sync};
use crate::ownership::Mode;
use crate::problem::Agents;
use crate::store::{State, Teammate};
use crate::system::processes::Callers;
use crate::system::{child, disk, interrupt};
use crate::workspace::{Admin, Effect, Workspace};

/// The longest that an agent waits for another to start, on a host that must start alone.
const HEAD_START: Duration = Duration::from_secs(10);

/// Returns the command that, run for a teammate, supervises its agent.
pub(super) fn command() -> Result<Vec<OsString>> {
    Ok(vec![child::own_program()?.into(), "supervise".into()])
}

/// Takes up the order of the teammate whose worktree this is. Returns the agent's exit status.
///
/// `log` gets each line for the log of a headless agent.
pub fn supervise(ws: &Workspace, log: fn(&str)) -> Result<u8> {
    interrupt::catch();
    let state = ws.store.read()?;
    let mate = state.at_home(&ws.cwd).ok_or(Agents::NothingToSupervise)?;
    let admin = ws.admin(mate)?;
    let requested = Launch::read(&admin).filter(|launch| launch.stage == Stage::Requested);
    let mut supervisor = Supervisor {
        ws,
        mate,
        admin: &admin,
        launch: requested.ok_or(Agents::NothingToSupervise)?,
        log,
    };
    if supervisor.launch.attendance == Attendance::Interactive {
        supervisor.launch.pane = PaneId::claim_own(mate);
    }
    loop {
        let result = supervisor.run();
        agents::end_leftovers(mate, Some(std::process::id()));
        let end = Launch::requested_end(&admin).unwrap_or_else(|| match &result {
            Ok(stage) => stage.clone(),
            Err(error) => Stage::Failed {
                why: error.message.clone(),
            },
        });
        // This goes before the end is recorded, so that `wait` never finds the whole team at rest.
        let _ = send::wake_finished(ws, state.team(&mate.team).filter(|it| it.id != mate.id));
        let _no_more_messages = ws.store.lock()?;
        if !supervisor.is_to_go_on(&end) {
            supervisor.launch.advance(&admin, end.clone())?;
            return result.map(|_| match end {
                Stage::Exited { status } => status,
                _ => 1,
            });
        }
    }
}

struct Supervisor<'a> {
    ws: &'a Workspace,
    mate: &'a Teammate,
    admin: &'a Admin,
    launch: Launch,
    log: fn(&str),
}

impl Supervisor<'_> {
    /// Someone who closes a host in its pane does not want it back.
    fn is_to_go_on(&self, end: &Stage) -> bool {
        let is_attended =
            self.launch.attendance == Attendance::Interactive && self.launch.host.is_some();
        matches!(end, Stage::Exited { status: 0 } | Stage::LeftWork { .. })
            && !is_attended
            && !self.is_to_stop()
            && inbox::calls_for_a_run(self.admin, self.launch.runs_for_teammates)
    }

    fn is_to_stop(&self) -> bool {
        interrupt::requested() || Launch::requested_end(self.admin).is_some()
    }

    fn run(&mut self) -> Result<Stage> {
        let is_headless = self.launch.attendance == Attendance::Headless;
        if is_headless && !self.mate.after.is_empty() && !self.launch.has_begun {
            self.launch.advance(self.admin, Stage::Waiting)?;
            if let Some(why) = self.await_earlier()? {
                return Ok(Stage::HeldUp { why });
            }
            match self.sync() {
                Err(error) if error.kinds == ["conflict"] => {
                    let why = "it did not start, since the work before it has a conflict. \
                        `teamtree status` tells whose that is to resolve";
                    return Ok(Stage::HeldUp { why: why.into() });
                }
                synced => synced?,
            }
        }
        if self.launch.start.is_none() {
            self.launch.start = self.ws.repo()?.tip(&self.mate.branch())?;
        }
        self.launch.advance(self.admin, Stage::Running)?;
        if self
            .launch
            .host()
            .is_some_and(|host| host.must_start_alone())
        {
            self.let_first_start()?;
        }
        if self.is_to_stop() {
            return Ok(Stage::Stopped);
        }
        let mut end = self.take_turn(None)?;
        if !is_headless {
            return Ok(end);
        }
        let success = Stage::Exited { status: 0 };
        while end == success
            && !self.is_to_stop()
            && let Some(reason) = self.reason_to_resume()?
        {
            end = self.take_turn(Some(reason))?;
        }
        self.launch.has_left_files = self.has_left_files()?;
        // A host exits with 0 even if it was refused all that it asked for. An agent without hooks
        // was never told to commit, and may leave that to `cleanup --commit`.
        if end == success
            && HookReport::read(self.admin).is_some()
            && let Some(why) = unfinished_work(self.ws, &self.ws.store.read()?, self.mate)?
        {
            let why = format!("it stopped, although it was told \"{why}\"");
            return Ok(Stage::LeftWork { why });
        }
        Ok(end)
    }

    fn take_turn(&mut self, reason: Option<String>) -> Result<Stage> {
        let turn = Turn {
            ws: self.ws,
            mate: self.mate,
            admin: self.admin,
            log: self.log,
        };
        turn.run(&mut self.launch, reason)
    }

    /// Tells whether the worktree has uncommitted work, or there is a report beside it.
    fn has_left_files(&self) -> Result<bool> {
        let status = crate::safety::look(self.ws, &[self.mate], Callers::Count)?;
        let has_changes = status.iter().any(|it| !it.known_changes().is_empty());
        // Only the first worktree's tip is on record, so the others are asked for unlanded work.
        let has_other_work = |ws: &Workspace, state: &State, mate: &Teammate| {
            let survey = Survey::of(ws, state, &[mate], Callers::Count)?;
            Ok(!mate.is_first() && !survey.get(mate)?.unlanded.is_empty())
        };
        let is_at_work_elsewhere = self.mate.seat.is_some()
            && self
                .ws
                .ask_each(&self.ws.store.read()?, self.mate, has_other_work)?
                .contains(&true);
        Ok(has_changes
            || is_at_work_elsewhere
            || disk::walk(&self.mate.out()).any(|it| it.file_type().is_file()))
    }

    /// Waits for the agents of all teammates that this one is after. Tells why it cannot start, if so.
    fn await_earlier(&self) -> Result<Option<String>> {
        for earlier in self.ws.store.read()?.before(self.mate)? {
            let failure = loop {
                match agents::activity(self.ws, earlier) {
                    _ if self.is_to_stop() => {
                        return Ok(Some("it was ended before it started".into()));
                    }
                    Some(activity) if !activity.has_stopped() => {}
                    Some(activity) => break activity.failure,
                    None => break None,
                }
                std::thread::sleep(Duration::from_millis(200));
            };
            let state = self.ws.store.read()?;
            let why = match state.by_id(earlier.id) {
                Some(earlier) if failure.is_none() => unfinished_work(self.ws, &state, earlier)?,
                _ => failure,
            };
            if let Some(why) = why {
                let name = &earlier.name;
                return Ok(Some(format!(
                    "it is after {name}, which has not finished: {why}"
                )));
            }
        }
        Ok(None)
    }

    /// Gives the first teammate with the same host some time to get as far as its first hook call.
    fn let_first_start(&self) -> Result<()> {
        let has_same_host = |admin: &Admin| {
            Launch::read_live(admin).is_some_and(|launch| {
                launch.host == self.launch.host && launch.stage != Stage::Waiting
            })
        };
        let state = self.ws.store.read()?;
        let earlier = state.teammates().take_while(|mate| mate.id != self.mate.id);
        let mut admins = earlier.filter_map(|mate| self.ws.admin(mate).ok());
        let Some(first) = admins.find(has_same_host) else {
            return Ok(());
        };
        let began = Instant::now();
        while began.elapsed() < HEAD_START
            && has_same_host(&first)
            && HookReport::read(&first).is_none()
        {
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }

    fn sync(&self) -> Result<()> {
        let names = std::slice::from_ref(&self.mate.name);
        match sync::sync(self.ws, &sync::Request::of(names), Effect::Apply)?.error {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }

    /// Returns the words that send the agent back to work, if its host must be resumed for that.
    fn reason_to_resume(&self) -> Result<Option<String>> {
        let must_be_resumed = self
            .launch
            .host()
            .is_some_and(|it| it.is_resumed_to_send_back());
        if !must_be_resumed || self.launch.summary.session.is_none() {
            return Ok(None);
        }
        let reason = send_back::take(self.ws, &self.ws.store.read()?, self.mate)?;
        Ok(reason.map(|reason| format!("teamtree: {reason}")))
    }
}

/// Tells what keeps a teammate's work from landing. Only a teammate that writes has such work.
fn unfinished_work(ws: &Workspace, state: &State, mate: &Teammate) -> Result<Option<String>> {
    if mate.rights.mode != Mode::Write {
        return Ok(None);
    }
    let reason = check::send_back_reason(ws, state, mate)?;
    Ok(reason.map(|reason| reason.message))
}
