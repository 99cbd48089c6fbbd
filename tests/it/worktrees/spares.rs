//! A teammate that comes up again finds its caches, and nothing else that it left.

use crate::support::Sandbox;

/// `w` is up, and has filled a cache.
fn built(keys: &str) -> Sandbox {
    Sandbox::new()
        .team_file(&format!("spares = 1\n{keys}"))
        .after("put package.json {}; save; teamtree up w; put $T/w/node_modules/.cache/built 1")
}

fn is_warm(repo: &Sandbox, name: &str) -> bool {
    repo.sh(&format!("cat $T/{name}/node_modules/.cache/built || true")) == "1"
}

fn count(repo: &Sandbox) -> String {
    repo.json("status")["spares"]["count"].to_string()
}

#[test]
fn the_same_name_gets_its_caches_and_only_the_files_that_differ_are_written() {
    let repo = built("").after("work w a/f landed; cp -p $T/w/a/f $S/was");

    repo.run("teamtree cleanup")
        .says("Kept 1 spare for the next `up`, with node_modules");
    repo.sh("put b/f moved; save; teamtree up w");

    assert!(is_warm(&repo, "w"));
    repo.sh("cd $T/w; test ! a/f -nt $S/was; test b/f -nt node_modules/.cache/built");
    assert_eq!(repo.sh("cd $T/w; cat a/f b/f"), "landed\nmoved");
    assert_eq!(
        repo.sh("git -C $T/w status --porcelain --ignored | grep -v '.env\\|.claude'"),
        "!! node_modules/"
    );
}

#[test]
fn undo_and_restore_come_back_warm() {
    for back in ["teamtree undo", "teamtree restore w"] {
        let repo = built("").after("work w a/f 2; put $T/w/b/f edit; teamtree cleanup --discard");

        repo.sh(back);

        assert!(is_warm(&repo, "w"), "{back}");
        assert_eq!(repo.sh("cd $T/w; cat a/f b/f"), "2\nedit");
    }
}

#[test]
fn a_teammate_of_another_name_starts_cold_and_leaves_the_spare() {
    let repo = built("").after("teamtree cleanup; teamtree up x");

    assert!(!is_warm(&repo, "x"));
    assert_eq!(count(&repo), "1");
}

#[test]
fn a_virtual_environment_is_kept_whole_but_for_what_people_put_there() {
    let setup = "test -e $S/once || { touch $S/once; mkdir -p .venv/lib; cd .venv
        echo '*' > .gitignore; touch pyvenv.cfg lib/p.py; ln -s lib lib64; }";
    let repo = built(&format!("setup = '''{setup}'''")).after("put $T/w/.venv/notes.txt mine");

    repo.sh("teamtree cleanup; teamtree up w");

    assert_eq!(repo.sh("ls $T/w/.venv"), "lib\nlib64\npyvenv.cfg");
}

#[test]
fn a_cache_that_is_not_fit_for_the_next_teammate_is_not_passed_on() {
    let installed = "put $T/w/node_modules/.package-lock.json {}; sleep 0.05";
    for change in [
        &format!("{installed}; put $T/w/node_modules/pad/index.js patched; teamtree cleanup"),
        "git init -q $T/w/node_modules/fork; teamtree cleanup",
        "teamtree cleanup; put package-lock.json {}; save",
        "teamtree cleanup; put .gitignore .env; save",
        "teamtree cleanup; put node_modules/tracked 1; git add -f node_modules; save",
    ] {
        let repo = built("").after(change).after("teamtree up w");

        assert!(!is_warm(&repo, "w"), "{change}");
        assert_eq!(repo.sh("git -C $T/w status --porcelain"), "");
    }
}

#[test]
fn setup_runs_on_the_kept_packages() {
    let repo = built("setup = 'mkdir -p node_modules; echo run >> node_modules/runs'");

    repo.sh("teamtree cleanup; put package-lock.json {}; save; teamtree up w");

    assert_eq!(repo.sh("cat $T/w/node_modules/runs"), "run\nrun");
}

#[test]
fn the_trial_worktree_is_warm_for_the_next_team() {
    let verify = "mkdir -p node_modules/.cache; cat a/f >> node_modules/.cache/seen";
    let repo = built(&format!(
        "verify = '{verify}; cp node_modules/.cache/seen $S/seen'"
    ));

    repo.sh("work w a/f one; teamtree cleanup; teamtree up w; work w a/f two; teamtree cleanup");

    assert_eq!(repo.sh("cat $S/seen"), "one\ntwo");
    assert_eq!(count(&repo), "2");
    repo.assert_no_trace();
}

#[test]
fn spares_keep_to_their_budget_and_their_age() {
    let fill = |name: &str| {
        format!(
            "mkdir -p $T/{name}/node_modules/.cache; head -c 700000 /dev/zero > $T/{name}/node_modules/.cache/big"
        )
    };
    let repo = Sandbox::new()
        .after("land package.json {}")
        .team_file("spares = 3\nspare-megabytes = 1");
    for name in ["old", "new"] {
        repo.sh(&format!(
            "teamtree up {name}; {}; teamtree cleanup",
            fill(name)
        ));
    }
    repo.sh("teamtree up old new; test -f $T/new/node_modules/.cache/big; test ! -e $T/old/node_modules");

    let repo = built("spare-days = 0").after("teamtree cleanup; teamtree up w");
    assert!(!is_warm(&repo, "w"));
    assert_eq!(repo.sh("ls .git/teamtree/spares"), "");
}

