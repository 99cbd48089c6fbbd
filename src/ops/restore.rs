//! `restore`: bring a removed teammate back from its rescue.

use schemars::JsonSchema;
use serde::Serialize;

use super::Identity;
use crate::checkout::{self, Lead, commit_guard, submodules, tasks};
use crate::error::{Error, Result};
use crate::git::{BranchUse, Oid};
use crate::integrate::check_nothing_stranded;
use crate::integrate::recover::recover;
use crate::names::{Id, Name};
use crate::ownership::Search;
use crate::paths::RepoPath;
use crate::safety::{self, rescue::Rescue};
use crate::store::journal::step;
use crate::store::{Crew, Phase, State, Teammate, log};
use crate::system::interrupt;
use crate::text;
use crate::workspace::{Effect, Workspace};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "RestoreReport")]
pub struct Report {
    pub dry_run: bool,
    pub teammates: Vec<Restored>,
}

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

/// `which` is a teammate's name, for its latest rescue, or a rescue's id.
pub fn restore(ws: &Workspace, which: &str, effect: Effect) -> Result<Report> {
    recover(ws, effect)?;
    let rescues = Rescue::restorable(&ws.store)?;
    let Some(rescue) = rescues
        .iter()
        .rfind(|rescue| rescue.id == which || rescue.teammate.name.as_str() == which)
    else {
        let names = rescues.iter().map(|rescue| rescue.teammate.name.as_str());
        return Err(
            Error::usage(format!("there is no rescue of {}", text::quote(which)))
                .hints(text::suggest(which, names))
                .hint("To list them: teamtree log"),
        );
    };
    Ok(Report {
        dry_run: effect == Effect::DryRun,
        teammates: vec![bring_back(ws, rescue, effect)?],
    })
}

pub(super) fn bring_back(ws: &Workspace, rescue: &Rescue, effect: Effect) -> Result<Restored> {
    let mut hints = Vec::new();
    let mate = match effect {
        Effect::DryRun => enrol(ws, &mut ws.store.read()?, rescue, Id::random(), &mut hints)?.0,
        Effect::Apply => rebuild(ws, rescue, &mut hints)?,
    };
    Ok(Restored {
        identity: (&mate).into(),
        rescue: rescue.id.clone(),
        files: rescue.leftovers.kept.clone(),
        hints,
    })
}

