//! Shipping by pull request through a real Gitea on the loopback, with `main` protected.
//!
//! The lead runs `api`, and later `docs` on top of it. A colleague runs `web` in `$S/other`.

use std::net::TcpListener;

use crate::support::{Running, Sandbox};

const METHODS: [&str; 5] = [
    "merge",
    "squash",
    "rebase",
    "rebase-merge",
    "fast-forward-only",
];
const THERE: &str = "teamtree -C $S/other";

/// Starts a Gitea that contacts nobody. It refuses to run as root.
fn start_gitea(repo: &Sandbox, port: u16) -> Running {
    let settings = format!(
        "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/
        DISABLE_SSH = true\nOFFLINE_MODE = true
        [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 20000
        [security]\nINSTALL_LOCK = true
        [cron.update_checker]\nENABLED = false
        [actions]\nENABLED = false"
    );
    let gitea = "env HOME=$S/gitea GITEA_WORK_DIR=$S/gitea gitea --config $S/gitea/app.ini";
    repo.sh(&format!(
        r#"put $S/gitea/app.ini '{settings}'; cd $S/gitea
        if [ "$(id -u)" = 0 ]; then chmod o+x $S; chown -R 65534:65534 .; fi
        as {gitea} migrate
        as {gitea} admin user create --username lead --email lead@example.invalid \
            --random-password --must-change-password=false
        as {gitea} admin user generate-access-token --username lead --scopes all --raw > $S/token"#
    ));
    let running = repo.start(&format!(
        r#"cd $S/gitea
        if [ "$(id -u)" != 0 ]; then exec {gitea} web; fi
        exec setpriv --reuid=65534 --regid=65534 --clear-groups {gitea} web"#
    ));
    repo.sh("patiently api GET version");
    running
}

/// Returns a sandbox whose repository is on Gitea, with a colleague's clone and a reviewer's.
fn on_gitea() -> (Sandbox, Running) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    drop(listener);
    let api = format!(
        r#"curl -sS --fail-with-body -X "$1" "http://127.0.0.1:{port}/api/v1/$2" -d "${{3-}}" \
        -H "Authorization: token $(cat $S/token)" -H 'Content-Type: application/json'"#
    );
    // Gitea works out in the background whether a pull request can be merged.
    let patiently = r#"for _ in $(seq 600); do "$@" > $S/tmp/said 2>&1 && exit; sleep 0.2; done
        cat $S/tmp/said; exit 1"#;
    let repo = Sandbox::new()
        .with_program("api", &api)
        .with_program("patiently", patiently);
    let gitea = start_gitea(&repo, port);
    repo.sh(&format!(
        r#"api POST user/repos '{{"name": "shop"}}'
        url=http://127.0.0.1:{port}/lead/shop.git
        git config --global credential.helper store
        put ~/.git-credentials http://lead:$(cat $S/token)@127.0.0.1:{port}
        git remote add origin $url; put .gitea/CODEOWNERS ''; save
        teamtree init --dry-run | sed -nE 's/^# (into|on-push) /\1 /p' > teamtree.toml
        printf '%s\n' "branch = 'agents/{{name}}'" 'remote-ownership = true' >> teamtree.toml
        save; git push -qu origin main
        tea login add --name local --url http://127.0.0.1:{port} --token $(cat $S/token)
        api PATCH repos/lead/shop '{{"has_pull_requests": true,
            "allow_fast_forward_only_merge": true}}'
        api POST repos/lead/shop/branch_protections '{{"rule_name": "main"}}'
        git clone -q $url $S/other; git -C $S/other config user.name Colleague
        git clone -q $url $S/reviewer"#
    ));
    (repo, gitea)
}

/// A reviewer changes a file that the teammate has changed too.
fn review(name: &str, file: &str, method: &str) -> String {
    format!(
        "cd $S/reviewer; git fetch -q; git switch -q --detach origin/agents/{name}
        put {file} 'reviewed for {method}'; save review; git push -q origin HEAD:agents/{name}"
    )
}

