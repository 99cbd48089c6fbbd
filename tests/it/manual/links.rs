//! The links among the pages of the manual.

use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::PROJECT;

fn pages() -> Vec<PathBuf> {
    ["docs", "docs/contributing"]
        .into_iter()
        .flat_map(|folder| std::fs::read_dir(Path::new(PROJECT).join(folder)).unwrap())
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .collect()
}

/// Lists the anchors that GitHub gives to a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap();
    let headings = text.lines().filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let mut words = heading.trim_start_matches(['#', ' ']).to_lowercase();
        words.retain(|letter| letter.is_alphanumeric() || " -_".contains(letter));
        words.replace(' ', "-")
    };
    headings.map(anchor).collect()
}

fn leads_somewhere(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let destination = match file {
        "" => page.to_owned(),
        _ => page.with_file_name(file),
    };
    destination.exists() && (anchor.is_empty() || anchors(&destination).contains(&anchor.into()))
}

#[test]
fn each_link_leads_to_a_file_and_a_heading_that_exist() {
    let relative_link = Regex::new(r"\]\(([^):\s]+)\)").unwrap();
    let at_the_top = ["README.md", "CHANGELOG.md"].map(|name| Path::new(PROJECT).join(name));

    let mut broken = Vec::new();
    for page in pages().iter().chain(&at_the_top) {
        let text = std::fs::read_to_string(page).unwrap();
        for link in relative_link.captures_iter(&text) {
            if !leads_somewhere(page, &link[1]) {
                broken.push(format!("{}: {}", page.display(), &link[1]));
            }
        }
    }

    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = std::fs::read_to_string(Path::new(PROJECT).join("README.md")).unwrap();

    for page in pages() {
        let name = page.strip_prefix(PROJECT).unwrap().to_str().unwrap();
        assert!(readme.contains(&format!("({name})")), "{name}");
    }
}
