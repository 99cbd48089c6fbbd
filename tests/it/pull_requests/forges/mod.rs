//! Pull requests on a forge that can be asked.
//!
//! `tests/forges/` has a script for each of GitHub and GitLab that answers from the files in `$S/forge`.
//! Most tests put it behind a stand-in for the forge's program. Those in `real_programs` serve it to the
//! real `gh` and `glab`.

mod asking;
mod feedback;
mod following;
mod real_programs;
mod up_from_pull_request;

use serde_json::{Value, json};

use crate::support::Sandbox;

/// `w` ships to a remote at `https://FORGE.invalid/acme/shop`, where `on-push` opens pull request 1.
/// Its ref follows the branch for as long as `$S/forge` has no file `state`.
fn on_forge(forge: &str, settings: &str) -> Sandbox {
    let folder = if forge == "gitlab" {
        "merge-requests"
    } else {
        "pull"
    };
    let repo = Sandbox::new().team_file(&format!(
        "into = 'origin/main'
        shared = ['list']
        on-push = 'open-pull-request'
        {settings}
        teammates.w.owns = 'a/'"
    ));
    let follow =
        format!("git -C $S/origin.git update-ref refs/{folder}/1/head $(cat $S/forge/branch)");
    repo.after("put list 0; save")
        .with_origin()
        .with_program(
            "open-pull-request",
            &format!(
                r#"echo $TEAMTREE_BRANCH >> $S/opened; printf '%s\n' "$TEAMTREE_TITLE" "$TEAMTREE_BODY" > $S/described
                [ -e $S/forge/branch ] || {{ echo $TEAMTREE_BRANCH > $S/forge/branch; {follow}; }}"#
            ),
        )
        .after(&format!(
            r#"mkdir $S/forge
            put $S/origin.git/hooks/post-receive '#!/bin/sh
                [ -e $S/forge/state ] || [ ! -e $S/forge/branch ] || {follow}'
            chmod +x $S/origin.git/hooks/post-receive
            git remote set-url origin https://{forge}.invalid/acme/shop.git
            git config url.$S/origin.git.insteadOf https://{forge}.invalid/acme/shop.git"#
        ))
}

fn on_github(settings: &str) -> Sandbox {
    let answer = r#"printf 'HTTP/2.0 '; bash $PROJECT/tests/forges/github.sh "$*""#;
    on_forge("github", settings).with_program("gh", answer)
}

/// `w` has pushed one commit to GitHub.
fn pushed() -> Sandbox {
    on_github("").after("teamtree up; work w a/f 1; teamtree push")
}

/// Sets one of the forge's lists, with an item on each line.
fn set(repo: &Sandbox, list: &str, items: &[Value]) {
    let lines: Vec<String> = items.iter().map(Value::to_string).collect();
    let draft = repo.top.join("forge/draft");
    std::fs::write(&draft, lines.join(",\n") + "\n\n").unwrap();
    std::fs::rename(draft, repo.top.join("forge").join(list)).unwrap();
}

/// Names the list that has the checks of the pull request's last commit.
fn checks_of_head(repo: &Sandbox) -> String {
    format!(
        "checks-{}",
        repo.sh("git -C $S/origin.git rev-parse refs/pull/1/head")
    )
}

fn job(id: u64, name: &str, conclusion: &str) -> Value {
    json!({"__typename": "CheckRun", "databaseId": id, "name": name, "conclusion": conclusion,
        "detailsUrl": format!("https://github.invalid/job/{id}"), "title": null, "summary": null,
        "checkSuite": {"app": {"slug": "github-actions"}, "workflowRun": {"workflow": {"name": "CI"}}}})
}

/// Makes a thread on line 1 of `a/f`. Only `ada` may write to the repository.
fn thread(author: &str, body: &str, is_resolved: bool) -> Value {
    let (kind, login) = match author.strip_suffix("[bot]") {
        Some(app) => ("Bot", app),
        None => ("User", author),
    };
    json!({"isResolved": is_resolved, "path": "a/f", "line": 1, "originalLine": 1, "comments": {"nodes": [{
        "id": format!("{author} {body:.20}"), "state": "SUBMITTED", "body": body,
        "author": {"__typename": kind, "login": login},
        "pullRequestReview": {"authorCanPushToRepository": author == "ada"}}]}})
}

fn request_for_changes(body: &str) -> Value {
    json!({"id": "review", "state": "CHANGES_REQUESTED", "body": body, "authorCanPushToRepository": true,
        "author": {"__typename": "User", "login": "ada"}})
}

/// Squashes the pull request into `main` on GitHub, with whatever `edit` changes besides.
fn merge(repo: &Sandbox, edit: &str) {
    repo.sh(&format!(
        r#"cd $S/other; git pull -q; git fetch -q origin refs/pull/1/head; git merge -q --squash FETCH_HEAD
        {edit}
        save merged; git push -q origin main
        echo "{{\"oid\": \"$(git rev-parse HEAD)\"}}" > $S/forge/merge; echo MERGED > $S/tmp/state; mv $S/tmp/state $S/forge/"#
    ));
}
