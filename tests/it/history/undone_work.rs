//! Work that was undone, amended, reverted or dropped while another branch still holds it.

use crate::support::Sandbox;

/// Runs a test under both strategies that leave different histories. `x` is after `w`.
fn with_each_strategy(test: impl Fn(Sandbox)) {
    for strategy in ["merge", "squash"] {
        test(Sandbox::with_team(&format!(
            "strategy = '{strategy}'
            shared = 'list'
            teammates.w.owns = 'a/'
            teammates.x = {{ owns = 'b/', after = 'w' }}"
        )));
    }
}

fn files_on_main(repo: &Sandbox) -> String {
    repo.sh("git ls-tree -r --name-only main -- a b list | xargs")
}

/// Cleans up, and answers `landed` if teamtree asks.
fn clean_up(repo: &Sandbox) {
    let first = repo.run("teamtree cleanup");
    if first.code != 0 {
        repo.sh(&first.exits(4).hint("--assume landed"));
        repo.sh("teamtree cleanup");
    }
}

#[test]
fn an_undone_merge_lands_again_although_another_teammate_has_synced_it() {
    with_each_strategy(|repo| {
        repo.sh("work w list 1; teamtree merge; teamtree sync x");
        repo.sh("work x b/new 1; teamtree undo");

        clean_up(&repo);

        assert_eq!(files_on_main(&repo), "a/f b/f b/new list");
    });
}

#[test]
fn a_file_that_the_lead_amended_out_of_a_landing_stays_out() {
    for sync in ["", "teamtree sync w"] {
        with_each_strategy(|repo| {
            repo.sh("work w a/bad 1; work w a/good 1; teamtree merge");
            repo.sh(sync);
            repo.sh("git rm -q a/bad; git commit -q --amend --no-edit");
            repo.sh("work w a/later 1");

            clean_up(&repo);

            assert_eq!(files_on_main(&repo), "a/f a/good a/later b/f");
        });
    }
}

#[test]
fn a_commit_that_was_left_out_is_not_erased_once_it_returns_to_the_target() {
    with_each_strategy(|repo| {
        repo.sh("land list 1; teamtree sync w; work w a/new 1");
        repo.sh("git branch feature; git reset -q --hard HEAD~");
        repo.sh("teamtree sync w --assume landed");
        repo.sh("git merge -q --no-ff --no-edit feature");

        repo.sh("teamtree cleanup");

        assert_eq!(files_on_main(&repo), "a/f a/new b/f list");
    });
}

#[test]
fn reverted_work_does_not_land_through_the_teammate_that_had_synced_it() {
    with_each_strategy(|repo| {
        repo.sh("work w list 1; work x b/new 1; teamtree sync x");
        repo.sh("git -C $T/w revert --no-edit HEAD");

        repo.sh("teamtree cleanup");

        assert_eq!(files_on_main(&repo), "a/f b/f b/new");
    });
}

#[test]
fn a_violation_that_the_owner_has_merged_can_still_be_dropped() {
    with_each_strategy(|repo| {
        repo.sh("sneak x a/stray 1; work x b/new 1; work w a/new 1");
        repo.sh("git -C $T/w merge -q --no-edit teamtree/x");

        repo.sh(&repo.fails("teamtree cleanup", 3).hint("To drop"));
        repo.sh("teamtree cleanup");

        assert_eq!(files_on_main(&repo), "a/f a/new b/f b/new");
    });
}

#[test]
fn dropping_a_move_into_anothers_folder_puts_the_file_back() {
    with_each_strategy(|repo| {
        repo.sh("cd $T/w; git mv a/f b/moved; git commit -qn -m move");

        repo.sh("teamtree drop w; teamtree cleanup");

        assert_eq!(files_on_main(&repo), "a/f b/f");
    });
}

#[test]
fn a_default_merge_strategy_in_the_config_loses_no_work() {
    with_each_strategy(|repo| {
        repo.sh("git config pull.twohead ours; land list 1; work w a/new 1");

        repo.sh("teamtree sync w; teamtree cleanup");

        assert_eq!(files_on_main(&repo), "a/f a/new b/f list");
    });
}

#[test]
fn an_earlier_version_of_a_carried_file_is_still_a_secret() {
    let repo = Sandbox::new().after("put .env KEY=first-secret-0123456789; teamtree up w=a/");
    repo.sh("cp $T/w/.env $T/w/a/backup");
    repo.sh("put .env KEY=second-secret-0123456789; teamtree sync");

    repo.fails("teamtree cleanup --commit", 3).says("a/backup");

    assert_eq!(files_on_main(&repo), "a/f b/f");
}

#[test]
fn a_carried_file_that_was_edited_and_moved_with_its_folder_does_not_land() {
    let repo = Sandbox::new().after("put a/.env KEY=secret-0123456789; teamtree up w");
    repo.sh("cd $T/w; echo PORT=1 >> a/.env; git mv a c; mv c/.env c/settings");
    repo.sh("cd $T/w; git add -A; git commit -qn -m move");

    repo.fails("teamtree cleanup", 3).says("c/settings");

    assert_eq!(files_on_main(&repo), "a/f b/f");
}

#[test]
fn git_gc_does_not_make_the_target_forget_what_it_dropped() {
    let repo = Sandbox::with_w().after(
        "export GIT_COMMITTER_DATE='2020-01-01 00:00 +0000'
        land a/bad 1; git -C $T/w merge -q main; work w a/good 1
        git reset -q --hard HEAD~",
    );
    repo.sh("git gc -q");

    clean_up(&repo);

    assert_eq!(files_on_main(&repo), "a/f a/good b/f");
    assert!(!repo.sh("cat .git/config").contains("include"));
}

#[test]
fn one_commit_that_the_lead_dropped_from_a_fast_forward_stays_out() {
    let repo = Sandbox::with_team("strategy = 'rebase'\nteammates.w.owns = 'a/'");
    repo.sh("work w a/good 1; work w a/bad 1; teamtree merge");
    repo.sh("git reset -q --hard HEAD~; work w a/later 1");

    clean_up(&repo);

    assert_eq!(files_on_main(&repo), "a/f a/good a/later b/f");
}
