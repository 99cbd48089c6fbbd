//! Finds the commits that copy a teammate's work exactly, as a squash or a cherry-pick does.
//!
//! ```text
//! main      A---L---S    Merging C into L gives exactly the files of S, so S is suspected to
//!            \           hold C. It is only suspected, since two people may make the same change.
//! teammate    B---C---D
//! ```

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexSet;

use super::{History, Link, Sides};
use crate::error::Result;
use crate::git::{Oid, has_all_of, has_some_of};
use crate::integrate::Merger;
use crate::paths::RepoPath;

/// The outcome of the search for copies.
pub struct Copies<'a> {
    pub links: Vec<Link>,
    /// This merges with those links, and with the known ones.
    pub merger: Merger<'a>,
    /// The target's other commits, of today or dropped, that touch the teammate's files.
    pub unexplained: Vec<Oid>,
}

impl<'a> History<'a> {
    pub(super) fn copies(&self, sides: Sides) -> Result<Copies<'a>> {
        let Sides { tip, target, .. } = sides;
        let repo = self.repo;
        let tips = [self.tips_taken_back(sides)?, vec![tip]].concat();
        let own = repo.commits_between(&tips, &[target])?;
        let mut own = self.merger.not_held(&own, &[target])?;
        let mut paths = BTreeSet::new();
        for &commit in &own {
            paths.extend(repo.touched_by(commit)?.iter().cloned());
        }
        let mut copies = Copies {
            links: Vec::new(),
            merger: self.merger.clone(),
            unexplained: Vec::new(),
        };
        if paths.is_empty() {
            return Ok(copies);
        }
        for holder in self.commits_by_hand(sides, &paths)? {
            let may_be_exact = repo
                .touched_by(holder)?
                .iter()
                .all(|path| paths.contains(path));
            let tips = if may_be_exact { &own[..] } else { &[] };
            match oldest_copied(&copies.merger, sides, holder, tips)? {
                Some(held) => {
                    copies.links.push(Link { holder, held });
                    copies.merger.link(Link { holder, held })?;
                    // A pick that was reverted and then squashed copies its commit twice.
                    own.retain(|commit| *commit != held);
                }
                None => copies.unexplained.push(holder),
            }
        }
        Ok(copies)
    }

    /// Lists the commits that someone has put on the target and that touch these paths, oldest
    /// first. One that was rebased is listed where it first appeared, since a link leads from there.
    fn commits_by_hand(&self, sides: Sides, paths: &BTreeSet<RepoPath>) -> Result<Vec<Oid>> {
        let repo = self.repo;
        let mut former = IndexSet::new();
        for &left in &self.lines.of_target(sides.teammate)?.left {
            former.extend(repo.commits_only_in(left, &[sides.target])?);
        }
        let former: Vec<Oid> = former.into_iter().collect();
        let dropped = self.merger.not_held(&former, &[sides.target])?;
        let today = repo.first_parents_only_in(sides.target, sides.tip)?;
        let mut commits =
            repo.commits_touching(&[&former[..], &today].concat(), |path| paths.contains(path))?;
        if commits.is_empty() {
            return Ok(commits);
        }

        let mut explained = HashSet::new();
        let mut originals = HashSet::new();
        for &commit in &commits {
            let is_rebased = !former.is_empty()
                && !dropped.contains(&commit)
                && !originals.insert(repo.authorship(commit)?);
            if is_rebased || former.contains(&commit) && repo.contains(sides.tip, commit)? {
                explained.insert(commit);
            }
        }
        for landing in self.landings_since(sides.teammate) {
            explained.extend(landing.commits(repo)?);
        }
        commits.retain(|commit| !explained.contains(commit));
        Ok(commits)
    }

    /// Returns the links that show all of the work to have landed by hand, or none.
    ///
    /// These are known, since the target had every change. But work that it has reverted since may
    /// only have been tried there.
    pub(in crate::integrate) fn proof_of_landing(&self, sides: Sides) -> Result<Vec<Link>> {
        let Sides {
            teammate,
            tip,
            target,
        } = sides;
        let Copies {
            mut links, merger, ..
        } = self.copies(sides)?;
        let Some(&Link { holder: last, .. }) = links.last() else {
            return Ok(links);
        };
        if !merger.holds(target, last)? || !merger.adds_nothing(last, tip, &teammate.lead)? {
            return Ok(Vec::new());
        }
        for &Link { holder, held } in &links {
            if !merger.holds(tip, held)? || self.was_reverted(holder, target)? {
                return Ok(Vec::new());
            }
        }
        if !merger.holds(last, tip)? {
            links.push(Link {
                holder: last,
                held: tip,
            });
        }
        Ok(links)
    }

    fn was_reverted(&self, copy: Oid, target: Oid) -> Result<bool> {
        let repo = self.repo;
        let before = repo.parents(copy)?[0];
        let paths = repo.touched_by(copy)?;
        // A copy that was rebased has no later commits of its own on the target.
        let later = if repo.contains(target, copy)? {
            repo.first_parents_only_in(target, copy)?
        } else {
            Vec::new()
        };
        let later = repo.commits_touching(&later, |path| paths.contains(path))?;
        for commit in later.into_iter().chain([target]) {
            if !has_some_of(repo, [before, copy], [before, commit])? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Finds the oldest of the teammate's `tips` of which `commit` is an exact copy.
fn oldest_copied(merger: &Merger, sides: Sides, commit: Oid, tips: &[Oid]) -> Result<Option<Oid>> {
    let repo = merger.repo;
    let before = repo.parents(commit)?[0];
    for &tip in tips {
        // Few commits have all of its lines, so this saves most merges.
        if tip == commit || !has_all_of(repo, [before, commit], tip)? {
            continue;
        }
        // A commit from before an earlier part of the work landed is no copy of a later part.
        if !merger
            .not_held(&merger.bases(sides.target, tip)?, &[commit])?
            .is_empty()
        {
            continue;
        }
        let Some(base) = merger.join_all(&merger.bases(before, tip)?, &sides.teammate.lead)? else {
            continue;
        };
        let merged = merger.merge_from(base, before, tip, &sides.teammate.lead)?;
        let mut differing = repo.changed_paths(merged.tree, commit)?;
        differing.retain(|path| !merged.to_regenerate.contains(path));
        if differing.is_empty() && merged.conflicts.is_empty() {
            return Ok(Some(tip));
        }
    }
    Ok(None)
}
