//! `diff` shows a teammate's own changes or the whole team's, committed or not.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::integrate::{Assessment, Survey};
use crate::names::Name;
use crate::ops::across::InRepo;
use crate::ownership::Mode;
use crate::paths::RepoPath;
use crate::system::processes::Callers;
use crate::team::Repository;

/// The changes that have not landed yet.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "DiffReport")]
pub struct Report {
    pub diffs: Vec<Diff>,
    /// With `--commits`, those that have not landed, oldest first.
    pub commits: Vec<Commit>,
}

/// Whose changes to show.
#[derive(Default)]
pub struct Request {
    /// No name means the team. Two are compared with each other.
    pub names: Vec<Name>,
    /// Only these files and folders count, if there are any.
    pub paths: Vec<PathBuf>,
    pub lists_commits: bool,
}

/// One commit of a teammate's.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "DiffCommit")]
pub struct Commit {
    #[serde(skip_serializing_if = "InRepo::is_none")]
    pub repo: InRepo,
    pub teammate: Name,
    pub commit: Oid,
    pub subject: String,
}

/// The changes of one teammate, or of several together.
#[derive(Serialize, JsonSchema)]
pub struct Diff {
    #[serde(skip_serializing_if = "InRepo::is_none")]
    pub repo: InRepo,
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
#[derive(Default, Serialize, JsonSchema)]
pub struct Stat {
    pub files: usize,
    pub added: usize,
    pub removed: usize,
    /// The size of the new versions of the files that git does not count in lines.
    pub binary_bytes: u64,
}

impl Stat {
    /// Returns the size in lines, with so many bytes of a binary file as one line.
    pub(super) fn weight(&self) -> u64 {
        const BYTES_A_LINE: u64 = 40;
        (self.added + self.removed) as u64 + self.binary_bytes.div_ceil(BYTES_A_LINE)
    }

    pub(super) fn of(survey: &Survey, assessment: &Assessment) -> Result<Stat> {
        let trees = survey.own_diff(assessment)?;
        let files = Diff::new(survey.history.repo, Vec::new(), trees)?.files;
        let (repo, mut binary_bytes) = (survey.history.repo, 0);
        for file in files.iter().filter(|it| it.added + it.removed == 0) {
            let [old, new] = trees.map(|tree| repo.file_entry(tree, &file.path));
            let old = old?.map(|it| it.oid);
            if let Some(new) = new?.filter(|new| new.is_file() && Some(new.oid) != old) {
                binary_bytes += repo.blob_size(new.oid)?;
            }
        }
        Ok(Stat {
            binary_bytes,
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
            repo: InRepo::default(),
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

pub fn diff(repository: &Repository, request: &Request) -> Result<Report> {
    let here = |part: &Repository, paths: &[PathBuf]| diff_here(part, request, paths);
    super::across::each_with_paths(repository, &request.names, &request.paths, here)
}

fn diff_here(repository: &Repository, request: &Request, paths: &[PathBuf]) -> Result<Report> {
    let state = repository.store.read()?;
    let mates = state.in_order(&state.select(&request.names, &repository.team(&state))?)?;
    let chosen: Vec<RepoPath> = paths
        .iter()
        .map(|it| repository.path_of(it))
        .collect::<Result<_>>()?;
    let is_chosen = |path: &RepoPath| chosen.is_empty() || chosen.iter().any(|it| it.covers(path));
    let survey = Survey::of(repository, &state, &mates, Callers::Count)?;
    let repo = survey.history.repo;
    let mut report = Report {
        diffs: Vec::new(),
        commits: Vec::new(),
    };
    if request.lists_commits {
        for assessment in &survey.assessments {
            let mut commits = assessment.work()?.commits_to_land();
            if !chosen.is_empty() {
                commits = repo.commits_touching(&commits, is_chosen)?;
            }
            for commit in commits {
                let (teammate, subject) = (assessment.name().clone(), repo.subject(commit)?);
                report.commits.push(Commit {
                    repo: InRepo::default(),
                    teammate,
                    commit,
                    subject,
                });
            }
        }
        return Ok(report);
    }
    let pairs = match &request.names[..] {
        [one, other] => {
            let [one, other] = [one, other].map(|name| survey.get(state.get(name)?));
            vec![(request.names.clone(), between(&survey, one?, other?)?)]
        }
        names => with_target(&survey, names.is_empty())?,
    };
    for (names, [old, mut new]) in pairs {
        if !chosen.is_empty() {
            let paths = repo.changed_paths(old, new)?.into_iter().filter(is_chosen);
            new = with_versions_of(repo, old, new, paths)?;
        }
        report.diffs.push(Diff::new(repo, names, [old, new])?);
    }
    Ok(report)
}

/// Returns `tree` with the versions that `source` has of these files.
fn with_versions_of(
    repo: &Repo,
    tree: Oid,
    source: Oid,
    paths: impl Iterator<Item = RepoPath>,
) -> Result<Oid> {
    let versions = repo.versions(source, &Vec::from_iter(paths))?;
    repo.with_entries(tree, &BTreeMap::from_iter(versions))
}

/// Compares two teammates in the files that either has changed, so that a sync makes no difference.
fn between(survey: &Survey, one: &Assessment, other: &Assessment) -> Result<[Oid; 2]> {
    let repo = survey.history.repo;
    let ([start, old], [other_start, new]) = (survey.own_diff(one)?, survey.own_diff(other)?);
    let paths = [
        repo.changed_paths(start, old)?,
        repo.changed_paths(other_start, new)?,
    ]
    .concat();
    Ok([old, with_versions_of(repo, old, new, paths.into_iter())?])
}

/// Compares the work with its target. A team's work is one diff for each target, and a teammate
/// whose work cannot join that diff gets its own.
fn with_target(survey: &Survey, is_team: bool) -> Result<Vec<(Vec<Name>, [Oid; 2])>> {
    let mut joined: Vec<JoinedWork> = Vec::new();
    let mut alone = Vec::new();
    for assessment in &survey.assessments {
        let work = assessment.work()?;
        if assessment.unlanded.is_empty() && !assessment.has_unlanded_base() {
            continue;
        }
        if !is_team || assessment.mode() != Mode::Write {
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
    let mut pairs = Vec::new();
    for team in joined {
        pairs.push((team.names, [team.first.work()?.target, team.commit]));
    }
    for assessment in alone {
        pairs.push((
            vec![assessment.name().clone()],
            survey.own_diff(assessment)?,
        ));
    }
    Ok(pairs)
}
