//! A fence that the kernel enforces: write anywhere but in the named folders.
//!
//! Landlock can only allow, so the fence allows everything beside the way down to each closed
//! folder. Nothing new can be made directly in a folder on that way.

use std::path::{Path, PathBuf};

use super::disk;
use crate::error::{Error, Result};

pub struct Fence {
    pub closed: Vec<PathBuf>,
    /// Writable, even inside a closed folder.
    pub open: Vec<PathBuf>,
}

impl Fence {
    pub fn is_on_the_way(&self, folder: &Path) -> bool {
        self.closed.iter().any(|closed| closed.starts_with(folder))
    }

    fn writable(&self, path: PathBuf, found: &mut Vec<PathBuf>) {
        if !self.is_on_the_way(&path) {
            // A rule on a link would open what it points at.
            found.extend((!path.is_symlink()).then_some(path));
        } else if !self.closed.contains(&path) {
            for child in disk::children(&path).unwrap_or_default() {
                self.writable(child, found);
            }
        }
    }

    /// Fences this thread and every program that it starts.
    pub fn raise(&self) -> Result<()> {
        let mut writable = Vec::new();
        for start in self.open.iter().cloned().chain([PathBuf::from("/")]) {
            self.writable(start, &mut writable);
        }
        allow_writes_only_in(&writable).map_err(|cause| {
            Error::failed(format!("this system cannot enforce --fence: {cause}"))
                .hint("It needs Linux 6.2 or later, with Landlock on.")
        })
    }
}

#[cfg(target_os = "linux")]
fn allow_writes_only_in(paths: &[PathBuf]) -> Result<(), landlock::RulesetError> {
    use landlock::{
        ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
        path_beneath_rules,
    };

    // The third version is the first that stops truncation.
    let writes = AccessFs::from_write(ABI::V3);
    let ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(writes)?;
    ruleset
        .create()?
        .add_rules(path_beneath_rules(paths, writes))?
        .restrict_self()
        .map(drop)
}

#[cfg(not(target_os = "linux"))]
fn allow_writes_only_in(_: &[PathBuf]) -> Result<(), &'static str> {
    Err("it has no Landlock")
}
