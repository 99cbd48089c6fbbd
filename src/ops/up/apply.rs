//! Carries out the plan of an `up`, and takes it back if a step fails.

use std::collections::BTreeSet;

use super::branches::on_remote;
use super::plan::Plan;
use super::request::{Change, Setup};
use crate::carry::Delivery;
use crate::checkout::home::{self, Due};
use crate::checkout::{self, AfterCrash, Order, commit_guard, sparse, tasks};
use crate::error::{Error, Result};
use crate::git::RefChange;
use crate::ownership::Origin;
use crate::safety;
use crate::safety::recover::abandon;
use crate::store::{Locked, State, Worktree, log};
use crate::team::Repository;
use crate::team::meeting::{self, Stage};
use crate::text;

/// Returns what was carried into the new worktrees.
pub fn apply(
    repository: &Repository,
    plan: &Plan,
    setup: &Setup,
    mut state: Locked,
) -> Result<Delivery> {
    *state = plan.after.clone();
    if let Some((adoption, mate)) = plan
        .adoption
        .as_ref()
        .zip(plan.with(Change::Created).next())
    {
        return adoption.apply(repository, plan, mate, state);
    }
    let created = take_over(repository, plan, &mut state, Change::Created)?;
    let resumed = take_over(repository, plan, &mut state, Change::Resumed)?;
    let (adopting, fresh): (Vec<Worktree>, Vec<Worktree>) = created
        .iter()
        .cloned()
        .partition(|it| it.has_adopted_branch);
    let order = Order {
        lead: &plan.lead,
        worktrees: &fresh,
        branch_tip: plan.base,
        commit: plan.base,
        carry_plan: &plan.carry_plan,
        settings: &plan.settings,
        after_crash: AfterCrash::ResumeSetup,
    };
    let provisioned = match checkout::provision(repository, state, &order) {
        Ok(provisioned) => provisioned,
        Err(error) => return Err(roll_back(repository, plan, error, &created, scrap)),
    };

    let again = plan.members.iter().filter(|member| member.sets_up_again);
    let again = again.filter_map(|member| plan.after.by_id(member.id));
    let again: Vec<Worktree> = again.map(|mate| mate.worktree.clone()).collect();
    let mut delivery = provisioned.delivery;
    let finished = provisioned
        .setup
        .and_then(|()| provision_adopted(repository, plan, &order, &adopting, &mut delivery))
        .and_then(|()| widen_existing(repository, plan))
        .and_then(|()| checkout::set_up_again(repository, &again, order.settings))
        .and_then(|()| set_up_folders(repository, plan, setup))
        .map_err(|error| error.hint("To go without `setup`, give `teamtree up` --no-setup."))
        .and_then(|()| meeting::meet(Stage::Whole))
        .and_then(|()| {
            activate(
                repository,
                plan,
                &mut repository.store.lock()?,
                &[&created[..], &resumed].concat(),
            )
        });
    if let Err(error) = finished {
        return Err(roll_back(repository, plan, error, &created, tear_down));
    }
    if !created.is_empty() {
        let names = text::list(created.iter().map(|worktree| &worktree.name));
        repository.log(&plan.before, log::Kind::Up, names);
    }
    Ok(delivery)
}

/// Runs the `setup` of a plain folder, once all of the repositories in it have had theirs.
fn set_up_folders(repository: &Repository, plan: &Plan, setup: &Setup) -> Result<()> {
    meeting::meet(Stage::SetUp)?;
    let due = match setup {
        Setup::Skip => return Ok(()),
        Setup::AsDeclared => Due::Once,
        Setup::Command(script) => Due::Instead(script),
    };
    let mut mates = Vec::from_iter(plan.teammates().map(|(mate, _)| mate));
    mates.retain(|mate| mate.keeps_plain_folder() && mate.path.exists());
    std::thread::scope(|scope| {
        let start = |mate| scope.spawn(move || home::set_up(repository, mate, due));
        let running = Vec::from_iter(mates.iter().map(|mate| start(&mate.worktree)));
        let failures = running.into_iter().filter_map(|it| it.join().ok()?.err());
        Error::all_clear(failures.take(1))
    })
}

/// Makes the worktrees of existing branches, one by one, since each starts at a commit of its own.
fn provision_adopted(
    repository: &Repository,
    plan: &Plan,
    usual: &Order,
    worktrees: &[Worktree],
    delivery: &mut Delivery,
) -> Result<()> {
    for worktree in worktrees {
        let (repo, branch) = (repository.git()?, worktree.branch());
        let mut remote = None;
        if worktree.makes_branch() {
            remote = on_remote(
                repo,
                &branch,
                plan.after.get(&worktree.name)?.target.as_ref(),
            )?;
        }
        let tip = repo.tip(&branch)?.or(remote.as_ref().map(|(_, tip)| *tip));
        let tip = tip.unwrap_or(worktree.base);
        let order = Order {
            worktrees: std::slice::from_ref(worktree),
            branch_tip: tip,
            commit: tip,
            ..*usual
        };
        let provisioned = checkout::provision(repository, repository.store.lock()?, &order)?;
        provisioned.setup?;
        if let Some((place, _)) = &remote {
            repo.set_upstream(&branch, place)?;
        }
        if usual.worktrees.is_empty() {
            *delivery = provisioned.delivery;
        }
    }
    Ok(())
}

