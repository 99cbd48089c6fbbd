//! What could not be seen is never deleted, and one teammate's trouble stays its own.

use serde_json::json;

use crate::support::Sandbox;

fn two() -> Sandbox {
    Sandbox::new().after("teamtree up w=a/ x=b/")
}

#[test]
fn an_edit_that_keeps_size_and_date_is_seen() {
    for before in ["true", "work w a/f b"] {
        let repo = Sandbox::new();
        repo.sh(&format!(
            "teamtree up w=a/; {before}
            touch -r $T/w/a/f $S/date; echo X > $T/w/a/f; touch -r $S/date $T/w/a/f"
        ));

        repo.fails("teamtree cleanup", 5)
            .says("uncommitted work in a/f");
    }
}

#[test]
fn what_git_calls_unmodified_is_rescued_unless_a_checkout_gives_it_back() {
    for (change, rescued) in [
        (
            r"git config core.autocrlf input; printf 'a\r\n' > a/f; git add a/f",
            "a/f",
        ),
        ("git config core.fileMode false; chmod +x a/f", "a/f"),
        ("put a/.git/notes mine", "a/.git"),
    ] {
        let repo = Sandbox::with_w().after(&format!("cd $T/w; {change}"));

        let report = repo.json("cleanup");

        assert_eq!(
            report["teammates"][0]["rescued"],
            json!([rescued]),
            "{change}"
        );
    }
}

#[test]
fn files_that_were_only_touched_or_committed_are_not_rescued() {
    let repo = Sandbox::with_w().after("touch $T/w/b/f; ln -s f $T/w/a/link; work w a/g 1");

    assert_eq!(repo.json("cleanup")["teammates"][0]["rescued"], json!([]));
}

#[test]
fn a_folder_that_cannot_be_read_keeps_its_teammate_and_no_other() {
    for folder in ["a/private", "a"] {
        let repo = two().after("work x b/f 1; put $T/w/a/private/notes only-copy");
        let repo = repo
            .for_an_ordinary_user()
            .after(&format!("chmod 000 $T/w/{folder}"));

        let refusal = repo
            .fails("as teamtree cleanup w", 5)
            .says("cannot be read");
        repo.sh("as teamtree cleanup x; as teamtree up y=c/; as teamtree status; as teamtree gc");
        repo.sh(&refusal.hint("give yourself access"));

        repo.fails("as teamtree cleanup w", 5)
            .says("a/private/notes");
    }
}

#[test]
fn an_unreadable_folder_goes_into_the_rescue_whole() {
    for (folder, options) in [("scratch", ""), ("private", "--discard")] {
        let repo = Sandbox::with_w().after(&format!("put $T/w/{folder}/notes only-copy"));
        let repo = repo
            .for_an_ordinary_user()
            .after(&format!("chmod 000 $T/w/{folder}"));

        repo.sh(&format!(
            "as teamtree cleanup {options}; chmod -R u+rwx .git/teamtree"
        ));

        assert_eq!(
            repo.sh("cat .git/teamtree/rescues/*/files/*/notes"),
            "only-copy"
        );
    }
}

#[test]
#[ignore = "needs root, to make a folder of another user"]
fn a_folder_of_another_user_stops_only_its_own_teammate() {
    let repo = two().after("work x b/f 1").for_an_ordinary_user();
    repo.sh("put $T/w/scratch/table rows; chmod 700 $T/w/scratch");

    let refusal = repo
        .fails("as teamtree cleanup w", 5)
        .says("scratch cannot be moved");
    repo.sh("as teamtree cleanup x; as teamtree up y=c/");
    repo.sh(refusal.hint("take it over").trim_start_matches("sudo "));

    repo.sh("as teamtree cleanup w");
    assert_eq!(
        repo.sh("cat .git/teamtree/rescues/*/files/scratch/table"),
        "rows"
    );
}

