//! A teammate's own changes: what its tree adds to the target and to those that it is after.

use super::Merger;
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::ownership::Mode;
use crate::paths::RepoPath;
use crate::store::{State, Teammate};

#[derive(Clone, Debug)]
pub struct Work {
    /// The target's tip; the base where there is none.
    pub target: Oid,
    /// The tip of the target's upstream, if that has commits which the target lacks.
    pub upstream: Option<Oid>,
    /// The target with the commits of the `after` teammates.
    pub context: Oid,
    /// Empty when it has changed nothing, or all of it has landed.
    pub paths: Vec<RepoPath>,
}

impl Work {
    pub fn none(mate: &Teammate) -> Work {
        Work {
            target: mate.base,
            upstream: None,
            context: mate.base,
            paths: Vec::new(),
        }
    }

    pub fn of(merger: &Merger, state: &State, mate: &Teammate, tip: Oid) -> Result<Work> {
        let repo = merger.repo;
        let target = mate
            .target
            .as_ref()
            .map(|target| repo.tip(target))
            .transpose()?
            .flatten()
            .unwrap_or(mate.base);
        let upstream = mate
            .target
            .as_ref()
            .and_then(|target| repo.upstream_tip(target));
        let upstream =
            upstream.filter(|upstream| !repo.contains(target, *upstream).unwrap_or(true));
        let mut work = Work {
            target,
            upstream,
            context: target,
            paths: Vec::new(),
        };
        for (_, first) in Work::sources(repo, state, mate)? {
            // Work that is on the upstream counts as landed, so no merge here will bring it.
            if !repo.contains(work.context, first)?
                && (!work.upstream_has(merger, mate, first)
                    || merger.added(work.context, first, &mate.lead)?.is_empty())
            {
                work.context = merger.join(work.context, first, &mate.lead)?.0;
            }
        }
        if tip != mate.base {
            work.paths = merger.added(work.context, tip, &mate.lead)?;
        }
        if !work.paths.is_empty() && work.upstream_has(merger, mate, tip) {
            work.paths.clear();
        }
        Ok(work)
    }

    /// Whether the commit would add nothing to an upstream that is ahead of the target.
    pub fn upstream_has(&self, merger: &Merger, mate: &Teammate, commit: Oid) -> bool {
        self.upstream.is_some_and(|upstream| {
            merger
                .added(upstream, commit, &mate.lead)
                .is_ok_and(|new| new.is_empty())
        })
    }

    /// The teammates whose commits this one may build on, in order, with their tips.
    pub fn sources<'a>(
        repo: &Repo,
        state: &'a State,
        mate: &'a Teammate,
    ) -> Result<Vec<(&'a Teammate, Oid)>> {
        let mut sources = Vec::new();
        for first in state
            .before(mate)?
            .into_iter()
            .filter(|first| first.rights.mode == Mode::Write && first.target == mate.target)
        {
            sources.extend(
                repo.tip(&first.branch())?
                    .filter(|tip| *tip != first.base)
                    .map(|tip| (first, tip)),
            );
        }
        Ok(sources)
    }

    /// A commit whose version of any file adds nothing: the one to go back to.
    pub fn baseline(&self, merger: &Merger, tip: Oid) -> Result<Oid> {
        Ok(
            match merger
                .repo
                .merge_bases(merger.with_pins(self.context, tip)?, tip)?[..]
            {
                [only] => only,
                _ => self.context,
            },
        )
    }
}
