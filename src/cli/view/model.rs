//! The state of the view, and how each key changes that state. Nothing here does I/O.

use std::collections::HashMap;

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::agents::{Activity, AgentState, Ending};
use crate::error::Result;
use crate::hint::{Command, Hint};
use crate::names::Name;
use crate::ops::status::board::{Trees, Work};
use crate::{command, text};

/// The view holds this many lines of a log or a diff.
pub const MOST_LINES: usize = 5_000;
const PAGE: isize = 10;

/// What the other threads tell the view.
pub enum Update {
    Teammates(Vec<(Name, Option<Activity>)>),
    Work(Result<HashMap<Name, Work>>),
    Lines(Subject, Vec<String>),
    /// The running command has ended, with something to read or with a refusal.
    Ended(Result<String, Notice>),
}

/// What a key asks of the world outside.
pub enum Request {
    Quit,
    Attach(Name),
    Run(Vec<Command>),
}

/// Lines that must be fetched for the lower half of the screen.
#[derive(Clone, PartialEq)]
pub enum Subject {
    Output(Name),
    Diff(Vec<Trees>),
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Tab {
    #[default]
    Output,
    Diff,
    Files,
}

/// A refusal or other text, with the ways past it.
pub struct Notice {
    pub text: String,
    pub remedies: Vec<Hint>,
}

impl Notice {
    pub fn of(text: String) -> Notice {
        Notice {
            text,
            remedies: Vec::new(),
        }
    }

    /// Lists the remedies that can be run. Each is chosen by its number here.
    pub fn choices(&self) -> impl Iterator<Item = &Hint> {
        self.remedies
            .iter()
            .filter(|hint| !hint.commands.is_empty())
            .take(9)
    }
}

/// A question that has the keyboard until it is answered.
pub enum Dialog {
    Help,
    /// A message for a teammate, or with no teammate a new task.
    Typing(Option<Name>, String),
    Confirm(Vec<Command>),
    Notice(Notice),
    /// What a command has done. The next key closes it, and acts as usual.
    Report(String),
}

/// One line of the table of teammates.
pub struct TeammateRow {
    pub name: Name,
    pub agent: Option<Activity>,
}

#[derive(Default)]
pub struct Model {
    /// Those who need you come first.
    pub rows: Vec<TeammateRow>,
    pub work: HashMap<Name, Work>,
    /// Once a key is pressed, the choice follows its teammate when the order changes.
    chosen: Option<Name>,
    pub tab: Tab,
    lines: Option<(Subject, Vec<String>)>,
    /// How far the lower half is scrolled: back from the end of the output, or on from the start.
    pub scroll: usize,
    pub dialog: Option<Dialog>,
    /// The command that is running. There is one at a time.
    pub running: Option<String>,
    /// How the last command has ended.
    pub remark: String,
    /// Why the work cannot be read.
    pub failure: Option<String>,
}

/// Tells whether an agent has come to a point at which its user wants to know.
fn is_worth_a_bell(activity: &Activity) -> bool {
    let is_at_rest = activity.has_stopped() || activity.state == AgentState::NeedsYou;
    is_at_rest && activity.outcome != Some(Ending::Stopped)
}

impl Model {
    pub fn position(&self) -> usize {
        let is_chosen = |row: &TeammateRow| Some(&row.name) == self.chosen.as_ref();
        self.rows.iter().position(is_chosen).unwrap_or(0)
    }

    pub fn chosen(&self) -> Option<&Name> {
        self.rows.get(self.position()).map(|row| &row.name)
    }

    pub fn subject(&self) -> Option<Subject> {
        match self.tab {
            Tab::Output => self.chosen().cloned().map(Subject::Output),
            Tab::Diff => Some(Subject::Diff(self.work.get(self.chosen()?)?.trees.clone())),
            Tab::Files => None,
        }
    }

    /// Returns the lines of the subject, once they have come.
    pub fn lines(&self) -> Option<&[String]> {
        let (subject, lines) = self.lines.as_ref()?;
        (Some(subject) == self.subject().as_ref()).then_some(lines)
    }

    /// Applies an update, and returns the notifications to send.
    pub fn apply(&mut self, update: Update) -> Vec<String> {
        let mut notifications = Vec::new();
        match update {
            Update::Teammates(teammates) => {
                let rows: Vec<TeammateRow> = teammates
                    .into_iter()
                    .map(|(name, agent)| TeammateRow { name, agent })
                    .collect();
                notifications = self.notifications_for(&rows);
                self.rows = rows;
            }
            Update::Work(Ok(work)) => (self.work, self.failure) = (work, None),
            Update::Work(Err(error)) => self.failure = Some(error.message()),
            Update::Lines(subject, lines) => self.lines = Some((subject, lines)),
            Update::Ended(outcome) => {
                let command = self.running.take().unwrap_or_default();
                (self.remark, self.dialog) = match outcome {
                    Ok(report) if report.lines().count() == 1 => (report.trim().into(), None),
                    Ok(report) => (format!("Done: {command}"), Some(Dialog::Report(report))),
                    Err(notice) => (format!("Refused: {command}"), Some(Dialog::Notice(notice))),
                };
            }
        }
        self.sort();
        notifications
    }

    /// Returns a notification for each agent that has come to rest since the rows were last read.
    fn notifications_for(&self, new_rows: &[TeammateRow]) -> Vec<String> {
        let mut notifications = Vec::new();
        let is_first_look = self.chosen.is_none() && self.work.is_empty() && self.rows.is_empty();
        if is_first_look {
            return notifications;
        }
        for TeammateRow { name, agent } in new_rows {
            let Some(now) = agent else { continue };
            // An idle agent that exits has finished once already.
            let is_new = self.agent_of(name).is_none_or(|before| {
                before.has_stopped() != now.has_stopped()
                    || before.failure.is_some() != now.failure.is_some()
                    || !is_worth_a_bell(before)
            });
            if is_new && is_worth_a_bell(now) {
                notifications.push(format!("{name}: {}", now.word()));
            }
        }
        notifications
    }

