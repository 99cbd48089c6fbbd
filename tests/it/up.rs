use serde_json::json;

use crate::support::Sandbox;

#[test]
fn a_cross_layer_build_lands_whole_and_leaves_no_trace() {
    let repo = Sandbox::new().after("teamtree up api=a/ web=b/ tests=a/tests/,b/tests/ idle=docs/");
    repo.sh("work api a/f api; work web b/f web; work tests a/tests/t t; teamtree cleanup");
    assert_eq!(
        repo.sh("cat a/f b/f a/tests/t; git status --porcelain"),
        "api\nweb\nt"
    );
    assert_eq!(
        repo.sh("git reflog main | wc -l").trim(),
        "2",
        "the target moves once"
    );
    repo.assert_no_trace();
}

#[test]
fn running_it_again_applies_changes_and_harms_no_work() {
    let repo = Sandbox::with_team("setup = 'echo ran >> $S/setups'\n[teammates.w]\nowns = ['a/']");
    repo.sh("put $T/w/a/f draft");
    assert_eq!(repo.json("up")["teammates"][0]["change"], "unchanged");
    repo.sh("sed -i.bak \"s|'a/'|'a/', 'b/'|\" teamtree.toml");
    assert_eq!(repo.json("up")["teammates"][0]["owns"], json!(["a/", "b/"]));
    assert_eq!(repo.sh("cat $T/w/a/f $S/setups"), "draft\nran");
}

#[test]
fn a_repeated_name_adds_its_patterns() {
    assert_eq!(
        Sandbox::new().json("up w=a/ 'w=b/,*.{md,txt}'")["teammates"][0]["owns"],
        json!(["a/", "b/", "*.{md,txt}"])
    );
}

#[test]
fn the_command_line_outlasts_an_unchanged_file() {
    let repo = Sandbox::with_team("[teammates.w]\nowns = 'a/'\nmode = 'read-only'");
    repo.sh("teamtree up w --mode write; work w a/f planned; teamtree up; teamtree cleanup");
    assert_eq!(repo.sh("cat a/f"), "planned");
}

#[test]
fn setups_run_side_by_side() {
    let setup = "touch $S/$TEAMTREE_NAME; for i in $(seq 3000); do test -e $S/p -a -e $S/q && exit; sleep 0.02; done; false";
    let repo = Sandbox::new().team_file(&format!("setup = '{setup}'"));
    assert_eq!(repo.json("up p q")["teammates"][1]["change"], "created");
}

#[test]
fn each_teammate_has_its_own_ports_and_variables() {
    let repo = Sandbox::with_team(
        "[env]\nURL = 'x:{port+1}/{name} {\"a\": $HOME}'\nN = 3\n[teammates.p]\n[teammates.Q]",
    );
    let port = |name: &str| {
        repo.sh(&format!("teamtree run {name} -- printenv TEAMTREE_PORT"))
            .parse::<u16>()
            .unwrap()
    };
    assert!(port("p").abs_diff(port("Q")) >= 10);
    let shown = repo.sh(
        "teamtree run p -- sh -c 'pwd; echo \"$URL\" $N $TEAMTREE_NAME $TEAMTREE_PATH $TEAMTREE_LEAD $TEAMTREE_OUT'",
    );
    let (path, lead) = (
        repo.worktree("p").display().to_string(),
        repo.lead().display().to_string(),
    );
    assert_eq!(
        shown,
        format!(
            "{path}\nx:{}/p {{\"a\": $HOME}} 3 p {path} {lead} {path}.out",
            port("p") + 1
        )
    );
    assert!(
        repo.sh("teamtree run Q -- printenv COMPOSE_PROJECT_NAME")
            .starts_with("q-")
    );
}

#[test]
fn a_failing_filter_hook_or_setup_leaves_no_teammate() {
    for sabotage in [
        "land .gitattributes 'a/f filter=x'; git config filter.x.smudge false; git config filter.x.clean cat; git config filter.x.required true",
        "hook post-checkout 'exit 1'",
        "put teamtree.toml 'setup = \"test $TEAMTREE_NAME = p\"'",
    ] {
        let repo = Sandbox::new().after(sabotage);
        let before = repo.fingerprint();
        repo.fails("teamtree up p=a/ q=b/ --into new", 1)
            .says("No teammate was made");
        assert_eq!(repo.fingerprint(), before, "{sabotage}");
    }
}

#[test]
fn a_failure_takes_back_the_changes_to_existing_teammates_too() {
    let repo = Sandbox::with_w();
    repo.fails("teamtree up w=b/ x=a/ --setup false", 1);
    assert_eq!(repo.status_of("w")["owns"], json!(["a/"]));
}

#[test]
fn teardown_runs_before_removal_and_its_failure_keeps_the_worktree() {
    let repo = Sandbox::with_team("teardown = 'cat a/f > $S/seen; test -e $S/ok'\n[teammates.w]");
    repo.fails("teamtree cleanup", 5).says("teardown failed");
    assert_eq!(
        repo.sh("touch $S/ok; teamtree cleanup >&2; cat $S/seen"),
        "a"
    );
    repo.assert_no_trace();
}

#[test]
fn no_setup_runs_none_of_the_checked_out_code() {
    let repo = Sandbox::new().team_file("setup = 'touch $S/ran'\nteardown = 'touch $S/ran'");
    repo.sh("git config core.hooksPath hooks; git switch -qc pr; put hooks/post-checkout 'touch $S/ran'; chmod +x hooks/*; git add hooks; git commit -qm pr; git switch -q main");
    repo.sh("teamtree up r --base pr --mode read-only --no-setup --no-carry; teamtree cleanup");
    assert!(!repo.top.join("ran").exists());
}

