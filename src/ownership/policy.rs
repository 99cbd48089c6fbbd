//! Answers the question "may this teammate write this file?".
//!
//! The first of these that matches a path decides whose it is:
//!
//! 1. A `shared` pattern makes it everyone's.
//! 2. The latest claim, from `claim`, `give` or a write, makes it that teammate's.
//! 3. The narrowest `owns` pattern makes it that teammate's.
//!
//! So after `give web backend/api.json`, that file is `web`'s although `api` owns `backend/`.

use std::fmt::{self, Display};
use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::claims::ClaimIndex;
use super::pattern::Pattern;
use super::search::Search;
use crate::error::Result;
use crate::names::Name;
use crate::paths::{RepoPath, TEAM_FILE};
use crate::spelling::Case;

/// What a teammate may write, and whether its work lands.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Writes what it owns; merged at cleanup
    #[default]
    Write,
    /// Writes nothing
    ReadOnly,
    /// Writes anything in its own worktree; lands only by `merge NAME`
    Scratch,
}

impl Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Mode::Write => "write",
            Mode::ReadOnly => "read-only",
            Mode::Scratch => "scratch",
        })
    }
}

/// How a teammate came by a claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    Claimed,
    /// It wrote the file while that was free. Such a claim ends when the change lands.
    Written,
    Given,
    /// `up --split` dealt the file out.
    Dealt,
}

/// Ownership gained after planning. It outranks `owns`, and a later claim outranks an earlier one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub pattern: Pattern,
    pub origin: Origin,
    pub order: u64,
}

/// All that decides which files one teammate may write.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rights {
    pub mode: Mode,
    pub owns: Vec<Pattern>,
    pub claims: Vec<Claim>,
    /// Other teammates' files that this one may write as well, until its work lands.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shares: Vec<Pattern>,
    /// Whether `--new` has made the teammate. [`Rights::is_task`] says if it still is a task.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_for_a_task: bool,
}

impl Rights {
    pub fn owned_patterns(&self) -> Vec<String> {
        self.owns
            .iter()
            .map(|pattern| pattern.text.clone())
            .collect()
    }

    pub fn claimed_patterns(&self) -> Vec<String> {
        self.claims
            .iter()
            .map(|claim| claim.pattern.text.clone())
            .collect()
    }

    /// Tells whether `up` has assigned it files of its own.
    pub fn has_patterns(&self) -> bool {
        let is_dealt = |claim: &Claim| claim.origin == Origin::Dealt;
        !self.owns.iter().all(Pattern::excludes) || self.claims.iter().any(is_dealt)
    }

    /// A task claims nothing, and may write any file that no owner is changing.
    pub fn is_task(&self) -> bool {
        self.is_for_a_task && self.owns.is_empty() && !self.has_patterns()
    }

    /// Any other teammate that was assigned nothing claims a free file by writing it.
    pub fn claims_by_writing(&self) -> bool {
        !self.has_patterns() && !self.is_task()
    }
}

/// Whose a file is, with the pattern that makes it so.
#[derive(Clone, Copy)]
pub enum Holder<'a> {
    Shared(&'a Pattern),
    Teammate(&'a Name, &'a Pattern),
    Nobody,
}

impl<'a> Holder<'a> {
    pub fn owner(self) -> Option<&'a Name> {
        if let Holder::Teammate(name, _) = self {
            Some(name)
        } else {
            None
        }
    }
}

/// Whether a teammate may write a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allowed,
    /// The write is allowed, and it claims the file.
    Claims,
    Denied(Denial),
}

/// Why a teammate may not write a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(tag = "reason", rename_all = "kebab-case")]
pub enum Denial {
    ReadOnly,
    Owned {
        owner: Name,
    },
    Unowned,
    /// Nobody has claimed it, and another teammate has changed it too.
    Contested {
        rival: Name,
    },
    /// A task has changed it, and so has its owner.
    OwnerIsChanging {
        owner: Name,
    },
    /// It is the team file, which a task may not change.
    TeamFile,
    /// A teammate in another clone owns it. `who` is the lead of that clone.
    OwnedElsewhere {
        owner: Name,
        who: String,
    },
}

