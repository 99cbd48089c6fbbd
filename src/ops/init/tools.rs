//! Reads from a repository's lock files and manifests how a worktree is made ready and tested.

use super::project::{Project, join, run_in};

/// A package manager, and the tracked file that shows that a folder uses it.
struct Tool {
    file: &'static str,
    /// A folder gets the first tool of each language that fits.
    language: &'static str,
    /// This is empty where the first build fetches all that it needs.
    install: &'static str,
    test: &'static str,
}

const fn tool(
    language: &'static str,
    file: &'static str,
    install: &'static str,
    test: &'static str,
) -> Tool {
    Tool {
        file,
        language,
        install,
        test,
    }
}

const NPM_CI: &str = "npm ci --prefer-offline --no-audit --no-fund";
const NPM_INSTALL: &str = "npm install --prefer-offline --no-audit --no-fund";
const PNPM: &str = "pnpm install --frozen-lockfile --prefer-offline";
const BUN: &str = "bun install --frozen-lockfile";

const LOCK_FILES: [Tool; 13] = [
    tool("rust", "Cargo.lock", "", "cargo test"),
    tool("python", "uv.lock", "uv sync --frozen", "uv run pytest"),
    tool(
        "python",
        "poetry.lock",
        "poetry install",
        "poetry run pytest",
    ),
    tool("python", "pdm.lock", "pdm sync", "pdm run pytest"),
    tool("js", "pnpm-lock.yaml", PNPM, "pnpm test"),
    tool("js", "bun.lock", BUN, "bun run test"),
    tool("js", "bun.lockb", BUN, "bun run test"),
    tool("js", "yarn.lock", "yarn install", "yarn test"),
    tool("js", "package-lock.json", NPM_CI, "npm test"),
    tool("go", "go.sum", "", "go test ./..."),
    tool(
        "ruby",
        "Gemfile.lock",
        "bundle install",
        "bundle exec rake test",
    ),
    tool("php", "composer.lock", "composer install", "composer test"),
    tool("elixir", "mix.lock", "mix deps.get", "mix test"),
];
/// These are for a language whose lock file is not tracked, and count at the top only.
const MANIFESTS: [Tool; 7] = [
    tool("rust", "Cargo.toml", "", "cargo test"),
    tool(
        "js",
        "pnpm-workspace.yaml",
        "pnpm install --prefer-offline",
        "pnpm test",
    ),
    tool("js", "package.json", NPM_INSTALL, "npm test"),
    tool("go", "go.mod", "", "go test ./..."),
    tool("python", "pyproject.toml", "uv sync", "uv run pytest"),
    tool("ruby", "Gemfile", "bundle install", "bundle exec rake test"),
    tool("php", "composer.json", "composer install", "composer test"),
];
const VIRTUAL_ENVIRONMENTS: [&str; 3] = [".venv", "venv", "env"];
/// The most folders in which one tool is run.
const MOST_FOLDERS: usize = 4;

/// What the team file should say about the project's tools.
#[derive(Default)]
pub struct Tools {
    /// The caches to copy from the lead.
    pub copy: Vec<String>,
    pub setup: Vec<String>,
    pub verify: Vec<String>,
    /// What the user may want to add to `setup`, as whole sentences.
    pub advice: Vec<String>,
    /// Each language with a folder for which a tool has been chosen.
    chosen: Vec<(&'static str, String)>,
}

impl Tools {
    pub fn detect(project: &Project) -> Tools {
        let mut tools = Tools::default();
        for tool in &LOCK_FILES {
            let folders = project.folders_with(tool.file);
            // Deeper lock files, and those below one at the top, are for examples and fixtures.
            let is_at_top = folders.contains(&"");
            let is_main = |it: &&str| it.is_empty() || (!is_at_top && !it.contains('/'));
            for folder in folders.into_iter().filter(is_main).take(MOST_FOLDERS) {
                tools.choose(tool, folder);
            }
        }
        tools.copy_virtual_environment(project);
        for tool in MANIFESTS.iter().filter(|tool| project.has(tool.file)) {
            if !tools.has_language(tool.language) {
                tools.choose(tool, "");
            }
        }
        if project
            .read("Makefile")
            .lines()
            .any(|it| it.starts_with("test:"))
        {
            tools.verify = vec!["make test".into()];
        }
        tools.advise_on_trust(project);
        tools
    }

    fn has_language(&self, language: &str) -> bool {
        self.chosen.iter().any(|(known, _)| *known == language)
    }

    fn choose(&mut self, tool: &Tool, folder: &str) {
        let choice = (tool.language, folder.to_owned());
        if self.chosen.contains(&choice) {
            return;
        }
        self.chosen.push(choice);
        self.verify.push(run_in(folder, tool.test));
        if tool.language == "rust" {
            self.copy.push(format!("/{}/", join(folder, "target")));
        }
        let Some(program) = tool.install.split_whitespace().next() else {
            return;
        };
        let install = run_in(folder, tool.install);
        if is_installed(program) {
            self.setup.push(install);
        } else {
            self.advice.push(format!(
                "{program} is not installed here. Once it is, add `{install}` to `setup`."
            ));
        }
    }

    /// Without a lock file, only the lead's own environment shows which packages the tests need.
    fn copy_virtual_environment(&mut self, project: &Project) {
        let exists = |name: &&str| project.top.join(name).join("pyvenv.cfg").is_file();
        if !self.has_language("python")
            && let Some(name) = VIRTUAL_ENVIRONMENTS.into_iter().find(exists)
        {
            self.chosen.push(("python", String::new()));
            self.copy.push(format!("/{name}/"));
            self.verify.push(format!("{name}/bin/python -m pytest"));
        }
    }

    /// These tools ask their user to trust each new folder, which is not teamtree's to decide.
    fn advise_on_trust(&mut self, project: &Project) {
        let mise_files = [
            "mise.toml",
            ".mise.toml",
            "mise.local.toml",
            ".config/mise.toml",
        ];
        for (files, command) in [
            (&[".envrc"][..], "direnv allow"),
            (&mise_files, "mise trust"),
        ] {
            if let Some(file) = files.iter().find(|file| project.top.join(file).exists()) {
                self.advice.push(format!(
                    "To have {file} loaded in each worktree, put `{command}` first in `setup`."
                ));
            }
        }
    }
}

fn is_installed(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
}
