//! The real `gh` and `glab`, against servers on this machine that answer with pages, errors and limits.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::process::Command;

use super::*;
use crate::support::PROJECT;

/// Answers each connection with what the forge's script prints for its path and its body.
fn serve(top: PathBuf, forge: &str, connections: impl Iterator<Item = impl Read + Write>) {
    for mut connection in connections {
        let mut reader = BufReader::new(&mut connection);
        let lines = reader.by_ref().lines().map(Result::unwrap);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let length = head
            .iter()
            .find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
        let mut request = head[0].split(' ').nth(1).unwrap().to_owned();
        reader
            .take(length.unwrap_or(0))
            .read_to_string(&mut request)
            .unwrap();
        let script = format!("{PROJECT}/tests/forges/{forge}.sh");
        let answer = Command::new("bash")
            .args([&script, &request])
            .env("S", &top)
            .output();
        let answer = String::from_utf8(answer.unwrap().stdout).unwrap();
        let (headers, body) = answer.split_once("\n\n").unwrap();
        let headers = headers.replace('\n', "\r\n");
        let length = body.len();
        write!(
            connection,
            "HTTP/1.1 {headers}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
        )
        .unwrap();
    }
}

/// Makes the forge answer each request in this way, and expects these words for it.
fn assert_failure_is_named(repo: &Sandbox, answer: &str, words: &str) {
    std::fs::write(repo.top.join("forge/failure"), answer).unwrap();
    repo.run("teamtree sync").exits(0).says(words);
    repo.sh("rm $S/forge/failure");
}

#[test]
#[ignore = "needs gh"]
fn the_real_gh_brings_pages_logs_failures_and_the_merge() {
    let repo = on_forge("github", "");
    let (top, socket) = (
        repo.top.clone(),
        UnixListener::bind(repo.top.join("socket")).unwrap(),
    );
    std::thread::spawn(move || serve(top, "github", socket.incoming().flatten()));
    repo.sh(r#"put ~/.config/gh/config.yml "version: '1'
http_unix_socket: $S/socket
telemetry: disabled"
        put ~/.config/gh/hosts.yml 'github.invalid: {oauth_token: token, user: lead}'
        printf '\e[31m##[error]boom\e[0m\n' > $S/forge/log
        teamtree up; work w a/f 1; teamtree push"#);
    let checks = checks_of_head(&repo);
    set(&repo, &checks, &[job(1, "lint", "SUCCESS")]);
    set(&repo, &format!("{checks}-2"), &[job(2, "test", "FAILURE")]);
    set(&repo, "threads", &[thread("ada", "First page", false)]);
    set(&repo, "threads-2", &[thread("ada", "Second page", false)]);

    repo.run("teamtree feedback")
        .exits(0)
        .says("boom")
        .says("First page")
        .says("Second page");

    let json = "Content-Type: application/json";
    let limited = r#"{"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]}"#;
    assert_failure_is_named(&repo, &format!("200 OK\n{json}\n\n{limited}"), "rate limit");
    assert_failure_is_named(
        &repo,
        &format!("403 Forbidden\n{json}\nRetry-After: 60\n\n{{}}"),
        "rate limit",
    );
    assert_failure_is_named(&repo, "502 Bad Gateway\n\n<html>", "HTTP 502");
    repo.fails("teamtree up x --pr 7", 2)
        .says("no pull request 7");
    merge(&repo, "put a/f rewritten");
    repo.sh("teamtree cleanup");
    repo.assert_no_trace();
}

fn gitlab_job(id: u64, status: &str, allow_failure: bool) -> Value {
    json!({"id": id, "name": format!("job-{id}"), "status": status, "allow_failure": allow_failure,
        "web_url": format!("https://gitlab.invalid/acme/shop/-/jobs/{id}")})
}

/// User 1 is a developer, user 2 a reporter, and user 3 no member.
fn discussion(user: u64, body: &str, resolved: bool) -> Value {
    json!({"notes": [{"id": body.len(), "type": "DiffNote", "body": body, "system": false, "resolvable": true,
        "resolved": resolved, "author": {"id": user, "username": format!("user-{user}")},
        "position": {"new_path": "a/f", "new_line": 1, "old_line": null}}]})
}

#[test]
#[ignore = "needs glab"]
fn the_real_glab_brings_pages_logs_failures_and_the_merge() {
    let repo = on_forge("gitlab", "");
    let (top, socket) = (repo.top.clone(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = socket.local_addr().unwrap();
    std::thread::spawn(move || serve(top, "gitlab", socket.incoming().flatten()));
    repo.sh(&format!(
        r#"put ~/.config/glab-cli/config.yml 'hosts:
    gitlab.invalid: {{token: token, api_host: "{address}", api_protocol: http}}'
        chmod 600 ~/.config/glab-cli/config.yml
        printf 'section_start:1:script\r\e[0K\e[31mboom\e[0m\n' > $S/forge/log
        teamtree up; work w a/f 1; teamtree push"#
    ));
    set(&repo, "jobs", &[gitlab_job(1, "failed", true)]);
    set(&repo, "jobs-2", &[gitlab_job(2, "failed", false)]);
    set(
        &repo,
        "reviewers",
        &[json!({"user": {"id": 1, "username": "user-1"}, "state": "requested_changes"})],
    );
    set(
        &repo,
        "discussions",
        &[
            discussion(1, "Settled", true),
            discussion(2, "No", false),
            discussion(3, "Nay", false),
        ],
    );
    set(
        &repo,
        "discussions-2",
        &[discussion(1, "Second page", false)],
    );

    let feedback = repo.json("feedback")["teammates"][0]["pull_requests"][0].clone();

    let check =
        json!({"name": "job-2", "url": "https://gitlab.invalid/acme/shop/-/jobs/2", "log": "boom"});
    assert_eq!(feedback["failed_checks"], json!([check]));
    assert_eq!(
        feedback["comments"],
        json!([
            {"author": "user-1", "path": null, "line": null, "body": "Changes are requested."},
            {"author": "user-1", "path": "a/f", "line": 1, "body": "Second page"},
        ])
    );
    assert_eq!(feedback["withheld"], json!(["user-2", "user-3"]));
    assert_failure_is_named(
        &repo,
        "429 Too Many Requests\nRetry-After: 60\n\nRetry later",
        "rate limit",
    );
    assert_failure_is_named(&repo, "502 Bad Gateway\n\n<html>", "HTTP 502");
    repo.sh(r#"cd $S/other; put a/f rewritten; save; git push -q
        echo "\"$(git rev-parse HEAD)\"" > $S/forge/merge; echo merged > $S/forge/state"#);
    repo.sh("teamtree cleanup");
    repo.assert_no_trace();
}
