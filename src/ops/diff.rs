//! `diff` shows a teammate's own changes or the whole team's, committed or not.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::integrate::{RepoStatus, TeammateStatus};
use crate::names::Name;
use crate::ownership::Mode;
use crate::paths::RepoPath;
use crate::place::{InRepo, TeamPath};
use crate::system::processes::Callers;
use crate::team::{InRepository, RepoId, Team, teammates_in};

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
    #[serde(skip)]
    pub repository: RepoId,
    pub teammates: Vec<Name>,
    /// `git diff OLD NEW` prints the changes.
    pub old: Oid,
    pub new: Oid,
    pub files: Vec<FileStat>,
}

/// How many lines one file gains and loses.
#[derive(Serialize, JsonSchema)]
pub struct FileStat {
    pub path: TeamPath,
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
    /// Returns the size in lines. `BYTES_A_LINE` bytes of a binary file count as one line.
    pub(super) fn weight(&self) -> u64 {
        const BYTES_A_LINE: u64 = 40;
        (self.added + self.removed) as u64 + self.binary_bytes.div_ceil(BYTES_A_LINE)
    }

    pub(super) fn of(repo_status: &RepoStatus, teammate_status: &TeammateStatus) -> Result<Stat> {
        let repo = repo_status.history.repo;
        let [old_tree, new_tree] = repo_status.own_diff(teammate_status)?;
        let mut stat = Stat::default();
        for (path, added, removed) in repo.line_counts(old_tree, new_tree)? {
            stat.files += 1;
            stat.added += added;
            stat.removed += removed;
            if added + removed == 0
                && let Some(new) = repo.file_entry(new_tree, &path)?
                && new.is_file()
                && repo
                    .file_entry(old_tree, &path)?
                    .is_none_or(|old| old.oid != new.oid)
            {
                stat.binary_bytes += repo.blob_size(new.oid)?;
            }
        }
        Ok(stat)
    }
}

impl std::ops::AddAssign for Stat {
    fn add_assign(&mut self, other: Stat) {
        self.files += other.files;
        self.added += other.added;
        self.removed += other.removed;
        self.binary_bytes += other.binary_bytes;
    }
}

impl Diff {
    fn new(repo_status: &RepoStatus, teammates: Vec<Name>, [old, new]: [Oid; 2]) -> Result<Diff> {
        let place = &repo_status.repository.place;
        let counts = repo_status.history.repo.line_counts(old, new)?;
        let files = counts.into_iter().map(|(path, added, removed)| FileStat {
            path: place.path(&path),
            added,
            removed,
        });
        Ok(Diff {
            repo: place.in_repo(),
            repository: repo_status.repository.id,
            teammates,
            old,
            new,
            files: files.collect(),
        })
    }
}

/// The work of several teammates of one target, merged into one commit.
struct JoinedWork<'a> {
    first: &'a TeammateStatus,
    names: Vec<Name>,
    commit: Oid,
}

/// Two commits or trees to compare, and the teammates whose work the difference is.
struct Comparison {
    names: Vec<Name>,
    old: Oid,
    new: Oid,
}

pub fn diff(team: &Team, request: &Request) -> Result<Report> {
    let now = team.read()?;
    let members = now.in_order(&now.select(&request.names)?)?;
    let mut report = Report {
        diffs: Vec::new(),
        commits: Vec::new(),
    };
    for (repository, chosen) in team.locate_all(&request.paths)? {
        let teammates = teammates_in(&members, repository);
        let mut add = || {
            let repo_status = RepoStatus::of(
                repository,
                now.state(repository),
                &teammates,
                Callers::Count,
            )?;
            if request.lists_commits {
                report.commits.extend(commits(&repo_status, &chosen)?);
            } else {
                report
                    .diffs
                    .extend(diffs(&repo_status, &request.names, &chosen)?);
            }
            Ok(())
        };
        add().in_repository(repository)?;
    }
    Ok(report)
}

fn is_among(chosen: &[RepoPath], path: &RepoPath) -> bool {
    chosen.iter().any(|folder| folder.covers(path))
}

