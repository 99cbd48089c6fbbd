//! What recent releases of git have added.

use crate::support::Sandbox;

#[test]
#[ignore = "needs git 2.56"]
fn a_hook_in_the_config_runs_as_often_as_one_in_a_file() {
    let repo = Sandbox::new().after(
        "hook post-index-change 'echo >> ~/file'; touch ~/file ~/config
        git config hook.log.event post-index-change; git config hook.log.command 'echo >> ~/config #'",
    );

    repo.sh("teamtree up w=a/; put $T/w/a/f new; teamtree cleanup --commit; test -s ~/file; cmp ~/file ~/config");
}

#[test]
#[ignore = "needs git 2.56"]
fn a_repository_with_the_extension_for_submodule_paths_opens() {
    let repo = Sandbox::new().after(
        "git config core.repositoryFormatVersion 1; git config extensions.submodulePathConfig true",
    );

    repo.assert_prints("teamtree up w=a/ > /dev/null; cat $T/w/a/f", "a");
}
