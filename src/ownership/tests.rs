use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::error::Result;
use crate::names::Name;
use crate::paths::RepoPath;

fn parse(text: &str) -> Result<Pattern> {
    Pattern::parse(text, &|path| match path.as_bytes() {
        b"Makefile" => Existing::File,
        b"src" => Existing::Folder,
        b"vendor" => Existing::Submodule,
        _ => Existing::Nothing,
    })
}

fn pattern(text: &str) -> Pattern {
    parse(text).unwrap()
}

#[test]
fn patterns_match_as_documented() {
    for (text, path, expected) in [
        ("*.md", "a.md", true),
        ("*.md", "docs/a.md", false),
        ("**/*.md", "a.md", true),
        ("**/*.md", "x/y/.a.md", true),
        ("a/**/b", "a/b", true),
        ("a/**/b", "a/xb", false),
        ("a**b", "a/x/b", true),
        ("{a,b/{c,d}}/", "b/d/e", true),
        ("*.{ts, tsx}", "a.tsx", true),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", true),
        ("app/[id]/page.tsx", "app/i/page.tsx", false),
        ("{{name}}/a?", "{{name}}/a?", true),
        ("./src", "src/a", true),
        ("/src/", "src/a", true),
        ("src", "src", false),
        ("src", "srcs/a", false),
        ("Makefile", "Makefile/a", false),
        ("new", "new", true),
        ("new", "new/a", true),
        ("vendor/", "vendor", true),
        ("pkg/*/", "pkg/a/b/c", true),
        ("pkg/*", "pkg/a/b", false),
        (".", "a/b", true),
    ] {
        assert_eq!(
            pattern(text).matches(&RepoPath::new(path), Case::Sensitive),
            expected,
            "{text} on {path}"
        );
    }
    assert!(pattern("Src/*.MD").matches(&RepoPath::new("sRC/a.md"), Case::Ignored));
}

#[test]
fn bad_patterns_name_their_fault() {
    let bomb = "{a,b}".repeat(30);
    for (text, fault) in [
        ("", "empty"),
        ("!", "empty"),
        ("../x", ".."),
        ("{a,b", "never closed"),
        (r"a\b", "backslash"),
        (&bomb, "limit"),
    ] {
        assert!(parse(text).unwrap_err().message().contains(fault), "{text}");
    }
}

/// Matches a glob in a way that shares no code with the real one.
fn brute_match(glob: &str, path: &str, at_start: bool) -> bool {
    let tails = || (0..=path.len()).map(|cut| path.split_at(cut));
    if glob.starts_with("**") {
        let rest = glob.trim_start_matches('*');
        let no_folder = at_start
            && rest
                .strip_prefix('/')
                .is_some_and(|rest| brute_match(rest, path, true));
        no_folder || tails().any(|(_, tail)| brute_match(rest, tail, false))
    } else if let Some(rest) = glob.strip_prefix('*') {
        tails().any(|(head, tail)| !head.contains('/') && brute_match(rest, tail, false))
    } else if glob.is_empty() || path.is_empty() {
        glob == path
    } else {
        glob[..1] == path[..1] && brute_match(&glob[1..], &path[1..], glob.starts_with('/'))
    }
}

fn brute(text: &str, path: &str) -> bool {
    if let Some((before, after)) = text.split_once("{a,b}") {
        return ["a", "b"]
            .iter()
            .any(|choice| brute(&[before, choice, after].concat(), path));
    }
    let as_folder = || brute_match(&format!("{}/**", text.trim_end_matches('/')), path, true);
    if text.ends_with('/') {
        as_folder()
    } else {
        brute_match(text, path, true) || !text.contains('*') && as_folder()
    }
}

fn all_paths() -> Vec<String> {
    let names = ["a", "b", "x", "ab", "ba", "ax", "xb"];
    let mut paths: Vec<String> = names.map(String::from).to_vec();
    for depth in 0..3 {
        let parents: Vec<String> = paths
            .iter()
            .filter(|path| path.matches('/').count() == depth)
            .cloned()
            .collect();
        paths.extend(
            parents
                .iter()
                .flat_map(|parent| names.map(|name| format!("{parent}/{name}"))),
        );
    }
    paths
}

fn any_pattern() -> impl Strategy<Value = String> {
    let segment = prop::sample::select(vec!["a", "b", "ab", "*", "**", "a*", "*b", "{a,b}", "a**"]);
    (prop::collection::vec(segment, 1..=3), any::<bool>())
        .prop_map(|(segments, is_folder)| segments.join("/") + if is_folder { "/" } else { "" })
}

fn check_search_against_brute_force(first_text: &str, second_text: &str) {
    let first = pattern(first_text);
    let second = pattern(second_text);
    let mut search = Search::new(Case::Sensitive);
    let mut find = |all: &[&Pattern], none: &[&Pattern]| {
        let found = search.find(all, none, &[], &|_| true).unwrap();
        found.map(|path| path.to_string())
    };

    let common = find(&[&first, &second], &[]);
    let only_first = find(&[&first], &[&second]);

    if let Some(path) = &common {
        assert!(brute(first_text, path) && brute(second_text, path));
        assert!(first.outline().may_meet(second.outline(), Case::Sensitive));
    }
    if let Some(path) = &only_first {
        assert!(brute(first_text, path) && !brute(second_text, path));
    }
    for path in all_paths() {
        let is_match = first.matches(&RepoPath::new(path.as_str()), Case::Sensitive);
        assert_eq!(is_match, brute(first_text, &path), "{path}");
        if is_match && brute(second_text, &path) {
            assert!(common.is_some(), "missed overlap at {path}");
        } else if is_match {
            assert!(only_first.is_some(), "false containment at {path}");
        }
    }
}

fn check_that_the_narrowest_wins(texts: &[String]) {
    let names = ["p", "q", "r"].map(Name::nearest);
    let owning = |text: &String| Rights {
        owns: vec![pattern(text)],
        ..Rights::default()
    };
    let mut rights: Vec<Rights> = texts.iter().map(owning).collect();
    let mut team: Vec<_> = names.iter().zip(&mut rights).collect();
    if rank(&mut team, &[], Case::Sensitive).is_err() {
        return;
    }
    let members = names.iter().zip(&rights).collect();
    let policy = Policy::new(members, Vec::new(), Case::Sensitive);

    let paths = all_paths();
    let count_matches = |text: &String| paths.iter().filter(|path| brute(text, path)).count();
    let breadth: Vec<usize> = texts.iter().map(count_matches).collect();
    for path in &paths {
        let matching = (0..3).filter(|member| brute(&texts[*member], path));
        let narrowest = matching.map(|member| breadth[member]).min();
        let owner = policy.holder(&RepoPath::new(path.as_str())).owner();
        let winner = names.iter().position(|name| Some(name) == owner);
        assert_eq!(winner.map(|member| breadth[member]), narrowest, "{path}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn overlap_and_containment_agree_with_brute_force(first_text in any_pattern(), second_text in any_pattern()) {
        check_search_against_brute_force(&first_text, &second_text);
    }

    #[test]
    fn in_an_accepted_plan_the_narrowest_pattern_wins(
        texts in prop::collection::vec(any_pattern(), 3),
    ) {
        check_that_the_narrowest_wins(&texts);
    }
}
