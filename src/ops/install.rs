//! `install` and `uninstall` change teamtree's part of a host's settings file, and nothing else.
//!
//! `install` keeps a receipt of what it added and of the text that it found. If the user has not
//! edited the file since, `uninstall` brings that text back to the byte.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::Result;
use crate::hint::Hint;
use crate::hosts::settings::{merge_into, parse, remove_our_hooks, rewrite, take_out};
use crate::hosts::{Host, Installation, Settings};
use crate::paths::DiskPath;
use crate::problem::AgentProblem;
use crate::store::Store;
use crate::system::disk;
use crate::system::program::{self, IfNewer};
use crate::team::{Effect, Repository};

/// What `install` or `uninstall` has done.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "InstallReport")]
pub struct Report {
    pub dry_run: bool,
    pub host: Host,
    pub file: DiskPath,
    pub installed: bool,
    /// This is false if the file was as it should be already.
    pub changed: bool,
    /// What is left to do before the host runs the hooks.
    pub hints: Vec<Hint>,
}

/// Whether the hooks go in or come out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Install,
    Uninstall,
}

/// What `uninstall` needs in order to take out what `install` put in, and no more.
#[derive(Serialize, Deserialize)]
struct InstallRecord {
    /// The file's text without our part, or `None` if there was no file.
    original: Option<String>,
    added: Value,
}

/// A change to a host's settings file. A text of `None` stands for no file.
struct InstallPlan {
    host: Host,
    direction: Direction,
    file: PathBuf,
    old_text: Option<String>,
    new_text: Option<String>,
    receipt_file: PathBuf,
    receipt: Option<InstallRecord>,
    lead: PathBuf,
}

pub fn edit(
    repository: &Repository,
    host: Host,
    direction: Direction,
    effect: Effect,
) -> Result<Report> {
    let plan = InstallPlan::make(repository, host, direction)?;
    if effect == Effect::Apply {
        plan.apply(repository)?;
    }
    Ok(plan.report(effect))
}

/// Gathers the facts for the settings of a host that runs in the lead checkout.
pub(super) fn installation(repository: &Repository, host: Host) -> Result<Installation> {
    let roots = if host.runs_teams {
        roots(repository)?
    } else {
        Vec::new()
    };
    let common = repository.here.common.clone();
    Ok(Installation { common, roots })
}

/// Lists the folders that hold this lead's worktrees, or will.
fn roots(repository: &Repository) -> Result<Vec<PathBuf>> {
    let state = repository.store.read()?;
    let lead = repository.lead(&state)?;
    let mut roots = BTreeSet::from([crate::team_plan::root(repository, &state)?]);
    for teammate in state
        .teammates()
        .filter(|teammate| *teammate.lead == lead.top)
    {
        roots.insert(teammate.root().to_owned());
        if teammate.adopted_into.is_some() {
            roots.insert(teammate.path.to_path_buf());
        }
    }
    Ok(roots.into_iter().collect())
}

impl InstallPlan {
    fn make(repository: &Repository, host: Host, direction: Direction) -> Result<InstallPlan> {
        let state = repository.store.read()?;
        let (lead, folder) = (repository.lead(&state)?, repository.lead_folder(&state)?);
        let file = disk::resolve(&folder.join(host.settings_file));
        // The receipt is in the checkout's own git directory, so that it moves with the checkout.
        let receipts = lead.git_dir.join(Store::FOLDER);
        let receipt_name = if folder == lead.top {
            format!("installed-{}.json", host.name)
        } else {
            format!("installed-{}-above.json", host.name)
        };
        let mut plan = InstallPlan {
            host,
            direction,
            old_text: disk::read_text(&file)?,
            file,
            new_text: None,
            receipt_file: receipts.join(receipt_name),
            receipt: None,
            lead: folder,
        };
        // A team file that no longer parses must not stop `uninstall`, so only `install` reads it.
        let installation = match direction {
            Direction::Install => installation(repository, host)?,
            Direction::Uninstall => Installation {
                common: repository.here.common.clone(),
                roots: Vec::new(),
            },
        };
        match (
            (host.hooks.settings)(&installation, &Value::Null),
            direction,
        ) {
            (Settings::WholeFile(text), Direction::Install) => plan.new_text = Some(text),
            (Settings::WholeFile(_), Direction::Uninstall) => {}
            (Settings::Json(_), _) => {
                let receipt = disk::read_json(&plan.receipt_file)?;
                if let Err(cause) = plan.edit_json(&installation, receipt) {
                    let file = &plan.file;
                    return Err(AgentProblem::BadHostSettings { file, cause }.into());
                }
            }
        }
        Ok(plan)
    }

