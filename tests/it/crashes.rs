use proptest::prelude::*;

use crate::support::{Sandbox, seeded};

const TEAM: &str = "setup = 'mkdir -p node_modules'\nverify = 'test -f a/f'\nspares = 1\n[teammates.w]\nowns = 'a/'\n[teammates.x]\nowns = 'b/'";

/// Kills the command at each step of its journal in turn, and has a repeat finish the job.
fn at_every_step(prepare: &str, command: &str, check: impl Fn(&Sandbox)) {
    let template = Sandbox::new()
        .team_file(TEAM)
        .after("save; put x.local 1")
        .after(prepare)
        .after("cp -a $S $S.copy");
    let reset = "cd /; rm -rf $S/repo $T; cp -a $S.copy/repo* $S";
    for step in 1.. {
        let crashed = template.run(&format!(
            "{reset}; cd $S/repo; TEAMTREE_CRASH_AT={step} exec {command}"
        ));
        if crashed.code == 0 {
            assert!(step > 3, "{command} has hardly any steps");
            break;
        }
        crashed.exits(-1);
        println!("crashed at step {step}");
        template.sh(command);
        template.sh("teamtree doctor; teamtree gc");
        check(&template);
    }
    template.sh("rm -rf $S.copy");
}

#[test]
fn up_finishes_after_a_crash_at_any_step() {
    at_every_step("teamtree up w; teamtree cleanup", "teamtree up", |repo| {
        assert_eq!(repo.sh("cd $T; ls | xargs; for w in w x; do cat $w/a/f $w/.env; ls -d $w/node_modules; git -C $w status --porcelain; done | xargs"),
            "w w.out x x.out\na SECRET=1 w/node_modules a SECRET=1 x/node_modules");
        repo.sh("teamtree cleanup; teamtree gc");
        repo.assert_no_trace();
    });
}

#[test]
fn cleanup_finishes_after_a_crash_at_any_step() {
    at_every_step(
        "teamtree up; work w a/f 1; work x b/f 2; put $T/w/.env EDIT; put $T/w/scratch/n 3",
        "teamtree cleanup w x",
        |repo| {
            assert_eq!(
                repo.sh("cat a/f b/f; git status --porcelain; git rev-list --count main"),
                "1\n2\n?? x.local\n6"
            );
            repo.assert_no_trace();
            assert_eq!(
                repo.sh("teamtree undo >&2; cat a/f $T/w/.env $T/w/scratch/n $T/x/b/f"),
                "a\nEDIT\n3\n2"
            );
        },
    );
}

#[test]
fn merge_finishes_after_a_crash_at_any_step() {
    at_every_step(
        "sed -i.bak \"1s/^/strategy = 'squash'\\n/\" teamtree.toml; rm *.bak; git commit -qam squash; teamtree up; work w a/f 1",
        "teamtree merge",
        |repo| {
            assert_eq!(
                repo.sh(
                    "cat a/f; git status --porcelain; git rev-list --count main; ls $T | grep -v ^try- | xargs"
                ),
                "1\n4\nw w.out x x.out"
            );
        },
    );
}

#[test]
fn undo_finishes_after_a_crash_at_any_step() {
    at_every_step(
        "teamtree up; work w a/new 1; put $T/w/.env EDIT; teamtree cleanup; teamtree gc",
        "teamtree undo",
        |repo| {
            assert_eq!(
                repo.sh("ls a; git status --porcelain -uno; cat $T/w/.env $T/w/a/new"),
                "f\nEDIT\n1"
            );
        },
    );
}

#[test]
fn a_git_killed_halfway_through_the_leads_files_is_named_by_its_lock_and_then_finished() {
    let repo = Sandbox::new().after(
        r#"land .gitattributes 'a/z filter=kill'; git config filter.kill.clean cat
        git config filter.kill.smudge 'if rm $S/armed 2>/dev/null; then kill -9 $(cat $S/pid) $PPID; fi; cat'
        teamtree up w=a/; put $T/w/a/f 1; put $T/w/a/new 2; work w a/z 3; put b/f mine"#,
    );
    let crashed = repo.run("touch $S/armed; echo $$ > $S/pid; exec teamtree cleanup");
    assert_eq!(
        (crashed.code, repo.sh("cat a/f; git show main:a/f").as_str()),
        (-1, "1\na")
    );
    repo.sh(&repo
        .fails("teamtree cleanup", 1)
        .says(".git/index.lock")
        .hint("remove the lock"));
    assert_eq!(
        repo.sh("teamtree cleanup >&2; cat a/f a/new a/z; git status --porcelain"),
        "1\n2\n3\n M b/f"
    );
}

