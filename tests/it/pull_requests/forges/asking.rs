//! The forge's answer outranks the refs, and a forge that fails stops nothing.

use super::*;

fn pull_request(repo: &Sandbox) -> Value {
    repo.status_of("w")["pull_requests"][0].clone()
}

#[test]
fn status_shows_checks_and_reviews_and_asks_only_with_fetch() {
    let repo = pushed();
    let checks = [
        job(1, "test", "FAILURE"),
        job(2, "lint", "FAILURE"),
        job(3, "lint", "SUCCESS"),
    ];
    set(&repo, &checks_of_head(&repo), &checks);
    set(&repo, "reviews", &[request_for_changes("")]);

    repo.sh("rm $S/forge/requests; teamtree status; test ! -e $S/forge/requests");
    assert_eq!(pull_request(&repo)["checks"], json!([]));

    repo.run("teamtree status --fetch")
        .says("#1 has a failed check")
        .says("1 check failed, 1 check passed, changes requested by ada (just now)")
        .says("teamtree feedback w");
}

#[test]
fn the_checks_of_an_earlier_commit_are_not_shown() {
    let repo = pushed();
    set(&repo, &checks_of_head(&repo), &[job(1, "test", "FAILURE")]);

    repo.sh("work w a/f 2; teamtree push");

    assert_eq!(pull_request(&repo)["checks"], json!([]));
}

#[test]
fn a_closed_pull_request_is_closed_although_its_branch_stays() {
    let repo = pushed().after("echo CLOSED > $S/forge/state");

    repo.run("teamtree push").exits(0).says("was closed");

    assert_eq!(repo.status_of("w")["remote"], "closed");
    repo.sh("teamtree cleanup; test -d $T/w; work w a/f 2; teamtree push");
    repo.assert_prints("xargs < $S/opened", "teamtree/w teamtree/w-2");
}

#[test]
fn a_pull_request_that_is_opened_again_goes_on() {
    let repo = pushed().after("echo CLOSED > $S/forge/state; teamtree status --fetch");

    repo.sh("rm $S/forge/state; work w a/f 2; teamtree push");

    repo.assert_prints(
        "cat $S/opened; git show origin/teamtree/w:a/f",
        "teamtree/w\n2",
    );
}

#[test]
fn a_merge_is_known_whatever_it_has_changed() {
    let repo = pushed();
    merge(&repo, "put a/f rewritten");

    repo.sh("teamtree cleanup");

    repo.assert_no_trace();
}

#[test]
fn what_was_pushed_after_the_merge_is_still_to_land() {
    let repo = pushed();
    merge(&repo, "put a/f rewritten");

    repo.sh(
        "work w a/late 1; git -C $T/w push -q; teamtree cleanup || :; teamtree sync; teamtree push",
    );

    repo.assert_prints(
        "git diff --name-only origin/main teamtree/w; cat $T/w/a/f",
        "a/late\nrewritten",
    );
    repo.assert_prints("grep -c . $S/opened", "2");
}

#[test]
fn the_pull_request_of_an_earlier_teammate_with_that_name_is_not_taken_for_its_own() {
    let repo = pushed();
    merge(&repo, "");
    repo.sh("teamtree cleanup; git push -q origin :teamtree/w");

    repo.sh("teamtree up; work w a/f 2; teamtree push; teamtree cleanup; test -d $T/w");

    assert_eq!(pull_request(&repo)["state"], "pushed");
}

#[test]
fn a_forge_that_fails_is_named_and_stops_nothing() {
    for (fault, words) in [
        (
            r"printf '403 Forbidden\nX-Ratelimit-Remaining: 0\n\n{}' > failure",
            "rate limit",
        ),
        (r"printf '502 Bad Gateway\n\n<html>' > failure", "HTTP 502"),
        (r"printf '200 OK\n\n<html>' > failure", "cannot be read"),
        (
            r"printf '401 Unauthorized\n\n{}' > failure",
            "not logged in",
        ),
        ("touch slow", "said nothing"),
    ] {
        let repo = pushed().after(&format!("cd $S/forge; {fault}"));
        let patience = if fault == "touch slow" { 3 } else { 60 };

        let push = format!("work w a/f 2; TEAMTREE_NETWORK_TIMEOUT={patience} teamtree push");
        repo.run(&push).exits(0).says("github.invalid").says(words);

        repo.assert_prints("git show origin/teamtree/w:a/f", "2");
        assert!(
            pull_request(&repo)["forge_failure"]
                .as_str()
                .unwrap()
                .contains(words)
        );
    }
}

#[test]
fn no_forge_is_asked_if_the_team_file_says_so_and_a_missing_login_is_not_complained_of() {
    let repo = on_github("forge = 'none'").after("teamtree up; work w a/f 1; teamtree push");
    repo.sh("test ! -e $S/forge/requests");

    let repo = on_forge("github", "").with_program("gh", "exit 4");
    let push = repo
        .run("teamtree up; work w a/f 1; teamtree push; teamtree sync")
        .exits(0);
    assert!(!push.stderr.contains("gh"), "{}", push.stderr);
    assert_eq!(pull_request(&repo)["number"], 1);
    repo.fails("teamtree feedback", 1)
        .says("gh auth login --hostname github.invalid");
}

#[test]
fn the_team_file_names_the_forge_of_another_host() {
    let answer =
        r#"echo "$*" > $S/asked; printf 'HTTP/2.0 '; bash $PROJECT/tests/forges/github.sh "$*""#;
    let repo = on_forge("code", "forge = 'github'").with_program("gh", answer);

    repo.sh("teamtree up; work w a/f 1; teamtree push");

    repo.sh("grep -q -- '--hostname code.invalid' $S/asked");
}

#[test]
fn a_pull_request_that_teammates_share_is_asked_about_once() {
    let repo = on_github("teammates.x.owns = 'b/'").after(
        "teamtree up; work w a/f 1; work x b/f 1; teamtree push --together both
        teamtree status --fetch; : > $S/forge/requests",
    );

    repo.sh("teamtree status --fetch");

    repo.assert_prints("grep -c headRefOid $S/forge/requests", "1");
}
