//! `restore` and `undo` bring back what a cleanup removed, until `gc` deletes it.

use crate::support::Sandbox;

/// Prints everything about the worktree of `w` that its user could notice.
const PORTRAIT: &str = "cd $T/w
    git status --porcelain=v2 --branch --ignored -uall
    git ls-files -sv
    git diff --cached
    find . -name .git -prune -o ! -type d -print | sort | while read -r f; do
        ls -ld $f | cut -c1-10
        readlink $f || cksum $f
    done";

#[test]
fn a_discarded_teammate_comes_back_byte_for_byte() {
    let every_kind_of_file = r"work w a/c 1
        put a/f staged; git add a/f; printf 'crlf\r\n\0' > a/f
        put a/new 1; chmod 700 a/new
        rm b/f
        put .env EDIT
        put scratch/n 1
        ln -s /nowhere a/l";
    let index_flags = "git mv a/f a/g
        put a/later 1; git add -N a/later
        git update-index --assume-unchanged b/f; put b/f hidden
        rm .env";
    let files_and_folders_swapped = "rm -r b; put b file; rm a/f; put a/f/inner 1";
    let detached = "git switch -q --detach; put a/f detached; save";
    let conflict = "git switch -qc side; put a/f side; save
        git switch -q teamtree/w; work w a/f mine
        git merge side || true
        git branch -qD side";
    let split_index = "git update-index --split-index; put a/f staged; git add a/f; put a/f other";
    for work in [
        every_kind_of_file,
        index_flags,
        files_and_folders_swapped,
        detached,
        conflict,
        split_index,
    ] {
        let repo = Sandbox::new().after("land .gitattributes '* text=auto'; teamtree up w=a/");
        repo.sh(&format!("cd $T/w; {work}"));
        let before = repo.sh(PORTRAIT);
        repo.sh("teamtree cleanup --discard");
        repo.sh("git reflog expire --all --expire=now; git gc -q --prune=now");
        repo.assert_no_trace();

        repo.sh("teamtree restore w");

        repo.sh("git fsck --no-dangling");
        assert_eq!(repo.sh(PORTRAIT), before, "{work}");
    }
}

#[test]
fn a_rebase_can_go_on_after_restore() {
    let repo = Sandbox::with_w().after(
        "work w a/f mine
        land a/f lead
        git -C $T/w rebase main || true
        teamtree cleanup --discard
        git gc -q --prune=now",
    );

    repo.sh("teamtree restore w");
    repo.sh("cd $T/w; put a/f both; git add a/f; git rebase --continue");
    repo.sh("teamtree cleanup");

    repo.assert_prints("cat a/f", "both");
}

#[test]
fn ownership_comes_back_unless_another_has_taken_it() {
    let repo = Sandbox::with_w().after("teamtree claim w c d; teamtree cleanup");
    repo.sh("teamtree up x=a/; teamtree up y=d");

    let refusal = repo.fails("teamtree restore w", 3);
    let restored = repo.run("teamtree cleanup x; teamtree restore w");

    refusal.says("overlap").says("rescued files are in");
    restored.exits(0).says("lapsed");
    repo.assert_prints("teamtree owner a/f c d | awk '{print $2}' | xargs", "w w y");
    repo.fails("work w b/f 1", 1).says("may not write");
}

#[test]
fn an_older_rescue_is_restored_by_its_id() {
    let repo = Sandbox::with_w();
    repo.sh("put $T/w/a/f first; teamtree cleanup --discard; teamtree up w=a/");

    let refusal = repo.fails("teamtree restore w", 1);
    repo.sh(&refusal.hint("make room"));

    repo.assert_prints("cat $T/w/a/f", "first");
}

#[test]
fn undo_takes_back_a_cleanup_and_it_can_be_done_again() {
    let state = "git rev-parse main teamtree/w; git status --porcelain";
    for strategy in ["merge", "squash"] {
        let repo = Sandbox::with_team(&format!("strategy = '{strategy}'\nteammates.w.owns = 'a/'"));
        repo.sh("work w a/new 1; put $T/w/.env EDIT; put b/f staged; git add b/f");
        let before = repo.sh(state);

        repo.sh("teamtree cleanup; teamtree undo");

        repo.assert_prints(state, &before);
        repo.assert_prints("cat $T/w/.env", "EDIT");

        repo.sh("teamtree cleanup");

        repo.assert_prints("cat a/new", "1");
    }
}

