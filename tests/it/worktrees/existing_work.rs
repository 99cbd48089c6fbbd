//! Starting from where the user is: edits in progress, worktrees that exist, and review.

use crate::support::Sandbox;

const CHANGES: &str = "git status --porcelain -uall | tr '\\n' ,";

/// The lead has an edit on top of a staged one, a new file, a deletion, and an edit of nobody's.
fn with_edits() -> Sandbox {
    Sandbox::new().after(
        "put a/gone old; put a/f old; put b/f old; put notes old; save
        put a/f staged; git add a/f; put a/f edited; rm a/gone; put b/deep/new new; put notes mine",
    )
}

#[test]
fn changes_move_to_their_owners_as_they_were_staged_and_undo_puts_them_back() {
    let repo = with_edits();
    let before = repo.sh(CHANGES);
    repo.sh("teamtree up w=a/ x=b/ --take-changes --dry-run | grep 'To move to w: a/f, a/gone'");
    repo.assert_prints(CHANGES, &before);

    repo.sh("teamtree up w=a/ x=b/ --take-changes | grep 'not in any worktree: notes'");

    repo.assert_prints(CHANGES, " M notes,");
    repo.assert_prints(&format!("cd $T/w; {CHANGES}"), "MM a/f, D a/gone,");
    repo.assert_prints(
        "git -C $T/w show :a/f; cat $T/w/a/f $T/x/b/deep/new",
        "staged\nedited\nnew",
    );
    repo.sh("put $T/x/b/deep/new more; teamtree undo | grep 'too: b/deep/new'");
    repo.assert_prints(CHANGES, &before);
    repo.assert_prints(
        "git show :a/f; cat a/f b/deep/new $T/x/b/deep/new",
        "staged\nedited\nnew\nmore",
    );
    repo.assert_prints(&format!("cd $T/w; {CHANGES}"), "");
}

#[test]
fn one_teammate_without_patterns_gets_all_and_undo_overwrites_no_newer_edit() {
    let repo = with_edits().after("teamtree up w --take-changes");
    repo.assert_prints(CHANGES, "");

    repo.fails("put notes newer; teamtree undo", 4)
        .says("you have changed notes");

    repo.assert_prints(
        "git checkout -q notes; teamtree cleanup --commit > /dev/null; cat notes",
        "mine",
    );
}

#[test]
fn a_change_stays_if_the_teammate_has_another_version_of_the_file() {
    let repo = with_edits().after("teamtree up w=a/; work w a/f its-own; put $T/w/a/gone its-own");

    repo.sh("teamtree up w --take-changes");

    repo.assert_prints("cat a/f $T/w/a/f $T/w/a/gone", "edited\nits-own\nits-own");
}

#[test]
fn no_crash_while_changes_move_loses_one() {
    for step in 1.. {
        let repo = with_edits().after("teamtree up p; work p landed 1; teamtree cleanup");
        let before = repo.sh(CHANGES);

        let taking = format!(
            "TEAMTREE_CRASH_AT={step} teamtree up w=a/ x=b/ --take-changes > /dev/null && echo whole || true"
        );
        let is_whole = repo.sh(&taking) == "whole";

        repo.sh("teamtree undo; test -f landed");
        repo.assert_prints(CHANGES, &before);
        repo.assert_prints("git show :a/f; cat a/f b/deep/new", "staged\nedited\nnew");
        if is_whole {
            return assert!(step > 6);
        }
    }
}

#[test]
fn an_edit_that_equals_the_incoming_file_is_not_in_the_way() {
    let repo =
        Sandbox::with_w().after("work w a/f same; work w a/new same; put a/f same; put a/new same");
    let before = repo.sh(CHANGES);
    repo.sh("put .git/hooks/reference-transaction '#!/bin/sh\n! grep -q heads/main'; chmod +x .git/hooks/ref*");
    repo.fails("teamtree merge", 1);
    repo.assert_prints(CHANGES, &before);

    repo.sh("rm .git/hooks/reference-transaction; teamtree merge");

    repo.assert_prints(&format!("{CHANGES}; cat a/new"), "same");
    repo.sh("teamtree undo");
    repo.assert_prints(CHANGES, &before);
}

#[test]
fn a_file_that_was_claimed_by_writing_is_free_once_it_has_landed() {
    for landing in ["teamtree merge w", "git merge -q teamtree/w; teamtree sync"] {
        let repo = Sandbox::new().after("teamtree up w x; teamtree claim w b/f; work w a/f first");

        repo.sh(&format!("{landing}; teamtree sync x; work x a/f second"));

        assert_eq!(repo.status_of("w")["claims"], serde_json::json!(["b/f"]));
    }
    let repo =
        Sandbox::new().after("teamtree up w x; work w a/f first; teamtree merge; teamtree undo");
    assert_eq!(repo.status_of("w")["claims"], serde_json::json!(["a/f"]));
}

