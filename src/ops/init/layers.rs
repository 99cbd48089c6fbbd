//! Dividing a repository among teammates. Every pattern is a folder or lies within one, so none can cross another.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::Project;
use crate::names::Name;
use crate::ownership::{Case, Existing, Pattern};
use crate::paths::RepoPath;

/// Besides the one for tests. More would be a crowd to lead.
const MOST: usize = 5;
const TEST_FOLDERS: [&str; 7] = [
    "tests",
    "Tests",
    "test",
    "e2e",
    "spec",
    "__tests__",
    "integration-tests",
];
/// Top-level folders that are seldom anyone's layer.
const ASIDES: [&str; 12] = [
    "vendor",
    "third_party",
    "node_modules",
    "img",
    "images",
    "assets",
    "LICENSES",
    "scripts",
    "hooks",
    "examples",
    "patches",
    "testdata",
];
const MANIFESTS: [&str; 4] = ["Cargo.toml", "package.json", "pyproject.toml", "go.mod"];

pub struct Layer {
    pub name: Name,
    pub owns: Vec<String>,
    pub after: Vec<Name>,
}

fn last_segment(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn find(project: &Project) -> Vec<Layer> {
    let groups = by_code_owners(project).unwrap_or_else(|| by_folders(project));
    let mut layers: Vec<Layer> = Vec::new();
    let mut add = |name: &str, owns: Vec<String>| {
        let is_taken = |name: &Name| {
            name.as_str().eq_ignore_ascii_case("tests")
                || layers.iter().any(|layer| layer.name.clashes_with(name))
        };
        let numbered = (2..).map(|number| Name::nearest(&format!("{number}-{name}")));
        let name = [Name::nearest(name)]
            .into_iter()
            .chain(numbered)
            .find(|name| !is_taken(name));
        layers.extend(name.map(|name| Layer {
            name,
            owns,
            after: Vec::new(),
        }));
    };
    if groups.is_empty() {
        add("code", vec!["**".into()]);
    } else if project
        .files
        .iter()
        .any(|file| !file.contains('/') && file.ends_with(".go"))
    {
        add("core", vec!["*.go".into()]);
    }
    for (name, folders) in &groups {
        add(
            name,
            folders.iter().map(|folder| format!("{folder}/")).collect(),
        );
    }
    let after = layers.iter().map(|layer| layer.name.clone()).collect();
    let folders: Vec<String> = groups
        .iter()
        .flat_map(|(_, folders)| folders)
        .map(|folder| format!("{folder}/"))
        .collect();
    layers.push(Layer {
        name: Name::nearest("tests"),
        owns: test_folders(project, &folders),
        after,
    });
    layers
}

/// Those at the top of the repository and of its layers; else those deeper in; else a new one.
fn test_folders(project: &Project, layers: &[String]) -> Vec<String> {
    let mut found = BTreeSet::new();
    for parent in layers.iter().map(String::as_str).chain([""]) {
        let folders = TEST_FOLDERS.map(|name| format!("{parent}{name}"));
        found.extend(
            folders
                .into_iter()
                .filter(|folder| project.count_in(folder) > 0)
                .map(|folder| folder + "/"),
        );
    }
    if found.is_empty() {
        let is_innermost = |layer: &&String| {
            layers
                .iter()
                .all(|other| other == *layer || !other.starts_with(*layer))
        };
        for layer in layers.iter().filter(is_innermost) {
            let inside = project
                .files
                .iter()
                .filter_map(|file| file.strip_prefix(layer)?.rsplit_once('/'));
            let names = inside.filter_map(|(folder, _)| {
                folder.split('/').find(|name| TEST_FOLDERS.contains(name))
            });
            found.extend(names.map(|name| format!("{layer}**/{name}/")));
        }
    }
    if found.is_empty() {
        vec!["tests/".into()]
    } else {
        found.into_iter().collect()
    }
}

fn is_layer(folder: &str) -> bool {
    !folder.starts_with(['.', ' ']) && !TEST_FOLDERS.contains(&last_segment(folder))
}

/// The folders that CODEOWNERS assigns, grouped by their first owner, if that makes a team and
/// covers most of the repository.
fn by_code_owners(project: &Project) -> Option<Vec<(String, Vec<String>)>> {
    let file = [
        ".github/CODEOWNERS",
        "CODEOWNERS",
        "docs/CODEOWNERS",
        ".gitlab/CODEOWNERS",
    ]
    .into_iter()
    .find(|file| project.has(file))?;
    let rules = project.read(file);
    let mut owner_of: IndexMap<&str, &str> = IndexMap::new();
    for mut words in rules
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'))
        .map(str::split_whitespace)
    {
        let Some((pattern, owner)) = words.next().zip(words.next()) else {
            continue;
        };
        let folder = pattern.trim_end_matches('*').trim_matches('/');
        if is_layer(folder) && project.count_in(folder) > 0 {
            owner_of.insert(folder, owner);
        }
    }
    let mut groups: IndexMap<&str, Vec<String>> = IndexMap::new();
    owner_of
        .into_iter()
        .for_each(|(folder, owner)| groups.entry(owner).or_default().push(folder.to_owned()));
    // `@org/team` names a part of the code. A person's handle does not, so the folder does.
    let named = groups.into_iter().map(|(owner, folders)| {
        (
            owner
                .split_once('/')
                .map_or(last_segment(&folders[0]), |(_, team)| team)
                .to_owned(),
            folders,
        )
    });
    let groups: Vec<(String, Vec<String>)> = named.collect();
    let covered: usize = groups
        .iter()
        .flat_map(|(_, folders)| folders)
        .map(|folder| project.count_in(folder))
        .sum();
    ((2..=MOST + 2).contains(&groups.len()) && 2 * covered > project.files.len()).then_some(groups)
}

/// The largest workspace members and top-level folders. Where members are left over, the folder
/// that holds them is a layer too.
fn by_folders<'a>(project: &'a Project) -> Vec<(String, Vec<String>)> {
    let members = workspace_members(project);
    let tops: BTreeSet<&str> = project
        .files
        .iter()
        .filter_map(|file| Some(file.split_once('/')?.0))
        .filter(|top| !ASIDES.contains(top))
        .collect();
    let divide = |top: &'a str| -> Vec<&str> {
        let inside: Vec<&str> = members
            .iter()
            .map(String::as_str)
            .filter(|member| member.starts_with(&format!("{top}/")))
            .collect();
        let covered: usize = inside.iter().map(|member| project.count_in(member)).sum();
        // A few members that make up the folder are layers; a crowd of them, or a stray tool, is not.
        if inside.len() <= 2 * MOST && 2 * covered > project.count_in(top) {
            inside
        } else {
            vec![top]
        }
    };
    let mut chosen: Vec<&str> = tops
        .into_iter()
        .flat_map(divide)
        .filter(|folder| is_layer(folder))
        .collect();
    chosen.sort_by_cached_key(|folder| std::cmp::Reverse(project.count_in(folder)));
    let left_over = chosen.split_off(chosen.len().min(MOST));
    chosen.extend(
        left_over
            .iter()
            .filter_map(|member| Some(member.split_once('/')?.0))
            .find(|top| is_layer(top)),
    );
    chosen.sort_unstable();
    chosen.dedup();
    chosen
        .into_iter()
        .map(|folder| (last_segment(folder).to_owned(), vec![folder.to_owned()]))
        .collect()
}

