//! Reads from a repository's lock files and manifests how a worktree is made ready and tested.
//!
//! A folder with a `package.json` may have been installed with any of four tools. What its manifest
//! declares counts most, then a tracked lock file, and then what an earlier install has left.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};

use super::database::{self, SharedDatabase};
use super::files::{Project, join, last_segment, parent};
use super::other_tools::{self, ImportedSetup};
use super::{node, python};
use crate::shell::{self, run_in};
use crate::system::disk;
use crate::text;
use crate::tools::{self, Tool};

const VIRTUAL_ENVIRONMENTS: [&str; 3] = [".venv", "venv", "env"];
/// The targets of a Makefile or a justfile that an agent may run, if the project has them.
const USUAL_TARGETS: [&str; 7] = [
    "test",
    "check",
    "build",
    "lint",
    "fmt",
    "format",
    "typecheck",
];

/// What the team file should say about the project's tools.
#[derive(Default)]
pub struct Tools {
    /// The caches to copy from the lead.
    pub copy: Vec<String>,
    pub setup: Vec<String>,
    pub verify: Vec<String>,
    pub teardown: Vec<String>,
    /// The commands that test, build and install, each by its first words.
    pub allow: IndexSet<String>,
    pub variables: IndexMap<String, String>,
    pub database: Option<SharedDatabase>,
    /// What the user may want to add to `setup`, as whole sentences.
    pub advice: Vec<String>,
}

impl Tools {
    pub fn detect(project: &Project) -> Tools {
        let mut tools = Tools {
            database: database::find(project),
            ..Tools::default()
        };
        let languages = tools::all().map(|tool| tool.language.as_str());
        let languages: IndexSet<&str> = languages.filter(|language| !language.is_empty()).collect();
        for language in languages {
            let managers: Vec<&Tool> = tools::all()
                .filter(|tool| tool.language == language)
                .collect();
            tools.add_language(project, &managers);
        }
        tools.add_tools_without_install(project);
        tools.add_targets("make", &project.read("Makefile"));
        tools.add_targets(
            "just",
            &(project.read("justfile") + &project.read("Justfile")),
        );
        if let Some(imported) = other_tools::find(project) {
            tools.take_over(imported);
        }
        if let Some(any_project) = tools::named("any-project") {
            tools.allow.extend(any_project.allow.clone());
        }
        tools
    }

    /// Keeps the state apart of each tool that has no install command, and a manifest near the top.
    fn add_tools_without_install(&mut self, project: &Project) {
        let children = disk::children(project.top).unwrap_or_default();
        let at_top: Vec<&[u8]> = children
            .iter()
            .filter_map(|file| file.file_name())
            .map(|name| name.as_encoded_bytes())
            .collect();
        let near_top: Vec<&[u8]> = project
            .files
            .iter()
            .filter(|file| !parent(file).contains('/'))
            .map(|file| last_segment(file).as_bytes())
            .collect();
        for tool in tools::all().filter(|tool| tool.install.is_empty()) {
            let has_any = |names: &[&[u8]]| names.iter().any(|name| tool.manifests.has(name));
            if has_any(&at_top) || has_any(&near_top) {
                self.keep_state_apart(tool);
            }
        }
    }

    /// Chooses a tool for the top, or else for each folder directly below it that has a lock file.
    fn add_language(&mut self, project: &Project, managers: &[&Tool]) {
        let lock_files = managers.iter().flat_map(|tool| tool.lock.iter());
        let locked: BTreeSet<&str> = lock_files
            .flat_map(|name| project.folders_with(name))
            .collect();
        // Deeper lock files, and those below one at the top, are mostly for examples and fixtures.
        let is_main =
            |folder: &&str| folder.is_empty() || !locked.contains("") && !folder.contains('/');
        let (mut main, others): (Vec<&str>, Vec<&str>) = locked.iter().copied().partition(is_main);
        if main.is_empty() {
            if managers[0].language == "python" && self.copy_virtual_environment(project) {
                return;
            }
            main.push("");
        }
        for folder in main {
            if let Some(tool) = choose(project, managers, folder) {
                self.add(project, tool, folder);
            }
        }
        if !others.is_empty() && managers.iter().any(|tool| !tool.install.is_empty()) {
            self.advice.push(format!(
                "`setup` installs nothing in {}. Add those that teammates work in.",
                text::list(others)
            ));
        }
    }

    fn add(&mut self, project: &Project, tool: &Tool, folder: &str) {
        let Some(ToolCommands { install, test }) = commands_of(project, tool, folder) else {
            return;
        };
        if !tool.copy.is_empty() {
            self.copy.push(format!("/{}/", join(folder, &tool.copy)));
        }
        self.allow.extend(tool.allow.iter().cloned());
        self.keep_state_apart(tool);
        let missing = install
            .iter()
            .chain(&test)
            .find_map(|script| missing_program(script));
        let (install, test) = (
            install.map(|script| run_in(folder, &script)),
            test.map(|script| run_in(folder, &script)),
        );
        let Some(program) = missing else {
            self.setup.extend(install);
            self.verify.extend(test);
            return;
        };
        let for_setup = install.map(|script| format!("`{script}` to `setup`"));
        let for_verify = test.map(|script| format!("`{script}` to `verify`"));
        let steps = text::join(for_setup.into_iter().chain(for_verify), ", and ");
        self.advice.push(format!(
            "{program} is not installed here. Once it is, add {steps}."
        ));
    }

