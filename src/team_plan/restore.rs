//! Plans how a removed teammate fits into the team as it is now, and brings it back from its rescues.

use crate::agents::AgentRecord;
use crate::carry::CarryPlan;
use crate::checkout::home::SetupTiming;
use crate::checkout::{self, Leads, Root, task_folders};
use crate::error::{Error, Result};
use crate::git::Oid;
use crate::hint::Hint;
use crate::integrate::check_ownership_kept;
use crate::names::{Id, Name};
use crate::ownership::Search;
use crate::problem::StartProblem;
use crate::provision::{OnSetupFailure, Source, WorktreeSpec, provision};
use crate::remote::owners;
use crate::safety::rescue::Rescue;
use crate::store::{Phase, PullRequestState, State, TeamSettings, Teammate, free_port, log};
use crate::system::access;
use crate::team::{InRepository, Repository, Team};
use crate::text;

/// How one worktree of a rescued teammate comes back.
pub struct RestorePlan<'a> {
    pub repository: &'a Repository,
    pub rescue: &'a Rescue,
    pub teammate: Teammate,
    pub hints: Vec<String>,
    branch_tip: Oid,
    /// The commit to check out. It differs from `branch_tip` if the worktree was off its branch.
    commit: Oid,
}

/// Makes the teammates' worktrees again, with their rescued files. The rescues themselves stay, so a
/// failure loses nothing.
pub fn bring_back<'a>(
    team: &Team,
    rescues: &[(&'a Repository, &'a Rescue)],
) -> Result<Vec<RestorePlan<'a>>> {
    if rescues.is_empty() {
        return Ok(Vec::new());
    }
    team.in_each(|repository| repository.run())?;
    let mut states = team.lock()?;
    let mut restore_plans = Vec::new();
    for &(repository, rescue) in rescues {
        let planned = RestorePlan::plan(
            repository,
            &mut states[repository.id],
            rescue,
            repository.run()?,
        );
        restore_plans.push(planned.in_repository(repository)?);
    }

    // Teammates that get the same files share one plan for carrying, and so are checked out in one pass.
    let leads = Leads::default();
    let mut carry_groups = Vec::new();
    for (number, restore_plan) in restore_plans.iter().enumerate() {
        let RestorePlan {
            repository,
            teammate,
            ..
        } = restore_plan;
        if !restore_plans[..number]
            .iter()
            .any(|earlier| earlier.carries_same_as(restore_plan))
        {
            let settings = states[repository.id].settings(teammate).clone();
            let lead = leads.of(repository, teammate)?;
            let carry_plan: CarryPlan = lead.plan_carry_for(teammate, &settings.carry)?;
            carry_groups.push((restore_plan, lead, carry_plan, settings));
        }
    }
    let mut specs = Vec::new();
    for (model, lead, carry_plan, settings) in &carry_groups {
        for restore_plan in restore_plans
            .iter()
            .filter(|restore_plan| restore_plan.carries_same_as(model))
        {
            specs.push(WorktreeSpec {
                repository: restore_plan.repository,
                worktree: restore_plan.teammate.worktree.clone(),
                source: Source::New {
                    branch_tip: restore_plan.branch_tip,
                    commit: restore_plan.commit,
                    upstream: None,
                },
                lead,
                carry_plan,
                settings,
                runs_setup: true,
                folder_setup: Some(SetupTiming::Once),
                overlay: Some(restore_plan.rescue),
            });
        }
    }
    // A failure of `setup` must not withhold the files, so it is only reported.
    let provisioned = provision(team, states, &specs, OnSetupFailure::KeepAndReport, || {
        Ok(())
    })
    .map_err(|failure| failure.cause)?;
    if let (Some(failure), Some(last)) = (provisioned.setup_failure, restore_plans.last_mut()) {
        last.hints.push(failure.message());
    }
    let now = team.read()?;
    for RestorePlan {
        repository,
        rescue,
        teammate,
        ..
    } in &restore_plans
    {
        // The work is back even if the record of its agent cannot be read.
        if let Some(restored) = now.state(repository).by_id(teammate.id)
            && let Ok(git_dir) = repository.git_dir_of(restored)
        {
            let _ = AgentRecord::restore(&rescue.git_dir(&repository.store), &git_dir);
        }
        let detail = format!("{} from {}", teammate.name, rescue.id);
        repository.store.log(log::Kind::Restore, None, detail);
    }
    // Work always comes back. If another clone has taken its files meanwhile, `push` refuses.
    for (repository, state) in now.repositories() {
        owners::refresh(repository, state);
    }
    Ok(restore_plans)
}

