//! `init`: a first team file, from what the repository holds.

mod layers;
mod tools;

use std::fmt::Write as _;
use std::io::{ErrorKind, Write as _};

use schemars::JsonSchema;
use serde::Serialize;

use self::layers::Layer;
use crate::config::{self, TeamFile};
use crate::error::{Error, Result, cannot};
use crate::git::Head;
use crate::names::Name;
use crate::paths::DiskPath;
use crate::system::disk::read_text;
use crate::text;
use crate::workspace::{Effect, Workspace};

/// From this many tracked files on, spares are worth their disk.
const LARGE: usize = 20_000;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "InitReport")]
pub struct Report {
    pub dry_run: bool,
    pub path: DiskPath,
    pub teammates: Vec<Name>,
    pub content: String,
}

/// The tracked files, and a way to read one.
struct Project<'a> {
    files: Vec<String>,
    top: &'a std::path::Path,
}

impl Project<'_> {
    fn has(&self, file: &str) -> bool {
        self.files.iter().any(|known| known == file)
    }

    /// Empty for a file that is missing or unreadable: `init` only makes suggestions.
    fn read(&self, file: &str) -> String {
        read_text(&self.top.join(file))
            .ok()
            .flatten()
            .unwrap_or_default()
    }

    fn count_in(&self, folder: &str) -> usize {
        self.files
            .iter()
            .filter(|file| {
                file.strip_prefix(folder)
                    .is_some_and(|rest| rest.starts_with('/'))
            })
            .count()
    }
}

pub fn init(ws: &Workspace, effect: Effect) -> Result<Report> {
    let lead = ws.lead(&ws.store.read()?)?;
    let tracked = Head::read(&lead.git_dir)?
        .commit
        .map(|head| ws.repo()?.files(head))
        .transpose()?
        .unwrap_or_default();
    // A name that a pattern could not spell is left for the user.
    let spellable = tracked
        .iter()
        .filter_map(|path| str::from_utf8(path.as_bytes()).ok())
        .filter(|path| !path.contains(['*', '{', ',', '\\', '!']));
    let project = Project {
        files: spellable.map(str::to_owned).collect(),
        top: &lead.top,
    };
    let layers = layers::find(&project);
    let (content, path) = (compose(&project, &layers), lead.top.join(config::FILE_NAME));
    TeamFile::parse(&content)?;
    if effect == Effect::Apply {
        let written = std::fs::File::create_new(&path)
            .and_then(|mut file| file.write_all(content.as_bytes()));
        written.map_err(|cause| match cause.kind() {
            ErrorKind::AlreadyExists => {
                Error::failed(format!("{} exists already", text::path(&path)))
                    .hint("To see what would be written: teamtree init --dry-run")
            }
            _ => cannot("write", &path)(cause),
        })?;
    }
    Ok(Report {
        dry_run: effect == Effect::DryRun,
        path: path.into(),
        teammates: layers.into_iter().map(|layer| layer.name).collect(),
        content,
    })
}

fn value(value: impl Into<toml::Value>) -> String {
    value.into().to_string()
}

fn compose(project: &Project, layers: &[Layer]) -> String {
    let tools = tools::detect(project);
    let mut file = String::from(
        "# The team that `teamtree up` starts: a worktree and a branch for each teammate.\n\n",
    );
    let _ = writeln!(
        file,
        "# Anyone may edit these, and git merges them.\nshared = {}\n",
        value(tools.shared)
    );
    let _ = writeln!(
        file,
        "# Runs in each new worktree. Dependency folders are not carried in.\n# setup = {}\n",
        value(tools.setup)
    );
    let _ = writeln!(
        file,
        "# Must pass on the merged result before your branch moves.\n# verify = {}",
        value(tools.verify)
    );
    if project.files.len() >= LARGE {
        let _ = writeln!(
            file,
            "\n# This repository is large. Clean checkouts kept at cleanup make the next `up` fast.\n# spares = {}",
            layers.len()
        );
    }
    file.push_str(
        "\n# The narrower pattern wins. A file that nobody owns takes a `teamtree claim`.",
    );
    for layer in layers {
        let _ = writeln!(
            file,
            "\n[teammates.{}]\nowns = {}",
            layer.name,
            value(layer.owns.clone())
        );
        if !layer.after.is_empty() {
            let _ = writeln!(
                file,
                "after = {}",
                value(layer.after.iter().map(Name::as_str).collect::<Vec<_>>())
            );
        }
    }
    file
}
