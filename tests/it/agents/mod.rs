//! Starting and steering agents, and the hooks of their hosts.

mod claude;
mod finishing;
mod first_task;
mod hosts;
mod install;
mod moved_program;
mod new_tasks;
mod run;
mod start;
mod start_land;
mod steering;
