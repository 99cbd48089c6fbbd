//! The reports of `init`, `up` and `doctor`.

use super::{BAD, BOLD, Cell, DIM, GOOD, PLAIN, Page, Render, WARN, cell, tense};
use crate::carry::{INCLUDE_FILE, NotCarried, Note, NoteKind};
use crate::hint::Hint;
use crate::ops::up::{Allocation, Change, LeftBehind, Report};
use crate::ops::{doctor, init};
use crate::ownership::Mode;
use crate::place::TeamPath;
use crate::{command, text};

/// How many claims or patterns are spelled out before they are only counted.
const PATTERNS_SHOWN: usize = 3;

impl Render for Report {
    fn render(&self, page: &mut Page) {
        let rows = self
            .teammates
            .iter()
            .map(|teammate| teammate_row(teammate, self.dry_run));
        page.table(&["TEAMMATE", "", "WORKTREE", "PORT", "OWNS"], rows);
        show_routes(page, &self.teammates);
        if !self.carried.is_empty() {
            let label = tense(self.dry_run, "Carried: ", "To carry: ");
            page.wrapped(BOLD, label, text::list(&self.carried));
        }
        show_notes(page, &self.notes);
        show_not_carried(page, &self.not_carried);
        for taken in &self.taken {
            let label = format!(
                "{} {}: ",
                tense(self.dry_run, "Moved to", "To move to"),
                taken.name
            );
            page.wrapped(BOLD, &label, text::list(&taken.paths));
        }
        if !self.left_behind.is_empty() {
            let files = text::list(self.left_behind.iter().map(with_owner));
            page.wrapped(WARN, "Uncommitted, so not in any worktree: ", files);
        }
        for hint in &self.hints {
            page.labelled(WARN, "hint: ", hint);
        }
        page.dry_run(self.dry_run);
    }
}

/// Says where the teammates start and where their work goes, in one line if that is the same for
/// all.
fn show_routes(page: &mut Page, teammates: &[Allocation]) {
    let mut routes: indexmap::IndexMap<_, Vec<_>> = indexmap::IndexMap::new();
    for teammate in teammates {
        let mut add_route = |route| {
            routes
                .entry(route)
                .or_default()
                .push(&teammate.identity.name)
        };
        if teammate.repos.is_empty() {
            add_route((String::new(), teammate.base, &teammate.identity.target));
        }
        for part in &teammate.repos {
            add_route((part.repo.to_string(), part.base, &part.target));
        }
    }
    for ((repo, base, target), names) in routes.iter().take(text::LISTED) {
        let target = target
            .as_ref()
            .map_or("no target".into(), |target| format!("target {target}"));
        let whose = if names.len() < teammates.len() {
            format!(" ({})", text::list(names))
        } else {
            String::new()
        };
        page.labelled(
            BOLD,
            "Base: ",
            format!("{}{repo}, {target}{whose}", base.short()),
        );
    }
}

fn teammate_row(teammate: &Allocation, dry_run: bool) -> Vec<Cell> {
    let change = match teammate.change {
        Change::Created if teammate.adopted => cell(GOOD, tense(dry_run, "adopted", "to adopt")),
        Change::Created => cell(GOOD, tense(dry_run, "created", "to create")),
        Change::Resumed => cell(GOOD, tense(dry_run, "set up", "to set up")),
        _ if teammate.set_up_again => cell(GOOD, tense(dry_run, "set up again", "to set up again")),
        Change::Updated => cell(WARN, tense(dry_run, "updated", "to update")),
        Change::Unchanged => cell(DIM, "unchanged"),
    };
    vec![
        cell(BOLD, &teammate.identity.name),
        change,
        cell(PLAIN, &teammate.identity.path),
        cell(PLAIN, teammate.port),
        cell(PLAIN, owned_files(teammate)),
    ]
}

