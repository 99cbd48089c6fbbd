//! The reports of the commands that start agents and connect a team to agent hosts.

use super::{BAD, BOLD, Cell, DIM, GOOD, PLAIN, Page, Render, WARN, cell, tense};
use crate::agents::messages::Delivery;
use crate::agents::{Activity, AgentState, Ending};
use crate::hint::Hint;
use crate::integrate::decision::Action;
use crate::names::Name;
use crate::ops::send;
use crate::ops::start::AgentStep;
use crate::ops::{brief, cleanup, done, install, race, start, stop, up, wait};
use crate::ownership::Mode;
use crate::{command, text};

/// A task or a last message is cut off after this many characters.
const DETAIL_WIDTH: usize = 66;

pub fn hint(page: &mut Page, hint: &Hint) {
    page.labelled(WARN, "hint: ", hint);
}

impl Render for brief::Report {
    fn render(&self, page: &mut Page) {
        page.line(&self.brief);
    }
}

impl Render for install::Report {
    fn render(&self, page: &mut Page) {
        let file = &self.file;
        let added = tense(self.dry_run, "Added", "Would add");
        let removed = tense(self.dry_run, "Removed", "Would remove");
        page.line(match (self.installed, self.changed) {
            (true, true) => format!("{added} teamtree's hooks to {file}"),
            (false, true) => format!("{removed} teamtree's hooks from {file}"),
            (true, false) => format!("{file} has teamtree's hooks already"),
            (false, false) => format!("{file} has no hooks of teamtree's"),
        });
        for step in &self.hints {
            hint(page, step);
        }
    }
}

impl Render for start::Report {
    fn render(&self, page: &mut Page) {
        if let Some(report) = &self.up {
            up_if_changed(page, report);
        }
        for file in &self.installed {
            let added = tense(self.dry_run, "Added", "Would add");
            page.line(format!("{added} teamtree's hooks to {file}"));
        }
        let rows = self
            .teammates
            .iter()
            .map(|entry| start_row(entry, self.dry_run));
        if let Some(land) = &self.land {
            show_outcomes(page, &land.agents);
            show_rivals(page, &land.rivals);
            if let Some(push) = &land.push {
                push.render(page);
            }
            if let Some(cleanup) = &land.cleanup {
                cleanup.render(page);
            }
            if land.untested {
                not_tested(page);
            }
        } else {
            page.table(&[], rows);
            show_guard_hints(page, self.teammates.iter().map(|entry| &entry.activity));
        }
        for note in &self.hints {
            hint(page, note);
        }
        if let Some(session) = &self.session {
            let attach = command!["tmux", "attach", "-t", session];
            hint(page, &Hint::run("To see the panes", attach));
        }
    }
}

fn start_row(entry: &start::Entry, is_dry_run: bool) -> Vec<Cell> {
    let activity = entry.activity.as_ref();
    let state = match (entry.step, activity) {
        (AgentStep::Finished, _) => cell(DIM, "has finished this task"),
        (AgentStep::NeedsYou, _) => cell(WARN, "needs your answer"),
        (AgentStep::SendTask, _) => cell(
            GOOD,
            tense(
                is_dry_run,
                "running, and was sent the task",
                "running, to be sent the task",
            ),
        ),
        _ if !entry.started => cell(DIM, "running already"),
        (_, None) => cell(GOOD, "to start"),
        (_, Some(_)) => state_cell(activity),
    };
    let name = cell(BOLD, &entry.identity.name);
    vec![name, cell(PLAIN, &entry.agent), state, log_cell(activity)]
}

pub fn not_tested(page: &mut Page) {
    page.labelled(
        WARN,
        "The work was not tested: ",
        "no `verify` has run on it.",
    );
}

impl Render for wait::Report {
    fn render(&self, page: &mut Page) {
        show_outcomes(page, &self.teammates);
        show_rivals(page, &self.rivals);
        if let Some(best) = self.rivals.first()
            && best.is_done
            && best.error.is_none()
            && best.diffstat.files > 0
        {
            hint(page, &how_to_pick_rival(self, &best.name));
        }
    }
}

