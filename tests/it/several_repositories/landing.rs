//! The work of several repositories lands whole, or not at all.

use super::*;

const VERIFY: &str = r#"verify = 'echo run >> $S/runs; test "$(cat */src/f | xargs)" = "1 2 3"'"#;

#[test]
fn verify_runs_once_on_all_results_together() {
    let repo = team(VERIFY).after("work api/backend src/f 1; work web/frontend src/f 2");

    repo.fails("teamtree merge", 4).says("verify");
    repo.assert_prints(LEADS, UNTOUCHED);
    assert_eq!(repo.json("status")["forecasts"][0]["exit"], 4);
    repo.sh("work api/kit src/f 3");
    assert_eq!(repo.json("status")["forecasts"][0]["exit"], 0);
    repo.sh("teamtree cleanup");

    repo.assert_prints(LEADS, "1 2 3");
    repo.assert_prints("cat $S/runs | xargs", "run run");
    assert_all_gone(&repo);
}

#[test]
fn try_combines_all_repositories_and_finds_whom_to_blame() {
    let repo = team("verify = '! grep -q 3 kit/src/f'").after(WORK);

    repo.assert_prints(
        "teamtree try web -- sh -c 'cat */src/f | xargs' | sed -n 1p",
        "backend 2 kit",
    );
    assert_eq!(
        repo.json("try --blame")["blame"]["teammates"],
        serde_json::json!(["api"])
    );
}

#[test]
fn each_repositorys_own_verify_stands_in_where_the_team_has_none() {
    let repo = folder("")
        .after("put kit/teamtree.toml 'verify = \"grep -q kit src/f\"'; teamtree up")
        .after(WORK);

    repo.fails("teamtree merge", 4);
    repo.sh("teamtree merge web");

    repo.assert_prints(LEADS, "backend 2 kit");
}

#[test]
fn if_one_repository_refuses_none_moves_and_each_hint_works() {
    for (fault, code, hint) in [
        ("sneak web/kit notes web", 3, "To take it"),
        ("sneak web/kit src/g web", 3, "To hand it over"),
        ("put $T/api/kit/src/g new", 5, "To commit"),
        ("git -C $T/api/kit switch -q --detach", 5, ""),
    ] {
        let repo = team("").after(WORK).after(fault);

        let refusal = repo.fails("teamtree cleanup", code).says("kit: ");

        repo.assert_prints(LEADS, UNTOUCHED);
        repo.assert_prints("ls $T/*/*/notes | grep -c .", "6");
        repo.sh(&refusal.hint(hint));
        repo.sh("teamtree cleanup");
        repo.assert_prints(LEADS, "1 2 3");
    }
}

#[test]
fn a_conflict_is_resolved_in_its_own_repository() {
    let repo = team("")
        .after(WORK)
        .after("cd backend; land src/f lead; cd ../frontend; land notes new");

    let hint = repo
        .fails("teamtree merge", 4)
        .says("backend: api conflicts")
        .hint("To resolve");
    repo.fails(&hint, 4);
    repo.sh("work api/backend src/f both; teamtree merge");

    repo.assert_prints(LEADS, "both 2 3");
    repo.assert_prints(
        "teamtree sync web > /dev/null; cat $T/web/frontend/notes $T/web/kit/src/f",
        "new\n3",
    );
}

#[test]
fn a_missing_repository_stops_the_landing_and_loses_nothing() {
    for name in ["backend", "kit"] {
        let repo = team("").after(WORK).after(&format!("mv {name} $S/away"));

        repo.fails("teamtree cleanup", 1)
            .says(&format!("{name} is missing"));
        repo.run("teamtree status").exits(0).says("is missing");

        repo.sh(&format!("mv $S/away {name}; teamtree cleanup"));
        repo.assert_prints(LEADS, "1 2 3");
    }
}

#[test]
fn a_teammate_goes_with_all_of_its_worktrees_or_with_none() {
    let repo = team("").after("put $T/api/kit/src/g unfinished; put $T/web/ideas/x mine");

    repo.fails("teamtree cleanup", 5);

    repo.assert_prints(
        "ls $T/api | xargs; ls $T | xargs",
        "backend frontend kit teamtree.toml\napi api.out",
    );
    repo.sh("teamtree cleanup --discard api");
    assert_all_gone(&repo);
    repo.sh("teamtree restore api; teamtree restore web");
    repo.assert_prints(
        "cat $T/api/kit/src/g $T/web/ideas/x $T/web/kit/notes",
        "unfinished\nmine\nkit",
    );
}

#[test]
fn a_lost_race_takes_the_other_moves_back_and_plans_again() {
    // Someone commits in kit just after backend has moved.
    let race = r#"cd backend; hook post-merge 'test -e $S/raced && exit; touch $S/raced
        unset GIT_DIR GIT_INDEX_FILE; cd ../kit; echo $1 > $FILE; git commit -qam lead'"#;

    let repo = team("").after(WORK).after(race);
    repo.fails("FILE=src/f teamtree merge", 4)
        .says("kit: api conflicts");
    repo.assert_prints("cat backend/src/f frontend/src/f", "backend\nfrontend");

    let repo = team("").after(WORK).after(race);
    repo.sh("FILE=notes teamtree merge");
    repo.assert_prints(LEADS, "1 2 3");
    repo.sh("teamtree undo");
    repo.assert_prints(LEADS, UNTOUCHED);
}

