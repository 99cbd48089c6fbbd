//! Finds a free trial worktree of each repository, and makes those that are lacking.

use std::path::{Path, PathBuf};

use super::{Trial, TrialSetting, TrialWorktree};
use crate::carry::CarryPlan;
use crate::checkout::{Lead, check_free, spares};
use crate::error::Result;
use crate::git::Oid;
use crate::names::{Id, Name};
use crate::provision::{OnSetupFailure, Source, WorktreeSpec, provision};
use crate::store::{Lock, MultiRepoInfo, Settings, State, Teammate, Worktree};
use crate::team::{InRepository, Repository, Snapshot, Team};

/// Where the trial is to lie.
struct Site {
    root: PathBuf,
    /// The folder that holds the worktrees of several repositories side by side.
    home: Option<Home>,
}

struct Home {
    name: Name,
    id: Id,
    in_use: Lock,
}

/// A trial worktree that one repository lacks.
struct MissingWorktree<'a, 'm> {
    repository: &'a Repository,
    /// The teammate that it is to be made like.
    model: &'m Teammate,
    commit: Oid,
    lead: Lead,
}

/// A trial worktree that has been put into the state, with what it is to be made from.
struct PlannedWorktree {
    worktree: Worktree,
    settings: Settings,
    carry_plan: CarryPlan,
}

pub(super) fn take_or_make<'a>(setting: &TrialSetting<'a>, model: &Teammate) -> Result<Trial<'a>> {
    let team = setting.team;
    team.repositories()?;
    let snapshot = team.read()?;
    let site = Site::choose(&snapshot, model)?;
    let (mut worktrees, mut lacking) = (Vec::new(), Vec::new());
    for (repository, state) in snapshot.repositories() {
        let Some(own_model) = model_in(repository, state, model) else {
            continue;
        };
        let mut take_or_note = || {
            let commit = match setting.commit_of(repository) {
                Some(wanted) => wanted.commit,
                None => usual_commit(repository, own_model, &model.name)?,
            };
            match site.take_free(repository, state, own_model, commit)? {
                Some(worktree) => worktrees.push(worktree),
                None => lacking.push(MissingWorktree {
                    repository,
                    model: own_model,
                    commit,
                    lead: Lead::inspect(repository.git()?, &repository.lead_of(own_model)?)?,
                }),
            }
            Ok(())
        };
        take_or_note().in_repository(repository)?;
    }
    if !lacking.is_empty() {
        let port = worktrees.first().map(|taken| taken.worktree.port);
        worktrees.extend(site.make(team, &lacking, port)?);
        worktrees.sort_by_key(|worktree| worktree.repository.id);
    }
    Ok(Trial {
        worktrees,
        _home_in_use: site.home.map(|home| home.in_use),
    })
}

/// Finds the model's own record in a repository, or else that of any other member of its team.
fn model_in<'m>(
    repository: &Repository,
    state: &'m State,
    model: &'m Teammate,
) -> Option<&'m Teammate> {
    if model
        .multi_repo
        .as_ref()
        .is_none_or(|multi_repo| multi_repo.number == repository.id)
    {
        return Some(model);
    }
    state
        .team(&model.team)
        .min_by_key(|teammate| teammate.name != model.name)
}

/// Returns the tip of the named teammate's branch, or that of the target if it has none here.
fn usual_commit(repository: &Repository, teammate: &Teammate, name: &Name) -> Result<Oid> {
    let branch = if teammate.name == *name {
        Some(teammate.branch())
    } else {
        teammate.target.clone()
    };
    match branch {
        Some(branch) => Ok(repository.git()?.tip(&branch)?.unwrap_or(teammate.base)),
        None => Ok(teammate.base),
    }
}

impl Site {
    fn choose(snapshot: &Snapshot, model: &Teammate) -> Result<Site> {
        let root = match snapshot.caller() {
            // Inside its fence or sandbox, a teammate can write only in its own two folders.
            Some(caller) if tempfile::tempfile_in(model.root()).is_err() => caller.out(),
            _ => model.root().to_owned(),
        };
        let home = match model.multi_repo {
            Some(_) => Some(Home::lock_a_free_one(snapshot, model, &root)?),
            None => None,
        };
        Ok(Site { root, home })
    }

