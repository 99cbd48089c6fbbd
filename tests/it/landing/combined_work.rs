//! Bringing the layers together: regenerated files, `try`, a failed `verify`, and shared files.

use serde_json::json;

use crate::support::Sandbox;

/// `lock` lists the files in `deps/`. Its command notes the version that it started from.
fn with_lock(settings: &str, command: &str) -> Sandbox {
    let repo = Sandbox::new().after("put deps/base 1; put lock base; put log 0");
    let repo = repo.team_file(&format!(
        "shared = ['deps/', 'log']
        {settings}
        teammates.w.owns = 'a/'
        teammates.x.owns = 'b/'
        regenerate.lock = 'cat lock >> $S/started-from; {command}'"
    ));
    repo.after("save; teamtree up")
}

const LIST: &str = "ls deps > lock";

fn add_dependency(name: &str) -> String {
    format!("(cd $T/{name}; put deps/of-{name} 1; {LIST}; save)")
}

fn both_add_a_dependency(repo: Sandbox) -> Sandbox {
    repo.after(&add_dependency("w")).after(&add_dependency("x"))
}

#[test]
fn a_lock_file_that_both_changed_is_made_again_from_gits_merge() {
    for strategy in ["merge", "squash", "rebase"] {
        let repo = both_add_a_dependency(with_lock(&format!("strategy = '{strategy}'"), LIST));
        assert!(
            repo.sh("teamtree status")
                .contains("lock: w, x; will be regenerated")
        );
        assert_eq!(
            repo.json("merge --dry-run")["landed"][0]["regenerated"],
            json!(["lock"])
        );

        repo.sh("teamtree cleanup");

        assert_eq!(
            repo.sh("xargs < lock; cat $S/started-from"),
            "base of-w of-x\nbase\nof-w"
        );
        assert_eq!(repo.sh("git status --porcelain"), "");
        repo.assert_no_trace();
        assert_eq!(repo.sh("teamtree undo >&2; cat lock"), "base");
    }
}

#[test]
fn a_lock_file_that_one_side_changed_lands_as_it_is() {
    let repo = with_lock("", "false").after(&add_dependency("w"));

    repo.sh("work x b/f 1; teamtree cleanup");

    assert_eq!(repo.sh("xargs < lock"), "base of-w");
}

#[test]
fn nothing_lands_if_the_command_fails_or_changes_another_file() {
    for (command, told) in [
        ("exit 7", "status 7"),
        ("echo x > a/f", "has changed a/f too"),
    ] {
        let repo = both_add_a_dependency(with_lock("", command));
        let before = repo.sh("git rev-parse main teamtree/w teamtree/x");

        repo.fails("teamtree cleanup", 4).says(told);
        repo.fails("teamtree sync x --with w", 4).says(told);

        assert_eq!(repo.sh("git rev-parse main teamtree/w teamtree/x"), before);
    }
}

#[test]
fn sync_makes_the_lock_file_again() {
    let repo = both_add_a_dependency(with_lock("", LIST)).after("teamtree merge w");

    let report = repo.json("sync x");

    assert_eq!(report["teammates"][0]["regenerated"], json!(["lock"]));
    assert_eq!(
        repo.sh("cd $T/x; xargs < lock; git status --porcelain"),
        "base of-w of-x"
    );
}

#[test]
fn the_hint_for_a_conflict_makes_the_lock_file_again_too() {
    let repo = both_add_a_dependency(with_lock("", LIST)).after("work w log w; work x log x");

    let finish = repo.fails("teamtree sync x --with w", 4).hint("Edit those");
    let status = repo.sh("teamtree status");
    repo.sh(&format!("put $T/x/log both; {finish}; teamtree cleanup"));

    assert!(
        status.contains("commit --no-edit") && status.contains("merge --abort"),
        "{status}"
    );
    assert_eq!(repo.sh("xargs < lock; cat log"), "base of-w of-x\nboth");
}

