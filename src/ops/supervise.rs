//! `supervise` runs the agent that `start` has asked for in a worktree, and records how it ends.
//!
//! A headless agent cannot be told later to pick up others' work. So it starts only when the agents
//! of its `after` teammates have finished, and its branch has been synced with theirs. When it has
//! ended, it is run again for as long as messages wait for it.

use std::time::{Duration, Instant};

use crate::agents::inbox::Source;
use crate::agents::messages;
use crate::agents::one_run::{Exit, OneRun};
use crate::agents::record::{Stage, Starter};
use crate::agents::tmux::PaneId;
use crate::agents::{self, AgentRecord, Ending};
use crate::error::{Kind, Result};
use crate::hosts::{RunMode, Turn};
use crate::integrate::RepoStatus;
use crate::ops::sync;
use crate::ownership::Mode;
use crate::problem::AgentProblem;
use crate::shipping::hand_in;
use crate::store::{State, Teammate};
use crate::system::processes::{Callers, Process};
use crate::system::{disk, interrupt, orphans};
use crate::team::{Effect, Repository, Team, WorktreeGitDir};
use crate::text;

/// The longest that an agent waits for another to start, on a host that must start alone.
const HEAD_START: Duration = Duration::from_secs(10);

const REMINDER: &str = "teamtree: You have stopped without saying that your task is finished. \
    If it is finished, run `teamtree done 'SUMMARY'`, with one line that says what you changed. \
    If it is not, do not run that: say what you need from the lead, and stop.";

/// How one run of the agent has ended.
struct RunEnd {
    ending: Ending,
    /// The reason, if the run has not ended well.
    why: Option<String>,
}

impl RunEnd {
    fn plain(ending: Ending) -> RunEnd {
        RunEnd { ending, why: None }
    }

    fn failed(why: String) -> RunEnd {
        RunEnd {
            ending: Ending::Failed,
            why: Some(why),
        }
    }
}

/// Takes up the request for the teammate whose worktree this is. Returns 0 if its agent is done.
///
/// `log` gets each line for the log of a headless agent.
pub fn supervise(team: &Team, log: fn(&str)) -> Result<u8> {
    interrupt::catch();
    let state = team.first().store.read()?;
    let teammate = state
        .at_home(&team.first().cwd)
        .ok_or(AgentProblem::NothingToSupervise)?;
    let git_dir = team.first().git_dir_of(teammate)?;
    let attendance = take_over(&git_dir, teammate)?;
    let supervisor = Supervisor {
        team,
        state: &state,
        teammate,
        git_dir: &git_dir,
        attendance,
        adopts_orphans: attendance == RunMode::Headless && orphans::adopt(),
        log,
    };
    if let Some(why) = supervisor
        .await_earlier_work()
        .unwrap_or_else(|error| Some(error.message()))
    {
        AgentRecord::update(&git_dir, |record| match record.run.requested_ending {
            Some(ending) => record.end(ending, None),
            None => {
                record.run.why = Some(why);
                record.advance(Stage::HeldUp);
            }
        })?;
        return Ok(1);
    }
    loop {
        let RunEnd { ending, why } = supervisor.work().unwrap_or_else(|error| {
            log(&format!("teamtree: {error}"));
            RunEnd::failed(error.message())
        });
        // This goes before the end is recorded, so that `wait` never finds the whole team at rest.
        let _ = supervisor.wake_recipients();
        if !AgentRecord::update(&git_dir, |record| end_or_go_on(record, ending, why))? {
            return Ok(u8::from(!ending.is_done()));
        }
    }
}

/// Makes this process the run's supervisor. Only one can succeed, so only one agent starts.
fn take_over(git_dir: &WorktreeGitDir, teammate: &Teammate) -> Result<RunMode> {
    let this_process = Process::own()?;
    let attendance = AgentRecord::read(git_dir)?.attendance;
    let pane = match attendance {
        RunMode::Interactive => PaneId::claim_own(teammate),
        RunMode::Headless => None,
    };
    AgentRecord::update(git_dir, |record| {
        if record.run.stage != Stage::Requested {
            return Err(AgentProblem::NothingToSupervise.into());
        }
        record.run.starter = Starter::Supervisor(this_process);
        record.run.pane = pane;
        let must_wait = attendance == RunMode::Headless
            && !teammate.after.is_empty()
            && record.first_tip.is_none();
        record.advance(if must_wait {
            Stage::Waiting
        } else {
            Stage::Running
        });
        Ok(attendance)
    })?
}

/// Records the end unless messages wait, and tells whether the agent is to run again. `send` adds
/// messages under the same lock, so none is missed.
fn end_or_go_on(record: &mut AgentRecord, ending: Ending, why: Option<String>) -> bool {
    let was_cut_short = matches!(ending, Ending::Failed | Ending::Stopped) && record.done.is_none();
    // Someone who closes a host in its pane does not want it back.
    let was_closed = record.attendance == RunMode::Interactive && record.host.is_some();
    let goes_on =
        !was_cut_short && !was_closed && !is_to_stop(record) && record.inbox.calls_for_a_run();
    if goes_on {
        record.settle_messages(ending);
    } else {
        record.end(ending, why);
    }
    goes_on
}

