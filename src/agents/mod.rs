//! A teammate's agent, whichever host runs it: how it is started, and what it is doing.
//!
//! teamtree knows of an agent in two ways. `start` and `run` note that they have launched one, and
//! the host's hooks report each turn. [`activity`] puts the two together for `status` and `wait`.

mod activity;
pub mod command;
pub mod fence;
pub mod inbox;
pub mod launch;
pub mod news;
pub mod stash;
pub mod tmux;
pub mod transcript;
pub mod turns;

pub use self::activity::{Activity, AgentState, Ending, activity, cut_short};
pub use self::command::{end_leftovers, is_inside_one};
