//! Reads the refs in which a forge keeps the last commit of each pull request, where it cannot be asked.
//!
//! If `refs/pull/12/head` is at the tip of api's remote branch, then api's pull request is number 12.
//! The ref stays when the branch is deleted, so it also shows what a reviewer added just before the
//! merge.

use std::path::Path;

use crate::error::Result;
use crate::git::{Oid, RemoteBranch};
use crate::integrate::History;
use crate::store::{PullRequest, PullRequestRef, PullRequestState, Teammate};
use crate::team::Repository;

const PATTERNS: [&str; 2] = ["refs/pull/*/head", "refs/merge-requests/*/head"];
/// A search fetches this many pull requests at a time.
const BATCH: usize = 50;

/// The pull requests of one remote.
struct Pulls<'a> {
    repository: &'a Repository,
    lead: &'a Path,
    remote: &'a str,
    /// Each with its last commit, the newest first.
    heads: Vec<(PullRequestRef, Oid)>,
}

/// A pull request that is not known to be merged.
pub(super) struct Waiting<'a> {
    pub teammate: &'a Teammate,
    pub pull_request: PullRequest,
    /// The same commit may have been offered before, in a pull request that is closed now.
    pub first_possible_number: u64,
    /// Whether the teammate has a record of it. One that is only a guess is kept if it was merged.
    pub is_recorded: bool,
}

impl<'a> Waiting<'a> {
    pub fn all_of(
        history: &History,
        teammate: &'a Teammate,
        target: &RemoteBranch,
    ) -> Result<Vec<Waiting<'a>>> {
        let recorded = history.pull_requests_of(teammate);
        let pulls = recorded
            .iter()
            .filter_map(|pull_request| pull_request.pull.as_ref());
        let first_possible_number = pulls.map(|pull| pull.number + 1).max().unwrap_or(0);
        let possible = history.possible_pull_request(teammate, target)?;
        let mut all = Vec::new();
        for pull_request in recorded.iter().chain(&possible) {
            if pull_request.state != PullRequestState::Merged {
                all.push(Waiting {
                    teammate,
                    pull_request: pull_request.clone(),
                    first_possible_number,
                    is_recorded: recorded.contains(pull_request),
                });
            }
        }
        Ok(all)
    }
}

/// Adds what the forge's refs tell to the records.
pub(super) fn read(
    repository: &Repository,
    history: &mut History,
    target: &RemoteBranch,
    waiting: &mut [Waiting],
) -> Result<()> {
    let lead = repository.lead_of(waiting[0].teammate)?.top;
    let pulls = Pulls::list(repository, &lead, &target.remote)?;
    for one in waiting {
        let found = pulls.find(history, one)?;
        let pull_request = &mut one.pull_request;
        let Some((pull, head)) = found else {
            if pull_request.is_open() {
                pull_request.confirmed = Some(pull_request.last_synced_tip);
            }
            continue;
        };
        pulls.fetch(&[(pull.clone(), head)])?;
        history.note_head(one.teammate, pull_request, head)?;
        // A forge moves the ref only while the pull request is open, so later work needs a new one.
        if !pull_request.has_outrun(head) {
            pull_request.pull = Some(pull);
            pull_request.is_announced = true;
        } else if pull_request.pull.is_some() {
            pull_request.forget_pull();
        }
    }
    Ok(())
}

impl<'a> Pulls<'a> {
    fn list(repository: &'a Repository, lead: &'a Path, remote: &'a str) -> Result<Pulls<'a>> {
        let refs = repository.git()?.remote_refs(lead, remote, &PATTERNS)?;
        let with_number = |(reference, head): (String, Oid)| {
            let number = reference.split('/').nth(2)?.parse().ok()?;
            Some((PullRequestRef { number, reference }, head))
        };
        let mut heads: Vec<(PullRequestRef, Oid)> =
            refs.into_iter().filter_map(with_number).collect();
        heads.sort_by_key(|(pull, _)| std::cmp::Reverse(pull.number));
        Ok(Pulls {
            repository,
            lead,
            remote,
            heads,
        })
    }

    /// Fetches those of the commits that are missing.
    fn fetch(&self, heads: &[(PullRequestRef, Oid)]) -> Result<()> {
        let repo = self.repository.git()?;
        let present = repo.existing(heads.iter().map(|(_, head)| *head))?;
        let missing = heads.iter().filter(|(_, head)| !present.contains(head));
        let refs: Vec<String> = missing.map(|(pull, _)| pull.reference.clone()).collect();
        if refs.is_empty() {
            return Ok(());
        }
        repo.fetch(self.lead, self.remote, &refs)
    }

    fn find(&self, history: &History, one: &Waiting) -> Result<Option<(PullRequestRef, Oid)>> {
        let Waiting {
            teammate,
            pull_request,
            ..
        } = one;
        if let Some(known) = &pull_request.pull {
            return Ok(self.heads.iter().find(|(pull, _)| pull == known).cloned());
        }
        let is_possible =
            |(pull, _): &(PullRequestRef, Oid)| pull.number >= one.first_possible_number;
        let heads = &self.heads[..self.heads.partition_point(is_possible)];
        let tips = pull_request.tips();
        match heads.iter().find(|(_, head)| tips.contains(head)) {
            None if !pull_request.is_open() => self.search(history, teammate, pull_request, heads),
            found => Ok(found.cloned()),
        }
    }

    /// Searches for the merged pull request of a branch that is gone.
    ///
    /// A large project has many thousands. A pull request may be opened with old commits, so the
    /// search ends only after two batches in a row that have no commit as new as the branch's.
    fn search(
        &self,
        history: &History,
        teammate: &Teammate,
        pull_request: &PullRequest,
        heads: &[(PullRequestRef, Oid)],
    ) -> Result<Option<(PullRequestRef, Oid)>> {
        let repo = history.repo;
        let began = repo.time_of(pull_request.last_synced_tip)?;
        let mut found = None;
        let mut old_batches = 0;
        for batch in heads.chunks(BATCH) {
            self.fetch(batch)?;
            old_batches += 1;
            for (pull, head) in batch {
                if repo.has_commit(*head)? && repo.time_of(*head)? >= began {
                    old_batches = 0;
                    // A later pull request may have been built on this one, so the oldest counts.
                    if history.is_merged_as(teammate, pull_request, *head)? {
                        found = Some((pull.clone(), *head));
                    }
                }
            }
            if old_batches == 2 {
                break;
            }
        }
        Ok(found)
    }
}