#[test]
fn the_base_decides_the_target() {
    let repo = Sandbox::new()
        .after("git branch dev; git switch -qc side; land b/f side; git tag outside; git switch -q main; land a/f 2");
    let target = |arguments: &str| {
        repo.json(&format!("up w --dry-run {arguments}"))["teammates"][0]["target"].clone()
    };
    assert_eq!(target(""), "main");
    assert_eq!(target("--base dev"), "dev");
    assert_eq!(target("--base HEAD~1"), "main");
    assert_eq!(target("--base outside"), json!(null));
    assert_eq!(target("--base outside --into new"), "new");
    repo.sh("git switch -q --detach");
    assert_eq!(target(""), json!(null));
}

#[test]
fn work_without_a_target_waits_for_into() {
    let repo = Sandbox::new().after("git switch -q --detach; teamtree up w=a/; work w a/f new");
    repo.sh(&repo.fails("teamtree cleanup", 5).hint("--into"));
    assert_eq!(
        repo.sh("teamtree cleanup >&2; git show work/w:a/f main:a/f"),
        "new\na"
    );
}

#[test]
fn a_teammates_branch_has_no_upstream_and_is_never_a_target() {
    let repo = Sandbox::new().after(
        "git clone -q --bare . $S/o; git remote add origin $S/o; git fetch -q; git config branch.autoSetupMerge always",
    );
    repo.sh("teamtree up w --base origin/main");
    repo.fails("git config branch.teamtree/w.merge", 1);
    repo.fails("teamtree up x --into teamtree/w", 2);
    assert_eq!(
        repo.json("up x --base teamtree/w")["teammates"][0]["target"],
        json!(null)
    );
}

#[test]
fn teams_are_cleaned_up_apart_and_share_ownership() {
    let repo = Sandbox::with_w().after("teamtree up r --team review --mode read-only");
    repo.fails("TEAMTREE_TEAM=other teamtree up x=a/", 3);
    assert_eq!(
        repo.json("status")["teammates"].as_array().unwrap().len(),
        2
    );
    assert_eq!(
        repo.sh("put $T/r.out/report found; teamtree cleanup --team review >&2; ls $T"),
        "r.out\nw\nw.out"
    );
}

#[test]
fn the_leads_uncommitted_files_stay_behind_and_are_listed() {
    let repo = Sandbox::new().after("put a/f draft");
    assert_eq!(
        repo.json("up w=a/")["left_behind"],
        json!([{"path": "a/f", "owner": "w"}])
    );
    assert_eq!(repo.sh("cat $T/w/a/f"), "a");
}

#[test]
fn commands_work_from_any_folder_of_any_checkout() {
    let repo = Sandbox::with_w().after("ln -s repo $S/link");
    for place in [
        "cd a; teamtree",
        "cd $T/w/b; teamtree",
        "cd /; teamtree -C $S/link/a",
        "GIT_DIR=/none GIT_INDEX_FILE=/none teamtree",
    ] {
        assert_eq!(
            repo.sh(&format!("{place} path w")),
            repo.worktree("w").to_str().unwrap()
        );
        assert_eq!(
            repo.run(&format!("{place} status --json")).json()["teammates"][0]["state"],
            "clean"
        );
    }
    repo.sh("cd $T/w/a; teamtree up helper");
    assert_eq!(
        repo.sh("cat $T/helper/.env; teamtree run helper -- printenv TEAMTREE_LEAD"),
        format!("SECRET=1\n{}", repo.lead().display())
    );
}

#[test]
fn a_dry_run_changes_nothing() {
    let repo = Sandbox::new();
    assert_eq!(repo.json("up w=a/ --dry-run")["carried"], json!([".env"]));
    repo.sh("test ! -e .git/teamtree; teamtree up w=a/ x=b/ old=c/; work old c/f 1; teamtree cleanup old; work w a/f 1; put $T/x/b/f 2");
    let before = (repo.fingerprint(), repo.sh("cat .git/teamtree/*.json*"));
    for command in [
        "merge --commit",
        "cleanup --commit",
        "cleanup --discard",
        "merge --into new --commit",
        "sync",
        "claim w d",
        "give x a/g",
        "undo",
        "restore old",
        "gc --older-than 0",
        "init",
        "install claude",
        "up y",
    ] {
        assert_eq!(
            repo.run(&format!("teamtree {command} --dry-run --json"))
                .exits(0)
                .json()["dry_run"],
            true,
            "{command}"
        );
        assert_eq!(
            (repo.fingerprint(), repo.sh("cat .git/teamtree/*.json*")),
            before,
            "{command}"
        );
    }
}

#[test]
fn diff_shows_own_changes_only_committed_or_not() {
    let repo = Sandbox::new()
        .after("teamtree up w=a/ x=c/; work w a/f 1; put $T/w/a/new 2; work x c/f 3; land b/f lead; teamtree sync w");
    assert_eq!(repo.sh("teamtree diff w --name-only"), "a/f\na/new");
    assert_eq!(repo.sh("teamtree diff --name-only"), "a/f\na/new\nc/f");
    assert!(repo.sh("teamtree diff w").contains("-a\n+1"));
}
