//! A Mac's shell allows 256 open files. Here that is the hard limit too, so it cannot be raised.

use crate::support::Sandbox;

#[test]
fn a_repository_may_have_more_packs_than_the_limit() {
    let repo = Sandbox::new().after(
        r"git config gc.auto 0
        for n in $(seq 300); do
            printf 'commit refs/heads/main\ncommitter t <t@example.invalid> 0 +0000\ndata 0\n'
            [ $n != 1 ] || echo 'from refs/heads/main^0'
            printf 'M 644 inline a/%s/f\ndata <<END\n%s\nEND\n\ncheckpoint\n' $n $n
        done | git -c fastimport.unpackLimit=0 fast-import --quiet
        git reset -q --hard",
    );

    repo.sh("ulimit -n 256; export RAYON_NUM_THREADS=16
        teamtree up w=a/ x=b/; work w a/300/f changed; teamtree status; teamtree cleanup");

    assert_eq!(repo.sh("cat a/300/f"), "changed");
}

#[test]
fn sixty_four_teammates_run_at_the_same_time() {
    // None of these scripts ends before the last has started.
    let meet = "mkdir -p $S/$1; touch $S/$1/$TEAMTREE_NAME
        for _ in $(seq 120); do
            [ $(ls $S/$1 | wc -l) -eq 64 ] && echo met && exit
            sleep 1
        done";
    let repo = Sandbox::new().team_file("setup = 'sh $S/meet setup'");
    std::fs::write(repo.top.join("meet"), meet).unwrap();

    let output = repo.sh("save; ulimit -n 256; export RAYON_NUM_THREADS=16
        teamtree up $(seq -f w%g 64) >&2
        teamtree run --all -- sh $S/meet run
        teamtree status >&2; teamtree cleanup >&2");

    assert_eq!(output.matches("met").count(), 64);
    repo.assert_no_trace();
}
