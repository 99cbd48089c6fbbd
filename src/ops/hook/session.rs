//! Follows an agent through its session in a repository that has a team.
//!
//! A teammate gets its brief when it starts, and news of others' commits while it works. Its turns
//! are recorded for `status`, `wait` and `cleanup`. When it stops, it may be sent back.

use super::call::{Call, on_roster};
use super::enlist;
use super::tools::{self, CallersTeam};
use crate::agents::turns::Reporter;
use crate::agents::{AgentRecord, inbox, sync_notice};
use crate::agents::{brief, send_back};
use crate::error::{Error, Result};
use crate::hosts::claude;
use crate::hosts::{Event, Identity, Reply, RunMode, Turn, Verdict};
use crate::limits::MESSAGE_BYTES;
use crate::ops::guard::Actor;
use crate::problem::AgentProblem;
use crate::shipping::hand_in;
use crate::store::{Purpose, State, Teammate};
use crate::system::session;
use crate::team::{Effect, Repository, WorktreeGitDir};

/// A hook call, with the team that it is about and who has made it.
pub struct Session<'a> {
    call: &'a Call<'a>,
    repository: &'a Repository,
    state: &'a State,
    actor: Actor<'a>,
    reporter: Reporter<'a>,
}

impl<'a> Session<'a> {
    pub fn new(call: &'a Call, repository: &'a Repository, state: &'a State) -> Session<'a> {
        let reporter = Reporter {
            host: call.host,
            pid: call.caller.pid.or_else(session::calling_program),
            session: &call.caller.session,
            agent: call.caller.agent.as_deref(),
            turn_log: call
                .host
                .turn_log
                .as_ref()
                .and_then(|log| (log.file)(call.payload, &call.caller)),
        };
        Session {
            call,
            repository,
            state,
            actor: call.actor(repository, state),
            reporter,
        }
    }

    fn teammate(&self) -> Option<&'a Teammate> {
        match self.actor {
            Actor::Teammate(teammate) => Some(teammate),
            Actor::Lead | Actor::Unknown => None,
        }
    }

    pub fn answer(&self, event: &Event) -> Result<Reply> {
        self.record(event)?;
        let Session {
            call,
            repository,
            state,
            ..
        } = *self;
        let verdict = match (event, self.teammate()) {
            (Event::Edit(files), _) => {
                let team = CallersTeam {
                    repository,
                    state,
                    actor: self.actor,
                };
                tools::edit(call, Some(team), files)?
            }
            (Event::Read(path), Some(teammate)) => {
                tools::read(repository, state, teammate, &call.cwd.join(path))?
            }
            (Event::Shell(line), Some(teammate)) => {
                return tools::shell(call, repository, state, teammate, line);
            }
            (Event::MoveProcess, Some(teammate)) => tools::refuse(
                repository,
                teammate,
                AgentProblem::MovesWholeTeam {
                    worktree: &teammate.path,
                },
            ),
            (Event::SessionStarted, Some(teammate)) => self.start_session(teammate),
            (Event::SessionStarted, None) => self.brief_lead(),
            (Event::InnerTurnStarted, Some(teammate)) => {
                Verdict::Tell(brief::for_teammate(state, teammate))
            }
            (Event::TurnStarted, Some(_)) if !call.host.hooks.are_heard_at_prompts => {
                Verdict::Proceed
            }
            (Event::TurnStarted | Event::ToolFinished(_), Some(teammate)) => {
                self.tell_news(teammate)?
            }
            (Event::TaskEnding(name), _) => self.review(on_roster(state, name))?,
            (Event::TurnEnding(Some(name)), _) => self.review_turn(on_roster(state, name))?,
            // A worktree that the host has asked for is the user's, who may leave work uncommitted.
            (Event::TurnEnding(None), teammate) => {
                self.review_turn(teammate.filter(|teammate| teammate.purpose == Purpose::Member))?
            }
            _ => Verdict::Proceed,
        };
        Ok(call.reply(verdict))
    }

    /// Records the event first, so that no later failure leaves an idle teammate marked as at work.
    fn record(&self, event: &Event) -> Result<()> {
        match event {
            Event::TurnEnded => self.end_turn(Turn::Idle)?,
            Event::TurnFailed(cause) => self.end_turn(Turn::Failed(cause.clone()))?,
            Event::SessionEnded => self.end_turn(Turn::Exited)?,
            Event::NeedsUser(_) => self.report_turn(self.teammate(), Turn::AtDialog),
            Event::TurnStarted => {
                self.with_notes(self.teammate(), |git_dir| self.reporter.prompted(git_dir))
            }
            Event::SessionStarted | Event::TurnEnding(_) | Event::Other => {}
            _ => self.report_turn(self.teammate(), Turn::Working),
        }
        self.note_denial(event);
        Ok(())
    }

    /// Nobody can approve a headless agent's command. It counts as denied unless it then runs.
    fn note_denial(&self, event: &Event) {
        let (Event::NeedsUser(Some(command)) | Event::ToolFinished(Some(command))) = event else {
            return;
        };
        self.with_notes(self.teammate(), |git_dir| {
            AgentRecord::update(git_dir, |record| match event {
                Event::NeedsUser(_) if record.must_say_done() => {
                    record.account.note_denied(command)
                }
                _ => record
                    .account
                    .denied
                    .retain(|denied| denied != claude::as_written(command)),
            })
        });
    }

