//! `install` and `uninstall`: teamtree's part in a host's settings file, and nothing else in it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Host;
use super::claude::enlist;
use super::settings::{drop_our_hooks, merge_into, parse, take_out};
use crate::config::{self, TeamFile};
use crate::error::{Error, Result};
use crate::ops::up;
use crate::paths::DiskPath;
use crate::store::Store;
use crate::system::{child, disk};
use crate::text;
use crate::workspace::{Effect, Workspace};

pub const AGENT_TEAMS: &str = "CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS";
const CLAUDE_EVENTS: [&str; 11] = [
    "SessionStart",
    "UserPromptSubmit",
    "SubagentStart",
    "TeammateIdle",
    "TaskCompleted",
    "Stop",
    "StopFailure",
    "SubagentStop",
    "SessionEnd",
    "WorktreeCreate",
    "WorktreeRemove",
];

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "InstallReport")]
pub struct Report {
    pub dry_run: bool,
    pub host: Host,
    pub file: DiskPath,
    pub installed: bool,
    /// False if the file was as it should be already.
    pub changed: bool,
}

/// What `uninstall` needs to take out what `install` put in, and no more.
#[derive(Serialize, Deserialize)]
struct Receipt {
    /// `None` if there was no file.
    original: Option<String>,
    added: Value,
}

fn settings_file(host: Host) -> &'static str {
    match host {
        Host::Claude => ".claude/settings.local.json",
        Host::Codex => ".codex/hooks.json",
        Host::Gemini => ".gemini/settings.json",
        Host::Cursor => ".cursor/hooks.json",
    }
}

/// The plain name where that finds this program, so that the file holds on other machines too.
fn hook_command(host: Host) -> Result<String> {
    let program = disk::resolve(&child::own_program()?);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&path)
        .map(|folder| folder.join("teamtree"))
        .find(|candidate| candidate.is_file());
    let is_found =
        on_path.is_some_and(|found| found.is_absolute() && disk::resolve(&found) == program);
    Ok(format!(
        "{} hook {}",
        if is_found {
            "teamtree".into()
        } else {
            text::quote_path(&program)
        },
        host.name()
    ))
}

pub fn hooks(host: Host, command: &str) -> Value {
    let run = json!({"type": "command", "command": command});
    match host {
        Host::Claude => {
            let guard = json!({"type": "command", "command": command, "onFailure": "block"});
            let mut hooks = json!({"PreToolUse": [{"matcher": "Write|Edit|MultiEdit|NotebookEdit|Bash|EnterWorktree", "hooks": [guard]}]});
            CLAUDE_EVENTS
                .iter()
                .for_each(|event| hooks[event] = json!([{"hooks": [run]}]));
            json!({"hooks": hooks})
        }
        Host::Codex => {
            json!({"hooks": {"PreToolUse": [{"matcher": "apply_patch", "hooks": [run]}]}})
        }
        Host::Gemini => {
            json!({"hooks": {"BeforeTool": [{"matcher": "write_file|replace", "hooks": [run]}]}})
        }
        Host::Cursor => {
            json!({"version": 1, "hooks": {"preToolUse": [{"command": command, "matcher": "Write|Delete", "failClosed": true}]}})
        }
    }
}

/// The folders that hold this lead's worktrees, or will.
pub fn roots(ws: &Workspace) -> Result<BTreeSet<PathBuf>> {
    let state = ws.store.read()?;
    let lead = ws.lead(&state)?;
    let next = up::root(
        &lead,
        &(&TeamFile::read(&lead.top.join(config::FILE_NAME))?.unwrap_or_default()).into(),
    )?;
    Ok(state
        .teammates()
        .filter(|mate| *mate.lead == lead.top)
        .map(|mate| mate.root().to_owned())
        .chain([next])
        .collect())
}

