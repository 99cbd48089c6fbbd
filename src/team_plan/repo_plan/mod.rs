//! Everything that `up` decides and checks in one repository, before its first change.

mod hints;

use std::collections::BTreeSet;

use super::adopt::Adoption;
use super::checks::{self, has_new_duties};
use super::origin::{self, BaseAndTarget, TeammateConfigs};
use super::request::{Change, Request, Setup};
use super::roster::{self, Roster};
use super::{branches, changes};
use crate::carry::CarryPlan;
use crate::checkout::task_folders;
use crate::checkout::{self, Lead, Root, tasks};
use crate::error::{Error, Result};
use crate::git::{Oid, Repo};
use crate::hint::Hint;
use crate::integrate::check_ownership_kept;
use crate::inventory::Baseline;
use crate::names::{Branch, Id, Name};
use crate::ownership::{Mode, Pattern, Search};
use crate::patterns::Reader;
use crate::problem::{StartProblem, doctor_fix};
use crate::safety::recover::needs_recovery;
use crate::store::{
    Guess, Import, Phase, Purpose, Settings, State, TeamSettings, Teammate, Worktree,
};
use crate::team::Repository;
use crate::text;

/// The state as `up` will leave it, and what the new worktrees are made from.
pub struct RepoPlan<'t> {
    pub repository: &'t Repository,
    pub before: State,
    pub after: State,
    pub team_settings: TeamSettings,
    /// The settings of the new worktrees: the team's, or those guessed for a task.
    pub settings: Settings,
    pub lead: Lead,
    pub carry_plan: CarryPlan,
    pub base: Oid,
    /// A target that `--into` names and that does not exist yet.
    pub new_target: Option<Branch>,
    pub adoption: Option<Adoption>,
    pub members: Vec<PlannedMember>,
    pub hints: Vec<Hint>,
    /// The patterns that teammates own from now on and did not before.
    new_patterns: Vec<(Name, Pattern)>,
}

/// A teammate that this `up` is about.
pub struct PlannedMember {
    pub id: Id,
    pub change: Change,
    /// The teammate exists already, and its `setup` is to run again.
    pub sets_up_again: bool,
}

/// What the command line, the team file and the repository say, before it is applied to anyone.
struct Inputs<'a> {
    request: &'a Request,
    configs: TeammateConfigs,
    roster: Roster,
    base_and_target: BaseAndTarget,
    root: Root,
    /// The target that the command line or the team file names.
    into: Option<Branch>,
    reader: Reader<'a>,
}

