//! `restore` brings a removed teammate back from its rescue.
//!
//! It makes a new worktree at the commit where the old one was, and copies the rescued files over
//! it. The rescue itself stays, so a restore that fails loses nothing.

use std::time::SystemTime;

use indexmap::IndexMap;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Identity, across};
use crate::checkout::home::{self, Due};
use crate::checkout::{self, AfterCrash, Leads, Order, Root, submodules, task_folders};
use crate::error::{Error, Result};
use crate::git::{BranchUse, Oid};
use crate::hint::Hint;
use crate::integrate::check_nothing_stranded;
use crate::inventory::Baseline;
use crate::names::{Id, Name};
use crate::ownership::Search;
use crate::paths::RepoPath;
use crate::problem::Start;
use crate::safety::recover::recover;
use crate::safety::{self, joint, rescue::Rescue};
use crate::store::journal::step;
use crate::store::{Crew, OfferState, Phase, State, Teammate, Worktree, free_port, log, set_aside};
use crate::system::{access, interrupt};
use crate::team::meeting::{self, Stage};
use crate::team::{Effect, Repository};
use crate::text;

/// What `restore` brought back.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "RestoreReport")]
pub struct Report {
    pub dry_run: bool,
    pub teammates: Vec<Restored>,
}

/// A teammate that is back.
#[derive(Serialize, JsonSchema)]
pub struct Restored {
    #[serde(flatten)]
    pub identity: Identity,
    /// The id of the rescue.
    pub rescue: String,
    /// The uncommitted and ignored files that came back.
    pub files: Vec<RepoPath>,
    pub hints: Vec<String>,
}

/// Restores a teammate. `which` is the id of a rescue, or the name of a teammate for its latest
/// rescue.
pub fn restore(repository: &Repository, which: &str, effect: Effect) -> Result<Report> {
    let _turn = joint::take_turn(repository, effect)?;
    let mut all = Vec::new();
    for part in repository.parts()? {
        let state = recover(part, effect)?;
        if let Some(caller) = part.caller(&state) {
            let caller = &caller.name;
            let action = "restore a teammate";
            return Err(Start::ReservedForLead { caller, action }.into());
        }
        all.extend(
            Rescue::restorable(&part.store)?
                .into_iter()
                .map(|it| (part, it)),
        );
    }
    all.retain(|(_, rescue)| repository.set.is_none() || rescue.teammate.team == repository.label);
    all.sort_by_key(|(part, rescue)| (rescue.time, part.number));
    let is_meant = |rescue: &&Rescue| rescue.id == which || rescue.teammate.name.as_str() == which;
    let Some(meant) = all.iter().map(|it| &it.1).rfind(is_meant) else {
        let known = all.iter().map(|it| it.1.teammate.name.as_str()).collect();
        return Err(Start::NoSuchRescue { which, known }.into());
    };
    if let Some(set) = meant.teammate.set().filter(|_| repository.set.is_none()) {
        return restore(&repository.with_set(set)?, which, effect);
    }
    // The teammate's other worktrees come from the rescues that are nearest in time.
    let home = |rescue: &Rescue| rescue.teammate.seat.as_ref().map(|seat| seat.home);
    let mut rescues = Vec::new();
    for part in repository.parts()? {
        let own = all
            .iter()
            .filter(|it| it.0.number == part.number)
            .map(|it| &it.1);
        let own =
            own.filter(|it| it.id == meant.id || home(it).is_some() && home(it) == home(meant));
        let nearest =
            own.min_by_key(|it| (it.id != meant.id, it.time.duration_since(meant.time).abs()));
        rescues.extend(nearest.map(|rescue| (part, rescue)));
    }
    let foreseen = rescues
        .iter()
        .map(|(part, rescue)| (*part, foresee(part, rescue)));
    let mut restored = across::join_all(foreseen)?;
    if effect == Effect::Apply {
        let results = bring_back_all(rescues.into_iter())?.into_iter();
        restored = across::join_all(results.map(|(part, it)| (part, Ok(it))))?;
    }
    Ok(Report {
        dry_run: effect == Effect::DryRun,
        teammates: vec![restored],
    })
}

