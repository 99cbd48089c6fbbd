//! Links tell a merge what git's history does not: that one commit holds another.
//!
//! ```text
//! main      A---S        S is a squash of B and C. The link "S holds C" is one more parent of S,
//!            \           so a merge of D starts from C.
//! teammate    B---C---D
//! ```
//!
//! A link is *known* or *suspected*. Every merge uses the known ones. `ambiguity` merges once more with
//! the suspected ones too, and if the two results differ, teamtree stops and asks.
//!
//! | File | Finds |
//! |---|---|
//! | `known` | What the ledger records, and rewrites that changed nothing |
//! | `replaced` | Amends and rebases of commits that teammates have only taken in |
//! | `copies` | Squashes and cherry-picks by hand |
//! | `partial` | Copies of only some changes |
//! | `taken_back` | Commits that a branch once had, and has dropped |
//!
//! These finders decide nothing. They read reflogs through `lines`, and return links. `search`
//! runs those of the suspected ones, and `base` makes a merge base of what they find.

mod ambiguity;
mod base;
mod copies;
mod known;
mod lines;
mod partial;
mod replaced;
mod search;
mod taken_back;

use std::collections::{HashMap, HashSet};

pub use self::ambiguity::{Ambiguity, Assumption, SuspectedLinks};
use self::lines::{Lines, Makers};
use super::Merger;
use crate::error::{Error, Result};
use crate::git::{CommitOrigin, Oid, Repo, Upstream};
use crate::names::{Branch, Id};
use crate::ownership::Mode;
use crate::store::{Landing, PullRequest, State, Teammate};
use crate::team::Repository;

/// The statement that `holder` has all that `held` has, although it does not descend from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    pub holder: Oid,
    pub held: Oid,
}

/// What is known about some teammates' histories. It is gathered once for a command.
pub struct History<'a> {
    pub repo: &'a Repo,
    pub state: &'a State,
    /// This merges with the known links.
    pub merger: Merger<'a>,
    /// The known links that the ledger does not have yet.
    pub observed: Vec<Landing>,
    /// The pull requests of each teammate, as they are now.
    pub(super) pull_requests: HashMap<Id, Vec<PullRequest>>,
    lines: Lines<'a>,
    makers: Makers,
    /// The teammate whose pull request each commit of a reviewer's is a part of.
    pub(super) reviewed: HashMap<Oid, Id>,
    /// The commits that an amend or a rebase has replaced with other changes.
    replaced: Vec<Oid>,
    unreadable: HashMap<Id, Error>,
}

/// A teammate's branch, with the commit that it is to be merged into.
#[derive(Clone, Copy)]
pub struct Sides<'a> {
    pub teammate: &'a Teammate,
    pub tip: Oid,
    pub target: Oid,
}