impl<'t> RepoPlan<'t> {
    /// Passing the `lead` of an earlier plan saves a second look at the lead checkout.
    pub(super) fn make(
        repository: &'t Repository,
        before: &State,
        request: &Request,
        lead: Option<Lead>,
    ) -> Result<RepoPlan<'t>> {
        let repo = repository.git()?;
        let (team, location) = origin::team_and_lead(repository, before, request)?;
        let (team_settings, configs) =
            origin::team_settings(repository, before, request, team, &location.top)?;
        let into = origin::into(repo, request, &team_settings)?;
        let base_and_target =
            BaseAndTarget::choose(repo, &location, request.base.as_deref(), into.as_ref())?;
        let root = match &request.share {
            Some(share) => Root {
                path: share.root.clone(),
                is_fallback: false,
            },
            None => Root::choose(&location, &team_settings.settings)?,
        };
        let roster = roster::roster(before, request, &team_settings, &configs)?;
        let inspect = || match lead {
            Some(lead) => Ok(lead),
            None => Lead::inspect(repo, &location),
        };
        let (lead, case) = rayon::join(inspect, || repo.case_in(&location.top));
        let settings = match &request.guess {
            Some(guess) => Settings {
                is_guessed: true,
                ..guess.into()
            },
            None => team_settings.current_settings().clone(),
        };
        let mut plan = RepoPlan {
            repository,
            settings,
            before: before.clone(),
            after: before.clone(),
            team_settings,
            lead: lead?,
            carry_plan: CarryPlan::default(),
            base: base_and_target.base,
            new_target: None,
            adoption: Adoption::find(repository, before, request)?,
            members: Vec::new(),
            hints: Vec::new(),
            new_patterns: Vec::new(),
        };
        if !request.no_carry {
            plan.carry_plan = plan.lead.plan_carry(&plan.settings.carry)?;
        }
        plan.after.case = case?;
        let inputs = Inputs {
            request,
            configs,
            roster,
            reader: Reader::new(repo, base_and_target.base, plan.after.case),
            base_and_target,
            root,
            into,
        };
        plan.record_team_settings(&inputs.reader)?;
        plan.record_teammates(repository, &inputs)?;
        let targets = plan.share_out_files(&inputs)?;
        plan.list_members(repository, &inputs)?;
        plan.check_patterns(&inputs)?;
        plan.check_rights(repository, request, &targets)?;
        if request.take_changes {
            crate::authority::require(
                repository,
                before,
                "take the lead's changes",
                crate::authority::Scope::Repository,
            )?;
            changes::check_lead(&plan)?;
        }
        if let Some(first) = plan
            .with(Change::Created)
            .find(|teammate| teammate.keeps_plain_folder())
        {
            crate::carry::folder::list(first)?;
        }
        plan.add_hints(repo, &inputs)?;
        Ok(plan)
    }

    fn old_team_settings(&self) -> Option<&TeamSettings> {
        self.before
            .find_team_settings(&self.team_settings.team, &self.team_settings.lead)
    }

    fn record_team_settings(&mut self, reader: &Reader) -> Result<()> {
        self.team_settings.shared = reader.parse_all(
            &self.team_settings.settings.shared,
            &self.team_settings.shared,
        )?;
        if self.settings.is_guessed {
            self.team_settings.guess = Some(Guess {
                settings: self.settings.clone(),
                shared: reader.parse_all(&self.settings.shared, &[])?,
            });
        }
        if self.old_team_settings().is_none() {
            let changes = self.lead.status.changes.iter();
            self.team_settings.left_behind = changes
                .map(|change| self.team_settings.stamp(&change.path))
                .collect();
        }
        self.after.set_team_settings(self.team_settings.clone());
        Ok(())
    }

    fn record_teammates(&mut self, repository: &Repository, inputs: &Inputs) -> Result<()> {
        let repo = repository.git()?;
        branches::check_request(&self.before, inputs.request)?;
        for name in inputs.roster.keys() {
            let old = self.before.find(name);
            let mut teammate = match old {
                Some(old) => self.existing_teammate(repo, old, inputs)?,
                None => self.new_teammate(repository, name, inputs)?,
            };
            if let Some(config) = inputs.configs.get(name) {
                roster::apply_config(&mut teammate, config, &inputs.reader)?;
            }
            roster::apply_request(
                &mut teammate,
                inputs.request,
                &inputs.roster,
                &inputs.reader,
            )?;
            if let Some(old) = old {
                *self.after.by_id_mut(old.id)? = teammate;
            } else {
                let (typed, adoption) = (inputs.request.branch.as_ref(), self.adoption.as_ref());
                branches::assign(repository, &self.after, &mut teammate, typed, adoption)?;
                teammate.has_copied_branch = inputs.request.pull_request.is_some()
                    && teammate.has_adopted_branch
                    && teammate.makes_branch();
                checkout::check_free(repository, &self.after, &teammate)?;
                self.after.teammates.push(teammate);
            }
        }
        for name in &inputs.request.after {
            if !inputs.configs.contains_key(name) {
                self.after.get(name)?;
            }
        }
        let target = &inputs.base_and_target.target;
        if let Some(branch) = target
            && self.after.peers(target).next().is_some()
            && repository.git()?.tip(branch)?.is_none()
        {
            self.new_target = target.clone();
        }
        Ok(())
    }

    fn existing_teammate(&self, repo: &Repo, old: &Teammate, inputs: &Inputs) -> Result<Teammate> {
        if old.team != self.team_settings.team || old.lead != self.team_settings.lead {
            let problem = StartProblem::NameInAnotherTeam {
                name: &old.name,
                team: &old.team,
                lead: &old.lead,
            };
            return Err(problem.into());
        }
        let mut teammate = old.clone();
        let has_new_into =
            |old: &TeamSettings| old.settings.into != self.team_settings.settings.into;
        let is_asked =
            inputs.request.into.is_some() || self.old_team_settings().is_some_and(has_new_into);
        if is_asked && inputs.into.is_some() && inputs.into != old.target {
            set_target(repo, &mut teammate, inputs.into.as_ref())?;
        }
        Ok(teammate)
    }

    fn new_teammate(
        &self,
        repository: &Repository,
        name: &Name,
        inputs: &Inputs,
    ) -> Result<Teammate> {
        let repo = repository.git()?;
        // The run that is to make it gets its id only once the plan holds.
        let by = Id::random();
        let root = &inputs.root.path;
        let worktree = Worktree::new(name, &self.team_settings, root, self.base, by, &self.after);
        let mut teammate = Teammate::new(worktree);
        if let Some(share) = &inputs.request.share
            && let Some(planned) = share.locations.get(name)
        {
            teammate.path = planned.root.join(name.as_str()).into();
            teammate.port = planned.port;
            teammate.move_into_home(planned.multi_repo.clone());
        } else if inputs.request.for_task {
            teammate.path = task_folders::choose(&repository.store, &self.after, root)?.into();
        }
        if let Some(adoption) = &self.adoption {
            adoption.settle(&mut teammate);
        }
        teammate.carries = !inputs.request.no_carry;
        teammate.viewed.clone_from(&inputs.request.viewed);
        teammate.is_rival = inputs.request.for_race;
        teammate.rights.is_for_a_task = inputs.request.for_task;
        teammate.follows_guess = self.settings.is_guessed;
        if inputs.request.for_host {
            teammate.purpose = Purpose::Hosted;
        }
        set_target(repo, &mut teammate, inputs.base_and_target.target.as_ref())?;
        // A base that is ahead of its target was chosen to land with the work, so it is no import.
        if inputs.base_and_target.is_base_on_target(repo)? {
            teammate.imports.push(Import { commit: self.base });
        }
        Ok(teammate)
    }

    /// Decides who gets the files that several patterns match. Returns the targets concerned.
    fn share_out_files(&mut self, inputs: &Inputs) -> Result<BTreeSet<Option<Branch>>> {
        let names: Vec<&Name> = inputs.roster.keys().collect();
        let teammates: Result<Vec<_>> = names.iter().map(|name| self.after.get(name)).collect();
        // This fails if `after` has a cycle.
        self.after.in_order(&teammates?)?;
        let as_they_were = names.iter().filter_map(|name| self.before.find(name));
        let concerned = self
            .after
            .team(&self.team_settings.team)
            .chain(as_they_were);
        let targets: BTreeSet<_> = concerned.map(|teammate| teammate.target.clone()).collect();
        for target in &targets {
            self.after.rank(target)?;
        }
        for typed in &inputs.request.split {
            let pattern = inputs.reader.parse(typed)?;
            roster::deal(&mut self.after, &names, &pattern, &inputs.reader)?;
        }
        Ok(targets)
    }

    /// Works out what `up` changes for each teammate. A missing worktree gets a hint, or is an
    /// error if the worktrees of all members are missing.
    fn list_members(&mut self, repository: &Repository, inputs: &Inputs) -> Result<()> {
        let mut missing = Vec::new();
        for name in inputs.roster.keys() {
            let teammate = self.after.get(name)?;
            let mut member = PlannedMember {
                id: teammate.id,
                change: Change::Created,
                sets_up_again: false,
            };
            if let Some(old) = self.before.find(name) {
                repository.check_recovered(&old.branch())?;
                let is_there = repository
                    .git_dir_of(old)
                    .is_ok_and(|git_dir| git_dir.is_linked_from(&old.path));
                let was_cut_short =
                    matches!(old.phase, Phase::SettingUp { by } if !repository.is_alive(by));
                if !is_there && (old.is_ready() || was_cut_short) {
                    missing.push(old);
                }
                let can_resume = is_there && was_cut_short;
                member.sets_up_again = can_resume
                    || (is_there
                        && old.is_ready()
                        && self.is_setup_due(repository, old, teammate, inputs));
                let has_new_variables =
                    old.templates(&self.before) != teammate.templates(&self.after);
                member.change = if can_resume {
                    Change::Resumed
                } else if has_new_duties(old, teammate)
                    || has_new_variables
                    || old.sparse != teammate.sparse
                    || member.sets_up_again
                {
                    Change::Updated
                } else {
                    Change::Unchanged
                };
            }
            self.members.push(member);
        }
        if missing.len() == self.members.len() {
            let problem = |teammate: &&Teammate| {
                let name = &teammate.name;
                Error::from(StartProblem::WorktreeMissing {
                    name,
                    path: &teammate.path,
                })
            };
            let shown = missing.iter().take(text::LISTED).map(problem);
            if let Some(error) = Error::combine(shown) {
                return Err(error);
            }
        }
        if !missing.is_empty() {
            let names = text::list(missing.iter().map(|teammate| &teammate.name));
            let text = format!("The worktree of {names} is missing. To mend that");
            self.hints.push(Hint::run(text, doctor_fix()));
        }
        Ok(())
    }

    fn is_setup_due(
        &self,
        repository: &Repository,
        old: &Teammate,
        new: &Teammate,
        inputs: &Inputs,
    ) -> bool {
        let Some(script) = tasks::setup_of(new, &self.settings) else {
            return false;
        };
        match inputs.request.setup {
            Setup::Command(ref typed) => typed == script,
            Setup::Skip => false,
            Setup::AsDeclared if repository.caller(&self.before).is_some() => false,
            Setup::AsDeclared => {
                let baseline = repository
                    .git_dir_of(old)
                    .and_then(|git_dir| Baseline::read(&git_dir));
                match baseline.map(|baseline| baseline.setup.has_succeeded(script)) {
                    Ok(Some(has_succeeded)) => !has_succeeded,
                    // Without a record, the last `up` shows which script ran.
                    _ => tasks::setup_of(old, self.before.settings(old)) != Some(script),
                }
            }
        }
    }

    /// Checks the patterns that are new, and notes them.
    fn check_patterns(&mut self, inputs: &Inputs) -> Result<()> {
        let mut search = Search::new(self.after.case);
        for name in inputs.roster.keys() {
            let teammate = self.after.get(name)?;
            let old = self.before.find(name);
            let known = old
                .map(|old| old.rights.owned_patterns())
                .unwrap_or_default();
            for pattern in teammate
                .rights
                .owns
                .iter()
                .filter(|pattern| !known.contains(&pattern.text))
            {
                checks::check_unclaimed(&self.after, teammate, pattern, &mut search)?;
                self.new_patterns.push((name.clone(), pattern.clone()));
            }
        }
        Ok(())
    }

    /// Checks that the caller may do all this, and that nobody loses a file that it has changed.
    fn check_rights(
        &self,
        repository: &Repository,
        request: &Request,
        targets: &BTreeSet<Option<Branch>>,
    ) -> Result<()> {
        if let Some(caller) = repository.caller(&self.before) {
            let planned: Vec<&Teammate> = self.teammates().map(|(teammate, _)| teammate).collect();
            checks::check_caller(caller, &self.before, &planned, request)?;
        }
        let may_take_files = |(teammate, _): (&Teammate, _)| match self.before.by_id(teammate.id) {
            Some(old) => has_new_duties(old, teammate),
            None => teammate.rights.mode == Mode::Write && teammate.rights.has_patterns(),
        };
        let has_new_shared = self
            .old_team_settings()
            .is_some_and(|old| old.shared != self.team_settings.shared);
        if has_new_shared || self.teammates().any(may_take_files) {
            let targets: Vec<_> = targets.iter().collect();
            check_ownership_kept(repository, &self.before, &self.after, &targets)?;
        }
        Ok(())
    }

    /// Lists the members, each as it will be.
    pub fn teammates(&self) -> impl Iterator<Item = (&Teammate, &PlannedMember)> {
        let members = self.members.iter();
        members.filter_map(|member| Some((self.after.by_id(member.id)?, member)))
    }

    pub fn with(&self, change: Change) -> impl Iterator<Item = &Teammate> {
        self.teammates()
            .filter(move |(_, member)| member.change == change)
            .map(|(teammate, _)| teammate)
    }

    /// Finds a member that another run is making or removing, unless that run is waiting for us.
    pub(super) fn held_elsewhere(&self) -> Option<&Name> {
        let repository = self.repository;
        let parent = repository
            .caller(&self.before)
            .and_then(|caller| caller.phase.run());
        let is_other_run = |run| Some(run) != parent && repository.is_alive(run);
        let is_held = |teammate: &&Teammate| {
            needs_recovery(repository, &self.before, teammate)
                || teammate.phase.run().is_some_and(is_other_run)
        };
        let mut existing = self
            .members
            .iter()
            .filter_map(|member| self.before.by_id(member.id));
        existing.find(is_held).map(|teammate| &teammate.name)
    }
}

fn set_target(repo: &Repo, teammate: &mut Teammate, target: Option<&Branch>) -> Result<()> {
    if let Some(target) = target {
        teammate.target = Some(target.clone());
        teammate.earlier_target_moves = Some(repo.reflog_length(target)?);
    }
    Ok(())
}