/// Kills a command at each step of its journal in turn, and calls `check` after each crash.
fn at_every_step(repo: Sandbox, command: &str, check: impl Fn(&Sandbox)) {
    repo.sh("until [ -z \"$(ls */.git/teamtree/trash/* 2>/dev/null)\" ]; do sleep 0.05; done; mkdir $S/copy; cp -a $S/repo* $S/copy");
    for step in 1.. {
        let crashed = repo.run(&format!(
            "cd /; rm -rf $S/repo $T; cp -a $S/copy/* $S; cd $S/repo; TEAMTREE_CRASH_AT={step} exec {command}"
        ));
        if crashed.code == 0 {
            return assert!(step > 9, "{command} has hardly any steps");
        }
        crashed.exits(-1);
        println!("crashed at step {step}");
        let is_half = !["1 2 3", UNTOUCHED].contains(
            &&*repo
                .sh("for it in backend frontend kit; do git -C $it show HEAD:src/f; done | xargs"),
        );
        assert_eq!(
            repo.sh("teamtree status")
                .contains("a landing was cut short"),
            is_half
        );
        check(&repo);
    }
}

#[test]
fn the_next_command_makes_a_landing_whole_after_a_crash_at_any_step() {
    at_every_step(
        team("strategy = 'squash'").after(WORK),
        "teamtree merge",
        |repo| {
            repo.sh("teamtree up");
            let after = repo.sh(LEADS);
            assert!(["1 2 3", UNTOUCHED].contains(&&*after), "{after}");

            repo.sh("teamtree merge");
            repo.assert_prints(LEADS, "1 2 3");
            repo.assert_prints("for it in */; do git -C $it rev-list --count HEAD; git -C $it status -s; done | xargs", "2 2 2");
        },
    );
}

#[test]
fn cleanup_finishes_after_a_crash_at_any_step() {
    let repo =
        folder("").after("teamtree up api; teamtree claim api frontend/; put $T/api/ideas mine");
    let repo = repo.after(&WORK.replace("web", "api"));

    at_every_step(repo, "teamtree cleanup", |repo| {
        repo.sh("teamtree cleanup");
        repo.assert_prints(LEADS, "1 2 3");
        assert_all_gone(repo);

        repo.sh("teamtree undo");
        repo.assert_prints(LEADS, UNTOUCHED);
        repo.assert_prints("cat $T/api/*/src/f $T/api/ideas | xargs", "1 2 3 mine");
    });
}

#[test]
fn undo_finishes_after_a_crash_at_any_step() {
    let repo = team("")
        .after("work api/kit src/g earlier; teamtree merge")
        .after(WORK);

    at_every_step(repo.after("teamtree merge"), "teamtree undo", |repo| {
        repo.sh("teamtree undo");
        repo.assert_prints(LEADS, UNTOUCHED);
        repo.assert_prints("cat kit/src/g", "earlier");
    });
}

#[test]
fn half_a_landing_that_someone_has_built_on_is_finished_and_not_taken_back() {
    let repo = team("")
        .after(WORK)
        .after("cd frontend; hook post-merge 'kill -9 $(cat $S/pid)'");
    repo.fails("echo $$ > $S/pid; exec teamtree merge", -1);
    repo.sh("(cd backend; land notes later); teamtree up");

    repo.run("teamtree status").says("is in backend, frontend");
    repo.sh("teamtree merge");

    repo.assert_prints(LEADS, "1 2 3");
    assert_eq!(repo.json("status")["forecasts"][0]["exit"], 0);
}

#[test]
fn a_secret_of_one_repository_or_of_the_folder_lands_in_no_other() {
    let repo = folder("").after("put backend/.env API_TOKEN=9fK2xQ7mZp4Lw8Rt3Vb6; put .env DB_PASSWORD=Hq7Zr2Nc9Xw4Tk8Ym3Pd; put e2e.sh 'make test'; put env.sh 'export AWS_SECRET_ACCESS_KEY=wJa8rXUtnF3MI7K7MDENGbPxRf'; put keys/token 5d41402abc4b2a76b9719d911017c592; put AGENTS.md 'Always run all of the tests first.'; teamtree up");

    for (value, name) in [
        ("9fK2xQ7mZp4Lw8Rt3Vb6", "API_TOKEN"),
        ("Hq7Zr2Nc9Xw4Tk8Ym3Pd", "DB_PASSWORD"),
        ("wJa8rXUtnF3MI7K7MDENGbPxRf", "AWS_SECRET"),
        ("$(cat keys/token)", "keys/token"),
    ] {
        repo.fails(&format!("work api/kit src/g {value}"), 1)
            .says(name);
        repo.fails(&format!("sneak api/kit src/g {value}; teamtree merge"), 3)
            .says(name);
        repo.sh("teamtree drop api");
    }
    repo.sh("cp AGENTS.md $T/api/kit/src; work api/kit src/e2e.sh 'make test'; teamtree merge");
}

