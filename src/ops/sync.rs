//! `sync`: bring the target and the `after` teammates into a teammate's branch.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Identity, Outcome};
use crate::carry;
use crate::checkout::{Lead, commit_guard, submodules};
use crate::error::{Code, Error, Result};
use crate::git::{Location, Merged, Oid};
use crate::integrate::branch::{Moved, checkout_to_move, move_branch};
use crate::integrate::gate::git_on;
use crate::integrate::recover::recover;
use crate::integrate::{Merger, Work};
use crate::names::Name;
use crate::ownership::Mode;
use crate::paths::RepoPath;
use crate::safety::{self, WorktreeStatus};
use crate::store::{Import, State, TargetMove, log};
use crate::system::processes::Callers;
use crate::text;
use crate::workspace::{Effect, Workspace};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SyncReport")]
pub struct Report {
    pub dry_run: bool,
    pub teammates: Vec<Entry>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SyncEntry")]
pub struct Entry {
    #[serde(flatten)]
    pub identity: Identity,
    /// The target and the teammates whose commits came in.
    pub merged: Vec<String>,
    /// Carried files that were brought up to date.
    pub refreshed: Vec<RepoPath>,
    /// Files in which `--with` left a conflict.
    pub conflicts: Vec<RepoPath>,
    /// False if an error stopped it.
    pub synced: bool,
}

/// `with` is a teammate, or the target: a conflict is then left in the worktree to be settled.
pub fn sync(
    ws: &Workspace,
    names: &[Name],
    with: Option<&str>,
    effect: Effect,
) -> Result<Outcome<Report>> {
    let mut state = recover(ws, effect)?;
    let mut names = names.to_vec();
    if names.is_empty() {
        names.extend(ws.caller(&state).map(|caller| caller.name.clone()));
    }
    if let Some(other) = with {
        let [name] = &names[..] else {
            return Err(Error::usage(
                "--with needs the one teammate who is to settle the conflict",
            )
            .hint("For example: teamtree sync tests --with backend"));
        };
        state = ws.change_state(effect, |state| {
            put_after(state, name, other).map(|()| state.clone())
        })?;
    }
    let mates = state.in_order(&state.select(&names, &ws.team(&state))?)?;
    let (merger, mut teammates, mut errors) =
        (Merger::new(ws.repo()?, &state), Vec::new(), Vec::new());
    for status in safety::look(ws, &mates, Callers::Count)? {
        let mut entry = Entry {
            identity: (&status.mate).into(),
            merged: Vec::new(),
            refreshed: Vec::new(),
            conflicts: Vec::new(),
            synced: false,
        };
        let syncing = Syncing {
            ws,
            state: &state,
            merger: &merger,
            status: &status,
            leaves_conflict: with.is_some(),
            effect,
        };
        match syncing.run(&mut entry) {
            Ok(()) => entry.synced = true,
            Err(error) => errors.push(error),
        }
        teammates.push(entry);
    }
    let whole: Vec<crate::store::Worktree> = mates
        .into_iter()
        .map(|mate| &mate.worktree)
        .filter(|mate| mate.is_ready() && ws.admin(mate).is_ok())
        .cloned()
        .collect();
    if effect == Effect::Apply && !whole.is_empty() {
        ws.store.update(|_| commit_guard::install(ws, &whole))?;
    }
    Ok(Outcome::new(
        Report {
            dry_run: effect == Effect::DryRun,
            teammates,
        },
        errors,
    ))
}

fn put_after(state: &mut State, name: &Name, other: &str) -> Result<()> {
    let mate = state.get(name)?;
    if mate
        .target
        .as_ref()
        .is_some_and(|target| target.as_str() == other)
        && state.teammates().all(|mate| mate.name.as_str() != other)
    {
        return Ok(());
    }
    let first = state.get(&other.parse()?)?;
    if first.target != mate.target || first.rights.mode != Mode::Write || first.id == mate.id {
        return Err(Error::usage(format!(
            "{name} can build only on another teammate who writes for the same target"
        )));
    } else if state
        .before(first)?
        .iter()
        .any(|earlier| earlier.id == mate.id)
    {
        return Err(Error::usage(format!(
            "{other} is after {name}, so the conflict is {other}'s to settle"
        ))
        .hint(format!("To do so: teamtree sync {other} --with {name}")));
    }
    let first = first.name.clone();
    let after = &mut state.get_mut(name)?.after;
    after.extend((!after.contains(&first)).then_some(first));
    Ok(())
}

struct Syncing<'a> {
    ws: &'a Workspace,
    state: &'a State,
    merger: &'a Merger<'a>,
    status: &'a WorktreeStatus,
    leaves_conflict: bool,
    effect: Effect,
}

