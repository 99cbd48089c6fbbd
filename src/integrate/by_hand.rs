//! Recognising a squash or cherry-pick that someone made without teamtree, as a pull request does.
//!
//! Only exact versions of files are compared, so it misses a squash that git had to merge line by line.

use std::cmp::Reverse;
use std::collections::hash_map::{Entry, HashMap};

use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::names::Id;
use crate::paths::RepoPath;
use crate::store::{State, Teammate};

/// How many of the newest commits are looked at, on the teammate's branch and on the target.
const OWN_COMMITS: usize = 200;
const TARGET_COMMITS: usize = 2_000;

/// `commit` brought the target all the changes of `tip`, and does not descend from it.
pub struct Squash {
    /// The teammate on whose branch it was found.
    pub mate: Id,
    pub commit: Oid,
    pub tip: Oid,
}

/// Of every teammate, on its target and on the target's upstream.
pub fn squashes(repo: &Repo, state: &State) -> Vec<Squash> {
    let mut search = Search {
        repo,
        touched: HashMap::new(),
    };
    // A history that cannot be read fails the merge itself, with the cause.
    state
        .teammates()
        .flat_map(|mate| search.for_teammate(mate).unwrap_or_default())
        .collect()
}

/// A commit of the teammate's, with the files that it has changed since an earlier one.
#[derive(Clone)]
struct Stage {
    since: Oid,
    tip: Oid,
    changed: Vec<RepoPath>,
}

struct Search<'a> {
    repo: &'a Repo,
    /// What each commit of a target changes.
    touched: HashMap<Oid, Vec<RepoPath>>,
}

impl Search<'_> {
    fn for_teammate(&mut self, mate: &Teammate) -> Result<Vec<Squash>> {
        let tip = self
            .repo
            .tip(&mate.branch())?
            .filter(|tip| *tip != mate.base);
        let Some((target, tip)) = mate.target.as_ref().zip(tip) else {
            return Ok(Vec::new());
        };
        let (local, mut squashes) = (self.repo.tip(target)?, Vec::new());
        let upstream = self
            .repo
            .upstream_tip(target)
            .filter(|upstream| Some(*upstream) != local);
        for onto in local.into_iter().chain(upstream) {
            let landed = self.on(onto, tip)?.into_iter();
            squashes.extend(landed.map(|(commit, stage)| Squash {
                mate: mate.id,
                commit,
                tip: stage.tip,
            }));
        }
        Ok(squashes)
    }

    /// The commits of the target that landed a stage, with that stage.
    fn on(&mut self, target: Oid, tip: Oid) -> Result<Vec<(Oid, Stage)>> {
        let repo = self.repo;
        let mut stages = match repo.merge_bases(target, tip)?[..] {
            [base] if base != target && base != tip => self.stages(base, tip)?,
            _ => return Ok(Vec::new()),
        };
        let mut landed: Vec<(Oid, Stage)> = Vec::new();
        for commit in newest(repo.commits_only_in(target, &[tip])?, TARGET_COMMITS) {
            if let Some(stage) = self.landed_by(commit, &stages)? {
                stages = self.stages(stage.tip, tip)?;
                landed.push((commit, stage));
                continue;
            }
            // What was only tried on the target is still to land.
            while let Some((_, last)) = landed.last()
                && self.reverts(commit, last)?
            {
                stages = self.stages(last.since, tip)?;
                landed.pop();
            }
        }
        Ok(landed)
    }

    /// The fullest and then the oldest comes first: one that has since taken a change back matches too.
    fn stages(&self, since: Oid, tip: Oid) -> Result<Vec<Stage>> {
        let mut stages = Vec::new();
        for own in newest(self.repo.commits_only_in(tip, &[since])?, OWN_COMMITS) {
            if self.repo.contains(own, since)? {
                stages.push(Stage {
                    since,
                    tip: own,
                    changed: self.repo.changed_paths(since, own)?,
                });
            }
        }
        stages.sort_by_key(|stage| Reverse(stage.changed.len()));
        Ok(stages)
    }

    fn landed_by(&mut self, commit: Oid, stages: &[Stage]) -> Result<Option<Stage>> {
        let repo = self.repo;
        let touched = match self.touched.entry(commit) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(repo.touched_by(commit)?),
        };
        for stage in stages.iter().filter(|stage| meet(touched, &stage.changed)) {
            if !meet(&stage.changed, &repo.changed_paths(commit, stage.tip)?) {
                return Ok(Some(stage.clone()));
            }
        }
        Ok(None)
    }

    /// Whether every file of the stage could be merged anew after this commit, which changes them all.
    fn reverts(&self, commit: Oid, stage: &Stage) -> Result<bool> {
        let repo = self.repo;
        let covers = |paths: &[RepoPath]| {
            stage
                .changed
                .iter()
                .all(|path| paths.binary_search(path).is_ok())
        };
        if !self
            .touched
            .get(&commit)
            .is_some_and(|touched| covers(touched))
        {
            return Ok(false);
        }
        let merged = repo.merge(
            repo.throwaway(repo.tree_of(commit)?, &[stage.since])?,
            stage.tip,
            &repo.common,
        )?;
        Ok(merged.conflicts.is_empty() && covers(&repo.changed_paths(commit, merged.tree)?))
    }
}

fn newest(mut commits: Vec<Oid>, count: usize) -> Vec<Oid> {
    commits.split_off(commits.len().saturating_sub(count))
}

/// Whether two sorted lists have a path in common.
fn meet(some: &[RepoPath], others: &[RepoPath]) -> bool {
    some.iter().any(|path| others.binary_search(path).is_ok())
}
