//! One team across several repositories.

mod agents;
mod landing;
mod same_scenarios;
mod starting;

use crate::support::Sandbox;

const ROLES: &str = "
    teammates.api.owns = ['backend/', 'kit/src/']
    teammates.web.owns = 'frontend/'";

/// This script makes three repositories in the current folder. The branch of `kit` is `master`.
const REPOSITORIES: &str = r#"for it in backend frontend kit; do (
        git init -q -b $([ $it = kit ] && echo master || echo main) $it; cd $it
        put src/f $it; put notes $it; put .gitignore .env; save start
    ) done"#;

/// `api` has committed in `backend` and `kit`, and `web` in `frontend`.
const WORK: &str = "work api/backend src/f 1; work web/frontend src/f 2; work api/kit src/f 3";
const LEADS: &str = "cat backend/src/f frontend/src/f kit/src/f | xargs";
const UNTOUCHED: &str = "backend frontend kit";

/// Makes a plain folder of three repositories, with a team file that has these further lines.
fn folder(lines: &str) -> Sandbox {
    let file = format!("repos = ['backend', 'frontend', 'kit']\n{lines}\n{ROLES}");
    Sandbox::empty().after(REPOSITORIES).team_file(&file)
}

fn team(lines: &str) -> Sandbox {
    folder(lines).after("teamtree up")
}

#[track_caller]
fn assert_all_gone(repo: &Sandbox) {
    let traces = r#"for it in $(find $S/repo -name .git -prune); do
            git -C $it for-each-ref refs/heads/teamtree; git -C $it worktree list | tail -n +2
        done; find $S/*.teamtree $S/repo/*.teamtree 2>/dev/null || true"#;
    repo.assert_prints(traces, "");
}
