//! The report of `status`.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use super::agents::{show_details, state_cell, usage};
use super::{BAD, BOLD, Cell, DIM, GOOD, PLAIN, Page, Render, WARN, bytes, cell};
use crate::error::Error;
use crate::hint::Hint;
use crate::integrate::PushState;
use crate::integrate::decision::Action;
use crate::names::Name;
use crate::ops::status::PullRequestEntry;
use crate::ops::status::PullRequestProgress;
use crate::ops::status::{Condition, Entry, Forecast, Report, SharedFile};
use crate::ownership::Mode;
use crate::store::{CheckState, ReviewState};
use crate::{command, text};

const HEADER: [&str; 5] = ["TEAMMATE", "STATE", "AHEAD", "BEHIND", "LANDING"];
/// The words about landing are cut off after this many characters.
const LANDING_WIDTH: usize = 33;
/// A name gets what the other columns leave of the width.
const NAME_WIDTH: usize = 17;
/// `status` mentions old rescues once they take this many bytes.
const WORTH_A_GC: u64 = 100 << 20;

fn teammate_row(teammate: &Entry) -> Vec<Cell> {
    let number = |count: usize| match count {
        0 => cell(DIM, "-"),
        count => cell(PLAIN, count),
    };
    let name = teammate.identity.name.as_str();
    // Generated names differ at the end.
    let short = if name.len() > NAME_WIDTH {
        format!("{}…{}", &name[..NAME_WIDTH - 7], &name[name.len() - 6..])
    } else {
        name.to_owned()
    };
    let state = match (teammate.state, teammate.identity.mode) {
        (Condition::Clean, Mode::Write) => cell(DIM, "clean"),
        (Condition::Clean, mode) => cell(DIM, mode),
        (Condition::Editing, _) => cell(WARN, "editing"),
        (Condition::Committed | Condition::Landed, _) if let Some(push_state) = teammate.remote => {
            match push_state {
                PushState::Unpushed => cell(WARN, "unpushed"),
                PushState::Pushed => cell(GOOD, "pushed"),
                PushState::Merged => cell(GOOD, "merged"),
                PushState::Closed => cell(WARN, "closed"),
            }
        }
        (Condition::Committed, _) => cell(GOOD, "committed"),
        (Condition::Landed, _) => cell(GOOD, "landed"),
        (Condition::AtWork, _) => cell(WARN, "at work"),
        (Condition::MidOperation, _) => cell(BAD, "mid-way"),
        (Condition::OffBranch, _) => cell(BAD, "off branch"),
        (Condition::Unready, _) => cell(BAD, "unready"),
        (Condition::Damaged, _) => cell(BAD, "damaged"),
    };
    let style = match teammate.action {
        _ if teammate.outlook.is_trouble => BAD,
        Action::Merge => GOOD,
        _ => PLAIN,
    };
    vec![
        cell(BOLD, short),
        state,
        number(teammate.ahead),
        number(teammate.behind),
        cell(
            style,
            text::first_line(&teammate.outlook.words, LANDING_WIDTH),
        ),
    ]
}

impl Report {
    fn show_team(&self, page: &mut Page, forecast: &Forecast) {
        let teammates: Vec<&Entry> = self
            .teammates
            .iter()
            .filter(|teammate| teammate.identity.team == forecast.team)
            .collect();
        page.heading(&team_heading(forecast, &teammates));
        page.table(&HEADER, teammates.iter().copied().map(teammate_row));
        show_agents(page, &teammates);
        show_pull_requests(page, &teammates);

        page.heading("Ports");
        let ports = teammates
            .iter()
            .map(|teammate| format!("{}={}", teammate.identity.name, teammate.port));
        page.wrapped(PLAIN, "  ", text::join(ports, " "));

        let claims = teammates
            .iter()
            .filter(|teammate| !teammate.claims.is_empty())
            .map(|teammate| {
                format!(
                    "{}: {}",
                    teammate.identity.name,
                    text::list(&teammate.claims)
                )
            });
        show_section(page, "Claims", claims);

        let is_in_team = |name: &Name| {
            teammates
                .iter()
                .any(|teammate| teammate.identity.name == *name)
        };
        let shared = self
            .shared
            .iter()
            .filter(|file| file.teammates.iter().any(is_in_team));
        show_section(page, "Shared files", shared.map(describe_shared_file));

        let lead_edits = self
            .lead_edits
            .iter()
            .filter(|edit| is_in_team(&edit.owner))
            .map(|edit| format!("{}, which {} owns", edit.path, edit.owner));
        show_section(page, "Changed in the lead checkout", lead_edits);

        let problems: Vec<String> = forecast.problems.iter().map(Error::message).collect();
        let problem_lines = problems.iter().flat_map(|message| message.lines());
        show_section(
            page,
            "In the way of cleanup",
            problem_lines.map(str::to_owned),
        );

        show_next_steps(page, forecast);
    }
}