/// Brings back a team's teammates together. With several repositories they come one after the
/// other, each with all of its worktrees side by side.
pub(super) fn bring_back_all<'w, 'r>(
    rescues: impl Iterator<Item = (&'w Repository, &'r Rescue)>,
) -> Result<Vec<(&'w Repository, Restored)>> {
    let mut rounds: IndexMap<_, IndexMap<_, (&Repository, Vec<&Rescue>)>> = IndexMap::new();
    for (part, rescue) in rescues {
        let mate = &rescue.teammate;
        let alone = (part.set.is_some() || mate.seat.is_some()).then_some(&mate.name);
        let round = rounds.entry(alone).or_default();
        round
            .entry(part.number)
            .or_insert((part, Vec::new()))
            .1
            .push(rescue);
    }
    let mut restored = Vec::new();
    for round in rounds.into_values() {
        let round = Vec::from_iter(round.into_values());
        let results = meeting::side_by_side(&round, |(part, rescues)| bring_back(part, rescues));
        let mut errors = Vec::new();
        for ((part, _), result) in round.iter().zip(results) {
            match result {
                Ok(done) => restored.extend(done.into_iter().map(|it| (*part, it))),
                Err(error) => errors.push((*part, error)),
            }
        }
        Error::all_clear(across::explain(errors))?;
    }
    Ok(restored)
}

/// Tells what [`bring_back`] would do, and changes nothing.
pub(super) fn foresee(repository: &Repository, rescue: &Rescue) -> Result<Restored> {
    check_readable(repository, rescue)?;
    let plan = Plan::make(repository, &repository.store.read()?, rescue, Id::random())?;
    Ok(Restored::of(plan, rescue))
}

/// Makes the teammates' worktrees again, with their rescued files.
fn bring_back(repository: &Repository, rescues: &[&Rescue]) -> Result<Vec<Restored>> {
    rescues
        .iter()
        .try_for_each(|it| check_readable(repository, it))?;
    let plans = plan_and_apply(repository, rescues)?;
    // Work always comes back. If another clone has taken its files meanwhile, `push` refuses.
    crate::remote::owners::refresh(repository, &repository.store.read()?);
    let done = plans.into_iter().zip(rescues);
    Ok(done
        .map(|(plan, rescue)| Restored::of(plan, rescue))
        .collect())
}

fn check_readable(repository: &Repository, rescue: &Rescue) -> Result<()> {
    match &access::find_unreadable(&rescue.folder(&repository.store)) {
        Some(path) => Err(Start::RescueUnreadable { path }.into()),
        None => Ok(()),
    }
}

impl Restored {
    fn of(plan: Plan, rescue: &Rescue) -> Restored {
        Restored {
            identity: (&plan.mate).into(),
            rescue: rescue.id.clone(),
            files: rescue.saved.kept.clone(),
            hints: plan.hints,
        }
    }
}

/// How a rescued teammate fits into the team as it is now.
struct Plan {
    mate: Teammate,
    /// The state with the teammate in it.
    after: State,
    branch_tip: Oid,
    /// The commit whose files it gets, which is another if it was off its branch.
    commit: Oid,
    hints: Vec<String>,
}

impl Plan {
    /// Plans the restore. `by` is the run that is to make the worktree.
    fn make(repository: &Repository, before: &State, rescue: &Rescue, by: Id) -> Result<Plan> {
        let files = text::path(&rescue.files(&repository.store));
        let where_files_are = Hint::from(format!("Its rescued files are in {files}."));
        let name = &rescue.teammate.name;
        if let Some(namesake) = before.find(name) {
            let (rescue, is_in_review) = (&rescue.id, namesake.ships_by_push());
            return Err(Error::from(Start::TeammateExists {
                name,
                rescue,
                is_in_review,
            })
            .hint(where_files_are));
        }
        let rescued_tip = rescue.tip.or(rescue.head).unwrap_or(rescue.teammate.base);
        let kept_tip = kept_branch_tip(repository, rescue, rescued_tip)?;

        let mut mate = rescue.teammate.clone();
        mate.id = Id::random();
        mate.admin = None;
        // The others may have pushed a joint branch without its work since, which is no review.
        mate.offers
            .retain(|offer| offer.joint.is_none() || offer.state == OfferState::Merged);
        mate.pushing = None;
        mate.phase = Phase::Creating {
            by,
            makes_branch: kept_tip.is_none(),
        };
        if let Some(set) = repository
            .set
            .as_ref()
            .filter(|set| mate.set().as_ref() != Some(set))
        {
            let root = Root::beside_folder(&set.folder(), &rescue.crew.settings)?;
            (mate.path, mate.lead) = (
                root.path.join(name.as_str()).into(),
                repository.here.top.clone().into(),
            );
            // The team may have other repositories by now.
            if let Some((seat, number)) = mate.seat.take().zip(repository.number) {
                mate.take_seat(set.seat(number, seat.home));
            }
        } else if repository.lead_of(&mate).is_err() {
            let lead = repository.lead(before)?;
            let root = Root::choose(&lead, &rescue.crew.settings)?;
            mate.path = root.path.join(name.as_str()).into();
            mate.adopted_into = None;
            mate.lead = lead.top.into();
        }
        let mut hints = Vec::new();
        if mate.has_numbered_folder() && !task_folders::is_free(before, &mate.path) {
            hints.push(format!(
                "Another task has {} now. If a restored file names that folder, change it.",
                mate.path
            ));
            mate.path = task_folders::choose(&repository.store, before, mate.root())?.into();
        }
        if before.worktrees().any(|other| other.port == mate.port) {
            mate.port = free_port(&mate.lead_folder(), before.worktrees().map(|it| it.port));
        }
        checkout::check_free(repository, before, &mate)
            .map_err(|it| it.hint(where_files_are.clone()))?;
        hints.extend(drop_lapsed_claims(before, rescue, &mut mate)?);
        let after = state_with(repository, before, rescue, &mate).map_err(|error| {
            let make_room = "Clean up the teammate that has taken its place, and run this again.";
            error.without_hints().hint(make_room).hint(where_files_are)
        })?;
        let branch_tip = kept_tip.unwrap_or(rescued_tip);
        let head_off_branch = rescue.head.filter(|head| Some(*head) != rescue.tip);
        Ok(Plan {
            mate,
            after,
            branch_tip,
            commit: head_off_branch.unwrap_or(branch_tip),
            hints,
        })
    }
}

