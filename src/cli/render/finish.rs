//! The reports of the commands that land work, remove teammates, or take either back.

use std::collections::BTreeSet;

use super::{BOLD, Cell, DIM, GOOD, PLAIN, Page, Render, WARN, cell, tense};
use crate::hint::Hint;
use crate::integrate::decision::Action;
use crate::integrate::leftover_commits::AffectedTeammate;
use crate::names::Name;
use crate::ops::merge::Landing;
use crate::ops::{cleanup, merge, restore, undo};
use crate::place::TeamPath;
use crate::store::set_aside::DAYS;
use crate::{command, text};

fn show_committed(page: &mut Page, is_dry_run: bool, name: &Name, paths: &[TeamPath]) {
    if !paths.is_empty() {
        page.line(format!(
            "{} for {name}: {}",
            tense(is_dry_run, "Committed", "Would commit"),
            text::list(paths)
        ));
    }
}

fn show_landings(page: &mut Page, landed: &[Landing]) {
    for Landing {
        repo,
        target,
        from,
        to,
        teammates,
        files,
        rewritten,
        regenerated,
        install,
        ..
    } in landed
    {
        let range = to
            .map(|to| format!(", {}..{}", from.short(), to.short()))
            .unwrap_or_default();
        let what = format!(
            "{} into {target}{repo}: {}{range}",
            text::list(teammates),
            text::count(*files, "file")
        );
        page.labelled(GOOD, tense(to.is_none(), "Merged ", "Would merge "), what);
        if !regenerated.is_empty() {
            page.labelled(
                GOOD,
                tense(to.is_none(), "Regenerated ", "Would regenerate "),
                text::list(regenerated),
            );
        }
        if to.is_some() && !install.is_empty() {
            let install = text::printable(install.join(" && ").as_bytes());
            let hint = format!("A lock file has changed. To install where {target} is checked out");
            page.labelled(WARN, "hint: ", format!("{hint}: {install}"));
        }
        if !rewritten.is_empty() {
            page.line(format!(
                "The commits of {} were made again, without those that the target has dropped or copied.",
                text::list(rewritten)
            ));
        }
    }
}

fn show_affected(page: &mut Page, teammates: &[AffectedTeammate]) {
    for teammate in teammates {
        page.labelled(WARN, "hint: ", &teammate.remedy);
    }
}

impl Render for crate::ops::drop::Report {
    fn render(&self, page: &mut Page) {
        let name = &self.identity.name;
        if !self.dropped.is_empty() {
            page.labelled(
                GOOD,
                tense(self.dry_run, "Dropped ", "Would drop "),
                format!("{name}'s changes to {}", text::list(&self.dropped)),
            );
        } else if !self.rewritten {
            return page.line(format!("{name} has nothing to drop."));
        }
        if self.rewritten {
            page.line(format!(
                "Its unlanded commits {} one.",
                tense(self.dry_run, "are now", "would become")
            ));
        }
        if let Some(folder) = &self.rescue {
            page.labelled(DIM, "Rescued in ", folder);
        }
        page.dry_run(self.dry_run);
    }
}

impl Render for crate::ops::try_out::Report {
    fn render(&self, page: &mut Page) {
        let with = if self.teammates.is_empty() {
            "alone".into()
        } else {
            format!("with {}", text::list(&self.teammates))
        };
        let place = self
            .path
            .as_ref()
            .map(|path| format!(" in {path}"))
            .unwrap_or_default();
        page.line(format!(
            "{} {} {with}{place}",
            tense(self.dry_run, "Built", "Would build"),
            self.target
        ));
        if !self.regenerated.is_empty() {
            page.labelled(
                GOOD,
                tense(self.dry_run, "Regenerated ", "Would regenerate "),
                text::list(&self.regenerated),
            );
        }
        for left_out in &self.left_out {
            let what = format!(
                "the uncommitted work of {}: {}",
                left_out.name,
                text::list(&left_out.paths)
            );
            page.wrapped(WARN, "Left out ", what);
        }
        if self.passed == Some(true) {
            let limit = if self.left_out.is_empty() {
                ""
            } else {
                " Commit the rest to test it too."
            };
            page.labelled(GOOD, "Passed.", limit);
        }
        if self.blame.as_ref().is_some_and(|blame| !blame.is_smallest) {
            page.line("Not every smaller set of teammates was tried.");
        }
        page.dry_run(self.dry_run);
    }
}