fn with_a_worktree(how: &str) -> Sandbox {
    Sandbox::new().after(&format!(
        "put .gitignore '.env*'; save; put .env KEY=9f2Kq7xW4mB8zR1tV6cN; put .env.local A=1
        git worktree add -q {how} $S/old; cp .env $S/old; put $S/old/a/f work; git -C $S/old commit -qam work"
    ))
}

#[test]
fn an_adopted_worktree_lands_and_keeps_its_branch_and_its_settings() {
    for (how, branch) in [("-b fix", "fix"), ("--detach", "teamtree/old")] {
        let repo = with_a_worktree(how);

        repo.sh(&repo.sh("teamtree status | grep -e --adopt"));

        repo.assert_prints(
            "cat $S/old/.env.local; teamtree path old | grep -c $S/old",
            "A=1\n1",
        );
        repo.fails(
            "cd $S/old; cp .env leak; git add leak; git commit -m leak",
            1,
        )
        .says("KEY");
        repo.sh("git -C $S/old rm -qf leak; teamtree cleanup | grep 'Rescued from old: .env '");
        repo.assert_prints(
            &format!("test ! -e $S/old; git show {branch}:a/f; cat a/f"),
            "work\nwork",
        );
        repo.sh("teamtree undo; test -f $S/old/.env");
    }
}

#[test]
fn neither_a_crash_nor_a_failed_setup_removes_a_worktree_that_is_being_adopted() {
    for attempt in [
        "TEAMTREE_CRASH_AT=1 teamtree up w",
        "teamtree up w --setup false",
    ] {
        let repo = with_a_worktree("-b fix").after("put $S/old/draft mine");

        repo.sh(&format!(
            "if {attempt} --adopt ../old; then false; fi; teamtree up x=b/"
        ));

        repo.sh("(cd $S/old; teamtree up w --adopt . --no-setup); test -f $S/old/draft; teamtree path w");
    }
}

#[test]
fn only_a_linked_worktree_of_nobody_s_can_be_adopted() {
    let repo = with_a_worktree("-b fix").after("teamtree up x=b/");

    repo.fails("teamtree up w --adopt .", 2)
        .says("main checkout");
    repo.fails("teamtree up w --adopt $T/x", 2)
        .says("x's already");
    repo.fails("teamtree up w --adopt $S/old/a", 2)
        .says("not the top");
    repo.sh(&repo
        .fails("teamtree up w --branch fix", 2)
        .hint("To make a teammate"));
}

#[test]
fn diff_narrows_compares_and_lists_commits() {
    let repo = Sandbox::new().after(
        "teamtree up w x --mode scratch; work w a/f one; work w b/f same; work x b/f same; put $T/x/new 1
        land later lead; teamtree sync w",
    );

    repo.assert_prints("cd a; teamtree diff w --name-only -- .", "a/f");
    repo.assert_prints("teamtree diff w x --name-only | xargs", "a/f new");
    repo.assert_prints("teamtree diff w --commits -- a | wc -l | xargs", "1");
}

#[test]
fn drop_takes_chosen_files_into_a_rescue_and_the_rest_lands() {
    let repo =
        Sandbox::with_w().after("work w a/f good; work w a/bad/one bad; put $T/w/a/bad/two bad");
    repo.fails("teamtree drop w a/typo", 2)
        .says("no unlanded change to a/typo");

    repo.sh("teamtree drop w a/bad; teamtree cleanup");

    repo.assert_prints(
        "test ! -e a/bad; cat a/f .git/teamtree/rescues/*/files/a/bad/*",
        "good\nbad\nbad",
    );
}

#[test]
fn init_shares_what_changes_with_everything_and_keeps_tests_with_their_code() {
    let repo = Sandbox::new().after(
        "for n in $(seq 12); do for it in a b; do
            put $it/code $n; put $it/tests/it $n; put .changeset/$it$n $n; save
        done; done",
    );

    repo.sh("teamtree init | grep '^24 of the last 2. commits'");

    repo.sh("grep '^shared.*changeset/' teamtree.toml; teamtree up");
    assert_eq!(repo.json("owner a/tests/it")["paths"][0]["owner"], "a");
}

#[test]
fn an_edit_that_is_hidden_from_git_status_stays_with_the_lead() {
    for flag in ["--skip-worktree", "--assume-unchanged"] {
        let repo = Sandbox::new().after(&format!(
            "git update-index {flag} a/f; put a/f local; put b/f work"
        ));

        repo.sh("teamtree up w --take-changes");

        repo.assert_prints("cat a/f b/f $T/w/a/f $T/w/b/f | xargs", "local b a work");
    }
}

#[test]
fn a_link_that_is_taken_means_the_same_in_the_worktree() {
    let repo = Sandbox::new()
        .after("put $S/outside 1; ln -s $PWD/b/f a/inner; ln -s ../../outside a/outer; git add a");

    repo.sh("teamtree up w --take-changes; test $T/w/a/inner -ef $T/w/b/f; test -f $T/w/a/outer");

    repo.assert_prints(
        "teamtree undo > /dev/null; readlink a/outer; ls $T/w/a",
        "../../outside\nf",
    );
}
