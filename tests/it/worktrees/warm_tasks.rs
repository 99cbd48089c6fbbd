//! Tasks use a few numbered folders in turn, and each gets the caches of the last one there.

use crate::support::Sandbox;

/// The agent runs `$S/task`, and `setup` notes whether it has found packages.
fn project(keys: &str) -> Sandbox {
    let setup = "if [ -d node_modules ]; then echo warm; else echo cold; fi >> $S/starts
        mkdir -p node_modules/dep; test -e node_modules/dep/f || echo installed > node_modules/dep/f";
    Sandbox::new()
        .after("put package.json {}; put $S/task true")
        .team_file(&format!(
            "agent = ['sh', '-c', '. $S/task']\nsetup = '''{setup}'''\n{keys}"
        ))
        .after("save")
}

fn start(name: &str) -> String {
    format!("teamtree new {name} --headless; teamtree wait {name}")
}

#[test]
fn the_next_task_gets_the_caches_and_nothing_else() {
    let repo = project("").after("put $S/task 'echo 1 > a/f; echo 1 > a/new; echo 1 >> .env'");
    repo.sh(&format!(
        "{}; teamtree remove one --force; put $S/task true",
        start("one")
    ));

    repo.sh(&start("two"));

    repo.assert_prints(
        "xargs < $S/starts; ls $T | xargs",
        "cold warm\ntask.1 two two.out",
    );
    repo.assert_prints(
        "cd $T/two; git status -s; cat a/f .env; git branch --show-current",
        "a\nSECRET=1\nteamtree/two",
    );
}

#[test]
fn two_are_kept_unless_the_team_file_says_otherwise() {
    for (keys, kept) in [("", 2), ("task-spares = 3", 3), ("spares = 0", 0)] {
        let repo = project(keys);

        repo.sh(&format!(
            "{}; teamtree cleanup",
            ["x", "y", "z"].map(start).join("; ")
        ));

        assert_eq!(repo.json("status")["spares"]["count"], kept, "{keys}");
        repo.assert_no_trace();
    }
}

#[test]
fn a_task_whose_folder_is_taken_comes_back_in_another() {
    let repo = project("").after("put $S/task 'echo draft > a/new'");
    repo.sh(&format!(
        "{}; teamtree remove one --force; put $S/task true; {}",
        start("one"),
        start("two")
    ));

    repo.sh("teamtree restore one");

    repo.assert_prints(
        "readlink $T/one $T/two | xargs; cat $T/one/a/new; ls $T/two/a",
        "task.2 task.1\ndraft\nf",
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_shell_that_is_left_in_the_folder_cannot_write_into_the_next_task() {
    for folder in [".", "a"] {
        let repo = project("").after(&start("one"));

        let script = format!(
            "cd $T/one/{folder}; teamtree land; (cd $S/repo; {}); echo mine > notes",
            start("two")
        );

        repo.fails(&script, 1).says("No such file");
        repo.assert_prints("xargs < $S/starts; git -C $T/two status -s", "cold warm");
    }
}

#[test]
fn a_cache_goes_together_with_the_output_that_it_has_noted() {
    let build = "mkdir -p dist node_modules/.cache
        test -e node_modules/.cache/built || { touch dist/app node_modules/.cache/built; }";
    let repo = project("verify = 'sh build && test -e dist/app'")
        .after(&format!(
            "echo dist >> .gitignore; put build '{build}'; save"
        ))
        .after("put $S/task 'sh build; test -e dist/app && echo $TEAMTREE_NAME > a/f'");

    repo.sh("teamtree new one --land; teamtree new two --land");

    repo.assert_prints("cat a/f; xargs < $S/starts", "two\ncold cold warm warm");
}

#[test]
fn a_patch_is_set_aside_comes_back_with_undo_and_reaches_no_other_task() {
    for file in ["dep/f", ".bin/tsc"] {
        let repo = project("").after(&start("one"));
        repo.sh(&format!("put $T/one/node_modules/{file} PATCH"));

        repo.run("teamtree remove one").exits(0).says("for 7 days");

        repo.sh(&format!(
            "{}; if grep -r PATCH $T/two/; then false; fi",
            start("two")
        ));
        repo.sh(&format!(
            "teamtree restore one; grep PATCH $T/one/node_modules/{file}"
        ));
    }
}

#[test]
fn a_read_only_folder_reaches_no_other_task_and_comes_back_whole() {
    let repo = project("")
        .after("put $S/task 'mkdir -p ro/sub; echo kept > ro/sub/f; chmod 555 ro/sub ro'")
        .for_an_ordinary_user();
    let as_user = |script: &str| repo.sh(&format!("as bash -ec '{script}'"));
    as_user(&format!("{}; teamtree remove one --force", start("one")));

    as_user("teamtree restore one; teamtree remove one --force; echo true > $S/task");
    as_user(&start("two"));

    assert_eq!(
        as_user("ls $T/two | xargs"),
        "a b node_modules package.json teamtree.toml"
    );
}

#[test]
fn a_patch_to_the_packages_is_set_aside_before_setup_runs_again() {
    let repo = Sandbox::new()
        .after("land package.json {}")
        .team_file(
            "setup = 'rm -rf node_modules; mkdir -p node_modules/dep; touch node_modules/dep/f'",
        )
        .after(
            "save; teamtree up w; echo patched > $T/w/node_modules/dep/f; land package.json '{ }'",
        );

    repo.run("teamtree sync w")
        .exits(0)
        .says("setup may overwrite node_modules/dep/f");

    repo.assert_prints(
        "cat .git/teamtree/set-aside/*/node_modules/dep/f",
        "patched",
    );
}
