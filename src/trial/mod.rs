//! Combined work is tried out in a worktree of its own, by `try`, `verify` and `[regenerate]`.
//!
//! Setting a worktree up from nothing often takes longer than the tests do. So a team keeps its
//! trial worktree, with its caches, and only switches it to the next commit. If one command is
//! using it, another gets a second one. All of them go with the team's last teammate,
//! and are then kept as spares like any other worktree.
//!
//! The lead is invited to look around in it, so what changes there may be someone's work.

mod reset;
mod together;

use std::path::Path;
use std::slice;

use serde::{Deserialize, Serialize};

use crate::checkout::spares::{Leaving, User};
use crate::checkout::{self, AfterCrash, Lead, Leads, Order, spares, submodules, tasks};
use crate::error::{Error, Result};
use crate::git::{Oid, RefChange};
use crate::inventory::Kind;
use crate::inventory::{Baseline, BuildCaches};
use crate::names::{Id, Name};
use crate::paths::RepoPath;
use crate::problem::Trying;
use crate::safety::{self, Intent, WorktreeStatus};
use crate::store::journal::step;
use crate::store::{Lock, Seat, State, Teammate, Worktree};
use crate::system::disk::{self, Moment};
use crate::system::interrupt;
use crate::system::processes::Callers;
use crate::team::Repository;

const RECORD: &str = "trial.json";
const IN_USE: &str = "trial.lock";

/// How teamtree last left a trial worktree.
#[derive(Serialize, Deserialize)]
struct Record {
    tip: Oid,
    /// When teamtree or `setup` last wrote there.
    #[serde(default = "ever")]
    prepared_at: Moment,
    /// When `verify` last ended there, if that was later.
    #[serde(default = "ever")]
    verified_at: Moment,
    /// Whether `setup` makes ignored files other than caches. Each use takes those out.
    #[serde(default)]
    setup_has_output: bool,
}

fn ever() -> Moment {
    Moment::EVER
}

impl Record {
    fn new(commit: Oid) -> Record {
        Record {
            tip: commit,
            prepared_at: ever(),
            verified_at: ever(),
            setup_has_output: false,
        }
    }
}

/// A trial worktree that this command has to itself.
pub struct Trial<'a> {
    repository: &'a Repository,
    pub worktree: Worktree,
    record: Record,
    /// Whether nothing but its first `setup` has run there.
    is_new: bool,
    /// A failure of the first `setup`, which need not be repeated for the same commit.
    setup_failure: Option<Error>,
    _in_use: Lock,
    /// The trial worktrees of the team's other repositories.
    others: Option<together::Others>,
}

impl<'a> Trial<'a> {
    /// Takes a free trial worktree that is made as `model`'s was, or makes one at `commit`.
    pub fn open(repository: &'a Repository, model: &Teammate, commit: Oid) -> Result<Trial<'a>> {
        let state = repository.store.read()?;
        let root = match repository.caller(&state) {
            // Inside its fence or sandbox, a teammate can write only in its own two folders.
            Some(caller) if tempfile::tempfile_in(model.root()).is_err() => caller.out(),
            _ => model.root().to_owned(),
        };
        match model.seat {
            Some(_) => together::open(repository, model, &root, commit),
            None => Trial::open_in(repository, model, &root, None, commit),
        }
    }

    /// With a `home`, only the trial worktree of that name will do.
    fn open_in(
        repository: &'a Repository,
        model: &Teammate,
        root: &Path,
        home: Option<&(Name, Id)>,
        commit: Oid,
    ) -> Result<Trial<'a>> {
        let state = repository.store.read()?;
        let fits = |trial: &&Worktree| {
            trial.root() == root
                && trial.team == model.team
                && trial.lead == model.lead
                && trial.carries == model.carries
                && trial.follows_guess == model.follows_guess
                && home.is_none_or(|(name, _)| trial.name == *name)
        };
        for worktree in state.trials.iter().filter(fits) {
            let Some(trial) = Trial::take(repository, worktree)? else {
                continue;
            };
            if trial.status()?.out_of_order().is_none() {
                return Ok(trial);
            }
            // Someone has left it in the middle of something. If it cannot go yet, it stays as it
            // is.
            let _ = trial.remove();
        }
        Trial::make(repository, model, root, home, commit)
    }

