//! The ledger lists every landing: whose work it was, up to which commit, and where it went.
//!
//! Git does not record a squash, so without the ledger a second merge would use too old a base.
//!
//! ```text
//! main      A---S        S has the changes of B and C, but not their ancestry.
//!            \
//! teammate    B---C---D  The entry (C, S) says that a merge of D starts from C, not from A.
//! ```
//!
//! An entry states a fact about two commits, which stays true if the target later drops `commit`.
//! So no command ever removes one, and an entry counts only for a history that has its `commit`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Teammate;
use crate::git::Oid;
use crate::names::{Branch, Name};

/// One entry of the ledger: `commit` holds the teammate's work up to `tip`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    /// The name is missing only where format 1 had forgotten it. The same goes for the target.
    pub teammate: Option<Name>,
    #[serde(serialize_with = "Branch::store_optional")]
    pub target: Option<Branch>,
    pub tip: Oid,
    pub commit: Oid,
    /// The target's tip before a landing that teamtree made, which may be several commits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<Oid>,
    pub evidence: Evidence,
    pub time: Timestamp,
}

/// How teamtree knows of a landing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Evidence {
    /// teamtree made the commit, and the tip is in its history.
    Merged,
    /// teamtree made the commit, and the tip is not in its history, as with a squash.
    Copied,
    /// Someone else made the commit, and teamtree saw that merging the tip into it adds nothing.
    Observed,
}

impl Landing {
    /// The refs that keep git from collecting a tip which only the ledger names.
    pub const REFS: &str = "refs/teamtree/landed/";

    /// Notes that `commit` was seen to hold the teammate's work up to `tip`.
    pub fn observed(mate: &Teammate, tip: Oid, commit: Oid) -> Landing {
        Landing {
            teammate: Some(mate.name.clone()),
            target: mate.target.clone(),
            tip,
            commit,
            from: None,
            evidence: Evidence::Observed,
            time: Timestamp::now(),
        }
    }

    pub fn ref_name(&self) -> String {
        format!("{}{}-{}", Landing::REFS, self.commit, self.tip.short())
    }

    /// Tells whether `commit` is one that `push --together` made, and so need not be on the target.
    pub fn is_joint_push(&self) -> bool {
        self.evidence == Evidence::Observed && self.from.is_some()
    }

    /// Tells whether the work was this teammate's, and not that of an earlier one of its name.
    pub fn is_of(&self, mate: &Teammate) -> bool {
        self.teammate.as_ref() == Some(&mate.name) && self.time >= mate.created
    }

    /// Tells whether this entry says that teamtree made `commit` from the teammate's work.
    pub fn is_by_teamtree_for(&self, mate: &Teammate, commit: Oid) -> bool {
        self.commit == commit && self.evidence != Evidence::Observed && self.is_of(mate)
    }
}