    fn take_free<'a>(
        &self,
        repository: &'a Repository,
        state: &State,
        model: &Teammate,
        commit: Oid,
    ) -> Result<Option<TrialWorktree<'a>>> {
        let fits = |trial: &&Worktree| {
            is_made_like(trial, model, &self.root)
                && trial.lead == model.lead
                && trial.follows_guess == model.follows_guess
                && self
                    .home
                    .as_ref()
                    .is_none_or(|home| trial.name == home.name)
        };
        for worktree in state.trials.iter().filter(fits) {
            let Some(trial) = TrialWorktree::take(repository, worktree, commit)? else {
                continue;
            };
            if trial.status()?.out_of_order().is_none() {
                return Ok(Some(trial));
            }
            // Someone has left it in the middle of something. If it cannot go yet, it stays as it is.
            let _ = trial.remove();
        }
        Ok(None)
    }

    /// `port` is that of the home's other worktrees, if it has any.
    fn make<'a>(
        &self,
        team: &Team,
        lacking: &[MissingWorktree<'a, '_>],
        mut port: Option<u16>,
    ) -> Result<Vec<TrialWorktree<'a>>> {
        let mut states = team.lock()?;
        let mut planned = Vec::new();
        for missing in lacking {
            let state = &mut states[missing.repository.id];
            let mut worktree = self
                .plan_worktree(missing, state)
                .in_repository(missing.repository)?;
            worktree.port = *port.get_or_insert(worktree.port);
            state.trials.push(worktree.clone());
            let settings = state.settings(&worktree).clone();
            let carry_plan = missing
                .lead
                .plan_carry_for(missing.model, &settings.carry)?;
            planned.push(PlannedWorktree {
                worktree,
                settings,
                carry_plan,
            });
        }
        let mut specs = Vec::new();
        for (missing, plan) in lacking.iter().zip(&planned) {
            specs.push(WorktreeSpec {
                repository: missing.repository,
                worktree: plan.worktree.clone(),
                source: Source::New {
                    branch_tip: missing.commit,
                    commit: missing.commit,
                    upstream: None,
                },
                lead: &missing.lead,
                carry_plan: &plan.carry_plan,
                settings: &plan.settings,
                // In a home, `setup` runs once the other worktrees have their commits too.
                runs_setup: self.home.is_none(),
                folder_setup: None,
                overlay: None,
            });
        }
        let mut made = Vec::new();
        let claim_all = || {
            for (missing, spec) in lacking.iter().zip(&specs) {
                made.push(TrialWorktree::claim_new(
                    missing.repository,
                    &spec.worktree,
                    missing.commit,
                )?);
            }
            Ok(())
        };
        let provisioned = provision(
            team,
            states,
            &specs,
            OnSetupFailure::KeepAndReport,
            claim_all,
        )
        .map_err(|failure| failure.cause)?;
        for worktree in &mut made {
            worktree.note_as_made(provisioned.setup_failure.clone())?;
        }
        Ok(made)
    }

    fn plan_worktree(&self, lacking: &MissingWorktree, state: &State) -> Result<Worktree> {
        let MissingWorktree {
            repository,
            model,
            commit,
            ..
        } = *lacking;
        let name = match &self.home {
            Some(home) => home.name.clone(),
            None => self.free_name(repository, state)?,
        };
        let run = repository.run()?;
        let mut worktree = Worktree::new(
            &name,
            state.team_settings(model),
            &self.root,
            commit,
            run,
            state,
        );
        worktree.carries = model.carries;
        worktree.follows_guess = model.follows_guess;
        if let (Some(multi_repo), Some(home)) = (model.multi_repo.clone(), &self.home) {
            worktree.move_into_home(MultiRepoInfo {
                home: home.id,
                ..multi_repo
            });
            // The one that has this place may have been left in the middle of something.
            check_free(repository, state, &worktree)?;
        }
        Ok(worktree)
    }

    /// Prefers the name of a spare, which serves only a worktree at the same path.
    fn free_name(&self, repository: &Repository, state: &State) -> Result<Name> {
        let spares = spares::in_root(&repository.store, spares::User::Trial, &self.root)?;
        let mut names = spares
            .into_iter()
            .filter(|spare| spare.home.is_none())
            .map(|spare| spare.name);
        let name = names.find(|name| state.worktrees().all(|other| other.name != *name));
        Ok(name.unwrap_or_else(|| name_for(Id::random())))
    }
}

impl Home {
    /// Locks a home that fits and that no command is using. If all are in use, it names a new one.
    fn lock_a_free_one(snapshot: &Snapshot, model: &Teammate, root: &Path) -> Result<Home> {
        let store = &snapshot.team.first().store;
        let trials = snapshot.first().trials.iter();
        let known = trials
            .filter(|trial| is_made_like(trial, model, root))
            .filter_map(|trial| Some(trial.multi_repo.as_ref()?.home));
        let spares = spares::in_root(store, spares::User::Trial, root)?;
        let mut ids = known.chain(spares.into_iter().filter_map(|spare| spare.home));
        loop {
            let id = ids.next().unwrap_or_else(Id::random);
            let name = name_for(id);
            let lock_file = store.folder("queues")?.join(format!("{name}.home"));
            if let Some(in_use) = Lock::try_new(&lock_file)? {
                return Ok(Home { name, id, in_use });
            }
        }
    }
}

fn is_made_like(trial: &Worktree, model: &Teammate, root: &Path) -> bool {
    trial.root() == root && trial.team == model.team && trial.carries == model.carries
}

fn name_for(id: Id) -> Name {
    Name::nearest(&format!("try-{id}"))
}
