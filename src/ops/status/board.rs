//! What the live view shows, in parts that differ in cost.
//!
//! The agents are read from a few small files, so they can be read all the time. The work needs
//! git in every worktree, so it is read when [`Roll::signs`] changes, and otherwise only seldom.

use std::collections::HashMap;
use std::time::SystemTime;

use super::Outlook;
use super::whole::status_and;
use crate::agents::record::{self, AgentRecord};
use crate::agents::{self, Activity};
use crate::error::Result;
use crate::git::Oid;
use crate::integrate::{Assessment, Survey};
use crate::names::Name;
use crate::ops::across::{Join, Place};
use crate::ownership::Holder;
use crate::paths::RepoPath;
use crate::system::disk;
use crate::team::Repository;

/// The teammates and their agents.
pub struct Roll {
    pub teammates: Vec<(Name, Option<Activity>)>,
    /// The times of the files that change when someone commits, stages, lands or uses a tool.
    pub signs: Vec<Option<SystemTime>>,
}

pub fn roll(repository: &Repository) -> Result<Roll> {
    let (mut files, mut teammates) = (Vec::new(), Vec::new());
    for (number, repository) in repository.present_parts().iter().enumerate() {
        let (state, common) = (repository.store.read()?, &repository.here.common);
        files.extend([repository.store.path("state.json"), common.join("index")]);
        for mate in state
            .teammates()
            .filter(|it| repository.label.is_none() || it.team == repository.label)
        {
            if number == 0 {
                teammates.push((mate.name.clone(), agents::activity(repository, mate)));
                files.push(record::log_file(&repository.store, &mate.name));
            }
            files.extend(mate.target.iter().map(|it| common.join(it.reference())));
            if let Ok(admin) = repository.admin(mate) {
                files.extend([
                    admin.0.join("index"),
                    admin.0.join("logs/HEAD"),
                    admin.note(""),
                ]);
            }
        }
    }
    let signs = files
        .iter()
        .map(|file| file.metadata().ok()?.modified().ok());
    Ok(Roll {
        teammates,
        signs: signs.collect(),
    })
}

/// One teammate's unlanded work.
#[derive(Clone, Default)]
pub struct Work {
    pub outlook: Outlook,
    pub trees: Vec<Trees>,
    pub files: Vec<File>,
}

/// A diff goes from the first of these trees to the second, in the repository with this number.
pub type Trees = (Option<usize>, [Oid; 2]);

/// One file that a teammate has changed.
#[derive(Clone)]
pub struct File {
    pub path: RepoPath,
    pub added: usize,
    pub removed: usize,
    /// A teammate's name, "shared" or "nobody".
    pub owner: String,
    pub is_forbidden: bool,
}

pub fn work(repository: &Repository) -> Result<HashMap<Name, Work>> {
    let (report, parts) = status_and(repository, |part, survey| {
        // The outlook tells why a teammate's work cannot be read.
        let read = |it: &Assessment| {
            (
                it.name().clone(),
                changes(part, survey, it).unwrap_or_default(),
            )
        };
        Vec::from_iter(survey.assessments.iter().map(read))
    })?;
    let mut all: HashMap<Name, Work> = HashMap::new();
    for (name, part) in parts.into_iter().flatten() {
        let work = all.entry(name).or_default();
        work.trees.extend(part.trees);
        work.files.extend(part.files);
    }
    for entry in report.teammates {
        all.entry(entry.identity.name).or_default().outlook = entry.outlook;
    }
    Ok(all)
}

fn changes(repository: &Repository, survey: &Survey, assessment: &Assessment) -> Result<Work> {
    if assessment.unlanded.is_empty() {
        return Ok(Work::default());
    }
    let [old, new] = survey.own_diff(assessment)?;
    let policy = survey.state.policy(&assessment.mate().target);
    let describe = |(path, added, removed)| File {
        owner: match policy.holder(&path) {
            Holder::Teammate(name, _) => name.to_string(),
            Holder::Shared(_) => "shared".into(),
            Holder::Nobody => "nobody".into(),
        },
        is_forbidden: assessment.violations.iter().any(|it| it.path == path),
        path,
        added,
        removed,
    };
    let counts = survey.history.repo.line_counts(old, new)?;
    let mut files = Vec::from_iter(counts.into_iter().map(describe));
    if let Some(at) = Place::of(repository) {
        files.iter_mut().for_each(|file| file.path.place(&at));
    }
    Ok(Work {
        outlook: Outlook::default(),
        trees: vec![(repository.number, [old, new])],
        files,
    })
}

/// Returns the first lines of a teammate's diff.
pub fn diff(repository: &Repository, trees: &[Trees], count: usize) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for part in repository.present_parts() {
        for (_, trees) in trees.iter().filter(|it| it.0 == part.number) {
            lines.extend(
                part.git()?
                    .diff_lines(*trees, &part.prefix(), count - lines.len())?,
            );
        }
    }
    Ok(lines)
}

/// Returns what an agent's pane shows, or else the end of its log.
pub fn output(repository: &Repository, name: &Name, count: usize) -> Result<Vec<String>> {
    let state = repository.store.read()?;
    let mate = state.get(name)?;
    let pane = AgentRecord::read(&repository.admin(mate)?)?.run.pane;
    Ok(match pane.and_then(|pane| pane.capture(mate)) {
        Some(screen) => screen.trim_end().lines().map(str::to_owned).collect(),
        None => disk::last_lines(&record::log_file(&repository.store, name), count),
    })
}
