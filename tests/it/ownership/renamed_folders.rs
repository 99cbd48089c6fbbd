//! A teammate's files stay its own when the lead renames them.

use crate::support::Sandbox;

fn renamed() -> Sandbox {
    Sandbox::new()
        .after(r#"land a/long "$(seq 20)"; teamtree up w=a/ x=b/"#)
        .after(r#"work w a/long "$(seq 21)"; git mv a server; save"#)
}

#[test]
fn an_edit_follows_the_rename_and_lands() {
    let repo = renamed();

    repo.sh("teamtree cleanup");

    repo.assert_prints("tail -n 1 server/long", "21");
}

#[test]
fn after_a_sync_the_owner_works_on_in_the_new_folder_and_nobody_else_may() {
    let repo = renamed().after("teamtree sync");

    repo.sh("work w server/f 1; work w server/new 2; teamtree merge w");

    repo.assert_prints("cat server/f server/new | xargs", "1 2");
    assert_eq!(repo.json("owner server/long")["paths"][0]["owner"], "w");
    repo.fails("work x server/long mine", 1).says("w owns it");
    repo.fails("work w elsewhere 1", 1).says("may not write");
}
