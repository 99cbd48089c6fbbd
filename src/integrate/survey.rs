//! Where each teammate stands. `status`, `check`, `merge` and `cleanup` all decide from this.

use std::collections::{BTreeSet, HashMap};

use rayon::prelude::*;

use super::gate::Violation;
use super::{Merger, Work, tangle};
use crate::error::{Error, Result};
use crate::git::{Change, ChangeKind, Oid};
use crate::names::{Branch, Name};
use crate::ownership::{Denial, Mode, Verdict};
use crate::paths::RepoPath;
use crate::safety::{self, Sight};
use crate::store::{Phase, State, Teammate};
use crate::system::processes::Callers;
use crate::text;
use crate::workspace::Workspace;

pub struct Standing {
    pub sight: Sight,
    pub work: Work,
    /// Why its work cannot be told, which must never pass for having none.
    pub fault: Option<Error>,
    /// Why merging its branch as it is would give a wrong result.
    pub tangle: Option<Error>,
    /// Committed or not.
    pub unlanded: BTreeSet<RepoPath>,
    pub violations: Vec<Violation>,
}

pub struct Survey<'a> {
    pub state: &'a State,
    pub merger: Merger<'a>,
    pub standings: Vec<Standing>,
    /// In a dry run, the target that `--into` would create.
    pub unborn: Option<Branch>,
}

impl Standing {
    fn of(merger: &Merger, state: &State, sight: Sight) -> Standing {
        let mate = &sight.mate;
        let read = |tip: Oid| -> Result<(Work, Option<Error>)> {
            let work = Work::of(merger, state, mate, tip)?;
            tangle::find(merger, state, mate, tip, &work).map(|tangle| (work, tangle))
        };
        let ((work, tangle), fault) = match sight.tip.map(read) {
            Some(Ok(read)) => (read, None),
            other => ((Work::none(mate), None), other.and_then(Result::err).map(|error| error.within(&mate.name))),
        };
        // In the middle of a merge or rebase, what git has staged is other people's.
        let is_mid_operation = sight.worktree.as_ref().is_ok_and(|worktree| worktree.operation.is_some());
        let edits = sight.changes().iter().filter(|change| !(is_mid_operation && change.is_staged));
        let unlanded = edits.map(|change| &change.path).chain(&work.paths).cloned().collect();
        Standing { sight, work, fault, tangle, unlanded, violations: Vec::new() }
    }

    pub fn mate(&self) -> &Teammate {
        &self.sight.mate
    }

    pub fn name(&self) -> &Name {
        &self.mate().name
    }

    pub fn mode(&self) -> Mode {
        self.mate().rights.mode
    }

    pub fn has_commits_to_land(&self) -> bool {
        !self.work.paths.is_empty() || self.fault.is_some() || self.tangle.is_some()
    }
}

impl<'a> Survey<'a> {
    /// Of these teammates, and of all who share a target with one of them.
    pub fn around(ws: &'a Workspace, state: &'a State, mates: &[&Teammate], callers: Callers) -> Result<Survey<'a>> {
        let peers: Vec<&Teammate> =
            state.teammates().filter(|peer| mates.iter().any(|mate| mate.target == peer.target)).collect();
        Survey::of(ws, state, &peers, callers)
    }

    /// Of just these, which is blind to a file that one of them contests with another teammate.
    pub fn of(ws: &'a Workspace, state: &'a State, mates: &[&Teammate], callers: Callers) -> Result<Survey<'a>> {
        let merger = Merger::new(ws.repo()?, state);
        let sights = safety::look(ws, mates, callers)?;
        let mut standings: Vec<Standing> =
            sights.into_par_iter().map(|sight| Standing::of(&merger, state, sight)).collect();
        let violations: Vec<Vec<Violation>> =
            standings.iter().map(|standing| violations(state, standing, &standings)).collect();
        standings.iter_mut().zip(violations).for_each(|(standing, violations)| standing.violations = violations);
        Ok(Survey { state, merger, standings, unborn: None })
    }

    pub fn find(&self, name: &Name) -> Option<&Standing> {
        self.standings.iter().find(|standing| standing.name() == name)
    }

    /// In the order given.
    pub fn select(&self, mates: &[&Teammate]) -> Vec<&Standing> {
        mates.iter().filter_map(|mate| self.find(&mate.name)).collect()
    }

    /// A commit of the teammate's branch with these uncommitted files in it.
    pub fn snapshot(&self, standing: &Standing, wanted: impl Fn(&RepoPath) -> bool) -> Result<Oid> {
        let (repo, tip) = (self.merger.repo, standing.sight.tip.unwrap_or(standing.mate().base));
        let is_taken = |change: &Change| {
            change.kind != ChangeKind::Repository && wanted(&change.path) && !self.is_secret(standing, &change.path)
        };
        standing.sight.select(is_taken).map_or(Ok(tip), |selection| repo.throwaway(selection.tree(repo)?, &[tip]))
    }

    /// A file that was carried into any worktree, and that the teammate's target does not track.
    pub(super) fn is_secret(&self, standing: &Standing, path: &RepoPath) -> bool {
        let is_carried =
            |other: &Standing| other.sight.worktree.as_ref().is_ok_and(|worktree| worktree.manifest.has(path));
        self.standings.iter().any(is_carried)
            && !matches!(self.merger.repo.file_entry(standing.work.target, path), Ok(Some(_)))
    }

    /// The two trees between which a teammate's own changes lie, committed or not.
    pub fn own_diff(&self, standing: &Standing) -> Result<[Oid; 2]> {
        let (work, snapshot) = (&standing.work, self.snapshot(standing, |_| true)?);
        if !standing.has_commits_to_land() {
            return Ok([standing.sight.tip.unwrap_or(standing.mate().base), snapshot]);
        }
        let merged = self.merger.merge(work.context, snapshot, &standing.mate().lead)?;
        Ok(if merged.conflicts.is_empty() {
            [work.context, merged.tree]
        } else {
            [work.baseline(&self.merger, snapshot)?, snapshot]
        })
    }
}

