//! Follows an agent through its session in a repository that has a team.
//!
//! A teammate gets its brief when it starts, and news of others' commits while it works. Its turns
//! are recorded for `status`, `wait` and `cleanup`. When it stops, it may be sent back.

use super::call::{Call, on_roster};
use super::{enlist, tools};
use crate::agents::launch::Launch;
use crate::agents::turns::{Reported, Reporter};
use crate::agents::{inbox, news};
use crate::error::{Error, Result};
use crate::hosts::{Attendance, Event, Identity, Reply, Verdict};

use crate::ops::guard::Actor;
use crate::ops::{brief, send_back};
use crate::problem::Agents;
use crate::store::{Purpose, State, Teammate};
use crate::system::session;
use crate::workspace::Workspace;

/// A hook call, with the team that it is about and who has made it.
pub struct Session<'a> {
    call: &'a Call<'a>,
    ws: &'a Workspace,
    state: &'a State,
    actor: Actor<'a>,
    reporter: Reporter<'a>,
}

impl<'a> Session<'a> {
    pub fn new(call: &'a Call, ws: &'a Workspace, state: &'a State) -> Session<'a> {
        let reporter = Reporter {
            host: call.host,
            pid: call.caller.pid.or_else(session::calling_program),
            session: &call.caller.session,
            agent: call.caller.agent.as_deref(),
        };
        Session {
            call,
            ws,
            state,
            actor: call.actor(ws, state),
            reporter,
        }
    }

    fn mate(&self) -> Option<&'a Teammate> {
        match self.actor {
            Actor::Teammate(mate) => Some(mate),
            Actor::Lead | Actor::Unknown => None,
        }
    }

    pub fn answer(&self, event: &Event) -> Result<Reply> {
        self.record(event)?;
        let Session {
            call, ws, state, ..
        } = *self;
        let verdict = match (event, self.mate()) {
            (Event::Edit(files), _) => tools::edit(call, Some((ws, state, self.actor)), files)?,
            (Event::Read(path), Some(mate)) => tools::read(ws, state, mate, &call.cwd.join(path))?,
            (Event::Shell(line), Some(mate)) => return tools::shell(call, ws, state, mate, line),
            (Event::MoveProcess, Some(mate)) => tools::refuse(
                ws,
                mate,
                Agents::MovesWholeTeam {
                    worktree: &mate.path,
                },
            ),
            (Event::SessionStarted, Some(mate)) => self.start_session(mate),
            (Event::SessionStarted, None) => self.brief_lead(),
            (Event::InnerTurnStarted, Some(mate)) => {
                Verdict::Tell(brief::for_teammate(state, mate))
            }
            (Event::TurnStarted, Some(_)) if !call.host.hears_hooks_at_prompts() => {
                Verdict::Proceed
            }
            (Event::TurnStarted | Event::ToolFinished, Some(mate)) => self.tell_news(mate)?,
            (Event::TaskEnding(name), _) => self.review(on_roster(state, name))?,
            (Event::TurnEnding(Some(name)), _) => self.review_turn(on_roster(state, name))?,
            // A worktree that the host has asked for is the user's, who may leave work uncommitted.
            (Event::TurnEnding(None), mate) => {
                self.review_turn(mate.filter(|mate| mate.purpose == Purpose::Member))?
            }
            _ => Verdict::Proceed,
        };
        Ok(call.reply(verdict))
    }

    /// Records the event first, so that no later failure leaves an idle teammate marked as at work.
    fn record(&self, event: &Event) -> Result<()> {
        match event {
            Event::TurnEnded => self.end_turn(Reported::Idle)?,
            Event::SessionEnded => self.end_turn(Reported::Exited)?,
            Event::NeedsUser => self.report_turn(self.mate(), Reported::NeedsYou),
            Event::SessionStarted | Event::TurnEnding(_) | Event::Other => {}
            _ => self.report_turn(self.mate(), Reported::Working),
        }
        Ok(())
    }

    fn report_turn(&self, mate: Option<&Teammate>, state: Reported) {
        if let Some(admin) = mate.and_then(|mate| self.ws.admin(mate).ok()) {
            // A mark that cannot be written must not stop the teammate's work.
            let _ = self.reporter.in_turn(&admin, state);
        }
    }

