//! `up NAME --pr N` makes a teammate of someone's pull request, and trusts no fork.

use super::*;

/// Pull request 1 changes `b/f`. Its branch `fix` is on the remote, unless it is from a fork.
fn with_pull_request(settings: &str, is_from_fork: bool) -> Sandbox {
    let branch = if is_from_fork {
        ""
    } else {
        "HEAD:refs/heads/fix"
    };
    on_github(&format!("setup = 'touch $S/set-up'\n{settings}")).after(&format!(
        "hook post-checkout 'touch $S/hooked'
        cd $S/other; put b/f theirs; save; git push -q origin HEAD:refs/pull/1/head {branch}
        echo fix > $S/forge/branch; echo {is_from_fork} > $S/forge/from-fork"
    ))
}

#[test]
fn a_writer_takes_on_the_branch_and_pushes_to_it() {
    for settings in ["", "forge = 'none'"] {
        let repo = with_pull_request(settings, false);

        repo.sh("teamtree up fixer --pr 1; work fixer b/g mine; teamtree push");

        repo.assert_prints("git show origin/fix:b/f origin/fix:b/g", "theirs\nmine");
        repo.sh("test -e $S/set-up -a -e $T/fixer/.env -a ! -e $S/opened");
    }
}

#[test]
fn a_teammate_that_has_only_looked_is_removed_without_a_trace() {
    let repo = with_pull_request("", false);

    repo.sh("teamtree up look --pr 1; teamtree remove look");
    repo.assert_prints("git branch --list fix; git show origin/fix:b/f", "theirs");

    repo.sh("teamtree undo; work look b/g mine; teamtree push");
    repo.fails("teamtree remove look", 5);
    repo.assert_prints("git show origin/fix:b/f origin/fix:b/g", "theirs\nmine");
}

#[test]
fn a_forks_code_gets_no_setup_and_no_secret_unless_it_is_trusted() {
    for settings in ["", "forge = 'none'"] {
        let repo = with_pull_request(settings, true);

        repo.run("teamtree up guest --pr 1")
            .exits(0)
            .says("--trust");

        repo.assert_prints(
            "teamtree sync guest > /dev/null; cat $T/guest/b/f",
            "theirs",
        );
        repo.sh("test ! -e $S/set-up -a ! -e $S/hooked -a ! -e $T/guest/.env");
        repo.sh("teamtree up friend --pr 1 --trust --mode read-only; test -e $S/set-up -a -e $T/friend/.env");
    }
}

#[test]
fn a_number_that_no_pull_request_has_is_refused() {
    let repo = with_pull_request("", false);

    repo.fails("teamtree up x --pr 7", 2)
        .says("origin has no pull request 7");

    repo.assert_no_trace();
}

/// The author replaces the commit of pull request 1, and `main` moves on too.
const FORCED_PUSH: &str = "land c/f later; git push -q origin main
    cd $S/other; put b/f better; git commit -qa --amend --no-edit
    git push -qf origin HEAD:refs/pull/1/head HEAD:refs/heads/fix";

#[test]
fn a_review_follows_the_authors_pushes_and_takes_in_nothing_else() {
    let repo = with_pull_request("", false).after("teamtree up review --pr 1 --mode read-only");
    repo.sh(FORCED_PUSH);

    let again = repo.run("teamtree up review --pr 1").exits(0);
    repo.sh(&again.hint("To bring it up to date"));

    let head = repo.sh("git -C $S/other rev-parse HEAD");
    repo.assert_prints("git -C $T/review rev-parse HEAD", &head);
    repo.run("teamtree diff review").says("+better");
    repo.sh("teamtree sync review; teamtree remove review");
}

#[test]
fn a_review_knows_the_pull_requests_target_without_an_into() {
    for forge in ["github", "none"] {
        let repo = with_pull_request("", false).team_file(&format!("forge = '{forge}'"));

        repo.sh("teamtree up review --pr 1 --mode read-only");

        repo.run("teamtree diff review").says("+theirs");
    }
}

#[test]
fn a_commit_in_a_reviews_worktree_is_not_dropped_by_a_sync() {
    let repo = with_pull_request("", false).after(
        "teamtree up review --pr 1 --mode read-only
        cd $T/review; put notes mine; git add notes; git commit -qnm notes",
    );
    repo.sh(FORCED_PUSH);

    let refused = repo.fails("teamtree sync review", 5);
    repo.assert_prints("cat $T/review/notes", "mine");

    repo.sh(&refused.hint("To give up"));
    repo.assert_prints("cat $T/review/b/f", "better");
}