/// Returns the tip of the teammate's branch, if that is still there and can be used again.
fn kept_branch_tip(
    repository: &Repository,
    rescue: &Rescue,
    rescued_tip: Oid,
) -> Result<Option<Oid>> {
    let repo = repository.git()?;
    let Some(tip) = repo.tip(&rescue.teammate.branch())? else {
        return Ok(None);
    };
    // A branch that was kept may have gained commits, unless uncommitted work is to go on top.
    let may_have_grown = rescue.kind.keeps_branch()
        || (rescue.teammate.has_adopted_branch && !rescue.kind.keeps_index());
    let fits = tip == rescued_tip || (may_have_grown && repo.contains(tip, rescued_tip)?);
    Ok(fits.then_some(tip))
}

/// Drops the claims on files that newer teammates own, and returns a hint for each.
fn drop_lapsed_claims(state: &State, rescue: &Rescue, mate: &mut Teammate) -> Result<Vec<String>> {
    let policy = state.policy(&mate.target);
    let mut search = Search::new(state.case);
    let is_newer = |other: &Name| state.find(other).is_some_and(|it| it.created > rescue.time);
    let mut hints = Vec::new();
    for claim in std::mem::take(&mut mate.rights.claims) {
        let pattern = &claim.pattern;
        match policy.find_owned(&mut search, pattern, is_newer)? {
            Some((owner, path)) => hints.push(format!(
                "Its claim on `{pattern}` has lapsed, since {owner} now owns {path}."
            )),
            None => mate.rights.claims.push(claim),
        }
    }
    Ok(hints)
}

/// Adds the teammate to a copy of the state, and checks that it takes nothing from the others.
fn state_with(
    repository: &Repository,
    before: &State,
    rescue: &Rescue,
    mate: &Teammate,
) -> Result<State> {
    let mut after = before.clone();
    let known = after.find_crew(&mate.team, &mate.lead);
    let crew = known.unwrap_or(&rescue.crew).clone();
    after.set_crew(Crew {
        lead: mate.lead.clone(),
        guess: crew.guess.clone().or(rescue.crew.guess.clone()),
        ..crew
    });
    after.teammates.push(mate.clone());
    after.rank(&mate.target)?;
    // This fails if `after` now has a cycle.
    after.before(mate)?;
    check_nothing_stranded(repository, before, &after, &[&mate.target])?;
    Ok(after)
}