impl Render for crate::ops::push::Report {
    fn render(&self, page: &mut Page) {
        for teammate in &self.teammates {
            show_committed(
                page,
                self.dry_run,
                &teammate.identity.name,
                &teammate.committed,
            );
        }
        let row = |pushed: &crate::ops::push::Pushed| {
            let outcome = match pushed.from {
                None => cell(GOOD, tense(self.dry_run, "pushed", "to push")),
                from if from == pushed.to => cell(DIM, "up to date"),
                Some(_) => cell(GOOD, tense(self.dry_run, "updated", "to update")),
            };
            let mut place = format!(
                "{}/{}{}, to be merged into {}",
                pushed.remote, pushed.branch, pushed.repo, pushed.base_branch
            );
            if let Some(taken) = &pushed.instead_of {
                place += &format!("; the name {taken} has been used");
            }
            vec![
                cell(BOLD, text::list(&pushed.teammates)),
                outcome,
                cell(PLAIN, place),
            ]
        };
        page.table(&[], self.branches.iter().map(row));
        for teammate in self.teammates.iter().filter(|teammate| teammate.closed) {
            let name = &teammate.identity.name;
            page.line(Hint::run(
                format!("{name}'s pull request was closed. To offer its work again"),
                command!["teamtree", "push", name],
            ));
        }
        for warning in &self.warnings {
            page.wrapped(WARN, "Note: ", warning.message());
            if let Some(hint) = warning.remedies().first() {
                page.line(format!("hint: {hint}"));
            }
        }
        if self.branches.is_empty() {
            page.line(tense(
                self.dry_run,
                "Nothing was pushed.",
                "Nothing would be pushed.",
            ));
        }
        page.dry_run(self.dry_run);
    }
}

impl Render for merge::Report {
    fn render(&self, page: &mut Page) {
        for teammate in &self.teammates {
            show_committed(
                page,
                self.dry_run,
                &teammate.identity.name,
                &teammate.committed,
            );
        }
        show_landings(page, &self.landed);
        if self.landed.is_empty() {
            page.line(tense(
                self.dry_run,
                "Nothing was merged.",
                "Nothing would be merged.",
            ));
        }
        page.dry_run(self.dry_run);
    }
}

fn cleanup_row(teammate: &cleanup::Entry, is_dry_run: bool) -> Vec<Cell> {
    let name = &teammate.identity.name;
    let (style, done, would) = match teammate.action {
        Action::Merge => (GOOD, "merged and removed", "to merge and remove"),
        Action::Remove => (PLAIN, "removed", "to remove"),
        Action::Rescue => (WARN, "rescued and removed", "to rescue and remove"),
        Action::Keep => (WARN, "kept", "to keep"),
    };
    let detail = match teammate.action {
        Action::Merge | Action::Remove => String::new(),
        Action::Keep => teammate.reason.clone().unwrap_or_default(),
        Action::Rescue => {
            let how =
                Hint::run("To bring it back", command!["teamtree", "restore", name]).to_string();
            match &teammate.diffstat {
                Some(stat) => {
                    let files = text::count(stat.files, "file");
                    format!("{files}, +{} -{}. {how}", stat.added, stat.removed)
                }
                None => how,
            }
        }
    };
    let action = cell(style, tense(is_dry_run, done, would));
    vec![cell(BOLD, name), action, cell(PLAIN, detail)]
}

impl Render for cleanup::Report {
    fn render(&self, page: &mut Page) {
        if self.teammates.is_empty() {
            return page.line("No teammates to clean up.");
        }
        for teammate in &self.teammates {
            show_committed(
                page,
                self.dry_run,
                &teammate.identity.name,
                &teammate.committed,
            );
        }
        show_landings(page, &self.landed);
        let rows = self
            .teammates
            .iter()
            .map(|teammate| cleanup_row(teammate, self.dry_run));
        page.table(&[], rows);
        for teammate in &self.teammates {
            show_saved_files(page, teammate, self.dry_run);
        }
        show_kept_spares(page, &self.spares);
        show_affected(page, &self.affected);
        page.dry_run(self.dry_run);
    }
}

