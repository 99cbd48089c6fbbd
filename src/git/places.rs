//! Reads from git's config which remote branches belong to a local one, and where a push goes.

use bstr::ByteSlice;

use super::config::WAS_NOT_SET;
use super::{Oid, RefChange, Repo};
use crate::error::Result;
use crate::names::{Branch, RemoteBranch};
use crate::problem::RemoteProblem;

impl Repo {
    /// Reads a target as it was typed. A name that starts with that of a remote means its branch.
    pub fn target_named(&self, typed: &Branch) -> Result<Branch> {
        let as_remote = Branch::remote(typed.as_str());
        Ok(match self.split_remote(&as_remote)? {
            Some(_) => as_remote,
            None => typed.clone(),
        })
    }

    /// Finds the remote branch that a target is, or that a local one has as its upstream.
    pub fn remote_of(&self, target: &Branch) -> Result<Option<RemoteBranch>> {
        match self.upstream(target) {
            Some(upstream) if upstream.is_same_branch => {
                self.split_remote(&Branch::new(&upstream.reference))
            }
            _ => self.split_remote(target),
        }
    }

    /// Lists the names of the remotes, with `origin` first.
    pub fn remotes(&self) -> Result<Vec<String>> {
        let urls = self.config()?.subsections("remote", "url");
        let mut names: Vec<String> = urls.map(|(name, _)| name.to_owned()).collect();
        names.dedup();
        names.sort_by_key(|name| name != "origin");
        Ok(names)
    }

    /// Finds a branch that only a remote has, with its tip as last fetched. As with `git switch stable`,
    /// the plain name means that branch, and `checkout.defaultRemote` decides among remotes that differ.
    pub fn only_on_remote(&self, branch: &Branch) -> Result<Option<(RemoteBranch, Oid)>> {
        if branch.is_remote() || self.tip(branch)?.is_some() {
            return Ok(None);
        }
        let preferred = self.setting("checkout.defaultremote")?;
        let mut found = Vec::new();
        for remote in self.remotes()? {
            let branch = branch.clone();
            let place = RemoteBranch { remote, branch };
            match self.tip(&place.tracking())? {
                Some(tip) if preferred.as_ref() == Some(&place.remote) => {
                    return Ok(Some((place, tip)));
                }
                Some(tip) => found.push((place, tip)),
                None => {}
            }
        }
        if found.iter().any(|(_, tip)| *tip != found[0].1) {
            let places = found.into_iter().map(|(place, _)| place).collect();
            return Err(RemoteProblem::OnSeveralRemotes { branch, places }.into());
        }
        Ok(found.into_iter().next())
    }

    /// Finds the name that `git branch -m` has given to a branch which is gone. There is no answer if
    /// several branches have the rename in their reflogs, as a copy does.
    pub fn new_name_of(&self, old: &Branch) -> Result<Option<Branch>> {
        if old.is_remote() || self.tip(old)?.is_some() {
            return Ok(None);
        }
        let mut renamed = Vec::new();
        for (reference, _) in self.refs_under("refs/heads/")? {
            let branch = Branch::new(&reference);
            if self.was_renamed(old, &branch)? {
                renamed.push(branch);
            }
        }
        if renamed.len() > 1 {
            return Ok(None);
        }
        Ok(renamed.pop())
    }

    /// Returns the tip of a branch, or of the remote's branch from which it would be made.
    pub fn tip_here_or_on_remote(&self, branch: &Branch) -> Result<Option<Oid>> {
        match self.tip(branch)? {
            Some(tip) => Ok(Some(tip)),
            None => Ok(self.only_on_remote(branch)?.map(|(_, tip)| tip)),
        }
    }

    /// Makes a local target that is missing: from the remote's branch of that name, or else at `base`.
    pub fn make_target(&self, target: &Branch, base: Oid) -> Result<()> {
        if let Some((place, tip)) = self.only_on_remote(target)? {
            self.change_refs([RefChange::Create(target.reference(), tip)])?;
            self.set_upstream(target, &place)?;
        } else if self.tip(target)?.is_none() {
            self.change_refs([RefChange::Create(target.reference(), base)])?;
        }
        Ok(())
    }

