//! Searches one branch for suspected links, with a function for each thing that may have happened.
//!
//! Each adds to a made-up merge base what both sides are suspected to have had, and returns the commits
//! that suggest such a link. The table of links in `docs/contributing/architecture.md` has a row
//! for each.

use super::ambiguity::TRAILER;
use super::base::Base;
use super::copies::Copies;
use super::partial::add_copied_changes;
use super::taken_back::FormerCommits;
use super::{History, Link, Sides};
use crate::error::Result;
use crate::git::Oid;
use crate::store::Teammate;
use crate::text;

/// The search in one branch.
pub struct Search<'a> {
    history: &'a History<'a>,
    copies: &'a Copies<'a>,
    sides: Sides<'a>,
    /// The tips of the teammates that the branch builds on.
    offered: &'a [Oid],
    /// The merge base, if all suspected links so far are true.
    pub base: Base<'a>,
    pub former_commits: FormerCommits,
    /// The commits of the branch that the target does not hold.
    pub unlanded: Vec<Oid>,
    /// Those of them that are the teammate's own, and that came after its last answer.
    unsettled: Vec<Oid>,
    /// The commits that the branch holds, and that their source has dropped.
    pub dropped: Vec<Oid>,
    /// Each commit that answers for a dropped one, as a link to that.
    answers: Vec<Link>,
}

/// The commits behind each kind of suspected link.
pub struct Causes {
    /// These bring back what was dropped, and nobody has answered for them.
    pub dropped: Vec<Oid>,
    /// Whether any of those is a copy that a rebase or a cherry-pick has made.
    pub has_picked_any: bool,
    partial_copies: Vec<Oid>,
    exact_copies: Vec<Oid>,
    rewritten_after_landing: Vec<Oid>,
    returned: Vec<Oid>,
}

