//! Tells what has become of the work that was pushed for review, as far as the last fetch shows.
//!
//! The state has each [`Offer`] as it was last recorded. Since then anyone may have used plain git,
//! so every command first brings the records up to date in memory. None of this uses the network.
//!
//! | File | Question |
//! |---|---|
//! | `follow` | Which remote branches offer the work, where have they been, and what has the teammate seen? |
//! | `merged` | Which commit of the target holds an offer? |
//! | `others` | Which commits there are other people's? |
//! | `review` | What does the teammate lack, and how does that come in? |
//! | `own_files` | The same, for a branch that has the work of several teammates |
//! | `shipment` | Is its work unpushed, pushed or merged? |

mod follow;
mod merged;
mod others;
mod own_files;
mod review;
mod shipment;

pub use self::review::Review;
pub use self::shipment::Shipment;
use super::{History, record};
use crate::error::Result;
use crate::store::{Offer, OfferState, Teammate};
use crate::team::Repository;

impl History<'_> {
    /// Lists a teammate's offers as they are now, oldest first.
    pub fn offers_of(&self, mate: &Teammate) -> &[Offer] {
        self.offers.get(&mate.id).map_or(&[], Vec::as_slice)
    }

    pub fn put_offer(&mut self, mate: &Teammate, offer: Offer) {
        offer.put_into(self.offers.entry(mate.id).or_default());
    }

    /// Finds the open offer to which a push of this teammate alone goes.
    pub fn own_offer(&self, mate: &Teammate) -> Result<Option<&Offer>> {
        let upstream = self.repo.upstream_place(&mate.branch())?;
        let offers = self.offers_of(mate).iter();
        let open = offers.filter(|offer| offer.is_open() && offer.joint.is_none());
        Ok(open.min_by_key(|offer| Some(&offer.place) != upstream.as_ref()))
    }

    /// Finds the open offer that has the teammate's work: its own, or else the last one of `--together`.
    pub fn open_offer(&self, mate: &Teammate) -> Result<Option<&Offer>> {
        let joint = self.offers_of(mate).iter().rfind(|offer| offer.is_open());
        Ok(self.own_offer(mate)?.or(joint))
    }

    /// Records the links that were observed and the offers as they are now, since their proof may
    /// go. What was shared with a teammate for a merged offer ends here.
    pub fn save(&self, repository: &Repository) -> Result<()> {
        record(repository, &self.observed)?;
        let has_changed = |old: &&Teammate| {
            self.offers
                .get(&old.id)
                .is_some_and(|new| *new != old.offers)
        };
        for old in self.state.teammates().filter(has_changed) {
            repository.store.update(|state| {
                // If another command has been quicker, its record is the newer one.
                let is_as_read = |it: &&mut Teammate| it.id == old.id && it.offers == old.offers;
                if let Some(mate) = state.teammates.iter_mut().find(is_as_read) {
                    mate.offers = self.offers_of(old).to_vec();
                    end_what_is_done(mate);
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

fn end_what_is_done(mate: &mut Teammate) {
    for offer in &mut mate.offers {
        let has_got_through =
            |push: &mut Offer| push.place == offer.place && offer.tips().contains(&push.seen);
        mate.pushing.take_if(has_got_through);
        if offer.state == OfferState::Merged {
            let ended = std::mem::take(&mut offer.shares);
            mate.rights.shares.retain(|share| !ended.contains(share));
        }
    }
}
