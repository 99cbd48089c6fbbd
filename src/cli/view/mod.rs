//! The full-screen view of `status --watch`.
//!
//! This thread only draws and reads keys. All that can take time runs on others, and comes back as
//! an [`Update`], so a key is answered at once even while a merge runs.
//!
//! ```text
//! feed.rs, action.rs --Update--> model.rs --> screen.rs
//!                        keys --^    '--Request--> action.rs
//! ```

mod action;
mod feed;
mod model;
mod screen;

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyEventKind};
use ratatui::crossterm::{cursor, execute, terminal};

use self::action::Runner;
use self::feed::Feed;
use self::model::{Model, Request, Update};
use crate::error::{Error, Result};
use crate::names::Label;
use crate::ops::status::board;
use crate::system::interrupt;
use crate::team::{Options, Team, TeamLookup};

/// Updates and signals wait at most this long.
const TICK: Duration = Duration::from_millis(50);

/// Where the view looks and acts, and for which team.
#[derive(Clone)]
struct Place {
    folder: std::path::PathBuf,
    team: Label,
    set: Option<crate::store::RepoSet>,
    options: Options,
}

impl Place {
    /// Opens the team afresh, since a `Repository` caches git's config.
    fn open(&self) -> Result<Team> {
        let lookup = match &self.set {
            Some(set) => TeamLookup::Listed(set.clone()),
            None => TeamLookup::FolderOnly,
        };
        Team::open(&self.folder, self.team.clone(), lookup, self.options)
    }
}

pub fn run(team: &Team) -> Result<u8> {
    let repository = team.first();
    let mut model = Model::default();
    model.apply(Update::Teammates(board::roll(team)?.teammates));
    interrupt::catch_all();
    std::thread::spawn(exit_at_hangup);
    // The worktree that the view was started in may be cleaned up.
    let place = Place {
        folder: repository.lead_folder(&repository.store.read()?)?,
        team: repository.label.clone(),
        set: team.set().cloned(),
        options: team.options.quiet(),
    };
    let (sender, updates) = mpsc::channel();
    let mut runner = Runner::new(place.clone(), sender.clone());
    let mut view = View {
        feed: Feed::start(place, &sender),
        // This also gives the terminal back at a panic.
        terminal: ratatui::try_init().map_err(failure)?,
        model,
    };
    let outcome = view.run(&mut runner, &updates);
    let _ = leave_screen();
    // The terminal may be gone by now, and its destructor would then panic.
    std::mem::forget(view.terminal);
    if let Some(command) = &view.model.running {
        super::terminal::tell(&format!("Waiting for {command}\n"));
        runner.wait();
    }
    outcome.map(|()| 0).map_err(failure)
}

/// Ends the program once its terminal is gone. The library that reads keys would spin there for ever.
fn exit_at_hangup() {
    while io::stdin().is_terminal() {
        std::thread::sleep(4 * TICK);
    }
    std::process::exit(1);
}

fn failure(cause: io::Error) -> Error {
    Error::failed(format!("cannot show the view: {cause}"))
}

fn leave_screen() -> io::Result<()> {
    ratatui::try_restore()?;
    execute!(io::stdout(), cursor::Show, event::DisableBracketedPaste)
}

struct View {
    terminal: DefaultTerminal,
    model: Model,
    feed: Feed,
}

impl View {
    fn run(&mut self, runner: &mut Runner, updates: &mpsc::Receiver<Update>) -> io::Result<()> {
        // Pasted text must never count as keys.
        execute!(io::stdout(), event::EnableBracketedPaste)?;
        let has_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let mut last_drawn: Option<Instant> = None;
        while !interrupt::requested() && self.feed.is_alive() {
            if interrupt::is_asked_to_pause() {
                self.lend_terminal(interrupt::pause)?;
                last_drawn = None;
            }
            // Each agent's age is shown, so the screen is drawn every second even without input.
            if last_drawn.is_none_or(|time| time.elapsed().as_secs() > 0) {
                self.terminal
                    .draw(|frame| screen::draw(frame, &mut self.model, has_colour))?;
                last_drawn = Some(Instant::now());
                self.feed.follow(self.model.subject());
            }
            if event::poll(TICK)? {
                last_drawn = None;
                match event::read()? {
                    Event::Key(key) if key.kind != KeyEventKind::Release => {
                        match self.model.press(key) {
                            Some(Request::Quit) => break,
                            Some(Request::Attach(name)) => {
                                let complaint = self.lend_terminal(|| runner.attach(&name))?;
                                self.model.return_from(&name, complaint);
                            }
                            Some(Request::Run(commands)) => runner.start(commands),
                            None => {}
                        }
                    }
                    Event::Paste(text) => self.model.paste(&text),
                    _ => {}
                }
            }
            for update in updates.try_iter() {
                for notification in self.model.apply(update) {
                    notify(&notification)?;
                }
                last_drawn = None;
            }
        }
        Ok(())
    }

    /// Gives the terminal back for as long as `other` runs.
    fn lend_terminal<T>(&mut self, other: impl FnOnce() -> T) -> io::Result<T> {
        leave_screen()?;
        let result = other();
        terminal::enable_raw_mode()?;
        execute!(
            io::stdout(),
            terminal::EnterAlternateScreen,
            event::EnableBracketedPaste
        )?;
        let size = self.terminal.size()?;
        self.terminal.resize(size.into()).map(|()| result)
    }
}

/// Rings the bell, and has the terminal show a notification.
fn notify(words: &str) -> io::Result<()> {
    let mut sequence = format!("\x1b]9;teamtree: {words}\x07");
    if std::env::var_os("TMUX").is_some() {
        sequence = format!("\x1bPtmux;\x1b{sequence}\x1b\\");
    }
    write!(io::stdout(), "\x07{sequence}")?;
    io::stdout().flush()
}
