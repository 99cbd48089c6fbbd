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
use crate::error::Result;
use crate::git::{Oid, Repo};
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
    #[serde(flatten)]
    pub kind: LandingKind,
    pub time: Timestamp,
}

/// How the work came to be in the commit.
///
/// `from` is the target's tip before the landing, which may be several commits. Format 1 did not
/// record it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum LandingKind {
    /// teamtree landed it, and the tip is in the commit's history.
    Merged { from: Option<Oid> },
    /// teamtree landed it, and the tip is not in the commit's history, as with a squash.
    Copied { from: Option<Oid> },
    /// No target moved for it. teamtree has seen that the commit holds the tip, or has made it so.
    Observed,
    /// Someone else made the commit, and the user said so with `sync --assume landed`.
    Assumed,
}

impl Landing {
    /// The refs that keep git from collecting a tip which only the ledger names.
    pub const REFS: &str = "refs/teamtree/landed/";

    pub fn new(teammate: &Teammate, tip: Oid, commit: Oid, kind: LandingKind) -> Landing {
        Landing {
            teammate: Some(teammate.name.clone()),
            target: teammate.target.clone(),
            tip,
            commit,
            kind,
            time: Timestamp::now(),
        }
    }

    pub fn ref_name(&self) -> String {
        format!("{}{}-{}", Landing::REFS, self.commit, self.tip.short())
    }

    /// Tells whether teamtree moved a target for this landing.
    pub fn is_by_teamtree(&self) -> bool {
        matches!(
            self.kind,
            LandingKind::Merged { .. } | LandingKind::Copied { .. }
        )
    }

    /// Returns the commit that the landing's own commits were put on.
    pub fn start(&self, repo: &Repo) -> Result<Oid> {
        match self.kind {
            LandingKind::Merged { from: Some(from) } | LandingKind::Copied { from: Some(from) } => {
                Ok(from)
            }
            _ if !repo.has_commit(self.commit)? => Ok(self.commit),
            _ => Ok(*repo.parents(self.commit)?.first().unwrap_or(&self.commit)),
        }
    }

    /// Lists the commits that the landing added to its branch, parents first.
    pub fn commits(&self, repo: &Repo) -> Result<Vec<Oid>> {
        repo.commits_between(&[self.commit], &[self.start(repo)?])
    }

    /// Tells whether the work was this teammate's, and not that of an earlier one of its name.
    pub fn is_of(&self, teammate: &Teammate) -> bool {
        self.teammate.as_ref() == Some(&teammate.name) && self.time >= teammate.created
    }
}
