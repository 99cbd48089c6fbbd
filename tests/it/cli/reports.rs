//! What each command prints, with and without `--dry-run`, as snapshots for a reviewer to read.
//!
//! `up_messages.rs` has `up` and `doctor`, and `problems/` has the refusals.

use crate::support::Sandbox;

const TEAM: &str = "shared = 'log'
    teammates.api.owns = 'a/'
    teammates.web.owns = 'b/'";

/// Runs each command after its preparation, and compares all that they print with a snapshot.
#[track_caller]
fn assert_reads_as(snapshot: &str, repo: &Sandbox, steps: &[(&str, &str)]) {
    let mut text = String::new();
    for (preparation, command) in steps {
        repo.sh(preparation);
        text += &repo.transcript(&[command]);
        text += "\n";
    }
    // Sizes depend on the file system, and padding on the length of the scratch folder's path.
    let filters = vec![
        (r"[0-9.]+ (Ki)?B *", "SIZE "),
        (r"SIZE ([):.,])", "SIZE$1"),
        (r"(?m) +$", ""),
        ("try-[0-9a-f]{8}", "try-ID"),
        (r"index [0-9a-f]+\.\.[0-9a-f]+", "index OLD..NEW"),
    ];
    insta::with_settings!({filters => filters, omit_expression => true}, {
        insta::assert_snapshot!(snapshot, text);
    });
}

#[test]
fn the_commands_that_only_look_read_well() {
    let repo = Sandbox::new().team_file(TEAM).after("save");
    let steps = [
        ("", "status"),
        ("", "log"),
        ("teamtree up", "status"),
        ("work api a/f 1; put $T/web/b/new 2", "status"),
        ("", "path api"),
        ("", "diff api"),
        ("", "diff --stat"),
        ("", "diff --name-only"),
        ("", "owner a/f log free"),
        ("teamtree up helper", "owner free"),
        ("", "check"),
        ("", "check api --range main...teamtree/api"),
        ("sneak web a/g 1", "check"),
        ("", "brief api"),
        ("", "run api -- cat a/f"),
        ("", "doctor"),
    ];

    assert_reads_as("looking", &repo, &steps);
}

#[test]
fn changes_of_ownership_read_well() {
    let repo = Sandbox::with_team(TEAM);
    let steps = [
        ("", "claim api docs/ --dry-run"),
        ("", "claim api docs/"),
        ("", "unclaim api docs/ --dry-run"),
        ("", "unclaim api docs/"),
        ("", "claim api --changed"),
        ("", "give web a/f --dry-run"),
        ("", "give web a/f"),
        ("", "give api b/f --share --dry-run"),
        ("", "give api b/f --share"),
        ("", "drop api"),
        ("sneak api b/stray 1", "drop api --dry-run"),
        ("", "drop api"),
        ("", "log"),
    ];

    assert_reads_as("ownership", &repo, &steps);
}

#[test]
fn syncing_trying_and_merging_read_well() {
    let repo = Sandbox::with_team(TEAM);
    let steps = [
        ("", "merge --dry-run"),
        ("", "merge"),
        ("", "sync"),
        ("land c 1; put .env NEW", "sync --dry-run"),
        ("", "sync"),
        ("work api a/f 1; work web b/f 2", "try --dry-run"),
        ("", "try"),
        ("", "try -- true"),
        ("", "try --blame -- grep -qx a a/f"),
        ("put $T/api/a/new 1", "merge --commit --dry-run"),
        ("", "merge --commit"),
        ("", "undo --dry-run"),
        ("", "undo"),
        ("work api log api; work web log web", "merge"),
        ("", "sync web --with api --dry-run"),
        ("", "sync web --with api"),
    ];

    assert_reads_as("merging", &repo, &steps);
}

#[test]
fn removing_and_restoring_read_well() {
    let repo = Sandbox::with_team(TEAM).after(
        "teamtree up idle=c/
        teamtree up trial --mode scratch
        work api a/f 1
        put $T/api/.env EDITED
        put $T/api.out/report done
        put $T/trial/b/f sketch",
    );
    let steps = [
        ("", "cleanup --dry-run"),
        ("", "cleanup"),
        ("", "cleanup"),
        ("", "undo --dry-run"),
        ("", "undo"),
        ("", "cleanup api --no-merge"),
        ("", "cleanup api --keep-branch"),
        ("put $T/web/b/f draft", "cleanup web --discard --dry-run"),
        ("", "cleanup web --discard"),
        ("", "restore web --dry-run"),
        ("", "restore web"),
        ("teamtree gc --older-than 0", "gc"),
        (
            "teamtree cleanup web --discard",
            "gc --older-than 0 --dry-run",
        ),
        ("", "gc --older-than 0"),
    ];

    assert_reads_as("removing", &repo, &steps);
}

#[test]
fn shipping_by_pull_request_reads_well() {
    let repo = Sandbox::new()
        .team_file(TEAM)
        .after("save")
        .with_origin()
        .after("teamtree up --into origin/main");
    let steps = [
        ("", "push --dry-run"),
        ("", "push"),
        ("work api a/f 1", "push --dry-run"),
        ("", "push"),
        ("", "status"),
        ("put $T/api/a/f 2", "push --commit --dry-run"),
        ("", "push --commit"),
        ("", "push"),
        ("", "cleanup api"),
        ("git push -q origin teamtree/api:main", "cleanup"),
    ];

    assert_reads_as("shipping", &repo, &steps);
}

#[test]
fn connecting_and_starting_agents_read_well() {
    let file = "agent = ['sh', '-ec']
        teammates.api.owns = 'a/'
        teammates.api.task = 'until test -e $S/go -o ! -e $S; do sleep 0.05; done'";
    let repo = Sandbox::new()
        .team_file(file)
        .after("mv teamtree.toml $S/team.toml");
    let steps = [
        ("", "init"),
        ("", "install claude --dry-run"),
        ("", "install claude"),
        ("", "install claude"),
        ("", "uninstall claude --dry-run"),
        ("", "uninstall claude"),
        ("", "uninstall claude"),
        (
            "cp $S/team.toml teamtree.toml; save",
            "start --headless --dry-run",
        ),
        ("teamtree start --headless; touch $S/go", "wait"),
    ];

    assert_reads_as("agents", &repo, &steps);
}