fn is_to_stop(record: &AgentRecord) -> bool {
    interrupt::requested() || record.run.requested_ending.is_some()
}

/// Tells how a run has ended, if not by the agent's own choice.
fn cut_short(record: &AgentRecord, exit: &Exit) -> Option<RunEnd> {
    let failed = |why: String| Some(RunEnd::failed(why));
    let turn = record.turn().map(|(turn, _)| turn);
    let is_in_pane = record.attendance == RunMode::Interactive;
    match (record.run.requested_ending, turn, &exit.failure) {
        (Some(Ending::Stopped), ..) => Some(RunEnd::plain(Ending::Stopped)),
        (_, Some(Turn::Failed(cause)), _) if is_in_pane => failed(agents::ended_at_error(&cause)),
        (Some(_), ..) => None,
        (_, _, Some(cause)) => failed(cause.clone()),
        // Closing the pane of an idle agent ends it with a signal.
        (_, Some(Turn::Idle | Turn::Exited), _) if is_in_pane && exit.status >= 128 => None,
        _ if exit.status != 0 => {
            let mut why = format!("it exited with status {}", exit.status);
            if let Some(refusal) = &record.refusal_of_done {
                why += &format!(", after its `done` was refused: {refusal}");
            }
            failed(why)
        }
        _ => None,
    }
}

struct Supervisor<'a> {
    team: &'a Team,
    state: &'a State,
    teammate: &'a Teammate,
    git_dir: &'a WorktreeGitDir,
    attendance: RunMode,
    adopts_orphans: bool,
    log: fn(&str),
}

