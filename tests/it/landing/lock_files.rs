//! What a merge does to the versions in a lock file, and to numbered migrations.

use crate::support::Sandbox;

/// `lock NAME=VERSION…` writes a `Cargo.lock`.
const LOCK: &str = r#"lock() {
    for it; do printf '[[package]]\nname = "%s"\nversion = "%s"\n\n' ${it%=*} ${it#*=}; done > Cargo.lock
}
"#;

fn team_with(command: &str, w: &str, x: &str) -> Sandbox {
    let file = format!("[regenerate]\n'Cargo.lock' = '{command}'");
    Sandbox::new().team_file(&file).after(&format!(
        "{LOCK} lock a=1.0 b=1.0; save; teamtree up w x
        (cd $T/w; lock {w}; save); (cd $T/x; lock {x}; save)"
    ))
}

const VERSIONS: &str = "grep version Cargo.lock | cut -d'\"' -f2 | xargs";

#[test]
fn the_upgrades_of_both_sides_land() {
    for (w, x, landed) in [
        ("a=1.1 b=1.0", "a=1.0 b=1.2", "1.1 1.2"),
        ("a=1.1 b=1.0", "a=1.2 b=1.0", "1.2 1.0"),
        ("a=1.2 b=1.0", "a=1.1 b=1.3", "1.2 1.3"),
    ] {
        for command in [
            "teamtree merge",
            "teamtree merge w; teamtree sync x; teamtree merge",
        ] {
            team_with("true", w, x)
                .after(command)
                .assert_prints(VERSIONS, landed);
        }
    }
}

#[test]
fn an_upgrade_outlasts_a_merge_by_hand_that_takes_one_side_whole() {
    for by_hand in [
        "git merge main -s ours",
        "git merge main --no-commit || true; git checkout main Cargo.lock; git commit -m merge",
        "git rebase main; git checkout ORIG_HEAD Cargo.lock; git commit --amend -m old --date=2020-01-01",
    ] {
        let repo = team_with("true", "a=1.1 b=1.0", "a=1.0 b=1.2");

        repo.sh(&format!(
            "teamtree merge w; (cd $T/x; {by_hand}; put b/f new; save); teamtree merge"
        ));

        repo.assert_prints(VERSIONS, "1.1 1.2");
    }
}

#[test]
fn a_teammate_may_take_back_an_upgrade_that_it_has_seen() {
    let repo = team_with("true", "a=1.1 b=1.0", "a=1.0 b=1.2");

    repo.sh(&format!("{LOCK} teamtree merge w; teamtree sync x; (cd $T/x; lock a=1.0 b=1.2; save); teamtree merge"));

    repo.assert_prints(VERSIONS, "1.0 1.2");
}

#[test]
fn a_version_that_the_command_takes_back_stops_the_merge_and_is_named() {
    let command = "git show main:Cargo.lock > Cargo.lock";
    let repo = team_with(command, "a=1.1 b=1.0", "a=1.0 b=1.2").after("teamtree merge w");

    let refusal = repo
        .fails("teamtree merge", 4)
        .says("b from 1.2 back to 1.0");

    repo.sh(&refusal.hint("choose its versions again"));
    repo.sh("teamtree cleanup");
    repo.assert_prints(VERSIONS, "1.1 1.0");
}

fn team_with_a_manifest() -> Sandbox {
    let file = "shared = 'Cargo.toml'\n[regenerate]\n'Cargo.lock' = 'sort Cargo.toml > Cargo.lock'";
    Sandbox::new()
        .team_file(file)
        .after("put Cargo.toml old; put Cargo.lock old; save")
}

/// x and the target each add a line. x then resolves the conflict with the target's lock file.
fn resolve_by_hand(how: &str) -> String {
    format!(
        "add() {{ echo $1 >> Cargo.toml; sort Cargo.toml > Cargo.lock; save; }}
        add lead; (cd $T/x; add x; git {how} main || true
        sed -i.old '/^[<=>]/d' Cargo.toml; rm *.old; git checkout main Cargo.lock; git add -A
        GIT_EDITOR=true git {how} --continue)"
    )
}

#[test]
fn a_lock_file_is_made_again_however_its_manifest_was_resolved() {
    for how in ["merge", "rebase"] {
        for strategy in ["merge", "squash", "rebase"] {
            let repo = team_with_a_manifest().after(&format!(
                "put teamtree.toml \"strategy = '{strategy}'\n$(cat teamtree.toml)\"; save
                teamtree up x; {}; teamtree cleanup",
                resolve_by_hand(how)
            ));

            repo.assert_prints("xargs < Cargo.lock", "lead old x");
        }
    }
}

#[test]
fn a_lock_file_that_is_out_of_date_is_not_pushed() {
    let repo = team_with_a_manifest().with_origin().after(&format!(
        "teamtree up x --into origin/main; {}; git push -q",
        resolve_by_hand("merge")
    ));

    let refusal = repo
        .fails("teamtree push", 4)
        .says("Cargo.lock is out of date");

    repo.sh(&refusal.hint("To make it again"));
    repo.sh("teamtree push");
    repo.assert_prints(
        "git show origin/teamtree/x:Cargo.lock | xargs",
        "lead old x",
    );
}

#[test]
fn the_lead_is_told_to_install_after_a_lock_file_has_changed() {
    let repo = Sandbox::with_w().after("work w a/uv.lock new");

    let merged = repo.run("teamtree merge").exits(0);

    assert_eq!(merged.hint("To install"), "(cd a && uv sync --frozen)");
}

fn team_with_migrations(w: &str, x: &str) -> Sandbox {
    Sandbox::new().team_file("shared = 'db/'").after(&format!(
        "put db/migrations/0001_start.sql ''; save; teamtree up w x
        for it in {w}; do work w db/migrations/$it w; done
        for it in {x}; do work x db/migrations/$it x; done"
    ))
}

#[test]
fn two_migrations_with_one_number_conflict_even_after_a_sync() {
    for (w, x, renamed) in [
        (
            "0002_w.sql",
            "0002_x.up.sql 0002_x.down.sql",
            "0003_x.up.sql",
        ),
        ("02_w.sql 03_w.sql", "02_x.sql 03_y.sql", "05_y.sql"),
        ("V2__w.sql", "V2__x.sql", "V3__x.sql"),
        ("02_w/up.sql", "02_x/up.sql", "03_x/up.sql"),
    ] {
        let repo = team_with_migrations(w, x);

        assert!(
            repo.sh("teamtree status --json")
                .contains("has the same number")
        );
        repo.sh("teamtree merge w; teamtree sync x");
        repo.sh(&repo.fails("teamtree merge", 4).hint("follow the other"));
        repo.sh(&format!(
            "teamtree cleanup; test -f db/migrations/{renamed}"
        ));
    }
}

#[test]
fn migrations_that_only_share_a_date_or_are_merged_by_a_later_one_land() {
    for (w, x) in [
        ("20260101_w.sql", "20260101_x.sql"),
        ("2026_01_01_w.php", "2026_01_01_x.php"),
        ("V2_1__w.sql", "V2_2__x.sql"),
        ("0002_w.py", "0002_x.py 0003_merge_w_x.py"),
    ] {
        team_with_migrations(w, x).sh("teamtree cleanup");
    }
}