/// Gives the sparse teammates that were there already what the plan has added for them.
fn widen_existing(repository: &Repository, plan: &Plan) -> Result<()> {
    for (mate, _) in plan.teammates() {
        if repository
            .admin(mate)
            .is_ok_and(|it| it.is_linked_from(&mate.path))
        {
            sparse::widen(repository, &plan.after, mate)?;
        }
    }
    Ok(())
}

/// Records this run as the one at work on the teammates with this change.
fn take_over(
    repository: &Repository,
    plan: &Plan,
    state: &mut State,
    change: Change,
) -> Result<Vec<Worktree>> {
    let mut worktrees = Vec::new();
    for mate in plan.with(change) {
        let recorded = state.worktree_mut(mate.id)?;
        recorded.phase = recorded.phase.taken_over(repository.run()?);
        worktrees.push(recorded.clone());
    }
    Ok(worktrees)
}

pub(super) fn activate(
    repository: &Repository,
    plan: &Plan,
    state: &mut Locked,
    starting: &[Worktree],
) -> Result<()> {
    let repo = repository.git()?;
    if let Some(target) = &plan.new_target
        && repo.tip(target)?.is_none()
    {
        repo.change_refs([RefChange::Create(target.reference(), plan.base)])?;
    }
    // A target's reflog is the proof of what it has dropped, and a bare repository keeps none
    // unasked.
    for target in plan
        .teammates()
        .filter_map(|(mate, _)| mate.target.as_ref())
    {
        if repo.tip(target)?.is_some() && repo.reflog_length(target)? == 0 {
            repo.ensure_reflog(target)?;
        }
    }
    // A hook manager may have displaced the guard of the teammates that were there already.
    let existing = plan.teammates().map(|(mate, _)| mate.worktree.clone());
    let existing = existing.filter(|it| it.is_ready() && repository.admin(it).is_ok());
    commit_guard::install(repository, &existing.collect::<Vec<_>>())?;
    checkout::activate(repository, state, starting)
}

fn scrap(repository: &Repository, _: &Plan, worktree: &Worktree) -> Result<()> {
    safety::scrap(repository, worktree)
}

/// Removes a worktree in which `setup` may have started services or left files worth keeping.
fn tear_down(repository: &Repository, plan: &Plan, worktree: &Worktree) -> Result<()> {
    let settings = &plan.settings;
    if tasks::setup_of(worktree, settings).is_some() {
        // The failure to report is the one that led here.
        let _ = tasks::run_teardown(repository, worktree, settings);
    }
    let _ = home::tear_down(repository, worktree);
    abandon(repository, plan.after.get(&worktree.name)?)
}

/// Removes the new worktrees and restores the other teammates. Returns the error to report.
fn roll_back(
    repository: &Repository,
    plan: &Plan,
    error: Error,
    created: &[Worktree],
    remove: fn(&Repository, &Plan, &Worktree) -> Result<()>,
) -> Error {
    meeting::give_up();
    let mut outcomes: Vec<Result<()>> = created
        .iter()
        .map(|it| remove(repository, plan, it))
        .collect();
    outcomes.push(repository.store.update(|state| revert_updates(plan, state)));
    match outcomes.into_iter().find_map(Result::err) {
        None => error.hint("No teammate was made."),
        Some(failure) => error
            .with_detail(format!("taking it back failed too: {}", failure.message()))
            .hint("The next command finishes taking it back."),
    }
}

fn revert_updates(plan: &Plan, state: &mut State) -> Result<()> {
    for updated in plan.with(Change::Updated) {
        let old = plan.before.get(&updated.name)?;
        let now = state.by_id_mut(old.id)?;
        let mut reverted = old.clone();
        reverted.phase = now.phase.clone();
        // The teammate may have claimed files meanwhile. It loses only those that `--split` dealt.
        reverted.rights.claims = now.rights.claims.clone();
        let claims = &mut reverted.rights.claims;
        claims.retain(|claim| claim.origin != Origin::Dealt || old.rights.claims.contains(claim));
        *now = reverted;
    }
    if let Some(old) = plan.before.find_crew(&plan.crew.team, &plan.crew.lead) {
        state.set_crew(old.clone());
    }
    let ready = state.teammates().filter(|mate| mate.is_ready());
    let targets: BTreeSet<_> = ready.map(|mate| mate.target.clone()).collect();
    targets.iter().try_for_each(|target| state.rank(target))
}
