//! `push` sends the teammates' work to the remote for review, all of it or none.
//!
//! The work passes the same gate and the same `verify` as a merge would. Each remote branch moves
//! only if it is still where the fetch saw it, so no reviewer's commit is ever overwritten. If
//! a reviewer has added to api's branch, a push of `api` and `web` sends neither until `api` syncs.

mod record;

use schemars::JsonSchema;
use serde::Serialize;

use self::record::{forget_intent, note_intent, run_on_push};
use super::merge::{self, select_writers};
use super::{Identity, Outcome, first_of_one_target};
use crate::error::{Error, Result};
use crate::git::{Oid, PushHook, RemoteBranch, RemoteUpdate};
use crate::integrate::earlier_push::{self, IfUnproven};
use crate::integrate::{self, Assessment, Plan, Route, Survey, Uncommitted, Verify, verify};
use crate::integrate::{catch_up, joint, review};
use crate::names::{Branch, Name};
use crate::paths::RepoPath;
use crate::problem::{Merge, Shipping};
use crate::remote::{self, owners};
use crate::safety::recover::recover;
use crate::store::journal::step;
use crate::store::{Landing, LandingKind, Teammate, log};
use crate::system::processes::Callers;
use crate::text;
use crate::workspace::{Effect, Progress, Workspace};

/// Whose work to push, and how.
pub struct Request {
    pub names: Vec<Name>,
    /// The one branch that gets all of the work, in the place of one for each teammate.
    pub together: Option<Branch>,
    pub if_unproven: IfUnproven,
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
}

/// One branch on the remote.
#[derive(Serialize, JsonSchema)]
pub struct Pushed {
    pub remote: String,
    pub branch: Branch,
    /// The branch that its pull request is to be merged into.
    pub base_branch: Branch,
    pub teammates: Vec<Name>,
    /// Its tip before the push. A new branch has none.
    pub from: Option<Oid>,
    /// Its tip after the push. A dry run of `--together` has none.
    pub to: Option<Oid>,
}

/// Pushes the teammates' work, and runs `on-push` for each branch that is new.
pub fn push(ws: &Workspace, request: &Request, effect: Effect) -> Result<Outcome<Report>> {
    let state = recover(ws, effect)?;
    let mates = select_writers(ws, &state, &request.names)?;
    let target = remote_target(ws, &mates, request)?;
    remote::fetch(
        ws,
        &state.with_predecessors(&mates)?,
        request.together.as_ref(),
    )?;
    let committed = merge::commit_all(ws, &state, &mates, &request.merge, effect)?;

    let state = ws.store.read()?;
    let mates = select_writers(ws, &state, &request.names)?;
    let entry = |mate: &&Teammate| Entry {
        identity: (*mate).into(),
        committed: committed
            .iter()
            .filter(|(name, _)| *name == mate.name)
            .flat_map(|(_, paths)| paths.clone())
            .collect(),
    };
    let mut report = Report {
        dry_run: effect == Effect::DryRun,
        teammates: mates.iter().map(entry).collect(),
        branches: Vec::new(),
    };

    let mut survey = Survey::around(ws, &state, &mates, Callers::Count)?;
    if let Some(branch) = &request.together {
        survey.continues = joint::open_tip(&mut survey, &mates, &target.beside(branch))?;
    }
    // No push can take back what a teammate's own branch offers, so the user is told of it.
    let is_on_own_branch = |it: &&Assessment| it.mate().own_review().is_some();
    let on_own = survey.select(&mates).into_iter().filter(is_on_own_branch);
    let mut errors = Vec::from_iter(on_own.filter_map(|it| earlier_push::retraction(&survey, it)));
    let pushing = Pushing {
        ws,
        survey: &survey,
        mates: &mates,
        target,
        request,
    };
    let uncommitted = if effect == Effect::DryRun {
        request.merge.uncommitted
    } else {
        Uncommitted::Stops
    };
    let mut plan =
        Plan::make_for_push(ws, &survey, &mates, uncommitted, request.together.is_none())?;
    let route = match plan.routes.pop() {
        Some(route) if plan.stops.is_empty() => route,
        _ => return Ok(Outcome::new(report, [plan.stops, errors].concat())),
    };
    let mut branches = match pushing.plan_branches(&route) {
        Ok(branches) => branches,
        Err(stop) => return Ok(Outcome::new(report, [stop])),
    };
    let is_pushed = |mate: &Teammate, _: &_| route.steps.iter().any(|step| step.mate.id == mate.id);
    owners::publish(ws, &state, &state, &is_pushed, effect)?;

    if effect == Effect::Apply {
        if let Err(stop) = pushing.apply(&route, &mut branches) {
            return Ok(Outcome::new(report, [stop]));
        }
        for pushed in &branches {
            errors.extend(run_on_push(ws, pushed).err());
        }
    }
    report.branches = branches;
    Ok(Outcome::new(report, errors))
}

