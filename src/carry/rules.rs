//! What the name of a file says about it. The lists are in gitignore syntax.

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::paths::RepoPath;

/// These are carried even when they are merely untracked. `install` writes the last three.
pub const LOCAL_BY_CONVENTION: &str =
    ".env *.local *.local.* .codex/hooks.json .cursor/hooks.json .gemini/settings.json";

/// These are carried when git ignores them.
pub const SETTINGS: &[&str] = &[
    // Agent hosts
    "CLAUDE.md AGENTS.md AGENTS.override.md GEMINI.md .mcp.json opencode.json .aider.conf.yml",
    ".claude .agents .codex .gemini .cursor .windsurf .continue .roo .kiro .opencode",
    ".cursorrules .cursorignore .windsurfrules .clinerules **/.github/copilot-instructions.md",
    // Variables, containers and hooks
    ".env.* *.env .envrc .dev.vars .flaskenv .secrets.toml **/.streamlit/secrets.toml",
    "docker-compose.override.y*ml compose.override.y*ml lefthook-local.* **/.husky/_",
    // Editors
    ".vscode .zed .helix .editorconfig .dir-locals.el .nvim.lua .clangd",
    // Version managers
    ".tool-versions .mise.toml mise.toml .nvmrc .node-version .python-version .ruby-version",
    ".ruby-gemset .java-version .go-version .sdkmanrc rust-toolchain rust-toolchain.toml",
    // Package managers. An ignored lock file gives the worktree the versions that the lead has.
    ".npmrc .yarnrc .yarnrc.yml bunfig.toml uv.toml poetry.toml **/.cargo/config.toml",
    "Cargo.lock package-lock.json pnpm-lock.yaml yarn.lock bun.lock uv.lock poetry.lock",
    "Gemfile.lock composer.lock pubspec.lock Package.resolved",
    // Rails
    "**/config/master.key **/config/credentials/*.key **/config/database.yml **/.bundle/config",
    "**/config/secrets.yml **/config/application.yml **/config/storage.yml .rspec",
    // Django and Flask
    "local_settings.py settings_local.py **/settings/local.py **/instance/config.py",
    // Laravel, Symfony and WordPress
    "auth.json phpunit.xml **/storage/oauth-*.key **/config/parameters.yml wp-config.php",
    // Android, Gradle and Spring
    "local.properties gradle.properties secrets.properties google-services.json debug.keystore",
    "application-local.* application-dev.*",
    // iOS and Flutter
    "GoogleService-Info.plist Secrets.plist *.xcconfig !Generated.xcconfig firebase_options.dart",
    // .NET
    "appsettings.json appsettings.*.json local.settings.json launchSettings.json *.csproj.user",
    "[Nn]u[Gg]et.[Cc]onfig",
    // Go, Elixir and CMake
    "go.work go.work.sum *.secret.exs CMakeUserPresets.json",
    // Terraform. Its state is never a setting.
    "*.tfvars *.tfvars.json override.tf *_override.tf .terraformrc .terraform.lock.hcl",
];

/// Agent hosts keep worktrees of their own here.
pub const NEVER: &str = "**/.claude/worktrees **/.cursor/worktrees **/.gemini/worktrees";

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
    ENDINGS.iter().any(|it| path.ends_with(it.as_bytes()))
}

/// Tells whether a path has a word such as `production` in it, as `.env.production.local` has.
pub fn is_for_production(path: &RepoPath) -> bool {
    let is_prose = path.as_bytes().ends_with(b".md");
    let mut words = path.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
    let is_production = |word: &[u8]| {
        word.eq_ignore_ascii_case(b"production") || word.eq_ignore_ascii_case(b"prod")
    };
    !is_prose && words.any(is_production)
}

/// Tells whether a file is a manifest or a lock file, which says what a project depends on.
pub fn is_project_file(path: &RepoPath) -> bool {
    const NAMES: &str = "Cargo.toml package.json package-lock.json npm-shrinkwrap.json bun.lockb
        pnpm-lock.yaml pnpm-workspace.yaml deno.json pyproject.toml setup.py setup.cfg Pipfile
        environment.yml go.mod go.sum go.work Gemfile composer.json mix.exs pubspec.yaml pom.xml
        build.gradle build.gradle.kts settings.gradle settings.gradle.kts libs.versions.toml
        Podfile Package.swift Package.resolved Directory.Packages.props packages.lock.json
        .terraform.lock.hcl .tool-versions mise.toml Cargo.lock yarn.lock bun.lock deno.lock uv.lock
        poetry.lock pdm.lock Pipfile.lock pixi.lock Gemfile.lock composer.lock mix.lock flake.lock
        pubspec.lock Podfile.lock";
    const ENDINGS: [&str; 4] = [".gemspec", ".csproj", ".fsproj", ".sln"];
    static SET: LazyLock<HashSet<&str>> = LazyLock::new(|| NAMES.split_whitespace().collect());

    let Ok(name) = str::from_utf8(path.file_name()) else {
        return false;
    };
    let is_requirements = name.ends_with(".txt")
        && (name.starts_with("requirements")
            || path
                .as_path()
                .parent()
                .is_some_and(|folder| folder.ends_with("requirements")));
    SET.contains(name) || is_requirements || ENDINGS.iter().any(|ending| name.ends_with(ending))
}