impl Supervisor<'_> {
    fn record(&self) -> Result<AgentRecord> {
        AgentRecord::read(self.git_dir)
    }

    /// Has the agent act on what is in its inbox, and tells how that has ended.
    fn work(&self) -> Result<RunEnd> {
        let tip = self.team.first().git()?.tip(&self.teammate.branch())?;
        let record = AgentRecord::update(self.git_dir, |record| {
            record.first_tip = record.first_tip.or(tip);
            record.done = None;
            record.refusal_of_done = None;
            record.advance(Stage::Running);
            record.clone()
        })?;
        if record.host.is_some_and(|host| host.must_start_alone) {
            self.let_first_start(&record)?;
        }
        if is_to_stop(&self.record()?) {
            return Ok(RunEnd::plain(Ending::Stopped));
        }
        let exit = self.run_and_remind()?;
        let record = self.record()?;
        if let Some(end) = cut_short(&record, &exit) {
            // The agent may have changed more since it said `done`.
            AgentRecord::update(self.git_dir, |record| record.done = None)?;
            return Ok(end);
        }
        if record.done.is_some() {
            let state = self.team.first().store.read()?;
            let teammate = state.get(&self.teammate.name)?;
            let paths =
                hand_in::commit_what_is_left(self.team.first(), &state, teammate, Effect::Apply)?;
            if !paths.is_empty() {
                (self.log)(&format!("teamtree: committed {}", text::list(paths)));
            }
        }
        let has_made_nothing =
            self.attendance == RunMode::Headless && !self.has_made_anything(&record)?;
        let was_denied = record.account.all_denied().next().is_some();
        if record.done.is_some() || !record.must_say_done() {
            let ending = if has_made_nothing {
                Ending::ChangedNothing
            } else {
                Ending::Done
            };
            return Ok(RunEnd::plain(ending));
        }
        let ending = if has_made_nothing && was_denied {
            Ending::Denied
        } else {
            Ending::NeedsYou
        };
        let why = match record.refusal_of_done {
            Some(refusal) => format!("its `done` was refused: {refusal}"),
            None => "it has ended without saying that it is done".to_owned(),
        };
        Ok(RunEnd {
            ending,
            why: Some(why),
        })
    }

    /// Runs the agent, and once more if it must say that it is done and has not.
    fn run_and_remind(&self) -> Result<Exit> {
        let exit = self.run(None)?;
        let record = self.record()?;
        let is_silent = record.must_say_done() && record.done.is_none();
        if !is_silent || !exit.is_success() || is_to_stop(&record) || record.inbox.calls_for_a_run()
        {
            return Ok(exit);
        }
        AgentRecord::update(self.git_dir, |record| record.inbox.mark_heard())?;
        let exit = self.run(Some(REMINDER))?;
        // The question is usually in the first answer, to which the second only refers.
        AgentRecord::update(self.git_dir, |now| {
            if let (Some(first), Some(second)) =
                (record.account.last_message, &mut now.account.last_message)
                && now.done.is_none()
                && first != *second
            {
                *second = format!("{first}\n\n{second}");
            }
        })?;
        Ok(exit)
    }

    fn run(&self, reminder: Option<&str>) -> Result<Exit> {
        let Supervisor {
            team,
            teammate,
            git_dir,
            log,
            ..
        } = *self;
        let exit = OneRun {
            repository: team.first(),
            teammate,
            git_dir,
            log,
        }
        .run(reminder);
        if !self.adopts_orphans || orphans::are_any_left() {
            agents::end_leftovers(self.state, teammate, Some(std::process::id()));
            orphans::reap();
        }
        exit
    }

    /// Tells whether there is a commit, an uncommitted file or a report to show for the task.
    fn has_made_anything(&self, record: &AgentRecord) -> Result<bool> {
        let has_report = disk::walk(&self.teammate.out()).any(|entry| entry.file_type().is_file());
        if has_report || self.team.first().git()?.tip(&self.teammate.branch())? != record.first_tip
        {
            return Ok(true);
        }
        // Only the first worktree's tip is on record, so the others are asked for unlanded work.
        let has_work = |repository: &Repository, state: &State, teammate: &Teammate| {
            let repo_status = RepoStatus::of(repository, state, &[teammate], Callers::OnlyTheWork)?;
            let teammate_status = repo_status.get(teammate)?;
            let has_commits = !teammate.is_first() && !teammate_status.unlanded.is_empty();
            Ok(has_commits || !teammate_status.worktree.known_changes().is_empty())
        };
        let answers = self.team.first().ask_each(
            &self.team.first().store.read()?,
            self.teammate,
            has_work,
        )?;
        Ok(answers.contains(&true))
    }

    fn wake_recipients(&self) -> Result<()> {
        let names = AgentRecord::update(self.git_dir, |record| {
            std::mem::take(&mut record.recipients)
        })?;
        if names.is_empty() {
            return Ok(());
        }
        let state = self.team.first().store.read()?;
        messages::wake_finished(
            self.team.first(),
            names.iter().filter_map(|name| state.find(name)),
        )
    }

    /// Waits for the agents of the `after` teammates, and brings their work in. Tells why the agent
    /// cannot start, if so.
    fn await_earlier_work(&self) -> Result<Option<String>> {
        if self.record()?.run.stage != Stage::Waiting {
            return Ok(None);
        }
        for earlier in self.state.before(self.teammate)? {
            if let Some(why) = self.await_agent_of(earlier)? {
                let name = &earlier.name;
                return Ok(Some(format!(
                    "it is after {name}, which has not finished: {why}"
                )));
            }
        }
        let request = sync::Request::of(std::slice::from_ref(&self.teammate.name));
        match sync::sync(self.team, &request, Effect::Apply)?.error {
            None => Ok(None),
            Some(error) if error.is(Kind::Conflict) => Ok(Some(
                "it did not start, since the work before it has a conflict. \
                `teamtree status` tells whose that is to resolve"
                    .into(),
            )),
            Some(error) if error.is(Kind::ConflictToResolve) => {
                let text = format!("Resolve this first.\n\n{error}");
                AgentRecord::update(self.git_dir, |record| record.inbox.add(Source::Lead, &text))?;
                Ok(None)
            }
            Some(error) => Err(error),
        }
    }

    /// Waits for one teammate's agent, and tells why its work cannot be built on, if so.
    fn await_agent_of(&self, earlier: &Teammate) -> Result<Option<String>> {
        while let Some(activity) = agents::activity(self.team.first(), earlier) {
            if is_to_stop(&self.record()?) {
                return Ok(Some("this agent was ended meanwhile".into()));
            }
            match activity.failure {
                Some(why) => return Ok(Some(why)),
                None if activity.has_stopped() => break,
                None => std::thread::sleep(Duration::from_millis(200)),
            }
        }
        let state = self.team.first().store.read()?;
        let writer = state
            .by_id(earlier.id)
            .filter(|teammate| teammate.rights.mode == Mode::Write);
        let Some(writer) = writer else {
            return Ok(None);
        };
        let reason = hand_in::send_back_reason(self.team.first(), &state, writer)?;
        Ok(reason.map(|reason| reason.message()))
    }

    /// Gives the first teammate with the same host some time to get as far as its first hook call.
    fn let_first_start(&self, own_record: &AgentRecord) -> Result<()> {
        let is_starting = |git_dir: &WorktreeGitDir| {
            AgentRecord::read(git_dir).is_ok_and(|other| {
                let run = &other.run;
                other.host == own_record.host
                    && run.stage != Stage::Waiting
                    && run.hooks.is_none()
                    && run.is_alive()
            })
        };
        let earlier = self
            .state
            .teammates()
            .take_while(|teammate| teammate.id != self.teammate.id);
        let mut git_dirs =
            earlier.filter_map(|teammate| self.team.first().git_dir_of(teammate).ok());
        let Some(first) = git_dirs.find(is_starting) else {
            return Ok(());
        };
        let began = Instant::now();
        while began.elapsed() < HEAD_START && is_starting(&first) {
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }
}
