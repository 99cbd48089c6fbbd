//! `init` in a folder of repositories writes a team file for all of them, with a teammate for each.
//!
//! What one repository needs, such as its `setup`, stays in that repository's own team file. Where
//! there is none, the folder's `setup` installs the dependencies.

use std::path::Path;

use super::project::Project;
use super::tools::Tools;
use super::{Report, list, script, write_new};
use crate::config::TeamFile;
use crate::error::Result;
use crate::git::{Head, Location};
use crate::names::Name;
use crate::paths::TEAM_FILE;
use crate::shell::run_in;
use crate::store::RepoSet;
use crate::system::disk;
use crate::text;
use crate::workspace::{Effect, Workspace};

/// Lists the repositories that lie directly in a folder.
pub fn repositories_in(folder: &Path) -> Result<Vec<String>> {
    let is_clone = |top: &Path| {
        Location::at(top).is_some_and(|it| it.git_dir == it.common && it.git_dir != it.top)
    };
    let mut children = disk::children(folder)?;
    children.retain(|child| is_clone(&disk::resolve(child)));
    children.sort();
    Ok(children
        .iter()
        .filter_map(|it| Some(it.file_name()?.to_str()?.to_owned()))
        .collect())
}

pub(super) fn init(ws: &Workspace, set: &RepoSet, effect: Effect) -> Result<Report> {
    let (mut all, mut repos, mut hints) = (Tools::default(), Vec::new(), Vec::new());
    let mut teammates: Vec<Name> = Vec::new();
    for (number, part) in ws.parts()?.iter().enumerate() {
        let way = set.layout.name_of(number);
        let tracked = match Head::read(&part.here.git_dir)?.commit {
            Some(commit) => part.repo()?.files(commit)?,
            None => Vec::new(),
        };
        let tools = Tools::detect(&Project::new(&part.here.top, &tracked));
        let in_repo = |commands: &[String]| {
            (!commands.is_empty()).then(|| run_in(&way, &commands.join(" && ")))
        };
        if !part.here.top.join(TEAM_FILE).exists() {
            all.setup.extend(in_repo(&tools.setup));
            hints.extend(tools.advice.iter().map(|it| format!("{way}: {it}")));
        }
        let own_file = TeamFile::read(&part.here.top.join(TEAM_FILE))?.unwrap_or_default();
        // The team's `verify` takes the place of each repository's own.
        let own_verify = own_file
            .verify
            .map(|script| vec![format!("sh -ec {}", text::quote_for_sh(&script))]);
        all.verify
            .extend(in_repo(&own_verify.unwrap_or(tools.verify)));
        all.allow.extend(tools.allow);
        teammates.push(Name::first_free(&way, |it| {
            teammates.iter().all(|other| !other.clashes_with(it))
        }));
        repos.push(way);
    }
    let or = |commands: &[String], example: &str| match commands {
        [] => toml::Value::from(example).to_string(),
        commands => script(commands),
    };
    let mut lines = vec![
        "# The team that `teamtree up` starts. Each teammate gets a worktree of each repository.".into(),
        list("repos", &repos),
        "\n# This runs in each new teammate's copy of this folder, after each repository's own `setup`.".into(),
        format!("{}setup = {}", if all.setup.is_empty() { "# " } else { "" }, or(&all.setup, "make")),
        "\n# This must pass on the merged results of all repositories before any branch moves.".into(),
        format!("{}verify = {}", if all.verify.is_empty() { "# " } else { "" }, or(&all.verify, "./e2e.sh")),
        super::ABOUT_ALLOW.into(),
        list("allow", &Vec::from_iter(all.allow)),
        "\n# The agents' shell commands cannot write to any other checkout.".into(),
        "fence = true".into(),
        super::spares(teammates.len()),
        "\n# Patterns start at this folder. One teammate may own files in several repositories.".into(),
    ];
    for (name, way) in teammates.iter().zip(&repos) {
        lines.extend([
            format!("[teammates.{name}]"),
            list("owns", &[format!("{way}/")]),
            String::new(),
        ]);
    }
    let (content, path) = (lines.join("\n"), set.folder().join(TEAM_FILE));
    TeamFile::parse(&content)?;
    if effect == Effect::Apply {
        write_new(&path, &content)?;
    }
    Ok(Report {
        dry_run: effect == Effect::DryRun,
        path: path.into(),
        teammates,
        commits: 0,
        fitting: 0,
        content,
        hints,
    })
}
