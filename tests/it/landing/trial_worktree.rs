//! What must not be lost in, or leak from, the worktree of `try` and `[regenerate]`.

use crate::support::Sandbox;

#[test]
fn ignored_files_that_were_edited_between_two_tries_are_rescued_in_the_end() {
    let repo = Sandbox::with_w().after("work w a/f 1; teamtree try -- true");
    repo.sh("cd $T/try-????????; put scratch/notes MINE; put .env EDITED");

    repo.sh("teamtree try -- true; teamtree cleanup");

    let rescued = repo.sh("grep -rhE '^(MINE|EDITED)' .git/teamtree/rescues | sort | xargs");
    assert_eq!(rescued, "EDITED MINE");
}

#[test]
fn a_regenerated_file_with_carried_content_does_not_land() {
    let repo = Sandbox::new().after("put .env KEY=secret-0123456789; put lock 0");
    let repo = repo.team_file("regenerate.lock = 'cat .env >> lock'");
    repo.sh("save; teamtree up w=a/ x=b/; work w lock 1; work x lock 2");

    repo.fails("teamtree cleanup", 3)
        .says("a carried file's content");

    assert_eq!(repo.sh("git show main:lock"), "0");
}

#[test]
fn verify_sees_nothing_of_an_earlier_run_but_the_caches() {
    let repo = Sandbox::with_team(
        "verify = 'test ! -e scratch; mkdir -p scratch node_modules; touch scratch/it; echo >> node_modules/.package-lock.json'
        teammates.w.owns = 'a/'",
    );

    repo.sh("work w a/f 1; teamtree try; work w a/f 2; teamtree try");

    repo.assert_prints(
        "grep -c '' $T/try-????????/node_modules/.package-lock.json",
        "2",
    );
}

#[test]
fn what_setup_has_built_is_built_again_for_the_next_use() {
    let repo = Sandbox::with_team(
        "setup = 'mkdir -p scratch; cp a/f scratch'\nverify = 'cmp a/f scratch/f'\nteammates.w.owns = 'a/'",
    );

    repo.sh("work w a/f 1; teamtree try; work w a/f 2; teamtree merge");
}

#[test]
fn teardown_and_setup_run_again_only_when_the_work_goes_backwards() {
    let repo = Sandbox::with_team(
        "setup = 'echo setup >> ~/$TEAMTREE_NAME'\nteardown = 'echo teardown >> ~/$TEAMTREE_NAME'
        teammates.w.owns = 'a/'\nteammates.x.owns = 'b/'",
    );

    repo.sh("work w a/f 1; work x b/f 1; teamtree try w; teamtree try; work w a/f 2; teamtree try");
    repo.assert_prints("cat ~/try-*", "setup");
    repo.sh("teamtree try x");

    repo.assert_prints("cat ~/try-* | xargs", "setup teardown setup");
}

#[test]
fn an_edit_of_a_tracked_file_while_verify_runs_is_rescued() {
    let repo = Sandbox::with_team("verify = 'echo MINE > b/f'\nteammates.w.owns = 'a/'");

    repo.sh("work w a/f 1; teamtree cleanup");

    repo.assert_prints("cat .git/teamtree/rescues/*-try-*/files/b/f", "MINE");
}

#[test]
fn try_uses_no_teammate_s_port_and_names_the_work_that_it_leaves_out() {
    let repo = Sandbox::with_team("env.API = '{port:w}'\nteammates.w.owns = 'a/'");

    let tried = repo.run("put $T/w/a/new ''; teamtree try -- sh -c 'test $API = $TEAMTREE_PORT'");

    tried
        .exits(0)
        .says("Left out the uncommitted work of w: a/new");
}

#[test]
fn setup_runs_again_for_a_new_migration_and_after_an_install_by_hand() {
    let repo = Sandbox::new()
        .after("put .gitignore node_modules; put package.json {}; save")
        .team_file("verify = 'true'\nsetup = 'mkdir -p node_modules; touch node_modules/dep node_modules/.package-lock.json; echo $PWD >> $HOME/setups'")
        .after("teamtree up w; teamtree try; work w a/f new; teamtree try");
    let runs = "grep -c try- ~/setups";
    repo.assert_prints(runs, "1");

    repo.sh("work w db/migrations/001_users.py new; teamtree try");
    repo.assert_prints(runs, "2");

    repo.sh("(cd $T/try-*/node_modules; touch dep); work w a/f newer; teamtree try");
    repo.assert_prints(runs, "3");
}

/// Tries a harmless commit, and expects `verify` to fail in the same trial worktree after `breakage`.
fn assert_fails_as_in_a_new_worktree(repo: &Sandbox, breakage: &str) {
    repo.sh("save; teamtree up w; work w a/f 1; teamtree try");

    repo.sh(breakage);

    repo.fails("teamtree land", 4).says("verify failed");
}

#[test]
fn an_empty_folder_of_the_last_run_is_gone() {
    let repo = Sandbox::new()
        .team_file("verify = 'sh -e check'")
        .after("put check 'mkdir -p out; touch out/f; rm out/f'");

    assert_fails_as_in_a_new_worktree(&repo, "work w check 'touch out/f; rm out/f'");
}

#[test]
fn a_python_package_that_is_no_longer_listed_is_gone() {
    let repo = Sandbox::new()
        .team_file(
            "setup = 'mkdir -p .venv/lib; touch .venv/pyvenv.cfg; cd .venv/lib; xargs touch < ../../requirements.txt'
            verify = 'test -e .venv/lib/six'",
        )
        .after("put requirements.txt 'pytest six'; echo .venv >> .gitignore");

    assert_fails_as_in_a_new_worktree(&repo, "work w requirements.txt pytest");
}

#[test]
fn what_setup_generates_among_the_packages_is_generated_again() {
    let repo = Sandbox::new()
        .team_file(
            "setup = 'mkdir -p node_modules/.gen; touch node_modules/.package-lock.json; sleep 0.05; cp model node_modules/.gen'
            verify = 'grep good node_modules/.gen/model'",
        )
        .after("put package.json {}; put model good");

    assert_fails_as_in_a_new_worktree(&repo, "work w model bad");
}

#[test]
fn packages_that_no_installer_has_recorded_are_generated_again() {
    let repo = Sandbox::new()
        .team_file(
            "setup = 'mkdir -p node_modules/gen; cp model node_modules/gen'
            verify = 'grep good node_modules/gen/model'",
        )
        .after("put package.json {}; put model good");

    assert_fails_as_in_a_new_worktree(&repo, "work w model bad");
}

#[test]
fn a_folder_that_setup_makes_is_never_left_with_a_part_missing() {
    let setup =
        "setup = 'test -d env || { mkdir -p env/pkg/build; touch env/mark env/pkg/build/code; }'";
    for verify in [
        "test -e env/pkg/build/code",
        "test -e env/pkg/build/code -a ! -e env/pkg/build/stale && touch env/pkg/build/stale",
    ] {
        let repo = Sandbox::new()
            .after("echo build/ >> .gitignore")
            .team_file(&format!("{setup}\nverify = '{verify}'"))
            .after("save; teamtree up w=a/; work w a/f 1");

        repo.sh("teamtree try; teamtree try; teamtree merge");

        repo.assert_prints("cat a/f", "1");
    }
}