    fn take(repository: &'a Repository, worktree: &Worktree) -> Result<Option<Trial<'a>>> {
        if !worktree.is_ready() {
            return Ok(None);
        }
        let Ok(admin) = repository.admin(worktree) else {
            return Ok(None);
        };
        let Some(in_use) = Lock::try_new(&admin.note(IN_USE))? else {
            return Ok(None);
        };
        let unknown = Record::new(worktree.base);
        let record = disk::read_json(&admin.note(RECORD))?.unwrap_or(unknown);
        Ok(Some(Trial {
            repository,
            worktree: worktree.clone(),
            record,
            is_new: false,
            setup_failure: None,
            _in_use: in_use,
            others: None,
        }))
    }

    fn make(
        repository: &'a Repository,
        model: &Teammate,
        root: &Path,
        home: Option<&(Name, Id)>,
        commit: Oid,
    ) -> Result<Trial<'a>> {
        let lead = Lead::inspect(repository.git()?, &repository.lead_of(model)?)?;
        let run = repository.run()?;
        let mut state = repository.store.lock()?;
        let crew = state.crew(model).clone();
        let names = spares::in_root(&repository.store, User::Trial, root)?.into_iter();
        let mut names = names.filter(|it| it.home.is_none()).map(|it| it.name);
        let name = names.find(|name| state.worktrees().all(|it| it.name != *name));
        let name = name.unwrap_or_else(|| Name::nearest(&format!("try-{}", Id::random())));
        let mut worktree = Worktree::new(
            home.map_or(&name, |it| &it.0),
            &crew,
            root,
            commit,
            run,
            &state,
        );
        worktree.carries = model.carries;
        worktree.follows_guess = model.follows_guess;
        if let Some((seat, (_, home))) = model.seat.clone().zip(home) {
            together::seat(
                repository,
                &mut worktree,
                Seat {
                    home: *home,
                    ..seat
                },
                &state,
            )?;
        }
        state.trials.push(worktree.clone());
        let mut settings = state.settings(&worktree).clone();
        if worktree.seat.is_some() {
            // It runs once the other repositories are there too.
            settings.setup = None;
        }

        let worktrees = slice::from_ref(&worktree);
        let order = Order {
            lead: &lead,
            worktrees,
            branch_tip: commit,
            commit,
            carry_plan: &lead.plan_carry_for(model, &settings.carry)?,
            settings: &settings,
            after_crash: AfterCrash::Remove,
        };
        let made = checkout::provision(repository, state, &order).and_then(|provisioned| {
            interrupt::check()?;
            let mut trial = Trial {
                repository,
                worktree: worktree.clone(),
                record: Record::new(commit),
                is_new: true,
                setup_failure: provisioned.setup.err(),
                _in_use: Lock::wait(&repository.admin(&worktree)?.note(IN_USE))?,
                others: None,
            };
            trial.note_as_left()?;
            let mut state = repository.store.lock()?;
            checkout::activate(repository, &mut state, worktrees)?;
            trial.worktree = state.worktree_mut(worktree.id)?.clone();
            drop(state);
            trial.note_setup()?;
            Ok(trial)
        });
        made.inspect_err(|_| drop(safety::scrap(repository, &worktree)))
    }

    /// Notes that all in the worktree is teamtree's doing so far, and need not be rescued.
    pub fn note_as_left(&mut self) -> Result<()> {
        self.record.prepared_at = Moment::now_in(&self.repository.store.path(""))?;
        self.note_verified()
    }

    /// Notes that `verify` has ended.
    pub fn note_verified(&mut self) -> Result<()> {
        if let Some(others) = &self.others {
            others.note(Trial::note_verified)?;
        }
        self.record.verified_at = Moment::now_in(&self.repository.store.path(""))?;
        disk::write_json(
            &self.repository.admin(&self.worktree)?.note(RECORD),
            &self.record,
        )
    }

