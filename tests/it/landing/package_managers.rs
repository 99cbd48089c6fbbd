//! The `[regenerate]` entries that `init` writes, run with the real package managers.
//!
//! Each test has a registry of its own, in `$S/registry`, with the packages `old`, `up`, `left`
//! and `right`. The project locks `old` at 1.0.0, and `up` too, and only then newer versions come out.

use std::path::Path;

use crate::support::{Running, Sandbox};

/// How one package manager is used. The project is a workspace of `pkg/one` and `pkg/two`.
struct Manager<'a> {
    lock_file: &'a str,
    /// This publishes the package `$1` in the version `$2`, from an empty folder.
    publish: &'a str,
    /// This writes the manifests.
    create: &'a str,
    /// This adds the dependency `$1` to the member in whose folder it runs.
    add: &'a str,
    /// This moves `up` to its newest version in the lock file alone, from the workspace's top.
    upgrade: &'a str,
    /// This fails unless the lock file fits the manifests.
    check: &'a str,
}

/// Has two teammates each add a dependency and one upgrade another, lands both, and returns the lock file.
fn lock_file_after_both_add(repo: &Sandbox, manager: &Manager, folder: &str) -> String {
    let Manager {
        lock_file,
        publish,
        create,
        add,
        upgrade,
        check,
    } = manager;
    let functions = format!(
        r#"publish() ( cd "$(mktemp -d)"; {publish} )
        add() ( cd "$2"; {add} )
        archive() {{ git init -q; save; git archive "$@" HEAD; }}"#
    );
    repo.sh(&format!(
        "{functions}; mkdir -p $S/registry; for name in old up left right; do publish $name 1.0.0; done
        git init -q; put .gitignore 'node_modules\n.venv\ntarget'
        (mkdir -p {folder}/pkg/{{one,two}}; cd {folder}; {create}; add old pkg/one; add up pkg/one)
        save; publish old 1.7.7; publish up 1.8.8; teamtree init; save; teamtree up w x"
    ));

    repo.sh(&format!(
        "{functions}
        (cd $T/w; add left {folder}/pkg/one; save)
        (cd $T/x; add right {folder}/pkg/two; (cd {folder}; {upgrade}); save)"
    ));
    let status = repo.sh("teamtree status");
    repo.sh("teamtree cleanup");

    assert!(status.contains("will be regenerated"), "{status}");
    repo.sh(&format!("cd {folder}; {check}"));
    assert_eq!(repo.sh("git status --porcelain"), "");
    repo.sh(&format!("cat {folder}/{lock_file}"))
}

#[track_caller]
fn assert_both_added_and_one_upgraded(lock_file: &str) {
    for package in ["old", "left", "right", "1.8.8"] {
        assert!(lock_file.contains(package), "no {package} in {lock_file}");
    }
    assert!(!lock_file.contains("1.7.7"), "{lock_file}");
    assert!(!lock_file.contains("try-"), "{lock_file}");
}

#[test]
#[ignore = "needs cargo"]
fn cargo_adds_both_dependencies_and_keeps_the_upgrade() {
    let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
    let repo = Sandbox::empty().after(&format!(
        r#"mkdir $S/bin; ln -s '{toolchain}'/{{cargo,rustc,rustdoc}} $S/bin
        put ~/.cargo/config.toml "source.crates-io.replace-with = 'local'
        source.local.directory = '$S/registry'""#
    ));
    let cargo = Manager {
        lock_file: "Cargo.lock",
        publish: r#"mkdir $S/registry/$1-$2; cd $S/registry/$1-$2; put src/lib.rs ''
            put Cargo.toml "package = { name = '$1', version = '$2' }"
            put .cargo-checksum.json '{"files": {}}'"#,
        create: r#"put Cargo.toml "workspace = { members = ['pkg/*'], resolver = '2' }"
            for name in one two; do
                put pkg/$name/src/lib.rs ''
                put pkg/$name/Cargo.toml "package.name = '$name'
                [dependencies]"
            done"#,
        add: r#"echo "$1 = '1'" >> Cargo.toml; cargo fetch"#,
        upgrade: "cargo update up",
        check: "cargo fetch --locked",
    };

    assert_both_added_and_one_upgraded(&lock_file_after_both_add(&repo, &cargo, "."));
}

#[test]
#[ignore = "needs uv and python3"]
fn uv_adds_both_dependencies_and_keeps_the_upgrade() {
    let repo = Sandbox::empty().after(
        r#"put ~/.config/uv/uv.toml "no-index = true
        find-links = ['$S/registry']
        python-downloads = 'never'""#,
    );
    let uv = Manager {
        lock_file: "uv.lock",
        publish: r#"info=$1-$2.dist-info; mkdir $info; touch $info/RECORD
            printf 'Metadata-Version: 2.1\nName: %s\nVersion: %s\n' $1 $2 > $info/METADATA
            printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' > $info/WHEEL
            archive --format=zip > $S/registry/$1-$2-py3-none-any.whl"#,
        create: "uv init --bare --name app; uv init --bare pkg/one; uv init --bare pkg/two",
        add: r#"uv add -q "$1>=1""#,
        upgrade: "uv lock --upgrade-package up",
        check: "uv lock --check",
    };

    assert_both_added_and_one_upgraded(&lock_file_after_both_add(&repo, &uv, "backend"));
}

