//! The commands that `init` chooses for `setup` and `verify`.

use serde_json::{Value, json};

use crate::support::Sandbox;

/// Returns the team file for a project, on a machine that has each installer.
fn written(files: &[(&str, &str)]) -> Value {
    toml::from_str(&project(files).sh("teamtree init --dry-run")).unwrap()
}

fn project(files: &[(&str, &str)]) -> Sandbox {
    let repo = Sandbox::empty().after(
        "git init -q; mkdir $S/bin
        for it in npm pnpm bun uv poetry python3 go bundle composer php mvn make; do
            put $S/bin/$it '#!/bin/sh'; chmod +x $S/bin/$it
        done",
    );
    for (file, content) in files {
        let path = repo.lead().join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    repo.after("save")
}

#[test]
fn only_a_script_that_exists_and_ends_is_verify() {
    for (scripts, expected) in [
        (json!({"test": "jest"}), json!("npm test")),
        (json!({"lint": "eslint ."}), Value::Null),
        (
            json!({"test": "echo \"Error: no test specified\" && exit 1"}),
            Value::Null,
        ),
        (json!({"test": "jest --watchAll"}), Value::Null),
        (
            json!({"test": "npm run dev", "dev": "jest --watch", "test:ci": "jest"}),
            json!("npm run test:ci"),
        ),
        (
            json!({"test": "react-scripts test"}),
            json!("CI=true npm test"),
        ),
        (json!({"test": "vitest run"}), json!("npm test")),
        (
            json!({"test": "ng test"}),
            json!("npm test -- --watch=false"),
        ),
        (json!({"test": "npm test"}), json!("npm test")),
    ] {
        let file = written(&[("package.json", &json!({"scripts": scripts}).to_string())]);

        assert_eq!(file["verify"], expected, "{scripts}");
    }
}

#[test]
fn setup_installs_the_list_that_has_pytest() {
    let project = "[project]\nname = 'shop'\n";
    for (lists, other_file, setup, verify) in [
        (
            "[project.optional-dependencies]\ndocs = ['sphinx']\ndev = ['pytest>=8']",
            ("uv.lock", ""),
            "uv sync --frozen --extra dev",
            "uv run --frozen pytest",
        ),
        (
            "[dependency-groups]\nall = ['pytest', 'torch']\ntests = ['pytest-cov']",
            ("README", ""),
            "uv venv --allow-existing && uv pip install --python .venv -e . pytest-cov",
            "PATH=$PWD/.venv/bin:$PATH .venv/bin/python -m pytest",
        ),
        (
            "[tool.poetry.group.test.dependencies]\npytest = '*'",
            ("poetry.lock", ""),
            "poetry install --with test",
            "poetry run pytest",
        ),
        (
            "[tool.uv]",
            ("manage.py", ""),
            "uv sync",
            "uv run python manage.py test",
        ),
        (
            "",
            ("requirements/dev.txt", "pytest"),
            "uv venv --allow-existing && uv pip install --python .venv -e . -r requirements/dev.txt",
            "PATH=$PWD/.venv/bin:$PATH .venv/bin/python -m pytest",
        ),
    ] {
        let file = written(&[
            ("pyproject.toml", &format!("{project}{lists}")),
            ("app/tests.py", ""),
            other_file,
        ]);

        assert_eq!([&file["setup"], &file["verify"]], [setup, verify]);
    }
}

#[test]
fn the_projects_own_wrapper_and_framework_run_its_tests() {
    for (files, expected) in [
        (&[("pom.xml", ""), ("mvnw", "")][..], json!("./mvnw verify")),
        (&[("pom.xml", "")], json!("mvn verify")),
        (
            &[("Gemfile", ""), ("spec/a_spec.rb", "")],
            json!("bundle exec rspec"),
        ),
        (
            &[("composer.json", "{}"), ("artisan", "")],
            json!("php artisan test"),
        ),
        (
            &[("go.mod", ""), ("a/a_test.go", "")],
            json!("go test ./..."),
        ),
        (&[("go.mod", ""), ("main.go", "")], Value::Null),
        (
            &[("main.c", ""), ("Makefile", "test: all")],
            json!("make test"),
        ),
    ] {
        assert_eq!(written(files)["verify"], expected, "{files:?}");
    }
}

#[test]
fn the_setup_for_another_tool_is_taken_over_and_runs() {
    for (file, content) in [
        (
            "conductor.json",
            r#"{"scripts":{"setup":"ln -s $CONDUCTOR_ROOT_PATH/key . && sh prepare.sh", "run":"serve"}}"#,
        ),
        (
            ".cursor/worktrees.json",
            r#"{"setup-worktree":["cp $ROOT_WORKTREE_PATH/key key", "cd .", "sh prepare.sh"]}"#,
        ),
        (
            ".workmux.yaml",
            "post_create: ['<global>', sh prepare.sh]\nfiles:\n  symlink: [key]",
        ),
        (
            ".config/wt.toml",
            "post-start = 'serve'\n[pre-start]\na = 'wt step copy-ignored'\nb = 'cp {{ repo_path }}/key .'\nc = 'sh prepare.sh'",
        ),
    ] {
        let prepare = "cat key > $S/seen; echo $CONDUCTOR_WORKSPACE_NAME >> $S/seen";
        let repo = project(&[
            (file, content),
            ("prepare.sh", prepare),
            (".gitignore", "key"),
        ]);

        repo.run("put key mine; teamtree init").says(file);

        repo.assert_prints(
            "teamtree up w > /dev/null; test ! -L $T/w/key; cat $S/seen",
            "mine\nw",
        );
    }
}

#[test]
fn the_steps_for_cursor_share_one_shell() {
    let steps =
        r#"{"setup-worktree":["cd a", "N=$((1 + 2))", "echo $N > $S/seen; cat x >> $S/seen"]}"#;
    let repo = project(&[(".cursor/worktrees.json", steps), ("a/x", "here")]);

    repo.assert_prints(
        "(teamtree init; teamtree up w) > /dev/null; cat $S/seen",
        "3\nhere",
    );
}

#[test]
fn another_tools_checks_come_on_top_of_the_tests() {
    let tests = ("Makefile", "test:\n\ttrue");

    let with_linter = written(&[tests, (".workmux.yaml", "pre_merge: [make lint]")]);
    let with_tests = written(&[
        tests,
        (".workmux.yaml", "pre_merge: [make test, make test-types]"),
    ]);

    assert_eq!(with_linter["verify"], "make test && make lint");
    assert_eq!(with_tests["verify"], "make test && make test-types");
}

#[test]
fn a_shared_database_is_pointed_out_without_its_secrets() {
    for (settings, line) in [
        (
            "DATABASE_URL=postgres://localhost:5432/shop",
            r#"DATABASE_URL = "postgres://localhost:5432/shop_{name}""#,
        ),
        (
            "export DB='mysql://me:s3cret@s3cret.example.invalid/shop?key=s3cret'",
            r#"DB = "mysql://USER:PASSWORD@HOST/shop_{name}""#,
        ),
        (
            "DB_CONNECTION=mysql\r\nDB_DATABASE=shop\r\n",
            r#"DB_DATABASE = "shop_{name}""#,
        ),
    ] {
        let repo = project(&[(".gitignore", ".env"), (".env", settings)]);

        let ran = repo
            .run("teamtree init; cat teamtree.toml")
            .says(&format!("# {line}"));

        assert!(!ran.stdout.contains("s3cret"), "{ran:?}");
    }
}

#[test]
fn a_teammate_is_named_after_its_code_and_not_after_notes() {
    let repo = Sandbox::empty().after(
        "git init -q; for file in agent-os/{1..12}.md app/{1..4}.php resources/{1..16}.js public/{1..16}.js; do put $file ''; done; save",
    );

    assert_eq!(
        repo.json("init --dry-run")["teammates"],
        json!(["app", "public", "resources", "tests"])
    );
}

#[test]
fn only_an_install_at_the_top_takes_the_place_of_the_usual_one() {
    for (steps, installs) in [
        (r#""npm ci", "npm run dev""#, 1),
        (r#""npm install -g tool""#, 2),
        (r#""cd web && npm install""#, 2),
    ] {
        let theirs = format!(r#"{{"setup-worktree":[{steps}]}}"#);

        let file = written(&[(".cursor/worktrees.json", &theirs), ("package.json", "{}")]);

        let setup = file["setup"].as_str().unwrap();
        assert_eq!(setup.matches("npm ").count(), installs, "{setup}");
    }
}

#[test]
fn the_environment_that_setup_makes_without_uv_cannot_be_committed() {
    let repo = project(&[("requirements.txt", "six")]).after(
        r##"rm $S/bin/uv; ln -s $(type -P git teamtree sh mkdir ln echo) $S/bin
        put $S/bin/python3 "#!/bin/sh
mkdir -p .venv/bin; ln -s $S/bin/make .venv/bin/pip""##,
    );

    repo.sh("PATH=$S/bin; teamtree init; teamtree up w=w/");

    repo.assert_prints(
        "cd $T/w; git add -A; git status --short; ls .venv/bin",
        "pip",
    );
}
