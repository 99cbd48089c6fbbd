//! The reports that take a few lines each.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{BAD, BOLD, Cell, DIM, GOOD, PLAIN, Page, Render, WARN, bytes, cell, tense};
use crate::ops::claim::Transfer;
use crate::ops::{check, claim, gc, log, owner, sync};
use crate::store::log::{Event, Kind};
use crate::{command, text};

impl Render for owner::Report {
    fn render(&self, page: &mut Page) {
        let row = |entry: &owner::Entry| {
            let (who, why) = match (&entry.owner, &entry.pattern) {
                (Some(owner), Some(pattern)) if entry.writers.len() > 1 => {
                    let guests = text::list(entry.writers.iter().filter(|name| *name != owner));
                    (
                        cell(BOLD, owner),
                        format!("by {pattern}; shared with {guests}"),
                    )
                }
                (Some(owner), Some(pattern)) => (cell(BOLD, owner), format!("by {pattern}")),
                (None, Some(pattern)) if let Some(remote_teammate) = &entry.colleague => {
                    (cell(BOLD, remote_teammate), format!("by {pattern}"))
                }
                (None, Some(pattern)) => (cell(GOOD, "shared"), format!("by {pattern}")),
                _ if entry.writers.is_empty() => (cell(DIM, "nobody"), String::new()),
                _ => (
                    cell(DIM, "nobody"),
                    format!("open to the first write of {}", text::list(&entry.writers)),
                ),
            };
            vec![cell(PLAIN, &entry.path), who, cell(DIM, why)]
        };
        page.table(&[], self.paths.iter().map(row));
        if self.paths.iter().any(|entry| entry.from_team_file) {
            page.labelled(
                DIM,
                "No team is up, so this is what teamtree.toml says.",
                "",
            );
        }
    }
}

impl Render for check::Report {
    fn render(&self, page: &mut Page) {
        let row = |teammate: &check::Entry| {
            let verdict = if teammate.passed {
                cell(GOOD, "ok")
            } else {
                cell(BAD, "refused")
            };
            vec![
                cell(BOLD, &teammate.identity.name),
                verdict,
                cell(
                    DIM,
                    format!("{} changed", text::count(teammate.changed.len(), "file")),
                ),
            ]
        };
        page.table(&[], self.teammates.iter().map(row));
    }
}

impl Render for claim::Report {
    fn render(&self, page: &mut Page) {
        let name = &self.name;
        if self.patterns.is_empty() {
            return page.line(format!("{name} has changed no file that this applies to."));
        }
        let (done, would, ending) = match self.transfer {
            Transfer::Claim | Transfer::Give => ("now owns", "would own", ""),
            Transfer::Share => ("may now write", "could write", " until its work lands"),
            Transfer::Unclaim => ("has returned", "would return", ""),
        };
        let verb = tense(self.dry_run, done, would);
        let files = text::list(&self.patterns);
        page.line(format!("{name} {verb} {files}{ending}"));
    }
}

impl Render for sync::Report {
    fn render(&self, page: &mut Page) {
        let row = |teammate: &sync::Entry| {
            let outcome = match teammate.synced {
                false if teammate.conflicts.is_empty() => cell(BAD, "not synced"),
                false => cell(WARN, "has a conflict to resolve"),
                true if teammate.merged.is_empty() => cell(DIM, "up to date"),
                true => cell(
                    GOOD,
                    format!(
                        "{} {}",
                        tense(self.dry_run, "merged", "to merge"),
                        text::list(&teammate.merged)
                    ),
                ),
            };
            let verb = tense(self.dry_run, "regenerated", "to regenerate");
            let mut notes = Vec::new();
            if !teammate.taken_out.is_empty() {
                let commits = text::list(teammate.taken_out.iter().map(|commit| commit.short()));
                notes.push(format!("a forced push has taken out {commits}"));
            }
            if !teammate.refreshed.is_empty() {
                notes.push(format!("refreshed {}", text::list(&teammate.refreshed)));
            }
            if !teammate.regenerated.is_empty() {
                notes.push(format!("{verb} {}", text::list(&teammate.regenerated)));
            }
            let name = cell(BOLD, &teammate.identity.name);
            vec![name, outcome, cell(PLAIN, notes.join("; "))]
        };
        page.table(&[], self.teammates.iter().map(row));
        page.dry_run(self.dry_run);
    }
}

