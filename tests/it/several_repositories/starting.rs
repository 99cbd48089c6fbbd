//! Bringing such a team up, and finding it again.

use super::*;

#[test]
fn a_teammate_gets_the_leads_layout_with_the_plain_files_and_one_block_of_ports() {
    let repo = folder("setup = 'cat */made > all; echo $TEAMTREE_PORT > port'").after(
        r#"put AGENTS.md rules; put .env "KIT=$PWD/kit"; put .env.production KEY=1; put node_modules/x 1
        git init -q stranger; put backend/.env "DATA=$PWD/kit/data"
        for it in backend kit; do
            put $it/teamtree.toml "setup = 'cat ../frontend/notes > /dev/null; echo \$TEAMTREE_PORT > made'"
        done
        teamtree up"#,
    );

    repo.assert_prints(
        "ls -A $T/api | xargs",
        ".env .teamtree-home.json AGENTS.md all backend frontend kit port teamtree.toml",
    );
    repo.assert_prints(
        "cat $T/api/all $T/api/port | uniq -c | xargs | cut -c1",
        "3",
    );
    repo.assert_prints(
        r#"cat $T/api/.env $T/api/backend/.env | sed "s|$T|T|""#,
        "KIT=T/api/kit\nDATA=T/api/kit/data",
    );
    let home = repo.worktree("api").display().to_string();
    repo.assert_prints(
        "teamtree path api; teamtree run api -- printenv TEAMTREE_PATH; teamtree run api -- pwd",
        &[&*home; 3].join("\n"),
    );
    repo.assert_prints("teamtree run api --repo kit -- cat notes", "kit");
    let api = repo.status_of("api");
    assert_eq!(api["owns"], serde_json::json!(["backend/", "kit/src/"]));
    assert_eq!(api["repos"][2]["target"], "master");
}

#[test]
fn each_command_is_for_the_whole_team_wherever_it_runs() {
    let repo = folder("")
        .after("mkdir docs; cd kit/src; teamtree up")
        .after(WORK);

    for place in [
        "$S/repo",
        "docs",
        "kit/src",
        "backend",
        "$T/web",
        "$T/api/kit/src",
    ] {
        let look = format!(
            "cd {place}; teamtree diff --name-only api; teamtree status --json | grep -o '\"ahead\":.'"
        );
        repo.assert_prints(&look, "backend/src/f\nkit/src/f\n\"ahead\":2\n\"ahead\":1");
    }
    repo.sh("cd frontend; teamtree cleanup");
    repo.assert_prints(LEADS, "1 2 3");
    assert_all_gone(&repo);
    repo.sh("cd kit; teamtree undo");
    repo.assert_prints(LEADS, UNTOUCHED);
    repo.assert_prints("cat $T/api/kit/src/f $T/web/frontend/src/f", "3\n2");
}

#[test]
fn the_reports_read_well() {
    let repo = folder("");
    let mut all = repo.transcript(&["up"]);
    repo.sh(WORK);
    repo.sh("sneak web/kit notes web; put $T/api/ideas.md mine");
    all += &repo.transcript(&[
        "status",
        "brief api",
        "owner kit/src/f kit/notes",
        "merge",
        "claim web kit/notes",
        "diff --stat",
        "cleanup",
        "undo",
    ]);

    insta::with_settings!({omit_expression => true}, { insta::assert_snapshot!(all) });
}

#[test]
fn the_teams_folder_may_be_a_repository_beside_the_others_or_around_them() {
    for (way, prepare) in [
        ("../kit", "mv kit $S/kit"),
        ("kit", "put .gitignore kit/"),
        ("libs/kit", "mkdir libs; mv kit libs"),
    ] {
        let repo = Sandbox::empty()
            .after(&format!("{REPOSITORIES}; rm -rf backend frontend; {prepare}; git init -q; put api/f a"))
            .team_file(&format!("repos = ['{way}']\nverify = 'grep -q 1 api/f; grep -q 2 {way}/src/f'\nteammates.api.owns = ['api/', '{way}/src/']"))
            .after("git add api teamtree.toml; git add .gitignore 2>/dev/null || true; git commit -q -m start; teamtree up");

        repo.sh(&format!(
            "cd $(teamtree path api); put api/f 1; git commit -qam 1; cd {way}; put src/f 2; save"
        ));
        repo.sh(&format!("cd {way}; teamtree cleanup"));

        repo.assert_prints(&format!("cat api/f {way}/src/f"), "1\n2");
        assert_all_gone(&repo);
        repo.assert_prints(
            &format!("teamtree undo > /dev/null; cat api/f $(teamtree path api)/{way}/src/f"),
            "a\n2",
        );
    }
}

#[test]
fn no_file_is_needed_and_init_writes_one() {
    let repo = Sandbox::empty().after(REPOSITORIES);

    repo.sh("teamtree up --repos backend,kit api=backend/,kit/src/ free; work api/kit src/f 1; work free/kit notes 2; teamtree cleanup");
    repo.assert_prints("cat kit/src/f kit/notes", "1\n2");
    repo.sh("teamtree undo; teamtree cleanup --discard; teamtree init; teamtree up");

    repo.assert_prints(
        "ls $T/kit | xargs; teamtree owner frontend/notes",
        "backend frontend kit teamtree.toml\nfrontend/notes  frontend  by frontend/",
    );
}