#[test]
fn a_generated_file_is_made_again_beside_the_other_results() {
    let repo = folder("").after(
        r#"cd backend; put teamtree.toml 'regenerate.lock = "cat src/f ../kit/src/f > lock"'; put lock 0; save; cd ..
        teamtree up; work api/backend lock api; work web/backend lock web"#,
    );

    repo.sh(WORK);
    repo.sh("teamtree merge");

    repo.assert_prints("cat backend/lock", "1\n3");
}

#[test]
fn push_offers_a_pull_request_in_each_repository_that_has_work() {
    let repo = folder("verify = 'echo run >> $S/runs; test ! -e kit/src/bad'").after(
        r#"for it in backend frontend kit; do (cd $it; branch=$(git branch --show-current)
            put teamtree.toml "into = 'origin/$branch'
            on-push = 'echo $it >> \$S/opened'"; save
            git clone -q --bare . $S/$it.git; git remote add origin $S/$it.git; git fetch -q
        ) done; teamtree up"#,
    );
    let pushed = "for it in backend frontend kit; do git -C $S/$it.git branch --list 'teamtree/*'; done | xargs";

    repo.fails(&format!("{WORK}; work api/kit src/bad 1; teamtree push"), 4);
    repo.assert_prints(pushed, "teamtree/web");
    repo.fails("teamtree up later=frontend/later --after api; work later/frontend later 1; teamtree push later", 5).says("later builds on api");
    repo.sh("teamtree cleanup --discard later");
    repo.fails(
        "git -C $T/api/kit rm -q src/bad; sneak api/kit notes api; teamtree push",
        3,
    );
    repo.assert_prints(pushed, "teamtree/web");
    repo.sh("teamtree drop api; teamtree push");

    repo.assert_prints(pushed, "teamtree/api teamtree/web teamtree/api");
    repo.assert_prints(
        "cat $S/opened $S/runs | xargs",
        "frontend backend kit run run run",
    );
    repo.sh("git -C $S/kit.git update-ref HEAD teamtree/api; teamtree cleanup; test -d $T/api/kit");
    repo.sh(
        "git -C $S/backend.git update-ref HEAD teamtree/api; teamtree cleanup; test ! -d $T/api",
    );
}

#[test]
fn local_work_waits_for_the_pull_request_that_it_goes_with() {
    let repo = folder("").after(
        "cd kit; put teamtree.toml 'into = \"origin/master\"'; save
        git clone -q --bare . $S/kit.git; git remote add origin $S/kit.git; git fetch -q; cd ..; teamtree up",
    );
    repo.sh(WORK);

    let hint = repo.fails("teamtree cleanup", 5).hint("for review");
    repo.sh(&hint);
    repo.fails("teamtree cleanup", 5);
    repo.assert_prints(LEADS, UNTOUCHED);

    repo.sh("git -C $S/kit.git update-ref HEAD teamtree/api; teamtree cleanup");
    repo.assert_prints(LEADS, "1 2 kit");

    // A pull request holds up nobody whose work does not go with it.
    repo.sh("teamtree up; work api/kit src/g 1; work web/frontend src/f 4; teamtree push; teamtree cleanup");
    repo.assert_prints(LEADS, "1 4 kit");
}

#[test]
fn after_holds_across_repositories() {
    let repo = team("teammates.web.after = 'api'")
        .after("work api/kit src/f 3; teamtree sync web; work web/frontend src/f 2");

    let hint = repo
        .fails("teamtree cleanup web", 5)
        .says("web builds on api")
        .hint("");
    repo.assert_prints(LEADS, UNTOUCHED);

    repo.sh(&hint);
    repo.assert_prints(LEADS, "backend 2 3");
}

#[test]
fn a_repository_that_was_cloned_anew_stops_the_landing() {
    for name in ["backend", "kit"] {
        let repo = team("").after(WORK).after(&format!(
            "mv {name} $S/old; git clone -q --single-branch $S/old {name}"
        ));

        repo.run("teamtree status").says("no longer knows");
        let hint = repo
            .fails("teamtree cleanup api", 5)
            .hint("To move that aside");
        repo.assert_prints(LEADS, UNTOUCHED);

        repo.sh(&format!(
            "{hint}; work api/{name} src/f $(cat $T/api.out/{name}/src/f); teamtree cleanup api"
        ));
        repo.assert_prints(LEADS, "1 frontend 3");
    }
}

#[test]
fn teammates_come_back_without_a_repository_that_is_gone_for_good() {
    let repo = team("")
        .after(WORK)
        .after("rm -rf frontend; teamtree cleanup --discard");
    let repo = repo.team_file("repos = ['backend', 'kit']");

    repo.sh("teamtree restore api; teamtree merge");

    repo.assert_prints(
        "cat backend/src/f kit/src/f $T/web/frontend/src/f",
        "1\n3\n2",
    );
}
