//! What the name of a file says about it. The lists are in gitignore syntax.

use crate::paths::RepoPath;
use crate::tools;

/// These are carried even when they are merely untracked. `install` writes the last three.
pub const LOCAL_BY_CONVENTION: &str =
    ".env *.local *.local.* .codex/hooks.json .cursor/hooks.json .gemini/settings.json";

/// Lists what is carried when git ignores it. A lock file gives the worktree the lead's versions.
pub fn settings() -> Vec<&'static str> {
    let lists = tools::all().map(|tool| tool.settings.iter().chain(tool.lock.iter()));
    lists.flatten().collect()
}

/// Lists what belongs to a session that runs in the lead checkout, and is never carried.
pub fn running_state() -> Vec<&'static str> {
    let lists = tools::all().map(|tool| tool.running_state.iter());
    lists.flatten().collect()
}

/// These are the usual names of dependency and build folders.
pub const BUILD_FOLDERS: &str = "node_modules .venv venv vendor target build dist out obj _build
    deps Pods .next .nuxt .gradle .tox .direnv bazel-* result result-*";

/// Compilers and test runs write these, so nobody misses them in a worktree.
pub const OUTPUT_FILES: &str =
    "*.o *.obj *.a *.so *.so.* *.dylib *.d *.ko *.cmd *.class *.pyc *.pyo
    *.tsbuildinfo *.log *.pid *.swp *.orig *~ .coverage .eslintcache";

/// Tells whether a file is one that only a compiler writes, and so is no setting whatever its name.
pub fn is_compiled(path: &RepoPath) -> bool {
    const ENDINGS: [&str; 7] = [".o", ".obj", ".so", ".ko", ".class", ".pyc", ".pyo"];
    let path = path.as_bytes();
    ENDINGS
        .iter()
        .any(|ending| path.ends_with(ending.as_bytes()))
}

/// Tells whether a file is written to be read, by people or by agents.
pub fn is_prose(path: &RepoPath) -> bool {
    const ENDINGS: &str = ".md .mdc .mdx .rst .cursorrules .windsurfrules .clinerules";
    let mut endings = ENDINGS.split_whitespace();
    endings.any(|ending| path.as_bytes().ends_with(ending.as_bytes()))
}

/// Tells whether a file only chooses tools, as `.envrc` does with `use flake`. It is no key.
pub fn chooses_tools(path: &RepoPath) -> bool {
    let endings = [".envrc", ".nvmrc", "-version", "-versions"];
    endings
        .iter()
        .any(|ending| path.as_bytes().ends_with(ending.as_bytes()))
}

/// Tells whether a path has a word such as `production` in it, as `.env.production.local` has.
pub fn is_for_production(path: &RepoPath) -> bool {
    let mut words = path.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
    let is_production = |word: &[u8]| {
        word.eq_ignore_ascii_case(b"production") || word.eq_ignore_ascii_case(b"prod")
    };
    !is_prose(path) && words.any(is_production)
}

/// Tells whether a file is an agent host's own, or is written for an agent to read.
pub fn is_for_agents(path: &RepoPath) -> bool {
    let hosts = tools::named("agent-hosts");
    let mut names = path.as_bytes().split(|byte| *byte == b'/');
    is_prose(path) || names.any(|name| hosts.is_some_and(|hosts| hosts.settings.has(name)))
}
