//! Draws the view.
//!
//! It uses only the terminal's own colours, so it reads on light and dark backgrounds, and no
//! meaning lies in a colour alone. All text from outside goes through [`plain`].

use std::time::Duration;

use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph, Row, Table, TableState, Wrap};

use super::model::{Dialog, MOST_LINES, Model, Tab};
use crate::agents::{Activity, AgentState, Ending};
use crate::names::Name;
use crate::ops::status::board::{File, Work};
use crate::text;

const KEYS: &str = "↑↓ jk  Tab view  Enter attach  s send  n new  x stop  m merge  ? help  q quit";
const HELP: &str = "\
↑ ↓ or k j   Choose a teammate
Tab          Show its output, its diff, or its files with their owners
Space, b     Scroll on or back, as Page Down and Page Up do
Enter        Go to its pane, or follow its log until Ctrl-C
s            Send its agent a message
n            Start a new teammate on a task
x            Stop its agent, and keep its work
m            Merge its work. `teamtree undo` takes that back
q            Quit. The agents go on";

pub fn draw(frame: &mut Frame, model: &mut Model, has_colour: bool) {
    let table_height = (model.rows.len().max(1) as u16 + 1).min(frame.area().height / 2);
    let [top, lower, remark, keys] =
        Layout::vertical([Length(table_height), Fill(1), Length(1), Length(1)]).areas(frame.area());
    draw_team(frame, top, model);
    match &model.dialog {
        Some(open) => draw_dialog(frame, lower, open),
        None => draw_detail(frame, lower, model),
    }
    let words = match (&model.running, &model.failure) {
        (Some(command), _) => plain(&format!("Running: {command}")).yellow(),
        (None, Some(failure)) => plain(failure).red(),
        (None, None) => plain(&model.remark),
    };
    frame.render_widget(words, remark);
    let footer = match keys_of(model.dialog.as_ref()) {
        KEYS if Span::from(KEYS).width() > keys.width.into() => "? help  q quit",
        footer => footer,
    };
    frame.render_widget(footer.dim(), keys);
    if !has_colour {
        for cell in &mut frame.buffer_mut().content {
            cell.set_fg(Color::Reset);
        }
    }
}

fn plain(foreign: &str) -> Span<'static> {
    text::printable(foreign.replace('\t', "    ").as_bytes()).into()
}

fn keys_of(dialog: Option<&Dialog>) -> &'static str {
    match dialog {
        None | Some(Dialog::Report(_)) => KEYS,
        Some(Dialog::Typing(..)) => "Enter send  Esc cancel",
        Some(Dialog::Confirm(_)) => "y run it  any other key cancels",
        Some(Dialog::Notice(notice)) if notice.choices().next().is_some() => {
            "1-9 choose a remedy  any other key closes"
        }
        Some(_) => "Any key closes this",
    }
}

fn draw_team(frame: &mut Frame, area: Rect, model: &Model) {
    if model.rows.is_empty() {
        return frame.render_widget("No teammates. Press n to start one on a task.", area);
    }
    let rows: Vec<_> = model
        .rows
        .iter()
        .map(|row| row_cells(&row.name, row.agent.as_ref(), model.work.get(&row.name)))
        .collect();
    let header = ["TEAMMATE", "AGENT", "TASK", "LINES", "LANDING"];
    let widest = |column: usize, most: u16| {
        let widths = rows.iter().map(|row| row[column].width());
        Length((widths.fold(header[column].len(), usize::max) as u16).min(most))
    };
    let widths = [
        widest(0, area.width / 5),
        widest(1, 20),
        Fill(1),
        widest(3, 13),
        widest(4, area.width / 3),
    ];
    let table = Table::new(rows.iter().cloned().map(Row::new), widths)
        .header(Row::new(header).dim())
        .column_spacing(2)
        .highlight_symbol("> ");
    let mut state = TableState::new().with_selected(model.position());
    frame.render_stateful_widget(table, area, &mut state);
}

fn row_cells(name: &Name, agent: Option<&Activity>, work: Option<&Work>) -> [Line<'static>; 5] {
    let task = agent
        .and_then(|agent| agent.task.as_deref())
        .unwrap_or_default();
    let landing = match work.map(|work| &work.outlook) {
        Some(blocker) if blocker.is_trouble => plain(&blocker.words).red().bold(),
        Some(blocker) => plain(&blocker.words),
        None => "…".dim(),
    };
    [
        plain(name.as_str()).bold().into(),
        agent.map_or("-".dim().into(), agent_cell),
        plain(&text::first_line(task, 200)).into(),
        line_counts(work.map_or(&[], |work| &work.files)),
        landing.into(),
    ]
}

fn agent_cell(agent: &Activity) -> Line<'static> {
    let word = Span::from(agent.word());
    let word = match (agent.outcome, agent.state) {
        (Some(Ending::Failed | Ending::Denied), _) => word.red().bold(),
        (_, AgentState::NeedsYou) => word.magenta().bold(),
        (Some(Ending::Done), _) | (_, AgentState::Idle) => word.green(),
        _ => word,
    };
    let age = Duration::try_from(Timestamp::now().duration_since(agent.since)).unwrap_or_default();
    Line::from_iter([word, format!(" {:#}", indicatif::HumanDuration(age)).dim()])
}

