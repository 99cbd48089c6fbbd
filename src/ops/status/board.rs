//! What the live view shows, in parts that differ in cost.
//!
//! The agents are read from a few small files, so they can be read all the time. The work needs
//! git in every worktree, so it is read when [`TeamOverview::signs`] changes, and otherwise only seldom.

use std::collections::HashMap;
use std::time::SystemTime;

use super::Blocker;
use crate::agents::record::{self, AgentRecord};
use crate::agents::{self, Activity};
use crate::error::Result;
use crate::git::Oid;
use crate::integrate::{RepoStatus, TeammateStatus};
use crate::names::Name;
use crate::ownership::Holder;
use crate::place::TeamPath;
use crate::system::disk;
use crate::team::{RepoId, Team, WorktreeGitDir};

/// The teammates and their agents.
pub struct TeamOverview {
    pub teammates: Vec<(Name, Option<Activity>)>,
    /// The mtimes of the files that change when someone commits, stages, lands or uses a tool.
    pub signs: Vec<Option<SystemTime>>,
}

pub fn roll(team: &Team) -> Result<TeamOverview> {
    let (mut files, mut teammates) = (Vec::new(), Vec::new());
    for (repository, state) in team.read()?.repositories() {
        let common = &repository.here.common;
        files.extend([repository.store.path("state.json"), common.join("index")]);
        for teammate in state
            .teammates()
            .filter(|teammate| repository.label.is_none() || teammate.team == repository.label)
        {
            if repository.id == team.first().id {
                teammates.push((
                    teammate.name.clone(),
                    agents::activity(repository, teammate),
                ));
                files.push(record::log_file(&repository.store, &teammate.name));
            }
            files.extend(
                teammate
                    .target
                    .iter()
                    .map(|target| common.join(target.reference())),
            );
            if let Ok(git_dir) = repository.git_dir_of(teammate) {
                let WorktreeGitDir { path: folder } = &git_dir;
                files.extend([
                    folder.join("index"),
                    folder.join("logs/HEAD"),
                    git_dir.note(""),
                ]);
            }
        }
    }
    let signs = files
        .iter()
        .map(|file| file.metadata().ok()?.modified().ok());
    Ok(TeamOverview {
        teammates,
        signs: signs.collect(),
    })
}

/// One teammate's unlanded work.
#[derive(Clone, Default)]
pub struct Work {
    pub outlook: Blocker,
    pub trees: Vec<Trees>,
    pub files: Vec<File>,
}

/// A diff goes from the first of these trees to the second, in the repository with this id.
pub type Trees = (RepoId, [Oid; 2]);

/// One file that a teammate has changed.
#[derive(Clone)]
pub struct File {
    pub path: TeamPath,
    pub added: usize,
    pub removed: usize,
    /// A teammate's name, "shared" or "nobody".
    pub owner: String,
    pub is_forbidden: bool,
}

pub fn work(team: &Team) -> Result<HashMap<Name, Work>> {
    let now = team.read()?;
    let (report, team_status) = super::report_and_status(&now)?;
    let mut work_by_name = HashMap::new();
    for entry in report.teammates {
        let mut work = Work {
            outlook: entry.outlook,
            ..Work::default()
        };
        for (repo_status, teammate_status) in team_status.worktrees_of(&entry.identity.name) {
            // The blocker tells why a teammate's work cannot be read.
            let _ = add_changes(&mut work, repo_status, teammate_status);
        }
        work_by_name.insert(entry.identity.name, work);
    }
    Ok(work_by_name)
}

fn add_changes(
    work: &mut Work,
    repo_status: &RepoStatus,
    teammate_status: &TeammateStatus,
) -> Result<()> {
    if teammate_status.unlanded.is_empty() {
        return Ok(());
    }
    let [old, new] = repo_status.own_diff(teammate_status)?;
    let policy = repo_status.state.policy(&teammate_status.teammate().target);
    let describe = |(path, added, removed)| File {
        owner: match policy.holder(&path) {
            Holder::Teammate(name, _) => name.to_string(),
            Holder::Shared(_) => "shared".into(),
            Holder::Nobody => "nobody".into(),
        },
        is_forbidden: teammate_status
            .violations
            .iter()
            .any(|violation| violation.path == path),
        path: repo_status.repository.place.path(&path),
        added,
        removed,
    };
    let counts = repo_status.history.repo.line_counts(old, new)?;
    work.files.extend(counts.into_iter().map(describe));
    work.trees.push((repo_status.repository.id, [old, new]));
    Ok(())
}

/// Returns the first lines of a teammate's diff.
pub fn diff(team: &Team, trees: &[Trees], count: usize) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for repository in team.present() {
        for (_, pair) in trees.iter().filter(|(id, _)| *id == repository.id) {
            let prefix = repository.place.prefix();
            lines.extend(
                repository
                    .git()?
                    .diff_lines(*pair, &prefix, count - lines.len())?,
            );
        }
    }
    Ok(lines)
}

/// Returns what an agent's pane shows, or else the end of its log.
pub fn output(team: &Team, name: &Name, count: usize) -> Result<Vec<String>> {
    let repository = team.first();
    let state = repository.store.read()?;
    let teammate = state.get(name)?;
    let pane = AgentRecord::read(&repository.git_dir_of(teammate)?)?
        .run
        .pane;
    Ok(match pane.and_then(|pane| pane.capture(teammate)) {
        Some(screen) => screen.trim_end().lines().map(str::to_owned).collect(),
        None => disk::last_lines(&record::log_file(&repository.store, name), count),
    })
}
