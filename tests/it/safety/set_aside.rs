//! What a removal deletes at once, what it sets aside for seven days, and what it rescues.

use crate::support::Sandbox;

fn cleaned_up_after(script: &str) -> (Sandbox, String) {
    let repo = Sandbox::new().after(&format!(
        "printf 'dist\n.next\n.venv\n' >> .gitignore; put package.json {{}}; save; teamtree up w=a/
        {script}"
    ));
    let said = repo.sh("teamtree cleanup");
    (repo, said)
}

const FOUND: &str =
    "cd .git/teamtree; (grep -rls MINE rescues set-aside || true) | cut -d/ -f1,3- | xargs";

#[test]
fn a_folder_with_an_everyday_name_is_set_aside_and_comes_back_with_undo() {
    let (repo, said) = cleaned_up_after("put $T/w/dist/index.html MINE; put $T/w/.next/it MINE");

    assert!(
        said.contains("for 7 days, or until `gc`: dist (5 B)"),
        "{said}"
    );
    repo.assert_prints(FOUND, "set-aside/dist/index.html");
    repo.assert_prints(
        "teamtree undo > /dev/null; cat $T/w/dist/index.html",
        "MINE",
    );
}

#[test]
fn it_goes_after_seven_days_or_with_gc() {
    let (repo, _) = cleaned_up_after("put $T/w/dist/index.html MINE");
    let (old, _) = cleaned_up_after("put $T/w/dist/index.html MINE");

    repo.sh("teamtree up x");
    repo.assert_prints(FOUND, "set-aside/dist/index.html");
    repo.sh("teamtree gc");
    old.sh("(cd .git/teamtree/set-aside; mv * 20200101-000000-w-0); teamtree up x");

    repo.assert_prints(FOUND, "");
    old.assert_prints(FOUND, "");
}

#[test]
fn only_the_standard_parts_of_a_virtual_environment_are_deleted() {
    for (venv, hides_itself) in [(".venv", "true"), ("tools", "put .gitignore '*'")] {
        let (repo, _) = cleaned_up_after(&format!(
            "mkdir $T/w/{venv}; cd $T/w/{venv}; {hides_itself}
            touch pyvenv.cfg CACHEDIR.TAG; put lib/python/site-packages/it.py MINE; put script.py MINE
            sleep 0.02; put lib/python/site-packages/it.dist-info/RECORD it.py"
        ));

        repo.assert_prints(FOUND, &format!("rescues/files/{venv}/script.py"));
    }
}

#[test]
fn a_carried_copy_is_deleted_only_while_the_lead_has_the_same() {
    for (then, found) in [
        ("true", ""),
        ("rm .env", "rescues/files/.env"),
        ("put .env new", "set-aside/.env"),
    ] {
        let (repo, _) = cleaned_up_after(&format!("put .env MINE; teamtree sync; {then}"));

        repo.assert_prints(FOUND, found);
    }
}

#[test]
fn doctor_leaves_a_worktree_that_is_out_of_sight_as_it_is() {
    let repo =
        Sandbox::with_w().after("put $T/w/a/f edited; mkdir -p $S/far/away; mv $T $S/far/away");

    repo.run("teamtree doctor --fix").says("out of sight");
    repo.run("teamtree cleanup");

    repo.assert_prints("mv $S/far/away/* $T; git -C $T/w diff --name-only", "a/f");
}

#[test]
fn the_log_counts_the_commits_in_a_rescue() {
    let repo = Sandbox::with_w().after("work w a/f 1; work w a/f 2; teamtree cleanup --discard w");

    assert_eq!(repo.json("log")["rescues"][0]["commits"], 2);
}

#[test]
fn it_comes_back_file_by_file_and_only_with_an_undo_that_succeeds() {
    let repo = Sandbox::new()
        .after("echo dist >> .gitignore; put package.json {}")
        .team_file("setup = 'mkdir -p dist; echo built > dist/app.js'")
        .after(
            "save; teamtree up w=a/; work w a/f 1; put $T/w/dist/index.html MINE; teamtree cleanup",
        );

    assert_ne!(repo.run("touch .git/config.lock; teamtree undo").code, 0);
    repo.assert_prints(FOUND, "set-aside/dist/index.html");
    repo.sh("rm .git/config.lock; teamtree undo");

    repo.assert_prints("cat $T/w/dist/*", "built\nMINE");
    repo.assert_prints(FOUND, "");
}

#[test]
fn the_many_files_of_a_later_install_are_counted_and_not_listed() {
    let repo = Sandbox::new()
        .team_file("setup = 'mkdir -p .venv/lib; touch .venv/pyvenv.cfg .venv/lib/old.py'")
        .after("echo .venv >> .gitignore; save; teamtree up w=a/")
        .after("for name in 1 2 3 4 5; do put $T/w/.venv/lib/$name.py ''; done");

    let said = repo.sh("teamtree cleanup");

    assert!(said.contains("5 paths in .venv"), "{said}");
}
