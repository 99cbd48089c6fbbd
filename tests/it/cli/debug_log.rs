//! What `TEAMTREE_LOG=debug` shows, and what it keeps to itself.

use crate::support::Sandbox;

#[test]
fn it_shows_each_git_call_and_the_links_behind_a_stop() {
    let repo = Sandbox::with_w().after("work w a/n 1; land c 1; git cherry-pick teamtree/w");
    let link = repo.sh("echo $(git rev-parse main) holds $(git rev-parse teamtree/w)");
    repo.sh("git -C $T/w revert HEAD");

    let logged = repo.fails("TEAMTREE_LOG=debug teamtree merge", 4);

    logged
        .says(" ms: git version")
        .says(&format!("link: {link}"))
        .says("is a copy");
    assert!(!repo.fails("teamtree merge", 4).stderr.contains("DEBUG"));
}

#[test]
fn it_shows_no_carried_value_and_no_message() {
    let repo = Sandbox::new().after("put .env API_KEY=sk-0123456789abc; teamtree up w=a/");
    repo.sh("put $T/w/a/f 1; put $T/w/a/copy 'key = sk-0123456789abc'");

    let logged = repo.fails("TEAMTREE_LOG=debug teamtree merge --commit -m hunter2", 3);

    let logged = logged.says("git grep").says(" commit --quiet").stderr;
    assert!(
        !logged.contains("sk-0123") && !logged.contains("hunter2"),
        "{logged}"
    );
}
