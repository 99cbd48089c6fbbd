//! The reports of `init`, `up` and `doctor`.

use super::BAD;
use super::{BOLD, DIM, GOOD, PLAIN, Page, Render, WARN, cell, tense};
use crate::carry::NoteKind;
use crate::ops::up::{Allocation, Change, Report};
use crate::ops::{doctor, init};
use crate::ownership::Mode;
use crate::text;

/// How many claims are spelled out before they are only counted.
const CLAIMS_SHOWN: usize = 3;

fn files(mate: &Allocation) -> String {
    let claims = if mate.claims.len() > CLAIMS_SHOWN {
        vec![text::count(mate.claims.len(), "file")]
    } else {
        mate.claims.clone()
    };
    match (mate.identity.mode, [&mate.owns[..], &claims].concat()) {
        (Mode::Write, all) if all.is_empty() => "(what it writes first)".into(),
        (Mode::Write, all) => text::list(all),
        (mode, _) => format!("({mode})"),
    }
}

impl Render for Report {
    fn render(&self, page: &mut Page) {
        let row = |mate: &Allocation| {
            let change = match mate.change {
                Change::Created => cell(GOOD, tense(self.dry_run, "created", "to create")),
                Change::Resumed => cell(GOOD, tense(self.dry_run, "set up", "to set up")),
                Change::Updated => cell(WARN, tense(self.dry_run, "updated", "to update")),
                Change::Unchanged => cell(DIM, "unchanged"),
            };
            vec![
                cell(BOLD, &mate.identity.name),
                change,
                cell(PLAIN, &mate.identity.path),
                cell(PLAIN, files(mate)),
            ]
        };
        page.table(
            &["TEAMMATE", "", "WORKTREE", "OWNS"],
            self.teammates.iter().map(row),
        );
        if !self.carried.is_empty() {
            page.wrapped(
                BOLD,
                tense(self.dry_run, "Carried: ", "To carry: "),
                text::list(&self.carried),
            );
        }
        for (kind, label) in [
            (NoteKind::Shared, "Shared: "),
            (NoteKind::Dangling, "Dangling: "),
            (NoteKind::Skipped, "Skipped: "),
        ] {
            let mut notes = self.notes.iter().filter(|note| note.kind == kind);
            notes.by_ref().take(text::LISTED).for_each(|note| {
                page.labelled(WARN, label, format!("{} ({})", note.path, note.detail))
            });
            if let more @ 1.. = notes.count() {
                page.labelled(WARN, label, format!("{more} more; --json lists all"));
            }
        }
        if !self.left_behind.is_empty() {
            let files = self.left_behind.iter().map(|file| {
                file.owner.as_ref().map_or(file.path.to_string(), |owner| {
                    format!("{} (now {owner}'s)", file.path)
                })
            });
            page.wrapped(
                WARN,
                "Uncommitted, so not in any worktree: ",
                text::list(files),
            );
        }
        self.hints
            .iter()
            .for_each(|hint| page.labelled(WARN, "hint: ", hint));
        page.dry_run(self.dry_run);
    }
}

impl Render for init::Report {
    fn render(&self, page: &mut Page) {
        if self.dry_run {
            return page.line(self.content.trim_end());
        }
        page.labelled(
            GOOD,
            "Wrote ",
            format!("{}, with {}.", self.path, text::list(&self.teammates)),
        );
        page.line("Look it over, and then: teamtree up");
    }
}

impl Render for doctor::Report {
    fn render(&self, page: &mut Page) {
        if self.findings.is_empty() {
            page.line("All is well.");
        }
        for finding in &self.findings {
            let whose = finding
                .teammate
                .as_ref()
                .map(|name| format!("{name}: "))
                .unwrap_or_default();
            let (style, label) = if finding.fixed {
                (GOOD, "mended:  ")
            } else {
                (BAD, "problem: ")
            };
            page.labelled(style, label, format!("{whose}{}", finding.problem));
            page.labelled(
                DIM,
                if finding.fixable {
                    "  --fix: "
                } else {
                    "    you: "
                },
                &finding.remedy,
            );
        }
    }
}
