//! Names that differ only in letter case or Unicode form.
//!
//! `core.ignorecase` makes teamtree compare names as on a Mac, so most of these tests mean the same
//! on every disk. Those at the end prove more where the disk itself ignores case.

use serde_json::json;

use crate::support::Sandbox;

const COMPOSED: &str = "caf\u{e9}";
const DECOMPOSED: &str = "cafe\u{301}";

fn as_on_a_mac() -> Sandbox {
    Sandbox::new().after("git config core.ignorecase true")
}

fn with_shared_docs() -> Sandbox {
    as_on_a_mac()
        .team_file("shared = ['docs', 'Docs/']")
        .after("save; teamtree up w=a/ x=b/")
}

/// Commits files to the lead's branch without writing them, as a colleague on Linux would.
fn with_committed(repo: Sandbox, paths: &str) -> Sandbox {
    repo.after(&format!(
        "for path in {paths}; do
            blob=$(echo $path | git hash-object -w --stdin)
            git -c core.ignorecase=false update-index --add --cacheinfo 100644,$blob,$path
        done
        git commit -qm twins; git reset -q --hard"
    ))
}

fn ignores_case(repo: &Sandbox) -> bool {
    repo.lead().join(".GIT").exists()
}

#[test]
fn one_folder_in_two_spellings_cannot_have_two_owners() {
    for (first, second) in [(COMPOSED, DECOMPOSED), ("CAF\u{c9}", COMPOSED), ("a", "A")] {
        let repo = as_on_a_mac().after(&format!("teamtree up w={first}/"));

        let ran = repo.fails(&format!("teamtree up x={second}/"), 3);

        ran.says("overlap");
    }
}

#[test]
fn a_case_sensitive_mac_tells_cases_apart_but_not_forms() {
    let repo = Sandbox::new().after("git config core.precomposeunicode true");
    repo.sh(&format!("teamtree up w={COMPOSED}/,a/"));

    repo.fails(&format!("teamtree up x={DECOMPOSED}/"), 3);

    let code = if ignores_case(&repo) { 3 } else { 0 };
    repo.fails("teamtree up y=A/", code);
}

#[test]
fn the_commit_guard_knows_a_folder_in_any_spelling() {
    let repo = as_on_a_mac().after(&format!("teamtree up w={COMPOSED}/ x"));

    repo.sh(&format!("work w {DECOMPOSED}/mine 1"));

    let ran = repo.fails("work x CAF\u{c9}/theirs 1", 1);
    ran.says("w owns it");
}

#[test]
fn twins_from_two_teammates_stop_the_merge_until_one_is_renamed() {
    let accented = [COMPOSED, DECOMPOSED].map(|name| format!("docs/{name}"));
    for (first, second) in [
        ("docs/Notes.md", "docs/notes.md"),
        (&accented[0], &accented[1]),
        ("docs/plan", "docs/Plan/a"),
        ("docs/Api/a", "docs/api/b"),
    ] {
        let repo = with_shared_docs().after(&format!("work w {first} 1; work x {second} 2"));
        // A Mac's git composes the names as it adds them, and then finds a plain conflict.
        if cfg!(target_os = "macos") && !first.is_ascii() {
            continue;
        }
        let before = repo.sh("git rev-parse main");

        let refused = repo.fails("teamtree merge", 4).says("cannot tell");

        assert_eq!(repo.sh("git rev-parse main"), before);
        repo.sh(&refused.hint("another name").replace("NEW-NAME", "docs/new"));
        repo.sh("git -C $T/x commit -qm rename; teamtree cleanup");
        assert_eq!(repo.sh("git ls-files docs | wc -l | xargs"), "2");
    }
}

