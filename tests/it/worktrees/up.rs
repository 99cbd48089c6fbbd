//! What `up` makes, where it makes it, and what it leaves after a failure.

use serde_json::json;

use crate::support::Sandbox;

/// From here on, `as COMMAND` runs as a user to whom modes apply. Root may read and write anything.
const AS_ORDINARY_USER: &str = r#"
if [ "$(id -u)" = 0 ]; then
    mkdir -p $S/bin; test -e $S/bin/teamtree || cp "$(command -v teamtree)" $S/bin; hash -r
    chown -R 65534:65534 $S
    as() { setpriv --reuid=65534 --regid=65534 --clear-groups "$@"; }
else
    as() { "$@"; }
fi
"#;

#[test]
fn a_cross_layer_build_lands_whole_and_leaves_no_trace() {
    let repo = Sandbox::new().after("teamtree up api=a/ web=b/ tests=a/tests/,b/tests/ idle=docs/");

    repo.sh("work api a/f api; work web b/f web; work tests a/tests/t t; teamtree cleanup");

    assert_eq!(
        repo.sh("cat a/f b/f a/tests/t; git status --porcelain"),
        "api\nweb\nt"
    );
    let moves = repo.sh("git reflog main").lines().count();
    assert_eq!(moves, 2, "the target moves once");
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
    let report = Sandbox::new().json("up w=a/ 'w=b/,*.{md,txt}'");

    assert_eq!(
        report["teammates"][0]["owns"],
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
fn a_failing_filter_hook_or_setup_leaves_no_teammate() {
    let failing_filter = "land .gitattributes 'a/f filter=x'; git config filter.x.required true
        git config filter.x.smudge false; git config filter.x.clean cat";
    let failing_hook = "hook post-checkout 'exit 1'";
    let failing_setup = "put teamtree.toml 'setup = \"test $TEAMTREE_NAME = p\"'";
    for failure in [failing_filter, failing_hook, failing_setup] {
        let repo = Sandbox::new().after(failure);
        let before = repo.fingerprint();

        let ran = repo.fails("teamtree up p=a/ q=b/ --into new", 1);

        ran.says("No teammate was made");
        assert_eq!(repo.fingerprint(), before, "{failure}");
    }
}

#[test]
fn a_failure_takes_back_the_changes_to_existing_teammates_too() {
    let repo = Sandbox::with_w();

    repo.fails("teamtree up w=b/ x=a/ --setup false", 1);

    assert_eq!(repo.status_of("w")["owns"], json!(["a/"]));
}

#[test]
fn it_refuses_where_git_would_act_on_the_leads_files_from_a_worktree() {
    let repo = Sandbox::new()
        .after("git config core.worktree $PWD; git config extensions.worktreeConfig true")
        .after("put a/f draft");
    let before = repo.fingerprint();

    repo.fails("teamtree up w=a/", 4).says("core.worktree");

    assert_eq!(repo.fingerprint(), before);
    assert_eq!(repo.sh("cat a/f"), "draft");
}

#[test]
fn one_teammates_damage_does_not_block_the_others() {
    for damage in [
        "rm -rf $T/p",
        "rm -rf .git/worktrees/p",
        "echo junk > .git/worktrees/p/index",
        "echo junk > .git/worktrees/p/teamtree/carried.json",
        "git update-ref -d refs/heads/teamtree/p",
    ] {
        let repo = Sandbox::with_team("[teammates.p]\nowns = 'a/'").after(damage);

        repo.sh("printf '\\n[teammates.q]\\nowns = \"b/\"' >> teamtree.toml; teamtree up");

        assert_eq!(repo.sh("cat $T/q/b/f"), "b", "{damage}");
    }
}

#[test]
fn a_missing_worktree_is_an_error_if_only_that_teammate_is_asked_for() {
    let repo = Sandbox::with_w().after("rm -rf $T/w");

    let refusal = repo.fails("teamtree up w", 1);
    repo.sh(&refusal.hint("mend"));

    repo.sh("teamtree up w");
}

#[test]
fn the_base_decides_the_target() {
    let repo = Sandbox::new()
        .after("git branch dev; git switch -qc side; land b/f side; git tag outside")
        .after("git switch -q main; land a/f 2");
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
fn a_base_with_commits_that_the_target_lacks_gets_a_hint() {
    let repo = Sandbox::new().after("git switch -qc side; land b/f side");

    let ran = repo.run("teamtree up w --base side --into main").exits(0);

    repo.run(&ran.hint("1 commit that main lacks"))
        .says("lead: b/f");
}

#[test]
fn work_without_a_target_waits_for_into() {
    let repo = Sandbox::new().after("git switch -q --detach; teamtree up w=a/; work w a/f new");

    repo.sh(&repo.fails("teamtree cleanup", 5).hint("--into"));
    repo.sh("teamtree cleanup");

    assert_eq!(repo.sh("git show work/w:a/f main:a/f"), "new\na");
}

#[test]
fn a_teammates_branch_has_no_upstream_and_is_never_a_target() {
    let repo = Sandbox::new()
        .after("git clone -q --bare . $S/o; git remote add origin $S/o; git fetch -q")
        .after("git config branch.autoSetupMerge always");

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

    repo.sh("put $T/r.out/report found; teamtree cleanup --team review");

    assert_eq!(repo.sh("ls $T"), "r.out\nw\nw.out");
}

#[test]
fn the_leads_uncommitted_files_stay_behind_and_are_listed() {
    let repo = Sandbox::new().after("put a/f draft");

    let report = repo.json("up w=a/");

    assert_eq!(
        report["left_behind"],
        json!([{"path": "a/f", "owner": "w"}])
    );
    assert_eq!(repo.sh("cat $T/w/a/f"), "a");
}

#[test]
fn a_sibling_that_a_manifest_names_resolves_from_the_worktree() {
    for (manifest, content) in [
        ("Cargo.toml", r#"kit = { path = "../kit" }"#),
        ("a/package.json", r#"{"kit": "file:../../kit/js"}"#),
        ("go.mod", "replace example.invalid/kit => ../kit"),
        (
            "a/app.csproj",
            r#"<ProjectReference Include="..\..\kit\kit.csproj" />"#,
        ),
    ] {
        let repo = Sandbox::new().after("put ../kit/f kit; put ../other/f other");
        repo.sh(&format!("land {manifest} '{content}'"));

        repo.run("teamtree up w").exits(0).says("Shared: ../kit");

        assert_eq!(
            repo.sh("cd -P $T/w; cat ../kit/f; test ! -e ../other"),
            "kit"
        );
    }
}

#[test]
fn a_sibling_that_cannot_be_linked_is_reported() {
    let repo = Sandbox::new().after("land go.mod 'replace x => ../repo/a'");

    repo.run("teamtree up w").exits(0).says("Dangling: ../repo");

    repo.sh("test ! -e $T/repo");
}

#[test]
fn where_the_folder_above_is_not_writable_the_worktrees_go_below_home() {
    let repo = Sandbox::new().after("mkdir $S/src; cp -a . $S/src/shop");

    let ran = repo.run(&format!(
        "{AS_ORDINARY_USER} chmod a-w $S/src; cd $S/src/shop
        as teamtree up w; cat $HOME/.local/share/teamtree/shop-*/w/.env
        as teamtree cleanup; chmod u+w $S/src"
    ));

    ran.exits(0).says("is not writable").says("SECRET=1");
    assert_eq!(repo.sh("ls $HOME/.local/share/teamtree"), "");
}

#[test]
fn a_rescue_that_cannot_be_read_names_the_way_out() {
    let repo = Sandbox::with_w().after("put $T/w/scratch/in/f kept; teamtree cleanup");
    let as_user = |script: &str| repo.run(&format!("{AS_ORDINARY_USER} {script}"));

    let refusal =
        as_user("chmod 0 .git/teamtree/rescues/*/files/scratch/in; as teamtree restore w");
    let way_out = refusal.exits(1).hint("readable");
    as_user(&format!("as {way_out}; as teamtree restore w")).exits(0);

    assert_eq!(repo.sh("cat $T/w/scratch/in/f"), "kept");
}

#[test]
fn a_teammate_cannot_restore_another() {
    let repo = Sandbox::with_w().after("teamtree up x=b/; teamtree cleanup x");

    repo.fails("cd $T/w; teamtree restore x", 3)
        .says("only the lead");

    assert!(!repo.worktree("x").exists());
}

#[test]
fn commands_work_from_any_folder_of_any_checkout() {
    let repo = Sandbox::with_w().after("ln -s repo $S/link");

    for teamtree in [
        "cd a; teamtree",
        "cd $T/w/b; teamtree",
        "cd /; teamtree -C $S/link/a",
        "GIT_DIR=/none GIT_INDEX_FILE=/none teamtree",
    ] {
        let path = repo.sh(&format!("{teamtree} path w"));
        let status = repo.run(&format!("{teamtree} status --json")).json();

        assert_eq!(path, repo.worktree("w").to_str().unwrap());
        assert_eq!(status["teammates"][0]["state"], "clean");
    }
}

#[test]
fn a_helper_that_a_teammate_starts_has_the_same_lead() {
    let repo = Sandbox::with_w();

    repo.sh("cd $T/w/a; teamtree up helper");

    let lead = repo.sh("teamtree run helper -- printenv TEAMTREE_LEAD");
    assert_eq!(lead, repo.lead().to_str().unwrap());
    assert_eq!(repo.sh("cat $T/helper/.env"), "SECRET=1");
}

#[test]
fn a_dry_run_changes_nothing() {
    let repo = Sandbox::new();
    assert_eq!(repo.json("up w=a/ --dry-run")["carried"], json!([".env"]));
    repo.sh("test ! -e .git/teamtree; teamtree up w=a/ x=b/ old=c/");
    repo.sh("work old c/f 1; teamtree cleanup old; work w a/f 1; put $T/x/b/f 2");
    let everything = || repo.fingerprint() + &repo.sh("cat .git/teamtree/*.json*");
    let before = everything();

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
        let ran = repo.run(&format!("teamtree {command} --dry-run --json"));

        assert_eq!(ran.exits(0).json()["dry_run"], true, "{command}");
        assert_eq!(everything(), before, "{command}");
    }
}

#[test]
fn diff_shows_own_changes_only_committed_or_not() {
    let repo = Sandbox::new().after("teamtree up w=a/ x=c/; work w a/f 1; put $T/w/a/new 2");

    repo.sh("work x c/f 3; land b/f lead; teamtree sync w");

    assert_eq!(repo.sh("teamtree diff w --name-only"), "a/f\na/new");
    assert_eq!(repo.sh("teamtree diff --name-only"), "a/f\na/new\nc/f");
    repo.run("teamtree diff w").says("-a\n+1");
}
