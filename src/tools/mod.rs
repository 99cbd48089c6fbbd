//! What teamtree knows of package managers, build tools and agent hosts.
//!
//! It is all in `table.toml`, so to teach teamtree another tool is to add an entry there:
//!
//! ```toml
//! [mix]
//! manifests = "mix.exs"
//! lock = "mix.lock"
//! install = "mix deps.get"
//! caches = "_build"
//! ```

mod folders;
pub mod versions;

use std::collections::HashSet;
use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;

pub use self::folders::{
    FolderKind, holds_dependencies, holds_packages, installed_at, is_always_written_anew,
    is_made_by_a_tool, is_marked_cache, is_standard_in_venv, is_virtual_environment,
    is_written_in_use, made_by_a_tool,
};
use crate::paths::RepoPath;

/// One entry of the table. A key that does not apply is empty.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Tool {
    /// A folder uses only one of the package managers of a language.
    pub language: String,
    /// Whether it is the one of its language for a folder that shows no sign of any.
    pub is_default: bool,
    /// The files that show that a folder uses the tool, and that say what the project depends on.
    pub manifests: Names,
    /// Text in a manifest that names this tool as the project's choice.
    pub declared: String,
    /// Files beside the manifest that only this tool would have left or read.
    pub trace: Names,
    /// The names that its lock file may have. One that git ignores is carried.
    pub lock: Names,
    pub lock_format: Option<versions::Format>,
    /// This adds to the lock file what the manifests ask for, and moves no other version.
    pub regenerate: String,
    /// This is empty where the first build fetches all that it needs.
    pub install: String,
    /// This replaces `install` in a project that has no lock file.
    pub install_unlocked: String,
    /// The first of these that fits the project runs its tests. [`crate::project`] works out the
    /// commands for JavaScript and Python.
    pub tests: Vec<Test>,
    /// The commands that a headless agent needs, each by its first words.
    pub allow: Vec<String>,
    /// Patterns of the ignored files that a worktree needs, in gitignore syntax.
    pub settings: Names,
    /// Patterns of the files in which a running session keeps its state. They are never carried.
    pub running_state: Names,
    /// Folders that are the tool's own. Here and in the next two keys, `build` means a folder of
    /// that name beside a manifest, and `build/CMakeCache.txt` one that holds that file.
    pub caches: Names,
    /// Folders with an everyday name into which it installs dependencies.
    pub dependencies: Names,
    /// Folders with an everyday name into which it builds.
    pub output: Names,
    /// What it writes among installed packages as it runs. Each name starts with `.` or `_`.
    pub written_in_use: Names,
    /// Ignored files and folders that it writes whenever they are missing, whatever its cache says.
    pub written_anew: Names,
    /// The files by whose times it tells whether to build a project again. It keeps that record outside
    /// the worktree.
    pub build_stamps: Names,
    /// The folder of which each worktree had better start with a copy.
    pub copy: String,
    /// Entries for `[env]` that keep a teammate's state apart from the others'.
    pub variables: IndexMap<String, String>,
    /// The variables that move its cache out of the home folder.
    pub cache_variables: Names,
    /// The variables that give a fenced command a daemon of its own, which nobody else finds.
    /// `{old}` is the inherited value, `{folder}` a folder that it may write, and `{id}` its own.
    pub own_daemon: IndexMap<String, String>,
    /// This removes what the tool has made for a worktree outside of it.
    pub teardown: String,
    /// A step that is the user's to decide on.
    pub advice: String,
}

/// One way to run a project's tests. A condition that is empty always holds.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Test {
    pub run: String,
    /// The project tracks a file with one of these names or paths. Each may have one `*`.
    pub if_file: String,
    /// A manifest has this text in it.
    pub if_text: String,
}

/// Names with spaces between them. Each may have one `*`.
#[derive(Default, Deserialize)]
pub struct Names(String);

impl Names {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.split_whitespace()
    }

    pub fn has(&self, name: &[u8]) -> bool {
        self.iter().any(|pattern| fits(pattern, name))
    }
}

/// Matches a name against a pattern that may have one `*`.
pub fn fits(pattern: &str, name: &[u8]) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.starts_with(start.as_bytes()) && name.ends_with(end.as_bytes()),
        None => name == pattern.as_bytes(),
    }
}

static TABLE: LazyLock<IndexMap<String, Tool>> = LazyLock::new(|| {
    toml::from_str(include_str!("table.toml")).expect("every test reads the table of tools")
});

pub fn named(name: &str) -> Option<&'static Tool> {
    TABLE.get(name)
}

pub fn all() -> impl Iterator<Item = &'static Tool> + Clone {
    TABLE.values()
}

/// Tells whether an installer goes by the time of a file of this name. It is asked of every file.
pub fn is_build_stamp(name: &[u8]) -> bool {
    static NAMES: LazyLock<Vec<&str>> =
        LazyLock::new(|| all().flat_map(|tool| tool.build_stamps.iter()).collect());
    NAMES.iter().any(|stamp| stamp.as_bytes() == name)
}

/// Finds the tool whose lock file this is.
pub fn locking(path: &RepoPath) -> Option<&'static Tool> {
    all().find(|tool| tool.lock.has(path.file_name()))
}

/// Tells whether a path has a word in it that shows it to be about migrations of a database.
pub fn is_of_migrations(path: &RepoPath) -> bool {
    let path = path.to_string().to_lowercase();
    let words = ["migrat", "drizzle", "alembic", "flyway"];
    words.iter().any(|word| path.contains(word))
}

/// Tells whether a change to a file may outdate what `setup` has installed or put in a database.
pub fn calls_for_setup(path: &RepoPath) -> bool {
    let endings = [".sql", ".prisma", "schema.rb"];
    is_project_file(path)
        || path
            .folders()
            .last()
            .is_some_and(|folder| is_of_migrations(&folder))
        || endings
            .iter()
            .any(|ending| path.as_bytes().ends_with(ending.as_bytes()))
}

/// Tells whether a file may say what a Python project depends on.
pub fn may_list_python_packages(path: &RepoPath) -> bool {
    let name = path.file_name();
    let is_another_languages = |tool: &Tool| {
        !["", "python"].contains(&tool.language.as_str())
            && (tool.manifests.has(name) || tool.lock.has(name))
    };
    is_project_file(path) && !all().any(is_another_languages)
}

/// Tells whether a file is a manifest or a lock file, which says what a project depends on.
pub fn is_project_file(path: &RepoPath) -> bool {
    // This is asked of every tracked file.
    static NAMES: LazyLock<(HashSet<&str>, HashSet<&str>)> = LazyLock::new(|| {
        let names = all().flat_map(|tool| tool.manifests.iter().chain(tool.lock.iter()));
        names.partition(|name| name.contains('*'))
    });
    let (patterns, plain) = &*NAMES;
    let name = path.file_name();
    let folder = path.as_path().parent();
    str::from_utf8(name).is_ok_and(|name| plain.contains(name))
        || patterns.iter().any(|pattern| fits(pattern, name))
        || name.ends_with(b".txt") && folder.is_some_and(|folder| folder.ends_with("requirements"))
}
