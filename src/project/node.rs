//! Finds the script in a `package.json` that runs the tests once.
//!
//! `npm test` will not always do. The script may be missing, or be the stub that `npm init`
//! writes, or watch the files for ever.

use serde_json::Value;

use super::files::{Project, join};
use super::workspaces;
use crate::shell;

/// The scripts to try, in order.
const TEST_SCRIPTS: [&str; 5] = ["test", "test:ci", "test:run", "test:once", "test:unit"];
/// A command with one of these words waits for changes or for a person.
const NEVER_ENDS: [&str; 6] = ["--watch", "--watchAll", "--ui", "watch", "nodemon", "open"];
/// These programs watch the files, unless `CI` is set.
const ENDS_IN_CI: [&str; 4] = ["vitest", "react-scripts", "craco", "react-app-rewired"];
/// Scripts may call each other in a circle.
const DEEPEST_CALL: usize = 4;

/// Whether a script comes to an end. The later variants are the worse.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Termination {
    ByItself,
    InCi,
    /// Angular's tests end only if they are told not to watch.
    WithOption,
    Never,
}

/// Returns the command that tests the package in a folder. `manager` is `npm` or one of its kind.
pub fn test_command(project: &Project, folder: &str, manager: &str) -> Option<String> {
    if let Some((name, ends)) = test_script(&scripts(project, folder)) {
        // `bun test` is bun's own test runner, and not the script.
        let run = match name {
            "test" if manager != "bun" => format!("{manager} test"),
            _ => format!("{manager} run {name}"),
        };
        return Some(match ends {
            Termination::InCi => format!("CI=true {run}"),
            Termination::WithOption if manager == "npm" => format!("{run} -- --watch=false"),
            Termination::WithOption => format!("{run} --watch=false"),
            Termination::ByItself | Termination::Never => run,
        });
    }
    if manager == "bun" && project.has_any(folder, "*.test.ts *.test.js *.test.tsx *.spec.ts") {
        return Some("bun test".into());
    }
    let for_members = test_members(project, manager);
    if folder.is_empty() { for_members } else { None }
}

/// Returns the command that tests each member of a workspace that has no script of its own for it.
fn test_members(project: &Project, manager: &str) -> Option<String> {
    let members = workspaces::members(project).into_iter();
    let endings = members.filter_map(|member| ending_of(&scripts(project, member), "test", 0));
    match (endings.max()?, manager) {
        (Termination::WithOption | Termination::Never, _) => None,
        (_, "npm") => Some("CI=true npm test --workspaces --if-present".into()),
        (_, "pnpm") => Some("CI=true pnpm --recursive test".into()),
        _ => None,
    }
}

fn scripts(project: &Project, folder: &str) -> Value {
    let manifest = project.read(&join(folder, "package.json"));
    let manifest: Value = serde_json::from_str(&manifest).unwrap_or_default();
    manifest["scripts"].clone()
}

fn test_script(scripts: &Value) -> Option<(&'static str, Termination)> {
    let candidates = TEST_SCRIPTS.into_iter();
    let mut existing = candidates.filter_map(|name| Some((name, ending_of(scripts, name, 0)?)));
    existing.find(|(_, ends)| *ends != Termination::Never)
}

/// Returns nothing for a script that is missing, or that only prints a message.
fn ending_of(scripts: &Value, name: &str, depth: usize) -> Option<Termination> {
    let commands = shell::commands(scripts[name].as_str()?);
    let does_nothing = |words: &&Vec<String>| {
        let program = words.iter().find(|word| !word.is_empty());
        program.is_none_or(|program| program == "echo" || program == "exit")
    };
    let ending = |words: &Vec<String>| {
        let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
        let calls_scripts = has(&["npm", "pnpm", "yarn", "bun", "run-s", "run-p"]);
        let of_called = if calls_scripts && depth < DEEPEST_CALL {
            let called = words.iter().skip(1);
            called
                .filter_map(|script| ending_of(scripts, script, depth + 1))
                .max()
        } else {
            None
        };
        if has(&NEVER_ENDS) && !has(&["false"]) {
            Termination::Never
        } else if has(&["ng"]) && !has(&["--watch=false", "--no-watch", "false"]) {
            Termination::WithOption
        } else if has(&ENDS_IN_CI) && !has(&["run", "--run"]) {
            Termination::InCi
        } else {
            match of_called {
                // The option would not reach the script that needs it.
                Some(Termination::WithOption) => Termination::Never,
                ends => ends.unwrap_or(Termination::ByItself),
            }
        }
    };
    commands
        .iter()
        .filter(|words| !does_nothing(words))
        .map(ending)
        .max()
}
