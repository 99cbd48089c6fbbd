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
use crate::safety::{self, WorktreeStatus};
use crate::store::{Phase, State, Teammate};
use crate::system::processes::Callers;
use crate::text;
use crate::workspace::Workspace;

pub struct Assessment {
    pub status: WorktreeStatus,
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
    pub assessments: Vec<Assessment>,
    /// In a dry run, the target that `--into` would create.
    pub unborn: Option<Branch>,
}

impl Assessment {
    fn of(merger: &Merger, state: &State, status: WorktreeStatus) -> Assessment {
        let mate = &status.mate;
        let read = |tip: Oid| -> Result<(Work, Option<Error>)> {
            let work = Work::of(merger, state, mate, tip)?;
            tangle::find(merger, state, mate, tip, &work).map(|tangle| (work, tangle))
        };
        let ((work, tangle), fault) = match status.tip.map(read) {
            Some(Ok(read)) => (read, None),
            other => (
                (Work::none(mate), None),
                other
                    .and_then(Result::err)
                    .map(|error| error.within(&mate.name)),
            ),
        };
        // In the middle of a merge or rebase, what git has staged is other people's.
        let is_mid_operation = status
            .worktree
            .as_ref()
            .is_ok_and(|worktree| worktree.operation.is_some());
        let edits = status
            .changes()
            .iter()
            .filter(|change| !(is_mid_operation && change.is_staged));
        let unlanded = edits
            .map(|change| &change.path)
            .chain(&work.paths)
            .cloned()
            .collect();
        Assessment {
            status,
            work,
            fault,
            tangle,
            unlanded,
            violations: Vec::new(),
        }
    }

    pub fn mate(&self) -> &Teammate {
        &self.status.mate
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
    pub fn around(
        ws: &'a Workspace,
        state: &'a State,
        mates: &[&Teammate],
        callers: Callers,
    ) -> Result<Survey<'a>> {
        let peers: Vec<&Teammate> = state
            .teammates()
            .filter(|peer| mates.iter().any(|mate| mate.target == peer.target))
            .collect();
        Survey::of(ws, state, &peers, callers)
    }

    /// Of just these, which is blind to a file that one of them contests with another teammate.
    pub fn of(
        ws: &'a Workspace,
        state: &'a State,
        mates: &[&Teammate],
        callers: Callers,
    ) -> Result<Survey<'a>> {
        let merger = Merger::new(ws.repo()?, state);
        let statuses = safety::look(ws, mates, callers)?;
        let mut assessments: Vec<Assessment> = statuses
            .into_par_iter()
            .map(|status| Assessment::of(&merger, state, status))
            .collect();
        let violations: Vec<Vec<Violation>> = assessments
            .iter()
            .map(|assessment| violations(state, assessment, &assessments))
            .collect();
        assessments
            .iter_mut()
            .zip(violations)
            .for_each(|(assessment, violations)| assessment.violations = violations);
        Ok(Survey {
            state,
            merger,
            assessments,
            unborn: None,
        })
    }

    pub fn find(&self, name: &Name) -> Option<&Assessment> {
        self.assessments
            .iter()
            .find(|assessment| assessment.name() == name)
    }

    /// In the order given.
    pub fn select(&self, mates: &[&Teammate]) -> Vec<&Assessment> {
        mates
            .iter()
            .filter_map(|mate| self.find(&mate.name))
            .collect()
    }

    /// A commit of the teammate's branch with these uncommitted files in it.
    pub fn snapshot(
        &self,
        assessment: &Assessment,
        wanted: impl Fn(&RepoPath) -> bool,
    ) -> Result<Oid> {
        let (repo, tip) = (
            self.merger.repo,
            assessment.status.tip.unwrap_or(assessment.mate().base),
        );
        let is_taken = |change: &Change| {
            change.kind != ChangeKind::Repository
                && wanted(&change.path)
                && !self.is_secret(assessment, &change.path)
        };
        assessment
            .status
            .select(is_taken)
            .map_or(Ok(tip), |selection| {
                repo.throwaway(selection.tree(repo)?, &[tip])
            })
    }

    /// A file that was carried into any worktree, and that the teammate's target does not track.
    pub(super) fn is_secret(&self, assessment: &Assessment, path: &RepoPath) -> bool {
        let is_carried = |other: &Assessment| {
            other
                .status
                .worktree
                .as_ref()
                .is_ok_and(|worktree| worktree.manifest.has(path))
        };
        self.assessments.iter().any(is_carried)
            && !matches!(
                self.merger.repo.file_entry(assessment.work.target, path),
                Ok(Some(_))
            )
    }

    /// The two trees between which a teammate's own changes lie, committed or not.
    pub fn own_diff(&self, assessment: &Assessment) -> Result<[Oid; 2]> {
        let (work, snapshot) = (&assessment.work, self.snapshot(assessment, |_| true)?);
        if !assessment.has_commits_to_land() {
            return Ok([
                assessment.status.tip.unwrap_or(assessment.mate().base),
                snapshot,
            ]);
        }
        let merged = self
            .merger
            .merge(work.context, snapshot, &assessment.mate().lead)?;
        Ok(if merged.conflicts.is_empty() {
            [work.context, merged.tree]
        } else {
            [work.baseline(&self.merger, snapshot)?, snapshot]
        })
    }
}