#[test]
fn a_failure_in_one_repository_makes_no_teammate_in_any() {
    for fault in [
        "put kit/teamtree.toml 'setup = \"false\"'",
        "git -C frontend branch teamtree/web",
        "sed -i.old '1a\\\nsetup = \"false\"' teamtree.toml",
    ] {
        let repo = folder("").after(fault);

        let ran = repo.run("teamtree up");

        assert!(
            ran.code > 0 && !ran.stderr.contains("called off"),
            "{ran:?}"
        );
        repo.sh("git -C frontend branch -qD teamtree/web 2>/dev/null || true");
        assert_all_gone(&repo);
    }
}

#[test]
fn bad_lists_and_patterns_are_refused_by_name() {
    let repo = folder("");

    repo.fails("teamtree up x=kti/", 2)
        .says("`kti/` lies in none");
    repo.fails("teamtree up --repos kit,kit x", 2)
        .says("not two separate");
    repo.fails("teamtree up --repos kit,gone x", 1)
        .says("gone is missing");
    assert_all_gone(&repo);
    repo.sh("teamtree up; git clone -q kit more");
    repo.fails("teamtree up --repos kit,more x", 2)
        .says("with other repositories");
}

#[test]
fn ownership_holds_against_a_repositorys_own_team() {
    let repo = folder("").after("cd kit; teamtree up solo=src/");

    repo.fails("teamtree up", 3).says("kit: ").says("solo");
    repo.sh("cd kit; teamtree up solo=notes; cd ..; teamtree up; work api/kit src/f 1; work api/backend src/f 2");
    repo.fails("teamtree claim api kit/notes", 3).says("solo");

    repo.sh("cd kit; teamtree merge api");
    repo.assert_prints(LEADS, "2 frontend 1");
    repo.sh("cd kit; teamtree cleanup; test -d $T/api; test ! -d ../kit.teamtree");
}

#[test]
fn up_finishes_after_a_crash_at_any_step() {
    for step in 1.. {
        let repo = folder("setup = 'touch ready'");
        if repo
            .run(&format!(
                "TEAMTREE_CRASH_AT={} exec teamtree up api",
                3 * step
            ))
            .code
            == 0
        {
            return assert!(step > 3);
        }

        repo.sh("teamtree up api; teamtree doctor; test -f $T/api/ready; cat $T/api/*/src/f");
        repo.sh("teamtree cleanup");
        assert_all_gone(&repo);
    }
}

#[test]
fn what_the_folders_setup_writes_is_nobodys_work_and_a_new_lock_file_runs_it_again() {
    let repo =
        team("setup = 'echo $TEAMTREE_NAME >> $S/runs; echo made | tee kit/notes > frontend/made'");

    repo.sh("teamtree up; cd backend; land src/g new; teamtree sync api; land package-lock.json {}; teamtree sync api");

    repo.assert_prints("sort $S/runs | xargs", "api api web");
    repo.sh("teamtree cleanup");
    assert_all_gone(&repo);
}

#[test]
fn a_repository_that_is_a_link_keeps_its_place() {
    let repo = folder("verify = 'cd backend; grep -q 3 ../kit/src/f'")
        .after("mv kit $S/real; ln -s ../real kit; teamtree up")
        .after(WORK);

    repo.sh("cd $T/api/kit; teamtree check; cd $S/real; teamtree cleanup");

    repo.assert_prints(LEADS, "1 2 3");
    assert_all_gone(&repo);
}

#[test]
fn doctor_mends_a_deleted_home_and_a_renamed_folder() {
    let repo = folder("")
        .after("put AGENTS.md rules; teamtree up")
        .after(WORK);

    repo.assert_prints("rm -rf $T/api; teamtree doctor --fix > /dev/null; cd $T/api; teamtree check > /dev/null; cat AGENTS.md kit/src/f", "rules\n3");

    repo.sh("mv $S/repo $S/other; cd $S/other; teamtree doctor --fix; teamtree cleanup; mv $S/other $S/repo");
    repo.assert_prints(LEADS, "1 2 3");
}

#[test]
fn the_folders_setup_runs_again_after_it_has_failed() {
    let repo = team("setup = 'echo $TEAMTREE_NAME >> $S/runs'");
    repo.run("teamtree up api --setup false").exits(1);

    repo.sh("teamtree sync");

    repo.assert_prints("sort $S/runs | xargs", "api api web");
}

#[test]
fn a_python_package_that_is_no_longer_listed_is_gone_from_the_folder_too() {
    let repo = folder(
        "setup = 'mkdir -p .venv/lib; touch .venv/pyvenv.cfg; cd .venv/lib; xargs touch < ../../backend/requirements.txt'
        verify = 'test -e .venv/lib/six'",
    )
    .after("(cd backend; land requirements.txt 'pytest six'); teamtree up")
    .after("work api/backend src/f 1; teamtree merge; work api/backend requirements.txt pytest");

    repo.run("teamtree merge").exits(4);
}

#[test]
fn read_only_folders_in_a_home_go_with_it_and_come_back_whole() {
    let repo = folder("")
        .after("put $S/task 'mkdir -p ro/sub ro/in/empty; echo kept > ro/sub/f; chmod -R a-w ro'")
        .for_an_ordinary_user();
    let as_user = |script: &str| repo.sh(&format!("as bash -ec '{script}'"));

    as_user("teamtree up api; (cd $T/api; sh $S/task); teamtree remove api --force");
    repo.sh("test ! -e $T/api");
    as_user("teamtree restore api");

    repo.assert_prints("cat $T/api/ro/sub/f", "kept");
}