impl<'a> History<'a> {
    /// Gathers only what the ledger and these teammates' pull requests tell.
    pub fn of_pull_requests(
        repository: &'a Repository,
        state: &'a State,
        teammates: &[&Teammate],
    ) -> Result<History<'a>> {
        let repo = repository.git()?;
        let mut history = History {
            repo,
            state,
            merger: Merger::new(repo, state),
            observed: Vec::new(),
            pull_requests: HashMap::new(),
            reviewed: HashMap::new(),
            lines: Lines::new(repo),
            makers: lines::makers(repository, state)?,
            replaced: Vec::new(),
            unreadable: HashMap::new(),
        };
        history.add_ledger()?;
        let teammates: Vec<&Teammate> = teammates
            .iter()
            .filter_map(|teammate| state.by_id(teammate.id))
            .collect();
        // The link of a merged pull request helps to find that of one which was stacked on it.
        for teammate in state.with_predecessors(&teammates)? {
            if let Err(cause) = history.follow_pull_requests(teammate) {
                history.unreadable.insert(teammate.id, cause);
            }
        }
        Ok(history)
    }

    /// Gathers the known links of these teammates, and of all whose work they build on.
    pub fn gather(
        repository: &'a Repository,
        state: &'a State,
        teammates: &[&Teammate],
    ) -> Result<History<'a>> {
        let mut history = History::of_pull_requests(repository, state, teammates)?;
        let mut waiting: Vec<&Teammate> = teammates
            .iter()
            .filter_map(|teammate| state.by_id(teammate.id))
            .collect();
        // The oldest teammate has seen the most of the target, whose rewrites must come in order.
        waiting.sort_by_key(|teammate| std::cmp::Reverse(teammate.created));
        let mut done = HashSet::new();
        while let Some(teammate) = waiting.pop() {
            if done.insert(teammate.id) {
                match history.add_known(teammate) {
                    Ok(sources) => waiting.extend(sources),
                    Err(cause) => {
                        history.unreadable.insert(teammate.id, cause);
                    }
                }
            }
        }
        Ok(history)
    }

    /// Fails if the teammate's links could not be gathered.
    pub fn check_readable(&self, teammate: &Teammate) -> Result<()> {
        match self.unreadable.get(&teammate.id) {
            Some(cause) => Err(cause.clone()),
            None => Ok(()),
        }
    }

    /// Returns the tip of the teammate's target, or its base where there is none.
    pub fn target_of(&self, teammate: &Teammate) -> Result<Oid> {
        let tip = match &teammate.target {
            Some(target) => self.repo.tip_here_or_on_remote(target)?,
            None => None,
        };
        Ok(tip.unwrap_or(teammate.base))
    }

    pub fn upstream_of(&self, teammate: &Teammate) -> Option<Upstream> {
        self.repo.upstream(teammate.target.as_ref()?)
    }

    /// Finds the teammate in whose worktree a commit was made, or to whose work a reviewer added it.
    pub fn maker(&self, commit: Oid) -> Option<&'a Teammate> {
        let maker = self.makers.get(&commit).map(|makers| makers[0].id);
        self.state
            .by_id(maker.or(self.reviewed.get(&commit).copied())?)
    }

    pub fn has_made(&self, teammate: &Teammate, commit: Oid) -> bool {
        let makers = self.makers.get(&commit);
        makers.is_some_and(|makers| makers.iter().any(|maker| maker.id == teammate.id))
    }

    /// Lists the commits that any teammate has written, and not just picked from elsewhere.
    pub(super) fn written_here(&self) -> Result<Vec<Oid>> {
        let written = self
            .makers
            .iter()
            .filter(|(_, makers)| makers[0].making == CommitOrigin::Written);
        self.repo.existing(written.map(|(commit, _)| *commit))
    }

    /// Lists the commits that the teammate has made, and those as which its work has landed.
    fn made_or_landed_by(&self, teammate: &Teammate) -> Result<Vec<Oid>> {
        let made = self.makers.keys().copied();
        let mut commits = self
            .repo
            .existing(made.filter(|commit| self.has_made(teammate, *commit)))?;
        for landing in self.landings_of(teammate) {
            commits.extend(landing.commits(self.repo)?);
        }
        Ok(commits)
    }

    /// Lists the tips that a branch has had, up to its present one. One that is gone has none.
    pub(super) fn tips_of(&self, teammate: &Teammate, branch: &Branch) -> Result<Vec<Oid>> {
        let Some(tip) = self.repo.tip(branch)? else {
            return Ok(Vec::new());
        };
        let line = self.lines.since(teammate, &branch.reference(), None)?;
        let mut tips = [line.moves.concat(), vec![tip]].concat();
        tips.dedup();
        Ok(tips)
    }

    /// Finds the other teammate who made a commit, if its work lands where this one's does.
    pub fn other_maker(&self, teammate: &Teammate, commit: Oid) -> Option<&'a Teammate> {
        let maker = self.maker(commit)?;
        (writes_beside(maker, teammate) && !self.has_made(teammate, commit)).then_some(maker)
    }

    /// Lists the teammates that this one is after and that have committed, in order, with their tips.
    pub fn predecessors(&self, teammate: &Teammate) -> Result<Vec<(&'a Teammate, Oid)>> {
        let mut found = Vec::new();
        for predecessor in self.state.before(self.state.get(&teammate.name)?)? {
            if writes_beside(predecessor, teammate)
                && let Some(tip) = self.repo.tip(&predecessor.branch())?
                && tip != predecessor.base
            {
                found.push((predecessor, tip));
            }
        }
        Ok(found)
    }

    /// Tells whether the teammate's branch holds a commit now.
    pub fn still_has(&self, teammate: &Teammate, commit: Oid) -> Result<bool> {
        match self.repo.tip(&teammate.branch())? {
            Some(tip) => self.merger.holds(tip, commit),
            None => Ok(false),
        }
    }

    /// Tells whether the teammate's work has ever landed up to exactly this commit.
    pub fn has_landed_at(&self, teammate: &Teammate, tip: Oid) -> bool {
        self.landings_of(teammate).any(|landing| landing.tip == tip)
    }

    /// Lists the moves that `git reset` has made of the teammate's branch, oldest first.
    pub fn resets_of(&self, teammate: &Teammate) -> Result<Vec<[Oid; 2]>> {
        Ok(self.lines.of_teammate(teammate)?.resets.clone())
    }

    /// Pairs each commit that a rebase of the teammate's branch has made with the one that it was made from.
    pub fn rebased_commits(&self, teammate: &Teammate) -> Result<Vec<Link>> {
        let repo = self.repo;
        let mut pairs = Vec::new();
        for rewrite in &self.lines.of_teammate(teammate)?.replacements {
            let mut originals = HashMap::new();
            for commit in repo.commits_only_in(rewrite.held, &[rewrite.holder])? {
                originals.insert(repo.signature(commit)?, commit);
            }
            for holder in repo.commits_only_in(rewrite.holder, &[rewrite.held])? {
                if self.has_made(teammate, holder)
                    && let Some(&held) = originals.get(&repo.signature(holder)?)
                {
                    pairs.push(Link { holder, held });
                }
            }
        }
        Ok(pairs)
    }

    /// Tells whether a merge commit was made with git in the teammate's worktree, and not by teamtree.
    pub fn has_merged_by_hand(&self, teammate: &Teammate, merge: Oid) -> Result<bool> {
        Ok(self.has_made(teammate, merge)
            || self.lines.of_teammate(teammate)?.merges.contains(&merge))
    }

    /// Lists what teamtree has landed since the teammate was made, whoever's work it was.
    fn landings_since(&self, teammate: &Teammate) -> impl Iterator<Item = &'a Landing> {
        let ledger = self.state.ledger.iter();
        ledger.filter(|landing| landing.is_by_teamtree() && landing.time >= teammate.created)
    }

    fn landings_of(&self, teammate: &Teammate) -> impl Iterator<Item = &'a Landing> {
        self.landings_since(teammate)
            .filter(|landing| landing.is_of(teammate))
    }
}

impl Merger<'_> {
    /// Takes a link into account from now on, unless it would make a commit its own ancestor.
    fn link(&mut self, Link { holder, held }: Link) -> Result<()> {
        if !self.holds(held, holder)? {
            tracing::debug!("link: {holder} holds {held}");
            self.grafts.add_parent(holder, held);
        }
        Ok(())
    }
}

/// Tells whether `other` is another teammate whose work lands where this one's does.
pub fn writes_beside(other: &Teammate, teammate: &Teammate) -> bool {
    other.id != teammate.id && other.rights.mode == Mode::Write && other.target == teammate.target
}
