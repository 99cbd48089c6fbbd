use serde_json::json;

use crate::support::Sandbox;

/// The teammates of the file that `init` writes and `up` accepts, with what each owns.
fn team_for(files: &str, more: &str) -> (Vec<String>, String) {
    let repo = Sandbox::empty().after(&format!(
        "git init -q; for file in {files}; do put \"$file\" ''; done; {more}\nsave; teamtree init"
    ));
    let report = repo.run("teamtree up --json").exits(0).json();
    let line = |mate: &serde_json::Value| {
        format!("{}={}", mate["name"], mate["owns"]).replace(['"', '[', ']'], "")
    };
    (
        report["teammates"]
            .as_array()
            .unwrap()
            .iter()
            .map(line)
            .collect(),
        repo.sh("cat teamtree.toml"),
    )
}

#[test]
fn top_level_layers_get_owners_and_tests_come_after_them() {
    let (team, file) = team_for(
        "backend/app.py backend/uv.lock backend/tests/t.py 'web app/package-lock.json' e2e/t .github/ci CHANGELOG.md",
        "",
    );
    assert_eq!(
        team,
        [
            "backend=backend/",
            "web-app=web app/",
            "tests=backend/tests/,e2e/"
        ]
    );
    let shared = r#"shared = ["backend/uv.lock", "web app/package-lock.json", "CHANGELOG.md"]"#;
    for line in [
        shared,
        r#"# setup = "(cd backend && uv sync) && (cd 'web app' && npm ci)""#,
        r#"after = ["backend", "web-app"]"#,
    ] {
        assert!(file.contains(line), "{line} in\n{file}");
    }
}

#[test]
fn tests_that_lie_beside_the_code_are_found() {
    let (team, _) = team_for(
        "app/src/a/__tests__/t app/src/b/__tests__/t server/src/test/java/t",
        "",
    );
    assert_eq!(
        team,
        [
            "app=app/",
            "server=server/",
            "tests=app/**/__tests__/,server/**/test/"
        ]
    );
}

#[test]
fn workspace_members_get_owners() {
    for (manifest, workspace) in [
        (
            "Cargo.toml",
            "put Cargo.toml '[workspace]\nmembers = [\"pkg/*\"]'",
        ),
        (
            "package.json",
            r#"put package.json '{"workspaces": ["pkg/*"]}'"#,
        ),
        (
            "package.json",
            "put pnpm-workspace.yaml 'packages:\n  - \"pkg/*\"\ncatalog:\n  - x'",
        ),
        (
            "pyproject.toml",
            "put pyproject.toml '[tool.uv.workspace]\nmembers = [\"pkg/one\", \"pkg/two\"]'",
        ),
        (
            "go.mod",
            "put go.work 'go 1.22\nuse (\n\t./pkg/one\n\t./pkg/two\n)'",
        ),
    ] {
        assert_eq!(
            team_for(&format!("pkg/one/{manifest} pkg/two/{manifest}"), workspace).0,
            ["one=pkg/one/", "two=pkg/two/", "tests=tests/"],
            "{workspace}"
        );
    }
}

#[test]
fn code_owners_draw_the_lines() {
    let owners = "put .github/CODEOWNERS '# all\n* @org/all\n/src/api/ @org/server\n/db/** @org/server @x\n/src/ui/ @someone'";
    assert_eq!(
        team_for("src/api/f src/ui/f db/f", owners).0,
        ["server=src/api/,db/", "ui=src/ui/", "tests=tests/"]
    );
}

#[test]
fn a_flat_repository_gets_a_team_too() {
    assert_eq!(team_for("main.c", "").0, ["code=**", "tests=tests/"]);
    assert_eq!(
        team_for("main.swift Tests/a", "").0,
        ["code=**", "tests=Tests/"]
    );
}

#[test]
fn it_never_overwrites() {
    let repo = Sandbox::new().team_file("# mine");
    repo.fails("teamtree init", 1).says("exists already");
    assert_eq!(
        (
            repo.json("init --dry-run")["teammates"].clone(),
            repo.sh("cat teamtree.toml").as_str()
        ),
        (json!(["a", "b", "tests"]), "# mine")
    );
}