#[test]
fn a_twin_of_a_name_on_the_target_stops_both_merge_and_sync() {
    let repo = with_shared_docs().after("land docs/Notes.md 1; work x docs/notes.md 2");

    let ran = repo.fails("teamtree merge x", 4);
    repo.fails("teamtree sync x", 4);

    insta::assert_snapshot!(ran.stderr.replace(repo.top.to_str().unwrap(), "/src"), @r"
    error: x adds names that this disk cannot tell from others: docs/notes.md beside docs/Notes.md
    hint: Give each another name, and commit that. For the first: git -C /src/repo.teamtree/x mv -- docs/notes.md NEW-NAME
    ");
    assert_eq!(repo.sh("cat $T/x/docs/notes.md"), "2");
}

#[test]
fn a_rename_that_changes_only_the_case_lands() {
    let repo = as_on_a_mac().after("teamtree up w=a/; cd $T/w; git mv a/f a/F; save");

    repo.sh("teamtree cleanup");

    assert_eq!(repo.sh("ls a; git status --porcelain"), "F");
}

#[test]
fn undo_does_not_write_over_an_ignored_file_in_another_case() {
    let repo = as_on_a_mac().after(
        "land a/notes.md 1; teamtree up w=a/; (cd $T/w; git rm -q a/notes.md; save)
        teamtree cleanup; put .git/info/exclude a/NOTES.md; put a/NOTES.md only-copy",
    );

    repo.fails("teamtree undo", 4).says("a/NOTES.md");

    assert_eq!(repo.sh("cat a/NOTES.md"), "only-copy");
}

#[test]
fn a_branch_in_another_case_is_refused_whether_packed_or_not() {
    for packing in ["true", "git pack-refs --all"] {
        let repo = as_on_a_mac().after("git branch fix/one; teamtree up w=a/; work w a/f 1");
        repo.sh(packing);
        let before = repo.fingerprint();

        for (command, stored) in [
            ("merge --into Main", "main"),
            ("up x --into Main", "main"),
            ("up x --base MAIN", "main"),
            ("up x --branch Fix/two", "fix/two"),
        ] {
            let ran = repo.fails(&format!("teamtree {command}"), 2);
            ran.says(&format!("Write it as {stored},"));
        }

        assert_eq!(repo.fingerprint(), before);
    }
}

#[test]
fn a_repository_that_has_twins_already_still_works() {
    for twins in ["README readme", "a/N a/n", "Lib lib/x", "a/D/x a/d/y"] {
        let repo = with_committed(as_on_a_mac(), twins).after("teamtree up w=a/ idle=b/");
        repo.sh("cd $T/w; put a/new 1; git add a/new; git commit -qm new");

        repo.sh("teamtree cleanup");

        assert_eq!(repo.sh("git diff --name-only main@{1} main"), "a/new");
        repo.assert_no_trace();
    }
}

#[test]
fn an_edit_to_a_file_that_has_a_twin_still_counts_as_work() {
    let repo = with_committed(as_on_a_mac(), "a/N a/n");
    repo.sh("teamtree up w=a/; put $T/w/a/n edited");

    repo.fails("teamtree cleanup", 5);

    assert_eq!(repo.sh("cat $T/w/a/n"), "edited");
}

#[test]
fn the_edit_guard_sees_a_worktree_through_another_spelling() {
    let repo = Sandbox::new().after("teamtree up w=a/ x=b/");
    let file = repo.top.join("REPO.teamtree/W/B/new");
    let call = json!({
        "hook_event_name": "BeforeTool",
        "cwd": repo.worktree("w"),
        "tool_name": "write_file",
        "tool_input": {"file_path": file},
    });

    let answer = repo.sh(&format!("echo '{call}' | teamtree hook gemini"));

    assert_eq!(answer.contains("x owns it"), ignores_case(&repo));
}

#[test]
fn a_checkout_that_spells_the_target_differently_gets_the_files() {
    let repo = Sandbox::with_w().after("work w a/f landed");
    if ignores_case(&repo) {
        repo.sh("git symbolic-ref HEAD refs/heads/Main");
    }

    repo.sh("teamtree merge");

    assert_eq!(repo.sh("cat a/f; git status --porcelain"), "landed");
}

#[test]
fn patterns_for_carrying_match_as_the_disk_does() {
    let repo = Sandbox::new().team_file("carry = { copy = ['Scratch/Key'], skip = ['.ENV'] }");

    repo.sh("save; put scratch/key 1; teamtree up w");

    let has = |file: &str| repo.worktree("w").join(file).exists();
    assert_eq!(has("scratch/key"), ignores_case(&repo));
    assert_eq!(has(".env"), !ignores_case(&repo));
}
