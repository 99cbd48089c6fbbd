//! A source is never older than output that was built from another version of it.

use crate::support::Sandbox;

/// `build` copies `a/f` to `$1`, but only if the source is newer, as `make` would.
const BUILD: &str = r#"build() {
    if ! test -e "$1" || test a/f -nt "$1"; then mkdir -p "$(dirname "$1")"; cp a/f "$1"; fi
    cat "$1"
}
"#;

fn build_in(repo: &Sandbox, folder: &str, output: &str) -> String {
    repo.sh(&format!("{BUILD} cd {folder}; build {output}"))
}

#[test]
fn carried_output_of_the_leads_uncommitted_code_is_built_again() {
    for output in ["scratch/out", "node_modules/out"] {
        let repo = Sandbox::new().after("put .worktreeinclude 'scratch\nnode_modules'");
        repo.sh("put a/f uncommitted");
        assert_eq!(build_in(&repo, ".", output), "uncommitted");

        repo.sh(&format!("teamtree up w; test -f $T/w/{output}"));

        assert_eq!(build_in(&repo, "$T/w", output), "a");
    }
}

#[test]
fn carried_output_keeps_its_own_order() {
    let repo = Sandbox::new().after(
        "put .worktreeinclude node_modules; put node_modules/new 1; put node_modules/old 1
        touch -t 202002020000 node_modules/new; touch -t 202001010000 node_modules/old",
    );

    repo.sh("teamtree up w");

    repo.sh("cd $T/w/node_modules; test new -nt old");
}

#[test]
fn sync_dates_a_new_setting_after_the_output_and_new_output_before_the_sources() {
    let repo = Sandbox::new().after("put .worktreeinclude scratch; teamtree up w");
    repo.sh("put $T/w/node_modules/built 1; sleep 1");

    repo.sh("put .env CHANGED=1; touch -t 202001010000 .env; put scratch/f.o lead; teamtree sync");

    repo.sh("cd $T/w; test .env -nt node_modules/built; test a/f -nt scratch/f.o");
}

#[test]
fn restored_output_is_built_again_from_committed_and_uncommitted_sources() {
    for later_work in ["work w a/f newer", "put $T/w/a/f newer"] {
        let repo = Sandbox::with_w();
        assert_eq!(build_in(&repo, "$T/w", "scratch/out"), "a");
        repo.sh(later_work);

        repo.sh("teamtree cleanup --discard; teamtree restore w; test -f $T/w/scratch/out");

        assert_eq!(build_in(&repo, "$T/w", "scratch/out"), "newer");
    }
}

#[test]
fn a_warm_build_is_never_of_the_last_teammates_version() {
    for last_work in [
        "put a/f discarded; build node_modules/.cache/out",
        "put a/f discarded; git commit -qam x; build node_modules/.cache/out",
        "cp -p a/f $S/bak; put a/f discarded; build node_modules/.cache/out; mv $S/bak a/f; git status",
        "mv a $S/a; put a/f discarded; build node_modules/.cache/out; rm -r a; mv $S/a a; git status",
    ] {
        let repo = Sandbox::new()
            .team_file("spares = 1")
            .after("land package.json {}; teamtree up w");
        repo.sh(&format!("{BUILD} cd $T/w; {last_work}"));

        repo.sh("teamtree cleanup --discard; teamtree up w");

        assert_eq!(repo.sh("cat $T/w/node_modules/.cache/out"), "discarded");
        assert_eq!(build_in(&repo, "$T/w", "node_modules/.cache/out"), "a");
    }
}

#[test]
fn output_that_is_carried_or_restored_is_older_than_the_sources_of_a_warm_worktree() {
    let repo = Sandbox::new().team_file("spares = 1");
    repo.sh("teamtree up w; sleep 4; put $T/w/scratch/out old; teamtree cleanup --discard");

    repo.sh("teamtree restore w; test $T/w/a/f -nt $T/w/scratch/out; teamtree cleanup");
    repo.sh("put .worktreeinclude node_modules; put node_modules/out lead; teamtree up w");

    assert_eq!(build_in(&repo, "$T/w", "node_modules/out"), "a");
}

#[test]
fn only_a_setting_that_has_changed_is_newer_than_a_warm_build() {
    let repo = Sandbox::new().team_file("spares = 1");
    repo.sh("land package.json {}; put .env.local B=1; teamtree up w; put $T/w/node_modules/.cache/out 1");

    repo.sh("put .env A=2; touch -t 202001010000 .env; teamtree cleanup; teamtree up w");

    repo.sh("cd $T/w; test .env -nt node_modules/.cache/out; test .env.local -ot node_modules/.cache/out");
}