/// Returns the commands that ship or land the work of the rival `name`.
fn how_to_pick_rival(report: &wait::Report, name: &Name) -> Hint {
    let ships_by_push = report.teammates.iter().any(|entry| {
        let identity = &entry.identity;
        identity.name == *name
            && identity
                .target
                .as_ref()
                .is_some_and(|target| target.is_remote())
    });
    if ships_by_push {
        let let_write = command!["teamtree", "up", name, "--mode", "write"];
        Hint::run("To ship one", let_write).then(command!["teamtree", "push", name])
    } else {
        let merge = command!["teamtree", "merge", name];
        let rivals = report.rivals.iter().map(|rival| &rival.name);
        Hint::run("To land one, and rescue the others", merge)
            .then(command!["teamtree", "cleanup"].args(rivals))
    }
}

fn show_rivals(page: &mut Page, rivals: &[race::Rival]) {
    let row = |rival: &race::Rival| {
        let size = &rival.diffstat;
        vec![
            cell(BOLD, &rival.name),
            match rival.passed {
                Some(true) => cell(GOOD, "passed"),
                Some(false) => cell(BAD, "failed"),
                None if !rival.is_done => cell(WARN, "not done"),
                None => cell(DIM, "not run"),
            },
            cell(
                PLAIN,
                format!(
                    "{}, +{} -{}",
                    text::count(size.files, "file"),
                    size.added,
                    size.removed
                ),
            ),
            cell(
                PLAIN,
                format!("{}:{:02}", rival.seconds / 60, rival.seconds % 60),
            ),
            cell(
                PLAIN,
                rival
                    .cost
                    .map_or("-".into(), |dollars| format!("${dollars:.2}")),
            ),
        ]
    };
    if !rivals.is_empty() {
        page.line("");
        page.table(
            &["RIVAL", "VERIFY", "CHANGE", "TIME", "COST"],
            rivals.iter().map(row),
        );
    }
}

fn show_outcomes(page: &mut Page, entries: &[wait::Entry]) {
    for entry in entries {
        let activity = entry.activity.as_ref();
        let usage = cell(PLAIN, activity.map(usage).unwrap_or_default());
        page.table(
            &[],
            [vec![
                cell(BOLD, &entry.identity.name),
                state_cell(activity),
                usage,
                log_cell(activity),
            ]],
        );
        if let Some(activity) = activity {
            show_details(page, "  ", activity);
        }
    }
    show_guard_hints(page, entries.iter().map(|entry| &entry.activity));
}

/// Describes the tokens and the cost, as far as the host has reported them.
pub(super) fn usage(activity: &Activity) -> String {
    let tokens = activity
        .account
        .tokens
        .map(|tokens| format!("{} tokens", indicatif::HumanCount(tokens)));
    let cost = activity
        .account
        .cost
        .map(|dollars| format!("${dollars:.2}"));
    text::join(tokens.into_iter().chain(cost), ", ")
}

/// Shows an agent's task, its last words, and what has not reached it or was refused to it.
pub(super) fn show_details(page: &mut Page, indent: &str, activity: &Activity) {
    let account = &activity.account;
    let mut show = |style, label: &str, content: Option<&String>| {
        if let Some(content) = content {
            page.labelled(
                style,
                &format!("{indent}{label:<8}"),
                text::first_line(content, DETAIL_WIDTH),
            );
        }
    };
    show(DIM, "Task:", activity.task.as_ref());
    show(DIM, "Done:", activity.summary.as_ref());
    let is_question = activity.outcome.is_some_and(Ending::is_question);
    if !is_question {
        show(DIM, "Said:", account.last_message.as_ref());
    }
    if activity.outcome == Some(Ending::Failed) {
        show(BAD, "Why:", activity.failure.as_ref());
    }
    for denied in account.all_denied().take(text::LISTED) {
        show(WARN, "Denied:", Some(denied));
    }
    if let Some(message) = &account.last_message
        && is_question
    {
        page.labelled(WARN, &format!("{indent}Said:   "), message);
    }
    if let Some(line) = &activity.allow {
        page.labelled(
            WARN,
            &format!("{indent}To allow that, in teamtree.toml: "),
            line,
        );
    }
    if activity.undelivered > 0 {
        page.labelled(
            WARN,
            &format!("{indent}Not delivered yet: "),
            text::count(activity.undelivered, "message"),
        );
    }
}

