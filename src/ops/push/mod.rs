//! `push` sends the teammates' work to the remote for review.
//!
//! Each pull request passes the same gate and the same `verify` as a merge would, and stands alone
//! as it will on the forge. If `api` is refused, `web` is pushed all the same, unless it is stacked
//! on `api`. A remote branch moves only if it is still where the fetch saw it.
//!
//! `alone` and `together` decide what is to be pushed where, and `send` does it.

mod alone;
mod send;
mod several;
mod together;

use schemars::JsonSchema;
use serde::Serialize;

use super::merge::{self, select_writers};
use super::{Identity, Outcome, first_of_one_target};
use crate::error::{Error, Result};
use crate::git::{Oid, RemoteBranch};
use crate::integrate::{Assessment, Survey, Uncommitted};
use crate::names::{Branch, Name};
use crate::ops::across::InRepo;
use crate::ops::commit;
use crate::paths::RepoPath;
use crate::problem::Shipping;
use crate::remote;
use crate::safety::recover::recover;
use crate::store::{Offer, Teammate};
use crate::system::processes::Callers;
use crate::team::{Effect, Repository};

/// Whose work to push, and how.
pub struct Request {
    pub names: Vec<Name>,
    /// The one branch that gets all of the work, in the place of one for each teammate.
    pub together: Option<Branch>,
    /// Whether to offer all of the work again, whatever became of a closed pull request.
    pub again: bool,
    pub merge: merge::Options,
}

/// What was pushed.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "PushReport")]
pub struct Report {
    pub dry_run: bool,
    pub teammates: Vec<Entry>,
    pub branches: Vec<Pushed>,
}

/// One of the teammates that the push was about.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "PushEntry")]
pub struct Entry {
    #[serde(flatten)]
    pub identity: Identity,
    /// What `--commit` committed.
    pub committed: Vec<RepoPath>,
    /// Whether it was passed over, since its pull request was closed and it has nothing new.
    pub closed: bool,
    #[serde(skip)]
    pub is_refused: bool,
}

/// One branch on the remote.
#[derive(Serialize, JsonSchema)]
pub struct Pushed {
    #[serde(skip_serializing_if = "InRepo::is_none")]
    pub repo: InRepo,
    pub remote: String,
    pub branch: Branch,
    /// The name that the branch would have had, if this push found it taken.
    pub instead_of: Option<Branch>,
    /// The branch that its pull request is to be merged into.
    pub base_branch: Branch,
    pub teammates: Vec<Name>,
    /// Its tip before the push. A new branch has none.
    pub from: Option<Oid>,
    /// Its tip after the push. A dry run of `--together` has none, unless it is up to date.
    pub to: Option<Oid>,
}

/// Pushes the teammates' work, and runs `on-push` for each pull request that is new.
pub fn push(repository: &Repository, request: &Request, effect: Effect) -> Result<Outcome<Report>> {
    match repository.set {
        Some(_) => several::push(repository, request, effect),
        None => push_here(repository, request, effect),
    }
}

fn push_here(
    repository: &Repository,
    request: &Request,
    effect: Effect,
) -> Result<Outcome<Report>> {
    let state = recover(repository, effect)?;
    let mates = select_writers(repository, &state, &request.names)?;
    let target = remote_target(repository, &mates, request)?;
    let peers: Vec<&Teammate> = state.peers(&mates[0].target).collect();
    remote::fetch(repository, &peers, request.together.as_ref())?;
    let state = repository.change_state(effect, |state| {
        for mate in mates.iter().filter(|_| request.again) {
            for offer in &mut state.by_id_mut(mate.id)?.offers {
                offer.is_given_up |= offer.is_in_doubt();
            }
        }
        Ok(state.clone())
    })?;
    let mates = merge::still_there(&state, &mates);
    let committed = commit::commit_all(repository, &state, &mates, &request.merge, effect)?;

    let survey = Survey::around(repository, &state, &mates, Callers::Count)?;
    let mut pushing = Pushing {
        repository,
        survey: &survey,
        mates: &mates,
        target,
        request,
        effect,
        done: Vec::new(),
        rejected: Vec::new(),
        refused: Vec::new(),
        errors: Vec::new(),
    };
    match &request.together {
        Some(branch) => {
            let outcome = pushing.push_together(branch);
            pushing.errors.extend(outcome.err());
        }
        None => pushing.push_each()?,
    }
    if effect == Effect::Apply {
        pushing.announce_all();
    }

    let entry = |mate: &&Teammate| {
        let own = committed.iter().filter(|(name, _)| *name == mate.name);
        Entry {
            identity: (*mate).into(),
            closed: pushing.rejected.contains(&mate.name),
            is_refused: pushing.refused.contains(&mate.name)
                || request.together.is_some() && !pushing.errors.is_empty(),
            committed: own.flat_map(|(_, paths)| paths.clone()).collect(),
        }
    };
    let report = Report {
        dry_run: effect == Effect::DryRun,
        teammates: mates.iter().map(entry).collect(),
        branches: pushing.done,
    };
    Ok(Outcome::new(report, pushing.errors))
}