/// Lists the unlanded commits that change any of the `chosen` paths, or all if there are none.
fn commits(repo_status: &RepoStatus, chosen: &[RepoPath]) -> Result<Vec<Commit>> {
    let repo = repo_status.history.repo;
    let mut all = Vec::new();
    for teammate_status in &repo_status.teammate_statuses {
        let mut commits = teammate_status.work()?.commits_to_land();
        if !chosen.is_empty() {
            commits = repo.commits_touching(&commits, |path| is_among(chosen, path))?;
        }
        for commit in commits {
            all.push(Commit {
                repo: repo_status.repository.place.in_repo(),
                teammate: teammate_status.name().clone(),
                commit,
                subject: repo.subject(commit)?,
            });
        }
    }
    Ok(all)
}

fn diffs(repo_status: &RepoStatus, names: &[Name], chosen: &[RepoPath]) -> Result<Vec<Diff>> {
    let repo = repo_status.history.repo;
    let comparisons = match names {
        [one, other] => {
            let [one, other] =
                [one, other].map(|name| repo_status.get(repo_status.state.get(name)?));
            let [old, new] = between(repo_status, one?, other?)?;
            vec![Comparison {
                names: names.to_vec(),
                old,
                new,
            }]
        }
        names => with_target(repo_status, names.is_empty())?,
    };
    let mut all = Vec::new();
    for Comparison {
        names,
        old,
        mut new,
    } in comparisons
    {
        if !chosen.is_empty() {
            let changed = repo.changed_paths(old, new)?.into_iter();
            new = with_versions_of(
                repo,
                old,
                new,
                changed.filter(|path| is_among(chosen, path)),
            )?;
        }
        all.push(Diff::new(repo_status, names, [old, new])?);
    }
    Ok(all)
}

/// Returns `tree` with the versions that `source` has of these files.
fn with_versions_of(
    repo: &Repo,
    tree: Oid,
    source: Oid,
    paths: impl Iterator<Item = RepoPath>,
) -> Result<Oid> {
    let paths: Vec<RepoPath> = paths.collect();
    let versions: BTreeMap<_, _> = repo.versions(source, &paths)?.into_iter().collect();
    repo.with_entries(tree, &versions)
}

/// Compares two teammates in the files that either has changed, so that a sync makes no difference.
fn between(
    repo_status: &RepoStatus,
    one: &TeammateStatus,
    other: &TeammateStatus,
) -> Result<[Oid; 2]> {
    let repo = repo_status.history.repo;
    let [start, old] = repo_status.own_diff(one)?;
    let [other_start, new] = repo_status.own_diff(other)?;
    let paths = [
        repo.changed_paths(start, old)?,
        repo.changed_paths(other_start, new)?,
    ]
    .concat();
    Ok([old, with_versions_of(repo, old, new, paths.into_iter())?])
}

/// Compares the work with its target. A team's work is one diff for each target, and a teammate
/// whose work cannot join that diff gets its own.
fn with_target(repo_status: &RepoStatus, is_team: bool) -> Result<Vec<Comparison>> {
    let mut joined: Vec<JoinedWork> = Vec::new();
    let mut alone = Vec::new();
    for teammate_status in &repo_status.teammate_statuses {
        let work = teammate_status.work()?;
        if teammate_status.unlanded.is_empty() && !teammate_status.has_unlanded_base() {
            continue;
        }
        if !is_team || teammate_status.mode() != Mode::Write {
            alone.push(teammate_status);
            continue;
        }
        let teammate = teammate_status.teammate();
        let known = joined
            .iter_mut()
            .find(|group| group.first.teammate().target == teammate.target);
        let so_far = known.as_ref().map_or(work.target, |group| group.commit);
        let snapshot = repo_status.snapshot(teammate_status, |_| true)?;
        let (commit, merged) = repo_status
            .history
            .merger
            .join(so_far, snapshot, &teammate.lead)?;
        if !merged.conflicts.is_empty() {
            alone.push(teammate_status);
        } else if let Some(known) = known {
            known.names.push(teammate.name.clone());
            known.commit = commit;
        } else {
            joined.push(JoinedWork {
                first: teammate_status,
                names: vec![teammate.name.clone()],
                commit,
            });
        }
    }
    let mut comparisons = Vec::new();
    for work in joined {
        comparisons.push(Comparison {
            names: work.names,
            old: work.first.work()?.target,
            new: work.commit,
        });
    }
    for teammate_status in alone {
        let [old, new] = repo_status.own_diff(teammate_status)?;
        comparisons.push(Comparison {
            names: vec![teammate_status.name().clone()],
            old,
            new,
        });
    }
    Ok(comparisons)
}
