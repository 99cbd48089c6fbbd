//! `init` writes a first team file, from what the repository holds.

mod database;
mod forge;
mod history;
mod lock_files;
mod node;
mod other_tools;
mod project;
mod python;
mod regroup;
mod several;
mod team;
mod tools;
mod workspaces;

use std::io::{ErrorKind, Write};
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use self::database::SharedDatabase;
use self::history::History;
use self::project::Project;
pub use self::several::repositories_in;
use self::team::Proposal;
use self::tools::Tools;
use crate::authority::{self, Scope};
use crate::config::TeamFile;
use crate::error::{Result, cannot};
use crate::git::{Head, Location};
use crate::names::Name;
use crate::paths::TEAM_FILE;
use crate::paths::{DiskPath, RepoPath};
use crate::problem::Start;
use crate::text;
use crate::workspace::{Effect, Workspace};

const ABOUT_ALLOW: &str =
    "\n# Headless agents may run these, besides what they need of git and teamtree.
# A command that publishes, deploys or logs in is refused, unless you name it here in full.";
/// A longer list is broken into lines.
const LINE_LENGTH: usize = 100;

/// The team file that `init` wrote.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "InitReport")]
pub struct Report {
    pub dry_run: bool,
    pub path: DiskPath,
    pub teammates: Vec<Name>,
    /// How many recent commits were read, and how many of them one teammate could have made alone.
    pub commits: usize,
    pub fitting: usize,
    pub content: String,
    /// What you may want to change, such as a command to add to `setup`.
    pub hints: Vec<String>,
}

pub fn init(ws: &Workspace, effect: Effect) -> Result<Report> {
    if effect == Effect::Apply {
        let state = ws.store.read()?;
        authority::require(ws, &state, "write the team file", Scope::Repository)?;
    }
    if let Some(set) = &ws.set {
        return several::init(ws, set, effect);
    }
    let (lead, head, tracked) = read_lead(ws)?;
    let project = Project::new(&lead.top, &tracked);
    // A shallow or partial clone may lack the history, which is only advice.
    let history = head
        .commit
        .and_then(|tip| History::read(ws.repo().ok()?, tip).ok());
    let history = history.unwrap_or_default();
    let mut team = team::propose(&project, &history);
    let mut shared = lock_files::shared(&project);
    history.place_companions(&project, &mut team, &mut shared)?;
    let fitting = history.count_fitting(&team, &shared)?;
    let tools = Tools::detect(&project);
    let shipping = match &head.branch {
        Some(branch) => forge::suggest(ws.repo()?, &project, branch)?,
        None => None,
    };
    let content = compose(&project, &tools, shipping.as_ref(), &team, &shared);
    TeamFile::parse(&content)?;
    let path = lead.top.join(TEAM_FILE);
    if effect == Effect::Apply {
        write_new(&path, &content)?;
    }
    let mut hints = tools.advice;
    hints.extend(tools.database.as_ref().map(advice_on_database));
    hints.extend(lock_files::advice(&project));
    Ok(Report {
        dry_run: effect == Effect::DryRun,
        path: path.into(),
        teammates: team.into_iter().map(|mate| mate.name).collect(),
        commits: history.count(),
        fitting,
        content,
        hints,
    })
}

/// What `init` would write, less the teammates.
pub struct Guess {
    pub file: TeamFile,
    pub advice: Vec<String>,
}

pub fn guess(ws: &Workspace) -> Result<Guess> {
    let (lead, _, tracked) = read_lead(ws)?;
    let project = Project::new(&lead.top, &tracked);
    let tools = Tools::detect(&project);
    let content = compose(&project, &tools, None, &[], &lock_files::shared(&project));
    Ok(Guess {
        file: TeamFile::parse(&content)?,
        advice: tools
            .database
            .iter()
            .map(|database| {
                format!(
                    "All worktrees share the database in {}. `teamtree init` shows how to give each its own.",
                    database.file
                )
            })
            .collect(),
    })
}

fn advice_on_database(database: &SharedDatabase) -> String {
    format!(
        "All worktrees share the database in {}. For one each, put this under [env] in {TEAM_FILE}: {}",
        database.file,
        database.line()
    )
}

/// Finds the lead checkout, with its HEAD and the files that this has.
fn read_lead(ws: &Workspace) -> Result<(Location, Head, Vec<RepoPath>)> {
    let lead = ws.lead(&ws.store.read()?)?;
    let head = Head::read(&lead.git_dir)?;
    let tracked = match head.commit {
        Some(commit) => ws.repo()?.files(commit)?,
        None => Vec::new(),
    };
    Ok((lead, head, tracked))
}

/// Returns the command that installs the dependencies of a checkout with these files, if any does.
pub(super) fn install_command(top: &Path, tracked: &[RepoPath]) -> Option<String> {
    let setup = Tools::detect(&Project::new(top, tracked)).setup;
    (!setup.is_empty()).then(|| setup.join(" && "))
}

