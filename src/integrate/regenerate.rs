//! Lock files and generated files, which are made again and not merged by lines.
//!
//! ```toml
//! [regenerate]
//! "uv.lock" = "uv lock"
//! ```
//!
//! Two teammates who each add a dependency both change `uv.lock`. Their manifests merge, but a
//! merge of the lock files either conflicts or gives a file that no tool would have written. So
//! the merge leaves the target's version in place, and the command then brings it up to date.

use std::collections::BTreeMap;
use std::path::Path;

use crate::carry::NotWork;
use crate::checkout::tasks;
use crate::error::Result;
use crate::git::{Change, ChangeKind, Merged, Oid, Repo, Selection};
use crate::ownership::{Case, Pattern};
use crate::paths::RepoPath;
use crate::problem::Trying;
use crate::store::{State, Teammate};
use crate::system::interrupt;
use crate::trial::Trial;
use crate::workspace::{Progress, Workspace};

/// The `[regenerate]` entries of all teams.
#[derive(Clone)]
pub struct Rules<'a> {
    /// Each entry has the lead checkout whose team it is for, the pattern, and the command.
    entries: Vec<(&'a Path, &'a Pattern, &'a str)>,
    case: Case,
}

impl<'a> Rules<'a> {
    pub fn of(state: &'a State) -> Rules<'a> {
        let mut entries = Vec::new();
        for crew in &state.crews {
            for (typed, command) in &crew.settings.regenerate {
                // Anyone may write such a file, so `up` has read its pattern with the shared ones.
                let pattern = crew
                    .shared
                    .iter()
                    .find(|pattern| pattern.text == typed.trim());
                entries.extend(pattern.map(|pattern| (&*crew.lead, pattern, command.as_str())));
            }
        }
        Rules {
            entries,
            case: state.case,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Lists the commands that make these files, each once and in the order of the team file.
    pub fn commands_for(&self, lead: &Path, paths: &[RepoPath]) -> Vec<&'a str> {
        let mut commands = Vec::new();
        for &(owner, pattern, command) in &self.entries {
            let is_needed =
                owner == lead && paths.iter().any(|path| pattern.matches(path, self.case));
            if is_needed && !commands.contains(&command) {
                commands.push(command);
            }
        }
        commands
    }

    /// Tells whether a command makes this file.
    pub fn covers(&self, lead: &Path, path: &RepoPath) -> bool {
        !self
            .commands_for(lead, std::slice::from_ref(path))
            .is_empty()
    }

    /// Puts the version of `ours` in the place of each such file that both sides have changed.
    pub fn set_aside(
        &self,
        repo: &Repo,
        merged: &mut Merged,
        [base, ours, theirs]: [Oid; 3],
        lead: &Path,
    ) -> Result<()> {
        let mut versions = BTreeMap::new();
        for path in repo.changed_paths(ours, theirs)? {
            if !self.covers(lead, &path) {
                continue;
            }
            let old = repo.file_entry(base, &path)?;
            let sides = [
                repo.file_entry(ours, &path)?,
                repo.file_entry(theirs, &path)?,
            ];
            // Whether a file is to exist at all is for people to decide, so that stays a conflict.
            if sides.iter().all(|side| side.is_some() && *side != old) {
                versions.insert(path, sides[0]);
            }
        }
        if !versions.is_empty() {
            merged.resolve_for_regeneration(repo, &versions)?;
        }
        Ok(())
    }
}

/// One run of the `[regenerate]` commands on a merged tree.
pub struct Regeneration<'a> {
    /// The teammate whose team file gives the commands and sets up the trial worktree.
    pub model: &'a Teammate,
    /// The commit whose versions of the files the commands start from.
    pub start: Oid,
    /// The commit with the merged tree.
    pub merged: Oid,
    /// The files to make again.
    pub paths: &'a [RepoPath],
}

impl Regeneration<'_> {
    /// Runs the commands in the trial worktree, and returns the merged tree with their results.
    pub fn run(&self, ws: &Workspace, state: &State) -> Result<Oid> {
        let repo = ws.repo()?;
        let rules = Rules::of(state);
        let commit = self.starting_point(repo)?;
        // A new worktree is set up at the start, since `setup` may refuse a lock file that is
        // stale.
        let mut trial = Trial::open(ws, self.model, self.start)?;
        trial.switch_to(commit, self.paths)?;
        let outcome = self
            .run_commands(ws, &rules, &trial)
            .and_then(|()| self.collect(ws, &rules, &trial, commit));
        trial.note_as_left()?;
        outcome
    }

    fn starting_point(&self, repo: &Repo) -> Result<Oid> {
        let mut versions = BTreeMap::new();
        for path in self.paths {
            versions.insert(path.clone(), repo.file_entry(self.start, path)?);
        }
        repo.throwaway(repo.with_entries(self.merged, &versions)?, &[self.merged])
    }

    fn run_commands(&self, ws: &Workspace, rules: &Rules, trial: &Trial) -> Result<()> {
        let worktree = &trial.worktree;
        let show = |line: &[u8]| ws.report(Progress::Output(&worktree.name, line));
        for command in rules.commands_for(&self.model.lead, self.paths) {
            ws.report(Progress::Working(&format!("Running {command}")));
            let outcome =
                tasks::run_script(ws, worktree, command, command, &show, &interrupt::requested);
            interrupt::check()?;
            outcome.map_err(|cause| Trying::RegenerateFailed {
                paths: self.paths,
                folder: &worktree.path,
                cause: cause.message,
            })?;
        }
        Ok(())
    }

    fn collect(&self, ws: &Workspace, rules: &Rules, trial: &Trial, head: Oid) -> Result<Oid> {
        let worktree = &trial.worktree;
        let admin = ws.admin(worktree)?;
        let not_work = NotWork::read(&admin)?;
        let status = worktree.work_tree().status(&admin.0, head.width())?;
        let (taken, left): (Vec<&Change>, Vec<&Change>) = status
            .changes
            .iter()
            .partition(|change| rules.covers(&self.model.lead, &change.path));

        let is_tracked = |change: &&&Change| {
            !matches!(change.kind, ChangeKind::Untracked | ChangeKind::Repository)
        };
        let mut others: Vec<&RepoPath> = left
            .iter()
            .filter(is_tracked)
            .map(|change| &change.path)
            .collect();
        others.retain(|path| !not_work.covers(&worktree.path, path));
        if !others.is_empty() {
            return Err(Trying::RegenerateStrayed {
                paths: self.paths,
                others,
                folder: &worktree.path,
            }
            .into());
        }
        Selection {
            work_tree: worktree.work_tree(),
            git_dir: &admin.0,
            head,
            taken,
            left,
        }
        .tree(ws.repo()?)
    }
}