fn violations(state: &State, assessment: &Assessment, all: &[Assessment]) -> Vec<Violation> {
    let (mate, policy) = (assessment.mate(), state.policy(&assessment.mate().target));
    let rival = |path: &RepoPath| {
        let mut others = all
            .iter()
            .filter(|other| other.name() != &mate.name && other.mate().target == mate.target);
        let rival = others.find(|other| {
            other.unlanded.contains(path) && policy.may_write(other.name(), path) == Verdict::Claims
        })?;
        Some(Denial::Contested {
            rival: rival.name().clone(),
        })
    };
    let denial = |path: &RepoPath| match policy.may_write(&mate.name, path) {
        Verdict::Allowed => None,
        Verdict::Claims => rival(path),
        Verdict::Denied(denial) => Some(denial),
    };
    assessment
        .unlanded
        .iter()
        .filter_map(|path| {
            Some(Violation {
                denial: denial(path)?,
                path: path.clone(),
            })
        })
        .collect()
}

/// Refuses a change of rights that takes a file from a teammate whose changes to it have not landed.
pub fn check_nothing_stranded(
    ws: &Workspace,
    before: &State,
    after: &State,
    targets: &[&Option<Branch>],
) -> Result<()> {
    let is_whole = |mate: &&Teammate| matches!(mate.phase, Phase::Ready | Phase::SettingUp { .. });
    let writers = before
        .teammates()
        .filter(|mate| mate.rights.mode == Mode::Write && targets.contains(&&mate.target));
    let survey = Survey::of(
        ws,
        before,
        &writers.filter(is_whole).collect::<Vec<_>>(),
        Callers::Count,
    )?;
    let mut stranded: HashMap<&Name, Vec<&RepoPath>> = HashMap::new();
    for assessment in &survey.assessments {
        let (name, now) = (assessment.name(), after.get(assessment.name())?);
        let (old, new) = (
            before.policy(&assessment.mate().target),
            after.policy(&now.target),
        );
        let is_lost = |path: &&RepoPath| match (old.may_land(name, path), new.may_land(name, path))
        {
            (Verdict::Denied(_), _) => false,
            _ if now.rights.mode != Mode::Write => true,
            // Of two who have changed one free file, either may claim it.
            (Verdict::Claims, Verdict::Denied(Denial::Owned { owner })) => !survey
                .find(&owner)
                .is_some_and(|rival| rival.unlanded.contains(*path)),
            (was, is) => is != was && is != Verdict::Allowed,
        };
        stranded.insert(name, assessment.unlanded.iter().filter(is_lost).collect());
    }
    let refusals = survey
        .assessments
        .iter()
        .filter(|assessment| !stranded[assessment.name()].is_empty())
        .map(|assessment| {
            let (name, commit) = (
                assessment.name(),
                if assessment.status.changes().is_empty() {
                    ""
                } else {
                    " --commit"
                },
            );
            Error::ownership(format!(
                "{name} has unlanded changes to {}, so it cannot change hands",
                text::list(&stranded[name])
            ))
            .hint(format!("To land them first: teamtree merge {name}{commit}"))
        });
    Error::combine(refusals).map_or(Ok(()), Err)
}