pub(super) fn state_cell(activity: Option<&Activity>) -> Cell {
    let Some(activity) = activity else {
        return cell(DIM, "no agent");
    };
    let style = match (activity.outcome, activity.state) {
        (Some(Ending::Failed | Ending::Denied), _) => BAD,
        (Some(Ending::Stopped | Ending::ChangedNothing), _) | (_, AgentState::NeedsYou) => WARN,
        _ => GOOD,
    };
    cell(style, activity.word())
}

pub fn log_line(line: &[u8]) -> String {
    Page::with(|page| page.line(text::without_colours(line)))
}

impl Render for done::Report {
    fn render(&self, page: &mut Page) {
        let name = &self.identity.name;
        page.line(format!(
            "{name} {} done.",
            tense(self.dry_run, "is", "can be")
        ));
        let files = text::list(&self.uncommitted);
        match (self.uncommitted.is_empty(), self.committed) {
            (true, _) => {}
            (false, true) => page.line(format!("Committed: {files}")),
            (false, false) => page.line(format!(
                "teamtree commits these when you have ended: {files}"
            )),
        }
    }
}

impl Render for send::Report {
    fn render(&self, page: &mut Page) {
        let row = |entry: &send::Entry| {
            let outcome = match entry.delivery {
                _ if self.dry_run => cell(GOOD, "to be sent it"),
                Delivery::Delivered => cell(GOOD, "has it"),
                Delivery::Resumed => cell(GOOD, "runs again with it"),
                Delivery::NextStep => cell(GOOD, "gets it at its next step or run"),
                Delivery::NextPrompt => cell(
                    WARN,
                    "has a draft or a dialog in its pane, and gets it with its next prompt",
                ),
                Delivery::NextStart => cell(WARN, "is not running, and gets it when it next does"),
            };
            vec![cell(BOLD, &entry.identity.name), outcome]
        };
        page.table(&[], self.teammates.iter().map(row));
    }
}

impl Render for stop::Report {
    fn render(&self, page: &mut Page) {
        let row = |entry: &stop::Entry| {
            let outcome = if entry.stopped {
                cell(WARN, tense(self.dry_run, "stopped", "to stop"))
            } else {
                cell(DIM, "was not running")
            };
            vec![cell(BOLD, &entry.identity.name), outcome]
        };
        page.table(&[], self.teammates.iter().map(row));
    }
}

fn log_cell(activity: Option<&Activity>) -> Cell {
    match activity.and_then(|activity| activity.log.as_ref()) {
        Some(log) => cell(DIM, log),
        None => cell(DIM, ""),
    }
}

fn show_guard_hints<'a>(page: &mut Page, activities: impl Iterator<Item = &'a Option<Activity>>) {
    for step in activities
        .flatten()
        .filter_map(|activity| activity.hint.as_ref())
    {
        hint(page, step);
    }
}

/// Shows what `up` has done for a command that starts agents, unless that is nothing.
pub fn up_if_changed(page: &mut Page, report: &up::Report) {
    if report
        .teammates
        .iter()
        .any(|teammate| teammate.change != up::Change::Unchanged)
    {
        report.render(page);
    }
}

/// Shows what is left when a lead's host has exited, and how to land it.
pub fn after_session(page: &mut Page, report: &cleanup::Report) {
    if !report.teammates.is_empty() {
        report.render(page);
    }
    let Some(kept) = report
        .teammates
        .iter()
        .find(|teammate| teammate.action == Action::Keep)
    else {
        return;
    };
    let cleanup = command!["teamtree", "cleanup"].for_whole_team(&kept.identity.team);
    let purpose = match kept.identity.mode {
        Mode::Write => "To land their work and remove them",
        Mode::ReadOnly => "To rescue their work and remove them",
        Mode::Scratch => {
            let merge = command!["teamtree", "merge", kept.identity.name];
            hint(page, &Hint::run("To land one's work", merge));
            "To rescue the rest and remove them"
        }
    };
    hint(page, &Hint::run(purpose, cleanup));
}
