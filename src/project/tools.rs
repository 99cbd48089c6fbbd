//! Reads from a repository's lock files and manifests how a worktree is made ready and tested.
//!
//! A folder with a `package.json` may have been installed with any of four tools. What its manifest
//! declares counts most, then a tracked lock file, and then what an earlier install has left.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};

use super::database::{self, SharedDatabase};
use super::files::{Project, join, last_segment, parent};
use super::other_tools::{self, Takeover};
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
        for language in IndexSet::<&str>::from_iter(languages.filter(|it| !it.is_empty())) {
            let rivals = Vec::from_iter(tools::all().filter(|tool| tool.language == language));
            tools.add_language(project, &rivals);
        }
        let at_top = disk::children(project.top).unwrap_or_default();
        let at_top = at_top.iter().filter_map(|file| file.file_name());
        let at_top = Vec::from_iter(at_top.map(|name| name.as_encoded_bytes()));
        let near_top = project.files.iter().filter(|it| !parent(it).contains('/'));
        let near_top = Vec::from_iter(near_top.map(|file| last_segment(file).as_bytes()));
        for tool in tools::all().filter(|tool| tool.install.is_empty()) {
            let has_any = |names: &[&[u8]]| names.iter().any(|name| tool.manifests.has(name));
            if has_any(&at_top) || has_any(&near_top) {
                tools.keep_state_apart(tool);
            }
        }
        tools.add_targets("make", &project.read("Makefile"));
        tools.add_targets(
            "just",
            &(project.read("justfile") + &project.read("Justfile")),
        );
        if let Some(takeover) = other_tools::find(project) {
            tools.take_over(project, takeover);
        }
        let for_any_project = tools::named("any-project").into_iter();
        tools
            .allow
            .extend(for_any_project.flat_map(|tool| tool.allow.clone()));
        tools
    }

    /// Chooses a tool for the top, or else for each folder directly below it that has a lock file.
    fn add_language(&mut self, project: &Project, rivals: &[&Tool]) {
        let lock_files = rivals.iter().flat_map(|tool| tool.lock.iter());
        let locked = BTreeSet::from_iter(lock_files.flat_map(|name| project.folders_with(name)));
        // Deeper lock files, and those below one at the top, are mostly for examples and fixtures.
        let is_main = |it: &&str| it.is_empty() || !locked.contains("") && !it.contains('/');
        let (mut main, others): (Vec<&str>, Vec<&str>) = locked.iter().copied().partition(is_main);
        if main.is_empty() {
            if rivals[0].language == "python" && self.copy_virtual_environment(project) {
                return;
            }
            main.push("");
        }
        for folder in main {
            if let Some(tool) = choose(project, rivals, folder) {
                self.add(project, tool, folder);
            }
        }
        if !others.is_empty() && rivals.iter().any(|tool| !tool.install.is_empty()) {
            self.advice.push(format!(
                "`setup` installs nothing in {}. Add those that teammates work in.",
                text::list(others)
            ));
        }
    }

    fn add(&mut self, project: &Project, tool: &Tool, folder: &str) {
        let Some((install, test)) = commands_of(project, tool, folder) else {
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
            install.map(|it| run_in(folder, &it)),
            test.map(|it| run_in(folder, &it)),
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

    /// Allows the usual targets of a Makefile or a justfile. Its `test` does if nothing else has tests.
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

    fn take_over(&mut self, _project: &Project, takeover: Takeover) {
        let file = takeover.file;
        self.setup
            .retain(|install| !takeover.installs_in_place_of(install));
        // Their checks may be a linter alone, so the project's tests stay.
        let mut checks = takeover.verify;
        checks.retain(|check| !self.verify.contains(check));
        self.verify.extend(checks);
        self.setup.extend(takeover.setup);
        self.teardown.extend(takeover.teardown);
        self.copy.extend(takeover.copy);
        self.advice
            .push(format!("The set-up in {file} has been taken over."));
        for step in takeover.left_out {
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

/// Returns the commands that install and that test, as far as the folder has a use for each.
fn commands_of(
    project: &Project,
    tool: &Tool,
    folder: &str,
) -> Option<(Option<String>, Option<String>)> {
    let install = match is_locked(project, tool, folder) || tool.install_unlocked.is_empty() {
        true => &tool.install,
        false => &tool.install_unlocked,
    };
    let manager = install.split(' ').next().unwrap_or_default();
    let test = match tool.language.as_str() {
        "python" => {
            let commands = match manager {
                "python3" => python::with_pip(project, folder)?,
                _ => python::with_manager(project, folder, manager, install),
            };
            return Some((Some(commands.install), commands.test));
        }
        "js" => node::test_command(project, folder, manager),
        _ => test_from_table(project, tool, folder),
    };
    Some(((!install.is_empty()).then(|| install.clone()), test))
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

/// Picks the tool that a folder uses, among the package managers of one language.
fn choose<'a>(project: &Project, rivals: &[&'a Tool], folder: &str) -> Option<&'a Tool> {
    let evidence = |tool: &&Tool| {
        let mut manifests = tool.manifests.iter();
        let declares = |name| project.read(&join(folder, name)).contains(&tool.declared);
        let is_locked = is_locked(project, tool, folder);
        let mut traces = tool
            .trace
            .iter()
            .chain(tool.lock.iter().filter(|_| !is_locked));
        (
            !tool.declared.is_empty() && manifests.any(declares),
            is_locked,
            traces.any(|name| project.top.join(folder).join(name).exists()),
            tool.is_default && !is_locked,
        )
    };
    let is_used = |tool: &&Tool| {
        let is_manifest = |file: &String| {
            parent(file) == folder && tool.manifests.has(last_segment(file).as_bytes())
        };
        is_locked(project, tool, folder) || project.files.iter().any(is_manifest)
    };
    // Of equals, `max_by_key` takes the last.
    let used = rivals.iter().rev().copied().filter(is_used);
    used.max_by_key(evidence)
}

fn is_locked(project: &Project, tool: &Tool, folder: &str) -> bool {
    let mut names = tool.lock.iter();
    names.any(|name| project.has(&join(folder, name)))
}