#[test]
fn a_resolved_conflict_leaves_no_after_behind() {
    let repo = with_lock("", LIST).after("work w log w; work x log x");
    let finish = repo.fails("teamtree sync x --with w", 4).hint("Edit those");
    repo.sh(&format!("put $T/x/log both; {finish}; teamtree merge"));

    repo.sh("put $T/w/a/f draft; work x b/f 1; teamtree merge x");

    assert_eq!(repo.status_of("x")["after"], json!([]));
}

#[test]
fn an_unquoted_file_name_in_regenerate_is_explained() {
    let repo = Sandbox::new().team_file("[regenerate]\nuv.lock = 'uv lock'");

    repo.fails("teamtree up w", 2)
        .says("starts with `uv.` in quotes");
}

fn with_verify(script: &str) -> Sandbox {
    Sandbox::with_team(&format!(
        "setup = 'mkdir -p node_modules/.cache; touch node_modules/.package-lock.json; echo run >> $S/setups-$TEAMTREE_NAME'
        verify = '{script}'
        teammates.w.owns = 'a/'
        teammates.x.owns = 'b/'
        teammates.y.owns = 'c/'"
    ))
}

#[test]
fn try_runs_a_command_on_the_committed_work_and_changes_nothing() {
    let repo = with_verify("false").after("work w a/f 1; work x b/f 2; put $T/x/b/f draft");
    let before = repo.sh("git rev-parse main teamtree/w teamtree/x");

    let all = repo.sh("teamtree try -- cat a/f b/f .env");
    let one = repo.json("try x -- sh -c 'cat a/f; exit 9'");

    assert!(
        all.starts_with("1\n2\nSECRET=1\nBuilt main with w, x in /"),
        "{all}"
    );
    assert_eq!(
        (&one["status"], &one["teammates"]),
        (&json!(9), &json!(["x"]))
    );
    assert_eq!(repo.sh(&format!("cd {}; cat a/f b/f", one["path"])), "a\n2");
    assert_eq!(repo.sh("git rev-parse main teamtree/w teamtree/x"), before);
    repo.fails("teamtree try -- sh -c 'exit 9'", 9);
}

#[test]
fn verify_keeps_its_worktree_and_caches_until_the_team_goes() {
    let repo = with_verify(
        "test ! -e junk; touch junk; echo x >> node_modules/.cache/runs; cp node_modules/.cache/runs $S",
    );

    repo.sh("work w a/f 1; teamtree try; teamtree merge; work x b/f 2; teamtree cleanup");

    assert_eq!(
        repo.sh("cat $S/setups-try-*; xargs < $S/runs"),
        "run\nx x x"
    );
    assert_eq!(
        repo.sh("ls .git/teamtree/rescues | grep -c try- || true"),
        "0"
    );
    repo.assert_no_trace();
}

#[test]
fn the_trial_worktree_is_set_up_again_for_a_new_manifest() {
    let repo = with_verify("true").after("work w a/f 1; teamtree try");

    repo.sh("work w a/package.json '{}'; teamtree try");

    assert_eq!(repo.sh("cat $S/setups-try-*"), "run\nrun");
}

#[test]
fn what_the_lead_changes_in_the_trial_worktree_is_rescued() {
    for next in ["teamtree try", "teamtree cleanup --no-verify"] {
        let repo = with_verify("true").after("work w a/f 1; teamtree try");
        repo.sh("cd $T/try-????????; put b/f committed; save mine; put a/f edited");

        repo.sh(&format!(
            "{next}; git reflog expire --all --expire=now; git gc -q --prune=now"
        ));

        assert_eq!(
            repo.sh("cat .git/teamtree/rescues/*-try-*/files/a/f"),
            "edited"
        );
        assert_eq!(repo.sh("git log --all --format=%s | grep -c mine"), "1");
    }
}

#[test]
fn a_merge_does_not_wait_for_a_try_that_is_still_running() {
    let repo = with_verify("true").after("work w a/f 1");
    let _server = repo.start("exec teamtree try -- sh -c 'touch $S/up; while [ ! -e $S/stop ] && [ -d $S ]; do sleep 0.1; done'");
    repo.await_file("up");

    repo.sh("teamtree merge; touch $S/stop");

    assert_eq!(repo.sh("cat a/f"), "1");
}

