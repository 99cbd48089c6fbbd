//! Making worktrees: `init`, `up`, what is carried in, `setup` and spares.

mod carrying;
mod edited_team_file;
mod existing_work;
mod fast_checkout;
mod file_times;
mod init;
mod init_commands;
mod kinds_of_repositories;
mod new_git;
mod open_files;
mod project_tools;
mod secrets;
mod setup;
mod spares;
mod sparse;
mod up;
mod up_messages;
mod warm_builds;
mod warm_tasks;