impl<'a> RestorePlan<'a> {
    /// Tells what [`bring_back`] would do with one rescue, and changes nothing.
    pub fn foresee(
        repository: &'a Repository,
        state: &State,
        rescue: &'a Rescue,
    ) -> Result<RestorePlan<'a>> {
        RestorePlan::plan(repository, &mut state.clone(), rescue, Id::random())
            .in_repository(repository)
    }

    /// Tells whether both get the same carried files and settings.
    fn carries_same_as(&self, other: &RestorePlan) -> bool {
        let key = |restore_plan: &RestorePlan| {
            let teammate = &restore_plan.teammate;
            (
                restore_plan.repository.id,
                teammate.team.clone(),
                teammate.lead.clone(),
                teammate.carries,
                teammate.follows_guess,
            )
        };
        key(self) == key(other)
    }

    /// Adds the teammate to the state. `by` is the run that is to make the worktree.
    fn plan(
        repository: &'a Repository,
        state: &mut State,
        rescue: &'a Rescue,
        by: Id,
    ) -> Result<RestorePlan<'a>> {
        if let Some(path) = &access::find_unreadable(&rescue.folder(&repository.store)) {
            return Err(StartProblem::RescueUnreadable { path }.into());
        }
        let before = &*state;
        let files = text::path(&rescue.files(&repository.store));
        let where_files_are = Hint::from(format!("Its rescued files are in {files}."));
        let name = &rescue.teammate.name;
        if let Some(namesake) = before.find(name) {
            let (rescue, is_in_review) = (&rescue.id, namesake.ships_by_push());
            return Err(Error::from(StartProblem::TeammateExists {
                name,
                rescue,
                is_in_review,
            })
            .hint(where_files_are));
        }
        let rescued_tip = rescue.tip.or(rescue.head).unwrap_or(rescue.teammate.base);
        let kept_tip = kept_branch_tip(repository, rescue, rescued_tip)?;

        let mut teammate = rescue.teammate.clone();
        teammate.id = Id::random();
        teammate.git_dir = None;
        // The other teammates may have made a combined push without this one's work since. That
        // must not look as if a reviewer had taken the work out.
        teammate.pull_requests.retain(|pull_request| {
            pull_request.combined.is_none() || pull_request.state == PullRequestState::Merged
        });
        teammate.pushing = None;
        teammate.phase = Phase::Creating {
            by,
            makes_branch: kept_tip.is_none(),
        };

        follow_lead(repository, before, rescue, &mut teammate)?;
        let mut hints = Vec::new();
        if teammate.has_numbered_folder() && !task_folders::is_free(before, &teammate.path) {
            hints.push(format!(
                "Another task has {} now. If a restored file names that folder, change it.",
                teammate.path
            ));
            teammate.path =
                task_folders::choose(&repository.store, before, teammate.root())?.into();
        }
        if before.worktrees().any(|other| other.port == teammate.port) {
            teammate.port = free_port(
                &teammate.lead_folder(),
                before.worktrees().map(|other| other.port),
            );
        }
        checkout::check_free(repository, before, &teammate)
            .map_err(|error| error.hint(where_files_are.clone()))?;
        hints.extend(drop_lapsed_claims(before, rescue, &mut teammate)?);
        let after = state_with(repository, before, rescue, &teammate).map_err(|error| {
            let make_room = "Clean up the teammate that has taken its place, and run this again.";
            error.without_hints().hint(make_room).hint(where_files_are)
        })?;
        let branch_tip = kept_tip.unwrap_or(rescued_tip);
        let head_off_branch = rescue.head.filter(|head| Some(*head) != rescue.tip);
        *state = after;
        let hints = hints
            .into_iter()
            .map(|hint| repository.place.sentence(hint))
            .collect();
        Ok(RestorePlan {
            repository,
            rescue,
            teammate,
            branch_tip,
            commit: head_off_branch.unwrap_or(branch_tip),
            hints,
        })
    }
}

