//! Takes a landing back with a new commit, once the target has moved on, and has its work land again.
//!
//! ```text
//! main      A---M---L---R    M landed api's work, and L is the lead's own. R reverts M.
//!            \ /         \
//! api         P           P'     To git, P has landed for good. So api gets its work again as P'.
//! ```
//!
//! Either step changes nothing if it has been made already, so a crash between them does no harm.

use super::replay::replay;
use super::{History, Merger};
use crate::error::{Error, Kind, Result};
use crate::git::{Merged, Oid, WorkTree};
use crate::names::Name;
use crate::paths::DiskPath;
use crate::problem::{CheckoutProblem, UndoProblem};
use crate::safety::branch::{Moved, checkout_to_move, move_branch};
use crate::store::{Import, Landing, State, TargetMove, Teammate};
use crate::team::Repository;
use crate::text;

/// The revert of one move of a target.
pub struct Revert<'a> {
    repository: &'a Repository,
    pub landed: &'a TargetMove,
    /// What each teammate has landed in that move, in order.
    landings: Vec<&'a Landing>,
    lead: DiskPath,
    /// The target's tip now.
    tip: Oid,
    /// The target's files without the landed work.
    tree: Oid,
}

impl<'a> Revert<'a> {
    /// Works out the revert, and fails if a later commit has changed the same lines.
    pub fn plan(
        repository: &'a Repository,
        state: &'a State,
        landed: &'a TargetMove,
        tip: Oid,
    ) -> Result<Revert<'a>> {
        let repo = repository.git()?;
        let added = repo.commits_only_in(landed.to, &[landed.from])?;
        let mut revert = Revert {
            repository,
            landed,
            landings: Vec::new(),
            lead: repository.here.top.clone().into(),
            tip,
            tree: repo.tree_of(tip)?,
        };
        for landing in &state.ledger {
            if landing.is_by_teamtree() && added.contains(&landing.commit) {
                revert.landings.push(landing);
            }
        }
        for landing in revert.landings.clone().into_iter().rev() {
            let merged =
                revert.apply_change([landing.commit, landing.start(repo)?], revert.tree)?;
            if !merged.conflicts.is_empty() {
                let problem = UndoProblem::RevertConflicts {
                    target: &landed.branch,
                    paths: &merged.conflicts,
                };
                return Err(problem.into());
            }
            revert.tree = merged.tree;
        }
        checkout_to_move(
            repository,
            state,
            &landed.branch,
            [tip, revert.tree],
            &|_| false,
        )?;
        Ok(revert)
    }

    /// Commits the revert on the target.
    pub fn commit(&self) -> Result<Moved> {
        let repo = self.repository.git()?;
        if repo.tree_of(self.tip)? == self.tree {
            return Ok(Moved::Yes);
        }
        let names = self.landings.iter().flat_map(|landing| &landing.teammate);
        let message = format!(
            "Revert the work of {}\n\nThis reverts what landed in {}..{}.\n",
            text::join(names, ", "),
            self.landed.from.short(),
            self.landed.to.short()
        );
        let change = TargetMove {
            branch: self.landed.branch.clone(),
            from: self.tip,
            to: repo.commit(WorkTree(&self.lead), self.tree, &[self.tip], &message)?,
        };
        move_branch(self.repository, &change, |_| Ok(()))
    }

    /// Puts each teammate's reverted work on its branch again, on top of the target. It returns
    /// the conflicts, each of which has left one teammate's branch as it was.
    pub fn hand_back(&self) -> Result<Vec<Error>> {
        let state = self.repository.store.read()?;
        let mut owners: Vec<(&Landing, &Teammate)> = Vec::new();
        for &landing in &self.landings {
            if let Some(teammate) = state.teammates().find(|teammate| landing.is_of(teammate)) {
                owners.push((landing, teammate));
            }
        }
        let teammates: Vec<&Teammate> = owners.iter().map(|(_, teammate)| *teammate).collect();
        let history = History::gather(self.repository, &state, &teammates)?;
        let mut earlier: Vec<(&Landing, Oid)> = Vec::new();
        let mut conflicts = Vec::new();
        for (landing, teammate) in owners {
            match self.hand_back_to(&history, teammate, landing, &earlier) {
                Ok(remade_tip) => earlier.push((landing, remade_tip)),
                Err(error) if error.is(Kind::NotHandedBack) => conflicts.push(error),
                Err(error) => return Err(error),
            }
        }
        Ok(conflicts)
    }

    /// Puts one landing's work on its teammate's branch again, and returns the last new commit.
    /// `earlier` pairs each landing before this one with its last new commit.
    fn hand_back_to(
        &self,
        history: &History,
        teammate: &Teammate,
        landing: &Landing,
        earlier: &[(&Landing, Oid)],
    ) -> Result<Oid> {
        let merger = &history.merger;
        // Work that was built on another teammate's goes on top of that again.
        let target = history.target_of(teammate)?;
        let mut onto = target;
        for &(below, remade_tip) in earlier {
            if merger.holds(landing.tip, below.tip)? {
                onto = self.join(merger, teammate, [onto, remade_tip])?;
            }
        }
        let remade_tip = self.remake_commits(merger, teammate, landing, onto)?;
        self.move_teammate(merger, teammate, target, [onto, remade_tip])?;
        Ok(remade_tip)
    }

    fn remake_commits(
        &self,
        merger: &Merger,
        teammate: &Teammate,
        landing: &Landing,
        onto: Oid,
    ) -> Result<Oid> {
        let repo = merger.repo;
        let merged =
            self.apply_change([landing.start(repo)?, landing.commit], repo.tree_of(onto)?)?;
        let tree = self.tree_unless_in_conflict(&teammate.name, merged)?;
        match replay(merger, &teammate.path, &landing.commits(repo)?, onto, tree)? {
            Some(tip) => Ok(tip),
            None => repo.commit(
                teammate.work_tree(),
                tree,
                &[onto],
                &format!("Work of {}\n", teammate.name),
            ),
        }
    }

    /// Gives the teammate the commits from `onto` to `remade_tip`, and keeps what it has done
    /// since. They lie on `target`, whose history it imports as a `sync` would.
    fn move_teammate(
        &self,
        merger: &Merger,
        teammate: &Teammate,
        target: Oid,
        [onto, remade_tip]: [Oid; 2],
    ) -> Result<()> {
        let repo = merger.repo;
        let Some(tip) = repo.tip(&teammate.branch())? else {
            return Ok(());
        };
        if merger.holds(tip, onto)? && merger.adds_nothing(tip, remade_tip, &teammate.lead)? {
            return Ok(());
        }
        let change = TargetMove {
            branch: teammate.branch(),
            from: tip,
            to: self.join(merger, teammate, [tip, remade_tip])?,
        };
        let made = repo.commits_only_in(remade_tip, &[onto])?;
        let moved = move_branch(self.repository, &change, |state| {
            let recorded = state.by_id_mut(teammate.id)?;
            recorded.remade.extend(made);
            recorded.imports.push(Import { commit: target });
            Ok(())
        })?;
        if moved == Moved::Overtaken {
            let (name, during) = (&teammate.name, "the undo");
            return Err(CheckoutProblem::ChangedMeanwhile { name, during }.into());
        }
        Ok(())
    }

    fn join(&self, merger: &Merger, teammate: &Teammate, [ours, theirs]: [Oid; 2]) -> Result<Oid> {
        if merger.holds(theirs, ours)? {
            return Ok(theirs);
        }
        let merged = merger.merge(theirs, ours, &teammate.lead)?;
        let tree = self.tree_unless_in_conflict(&teammate.name, merged)?;
        let message = format!("Merge {} into {}\n", self.landed.branch, teammate.branch());
        merger
            .repo
            .commit(teammate.work_tree(), tree, &[ours, theirs], &message)
    }

    fn tree_unless_in_conflict(&self, name: &Name, merged: Merged) -> Result<Oid> {
        if merged.conflicts.is_empty() {
            return Ok(merged.tree);
        }
        let problem = UndoProblem::NotHandedBack {
            name,
            paths: &merged.conflicts,
            range: format!("{}..{}", self.landed.from.short(), self.landed.to.short()),
        };
        Err(problem.into())
    }

    /// Makes the change from one commit to another in a tree. Lock files are merged as text.
    fn apply_change(&self, [old, new]: [Oid; 2], tree: Oid) -> Result<Merged> {
        let repo = self.repository.git()?;
        let trees = [repo.tree_of(old)?, tree, repo.tree_of(new)?];
        repo.merge(trees, &self.lead)
    }
}