    /// Takes our part out of the file's settings and, for `install`, puts today's in.
    fn edit_json(&mut self, installation: &Installation, old: Option<InstallRecord>) -> Result<()> {
        let current = parse(self.old_text.as_deref())?;
        let mut users_settings = current.clone();
        let mut known_texts = vec![self.old_text.clone()];
        if let Some(old) = old {
            take_out(
                &mut users_settings,
                &old.added,
                &parse(old.original.as_deref())?,
            );
            // A comment that was added since is no setting, and must stay all the same.
            let original = old.original.as_deref();
            if !has_comments(self.old_text.as_deref())
                || rewrite(original, &current).ok() == self.old_text
            {
                known_texts.insert(0, old.original);
            }
        }
        remove_our_hooks(&mut users_settings, self.host.name);

        // A text that the user has written is kept to the byte, if it still says the same.
        let mut original = Some(rewrite(self.old_text.as_deref(), &users_settings)?);
        for text in known_texts.into_iter().rev() {
            if parse(text.as_deref())? == users_settings {
                original = text;
            }
        }
        let (Direction::Install, Settings::Json(added)) = (
            self.direction,
            (self.host.hooks.settings)(installation, &users_settings),
        ) else {
            self.new_text = original;
            return Ok(());
        };
        let mut combined = users_settings;
        merge_into(&mut combined, &added)?;
        self.new_text = if combined == current {
            self.old_text.clone()
        } else {
            Some(rewrite(self.old_text.as_deref(), &combined)?)
        };
        self.receipt = Some(InstallRecord { original, added });
        Ok(())
    }

    fn apply(&self, repository: &Repository) -> Result<()> {
        if self.direction == Direction::Uninstall && self.new_text == self.old_text {
            return Ok(());
        }
        if self.direction == Direction::Install {
            program::keep(IfNewer::IsReplaced)?;
        }
        match &self.new_text {
            Some(text) => {
                disk::create_folder(parent(&self.file))?;
                disk::replace(&self.file, text.as_bytes())?;
            }
            None => self.remove_file()?,
        }
        repository.store.folder("")?;
        match &self.receipt {
            Some(receipt) => {
                disk::create_private_folder(parent(&self.receipt_file))?;
                disk::write_json(&self.receipt_file, receipt)?;
            }
            None => disk::remove_all(&self.receipt_file)?,
        }
        if self.host.runs_teams {
            keep_roots(repository, self.direction)?;
        }
        Ok(())
    }

    /// Removes the file, with the folders that were made for it.
    fn remove_file(&self) -> Result<()> {
        disk::remove_all(&self.file)?;
        let folder_count = self.host.settings_file.matches('/').count();
        for folder in self.file.ancestors().skip(1).take(folder_count) {
            disk::remove_if_empty(folder);
        }
        Ok(())
    }

    fn report(self, effect: Effect) -> Report {
        let installed = self.direction == Direction::Install;
        let changed = self.new_text != self.old_text;
        let mut hints = Vec::new();
        if installed && changed && !self.host.runs_teams {
            hints.push(Hint::from(
                "New worktrees carry it, and `sync` brings it to the others. \
                 If git tracks the file, commit it first.",
            ));
            if let Some(activation) = self.host.activation(&self.lead) {
                hints.push(activation);
            }
        }
        Report {
            dry_run: effect == Effect::DryRun,
            host: self.host,
            file: self.file.into(),
            installed,
            changed,
            hints,
        }
    }
}

fn has_comments(text: Option<&str>) -> bool {
    text.is_some_and(|text| serde_json::from_str::<Value>(text).is_err())
}

fn parent(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// A host forgets a folder that it may write in if that is missing when it starts. So the folders
/// of the worktrees stay for as long as the host's settings name them.
fn keep_roots(repository: &Repository, direction: Direction) -> Result<()> {
    let mark = repository.store.path(Store::KEEPS_ROOT);
    if direction == Direction::Install {
        for root in roots(repository)? {
            disk::create_folder(&root)?;
        }
        return disk::replace(&mark, b"");
    }
    disk::remove_all(&mark)?;
    // A team file that no longer parses must not stop `uninstall`.
    for root in roots(repository).unwrap_or_default() {
        crate::checkout::release_root(repository, &root);
    }
    Ok(())
}
