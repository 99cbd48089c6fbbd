//! Holds the modules to the layers that docs/contributing/architecture.md lists.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::support::PROJECT;

/// Reads the table of layers. Each module comes with the number of its row.
fn layers() -> BTreeMap<String, usize> {
    let page =
        std::fs::read_to_string(Path::new(PROJECT).join("docs/contributing/architecture.md"))
            .unwrap();
    let section = page
        .split("## Layers")
        .nth(1)
        .unwrap()
        .split("\n## ")
        .next()
        .unwrap();
    let mut layers = BTreeMap::new();
    for (number, row) in section
        .lines()
        .filter(|line| line.starts_with("| `"))
        .enumerate()
    {
        let modules = row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2);
        layers.extend(modules.map(|module| (module.to_owned(), number)));
    }
    layers
}

/// Lists the modules directly in a folder of `src`, each with the files that it has.
fn modules_in(folder: &str) -> BTreeMap<String, Vec<PathBuf>> {
    let top = Path::new(PROJECT).join("src").join(folder);
    let mut modules: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&top) {
        let file = entry.unwrap().into_path();
        if file.extension().is_some_and(|extension| extension == "rs") {
            let first = file.strip_prefix(&top).unwrap().iter().next().unwrap();
            let name = first.to_str().unwrap().trim_end_matches(".rs").to_owned();
            modules.entry(name).or_default().push(file);
        }
    }
    modules.retain(|name, _| !["lib", "main", "mod"].contains(&name.as_str()));
    modules
}

/// Lists the words that follow `prefix` in a file's code, also in a group such as `prefix{a, b}`.
fn names_after(prefix: &str, file: &Path) -> BTreeSet<String> {
    let text = std::fs::read_to_string(file).unwrap();
    let code: String = text
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect();
    let first_word = |path: &str| {
        let letters = path.trim_start().chars();
        letters
            .take_while(|letter| letter.is_alphanumeric() || *letter == '_')
            .collect()
    };
    let mut names = BTreeSet::new();
    for rest in code.split(prefix).skip(1) {
        match rest.strip_prefix('{') {
            Some(group) => {
                names.extend(group.split(';').next().unwrap().split(',').map(first_word))
            }
            None => names.extend([first_word(rest)]),
        }
    }
    names
}

#[test]
fn each_module_imports_only_from_those_below_it() {
    let (layers, modules) = (layers(), modules_in(""));
    assert!(layers.keys().eq(modules.keys()), "{layers:?}");

    let mut upwards = Vec::new();
    for (module, files) in &modules {
        for file in files {
            for name in names_after("crate::", file) {
                if layers
                    .get(&name)
                    .is_some_and(|layer| *layer < layers[module])
                {
                    upwards.push(format!("{} imports {name}", file.display()));
                }
            }
        }
    }
    assert_eq!(upwards, Vec::<String>::new());
}

#[test]
fn the_use_cases_import_each_other_in_no_circle() {
    let modules = modules_in("ops");
    let mut imports: BTreeMap<&String, BTreeSet<String>> = BTreeMap::new();
    for (module, files) in &modules {
        let names = imports.entry(module).or_default();
        for file in files {
            names.extend(names_after("ops::", file));
            if file.ends_with(format!("ops/{module}.rs"))
                || file.ends_with(format!("ops/{module}/mod.rs"))
            {
                names.extend(names_after("super::", file));
            }
        }
        names.retain(|name| name != module && modules.contains_key(name));
    }
    assert!(imports[&"cleanup".to_owned()].contains("merge"));

    // A module that imports none of those that are left is in no circle.
    loop {
        let left: BTreeSet<&String> = imports.keys().copied().collect();
        imports.retain(|_, names| names.iter().any(|name| left.contains(name)));
        if imports.len() == left.len() {
            break;
        }
    }
    assert_eq!(imports, BTreeMap::new());
}
