//! What a release stored must open in every later one. The samples are never edited.

use serde_json::json;

use crate::support::Sandbox;

/// With these dates, the commits get the ids that the samples name.
const HISTORY: &str =
    "export GIT_AUTHOR_DATE='2026-01-01T00:00Z' GIT_COMMITTER_DATE='2026-01-01T00:00Z'
    git init -q; put a/f a; put b/f b; put .gitignore .env; put .env SECRET=1; save start";

/// `w` is up and has a claim. `gone` was discarded with an edited `.env` and a new file.
#[test]
fn format_1_opens_whole() {
    let repo = Sandbox::empty().after(HISTORY).after(
        r#"store=.git/teamtree
        cp -R $PROJECT/tests/formats/1 $store
        (cd $store/rescues/*/files; mv dot-env .env)
        sed -i.bak "s|/SANDBOX|$S|g" $store/state.json $store/rescues/*/rescue.json
        git worktree add -q -b teamtree/w $T/w
        mv $store/notes-of-w .git/worktrees/w/teamtree
        cp .env $T/w; chmod 600 $T/w/.env"#,
    );

    let w = repo.status_of("w");

    assert_eq!(w["state"], "clean");
    assert_eq!(w["owns"], json!(["a/"]));
    assert_eq!(w["claims"], json!(["docs/"]));
    repo.assert_prints("teamtree owner log", "log  shared  by log");
    repo.assert_prints("teamtree run w -- printenv APP", "w");
    assert_eq!(repo.json("log")["events"].as_array().unwrap().len(), 3);

    repo.sh("teamtree undo");

    repo.assert_prints("cat $T/gone/.env $T/gone/b/new", "EDITED\ndraft");
    repo.assert_prints("teamtree owner b/f", "b/f  gone  by b/");
    assert_eq!(repo.json("cleanup w")["teammates"][0]["rescued"], json!([]));
}

/// Unpacks a sample, and puts the sandbox's path in the place of the one that it was made in.
fn unpacked(sample: &str) -> Sandbox {
    Sandbox::empty().after(&format!(
        r#"tar -C $S --no-same-owner -xzf $PROJECT/tests/formats/{sample}.tar.gz
        for file in $(grep -rlI /SANDBOX $S); do
            text=$(sed "s|/SANDBOX|$S|g" $file); printf '%s\n' "$text" > $file
        done"#
    ))
}

/// `tests/formats/make-1-landed.sh` tells what the sample holds.
#[test]
fn a_team_and_rescues_from_format_1_go_on_where_they_were() {
    let repo = unpacked("1-landed");

    repo.sh("teamtree restore gone; teamtree restore kept");
    repo.fails("cd $T/w; put b/f 1; git commit -qam other", 1)
        .says("may not write b/f");
    repo.sh("git -C $T/w checkout b/f");
    repo.assert_prints("grep -c 'gitdir:./worktrees' .git/config || :", "0");
    let uncommitted = repo.sh("cd $T/gone; git show :c/f; cat c/f .env");
    repo.sh("teamtree gc --older-than 0; teamtree cleanup --commit");

    assert_eq!(uncommitted, "staged\nunstaged\nEDITED");
    assert_eq!(repo.sh("git grep . a b c"), "a/f:2\nb/f:kept\nc/f:unstaged");
    let state = std::fs::read(repo.lead().join(".git/teamtree/state.json")).unwrap();
    let state: serde_json::Value = serde_json::from_slice(&state).unwrap();
    assert_eq!(state["version"], 4);
    assert_eq!(state["ledger"][0]["teammate"], "w");
    repo.assert_no_trace();
}

/// `tests/formats/make-2.sh` tells what the sample holds.
#[test]
fn a_team_from_format_2_goes_on_where_it_was() {
    let repo = unpacked("2");

    repo.sh(&repo.fails("teamtree merge w", 4).hint("To leave them out"));
    repo.sh("teamtree cleanup w");

    repo.assert_prints("git grep . -- a dropped", "a/f:2");
}

#[test]
fn pull_requests_and_a_rescue_from_format_2_go_on_where_they_were() {
    let repo = unpacked("2");

    repo.sh("teamtree restore gone; teamtree sync pr; teamtree push pr");
    repo.sh("work joint c/f 2; teamtree push joint --together all");

    repo.assert_prints("git show origin/teamtree/pr:{b/f,e/reviewed}", "2\n1");
    repo.assert_prints("git show origin/all:c/f origin/all~:c/f", "2\n1");
    repo.assert_prints(
        "cd $T/gone; git show :d/f; cat d/f d/g .env",
        "staged\nunstaged\npushed\nEDITED",
    );
    assert_eq!(repo.status_of("gone")["remote"], "pushed");
}

/// `tests/formats/make-3.sh` tells what the sample holds.
#[test]
fn agents_from_format_3_go_on_where_they_were() {
    let repo = unpacked("3");
    assert_eq!(repo.status_of("w")["agent"]["outcome"], "done");
    assert_eq!(repo.status_of("halted")["agent"]["undelivered"], 1);

    repo.sh("touch $S/go; teamtree start w halted --land");

    repo.assert_prints("cat a/f b/f | xargs", "finished b task message");
}

#[test]
fn what_was_set_aside_in_format_3_comes_back() {
    let repo = unpacked("3");
    repo.assert_prints("cat .git/teamtree/set-aside/*/dist/app.js", "built");

    repo.sh("teamtree undo");

    repo.assert_prints(
        "cat c/f $T/gone/c/f $T/gone/dist/app.js | xargs",
        "c landed built",
    );
}

#[test]
fn a_team_with_two_repositories_from_format_3_lands() {
    let repo = unpacked("3");

    let report = repo
        .run("cd $S/set; teamtree --json cleanup")
        .exits(0)
        .json();

    repo.assert_prints("cat $S/set/*/a/f | xargs", "both both");
    assert_eq!(report["teammates"][0]["rescued"], json!(["front/.env"]));
}

#[test]
fn a_setting_that_this_release_does_not_know_is_no_new_format() {
    let repo = Sandbox::with_w();

    repo.sh(r#"sed -i.bak 's/"settings":{/&"later":1,/' .git/teamtree/state.json"#);

    assert_eq!(repo.status_of("w")["state"], "clean");
}