fn plan_and_apply(repository: &Repository, rescues: &[&Rescue]) -> Result<Vec<Plan>> {
    let started = SystemTime::now();
    let run = repository.run()?;
    let mut state = repository.store.lock()?;
    let mut plans: Vec<Plan> = Vec::new();
    for rescue in rescues {
        let before = plans.last().map_or(&*state, |plan| &plan.after);
        plans.push(Plan::make(repository, before, rescue, run)?);
    }
    let after = plans.last().map_or(&*state, |plan| &plan.after).clone();

    // Teammates that get the same files are checked out in one pass.
    let mut alike: IndexMap<_, Vec<Worktree>> = IndexMap::new();
    for Plan {
        mate,
        branch_tip,
        commit,
        ..
    } in &plans
    {
        let key = (*branch_tip, *commit, &mate.team, &*mate.lead, mate.carries);
        alike.entry(key).or_default().push(mate.worktree.clone());
    }
    let leads = Leads::default();
    let mut sources = Vec::new();
    for model in alike.values().map(|worktrees| &worktrees[0]) {
        let (lead, settings) = (leads.of(repository, model)?, after.settings(model));
        sources.push((lead.plan_carry_for(model, &settings.carry)?, lead, settings));
    }
    let orders = alike.iter().zip(&sources);
    let orders = orders.map(|((key, worktrees), (carry_plan, lead, settings))| Order {
        lead,
        worktrees,
        branch_tip: key.0,
        commit: key.1,
        carry_plan,
        settings,
        after_crash: AfterCrash::Remove,
    });
    *state = after.clone();
    // `setup` runs before the rescued files come back, since it might overwrite them.
    let provisioned = checkout::provision_all(repository, state, &Vec::from_iter(orders));
    let restored = provisioned.and_then(|provisioned| {
        meeting::meet(Stage::SetUp)?;
        let set_up_home = |plan: &Plan| home::set_up(repository, &plan.mate, Due::Once);
        let setup = provisioned
            .setup
            .and_then(|()| plans.iter().try_for_each(set_up_home));
        meeting::meet(Stage::Whole)?;
        let pairs = plans.par_iter().zip(rescues);
        let put_back = |(plan, rescue): (&Plan, &&Rescue)| {
            put_files_back(repository, rescue, &plan.mate, plan.commit, started)
        };
        let were_set_aside: Vec<Vec<RepoPath>> = pairs.map(put_back).collect::<Result<_>>()?;
        let worktrees = Vec::from_iter(alike.values().flatten().cloned());
        checkout::activate(repository, &mut repository.store.lock()?, &worktrees)?;
        for (rescue, paths) in rescues.iter().zip(&were_set_aside) {
            // The teammate is back, and a second copy only takes room for some days.
            let _ = set_aside::forget(&repository.store, &rescue.id, paths);
        }
        Ok(setup)
    });
    if restored.is_err() {
        // The rescues still have everything, so the half-made worktrees can go.
        meeting::give_up();
        for plan in &plans {
            let _ = safety::scrap(repository, &plan.mate);
        }
    }
    // A failure of `setup` must not withhold the files, so it is only reported.
    if let (Err(error), Some(last)) = (restored?, plans.last_mut()) {
        last.hints.push(error.message());
    }
    for (plan, rescue) in plans.iter().zip(rescues) {
        let detail = format!("{} from {}", plan.mate.name, rescue.id);
        repository.store.log(log::Kind::Restore, None, detail);
    }
    Ok(plans)
}

/// Lists the files that have come back from being set aside.
fn put_files_back(
    repository: &Repository,
    rescue: &Rescue,
    mate: &Teammate,
    head: Oid,
    started: SystemTime,
) -> Result<Vec<RepoPath>> {
    interrupt::check()?;
    step();
    let repo = repository.git()?;
    let admin = repository.admin(mate)?;
    // The teammate may have been on another branch, which has moved or is in use by now.
    let must_detach = match &rescue.other_branch {
        Some(branch) => {
            let is_free = matches!(repo.use_of(branch, &[&mate.lead])?, BranchUse::Free);
            !is_free || repo.tip(branch)? != Some(head)
        }
        None => false,
    };
    // An old copy of `.env` does not replace the current one, nor does output a tracked file.
    let baseline = Baseline::read(&admin)?;
    let may_replace =
        |path: &RepoPath| Ok(!baseline.has_copy(path) && repo.file_entry(head, path)?.is_none());
    let were_set_aside = set_aside::lend(&repository.store, &rescue.id, &mate.path, &may_replace)?;
    rescue.lay_over(&repository.store, &mate.path, &admin)?;
    rescue.lay_over_home(&repository.store, mate.home())?;
    checkout::date_restored_files(
        repository,
        mate,
        head,
        &rescue.files(&repository.store),
        started,
    )?;
    if must_detach {
        mate.work_tree().detach_head(head)?;
    }
    submodules::relink(repo, &admin.0, &mate.path)?;
    mate.work_tree().refresh_index()?;
    Ok(were_set_aside)
}
