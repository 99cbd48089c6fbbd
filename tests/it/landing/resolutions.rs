//! A bad resolution of a conflict does not land, whoever has started the merge.

use crate::support::Sandbox;

/// `w` and `x` have both changed line 2 of `deps`. `x` has changed line 15 too, and has landed.
fn conflict() -> Sandbox {
    Sandbox::new()
        .after(r#"land deps "$(seq 20)""#)
        .team_file("shared = 'deps'\nteammates.w.owns = 'a/'\nteammates.x.owns = 'b/'")
        .after("save; teamtree up")
        .after(
            r#"work w deps "$(sed 2s/.*/w/ deps)"; work x deps "$(sed '2s/.*/x/; 15s/.*/far/' deps)"
            teamtree merge x"#,
        )
}

const WORDS: &str = "grep '[^0-9]' deps | xargs";
const WAYS_TO_START: [&str; 2] = ["git merge main", "teamtree sync w --with main"];

#[test]
fn the_markers_of_any_merge_stop_the_landing() {
    let by_merge = WAYS_TO_START.map(|start| format!("{start} || save"));
    for slip in by_merge.iter().map(String::as_str).chain([
        "git rebase main || { git add -A; git rebase --continue; }",
        "git reset -q HEAD~; git stash -q; git merge -q main; git stash pop || save; git stash drop",
    ]) {
        let repo = conflict().after(&format!("cd $T/w; {slip}"));

        let refusal = repo.fails("teamtree merge", 4);
        let finish = refusal.says("conflict markers in deps").hint("Edit");
        repo.sh(&format!(
            "put $T/w/deps \"$(grep -v '^[<=>]' $T/w/deps)\"; {finish}; teamtree merge"
        ));

        repo.assert_prints("grep '[^0-9]' deps | sort | xargs", "far w x");
    }
}

#[test]
fn a_side_that_is_kept_whole_stops_the_landing_until_the_rest_is_back() {
    let by_checkout =
        WAYS_TO_START.map(|start| format!("{start} || git checkout --ours deps; save"));
    for resolve in by_checkout.iter().map(String::as_str).chain([
        "git merge -s ours main",
        "git rebase main || { git checkout --theirs deps; git add -A; git rebase --continue; }",
        "git merge main || save; git checkout HEAD^ -- deps; save",
    ]) {
        let repo = conflict()
            .after(&format!("cd $T/w; {resolve}"))
            .after(r#"work w deps "$(sed 8s/.*/later/ $T/w/deps)""#);

        let refusal = repo.fails("teamtree merge", 4);
        repo.sh(&refusal
            .says("changes of others to deps")
            .hint("bring them back"));
        repo.sh("teamtree merge");

        repo.assert_prints(WORDS, "w later far");
    }
}

#[test]
fn a_teammate_can_say_that_it_has_meant_to_drop_them() {
    let repo = conflict().after("cd $T/w; git merge main || git checkout --ours deps; save");

    repo.sh(&repo.fails("teamtree merge", 4).hint("meant"));
    repo.sh("teamtree merge");

    repo.assert_prints(WORDS, "w");
}

#[test]
fn to_choose_a_side_of_the_conflict_alone_is_no_fault() {
    for (side, words) in [("ours", "w far"), ("theirs", "x far")] {
        let repo = conflict().after(&format!("git -C $T/w merge -X {side} main"));

        repo.sh("teamtree cleanup");

        repo.assert_prints(WORDS, words);
    }
}

#[test]
fn a_side_that_has_all_that_did_not_conflict_may_be_kept_whole() {
    let repo = conflict()
        .after(r#"work w deps "$(sed 15s/.*/far/ $T/w/deps)""#)
        .after("cd $T/w; git merge main || git checkout --ours deps; save");

    repo.sh("teamtree cleanup");

    repo.assert_prints(WORDS, "w far");
}

#[test]
fn a_merge_driver_may_keep_a_side_whole() {
    let repo = conflict().after(
        "git config merge.ours.driver true; echo 'deps merge=ours' > .git/info/attributes
        git -C $T/w merge main",
    );

    repo.sh("teamtree cleanup");

    repo.assert_prints(WORDS, "w");
}
