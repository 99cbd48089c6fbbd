//! The rule: merge with the known links, and again with the suspected ones too. If the results
//! agree, go on. If not, ask.
//!
//! The user answers with `sync --assume`, which merges the target in under one of the two
//! assumptions. The next merge starts from there, so the question does not come again. Only a
//! dropped commit is no part of the target. So that sync either leaves it out of the branch, or
//! names it in a commit.

use std::collections::BTreeSet;

use super::search::Search;
use super::{History, Link, Sides, writes_beside};
use crate::error::Result;
use crate::git::{Merged, Oid};
use crate::names::Name;
use crate::paths::RepoPath;
use crate::store::Teammate;

pub(super) const TRAILER: &str = "Teamtree-Dropped: ";

/// How to take the changes that a teammate's branch and its target have both had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Assumption {
    /// They had landed, so whatever either side did to them afterwards holds
    Landed,
    /// They are new work, as plain git takes them to be
    New,
}

/// A merge whose result depends on the assumption.
#[derive(Clone, Debug)]
pub struct Ambiguity {
    /// The files whose result differs.
    pub paths: Vec<RepoPath>,
    /// The commit that causes the ambiguity, for the user to look at.
    pub commit: Oid,
    /// The teammates for which one answer holds: all who have a commit that the target has dropped.
    pub teammates: Vec<Name>,
}

/// What the suspected links of one branch come to.
#[derive(Clone, Debug, Default)]
pub struct SuspectedLinks {
    pub ambiguity: Option<Ambiguity>,
    /// The merge base if the suspected links are true. There is none if there is no such link.
    pub base: Option<Oid>,
    /// The exact copies of the teammate's commits.
    pub copies: Vec<Link>,
    /// The commits that the branch holds and that their source has dropped, parents first.
    pub dropped: Vec<Oid>,
    /// The dropped commits that the branch holds or has copied, and that nobody has answered for.
    pub unanswered: Vec<Oid>,
    /// The dropped commits that a commit of the branch answers for.
    pub answered: Vec<Oid>,
    /// Whether the branch was compared with the target alone, since its context has a dropped commit.
    pub is_against_target_alone: bool,
    /// Whether the teammate's own commits have changes of a dropped one.
    pub has_dropped_changes: bool,
    /// Whether the branch has commits that the target or another teammate has replaced since.
    pub has_replaced_commits: bool,
}

impl SuspectedLinks {
    /// Writes the lines with which a commit answers for all that was dropped.
    pub fn trailers(&self) -> String {
        let lines = self
            .unanswered
            .iter()
            .map(|commit| format!("{TRAILER}{commit}\n"));
        lines.collect()
    }
}

impl History<'_> {
    /// Finds the suspected links of a branch, and merges it into `context` with and without them.
    ///
    /// `context` is the target, joined with commits of the teammates whose tips are `offered`.
    pub fn suspect(&self, sides: Sides, context: Oid, offered: &[Oid]) -> Result<SuspectedLinks> {
        let Sides {
            teammate,
            tip,
            target,
        } = sides;
        let mut copies = self.copies(sides)?;
        if let Some(link) = self.suspect_closed(sides)? {
            copies.links.push(link);
            copies.merger.link(link)?;
        }
        let mut search = Search::new(self, &copies, sides, context, offered)?;
        if context != target && search.is_dropped_commit_hidden_in(context)? {
            return Ok(SuspectedLinks {
                is_against_target_alone: true,
                ..self.suspect(sides, target, offered)?
            });
        }
        let causes = search.run()?;

        let commits = self.repo.commits_only_in(tip, &[target])?;
        let is_copied = |dropped: &Oid| !commits.contains(dropped);
        let is_replaced = |commit: &Oid| search.former_commits.replaced.contains(commit);
        let mut suspected = SuspectedLinks {
            ambiguity: None,
            base: None,
            copies: copies.links.clone(),
            has_dropped_changes: causes.has_picked_any
                || search
                    .answered()
                    .iter()
                    .chain(&causes.dropped)
                    .any(is_copied),
            has_replaced_commits: commits.iter().any(is_replaced)
                || self.has_replaced_any(teammate, &search.unlanded)?,
            dropped: search.dropped.clone(),
            unanswered: causes.dropped.clone(),
            answered: search.answered(),
            is_against_target_alone: false,
        };
        let Some(commit) = causes.first_to_look_at(teammate) else {
            return Ok(suspected);
        };
        let base = search.base.commit;
        let with_known = self.merger.merge(context, tip, &teammate.lead)?;
        let with_suspected = copies
            .merger
            .merge_from(base, context, tip, &teammate.lead)?;
        let paths = self.differences(&with_known, &with_suspected)?;
        if !paths.is_empty() {
            let mut teammates = vec![teammate.name.clone()];
            if search.former_commits.dropped.contains(&commit) && commits.contains(&commit) {
                teammates = self.holders_of(commit, teammate)?;
            }
            suspected.ambiguity = Some(Ambiguity {
                paths,
                commit,
                teammates,
            });
        }
        suspected.base = Some(base);
        Ok(suspected)
    }

    /// Names `teammate`, and the other writers for its target whose branches have this commit.
    fn holders_of(&self, commit: Oid, teammate: &Teammate) -> Result<Vec<Name>> {
        let mut names = Vec::new();
        for peer in self.state.peers(&teammate.target) {
            if peer.id == teammate.id
                || writes_beside(peer, teammate) && self.still_has(peer, commit)?
            {
                names.push(peer.name.clone());
            }
        }
        Ok(names)
    }

    /// Lists the paths at which two merges differ. Two conflicts in one file count as the same.
    fn differences(&self, one: &Merged, other: &Merged) -> Result<Vec<RepoPath>> {
        let mut paths: BTreeSet<RepoPath> = self
            .repo
            .changed_paths(one.tree, other.tree)?
            .into_iter()
            .collect();
        paths.extend(one.conflicts.iter().chain(&other.conflicts).cloned());
        paths.retain(|path| !(one.conflicts.contains(path) && other.conflicts.contains(path)));
        // A file that is made again in any case does not depend on the assumption.
        paths.retain(|path| !one.to_regenerate.contains(path));
        Ok(paths.into_iter().collect())
    }
}
