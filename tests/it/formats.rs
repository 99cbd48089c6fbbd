//! What a release stored must open in every later one. The samples are never edited.

use serde_json::json;

use crate::support::Sandbox;

/// With these dates, the commits get the ids that the samples name.
const HISTORY: &str =
    "export GIT_AUTHOR_DATE='2026-01-01T00:00Z' GIT_COMMITTER_DATE='2026-01-01T00:00Z'
    git init -q; put a/f a; put b/f b; put .gitignore .env; put .env SECRET=1; save start";

/// `w` is up and has a claim. `gone` was discarded with an edited `.env` and a new file.
#[test]
fn format_1_opens_whole() {
    let repo = Sandbox::empty().after(HISTORY).after(
        r#"cp -R $PROJECT/tests/formats/1 .git/teamtree; mv .git/teamtree/rescues/*/files/dot-env $(echo .git/teamtree/rescues/*/files)/.env
        sed -i.bak "s|/SANDBOX|$S|g" .git/teamtree/state.json .git/teamtree/rescues/*/rescue.json
        git worktree add -q -b teamtree/w $T/w; mv .git/teamtree/notes-of-w .git/worktrees/w/teamtree; cp .env $T/w; chmod 600 $T/w/.env"#,
    );
    let w = repo.status_of("w");
    assert_eq!(
        (&w["state"], &w["owns"], &w["claims"]),
        (&json!("clean"), &json!(["a/"]), &json!(["docs/"]))
    );
    assert_eq!(
        repo.sh("teamtree owner log; teamtree run w -- printenv APP"),
        "log  shared  by log\nw"
    );
    assert_eq!(repo.json("log")["events"].as_array().unwrap().len(), 3);
    assert_eq!(
        repo.sh("teamtree undo >&2; cat $T/gone/.env $T/gone/b/new; teamtree owner b/f"),
        "EDITED\ndraft\nb/f  gone  by b/"
    );
    assert_eq!(repo.json("cleanup w")["teammates"][0]["rescued"], json!([]));
}