fn owned_files(teammate: &Allocation) -> String {
    let mut patterns: Vec<String> = teammate.owns.iter().take(PATTERNS_SHOWN).cloned().collect();
    if teammate.owns.len() > PATTERNS_SHOWN {
        patterns.push(format!("{} more", teammate.owns.len() - PATTERNS_SHOWN));
    }
    if teammate.claims.len() > PATTERNS_SHOWN {
        patterns.push(text::count(teammate.claims.len(), "file"));
    } else {
        patterns.extend(teammate.claims.iter().cloned());
    }
    match teammate.identity.mode {
        Mode::Write if patterns.is_empty() && teammate.task => "(a task)".into(),
        Mode::Write if patterns.is_empty() => "(what it writes first)".into(),
        Mode::Write => text::list(patterns),
        mode => format!("({mode})"),
    }
}

fn show_notes(page: &mut Page, notes: &[Note<TeamPath>]) {
    let of_kind = |kind| notes.iter().filter(move |note| note.kind == kind);
    let rewritten = text::list(of_kind(NoteKind::Rewritten).map(|note| &note.path));
    if !rewritten.is_empty() {
        page.wrapped(BOLD, "Rewritten to name the worktree: ", rewritten);
    }
    for (kind, label) in [
        (NoteKind::Shared, "Shared: "),
        (NoteKind::Dangling, "Dangling: "),
        (NoteKind::Skipped, "Skipped: "),
    ] {
        for note in of_kind(kind).take(text::LISTED) {
            page.labelled(WARN, label, format!("{} ({})", note.path, note.detail));
        }
        let more = of_kind(kind).skip(text::LISTED).count();
        if more > 0 {
            page.labelled(WARN, label, format!("{more} more; --json lists all"));
        }
    }
}

fn show_not_carried(page: &mut Page, files: &[NotCarried<TeamPath>]) {
    if files.is_empty() {
        return;
    }
    for (production, label) in [
        (false, "Not carried: "),
        (true, "For production, so not carried: "),
    ] {
        let files = files.iter().filter(|file| file.production == production);
        let lines = text::list(files.map(|file| &file.line));
        if !lines.is_empty() {
            page.wrapped(WARN, label, lines);
        }
    }
    let how = format!("To carry one of these, add it as a line to {INCLUDE_FILE}.");
    page.labelled(DIM, "  ", how);
}

fn with_owner(file: &LeftBehind) -> String {
    match &file.owner {
        Some(owner) => format!("{} (now {owner}'s)", file.path),
        None => file.path.to_string(),
    }
}

impl Render for init::Report {
    fn render(&self, page: &mut Page) {
        if self.dry_run {
            return page.line(self.content.trim_end());
        }
        let teammates = text::list(&self.teammates);
        page.labelled(GOOD, "Wrote ", format!("{}, with {teammates}.", self.path));
        if self.commits > 0 {
            let commits = text::count(self.commits, "commit");
            page.line(format!(
                "{} of the last {commits} would have fitted one owner.",
                self.fitting
            ));
        }
        for hint in &self.hints {
            page.wrapped(WARN, "hint: ", hint);
        }
        page.line(Hint::run(
            "Look it over and commit it, and then",
            command!["teamtree", "up"],
        ));
    }
}

impl Render for doctor::Report {
    fn render(&self, page: &mut Page) {
        if self.findings.is_empty() {
            page.line("All is well.");
        }
        for finding in &self.findings {
            let problem = match &finding.teammate {
                Some(name) => format!("{name}: {}", finding.problem),
                None => finding.problem.clone(),
            };
            if finding.fixed {
                page.labelled(GOOD, "mended:  ", problem);
            } else {
                page.labelled(BAD, "problem: ", problem);
            }
            let who = if finding.fixed {
                "    how: "
            } else if finding.fixable {
                "  --fix: "
            } else {
                "    you: "
            };
            page.labelled(DIM, who, &finding.remedy);
        }
    }
}
