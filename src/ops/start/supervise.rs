//! `supervise` runs the agent that `start` has ordered for a worktree, and records how it ends.
//!
//! A headless agent cannot be told later to pick up others' work. So it starts only when the agents
//! of its `after` teammates have finished, and its branch has been synced with theirs.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use crate::agents::launch::{Launch, Stage};
use crate::agents::turns::HookReport;
use crate::agents::{self, command};
use crate::error::Result;
use crate::hosts::Attendance;
use crate::ops::run::{self, Writes};
use crate::ops::{brief, check, send_back, sync};
use crate::ownership::Mode;
use crate::problem::Agents;
use crate::store::{State, Teammate};
use crate::system::{child, interrupt};
use crate::workspace::{Admin, Effect, Workspace};

/// The longest that an agent waits for another to start, on a host that must start alone.
const HEAD_START: Duration = Duration::from_secs(10);

/// Returns the command that, run for a teammate, supervises its agent.
pub(super) fn command() -> Result<Vec<OsString>> {
    Ok(vec![child::own_program()?.into(), "supervise".into()])
}

/// Takes up the order of the teammate whose worktree this is. Returns the agent's exit status.
pub fn supervise(ws: &Workspace) -> Result<u8> {
    let state = ws.store.read()?;
    let mate = state.at(&ws.here.top).ok_or(Agents::NothingToSupervise)?;
    let admin = ws.admin(mate)?;
    let requested = Launch::read(&admin).filter(|launch| launch.stage == Stage::Requested);
    let mut supervisor = Supervisor {
        ws,
        mate,
        admin: &admin,
        launch: requested.ok_or(Agents::NothingToSupervise)?,
    };
    let result = supervisor.run();
    let end = match &result {
        Ok(status) => Stage::Exited { status: *status },
        Err(error) => Stage::Failed {
            why: error.message.clone(),
        },
    };
    supervisor.launch.advance(&admin, end)?;
    result
}

struct Supervisor<'a> {
    ws: &'a Workspace,
    mate: &'a Teammate,
    admin: &'a Admin,
    launch: Launch,
}

impl Supervisor<'_> {
    fn run(&mut self) -> Result<u8> {
        let order = self
            .launch
            .order
            .clone()
            .ok_or(Agents::NothingToSupervise)?;
        let is_headless = self.launch.attendance == Attendance::Headless;
        if is_headless && !self.mate.after.is_empty() {
            self.launch.advance(self.admin, Stage::Waiting)?;
            self.await_earlier()?;
            self.sync()?;
        }
        self.launch.advance(self.admin, Stage::Running)?;
        if self
            .launch
            .host()
            .is_some_and(|host| host.must_start_alone())
        {
            self.let_first_start()?;
        }
        let mut status = self.run_agent(&order.command)?;
        if !is_headless {
            return Ok(status);
        }
        while status == 0
            && let Some(command) = self.resume_command()?
        {
            status = self.run_agent(&command)?;
        }
        // A host exits with 0 even if it was refused all that it asked for. An agent without hooks
        // was never told to commit, and may leave that to `cleanup --commit`.
        if status == 0
            && HookReport::read(self.admin).is_some()
            && let Some(why) = unfinished_work(self.ws, &self.ws.store.read()?, self.mate)?
        {
            return Err(Agents::StoppedUnfinished { why: &why }.into());
        }
        Ok(status)
    }

    /// Waits for the agents of all teammates that this one is after, if they have any.
    fn await_earlier(&self) -> Result<()> {
        for earlier in self.ws.store.read()?.before(self.mate)? {
            let failure = loop {
                match agents::activity(self.ws, earlier) {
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
            if let Some(why) = &why {
                let earlier = &earlier.name;
                return Err(Agents::EarlierAgentUnfinished { earlier, why }.into());
            }
        }
        Ok(())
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

    fn run_agent(&self, words: &[String]) -> Result<u8> {
        let Supervisor { ws, mate, .. } = *self;
        let state = ws.store.read()?;
        let words: Vec<OsString> = words.iter().map(OsString::from).collect();
        let host = self.launch.host();
        let mut command = match host {
            Some(host) => {
                command::for_host(ws, &state, mate, host, self.launch.attendance, &words)?
            }
            None => command::plain(&state, mate, &words),
        };
        command.env("TEAMTREE_BRIEF", brief::for_teammate(&state, mate));
        // The fence holds for the thread that raises it, and the supervisor must stay outside.
        let fenced_run = || {
            run::fence_agent(ws, &state, mate, host, Writes::Anywhere, &mut command)?;
            command
                .spawn()
                .map_err(|cause| child::cannot_start(&command, cause))
        };
        let spawned = std::thread::scope(|scope| scope.spawn(fenced_run).join());
        let mut agent = spawned.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        interrupt::leave_to_child(|| child::wait(&mut agent))
    }

    /// Returns the command that sends the agent back to work, if its host needs one for that.
    fn resume_command(&self) -> Result<Option<Vec<String>>> {
        let (Some(host), Some(report)) = (self.launch.host(), HookReport::read(self.admin)) else {
            return Ok(None);
        };
        if !host.is_resumed_to_send_back() || report.session.is_empty() {
            return Ok(None);
        }
        let reason = send_back::take(self.ws, &self.ws.store.read()?, self.mate)?;
        Ok(reason
            .map(|reason| host.resume_command(&report.session, &format!("teamtree: {reason}"))))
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
