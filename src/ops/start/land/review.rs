//! The steps of `start --land --follow` that watch pull requests. Each returns what it has found.
//!
//! While nothing changes, a look costs only the forge's answer about each pull request. Git fetches, and
//! the comments and logs are read, only when that answer differs from the one before.

use std::time::{Duration, Instant};

use super::decide::WorkState;
use super::{send_back, tell};
use crate::error::{Error, Kind, Result};
use crate::integrate::{PushState, RepoStatus, TeamStatus, TeammateStatus};
use crate::names::Name;
use crate::ops::{feedback, sync};
use crate::problem::ForgeProblem;
use crate::store::{PullRequestInfo, PullRequestState};
use crate::system::interrupt;
use crate::system::processes::Callers;
use crate::team::{Effect, Progress, Team};
use crate::{remote, shipping};

const INTERVAL: Duration = Duration::from_secs(30);

/// What is kept from one look at the pull requests to the next.
#[derive(Default)]
pub struct Follower {
    /// The forge's answers, if a look has found that they call for nothing.
    settled: Option<Vec<PullRequestInfo>>,
    /// The feedback that the last look has found, and that the agents have not had.
    unsent: Vec<feedback::Entry>,
    /// What the user has been told since the last round.
    told: Vec<String>,
}

/// What one look has found.
#[derive(Default)]
struct Findings {
    open: Vec<Name>,
    closed: Vec<Error>,
    /// The feedback that the agents have not had.
    unsent: Vec<feedback::Entry>,
    /// The teammates that need a sync and a push, as after a conflict.
    out_of_date: Vec<Name>,
    /// Whether the next look must be a whole one, whatever the forge says.
    is_incomplete: bool,
}

/// Waits until it is time for the next look, or for Ctrl-C.
pub fn pause() {
    let typed = std::env::var("TEAMTREE_FOLLOW_INTERVAL").ok();
    let interval =
        typed.and_then(|seconds| Duration::try_from_secs_f64(seconds.parse().ok()?).ok());
    let began = Instant::now();
    while began.elapsed() < interval.unwrap_or(INTERVAL) && !interrupt::requested() {
        std::thread::sleep(Duration::from_millis(50));
    }
}

impl Follower {
    pub fn look(&mut self, team: &Team, names: &[Name]) -> Result<WorkState> {
        let now = team.read()?;
        let mut answers = Some(Vec::new());
        for (repository, state) in now.repositories() {
            let teammates: Vec<_> = names.iter().filter_map(|name| state.find(name)).collect();
            let more = remote::ask_again(repository, state, &teammates);
            answers = answers
                .zip(more)
                .map(|(earlier, more)| [earlier, more].concat());
        }
        if answers.is_some() && answers == self.settled {
            return Ok(WorkState::InReview);
        }
        self.settled = None;
        let members = now.members_where(|teammate| names.contains(&teammate.name));
        if let Err(unreached) = remote::fetch_for(team, &members) {
            interrupt::check()?;
            self.tell_once(team, unreached.message());
            return Ok(WorkState::InReview);
        }

        let findings = self.inspect(team, names)?;
        self.unsent = findings.unsent;
        let mut asked: Vec<Name> = self
            .unsent
            .iter()
            .map(|entry| entry.identity.name.clone())
            .collect();
        asked.extend(findings.out_of_date);
        asked.sort();
        asked.dedup();
        if !asked.is_empty() {
            return Ok(WorkState::ChangesAsked(asked));
        }
        if findings.open.is_empty() {
            return Ok(Error::combine(findings.closed).map_or(WorkState::Merged, WorkState::Closed));
        }
        if !findings.is_incomplete {
            self.settled = answers;
        }
        Ok(WorkState::InReview)
    }

    fn inspect(&mut self, team: &Team, names: &[Name]) -> Result<Findings> {
        let now = team.read()?;
        let members = now.members_where(|teammate| names.contains(&teammate.name));
        let team_status = TeamStatus::around(&now, &members, Callers::OnlyTheWork)?;
        let mut findings = Findings::default();
        for member in &members {
            for (repo_status, teammate_status) in team_status.worktrees_of(member.name) {
                self.inspect_pull_request(team, repo_status, teammate_status, &mut findings)?;
            }
            // The pull request below its own has been squashed.
            let blockers = shipping::blockers_of_push(&team_status, member.name)?;
            if blockers
                .iter()
                .any(|blocker| blocker.has(Kind::HoldsStaleCommits))
                && findings.open.contains(member.name)
            {
                findings.out_of_date.push(member.name.clone());
            }
            match feedback::Entry::gather(team, &team_status, member) {
                Ok(entry) if entry.new > 0 => findings.unsent.push(entry),
                Ok(entry) => self.tell_of_the_rest(team, &entry),
                Err(error) => {
                    interrupt::check()?;
                    findings.is_incomplete = true;
                    self.tell_once(
                        team,
                        format!("Checks and comments are not passed on: {}", error.message()),
                    );
                }
            }
        }
        Ok(findings)
    }

