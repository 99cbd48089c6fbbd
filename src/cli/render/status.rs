//! The report of `status`.

use std::collections::BTreeSet;

use std::time::Duration;

use jiff::Timestamp;

use super::agents::{details, state_cell, usage};
use super::{BAD, BOLD, Cell, DIM, GOOD, PLAIN, Page, Render, WARN, bytes, cell};
use crate::error::Error;
use crate::integrate::PushState;
use crate::integrate::decision::Action;
use crate::names::Name;
use crate::ops::status::PullRequestEntry;
use crate::ops::status::PullRequestProgress;
use crate::ops::status::{Condition, Entry, Forecast, Report, SharedFile};
use crate::ownership::Mode;
use crate::store::{CheckState, ReviewState};
use crate::text;

const HEADER: [&str; 5] = ["TEAMMATE", "STATE", "AHEAD", "BEHIND", "LANDING"];
/// The words about landing are cut off after this many characters.
const OUTLOOK_WIDTH: usize = 33;
/// A name gets what the other columns leave of the width.
const NAME_WIDTH: usize = 17;
/// `status` mentions old rescues once they take this many bytes.
const WORTH_A_GC: u64 = 100 << 20;

fn row(mate: &Entry) -> Vec<Cell> {
    let number = |n: usize| match n {
        0 => cell(DIM, "-"),
        n => cell(PLAIN, n),
    };
    let name = mate.identity.name.as_str();
    // Generated names differ at the end.
    let short = if name.len() > NAME_WIDTH {
        format!("{}…{}", &name[..NAME_WIDTH - 7], &name[name.len() - 6..])
    } else {
        name.to_owned()
    };
    let state = match (mate.state, mate.identity.mode) {
        (Condition::Clean, Mode::Write) => cell(DIM, "clean"),
        (Condition::Clean, mode) => cell(DIM, mode),
        (Condition::Editing, _) => cell(WARN, "editing"),
        (Condition::Committed | Condition::Landed, _) if let Some(shipment) = mate.remote => {
            match shipment {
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
    let style = match mate.action {
        _ if mate.outlook.is_trouble => BAD,
        Action::Merge => GOOD,
        _ => PLAIN,
    };
    vec![
        cell(BOLD, short),
        state,
        number(mate.ahead),
        number(mate.behind),
        cell(style, text::first_line(&mate.outlook.words, OUTLOOK_WIDTH)),
    ]
}

impl Report {
    fn team(&self, page: &mut Page, forecast: &Forecast) {
        let mates = || {
            self.teammates
                .iter()
                .filter(|mate| mate.identity.team == forecast.team)
        };
        let mut targets: Vec<String> = mates()
            .flat_map(|mate| {
                let of_repos = mate
                    .repos
                    .iter()
                    .filter_map(|it| Some(format!("{}{}", it.target.as_ref()?, it.repo)));
                let only = mate
                    .identity
                    .target
                    .iter()
                    .filter(|_| mate.repos.is_empty());
                of_repos.chain(only.map(ToString::to_string))
            })
            .collect();
        targets.sort();
        targets.dedup();
        let team = forecast
            .team
            .as_ref()
            .map_or("Team".into(), |label| format!("Team {label}"));
        page.heading(&if targets.is_empty() {
            format!("{team}, with no target")
        } else {
            format!("{team}, landing on {}", text::list(targets))
        });
        page.table(&HEADER, mates().map(row));
        let is_ours = |name: &Name| mates().any(|mate| mate.identity.name == *name);

        agents(page, mates());
        pull_requests(page, mates());
        page.heading("Ports");
        let ports = mates().map(|mate| format!("{}={}", mate.identity.name, mate.port));
        page.wrapped(PLAIN, "  ", text::join(ports, " "));
        let claims = mates().filter(|mate| !mate.claims.is_empty());
        section(
            page,
            "Claims",
            claims.map(|mate| format!("{}: {}", mate.identity.name, text::list(&mate.claims))),
        );
        let shared = self
            .shared
            .iter()
            .filter(|file| file.teammates.iter().any(is_ours));
        let verdict = |file: &SharedFile| match (file.conflict, file.regenerated) {
            (true, _) => "will conflict",
            (false, true) => "will be regenerated",
            (false, false) => "merges cleanly",
        };
        section(
            page,
            "Shared files",
            shared.map(|file| {
                format!(
                    "{}: {}; {}",
                    file.path,
                    text::list(&file.teammates),
                    verdict(file)
                )
            }),
        );
        let edits = self.lead_edits.iter().filter(|edit| is_ours(&edit.owner));
        section(
            page,
            "Changed in the lead checkout",
            edits.map(|edit| format!("{}, which {} owns", edit.path, edit.owner)),
        );
        section(
            page,
            "In the way of cleanup",
            forecast.problems.iter().flat_map(|problem| {
                problem
                    .message()
                    .lines()
                    .map(str::to_owned)
                    .collect::<Vec<_>>()
            }),
        );

        page.heading("Next");
        // The first problem may have several ways out, such as to finish a merge or to call it off.
        let others = forecast
            .problems
            .first()
            .map(Error::remedies)
            .unwrap_or_default();
        let others = others
            .iter()
            .filter(|hint| **hint != forecast.remedy)
            .take(2);
        for next in [&forecast.remedy].into_iter().chain(others) {
            if next.commands.is_empty() {
                page.wrapped(PLAIN, "  ", &next.text);
            } else {
                page.wrapped(PLAIN, "  ", format!("{}:", next.text));
                page.labelled(PLAIN, "    ", next.shell_line());
            }
        }
    }
}

/// Shows what each agent is doing, for how long, and on what task.
fn agents<'a>(page: &mut Page, mates: impl Iterator<Item = &'a Entry>) {
    let active: Vec<_> = mates
        .filter_map(|mate| Some((mate, mate.agent.as_ref()?)))
        .collect();
    if active.is_empty() {
        return;
    }
    page.heading("Agents");
    let width = active
        .iter()
        .map(|(mate, _)| mate.identity.name.as_str().len())
        .max();
    for (mate, agent) in &active {
        let age =
            Duration::try_from(Timestamp::now().duration_since(agent.since)).unwrap_or_default();
        let row = vec![
            cell(
                BOLD,
                format!(
                    "  {:1$}",
                    mate.identity.name.as_str(),
                    width.unwrap_or_default()
                ),
            ),
            state_cell(Some(agent)),
            cell(DIM, format!("for {:#}", indicatif::HumanDuration(age))),
            cell(PLAIN, usage(agent)),
        ];
        page.table(&[], [row]);
        details(page, "    ", agent);
    }
    for hint in active.iter().filter_map(|(_, agent)| agent.hint.as_ref()) {
        page.labelled(WARN, "hint: ", hint);
    }
}

/// Shows each teammate's open pull requests, and its last one in any case.
fn pull_requests<'a>(page: &mut Page, mates: impl Iterator<Item = &'a Entry>) {
    let mut rows = Vec::new();
    let mut failures = BTreeSet::new();
    for mate in mates {
        for (index, it) in mate.pull_requests.iter().enumerate() {
            let state = match it.state {
                PullRequestProgress::Pushed | PullRequestProgress::Open
                    if it.reviewer_has_pushed =>
                {
                    cell(WARN, "a reviewer has pushed")
                }
                PullRequestProgress::Pushed => cell(PLAIN, "pushed"),
                PullRequestProgress::Open => cell(PLAIN, "open"),
                _ if index + 1 < mate.pull_requests.len() => continue,
                PullRequestProgress::Merged => cell(GOOD, "merged"),
                PullRequestProgress::Closed => cell(WARN, "closed"),
            };
            let place = it
                .url
                .clone()
                .unwrap_or(format!("{}/{}", it.remote, it.branch));
            rows.push(vec![
                cell(BOLD, format!("  {}{}", mate.identity.name, it.repo)),
                cell(
                    PLAIN,
                    it.number.map_or("-".into(), |number| format!("#{number}")),
                ),
                state,
                cell(PLAIN, place),
                cell(
                    if it.trouble().is_some() { WARN } else { PLAIN },
                    forge_news(it),
                ),
            ]);
            failures.extend(&it.forge_failure);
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

/// Sums up the checks and the reviews of a pull request, and says how old that news is.
fn forge_news(pull_request: &PullRequestEntry) -> String {
    let Some(asked) = pull_request.asked else {
        return String::new();
    };
    let mut news = Vec::new();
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
            news.push(format!("{} {word}", text::count(count, "check")));
        }
    }
    for review in &pull_request.reviews {
        news.push(match review.state {
            ReviewState::Approved => format!("approved by {}", review.author),
            ReviewState::ChangesRequested => format!("changes requested by {}", review.author),
        });
    }
    if pull_request.can_merge == Some(false) {
        news.push("cannot be merged".into());
    }
    if news.is_empty() {
        news.push("no checks or reviews".into());
    }
    let minutes = Timestamp::now().duration_since(asked).as_mins().max(0) as usize;
    let age = match minutes {
        0 => "just now".into(),
        1..120 => format!("{} ago", text::count(minutes, "minute")),
        120..2880 => format!("{} ago", text::count(minutes / 60, "hour")),
        _ => format!("{} ago", text::count(minutes / 1440, "day")),
    };
    format!("{} ({age})", news.join(", "))
}

fn section(page: &mut Page, title: &str, lines: impl Iterator<Item = String>) {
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
            page.line("No teammates. For one task: teamtree new TEXT. For a team: teamtree up");
        }
        for forecast in &self.forecasts {
            self.team(page, forecast);
        }
        if !self.awaiting_up.is_empty() {
            page.heading("The team file has changed, and `teamtree up` is due");
            page.wrapped(PLAIN, "  ", text::list(&self.awaiting_up));
        }
        let colleagues = self
            .colleagues
            .iter()
            .map(|it| format!("{}, led by {}: {}", it.name, it.who, text::list(&it.owns)));
        section(page, "In other clones", colleagues);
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
            page.line(format!(
                "\nOld rescues take {}. To free that: teamtree gc",
                bytes(self.old_rescue_bytes)
            ));
        }
        if self.spares.count > 0 {
            page.line(format!(
                "\n{}, {}. To drop them: teamtree gc",
                text::count(self.spares.count, "spare"),
                bytes(self.spares.bytes)
            ));
        }
    }
}
