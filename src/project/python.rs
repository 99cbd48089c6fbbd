//! Finds where a Python project keeps the tools of its tests, and how to run those.
//!
//! A plain install often lacks pytest. It may be in an extra, in a dependency group, or in a file
//! of requirements, and each installer has its own words for those.

use serde_json::Value;

use super::files::{Project, join, last_segment};
use crate::text;

const TEST_FILES: &str = "test_*.py *_test.py tests*.py";
/// Of several lists that have pytest, one with such a name is the smallest.
const NAMES_FOR_TESTS: [&str; 3] = ["test", "tests", "testing"];

/// The list of dependencies that has pytest.
#[derive(PartialEq)]
enum Pytest {
    /// A plain install brings it.
    Included,
    Extra(String),
    /// A dependency group, with what is in it.
    Group(String, Vec<String>),
    Requirements(String),
    Unlisted,
}

/// What to add to an installer's command, and the command for the tests.
pub struct Commands {
    pub install: String,
    pub test: Option<String>,
}

/// Completes the `install` command of uv, Poetry, PDM or Pipenv.
pub fn with_manager(project: &Project, folder: &str, manager: &str, install: &str) -> Commands {
    let pytest = find_pytest(project, folder);
    let (for_extra, for_group) = match manager {
        "uv" => ("--extra", "--group"),
        "poetry" => ("--extras", "--with"),
        _ => ("--group", "--group"),
    };
    let install = match &pytest {
        Pytest::Extra(name) => format!("{install} {for_extra} {}", text::quote(name)),
        Pytest::Group(name, _) => format!("{install} {for_group} {}", text::quote(name)),
        _ => install.to_owned(),
    };
    // Without `--frozen`, uv might write the lock file again.
    let run = if install.contains("--frozen") {
        format!("{manager} run --frozen")
    } else {
        format!("{manager} run")
    };
    let test = match pytest {
        _ if !project.has_any(folder, TEST_FILES) && pytest == Pytest::Unlisted => None,
        Pytest::Included | Pytest::Extra(_) | Pytest::Group(..) => Some(format!("{run} pytest")),
        _ if project.has(&join(folder, "manage.py")) => {
            Some(format!("{run} python manage.py test"))
        }
        _ if manager == "uv" => Some(format!("{run} --with pytest python -m pytest")),
        _ => Some(format!("{run} python -m unittest")),
    };
    Commands { install, test }
}

/// Installs a project that has no package manager into a new virtual environment, if it lists anything.
pub fn with_pip(project: &Project, folder: &str) -> Option<Commands> {
    let pytest = find_pytest(project, folder);
    let manifest = manifest(project, folder);
    let is_package = project.has(&join(folder, "setup.py"))
        || manifest["project"].is_object()
        || manifest["build-system"].is_object();
    let mut words: Vec<String> = Vec::new();
    if is_package {
        words.push("-e".into());
        words.push(match &pytest {
            Pytest::Extra(name) => format!(".[{name}]"),
            _ => ".".into(),
        });
    }
    if project.has(&join(folder, "requirements.txt")) {
        words.extend(["-r".into(), "requirements.txt".into()]);
    }
    if words.is_empty() && pytest == Pytest::Unlisted {
        return None;
    }
    let has_tests = project.has_any(folder, TEST_FILES);
    let is_djangos = pytest == Pytest::Unlisted && project.has(&join(folder, "manage.py"));
    match pytest {
        Pytest::Requirements(file) if file != "requirements.txt" => {
            words.extend(["-r".into(), file])
        }
        Pytest::Group(_, requirements) => words.extend(requirements),
        Pytest::Unlisted if has_tests && !is_djangos => words.push("pytest".into()),
        _ => {}
    }
    let words = text::join(words.iter().map(text::quote), " ");
    let runner = if is_djangos {
        "manage.py test"
    } else {
        "-m pytest"
    };
    // uv does the same in a fraction of the time. Its `sync` would add a lock file to the project.
    let install = match which::which("uv") {
        Ok(_) => "uv venv --allow-existing && uv pip install --python .venv",
        // Before Python 3.13 an environment does not ignore itself, and `git add -A` would commit it.
        Err(_) => "python3 -m venv .venv && echo '*' > .venv/.gitignore && .venv/bin/pip install",
    };
    Some(Commands {
        install: format!("{install} {words}"),
        test: has_tests.then(|| in_environment(".venv", runner)),
    })
}

