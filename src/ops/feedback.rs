//! `feedback` gathers what a pull request asks of a teammate: its failed checks and open comments.
//!
//! On a public repository anyone may comment, and an agent does what it reads. So only the comments of
//! those who may write to the repository, and of the team file's `reviewers`, are shown or sent.

use schemars::JsonSchema;
use serde::Serialize;

use super::Identity;
use crate::agents::AgentRecord;
use crate::agents::messages::{self, Delivery, FeedbackItem};
use crate::authority::{self, Scope};
use crate::error::{Error, Result};
use crate::forge::{self, Forge};
use crate::integrate::{RepoStatus, TeamStatus, TeammateStatus};
use crate::limits::FEEDBACK_BYTES;
use crate::names::Name;
use crate::paths::RepoPath;
use crate::place::{InRepo, TeamPath};
use crate::store::{Check, PullRequest, PullRequestInfo, PullRequestState, State, Teammate};
use crate::system::processes::Callers;
use crate::team::{Effect, InRepository, Member, Repository, Team};
use crate::{remote, text};

/// What the pull requests ask for.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "FeedbackReport")]
pub struct Report {
    pub dry_run: bool,
    pub teammates: Vec<Entry>,
}

/// The feedback for one teammate.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "FeedbackEntry")]
pub struct Entry {
    #[serde(flatten)]
    pub identity: Identity,
    /// Its open pull requests.
    pub pull_requests: Vec<Feedback>,
    /// How many of the checks and comments its agent had not had before this command.
    pub new: usize,
    /// How `--send` has given those to the agent.
    pub delivery: Option<Delivery>,
}

/// What one pull request asks for.
#[derive(Serialize, JsonSchema)]
pub struct Feedback {
    #[serde(skip_serializing_if = "InRepo::is_none")]
    pub repo: InRepo,
    pub number: u64,
    pub url: String,
    /// Whether it conflicts with the target. There is no answer if the branch cannot be read.
    pub has_conflict: Option<bool>,
    pub failed_checks: Vec<FailedCheck>,
    pub comments: Vec<Comment>,
    /// The author of each comment that is left out, since that author may not write to the repository.
    pub withheld: Vec<String>,
    /// How many comments the conversation has besides. Those are never resolved, and are not sent.
    pub in_conversation: usize,
}

/// A check that has failed on the pushed commit.
#[derive(Serialize, JsonSchema)]
pub struct FailedCheck {
    #[serde(skip)]
    id: String,
    pub name: String,
    pub url: Option<String>,
    /// The end of its log, or else what it has said about itself.
    pub log: String,
}

/// A request for changes, or a review comment that nobody has resolved.
#[derive(Serialize, JsonSchema)]
pub struct Comment {
    #[serde(skip)]
    id: String,
    pub author: String,
    pub path: Option<TeamPath>,
    pub line: Option<u64>,
    pub body: String,
}

/// Whether the agents get the feedback.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FeedbackDelivery {
    Show,
    Send,
}

/// With no names, a teammate asks for its own feedback, and the lead for the team's.
pub fn feedback(
    team: &Team,
    names: &[Name],
    purpose: FeedbackDelivery,
    effect: Effect,
) -> Result<Report> {
    if team.first().options.is_offline {
        return Err(Error::usage(
            "`feedback` asks the forge, so it cannot run with --offline",
        ));
    }
    let mut now = team.read()?;
    let mut names = names.to_vec();
    if names.is_empty() {
        names.extend(now.caller().map(|caller| caller.name.clone()));
    }
    let members = now.select(&names)?;
    if purpose == FeedbackDelivery::Send {
        let scope = Scope::Teammates(members.iter().map(|member| member.name).collect());
        authority::require(team.first(), now.first(), "send feedback", scope)?;
    }
    remote::fetch_for(team, &members)?;

    now = team.read()?;
    let mut teammates = Vec::new();
    let members = now.select(&names)?;
    let team_status = TeamStatus::around(&now, &members, Callers::OnlyTheWork)?;
    for member in &members {
        let mut entry = Entry::gather(team, &team_status, member)?;
        if purpose == FeedbackDelivery::Send && effect == Effect::Apply {
            entry.send(team)?;
        }
        teammates.push(entry);
    }
    Ok(Report {
        dry_run: effect == Effect::DryRun,
        teammates,
    })
}

impl Entry {
    /// Asks for the logs and the comments of the pull requests that the last fetch has found open.
    pub fn gather(team: &Team, team_status: &TeamStatus, member: &Member) -> Result<Entry> {
        let mut entry = Entry {
            identity: member.first().into(),
            pull_requests: Vec::new(),
            new: 0,
            delivery: None,
        };
        for (repo_status, teammate_status) in team_status.worktrees_of(member.name) {
            for pull_request in teammate_status
                .teammate()
                .pull_requests
                .iter()
                .filter(|pull_request| pull_request.is_open())
            {
                let feedback = Feedback::gather(repo_status, teammate_status, pull_request);
                entry
                    .pull_requests
                    .extend(feedback.in_repository(repo_status.repository)?);
            }
        }
        let record = AgentRecord::read(&team.first().git_dir_of(member.first())?)?;
        let is_new = |item: &&FeedbackItem| !record.feedback_ids.contains(&item.id);
        entry.new = entry.items().iter().filter(is_new).count();
        Ok(entry)
    }

    pub fn send(&mut self, team: &Team) -> Result<()> {
        let state = team.first().store.read()?;
        let teammate = state.get(&self.identity.name)?;
        self.delivery = messages::deliver_feedback(team.first(), teammate, &self.items())?;
        Ok(())
    }

