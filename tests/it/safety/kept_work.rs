//! The ways in which a cleanup could lose work, and that it does not.

use serde_json::json;

use crate::support::Sandbox;

/// Runs a script in the folder of the only rescue.
fn in_rescue(repo: &Sandbox, script: &str) -> String {
    repo.sh(&format!("cd .git/teamtree/rescues/*; {script}"))
}

#[test]
fn edited_settings_and_ignored_notes_are_rescued_and_caches_are_not() {
    let repo = Sandbox::with_team(
        "carry.disposable = 'scratch/dist/'
        carry.copy = 'scratch/cfg'
        [teammates.w]",
    );
    repo.sh("put scratch/cfg 1; teamtree sync
        cd $T/w
        put .env EDITED
        put scratch/notes.md n
        put node_modules/.package-lock.json {}
        put scratch/dist/o 1
        put scratch/v/pyvenv.cfg 1");

    let report = repo.json("cleanup");

    let rescued = &report["teammates"][0]["rescued"];
    assert_eq!(*rescued, json!([".env", "scratch/notes.md"]));
    assert_eq!(
        in_rescue(&repo, "cat files/.env files/scratch/*"),
        "EDITED\nn"
    );
    repo.assert_prints("ls -ld .git/teamtree | cut -c1-10", "drwx------");
    repo.assert_no_trace();
}

#[test]
fn unfinished_work_keeps_its_worktree_whatever_hides_it() {
    let hidden_by_config = "git config status.showUntrackedFiles no; put a/new 1";
    let never_checked = "git config core.ignoreStat true; work w a/g 1; put a/g 2";
    let blind_monitor = r#"put $S/blind 'printf "t\0"'; chmod +x $S/blind
        git config core.fsmonitor $S/blind
        git status; git status
        put a/f 1"#;
    let rebase = "work w a/f 1; GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD~1";
    let damaged_index = "echo junk > $(git rev-parse --git-dir)/index";
    for (hidden, told) in [
        (hidden_by_config, "a/new"),
        ("git update-index --assume-unchanged a/f; put a/f 1", "a/f"),
        ("git update-index --skip-worktree a/f; put a/f 1", "a/f"),
        (never_checked, "a/g"),
        (blind_monitor, "a/f"),
        ("put a/f staged; git add a/f; put a/f a", "a/f"),
        ("git switch -q --detach; put a/f 1; save", "detached HEAD"),
        ("git switch -qc side", "is on side"),
        (rebase, "middle of a rebase"),
        (damaged_index, "cannot be inspected"),
        ("rm .git", "cannot be inspected"),
    ] {
        let repo = Sandbox::with_w().after(&format!("cd $T/w; {hidden}"));

        repo.fails("teamtree cleanup", 5).says(told);

        assert_eq!(repo.sh("cat $T/w/b/f"), "b", "{hidden}");
        assert_eq!(repo.sh("git rev-list --count main"), "1", "{hidden}");
    }
}

#[test]
fn commits_on_a_detached_head_land_by_the_hint() {
    let repo = Sandbox::with_w().after("cd $T/w; git switch -q --detach; put a/f 1; save");

    repo.sh(&repo.fails("teamtree cleanup", 5).hint("go back"));
    repo.sh("teamtree cleanup");

    repo.assert_prints("cat a/f", "1");
}

#[test]
fn commits_that_only_the_reflog_holds_are_kept() {
    let repo = Sandbox::with_w();
    let reset_away = repo.sh("cd $T/w
        work w a/f 1; git rev-parse HEAD
        git reset -q --hard HEAD~1");
    let left_detached = repo.sh("cd $T/w; git switch -q --detach
        put a/f 2; save; git rev-parse HEAD
        git switch -q teamtree/w");

    repo.sh("teamtree cleanup");
    repo.sh("git reflog expire --all --expire=now; git gc -q --prune=now");

    repo.assert_prints(&format!("git show {reset_away}:a/f"), "1");
    repo.assert_prints(&format!("git show {left_detached}:a/f"), "2");
}

#[test]
fn a_nested_repository_survives_whole_even_in_a_cache() {
    let repo = Sandbox::with_w().after(
        "work w a/package.json {}; for nested in scratch/r a/node_modules/r; do
            git init -q $T/w/$nested
            (cd $T/w/$nested; put f $nested; save)
        done",
    );

    repo.sh("teamtree cleanup; teamtree gc");

    let committed_in = |folder| in_rescue(&repo, &format!("git -C {folder} show HEAD:f"));
    assert_eq!(committed_in("files/scratch/r"), "scratch/r");
    assert_eq!(committed_in("files/a/node_modules/r"), "a/node_modules/r");
}

#[test]
fn a_nested_worktree_keeps_its_host_until_it_is_moved() {
    let repo = Sandbox::with_w();
    repo.sh("git worktree add -q $T/w/scratch/inner; put $T/w/scratch/inner/a/f draft");

    let refusal = repo.fails("teamtree cleanup --discard", 5);
    repo.sh(&refusal.hint("move it out"));
    repo.sh("teamtree cleanup");

    repo.assert_prints("git -C $S/inner status --porcelain", " M a/f");
}

#[test]
fn a_process_inside_stops_the_removal_but_not_the_merge() {
    let repo = Sandbox::with_w().after("work w a/f 1");
    let sleeper = repo.start("cd $T/w/a; touch $S/inside; exec sleep 600");
    repo.await_file("inside");

    let refusal = repo.fails("teamtree cleanup", 5);
    repo.fails("teamtree cleanup --discard", 5);

    refusal.says(&format!("(pid {})", sleeper.0.id()));
    repo.assert_prints("cat a/f $T/w/a/f", "1\n1");

    drop(sleeper);
    repo.sh("teamtree cleanup");
}

#[test]
#[cfg(target_os = "linux")]
fn a_process_that_writes_from_outside_stops_the_removal() {
    let repo = Sandbox::with_w();
    let _writer = repo.start("exec 3>> $T/w/a/f; touch $S/open; exec sleep 600");
    repo.await_file("open");

    repo.fails("teamtree cleanup", 5).says("in use");
}

/// Has a hook run the script in the worktree, once, when the rescue's ref is written. That is after
/// the last inspection, and before the folder is moved.
fn at_the_last_moment(script: &str) -> Sandbox {
    Sandbox::with_w().after(&format!(
        "hook reference-transaction '
            grep -q refs/teamtree/rescues && test $1 = committed && mkdir $S/once || exit 0
            unset GIT_DIR; cd $T/w
            {script}'"
    ))
}

#[test]
fn a_file_written_after_the_check_is_rescued() {
    let repo = at_the_last_moment("echo late > a/new; echo edit > a/f");

    repo.run("teamtree cleanup").exits(0).says("a/new");
    repo.sh("teamtree restore w");

    repo.assert_prints("cat $T/w/a/new $T/w/a/f", "late\nedit");
}

#[test]
fn a_commit_made_after_the_check_keeps_the_teammate() {
    let repo = at_the_last_moment("echo late > a/f; git commit -qnam late");

    let first = repo.fails("teamtree cleanup", 5);
    repo.sh("teamtree cleanup");

    first.says("changed during its removal");
    repo.assert_prints("cat a/f", "late");
}

#[test]
fn work_done_during_verify_or_teardown_is_kept() {
    for task in [
        "verify = 'cd $T/w; echo 2 > a/f; git commit -qam more'",
        "teardown = 'echo 2 > a/f'",
    ] {
        let repo = Sandbox::with_team(&format!("{task}\nteammates.w.owns = 'a/'"));
        repo.sh("work w a/f 1");

        repo.fails("teamtree cleanup", 5);

        repo.assert_prints("cat a/f $T/w/a/f", "1\n2");
    }
}

#[test]
fn a_failing_git_is_not_taken_for_a_clean_worktree() {
    let repo = Sandbox::with_w();
    let git = repo.sh("command -v git");
    let failing_status = format!(r#"case "$*" in *status*) exit 1;; esac; exec {git} "$@""#);
    let repo = repo.with_program("git", &failing_status);

    let refusal = repo.fails("teamtree cleanup", 5);

    refusal.says("cannot be inspected");
    assert!(repo.worktree("w").join("a/f").exists());
}

#[test]
fn a_worktree_and_branch_of_the_same_name_made_by_hand_are_never_touched() {
    let repo = Sandbox::with_w().after("git worktree add -q $S/gone; rm -r $S/gone");
    repo.fails("git worktree remove $T/w", 128).says("locked");
    repo.sh("git worktree remove -ff $T/w; git worktree add -q -B teamtree/w $T/w");

    repo.fails("teamtree cleanup", 5);
    repo.sh("teamtree cleanup --discard");

    repo.assert_prints("git -C $T/w branch --show-current", "teamtree/w");
    repo.assert_prints("cat $T/w/a/f", "a");
    repo.assert_prints("ls .git/worktrees | xargs", "gone w");
}

#[test]
fn removal_never_follows_a_link() {
    let repo = Sandbox::with_w().after(
        "put scratch/keep 1
        mkdir $T/w/node_modules; ln -s $PWD/scratch $T/w/node_modules/l
        rm -r $T/w/b; ln -s $PWD/b $T/w/b",
    );

    repo.sh("teamtree cleanup --discard; teamtree restore w");
    repo.sh("teamtree cleanup --discard; teamtree gc --older-than 0");

    repo.assert_prints("cat scratch/keep b/f", "1\nb");
}

#[test]
#[cfg(target_os = "linux")]
fn worktrees_on_another_file_system_are_rescued_too() {
    let elsewhere = tempfile::tempdir_in("/dev/shm").unwrap();
    let root = elsewhere.path().join("team");
    let repo = Sandbox::with_team(&format!("root = {root:?}\nspares = 1\n[teammates.w]"));
    repo.sh("cd $(teamtree path w); put .env EDITED; put scratch/deep/x 1; put node_modules/m 1");

    repo.sh("teamtree cleanup");

    assert!(!root.exists());

    repo.sh("teamtree restore w");

    let restored = repo.sh("cd $(teamtree path w); cat .env scratch/deep/x");
    assert_eq!(restored, "EDITED\n1");
}

#[test]
fn what_a_clean_filter_strips_is_rescued() {
    let repo = Sandbox::new().after(
        "git config filter.s.clean 'sed /OUT/d'
        put .gitattributes '*.nb filter=s'; put a/old.nb code; save
        teamtree up w=a/
        work w a/n.nb 'code\nOUT 42'",
    );

    let report = repo.json("cleanup");

    assert_eq!(report["teammates"][0]["rescued"], json!(["a/n.nb"]));
}

#[test]
fn a_file_that_differs_only_in_case_is_seen() {
    let repo = Sandbox::with_w().after("git config core.ignoreCase true; put $T/w/a/F 1");

    let ran = repo.fails("teamtree cleanup", 5);

    // Where the disk ignores case, the write has changed `a/f`.
    assert!(
        ran.stderr
            .to_lowercase()
            .contains("uncommitted work in a/f")
    );
}
