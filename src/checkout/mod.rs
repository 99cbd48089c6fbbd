//! Making a teammate's worktree: register it, fill it, carry the settings in, set it up, guard it.

pub mod commit_guard;
mod dating;
mod fast;
mod reflink;
pub mod spares;
pub mod submodules;
pub mod tasks;

use std::path::Path;

use rayon::prelude::*;

use crate::carry::{self, CarryPlan, Delivery};
use crate::error::{Error, Result};
use crate::git::{self, Location, NewBranch, Oid, Status, WorkTree};
use crate::names::Branch;
use crate::store::journal::step;
use crate::store::{CarrySettings, Settings};
use crate::store::{Locked, Phase, State, Worktree};
use crate::system::{disk, interrupt};
use crate::text;
use crate::workspace::{Admin, Progress, Workspace};

/// The lead checkout, as new worktrees draw on it.
pub struct Lead {
    pub location: Location,
    pub status: Status,
    hooks: std::path::PathBuf,
}

impl Lead {
    /// A bare repository has no files to tell about.
    pub fn inspect(location: &Location, any_commit: Oid) -> Result<Lead> {
        let checkout = WorkTree(&location.top);
        let status = || match location.has_work_tree()? {
            true => checkout.status(&location.git_dir, any_commit.width()),
            false => Ok(Status::default()),
        };
        let (status, hooks) = rayon::join(status, || checkout.hooks_folder());
        Ok(Lead {
            location: location.clone(),
            status: status?,
            hooks: hooks?,
        })
    }

    pub fn plan_carry(&self, settings: &CarrySettings) -> Result<CarryPlan> {
        carry::select(&self.location.top, &self.status, settings, &self.hooks)
    }
}

/// Refuses a teammate whose name, folder or branch is taken.
pub fn check_free(ws: &Workspace, state: &State, mate: &Worktree) -> Result<()> {
    let (repo, name, branch) = (ws.repo()?, &mate.name, mate.branch());
    if let Some(twin) = state
        .worktrees()
        .find(|other| other.id != mate.id && other.name.clashes_with(name))
    {
        return Err(Error::usage(format!(
            "the name {name} is taken: there is a teammate {}",
            twin.name
        ))
        .hint("Spell it the same way, or choose a name that differs in more than letter case."));
    }
    if disk::exists(&mate.path)
        && !(disk::is_folder(&mate.path) && disk::children(&mate.path)?.is_empty())
    {
        return Err(
            Error::failed(format!("{} is in the way of {name}'s worktree", mate.path))
                .hint("Move it away, or choose another name."),
        );
    }
    if !matches!(
        mate.phase,
        Phase::Creating {
            makes_branch: true,
            ..
        }
    ) {
        return Ok(());
    }
    let namespace = Branch::new("teamtree");
    let below = repo
        .refs_under(&format!("{}/", branch.reference()))?
        .into_iter()
        .map(|(name, _)| Branch::new(&name));
    for taken in [branch.clone(), namespace].into_iter().chain(below) {
        if repo.tip(&taken)?.is_some() {
            let aside = text::quote(format!("old-{}", taken.as_str().replace('/', "-")));
            return Err(Error::failed(format!("the branch {taken} is in the way of {name}'s"))
                .hint(format!("To keep it under another name: git branch -m {} {aside}", taken.quoted()))
                .hints(
                    (taken == branch)
                        .then(|| format!("If `cleanup --keep-branch` left it, go on with it: teamtree restore {name}")),
                ));
        }
    }
    Ok(())
}

/// Records new teammates and has git register their empty worktrees, with branches at `tip`.
///
/// Only this part is under the lock: parallel `git worktree add`s trip over each other.
pub fn register(ws: &Workspace, state: &mut Locked, mates: &[Worktree], tip: Oid) -> Result<()> {
    state.save()?;
    for mate in mates {
        step();
        interrupt::check()?;
        disk::create_folder(&mate.out())?;
        let makes_branch = matches!(
            mate.phase,
            Phase::Creating {
                makes_branch: true,
                ..
            }
        );
        let new = if makes_branch {
            NewBranch::At(tip)
        } else {
            NewBranch::No
        };
        ws.repo()?.add_worktree(
            WorkTree(&mate.lead),
            &mate.path,
            &mate.branch(),
            new,
            &Admin::lock_reason(mate),
        )?;
        step();
        let admin = Location::link_in(&mate.path)
            .map(Admin)
            .map_or_else(|| ws.admin(mate), Ok)?;
        let recorded = state.worktree_mut(mate.id)?;
        recorded.admin = Some(admin.name());
        match state.by_id(mate.id) {
            Some(teammate) => admin.mark(teammate)?,
            None => admin.mark(mate)?,
        }
        spares::adopt(ws, mate, &admin)?;
    }
    Ok(())
}

