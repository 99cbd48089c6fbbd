//! Finds the files that a teammate has changed, by merging its branch into its context.
//!
//! `work` explains the context. If a copy or a dropped commit leaves the result in doubt, that is
//! noted here too.

use std::collections::BTreeSet;

use super::doubt::Readings;
use super::{History, Work};
use crate::error::Result;
use crate::git::Oid;
use crate::store::Teammate;

impl Work {
    /// Works out what the branch at `tip` holds, and which files the teammate has changed.
    pub fn of<'a>(history: &History<'a>, mate: &'a Teammate, tip: Oid) -> Result<Work> {
        let mut work = Work::without_paths(history, mate, tip)?;
        if tip == mate.base {
            return Ok(work);
        }
        work.find_paths(history, mate)?;

        // A pull request may have been merged, and fetched but not pulled.
        let Some(upstream) = work.upstream.clone().filter(|it| it.is_same_branch) else {
            return Ok(work);
        };
        if work.unlanded.is_empty() || work.doubt().is_some() {
            return Ok(work);
        }
        let mut there = Work::against(history, mate, tip, upstream.tip, None)?;
        there.find_paths(history, mate)?;
        if let Some(doubt) = there.doubt() {
            if !doubt.is_about_dropped {
                work.doubt_on_upstream = Some(doubt.clone());
            }
        } else if there.paths.is_empty() && (!work.paths.is_empty() || !work.pulled.is_empty()) {
            work.paths.clear();
            work.is_on_upstream = true;
            work.comparison.landed_in = there.comparison.landed_in.or(Some(upstream.tip));
        }
        Ok(work)
    }

    fn find_paths(&mut self, history: &History, mate: &Teammate) -> Result<()> {
        self.comparison = Readings {
            history,
            mate,
            work: self,
        }
        .compare()?;
        if self.unlanded.is_empty() || self.comparison.landed_in.is_some() {
            return Ok(());
        }
        let mut paths =
            BTreeSet::from_iter(history.merger.added(self.context, self.tip, &mate.lead)?);

        // Where two teammates have merged each other, the context holds this one's commits too.
        let mut lent = BTreeSet::new();
        for &commit in &self.unlanded {
            if self.context != self.target
                && history.has_made(mate, commit)
                && history.repo.parents(commit)?.len() == 1
                && history.repo.contains(self.context, commit)?
            {
                lent.extend(history.repo.touched_by(commit)?.iter().cloned());
            }
        }
        if !lent.is_empty() {
            let public = history
                .merger
                .join_all(&self.public_tips(), &mate.lead)?
                .unwrap_or(self.target);
            let added = history.merger.added(public, self.tip, &mate.lead)?;
            paths.retain(|path| !lent.contains(path));
            paths.extend(added.into_iter().filter(|path| lent.contains(path)));
        }
        self.paths = paths.into_iter().collect();
        Ok(())
    }
}