/// Returns the command that tests the project with a copy of the lead's virtual environment.
pub fn with_copy(project: &Project, environment: &str) -> Option<String> {
    let runner = if project.top.join(environment).join("bin/pytest").exists() {
        "-m pytest"
    } else if project.has("manage.py") {
        "manage.py test"
    } else {
        "-m unittest"
    };
    project
        .has_any("", TEST_FILES)
        .then(|| in_environment(environment, runner))
}

/// Tests may run the project's own programs by name, so those must be on `PATH`.
fn in_environment(environment: &str, runner: &str) -> String {
    format!("PATH=$PWD/{environment}/bin:$PATH {environment}/bin/python {runner}")
}

fn manifest(project: &Project, folder: &str) -> Value {
    toml::from_str(&project.read(&join(folder, "pyproject.toml"))).unwrap_or_default()
}

/// A plugin such as `pytest-cov` brings pytest too.
fn names_pytest(requirement: &str) -> bool {
    requirement
        .trim_start()
        .to_lowercase()
        .starts_with("pytest")
}

/// Reads a list of requirements, or a table whose keys are packages.
fn requirements(list: &Value) -> Vec<String> {
    let items = list
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    let keys = list
        .as_object()
        .into_iter()
        .flat_map(|table| table.keys().map(String::as_str));
    items.chain(keys).map(str::to_owned).collect()
}

fn has_pytest(list: &Value) -> bool {
    requirements(list)
        .iter()
        .any(|requirement| names_pytest(requirement))
}

/// Finds the list with pytest in a table of named lists. `list_of` gets the list from its entry.
fn list_with_pytest(table: &Value, list_of: fn(&Value) -> &Value) -> Option<(String, Vec<String>)> {
    let lists = table.as_object()?.iter();
    let with_pytest = lists.filter(|(_, entry)| has_pytest(list_of(entry)));
    let (name, entry) =
        with_pytest.min_by_key(|(name, _)| !NAMES_FOR_TESTS.contains(&name.as_str()))?;
    Some((name.clone(), requirements(list_of(entry))))
}

fn find_pytest(project: &Project, folder: &str) -> Pytest {
    let manifest = manifest(project, folder);
    let (poetry, uv) = (&manifest["tool"]["poetry"], &manifest["tool"]["uv"]);
    let installed_anyway = [
        &manifest["project"]["dependencies"],
        &uv["dev-dependencies"],
        &poetry["dependencies"],
        &poetry["dev-dependencies"],
    ];
    if installed_anyway.into_iter().any(has_pytest)
        || project
            .read(&join(folder, "Pipfile"))
            .lines()
            .any(names_pytest)
    {
        return Pytest::Included;
    }
    let group = list_with_pytest(&manifest["dependency-groups"], |list| list)
        .or_else(|| list_with_pytest(&poetry["group"], |group| &group["dependencies"]))
        .or_else(|| list_with_pytest(&manifest["tool"]["pdm"]["dev-dependencies"], |list| list));
    if let Some((name, requirements)) = group {
        return Pytest::Group(name, requirements);
    }
    if let Some((name, _)) =
        list_with_pytest(&manifest["project"]["optional-dependencies"], |list| list)
    {
        return Pytest::Extra(name);
    }
    requirements_with_pytest(project, folder).map_or(Pytest::Unlisted, Pytest::Requirements)
}

/// Finds a file such as `requirements-dev.txt` or `requirements/test.txt` that lists pytest.
fn requirements_with_pytest(project: &Project, folder: &str) -> Option<String> {
    let is_of_requirements = |file: &&str| {
        file.contains("requirements") && file.ends_with(".txt") && file.matches('/').count() <= 1
    };
    let files = project.files_below(folder).filter(is_of_requirements);
    let with_pytest =
        files.filter(|file| project.read(&join(folder, file)).lines().any(names_pytest));
    let best = with_pytest.min_by_key(|file| !last_segment(file).contains("test"))?;
    Some(best.to_owned())
}
