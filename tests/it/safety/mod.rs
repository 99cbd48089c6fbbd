//! Nothing is lost: removal, rescues, `undo`, crashes and stored formats.

mod concurrent_commands;
mod crashes;
mod doctor;
mod kept_work;
mod kinds_of_files;
mod restore;
mod set_aside;
mod stored_formats;
mod undo_by_revert;
mod unreadable_worktrees;
