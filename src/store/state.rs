//! The state records what the user asked for, and what teamtree has done about it.
//!
//! It says that `api` owns `src/api/` and lands on `main`. It does not say where the branch of
//! `api` is, or which files it has changed: people change those with git, so only git is asked for
//! them.

use std::path::Path;
use std::sync::LazyLock;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::edits::{EditedFile, FileDigests};
use super::{FORMAT, Landing, RemoteTeammate, Settings, Teammate, Worktree};
use crate::error::{Error, Result};
use crate::git::Oid;
use crate::names::{Branch, Id, Label, Name};
use crate::ownership::{Case, Pattern};
use crate::paths::{DiskPath, RepoPath};
use crate::problem::StateProblem;

/// Everything that teamtree remembers about the teams of one repository.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub version: u32,
    /// Git's common directory when the state was written. If it differs now, the repository has
    /// moved.
    pub home: DiskPath,
    pub case: Case,
    #[serde(rename = "crews")]
    pub teams: Vec<TeamSettings>,
    pub teammates: Vec<Teammate>,
    /// The worktrees in which merged work is tried out before it lands.
    pub trials: Vec<Worktree>,
    pub ledger: Vec<Landing>,
    /// What `undo` can take back, oldest first.
    pub operations: Vec<Operation>,
    /// Branches that are moving right now, and the run that moves each.
    pub moving: Vec<(Id, TargetMove)>,
    /// The moves in several repositories that have begun, and must all happen or none.
    #[serde(default, rename = "joint_moves", skip_serializing_if = "Vec::is_empty")]
    pub multi_repo_moves: Vec<MultiRepoMove>,
    /// The files that already had their new content in a checkout, with the commit that it moves to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub equal_edits: Vec<(Oid, RepoPath)>,
    /// The last failure of `verify` for each target.
    #[serde(default)]
    pub failed_verifies: Vec<FailedVerify>,
    /// The name under which this clone publishes what it owns.
    #[serde(default)]
    pub clone_id: Option<Id>,
    #[serde(default)]
    pub colleagues: Vec<RemoteTeammate>,
    /// Whether the lines that an earlier release put into git's config have yet to be migrated.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_have_old_config: bool,
}

/// The teammates that one lead checkout started under one label, and the team file as it then was.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TeamSettings {
    pub team: Label,
    pub lead: DiskPath,
    /// The team file, if `--file` named one.
    pub file: Option<DiskPath>,
    pub settings: Settings,
    pub shared: Vec<Pattern>,
    /// The lead's uncommitted files at the first `up`, with the time that each was last written.
    pub left_behind: Vec<(RepoPath, i64)>,
    /// These tell whether the files that `settings` came from have been edited since.
    #[serde(default)]
    pub file_digests: FileDigests,
    /// The teammates that the team file named. Format 3 and earlier did not record them.
    #[serde(default)]
    pub roster: Option<Vec<Name>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guess: Option<Guess>,
    /// The team file as it is now, or its mistake, if it has been edited.
    #[serde(skip)]
    pub edited: Option<Result<EditedFile>>,
}

/// What `init` would write. A task goes by this for as long as its team has no file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guess {
    pub settings: Settings,
    pub shared: Vec<Pattern>,
}

/// A move of a branch from one commit to another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TargetMove {
    pub branch: Branch,
    pub from: Oid,
    pub to: Oid,
}

/// The moves of one landing in several repositories. The first repository keeps this record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MultiRepoMove {
    pub team: Name,
    pub operation: Id,
    /// Whose work it is, and each move, with the numbers of their repositories.
    pub teammates: Vec<(usize, Name)>,
    pub moves: Vec<(usize, TargetMove)>,
}

/// One `merge` or `cleanup`. The rescues of the teammates that it removed bear its id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operation {
    pub id: Id,
    pub team: Label,
    /// The run that works on it, until it is finished. A repeat after a crash adds to the same
    /// operation.
    pub by: Option<Id>,
    pub time: Timestamp,
    pub moves: Vec<TargetMove>,
    /// The teammates that landed, and their tips.
    pub landed: Vec<(Name, Oid)>,
    /// The files of others that each was allowed to write until it landed.
    #[serde(default)]
    pub ended_shares: Vec<(Name, Vec<Pattern>)>,
    /// Whether it is an `up --take-changes`, and no merge or cleanup.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub takes_changes: bool,
    /// The lead's uncommitted files that were equal to the incoming ones, with the commit that came.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub equal_edits: Vec<(Oid, RepoPath)>,
    /// The files that each had claimed by writing them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ended_claims: Vec<(Name, Pattern)>,
    /// The team's repositories, if it has several. The operation has the same id in each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set: Option<super::RepoSet>,
}

