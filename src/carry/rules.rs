//! Which names mean local settings, and which mean dependencies.

use std::path::Path;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::error::{Error, Result};
use crate::paths::RepoPath;
use crate::{limits, text};

/// Carried even when they are merely untracked. The last three are what `install` writes.
pub const LOCAL_BY_CONVENTION: &str =
    ".env *.local *.local.* .codex/hooks.json .cursor/hooks.json .gemini/settings.json";

/// Carried when git ignores them.
pub const SETTINGS: &str = "
    CLAUDE.md AGENTS.md AGENTS.override.md GEMINI.md .mcp.json opencode.json .aider.conf.yml
    .claude .agents .codex .gemini .cursor .windsurf .continue .roo .kiro .opencode
    .cursorrules .cursorignore .windsurfrules .clinerules **/.github/copilot-instructions.md
    .env.* .envrc .dev.vars .flaskenv .npmrc local.properties lefthook-local.*
    docker-compose.override.y*ml compose.override.y*ml
    .vscode .zed .helix .editorconfig .dir-locals.el .nvim.lua
    .tool-versions .mise.toml mise.toml .nvmrc .node-version .python-version .ruby-version
    .java-version .go-version .sdkmanrc rust-toolchain rust-toolchain.toml
    **/.husky/_";

/// Where agent hosts keep worktrees of their own.
pub const NEVER: &str = "**/.claude/worktrees **/.cursor/worktrees **/.gemini/worktrees";

/// A link with one of these names stands for a dependency or build folder.
pub const BUILD_FOLDERS: &str =
    "node_modules .venv venv vendor target build dist out obj _build deps Pods
    .next .nuxt .gradle .tox .direnv bazel-* result result-*";

/// A folder that tools fill and can fill again. It holds paths into its own checkout.
pub fn is_cache(folder: &Path) -> bool {
    folder.ends_with("node_modules")
        || folder.ends_with("__pycache__")
        || folder.join("pyvenv.cfg").is_file()
        || folder.join("CACHEDIR.TAG").is_file()
}

/// Patterns in gitignore syntax.
pub struct Matcher {
    rules: Gitignore,
    lines: Vec<String>,
}

impl Matcher {
    /// An error names the line by its number, and `source` as where it is from.
    pub fn new<'a>(source: &str, lines: impl IntoIterator<Item = &'a str>) -> Result<Matcher> {
        let refuse = |cause: String| Error::usage(text::printable(cause.as_bytes())).within(source);
        let (mut builder, mut kept) = (GitignoreBuilder::new("."), Vec::new());
        for (number, line) in (1..).zip(lines).map(|(number, line)| (number, line.trim())) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            } else if kept.len() == limits::PATTERNS || line.len() > limits::PATTERN_BYTES {
                let (count, bytes) = (limits::PATTERNS, limits::PATTERN_BYTES);
                return Err(refuse(format!(
                    "line {number}: past the limit of {count} patterns of {bytes} bytes each"
                )));
            }
            // Git matches nothing with `./` in front, which is never what was meant.
            let line = line
                .strip_prefix('.')
                .filter(|rest| rest.starts_with('/'))
                .unwrap_or(line)
                .replace("!./", "!/");
            builder
                .add_line(None, &line)
                .map_err(|cause| refuse(format!("line {number}: {cause}")))?;
            kept.push(line);
        }
        Ok(Matcher {
            rules: builder.build().map_err(|cause| refuse(cause.to_string()))?,
            lines: kept,
        })
    }

    pub fn of_key(key: &str, patterns: &[String]) -> Result<Matcher> {
        Matcher::new(
            &format!("[carry] {key}"),
            patterns.iter().map(String::as_str),
        )
    }

    pub(super) fn built_in(words: &str) -> Result<Matcher> {
        Matcher::new("the defaults", words.split_whitespace())
    }

    /// `Some(false)` where a `!` line has the last word. A folder's rule covers what it holds.
    pub(super) fn verdict(&self, path: &RepoPath, is_folder: bool) -> Option<bool> {
        match self
            .rules
            .matched_path_or_any_parents(path.as_path(), is_folder)
        {
            Match::None => None,
            matched => Some(matched.is_ignore()),
        }
    }

    pub fn covers(&self, path: &RepoPath, is_folder: bool) -> bool {
        self.verdict(path, is_folder) == Some(true)
    }

    pub(super) fn matches_itself(&self, path: &RepoPath) -> bool {
        self.rules.matched(path.as_path(), true).is_ignore()
    }

    /// Whether a pattern spells out this folder's name.
    pub(super) fn mentions(&self, folder: &RepoPath) -> bool {
        self.wanted().any(|line| {
            line.split('/')
                .any(|segment| segment.as_bytes() == folder.file_name())
        })
    }

    /// False only where no pattern can match below the folder, so that it need not be walked.
    pub(super) fn may_reach_into(&self, folder: &RepoPath) -> bool {
        self.wanted().any(|line| {
            let is_anchored = line.trim_end_matches('/').contains('/');
            let fixed = line
                .trim_start_matches('/')
                .split(['*', '?', '[', '{', '\\'])
                .next()
                .unwrap_or_default();
            !is_anchored
                || fixed
                    .bytes()
                    .zip(folder.as_bytes().iter().chain(b"/"))
                    .all(|(a, b)| a == *b)
        })
    }

    fn wanted(&self) -> impl Iterator<Item = &String> {
        self.lines.iter().filter(|line| !line.starts_with('!'))
    }
}
