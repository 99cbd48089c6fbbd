use crate::support::Sandbox;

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
            "echo > .git/teamtree/state.json; echo > .git/teamtree/state.backup.json",
            "damaged",
        ),
        ("rm -r .git/teamtree", "does not list"),
        ("echo exit > .git/teamtree/hooks/pre-commit", "guard is off"),
    ] {
        let repo = Sandbox::with_w().after("work w a/f 1").after(damage);
        repo.fails("teamtree doctor", 1).says(told);
        repo.sh("teamtree doctor --fix; teamtree doctor");
        repo.fails(
            "cd $(teamtree path w); test -f .env; put b/f 2; git commit -qam stray",
            1,
        )
        .says("may not write");
        assert_eq!(
            repo.sh("git -C $(teamtree path w) reset -q --hard; teamtree cleanup >&2; cat a/f"),
            "1",
            "{damage}"
        );
    }
}

#[test]
fn a_moved_repository_is_mended() {
    for (moving, lead) in [
        ("mv repo renamed", "renamed"),
        ("mkdir new; mv repo repo.teamtree new", "new/repo"),
        ("mv repo z; mv repo.teamtree z.teamtree", "z"),
    ] {
        let repo = Sandbox::with_w().after(&format!(
            "work w a/f 1; put $T/w/a/g 2; cd $S; {moving}; mkdir repo"
        ));
        repo.fails(&format!("teamtree -C $S/{lead} cleanup"), 1)
            .says("doctor --fix");
        assert_eq!(repo.sh(&format!("cd $S/{lead}; teamtree doctor --fix >&2; teamtree doctor >&2; teamtree cleanup --commit >&2; cat a/f a/g")), "1\n2");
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
        let repo = Sandbox::with_w().after(&format!("echo '{content}' > .git/teamtree/state.json"));
        for command in ["cleanup", "cleanup --discard", "gc", "up w"] {
            repo.fails(&format!("teamtree {command}"), 1).says(told);
        }
        assert!(repo.worktree("w").join("a/f").exists());
    }
    let repo = Sandbox::with_w().after("echo '{\"version\": 99}' > .git/teamtree/state.json");
    repo.fails("teamtree doctor --fix", 1).says("upgrade");
    assert_eq!(repo.sh("cat .git/teamtree/state.json"), "{\"version\": 99}");
}

#[test]
fn links_and_environments_that_lead_into_another_checkout_are_found() {
    let repo = Sandbox::with_w().after("mkdir node_modules; cd $T/w; put scratch/own/pyvenv.cfg 1; put scratch/own/lib/app.pth $PWD/a; teamtree doctor");
    repo.sh("ln -s $PWD/node_modules $T/w/node_modules; put $T/w/scratch/v/pyvenv.cfg 1; put $T/w/scratch/v/lib/app.pth $PWD");
    repo.fails("teamtree doctor --fix", 1)
        .says("the link node_modules")
        .says("scratch/v/pyvenv.cfg")
        .says("2 problems");
}