#[test]
fn a_shared_core_worktree_hides_no_edit() {
    let repo = Sandbox::with_w().after("put $T/w/a/f edited");
    repo.sh(r#"git config core.worktree "$PWD"; git config extensions.worktreeConfig true"#);

    repo.fails("teamtree cleanup", 5)
        .says("uncommitted work in a/f");
    repo.sh(&repo
        .fails("teamtree cleanup --commit", 4)
        .hint("core.worktree"));

    assert_eq!(repo.sh("teamtree cleanup --commit >&2; cat a/f"), "edited");
}

#[test]
fn a_base_that_git_has_collected_stops_nothing() {
    for finish in ["cleanup", "cleanup --discard w"] {
        let repo = Sandbox::new().after("land key 1; teamtree up w=a/; work w a/f 1");
        repo.sh("git reset -q --hard HEAD~; git -C $T/w rebase -q --onto main HEAD~");
        repo.sh("git reflog expire --expire=now --all; git gc -q --prune=now");

        assert_eq!(repo.status_of("w")["state"], "committed");
        repo.sh(&format!("teamtree {finish}"));

        repo.assert_no_trace();
    }
}

#[test]
fn a_branch_with_a_missing_object_stops_only_its_own_teammate() {
    let repo = two().after("work w a/f 1; work x b/f 2");
    repo.sh("rm -f .git/objects/$(git rev-parse teamtree/w:a | sed 's|..|&/|')");

    assert_eq!(repo.status_of("w")["state"], "damaged");
    repo.sh("teamtree cleanup x; teamtree up y=c/");
    repo.sh(&repo.run("teamtree cleanup w").hint("rescue its work"));

    assert_eq!(repo.sh("cat .git/teamtree/rescues/*-w-*/files/a/f"), "1");
}

#[test]
fn worktrees_that_are_out_of_sight_are_not_forgotten() {
    let repo = two().after("put $T/w/a/f draft; mv $T $S/elsewhere");

    repo.fails("teamtree cleanup --discard", 5)
        .says("cannot be reached");
    repo.sh("teamtree status; teamtree gc --older-than 0; mv $S/elsewhere $T");

    assert_eq!(repo.status_of("w")["uncommitted"], json!(["a/f"]));
}

#[test]
fn an_owner_that_cannot_be_inspected_keeps_its_files() {
    let repo = two().after("put $T/w/a/f draft; rm $T/w/.git");

    let refusal = repo
        .fails("teamtree give x a/f", 3)
        .says("changes are unknown");
    repo.fails("teamtree up y=a/f", 3);
    repo.sh("teamtree claim x free; teamtree up y=c/");
    repo.sh(&refusal.hint("To mend it"));

    repo.fails("teamtree give x a/f", 3)
        .says("unlanded changes");
}

#[test]
fn a_removal_that_cannot_be_finished_stops_no_other_teammate() {
    let repo = two().after("work x b/f 1");
    repo.fails("TEAMTREE_CRASH_AT=3 exec teamtree cleanup w", -1);
    repo.sh("for record in .git/teamtree/rescues/*/rescue.json; do echo damaged > $record; done");

    repo.sh("teamtree cleanup x; teamtree up y=c/");

    repo.fails("teamtree cleanup w", 1).says("rescue.json");
    repo.fails("teamtree up w", 1).says("rescue.json");
}

#[test]
fn a_teammate_acts_only_for_itself() {
    let repo = two().after("teamtree up gone=c/; work gone c/f 1; teamtree cleanup gone");
    repo.sh("put $T/x/b/f only-copy");
    let before = repo.fingerprint();

    for command in [
        "cleanup --discard x",
        "cleanup --discard",
        "cleanup --no-merge",
        "drop x",
        "restore gone",
        "undo",
        "gc --older-than 0",
    ] {
        repo.fails(&format!("teamtree -C $T/w {command}"), 3);
        repo.fails(&format!("TEAMTREE_PATH=$T/w teamtree {command}"), 3);
    }

    assert_eq!(repo.fingerprint(), before);
    repo.sh("work w a/f 1; teamtree -C $T/w merge w; teamtree -C $T/w undo");
    repo.sh("teamtree -C $T/w cleanup w");
}

#[test]
fn teardown_gets_its_chance_to_end_the_processes_that_keep_a_worktree() {
    let repo = Sandbox::with_team(
        "setup = 'sleep 600 > /dev/null 2>&1 & echo $! > $S/pid'
        teardown = 'kill $(cat $S/pid); while [ -e /proc/$(cat $S/pid)/cwd ]; do :; done'
        teammates.w.owns = 'a/'",
    );

    repo.sh("teamtree cleanup");

    repo.assert_no_trace();
}
