//! What a repository's lock files say about how it is set up and tested.

use super::Project;
use crate::text;

/// A lock file, the command that installs from it, and the one that tests.
const TOOLS: [(&str, &str, &str); 11] = [
    ("Cargo.lock", "cargo fetch", "cargo test"),
    ("uv.lock", "uv sync", "uv run pytest"),
    ("poetry.lock", "poetry install", "poetry run pytest"),
    (
        "pnpm-lock.yaml",
        "pnpm install --frozen-lockfile",
        "pnpm test",
    ),
    ("package-lock.json", "npm ci", "npm test"),
    ("yarn.lock", "yarn install", "yarn test"),
    ("bun.lock", "bun install", "bun run test"),
    ("go.sum", "go mod download", "go test ./..."),
    ("Gemfile.lock", "bundle install", "bundle exec rake test"),
    ("composer.lock", "composer install", "composer test"),
    ("mix.lock", "mix deps.get", "mix test"),
];
/// For a repository that tracks no lock file.
const MANIFESTS: [(&str, &str, &str); 4] = [
    ("Cargo.toml", "cargo fetch", "cargo test"),
    ("package.json", "npm install", "npm test"),
    ("go.mod", "go mod download", "go test ./..."),
    ("pyproject.toml", "uv sync", "uv run pytest"),
];
const ALSO_SHARED: [&str; 3] = ["go.work.sum", "flake.lock", "CHANGELOG.md"];
/// More lock files of one name than this become one pattern.
const LISTED: usize = 4;

pub struct Tools {
    pub shared: Vec<String>,
    pub setup: String,
    pub verify: String,
}

pub fn detect(project: &Project) -> Tools {
    let (mut shared, mut setups, mut tests) = (Vec::new(), Vec::new(), Vec::new());
    for (lock, setup, test) in TOOLS {
        let folders: Vec<&str> = project
            .files
            .iter()
            .filter_map(|file| file.strip_suffix(lock))
            .filter(|folder| folder.is_empty() || folder.ends_with('/'))
            .collect();
        if folders.len() > LISTED {
            shared.push(format!("**/{lock}"));
        } else {
            shared.extend(folders.iter().map(|folder| format!("{folder}{lock}")));
        }
        let is_main = |folder: &&&str| {
            if folders.contains(&"") {
                folder.is_empty()
            } else {
                folder.matches('/').count() == 1
            }
        };
        for folder in folders.iter().filter(is_main).take(LISTED) {
            let there = |command: &str| {
                if folder.is_empty() {
                    command.to_owned()
                } else {
                    format!(
                        "(cd {} && {command})",
                        text::quote(folder.trim_end_matches('/'))
                    )
                }
            };
            setups.push(there(setup));
            tests.push(there(test));
        }
    }
    if setups.is_empty() {
        let (_, setup, test) = MANIFESTS
            .into_iter()
            .find(|(manifest, ..)| project.has(manifest))
            .unwrap_or(("", "make", "make test"));
        (setups, tests) = (vec![setup.into()], vec![test.into()]);
    }
    if project
        .read("Makefile")
        .lines()
        .any(|line| line.starts_with("test:"))
    {
        tests = vec!["make test".into()];
    }
    shared.extend(
        ALSO_SHARED
            .into_iter()
            .filter(|file| project.has(file))
            .map(str::to_owned),
    );
    Tools {
        shared,
        setup: setups.join(" && "),
        verify: tests.join(" && "),
    }
}