/// Gives registered worktrees the files of `commit` and the lead's settings.
pub fn fill(
    ws: &Workspace,
    lead: &Lead,
    mates: &[Worktree],
    commit: Oid,
    carry_plan: &CarryPlan,
) -> Result<Delivery> {
    let Some(first) = mates.first() else {
        return Ok(Delivery::default());
    };
    ws.report(Progress::Working(&format!(
        "Checking out {}",
        text::count(mates.len(), "worktree")
    )));
    let sites: Vec<fast::Site> = mates
        .iter()
        .map(|mate| {
            Ok(fast::Site {
                top: &mate.path,
                admin: ws.admin(mate)?,
            })
        })
        .collect::<Result<_>>()?;
    sites
        .iter()
        .try_for_each(|site| lend_crypt_keys(&lead.location, &site.admin))?;
    step();
    let links = fast::check_out(ws, &lead.location, &sites, commit)?;
    step();
    let unfilled: Vec<_> = mates
        .par_iter()
        .map(|mate| submodules::populate(&mate.lead, &mate.path))
        .collect::<Result<_>>()?;
    let mut delivery = carry::deliver(ws, mates, commit, carry_plan)?;
    delivery.notes.extend(
        carry_plan
            .notes
            .iter()
            .cloned()
            .chain(unfilled.into_iter().take(1).flatten()),
    );
    delivery
        .notes
        .extend(carry::tracked_link_notes(&first.lead, &first.path, &links));
    step();
    if has_post_checkout(ws.repo()?, &lead.hooks)? {
        mates.iter().try_for_each(|mate| {
            mate.work_tree()
                .run_post_checkout(ws.repo()?, &lead.hooks, commit)
        })?;
    }
    interrupt::check().map(|()| delivery)
}

/// Newer gits also take hooks from their settings.
fn has_post_checkout(repo: &git::Repo, hooks: &Path) -> Result<bool> {
    Ok(hooks.join("post-checkout").exists()
        || repo.config()?.subsections("hook", "event").next().is_some())
}

pub const CRYPT_KEYS: &str = "git-crypt";

/// git-crypt looks for its keys in each worktree's own git directory. They are copied, since
/// `git-crypt lock` would delete the lead's through a link.
fn lend_crypt_keys(lead: &Location, admin: &Admin) -> Result<()> {
    let keys = [&lead.git_dir, &lead.common]
        .map(|folder| folder.join(CRYPT_KEYS))
        .into_iter()
        .find(|keys| keys.is_dir());
    keys.map_or(Ok(()), |keys| {
        disk::copy_all(&disk::resolve(&keys), &admin.0.join(CRYPT_KEYS))
    })
}

/// Runs `setup` in filled worktrees, side by side. A crash in here resumes with `setup`.
pub fn set_up(ws: &Workspace, mates: &[Worktree], settings: &Settings) -> Result<()> {
    if mates
        .iter()
        .all(|mate| tasks::setup_of(mate, settings).is_none())
    {
        return Ok(());
    }
    let by = ws.run()?;
    ws.store.update(|state| {
        mates.iter().try_for_each(|mate| {
            state
                .worktree_mut(mate.id)
                .map(|mate| mate.phase = Phase::SettingUp { by })
        })
    })?;
    step();
    tasks::run_setups(ws, mates, settings)
}

/// Declares the teammates ready. Their commit guard must be on.
pub fn activate(ws: &Workspace, state: &mut Locked, mates: &[Worktree]) -> Result<()> {
    for mate in mates {
        let admin = ws.admin(mate)?;
        let recorded = state.worktree_mut(mate.id)?;
        (recorded.phase, recorded.admin) = (Phase::Ready, Some(admin.name()));
    }
    step();
    state.save()
}