    /// Allows the usual targets of a Makefile or a justfile. Its `test` becomes `verify` if no other
    /// tool has tests.
    ///
    /// Elsewhere that target tends to need more than `setup` installs, such as a linter or a
    /// virtual environment that is active.
    fn add_targets(&mut self, program: &str, file: &str) {
        let has_target = |target: &&str| {
            let mut rests = file.lines().filter_map(|line| line.strip_prefix(*target));
            rests.any(|rest| rest.trim_start().starts_with(':') && !rest.contains(":="))
        };
        for target in USUAL_TARGETS.into_iter().filter(has_target) {
            let command = format!("{program} {target}");
            if target == "test" && self.verify.is_empty() && missing_program(&command).is_none() {
                self.verify.push(command.clone());
            }
            self.allow.insert(command);
        }
    }

    fn take_over(&mut self, imported: ImportedSetup) {
        let file = imported.file;
        self.setup
            .retain(|install| !imported.installs_in_place_of(install));
        // Their checks may be a linter alone, so the project's tests stay.
        let mut checks = imported.verify;
        checks.retain(|check| !self.verify.contains(check));
        self.verify.extend(checks);
        self.setup.extend(imported.setup);
        self.teardown.extend(imported.teardown);
        self.copy.extend(imported.copy);
        self.advice
            .push(format!("The set-up in {file} has been taken over."));
        for step in imported.left_out {
            self.advice.push(format!(
                "`{step}` is left out, since it works only in that tool, or runs in the background."
            ));
        }
    }

    fn keep_state_apart(&mut self, tool: &Tool) {
        self.variables.extend(tool.variables.clone());
        for (list, entry) in [
            (&mut self.teardown, &tool.teardown),
            (&mut self.advice, &tool.advice),
        ] {
            if !entry.is_empty() && !list.contains(entry) {
                list.push(entry.clone());
            }
        }
    }

    /// Without a lock file, only the lead's own environment shows which packages the tests need.
    fn copy_virtual_environment(&mut self, project: &Project) -> bool {
        let exists = |name: &&str| project.top.join(name).join("pyvenv.cfg").is_file();
        let Some(name) = VIRTUAL_ENVIRONMENTS.into_iter().find(exists) else {
            return false;
        };
        self.copy.push(format!("/{name}/"));
        self.verify.extend(python::with_copy(project, name));
        self.allow.extend(
            ["python", "pytest", "pip install"].map(|command| format!("{name}/bin/{command}")),
        );
        true
    }
}

/// The commands that install and that test, as far as a folder has a use for each.
struct ToolCommands {
    install: Option<String>,
    test: Option<String>,
}

fn commands_of(project: &Project, tool: &Tool, folder: &str) -> Option<ToolCommands> {
    let install = if is_locked(project, tool, folder) || tool.install_unlocked.is_empty() {
        &tool.install
    } else {
        &tool.install_unlocked
    };
    let manager = install.split(' ').next().unwrap_or_default();
    let test = match tool.language.as_str() {
        "python" => {
            let commands = match manager {
                "python3" => python::with_pip(project, folder)?,
                _ => python::with_manager(project, folder, manager, install),
            };
            return Some(ToolCommands {
                install: Some(commands.install),
                test: commands.test,
            });
        }
        "js" => node::test_command(project, folder, manager),
        _ => test_from_table(project, tool, folder),
    };
    let install = (!install.is_empty()).then(|| install.clone());
    Some(ToolCommands { install, test })
}

fn test_from_table(project: &Project, tool: &Tool, folder: &str) -> Option<String> {
    let manifests = text::join(
        tool.manifests
            .iter()
            .map(|name| project.read(&join(folder, name))),
        "\n",
    );
    let fits = |test: &&tools::Test| {
        let has_files = test.if_file.is_empty() || project.has_any(folder, &test.if_file);
        has_files && manifests.contains(&test.if_text)
    };
    Some(tool.tests.iter().find(fits)?.run.clone())
}

/// Finds a program that a script needs and `PATH` lacks. A path is the project's own, or is installed.
fn missing_program(script: &str) -> Option<String> {
    let commands = shell::commands(script).into_iter();
    let mut programs = commands.filter_map(|words| {
        words
            .into_iter()
            .find(|word| !word.is_empty() && !word.contains('='))
    });
    programs.find(|program| !program.contains('/') && which::which(program).is_err())
}

/// The signs that a folder uses a tool. An earlier field outweighs all later ones.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Evidence {
    is_declared: bool,
    is_locked: bool,
    has_left_traces: bool,
    is_default: bool,
}

/// Picks the tool that a folder uses, among the package managers of one language.
fn choose<'a>(project: &Project, managers: &[&'a Tool], folder: &str) -> Option<&'a Tool> {
    let evidence = |tool: &&Tool| {
        let mut manifests = tool.manifests.iter();
        let declares = |name| project.read(&join(folder, name)).contains(&tool.declared);
        let is_locked = is_locked(project, tool, folder);
        let exists = |name| project.top.join(folder).join(name).exists();
        Evidence {
            is_declared: !tool.declared.is_empty() && manifests.any(declares),
            is_locked,
            // A lock file that git does not track is only a trace.
            has_left_traces: tool.trace.iter().any(exists)
                || !is_locked && tool.lock.iter().any(exists),
            is_default: tool.is_default && !is_locked,
        }
    };
    let is_used = |tool: &&Tool| {
        let is_manifest = |file: &String| {
            parent(file) == folder && tool.manifests.has(last_segment(file).as_bytes())
        };
        is_locked(project, tool, folder) || project.files.iter().any(is_manifest)
    };
    // Of equals, `max_by_key` takes the last.
    let used = managers.iter().rev().copied().filter(is_used);
    used.max_by_key(evidence)
}

fn is_locked(project: &Project, tool: &Tool, folder: &str) -> bool {
    let mut names = tool.lock.iter();
    names.any(|name| project.has(&join(folder, name)))
}
