//! Tells `status`, `push` and `cleanup` whether a teammate's commits are unpushed, pushed or
//! merged.

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::integrate::{Assessment, History, Work};
use crate::problem::Shipping;
use crate::store::{OfferState, Teammate};

/// How far a teammate's commits have come on their way to a remote target.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Shipment {
    Unpushed,
    Pushed,
    Merged,
    /// They were pushed, and the pull request was closed without a merge.
    Closed,
}

impl History<'_> {
    /// Tells how far a teammate's commits have come. There is no answer for a local target, or
    /// before the first commit.
    pub(in crate::integrate) fn shipment(
        &self,
        mate: &Teammate,
        work: &Work,
    ) -> Result<Option<Shipment>> {
        let offers = self.offers_of(mate);
        if !mate.ships_by_push() || work.tip == mate.base {
            return Ok(None);
        }
        if !work.is_to_land() {
            let had_work = !offers.is_empty() || work.tip != work.target;
            return Ok(had_work.then_some(Shipment::Merged));
        }
        let mut shipment = Shipment::Unpushed;
        for offer in offers.iter().filter(|offer| offer.own_tip() == work.tip) {
            match offer.state {
                OfferState::Open => return Ok(Some(Shipment::Pushed)),
                OfferState::Closed => shipment = Shipment::Closed,
                OfferState::Merged => {}
            }
        }
        Ok(Some(shipment))
    }

    /// Tells whether the teammate has no commit of its own beyond a pull request that was closed.
    pub fn is_rejected(&self, assessment: &Assessment) -> Result<bool> {
        let last = self.offers_of(assessment.mate()).last();
        let (Some(offer), Ok(work)) = (last, &assessment.work) else {
            return Ok(false);
        };
        let is_closed = offer.is_closed_on_forge() && !offer.is_given_up
            || offer.is_in_doubt() && self.repo.tip(&offer.place.tracking())?.is_none();
        let pushed = [offer.own_tip(), work.context.commit];
        Ok(is_closed
            && work.is_to_land()
            && work.doubt().is_none()
            && assessment.status.known_changes().is_empty()
            && self.repo.contains(work.tip, offer.own_tip())?
            && self.signatures(&[work.tip], &pushed)?.is_empty())
    }

    /// Tells that the teammate has nothing left to land while a remote branch still offers work of
    /// its own, if that is so.
    pub(in crate::integrate) fn retraction(
        &self,
        mate: &Teammate,
        work: &Work,
    ) -> Result<Option<Error>> {
        if !mate.ships_by_push() || work.is_to_land() {
            return Ok(None);
        }
        for offer in self.offers_of(mate).iter().filter(|offer| offer.is_open()) {
            let own = offer.own_tip();
            if self.repo.has_commit(own)?
                && self.of_others(mate, &[own], &[])?.len()
                    < self.signatures(&[own], &[work.target])?.len()
                && Work::of(self, mate, own)?.is_to_land()
                && Work::of(self, mate, offer.tip())?.is_to_land()
            {
                let problem = Shipping::StillOffered {
                    name: &mate.name,
                    place: &offer.place,
                    joint: offer
                        .joint
                        .as_ref()
                        .filter(|it| it.parts.len() > 1)
                        .map(|it| &it.asked),
                };
                return Ok(Some(problem.into()));
            }
        }
        Ok(None)
    }
}
