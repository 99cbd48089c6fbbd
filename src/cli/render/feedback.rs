//! Shows what pull requests ask for.

use std::collections::BTreeSet;

use super::{BAD, BOLD, DIM, PLAIN, Page, Render, WARN};
use crate::agents::messages::Delivery;
use crate::hint::Hint;
use crate::ops::feedback::{Entry, Feedback, Report};
use crate::{command, text};

impl Render for Report {
    fn render(&self, page: &mut Page) {
        for entry in &self.teammates {
            let name = &entry.identity.name;
            if entry.pull_requests.is_empty() {
                page.line(format!("{name} has no open pull request of its own."));
            }
            for feedback in &entry.pull_requests {
                let Feedback {
                    repo, number, url, ..
                } = feedback;
                page.labelled(BOLD, &format!("{name}{repo}  #{number}  "), url);
                show_items(page, feedback);
                if feedback.has_conflict == Some(true)
                    && let Some(target) = &entry.identity.target
                {
                    page.line(Hint::run(
                        format!("It conflicts with {target}. To resolve that in its worktree"),
                        command!["teamtree", "sync", name, "--with", target],
                    ));
                }
            }
            show_delivery(page, entry);
        }
        page.dry_run(self.dry_run);
    }
}

fn show_items(page: &mut Page, feedback: &Feedback) {
    for check in &feedback.failed_checks {
        page.labelled(BAD, &check.heading(), "");
        page.labelled(PLAIN, "    ", &check.log);
    }
    for comment in &feedback.comments {
        page.labelled(WARN, &comment.heading(), "");
        page.labelled(PLAIN, "    ", &comment.body);
    }
    if !feedback.withheld.is_empty() {
        let authors: BTreeSet<&String> = feedback.withheld.iter().collect();
        page.line(format!(
            "Left out: {} by {}, who is not known to write to the repository. `reviewers` in the \
             team file lets them in.",
            text::count(feedback.withheld.len(), "comment"),
            text::list(authors)
        ));
    } else if feedback.failed_checks.is_empty() && feedback.comments.is_empty() {
        page.labelled(
            DIM,
            "No check has failed, and no comment on a line is open.",
            "",
        );
    }
    if feedback.in_conversation > 0 {
        let comments = text::count(feedback.in_conversation, "more comment");
        page.line(format!(
            "The conversation has {comments}, for you to read at the address above."
        ));
    }
}

fn show_delivery(page: &mut Page, entry: &Entry) {
    let (name, items) = (&entry.identity.name, text::count(entry.new, "item"));
    match entry.delivery {
        Some(Delivery::NextStart) => page.line(format!(
            "{name}'s agent gets {items} when it is next started."
        )),
        Some(_) => page.line(format!("Sent {items} to {name}'s agent.")),
        None if entry.new > 0 => page.line(Hint::run(
            format!("To give its agent the {items} that it has not had"),
            command!["teamtree", "feedback", name, "--send"],
        )),
        None => {}
    }
}