impl<'a> Search<'a> {
    pub fn new(
        history: &'a History<'a>,
        copies: &'a Copies<'a>,
        sides: Sides<'a>,
        context: Oid,
        offered: &'a [Oid],
    ) -> Result<Search<'a>> {
        let merger = &copies.merger;
        let former_commits = history.former_commits(merger, sides)?;
        let commits = history.repo.commits_only_in(sides.tip, &[sides.target])?;
        let unlanded = history.merger.not_held(&commits, &[sides.target])?;
        let answers = answers_among(history, &unlanded)?;
        let mut settled: Vec<Oid> = answers.iter().map(|answer| answer.held).collect();
        settled.push(context);
        Ok(Search {
            history,
            copies,
            sides,
            offered,
            base: Base::of(merger, sides, context)?,
            unsettled: merger.not_held(&unlanded, &settled)?,
            dropped: history.dropped(merger, sides, &former_commits, offered)?,
            former_commits,
            unlanded,
            answers,
        })
    }

    /// Runs all searches. Whole commits go into the base first, since single changes are made on
    /// top of those.
    pub fn run(&mut self) -> Result<Causes> {
        let dropped_commits = self.dropped_commits()?;
        let rewritten_after_landing = self.rewritten_after_landing()?;
        let returned = self.returned_commits()?;

        let mut dropped = self.merges_that_git_got_wrong()?;
        let picked = self.copies_of_replaced_commits()?;
        dropped.extend(&picked);
        dropped.extend(dropped_commits);
        let (gone, present): (Vec<Oid>, Vec<Oid>) = self
            .unexplained_since_last_landing()?
            .into_iter()
            .partition(|commit| self.former_commits.dropped.contains(commit));
        dropped.extend(add_copied_changes(&mut self.base, &[], &gone)?);
        Ok(Causes {
            dropped,
            has_picked_any: !picked.is_empty(),
            partial_copies: self.partial_copies(&present)?,
            exact_copies: self.copies.links.iter().map(|link| link.holder).collect(),
            rewritten_after_landing,
            returned,
        })
    }

    /// Lists the dropped commits that an earlier `sync --assume` has answered for.
    pub fn answered(&self) -> Vec<Oid> {
        self.answers.iter().map(|answer| answer.held).collect()
    }

    /// Tells whether borrowed work in `context` stands on a dropped commit that nobody answers for.
    ///
    /// A merge into that context would not show the commit. It cannot be left to the lender, who may
    /// have borrowed work on the same commit in turn. It can be left to a teammate that this one is after.
    pub fn is_dropped_commit_hidden_in(&self, context: Oid) -> Result<bool> {
        if self.dropped.is_empty() {
            return Ok(false);
        }
        let (history, merger) = (self.history, &self.copies.merger);
        let mut dealt_with = self.answered();
        let offered_commits = merger.between(self.offered, &[self.sides.target])?;
        let lenders_answers = answers_among(history, &offered_commits)?;
        dealt_with.extend(lenders_answers.iter().map(|answer| answer.held));
        for (_, tip) in history.predecessors(self.sides.teammate)? {
            dealt_with.push(tip);
        }
        let open = merger.not_held(&self.dropped, &dealt_with)?;
        Ok(merger.not_held(&open, &[context])?.len() < open.len())
    }

    /// The target or another teammate has dropped commits that the branch has.
    fn dropped_commits(&mut self) -> Result<Vec<Oid>> {
        let unanswered = self
            .copies
            .merger
            .not_held(&self.dropped, &self.answered())?;
        self.base.add_commits(&unanswered)?;
        let newest = self.history.repo.newest_of(&unanswered)?;
        self.base.forks.extend(&newest);
        Ok(newest)
    }

    /// The teammate has amended or reset away commits that had landed.
    fn rewritten_after_landing(&mut self) -> Result<Vec<Oid>> {
        let amended = self.history.amended(&self.copies.merger, self.sides)?;
        self.base.add_commits(&amended)?;
        Ok(amended)
    }

    /// A commit that an answer has left out is on the target again.
    ///
    /// To git, such an answer is the branch's revert of that commit. With the answer in the merge
    /// base, the commit is a new change of the target's.
    fn returned_commits(&mut self) -> Result<Vec<Oid>> {
        let (merger, sides) = (&self.history.merger, self.sides);
        let mut returned = Vec::new();
        for &Link { holder, held } in &self.answers {
            let bases = merger.bases(sides.target, sides.tip)?;
            let newer = merger.not_held(&bases, &[holder])?;
            if merger.holds(sides.target, held)? && !merger.not_held(&[held], &newer)?.is_empty() {
                returned.push(holder);
            }
        }
        self.base.add_commits(&returned)?;
        self.base.forks.extend(&returned);
        Ok(returned)
    }

    /// The teammate has merged with git, which knew of no link.
    fn merges_that_git_got_wrong(&mut self) -> Result<Vec<Oid>> {
        let mut merges = Vec::new();
        for [correct_merge, merge] in self
            .history
            .merges_without_links(self.sides, &self.unsettled)?
        {
            self.base.commit = self.base.with_change([correct_merge, merge])?;
            merges.push(merge);
        }
        Ok(merges)
    }

    /// The teammate's rebase has made commits again that others had replaced or given up.
    fn copies_of_replaced_commits(&mut self) -> Result<Vec<Oid>> {
        let (history, sides) = (self.history, self.sides);
        let lost = history.lost_imports(
            &self.copies.merger,
            sides,
            &self.former_commits,
            self.offered,
        )?;
        let copies = history.copies_of_replaced(sides.teammate, &lost, &self.unsettled)?;
        for &copy in &copies {
            let parent = history.repo.parents(copy)?[0];
            self.base.commit = self.base.with_change([parent, copy])?;
        }
        Ok(copies)
    }

    /// Some of the target's commits among `suspects` have some of the teammate's changes.
    fn partial_copies(&mut self, suspects: &[Oid]) -> Result<Vec<Oid>> {
        let Sides {
            teammate,
            tip,
            target,
        } = self.sides;
        let former_tips = self.history.tips_taken_back(self.sides)?;
        let mut taken_back = self.copies.merger.between(&former_tips, &[tip, target])?;
        taken_back.retain(|commit| self.history.has_made(teammate, *commit));
        add_copied_changes(&mut self.base, &taken_back, suspects)
    }

    /// Picks the unexplained commits that came after the teammate's last landing or exact copy.
    fn unexplained_since_last_landing(&self) -> Result<Vec<Oid>> {
        let Search { copies, sides, .. } = *self;
        if copies.unexplained.is_empty() {
            return Ok(Vec::new());
        }
        let landings = self.history.landings_of(sides.teammate);
        let mut ends: Vec<Oid> = landings.map(|landing| landing.commit).collect();
        ends.extend(copies.links.iter().map(|link| link.holder));
        let gone = copies.merger.not_held(&ends, &[sides.target])?;
        ends.retain(|commit| !gone.contains(commit));
        ends.extend(self.answered());
        ends.push(sides.tip);
        copies.merger.not_held(&copies.unexplained, &ends)
    }
}

impl Causes {
    /// Logs all causes, and picks the commit that a question is to name.
    pub fn first_to_look_at(&self, teammate: &Teammate) -> Option<Oid> {
        let mut first = None;
        for (commits, why) in [
            (&self.dropped, "was dropped by its source"),
            (&self.partial_copies, "has some of the same changes"),
            (&self.exact_copies, "is a copy"),
            (
                &self.rewritten_after_landing,
                "had landed, and was then rewritten",
            ),
            (&self.returned, "left out a commit that has returned"),
        ] {
            if let Some(&last) = commits.last() {
                tracing::debug!(
                    "suspected link for {}: {} {why}",
                    teammate.name,
                    text::list(commits)
                );
                first.get_or_insert(last);
            }
        }
        first
    }
}

fn answers_among(history: &History, commits: &[Oid]) -> Result<Vec<Link>> {
    let mut answers = Vec::new();
    for &holder in commits {
        for line in history.repo.message(holder)?.lines() {
            if let Some(Ok(held)) = line.strip_prefix(TRAILER).map(str::parse) {
                answers.push(Link { holder, held });
            }
        }
    }
    Ok(answers)
}