/// Names the team and the branches that its work lands on.
fn team_heading(forecast: &Forecast, teammates: &[&Entry]) -> String {
    let mut targets = BTreeSet::new();
    for teammate in teammates {
        if teammate.repos.is_empty()
            && let Some(target) = &teammate.identity.target
        {
            targets.insert(target.to_string());
        }
        for part in &teammate.repos {
            if let Some(target) = &part.target {
                targets.insert(format!("{target}{}", part.repo));
            }
        }
    }
    let team = match &forecast.team {
        Some(label) => format!("Team {label}"),
        None => "Team".into(),
    };
    if targets.is_empty() {
        format!("{team}, with no target")
    } else {
        format!("{team}, landing on {}", text::list(targets))
    }
}

fn describe_shared_file(file: &SharedFile) -> String {
    let verdict = match (file.conflict, file.regenerated) {
        (true, _) => "will conflict",
        (false, true) => "will be regenerated",
        (false, false) => "merges cleanly",
    };
    format!("{}: {}; {verdict}", file.path, text::list(&file.teammates))
}

fn show_next_steps(page: &mut Page, forecast: &Forecast) {
    page.heading("Next");
    let alternatives = forecast.alternatives.iter().take(2);
    for next in [&forecast.remedy].into_iter().chain(alternatives) {
        if next.commands.is_empty() {
            page.wrapped(PLAIN, "  ", &next.text);
        } else {
            page.wrapped(PLAIN, "  ", format!("{}:", next.text));
            page.labelled(PLAIN, "    ", next.shell_line());
        }
    }
}

/// Shows what each agent is doing, for how long, and on what task.
fn show_agents(page: &mut Page, teammates: &[&Entry]) {
    let active: Vec<_> = teammates
        .iter()
        .filter_map(|teammate| Some((teammate, teammate.agent.as_ref()?)))
        .collect();
    if active.is_empty() {
        return;
    }
    page.heading("Agents");
    let width = active
        .iter()
        .map(|(teammate, _)| teammate.identity.name.as_str().len())
        .max();
    for (teammate, agent) in &active {
        let age =
            Duration::try_from(Timestamp::now().duration_since(agent.since)).unwrap_or_default();
        let row = vec![
            cell(
                BOLD,
                format!(
                    "  {:1$}",
                    teammate.identity.name.as_str(),
                    width.unwrap_or_default()
                ),
            ),
            state_cell(Some(agent)),
            cell(DIM, format!("for {:#}", indicatif::HumanDuration(age))),
            cell(PLAIN, usage(agent)),
        ];
        page.table(&[], [row]);
        show_details(page, "    ", agent);
    }
    for hint in active.iter().filter_map(|(_, agent)| agent.hint.as_ref()) {
        page.labelled(WARN, "hint: ", hint);
    }
}

/// Shows each teammate's open pull requests, and its last one in any case.
fn show_pull_requests(page: &mut Page, teammates: &[&Entry]) {
    let mut rows = Vec::new();
    let mut failures = BTreeSet::new();
    for teammate in teammates {
        for (index, pull_request) in teammate.pull_requests.iter().enumerate() {
            let state = match pull_request.state {
                PullRequestProgress::Pushed | PullRequestProgress::Open
                    if pull_request.reviewer_has_pushed =>
                {
                    cell(WARN, "a reviewer has pushed")
                }
                PullRequestProgress::Pushed => cell(PLAIN, "pushed"),
                PullRequestProgress::Open => cell(PLAIN, "open"),
                _ if index + 1 < teammate.pull_requests.len() => continue,
                PullRequestProgress::Merged => cell(GOOD, "merged"),
                PullRequestProgress::Closed => cell(WARN, "closed"),
            };
            let place = pull_request
                .url
                .clone()
                .unwrap_or(format!("{}/{}", pull_request.remote, pull_request.branch));
            rows.push(vec![
                cell(
                    BOLD,
                    format!("  {}{}", teammate.identity.name, pull_request.repo),
                ),
                cell(
                    PLAIN,
                    pull_request
                        .number
                        .map_or("-".into(), |number| format!("#{number}")),
                ),
                state,
                cell(PLAIN, place),
                cell(
                    if pull_request.trouble().is_some() {
                        WARN
                    } else {
                        PLAIN
                    },
                    checks_and_reviews(pull_request),
                ),
            ]);
            failures.extend(&pull_request.forge_failure);
        }
    }
    if !rows.is_empty() {
        page.heading("Pull requests");
        page.table(&[], rows);
    }
    for failure in failures {
        page.wrapped(WARN, "  At the last fetch, ", failure);
    }
}

