//! Shipping by pull request. A bare repository is the remote, and a second clone is the reviewer.

use serde_json::json;

use crate::support::Sandbox;

fn team(settings: &str) -> Sandbox {
    let repo = Sandbox::new().team_file(&format!(
        "into = 'origin/main'
        branch = 'agents/{{name}}'
        on-push = 'echo $TEAMTREE_BRANCH:$TEAMTREE_BASE_BRANCH >> $S/opened'
        {settings}
        teammates.w.owns = 'a/'
        teammates.x.owns = 'b/'"
    ));
    repo.after("save").with_origin().after("teamtree up")
}

fn stack() -> Sandbox {
    team("teammates.x.after = 'w'")
        .after("work w a/f 1; work w a/g 1; teamtree sync x; work x b/f 2")
}

fn on_remote(repo: &Sandbox) -> String {
    repo.sh("git -C $S/origin.git for-each-ref --format='%(refname:short)' refs/heads | xargs")
}

/// A reviewer changes a file on a pushed branch.
fn review(branch: &str, file: &str) -> String {
    format!(
        "cd $S/other; git fetch -q; git switch -qC review origin/{branch}
        put {file} reviewed; save review; git push -q origin HEAD:{branch}; git switch -q main"
    )
}

/// Merges a pull request as a host would, keeps its ref, and deletes its branch.
fn merge_pull_request(branch: &str, method: &str) -> String {
    let merge = match method {
        "merge" => "git merge -q --no-ff $head",
        "squash" => "git merge -q --squash $head; save squash",
        _ => "git cherry-pick -x $(git rev-list --reverse --no-merges ..$head)",
    };
    format!(
        "cd $S/other; git pull -q; head=$(git rev-parse origin/{branch}); {merge}
        git push -q origin main $head:refs/pull/$(git rev-list --count HEAD)/head :{branch}"
    )
}

#[test]
fn teammates_start_from_the_fetched_tip_and_sync_fetches() {
    let repo = Sandbox::new()
        .with_origin()
        .after("colleague c 1; land local 1");

    let said = repo.sh("teamtree up w=a/ --into origin/main");
    repo.sh("colleague d 2; teamtree sync w");

    assert!(said.contains("target origin/main"), "{said}");
    assert_eq!(repo.sh("ls $T/w | xargs"), "a b c d");
    assert_eq!(
        repo.sh("git branch --format='%(refname:short)' | xargs"),
        "main teamtree/w"
    );
}

#[test]
fn up_says_when_a_local_target_has_fallen_behind() {
    let repo = Sandbox::new()
        .with_origin()
        .after("colleague c 1; git fetch -q");

    assert!(
        repo.sh("teamtree up w --into main")
            .contains("main is 1 commit behind origin/main")
    );
}

#[test]
fn work_goes_from_unpushed_to_merged_by_any_method_and_with_a_reviewers_changes() {
    for method in ["merge", "squash", "rebase"] {
        let repo = team("").after("work w a/f 1; work w a/g 1; work x b/f 2");
        let main = repo.sh("git rev-parse main");
        assert_eq!(repo.status_of("w")["remote"], "unpushed");
        repo.sh(&repo.fails("teamtree cleanup", 5).hint("for review"));
        assert_eq!(repo.status_of("w")["remote"], "pushed");

        repo.sh(&review("agents/w", "a/f"));
        repo.sh(&merge_pull_request("agents/w", method));
        let report = repo.sh("teamtree cleanup; ls $T | xargs");

        assert!(report.ends_with("x x.out"), "{method}: {report}");
        assert_eq!(repo.sh("git rev-parse main"), main);
        assert_eq!(
            repo.sh("cat $S/opened | xargs"),
            "agents/w:main agents/x:main"
        );
    }
}

#[test]
fn a_pull_request_that_was_closed_keeps_its_teammate() {
    let repo =
        team("").after("work w a/f 1; teamtree push; git -C $S/other push -q origin :agents/w");

    repo.sh("teamtree cleanup");

    assert_eq!(repo.sh("cat $T/w/a/f"), "1");
}

#[test]
fn status_needs_no_network_and_merge_points_to_push() {
    let repo = team("").after("work w a/f 1; teamtree push; mv $S/origin.git $S/away");

    assert_eq!(repo.status_of("w")["remote"], "pushed");
    repo.fails("teamtree merge", 2).says("teamtree push");
    assert!(repo.sh("teamtree up y=c/").contains("cannot be reached"));
}