#[test]
fn a_failed_verify_is_shown_until_the_work_changes() {
    let repo = with_verify("echo the reason; ! grep -q bad a/f").after("work w a/f bad");
    repo.fails("teamtree cleanup", 4);

    let forecast = &repo.json("status")["forecasts"][0];
    let output = &forecast["failed_verifies"][0]["output"];

    assert_eq!(forecast["exit"], 4);
    assert_eq!(repo.sh(&format!("cat {output}")), "the reason");
    assert!(repo.sh("teamtree log").contains(output.as_str().unwrap()));
    repo.sh("work w a/f good");
    assert_eq!(
        repo.json("status")["forecasts"][0]["failed_verifies"],
        json!([])
    );
}

#[test]
fn blame_finds_the_smallest_set_whose_work_fails() {
    for (script, expected) in [
        ("test ! -e b/new", json!(["x"])),
        ("test ! -e a/new -o ! -e c/new", json!(["w", "y"])),
        ("false", json!([])),
    ] {
        let repo = with_verify(script).after("work w a/new 1; work x b/new 1; work y c/new 1");

        let report = repo.fails("teamtree try --blame --json", 4).json();

        assert_eq!(report["blame"]["teammates"], expected, "{script}");
        repo.fails(&format!("cd {}; {script}", report["path"]), 1);
    }
}

#[test]
fn blame_tells_the_failing_teammate_from_those_that_it_builds_on() {
    let repo =
        Sandbox::with_team("verify = 'test ! -e b/new'\n[teammates.w]\n[teammates.x]\nafter = 'w'");

    repo.sh("work w a/new 1; work x b/new 1");

    repo.fails("teamtree try --blame", 4)
        .says("the work of x fails on main, on top of the work of w");
}

#[test]
fn a_share_shows_in_status_owner_and_brief() {
    let repo = both_edit_one_file(18).after("teamtree give x a/f --share");

    repo.run("teamtree status")
        .says("a/f: w, x; merges cleanly");
    repo.run("teamtree owner a/f").says("by a/; shared with x");
    repo.run("teamtree brief x")
        .says("Shared with you until your work lands: a/f");
}

fn both_edit_one_file(x_line: u32) -> Sandbox {
    let repo = Sandbox::new().after("seq 20 > a/f; save; teamtree up w=a/ x=b/");
    repo.sh(r#"work w a/f "$(sed 2s/.*/owner/ a/f)""#);
    repo.after(&format!(r#"sneak x a/f "$(sed {x_line}s/.*/guest/ a/f)""#))
}

#[test]
fn a_shared_file_has_two_writers_until_the_guest_lands() {
    let repo = both_edit_one_file(18);

    let offer = repo.fails("teamtree merge", 3).hint("let both write");
    assert_eq!(
        repo.fails("teamtree give x a/f", 3).hint("let both write"),
        offer
    );
    repo.sh(&format!("cd $T/w; {offer}; teamtree merge w x"));

    assert_eq!(repo.sh("grep -c -e owner -e guest a/f"), "2");
    assert_eq!(
        repo.json("log")["events"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|event| event["kind"] == "share")
            .count(),
        1
    );
    repo.fails("work x a/f again", 1).says("w owns it");
}

#[test]
fn undo_brings_a_share_back() {
    let repo = both_edit_one_file(18).after("teamtree give x a/f --share; teamtree cleanup");

    repo.sh("teamtree undo; teamtree cleanup");

    assert_eq!(repo.sh("grep -c -e owner -e guest a/f"), "2");
}

#[test]
fn a_conflict_in_a_shared_file_stops_the_merge() {
    let repo = both_edit_one_file(2).after("teamtree give x a/f --share");

    repo.fails("teamtree merge", 4)
        .says("x conflicts with w in a/f");
}

#[test]
fn only_the_owner_or_the_lead_can_share_a_file() {
    let repo = both_edit_one_file(18);

    repo.fails("cd $T/x; teamtree give x a/f --share", 3);
    repo.fails("teamtree give x free --share", 3)
        .says("teamtree claim x free");
}

#[test]
fn the_page_on_landing_shows_real_output() {
    Sandbox::shop().follow("docs/landing.md");
}
