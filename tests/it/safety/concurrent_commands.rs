//! Commands that run at the same time, or from within one another.

use crate::support::Sandbox;

/// Runs the command for `$i` from 1 to `count`, all at once, and returns the sorted exit statuses.
fn race(repo: &Sandbox, count: usize, command: &str) -> Vec<i32> {
    let ran = repo.run(&format!(
        "for i in $(seq {count}); do
            (set +e; ({command}) >&2; echo $?) &
        done
        wait"
    ));
    println!("{}", ran.stderr);
    let lines = ran.stdout.lines();
    let mut statuses: Vec<i32> = lines.map(|status| status.parse().unwrap()).collect();
    statuses.sort();
    statuses
}

/// Returns the statuses of a race in which all but one are refused over ownership.
fn one_wins(count: usize) -> Vec<i32> {
    [vec![0], vec![3; count - 1]].concat()
}

#[test]
fn thirty_two_ups_all_succeed_and_one_of_their_claims_wins() {
    let repo = Sandbox::new().after(
        "git clone -q --bare . $S/o; git remote add origin $S/o; git fetch -q
        put x.local 1",
    );

    let ups = race(&repo, 32, "teamtree up w$i=d$i/ --base origin/main");

    assert_eq!(ups, [0; 32]);
    repo.sh("teamtree doctor");
    let ports = repo.sh("teamtree run --all -- printenv TEAMTREE_PORT | cut -d' ' -f2 | sort -u");
    assert_eq!(ports.lines().count(), 32);

    let claims = race(&repo, 32, "teamtree claim w$i a/f");
    let cleanups = race(&repo, 32, "teamtree cleanup w$i");

    assert_eq!(claims, one_wins(32));
    assert_eq!(cleanups, [0; 32]);
    repo.assert_no_trace();
}

#[test]
fn of_several_racing_for_one_pattern_exactly_one_wins() {
    let repo = Sandbox::new();

    let statuses = race(&repo, 6, "teamtree up w$i=a/");

    assert_eq!(statuses, one_wins(6));
    assert_eq!(repo.sh("git branch --list 'teamtree/*'").lines().count(), 1);
}

#[test]
fn several_ups_of_one_name_make_it_once() {
    let repo = Sandbox::new().team_file("setup = 'echo ran >> $S/setups'");

    let statuses = race(&repo, 6, "teamtree up w=a/ && test -f $S/setups");

    assert_eq!(statuses, [0; 6]);
    repo.assert_prints("cat $S/setups", "ran");
}

#[test]
fn of_racing_first_writes_exactly_one_claims_the_file() {
    let repo = Sandbox::new().after("teamtree up $(seq -f w%g 8)");
    repo.sh("for i in $(seq 8); do put $T/w$i/a/f $i; done");

    let statuses = race(&repo, 8, "git -C $T/w$i commit -qam mine");

    assert_eq!(statuses, [0, 1, 1, 1, 1, 1, 1, 1]);
}

#[test]
fn racing_merges_all_land() {
    let repo = Sandbox::new();
    repo.sh("for i in 1 2 3 4; do teamtree up w$i=d$i/; work w$i d$i/f $i; done");

    let statuses = race(&repo, 4, "teamtree cleanup w$i");

    assert_eq!(statuses, [0; 4]);
    repo.assert_prints("cat d*/f | xargs; git status --porcelain", "1 2 3 4");
}

#[test]
fn a_target_that_moves_during_verify_is_merged_and_verified_again() {
    let repo = Sandbox::with_team(
        "verify = '''
            cat b/f >> $S/seen
            if mkdir $S/once; then cd $TEAMTREE_LEAD; echo moved > b/f; git commit -qam moved; fi'''
        teammates.w.owns = 'a/'",
    );
    repo.sh("work w a/f 1");

    repo.sh("teamtree cleanup");

    repo.assert_prints("cat $S/seen", "b\nmoved");
    repo.assert_prints("cat a/f b/f", "1\nmoved");
}

#[test]
fn setup_verify_and_hooks_may_call_teamtree() {
    let calls = "teamtree status
        teamtree up w
        teamtree sync --dry-run || true
        echo {} | teamtree hook claude
        echo done >> $S/calls";
    let repo = Sandbox::new().team_file(&format!(
        "setup = '''{calls}'''
        verify = '''{calls}'''
        teammates.w.owns = 'a/'"
    ));
    repo.sh("hook post-merge 'teamtree claim w c && echo done >> $S/calls'");

    repo.sh("teamtree up; work w a/f 1; teamtree cleanup");

    assert_eq!(repo.sh("cat $S/calls").lines().count(), 4);
}

#[test]
fn a_long_setup_blocks_nobody_and_its_teammate_is_left_alone() {
    let repo = Sandbox::with_w();
    let setup = "touch $S/started; until test -e $S/go; do sleep 0.05; done";

    let mut up = repo.start(&format!("exec teamtree up slow=b/ --setup '{setup}'"));
    repo.await_file("started");

    assert_eq!(repo.status_of("slow")["state"], "unready");
    repo.fails("teamtree cleanup --discard slow", 5);
    repo.sh("work w a/f 1; teamtree claim w c; teamtree cleanup w");

    repo.sh("touch $S/go");

    assert!(up.0.wait().unwrap().success());
}