    fn note_setup(&mut self) -> Result<()> {
        let state = self.repository.store.read()?;
        if tasks::setup_of(&self.worktree, state.settings(&self.worktree)).is_some() {
            let inventory =
                self.status()?
                    .inventory(self.repository, &state, BuildCaches::TakeOnTrust)?;
            self.record.setup_has_output |= reset::has_output(&inventory);
        }
        self.note_as_left()
    }

    fn status(&self) -> Result<WorktreeStatus> {
        let mate = Teammate::new(self.worktree.clone());
        Ok(safety::look(self.repository, &[&mate], Callers::Count)?.swap_remove(0))
    }

    /// Gives the worktree exactly the files of `commit`, besides what `setup` made and the caches.
    /// The paths in `also_reset` are put back even if `setup` has changed them.
    pub fn switch_to(&mut self, commit: Oid, also_reset: &[RepoPath]) -> Result<()> {
        if std::mem::take(&mut self.is_new) && commit == self.record.tip && also_reset.is_empty() {
            return Ok(());
        }
        let repo = self.repository.git()?;
        let status = self.status()?;
        status.prove(self.repository)?;
        let tip = status.tip.unwrap_or(self.record.tip);
        let changed = status.known_uncommitted();
        let to_write = [&repo.changed_paths(tip, commit)?, also_reset].concat();
        let state = self.repository.store.read()?;
        let inventory = status.inventory(self.repository, &state, BuildCaches::TakeOnTrust)?;
        let mut clearing = self.plan_clearing(&inventory);
        clearing
            .to_delete
            .extend(self.misplaced_caches(&status, &inventory, commit)?);
        let was_installed = |path: &RepoPath| status.baseline.packages.contains_key(path);
        if self.record.setup_has_output || clearing.to_delete.iter().any(was_installed) {
            Baseline::mark_setup_as_due(&self.repository.admin(&self.worktree)?)?;
        }
        self.clear_out(&status, &clearing)?;

        let top = &self.worktree.path;
        let files = self.worktree.work_tree();
        let mut entries = Vec::new();
        for path in changed {
            let entry = repo.file_entry(tip, &path)?;
            entries.push((path, entry));
        }
        if !entries.is_empty() {
            files.set_index_entries(repo, &entries)?;
        }
        if !entries.is_empty() || inventory.items.iter().any(|item| item.kind == Kind::Edit) {
            files.check_out_index()?;
        }

        checkout::make_way(self.repository, &self.worktree, &to_write)?;
        if tip != commit {
            files.switch_files(tip, commit)?;
            step();
            repo.change_refs([RefChange::Set(self.worktree.branch().reference(), commit)])?;
            submodules::follow(repo, &self.worktree.lead, top, tip)?;
            submodules::populate(&self.worktree.lead, top)?;
        }
        self.record.tip = commit;
        self.note_as_left()
    }

    /// Carries the lead's settings in anew, and runs `setup` again if the commit calls for that.
    pub fn set_up(&mut self) -> Result<()> {
        match self.others.take() {
            Some(others) => {
                let outcome = others.set_up_with(self);
                self.others = Some(others);
                outcome
            }
            None => self.set_up_alone(),
        }
    }

    fn set_up_alone(&mut self) -> Result<()> {
        let tip = self.record.tip;
        let admin = self.repository.admin(&self.worktree)?;
        let set_up_for = Baseline::read(&admin)?
            .set_up_for
            .unwrap_or(self.worktree.base);
        let failure = self.setup_failure.take();
        if let Some(failure) = failure
            && tip == set_up_for
        {
            return Err(failure);
        }
        if self.repository.git()?.has_commit(set_up_for)? && self.goes_backwards(set_up_for, tip)? {
            self.tear_down()?;
            Baseline::mark_setup_as_due(&admin)?;
        }
        let outcome = checkout::refresh(self.repository, &Leads::default(), &self.worktree, tip);
        Baseline::update(&admin, |baseline| baseline.set_up_for = Some(tip))?;
        self.note_setup()?;
        outcome.map(drop)
    }

