//! `owner`: who may write a path, and by which pattern.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::names::Name;
use crate::ownership::{Holder, Mode, Verdict};
use crate::paths::RepoPath;
use crate::system::disk;
use crate::text;
use crate::workspace::Workspace;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "OwnerReport")]
pub struct Report {
    pub paths: Vec<Entry>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "OwnerEntry")]
pub struct Entry {
    pub path: RepoPath,
    /// Null if it is shared, or nobody's.
    pub owner: Option<Name>,
    pub shared: bool,
    /// The teammate in another clone that owns it, with the lead of that clone.
    pub colleague: Option<String>,
    pub pattern: Option<String>,
    /// The teammates whose change to it would land.
    pub writers: Vec<Name>,
}

/// Paths are relative to the working folder, as in git, and may lie in any checkout.
pub fn owner(ws: &Workspace, typed: &[PathBuf]) -> Result<Report> {
    let state = ws.store.read()?;
    let team = ws.team(&state);
    let mut paths = Vec::new();
    for typed in typed {
        let file = disk::resolve_folders(&ws.cwd.join(typed));
        let checkout =
            Workspace::locate(&file).filter(|checkout| checkout.common == ws.here.common);
        let path = checkout.and_then(|checkout| RepoPath::below(&checkout.top, &file));
        let path = path.ok_or_else(|| {
            Error::usage(format!("{} is outside this repository", text::path(typed)))
        })?;
        let mut candidates = state
            .at(&file)
            .into_iter()
            .chain(ws.caller(&state))
            .chain(state.team(&team))
            .chain(state.teammates());
        let policy = state.policy(&candidates.next().and_then(|mate| mate.target.clone()));
        // A folder belongs to whoever would own a new file in it.
        let is_folder = disk::is_folder(&file) && !disk::exists(&file.join(".git"))
            || typed.as_os_str().as_encoded_bytes().ends_with(b"/");
        let judged = if is_folder {
            path.join("\u{1}")
        } else {
            path.clone()
        };
        let holder = policy.holder(&judged);
        let writes = |name: &&Name| !matches!(policy.may_land(name, &judged), Verdict::Denied(_));
        let writers = policy
            .members
            .iter()
            .filter(|(_, rights)| rights.mode == Mode::Write)
            .map(|(name, _)| *name);
        let elsewhere = policy
            .holder_elsewhere(&judged)
            .filter(|_| matches!(holder, Holder::Nobody));
        paths.push(Entry {
            colleague: elsewhere.map(|(name, who, _)| format!("{name} in the clone of {who}")),
            owner: holder.owner().cloned(),
            shared: matches!(holder, Holder::Shared(_)),
            pattern: if let Holder::Shared(pattern) | Holder::Teammate(_, pattern) = holder {
                Some(pattern.text.clone())
            } else {
                elsewhere.map(|(_, _, pattern)| pattern.text.clone())
            },
            writers: writers.filter(writes).cloned().collect(),
            path,
        });
    }
    Ok(Report { paths })
}
