//! How much of the log is shown.

use crate::support::Sandbox;

#[test]
fn the_log_shows_the_latest_events_unless_asked_for_more() {
    let repo = Sandbox::with_w().after(
        "log=.git/teamtree/log.jsonl
        for n in $(seq 149); do cat $log; done > $S/lines; cat $S/lines >> $log
        teamtree claim w c",
    );

    let latest = repo.json("log");

    assert_eq!(latest["events"][99]["kind"], "claim");
    assert_eq!(latest["earlier_events"], 51);
    assert_eq!(repo.json("log -n 1")["events"][0]["kind"], "claim");
    assert_eq!(repo.json("log --all")["events"][150]["kind"], "claim");
    repo.run("teamtree log")
        .says("To see 51 earlier events too, add --all.");
}

#[test]
fn an_event_behind_one_that_was_cut_short_is_shown() {
    let repo = Sandbox::with_w().after(r#"printf '{"time":"20' >> .git/teamtree/log.jsonl"#);

    repo.sh("teamtree up x=b/");

    assert_eq!(repo.json("log")["events"][1]["detail"], "x");
    assert!(!repo.sh("teamtree log -n 0").contains("Nothing"));
}
