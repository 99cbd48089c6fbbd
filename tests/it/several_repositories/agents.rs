//! One agent works in all of a teammate's repositories, and the guards cover each.

use super::*;

/// Asks the edit guard about a write by the agent in api's folder, and returns its answer.
fn ask(repo: &Sandbox, from: &str, file: &str) -> String {
    repo.sh(&format!(
        r#"cd {from}; echo "{{\"hook_event_name\": \"PreToolUse\", \"cwd\": \"$PWD\", \"tool_name\": \"Write\", \"tool_input\": {{\"file_path\": \"{file}\"}}}}" | teamtree hook claude"#
    ))
}

#[test]
fn the_edit_guard_covers_every_repository_and_the_folder() {
    let repo = team("");

    for from in ["$T/api", "$T/api/kit"] {
        for allowed in [
            "$T/api/backend/new",
            "$T/api/kit/src/f",
            "$T/api/ideas",
            "$T/api.out/report",
            "$S/tmp/x",
        ] {
            assert_eq!(ask(&repo, from, allowed), "", "{allowed}");
        }
        for (file, why) in [
            ("$T/api/frontend/notes", "teamtree give api frontend/notes"),
            ("$T/api/kit/notes", "teamtree claim api kit/notes"),
            ("$S/repo/kit/src/f", "api/kit/src/f"),
            ("$S/repo/backend/src/f", "api/backend/src/f"),
            ("$S/repo/e2e.sh", "the lead's folder"),
            ("$T/web/kit/src/f", "web's worktree"),
            ("$T/web/ideas", "web's folder"),
        ] {
            let answer = ask(&repo, from, file);
            assert!(
                answer.contains("deny") && answer.contains(why),
                "{file}: {answer}"
            );
        }
    }
    assert!(ask(&repo, "$S/repo", "$S/repo/kit/src/f").contains("deny"));
}

#[test]
fn the_commit_guard_gives_a_hint_that_works_from_any_folder() {
    let repo = team("");

    let hint = repo.fails("work web/kit notes web", 1).hint("To take it");

    repo.sh(&format!("cd $T/web/kit; {hint}; save"));
    repo.fails("cd $T/web; teamtree claim api kit/new", 3);
}

#[test]
#[ignore = "needs Landlock"]
fn the_fence_stops_writes_to_all_of_the_leads_folder_and_to_other_homes() {
    let repo = team("verify = 'test -f kit/src/f'");

    for file in [
        "$S/repo/e2e.sh",
        "$S/repo/kit/src/f",
        "$S/repo/backend/x",
        "$T/web/x",
        "$T/web/kit/x",
    ] {
        repo.fails(&format!("teamtree run api --fence -- tee -a {file}"), 1);
    }
    repo.sh("cd frontend; land notes new");
    repo.sh("teamtree run api --fence -- sh -ec 'touch ideas; echo 1 > kit/src/f; git -C kit commit -qam 1; teamtree sync; teamtree try'");
    repo.sh("teamtree cleanup");
    assert_all_gone(&repo);
}

#[test]
fn one_agent_works_in_all_and_a_failed_one_holds_up_all() {
    let repo = folder("agent = ['sh', '-c']\nverify = 'grep -q 3 kit/src/f'");

    repo.fails("cd kit; teamtree start api --headless --task 'echo 0 > kit/src/f; git -C kit commit -qam 0; exit 1' || true; teamtree wait", 5);
    repo.fails("teamtree merge", 5).says("did not finish");
    repo.sh("teamtree cleanup --discard; teamtree start --land --new 'echo 1 > backend/src/f; echo 3 > kit/src/f'");

    repo.assert_prints(LEADS, "1 frontend 3");
    assert_all_gone(&repo);
}

#[test]
fn rivals_are_judged_by_their_work_in_all_repositories() {
    let repo = folder("agent = ['sh', '-c']\nverify = 'grep -q 3 kit/src/f'");

    repo.sh("teamtree start --land --race 2 --new 'echo 3 > kit/src/f; case $TEAMTREE_NAME in *1) seq 9 > frontend/notes; esac'");

    repo.assert_prints("cat kit/src/f frontend/notes", "3\nfrontend");
    assert_all_gone(&repo);
}