    fn items(&self) -> Vec<FeedbackItem> {
        let mut items = Vec::new();
        for feedback in &self.pull_requests {
            let item = |id: &str, heading: String, text: &str| FeedbackItem {
                id: format!("{} {id}", feedback.url),
                text: format!("{heading}\n{text}"),
            };
            for check in &feedback.failed_checks {
                items.push(item(&check.id, check.heading(), &check.log));
            }
            for comment in &feedback.comments {
                items.push(item(&comment.id, comment.heading(), &comment.body));
            }
        }
        items
    }
}

impl Feedback {
    /// There is none if the branch has no open pull request.
    fn gather(
        repo_status: &RepoStatus,
        teammate_status: &TeammateStatus,
        pull_request: &PullRequest,
    ) -> Result<Option<Feedback>> {
        let (repository, state) = (repo_status.repository, repo_status.state);
        let teammate = teammate_status.teammate();
        let forge = remote::forge_of(repository, state, teammate)?;
        let info = match (&pull_request.answer, &pull_request.forge_failure) {
            (_, Some(failure)) => return Err(Error::failed(failure)),
            (Some(answer), None) => &answer.info,
            // The fetch says nothing of a program that was never logged in, and this does.
            (None, None) => {
                return forge
                    .pull_requests_from(&pull_request.place.branch)
                    .map(|_| None);
            }
        };
        if info.state != PullRequestState::Open {
            return Ok(None);
        }
        let comments = forge.comments(info)?;
        let mut feedback = Feedback {
            repo: repository.place.in_repo(),
            number: info.number,
            url: info.url.clone(),
            has_conflict: repo_status
                .has_conflict_on_forge(teammate_status, pull_request)
                .ok(),
            failed_checks: Vec::new(),
            comments: Vec::new(),
            withheld: Vec::new(),
            in_conversation: comments.in_conversation,
        };
        // For a moment after a push, the forge still tells of the commit before.
        for check in pull_request
            .info()
            .into_iter()
            .flat_map(PullRequestInfo::failed_checks)
        {
            feedback
                .failed_checks
                .push(FailedCheck::of(forge.as_ref(), info, check)?);
        }
        let reviewers = &state.settings(teammate).reviewers;
        for comment in comments.open {
            let is_listed = reviewers.iter().any(|name| {
                name.trim_start_matches('@')
                    .eq_ignore_ascii_case(&comment.author)
            });
            if pull_request.combined.is_some() && is_on_anothers_file(state, teammate, &comment) {
                continue;
            }
            if comment.author_may_write || is_listed {
                feedback.comments.push(Comment::of(repository, comment));
            } else {
                feedback.withheld.push(comment.author);
            }
        }
        Ok(Some(feedback))
    }
}

fn is_on_anothers_file(state: &State, teammate: &Teammate, comment: &forge::Comment) -> bool {
    let Some(path) = &comment.path else {
        return false;
    };
    let owner = state
        .policy(&teammate.target)
        .holder(&RepoPath::new(path.as_str()))
        .owner();
    owner.is_some_and(|owner| *owner != teammate.name)
}

impl FailedCheck {
    fn of(forge: &dyn Forge, info: &PullRequestInfo, check: &Check) -> Result<FailedCheck> {
        let log = forge.log_of(check)?.or(check.summary.clone());
        Ok(FailedCheck {
            id: format!("check {} {}", info.head, check.id),
            name: check.name.clone(),
            url: check.url.clone(),
            log: end_of_log(&log.unwrap_or_default()),
        })
    }

    pub fn heading(&self) -> String {
        let link = self.url.as_ref().map(|url| format!(" ({url})"));
        one_line(&format!(
            "The check {} has failed{}:",
            self.name,
            link.unwrap_or_default()
        ))
    }
}

impl Comment {
    fn of(repository: &Repository, comment: forge::Comment) -> Comment {
        let lines = comment
            .body
            .lines()
            .map(|line| text::output_line(line.as_bytes()));
        Comment {
            id: format!("comment {}", comment.id),
            author: comment.author,
            path: comment
                .path
                .map(|path| repository.place.path(&RepoPath::new(path))),
            line: comment.line,
            body: text::shorten(&text::join(lines, "\n"), FEEDBACK_BYTES),
        }
    }

    pub fn heading(&self) -> String {
        let place = match (&self.path, self.line) {
            (Some(path), Some(line)) => format!(" on {path}:{line}"),
            (Some(path), None) => format!(" on {path}"),
            (None, _) => String::new(),
        };
        one_line(&format!("{} has commented{place}:", self.author))
    }
}

fn one_line(heading: &str) -> String {
    text::first_line(&text::printable(heading.as_bytes()), 300)
}

/// Returns the last lines of a log that fit into [`FEEDBACK_BYTES`], as a terminal would show them.
fn end_of_log(log: &str) -> String {
    let mut lines = Vec::new();
    let mut size = 0;
    for line in log.trim_end().lines().rev() {
        // A line may have been written over, and GitHub and Gitea put the time in front of each.
        let mut shown = line.rsplit('\r').next().unwrap_or(line);
        if let Some((first, rest)) = shown.split_once(' ')
            && first.parse::<jiff::Timestamp>().is_ok()
        {
            shown = rest;
        }
        let mut shown = text::output_line(shown.as_bytes());
        shown.truncate(shown.floor_char_boundary(FEEDBACK_BYTES / 4));
        size += shown.len() + 1;
        if size > FEEDBACK_BYTES {
            break;
        }
        lines.push(shown);
    }
    text::join(lines.iter().rev(), "\n")
}