/// Finds the one remote branch that all of the teammates' work is for.
fn remote_target(ws: &Workspace, mates: &[&Teammate], request: &Request) -> Result<RemoteBranch> {
    let repo = ws.repo()?;
    let first = first_of_one_target(mates)?;
    if ws.is_offline {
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
    ws: &'a Workspace,
    survey: &'a Survey<'a>,
    mates: &'a [&'a Teammate],
    target: RemoteBranch,
    request: &'a Request,
}

impl Pushing<'_> {
    fn plan_branches(&self, route: &Route) -> Result<Vec<Pushed>> {
        let repo = self.survey.history.repo;
        let if_unproven = self.request.if_unproven;
        for step in &route.steps {
            let joint = self.request.together.as_ref();
            earlier_push::check_last_push(
                self.survey,
                &step.mate,
                &self.target,
                joint,
                if_unproven,
            )?;
        }
        let planned = |branch: Branch, teammates: Vec<Name>, base_branch: Branch, to| {
            let from = repo.tip(&self.target.beside(&branch).tracking())?;
            Ok::<_, Error>(Pushed {
                remote: self.target.remote.clone(),
                branch,
                base_branch,
                teammates,
                from,
                to,
            })
        };
        if let Some(branch) = &self.request.together {
            let names = route
                .steps
                .iter()
                .map(|step| step.mate.name.clone())
                .collect();
            return Ok(vec![planned(
                branch.clone(),
                names,
                self.target.branch.clone(),
                None,
            )?]);
        }
        let mut branches = Vec::new();
        let mut stops = Vec::new();
        for step in &route.steps {
            if !self.mates.iter().any(|mate| mate.id == step.mate.id) {
                continue;
            }
            let assessment = self.survey.get(&step.mate)?;
            let below = self.next_below(assessment)?;
            let pushed = planned(
                step.mate.branch(),
                vec![step.mate.name.clone()],
                below.map_or(self.target.branch.clone(), |it| it.branch()),
                Some(step.tip),
            )?;
            if let Some(below) = below.filter(|_| pushed.from.is_none()) {
                stops.extend(self.check_base(&step.mate, below).err());
            }
            stops.extend(self.check_branch(assessment, pushed.from).err());
            branches.push(pushed);
        }
        match Error::combine(stops) {
            Some(stop) => Err(stop),
            None => Ok(branches),
        }
    }

    /// Finds the last teammate with open work that this one is after.
    fn next_below(&self, assessment: &Assessment) -> Result<Option<&Teammate>> {
        let state = self.survey.state;
        let mate = state.get(assessment.name())?;
        let earlier = self.survey.select(&state.before(mate)?);
        let is_open = |first: &&&Assessment| {
            first.mate().target == assessment.mate().target && first.has_commits_to_land()
        };
        Ok(earlier.iter().rfind(is_open).map(|first| first.mate()))
    }

    /// Refuses a new branch whose pull request would be against one that the remote does not have.
    fn check_base(&self, mate: &Teammate, below: &Teammate) -> Result<()> {
        let tracking = self.target.beside(&below.branch()).tracking();
        let is_pushed_along = self.mates.iter().any(|it| it.id == below.id);
        if is_pushed_along || self.survey.history.repo.tip(&tracking)?.is_some() {
            return Ok(());
        }
        let problem = Merge::SourceLeftOut {
            name: &mate.name,
            missed: vec![&below.name],
            selected: self.mates.iter().map(|it| &it.name).collect(),
            by_push: true,
        };
        Err(problem.into())
    }

    /// Refuses to push history that must stay out, or to replace commits that are someone else's.
    fn check_branch(&self, assessment: &Assessment, remote_tip: Option<Oid>) -> Result<()> {
        let history = &self.survey.history;
        let mate = self.survey.state.get(assessment.name())?;
        let name = &mate.name;
        let work = assessment.work()?;
        let mut bases = catch_up::bases_of(self.survey, assessment)?;
        let predecessors = integrate::predecessors(history, mate)?;
        bases.extend(predecessors.iter().map(|(_, tip)| *tip));
        let mut is_stale =
            catch_up::own_commits_if_stale(history, &work.suspicion, work.tip, &bases)?.is_some();
        for (first, _) in predecessors {
            if let Some(first) = self
                .survey
                .find(&first.name)
                .filter(|it| !it.has_commits_to_land())
            {
                is_stale |= work.lacks_end_of(history, first.work()?)?;
            }
        }
        if is_stale {
            return Err(Shipping::HoldsStaleCommits { name }.into());
        }

        let tracking = &self.target.beside(&mate.branch()).tracking();
        let Some(remote_tip) = remote_tip else {
            return Ok(());
        };

        let own_review = mate.own_review();
        let is_ours =
            own_review.map_or(Ok(false), |it| history.repo.contains(it.pushed, remote_tip))?;
        if is_ours
            || history.merger.holds(work.tip, remote_tip)?
            || review::has_landed(history, mate, remote_tip)?
        {
            return Ok(());
        }
        if own_review.is_some() {
            return Err(Shipping::RemoteHasMore { name, tracking }.into());
        }
        let rename = Some(earlier_push::rename_command(mate));
        Err(Shipping::RemoteBranchTaken { tracking, rename }.into())
    }

    fn apply(&self, route: &Route, branches: &mut [Pushed]) -> Result<()> {
        let Pushing { ws, survey, .. } = *self;
        let repo = survey.history.repo;
        let mut landings = survey.history.observed.clone();
        let merger = &survey.history.merger;
        let tips: Vec<Oid> = route.steps.iter().map(|step| step.tip).collect();
        let result = if self.request.together.is_none() {
            None
        } else if survey.continues.is_some()
            && merger
                .not_held(&tips, survey.continues.as_slice())?
                .is_empty()
        {
            branches[0].to = branches[0].from;
            None
        } else {
            let built = integrate::build_and_audit(
                ws,
                survey,
                route,
                self.request.merge.message.as_deref(),
            )?;
            branches[0].to = Some(built.tip);
            // The work is not on the target yet, so the ledger notes only which commit holds it.
            let onto = survey.continues.unwrap_or(route.from);
            let kind = LandingKind::JointPush { onto };
            let held = route
                .steps
                .iter()
                .map(|it| Landing::new(&it.mate, it.tip, built.tip, kind));
            landings.extend(held);
            Some(built.tip)
        };

        let mut updates = Vec::new();
        for pushed in branches.iter().filter(|pushed| pushed.to != pushed.from) {
            let reference = pushed.branch.reference();
            updates.extend(pushed.to.map(|to| RemoteUpdate {
                reference,
                expected: pushed.from,
                to,
            }));
        }
        let mates: Vec<&Teammate> = route.steps.iter().map(|step| &step.mate).collect();
        if !updates.is_empty()
            && self.request.merge.verify == Verify::Run
            && !verify::scripts(survey.state, &mates).is_empty()
        {
            let commit = match result {
                Some(commit) => commit,
                None => route.throwaway_result(ws, survey)?,
            };
            verify::run_verify(ws, survey.state, route, commit)?;
        }

        route.check_still_offered(ws, "the push")?;
        integrate::record(ws, &landings)?;
        ws.store
            .update(|state| note_intent(state, route, branches))?;
        if !updates.is_empty() {
            step();
            ws.report(Progress::Working(&format!(
                "Pushing to {}",
                self.target.remote
            )));
            let lead = ws.lead_of(mates[0])?.top;
            if let Err(cause) = repo.push(&lead, &self.target.remote, &updates, PushHook::Runs) {
                ws.store.update(|state| forget_intent(state, route))?;
                return Err(cause);
            }
            step();
            let names = text::list(branches.iter().map(|pushed| &pushed.branch));
            ws.log(
                survey.state,
                log::Kind::Push,
                format!("{names} to {}", self.target.remote),
            );
        }
        self.note_done(route, branches)
    }
}
