//! A pull request is one record from its first push to its end, whoever pushes.

use serde_json::json;

use super::rewritten_branches::{files_on, review, squash_review};
use crate::support::Sandbox;

/// `w` and `x` ship by pull request. `on-push` opens one, as a forge would, and logs it.
fn team(settings: &str) -> Sandbox {
    let repo = Sandbox::new().team_file(&format!(
        "into = 'origin/main'
        on-push = '''echo $TEAMTREE_HEAD:$TEAMTREE_BASE_BRANCH >> $S/opened
        git -C $S/origin.git update-ref refs/pull/$(grep -c . $S/opened)/head $TEAMTREE_BRANCH || :'''
        {settings}
        teammates.w.owns = 'a/'
        teammates.x.owns = 'b/'"
    ));
    repo.after("save").with_origin().after("teamtree up")
}

fn subjects_on(repo: &Sandbox, branch: &str) -> String {
    repo.sh(&format!(
        "git -C $S/origin.git log --reverse --format=%s main..{branch} | paste -sd, -"
    ))
}

#[test]
fn a_push_with_plain_git_counts_and_a_bots_commit_is_the_bots() {
    let repo = team("").after("work w a/f 1; git -C $T/w push -qu origin HEAD");
    assert_eq!(repo.status_of("w")["remote"], "pushed");
    review(&repo, "teamtree/w", "put b/changeset 1; save bot");

    repo.sh("git -C $T/w pull -q; teamtree check w; work w a/f 2; teamtree push");

    assert_eq!(subjects_on(&repo, "teamtree/w"), "w: a/f,bot,w: a/f");
    repo.assert_prints("cat $S/opened", "teamtree/w:main");
}

