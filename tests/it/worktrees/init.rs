//! The team file that `init` writes.

use serde_json::{Value, json};

use crate::support::Sandbox;

/// A repository that tracks these empty files, and whatever `more` writes.
fn tracking(files: &str, more: &str) -> Sandbox {
    Sandbox::empty()
        .after("git init -q")
        .after(&format!("for file in {files}; do put \"$file\" ''; done"))
        .after(more)
        .after("save")
}

/// Runs `init` and `up`, and returns each teammate as `NAME=PATTERN,PATTERN`.
fn team_of(repo: &Sandbox) -> Vec<String> {
    repo.sh("teamtree init");
    let report = repo.run("teamtree up --no-setup --json").exits(0).json();
    let line = |teammate: &Value| format!("{}={}", teammate["name"], teammate["owns"]);
    let lines = report["teammates"].as_array().unwrap().iter().map(line);
    lines
        .map(|line| line.replace(['"', '[', ']'], ""))
        .collect()
}

/// Puts programs on the PATH that only log how they were called.
fn with_installers(repo: Sandbox, programs: &str) -> Sandbox {
    repo.after(&format!(
        r#"for program in {programs}; do
            put $S/bin/$program '#!/bin/sh
            echo "${{PWD##*/}}: ${{0##*/}} $*" >> $S/calls'
            chmod +x $S/bin/$program
        done"#
    ))
}

