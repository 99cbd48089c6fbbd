//! The reports of the commands that start agents and connect a team to agent hosts.

use super::{BAD, BOLD, Cell, DIM, GOOD, PLAIN, Page, Render, WARN, cell, tense};
use crate::agents::{Activity, AgentState};
use crate::command;
use crate::hint::Hint;
use crate::integrate::decision::Action;
use crate::ops::{brief, cleanup, install, start, up, wait};
use crate::ownership::Mode;

fn hint(page: &mut Page, hint: &Hint) {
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
        let rows = self.teammates.iter().map(|entry| {
            let activity = entry.activity.as_ref();
            let state = match activity {
                _ if !entry.started => cell(DIM, "running already"),
                None => cell(GOOD, "to start"),
                Some(_) => state_cell(activity),
            };
            let name = cell(BOLD, &entry.identity.name);
            vec![name, cell(PLAIN, &entry.agent), state, log_cell(activity)]
        });
        page.table(&[], rows);
        guard_hints(page, self.teammates.iter().map(|entry| &entry.activity));
        for note in &self.hints {
            hint(page, note);
        }
        if let Some(session) = &self.session {
            let attach = command!["tmux", "attach", "-t", session];
            hint(page, &Hint::run("To see the panes", attach));
        }
    }
}

impl Render for wait::Report {
    fn render(&self, page: &mut Page) {
        let rows = self.teammates.iter().map(|entry| {
            let activity = entry.activity.as_ref();
            vec![
                cell(BOLD, &entry.identity.name),
                state_cell(activity),
                log_cell(activity),
            ]
        });
        page.table(&[], rows);
        guard_hints(page, self.teammates.iter().map(|entry| &entry.activity));
    }
}

fn state_cell(activity: Option<&Activity>) -> Cell {
    match activity {
        None => cell(DIM, "no agent"),
        Some(activity) if activity.failure.is_some() => cell(BAD, "failed"),
        Some(activity) if activity.state == AgentState::NeedsYou => cell(WARN, activity.state),
        Some(activity) => cell(GOOD, activity.state),
    }
}

fn log_cell(activity: Option<&Activity>) -> Cell {
    match activity.and_then(|activity| activity.log.as_ref()) {
        Some(log) => cell(DIM, log),
        None => cell(DIM, ""),
    }
}

fn guard_hints<'a>(page: &mut Page, activities: impl Iterator<Item = &'a Option<Activity>>) {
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
        .any(|mate| mate.change != up::Change::Unchanged)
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
        .find(|mate| mate.action == Action::Keep)
    else {
        return;
    };
    let mut cleanup = command!["teamtree", "cleanup"];
    if let Some(team) = &kept.identity.team {
        cleanup = cleanup.arg("--team").arg(team);
    }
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