    fn split_remote(&self, branch: &Branch) -> Result<Option<RemoteBranch>> {
        if !branch.is_remote() {
            return Ok(None);
        }
        // A remote's name may have a slash in it too, so the longest one that fits is meant.
        let splits = self
            .config()?
            .subsections("remote", "url")
            .filter_map(|(remote, _)| {
                let rest = branch.as_str().strip_prefix(remote)?.strip_prefix('/')?;
                Some(RemoteBranch {
                    remote: remote.to_owned(),
                    branch: Branch::new(rest),
                })
            });
        Ok(splits.max_by_key(|split| split.remote.len()))
    }

    fn setting(&self, key: &str) -> Result<Option<String>> {
        Ok(self
            .config()?
            .get(key)
            .map(|value| value.to_str_lossy().into_owned()))
    }

    pub fn url_of(&self, remote: &str) -> Result<Option<String>> {
        self.setting(&format!("remote.{remote}.url"))
    }

    pub fn has_remote(&self, remote: &str) -> Result<bool> {
        Ok(self.url_of(remote)?.is_some())
    }

    /// Finds the remote branch that a branch is set to pull from, whether that exists or not.
    pub fn upstream_place(&self, branch: &Branch) -> Result<Option<RemoteBranch>> {
        let remote = self.setting(&format!("branch.{branch}.remote"))?;
        let merge = self.setting(&format!("branch.{branch}.merge"))?;
        match (remote, merge) {
            (Some(remote), Some(merge))
                if merge.starts_with("refs/heads/") && self.has_remote(&remote)? =>
            {
                let branch = Branch::new(&merge);
                Ok(Some(RemoteBranch { remote, branch }))
            }
            _ => Ok(None),
        }
    }

    /// Finds the branch of the same name on the remote to which git would push a branch. Where
    /// nothing is set, that is the target's remote.
    pub fn push_place(&self, branch: &Branch, target: &RemoteBranch) -> Result<RemoteBranch> {
        let mut place = target.beside(branch);
        for key in [
            format!("branch.{branch}.pushremote"),
            "remote.pushdefault".into(),
            format!("branch.{branch}.remote"),
        ] {
            if let Some(remote) = self.setting(&key)?.filter(|remote| remote != ".") {
                if !self.has_remote(&remote)? {
                    return Err(RemoteProblem::NoSuchPushRemote { key: &key }.into());
                }
                place.remote = remote;
                break;
            }
        }
        Ok(place)
    }

    /// Lists the remote branches to which plain git may have pushed a branch. The target is left out.
    pub fn places_of(&self, branch: &Branch, target: &RemoteBranch) -> Result<Vec<RemoteBranch>> {
        let mut places = Vec::new();
        if let Some(upstream) = self.upstream_place(branch)? {
            places.push(upstream);
        }
        // A setting that names no remote is left for `push` to report.
        if let Ok(place) = self.push_place(branch, target) {
            places.push(place);
        }
        places.retain(|place| place.branch != target.branch);
        places.dedup();
        Ok(places)
    }

    /// Lists the local branches that are set to pull from a remote's.
    pub fn branches_with_upstream(&self) -> Result<Vec<Branch>> {
        let config = self.config()?;
        let branches = config.subsections("branch", "merge");
        Ok(branches.map(|(name, _)| Branch::new(name)).collect())
    }

    pub fn unset_upstream(&self, branch: &Branch) -> Result<()> {
        for key in ["merge", "remote"] {
            self.edit_config(
                &["--unset-all", &format!("branch.{branch}.{key}")],
                &[0, WAS_NOT_SET],
            )?;
        }
        Ok(())
    }

    pub fn set_upstream(&self, branch: &Branch, place: &RemoteBranch) -> Result<()> {
        if self.upstream_place(branch)?.as_ref() == Some(place) {
            return Ok(());
        }
        for (key, value) in [
            ("merge", &place.branch.reference()),
            ("remote", &place.remote),
        ] {
            self.edit_config(
                &["--replace-all", &format!("branch.{branch}.{key}"), value],
                &[0],
            )?;
        }
        Ok(())
    }
}