/// Sums up the checks and the reviews of a pull request, and says when the forge was asked.
fn checks_and_reviews(pull_request: &PullRequestEntry) -> String {
    let Some(asked) = pull_request.asked else {
        return String::new();
    };
    let mut findings = Vec::new();
    for (state, word) in [
        (CheckState::Failed, "failed"),
        (CheckState::Pending, "pending"),
        (CheckState::Passed, "passed"),
    ] {
        let checks = pull_request
            .checks
            .iter()
            .filter(|check| check.state == state);
        if let count @ 1.. = checks.count() {
            findings.push(format!("{} {word}", text::count(count, "check")));
        }
    }
    for review in &pull_request.reviews {
        findings.push(match review.state {
            ReviewState::Approved => format!("approved by {}", review.author),
            ReviewState::ChangesRequested => format!("changes requested by {}", review.author),
        });
    }
    if pull_request.can_merge == Some(false) {
        findings.push("cannot be merged".into());
    }
    if findings.is_empty() {
        findings.push("no checks or approvals".into());
    }
    let minutes = Timestamp::now().duration_since(asked).as_mins().max(0) as usize;
    let age = match minutes {
        0 => "just now".into(),
        1..120 => format!("{} ago", text::count(minutes, "minute")),
        120..2880 => format!("{} ago", text::count(minutes / 60, "hour")),
        _ => format!("{} ago", text::count(minutes / 1440, "day")),
    };
    format!("{} ({age})", findings.join(", "))
}

fn show_section(page: &mut Page, title: &str, lines: impl Iterator<Item = String>) {
    let mut lines = lines.peekable();
    if lines.peek().is_some() {
        page.heading(title);
        for line in lines.by_ref().take(2 * text::LISTED) {
            page.wrapped(PLAIN, "  ", line);
        }
        if let more @ 1.. = lines.count() {
            page.line(format!("  and {more} more"));
        }
    }
}

impl Render for Report {
    fn render(&self, page: &mut Page) {
        if self.teammates.is_empty() {
            let new = command!["teamtree", "new", "TEXT"].in_scope();
            let up = command!["teamtree", "up"].in_scope();
            page.line(format!(
                "No teammates. For one task: {new}. For a team: {up}"
            ));
        }
        for forecast in &self.forecasts {
            self.show_team(page, forecast);
        }
        if !self.awaiting_up.is_empty() {
            page.heading("The team file has changed, and `teamtree up` is due");
            page.wrapped(PLAIN, "  ", text::list(&self.awaiting_up));
        }
        let remote_teammates = self.colleagues.iter().map(|teammate| {
            format!(
                "{}, led by {}: {}",
                teammate.name,
                teammate.who,
                text::list(&teammate.owns)
            )
        });
        show_section(page, "In other clones", remote_teammates);
        if !self.other_worktrees.is_empty() {
            page.heading("Worktrees that are nobody's. To make a teammate of one:");
        }
        for other in self.other_worktrees.iter().take(2 * text::LISTED) {
            page.labelled(PLAIN, "  ", &other.adopt);
        }
        if let more @ 1.. = self.other_worktrees.len().saturating_sub(2 * text::LISTED) {
            page.line(format!("  and {more} more"));
        }
        if self.old_rescue_bytes >= WORTH_A_GC {
            let size = bytes(self.old_rescue_bytes);
            page.line(Hint::run(
                format!("\nOld rescues take {size}. To free that"),
                command!["teamtree", "gc"],
            ));
        }
        if self.spares.count > 0 {
            let spares = text::count(self.spares.count, "spare");
            let size = bytes(self.spares.bytes);
            page.line(Hint::run(
                format!("\n{spares}, {size}. To drop them"),
                command!["teamtree", "gc"],
            ));
        }
    }
}