#[test]
fn a_violation_stays_one_when_a_bot_changes_the_same_file() {
    let repo = team("").after(r#"colleague b/list "$(seq 20)"; teamtree sync"#);
    repo.sh(r#"sneak w b/list "$(echo mine; seq 2 20)"; git -C $T/w push -qu origin HEAD"#);
    review(&repo, "teamtree/w", "echo bot >> b/list; save bot");

    repo.fails("teamtree sync w; teamtree check w", 3)
        .says("b/list");
    repo.sh("teamtree drop w; teamtree check w");

    repo.assert_prints("grep '[a-z]' $T/w/b/list", "bot");
}

#[test]
fn a_commit_that_the_teammate_pushed_with_git_and_dropped_is_no_review() {
    let repo = team("").after("work w a/f 1; teamtree push; work w a/token 1; git -C $T/w push -q");

    repo.sh("git -C $T/w reset -q --hard HEAD~; work w a/g 1; teamtree sync; teamtree push");

    assert_eq!(subjects_on(&repo, "teamtree/w"), "w: a/f,w: a/g");
}

#[test]
fn a_purge_counts_even_of_a_push_that_teamtree_never_saw() {
    let repo = team("").after("work w a/f 1; teamtree push; work w a/token 1; git -C $T/w push -q");
    review(&repo, "teamtree/w", "git reset -q --hard HEAD~");

    repo.sh("work w a/g 1; teamtree sync; teamtree push");

    assert_eq!(subjects_on(&repo, "teamtree/w"), "w: a/f,w: a/g");
}

#[test]
fn a_reviewers_commit_comes_back_after_a_reset() {
    let repo = team("").after("work w a/f 1; teamtree push");
    review(&repo, "teamtree/w", "put a/note 1; save note");
    repo.sh("teamtree sync; git -C $T/w reset -q --hard HEAD~; work w a/g 1");

    repo.sh(&repo.fails("teamtree push", 4).hint("To bring that in"));
    repo.sh("teamtree push");

    assert_eq!(subjects_on(&repo, "teamtree/w"), "w: a/f,note,w: a/g");
}

#[test]
fn a_conflict_with_a_forced_review_is_resolved_and_brings_no_old_commit_back() {
    let repo = team("").after("work w a/token 1; work w a/f 1; teamtree push");
    review(
        &repo,
        "teamtree/w",
        "git rebase -q --onto HEAD~2 HEAD~; put a/f theirs; save note",
    );
    repo.sh("put $T/w/a/f mine; git -C $T/w commit -qam mine");

    let resolve = repo.fails("teamtree sync w", 4).hint("To resolve it");
    let finish = repo.fails(&resolve, 4).hint("Edit those");
    repo.sh(&format!("put $T/w/a/f both; {finish}"));
    repo.sh("git -C $T/w push -q");

    assert_eq!(subjects_on(&repo, "teamtree/w"), "w: a/f,note,mine");
    repo.assert_prints("git grep -h . origin/teamtree/w a", "both");
}

#[test]
fn a_conflict_with_a_review_of_a_joint_branch_is_resolved_in_the_teammate() {
    for strategy in ["merge", "squash", "rebase"] {
        let repo = team(&format!("strategy = '{strategy}'"));
        repo.sh("work w a/f 1; work x b/f 1; teamtree push --together all");
        review(&repo, "all", "put a/f theirs; put b/f theirs; save note");

        let resolve = repo
            .fails("work w a/f mine; teamtree push --together all", 4)
            .hint("To resolve it");
        let finish = repo.fails(&resolve, 4).hint("Edit those");
        repo.sh(&format!(
            "put $T/w/a/f both; {finish}; teamtree push --together all"
        ));

        repo.assert_prints("git show origin/all:{a,b}/f", "both\ntheirs");
    }
}

#[test]
fn a_member_that_a_joint_push_leaves_out_stays_as_it_was_pushed() {
    for change in [
        "work w a/f 2",
        "cd $T/w; put a/f 2; git commit -qa --amend -m amended",
    ] {
        let repo = team("").after("work w a/f 1; work x b/f 1; teamtree push --together all");

        repo.sh(&format!("work x b/f 2; {change}"));
        repo.sh("teamtree push w --together all");

        repo.assert_prints("git show origin/all:{a,b}/f", "2\n1");
    }
}

#[test]
fn plain_git_pulls_and_pushes_after_teamtree_even_under_another_name() {
    for (before, branch) in [
        ("true", "teamtree/w"),
        (
            "cd $S/other; put c 1; save; git push -q origin HEAD:teamtree/w",
            "teamtree/w-2",
        ),
    ] {
        let repo = team("").after(before).after("work w a/f 1; teamtree push");
        review(&repo, branch, "put a/note 1; save note");

        repo.sh("git -C $T/w pull -q; work w a/g 1; git -C $T/w push -q");

        assert_eq!(subjects_on(&repo, branch), "w: a/f,note,w: a/g");
        assert_eq!(repo.status_of("w")["remote"], "pushed");
        repo.assert_prints(
            "git config remote.origin.push || git -C $T/x config remote.origin.push || :",
            "",
        );
    }
}

#[test]
fn an_offer_keeps_its_branch_when_the_teammates_is_renamed() {
    let repo = team("").after("work w a/f 1; teamtree push; git -C $T/w branch -m fix/parser");

    repo.sh("work w a/g 1; teamtree push; work w a/h 1; git -C $T/w push -q");

    assert_eq!(subjects_on(&repo, "teamtree/w"), "w: a/f,w: a/g,w: a/h");
}

#[test]
fn later_work_opens_a_second_pull_request() {
    for (delete, branch) in [("", "teamtree/w-2"), (":teamtree/w", "teamtree/w")] {
        let repo = team("").after("work w a/f 1; teamtree push");
        review(&repo, "teamtree/w", "true");
        squash_review(&repo, delete);

        repo.sh("work w a/g 1; teamtree sync; teamtree push");

        assert_eq!(subjects_on(&repo, branch), "w: a/g");
        let pulls = &repo.status_of("w")["pull_requests"];
        assert_eq!([&pulls[0]["state"], &pulls[1]["state"]], ["merged", "open"]);
        assert_eq!([&pulls[0]["number"], &pulls[1]["number"]], [1, 2]);
    }
}

#[test]
fn work_that_was_pushed_after_the_merge_is_not_taken_for_merged() {
    for then in ["true", "git -C $S/other push -q origin :teamtree/w"] {
        let repo = team("").after("work w a/f 1; teamtree push");
        review(
            &repo,
            "teamtree/w",
            "put a/f suggested; save; git push -q origin HEAD:refs/pull/1/head",
        );
        squash_review(&repo, ":teamtree/w");

        repo.sh(&format!(
            "work w a/late 1; git -C $T/w push -q; {then}; teamtree cleanup || :"
        ));

        repo.assert_prints("cat $T/w/a/late", "1");
    }
}

#[test]
fn a_merge_is_found_after_a_pruning_fetch_has_removed_all_trace_of_a_plain_push() {
    let repo = team("").after("work w a/f 1; git -C $T/w push -qu origin HEAD");
    review(
        &repo,
        "teamtree/w",
        "put a/f suggested; save; git push -q origin HEAD:refs/pull/1/head",
    );
    squash_review(&repo, ":teamtree/w");
    repo.sh(
        "for n in $(seq 2 70); do echo create refs/pull/$n/head main; done |
        git -C $S/origin.git update-ref --stdin",
    );

    repo.sh("git fetch -q --prune; teamtree cleanup");

    repo.assert_no_trace();
}

#[test]
fn other_work_under_the_name_of_an_offer_is_never_taken_in() {
    let reuse = "cd $S/other; put a/theirs 1; save theirs; git push -qf origin HEAD:teamtree/w";
    let merged = team("").after("work w a/f 1; teamtree push");
    review(&merged, "teamtree/w", "true");
    squash_review(&merged, ":teamtree/w");
    let closed = team("").after("work w a/f 1; teamtree push");

    merged.sh(&format!("({reuse}); teamtree sync"));
    closed.sh(&format!("({reuse}); teamtree sync"));

    merged.assert_prints("ls $T/w/a", "f");
    closed.fails("teamtree push", 4).says("add --again");
    closed.sh("teamtree push --again");
    assert_eq!(subjects_on(&closed, "teamtree/w-2"), "w: a/f");
}

#[test]
fn status_tells_of_each_pull_request_without_the_network() {
    let repo = team("").after("work w a/f 1; work x b/f 1; teamtree push");
    review(&repo, "teamtree/w", "put a/note 1; save");
    repo.sh("git -C $S/other push -q origin :teamtree/x; git fetch -q --prune");
    repo.sh("git remote set-url origin https://me:secret@github.invalid/acme/shop.git");

    let pull = json!({
        "remote": "origin", "branch": "teamtree/w", "number": 1, "state": "open",
        "url": "https://github.invalid/acme/shop/pull/1", "reviewer_has_pushed": true,
        "asked": null, "can_merge": null, "checks": [], "reviews": [], "forge_failure": null,
    });
    assert_eq!(repo.status_of("w")["pull_requests"], json!([pull]));
    assert_eq!(repo.status_of("x")["remote"], "closed");
    repo.run("teamtree status")
        .says("#1  a reviewer has pushed  https://github.invalid");
}

#[test]
fn each_pull_request_is_checked_and_verified_on_its_own_base() {
    let repo = team("shared = 'list'\nverify = 'test ! -e b/uses-new || test -e a/new'");
    repo.sh("work w list 1; work x list 2; work w a/new 1; teamtree push");

    repo.fails("work x b/uses-new 1; teamtree push", 4)
        .says("verify");

    assert_eq!(subjects_on(&repo, "teamtree/x"), "x: list");
}

#[test]
fn a_refusal_holds_up_the_teammates_that_are_stacked_on_it() {
    let repo = team("teammates.x.after = 'w'\nverify = 'test ! -e a/bad || test -e b/cure'");
    repo.sh("work w a/bad 1; teamtree sync; work x b/cure 1");

    repo.fails("teamtree push", 4)
        .says("x is not pushed, since it is stacked on w");

    repo.assert_prints("git ls-remote origin 'refs/heads/teamtree/*'", "");
}

#[test]
fn a_pre_push_hook_sees_the_work_and_is_heard() {
    for push in ["teamtree push", "teamtree push --together all"] {
        let repo = team("").after(r#"hook pre-push 'echo "lint: $(cat a/f)"; grep -q good a/f'"#);

        repo.fails(&format!("work w a/f bad; {push}"), 1)
            .says("[w] lint: bad");

        repo.run(&format!("work w a/f good; {push}"))
            .exits(0)
            .says("[w] lint: good");
    }
}

#[test]
fn with_a_fork_the_work_goes_there_and_the_target_comes_from_upstream() {
    for setting in ["remote.pushDefault", "branch.teamtree/w.pushRemote"] {
        let repo = team("").after(&format!(
            "git clone -q --bare . $S/fork.git; git remote add fork ../fork.git; git config {setting} fork"
        ));

        repo.sh("work w a/f 1; teamtree push");
        repo.assert_prints("git ls-remote origin 'refs/heads/teamtree/*'", "");
        repo.sh("cd $S/other; git fetch -q $S/fork.git teamtree/w:review");
        squash_review(&repo, "");
        repo.sh("teamtree cleanup");

        repo.assert_no_trace();
    }
}

#[test]
fn up_takes_on_a_branch_that_only_the_remote_has() {
    let repo =
        team("").after("cd $S/other; put b/theirs 1; save theirs; git push -q origin HEAD:fix");
    repo.sh("git -C $S/origin.git update-ref refs/pull/7/head fix");

    repo.sh("teamtree up y=c/ --branch fix; work y c/f 1; teamtree push y; teamtree check y");

    assert_eq!(subjects_on(&repo, "fix"), "theirs,y: c/f");
    assert_eq!(repo.status_of("y")["pull_requests"][0]["number"], 7);
    repo.assert_prints("test -e $S/opened || echo none", "none");
}

#[test]
fn a_pull_request_that_exists_is_no_error() {
    let file = "on-push = 'echo a pull request for that branch already exists >&2; exit 1'";
    let repo = Sandbox::new().with_origin().team_file(file);

    repo.sh("teamtree up w=a/ --into origin/main; work w a/g 1; teamtree push");

    assert_eq!(files_on(&repo, "teamtree/w"), "a/f a/g");
}

#[test]
fn the_name_of_a_branch_may_have_the_users() {
    for (email, branch) in [
        ("Ada.L+git@example.invalid", "ada-l/w"),
        ("12+ada@users.noreply.example.invalid", "ada/w"),
    ] {
        let repo = Sandbox::new().team_file("branch = '{user}/{name}'");

        repo.sh(&format!("git config user.email {email}; teamtree up w"));

        assert_eq!(repo.status_of("w")["branch"], branch);
    }
}

#[test]
fn only_the_users_own_commits_may_go_from_a_branch_that_was_taken_on() {
    for (email, code) in [("lead@example.invalid", 0), ("other@example.invalid", 4)] {
        let repo = team("").after(&format!(
            "cd $S/other; git config user.email {email}; land c/f 1; land c/g 1; git push -q origin HEAD:fix"
        ));

        repo.sh("teamtree up y=c/ --branch fix; git -C $T/y reset -q --hard HEAD~");

        repo.run("teamtree push y").exits(code);
    }
}

#[test]
fn a_restored_teammate_offers_its_work_on_a_joint_branch_again() {
    let repo = team("").after("work w a/f 1; work x b/f 1; teamtree push --together all");
    repo.sh("teamtree cleanup --discard x; teamtree push --together all; teamtree restore x");

    repo.sh("teamtree sync; teamtree push --together all");

    repo.assert_prints("git show origin/all:b/f", "1");
}

#[test]
fn what_was_purged_from_a_joint_branch_is_in_no_commit_of_the_next_pull_request() {
    for (strategy, pending) in [
        ("merge", "true"),
        ("squash", "work w a/g 1"),
        ("rebase", "work w a/f mine"),
    ] {
        let repo = team(&format!("strategy = '{strategy}'"));
        repo.sh(
            "work w a/token hunter2; work w a/kept 1; work w a/f 1; teamtree push --together all",
        );
        review(
            &repo,
            "all",
            "git reset -q --soft origin/main; git rm -qf a/token; put a/f theirs; save",
        );

        let synced = repo.run(&format!("{pending}; teamtree sync w --with origin/all"));
        if pending.ends_with("mine") {
            repo.sh(&format!("put $T/w/a/f both; {}", synced.hint("Edit those")));
        }
        repo.sh("teamtree push w");

        repo.assert_prints("git log -p origin/teamtree/w | grep -c hunter2 || :", "0");
    }
}

#[test]
fn a_push_of_the_team_passes_over_a_pull_request_that_was_closed() {
    let repo =
        team("").after("work w a/f 1; teamtree push; git -C $S/other push -q origin :teamtree/w");

    let said = repo.sh("colleague c 1; teamtree sync; work x b/f 1; teamtree push");
    repo.sh(said.rsplit(": ").next().unwrap());

    repo.assert_prints(
        "xargs < $S/opened",
        "teamtree/w:main teamtree/x:main teamtree/w-2:main",
    );
}

#[test]
fn an_amend_that_the_teammate_has_pulled_is_not_taken_in_twice() {
    let repo = team("").after("work w a/f 1; teamtree push");
    review(
        &repo,
        "teamtree/w",
        "put a/f theirs; git commit -qa --amend -m amended",
    );

    repo.sh("git -C $S/origin.git update-ref refs/pull/1/head teamtree/w");

    repo.sh("git -C $T/w pull -q --rebase; work w a/f mine; teamtree push");

    assert_eq!(subjects_on(&repo, "teamtree/w"), "amended,w: a/f");
    repo.assert_prints("cat $S/opened", "teamtree/w:main");
}

#[test]
fn a_commit_that_is_dropped_below_a_reviewers_gets_a_revert_of_its_own() {
    let repo = team("").after("work w a/f 1; work w a/oops 1; teamtree push");
    review(&repo, "teamtree/w", "put a/note 1; save note");

    repo.sh("git -C $T/w reset -q --hard HEAD~; work w a/g 1; teamtree sync; teamtree push");

    assert_eq!(
        subjects_on(&repo, "teamtree/w"),
        r#"w: a/f,w: a/oops,note,Revert "w: a/oops",w: a/g"#
    );
}

#[test]
fn work_that_was_rebased_after_its_push_is_not_offered_again_once_it_is_merged() {
    let repo = team("").after("work w a/f 1; teamtree push; colleague c 1; work w a/f 2");
    repo.sh("git fetch -q; git -C $T/w rebase -q origin/main");
    review(&repo, "teamtree/w", "true");
    squash_review(&repo, "");

    repo.sh(&repo
        .fails("teamtree push", 4)
        .hint("To put its own commits"));
    repo.fails("git -C $T/w pull", 1)
        .says("no tracking information");
    repo.sh("teamtree push");

    assert_eq!(subjects_on(&repo, "teamtree/w-2"), "w: a/f");
}

#[test]
fn a_stack_must_sync_once_its_bottom_is_squashed() {
    let repo = team("teammates.x.after = 'w'")
        .after("work w a/f 1; teamtree sync; work x b/f 1; teamtree push");
    review(&repo, "teamtree/w", "true");
    squash_review(&repo, ":teamtree/w");

    repo.sh(&repo
        .fails("teamtree push", 4)
        .hint("To put its own commits"));
    repo.sh("teamtree push");

    assert_eq!(subjects_on(&repo, "teamtree/x"), "x: b/f");
}

#[test]
fn the_hint_for_unpushed_work_keeps_to_the_joint_branch() {
    let repo = team("").after("work w a/f 1; teamtree push --together all; work w a/f 2");

    repo.sh(&repo.fails("teamtree cleanup", 5).hint("for review"));

    repo.assert_prints("cat $S/opened; git show origin/all:a/f", "all:main\n2");
}

#[test]
fn a_clone_of_a_single_branch_tracks_the_pull_request() {
    let repo = team("").after("git remote set-branches origin main; work w a/f 1; teamtree push");

    repo.sh("work w a/f 2; git -C $T/w push -q");

    assert_eq!(repo.status_of("w")["remote"], "pushed");
}
