//! `diff`: a teammate's own changes or the team's, committed or not.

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

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "DiffReport")]
pub struct Report {
    pub diffs: Vec<Diff>,
}

#[derive(Serialize, JsonSchema)]
pub struct Diff {
    pub teammates: Vec<Name>,
    /// `git diff OLD NEW` prints it.
    pub old: Oid,
    pub new: Oid,
    pub files: Vec<FileStat>,
}

#[derive(Serialize, JsonSchema)]
pub struct FileStat {
    pub path: RepoPath,
    pub added: usize,
    pub removed: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Stat {
    pub files: usize,
    pub added: usize,
    pub removed: usize,
}

impl Stat {
    pub(super) fn of(survey: &Survey, assessment: &Assessment) -> Result<Stat> {
        let files = Diff::new(
            survey.history.repo,
            Vec::new(),
            survey.own_diff(assessment)?,
        )?
        .files;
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

/// A team's work is one diff for each target. A teammate whose work cannot join it gets its own.
pub fn diff(ws: &Workspace, name: Option<&Name>) -> Result<Report> {
    let state = ws.store.read()?;
    let mates = state.in_order(&state.select(
        name.map(std::slice::from_ref).unwrap_or_default(),
        &ws.team(&state),
    )?)?;
    let survey = Survey::of(ws, &state, &mates, Callers::Count)?;
    let mut joined: Vec<(&Assessment, Vec<Name>, Oid)> = Vec::new();
    let mut alone = Vec::new();
    for assessment in &survey.assessments {
        let work = assessment.work()?;
        if assessment.unlanded.is_empty() && !assessment.has_unlanded_base() {
            continue;
        } else if name.is_some() || assessment.mode() != Mode::Write {
            alone.push(assessment);
            continue;
        }
        let known = joined
            .iter()
            .position(|(first, ..)| first.mate().target == assessment.mate().target);
        let so_far = known.map_or(work.target, |at| joined[at].2);
        let (both, merged) = survey.history.merger.join(
            so_far,
            survey.snapshot(assessment, |_| true)?,
            &assessment.mate().lead,
        )?;
        match known {
            _ if !merged.conflicts.is_empty() => alone.push(assessment),
            Some(at) => {
                joined[at].1.push(assessment.name().clone());
                joined[at].2 = both;
            }
            None => joined.push((assessment, vec![assessment.name().clone()], both)),
        }
    }
    let repo = survey.history.repo;
    let teams = joined
        .into_iter()
        .map(|(first, names, all)| Diff::new(repo, names, [first.work()?.target, all]));
    let singles = alone.into_iter().map(|assessment| {
        Diff::new(
            repo,
            vec![assessment.name().clone()],
            survey.own_diff(assessment)?,
        )
    });
    Ok(Report {
        diffs: teams.chain(singles).collect::<Result<_>>()?,
    })
}