impl Denial {
    /// Returns the teammate of this clone who owns the file, if that is the reason.
    pub fn owner(&self) -> Option<&Name> {
        match self {
            Denial::Owned { owner } | Denial::OwnerIsChanging { owner } => Some(owner),
            _ => None,
        }
    }
}

/// The rights of all teammates that share a target.
pub struct Policy<'a> {
    pub members: Vec<(&'a Name, &'a Rights)>,
    /// The `shared` patterns, in one list for each team file.
    pub shared: Vec<&'a [Pattern]>,
    /// The teammates of other clones, each with the lead of its clone.
    pub elsewhere: Vec<(&'a Name, &'a str, &'a Rights)>,
    pub case: Case,
    /// The members' claims, which are indexed when first needed.
    claims: OnceLock<IndexedClaims<'a>>,
}

struct IndexedClaims<'a> {
    oldest_first: Vec<(&'a Name, &'a Claim)>,
    /// This finds a path's place in `oldest_first`.
    index: ClaimIndex<'a>,
}

impl<'a> Policy<'a> {
    /// Makes the policy of one clone, with no teammates elsewhere.
    pub fn new(
        members: Vec<(&'a Name, &'a Rights)>,
        shared: Vec<&'a [Pattern]>,
        case: Case,
    ) -> Policy<'a> {
        Policy {
            members,
            shared,
            elsewhere: Vec::new(),
            case,
            claims: OnceLock::new(),
        }
    }

    pub fn holder(&self, path: &RepoPath) -> Holder<'a> {
        for list in &self.shared {
            if let Some(pattern) = Pattern::find_in(list, path, self.case) {
                return Holder::Shared(pattern);
            }
        }
        if let Some((name, claim)) = self.latest_claim(path) {
            return Holder::Teammate(name, &claim.pattern);
        }
        let owners = self.writers().filter_map(|(name, rights)| {
            let pattern = Pattern::find_in(&rights.owns, path, self.case)?;
            Some((name, pattern))
        });
        match owners.max_by_key(|(_, pattern)| pattern.rank) {
            Some((name, pattern)) => Holder::Teammate(name, pattern),
            None => Holder::Nobody,
        }
    }

    /// Finds the teammate of another clone that owns a file, with its lead and its pattern.
    pub fn holder_elsewhere(&self, path: &RepoPath) -> Option<(&'a Name, &'a str, &'a Pattern)> {
        let mut others = self.elsewhere.iter();
        others.find_map(|&(name, who, rights)| {
            Some((name, who, Pattern::find_in(&rights.owns, path, self.case)?))
        })
    }

    fn latest_claim(&self, path: &RepoPath) -> Option<(&'a Name, &'a Claim)> {
        let claims = self.claims.get_or_init(|| {
            let mut claims = Vec::new();
            for &(name, rights) in &self.members {
                claims.extend(rights.claims.iter().map(|claim| (name, claim)));
            }
            claims.sort_by_key(|(_, claim)| claim.order);
            let patterns = claims.iter().map(|(_, claim)| &claim.pattern);
            let index = ClaimIndex::new(patterns, self.case);
            IndexedClaims {
                oldest_first: claims,
                index,
            }
        });
        Some(claims.oldest_first[claims.index.latest(path)?])
    }

    fn writers(&self) -> impl Iterator<Item = (&'a Name, &'a Rights)> {
        self.members
            .iter()
            .copied()
            .filter(|(_, rights)| rights.mode == Mode::Write)
    }

    fn rights(&self, name: &Name) -> Option<&'a Rights> {
        self.members
            .iter()
            .find(|(member, _)| *member == name)
            .map(|(_, rights)| *rights)
    }

    /// Decides whether the teammate may write this file in its worktree.
    pub fn may_write(&self, name: &Name, path: &RepoPath) -> Verdict {
        match self.rights(name) {
            Some(rights) if rights.mode == Mode::Scratch => Verdict::Allowed,
            _ => self.may_land(name, path),
        }
    }

    /// Decides whether the teammate's change to this file may reach the target.
    ///
    /// A scratch teammate may write anything, but can land only what it could claim. For a task,
    /// the merge gate also asks whether the teammate of [`Policy::goes_before`] is changing the file.
    pub fn may_land(&self, name: &Name, path: &RepoPath) -> Verdict {
        let Some(rights) = self
            .rights(name)
            .filter(|rights| rights.mode != Mode::ReadOnly)
        else {
            return Verdict::Denied(Denial::ReadOnly);
        };
        if self.is_shared_with(rights, path) {
            return Verdict::Allowed;
        }
        let is_excluded = || {
            rights
                .owns
                .iter()
                .any(|pattern| pattern.excludes() && pattern.matches(path, self.case))
        };
        match self.holder(path) {
            Holder::Teammate(owner, _) if owner == name => Verdict::Allowed,
            _ if rights.is_task() && self.is_team_file(path) => Verdict::Denied(Denial::TeamFile),
            Holder::Teammate(..) if rights.is_task() => Verdict::Allowed,
            Holder::Teammate(owner, _) => Verdict::Denied(Denial::Owned {
                owner: owner.clone(),
            }),
            Holder::Shared(_) => Verdict::Allowed,
            Holder::Nobody if let Some((owner, who, _)) = self.holder_elsewhere(path) => {
                Verdict::Denied(Denial::OwnedElsewhere {
                    owner: owner.clone(),
                    who: who.to_owned(),
                })
            }
            Holder::Nobody if rights.is_task() => Verdict::Allowed,
            Holder::Nobody if rights.mode == Mode::Scratch => Verdict::Claims,
            Holder::Nobody if rights.claims_by_writing() && !is_excluded() => Verdict::Claims,
            Holder::Nobody => Verdict::Denied(Denial::Unowned),
        }
    }

    /// Tells whether a change of `other` to this file keeps that of a task from landing.
    ///
    /// It does if `other` owns the file, or would claim it by that change.
    pub fn goes_before(&self, other: &Name, task: &Name, path: &RepoPath) -> bool {
        let must_yield = |rights: &Rights| rights.is_task() && !self.is_shared_with(rights, path);
        if other == task || !self.rights(task).is_some_and(must_yield) {
            return false;
        }
        match self.holder(path) {
            Holder::Teammate(owner, _) => owner == other,
            Holder::Nobody => self.may_write(other, path) == Verdict::Claims,
            Holder::Shared(_) => false,
        }
    }

    fn is_shared_with(&self, rights: &Rights, path: &RepoPath) -> bool {
        let mut shares = rights.shares.iter();
        shares.any(|share| share.matches(path, self.case))
    }

    fn is_team_file(&self, path: &RepoPath) -> bool {
        self.case.key(path.as_bytes()) == self.case.key(TEAM_FILE.as_bytes())
    }

    /// Finds a path under `pattern`, existing or not, that one of the `wanted` teammates owns.
    pub fn find_owned(
        &self,
        search: &mut Search,
        pattern: &Pattern,
        wanted: impl Fn(&Name) -> bool,
    ) -> Result<Option<(&'a Name, RepoPath)>> {
        let held = |rights: &'a Rights| {
            rights
                .owns
                .iter()
                .chain(rights.claims.iter().map(|claim| &claim.pattern))
        };
        let outline = pattern.outline();
        let is_near = |other: &&Pattern| outline.may_meet(other.outline(), self.case);
        let all = self
            .members
            .iter()
            .flat_map(|(_, rights)| held(rights))
            .chain(self.shared.iter().copied().flatten());
        let watched: Vec<&Pattern> = all.filter(is_near).collect();
        for &(name, rights) in self.members.iter().filter(|(name, _)| wanted(name)) {
            for rule in held(rights).filter(|rule| !rule.excludes()).filter(is_near) {
                let is_theirs = |path: &RepoPath| self.holder(path).owner() == Some(name);
                if let Some(path) = search.find(&[pattern, rule], &[], &watched, &is_theirs)? {
                    return Ok(Some((name, path)));
                }
            }
        }
        Ok(None)
    }
}