fn local_time(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system())
        .strftime("%Y-%m-%d %H:%M:%S")
        .to_string()
}

impl Render for log::Report {
    fn render(&self, page: &mut Page) {
        if self.events.is_empty() && self.earlier_events == 0 && self.rescues.is_empty() {
            page.line("Nothing has happened yet.");
        }
        if self.earlier_events > 0 {
            let earlier = text::count(self.earlier_events, "earlier event");
            page.line(format!("To see {earlier} too, add --all."));
        }
        page.table(&[], self.events.iter().map(event_row));
        if let Some(first) = self.rescues.first()
            && let Some(folder) = first.folder.parent()
        {
            if first.repo.is_none() {
                page.heading(&format!("Rescues, in {}", text::path(folder)));
            } else {
                page.heading("Rescues, in each repository's .git/teamtree/rescues");
            }
            page.table(&[], self.rescues.iter().map(rescue_row));
        }
    }
}

fn event_row(event: &Event) -> Vec<Cell> {
    let style = if event.kind == Kind::Refusal {
        BAD
    } else {
        BOLD
    };
    let author = event.by.as_ref().map_or("(lead)", |name| name.as_str());
    vec![
        cell(DIM, local_time(event.time)),
        cell(PLAIN, author),
        cell(style, format!("{:?}", event.kind).to_lowercase()),
        cell(PLAIN, event.detail.replace('\n', "; ")),
    ]
}

fn rescue_row(rescue: &log::RescueEntry) -> Vec<Cell> {
    let how_to_restore = if rescue.restorable {
        command!["teamtree", "restore", rescue.id.to_string()]
            .in_scope()
            .to_string()
    } else {
        format!("{}, files only", rescue.id)
    };
    let contents = match (rescue.commits, rescue.bytes) {
        (0, 0) if rescue.files.is_empty() => "no files".into(),
        (0, size) => bytes(size).to_string(),
        (commits, 0) => text::count(commits, "commit"),
        (commits, size) => format!("{}, {}", text::count(commits, "commit"), bytes(size)),
    };
    vec![
        cell(BOLD, format!("{}{}", rescue.name, rescue.repo)),
        cell(PLAIN, how_to_restore),
        cell(PLAIN, contents),
        cell(DIM, text::list(&rescue.files)),
    ]
}

impl Render for gc::Report {
    fn render(&self, page: &mut Page) {
        let verb = tense(self.dry_run, "Deleted", "Would delete");
        for rescue in &self.rescues {
            let time = local_time(rescue.time);
            page.line(format!("{verb} the rescue of {} from {time}", rescue.name));
        }
        if self.set_aside_bytes > 0 {
            page.line(format!(
                "{verb} the {} that were set aside",
                bytes(self.set_aside_bytes)
            ));
        }
        let counts = [
            (self.rescues.len(), "rescue"),
            (self.refs, "backup ref"),
            (self.spares, "spare"),
        ]
        .map(|(count, noun)| text::count(count, noun));
        page.line(format!(
            "{} {}: {}",
            tense(self.dry_run, "Freed", "Would free"),
            bytes(self.freed_bytes),
            counts.join(", ")
        ));
    }
}

/// Git prints the diffs themselves.
impl Render for crate::ops::diff::Report {
    fn render(&self, page: &mut Page) {
        let rows = self.commits.iter().map(|entry| {
            vec![
                cell(BOLD, &entry.teammate),
                cell(WARN, format!("{}{}", entry.commit.short(), entry.repo)),
                cell(PLAIN, &entry.subject),
            ]
        });
        page.table(&[], rows);
    }
}
