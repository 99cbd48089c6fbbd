//! What must not be lost in, or leak from, the worktree of `try` and `[regenerate]`.

use crate::support::Sandbox;

#[test]
fn ignored_files_that_were_edited_between_two_tries_are_rescued_in_the_end() {
    let repo = Sandbox::with_w().after("work w a/f 1; teamtree try -- true");
    repo.sh("cd $T/try-????????; put scratch/notes MINE; put .env EDITED");

    repo.sh("teamtree try -- true; teamtree cleanup");

    let rescued = repo.sh("grep -rhE '^(MINE|EDITED)' .git/teamtree/rescues | sort | xargs");
    assert_eq!(rescued, "EDITED MINE");
}

#[test]
fn a_regenerated_file_with_carried_content_does_not_land() {
    let repo = Sandbox::new().after("put .env KEY=secret-0123456789; put lock 0");
    let repo = repo.team_file("regenerate.lock = 'cat .env >> lock'");
    repo.sh("save; teamtree up w=a/ x=b/; work w lock 1; work x lock 2");

    repo.fails("teamtree cleanup", 3)
        .says("a carried file's content");

    assert_eq!(repo.sh("git show main:lock"), "0");
}