#[test]
fn a_fast_forward_that_fails_halfway_leaves_the_lead_as_it_was() {
    let repo = Sandbox::new().after(
        "land .gitattributes 'a/z filter=x'; teamtree up w=a/; put $T/w/a/f 1; put $T/w/a/d/new 2; work w a/z 3",
    );
    repo.fails("git config filter.x.smudge false; git config filter.x.clean cat; git config filter.x.required true; teamtree merge", 1);
    assert_eq!(repo.sh("ls a; cat a/f; git status --porcelain"), "f\na");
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
    repo.fails("trap '' XFSZ; ulimit -f 1000; teamtree up w x", 1)
        .says("No teammate was made");
    repo.assert_no_trace();
}

#[derive(Clone, Debug)]
enum Move {
    /// A teammate, a folder to write in, and what to do with the file.
    Write(&'static str, &'static str, &'static str),
    Command(&'static str, Option<u8>),
}

fn any_move() -> impl Strategy<Value = Move> {
    let write = (
        prop::sample::select(&["w", "x"][..]),
        prop::sample::select(&["a", "b", "scratch"][..]),
        prop::sample::select(
            &[
                "true",
                "git add -f $f; rm $f",
                "git add -f $f; git commit -qn -m m",
                "git add -f $f; git commit -qn -m m",
                "cat $f >> .env; rm $f",
            ][..],
        ),
    );
    let commands = [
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
        "gc",
    ];
    prop_oneof![
        write.prop_map(|(name, folder, then)| Move::Write(name, folder, then)),
        (
            prop::sample::select(commands.to_vec()),
            prop::option::weighted(0.4, 1..16_u8)
        )
            .prop_map(|(command, crash)| Move::Command(command, crash)),
    ]
}

/// All that is in a worktree, on a branch or in a rescue. A removal that a crash has interrupted
/// holds its files in the trash until the next command rescues them.
const EVERYTHING: &str = r"teamtree status --json | grep -q unready && interrupted=.git/teamtree/trash || interrupted=
    git gc -q --prune=now; grep -rhs '^token' $T .git/teamtree/rescues $interrupted || true
    { git rev-list --objects --all --indexed-objects | cut -d' ' -f1; } | git cat-file --batch | grep -a '^token' || true";

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn no_sequence_of_commands_edits_and_crashes_loses_a_byte(moves in prop::collection::vec(any_move(), 10..20)) {
        let (repo, mut tokens) = (Sandbox::with_team(TEAM), Vec::new());
        for (number, step) in moves.iter().enumerate() {
            match step {
                Move::Write(name, folder, then) => {
                    let is_ready = repo.json("status")["teammates"].as_array().unwrap().iter().any(|mate| mate["name"] == *name && mate["state"] != "unready");
                    if is_ready {
                        repo.sh(&format!("cd $T/{name}; f={folder}/{number}; put $f token-{number}-; {then}"));
                        tokens.push(format!("token-{number}-"));
                    }
                }
                Move::Command(command, crash) => {
                    let ran = repo.run(&format!("TEAMTREE_CRASH_AT={} exec teamtree {command}", crash.unwrap_or(0)));
                    let was_killed_on_purpose = crash.is_some() && ran.signal == Some(9);
prop_assert!((0..=5).contains(&ran.code) || was_killed_on_purpose, "{:?}", ran);
                    let everything = repo.sh(EVERYTHING);
                    prop_assert_eq!(tokens.iter().find(|token| !everything.contains(*token)), None, "after move {}", number);
                }
            }
        }
        repo.sh("teamtree cleanup --discard; teamtree gc; test ! -e $T/w -a ! -e $T/x");
        let everything = repo.sh(EVERYTHING);
        prop_assert_eq!(tokens.iter().find(|token| !everything.contains(*token)), None);
    }
}

#[test]
fn a_merge_that_regenerates_and_verifies_finishes_after_a_crash_at_any_step() {
    at_every_step(
        r#"printf '\n[regenerate]\nlock = "cat a/f b/f > lock"\n' >> teamtree.toml; land lock 0
        git commit -qam regenerate; teamtree up; work w lock 1; teamtree try
        work w a/f 1; work x b/f 2; work x lock 2"#,
        "teamtree merge",
        |repo| assert_eq!(repo.sh("cat lock"), "1\n2"),
    );
}