/// Serves the archives in `$S/registry` as an npm registry, on a free port of the loopback.
fn npm_registry(repo: &Sandbox) -> Running {
    let server = r#"
        const fs = require("fs");
        const server = require("http").createServer((request, response) => {
            const name = request.url.split("/").pop();
            const files = fs.readdirSync("registry").sort();
            if (files.includes(name)) return response.end(fs.readFileSync(`registry/${name}`));
            const found = { name, versions: {} };
            for (const file of files.filter((file) => file.startsWith(`${name}-`))) {
                const version = file.slice(name.length + 1, -".tgz".length);
                const tarball = `http://${request.headers.host}/${name}/-/${file}`;
                found.versions[version] = { name, version, dist: { tarball } };
                found["dist-tags"] = { latest: version };
            }
            response.writeHead(found["dist-tags"] ? 200 : 404).end(JSON.stringify(found));
        });
        server.listen(0, "127.0.0.1", () => {
            const url = `http://127.0.0.1:${server.address().port}/`;
            fs.writeFileSync("home/.npmrc", `registry=${url}\nupdate-notifier=false\n`);
            fs.writeFileSync("listening", "");
        });"#;
    let running = repo.start(&format!("cd $S; exec node -e '{server}'"));
    repo.await_file("listening");
    running
}

const JAVASCRIPT: Manager = Manager {
    lock_file: "package-lock.json",
    publish: r#"put package.json "{\"name\": \"$1\", \"version\": \"$2\"}"
        archive --format=tgz --prefix=package/ > $S/registry/$1-$2.tgz"#,
    create: r#"put package.json '{"name": "app", "workspaces": ["pkg/*"]}'
        put pnpm-workspace.yaml 'packages: ["pkg/*"]'
        for name in one two; do put pkg/$name/package.json "{\"name\": \"$name\"}"; done"#,
    add: "npm install $1@^1",
    upgrade: "npm update up --prefer-online",
    check: "npm ci",
};

#[test]
#[ignore = "needs npm"]
fn npm_adds_both_dependencies_and_keeps_the_upgrade() {
    let repo = Sandbox::empty();
    let _registry = npm_registry(&repo);

    assert_both_added_and_one_upgraded(&lock_file_after_both_add(&repo, &JAVASCRIPT, "."));
}

#[test]
#[ignore = "needs pnpm"]
fn pnpm_adds_both_dependencies_and_keeps_the_upgrade() {
    let repo = Sandbox::empty();
    let _registry = npm_registry(&repo);
    let pnpm = Manager {
        lock_file: "pnpm-lock.yaml",
        add: "pnpm add $1@^1",
        upgrade: "rm -rf ~/.cache/pnpm; pnpm -r update up; git checkout pkg/one; pnpm install --no-frozen-lockfile",
        check: "pnpm install --frozen-lockfile",
        ..JAVASCRIPT
    };

    assert_both_added_and_one_upgraded(&lock_file_after_both_add(&repo, &pnpm, "frontend"));
}

#[test]
#[ignore = "needs bun and node"]
fn bun_adds_both_dependencies_and_keeps_the_upgrade() {
    let repo = Sandbox::empty();
    let _registry = npm_registry(&repo);
    let bun = Manager {
        lock_file: "bun.lock",
        add: "bun add $1@^1",
        upgrade: "(cd pkg/one; bun update --no-cache up); git checkout pkg/one; bun install",
        check: "bun install --frozen-lockfile",
        ..JAVASCRIPT
    };

    assert_both_added_and_one_upgraded(&lock_file_after_both_add(&repo, &bun, "."));
}

/// All packages have one go.mod. The modules `pad` and `tab` keep the changes to it apart.
const GO: Manager = Manager {
    lock_file: "go.sum",
    publish: r#"at=$S/registry/example.invalid/$1/@v; mkdir -p $at; echo v$2 >> $at/list
        put go.mod "module example.invalid/$1"; put it.go "package $1"; cp go.mod $at/v$2.mod
        put $at/v$2.info "{\"Version\": \"v$2\"}"
        archive --format=zip --prefix=example.invalid/$1@v$2/ > $at/v$2.zip"#,
    create: "go mod init app; for name in pad tab; do publish $name 1.0.0; add $name pkg/two; done",
    add: r#"go get example.invalid/$1; put $1.go "package it; import _ \"example.invalid/$1\"""#,
    // Go keeps its versions in the manifest.
    upgrade: "go get example.invalid/up@latest",
    check: "go build ./...",
};

fn with_go_registry() -> Sandbox {
    Sandbox::empty().after("go env -w GOPROXY=file://$S/registry GOSUMDB=off GOFLAGS=-modcacherw")
}

#[test]
#[ignore = "needs go"]
fn go_adds_both_dependencies_and_keeps_the_upgrade() {
    let repo = with_go_registry();

    assert_both_added_and_one_upgraded(&lock_file_after_both_add(&repo, &GO, "."));
}

#[test]
#[ignore = "needs go"]
fn go_does_so_in_a_module_that_imports_another_of_its_workspace() {
    let repo = with_go_registry();
    let go = Manager {
        create: &format!(
            r#"{}; put ../lib/go.mod 'module example.invalid/lib'; put ../lib/it.go 'package lib'
            put it.go 'package app; import _ "example.invalid/lib"'
            (cd ..; go work init app lib)"#,
            GO.create
        ),
        ..GO
    };

    assert_both_added_and_one_upgraded(&lock_file_after_both_add(&repo, &go, "app"));
}
