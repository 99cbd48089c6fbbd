//! A command may be killed at any point. Its repeat must finish the job, and nothing may be lost.

use proptest::prelude::*;
use proptest::sample::select;

use crate::support::{Sandbox, seeded};

const TEAM: &str = "setup = 'mkdir -p node_modules'
    verify = 'test -f a/f'
    spares = 1
    [teammates.w]
    owns = 'a/'
    [teammates.x]
    owns = 'b/'";

/// Kills the command at each step of its journal in turn, and has a repeat finish the job.
fn at_every_step(prepare: &str, command: &str, check: impl Fn(&Sandbox)) {
    let repo = Sandbox::new()
        .team_file(TEAM)
        .after("save; put x.local 1")
        .after(prepare)
        .after("until [ -z \"$(ls .git/teamtree/trash 2>/dev/null)\" ]; do sleep 0.05; done")
        .after("cp -a $S $S.copy");
    for step in 1.. {
        let crashed = repo.run(&format!(
            "cd /; rm -rf $S/repo $T; cp -a $S.copy/repo* $S; cd $S/repo
            TEAMTREE_CRASH_AT={step} exec {command}"
        ));
        if crashed.code == 0 {
            assert!(step > 3, "{command} has hardly any steps");
            break;
        }
        crashed.exits(-1);
        println!("crashed at step {step}");
        repo.sh(command);
        repo.sh("teamtree doctor; teamtree gc");
        check(&repo);
    }
    repo.sh("rm -rf $S.copy");
}

#[test]
fn up_finishes_after_a_crash_at_any_step() {
    let leave_a_spare = "teamtree up w; teamtree cleanup";

    at_every_step(leave_a_spare, "teamtree up", |repo| {
        repo.assert_prints("ls $T | xargs", "w w.out x x.out");
        for name in ["w", "x"] {
            let look = "cat a/f .env; ls -d node_modules; git status --porcelain";
            let found = repo.sh(&format!("cd $T/{name}; {look}"));
            assert_eq!(found, "a\nSECRET=1\nnode_modules");
        }
        repo.sh("teamtree cleanup; teamtree gc");
        repo.assert_no_trace();
    });
}

#[test]
fn cleanup_finishes_after_a_crash_at_any_step() {
    let prepare = "teamtree up
        work w a/f 1
        work x b/f 2
        put $T/w/.env EDIT
        put $T/w/scratch/n 3";

    at_every_step(prepare, "teamtree cleanup w x", |repo| {
        repo.assert_prints("cat a/f b/f", "1\n2");
        repo.assert_prints("git status --porcelain", "?? x.local");
        repo.assert_prints("git rev-list --count main", "6");
        repo.assert_no_trace();

        repo.sh("teamtree undo");

        repo.assert_prints("cat a/f $T/x/b/f", "a\n2");
        repo.assert_prints("cat $T/w/.env $T/w/scratch/n", "EDIT\n3");
    });
}

#[test]
fn merge_finishes_after_a_crash_at_any_step() {
    let prepare = r#"land teamtree.toml "$(echo 'strategy = "squash"'; cat teamtree.toml)"
        teamtree up
        work w a/f 1"#;

    at_every_step(prepare, "teamtree merge", |repo| {
        repo.assert_prints("cat a/f; git status --porcelain", "1");
        repo.assert_prints("git rev-list --count main", "4");
        repo.assert_prints("ls $T | grep -v ^try- | xargs", "w w.out x x.out");
    });
}

#[test]
fn a_merge_that_regenerates_and_verifies_finishes_after_a_crash_at_any_step() {
    let prepare = r#"printf '\n[regenerate]\nlock = "cat a/f b/f > lock"\n' >> teamtree.toml
        land lock 0
        git commit -qam regenerate
        teamtree up
        work w lock 1
        teamtree try
        work w a/f 1
        work x b/f 2
        work x lock 2"#;

    at_every_step(prepare, "teamtree merge", |repo| {
        repo.assert_prints("cat lock", "1\n2");
    });
}