    /// Tells whether `new` lacks work that `old` had. A database would still have its migrations.
    fn goes_backwards(&self, old: Oid, new: Oid) -> Result<bool> {
        let repo = self.repository.git()?;
        let mut lacks_a_commit = false;
        for commit in repo.commits_only_in(old, &[new])? {
            lacks_a_commit |= repo.parents(commit)?.len() < 2;
        }
        Ok(lacks_a_commit && repo.tree_of(old)? != repo.tree_of(new)?)
    }

    fn tear_down(&self) -> Result<()> {
        let state = self.repository.store.read()?;
        tasks::run_teardown(
            self.repository,
            &self.worktree,
            state.settings(&self.worktree),
        )
    }

    fn remove(self) -> Result<()> {
        let state = self.repository.store.read()?;
        // Its failure has been shown. Nothing that it could save is anyone's work.
        let _ = self.tear_down();
        let status = self.status()?;
        status.clear(self.repository, &state, Intent::Discard)?;
        let inventory = status.inventory(self.repository, &state, BuildCaches::Search)?;
        let copies = spares::copies_of(&status.baseline, &self.worktree.path);
        self.clear_out(&status, &self.plan_clearing(&inventory))?;
        step();
        // It is kept whenever the worktrees that it has served are.
        let settings = state.settings(&self.worktree);
        let tasks = spares::in_root(&self.repository.store, User::Task, self.worktree.root())?;
        if let Ok(seen) = status.inspection()
            && let Some(head) = seen.head.commit
            && (settings.spares > 0 || !tasks.is_empty())
        {
            let leaving = Leaving {
                worktree: &self.worktree,
                user: User::Trial,
                head,
                inventory: &inventory,
                copies,
                baseline: &status.baseline,
                admin: &seen.admin,
            };
            // A spare only saves time. It cannot be made across file systems, for one.
            let _ = safety::keep_trial_as_spare(self.repository, leaving, settings);
        }
        safety::scrap(self.repository, &self.worktree)?;
        if let Some(root) = root_above_private(&self.worktree) {
            let _held = self.repository.store.hold()?;
            checkout::release_root(self.repository, root);
        }
        Ok(())
    }
}

/// Returns the team's root if this trial worktree is in the out folder of one teammate.
fn root_above_private(trial: &Worktree) -> Option<&Path> {
    let is_private = trial.root().extension().is_some_and(|it| it == "out");
    trial.root().parent().filter(|_| is_private)
}

/// Removes the trial worktrees of teams that have no teammate left, and tells why any stays.
pub fn remove_unneeded(repository: &Repository) -> Result<Vec<Error>> {
    // The first repository is the last that a teammate leaves, so it speaks for all.
    let state = repository.store.read()?;
    let mut homes = unneeded(&state);
    homes.retain(|trial| trial.seat.is_none() || trial.team == repository.label);
    let mut failures = Vec::new();
    for trial in &homes {
        // Its failure has been shown. Nothing that it could save is anyone's work.
        let _ = checkout::home::tear_down(repository, trial);
    }
    for part in repository.present_parts().iter().rev() {
        let mut trials = part.store.read()?.trials;
        trials.retain(|it| homes.iter().any(|home| home.home() == it.home()));
        failures.extend(remove_all(part, &trials)?);
    }
    Ok(failures)
}

fn unneeded(state: &State) -> Vec<&Worktree> {
    let is_needed = |trial: &Worktree| {
        let is_private = root_above_private(trial).is_some();
        let uses = |mate: &Teammate| {
            mate.lead == trial.lead && (!is_private || mate.out() == trial.root())
        };
        state.team(&trial.team).any(uses)
    };
    state.trials.iter().filter(|it| !is_needed(it)).collect()
}

fn remove_all(repository: &Repository, trials: &[Worktree]) -> Result<Vec<Error>> {
    let mut failures = Vec::new();
    for worktree in trials {
        let outcome = match Trial::take(repository, worktree)? {
            Some(trial) => trial.remove(),
            None if worktree.is_ready() && repository.admin(worktree).is_err() => {
                safety::scrap(repository, worktree)
            }
            None => Ok(()),
        };
        if let Err(cause) = outcome {
            failures.push(
                Trying::FolderStays {
                    folder: &worktree.path,
                    cause,
                }
                .into(),
            );
        }
    }
    Ok(failures)
}