/// Says where the files of a removed worktree have gone.
fn show_saved_files(page: &mut Page, teammate: &cleanup::Entry, is_dry_run: bool) {
    let name = &teammate.identity.name;
    if !teammate.rescued.is_empty() {
        page.labelled(
            WARN,
            tense(is_dry_run, "Rescued ", "To rescue "),
            format!(
                "from {name}: {} ({})",
                text::list(&teammate.rescued),
                super::bytes(teammate.rescued_bytes)
            ),
        );
        for folder in &teammate.rescues {
            page.labelled(DIM, "     in ", folder);
        }
    }
    if let Some(aside) = &teammate.set_aside {
        let (paths, size) = (by_folder(&aside.paths), super::bytes(aside.bytes));
        page.labelled(
            DIM,
            tense(is_dry_run, "Set aside ", "To set aside "),
            format!("from {name} for {DAYS} days, or until `gc`: {paths} ({size})"),
        );
        if let Some(folder) = &aside.folder {
            page.labelled(DIM, "       in ", folder);
        }
    }
    if let Some(out) = &teammate.out {
        page.line(format!("Reports of {name}: {out}"));
    }
}

/// Lists paths, with a count in the place of the many that an install leaves in one folder.
fn by_folder(paths: &[TeamPath]) -> String {
    const MANY: usize = 4;
    let top_folder = |path: &TeamPath| path.folders().next();
    let mut items = Vec::new();
    for group in paths.chunk_by(|one, next| top_folder(one) == top_folder(next)) {
        match top_folder(&group[0]) {
            Some(folder) if group.len() >= MANY => {
                items.push(format!("{} paths in {folder}", group.len()));
            }
            _ => items.extend(group.iter().map(TeamPath::to_string)),
        }
    }
    text::list(items)
}

fn show_kept_spares(page: &mut Page, spares: &[cleanup::KeptSpare]) {
    if spares.is_empty() {
        return;
    }
    let cache_names: BTreeSet<_> = spares
        .iter()
        .flat_map(|spare| &spare.caches)
        .map(|cache| text::printable(cache.file_name()))
        .collect();
    let with = if cache_names.is_empty() {
        String::new()
    } else {
        format!(", with {}", text::list(cache_names))
    };
    let count = text::count(spares.len(), "spare");
    let size = super::bytes(spares.iter().map(|spare| spare.bytes).sum());
    let line = format!("{count} for the next `up`{with} ({size}). `gc` frees that.");
    page.labelled(DIM, "Kept ", line);
}

fn show_restored(page: &mut Page, is_dry_run: bool, teammates: &[restore::Restored]) {
    for teammate in teammates {
        page.labelled(
            GOOD,
            tense(is_dry_run, "Restored ", "Would restore "),
            format!("{} at {}", teammate.identity.name, teammate.identity.path),
        );
        if !teammate.files.is_empty() {
            page.wrapped(PLAIN, "  with ", text::list(&teammate.files));
        }
        for hint in &teammate.hints {
            page.labelled(WARN, "hint: ", hint);
        }
    }
}

impl Render for restore::Report {
    fn render(&self, page: &mut Page) {
        show_restored(page, self.dry_run, &self.teammates);
        page.dry_run(self.dry_run);
    }
}

impl Render for undo::Report {
    fn render(&self, page: &mut Page) {
        for moved in &self.moved_back {
            page.labelled(
                GOOD,
                tense(self.dry_run, "Moved ", "Would move "),
                format!(
                    "{}{} back from {} to {}",
                    moved.target,
                    moved.repo,
                    moved.from.short(),
                    moved.to.short()
                ),
            );
        }
        for merge in &self.reverted {
            let (from, to) = (merge.from.short(), merge.to.short());
            page.labelled(
                GOOD,
                tense(self.dry_run, "Reverted ", "Would revert "),
                format!("{from}..{to} on {}{}", merge.target, merge.repo),
            );
        }
        show_restored(page, self.dry_run, &self.teammates);
        if !self.put_back.is_empty() {
            let label = tense(
                self.dry_run,
                "Put back in the lead checkout: ",
                "To put back: ",
            );
            page.wrapped(GOOD, label, text::list(&self.put_back));
        }
        if !self.also_kept.is_empty() {
            page.wrapped(
                WARN,
                "Worked on since, so still in a worktree too: ",
                text::list(&self.also_kept),
            );
        }
        if self.moved_back.is_empty()
            && self.reverted.is_empty()
            && self.teammates.is_empty()
            && self.put_back.is_empty()
        {
            page.line("Nothing was left to take back.");
        }
        show_affected(page, &self.affected);
        page.dry_run(self.dry_run);
    }
}
