//! The rule: merge with the known links, and again with the suspected ones too. If the results
//! agree, go on. If not, ask.
//!
//! The user answers with `sync --assume`, which merges the target in under one of the two readings.
//! The next merge starts from there, so the question does not come again. Only a dropped commit is
//! no part of the target. So that sync either leaves it out of the branch, or names it in a commit.

use std::collections::BTreeSet;

use super::base::Base;
use super::copies::Copies;
use super::partial::add_copied_changes;
use super::{History, Link, Sides, writes_beside};
use crate::error::Result;
use crate::git::{Merged, Oid};
use crate::names::Name;
use crate::paths::RepoPath;
use crate::store::Teammate;
use crate::text;

const TRAILER: &str = "Teamtree-Dropped: ";

/// How to take the changes that a teammate's branch and its target have both had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Reading {
    /// They had landed, so whatever either side did to them afterwards holds
    Landed,
    /// They are new work, as plain git takes them to be
    New,
}

/// A merge whose result depends on the reading.
#[derive(Clone, Debug)]
pub struct Doubt {
    /// The files whose result differs.
    pub paths: Vec<RepoPath>,
    /// The commit that gives the doubt, for the user to look at.
    pub commit: Oid,
    /// The teammates for which one answer holds: all who have a commit that the target has dropped.
    pub teammates: Vec<Name>,
}

/// What the suspected links of one branch come to.
#[derive(Clone, Debug, Default)]
pub struct Suspicion {
    pub doubt: Option<Doubt>,
    /// The merge base if the suspected links are true. There is none if there is no such link.
    pub base: Option<Oid>,
    /// The exact copies of the teammate's commits.
    pub copies: Vec<Link>,
    /// The commits that the branch holds and that their source has dropped, parents first.
    pub dropped: Vec<Oid>,
    /// The dropped commits that the branch holds or has copied, and that nobody has answered for.
    pub unanswered: Vec<Oid>,
    /// Whether the teammate's own commits have changes of a dropped one.
    pub has_dropped_changes: bool,
    /// Whether the branch has commits that the target or another teammate has replaced since.
    pub has_replaced_commits: bool,
}

impl Suspicion {
    /// Writes the lines with which a commit answers for all that was dropped.
    pub fn trailers(&self) -> String {
        let lines = self.unanswered.iter().map(|it| format!("{TRAILER}{it}\n"));
        lines.collect()
    }
}

