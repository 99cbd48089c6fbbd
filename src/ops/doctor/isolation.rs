//! Finds the links and virtual environments through which a worktree uses another checkout.
//!
//! With one of those, a teammate's tests can pass on the lead's code and not on its own.

use std::path::Path;

use bstr::ByteSlice;

use super::findings::Doctor;
use crate::carry::Matcher;
use crate::error::Result;
use crate::paths::RepoPath;
use crate::store::Teammate;
use crate::system::disk;
use crate::text;
use crate::tools::is_made_by_a_tool;

impl Doctor<'_> {
    pub(super) fn check_isolation(&mut self, teammate: &Teammate) -> Result<()> {
        let state = self.repository.store.read()?;
        let name = Some(&teammate.name);
        let asked_links = Matcher::of_key("link", &state.settings(teammate).carry.link)?
            .on_disk_of(&teammate.lead)?;
        let others = state.worktrees().filter(|other| other.id != teammate.id);
        let others: Vec<&Path> = others
            .map(|other| &*other.path)
            .chain([&*teammate.lead])
            .collect();
        let common = &self.repository.here.common;
        let is_in_other_checkout = |target: &Path| {
            let is_own = target.starts_with(&teammate.path) || target.starts_with(common);
            !is_own && others.iter().any(|top| target.starts_with(top))
        };
        let mut found = Vec::new();
        for entry in disk::walk(&teammate.path) {
            let Some(path) = RepoPath::below(&teammate.path, entry.path()) else {
                continue;
            };
            if entry.path_is_symlink() {
                let target = disk::resolve(entry.path());
                let is_meant = asked_links.covers(&path, true) && !is_made_by_a_tool(&target);
                if is_in_other_checkout(&target) && !is_meant {
                    let target = text::path(&target);
                    let problem =
                        format!("the link {path} leads into another checkout, to {target}");
                    found.push((problem, "point it at the worktree's own file, or delete it"));
                }
            } else if entry.path().ends_with("pyvenv.cfg")
                && let Some(venv) = entry.path().parent()
                && let Some(other) = checkout_named_in(venv, &teammate.path, &others)
            {
                let other = text::path(other);
                let problem = format!("the virtual environment of {path} runs code from {other}");
                found.push((
                    problem,
                    "delete it, and let `setup` make one in the worktree",
                ));
            }
        }
        let more = found.len().saturating_sub(text::LISTED);
        for (problem, remedy) in found.into_iter().take(text::LISTED) {
            self.advise(name, problem, remedy);
        }
        if more > 0 {
            let problem = format!("{more} more of its paths lead into another checkout");
            self.advise(name, problem, "deal with those above, and run this again");
        }
        Ok(())
    }
}

/// Finds another checkout whose path is in a virtual environment. One that was copied by hand
/// still names its old place, in scripts and editable installs.
fn checkout_named_in<'a>(
    venv: &Path,
    own_worktree: &Path,
    others: &[&'a Path],
) -> Option<&'a Path> {
    let mut all_text = Vec::new();
    for entry in disk::walk(venv).filter(|entry| may_name_a_checkout(entry.path())) {
        all_text.extend(std::fs::read(entry.path()).unwrap_or_default());
        all_text.push(b'\n');
    }
    let all_text = all_text.replace(own_worktree.as_os_str().as_encoded_bytes(), "");
    let is_named = |top: &&Path| {
        let top = top.as_os_str().as_encoded_bytes();
        let ends = [b"/", b"\n", b"\"", b"'"];
        ends.iter()
            .any(|end| all_text.contains_str([top, &end[..]].concat()))
    };
    others.iter().copied().find(is_named)
}

fn may_name_a_checkout(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(b"__editable__")
        || name.ends_with(b".pth")
        || name.ends_with(b".egg-link")
        || file.ends_with("bin/activate")
}
