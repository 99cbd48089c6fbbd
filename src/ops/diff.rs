//! `diff` shows a teammate's own changes or the whole team's, committed or not.

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::integrate::{Assessment, Survey};
use crate::names::Name;
use crate::ownership::Mode;
use crate::paths::RepoPath;
use crate::system::processes::Callers;
use crate::workspace::Workspace;

/// The changes that have not landed yet.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "DiffReport")]
pub struct Report {
    pub diffs: Vec<Diff>,
}

/// The changes of one teammate, or of several together.
#[derive(Serialize, JsonSchema)]
pub struct Diff {
    pub teammates: Vec<Name>,
    /// `git diff OLD NEW` prints the changes.
    pub old: Oid,
    pub new: Oid,
    pub files: Vec<FileStat>,
}

/// How many lines one file gains and loses.
#[derive(Serialize, JsonSchema)]
pub struct FileStat {
    pub path: RepoPath,
    pub added: usize,
    pub removed: usize,
}

/// How many files and lines a teammate's work changes.
#[derive(Serialize, JsonSchema)]
pub struct Stat {
    pub files: usize,
    pub added: usize,
    pub removed: usize,
}

impl Stat {
    pub(super) fn of(survey: &Survey, assessment: &Assessment) -> Result<Stat> {
        let trees = survey.own_diff(assessment)?;
        let files = Diff::new(survey.history.repo, Vec::new(), trees)?.files;
        Ok(Stat {
            files: files.len(),
            added: files.iter().map(|file| file.added).sum(),
            removed: files.iter().map(|file| file.removed).sum(),
        })
    }
}

impl Diff {
    fn new(repo: &Repo, teammates: Vec<Name>, [old, new]: [Oid; 2]) -> Result<Diff> {
        let files = repo
            .line_counts(old, new)?
            .into_iter()
            .map(|(path, added, removed)| FileStat {
                path,
                added,
                removed,
            });
        Ok(Diff {
            teammates,
            old,
            new,
            files: files.collect(),
        })
    }
}

/// The work of several teammates of one target, merged into one commit.
struct JoinedWork<'a> {
    first: &'a Assessment,
    names: Vec<Name>,
    commit: Oid,
}

/// Compares the work with its target. A team's work is one diff for each target, and a teammate
/// whose work cannot join that diff gets its own.
pub fn diff(ws: &Workspace, name: Option<&Name>) -> Result<Report> {
    let state = ws.store.read()?;
    let names = name.map(std::slice::from_ref).unwrap_or_default();
    let mates = state.in_order(&state.select(names, &ws.team(&state))?)?;
    let survey = Survey::of(ws, &state, &mates, Callers::Count)?;
    let mut joined: Vec<JoinedWork> = Vec::new();
    let mut alone = Vec::new();
    for assessment in &survey.assessments {
        let work = assessment.work()?;
        if assessment.unlanded.is_empty() && !assessment.has_unlanded_base() {
            continue;
        }
        if name.is_some() || assessment.mode() != Mode::Write {
            alone.push(assessment);
            continue;
        }
        let mate = assessment.mate();
        let known = joined
            .iter_mut()
            .find(|it| it.first.mate().target == mate.target);
        let so_far = known.as_ref().map_or(work.target, |it| it.commit);
        let snapshot = survey.snapshot(assessment, |_| true)?;
        let (commit, merged) = survey.history.merger.join(so_far, snapshot, &mate.lead)?;
        if !merged.conflicts.is_empty() {
            alone.push(assessment);
        } else if let Some(known) = known {
            known.names.push(mate.name.clone());
            known.commit = commit;
        } else {
            joined.push(JoinedWork {
                first: assessment,
                names: vec![mate.name.clone()],
                commit,
            });
        }
    }
    let repo = survey.history.repo;
    let mut diffs = Vec::new();
    for team in joined {
        let target = team.first.work()?.target;
        diffs.push(Diff::new(repo, team.names, [target, team.commit])?);
    }
    for assessment in alone {
        let names = vec![assessment.name().clone()];
        diffs.push(Diff::new(repo, names, survey.own_diff(assessment)?)?);
    }
    Ok(Report { diffs })
}