/// Finds the one remote branch that all of the teammates' work is for.
fn remote_target(
    repository: &Repository,
    mates: &[&Teammate],
    request: &Request,
) -> Result<RemoteBranch> {
    let repo = repository.git()?;
    let first = first_of_one_target(mates)?;
    if repository.is_offline {
        return Err(Shipping::Offline.into());
    }
    let remote = match &first.target {
        Some(target) => repo.remote_of(target)?,
        None => None,
    };
    let target = match remote {
        Some(target) if first.ships_by_push() => target,
        _ => {
            let example =
                remote.map_or("origin/main".into(), |remote| remote.tracking().to_string());
            return Err(Shipping::TargetIsLocal {
                name: &first.name,
                example,
            }
            .into());
        }
    };
    let own_branches = mates.iter().map(|mate| mate.branch());
    for branch in own_branches.chain(request.together.clone()) {
        repo.check_branch_name(&branch)?;
        if branch == target.branch || branch.is_remote() {
            return Err(Shipping::WouldPushToTarget { branch: &branch }.into());
        }
    }
    Ok(target)
}

/// One push, with the survey that it is planned from.
struct Pushing<'a> {
    repository: &'a Repository,
    survey: &'a Survey<'a>,
    mates: &'a [&'a Teammate],
    target: RemoteBranch,
    request: &'a Request,
    effect: Effect,
    /// The branches that have been pushed so far, or found up to date.
    done: Vec<Pushed>,
    /// The teammates that were passed over, since all they have is a closed pull request.
    rejected: Vec<Name>,
    refused: Vec<Name>,
    errors: Vec<Error>,
}

impl Pushing<'_> {
    fn is_selected(&self, mate: &Teammate) -> bool {
        self.mates.iter().any(|it| it.id == mate.id)
    }

    /// A real run has applied `--commit` already.
    fn uncommitted(&self) -> Uncommitted {
        match self.effect {
            Effect::DryRun => self.request.merge.uncommitted,
            Effect::Apply => Uncommitted::Stops,
        }
    }

    /// Refuses work that would undo what others have done to any of the teammate's pull requests.
    /// A push to the branch of `joint` goes on top of the review there.
    fn check_reviews(&self, assessment: &Assessment, joint: Option<&Offer>) -> Result<()> {
        let history = &self.survey.history;
        let (mate, work) = (assessment.mate(), assessment.work()?);
        let name = &mate.name;
        for review in history.reviews(mate, work)? {
            if history.is_half_done(review.offer, work)? {
                return Err(Shipping::HoldsStaleCommits { name }.into());
            }
            if joint.is_none_or(|joint| !joint.is_same(review.offer)) {
                let tracking = &review.offer.place.tracking();
                return Err(Shipping::RemoteHasMore {
                    name,
                    tracking,
                    above: None,
                }
                .into());
            }
        }
        match history.offers_of(mate).last() {
            Some(offer) if history.is_replaced(offer, work)? => {
                let (git, tracking) = (mate.git_command(), &offer.place.tracking());
                Err(Shipping::BranchReplaced {
                    name,
                    git,
                    tracking,
                }
                .into())
            }
            _ => Ok(()),
        }
    }

    /// Describes a push to an open offer, or else to a free name as near to `wanted` as there is.
    fn aim(
        &self,
        open: Option<&Offer>,
        wanted: &Branch,
        mates: &[&Teammate],
        tip: Oid,
    ) -> Result<Pushed> {
        let repo = self.survey.history.repo;
        let place = match open {
            Some(offer) => offer.place.clone(),
            None => self.free_place(&repo.push_place(wanted, &self.target)?, mates, tip)?,
        };
        Ok(Pushed {
            repo: InRepo::default(),
            from: repo.tip(&place.tracking())?,
            to: None,
            instead_of: Some(wanted.clone()).filter(|it| open.is_none() && *it != place.branch),
            base_branch: self.target.branch.clone(),
            teammates: mates.iter().map(|mate| mate.name.clone()).collect(),
            remote: place.remote,
            branch: place.branch,
        })
    }

    /// Finds a name that neither other work nor a pull request which has ended stands under.
    fn free_place(
        &self,
        wanted: &RemoteBranch,
        mates: &[&Teammate],
        tip: Oid,
    ) -> Result<RemoteBranch> {
        let history = &self.survey.history;
        let mut place = wanted.clone();
        for number in 2.. {
            let present = history.repo.tip(&place.tracking())?;
            let mut is_free = present.map_or(Ok(true), |it| history.repo.contains(tip, it))?;
            for mate in self.survey.state.teammates() {
                let is_done_with =
                    |it: &Offer| present.is_none() && !it.is_open() && !it.is_in_doubt();
                let mut offers = history.offers_of(mate).iter();
                is_free &= offers.all(|offer| offer.place != place || is_done_with(offer));
                is_free &= mate.branch() != place.branch || mates.iter().any(|it| it.id == mate.id);
            }
            if is_free && place.branch != self.target.branch {
                break;
            }
            place.branch = Branch::new(&format!("{}-{number}", wanted.branch));
        }
        Ok(place)
    }
}

impl Pushed {
    fn place(&self) -> RemoteBranch {
        RemoteBranch {
            remote: self.remote.clone(),
            branch: self.branch.clone(),
        }
    }
}