#[test]
fn undo_finishes_after_a_crash_at_any_step() {
    let prepare = "teamtree up
        work w a/new 1
        put $T/w/.env EDIT
        teamtree cleanup
        teamtree gc";

    at_every_step(prepare, "teamtree undo", |repo| {
        repo.assert_prints("ls a; git status --porcelain -uno", "f");
        repo.assert_prints("cat $T/w/.env $T/w/a/new", "EDIT\n1");
    });
}

#[test]
fn a_git_killed_halfway_through_the_leads_files_is_named_by_its_lock_and_then_finished() {
    // Once it is armed, the filter kills teamtree and git as git writes the last file.
    let repo = Sandbox::new().after(
        "land .gitattributes 'a/z filter=kill'
        git config filter.kill.clean cat
        git config filter.kill.smudge \
            'if rm $S/armed 2>/dev/null; then kill -9 $(cat $S/pid) $PPID; fi; cat'
        teamtree up w=a/
        put $T/w/a/f 1; put $T/w/a/new 2; work w a/z 3
        put b/f mine",
    );

    repo.fails(
        "touch $S/armed; echo $$ > $S/pid; exec teamtree cleanup",
        -1,
    );

    repo.assert_prints("cat a/f; git show main:a/f", "1\na");

    let refusal = repo.fails("teamtree cleanup", 1).says(".git/index.lock");
    repo.sh(&refusal.hint("remove the lock"));
    repo.sh("teamtree cleanup");

    repo.assert_prints("cat a/f a/new a/z", "1\n2\n3");
    repo.assert_prints("git status --porcelain", " M b/f");
}

#[test]
fn a_fast_forward_that_fails_halfway_leaves_the_lead_as_it_was() {
    let repo = Sandbox::new().after(
        "land .gitattributes 'a/z filter=x'
        teamtree up w=a/
        put $T/w/a/f 1; put $T/w/a/d/new 2; work w a/z 3
        git config filter.x.smudge false
        git config filter.x.clean cat
        git config filter.x.required true",
    );

    repo.fails("teamtree merge", 1);

    repo.assert_prints("ls a; cat a/f; git status --porcelain", "f\na");
}

#[test]
fn ctrl_c_during_setup_leaves_no_teammate() {
    let repo = Sandbox::new();
    let mut up = repo.start("exec teamtree up w x --setup 'touch $S/started; sleep 600'");
    repo.await_file("started");

    repo.sh(&format!("kill -INT {}", up.0.id()));

    assert_eq!(up.0.wait().unwrap().code(), Some(1));
    repo.assert_no_trace();
}

#[test]
fn a_setup_that_outlives_a_killed_teamtree_does_not_hold_up_the_repeat() {
    let repo = Sandbox::new().team_file(
        "setup = 'if mkdir $S/once; then echo $$ > $S/p; mv $S/p $S/orphan; exec sleep 600; fi'",
    );
    let up = repo.start("exec teamtree up w");
    repo.await_file("orphan");
    drop(up);
    assert_eq!(repo.status_of("w")["state"], "unready");

    let repeat = repo.json("up w");
    repo.sh("kill $(cat $S/orphan)");

    assert_eq!(repeat["teammates"][0]["change"], "resumed");
}

#[test]
fn a_write_that_finds_no_room_leaves_no_teammate() {
    let repo = Sandbox::new().after("head -c 3000000 /dev/zero > a/big; save");

    let failure = repo.fails("trap '' XFSZ; ulimit -f 1000; teamtree up w x", 1);

    failure.says("No teammate was made");
    repo.assert_no_trace();
}

