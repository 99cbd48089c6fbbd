//! Claude Code's hooks. Its teammates get no worktree from it, so these steer each into its own.

pub(super) mod enlist;
pub mod environment;
mod identity;
pub mod launch;
mod shell;
mod stash;
mod worktrees;

use serde_json::{Value, json};

use self::identity::{Identity, host_pid};
use super::payload::Payload;
use super::{Answer, Call, Host};
use crate::error::{Error, Result};
use crate::integrate::Survey;
use crate::names::Name;
use crate::ops::brief;
use crate::ops::guard::Actor;
use crate::safety::turn;
use crate::store::{State, Teammate, log};
use crate::system::disk;
use crate::system::processes::Callers;
use crate::text;
use crate::workspace::Workspace;

/// How often in a row a teammate is sent back to work. The host has no limit of its own.
const SEND_BACKS: usize = 3;

/// After a failure: whether the call must be stopped. The lead's shell stays open, to mend things with.
pub(super) fn must_deny(payload: &Payload) -> bool {
    let is_tool_call = payload.hook_event_name == "PreToolUse";
    payload.hook_event_name.is_empty()
        || is_tool_call
            && (payload.is_edit(Host::Claude)
                || matches!(Identity::of(payload), Identity::Teammate(_)))
}

pub(super) fn answer(call: &Call) -> Result<Answer> {
    let (payload, event) = (call.payload, call.payload.hook_event_name.as_str());
    match event {
        "WorktreeCreate" => return worktrees::create(call),
        "WorktreeRemove" => return worktrees::remove(call),
        // Before there is a team too, in a repository that has used teamtree: one may come up later.
        "SessionStart" | "SessionEnd" => {
            let prepare = if event == "SessionStart" {
                environment::prepare_session
            } else {
                environment::forget_session
            };
            let known = call
                .workspaces()
                .find(|ws| ws.store.exists() || enlist::is_asked_for(ws));
            known.map_or(Ok(()), |ws| prepare(&ws, &payload.session_id))?;
        }
        _ => {}
    }
    let Some((ws, mut state)) = call.team()? else {
        return if event == "PreToolUse" {
            call.guard_edits(Host::Claude, None)
        } else {
            Ok(Answer::default())
        };
    };
    let identity = Identity::of(payload);
    let is_starting = matches!(event, "SessionStart" | "SubagentStart" | "PreToolUse");
    if let Identity::Teammate(name) = &identity
        && is_starting
    {
        // Every message starts a turn. One that was cleaned up comes back only if it sets to work.
        let is_due =
            event == "PreToolUse" || environment::meets_first(&ws, &payload.session_id, name)?;
        if is_due
            && identity::on_roster(&state, name).is_none_or(|mate| !mate.is_ready())
            && enlist::is_on(&ws, &state)
        {
            enlist::enlist(&ws, &state, name)?;
            state = ws.store.read()?;
        }
    }
    let session = Session {
        ws: &ws,
        state: &state,
        call,
        actor: identity.actor(&ws, &state, call),
    };
    if is_starting || event == "UserPromptSubmit" {
        session.begin_turn();
    }
    match event {
        "PreToolUse" => session.before_tool(),
        "SessionStart" | "SubagentStart" => Ok(session.introduce()),
        "TeammateIdle" | "TaskCompleted" => session.review(),
        "Stop" | "StopFailure" | "SubagentStop" | "SessionEnd" => {
            session.end_turn().map(|()| Answer::default())
        }
        _ => Ok(Answer::default()),
    }
}

struct Session<'a> {
    ws: &'a Workspace,
    state: &'a State,
    call: &'a Call<'a>,
    actor: Actor<'a>,
}

