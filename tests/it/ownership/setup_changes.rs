//! What `setup` changed, and litter, are not a teammate's work. `sync` keeps both out of its way.

use serde_json::json;

use crate::support::Sandbox;

/// `w` owns `a/`, and its `setup` logs each run after it has run this script.
fn with_setup(script: &str) -> Sandbox {
    let setup = format!("{script}; echo ran >> $S/setups");
    Sandbox::with_team(&format!("setup = '{setup}'\n[teammates.w]\nowns = 'a/'"))
}

fn setups(repo: &Sandbox) -> usize {
    repo.sh("cat $S/setups").lines().count()
}

#[test]
fn what_setup_changed_stops_nothing_and_does_not_land() {
    let repo = with_setup("echo generated > b/f; echo new > b/new; rm teamtree.toml");
    repo.sh("put $T/w/a/f feature");
    assert_eq!(repo.status_of("w")["uncommitted"], json!(["a/f"]));

    let report = repo.run("teamtree cleanup --commit --json").exits(0).json();

    assert_eq!(repo.sh("git diff --name-only HEAD@{1}"), "a/f");
    assert_eq!(report["teammates"][0]["rescued"], json!([]));
    repo.assert_no_trace();
}

#[test]
fn a_commit_of_everything_leaves_out_litter_and_what_setup_changed() {
    for commit in ["save", "git commit -qam work"] {
        let repo = with_setup("echo generated > b/f; echo new > b/new; rm teamtree.toml");

        repo.sh(&format!(
            "cd $T/w; put .DS_Store 1; put a/f feature; {commit}"
        ));

        assert_eq!(repo.sh("git diff --name-only main teamtree/w"), "a/f");
        assert_eq!(repo.sh("cat $T/w/b/f"), "generated");
        repo.sh("teamtree cleanup");
    }
}

#[test]
fn an_edit_on_top_of_what_setup_changed_is_work() {
    let repo = with_setup("echo generated > a/f");

    repo.sh("echo mine >> $T/w/a/f");

    repo.fails("teamtree cleanup", 5).says("a/f");
}

#[test]
fn an_edit_from_before_a_second_setup_is_still_work() {
    let repo = with_setup("true").after("put $T/w/a/f draft");

    repo.sh("teamtree up w --setup 'echo generated >> a/f'");

    assert_eq!(repo.status_of("w")["uncommitted"], json!(["a/f"]));
}

#[test]
fn litter_keeps_neither_a_worktree_nor_the_folder_around_it() {
    let repo = Sandbox::with_w().after(
        "work w a/f feature; cd $T/w; put .DS_Store 1; put ../.DS_Store 1
        touch .bashrc; chmod 444 .bashrc; put .claude/settings.local.json {}",
    );

    let report = repo.run("teamtree cleanup --json").exits(0).json();

    assert_eq!(repo.sh("cat a/f"), "feature");
    assert_eq!(
        report["teammates"][0]["rescued"],
        json!([".claude/settings.local.json"])
    );
    repo.assert_no_trace();
}

#[test]
fn a_tracked_file_is_never_litter() {
    let repo = Sandbox::new().after("land a/.DS_Store 1; teamtree up w=a/");

    repo.sh("cd $T/w; put a/.DS_Store 2; : > a/f; chmod 444 a/f");

    assert_eq!(
        repo.status_of("w")["uncommitted"],
        json!(["a/.DS_Store", "a/f"])
    );
}

#[test]
fn cleanup_removes_the_link_to_a_sibling_and_not_the_sibling() {
    let repo = Sandbox::new().after("put ../kit/f kit; land go.mod 'replace x => ../kit'");

    repo.sh("teamtree up w; test -L $T/kit; teamtree cleanup");

    assert_eq!(repo.sh("cat ../kit/f"), "kit");
    repo.assert_no_trace();
}

#[test]
fn sync_runs_setup_again_only_when_a_lock_file_or_manifest_came_in() {
    let repo = with_setup("true");

    repo.sh("land b/f 2; teamtree sync");
    assert_eq!(setups(&repo), 1);
    repo.sh("land b/uv.lock 1; teamtree sync; teamtree sync");

    assert_eq!(setups(&repo), 2);
}

#[test]
fn sync_brings_in_a_file_that_setup_had_changed_and_runs_setup_on_it() {
    let repo = with_setup("echo generated >> b/f");

    for content in ["second", "third"] {
        repo.sh(&format!("land b/f {content}; teamtree sync"));

        assert_eq!(repo.sh("cat $T/w/b/f"), format!("{content}\ngenerated"));
        assert_eq!(repo.status_of("w")["uncommitted"], json!([]));
    }
}

#[test]
fn a_new_version_of_a_copy_that_setup_edits_is_edited_too() {
    let repo = with_setup("grep -q PORT .env || echo PORT=1 >> .env");

    repo.sh("put .env SECRET=2; teamtree sync");

    assert_eq!(repo.sh("cat $T/w/.env"), "SECRET=2\nPORT=1");
}

#[test]
fn an_untouched_copy_makes_way_for_a_tracked_file_and_an_edited_one_does_not() {
    let repo = Sandbox::new().after("put x.local lead; teamtree up p=a/ q=b/");
    repo.sh("put $T/q/x.local mine; put x.local tracked; git add -f x.local; git commit -qm track");

    repo.sh("teamtree sync p");
    repo.fails("teamtree sync q", 4).says("x.local");

    assert_eq!(repo.sh("cat $T/p/x.local $T/q/x.local"), "tracked\nmine");
}

#[test]
fn sync_runs_setup_for_a_lock_file_that_plain_git_has_brought_in() {
    let repo = with_setup("true");
    let before = setups(&repo);

    repo.sh("land Cargo.lock new; git -C $T/w rebase -q main; teamtree sync; teamtree sync");

    assert_eq!(setups(&repo), before + 1);
}
