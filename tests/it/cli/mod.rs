//! The command line: what is typed, and what is printed.

mod bad_input;
mod debug_log;
mod hints;
mod live_view;
mod log;
mod option_pairs;
mod reports;
mod short_commands;
mod terminal;