/// All that the host needs to be told, beside the settings that it has.
pub fn settings(ws: &Workspace, host: Host, theirs: &Value) -> Result<Value> {
    let mut settings = hooks(host, &hook_command(host)?);
    if host == Host::Claude {
        let roots: Vec<_> = roots(ws)?
            .iter()
            .map(|root| root.to_string_lossy().into_owned())
            .collect();
        let variables =
            json!({AGENT_TEAMS: "1", enlist::VARIABLE: ws.here.common.to_string_lossy()});
        merge_into(
            &mut settings,
            &json!({"env": variables, "permissions": {"additionalDirectories": roots}}),
        )?;
    }
    // Only one hook can make a worktree, and the user's came first.
    if let Some(hooks) = settings["hooks"]
        .as_object_mut()
        .filter(|_| theirs.pointer("/hooks/WorktreeCreate/0").is_some())
    {
        hooks.retain(|event, _| !event.starts_with("Worktree"));
    }
    Ok(settings)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Install,
    Uninstall,
}

pub fn edit(ws: &Workspace, host: Host, direction: Direction, effect: Effect) -> Result<Report> {
    let lead = ws.lead(&ws.store.read()?)?;
    let file = disk::resolve(&lead.top.join(settings_file(host)));
    let left_alone = |error: Error| {
        error
            .within(text::path(&file))
            .hint("It was left as it is. Mend it, and run this again.")
    };
    // In the checkout's own git directory, so that it moves with the checkout.
    let receipt_file = lead
        .git_dir
        .join(Store::FOLDER)
        .join(format!("installed-{}.json", host.name()));
    let (receipt, mut new_receipt) = (disk::read_json::<Receipt>(&receipt_file)?, None);
    let current_text = disk::read_text(&file)?;
    let current = parse(current_text.as_deref()).map_err(left_alone)?;

    let mut theirs = current.clone();
    if let Some(receipt) = &receipt {
        take_out(
            &mut theirs,
            &receipt.added,
            &parse(receipt.original.as_deref())?,
        );
    }
    if theirs
        .get_mut("hooks")
        .is_some_and(|hooks| drop_our_hooks(hooks, host))
    {
        theirs
            .as_object_mut()
            .map(|theirs| theirs.shift_remove("hooks"));
    }
    // The text that the user last had, to the byte, where it still says the same.
    let known_texts = receipt
        .map(|receipt| receipt.original)
        .into_iter()
        .chain([current_text.clone()]);
    let same_text = known_texts
        .into_iter()
        .find(|text| parse(text.as_deref()).is_ok_and(|parsed| parsed == theirs));
    let mut text = same_text.unwrap_or_else(|| Some(format!("{theirs:#}\n")));
    if direction == Direction::Install {
        let (added, mut all) = (settings(ws, host, &theirs)?, theirs);
        merge_into(&mut all, &added).map_err(left_alone)?;
        let original = std::mem::replace(
            &mut text,
            if all == current {
                current_text.clone()
            } else {
                Some(format!("{all:#}\n"))
            },
        );
        new_receipt = Some(Receipt { original, added });
    }
    let changed = text != current_text;
    if effect == Effect::Apply && (changed || direction == Direction::Install) {
        put(&file, text.as_deref())?;
        ws.store.folder("")?;
        disk::create_private_folder(&lead.git_dir.join(Store::FOLDER))?;
        new_receipt.map_or_else(
            || disk::remove_all(&receipt_file),
            |receipt| disk::write_json(&receipt_file, &receipt),
        )?;
        if host == Host::Claude {
            keep_roots(ws, direction)?;
        }
    }
    Ok(Report {
        dry_run: effect == Effect::DryRun,
        host,
        file: file.into(),
        installed: direction == Direction::Install,
        changed,
    })
}

fn put(file: &Path, text: Option<&str>) -> Result<()> {
    let folder = file.parent().unwrap_or(file);
    match text {
        Some(text) => {
            disk::create_folder(folder).and_then(|()| disk::replace(file, text.as_bytes()))
        }
        None => {
            disk::remove_all(file)?;
            disk::remove_if_empty(folder);
            Ok(())
        }
    }
}

fn keep_roots(ws: &Workspace, direction: Direction) -> Result<()> {
    let mark = ws.store.path(Store::KEEPS_ROOT);
    if direction == Direction::Install {
        roots(ws)?
            .iter()
            .try_for_each(|root| disk::create_folder(root))?;
        return disk::replace(&mark, b"");
    }
    disk::remove_all(&mark)?;
    // A team file that no longer parses must not stop `uninstall`.
    roots(ws)
        .unwrap_or_default()
        .iter()
        .for_each(|root| ws.store.release_root(root));
    Ok(())
}