#[test]
fn a_refusal_holds_up_no_other_pull_request() {
    for (cause, code) in [
        ("sneak x a/new 1", 3),
        ("put .env PASSWORD=hunter2; cp .env $T/x/b/copy; sneak x b/f 2", 3),
        ("work x b/bad 1", 4),
        ("put $T/x/b/f draft", 5),
        ("work x b/f 2; put $S/origin.git/hooks/update '#!/bin/sh\n[ $1 != refs/heads/agents/x ]'
          chmod +x $S/origin.git/hooks/update", 1),
    ] {
        let repo = team("verify = 'test ! -e b/bad'").after("work w a/f 1").after(cause);

        repo.fails("teamtree push", code);

        assert_eq!(on_remote(&repo), "agents/w main", "{cause}");
    }
}

#[test]
fn a_dry_run_pushes_nothing() {
    let repo = team("").after("work w a/f 1");

    assert_eq!(
        repo.json("push --dry-run")["branches"][0]["branch"],
        "agents/w"
    );
    assert_eq!(on_remote(&repo), "main");
}

#[test]
fn a_reviewers_commits_are_never_overwritten_and_are_nobodys_violation() {
    let repo = team("")
        .after("work w a/f 1; teamtree push")
        .after(&review("agents/w", "b/f"));
    repo.sh("work w a/g 2");

    repo.sh(&repo.fails("teamtree push", 4).hint("bring that in"));
    repo.sh("teamtree push");

    assert_eq!(
        repo.sh("git show origin/agents/w:b/f origin/agents/w:a/g"),
        "reviewed\n2"
    );
    assert_eq!(repo.sh("cat $S/opened"), "agents/w:main");
    repo.fails("sneak w b/f mine; teamtree push", 3);
}

/// A reviewer rebases `w`'s pull request, and then changes the line that `w` wrote.
fn rebased_and_changed() -> Sandbox {
    team("").after(
        "work w a/f 1; teamtree push; colleague c 1
        cd $S/other; git switch -q agents/w; git rebase -q main
        put a/f reviewed; save review; git push -qf; git switch -q main",
    )
}

#[test]
fn sync_takes_in_a_branch_that_a_reviewer_has_rebased_and_changed() {
    let repo = rebased_and_changed();

    repo.sh("work w a/g 2; teamtree sync w; teamtree push");

    assert_eq!(
        repo.sh("git show origin/agents/w:{a/f,a/g,c} | xargs"),
        "reviewed 2 1"
    );
}

#[test]
fn cleanup_knows_a_merged_branch_that_a_reviewer_has_rebased_and_changed() {
    for method in ["merge", "squash", "rebase"] {
        let repo = rebased_and_changed().after("teamtree cleanup");

        repo.sh(&merge_pull_request("agents/w", method));
        repo.sh("teamtree cleanup");

        repo.assert_no_trace();
    }
}

#[test]
fn work_that_a_forced_push_has_dropped_by_mistake_is_named_and_can_be_kept() {
    let pick = "for commit in $(teamtree sync w | grep -oE '[0-9a-f]{10}'); do
        git -C $T/w cherry-pick $commit; done";
    for way in ["teamtree sync w --assume new", pick] {
        let repo = team("").after("work w a/f 1; teamtree push; git -C $S/other fetch -q");
        repo.sh("work w a/g 2; teamtree push
            cd $S/other; git switch -q agents/w; put a/h 3; save; git push -qf");

        repo.sh(&format!("{way}; teamtree push"));

        repo.assert_prints("git show origin/agents/w:a/{f,g,h} | xargs", "1 2 3");
    }
}

#[test]
fn the_hint_for_uncommitted_work_pushes_it() {
    let repo = team("").after("put $T/w/a/f draft");

    repo.sh(&repo.fails("teamtree cleanup", 5).hint("To commit"));

    assert_eq!(repo.sh("git show origin/agents/w:a/f"), "draft");
}

#[test]
fn a_teammate_may_amend_what_only_it_has_pushed() {
    let repo = team("").after("work w a/f 1; teamtree push");

    repo.sh("cd $T/w; put a/f 2; git commit -qa --amend -m amended; teamtree sync; teamtree push");

    assert_eq!(
        repo.sh("git -C $S/origin.git log --format=%s main..agents/w"),
        "amended"
    );
}

#[test]
fn a_branch_of_the_same_name_with_other_work_is_left_alone() {
    let repo = team("").after("cd $S/other; put c 1; save; git push -q origin HEAD:agents/w");
    repo.sh("work w a/f 1");

    repo.run("teamtree push")
        .exits(0)
        .says("agents/w has been used");
    repo.sh("work w a/f 2; teamtree sync; teamtree push");

    assert_eq!(repo.sh("git -C $S/origin.git show agents/w:c"), "1");
    assert_eq!(on_remote(&repo), "agents/w agents/w-2 main");
}

#[test]
fn the_target_is_never_pushed_to() {
    let repo = team("").after("work w a/f 1; git switch -q --detach");

    repo.fails("teamtree push --together main", 2);
    repo.fails("teamtree up y --branch main", 2);
}

#[test]
fn a_stack_is_put_right_once_its_bottom_is_squashed() {
    for first in ["teamtree cleanup", "true"] {
        let repo = stack()
            .after("teamtree push")
            .after(&review("agents/w", "a/f"));
        repo.sh(&merge_pull_request("agents/w", "squash"));

        repo.sh(&format!("{first}; teamtree sync; teamtree push"));

        assert_eq!(
            repo.sh("xargs < $S/opened"),
            "agents/w:main agents/x:agents/w"
        );
        assert_eq!(
            repo.sh("git -C $S/origin.git log --format=%s main..agents/x"),
            "x: b/f"
        );
        assert_eq!(repo.sh("cat $T/x/a/f"), "reviewed");
        repo.sh(&merge_pull_request("agents/x", "rebase"));
        repo.sh("teamtree cleanup");
        repo.assert_no_trace();
    }
}

#[test]
fn the_top_of_a_stack_is_pushed_only_after_its_bottom() {
    let repo = stack();

    repo.fails("teamtree push x", 5).says("teamtree push w x");
    repo.sh("teamtree push w; put $T/w/a/f draft; teamtree push x");

    assert_eq!(on_remote(&repo), "agents/w agents/x main");
}

#[test]
fn a_teammate_works_on_after_its_pull_request_was_squashed() {
    let repo = team("").after("work w a/f 1; teamtree push");
    repo.sh(&merge_pull_request("agents/w", "squash"));

    repo.sh("work w a/f 2; teamtree sync; teamtree push");

    assert_eq!(
        repo.sh("git -C $S/origin.git rev-list --count main..agents/w"),
        "1"
    );
    assert_eq!(repo.sh("xargs < $S/opened"), "agents/w:main agents/w:main");
}

#[test]
fn together_pushes_one_branch_and_goes_on_from_a_reviewers_commits() {
    for strategy in ["merge", "squash"] {
        let repo = team(&format!("strategy = '{strategy}'")).after("work w a/f 1; work x b/f 2");
        repo.sh("teamtree push --together feature");
        repo.sh(&review("feature", "c"));

        repo.sh("work w a/f 3; teamtree push --together feature");

        assert_eq!(
            repo.sh("git show origin/feature:{a/f,b/f,c} | xargs"),
            "3 2 reviewed"
        );
        assert_eq!(repo.sh("cat $S/opened"), "feature:main");
        repo.sh(&merge_pull_request("feature", "squash"));
        repo.sh("teamtree cleanup");
        repo.assert_no_trace();
    }
}

#[test]
fn on_push_runs_again_until_it_has_succeeded_even_after_a_crash() {
    let repo = team("").after("work w a/f 1; mkdir $S/opened");
    repo.fails("TEAMTREE_CRASH_AT=2 exec teamtree push", -1);

    let again = repo.fails("teamtree push", 1).hint("again");
    repo.sh(&format!("rmdir $S/opened; {again}; teamtree push"));

    assert_eq!(repo.sh("cat $S/opened"), "agents/w:main");
}

#[test]
fn a_remote_that_asks_or_stays_silent_is_given_up_and_no_password_shows() {
    let repo =
        team("").after("work w a/f 1; git remote set-url origin ssh://me:hunter2@mock.invalid/r");
    for (ssh, told) in [
        ("sleep 600", "said nothing"),
        ("read answer < /dev/tty", "could not finish"),
        (
            "echo refused by ssh://me:hunter2@mock.invalid/r >&2; false",
            "refused by",
        ),
    ] {
        repo.sh(&format!(
            "git config ssh.variant simple; git config core.sshCommand '{ssh}; exit 1; :'"
        ));

        let failure = repo
            .fails("TEAMTREE_NETWORK_TIMEOUT=2 teamtree push", 1)
            .says(told);

        assert!(!failure.stderr.contains("hunter2"), "{failure:?}");
    }
}

#[test]
fn an_existing_branch_is_taken_on_and_never_deleted() {
    for finish in ["cleanup", "cleanup --discard"] {
        let repo =
            Sandbox::new().after("git switch -qc topic; land a/f earlier; git switch -q main");
        repo.sh("land b/f later; teamtree up w=a/ --branch topic");
        assert_eq!(repo.status_of("w")["changed"], json!(["a/f"]));

        repo.sh(&format!("work w a/g 1; teamtree {finish}"));

        assert_eq!(repo.sh("git show topic:a/f topic:a/g"), "earlier\n1");
        assert_eq!(
            repo.sh("teamtree restore w >&2; git -C $T/w branch --show-current"),
            "topic"
        );
    }
}

#[test]
fn a_branch_that_git_has_renamed_is_followed() {
    let repo = Sandbox::with_w().after("work w a/f 1; git -C $T/w branch -m fix/parser");
    assert_eq!(repo.status_of("w")["branch"], "fix/parser");

    repo.sh("work w a/g 2; teamtree cleanup");

    assert_eq!(
        repo.sh("cat a/f a/g; git branch --format='%(refname:short)'"),
        "1\n2\nmain"
    );
}

#[test]
fn rebase_lands_each_commit_with_its_author_in_a_line() {
    let repo =
        Sandbox::with_team("strategy = 'rebase'\nshared = 'log'\n[teammates.w]\n[teammates.x]");
    repo.sh("GIT_AUTHOR_NAME=Agent work w a/f 1; work w log w; work x log x; work x b/f 2");
    let finish = repo.fails("teamtree sync x --with w", 4).hint("Edit those");
    repo.sh(&format!("put $T/x/log both; {finish}; land c 1"));

    repo.sh("teamtree merge; teamtree undo; teamtree merge; work w a/f 3; teamtree cleanup");

    let log = repo.sh("git log --reverse --format='%an: %s' main~6..; git log --merges --oneline");
    assert_eq!(
        log,
        "Lead: lead: c\nAgent: w: a/f\nLead: w: log\nLead: x: log\nLead: x: b/f\nLead: w: a/f"
    );
    assert_eq!(repo.sh("cat log a/f"), "both\n3");
}

#[test]
fn a_squash_has_the_teammates_own_messages_or_that_of_m() {
    for (option, expected) in [
        ("", "w: a/f\n\n* w: a/g"),
        ("-m 'feat: $HOME'", "feat: $HOME"),
    ] {
        let repo = Sandbox::with_team("strategy = 'squash'\n[teammates.w]");

        repo.sh(&format!(
            "work w a/f 1; work w a/g 1; teamtree cleanup {option}"
        ));

        assert_eq!(repo.sh("git log -1 --format=%B"), expected);
    }
}

#[test]
fn ci_checks_a_range_by_the_team_file_at_its_base() {
    let repo = team("").after("work w a/f 1; teamtree push; git clone -q $S/origin.git $S/ci");
    let check = "teamtree -C $S/ci check w --range origin/main...HEAD";
    repo.sh(&format!("git -C $S/ci switch -q agents/w; {check}"));

    repo.sh("cd $S/ci; put teamtree.toml \"teammates.w.owns = '**'\"; put b/f 1; save");

    repo.fails(check, 3).says("w may not write b/f: x owns it");
    repo.fails("teamtree -C $S/ci check w --range main", 2);
    assert_eq!(repo.sh("ls $S/ci/.git | grep -c teamtree || true"), "0");
}

#[test]
fn the_page_on_pull_requests_shows_real_output() {
    Sandbox::shop().follow("docs/pull-requests.md");
}

#[test]
fn a_file_with_unpushed_changes_is_not_given_away_and_the_hint_pushes_them() {
    let repo = Sandbox::new().with_origin();
    repo.sh("teamtree up w=a/ x=b/ --into origin/main; work w a/f 1");

    let refusal = repo.fails("teamtree give x a/f", 3);
    repo.sh(&refusal.hint("for review"));

    repo.assert_prints("git show origin/teamtree/w:a/f", "1");
}