impl Session<'_> {
    fn mate(&self) -> Option<&Teammate> {
        if let Actor::Teammate(mate) = self.actor {
            Some(mate)
        } else {
            None
        }
    }

    fn agent(&self) -> String {
        self.call
            .payload
            .agent_id
            .clone()
            .unwrap_or_else(|| format!("host-{}", host_pid().unwrap_or_default()))
    }

    /// A mark that cannot be written must not stop the teammate's work.
    fn begin_turn(&self) {
        if let Some((admin, host)) = self
            .mate()
            .and_then(|mate| self.ws.admin(mate).ok())
            .zip(host_pid())
        {
            let _ = turn::begin(&admin, &self.agent(), host);
        }
    }

    /// Everywhere, since a subagent that has ended may no longer be told from any other.
    fn end_turn(&self) -> Result<()> {
        self.state
            .teammates()
            .filter_map(|mate| self.ws.admin(mate).ok())
            .try_for_each(|admin| turn::end(&admin, &self.agent()))
    }

    fn output(&self, key: &str, value: Value) -> Answer {
        Answer::json(
            json!({"hookSpecificOutput": {"hookEventName": self.call.payload.hook_event_name, key: value}}),
        )
    }

    fn introduce(&self) -> Answer {
        match self.mate() {
            Some(mate) => self.output(
                "additionalContext",
                brief::for_teammate(self.state, mate).into(),
            ),
            None if self.call.payload.agent_id.is_none() && enlist::is_on(self.ws, self.state) => {
                self.output(
                    "additionalContext",
                    brief::for_lead(self.state, &self.ws.label).into(),
                )
            }
            None => Answer::default(),
        }
    }

    fn before_tool(&self) -> Result<Answer> {
        let payload = self.call.payload;
        let refuse = |mate: &Teammate, refusal: Error| {
            self.ws.store.log(
                log::Kind::Refusal,
                Some(&mate.name),
                format!("{}: {}", payload.tool(), refusal.message),
            );
            Ok(Host::Claude.verdict(Some(refusal)))
        };
        match (payload.tool(), self.mate()) {
            ("Bash", Some(mate)) => {
                let command = &payload.input("command").unwrap_or_default();
                if stash::stashes(command) {
                    let refusal = Error::ownership(
                        "all worktrees share one stash, so teammates would pop each other's work",
                    );
                    return refuse(
                        mate,
                        refusal.hint("Commit instead: git commit -am 'Work in progress'"),
                    );
                } else if !mate.path.is_dir() {
                    return refuse(
                        mate,
                        Error::failed(format!("{}'s worktree is gone", mate.name))
                            .hint("The lead runs: teamtree doctor --fix"),
                    );
                }
                let mut input = payload.whole_input()?;
                let rewritten = environment::rewrite(
                    self.ws,
                    self.state,
                    mate,
                    &payload.session_id,
                    &self.call.cwd(),
                    command,
                );
                let Some((slot, rewritten)) = input.get_mut("command").zip(rewritten) else {
                    return Ok(Answer::default());
                };
                *slot = rewritten.into();
                Ok(self.output("updatedInput", input))
            }
            ("EnterWorktree", Some(mate)) if payload.agent_id.is_some() => {
                let refusal = Error::ownership(
                    "EnterWorktree would move the whole team, since it shares one process",
                );
                refuse(
                    mate,
                    refusal.hint(format!(
                        "You have a worktree, and your shell commands run in it. Edit its files under {}.",
                        mate.path
                    )),
                )
            }
            _ => self
                .call
                .guard_edits(Host::Claude, Some((self.ws, self.state, self.actor))),
        }
    }

    /// Sends a teammate back to work while it has violations or uncommitted work.
    fn review(&self) -> Result<Answer> {
        let payload = self.call.payload;
        let named = payload
            .teammate_name
            .as_deref()
            .and_then(|name| identity::on_roster(self.state, &Name::nearest(name)));
        let Some(mate) = named.filter(|mate| mate.is_ready()) else {
            return Ok(Answer::default());
        };
        // First, so that nothing below can leave an idle teammate marked as at work.
        if payload.hook_event_name == "TeammateIdle" {
            self.end_turn()?;
        }
        let survey = Survey::of(self.ws, self.state, &[mate], Callers::Count)?;
        let assessment = &survey.assessments[0];
        let uncommitted = (!assessment.status.changes().is_empty()).then(|| {
            let git = mate.git_hint();
            Error::unfinished(format!(
                "you have uncommitted work in {}",
                text::list(assessment.status.uncommitted())
            ))
            .hint(format!(
                "To commit it: {git} add --all && {git} commit -m MESSAGE"
            ))
        });
        let counter = self.ws.admin(mate)?.note("send-backs.json");
        let Some(objection) = survey
            .refusal(assessment, &assessment.violations)?
            .or(uncommitted)
        else {
            return disk::remove_all(&counter).map(|()| Answer::default());
        };
        let sent: usize = disk::read_json(&counter).ok().flatten().unwrap_or(0);
        if sent >= SEND_BACKS {
            return Ok(Answer::default());
        }
        disk::write_json(&counter, &(sent + 1))?;
        self.begin_turn();
        Ok(Answer {
            stderr: format!("teamtree: {objection}\n"),
            exit: 2,
            ..Answer::default()
        })
    }
}
