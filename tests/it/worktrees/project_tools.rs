//! What teamtree does for the tools that a project uses.

use crate::support::Sandbox;

/// Returns the file that `init` writes, with every installer on the `PATH`.
fn team_file_for(project: &str) -> String {
    Sandbox::new().sh(&format!(
        "for it in npm pnpm yarn bun uv poetry; do put $S/bin/$it ''; chmod +x $S/bin/$it; done
        {project}; save; teamtree init --dry-run"
    ))
}

#[test]
fn init_picks_the_installer_that_the_project_uses() {
    for (project, setup) in [
        (
            r#"put package.json '{"packageManager": "yarn@4"}'; touch yarn.lock package-lock.json"#,
            "yarn install",
        ),
        (
            "touch package.json package-lock.json pnpm-lock.yaml; put node_modules/.modules.yaml ''",
            "pnpm install --frozen",
        ),
        (
            "touch package.json; put node_modules/.yarn-integrity ''",
            "yarn install",
        ),
        ("touch package.json", "npm install"),
        ("put pyproject.toml '[tool.poetry]'", "poetry install"),
    ] {
        let file = team_file_for(project);

        assert!(
            file.contains(&format!("\nsetup = \"{setup}")),
            "{project}\n{file}"
        );
    }
}

#[test]
fn init_cuts_no_list_short() {
    let file = team_file_for(
        "for it in $(seq 15); do put m$it/package.json {}; touch m$it/bun.lock; done",
    );

    assert_eq!(file.matches("bun install --frozen").count(), 15);
    assert_eq!(file.matches("bun install --lockfile-only").count(), 15);
}

#[test]
fn state_outside_the_worktree_is_kept_apart_and_removed() {
    let repo = Sandbox::new().after(
        r#"put $S/bin/docker '#!/bin/sh
        echo "$*" >> $HOME/docker.log'; chmod +x $S/bin/docker
        touch turbo.json pom.xml compose.yaml; save; teamtree init; teamtree up w"#,
    );
    let project = repo.sh("teamtree run w -- printenv COMPOSE_PROJECT_NAME");

    repo.sh(
        "test $(teamtree run w -- printenv TURBO_CACHE_DIR) = $T/w/.turbo/cache
        teamtree run w -- printenv MAVEN_ARGS | grep -F 'local=${env.TEAMTREE_OUT}/.m2 '
        put $T/w.out/.m2/it.jar ''; teamtree cleanup; test ! -e $T/w.out",
    );

    repo.sh(&format!(
        "grep -e '--project-name {} down' ~/docker.log",
        project.trim()
    ));
}

#[test]
fn without_a_team_file_up_says_how_to_get_the_dependencies() {
    let repo = Sandbox::new().after(
        "put $S/bin/npm 'mkdir node_modules'; chmod +x $S/bin/npm
        put package.json {}; save; put node_modules/it ''",
    );

    repo.sh(&repo.run("teamtree up w").hint("has no node_modules"));

    repo.sh("test -d $T/w/node_modules");
}

#[test]
fn a_session_s_state_stays_prose_is_not_rewritten_and_a_pipe_is_linked() {
    let repo = Sandbox::new().after(
        r#"echo .claude >> .gitignore; save; rm .env; mkfifo .env
        put .claude/scheduled_tasks.json {}; put .claude/settings.json {}
        put CLAUDE.local.md "Never edit $PWD"; teamtree up w"#,
    );

    repo.assert_prints("ls $T/w/.claude", "settings.json");
    repo.sh("cmp CLAUDE.local.md $T/w/CLAUDE.local.md; test -L $T/w/.env; test -p $T/w/.env");
}

#[test]
fn the_user_can_set_include_path_while_a_team_is_up() {
    let repo = Sandbox::with_w().after("git config include.path one; git config include.path two");

    repo.assert_prints("git config 'gc.?*.reflogExpire'", "never");
    repo.assert_prints(
        "teamtree cleanup > /dev/null; git config --get-all include.path",
        "two",
    );
}

#[test]
fn install_and_uninstall_keep_the_comments_in_a_host_s_settings() {
    let repo = Sandbox::new().after(
        r#"put .gemini/settings.json '{
    // first
    "theme": "dark", /* second */
}'; teamtree install gemini; echo '// third' >> .gemini/settings.json"#,
    );
    let comments = "grep -cE 'first|second|third' .gemini/settings.json";

    repo.assert_prints(comments, "3");
    repo.sh("grep teamtree .gemini/settings.json; teamtree uninstall gemini");

    repo.assert_prints(comments, "3");
    repo.fails("grep teamtree .gemini/settings.json", 1);
}