fn violations(state: &State, standing: &Standing, all: &[Standing]) -> Vec<Violation> {
    let (mate, policy) = (standing.mate(), state.policy(&standing.mate().target));
    let rival = |path: &RepoPath| {
        let mut others = all.iter().filter(|other| other.name() != &mate.name && other.mate().target == mate.target);
        let rival = others
            .find(|other| other.unlanded.contains(path) && policy.may_write(other.name(), path) == Verdict::Claims)?;
        Some(Denial::Contested { rival: rival.name().clone() })
    };
    let denial = |path: &RepoPath| match policy.may_write(&mate.name, path) {
        Verdict::Allowed => None,
        Verdict::Claims => rival(path),
        Verdict::Denied(denial) => Some(denial),
    };
    standing.unlanded.iter().filter_map(|path| Some(Violation { denial: denial(path)?, path: path.clone() })).collect()
}

/// Refuses a change of rights that takes a file from a teammate whose changes to it have not landed.
pub fn check_nothing_stranded(
    ws: &Workspace,
    before: &State,
    after: &State,
    targets: &[&Option<Branch>],
) -> Result<()> {
    let is_whole = |mate: &&Teammate| matches!(mate.phase, Phase::Ready | Phase::SettingUp { .. });
    let writers = before.teammates().filter(|mate| mate.rights.mode == Mode::Write && targets.contains(&&mate.target));
    let survey = Survey::of(ws, before, &writers.filter(is_whole).collect::<Vec<_>>(), Callers::Count)?;
    let mut stranded: HashMap<&Name, Vec<&RepoPath>> = HashMap::new();
    for standing in &survey.standings {
        let (name, now) = (standing.name(), after.get(standing.name())?);
        let (old, new) = (before.policy(&standing.mate().target), after.policy(&now.target));
        let is_lost = |path: &&RepoPath| match (old.may_land(name, path), new.may_land(name, path)) {
            (Verdict::Denied(_), _) => false,
            _ if now.rights.mode != Mode::Write => true,
            // Of two who have changed one free file, either may claim it.
            (Verdict::Claims, Verdict::Denied(Denial::Owned { owner })) => {
                !survey.find(&owner).is_some_and(|rival| rival.unlanded.contains(*path))
            }
            (was, is) => is != was && is != Verdict::Allowed,
        };
        stranded.insert(name, standing.unlanded.iter().filter(is_lost).collect());
    }
    let refusals = survey.standings.iter().filter(|standing| !stranded[standing.name()].is_empty()).map(|standing| {
        let (name, commit) = (standing.name(), if standing.sight.changes().is_empty() { "" } else { " --commit" });
        Error::ownership(format!(
            "{name} has unlanded changes to {}, so it cannot change hands",
            text::list(&stranded[name])
        ))
        .hint(format!("To land them first: teamtree merge {name}{commit}"))
    });
    Error::combine(refusals).map_or(Ok(()), Err)
}