#[test]
fn undo_brings_back_all_although_the_setup_of_one_fails() {
    let repo = Sandbox::new()
        .team_file("setup = 'test ! -f a/broken; sleep 0.3; touch $S/ran-$TEAMTREE_NAME'");
    repo.sh("teamtree up p=a/ q r; work p a/broken 1; teamtree cleanup --discard; rm $S/ran-*");

    repo.run("teamtree undo").exits(0).says("setup");

    repo.sh("test -f $T/p/a/broken; test -f $S/ran-q; test -f $S/ran-r");
}

#[test]
fn packages_are_passed_on_only_as_setup_left_them() {
    let setup =
        "setup = 'test -d node_modules || { mkdir -p node_modules/ms; touch node_modules/ms/f; }'";
    for (change, is_kept) in [
        ("put $T/w/node_modules/ms/__pycache__/f.pyc 1", true),
        ("land package.json []; teamtree sync", true),
        ("rm $T/w/node_modules/ms/f", false),
        (
            "put $T/w/node_modules/ms/f patched; land package.json []; teamtree sync",
            false,
        ),
    ] {
        let repo = built(setup).after(change);

        repo.sh("teamtree cleanup; teamtree up w; test -f $T/w/node_modules/ms/f");

        assert_eq!(is_warm(&repo, "w"), is_kept, "{change}");
    }
}

#[test]
fn a_build_cache_is_passed_on_only_under_the_same_settings() {
    for (change, is_kept) in [
        ("put .claude/settings.local.json {}", true),
        ("put .env NEW=1", false),
        ("put .env.local NEW=1", false),
        ("rm .env", false),
        ("put $T/w/.env OWN=1", false),
    ] {
        let repo = built("")
            .after("put $T/w/scratch/CACHEDIR.TAG 'Signature: 8a477f597d28d172789f06886806bc55'");

        repo.sh(&format!("{change}; teamtree cleanup; teamtree up w"));

        assert_eq!(
            repo.worktree("w").join("scratch").exists(),
            is_kept,
            "{change}"
        );
        assert!(is_warm(&repo, "w"), "{change}");
    }
}

#[test]
fn sources_are_newer_than_the_caches_once_a_link_has_changed() {
    let repo = Sandbox::new().team_file("spares = 1");
    repo.sh("put package.json {}; ln -s a/f link; save; teamtree up w; put $T/w/node_modules/.cache/out 1; teamtree cleanup");

    repo.sh("ln -sf b/f link; save; teamtree up w");

    repo.sh("cd $T/w; test link -nt node_modules/.cache/out");
}

#[test]
fn a_copy_of_the_leads_packages_is_used_again_only_while_it_equals_those() {
    let repo = Sandbox::new()
        .after("echo .venv >> .gitignore; put .venv/pyvenv.cfg home; put .venv/lib/old.py 1")
        .team_file(
            "spares = 1\nsetup = 'true'\nverify = 'ls .venv/lib > $S/seen'\ncarry.copy = '/.venv/'",
        )
        .after("save; teamtree up w x; work w a/f 1; teamtree cleanup w");

    repo.sh("put .venv/lib/new.py 1; teamtree up w; work w a/f 2; teamtree merge");

    repo.assert_prints(
        "ls $T/w/.venv/lib | cmp - $S/seen; xargs < $S/seen",
        "new.py old.py",
    );
}

#[test]
fn a_virtual_environment_goes_together_with_what_its_install_has_built() {
    let repo = Sandbox::new()
        .after("printf '.venv\n_version.py\n' >> .gitignore")
        .team_file("spares = 1\nsetup = 'test -d .venv || { mkdir .venv; touch .venv/pyvenv.cfg a/_version.py; }'");

    repo.sh("save; teamtree up w; teamtree cleanup; teamtree up w; test -e $T/w/a/_version.py");
}

/// Like uv, this installer builds `a/fast.so` only if `pyproject.toml` is not the file that it has seen.
const INSTALLER_WITH_A_CACHE: &str = r#"
setup = '''
seen=$S/seen-$(basename "$PWD")
test "$(ls -i pyproject.toml; date -r pyproject.toml +%s%N)" = "$(cat "$seen")" || cp a/f a/fast.so
{ ls -i pyproject.toml; date -r pyproject.toml +%s%N; } > "$seen"
'''
verify = 'cmp a/f a/fast.so'
spares = 1
"#;

#[test]
fn an_installer_that_keeps_its_record_elsewhere_builds_again_what_has_gone() {
    let repo = Sandbox::new()
        .after("echo '*.so' >> .gitignore; put pyproject.toml '[project]'")
        .team_file(INSTALLER_WITH_A_CACHE)
        .after("save; teamtree up w=a/; work w a/f one; teamtree try");

    repo.sh("work w a/f two; teamtree try; teamtree cleanup");

    repo.assert_prints("teamtree up w=a/ > /dev/null; cat $T/w/a/fast.so", "two");
    repo.sh("work w a/f three; teamtree cleanup");
}
