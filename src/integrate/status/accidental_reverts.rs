//! Finds the work of others that a teammate has undone by mistake, in files that it may write.
//!
//! ```text
//! main      A---L        web has squashed with `git reset --soft main`. So S has the files of W,
//!            \   \       and undoes all of L: in api's files, and in the shared ones too.
//! web         W   S
//! ```
//!
//! The ownership of files shows only a part of that. The rest comes back by making the change from
//! A to L again. A teammate may well change a line that another has landed, so this needs proof.

use std::collections::BTreeMap;

use super::{RepoStatus, TeammateStatus};
use crate::error::Result;
use crate::git::ToRegenerate;
use crate::git::{Oid, has_some_of, shares_a_change};
use crate::paths::RepoPath;

/// A change of others that a teammate has undone.
pub struct Undone {
    change: [Oid; 2],
    /// The files that a reset has left at their old versions. Nobody chose to undo those.
    pub stale: Vec<RepoPath>,
}

/// A teammate's files, with the changes that it had undone made again.
pub struct Mended {
    /// A throwaway commit.
    pub commit: Oid,
    /// The files that `[regenerate]` is still to make again.
    pub to_regenerate: ToRegenerate,
}

impl RepoStatus<'_> {
    /// Finds the resets that took commits into the branch, and left their changes out of its files.
    ///
    /// `now` is the branch's tip, or a snapshot on top of it.
    pub fn undone_by_resets(
        &self,
        teammate_status: &TeammateStatus,
        now: Oid,
    ) -> Result<Vec<Undone>> {
        let (repo, merger) = (self.history.repo, &self.history.merger);
        let teammate = teammate_status.teammate();
        let work = teammate_status.work()?;
        let mut found = Vec::new();
        for [from, to] in self.history.resets_of(teammate)? {
            if !repo.contains(work.tip, to)? || merger.bases(from, to)?.is_empty() {
                continue;
            }
            let change = [merger.base(from, to, &teammate.lead)?, to];
            let later = merger.between(&[now], &[to, work.context.commit])?;
            let mut stale = Vec::new();
            for path in repo.changed_paths(change[0], to)? {
                let versions = repo.commits_touching(&later, |touched| *touched == path)?;
                let mut is_stale = false;
                if teammate_status.unlanded.contains(&path) {
                    let first_version = match versions.first() {
                        Some(&first) => Some(repo.file_entry(first, &path)?),
                        None => None,
                    };
                    is_stale = first_version == Some(repo.file_entry(from, &path)?);
                }
                for &version in &versions {
                    is_stale = is_stale && !shares_a_change(repo, change, [from, version], &path)?;
                }
                if is_stale {
                    stale.push(path);
                }
            }
            // A teammate may reset onto its own commits as it likes.
            if !stale.is_empty() && merger.holds(work.context.commit, to)? {
                found.push(Undone { change, stale });
            }
        }
        Ok(found)
    }

    /// Finds the commits of others that touch a `forbidden` file, and of which nothing is left.
    pub fn reverted(
        &self,
        teammate_status: &TeammateStatus,
        now: Oid,
        forbidden: &[RepoPath],
    ) -> Result<Vec<Undone>> {
        let repo = self.history.repo;
        let teammate = teammate_status.teammate();
        let baseline = teammate_status.work()?.baseline(&self.history, teammate)?;
        let line = repo.first_parents_only_in(baseline, teammate.base)?;
        let mut found = Vec::new();
        for commit in repo.commits_touching(&line, |path| forbidden.contains(path))? {
            let change = [repo.parents(commit)?[0], commit];
            if !has_some_of(repo, change, [change[0], now])? {
                let stale = Vec::new();
                found.push(Undone { change, stale });
            }
        }
        Ok(found)
    }

    /// Makes the undone changes again in a commit of the teammate's.
    ///
    /// Where one conflicts with the teammate's lines, a stale file goes back whole, and any other
    /// stays as it is.
    pub fn mend(
        &self,
        teammate_status: &TeammateStatus,
        start: Oid,
        undone: &[Undone],
    ) -> Result<Mended> {
        let repo = self.history.repo;
        let lead = &teammate_status.teammate().lead;
        let mut mended = Mended {
            commit: start,
            to_regenerate: ToRegenerate::default(),
        };
        for Undone {
            change: [old, new],
            stale,
        } in undone
        {
            let merged = self
                .history
                .merger
                .merge_from(*old, *new, mended.commit, lead)?;
            let mut versions = BTreeMap::new();
            for path in merged.conflicts {
                let side = if stale.contains(&path) {
                    *new
                } else {
                    mended.commit
                };
                let version = repo.file_entry(side, &path)?;
                versions.insert(path, version);
            }
            mended.commit = repo.throwaway(repo.with_entries(merged.tree, &versions)?, &[start])?;
            mended.to_regenerate.add(&merged.to_regenerate);
        }
        Ok(mended)
    }
}