    fn agent_of(&self, name: &Name) -> Option<&Activity> {
        let row = self.rows.iter().find(|row| row.name == *name)?;
        row.agent.as_ref()
    }

    /// Puts the agents that need you first, and the teammates that are in trouble next.
    fn sort(&mut self) {
        self.rows.sort_by_key(|TeammateRow { name, agent }| {
            let needs_you = agent
                .as_ref()
                .is_some_and(|agent| agent.state == AgentState::NeedsYou);
            let ending = agent.as_ref().and_then(|agent| agent.outcome);
            let has_failed = matches!(ending, Some(Ending::Failed | Ending::Denied));
            let is_blocked = self
                .work
                .get(name)
                .is_some_and(|work| work.outlook.is_trouble);
            (!needs_you, !is_blocked && !has_failed)
        });
    }

    /// Notes that the user is back from an agent's pane or log.
    pub fn return_from(&mut self, name: &Name, complaint: Option<String>) {
        if self.agent_of(name).is_some_and(Activity::has_stopped) {
            self.remark =
                format!("The agent of {name} has stopped. This is the end of its output.");
            (self.tab, self.scroll) = (Tab::Output, 0);
        }
        self.dialog = complaint.map(|text| Dialog::Notice(Notice::of(text)));
    }

    pub fn paste(&mut self, pasted: &str) {
        if let Some(Dialog::Typing(_, typed)) = &mut self.dialog {
            typed.push_str(&pasted.replace("\r\n", "\n").replace('\r', "\n"));
        }
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<Request> {
        self.chosen = self.chosen().cloned();
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            let is_quit = key.code == KeyCode::Char('c') && self.dialog.take().is_none();
            return is_quit.then_some(Request::Quit);
        }
        match self.dialog.take() {
            None | Some(Dialog::Report(_)) => self.act(key.code),
            Some(dialog) => self.answer(dialog, key.code),
        }
    }

    fn act(&mut self, key: KeyCode) -> Option<Request> {
        let name = self.chosen().cloned();
        match key {
            KeyCode::Char('q') => return Some(Request::Quit),
            KeyCode::Char('?') => self.dialog = Some(Dialog::Help),
            KeyCode::Down | KeyCode::Char('j') => self.choose(1),
            KeyCode::Up | KeyCode::Char('k') => self.choose(-1),
            KeyCode::PageDown | KeyCode::Char(' ') => self.scroll_on(PAGE),
            KeyCode::PageUp | KeyCode::Char('b') => self.scroll_on(-PAGE),
            KeyCode::Tab => {
                self.scroll = 0;
                self.tab = match self.tab {
                    Tab::Output => Tab::Diff,
                    Tab::Diff => Tab::Files,
                    Tab::Files => Tab::Output,
                };
            }
            KeyCode::Enter => return name.map(Request::Attach),
            KeyCode::Char('n' | 's' | 'x' | 'm') if self.running.is_some() => {
                let words = "One command runs at a time. Try again when this one has ended.";
                self.dialog = Some(Dialog::Report(words.into()));
            }
            KeyCode::Char('n') => self.dialog = Some(Dialog::Typing(None, String::new())),
            KeyCode::Char('s') => self.dialog = Some(Dialog::Typing(Some(name?), String::new())),
            KeyCode::Char('x') => {
                self.dialog = Some(Dialog::Confirm(vec![command!["teamtree", "stop", name?]]))
            }
            KeyCode::Char('m') => return self.run(vec![command!["teamtree", "merge", name?]]),
            _ => {}
        }
        None
    }

    fn choose(&mut self, step: isize) {
        if let Some(row) = self.rows.get(self.position().saturating_add_signed(step)) {
            (self.chosen, self.scroll) = (Some(row.name.clone()), 0);
        }
    }

    fn scroll_on(&mut self, lines: isize) {
        let lines = if self.tab == Tab::Output {
            -lines
        } else {
            lines
        };
        self.scroll = self.scroll.saturating_add_signed(lines);
    }

    fn answer(&mut self, dialog: Dialog, key: KeyCode) -> Option<Request> {
        self.dialog = match (dialog, key) {
            (_, KeyCode::Esc) => None,
            (Dialog::Typing(_, typed), KeyCode::Enter) if typed.trim().is_empty() => None,
            (Dialog::Typing(name, typed), KeyCode::Enter) => {
                return self.run(vec![match name {
                    Some(name) => command!["teamtree", "send", "--", name, typed],
                    None => command!["teamtree", "start", "--headless", "--new", typed],
                }]);
            }
            (Dialog::Typing(name, mut typed), key) => {
                match key {
                    KeyCode::Char(letter) => typed.push(letter),
                    KeyCode::Backspace => {
                        typed.pop();
                    }
                    _ => {}
                }
                Some(Dialog::Typing(name, typed))
            }
            (Dialog::Confirm(commands), KeyCode::Char('y')) => return self.run(commands),
            (Dialog::Notice(notice), KeyCode::Char(digit @ '1'..='9')) => {
                let choice = notice.choices().nth(digit as usize - '1' as usize).cloned();
                match choice {
                    Some(hint) => Some(Dialog::Confirm(hint.commands)),
                    None => Some(Dialog::Notice(notice)),
                }
            }
            _ => None,
        };
        None
    }

    fn run(&mut self, commands: Vec<Command>) -> Option<Request> {
        self.running = Some(text::join(&commands, " && "));
        Some(Request::Run(commands))
    }
}