/// The member folders of Cargo, npm, pnpm, uv and Go workspaces.
fn workspace_members(project: &Project) -> BTreeSet<String> {
    let strings = |list: Option<&serde_json::Value>| -> Vec<String> {
        list.and_then(|list| serde_json::from_value(list.clone()).ok())
            .unwrap_or_default()
    };
    let from_toml = |file: &str, key: &str| {
        strings(
            toml::from_str::<serde_json::Value>(&project.read(file))
                .unwrap_or_default()
                .pointer(key),
        )
    };
    let package: serde_json::Value =
        serde_json::from_str(&project.read("package.json")).unwrap_or_default();
    let (pnpm, go_work) = (project.read("pnpm-workspace.yaml"), project.read("go.work"));
    let listed = pnpm
        .lines()
        .skip_while(|line| !line.starts_with("packages:"))
        .skip(1)
        .take_while(|line| !line.starts_with(char::is_alphabetic));
    let words = listed
        .chain(go_work.lines())
        .flat_map(str::split_whitespace)
        .map(|word| word.trim_matches(['"', '\'']).to_owned());
    let globs = [
        from_toml("Cargo.toml", "/workspace/members"),
        from_toml("pyproject.toml", "/tool/uv/workspace/members"),
        strings(package.get("workspaces")),
        strings(package.pointer("/workspaces/packages")),
        words.collect(),
    ];
    let patterns = globs
        .iter()
        .flatten()
        .filter_map(|glob| Pattern::parse(glob.trim_end_matches('/'), &|_| Existing::File).ok());
    let patterns: Vec<Pattern> = patterns
        .filter(|pattern| !pattern.excludes() && pattern.text != ".")
        .collect();
    let with_manifest = project
        .files
        .iter()
        .filter_map(|file| file.rsplit_once('/'))
        .filter(|(_, name)| MANIFESTS.contains(name));
    let is_member = |folder: &&str| {
        patterns
            .iter()
            .any(|pattern| pattern.matches(&RepoPath::new(*folder), Case::Sensitive))
    };
    with_manifest
        .map(|(folder, _)| folder)
        .filter(is_member)
        .map(str::to_owned)
        .collect()
}
