//! Applies what the lead has changed in the team file since the last `up`.
//!
//! The rules for landing and for agents hold from the moment that the file is saved. If the lead
//! adds `verify = "npm test"`, the very next `cleanup` runs it. The other keys say how worktrees
//! are made, and wait for an `up`.
//!
//! Nothing of this is stored. Each read of the state looks at the file anew.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use sha2::{Digest, Sha256};

use super::{Declared, RepoSet, Settings, State, TeamSettings, Teammate, layers};
use crate::config::TeamFile;
use crate::error::Result;
use crate::names::Name;
use crate::ownership::{Existing, Pattern};
use crate::paths::RepoPath;
use crate::paths::TEAM_FILE;
use crate::system::disk;

/// The team file as it is now, where that differs from what `up` has read.
#[derive(Clone, Debug, PartialEq)]
pub struct EditedFile {
    /// All that the file says.
    pub whole: Settings,
    /// All that the file says, for a task that began without a file. The guessed `verify` stays
    /// if the file has none.
    pub after_guess: Settings,
    /// The file's rules, with the other settings as `up` has recorded them.
    pub with_new_rules: Settings,
    pub shared: Vec<Pattern>,
    pub configs: IndexMap<Name, Declared>,
}

/// The digest of each file that a team's settings come from. A missing file has none.
pub type FileDigests = Vec<Option<String>>;

/// Hashes the team file, and each repository's own team file.
pub fn digests(team_file: &Path, set: Option<&RepoSet>) -> Result<FileDigests> {
    let leads = set.map(RepoSet::leads).unwrap_or_default();
    let own_files = leads.iter().map(|lead| lead.join(TEAM_FILE));
    let mut digests = Vec::new();
    for file in [team_file.to_owned()].into_iter().chain(own_files) {
        let content = disk::read_text(&file)?;
        digests.push(content.map(|content| crate::text::hex(&Sha256::digest(content))));
    }
    Ok(digests)
}

impl State {
    /// Notes the edits of each team's file. A file that cannot be read stops only what needs it.
    pub(super) fn read_edits(&mut self) {
        for number in 0..self.teams.len() {
            let team_settings = &self.teams[number];
            let member = self
                .team(&team_settings.team)
                .find(|teammate| teammate.lead == team_settings.lead);
            if let Some(member) = member {
                self.teams[number].edited = read_edited(team_settings, member).transpose();
            }
        }
    }

    /// Fails if the teammate's rules are unknown, since its team file has a mistake.
    pub fn check_team_file(&self, teammate: &Teammate) -> Result<()> {
        match &self.team_settings(teammate).edited {
            Some(Err(mistake)) => Err(mistake.clone()),
            Some(Ok(_)) | None => Ok(()),
        }
    }

    /// Lists the keys of a team's file whose changes wait for an `up`.
    pub fn keys_awaiting_up(&self, team_settings: &TeamSettings) -> Vec<String> {
        let Some(edited) = team_settings.edited_file() else {
            return Vec::new();
        };
        let changed = edited.with_new_rules.keys_that_differ(&edited.whole);
        let mut keys: Vec<String> = changed.into_iter().map(str::to_owned).collect();
        for (name, declared) in &edited.configs {
            let is_changed = match self.find(name) {
                Some(teammate) => {
                    !declared.makes_same_worktree(&teammate.declared.clone().unwrap_or_default())
                }
                None => team_settings
                    .roster
                    .as_ref()
                    .is_some_and(|old| !old.contains(name)),
            };
            if is_changed {
                keys.push(format!("teammates.{name}"));
            }
        }
        keys
    }
}

fn read_edited(team_settings: &TeamSettings, member: &Teammate) -> Result<Option<EditedFile>> {
    let set = member.set();
    let path: PathBuf = match &team_settings.file {
        Some(named) => named.to_path_buf(),
        None => member.lead_folder().join(TEAM_FILE),
    };
    let now = digests(&path, set.as_ref())?;
    let mut pairs = team_settings.file_digests.iter().zip(&now);
    let has_lost_a_file = pairs.any(|(then, now)| then.is_some() && now.is_none());
    // The records of format 3 and earlier have no digests.
    let is_unknown = team_settings.file_digests.is_empty() && now[0].is_none();
    if now == team_settings.file_digests || has_lost_a_file || is_unknown {
        return Ok(None);
    }

    let mut file = TeamFile::read(&path)?.unwrap_or_default();
    if let (Some(set), Some(multi_repo)) = (&set, &member.multi_repo) {
        file = layers::files_of_repositories(set, &file)?.swap_remove(multi_repo.number);
    }
    let whole = Settings::from(&file);
    let mut after_guess = whole.clone();
    if let (None, Some(guess)) = (&whole.verify, &team_settings.guess) {
        after_guess.verify = guess.settings.verify.clone();
    }
    let teammates = file.teammates.iter();
    Ok(Some(EditedFile {
        with_new_rules: team_settings.settings.with_rules_of(&whole),
        shared: parse_shared(team_settings, &whole.shared)?,
        configs: teammates
            .map(|(name, config)| (name.clone(), config.into()))
            .collect(),
        whole,
        after_guess,
    }))
}

/// A pattern that `up` has read keeps its meaning. A new one is read against the lead's files.
fn parse_shared(team_settings: &TeamSettings, typed: &[String]) -> Result<Vec<Pattern>> {
    let existing = |path: &RepoPath| match team_settings.lead.join(path).symlink_metadata() {
        Ok(meta) if !meta.is_dir() => Existing::File,
        Ok(_) if disk::exists(&team_settings.lead.join(path).join(".git")) => Existing::Submodule,
        Ok(_) => Existing::Folder,
        Err(_) => Existing::Nothing,
    };
    let parse = |typed: &String| match team_settings
        .shared
        .iter()
        .find(|old| old.text == typed.trim())
    {
        Some(old) => Ok(old.clone()),
        None => Pattern::parse(typed, &existing),
    };
    typed.iter().map(parse).collect()
}