impl History<'_> {
    /// Finds the suspected links of a branch, and merges it into `context` with and without them.
    ///
    /// `context` is the target, joined with commits of the teammates whose tips are `offered`.
    pub fn suspect(&self, sides: Sides, context: Oid, offered: &[Oid]) -> Result<Suspicion> {
        let Sides { mate, tip, target } = sides;
        let repo = self.repo;
        let mut copies = self.copies(sides)?;
        if let Some(link) = self.suspect_closed(sides)? {
            copies.links.push(link);
            copies.merger.link(link)?;
        }
        let merger = &copies.merger;
        let former = self.former(merger, sides)?;
        let commits = repo.commits_only_in(tip, &[target])?;
        let unlanded = self.merger.not_held(&commits, &[target])?;
        let answers = self.answers(&unlanded)?;
        let answered: Vec<Oid> = answers.iter().map(|answer| answer.held).collect();

        let dropped = self.dropped(merger, sides, &former, offered)?;
        let open = merger.not_held(&dropped, &answered)?;
        let amended = self.amended(merger, sides)?;
        let returned = self.returned(sides, &answers)?;
        let unsettled = merger.not_held(&unlanded, &[&answered[..], &[context]].concat())?;
        let blind = self.blind_merges(sides, &unsettled)?;
        let suspects = self
            .since_last_landing(&copies, sides, &answered)?
            .into_iter();
        let (gone, suspects): (Vec<Oid>, _) = suspects.partition(|it| former.dropped.contains(it));

        let mut base = Base::of(merger, sides, context)?;
        for commits in [&open, &amended, &returned] {
            base.add_commits(commits)?;
        }
        base.forks
            .extend(repo.newest_of(&open)?.iter().chain(&returned));
        let mut unanswered = Vec::new();
        for [right, merge] in blind {
            base.commit = base.with_change([right, merge])?;
            unanswered.push(merge);
        }
        let lost = self.lost_imports(merger, sides, &former, offered)?;
        for copy in self.copies_of_replaced(mate, &lost, &unsettled)? {
            base.commit = base.with_change([repo.parents(copy)?[0], copy])?;
            unanswered.push(copy);
        }
        unanswered.extend(repo.newest_of(&open)?);
        unanswered.extend(add_copied_changes(&mut base, &[], &gone)?);
        let mut taken_back = merger.between(&self.tips_taken_back(sides)?, &[tip, target])?;
        taken_back.retain(|commit| self.has_made(mate, *commit));
        let partial = add_copied_changes(&mut base, &taken_back, &suspects)?;

        let exact = copies.links.iter().map(|link| link.holder).collect();
        let causes = [
            ("was dropped by its source", unanswered.clone()),
            ("has some of the same changes", partial),
            ("is a copy", exact),
            ("had landed, and was then rewritten", amended),
            ("left out a commit that has returned", returned),
        ];
        for (why, commits) in causes.iter().filter(|(_, commits)| !commits.is_empty()) {
            tracing::debug!(
                "suspected link for {}: {} {why}",
                mate.name,
                text::list(commits)
            );
        }
        let mut suspicion = Suspicion {
            has_dropped_changes: answered
                .iter()
                .chain(&unanswered)
                .any(|it| !commits.contains(it)),
            has_replaced_commits: commits.iter().any(|it| former.replaced.contains(it))
                || self.has_replaced_any(mate, &unlanded)?,
            copies: copies.links,
            dropped,
            unanswered,
            ..Suspicion::default()
        };
        if let Some(&commit) = causes.iter().find_map(|(_, commits)| commits.last()) {
            let known = self.merger.merge(context, tip, &mate.lead)?;
            let suspected = merger.merge_from(base.commit, context, tip, &mate.lead)?;
            let paths = self.differences(&known, &suspected)?;
            if !paths.is_empty() {
                let mut teammates = vec![mate.name.clone()];
                if former.dropped.contains(&commit) && commits.contains(&commit) {
                    teammates = self.holders_of(commit, mate)?;
                }
                suspicion.doubt = Some(Doubt {
                    paths,
                    commit,
                    teammates,
                });
            }
            suspicion.base = Some(base.commit);
        }
        Ok(suspicion)
    }

    /// Names `mate`, and the other writers for its target whose branches have this commit.
    fn holders_of(&self, commit: Oid, mate: &Teammate) -> Result<Vec<Name>> {
        let mut names = Vec::new();
        for peer in self.state.peers(&mate.target) {
            if peer.id == mate.id || writes_beside(peer, mate) && self.still_has(peer, commit)? {
                names.push(peer.name.clone());
            }
        }
        Ok(names)
    }

    /// Lists the paths at which two merges differ. Two conflicts in one file count as the same.
    fn differences(&self, one: &Merged, other: &Merged) -> Result<Vec<RepoPath>> {
        let mut paths = BTreeSet::from_iter(self.repo.changed_paths(one.tree, other.tree)?);
        paths.extend(one.conflicts.iter().chain(&other.conflicts).cloned());
        paths.retain(|path| !(one.conflicts.contains(path) && other.conflicts.contains(path)));
        // A file that is made again in any case does not depend on the reading.
        paths.retain(|path| !one.to_regenerate.contains(path));
        Ok(paths.into_iter().collect())
    }

    /// Picks the unexplained commits that came after the teammate's last landing or exact copy.
    fn since_last_landing(
        &self,
        copies: &Copies,
        sides: Sides,
        answered: &[Oid],
    ) -> Result<Vec<Oid>> {
        if copies.unexplained.is_empty() {
            return Ok(Vec::new());
        }
        let landings = self.landings_of(sides.mate).map(|landing| landing.commit);
        let mut ends: Vec<Oid> = landings
            .chain(copies.links.iter().map(|it| it.holder))
            .collect();
        let gone = copies.merger.not_held(&ends, &[sides.target])?;
        ends.retain(|commit| !gone.contains(commit));
        ends.extend(answered.iter().chain([&sides.tip]));
        copies.merger.not_held(&copies.unexplained, &ends)
    }

    /// Finds the answers among these commits. Each is a link to a commit that was dropped.
    fn answers(&self, commits: &[Oid]) -> Result<Vec<Link>> {
        let mut answers = Vec::new();
        for &holder in commits {
            let message = self.repo.message(holder)?;
            let named = message
                .lines()
                .filter_map(|line| line.strip_prefix(TRAILER)?.parse().ok());
            answers.extend(named.map(|held| Link { holder, held }));
        }
        Ok(answers)
    }

    /// Picks the answers whose dropped commit is on the target again.
    ///
    /// To git, such an answer is the branch's revert of that commit. With the answer in the merge
    /// base, the commit is a new change of the target's.
    fn returned(&self, sides: Sides, answers: &[Link]) -> Result<Vec<Oid>> {
        let mut returned = Vec::new();
        for &Link { holder, held } in answers {
            let bases = self.merger.bases(sides.target, sides.tip)?;
            let newer = self.merger.not_held(&bases, &[holder])?;
            if self.merger.holds(sides.target, held)?
                && !self.merger.not_held(&[held], &newer)?.is_empty()
            {
                returned.push(holder);
            }
        }
        Ok(returned)
    }
}
