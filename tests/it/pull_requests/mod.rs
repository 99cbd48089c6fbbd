//! Shipping by pull request.

mod forges;
mod gitea;
mod lifecycle;
mod pushing;
mod removed_changes;
mod rewritten_branches;
mod what_stops_a_push;
