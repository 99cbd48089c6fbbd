//! Writes the text of a first team file, with a comment on each key.

use super::files::Project;
use super::team::Proposal;
use super::tools::Tools;
use super::{forge, lock_files};
use crate::names::Name;
use crate::text;

pub(super) const ABOUT_ALLOW: &str =
    "\n# Headless agents may run these, besides what they need of git and teamtree.
# A command that publishes, deploys or logs in is refused, unless you name it here in full.";
/// A longer list is broken into lines.
const LINE_LENGTH: usize = 100;

/// Writes the key that turns spares on for a team of this size.
pub(super) fn spares(teammates: usize) -> String {
    let comment = "# This many worktrees keep their caches at cleanup, to start warm next time.";
    format!("\n{comment}\nspares = {}", teammates.max(1))
}

pub(super) fn compose(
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
    let advice = tools
        .advice
        .iter()
        .map(|sentence| text::printable(sentence.as_bytes()));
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
    let allow: Vec<String> = tools.allow.iter().cloned().collect();
    lines.push(list("allow", &allow));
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
    for teammate in team {
        lines.push(format!("[teammates.{}]", teammate.name));
        lines.push(list("owns", &teammate.owns));
        if !teammate.after.is_empty() {
            let names: Vec<String> = teammate.after.iter().map(Name::to_string).collect();
            lines.push(list("after", &names));
        }
        lines.push(String::new());
    }
    lines.join("\n")
}

pub(super) fn script(commands: &[String]) -> String {
    toml::Value::from(commands.join(" && ")).to_string()
}

pub(super) fn list(key: &str, items: &[String]) -> String {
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
