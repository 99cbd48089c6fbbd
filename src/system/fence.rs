//! A fence that the kernel enforces: a process may write anywhere but in some folders.
//!
//! Landlock can only allow, so the fence allows everything that lies beside the way down to each
//! closed folder. To close `/src/app`, it allows each entry of `/` but `src`, and each entry of
//! `/src` but `app`. The price is that nothing new can be made directly in `/` or `/src`.

use std::path::{Path, PathBuf};

use super::disk;
use crate::error::{Error, Result};

/// The folders that a process may not write in, with the exceptions.
pub struct Fence {
    pub closed: Vec<PathBuf>,
    /// These stay writable, even inside a closed folder.
    pub open: Vec<PathBuf>,
}

impl Fence {
    /// Fails if this system cannot enforce a fence. It tries one on a thread that then ends.
    pub fn check_support() -> Result<()> {
        let attempt = std::thread::spawn(|| allow_writes_only_in(&[]));
        attempt
            .join()
            .unwrap_or_else(|_| Err(unsupported("trying it failed")))
    }

    /// Tells whether the folder is closed or holds a closed one, so that nothing can be made in it.
    pub fn is_on_the_way(&self, folder: &Path) -> bool {
        self.closed.iter().any(|closed| closed.starts_with(folder))
    }

    fn collect_writable(&self, path: PathBuf, found: &mut Vec<PathBuf>) {
        if !self.is_on_the_way(&path) {
            // A rule on a link would open what the link points at.
            if !path.is_symlink() {
                found.push(path);
            }
        } else if !self.closed.contains(&path) {
            for child in disk::children(&path).unwrap_or_default() {
                self.collect_writable(child, found);
            }
        }
    }

    /// Fences this thread and every program that it starts.
    pub fn raise(&self) -> Result<()> {
        let mut writable = Vec::new();
        for start in self.open.iter().cloned().chain([PathBuf::from("/")]) {
            self.collect_writable(start, &mut writable);
        }
        allow_writes_only_in(&writable)
    }
}

fn unsupported(cause: impl std::fmt::Display) -> Error {
    Error::failed(format!("this system cannot enforce the fence: {cause}"))
        .hint("It needs Linux 6.2 or later, with Landlock on.")
}

#[cfg(target_os = "linux")]
fn allow_writes_only_in(paths: &[PathBuf]) -> Result<()> {
    use landlock::{
        ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
        path_beneath_rules,
    };

    // The third version is the first that stops truncation.
    let writes = AccessFs::from_write(ABI::V3);
    let restrict = || {
        Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(writes)?
            .create()?
            .add_rules(path_beneath_rules(paths, writes))?
            .restrict_self()
    };
    restrict().map(drop).map_err(unsupported)
}

#[cfg(not(target_os = "linux"))]
fn allow_writes_only_in(_: &[PathBuf]) -> Result<()> {
    Err(unsupported("it has no Landlock"))
}
