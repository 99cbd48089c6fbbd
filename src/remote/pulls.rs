//! Reads the refs in which a forge keeps the last commit of each pull request.
//!
//! If `refs/pull/12/head` is at the tip of api's remote branch, then api's pull request is number 12.
//! The ref stays when the branch is deleted, so it also shows what a reviewer added just before the
//! merge.

use std::path::Path;

use crate::error::Result;
use crate::git::{Oid, RemoteBranch};
use crate::integrate::History;
use crate::store::{Offer, OfferState, Pull, Teammate};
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
    heads: Vec<(Pull, Oid)>,
}

/// Records the numbers of the pull requests that `on-push` has just opened.
pub fn find_numbers(
    repository: &Repository,
    target: &RemoteBranch,
    mates: &[&Teammate],
) -> Result<()> {
    let state = repository.store.read()?;
    let mut history = History::of_offers(repository, &state, mates)?;
    look_up(
        repository,
        &mut history,
        &repository.lead_of(mates[0])?.top,
        target,
        mates,
    )?;
    history.save(repository)
}

/// Adds what the forge's refs tell to the offers of these teammates.
pub(super) fn look_up(
    repository: &Repository,
    history: &mut History,
    lead: &Path,
    target: &RemoteBranch,
    mates: &[&Teammate],
) -> Result<()> {
    let mut waiting = Vec::new();
    for &mate in mates {
        let offers = history.offers_of(mate).iter();
        let unmerged = offers
            .filter(|offer| offer.state != OfferState::Merged)
            .cloned();
        waiting.extend(
            unmerged
                .chain(history.possible_offer(mate, target)?)
                .map(|offer| (mate, offer)),
        );
    }
    if waiting.is_empty() {
        return Ok(());
    }
    let pulls = Pulls::list(repository, lead, &target.remote)?;
    for (mate, mut offer) in waiting {
        let is_known = history.offers_of(mate).contains(&offer);
        if let Some((pull, head)) = pulls.find(history, mate, &offer)? {
            pulls.fetch(&[(pull.clone(), head)])?;
            history.note_head(mate, &mut offer, head)?;
            note_pull(&mut offer, pull, head);
        } else if offer.is_open() {
            offer.confirmed = Some(offer.seen);
        }
        if is_known || offer.state == OfferState::Merged {
            history.put_offer(mate, offer);
            history.follow_offers(mate)?;
        }
    }
    Ok(())
}

/// Records a pull request, unless its ref has stayed behind the branch. A forge moves the ref only while
/// the pull request is open, so the later work needs a new one.
fn note_pull(offer: &mut Offer, pull: Pull, head: Oid) {
    let has_ended = offer.is_open() && head != offer.tip() && offer.tips().contains(&head);
    if !has_ended {
        offer.pull = Some(pull);
        offer.is_announced = true;
    } else if offer.pull.take().is_some() {
        offer.is_announced = false;
    }
}

impl<'a> Pulls<'a> {
    fn list(repository: &'a Repository, lead: &'a Path, remote: &'a str) -> Result<Pulls<'a>> {
        let refs = repository.git()?.remote_refs(lead, remote, &PATTERNS)?;
        let with_number = |(reference, head): (String, Oid)| {
            let number = reference.split('/').nth(2)?.parse().ok()?;
            Some((Pull { number, reference }, head))
        };
        let mut heads: Vec<(Pull, Oid)> = refs.into_iter().filter_map(with_number).collect();
        heads.sort_by_key(|(pull, _)| std::cmp::Reverse(pull.number));
        Ok(Pulls {
            repository,
            lead,
            remote,
            heads,
        })
    }

    /// Fetches those of the commits that are missing.
    fn fetch(&self, heads: &[(Pull, Oid)]) -> Result<()> {
        let repo = self.repository.git()?;
        let present = repo.existing(heads.iter().map(|(_, head)| *head))?;
        let missing = heads.iter().filter(|(_, head)| !present.contains(head));
        let refs: Vec<String> = missing.map(|(pull, _)| pull.reference.clone()).collect();
        if refs.is_empty() {
            return Ok(());
        }
        repo.fetch(self.lead, self.remote, &refs)
    }

    fn find(
        &self,
        history: &History,
        mate: &Teammate,
        offer: &Offer,
    ) -> Result<Option<(Pull, Oid)>> {
        if let Some(known) = &offer.pull {
            return Ok(self.heads.iter().find(|(pull, _)| pull == known).cloned());
        }
        // The same commit may have been offered before, in a pull request that is closed now.
        let earlier = history
            .offers_of(mate)
            .iter()
            .filter_map(|it| it.pull.as_ref());
        let oldest = earlier.map(|pull| pull.number + 1).max().unwrap_or(0);
        let heads = &self.heads[..self
            .heads
            .partition_point(|(pull, _)| pull.number >= oldest)];
        let tips = offer.tips();
        match heads.iter().find(|(_, head)| tips.contains(head)) {
            None if !offer.is_open() => self.search(history, mate, offer, heads),
            found => Ok(found.cloned()),
        }
    }

    /// Searches for the merged pull request of an offer whose branch is gone.
    ///
    /// A large project has many thousands. A pull request may be opened with old commits, so the
    /// search ends only after two batches in a row that have no commit as new as the offer's.
    fn search(
        &self,
        history: &History,
        mate: &Teammate,
        offer: &Offer,
        heads: &[(Pull, Oid)],
    ) -> Result<Option<(Pull, Oid)>> {
        let repo = history.repo;
        let began = repo.time_of(offer.seen)?;
        let mut found = None;
        let mut old_batches = 0;
        for batch in heads.chunks(BATCH) {
            self.fetch(batch)?;
            old_batches += 1;
            for (pull, head) in batch {
                if repo.has_commit(*head)? && repo.time_of(*head)? >= began {
                    old_batches = 0;
                    // A later pull request may have been built on this one, so the oldest counts.
                    if history.is_merged_as(mate, offer, *head)? {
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