    /// Looks in every worktree, since a subagent that has ended may no longer be told from others.
    fn end_turn(&self, state: Reported) -> Result<()> {
        for mate in self.state.teammates() {
            let Ok(admin) = self.ws.admin(mate) else {
                continue;
            };
            if self.mate().is_some_and(|caller| caller.id == mate.id) {
                self.reporter.out_of_turn(&admin, state)?;
            } else {
                self.reporter.out_of_any_turn(&admin, state)?;
            }
        }
        Ok(())
    }

    fn start_session(&self, mate: &Teammate) -> Verdict {
        let launch = self
            .ws
            .admin(mate)
            .ok()
            .and_then(|admin| Launch::read_live(&admin));
        let attendance = launch
            .as_ref()
            .map_or(Attendance::Interactive, |it| it.attendance);
        let brief = Verdict::Tell(brief::for_agent(self.state, mate, attendance));
        let Ok(admin) = self.ws.admin(mate) else {
            return brief;
        };
        // A session starts again when it is cleared or compacted, and has then lost its brief.
        if self.reporter.has_reported(&admin) {
            return brief;
        }
        let order = launch.and_then(|launch| launch.order);
        let is_spawned = matches!(self.call.caller.identity, Identity::Teammate(_));
        if is_spawned || order.as_ref().is_some_and(|order| order.task.is_some()) {
            self.report_turn(Some(mate), Reported::Working);
        } else {
            // As in `report_turn`, a failure must not cost the teammate its brief.
            let _ = self.reporter.awaits_prompt(&admin);
        }
        match order {
            Some(order) if order.task.is_some() && !order.is_command() => Verdict::Proceed,
            _ => brief,
        }
    }

    fn brief_lead(&self) -> Verdict {
        let is_lead = self.call.host.runs_teams() && self.call.caller.agent.is_none();
        if !is_lead || !enlist::is_on(self.ws, self.state) {
            return Verdict::Proceed;
        }
        Verdict::Tell(brief::for_lead(self.state, &self.ws.label))
    }

    fn tell_news(&self, mate: &Teammate) -> Result<Verdict> {
        if self.call.caller.is_subagent {
            return Ok(Verdict::Proceed);
        }
        let news = news::take(self.ws, self.state, mate)?;
        let all = Vec::from_iter(news.into_iter().chain(self.messages(mate)?));
        Ok(if all.is_empty() {
            Verdict::Proceed
        } else {
            Verdict::Tell(all.join("\n\n"))
        })
    }

    fn messages(&self, mate: &Teammate) -> Result<Option<String>> {
        Ok(inbox::take(&self.ws.admin(mate)?)?.map(|taken| taken.for_a_model()))
    }

    /// Ends the turn unless the agent is sent back, so that `wait` never sees it idle in between.
    /// A review that fails ends it too.
    fn review_turn(&self, mate: Option<&Teammate>) -> Result<Verdict> {
        let verdict = self.review(mate);
        if !matches!(verdict, Ok(Verdict::SendBack(_))) {
            self.end_turn(Reported::Idle)?;
        }
        verdict
    }

    fn review(&self, mate: Option<&Teammate>) -> Result<Verdict> {
        let Some(mate) = mate.filter(|mate| mate.is_ready()) else {
            return Ok(Verdict::Proceed);
        };
        if self.is_resumed_by_supervisor(mate)? {
            return Ok(Verdict::Proceed);
        }
        let reason = match self.messages(mate)? {
            Some(messages) => Some(Error::unfinished(messages)),
            None => send_back::take(self.ws, self.state, mate)?,
        };
        let Some(reason) = reason else {
            return Ok(Verdict::Proceed);
        };
        self.report_turn(Some(mate), Reported::Working);
        Ok(Verdict::SendBack(reason))
    }

    /// Tells whether the agent is headless on a host that exits before it could be sent back.
    fn is_resumed_by_supervisor(&self, mate: &Teammate) -> Result<bool> {
        let launch = Launch::read_live(&self.ws.admin(mate)?);
        let is_headless = launch.is_some_and(|launch| launch.attendance == Attendance::Headless);
        Ok(is_headless && self.call.host.is_resumed_to_send_back())
    }
}