/// One step of a random session.
#[derive(Clone, Debug)]
enum Move {
    /// A teammate, a folder to write in, and what to do with the file.
    Write(&'static str, &'static str, &'static str),
    /// A command, and perhaps the step at which it is killed.
    Command(&'static str, Option<u8>),
}

/// What a teammate does with the file `$f` that it has just written.
const AFTER_WRITING: &[&str] = &[
    "true",
    "git add -f $f; rm $f",
    "git add -f $f; git commit -qn -m m",
    "git add -f $f; git commit -qn -m m",
    "cat $f >> .env; rm $f",
    "mkdir $f.d; mv $f $f.d; mv $f.d node_modules/moved-$RANDOM$RANDOM",
    "git init -q node_modules/$f.git; mv $f node_modules/$f.git",
    "case $f in scratch*) mv scratch scratch-$RANDOM$RANDOM;; esac",
];

const COMMANDS: &[&str] = &[
    "up",
    "up",
    "merge",
    "cleanup",
    "cleanup --commit",
    "cleanup --discard w",
    "cleanup --discard",
    "cleanup --keep-branch x",
    "sync",
    "undo",
    "restore w",
    "restore x",
    "doctor --fix",
];

fn any_session() -> impl Strategy<Value = Vec<Move>> {
    let name = select(&["w", "x"][..]);
    let folder = select(&["a", "b", "scratch", "node_modules/dep"][..]);
    let write = (name, folder, select(AFTER_WRITING));
    let command = (select(COMMANDS), prop::option::weighted(0.4, 1..16_u8));
    let any_move = prop_oneof![
        write.prop_map(|(name, folder, then)| Move::Write(name, folder, then)),
        command.prop_map(|(command, crash)| Move::Command(command, crash)),
    ];
    prop::collection::vec(any_move, 10..20)
}

/// Prints each token that is in a worktree, on a branch or in a rescue. A removal that a crash has
/// interrupted holds its files in the trash until the next command rescues them.
const FIND_TOKENS: &str = r"interrupted=
    if teamtree status --json | grep unready > /dev/null; then interrupted=.git/teamtree/trash; fi
    git gc -q --prune=now
    grep -rhs '^token' $T .git/teamtree/{rescues,set-aside} $interrupted || true
    git rev-list --objects --all --indexed-objects | cut -d' ' -f1 |
        git cat-file --batch | grep -a '^token' || true";

fn first_lost<'a>(repo: &Sandbox, tokens: &'a [String]) -> Option<&'a String> {
    let found = repo.sh(FIND_TOKENS);
    tokens.iter().find(|token| !found.contains(*token))
}

fn is_ready(repo: &Sandbox, name: &str) -> bool {
    let status = repo.json("status");
    let mut teammates = status["teammates"].as_array().unwrap().iter();
    teammates.any(|teammate| teammate["name"] == name && teammate["state"] != "unready")
}

/// Each write leaves a token of its own, and every token must still be there after each command.
fn assert_nothing_is_lost(moves: &[Move]) {
    let repo = Sandbox::with_team(TEAM);
    let mut tokens = Vec::new();

    for (number, step) in moves.iter().enumerate() {
        match step {
            Move::Write(name, folder, then) if is_ready(&repo, name) => {
                let token = format!("token-{number}-");
                repo.sh(&format!(
                    "cd $T/{name}; mkdir -p node_modules; f={folder}/{number}; put $f {token}; {then}"
                ));
                tokens.push(token);
            }
            Move::Write(..) => {}
            Move::Command(command, crash) => {
                let at = crash.unwrap_or(0);
                let ran = repo.run(&format!("TEAMTREE_CRASH_AT={at} exec teamtree {command}"));

                let is_planned_crash = crash.is_some() && ran.signal == Some(9);
                assert!((0..=5).contains(&ran.code) || is_planned_crash, "{ran:?}");
                assert_eq!(first_lost(&repo, &tokens), None, "after move {number}");
            }
        }
    }
    repo.sh("teamtree cleanup --discard");
    repo.sh(r#"until [ -z "$(ls .git/teamtree/trash)" ]; do sleep 0.02; done"#);

    repo.sh("test ! -e $T/w -a ! -e $T/x");
    assert_eq!(first_lost(&repo, &tokens), None);
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn no_sequence_of_commands_edits_and_crashes_loses_a_byte(moves in any_session()) {
        assert_nothing_is_lost(&moves);
    }
}