/// Lists the open pull requests as `BRANCH BASE`.
fn pull_requests(repo: &Sandbox) -> String {
    repo.sh("tea pulls --output simple --fields head,base | sort | xargs")
}

fn merge(name: &str, method: &str) -> String {
    format!(
        r#"number=$(tea pulls --output simple --fields index,head | awk '/{name}/ {{print $1}}')
        patiently api POST repos/lead/shop/pulls/$number/merge \
        '{{"Do": "{method}", "delete_branch_after_merge": true}}'"#
    )
}

#[test]
#[ignore = "needs gitea, tea and curl"]
fn two_clones_ship_through_gitea_by_each_of_its_methods() {
    let (repo, _gitea) = on_gitea();
    let local_main = repo.sh("git rev-parse main");
    repo.fails("cd $S/reviewer; put x 1; save; git push origin main", 1)
        .says("protected branch");

    for method in METHODS {
        repo.sh(&format!("teamtree up api=a/; {THERE} up web=b/"));
        repo.fails(&format!("{THERE} claim web a/f"), 3)
            .says("api in the clone of Lead");
        repo.sh(&format!(
            "work api a/f {method}; work api a/g {method}; teamtree push
            T=$S/other.teamtree work web b/f {method}; {THERE} push"
        ));
        repo.sh(&review("api", "a/f", method));
        repo.sh(&review("web", "b/f", method));
        assert_eq!(pull_requests(&repo), "agents/api main agents/web main");

        // The lead never sees the reviewer's commit. The colleague takes it in, and works on.
        repo.sh(&merge("api", method));
        repo.sh(&format!(
            "teamtree cleanup; {THERE} cleanup; {THERE} sync
            T=$S/other.teamtree work web b/g {method}; {THERE} push"
        ));
        repo.sh(&merge("web", method));
        repo.sh(&format!("{THERE} cleanup; git fetch -q"));

        repo.assert_no_trace();
        assert_eq!(
            repo.sh("git -C $S/other worktree list | wc -l | xargs"),
            "1"
        );
        assert_eq!(
            repo.sh("git show origin/main:{a/f,a/g,b/f,b/g}"),
            format!("reviewed for {method}\n{method}\nreviewed for {method}\n{method}")
        );
    }

    ship_a_stack(&repo, "squash");
    assert_eq!(repo.sh("git rev-parse main"), local_main);
}

/// Gitea points the upper pull request at `main` when the lower one is merged.
fn ship_a_stack(repo: &Sandbox, method: &str) {
    repo.sh(&format!(
        "put $S/stack.toml \"$(cat teamtree.toml)
        teammates.api.owns = 'a/'
        teammates.docs = {{ owns = 'docs/', after = 'api' }}\"
        teamtree up --file $S/stack.toml
        work api a/f stacked; teamtree sync docs; work docs docs/f {method}; teamtree push"
    ));
    repo.sh(&review("api", "a/f", method));
    assert_eq!(
        pull_requests(repo),
        "agents/api main agents/docs agents/api"
    );

    repo.sh(&merge("api", method));
    repo.sh("teamtree cleanup; teamtree sync; teamtree push");
    let for_review = repo.sh("git log --no-merges --format=%s origin/main..origin/agents/docs");
    repo.sh(&merge("docs", method));
    repo.sh("teamtree cleanup");

    assert_eq!(for_review, "docs: docs/f");

    assert_eq!(
        repo.sh("git show origin/main:{a/f,docs/f}"),
        format!("reviewed for {method}\n{method}")
    );
    repo.assert_no_trace();
}