#[test]
fn top_level_folders_get_owners_and_tests_come_after_them() {
    let repo = tracking("api/app.py api/tests/t.py 'web app/f' e2e/t .github/ci", "");

    let team = team_of(&repo);

    assert_eq!(
        team,
        ["api=api/", "web-app=web app/", "tests=api/tests/,e2e/"]
    );
    repo.run("cat teamtree.toml")
        .says(r#"after = ["api", "web-app"]"#)
        .says("\nfence = true");
}

#[test]
fn setup_installs_from_each_lock_file_as_it_stands() {
    let repo = tracking("api/uv.lock 'web app/package-lock.json' CHANGELOG.md", "");
    let repo = with_installers(repo, "uv npm");

    repo.sh("teamtree init; teamtree up api");

    assert_eq!(
        repo.sh("cat $S/calls"),
        "api: uv sync --frozen\nweb app: npm install --no-save --prefer-offline --no-audit --no-fund"
    );
    repo.run("cat teamtree.toml")
        .says(r#"shared = ["api/uv.lock", "web app/package-lock.json", "CHANGELOG.md"]"#);
}

fn written(repo: &Sandbox) -> Value {
    toml::from_str(&repo.sh("teamtree init --dry-run")).unwrap()
}

#[test]
fn manifests_are_shared_along_with_their_lock_file() {
    let repo = tracking(
        "Cargo.{lock,toml} core/Cargo.toml web/{pnpm-lock.yaml,package.json} \
        web/pnpm-workspace.yaml web/pkg/{1..5}/package.json tool/package.json \
        py/{uv.lock,pyproject.toml,example/pyproject.toml}",
        "put Cargo.toml '[workspace]'",
    );

    assert_eq!(
        written(&repo)["shared"],
        json!([
            "Cargo.lock",
            "Cargo.toml",
            "core/Cargo.toml",
            "py/uv.lock",
            "py/pyproject.toml",
            "web/pnpm-lock.yaml",
            "web/**/package.json",
            "web/pnpm-workspace.yaml"
        ])
    );
}

#[test]
fn each_lock_file_is_regenerated_in_its_own_folder() {
    let repo = tracking(r#"Cargo.lock "it's \$x/uv.lock" yarn.lock"#, "");

    assert_eq!(
        written(&repo)["regenerate"],
        json!({
            "Cargo.lock": "cargo update --workspace",
            "it's $x/uv.lock": r"(cd 'it'\''s $x' && uv lock)",
        })
    );
}

#[test]
fn a_package_that_npm_would_name_after_each_worktree_is_pointed_out() {
    let repo = tracking("package-lock.json", "put package.json '{}'");

    repo.run("teamtree init").says("Give package.json a `name`");
}

#[test]
fn the_suggested_on_push_line_fits_the_remote() {
    for (url, file, program) in [
        (
            "git@github.example.invalid:gitlab/r.git",
            ".gitea/x",
            "gh pr",
        ),
        (
            "https://github:secret@GitLab.example.invalid/r",
            "f",
            "glab mr",
        ),
        (
            "ssh://git@gitea.example.invalid:2222/r",
            ".github/x",
            "tea pulls",
        ),
        (
            "https://code.example.invalid/r",
            ".gitlab-ci.yml",
            "glab mr",
        ),
    ] {
        let repo = tracking(file, &format!("git remote add origin {url}"));

        let file = repo.sh("teamtree init --dry-run | sed -nE 's/^# (into|on-push) /\\1 /p'");

        let file: Value = toml::from_str(&file).unwrap();
        assert_eq!(file["into"], "origin/main");
        assert!(
            file["on-push"].as_str().unwrap().starts_with(program),
            "{url}: {file}"
        );
    }
}

#[test]
fn no_on_push_line_is_guessed_for_an_unknown_host_or_a_folder() {
    for (url, file) in [
        ("https://code.example.invalid/github", "f"),
        ("/srv/github", ".github/x"),
    ] {
        let repo = tracking(file, &format!("git remote add origin {url}"));

        let file = repo.sh("teamtree init --dry-run");

        assert!(
            file.contains("# into = ") && !file.contains("on-push"),
            "{file}"
        );
    }
}

#[test]
fn only_one_installer_runs_for_each_language() {
    let repo = tracking("package.json pnpm-lock.yaml package-lock.json", "");
    let repo = with_installers(repo, "pnpm npm");

    repo.sh("teamtree init; teamtree up code");

    assert_eq!(
        repo.sh("cat $S/calls"),
        "code: pnpm install --frozen-lockfile --prefer-offline"
    );
}

#[test]
fn an_installer_that_is_missing_is_advice_and_does_not_break_up() {
    let repo = tracking("mix.lock", "");
    repo.sh("mkdir $S/bin; ln -s $(command -v git teamtree) $S/bin");

    let ran = repo.run("PATH=$S/bin; teamtree init; teamtree up");

    ran.exits(0).says("mix is not installed");
}

#[test]
fn cargos_target_and_an_unlocked_virtual_environment_are_copied() {
    let repo = tracking(
        "Cargo.toml pyproject.toml",
        "put .gitignore 'target\n.venv'",
    );
    repo.sh("put target/debug/x 1; put .venv/pyvenv.cfg 1; teamtree init");

    assert_eq!(repo.json("up code")["carried"], json!([".venv", "target"]));
}

#[test]
fn direnv_and_mise_are_mentioned_where_they_are_used() {
    let repo = tracking(".envrc mise.toml", "");

    repo.sh("teamtree init");

    repo.run("cat teamtree.toml")
        .says("`direnv allow`")
        .says("`mise trust`");
}

#[test]
fn tests_that_lie_beside_the_code_are_found() {
    let files = "app/src/f app/src/a/__tests__/t app/src/b/__tests__/t api/f api/src/test/java/t";

    let team = team_of(&tracking(files, ""));

    assert_eq!(
        team,
        [
            "api=api/",
            "app=app/",
            "tests=api/**/test/,app/**/__tests__/"
        ]
    );
}

#[test]
fn tests_among_the_codes_own_files_get_no_teammate_of_their_own() {
    for test in ["f.spec.ts", "f.test.js", "f_test.go", "test_f.py"] {
        let repo = tracking(&format!("src/f src/{test}"), "");

        assert_eq!(team_of(&repo), ["src=src/"], "{test}");
    }
}

#[test]
fn workspace_members_get_owners() {
    let workspaces = [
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
            "put pyproject.toml '[tool.uv.workspace]\nmembers = [\"pkg/*\"]'",
        ),
        (
            "go.mod",
            "put go.work 'go 1.22\nuse (\n\t./pkg/one\n\t./pkg/two\n)'",
        ),
    ];
    for (manifest, workspace) in workspaces {
        let repo = tracking(&format!("pkg/{{one,two}}/{manifest}"), workspace);

        let team = team_of(&repo);

        assert_eq!(
            team,
            ["one=pkg/one/", "two=pkg/two/", "tests=tests/"],
            "{workspace}"
        );
    }
}

#[test]
fn a_folder_with_most_of_the_code_is_shared_out_among_three() {
    let repo = tracking("crates/{a,b,c,d,e,f}/{1..10} docs/x", "");

    assert_eq!(
        team_of(&repo),
        [
            "a=crates/a/,crates/d/,docs/",
            "b=crates/b/,crates/e/",
            "c=crates/c/,crates/f/",
            "tests=tests/"
        ]
    );
}

#[test]
fn code_owners_draw_the_lines() {
    let owners = "put .github/CODEOWNERS '# all
        * @org/all
        /src/api/ @org/server
        /db/** @org/server @x
        /src/ui/ @someone'";

    let team = team_of(&tracking("src/api/f src/ui/f db/f", owners));

    assert_eq!(team, ["server=src/api/,db/", "ui=src/ui/", "tests=tests/"]);
}

#[test]
fn code_that_lies_in_no_folder_gets_an_owner() {
    let team = team_of(&tracking("json.c json.h fuzz/f.c tests/t.c", ""));

    assert_eq!(team, ["core=*.c,*.h", "fuzz=fuzz/", "tests=tests/"]);
}

#[test]
fn a_flat_repository_gets_a_team_too() {
    assert_eq!(
        team_of(&tracking("main.c", "")),
        ["code=**", "tests=tests/"]
    );
    assert_eq!(
        team_of(&tracking("main.swift Tests/a", "")),
        ["code=**", "tests=Tests/"]
    );
}

#[test]
fn it_never_overwrites() {
    let repo = Sandbox::new().team_file("# mine");

    repo.fails("teamtree init", 1).says("exists already");

    assert_eq!(
        repo.json("init --dry-run")["teammates"],
        json!(["a", "b", "tests"])
    );
    assert_eq!(repo.sh("cat teamtree.toml"), "# mine");
}

#[test]
fn a_host_that_tea_is_logged_in_to_is_a_gitea_whatever_its_files() {
    let repo = tracking(
        ".github/x",
        r##"git remote add origin https://code.example.invalid/r
        put $S/bin/tea "#!/bin/sh
echo '[{\"name\": \"work\", \"url\": \"https://code.example.invalid\", \"ssh_host\": \"\"}]'"
        chmod +x $S/bin/tea"##,
    );

    repo.run("teamtree init --dry-run").says("tea pulls create");
}
