//! The reports of the commands that connect a team to agent hosts.

use super::{Page, Render, WARN, tense};
use crate::hosts::{Host, install};
use crate::integrate::decision::Action;
use crate::ops::{brief, cleanup};
use crate::ownership::Mode;

impl Render for brief::Report {
    fn render(&self, page: &mut Page) {
        page.line(&self.brief);
    }
}

impl Render for install::Report {
    fn render(&self, page: &mut Page) {
        page.line(match (self.installed, self.changed) {
            (true, true) => format!(
                "{} teamtree's hooks to {}",
                tense(self.dry_run, "Added", "Would add"),
                self.file
            ),
            (false, true) => {
                format!(
                    "{} teamtree's hooks from {}",
                    tense(self.dry_run, "Removed", "Would remove"),
                    self.file
                )
            }
            (true, false) => format!("{} has teamtree's hooks already", self.file),
            (false, false) => format!("{} has no hooks of teamtree's", self.file),
        });
        if self.installed && self.changed && self.host != Host::Claude {
            page.labelled(
                WARN,
                "hint: ",
                "New worktrees carry it, and `sync` brings it to the others. If git tracks the file, commit it first.",
            );
        }
        if self.installed && self.host == Host::Codex {
            page.labelled(
                WARN,
                "hint: ",
                "Codex runs the hook only once you have trusted it in /hooks.",
            );
        }
    }
}

/// What is left when an agent host has exited.
pub fn after_session(page: &mut Page, report: &cleanup::Report) {
    if !report.teammates.is_empty() {
        report.render(page);
    }
    if let Some(kept) = report
        .teammates
        .iter()
        .find(|mate| mate.action == Action::Keep)
    {
        let label = kept
            .identity
            .team
            .as_ref()
            .map(|team| format!(" --team {team}"))
            .unwrap_or_default();
        let hints = match kept.identity.mode {
            Mode::Write => vec![format!(
                "To land their work and remove them: teamtree cleanup{label}"
            )],
            Mode::ReadOnly => vec![format!(
                "To rescue their work and remove them: teamtree cleanup{label}"
            )],
            Mode::Scratch => vec![
                format!("To land one's work: teamtree merge {}", kept.identity.name),
                format!("To rescue the rest and remove them: teamtree cleanup{label}"),
            ],
        };
        hints
            .iter()
            .for_each(|hint| page.labelled(WARN, "hint: ", hint));
    }
}
