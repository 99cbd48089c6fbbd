//! Recognises caches: the folders that a tool fills, and can fill again.
//!
//! Cleanup deletes an ignored cache without a rescue, so a name alone is not enough. A `build/`
//! folder may hold anything, but one beside a `build.gradle` is Gradle's.

use std::path::Path;

use crate::system::disk;

/// The names of build folders, with the manifests of which one must lie beside such a folder.
const BESIDE_A_MANIFEST: [(&str, &str); 14] = [
    (
        ".next .nuxt .output .turbo .svelte-kit .astro .angular .parcel-cache .docusaurus .expo
         .vite .nyc_output storybook-static dist",
        "package.json",
    ),
    (
        ".gradle .kotlin .cxx build",
        "build.gradle build.gradle.kts settings.gradle settings.gradle.kts",
    ),
    ("target", "Cargo.toml pom.xml build.sbt project.clj"),
    ("Pods", "Podfile"),
    (".build", "Package.swift"),
    ("_build", "mix.exs rebar.config dune-project"),
    ("deps", "mix.exs"),
    (".dart_tool build", "pubspec.yaml"),
    (".tox .nox", "tox.ini noxfile.py pyproject.toml setup.cfg"),
    ("bin obj", "*.csproj *.fsproj *.vbproj"),
    (".terraform", ".terraform.lock.hcl"),
    (".zig-cache zig-out", "build.zig"),
    ("dist-newstyle", "*.cabal cabal.project"),
    (".stack-work", "stack.yaml"),
];

/// The names of build folders, with a file that only their tool writes into them.
const WITH_A_MARKER: [(&str, &str); 8] = [
    (".next", "BUILD_ID"),
    ("Pods", "Manifest.lock"),
    ("vendor", "composer/installed.json"),
    ("build cmake-build-*", "CMakeCache.txt"),
    ("build builddir", "meson-private/coredata.dat"),
    ("*.egg-info", "PKG-INFO"),
    ("coverage", "lcov.info"),
    ("htmlcov", "status.json"),
];

/// Tells whether a folder that git ignores holds dependencies or build output.
pub fn is_cache(folder: &Path) -> bool {
    if is_marked_cache(folder) {
        return true;
    }
    let has_marker = WITH_A_MARKER
        .iter()
        .any(|(names, marker)| is_named(folder, names) && folder.join(marker).is_file());
    has_marker
        || BESIDE_A_MANIFEST
            .iter()
            .any(|(names, manifests)| is_named(folder, names) && lies_beside(folder, manifests))
}

/// Tells whether a folder is a cache whatever git thinks of it. Nobody keeps sources in these.
pub(super) fn is_marked_cache(folder: &Path) -> bool {
    is_named(folder, "node_modules __pycache__")
        || folder.join("pyvenv.cfg").is_file()
        || folder.join("CACHEDIR.TAG").is_file()
}

/// `names` has spaces between its names, and each may have one `*`.
fn is_named(path: &Path, names: &str) -> bool {
    let Some(actual) = path.file_name().and_then(|name| name.to_str()) else {
        return false;
    };
    names
        .split_whitespace()
        .any(|name| match name.split_once('*') {
            Some((start, end)) => actual.starts_with(start) && actual.ends_with(end),
            None => actual == name,
        })
}

fn lies_beside(folder: &Path, manifests: &str) -> bool {
    let Some(Ok(neighbours)) = folder.parent().map(disk::children) else {
        return false;
    };
    neighbours.iter().any(|file| is_named(file, manifests))
}
