//! A teammate's agent, whichever host runs it: how it is started, and what it is doing.
//!
//! `start`, the supervisor, the host's hooks and the agent's own `done` all write to one
//! [`AgentRecord`]. [`activity`] reads from it what `status` and `wait` show.

mod activity;
pub mod brief;
pub mod command;
pub mod fence;
pub mod inbox;
pub mod job;
pub mod launch;
pub mod messages;
mod migrate;
pub mod one_run;
pub mod record;
mod screen;
pub mod send_back;
pub mod stash;
pub mod sync_notice;
pub mod tmux;
pub mod transcript;
pub mod turns;

pub use self::activity::{Activity, AgentState, activity, ended_at_error};
pub use self::command::{end_leftovers, is_inside_one};
pub use self::record::{AgentRecord, Ending};