    fn report_turn(&self, teammate: Option<&Teammate>, turn: Turn) {
        self.with_notes(teammate, |git_dir| self.reporter.in_turn(git_dir, turn));
    }

    /// A note that cannot be written must not stop the teammate's work.
    fn with_notes(
        &self,
        teammate: Option<&Teammate>,
        write: impl FnOnce(&WorktreeGitDir) -> Result<()>,
    ) {
        if let Some(git_dir) =
            teammate.and_then(|teammate| self.repository.git_dir_of(teammate).ok())
        {
            let _ = write(&git_dir);
        }
    }

    fn record_of(&self, teammate: &Teammate) -> Result<AgentRecord> {
        AgentRecord::read(&self.repository.git_dir_of(teammate)?)
    }

    /// Records the end of a turn. It looks in every worktree, since the call of a subagent that has
    /// ended may no longer show which teammate that was.
    fn end_turn(&self, turn: Turn) -> Result<()> {
        for teammate in self.state.teammates() {
            let Ok(git_dir) = self.repository.git_dir_of(teammate) else {
                continue;
            };
            if self
                .teammate()
                .is_some_and(|caller| caller.id == teammate.id)
            {
                self.reporter.out_of_turn(&git_dir, turn.clone())?;
            } else {
                self.reporter.out_of_any_turn(&git_dir, turn.clone())?;
            }
        }
        Ok(())
    }

    fn start_session(&self, teammate: &Teammate) -> Verdict {
        let mut record = self.record_of(teammate).unwrap_or_default();
        let is_supervised = record.run.supervisor().is_some() && record.run.is_alive();
        if !is_supervised {
            record.attendance = RunMode::Interactive;
        }
        let brief = Verdict::Tell(brief::for_agent(
            self.state,
            teammate,
            self.call.host,
            record.attendance,
        ));
        // A session starts again when it is cleared or compacted, and has then lost its brief.
        if self.reporter.has_reported(&record) && !record.run.stage.is_over() {
            return brief;
        }
        let has_prompt = is_supervised && record.task.is_some();
        if has_prompt || matches!(self.call.caller.identity, Identity::Teammate(_)) {
            self.report_turn(Some(teammate), Turn::Working);
        } else {
            self.with_notes(Some(teammate), |git_dir| {
                self.reporter.awaits_prompt(git_dir)
            });
        }
        // `start` puts the brief into the prompt of a host.
        if has_prompt && record.host.is_some() {
            return Verdict::Proceed;
        }
        brief
    }

    fn brief_lead(&self) -> Verdict {
        let is_lead = self.call.host.runs_teams && self.call.caller.agent.is_none();
        if !is_lead || !enlist::is_on(self.repository, self.state) {
            return Verdict::Proceed;
        }
        Verdict::Tell(brief::for_lead(self.state, &self.repository.label))
    }

    fn tell_news(&self, teammate: &Teammate) -> Result<Verdict> {
        if self.call.caller.is_subagent {
            return Ok(Verdict::Proceed);
        }
        let news = sync_notice::take(self.repository, self.state, teammate)?;
        let texts: Vec<_> = news
            .into_iter()
            .chain(self.take_messages(teammate)?)
            .collect();
        Ok(if texts.is_empty() {
            Verdict::Proceed
        } else {
            Verdict::Tell(texts.join("\n\n"))
        })
    }

    /// Takes the waiting messages out of the inbox. An agent that gets any must say `done` again.
    fn take_messages(&self, teammate: &Teammate) -> Result<Option<String>> {
        AgentRecord::update(&self.repository.git_dir_of(teammate)?, |record| {
            let messages = record.inbox.take(MESSAGE_BYTES);
            if messages.is_empty() {
                return None;
            }
            let mut text = inbox::for_a_model(&messages);
            if record.done.take().is_some() {
                text += "\n\nteamtree: When you have acted on this, run `teamtree done` again.";
            }
            Some(text)
        })
    }

    /// Ends the turn unless the agent is sent back, so that `wait` never sees it idle in between.
    /// A review that fails ends it too.
    fn review_turn(&self, teammate: Option<&Teammate>) -> Result<Verdict> {
        let verdict = self.review(teammate);
        if !matches!(verdict, Ok(Verdict::SendBack(_))) {
            self.end_turn(Turn::Idle)?;
        }
        verdict
    }

    fn review(&self, teammate: Option<&Teammate>) -> Result<Verdict> {
        let Some(teammate) = teammate.filter(|teammate| teammate.is_ready()) else {
            return Ok(Verdict::Proceed);
        };
        // A headless host may be stopping to ask something. Its supervisor takes it from here.
        let record = self.record_of(teammate)?;
        if record.must_say_done() && record.run.is_alive() {
            return Ok(Verdict::Proceed);
        }
        let reason = if let Some(messages) = self.take_messages(teammate)? {
            Some(Error::unfinished(messages))
        } else if record.done.is_some() {
            let refusal =
                hand_in::commit_what_is_left(self.repository, self.state, teammate, Effect::Apply)
                    .err();
            send_back::count(self.repository, teammate, refusal)?
        } else {
            send_back::count(
                self.repository,
                teammate,
                hand_in::send_back_reason(self.repository, self.state, teammate)?,
            )?
        };
        let Some(reason) = reason else {
            return Ok(Verdict::Proceed);
        };
        self.report_turn(Some(teammate), Turn::Working);
        Ok(Verdict::SendBack(reason))
    }
}