    fn inspect_pull_request(
        &mut self,
        team: &Team,
        repo_status: &RepoStatus,
        teammate_status: &TeammateStatus,
        findings: &mut Findings,
    ) -> Result<()> {
        let name = teammate_status.name();
        let Some(pull_request) = repo_status
            .history
            .pull_requests_of(teammate_status.teammate())
            .last()
        else {
            return Ok(());
        };
        if pull_request.state == PullRequestState::Merged
            || teammate_status.push_state == Some(PushState::Merged)
        {
            self.tell_once(team, format!("{name}'s pull request is merged"));
            return Ok(());
        }
        // It was merged into the pull request below it, or just after the fetch.
        if pull_request
            .info()
            .is_some_and(|info| info.state == PullRequestState::Merged)
        {
            findings.open.push(name.clone());
            findings.is_incomplete = true;
        } else if pull_request.is_open() {
            findings.open.push(name.clone());
            let has_opener = repo_status
                .state
                .settings(teammate_status.teammate())
                .on_push
                .is_some();
            if has_opener && !pull_request.is_announced
                || repo_status.has_conflict_on_forge(teammate_status, pull_request)?
            {
                findings.out_of_date.push(name.clone());
            }
            let waits_for = match (&pull_request.answer, &pull_request.pull) {
                (Some(answer), _) => answer.info.url.clone(),
                (None, Some(pull)) => format!("#{}", pull.number),
                (None, None) => pull_request.place.tracking().to_string(),
            };
            let history = &repo_status.history;
            if let Some(info) = pull_request.info()
                && history.has_merged_base(teammate_status.teammate(), info)
            {
                let base = &info.base_branch;
                let notice = format!(
                    "{waits_for} is based on {base}, which is merged. Change its base on the forge."
                );
                self.tell_once(team, notice);
            }
            self.tell_once(team, format!("{name} waits for the merge of {waits_for}"));
        } else {
            findings
                .closed
                .push(ForgeProblem::PullRequestClosed { name }.into());
        }
        Ok(())
    }

    /// Syncs each of these teammates, and gives its agent the feedback and any conflict that is left.
    pub fn pass_on(&mut self, team: &Team, names: &[Name]) -> Result<()> {
        self.told.clear();
        for name in names {
            let request = sync::Request::of(std::slice::from_ref(name));
            // Whatever else stops the sync stops the next push too, and is reported then.
            let stop = sync::sync(team, &request, Effect::Apply)?.error;
            if let Some(entry) = self
                .unsent
                .iter_mut()
                .find(|entry| entry.identity.name == *name)
            {
                tell(
                    team,
                    name,
                    "sent back: its pull request has failed checks or comments",
                );
                entry.send(team)?;
            }
            if let Some(conflict) = stop.filter(|stop| stop.is(Kind::Conflict)) {
                send_back(team, &[(name.clone(), conflict)])?;
            }
        }
        Ok(())
    }

    /// Tells the user of the feedback that no further round will deal with.
    fn tell_of_the_rest(&mut self, team: &Team, entry: &feedback::Entry) {
        let name = &entry.identity.name;
        for check in entry
            .pull_requests
            .iter()
            .flat_map(|feedback| &feedback.failed_checks)
        {
            let notice = format!(
                "{name}'s agent has changed nothing for the failed check {}, so that is left to you.",
                check.name
            );
            self.tell_once(team, notice);
        }
        for author in entry
            .pull_requests
            .iter()
            .flat_map(|feedback| &feedback.withheld)
        {
            let notice = format!(
                "Comments by {author} are not passed on, since that account is not known to write to the repository."
            );
            self.tell_once(team, notice);
        }
    }

    fn tell_once(&mut self, team: &Team, notice: String) {
        if !self.told.contains(&notice) {
            team.report(Progress::Notice(&notice));
            self.told.push(notice);
        }
    }
}
