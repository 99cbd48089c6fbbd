//! What the gate, `drop` and the audit make of a result, whichever commits have led to it.

use crate::support::Sandbox;

/// `w` and `x` own a folder each, and share the twenty lines of `deps`.
fn team() -> Sandbox {
    let repo = Sandbox::new().team_file("shared = 'deps'");
    repo.after("seq 20 > deps; save; teamtree up w=a/ x=b/")
}

fn edit_line(name: &str, line: usize, text: &str) -> String {
    format!(r#"put $T/{name}/deps "$(sed {line}s/.*/{text}/ $T/{name}/deps)""#)
}

#[test]
fn a_change_that_its_owner_has_made_too_lands_with_the_owner() {
    let repo = team().after("work x b/f 1; work w a/lib 1; git -C $T/x cherry-pick teamtree/w");

    repo.sh(&repo.fails("teamtree merge x", 5).hint("together"));

    repo.assert_prints("cat a/lib b/f; teamtree cleanup >&2", "1\n1");
}

#[test]
fn a_copy_that_its_owner_has_changed_since_is_a_violation() {
    let repo = team().after("work x b/f 1; work w a/lib 1; git -C $T/x cherry-pick teamtree/w");

    repo.fails("work w a/lib 2; teamtree merge", 3)
        .says("x may not write a/lib");
}

#[test]
fn drop_puts_back_what_a_bad_commit_undid_in_shared_files() {
    for bad in [
        "git reset -q --soft main; git commit -qnm squashed",
        "git merge -q --strategy=ours --no-edit main",
        "git merge -q --no-edit main; git revert -n -m 1 main~; git commit -qnm revert",
    ] {
        let repo = team().after(&edit_line("x", 18, "mine"));
        repo.sh(&format!("work x b/f 1; {}", edit_line("w", 2, "theirs")));
        repo.sh("work w a/new 1; teamtree merge w; land c 1");
        repo.sh(&format!("cd $T/x; {bad}"));

        repo.sh(&repo.fails("teamtree cleanup", 3).hint("To drop"));
        repo.sh("teamtree cleanup");

        let result = repo.sh("grep '[a-z]' deps; cat a/new b/f c");
        assert_eq!(result, "theirs\nmine\n1\n1\n1", "{bad}");
    }
}

#[test]
fn a_soft_reset_undoes_nobodys_work_however_it_is_committed() {
    for (landed, commit) in [
        ("work w a/new 1", ":"),
        (
            "work w a/new 1",
            "git checkout -q HEAD a; git commit -qm squashed",
        ),
        ("cd $T/w; save", "git commit -qm squashed"),
        (
            "cd $T/w; save",
            "git commit -qm squashed; echo later >> deps",
        ),
    ] {
        let repo = team().after(&format!("{}; work x b/f 1", edit_line("x", 18, "mine")));
        repo.sh(&format!("{}; {landed}", edit_line("w", 2, "theirs")));
        repo.sh(&format!(
            "teamtree merge w; cd $T/x; git reset -q --soft main; {commit}"
        ));

        repo.sh(&repo
            .fails("teamtree merge --commit", 3)
            .hint("teamtree drop"));
        repo.sh("teamtree cleanup --commit");

        let later = if commit.contains("later") {
            "\nlater"
        } else {
            ""
        };
        assert_eq!(
            repo.sh("grep '[a-z]' deps"),
            format!("theirs\nmine{later}"),
            "{commit}"
        );
    }
}

#[test]
fn drop_keeps_uncommitted_edits_to_a_file_that_it_mends() {
    let repo = team().after(&format!("{}; work w a/new 1", edit_line("w", 2, "theirs")));
    repo.sh("work x b/f 1; teamtree merge w; cd $T/x; git reset -q --soft main; git commit -qnm x");

    repo.sh("echo draft >> $T/x/deps; teamtree drop x");

    repo.assert_prints(
        "cd $T/x; grep '[a-z]' deps; git status -s",
        "theirs\ndraft\n M deps",
    );
}

#[test]
fn drop_makes_a_generated_file_again() {
    let repo = Sandbox::new().team_file("shared = 'parts/'\nregenerate.list = 'ls parts > list'");
    repo.sh("put parts/0 1; ls parts > list; save; teamtree up w=a/ x=b/");
    repo.sh("for it in w x; do (cd $T/$it; put parts/$it 1; ls parts > list; save); done");
    repo.sh("teamtree merge w; cd $T/x; git reset -q --soft main; git commit -qm squashed");

    repo.sh("teamtree drop x; teamtree cleanup");

    repo.assert_prints("xargs < list", "0 w x");
}

#[test]
fn a_file_that_was_renamed_under_anothers_edit_can_be_edited_again() {
    let repo = team().after("seq 9 > a/f; save; teamtree sync; seq 0 9 > a/f; save");
    repo.sh("git -C $T/w mv a/f a/g; work w a/h 1; teamtree merge");

    repo.sh(r#"work w a/g "$(seq 10)"; teamtree cleanup"#);

    repo.assert_prints("xargs < a/g", "0 1 2 3 4 5 6 7 8 9 10");
}

#[test]
fn the_commit_guards_way_to_leave_a_file_out_works_with_all_and_in_a_merge() {
    let all = team().after("put $T/x/a/f stray; put $T/x/b/f 1");
    let merge = team().after("work x deps x; land deps lead; land a/f lead");
    merge.fails("teamtree sync x --with main", 4);

    all.sh(&all
        .fails("git -C $T/x commit -am x", 1)
        .hint("To leave it out"));
    let refusal = merge.fails("cd $T/x; put deps both; put a/f stray; save", 1);
    merge.sh(&refusal.hint("To leave it out"));

    let commit = "cd $T/x; git commit -qm x; git show HEAD:a/f HEAD:b/f";
    all.assert_prints(commit, "a\n1");
    merge.assert_prints(commit, "lead\nb");
}

#[test]
fn drop_leaves_the_shared_files_of_a_commit_that_only_strayed() {
    let repo = team().after(&edit_line("w", 2, "theirs"));
    repo.sh("work w a/new 1; teamtree merge w; teamtree sync x; rm $T/x/a/new");
    repo.sh(&format!("{}; sneak x a/f stray", edit_line("x", 2, "mine")));

    repo.sh("teamtree drop x; teamtree cleanup");

    repo.assert_prints("grep '[a-z]' deps; cat a/f a/new", "mine\na\n1");
}

#[test]
fn an_owner_that_built_on_a_dropped_change_lands_without_it() {
    let repo = team().after("seq 9 > a/f; save; teamtree sync");
    repo.sh(r#"sneak x a/f "$(seq 0 9)"; work w a/g 1; git -C $T/w merge -q teamtree/x"#);
    repo.sh(r#"work w a/f "$(seq 0 10)""#);

    repo.sh("teamtree drop x; teamtree cleanup");

    repo.assert_prints("xargs < a/f", "1 2 3 4 5 6 7 8 9 10");
}

#[test]
fn conflict_markers_name_the_sides_and_never_land() {
    for (keep, file) in [
        (":", "deps"),
        ("grep -v '^[<=]' deps > $S/new; cp $S/new deps", "deps"),
        ("git checkout -q --merge deps", "deps"),
        ("cp deps b/copy; put deps both", "b/copy"),
    ] {
        let repo = team().after("work w deps w; work x deps x");
        repo.fails("teamtree sync x --with w", 4);
        repo.assert_prints("grep '^[<>]' $T/x/deps", "<<<<<<< x\n>>>>>>> w");
        repo.sh(&format!("cd $T/x; {keep}; save"));

        let refusal = repo.fails("teamtree cleanup", 4);
        let finish = refusal
            .says(&format!("conflict markers in {file}"))
            .hint("Edit");
        repo.sh(&format!("put $T/x/{file} both; {finish}; teamtree cleanup"));

        repo.assert_prints("cat deps", "both");
    }
}

#[test]
fn a_file_that_only_shows_conflict_markers_lands() {
    let repo = team().after("work w deps w; work x deps x");
    repo.fails("teamtree sync x --with w", 4);

    repo.sh(r"put $T/x/deps both; work x b/sample $'<<<<<<< HEAD\n=======\n>>>>>>> topic'");
    repo.sh("teamtree cleanup");

    repo.assert_prints("grep -c . b/sample", "3");
}

#[test]
fn a_nested_repository_lands_as_its_files_and_keeps_its_history() {
    let repo = team().after("git init -q $T/w/a/app; (cd $T/w/a/app; put f app; save scaffold)");
    repo.sh("work w a/f 1");

    repo.sh(&repo.fails("teamtree cleanup", 4).hint("commit its files"));
    repo.sh("teamtree cleanup");

    repo.assert_prints(
        "cat a/app/f; git -C $T/w.out/a-app.git log --format=%s",
        "app\nscaffold",
    );
}

#[test]
fn work_that_cancels_out_still_lands() {
    let repo = team().after("teamtree up x --after w; work w deps extra; teamtree sync x");
    repo.sh(r#"work x deps "$(seq 20)""#);

    repo.sh("teamtree cleanup");

    repo.assert_prints("git diff --stat main~2 main", "");
    repo.assert_no_trace();
}

#[test]
fn the_commit_guard_offers_to_share_a_file_that_its_owner_is_changing() {
    for (owners_work, offer) in [(":", "hand it over"), ("work w a/f 1", "--share")] {
        let repo = team().after(owners_work);

        let hint = repo.fails("work x a/f 2", 1).hint(offer);

        repo.sh(&format!("{hint}; work x a/f 2"));
    }
}

#[test]
fn a_sync_is_audited_like_a_landing() {
    for (wrong, told) in [
        ("main teamtree/w~", "would lack w's changes to a/two"),
        ("main~ teamtree/w", "would change c"),
    ] {
        let repo = team().after(&edit_line("w", 2, "w"));
        repo.sh(r#"work w a/f 1; work w a/two 2; land deps "$(seq 21)"; land c 1"#);
        // This git merges wrongly: it leaves out one side's last commit.
        repo.sh(&format!(
            r##"wrong=$(git merge-tree --write-tree {wrong}); real=$(command -v git)
            put $S/bin/git "#!/bin/sh
            case \"\$*\" in *merge-tree*) printf '%s\\0' $wrong; exit;; esac
            exec $real \"\$@\""; chmod +x $S/bin/git"##
        ));
        let before = repo.sh("git rev-parse teamtree/w");

        repo.fails("teamtree sync w", 4).says(told);

        repo.assert_prints("git rev-parse teamtree/w", &before);
    }
}

#[test]
fn an_answer_goes_with_a_merge_that_is_called_off() {
    let repo = team().after("land a/key 1; teamtree sync w; work w a/key 2");
    repo.sh("git reset -q --hard HEAD~");

    repo.sh(&repo
        .fails("teamtree sync w --assume landed", 4)
        .hint("call it off"));
    repo.fails("teamtree merge", 4).says("would bring back");

    repo.fails("teamtree sync w --assume landed", 4);
    repo.sh("cd $T/w; put a/key 3; save resolved");
    repo.sh("teamtree cleanup");
    repo.assert_prints("cat a/key; git log --format=%s | grep -c lead || :", "3\n0");
}

#[test]
fn a_dropped_commit_that_returns_after_a_conflict_is_not_erased() {
    let repo = team().after("put c 1; put a/key 1; save; teamtree sync w; work w a/key 2");
    repo.sh("git branch feature; git reset -q --hard HEAD~");
    repo.fails("teamtree sync w --assume landed", 4);
    repo.sh("cd $T/w; put a/key 1; save resolved");
    repo.sh("git merge -q --no-ff --no-edit feature; work w a/f 1");

    repo.sh(&repo.fails("teamtree cleanup", 4).hint("--assume landed"));
    repo.sh("teamtree cleanup");

    repo.assert_prints("cat c a/key a/f", "1\n1\n1");
}
