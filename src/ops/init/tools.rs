//! Reads from a repository's lock files and manifests how a worktree is made ready and tested.
//!
//! A folder with a `package.json` may have been installed with any of four tools. What its manifest
//! declares counts most, then a tracked lock file, and then what an earlier install has left.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};

use crate::shell::run_in;
use super::project::{Project, join, last_segment, parent};
use crate::system::disk;
use crate::tools::{self, Tool};
use crate::{shell, text};

const VIRTUAL_ENVIRONMENTS: [&str; 3] = [".venv", "venv", "env"];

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
    /// What the user may want to add to `setup`, as whole sentences.
    pub advice: Vec<String>,
}

impl Tools {
    pub fn detect(project: &Project) -> Tools {
        let mut tools = Tools::default();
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
        let makefile = project.read("Makefile");
        if makefile.lines().any(|it| it.starts_with("test:")) {
            tools.verify = vec!["make test".into()];
            tools.allow.insert("make test".into());
        }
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
                self.add(tool, folder, is_locked(project, tool, folder));
            }
        }
        if !others.is_empty() && rivals.iter().any(|tool| !tool.install.is_empty()) {
            self.advice.push(format!(
                "`setup` installs nothing in {}. Add those that teammates work in.",
                text::list(others)
            ));
        }
    }

    fn add(&mut self, tool: &Tool, folder: &str, is_locked: bool) {
        self.verify.push(run_in(folder, &tool.test));
        if !tool.copy.is_empty() {
            self.copy.push(format!("/{}/", join(folder, &tool.copy)));
        }
        let scripts = [
            &tool.test,
            &tool.build,
            &tool.install,
            &tool.install_unlocked,
        ];
        for words in scripts
            .into_iter()
            .flat_map(|script| shell::commands(script))
        {
            // An option ends the first words, unless it is the `-m` that names what Python runs.
            let is_kept =
                |word: &&String| *word == "-m" || !word.starts_with(['-', '/']) && *word != "./...";
            self.allow
                .insert(text::join(words.iter().take_while(is_kept), " "));
        }
        self.allow.shift_remove("");
        self.keep_state_apart(tool);
        let install = match is_locked || tool.install_unlocked.is_empty() {
            true => &tool.install,
            false => &tool.install_unlocked,
        };
        let Some(program) = install.split_whitespace().next() else {
            return;
        };
        let install = run_in(folder, install);
        if which::which(program).is_ok() {
            self.setup.push(install);
        } else {
            self.advice.push(format!(
                "{program} is not installed here. Once it is, add `{install}` to `setup`."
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
        self.verify.push(format!("{name}/bin/python -m pytest"));
        self.allow.extend(self.verify.last().cloned());
        true
    }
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
