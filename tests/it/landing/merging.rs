//! How work lands on the target, and what stops it.

use serde_json::json;

use crate::support::Sandbox;

/// `w` owns `a/` and `x` owns `b/`. Both may write `log`.
fn two(settings: &str) -> Sandbox {
    Sandbox::with_team(&format!(
        "shared = 'log'
        {settings}
        teammates.w.owns = 'a/'
        teammates.x.owns = 'b/'"
    ))
}

#[test]
fn the_last_line_of_a_failed_verify_is_quoted_without_its_colours() {
    let repo = Sandbox::new()
        .team_file(r#"verify = 'printf "\033[31m5 failed\033[0m\n"; false'"#)
        .after("save; teamtree up w=a/; work w a/f 1");

    repo.fails("teamtree merge", 4).says("status 1: 5 failed\n");
}

#[test]
fn the_leads_unrelated_edits_stay_as_they_are() {
    let repo = Sandbox::with_w().after(
        "work w a/f 1
        put b/f staged; git add b/f
        put b/f edited
        put new 1
        git config merge.autoStash true
        git config branch.main.mergeOptions '--squash -s ours'
        git config merge.ff false",
    );

    repo.sh("teamtree cleanup");

    repo.assert_prints("cat a/f", "1");
    repo.assert_prints("git status --porcelain", "MM b/f\n?? new");
    repo.assert_prints("git show :b/f", "staged");
}

#[test]
fn nothing_of_the_leads_is_overwritten() {
    let hidden_edit = "git update-index --assume-unchanged a/f; put a/f mine";
    for (theirs, mine, file) in [
        ("put a/f 1", "put a/f mine", "a/f"),
        ("put a/f 1", hidden_edit, "a/f"),
        ("put a/new 1", "put a/new mine", "a/new"),
        ("put a/scratch/x 1", "put a/scratch/x mine", "a/scratch/x"),
        ("put a/scratch 1", "put a/scratch/x mine", "a/scratch/x"),
        ("put a/.env/x 1", "put a/.env mine", "a/.env"),
    ] {
        let repo = Sandbox::with_w().after(mine);
        repo.sh(&format!("cd $T/w; {theirs}; git add -f a; save"));

        let refusal = repo.fails("teamtree cleanup", 4);

        refusal.says("would be overwritten");
        repo.assert_prints(&format!("cat {file}"), "mine");
        repo.assert_prints("git rev-list --count main", "1");
    }
}

#[test]
fn the_work_lands_on_the_recorded_target_wherever_that_is() {
    let repo = Sandbox::with_w().after("git switch -qc other; work w a/f 1");

    repo.sh("teamtree merge");

    repo.assert_prints("cat a/f; git show main:a/f", "a\n1");

    repo.sh("git worktree add -q $S/there main; work w a/f 2; teamtree cleanup");

    repo.assert_prints("cd $S/there; cat a/f; git status --porcelain", "2");
}

#[test]
fn a_target_that_is_being_rebased_or_bisected_is_refused() {
    let rebase = "GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD~1";
    let bisect = "git bisect start HEAD HEAD~2";
    for (start, told) in [(rebase, "rebased"), (bisect, "bisected")] {
        let repo = Sandbox::new().after("land c 1; land c 2; teamtree up w=a/; work w a/f 1");
        repo.sh(start);

        repo.fails("teamtree cleanup", 4).says(told);
    }
}

#[test]
fn uncommitted_attributes_change_no_result() {
    let repo = two("").after(
        "land log start; teamtree sync
        work w log w
        work x log x
        put .gitattributes '* merge=union'; cp .gitattributes a",
    );

    for folder in [".", "a", "$T/w"] {
        let refusal = repo.fails(&format!("teamtree -C {folder} merge"), 4);

        refusal.says("sync x --with w");
    }
}

#[test]
fn rename_settings_change_no_result() {
    let repo = Sandbox::with_w().after(
        "git config merge.directoryRenames true
        git mv a moved; save
        work w a/new 1",
    );

    let merge = repo.run("teamtree merge");

    assert_ne!(merge.code, 0);
    repo.assert_prints("ls moved", "f");
}

#[test]
fn the_targets_merge_drivers_apply() {
    let repo = Sandbox::new().team_file("shared = 'docs/'").after(
        r#"put tools/join '#!/bin/sh
            cat "$1" "$2" | sort -u > "$1.new"; mv "$1.new" "$1"'
        chmod +x tools/join
        git config merge.join.driver './tools/join %A %B'
        put docs/.gitattributes 'list merge=join'
        put docs/list 0; save
        teamtree up w=a/ x=b/
        work w docs/list 2
        work x docs/list 1"#,
    );

    repo.sh("teamtree cleanup");

    repo.assert_prints("cat docs/list; git status --porcelain", "1\n2");
}

#[test]
fn merges_have_the_users_identity_and_signature() {
    let repo = Sandbox::with_w().after(
        "work w a/f 1
        ssh-keygen -q -t ed25519 -N '' -f $S/key
        git config gpg.format ssh
        git config user.signingKey $S/key
        git config commit.gpgSign true",
    );

    repo.sh("teamtree cleanup");

    repo.assert_prints("git log -1 --format='%an %ce'", "Lead lead@example.invalid");
    repo.assert_prints("git cat-file -p main | grep -c 'BEGIN SSH SIGNATURE'", "1");
}

#[test]
fn verify_sees_the_merged_result_set_up_and_stops_it() {
    let repo = two("setup = 'mkdir -p node_modules'
        verify = 'test -d node_modules -a -f .env; ! cmp -s a/f b/f'");
    repo.sh("work w a/f same; work x b/f same");

    repo.fails("teamtree cleanup", 4).says("did not pass");

    repo.assert_prints("cat a/f", "a");
    repo.assert_prints("ls $T | grep -v ^try- | xargs", "w w.out x x.out");

    repo.sh("teamtree merge w; teamtree cleanup --no-verify");

    repo.assert_no_trace();
}

#[test]
fn commit_takes_only_what_the_teammate_may_write() {
    let repo = Sandbox::new().after(
        "put a/.env 1; teamtree up w=a/
        cd $T/w
        put a/new 1
        rm a/f
        put stray 1
        git add -f stray a/.env",
    );

    let report = repo.fails("teamtree cleanup --commit --json", 3).json();

    assert_eq!(report["teammates"][0]["committed"], json!(["a/f", "a/new"]));
    let files = repo.sh("git ls-tree -r --name-only teamtree/w | xargs");
    assert_eq!(files, ".gitignore a/new b/f");

    repo.sh("git -C $T/w reset -q; rm $T/w/stray; teamtree cleanup --commit");

    repo.assert_prints("ls a", "new");
}

#[test]
fn one_unfinished_teammate_stops_all_but_the_unmodified_still_go() {
    let repo = two("").after("teamtree up idle=c/; work w a/f 1; put $T/x/b/f draft");

    let refusal = repo.fails("teamtree cleanup", 5);

    refusal.says("x has uncommitted work in b/f");
    repo.assert_prints("cat a/f", "a");
    repo.assert_prints("ls $T | xargs", "w w.out x x.out");
}

#[test]
fn teammates_land_in_after_order_and_not_without_those_before() {
    let repo = Sandbox::with_team(
        "teammates.t = { owns = 'b/', after = 'w' }
        teammates.w.owns = 'a/'",
    );
    repo.sh("work t b/f 1; work w a/f 1");

    let refusal = repo.fails("teamtree merge t", 5);
    repo.sh(&refusal.hint("together"));

    repo.assert_prints(
        "git log -2 --first-parent --format=%s",
        "Merge teammate t into main\nMerge teammate w into main",
    );

    repo.sh("teamtree cleanup w; work t b/f 2; teamtree cleanup");

    repo.assert_prints("cat b/f", "2");
}

#[test]
fn a_teammate_can_land_again_and_again_under_either_strategy() {
    for (strategy, commits) in [("merge", "8"), ("squash", "5")] {
        let repo = two(&format!("strategy = '{strategy}'"));

        repo.sh("put $T/w/a/tmp 1; work w a/f 1; teamtree merge");
        repo.sh("work w a/f 2; teamtree merge; git gc -q --prune=now");

        assert_eq!(repo.status_of("w")["state"], "landed");

        repo.sh("rm $T/w/a/tmp; work w a/f 2; teamtree cleanup");

        repo.assert_prints("cat a/f; ls a", "2\nf");
        repo.assert_prints("git rev-list --count main", commits);
        repo.assert_no_trace();
    }
}

#[test]
fn no_merge_keeps_work_and_keep_branch_keeps_only_the_branch() {
    let repo = two("").after("work w a/f 1");

    repo.sh("teamtree cleanup --no-merge");

    repo.assert_prints("ls $T | xargs", "w w.out");

    repo.sh("teamtree cleanup --keep-branch");

    repo.assert_prints("test ! -e $T; cat a/f; git show teamtree/w:a/f", "a\n1");

    repo.sh(&repo.fails("teamtree up w", 1).hint("restore"));
    repo.sh("teamtree cleanup");

    repo.assert_prints("cat a/f", "1");
}

#[test]
fn commit_takes_each_change_as_git_add_would() {
    for (change, landed) in [
        (
            "git rm -q --cached a/f; put a/.gitignore f; put a/f SECRET",
            "100644 a/.gitignore",
        ),
        ("rm a/f; put a/f/x 1", "100644 a/f/x"),
        (
            "git config core.fileMode false; git update-index --chmod=+x a/f",
            "100755 a/f",
        ),
        (
            "git update-index --assume-unchanged a/f; chmod +x a/f",
            "100755 a/f",
        ),
        (
            "git update-index --split-index; put a/g 1; git add a/g; rm a/g; chmod +x a/f",
            "100755 a/f",
        ),
    ] {
        let repo = Sandbox::with_w().after(&format!("cd $T/w; {change}"));

        repo.sh("teamtree diff; teamtree cleanup --commit");

        let files = repo.sh("git ls-tree -r main a | awk '{print $1, $4}'");
        assert_eq!(files, landed, "{change}");
    }
}

#[test]
fn what_commit_cannot_take_is_not_said_to_be_its_job() {
    for (change, told) in [
        ("git init -q a/r", "a/r is a repository"),
        (
            "put a/f 1; git stash -q; work w a/f 2; git stash pop || true",
            "Resolve the conflict",
        ),
    ] {
        let repo = Sandbox::with_w().after(&format!("cd $T/w; {change}"));

        repo.fails("teamtree merge --commit", 5).says(told);
    }
}

#[test]
fn a_refused_merge_into_a_new_branch_can_be_finished_by_its_hint() {
    let repo = Sandbox::with_w().after("put $T/w/a/f 1");

    let refusal = repo.fails("teamtree merge --into new", 5);
    repo.sh(&refusal.hint("--commit"));

    repo.assert_prints("git show new:a/f main:a/f", "1\na");
}

#[test]
fn work_that_builds_on_the_upstream_lands_with_it() {
    let repo = two("").with_origin().after(
        "teamtree up x --after w
        work w a/f 1
        teamtree sync x
        work x b/f 1
        git push -q origin teamtree/w:main",
    );

    repo.sh("teamtree cleanup");

    repo.assert_prints("cat a/f b/f", "1\n1");
}