fn write_new(file: &Path, content: &str) -> Result<()> {
    match std::fs::File::create_new(file).and_then(|mut it| it.write_all(content.as_bytes())) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
            Err(Start::TeamFileExists { file }.into())
        }
        written => written.map_err(cannot("write", file)),
    }
}

/// Writes the key that turns spares on for a team of this size.
fn spares(teammates: usize) -> String {
    let comment = "# This many worktrees keep their caches at cleanup, to start warm next time.";
    format!("\n{comment}\nspares = {}", teammates.max(1))
}

fn compose(
    project: &Project,
    tools: &Tools,
    shipping: Option<&forge::Suggestion>,
    team: &[Proposal],
    shared: &[String],
) -> String {
    let mut lines: Vec<String> = vec![
        "# The team that `teamtree up` starts: a worktree and a branch for each teammate.".into(),
        "\n# Anyone may edit these, and git merges them.".into(),
        list("shared", shared),
        "\n# This runs in each new worktree, and again when a lock file changes.".into(),
    ];
    let advice = tools.advice.iter().map(|it| text::printable(it.as_bytes()));
    lines.extend(advice.map(|sentence| format!("# {sentence}")));
    lines.push(match &tools.setup[..] {
        [] => "# setup = \"make\"".into(),
        commands => format!("setup = {}", script(commands)),
    });
    lines.push("\n# This must pass on the merged result before your branch moves.".into());
    lines.push(match &tools.verify[..] {
        [] => "# verify = \"make test\"".into(),
        commands => format!("verify = {}", script(commands)),
    });
    lines.push(ABOUT_ALLOW.into());
    lines.push(list("allow", &Vec::from_iter(tools.allow.iter().cloned())));
    if !tools.teardown.is_empty() {
        lines.push("\n# This removes what tools have made for a worktree outside of it.".into());
        lines.push(format!(
            "teardown = {}",
            toml::Value::from(tools.teardown.join("\n"))
        ));
    }
    if let Some(shipping) = shipping {
        lines.push("\n# To ship by pull request, with `teamtree push`:".into());
        lines.push(format!(
            "# into = {}",
            toml::Value::from(shipping.into.as_str())
        ));
        if let Some(command) = &shipping.on_push {
            lines.push(format!("# on-push = '{command}'"));
        }
    }
    lines.push("\n# The agents' shell commands cannot write to any other checkout.".into());
    lines.push("fence = true".into());
    lines.push(spares(team.len()));
    if !tools.variables.is_empty() || tools.database.is_some() {
        lines.push("\n# These keep each teammate's tools apart from the others'.\n[env]".into());
    }
    if let Some(database) = &tools.database {
        lines.push(format!(
            "# All share the database in {}. For one each, have `setup` create it, and set:",
            database.file
        ));
        lines.push(format!("# {}", database.line()));
    }
    for (name, value) in &tools.variables {
        lines.push(format!("{name} = {}", toml::Value::from(value.as_str())));
    }
    let regenerate = lock_files::regenerate(project);
    if !regenerate.is_empty() {
        lines.push("\n# When two sides have changed one of these, it is made again.".into());
        lines.push("[regenerate]".into());
    }
    for (file, command) in regenerate {
        // A key may be a JSON string, but not one of TOML's strings of several lines.
        let key = serde_json::Value::from(file);
        lines.push(format!("{key} = {}", toml::Value::from(command)));
    }
    if !tools.copy.is_empty() {
        lines.push("\n# Each worktree starts with a private copy of these.\n[carry]".into());
        lines.push(list("copy", &tools.copy));
    }
    lines.push("\n# The narrower pattern wins. An unowned file takes a `teamtree claim`.".into());
    for mate in team {
        lines.push(format!("[teammates.{}]", mate.name));
        lines.push(list("owns", &mate.owns));
        if !mate.after.is_empty() {
            let names: Vec<String> = mate.after.iter().map(Name::to_string).collect();
            lines.push(list("after", &names));
        }
        lines.push(String::new());
    }
    lines.join("\n")
}

fn script(commands: &[String]) -> String {
    toml::Value::from(commands.join(" && ")).to_string()
}

fn list(key: &str, items: &[String]) -> String {
    let quoted = || items.iter().map(|item| toml::Value::from(item.as_str()));
    let on_one_line = format!("{key} = [{}]", text::join(quoted(), ", "));
    if on_one_line.len() <= LINE_LENGTH {
        return on_one_line;
    }
    let mut lines = vec![String::new()];
    for item in quoted().map(|item| format!(" {item},")) {
        match lines.last_mut() {
            Some(line) if line.is_empty() || line.len() + item.len() + 3 <= LINE_LENGTH => {
                *line += &item
            }
            _ => lines.push(item),
        }
    }
    format!("{key} = [\n   {}\n]", lines.join("\n   "))
}
