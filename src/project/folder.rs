//! Drafts one team file for a folder of repositories, with a teammate for each.
//!
//! What one repository needs, such as its `setup`, stays in that repository's own team file. Where
//! there is none, the folder's `setup` installs the dependencies.

use std::path::Path;

use super::Draft;
use super::compose::{ABOUT_ALLOW, list, script, spares};
use super::files::Project;
use super::tools::Tools;
use crate::config::TeamFile;
use crate::error::Result;
use crate::git::{Head, Location};
use crate::names::Name;
use crate::paths::TEAM_FILE;
use crate::shell::run_in;
use crate::system::disk;
use crate::team::Repository;
use crate::text;

/// Lists the repositories that lie directly in a folder.
pub fn repositories_in(folder: &Path) -> Result<Vec<String>> {
    let is_clone = |top: &Path| {
        Location::at(top).is_some_and(|location| {
            location.git_dir == location.common && location.git_dir != location.top
        })
    };
    let mut children = disk::children(folder)?;
    children.retain(|child| is_clone(&disk::resolve(child)));
    children.sort();
    Ok(children
        .iter()
        .filter_map(|child| Some(child.file_name()?.to_str()?.to_owned()))
        .collect())
}

pub fn draft_for_folder(repositories: &[Repository]) -> Result<Draft> {
    let (mut combined, mut repos, mut hints) = (Tools::default(), Vec::new(), Vec::new());
    let mut teammates: Vec<Name> = Vec::new();
    for repository in repositories {
        let repo_name = repository.place.name();
        let tracked = match Head::read(&repository.here.git_dir)?.commit {
            Some(commit) => repository.git()?.files(commit)?,
            None => Vec::new(),
        };
        let tools = Tools::detect(&Project::new(&repository.here.top, &tracked));
        let in_repo = |commands: &[String]| {
            (!commands.is_empty()).then(|| run_in(&repo_name, &commands.join(" && ")))
        };
        if !repository.here.top.join(TEAM_FILE).exists() {
            combined.setup.extend(in_repo(&tools.setup));
            hints.extend(
                tools
                    .advice
                    .iter()
                    .map(|sentence| format!("{repo_name}: {sentence}")),
            );
        }
        let own_file = TeamFile::read(&repository.here.top.join(TEAM_FILE))?.unwrap_or_default();
        // The team's `verify` takes the place of each repository's own.
        let own_verify = own_file
            .verify
            .map(|script| vec![format!("sh -ec {}", text::quote_for_sh(&script))]);
        combined
            .verify
            .extend(in_repo(&own_verify.unwrap_or(tools.verify)));
        combined.allow.extend(tools.allow);
        teammates.push(Name::first_free(&repo_name, |name| {
            teammates.iter().all(|other| !other.clashes_with(name))
        }));
        repos.push(repo_name);
    }
    Ok(Draft {
        content: compose_for_folder(combined, &repos, &teammates),
        teammates,
        commits: 0,
        fitting: 0,
        advice: hints,
    })
}

/// Writes a key whose value is a script. Without commands, it writes an example as a comment.
fn script_line(key: &str, commands: &[String], example: &str) -> String {
    match commands {
        [] => format!("# {key} = {}", toml::Value::from(example)),
        commands => format!("{key} = {}", script(commands)),
    }
}

/// Writes the text of the team file. Each teammate owns the repository at the same position.
fn compose_for_folder(tools: Tools, repos: &[String], teammates: &[Name]) -> String {
    let allow: Vec<String> = tools.allow.into_iter().collect();
    let mut lines = vec![
        "# The team that `teamtree up` starts. Each teammate gets a worktree of each repository.".into(),
        list("repos", repos),
        "\n# This runs in each new teammate's copy of this folder, after each repository's own `setup`.".into(),
        script_line("setup", &tools.setup, "make"),
        "\n# This must pass on the merged results of all repositories before any branch moves.".into(),
        script_line("verify", &tools.verify, "./e2e.sh"),
        ABOUT_ALLOW.into(),
        list("allow", &allow),
        "\n# The agents' shell commands cannot write to any other checkout.".into(),
        "fence = true".into(),
        spares(teammates.len()),
        "\n# Patterns start at this folder. One teammate may own files in several repositories.".into(),
    ];
    for (name, repo_name) in teammates.iter().zip(repos) {
        lines.extend([
            format!("[teammates.{name}]"),
            list("owns", &[format!("{repo_name}/")]),
            String::new(),
        ]);
    }
    lines.join("\n")
}