#[test]
fn undo_leaves_a_target_that_has_moved_on() {
    let repo = Sandbox::with_w().after("work w a/f 1; teamtree cleanup; land b/f later");
    let before = repo.fingerprint();

    let refusal = repo.fails("teamtree undo", 4);

    refusal.says("has moved since").says("teamtree restore w");
    assert_eq!(repo.fingerprint(), before);
}

#[test]
fn undo_overwrites_no_ignored_file() {
    let repo = Sandbox::new().after(
        "put a/scratch/x old; git add -f a; save
        teamtree up w=a/
        git -C $T/w rm -q a/scratch/x; work w a/f 1
        teamtree merge
        put a/scratch/x mine",
    );

    repo.fails("teamtree undo", 4).says("a/scratch/x");

    repo.assert_prints("cat a/scratch/x", "mine");
}

#[test]
fn whoever_synced_withdrawn_work_is_named_with_the_command_that_clears_it() {
    for withdraw in [
        "teamtree sync t; work t b/g 2; teamtree cleanup --discard w",
        "teamtree merge w; teamtree sync t; work t b/g 2; teamtree undo",
    ] {
        let repo = Sandbox::with_team(
            "shared = 'log'
            teammates.w.owns = 'a/'
            teammates.t = { owns = 'b/', after = 'w' }",
        );
        repo.sh("put $T/w/log w; work w a/f 1; work t b/f 1");

        let report = repo.run(withdraw).exits(0);
        repo.sh(&report.hint("t had synced"));
        repo.sh("teamtree cleanup --discard w; teamtree cleanup");

        repo.assert_prints("cat a/f b/f b/g", "a\n1\n2");
        repo.assert_prints("ls", "a\nb\nteamtree.toml");
    }
}

#[test]
fn gc_deletes_only_old_rescues_and_says_what_it_frees() {
    let repo = Sandbox::with_w().after(
        "mkdir $T/w/scratch; head -c 50000 /dev/zero > $T/w/scratch/big
        teamtree cleanup
        teamtree up x; teamtree cleanup",
    );
    assert_eq!(repo.json("gc")["rescues"].as_array().unwrap().len(), 0);
    repo.sh(r#"cd .git/teamtree/rescues/*-w-*
        sed -i.bak 's/"time": "[0-9]*/"time": "2001/' rescue.json"#);

    let report = repo.json("gc");

    assert!(report["freed_bytes"].as_u64().unwrap() > 50_000);
    repo.fails("teamtree restore w", 2);
    assert_eq!(repo.json("log")["rescues"][0]["name"], "x");

    repo.sh("teamtree gc --older-than 0");

    repo.assert_prints("git for-each-ref refs/teamtree", "");
    repo.assert_prints("ls .git/teamtree/rescues", "");
}

#[test]
fn a_teammate_whose_other_branch_is_gone_or_taken_comes_back_detached() {
    for meanwhile in ["git branch -qD side", "git switch -q side"] {
        let repo = Sandbox::with_w();
        repo.sh("git -C $T/w switch -qc side; work w a/f 1; teamtree cleanup --discard");
        repo.sh(meanwhile);

        repo.sh("teamtree restore w");

        repo.assert_prints("git -C $T/w status -sb", "## HEAD (no branch)");
        repo.assert_prints("git -C $T/w show HEAD:a/f", "1");
    }
}

#[test]
fn undo_moves_the_target_back_even_if_a_name_has_been_taken_since() {
    let repo = Sandbox::with_w().after(
        "work w a/f 1; teamtree cleanup
        teamtree up w=a/ --base HEAD~1
        teamtree up r --team other; teamtree cleanup r",
    );

    let undone = repo.fails("teamtree undo", 5).says("w is not restored");
    repo.sh(&undone.hint("make room"));

    repo.assert_prints("cat a/f $T/w/a/f", "a\n1");
    repo.assert_prints("ls $T | xargs", "w w.out");
}