#[test]
#[ignore = "needs gitea, tea and curl"]
fn one_command_goes_from_a_task_through_a_check_and_a_comment_to_a_cleanup() {
    let (repo, _gitea) = on_gitea();
    let agent = r#"printf '%s\n' "$1" >> $S/heard; echo line >> a/f; teamtree done 'Add orders'"#;
    let repo = repo
        .with_program("agent", agent)
        .after(r#"echo "agent = ['agent']" >> teamtree.toml"#);
    let _following = repo.start(
        "TEAMTREE_FOLLOW_INTERVAL=0.3 teamtree new 'List the orders' --land --follow > $S/said 2>&1 \
        || echo failed >> $S/said; touch $S/ended",
    );
    let until_round = |round: usize| {
        repo.sh(&format!(
            r#"patiently sh -c '[ $(grep -c "waits for the merge" $S/said) = {round} ]' || {{ cat $S/said; exit 1; }}"#
        ))
    };

    until_round(1);
    repo.sh(r#"head=$(git ls-remote origin refs/pull/1/head | cut -f1)
        api POST repos/lead/shop/statuses/$head '{"context": "tests", "state": "failure", "description": "2 failed"}'"#);
    until_round(2);
    repo.sh(r#"api POST repos/lead/shop/pulls/1/reviews \
        '{"event": "COMMENT", "comments": [{"path": "a/f", "new_position": 2, "body": "Rename it"}]}'"#);
    until_round(3);
    repo.sh(r#"patiently api POST repos/lead/shop/pulls/1/merge '{"Do": "squash"}'"#);
    repo.await_file("ended");

    let said = repo.sh("cat $S/said");
    assert!(
        said.contains("removed") && !said.ends_with("failed"),
        "{said}"
    );
    repo.assert_prints(
        "grep '^>' $S/heard",
        "> The check tests has failed:\n> 2 failed\n> lead has commented on a/f:2:\n> Rename it",
    );
    repo.assert_prints("git show origin/main:a/f | grep -c line", "3");
    repo.run("api GET repos/lead/shop/pulls/1")
        .says(r#""title":"Add orders""#)
        .says("List the orders");
}

#[test]
#[ignore = "needs gitea, tea and curl"]
fn a_push_after_the_merge_is_not_taken_for_merged_work() {
    let (repo, _gitea) = on_gitea();
    repo.sh(r#"teamtree up api=a/; work api a/f 1; teamtree push
        patiently api POST repos/lead/shop/pulls/1/merge '{"Do": "squash"}'"#);

    repo.sh("work api a/late 1; git -C $T/api push -q; teamtree cleanup || :; teamtree sync; teamtree push");

    repo.assert_prints("git diff --name-only origin/main agents/api", "a/late");
    assert_eq!(repo.status_of("api")["pull_requests"][1]["number"], 2);
}

#[test]
#[ignore = "needs gitea, tea and curl"]
fn a_followed_stack_reaches_the_target_although_the_lower_branch_is_kept() {
    let (repo, _gitea) = on_gitea();
    let agent =
        r#"mkdir -p $TEAMTREE_NAME; echo 1 > $TEAMTREE_NAME/f; teamtree done $TEAMTREE_NAME"#;
    let repo = repo.with_program("agent", agent).after(
        r#"printf '%s\n' "agent = ['agent']" "teammates.api.owns = 'api/'" \
            "teammates.docs = { owns = 'docs/', after = 'api' }" >> teamtree.toml"#,
    );
    let _following = repo.start(
        "TEAMTREE_FOLLOW_INTERVAL=0.3 teamtree start --task go --land --follow > $S/said 2>&1; echo $? > $S/ended",
    );
    let squash = |number: u64| {
        repo.sh(&format!(
            r#"patiently grep -q 'waits for the merge of .*/{number}$' $S/said || {{ cat $S/said; exit 1; }}
            patiently api POST repos/lead/shop/pulls/{number}/merge '{{"Do": "squash"}}'"#
        ))
    };

    repo.sh("patiently grep -q 'pulls/2$' $S/said");
    squash(1);
    repo.sh("patiently grep -q 'Change its base' $S/said || { cat $S/said; exit 1; }");
    // The reviewer overlooks that, and merges it into the branch that is merged already.
    squash(2);
    squash(3);
    repo.await_file("ended");

    repo.assert_prints("git show origin/main:{api,docs}/f", "1\n1");
    repo.assert_no_trace();
}
