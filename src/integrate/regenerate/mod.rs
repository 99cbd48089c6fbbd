//! Lock files and generated files, which are made again and not merged by lines.
//!
//! ```toml
//! [regenerate]
//! "uv.lock" = "uv lock"
//! ```
//!
//! Two teammates who each add a dependency both change `uv.lock`. Their manifests merge, but a
//! merge of the lock files either conflicts or gives a file that no tool would have written. So
//! the merge takes the target's lines where they conflict, and the command then brings the file up
//! to date. An upgrade that one side has made in the lock file alone is kept that way.

mod run;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub use self::run::{Regeneration, lost_versions};
use crate::error::Result;
use crate::git::{Merged, Oid, Repo, ToRegenerate};
use crate::ownership::{Case, Pattern};
use crate::paths::RepoPath;
use crate::store::{State, Teammate};
use crate::tools;

/// The `[regenerate]` entries of all teams.
#[derive(Clone)]
pub struct Rules<'a> {
    entries: Vec<Rule<'a>>,
    case: Case,
}

/// One entry of `[regenerate]`.
#[derive(Clone)]
struct Rule<'a> {
    /// The lead checkout whose team the entry is for.
    lead: &'a Path,
    pattern: &'a Pattern,
    command: &'a str,
}

impl<'a> Rules<'a> {
    pub fn of(state: &'a State) -> Rules<'a> {
        let mut entries = Vec::new();
        for team_settings in &state.teams {
            let (settings, shared) = match &team_settings.guess {
                Some(guess) if team_settings.edited.is_none() => {
                    (&guess.settings, &guess.shared[..])
                }
                _ => (
                    team_settings.current_settings(),
                    team_settings.current_shared(),
                ),
            };
            for (typed, command) in &settings.regenerate {
                // Anyone may write such a file, so its pattern has been read with the shared ones.
                if let Some(pattern) = shared.iter().find(|pattern| pattern.text == typed.trim()) {
                    entries.push(Rule {
                        lead: &team_settings.lead,
                        pattern,
                        command,
                    });
                }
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
        for rule in &self.entries {
            let is_needed = rule.lead == lead
                && paths
                    .iter()
                    .any(|path| rule.pattern.matches(path, self.case));
            if is_needed && !commands.contains(&rule.command) {
                commands.push(rule.command);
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

    /// Marks each such file that both sides have changed, and settles its conflicts for `ours`.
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
            let [Some(our), Some(their)] =
                sides.map(|side| side.filter(|entry| entry.is_file() && Some(*entry) != old))
            else {
                continue;
            };
            if merged.conflicts.contains(&path) {
                versions.insert(path.clone(), Some(repo.merge_in_favour(old, our, their)?));
            }
            let ToRegenerate(stale_files) = &mut merged.to_regenerate;
            stale_files.insert(path, vec![[old, Some(our), Some(their)]]);
        }
        if !versions.is_empty() {
            merged.resolve(repo, &versions)?;
        }
        Ok(())
    }

    /// Finds the files that a teammate's own merge or rebase may have left out of date.
    ///
    /// Whoever resolves a conflict in `Cargo.toml` may take either side's `Cargo.lock`, and no later
    /// merge then sees that both have changed it. So this looks at all that has happened since the
    /// teammate started: at its `commits`, and at the way to `others`.
    pub fn left_behind(
        &self,
        repo: &Repo,
        teammate: &Teammate,
        commits: &[Oid],
        others: Oid,
        merged: Oid,
    ) -> Result<ToRegenerate> {
        let mut stale_files = BTreeMap::new();
        if self.is_empty() || others == teammate.base {
            return Ok(ToRegenerate::default());
        }
        // Each file has the last commit in which the teammate has worked on it.
        let mut own = BTreeMap::new();
        for &commit in commits {
            if let [parent] = repo.parents(commit)?[..] {
                let files = self.made_from(&teammate.lead, repo.changed_paths(parent, commit)?);
                own.extend(files.into_iter().map(|path| (path, commit)));
            }
        }
        if !own.is_empty() {
            let theirs = self.made_from(&teammate.lead, repo.changed_paths(teammate.base, others)?);
            for (path, commit) in own {
                if theirs.contains(&path) && repo.file_entry(merged, &path)?.is_some() {
                    let sides = [written_on(repo, teammate, commit, others)?, others, commit];
                    let [old, our, their] = sides.map(|side| repo.file_entry(side, &path));
                    stale_files.insert(path, vec![[old?, our?, their?]]);
                }
            }
        }
        Ok(ToRegenerate(stale_files))
    }

    /// Lists the files with a command that are among these, or that lock a manifest among them.
    fn made_from(&self, lead: &Path, changed: Vec<RepoPath>) -> BTreeSet<RepoPath> {
        let mut files = BTreeSet::new();
        for path in changed.iter().filter(|path| tools::is_project_file(path)) {
            let users = tools::all().filter(|tool| tool.manifests.has(path.file_name()));
            for lock_file in users.flat_map(|tool| tool.lock.iter()) {
                let folders = path.folders().chain([RepoPath::default()]);
                files.extend(folders.map(|folder| folder.join(lock_file)));
            }
        }
        files.extend(changed);
        files.retain(|path| self.covers(lead, path));
        files
    }
}

/// Finds how much of `others` the teammate had when it wrote a commit.
///
/// A rebase hides that. The commit is then taken to be from the teammate's last sync.
fn written_on(repo: &Repo, teammate: &Teammate, commit: Oid, others: Oid) -> Result<Oid> {
    let common = repo.merge_bases(commit, others)?.first().copied();
    let (_, written_at) = repo.signature(commit)?.written;
    if written_at == repo.time_of(commit)? {
        return Ok(common.unwrap_or(teammate.base));
    }
    let mut newest = teammate.base;
    let mut merged_tips: Vec<Oid> = teammate
        .imports
        .iter()
        .map(|import| import.commit)
        .collect();
    for earlier in repo.commits_only_in(commit, &[others])? {
        merged_tips.extend(repo.parents(earlier)?.into_iter().skip(1));
    }
    for tip in merged_tips {
        if repo.contains(common.unwrap_or(teammate.base), tip)? && repo.contains(tip, newest)? {
            newest = tip;
        }
    }
    Ok(newest)
}
