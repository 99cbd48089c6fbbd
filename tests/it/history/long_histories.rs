//! teamtree walks history itself, and keeps a long one in a file. The answers must be git's.

use std::collections::BTreeSet;
use std::sync::Once;

use git2::ConfigLevel;
use proptest::prelude::*;
use teamtree::git::{Oid, Repo};

use crate::support::{Sandbox, seeded};

const COMMITS: usize = 24;
const CACHE: &str = ".git/teamtree/history.cache";

/// For each commit, up to three picks among the earlier ones for its parents, and a time.
type Shape = Vec<(Vec<prop::sample::Index>, u32)>;

fn shapes() -> impl Strategy<Value = Shape> {
    let parents = prop::collection::vec(any::<prop::sample::Index>(), 0..=3);
    prop::collection::vec((parents, 0..100_u32), COMMITS)
}

/// Makes the history, with `date` giving each commit its time. Returns the commits in order.
fn make(repo: &Sandbox, shape: &Shape, date: impl Fn(u32) -> u32) -> Vec<Oid> {
    let mut stream = String::new();
    for (n, (picks, time)) in shape.iter().enumerate() {
        let time = 1_700_000_000 + date(*time);
        stream += &format!("commit refs/tags/c{n:02}\nmark :{}\n", n + 1);
        stream += &format!("committer A <a@example.invalid> {time} +0000\ndata 2\n{n:02}\n");
        let picks = picks.iter().filter(|_| n > 0);
        let parents: BTreeSet<usize> = picks.map(|pick| pick.index(n)).collect();
        for parent in parents.iter().rev() {
            stream += &format!("merge :{}\n", parent + 1);
        }
    }
    repo.sh(&format!(
        "git init -q; git fast-import --quiet <<END\n{stream}END"
    ));
    listed(repo, "git for-each-ref --format='%(objectname)'")
}

/// Opens the repository in this process, without the git settings of whoever runs the tests.
fn open(repo: &Sandbox) -> Repo {
    static CLEARED: Once = Once::new();
    CLEARED.call_once(|| {
        for level in [ConfigLevel::System, ConfigLevel::XDG, ConfigLevel::Global] {
            // SAFETY: only `open` makes libgit2 read these paths, and it waits for this.
            unsafe { git2::opts::set_search_path(level, "") }.unwrap();
        }
    });
    Repo::open(&repo.lead().join(".git")).unwrap()
}

fn listed(repo: &Sandbox, script: &str) -> Vec<Oid> {
    let lines = repo.sh(script);
    lines.lines().map(|line| line.parse().unwrap()).collect()
}

fn sorted(mut commits: Vec<Oid>) -> Vec<Oid> {
    commits.sort();
    commits
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn merge_bases_are_gits_whatever_the_dates(shape in shapes()) {
        let repo = Sandbox::empty();
        let commits = make(&repo, &shape, |time| time);
        let ours = open(&repo);

        for pair in commits[COMMITS / 2..].windows(2) {
            let ask = format!("git merge-base --all {} {} || true", pair[0], pair[1]);

            let found = ours.merge_bases(pair[0], pair[1]).unwrap();

            prop_assert_eq!(sorted(found), sorted(listed(&repo, &ask)));
        }
    }

    #[test]
    fn a_range_is_exact_and_has_parents_first(shape in shapes(), clocks in 1..100_u32) {
        let repo = Sandbox::empty();
        let commits = make(&repo, &shape, |time| time % clocks);
        let ours = open(&repo);
        // Git's own ranges go wrong with such dates, but its whole histories do not.
        let without = |wanted: String, others: String| {
            let others = listed(&repo, &format!("git rev-list {others}"));
            let mut commits = listed(&repo, &format!("git rev-list {wanted}"));
            commits.retain(|commit| !others.contains(commit));
            commits
        };

        for four in commits[COMMITS / 2..].windows(4) {
            let [a, b, c, d] = four.try_into().unwrap();

            let range = ours.commits_between(&[a, d], &[b, c]).unwrap();
            let line = ours.first_parents_only_in(d, b).unwrap();

            for (place, commit) in range.iter().enumerate() {
                let parents = ours.parents(*commit).unwrap();
                prop_assert!(parents.iter().all(|parent| !range[place..].contains(parent)));
            }
            let expected = without(format!("{a} {d}"), format!("{b} {c}"));
            prop_assert_eq!(sorted(range), sorted(expected));
            let expected = without(format!("--reverse --first-parent {d}"), b.to_string());
            prop_assert_eq!(line, expected);
        }
    }
}

#[test]
fn commits_from_a_slow_clock_are_not_taken_for_a_rewrite() {
    let repo = Sandbox::with_w().after(
        r#"work w a/f 1
        for n in $(seq 9); do
            GIT_COMMITTER_DATE="@$(($(date +%s) - 3600 + n)) +0000" land b/f $n
        done
        teamtree sync; land b/f later; teamtree sync"#,
    );
    let synced = repo.sh("git rev-parse teamtree/w");

    repo.sh("teamtree sync; teamtree cleanup");

    repo.assert_prints("git rev-parse main^2", &synced);
}

/// Main has copied a change that `w` then took back, and has gone on for 400 commits.
fn with_a_copy_far_back() -> Sandbox {
    Sandbox::with_w().after(
        r#"work w a/f copied; git cherry-pick -x teamtree/w; work w a/f a; work w a/g new
        from="from $(git rev-parse HEAD)"
        for n in $(seq 400); do
            echo "commit refs/heads/main"; echo "committer A <a@example.invalid> now"
            printf 'data 2\nm\n%sM 644 inline b/f\ndata <<.\n%s\n.\n' "${from:+$from$'\n'}" $n
            from=
        done | git fast-import --quiet --date-format=now
        git reset -q --hard"#,
    )
}

#[test]
fn a_long_history_is_read_once_and_gives_the_same_answers() {
    let repo = with_a_copy_far_back();
    let first = repo.json("status");
    let written = repo.sh(&format!("ls -i {CACHE}"));

    let second = repo.json("status");

    assert_eq!(first["teammates"][0]["behind"], 401);
    assert_eq!(second, first);
    repo.assert_prints(&format!("ls -i {CACHE}"), &written);
    repo.fails("teamtree merge", 4).says("--assume");
}

#[test]
fn a_damaged_history_cache_is_passed_over_and_written_anew() {
    let repo = with_a_copy_far_back();
    let expected = repo.json("status");
    for damage in [
        format!(": > {CACHE}"),
        format!("head -c 5000 {CACHE} > $S/half; cp $S/half {CACHE}"),
        format!("printf b/x | dd of={CACHE} bs=1 seek=3000 conv=notrunc"),
    ] {
        repo.sh(&format!("{damage}; cp {CACHE} $S/damaged"));

        assert_eq!(repo.json("status"), expected, "{damage}");
        repo.fails(&format!("cmp {CACHE} $S/damaged"), 1);
    }
}

#[test]
fn the_history_cache_does_not_hide_a_rewrite_and_gc_deletes_it() {
    let repo = with_a_copy_far_back().after("teamtree status");

    repo.sh("git reset -q --hard main~300");

    assert_eq!(repo.status_of("w")["behind"], 101);
    repo.sh(&format!("test -f {CACHE}; teamtree gc; test ! -e {CACHE}"));
}
