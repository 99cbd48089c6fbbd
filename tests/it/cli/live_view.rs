//! `status --watch` on a terminal, driven in tmux at 80 by 24.

use crate::support::Sandbox;

/// A tmux server of the test's own, with the view in its one pane.
struct Screen(Sandbox);

impl Screen {
    fn of(repo: Sandbox, variables: &str) -> Screen {
        let screen = Screen(repo);
        screen.tmux(&format!(
            "new-session -d -x 80 -y 24 'stty -g > $S/before; {variables} teamtree status --watch; stty -g > $S/after; echo gone; sleep 60' \\; pipe-pane 'cat > $S/raw'"
        ));
        screen
    }

    fn tmux(&self, arguments: &str) -> String {
        self.0
            .sh(&format!("LC_ALL=C.UTF-8 tmux -u -S $S/tmux {arguments}"))
    }

    /// Sends keys, and returns the screen once it shows some words.
    #[track_caller]
    fn after(&self, keys: &str, words: &str) -> String {
        self.tmux(&format!("send-keys {keys}"));
        let mut shown = String::new();
        for _ in 0..600 {
            shown = self.tmux("capture-pane -p");
            if shown.contains(words) {
                return shown;
            }
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        panic!("no `{words}` in\n{shown}");
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.0.run("tmux -S $S/tmux kill-server");
    }
}

/// w has finished, and x has changed one of w's files.
fn team() -> Sandbox {
    Sandbox::with_team("agent = ['sh', '-c', 'printf \"%s\\n\" \"$0\"']\nteammates.w.owns = 'a/'\nteammates.x.owns = 'b/'").after(
        r#"teamtree start w --headless --task "$(printf '検索 \033]0;title\007')"; teamtree wait
        work w a/f "$(printf 'new \033[2J')"; work x b/f mine; put $T/x/a/other theirs"#,
    )
}

#[test]
#[ignore = "needs tmux"]
fn each_screen_reads_as_in_its_snapshot() {
    let screen = Screen::of(team(), "");

    let screens = [
        screen
            .after("", "may not write")
            .lines()
            .take(3)
            .collect::<Vec<_>>()
            .join("\n"),
        screen.after("Tab Tab", "not its own"),
        screen.after("j Tab Tab", "+new"),
        screen.after("'?'", "Quit."),
        screen.after("Space k m", "choose a remedy"),
    ];

    let filters = vec![
        ("[0-9]+s +", "Ns  "),
        ("index .*", "index IDS"),
        ("\n{3,}", "\n\n"),
        ("AGENT +", "AGENT  "),
        ("  +", "  "),
    ];
    insta::with_settings!({filters => filters, omit_expression => true}, {
        insta::assert_snapshot!(screens.join("\n\n"));
    });
}

#[test]
#[ignore = "needs tmux"]
fn the_keys_run_the_ordinary_commands_and_a_remedy_is_confirmed_first() {
    let screen = Screen::of(team(), "NO_COLOR=1");
    screen.after("", "may not write");

    let refusal = screen.after("m", "choose a remedy");
    let drop = refusal
        .lines()
        .find(|line| line.contains("To drop"))
        .unwrap();
    screen.after(&drop[..1], "Run this?");
    screen.0.sh("test -f $T/x/a/other");
    screen.after("y", "Dropped");
    screen.after("m", "Merged x into main");
    screen.after("n 'Say $(hi)' Enter", "say-hi");
    screen.after("", "Done: teamtree start");
    screen.tmux("resize-window -x 100 -y 30");
    screen.after("q", "gone");

    screen
        .0
        .assert_prints("cat b/f .git/teamtree/logs/say-hi.log", "mine\nSay $(hi)");
    screen.0.sh(r"cmp $S/before $S/after; if grep -aE $(printf '\033')'(\[3[0-7]m|\[38;5;|\]0;)' $S/raw; then false; fi");
}

#[test]
#[ignore = "needs tmux"]
fn an_agent_that_ends_rings_once_and_a_signal_gives_the_terminal_back() {
    let repo = Sandbox::with_team("agent = ['sh', '-c']\nteammates.w.owns = 'a/'");
    let screen = Screen::of(
        repo.after("teamtree start --headless --task 'if mkdir $S/once; then sleep 60; fi'"),
        "",
    );
    screen.after("", "working");

    screen.after("s 'exit 3' Enter", "gets it at its next");
    screen.after("x y", "stopped");
    screen.after("s 'exit 4' Enter", "failed");
    screen.after("Enter", "The agent of w has stopped");
    screen
        .0
        .sh("kill -QUIT $(pgrep -P $(tmux -S $S/tmux display -p '#{pane_pid}') teamtree)");

    screen.after("", "gone");
    screen.0.assert_prints(
        "cmp $S/before $S/after; grep -ao ']9;teamtree: w: [a-z]*' $S/raw",
        "]9;teamtree: w: failed",
    );
}

#[test]
#[ignore = "needs tmux"]
fn the_view_ends_when_its_terminal_closes() {
    let screen = Screen::of(Sandbox::with_w(), "");
    screen.after("", "nothing to land");

    screen.0.sh(
        "view=$(pgrep -P $(tmux -S $S/tmux display -p '#{pane_pid}') teamtree); tmux -S $S/tmux kill-server
        for it in $(seq 200); do ps -o stat= -p $view | grep -q '^[^Z]' || exit 0; sleep 0.05; done; kill -9 $view; false",
    );
}

#[test]
#[ignore = "needs tmux"]
fn a_diff_on_a_terminal_spells_out_the_escapes_in_its_files() {
    let screen = Screen::of(team(), "GIT_PAGER=cat teamtree diff w; read it;");

    screen.after("", r"+new \x1b[2J");
}
