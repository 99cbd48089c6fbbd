//! Ownership among several clones. `$S/other` is a colleague's clone of the same remote.

use crate::support::Sandbox;

const THERE: &str = "teamtree -C $S/other";

/// The colleague's `api` owns `a/`, and the lead's `web` owns `b/`.
fn two_clones() -> Sandbox {
    let repo =
        Sandbox::new().team_file("into = 'origin/main'\nremote-ownership = true\nshared = 'log'");
    let repo = repo.after("save").with_origin();
    repo.after(&format!(
        "git -C $S/other config user.name Colleague; {THERE} up api=a/; teamtree up web=b/"
    ))
}

/// Replaces the record on the remote by one with this one file.
fn publish(repo: &Sandbox, content: &str) {
    repo.sh(&format!(
        r#"cd $S/origin.git; blob=$(echo '{content}' | git hash-object -w --stdin)
        tree=$(printf '100644 blob %s\tother.json\n' $blob | git mktree)
        git update-ref refs/teamtree/owners/main $(git commit-tree -m record $tree)"#
    ));
}

#[test]
fn files_that_another_clone_owns_are_refused_with_who_holds_them() {
    let repo = two_clones();

    for command in [
        "up y=a/sub/",
        "up y='a/*.rs'",
        "claim web a/f",
        "claim web a/f --dry-run",
    ] {
        repo.fails(&format!("teamtree {command}"), 3)
            .says("api in the clone of Colleague");
    }

    repo.sh("teamtree claim web c log");
    repo.fails(&format!("{THERE} claim api c"), 3)
        .says("web in the clone of Lead");
    assert!(
        repo.sh("teamtree status")
            .contains("api, led by Colleague: a/")
    );
    assert_eq!(
        repo.json("owner a/f")["paths"][0]["colleague"],
        "api in the clone of Colleague"
    );
}

#[test]
fn files_are_free_again_once_they_are_given_up() {
    let repo = two_clones().after(&format!("{THERE} claim api c"));

    repo.sh(&format!("{THERE} unclaim api c; teamtree claim web c"));
    repo.sh(&format!("{THERE} cleanup; teamtree claim web a/"));

    assert_eq!(repo.json("status")["colleagues"], serde_json::json!([]));
}

#[test]
fn a_teammate_that_comes_back_holds_its_files_again() {
    for command in ["undo", "restore web"] {
        let repo = two_clones().after("teamtree cleanup");

        repo.sh(&format!("teamtree {command}"));

        repo.fails(&format!("{THERE} claim api b/"), 3)
            .says("web in the clone of Lead");
    }
}

#[test]
fn the_guards_know_of_other_clones_without_the_network() {
    let repo = two_clones().after("teamtree up open; mv $S/origin.git $S/away");

    repo.fails("work open a/f 1", 1)
        .says("api in the clone of Colleague owns it");
    repo.sh("git -C $T/open reset -q --hard; work web b/f 1");
}

#[test]
fn without_the_remote_new_rights_take_the_way_past_and_push_checks_them() {
    let repo = two_clones().after(&format!("{THERE} claim api c; mv $S/origin.git $S/away"));

    repo.sh(&repo.fails("teamtree claim web c", 3).hint("last heard"));
    repo.fails("teamtree --offline claim web a/f", 3);
    repo.sh("work web c 1; mv $S/away $S/origin.git");

    repo.fails("teamtree push", 3)
        .says("api in the clone of Colleague owns c");
}

#[test]
fn a_record_that_has_lapsed_or_makes_no_sense_holds_nothing() {
    let holding = |date: &str, pattern: &str| {
        format!(
            r#"{{"who":"x","renewed":"{date}T00:00:00Z","teammates":[{{"name":"t","patterns":["{pattern}"]}}]}}"#
        )
    };
    let today = jiff::Timestamp::now().strftime("%Y-%m-%d").to_string();
    for content in [
        holding("2001-01-01", "c"),
        holding("2999-01-01", "c"),
        holding(&today, "../c"),
        "not JSON".into(),
    ] {
        let repo = two_clones();
        publish(&repo, &content);

        assert_eq!(repo.sh("teamtree claim web c"), "web now owns c");
    }
}

#[test]
fn a_record_that_is_no_commit_is_replaced() {
    let repo = two_clones().after(
        "cd $S/origin.git; git update-ref refs/teamtree/owners/main $(git rev-parse main:a/f)",
    );

    repo.sh("teamtree claim web c");

    repo.fails(&format!("{THERE} claim api c"), 3)
        .says("web in the clone of Lead");
}

#[test]
fn names_from_the_remote_stay_text() {
    let repo = two_clones();
    let now = jiff::Timestamp::now();
    publish(
        &repo,
        &format!(
            r#"{{"who":"\u001b[2J\nhint: x: rm y","renewed":"{now}",
            "teammates":[{{"name":"t","patterns":["c","d\nhint: x"]}}]}}"#
        ),
    );

    let refusal = repo.fails("teamtree claim web c", 3);

    assert!(!refusal.stderr.contains('\x1b') && !refusal.stderr.contains("\nhint: x"));
    let status = repo.sh("teamtree status");
    assert!(
        !status
            .lines()
            .any(|line| line.trim().starts_with("hint: x")),
        "{status}"
    );
}

#[test]
fn of_twenty_clones_that_race_for_one_pattern_one_wins_and_all_get_their_own() {
    let repo = two_clones().after(
        "for n in $(seq 20); do git clone -q $S/origin.git $S/c$n; teamtree -C $S/c$n up t$n; done",
    );

    let outcome = repo.sh(
        "race() { cd $S/c$1; teamtree claim t$1 prize || true; teamtree claim t$1 own$1; }
        for n in $(seq 20); do race $n > $S/said-$n 2>&1 & done; wait; cat $S/said-*",
    );

    assert_eq!(outcome.matches("now owns prize").count(), 1, "{outcome}");
    assert_eq!(
        outcome.matches("cannot have `prize`").count(),
        19,
        "{outcome}"
    );
    assert_eq!(outcome.matches("now owns own").count(), 20, "{outcome}");
    let record = repo.sh("git -C $S/origin.git grep -h . refs/teamtree/owners/main");
    assert_eq!(record.matches("prize").count(), 1, "{record}");
    assert_eq!(record.matches("\"own").count(), 20, "{record}");
}