/// Puts the teammate into the state, if it still fits there. Returns it with its branch's tip.
fn enrol(
    ws: &Workspace,
    state: &mut State,
    rescue: &Rescue,
    by: Id,
    hints: &mut Vec<String>,
) -> Result<(Teammate, Oid)> {
    let (repo, before, mut mate) = (ws.repo()?, state.clone(), rescue.teammate.clone());
    let name = mate.name.clone();
    let where_files_are = format!(
        "Its rescued files are in {}.",
        text::path(&rescue.files(&ws.store))
    );
    if state.find(&name).is_some() {
        return Err(Error::failed(format!("there is a teammate {name} already"))
            .hint(format!(
                "To make room: teamtree cleanup {name} && teamtree restore {}",
                rescue.id
            ))
            .hint(where_files_are));
    }
    let rescued_tip = rescue.tip.or(rescue.head).unwrap_or(mate.base);
    // A branch that was kept may have gained commits, unless uncommitted work is to go on top.
    let fits = |tip: &Oid| {
        *tip == rescued_tip
            || rescue.kind.keeps_branch() && repo.contains(*tip, rescued_tip).unwrap_or(false)
    };
    let kept = repo.tip(&mate.branch())?.filter(fits);
    (mate.id, mate.admin, mate.phase) = (
        Id::random(),
        None,
        Phase::Creating {
            by,
            makes_branch: kept.is_none(),
        },
    );
    if ws.lead_of(&mate).is_err() {
        let lead = ws.lead(state)?;
        mate.path = super::up::root(&lead, &rescue.crew.settings)?
            .join(name.as_str())
            .into();
        mate.lead = lead.top.into();
    }
    if state.worktrees().any(|other| other.port == mate.port) {
        mate.port = crate::store::free_port(&mate.lead, state);
    }
    checkout::check_free(ws, state, &mate).map_err(|error| error.hint(where_files_are.as_str()))?;

    // Claims that others have made since outrank its own, and are not taken from them.
    let (policy, mut search) = (before.policy(&mate.target), Search::new(state.case));
    let is_newer = |other: &Name| {
        before
            .find(other)
            .is_some_and(|other| other.created > rescue.time)
    };
    for claim in std::mem::take(&mut mate.rights.claims) {
        match policy.find_owned(&mut search, &claim.pattern, is_newer)? {
            Some((owner, path)) => hints.push(format!(
                "Its claim on `{}` has lapsed, since {owner} now owns {path}.",
                claim.pattern
            )),
            None => mate.rights.claims.push(claim),
        }
    }
    if state.find_crew(&mate.team, &mate.lead).is_none() {
        state.set_crew(Crew {
            lead: mate.lead.clone(),
            ..rescue.crew.clone()
        });
    }
    state.teammates.push(mate.clone());
    let fits_in = state
        .rank(&mate.target)
        .and_then(|()| state.before(&mate).map(drop));
    fits_in
        .and_then(|()| check_nothing_stranded(ws, &before, state, &[&mate.target]))
        .map_err(|error| Error {
            hints: vec![
                "Clean up the teammate that has taken its place, and run this again.".into(),
                where_files_are.into(),
            ],
            ..error
        })?;
    Ok((mate, kept.unwrap_or(rescued_tip)))
}

fn rebuild(ws: &Workspace, rescue: &Rescue, hints: &mut Vec<String>) -> Result<Teammate> {
    let (run, mut state) = (ws.run()?, ws.store.lock()?);
    let (mate, tip) = enrol(ws, &mut state, rescue, run, hints)?;
    let (settings, mates) = (state.settings(&mate).clone(), [mate.worktree.clone()]);
    let lead = Lead::inspect(&ws.lead_of(&mate)?, tip)?;
    let carry_plan = if mate.carries {
        lead.plan_carry(&settings.carry)?
    } else {
        Default::default()
    };
    let head = rescue
        .head
        .filter(|head| Some(*head) != rescue.tip)
        .unwrap_or(tip);
    let registered = checkout::register(ws, &mut state, &mates, tip);
    drop(state);
    let rebuilt = registered
        .and_then(|()| checkout::fill(ws, &lead, &mates, head, &carry_plan))
        .and_then(|_| {
            // Before the rescued files, which it might overwrite; and its failure must not withhold them.
            hints.extend(
                tasks::run_setups(ws, &mates, &settings)
                    .err()
                    .map(|error| error.message),
            );
            interrupt::check()?;
            step();
            let admin = ws.admin(&mate)?;
            let repo = ws.repo()?;
            let is_as_left = |branch| {
                Ok::<_, Error>(
                    repo.tip(branch)? == Some(head)
                        && matches!(repo.use_of(branch, &[&mate.lead])?, BranchUse::Free),
                )
            };
            let can_return = rescue.other_branch.as_ref().map_or(Ok(true), is_as_left)?;
            rescue.lay_over(&ws.store, &mate.path, &admin)?;
            if !can_return {
                mate.work_tree().detach_head(head)?;
            }
            submodules::relink(repo, &admin.0, &mate.path)?;
            mate.work_tree().refresh_index()?;
            let mut state = ws.store.lock()?;
            commit_guard::install(ws, &mates)?;
            checkout::activate(ws, &mut state, &mates)
        });
    rebuilt.inspect_err(|_| drop(safety::scrap(ws, &mate)))?;
    ws.store.log(
        log::Kind::Restore,
        None,
        format!("{} from {}", mate.name, rescue.id),
    );
    Ok(mate)
}