impl Syncing<'_> {
    fn run(&self, entry: &mut Entry) -> Result<()> {
        let (ws, mate) = (self.ws, &self.status.mate);
        self.status.out_of_order().map_or(Ok(()), Err)?;
        let (repo, lead) = (ws.repo()?, ws.lead_of(mate)?);
        let (merger, start) = (self.merger, self.status.tip.unwrap_or(mate.base));
        let (mut tip, mut merged_in, mut imports, mut conflict) =
            (start, Vec::new(), Vec::new(), None);
        for (label, source) in self.sources(&lead)? {
            if repo.contains(merger.with_pins(tip, source)?, source)? {
                continue;
            }
            imports.push(Import {
                commit: source,
                onto: Some(start),
            });
            // The incoming side goes first, so that its attributes decide as they will at the merge.
            let merged = merger.merge(source, tip, &mate.lead)?;
            let message = format!("Merge {label} into {}\n", mate.branch());
            if !merged.conflicts.is_empty() {
                conflict = Some((label, source, message));
                break;
            }
            tip = match self.effect {
                _ if repo.contains(source, tip)? => source,
                Effect::Apply => {
                    repo.commit(mate.work_tree(), merged.tree, &[tip, source], &message)?
                }
                Effect::DryRun => repo.throwaway(merged.tree, &[tip, source])?,
            };
            merged_in.push(label);
        }
        let conflict = conflict
            .map(|(label, source, message)| {
                Ok::<_, Error>((
                    label,
                    source,
                    message,
                    merger.merge(tip, source, &mate.lead)?,
                ))
            })
            .transpose()?;
        if let Some((label, _, _, merged)) = &conflict {
            self.check_conflict(label, start, merged)?;
        }
        if self.effect == Effect::Apply && !imports.is_empty() {
            merger.remember(&ws.store, mate)?;
            ws.store.update(|state| {
                state
                    .by_id_mut(mate.id)
                    .map(|mate| mate.imports.extend(imports))
            })?;
        }
        self.advance(start, tip)?;
        entry.merged = merged_in;
        if self.effect == Effect::Apply {
            entry.refreshed = self.refresh_carried(&lead, tip)?;
            if tip != start {
                ws.log(
                    self.state,
                    log::Kind::Sync,
                    format!("{} into {}", text::list(&entry.merged), mate.name),
                );
            }
        }
        let Some((label, source, message, merged)) = conflict else {
            return Ok(());
        };
        if self.effect == Effect::Apply {
            mate.work_tree().enter_conflict(
                repo,
                &ws.admin(mate)?.0,
                [tip, source],
                &merged,
                &message,
            )?;
        }
        let (git, words) = git_on(mate, &merged.conflicts);
        entry.conflicts = merged.conflicts;
        Err(Error::new(
            Code::Conflict,
            format!(
                "{} has a conflict with {label} to settle in {}",
                mate.name,
                text::list(&entry.conflicts)
            ),
        )
        .hint(format!(
            "Edit those files, and then: {git} add --all -- {words} && {git} commit --no-edit"
        ))
        .hint(format!("To call it off: {git} merge --abort")))
    }

    /// The target, and then each `after` teammate whose work is not on it.
    fn sources(&self, lead: &Location) -> Result<Vec<(String, Oid)>> {
        let (repo, mate, mut sources) = (self.merger.repo, &self.status.mate, Vec::new());
        if let Some(target) = &mate.target {
            sources.extend(repo.tip(target)?.map(|tip| (target.to_string(), tip)));
        }
        for (first, tip) in Work::sources(repo, self.state, mate)? {
            if !Work::of(self.merger, self.state, first, tip)?
                .paths
                .is_empty()
            {
                if let Some(worktree) =
                    Location::at(&first.path).filter(|_| self.effect == Effect::Apply)
                {
                    submodules::hand_over(repo, lead, &worktree, &[tip])?;
                }
                sources.push((first.name.to_string(), tip));
            }
        }
        Ok(sources)
    }

    /// Passes only where the conflict is to be left in the worktree, and can be.
    fn check_conflict(&self, label: &str, start: Oid, merged: &Merged) -> Result<()> {
        let (mate, name) = (&self.status.mate, &self.status.mate.name);
        if !self.leaves_conflict {
            return Err(Error::new(
                Code::Conflict,
                format!(
                    "{name} conflicts with {label} in {}; nothing was changed",
                    text::list(&merged.conflicts)
                ),
            )
            .hint(format!(
                "To settle it in {name}'s worktree: teamtree sync {name} --with {}",
                text::quote(label)
            )));
        } else if self
            .status
            .changes()
            .iter()
            .any(|change| change.is_staged || merged.conflicts.contains(&change.path))
        {
            return Err(Error::unfinished(format!(
                "{name} has uncommitted work that would get mixed into the merge"
            ))
            .hint("Commit it, and run this again."));
        }
        checkout_to_move(self.ws, self.state, &mate.branch(), start, merged.tree).map(drop)
    }

    fn advance(&self, from: Oid, to: Oid) -> Result<()> {
        let branch = self.status.mate.branch();
        if from == to {
            Ok(())
        } else if self.effect == Effect::DryRun {
            checkout_to_move(self.ws, self.state, &branch, from, to).map(drop)
        } else if move_branch(self.ws, &TargetMove { branch, from, to }, |_| Ok(()))?
            == Moved::Overtaken
        {
            Err(Error::unfinished(format!(
                "{} committed during the sync",
                self.status.mate.name
            ))
            .hint("Run the command again."))
        } else {
            Ok(())
        }
    }

    fn refresh_carried(&self, lead: &Location, tip: Oid) -> Result<Vec<RepoPath>> {
        let mate = &self.status.mate;
        if !mate.carries {
            return Ok(Vec::new());
        }
        let carry_plan = Lead::inspect(lead, tip)?.plan_carry(&self.state.settings(mate).carry)?;
        Ok(carry::deliver(
            self.ws,
            std::slice::from_ref(&mate.worktree),
            tip,
            &carry_plan,
        )?
        .written)
    }
}
