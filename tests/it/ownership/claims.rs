//! How files change hands while the work goes on.

use serde_json::{Value, json};

use crate::support::Sandbox;

fn two() -> Sandbox {
    Sandbox::new().after("teamtree up w=a/ x=b/")
}

fn owner(repo: &Sandbox, path: &str) -> Value {
    repo.json(&format!("owner {path}"))["paths"][0]["owner"].clone()
}

#[test]
fn a_claim_takes_only_what_nobody_owns() {
    let repo = two().after("teamtree claim w docs/ top.md");

    for pattern in ["a/f", "'**/*.md'", "docs/new", "'*'"] {
        let refusal = repo.fails(&format!("teamtree claim x {pattern}"), 3);

        refusal.says("w owns");
    }
}

#[test]
fn a_claim_holds_until_it_is_returned() {
    let repo = two().after("teamtree claim w docs/ top.md");

    let refusal = repo.fails("teamtree up y=docs/api/", 3);
    repo.sh("teamtree unclaim w docs; teamtree claim x docs/new");

    refusal.says("teamtree unclaim w docs/");
    assert_eq!(owner(&repo, "docs/new"), "x");
    assert_eq!(owner(&repo, "docs/other"), Value::Null);
}

#[test]
fn only_a_claim_can_be_returned() {
    let repo = two().after("teamtree claim w top.md");

    let refusal = repo.fails("teamtree unclaim w a/", 2);

    refusal.says("no claim within");
}

#[test]
fn a_first_write_claims_the_file() {
    let repo = Sandbox::new().after("teamtree up p q");

    repo.sh("work p a/f 1");

    assert_eq!(repo.status_of("p")["claims"], json!(["a/f"]));
    repo.fails("work q a/f 2", 1).says("p owns it");
}

#[test]
fn a_handover_outranks_the_file_until_the_teammate_goes() {
    let repo = two();

    repo.sh("teamtree give x a/f; teamtree up w=a/");

    assert_eq!(owner(&repo, "a/f"), "x");
    assert_eq!(owner(&repo, "a/g"), "w");

    repo.sh("teamtree cleanup x");

    assert_eq!(owner(&repo, "a/f"), "w");
}

#[test]
fn a_teammate_cannot_widen_its_rights() {
    let repo = Sandbox::with_team(
        "teammates.w.owns = 'a/'
        teammates.x.owns = 'b/'
        teammates.r.mode = 'read-only'",
    );
    repo.sh("teamtree claim x c");

    for attempt in [
        "give w b/f",
        "give x free",
        "up w=a/,d/",
        "up w --mode scratch",
        "up x=d/",
        "up thief=b/f",
        "up --file teamtree.toml",
        "unclaim x c",
        "claim x d",
        "merge w --into other",
    ] {
        repo.fails(&format!("cd $T/w; teamtree {attempt}"), 3);
        repo.fails(&format!("teamtree run w -- teamtree -C $PWD {attempt}"), 3);
    }
    repo.fails("cd $T/r; teamtree up r --mode write", 3);
    repo.fails("cd $T/r; teamtree claim r d", 3);
    repo.sh(
        r#"put $T/w/teamtree.toml 'shared = "**"'; put teamtree.toml 'teammates.w.owns = "**"'"#,
    );
    repo.sh("cd $T/w; teamtree up; teamtree give x a/g");

    assert_eq!(owner(&repo, "b/f"), "x");
    assert_eq!(owner(&repo, "a/g"), "x");
}

#[test]
fn a_file_with_unlanded_changes_does_not_change_hands() {
    for change in ["put $T/w/a/f 1", "work w a/f 1"] {
        let repo = two().after(change);

        for attempt in ["y=a/f", "w=c/", "w --mode read-only", "w --mode scratch"] {
            let refusal = repo.fails(&format!("teamtree up {attempt}"), 3);

            refusal.says("teamtree merge w");
        }

        repo.sh(&repo.fails("teamtree give x a/", 3).hint("merge w"));
        repo.sh("teamtree give x a/; teamtree sync; work x a/f 2; teamtree cleanup");

        repo.assert_prints("cat a/f", "2");
    }
}

#[test]
fn a_free_file_with_unlanded_changes_is_neither_claimed_nor_returned() {
    let repo = Sandbox::new().after("teamtree up p q; put $T/p/a/f uncommitted; work q b/f 1");

    repo.fails("teamtree claim q a/f", 3).says("merge p");
    repo.fails("teamtree unclaim q b/f", 3).says("merge q");
}

#[test]
fn split_deals_the_files_out_evenly_and_for_good() {
    let repo = Sandbox::new().after("for i in $(seq 72); do put posts/$i.md $i; done; save");
    let count = "teamtree owner posts/*.md | awk '{print $2}' | sort | uniq -c | xargs";

    for _ in 0..2 {
        repo.sh("teamtree up a b c --split 'posts/*.md'");

        repo.assert_prints(count, "24 a 24 b 24 c");
    }
    repo.fails("work a posts/9.md fast", 1).says("c owns it");
}

#[test]
fn every_hint_of_the_gate_leads_to_a_merge_that_lands() {
    let odd_names = "sneak w b/f 1; sneak w 'c/[id] x' 1; sneak w -dash 1";
    let uncommitted = "put $T/w/b/f 1; put $T/w/new 1; put $T/w/added 1; git -C $T/w add added";
    let deleted_and_changed = "rm $T/w/b/f; sneak w a/f 2; land b/f moved";
    for (trouble, hint, landed) in [
        ("sneak w c/new 1", "claim", "a/f c/new"),
        ("sneak w b/f 1", "give", "a/f b/f"),
        (odd_names, "To drop", "a/f"),
        (uncommitted, "To drop", "a/f"),
        (deleted_and_changed, "To drop", "a/f b/f"),
        ("put $T/w/a/g 1", "--commit", "a/f a/g"),
    ] {
        let repo = two().after("git tag start; work w a/f 1").after(trouble);

        repo.sh(&repo.run("teamtree cleanup").hint(hint));
        repo.sh("teamtree cleanup");

        let changed = repo.sh("git diff --name-only start main | xargs");
        assert_eq!(changed, landed, "{trouble}");
    }
}

#[test]
fn the_log_tells_who_tried_what() {
    let repo = two().after(
        "cd $T/w
        teamtree claim w c
        teamtree give x a/f
        teamtree claim w b/f || true
        work w b/f 1 || true",
    );

    let log = repo.json("log");

    let mut told = Vec::new();
    for event in log["events"].as_array().unwrap() {
        let by = event["by"].as_str().unwrap_or("lead");
        told.push(format!("{by} {}", event["kind"].as_str().unwrap()));
    }
    assert_eq!(
        told,
        ["lead up", "w claim", "w give", "w refusal", "w refusal"]
    );
    let text = repo.sh("teamtree log");
    assert!(text.contains("commit: w may not write b/f"), "{text}");
}