/// A failure of `verify`, with the work that it failed on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedVerify {
    #[serde(serialize_with = "Branch::store")]
    pub target: Branch,
    /// The target's tip at the time.
    pub from: Oid,
    pub tips: Vec<(Name, Oid)>,
    /// In the team's other repositories, the tip of each ref that took part, by git's directory.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub elsewhere: Vec<(DiskPath, String, Option<Oid>)>,
    pub script: String,
    pub output: DiskPath,
    pub time: Timestamp,
}

impl TeamSettings {
    pub fn has_had_a_file(&self) -> bool {
        self.file_digests.iter().any(Option::is_some) || self.settings != Settings::default()
    }

    pub fn edited_file(&self) -> Option<&EditedFile> {
        self.edited.as_ref()?.as_ref().ok()
    }

    /// Returns the settings that hold now for the team's members.
    pub fn current_settings(&self) -> &Settings {
        match self.edited_file() {
            Some(edited) => &edited.with_new_rules,
            None => &self.settings,
        }
    }

    /// Returns the patterns of the files that all may write now.
    pub fn current_shared(&self) -> &[Pattern] {
        match self.edited_file() {
            Some(edited) => &edited.shared,
            None => &self.shared,
        }
    }

    /// Returns the settings that hold now for one worktree.
    pub fn settings_for(&self, worktree: &Worktree) -> &Settings {
        if !worktree.follows_guess {
            return self.current_settings();
        }
        match (self.edited_file(), &self.guess) {
            (Some(edited), _) => &edited.after_guess,
            (None, Some(guess)) => &guess.settings,
            (None, None) => &self.settings,
        }
    }

    /// Pairs a file of the lead checkout with the time that it was last written.
    pub fn stamp(&self, path: &RepoPath) -> (RepoPath, i64) {
        let written = self
            .lead
            .join(path)
            .symlink_metadata()
            .map(|meta| crate::system::stat::modified_nanoseconds(&meta));
        (path.clone(), written.unwrap_or_default())
    }
}

impl State {
    pub fn new(common: &Path) -> State {
        State {
            version: FORMAT,
            home: common.into(),
            case: Case::default(),
            teams: Vec::new(),
            teammates: Vec::new(),
            trials: Vec::new(),
            ledger: Vec::new(),
            operations: Vec::new(),
            moving: Vec::new(),
            multi_repo_moves: Vec::new(),
            equal_edits: Vec::new(),
            failed_verifies: Vec::new(),
            clone_id: None,
            colleagues: Vec::new(),
            may_have_old_config: false,
        }
    }

    /// Lists the worktrees of all teammates and trials.
    pub fn worktrees(&self) -> impl Iterator<Item = &Worktree> + Clone {
        self.teammates()
            .map(|teammate| &teammate.worktree)
            .chain(&self.trials)
    }

    pub fn worktrees_mut(&mut self) -> impl Iterator<Item = &mut Worktree> {
        let of_teammates = self
            .teammates
            .iter_mut()
            .map(|teammate| &mut teammate.worktree);
        of_teammates.chain(&mut self.trials)
    }

    pub fn worktree_mut(&mut self, id: Id) -> Result<&mut Worktree> {
        let found = self.worktrees_mut().find(|worktree| worktree.id == id);
        found.ok_or_else(|| Error::failed("another command has removed the worktree"))
    }

    /// Finds the worktree, a teammate's or a trial's, that holds this path.
    pub fn worktree_at(&self, path: &Path) -> Option<&Worktree> {
        self.worktrees()
            .find(|worktree| path.starts_with(&worktree.path))
    }

    pub fn teammates(&self) -> impl Iterator<Item = &Teammate> + Clone {
        self.teammates.iter()
    }

    /// Puts a target's new name in the place of its old one.
    pub fn rename_target(&mut self, old: &Branch, new: &Branch) -> Result<()> {
        let of_teammates = self
            .teammates
            .iter_mut()
            .filter_map(|teammate| teammate.target.as_mut());
        let of_landings = self
            .ledger
            .iter_mut()
            .filter_map(|landing| landing.target.as_mut());
        let moves = self
            .operations
            .iter_mut()
            .flat_map(|operation| &mut operation.moves);
        for target in of_teammates
            .chain(of_landings)
            .chain(moves.map(|moved| &mut moved.branch))
        {
            if target == old {
                target.clone_from(new);
            }
        }
        self.rank(&Some(new.clone()))?;
        Ok(())
    }

