//! Which values of carried settings may be committed.

use crate::support::Sandbox;

const SETTINGS: &str = r#"
    printf '%s\n' PORT=3000 DB_USER=postgres DB_PASS=hunter2 SITE_ID=4f9a81c2d07be365 > .env
    put settings.local.json '{"stripe": {"id": "Zq7Xk2LmP9vRt4YwB8nC"}}'
    teamtree up w=a/"#;

#[test]
fn a_refusal_names_each_variable_and_its_place_and_no_value() {
    let repo = Sandbox::new().after(SETTINGS);
    repo.sh("cat .env settings.local.json > $T/w/a/example");

    for command in [
        "teamtree merge --commit",
        "cd $T/w; save",
        "sneak w a/g g; teamtree merge",
    ] {
        let refusal = repo.run(command).says("DB_PASS in a/example:3");
        let refusal = refusal
            .says("SITE_ID in a/example:4")
            .says("id in a/example:5");

        let everything = refusal.stderr + &repo.sh("teamtree log; teamtree status --json");
        for value in ["hunter2", "4f9a81c2", "Zq7Xk2"] {
            assert!(!everything.contains(value), "{everything}");
        }
    }
}

#[test]
fn settings_without_a_secret_may_be_copied_whole() {
    let repo =
        Sandbox::new().after("printf 'PORT=3000\nDB_PASS=postgres\n' > .env; teamtree up w=a/");

    repo.sh("cp .env $T/w/a/example; teamtree cleanup --commit; cmp .env a/example");
}

#[test]
fn public_frees_one_variable_and_no_other() {
    let repo = Sandbox::new()
        .after(SETTINGS)
        .after("sneak w a/site 4f9a81c2d07be365");
    let refusal = repo
        .fails("teamtree merge", 3)
        .says(r#"public = ["SITE_ID"]"#);

    let repo = repo.team_file("[carry]\npublic = ['SITE_ID']");
    repo.sh(&refusal.hint("no secret"));

    repo.sh("teamtree merge; sneak w a/pass hunter2");
    repo.fails("teamtree merge", 3).says("DB_PASS");
}

#[test]
fn a_short_password_counts_only_as_a_word_of_its_own() {
    Sandbox::new()
        .after(SETTINGS)
        .sh("work w a/f bounty_hunter22; teamtree merge");
}

#[test]
fn a_file_that_only_chooses_tools_is_no_key() {
    let repo =
        Sandbox::new().after("put .gitignore .envrc; put .envrc 'use flake'; save; teamtree up w");

    repo.sh("work w envrc.example 'use flake'; teamtree merge");

    repo.assert_prints("cat envrc.example", "use flake");
}

#[test]
fn a_value_stays_secret_after_it_has_been_replaced_wherever_it_stands() {
    for then in [
        "true",
        "teamtree sync",
        "put $T/w/.env TOKEN=7c1d9e4b2a6f8053be91",
    ] {
        let repo = Sandbox::new().after("put .env TOKEN=4f9a81c2d07be365aa17; teamtree up w=a/");

        repo.sh(&format!("put .env TOKEN=0b3e5d7f9a1c2468ace0; {then}"));

        repo.fails("sneak w a/k sk4f9a81c2d07be365aa17; teamtree cleanup", 3)
            .says("TOKEN");
    }
}

#[test]
fn a_value_that_only_the_worktrees_copy_has_is_secret() {
    let repo = Sandbox::with_w().after("put $T/w/.env TOKEN=7c1d9e4b2a6f8053be91");

    repo.fails("sneak w a/k 7c1d9e4b2a6f8053be91; teamtree cleanup", 3)
        .says("TOKEN");
}

#[test]
fn a_file_that_has_only_the_name_of_a_carried_one_lands() {
    let repo = Sandbox::new().after("put settings.local.json '{\"tabs\": 2}'; teamtree up w=a/");

    repo.sh("rm $T/w/settings.local.json; sneak w a/settings.local.json '{\"theme\": 1}'; teamtree cleanup");

    repo.sh("git cat-file -e main:a/settings.local.json");
}
