//! Tells `status`, `push` and `cleanup` whether a teammate's commits are unpushed, pushed or
//! merged.

use schemars::JsonSchema;
use serde::Serialize;

use crate::git::{Oid, Repo};
use crate::integrate::Assessment;
use crate::integrate::review::remote_tip;
use crate::store::Review;

/// How far a teammate's commits have come on their way to a remote target.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Shipment {
    Unpushed,
    Pushed,
    Merged,
}

/// Tells how far a teammate's commits have come. There is no answer for a local target, or before
/// the first commit.
pub fn shipment(repo: &Repo, assessment: &Assessment) -> Option<Shipment> {
    let mate = assessment.mate();
    let work = assessment.work().ok()?;
    if assessment.has_retracted {
        return Some(Shipment::Unpushed);
    }
    if !mate.ships_by_push() || work.tip == mate.base {
        return None;
    }
    if !work.is_to_land() {
        let had_work = mate.review.is_some() || work.tip != work.target;
        return had_work.then_some(Shipment::Merged);
    }
    let is_last_push = |review: &Review| review.pushed == work.tip;
    let has_the_work = |tip: Oid| repo.contains(tip, work.tip).is_ok_and(|has| has);
    if mate.review.as_ref().is_some_and(is_last_push)
        || remote_tip(repo, mate).is_some_and(has_the_work)
    {
        Some(Shipment::Pushed)
    } else {
        Some(Shipment::Unpushed)
    }
}