/// Gives the teammate a new lead and folder, if its lead is gone or the team's repositories differ.
fn follow_lead(
    repository: &Repository,
    state: &State,
    rescue: &Rescue,
    teammate: &mut Teammate,
) -> Result<()> {
    let name = &rescue.teammate.name;
    if let Some(set) = &repository.set
        && teammate.set().as_ref() != Some(set)
    {
        let root = Root::beside_folder(&set.folder(), &rescue.team_settings.settings)?;
        teammate.path = root.path.join(name.as_str()).into();
        teammate.lead = repository.here.top.clone().into();
        // The team may have other repositories by now.
        if let Some(multi_repo) = teammate.multi_repo.take() {
            teammate.move_into_home(set.multi_repo(repository.id, multi_repo.home));
        }
    } else if repository.lead_of(teammate).is_err() {
        let lead = repository.lead(state)?;
        let root = Root::choose(&lead, &rescue.team_settings.settings)?;
        teammate.path = root.path.join(name.as_str()).into();
        teammate.adopted_into = None;
        teammate.lead = lead.top.into();
    }
    Ok(())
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
        || (rescue.teammate.keeps_branch() && !rescue.kind.keeps_index());
    let fits = tip == rescued_tip || (may_have_grown && repo.contains(tip, rescued_tip)?);
    Ok(fits.then_some(tip))
}

/// Drops the claims on files that newer teammates own, and returns a hint for each.
fn drop_lapsed_claims(
    state: &State,
    rescue: &Rescue,
    teammate: &mut Teammate,
) -> Result<Vec<String>> {
    let policy = state.policy(&teammate.target);
    let mut search = Search::new(state.case);
    let is_newer = |other: &Name| {
        state
            .find(other)
            .is_some_and(|found| found.created > rescue.time)
    };
    let mut hints = Vec::new();
    for claim in std::mem::take(&mut teammate.rights.claims) {
        let pattern = &claim.pattern;
        match policy.find_owned(&mut search, pattern, is_newer)? {
            Some((owner, path)) => hints.push(format!(
                "Its claim on `{pattern}` has lapsed, since {owner} now owns {path}."
            )),
            None => teammate.rights.claims.push(claim),
        }
    }
    Ok(hints)
}

/// Adds the teammate to a copy of the state, and checks that it takes nothing from the others.
fn state_with(
    repository: &Repository,
    before: &State,
    rescue: &Rescue,
    teammate: &Teammate,
) -> Result<State> {
    let mut after = before.clone();
    let known = after.find_team_settings(&teammate.team, &teammate.lead);
    let team_settings = known.unwrap_or(&rescue.team_settings).clone();
    after.set_team_settings(TeamSettings {
        lead: teammate.lead.clone(),
        guess: team_settings
            .guess
            .clone()
            .or(rescue.team_settings.guess.clone()),
        ..team_settings
    });
    after.teammates.push(teammate.clone());
    after.rank(&teammate.target)?;
    // This fails if `after` now has a cycle.
    after.before(teammate)?;
    check_ownership_kept(repository, before, &after, &[&teammate.target])?;
    Ok(after)
}
