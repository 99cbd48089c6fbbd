//! The damage that `doctor` finds and mends.

use crate::support::Sandbox;

const STATE: &str = ".git/teamtree/state.json";

#[test]
fn damage_is_found_and_mended_and_the_work_still_lands() {
    for (damage, told) in [
        ("rm -rf $T/w", "is gone"),
        ("mv $T/w $S/moved", "was moved to"),
        (
            "mkdir -p $S/x/y; git worktree move -ff $T/w $S/x/y/far",
            "was moved to",
        ),
        ("rm $T/w/.git", "lost its link"),
        (
            "git update-ref -d refs/heads/teamtree/w",
            "branch teamtree/w is gone",
        ),
        ("echo '{\"vers' > .git/teamtree/state.json", "damaged"),
        ("rm .git/teamtree/state.json", "damaged"),
        (
            "cd .git/teamtree; echo > state.json; echo > state.backup.json",
            "damaged",
        ),
        ("rm -r .git/teamtree", "does not list"),
        ("echo exit > .git/teamtree/hooks/pre-commit", "guard is off"),
    ] {
        let repo = Sandbox::with_w().after("work w a/f 1").after(damage);
        repo.fails("teamtree doctor", 1).says(told);

        repo.sh("teamtree doctor --fix");

        repo.sh("teamtree doctor; test -f $(teamtree path w)/.env");
        let stray_commit = "cd $(teamtree path w); put b/f 2; git commit -qam stray";
        repo.fails(stray_commit, 1).says("may not write");
        repo.sh("git -C $(teamtree path w) reset -q --hard; teamtree cleanup");
        assert_eq!(repo.sh("cat a/f"), "1", "{damage}");
    }
}

#[test]
fn a_teammate_that_cannot_be_examined_does_not_keep_the_others_from_being_mended() {
    let repo = Sandbox::new().after("git config extensions.worktreeConfig true; teamtree up p q");
    repo.sh("echo '[broken' > .git/worktrees/p/config.worktree; rm -rf $T/q");

    let ran = repo.fails("teamtree doctor --fix", 1);

    ran.says("problem: p:").says("mended:  q:");
    assert_eq!(repo.sh("cat $T/q/a/f"), "a");
}

#[test]
fn a_moved_repository_is_mended() {
    for (moving, lead) in [
        ("mv repo renamed", "renamed"),
        ("mkdir new; mv repo repo.teamtree new", "new/repo"),
        ("mv repo z; mv repo.teamtree z.teamtree", "z"),
    ] {
        let repo = Sandbox::with_w().after("work w a/f 1; put $T/w/a/g 2");
        repo.sh(&format!("cd $S; {moving}; mkdir repo"));
        let in_lead = |script: &str| repo.run(&format!("cd $S/{lead}; {script}"));
        in_lead("teamtree cleanup").exits(1).says("doctor --fix");

        in_lead("teamtree doctor --fix; teamtree doctor; teamtree cleanup --commit").exits(0);

        assert_eq!(in_lead("cat a/f a/g").stdout, "1\n2\n");
    }
}

#[test]
fn a_copy_of_the_repository_leaves_the_originals_worktrees_alone() {
    let repo = Sandbox::with_w().after("cp -a . $S/copy");
    repo.fails("teamtree -C $S/copy cleanup", 1).says("copied");

    repo.sh("cd $S/copy; teamtree doctor --fix; teamtree cleanup");

    assert_eq!(repo.status_of("w")["state"], "clean");
}

#[test]
fn a_damaged_or_newer_state_makes_nothing_removable() {
    for (content, told) in [
        ("junk", "damaged"),
        ("{}", "damaged"),
        ("{\"version\": 99}", "newer teamtree"),
    ] {
        let repo = Sandbox::with_w().after(&format!("echo '{content}' > {STATE}"));

        for command in ["cleanup", "cleanup --discard", "gc", "up w"] {
            repo.fails(&format!("teamtree {command}"), 1).says(told);
        }

        assert!(repo.worktree("w").join("a/f").exists());
    }
}

#[test]
fn a_newer_state_is_left_as_it_is() {
    let newer = r#"{"version": 99}"#;
    let repo = Sandbox::with_w().after(&format!("echo '{newer}' > {STATE}"));

    repo.fails("teamtree doctor --fix", 1).says("upgrade");

    assert_eq!(repo.sh(&format!("cat {STATE}")), newer);
}

#[test]
fn links_and_environments_that_lead_into_another_checkout_are_found() {
    let repo = Sandbox::with_w()
        .after("cd $T/w; put scratch/own/pyvenv.cfg 1; put scratch/own/lib/app.pth $PWD/a")
        .after("teamtree doctor");

    repo.sh("mkdir node_modules; ln -s $PWD/node_modules $T/w/node_modules");
    repo.sh("put $T/w/scratch/v/pyvenv.cfg 1; put $T/w/scratch/v/lib/app.pth $PWD");

    repo.fails("teamtree doctor --fix", 1)
        .says("the link node_modules")
        .says("scratch/v/pyvenv.cfg")
        .says("2 problems");
}