fn line_counts(files: &[File]) -> Line<'static> {
    if files.is_empty() {
        return "-".dim().into();
    }
    let added: usize = files.iter().map(|file| file.added).sum();
    let removed: usize = files.iter().map(|file| file.removed).sum();
    Line::from_iter([format!("+{added}").green(), format!(" -{removed}").red()])
}

/// Draws the rule above the lower half, and returns the room below it.
fn draw_title(frame: &mut Frame, area: Rect, title: Line) -> Rect {
    let block = Block::new().borders(Borders::TOP).title(title);
    let inner = block.inner(area);
    frame.render_widget(block, area);
    inner
}

fn draw_detail(frame: &mut Frame, area: Rect, model: &mut Model) {
    let Some(name) = model.chosen() else { return };
    let mut title = Line::from(format!("─ {name} ").bold());
    for (tab, label) in [
        (Tab::Output, "output"),
        (Tab::Diff, "diff"),
        (Tab::Files, "files"),
    ] {
        title.push_span(if tab == model.tab {
            format!("[{label}]").bold()
        } else {
            format!(" {label} ").dim()
        });
    }
    let area = draw_title(frame, area, title);
    let files = model.work.get(name).map_or(&[][..], |work| &work.files);
    let lines = model.lines().unwrap_or_default();
    let count = if model.tab == Tab::Files {
        files.len()
    } else {
        lines.len()
    };
    let hidden = count.saturating_sub(area.height.into());
    let scroll = model.scroll.min(hidden);
    let first = if model.tab == Tab::Output {
        hidden - scroll
    } else {
        scroll
    };
    let shown = first..count.min(first + usize::from(area.height));
    let draw_line = |index: usize| match model.tab {
        Tab::Output => text::output_line(lines[index].as_bytes()).into(),
        Tab::Diff if index + 1 == MOST_LINES => {
            format!("For the rest: teamtree diff {name}").dim().into()
        }
        Tab::Diff => diff_line(&lines[index]).into(),
        Tab::Files => file_line(&files[index]),
    };
    let mut content: Vec<Line> = shown.map(draw_line).collect();
    let is_known = model.lines().is_some() || model.subject().is_none();
    if content.is_empty() && is_known {
        let placeholder = if model.tab == Tab::Output {
            "No output."
        } else {
            "No changes."
        };
        content.push(placeholder.dim().into());
    }
    frame.render_widget(Paragraph::new(content), area);
    model.scroll = scroll;
}

fn diff_line(line: &str) -> Span<'static> {
    match line.as_bytes() {
        _ if ["diff ", "+++ ", "--- "]
            .iter()
            .any(|prefix| line.starts_with(prefix)) =>
        {
            plain(line).bold()
        }
        [b'+', ..] => plain(line).green(),
        [b'-', ..] => plain(line).red(),
        [b'@', ..] => plain(line).cyan(),
        _ => plain(line),
    }
}

fn file_line(file: &File) -> Line<'static> {
    let mut line = Line::from_iter([
        format!("{:>6}", format!("+{}", file.added)).green(),
        format!(" {:<6}", format!("-{}", file.removed)).red(),
        format!(" {:<12} ", file.owner).into(),
        plain(&file.path.to_string()),
    ]);
    if file.is_forbidden {
        line.push_span("  not its own".red().bold());
    }
    line
}

fn draw_dialog(frame: &mut Frame, area: Rect, dialog: &Dialog) {
    let lines_of = |text: &str| -> Vec<Line> {
        text.lines()
            .map(|line| Line::from(text::output_line(line.as_bytes())))
            .collect()
    };
    let (title, lines) = match dialog {
        Dialog::Help => ("Keys".into(), lines_of(HELP)),
        Dialog::Typing(Some(name), typed) => {
            (format!("Message to {name}"), lines_of(&format!("{typed}_")))
        }
        Dialog::Typing(None, typed) => (
            "Task for a new teammate".into(),
            lines_of(&format!("{typed}_")),
        ),
        Dialog::Report(report) => ("Result".into(), lines_of(report)),
        Dialog::Confirm(commands) => ("Run this?".into(), lines_of(&text::join(commands, "\n"))),
        Dialog::Notice(notice) => {
            let mut lines = lines_of(&notice.text);
            let advice = notice
                .remedies
                .iter()
                .filter(|hint| hint.commands.is_empty());
            lines.extend(advice.map(|hint| plain(&hint.text).into()));
            for (hint, number) in notice.choices().zip(1..) {
                lines.push(Line::from_iter([
                    format!("{number}  ").bold(),
                    plain(&hint.to_string()),
                ]));
            }
            ("Result".into(), lines)
        }
    };
    let area = draw_title(frame, area, format!("─ {title} ").bold().into());
    // The end matters most: it has the remedies, or the cursor.
    let height = |line: &Line| line.width().div_ceil(area.width.max(1).into()).max(1);
    let hidden = lines
        .iter()
        .map(height)
        .sum::<usize>()
        .saturating_sub(area.height.into());
    let paragraph = Paragraph::new(lines).wrap(Wrap { trim: false });
    frame.render_widget(
        paragraph.scroll((hidden.min(u16::MAX.into()) as u16, 0)),
        area,
    );
}