    pub fn team<'a>(&'a self, team: &Label) -> impl Iterator<Item = &'a Teammate> {
        self.teammates()
            .filter(move |teammate| teammate.team == *team)
    }

    /// Lists the teammates that share a target. Ownership holds among them.
    pub fn peers<'a>(
        &'a self,
        target: &Option<Branch>,
    ) -> impl Iterator<Item = &'a Teammate> + Clone {
        self.teammates()
            .filter(move |teammate| teammate.target == *target)
    }

    pub fn find(&self, name: &Name) -> Option<&Teammate> {
        self.teammates().find(|teammate| teammate.name == *name)
    }

    pub fn get(&self, name: &Name) -> Result<&Teammate> {
        self.find(name).ok_or_else(|| self.unknown(name))
    }

    pub fn get_mut(&mut self, name: &Name) -> Result<&mut Teammate> {
        let id = self.get(name)?.id;
        self.by_id_mut(id)
    }

    pub fn unknown(&self, name: &Name) -> Error {
        let known = self
            .teammates()
            .map(|teammate| teammate.name.as_str())
            .collect();
        StateProblem::UnknownTeammate { name, known }.into()
    }

    /// Refuses a command that needs a teammate's name, and has none.
    pub fn nobody_named(&self, verb: &str) -> Error {
        let known = self.teammates().map(|teammate| &teammate.name).collect();
        StateProblem::NobodyNamed { verb, known }.into()
    }

    pub fn by_id(&self, id: Id) -> Option<&Teammate> {
        self.teammates().find(|teammate| teammate.id == id)
    }

    pub fn by_id_mut(&mut self, id: Id) -> Result<&mut Teammate> {
        let found = self.teammates.iter_mut().find(|teammate| teammate.id == id);
        found.ok_or_else(|| Error::failed("another command has removed the teammate"))
    }

    /// Finds the teammate whose worktree holds this path.
    pub fn at(&self, path: &Path) -> Option<&Teammate> {
        self.teammates()
            .find(|teammate| path.starts_with(&teammate.path))
    }

    /// Finds the teammate whose home holds this path, in whichever repository that is.
    pub fn at_home(&self, path: &Path) -> Option<&Teammate> {
        self.teammates()
            .find(|teammate| path.starts_with(teammate.home()))
    }

    /// Lists the named teammates, each once. Without names, it lists the whole team.
    pub fn select(&self, names: &[Name], team: &Label) -> Result<Vec<&Teammate>> {
        for name in names {
            self.get(name)?;
        }
        let is_selected = |teammate: &&Teammate| {
            if names.is_empty() {
                teammate.team == *team
            } else {
                names.contains(&teammate.name)
            }
        };
        Ok(self.teammates().filter(is_selected).collect())
    }

    /// Tells whether work of a teammate with this name has reached a target since then.
    pub fn has_landed_since(&self, name: &Name, time: Timestamp) -> bool {
        let mut recent = self.ledger.iter().filter(|landing| landing.time >= time);
        recent.any(|landing| landing.teammate.as_ref() == Some(name))
    }

    pub fn find_team_settings(&self, team: &Label, lead: &Path) -> Option<&TeamSettings> {
        self.teams
            .iter()
            .find(|team_settings| team_settings.team == *team && *team_settings.lead == *lead)
    }

    pub fn team_settings(&self, worktree: &Worktree) -> &TeamSettings {
        static NONE: LazyLock<TeamSettings> = LazyLock::new(TeamSettings::default);
        self.find_team_settings(&worktree.team, &worktree.lead)
            .unwrap_or(&NONE)
    }

    pub fn settings(&self, worktree: &Worktree) -> &Settings {
        let team_settings = self.team_settings(worktree);
        let is_trial = || self.trials.iter().any(|trial| trial.id == worktree.id);
        match team_settings.edited_file() {
            // A new `verify` may well need the new `setup` and variables.
            Some(edited) if is_trial() => &edited.whole,
            _ => team_settings.settings_for(worktree),
        }
    }

    pub fn set_team_settings(&mut self, team_settings: TeamSettings) {
        match self
            .teams
            .iter_mut()
            .find(|old| old.team == team_settings.team && old.lead == team_settings.lead)
        {
            Some(old) => *old = team_settings,
            None => self.teams.push(team_settings),
        }
    }

    pub fn remove(&mut self, id: Id) {
        self.teammates.retain(|teammate| teammate.id != id);
        self.trials.retain(|trial| trial.id != id);
        let mut teams = std::mem::take(&mut self.teams);
        teams.retain(|team_settings| {
            self.worktrees().any(|worktree| {
                worktree.team == team_settings.team && worktree.lead == team_settings.lead
            })
        });
        self.teams = teams;
    }
}
