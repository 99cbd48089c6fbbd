//! What the ledger and git's reflogs prove about the commits on a teammate's branch.
//!
//! A branch holds more than its teammate's work. To git, all of these commits look alike:
//!
//! ```text
//! main      A---K'         The lead amended K, so main has dropped it. It is *withdrawn*.
//!            \
//! web         K---W---M    W was made in web's worktree. It is web's *own*.
//!                    /
//! api          ...--P      P was made in api's worktree, and api still has it. It is *borrowed*.
//! ```
//!
//! Nothing here guesses. Each answer rests on a reflog entry or on a record of teamtree's.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::Merger;
use crate::error::Result;
use crate::git::{Oid, RefMove, Repo, Upstream};
use crate::names::{Branch, Id};
use crate::ownership::Mode;
use crate::store::{Evidence, Landing, State, Teammate};
use crate::workspace::Workspace;

/// The facts about all teammates' histories, each of which is read once.
pub struct History<'a> {
    pub repo: &'a Repo,
    pub state: &'a State,
    pub merger: Merger<'a>,
    /// Landings that this command has seen for itself, and that the ledger does not have yet.
    pub observed: Vec<Landing>,
    ws: &'a Workspace,
    makers: OnceLock<HashMap<Oid, Vec<Id>>>,
    reflogs: Mutex<HashMap<String, Arc<Vec<RefMove>>>>,
}

impl<'a> History<'a> {
    pub fn new(ws: &'a Workspace, state: &'a State) -> Result<History<'a>> {
        let repo = ws.repo()?;
        Ok(History {
            repo,
            state,
            merger: Merger::new(repo, state, &[]),
            observed: Vec::new(),
            ws,
            makers: OnceLock::new(),
            reflogs: Mutex::default(),
        })
    }

    /// Takes more landings into account from now on.
    pub fn observe(&mut self, landings: Vec<Landing>) {
        self.observed.extend(landings);
        self.merger = Merger::new(self.repo, self.state, &self.observed);
    }

    /// Lists the landings since the teammate was made, whoever's they are.
    pub fn landings_since(&self, mate: &Teammate) -> impl Iterator<Item = &Landing> {
        let all = self.state.ledger.iter().chain(&self.observed);
        all.filter(|landing| landing.time >= mate.created)
    }

    /// Lists the commits of `tip` that have not reached `target` in any way, parents first.
    pub fn unlanded(&self, mate: &Teammate, tip: Oid, target: Oid) -> Result<Vec<Oid>> {
        let by_descent = self.repo.commits_only_in(tip, &[target])?;
        if by_descent.is_empty() {
            return Ok(by_descent);
        }
        let mut landed = vec![target];
        for landing in self.landings_since(mate) {
            if landing.evidence != Evidence::Merged && self.repo.contains(target, landing.commit)? {
                landed.push(landing.tip);
            }
        }
        if landed.len() == 1 {
            Ok(by_descent)
        } else {
            self.repo.commits_only_in(tip, &landed)
        }
    }

    /// Finds the teammate in whose worktree a commit was made.
    pub fn maker(&self, commit: Oid) -> Option<&'a Teammate> {
        self.state.by_id(*self.makers().get(&commit)?.first()?)
    }

    /// Tells whether a commit was made in this teammate's worktree.
    pub fn has_made(&self, mate: &Teammate, commit: Oid) -> bool {
        self.makers()
            .get(&commit)
            .is_some_and(|makers| makers.contains(&mate.id))
    }

    /// Tells the merger of each commit that this teammate and another have both made.
    pub fn find_coincidences(&self, mate: &Teammate, unlanded: &[Oid]) -> Result<()> {
        for &next in unlanded {
            if let Some(&commit) = self.repo.parents(next)?.first()
                && self.has_made(mate, commit)
                && (self.makers()[&commit].len() > 1 || !unlanded.contains(&commit))
                && self.is_also_made_by_another(mate, commit)?
            {
                self.merger.note_coincidence(commit, next);
            }
        }
        Ok(())
    }

    /// Tells whether another teammate has made the same commit.
    ///
    /// Work that is only borrowed never lands without its maker. So a commit that has landed with
    /// another teammate alone was that one's own.
    fn is_also_made_by_another(&self, mate: &Teammate, commit: Oid) -> Result<bool> {
        let mut has_other_maker = self.makers()[&commit].len() > 1;
        for landing in self.landings_since(mate) {
            if !self.repo.contains(landing.tip, commit)? {
                continue;
            }
            if landing.is_of(mate) {
                return Ok(false);
            }
            if landing.evidence == Evidence::Merged && self.repo.has_commit(landing.commit) {
                let before = landing
                    .from
                    .unwrap_or(self.repo.parents(landing.commit)?[0]);
                has_other_maker |= !self.repo.contains(before, commit)?;
            }
        }
        Ok(has_other_maker)
    }

    /// Returns the teammates that made each commit. The first call reads the worktrees' reflogs.
    pub fn makers(&self) -> &HashMap<Oid, Vec<Id>> {
        self.makers.get_or_init(|| {
            let mut makers: HashMap<Oid, Vec<Id>> = HashMap::new();
            for mate in self.state.teammates() {
                // Without a reflog nothing is proven, so a commit counts for whoever has it.
                let made = self
                    .ws
                    .admin(mate)
                    .and_then(|admin| self.repo.commits_made_in(&admin.0));
                for commit in made.into_iter().flatten() {
                    makers.entry(commit).or_default().push(mate.id);
                }
            }
            makers
        })
    }

    /// Lists the teammates that this one is after, in order, with their tips.
    pub fn predecessors(&self, mate: &'a Teammate) -> Result<Vec<(&'a Teammate, Oid)>> {
        let mut found = Vec::new();
        for first in self.state.before(mate)? {
            if writes_beside(first, mate)
                && let Some(tip) = self.repo.tip(&first.branch())?
                && tip != first.base
            {
                found.push((first, tip));
            }
        }
        Ok(found)
    }

    /// Finds the newest of the `unlanded` commits that other teammates made and still have.
    pub fn borrowed(&self, mate: &Teammate, unlanded: &[Oid]) -> Result<Vec<(&'a Teammate, Oid)>> {
        let mut newest: Vec<(&Teammate, Oid)> = Vec::new();
        for &commit in unlanded.iter().rev() {
            let Some(maker) = self
                .maker(commit)
                .filter(|maker| writes_beside(maker, mate))
            else {
                continue;
            };
            let mut is_covered = self.has_made(mate, commit);
            for (_, later) in newest.iter().filter(|(other, _)| other.id == maker.id) {
                is_covered |= self.repo.contains(*later, commit)?;
            }
            if !is_covered && self.still_has(maker, commit)? {
                newest.push((maker, commit));
            }
        }
        newest.reverse();
        Ok(newest)
    }

    fn still_has(&self, mate: &Teammate, commit: Oid) -> Result<bool> {
        match self.repo.tip(&mate.branch())? {
            Some(tip) => Ok(self.repo.contains(tip, commit)?
                || mate.ships_by_push() && self.merger.holds(tip, commit)?),
            None => Ok(false),
        }
    }

    /// Lists the commits that teamtree put on the target for a landing.
    pub fn commits_of(&self, landing: &Landing) -> Vec<Oid> {
        match landing.from {
            _ if landing.evidence == Evidence::Observed => Vec::new(),
            Some(from) => self
                .repo
                .commits_between(&[landing.commit], &[from])
                .unwrap_or_default(),
            None => vec![landing.commit],
        }
    }

    /// Picks those of the `unlanded` commits that the teammate made, or has landed before.
    pub fn own(&self, mate: &Teammate, unlanded: &[Oid]) -> Result<HashSet<Oid>> {
        let mut landed = HashSet::new();
        for landing in self
            .landings_since(mate)
            .filter(|landing| landing.is_of(mate))
        {
            if self.repo.has_commit(landing.tip) && self.repo.has_commit(landing.commit) {
                let mut first_parent = self.repo.parents(landing.commit)?;
                first_parent.truncate(1);
                let before = match landing.from {
                    Some(from) => vec![from],
                    None => first_parent,
                };
                landed.extend(self.repo.commits_only_in(landing.tip, &before)?);
            }
        }
        let is_own = |commit: &Oid| match self.maker(*commit) {
            Some(_) => self.has_made(mate, *commit),
            None => landed.contains(commit),
        };
        let mut own: HashSet<Oid> = unlanded.iter().copied().filter(is_own).collect();
        for commit in self.picked_out_of_landings(mate)? {
            own.remove(&commit);
        }
        Ok(own)
    }

    /// Lists the teammate's commits that the target has dropped while it kept others that landed
    /// with them. To take a whole landing back is to undo it, but this is to reject those commits.
    fn picked_out_of_landings(&self, mate: &Teammate) -> Result<Vec<Oid>> {
        let mut rejected = Vec::new();
        for landing in self.landings_since(mate).filter(|it| it.is_of(mate)) {
            let Some(target) = landing.target.as_ref().filter(|_| landing.from.is_some()) else {
                continue;
            };
            let target = self.repo.tip(target)?.unwrap_or(mate.base);
            let dropped = self.repo.commits_between(&[landing.commit], &[target])?;
            let mut made = self.commits_of(landing);
            made.retain(|commit| self.has_made(mate, *commit));
            if made.iter().any(|commit| !dropped.contains(commit)) {
                rejected.extend(made.into_iter().filter(|commit| dropped.contains(commit)));
            }
        }
        Ok(rejected)
    }

    /// Picks those of the `unlanded` commits that their source once had and has dropped.
    ///
    /// The source is the target, its upstream, or another teammate. `offered` are the tips of the
    /// teammates whose commits are still meant to land.
    pub fn withdrawn(
        &self,
        mate: &Teammate,
        unlanded: &[Oid],
        target: Oid,
        upstream: Option<&Upstream>,
        offered: &[Oid],
    ) -> Result<Vec<Oid>> {
        let Some(&tip) = unlanded.last() else {
            return Ok(Vec::new());
        };
        // What a teammate made is for it to offer again, after an `undo` for example.
        let own = self.own(mate, unlanded)?;
        if own.len() == unlanded.len() {
            return Ok(Vec::new());
        }
        let among: HashSet<Oid> = unlanded.iter().copied().collect();
        // This picks the unlanded commits that are in the history of any of the tips.
        let reached_from = |tips: Vec<Oid>| -> Result<HashSet<Oid>> {
            let mut reached = among.clone();
            if tips.is_empty() {
                reached.clear();
                return Ok(reached);
            }
            for commit in self
                .repo
                .commits_only_in(tip, &[tips, vec![target]].concat())?
            {
                reached.remove(&commit);
            }
            Ok(reached)
        };

        let mut former = self.former_tips(mate)?;
        let imports = mate.imports.iter().map(|import| import.commit);
        former.extend(imports.filter(|commit| among.contains(commit)));
        for &commit in unlanded {
            if let Some(maker) = self
                .maker(commit)
                .filter(|maker| writes_beside(maker, mate))
                && !offered.contains(&commit)
                && !self.still_has(maker, commit)?
            {
                former.push(commit);
            }
        }
        let mut withdrawn = reached_from(former)?;
        if let Some(upstream) = upstream {
            let once = reached_from(commits_in(&self.reflog(&upstream.reference)?))?;
            withdrawn.extend(once.difference(&reached_from(vec![upstream.tip])?));
        }
        if withdrawn.is_empty() {
            return Ok(Vec::new());
        }

        let on_offer = reached_from(offered.to_vec())?;
        let mut found = Vec::new();
        for &commit in unlanded.iter().filter(|commit| withdrawn.contains(commit)) {
            let is_offered = on_offer.contains(&commit) && self.is_offered(mate, commit)?;
            if !own.contains(&commit) && !is_offered {
                found.push(commit);
            }
        }
        Ok(found)
    }

    /// Tells whether a commit that another teammate has is that one's work, and not one more copy
    /// of something that was withdrawn.
    fn is_offered(&self, mate: &Teammate, commit: Oid) -> Result<bool> {
        if let Some(maker) = self.maker(commit) {
            return self.still_has(maker, commit);
        }
        for former in self.former_tips(mate)? {
            if self.repo.contains(former, commit)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Lists the commits at which the teammate's target has been.
    fn former_tips(&self, mate: &Teammate) -> Result<Vec<Oid>> {
        let Some(target) = &mate.target else {
            return Ok(Vec::new());
        };
        let mut tips = commits_in(&self.reflog(&target.reference())?);
        // A bare repository keeps no reflog, but the ledger knows of teamtree's own moves.
        let is_on_target = |landing: &&Landing| {
            landing.evidence != Evidence::Observed && landing.target.as_ref() == Some(target)
        };
        tips.extend(
            self.landings_since(mate)
                .filter(is_on_target)
                .map(|landing| landing.commit),
        );
        Ok(tips)
    }

    /// Lists the commits that the target had during the teammate's life and has no more, parents
    /// first. It leaves out the work of present teammates, who may land it again.
    pub fn dropped_lately(
        &self,
        mate: &Teammate,
        branch: &Branch,
        target: Oid,
    ) -> Result<Vec<Oid>> {
        let moves = self.reflog(&branch.reference())?;
        // The count is exact unless old entries have expired, and the time is exact to a second.
        let by_count = moves
            .len()
            .saturating_sub(mate.earlier_target_moves.unwrap_or(usize::MAX));
        let by_time = moves
            .iter()
            .take_while(|entry| entry.time > mate.created.as_second())
            .count();
        let tips = commits_in(&moves[..by_count.max(by_time)]);

        let mut dropped = self.repo.commits_between(&tips, &[target])?;
        dropped.retain(|commit| self.maker(*commit).is_none());
        for landing in &self.state.ledger {
            if dropped.contains(&landing.commit)
                && self.state.teammates().any(|it| landing.is_of(it))
            {
                let landed = self.commits_of(landing);
                dropped.retain(|commit| !landed.contains(commit));
            }
        }
        Ok(dropped)
    }

    fn reflog(&self, reference: &str) -> Result<Arc<Vec<RefMove>>> {
        let mut reflogs = self.reflogs.lock().unwrap_or_else(PoisonError::into_inner);
        if !reflogs.contains_key(reference) {
            reflogs.insert(reference.to_owned(), Arc::new(self.repo.reflog(reference)?));
        }
        Ok(reflogs[reference].clone())
    }

    /// Reduces commits, given parents first, to those that are no ancestor of another among them.
    pub fn newest_of(&self, commits: &[Oid]) -> Result<Vec<Oid>> {
        let mut newest: Vec<Oid> = Vec::new();
        'commits: for &commit in commits.iter().rev() {
            for &later in &newest {
                if self.repo.contains(later, commit)? {
                    continue 'commits;
                }
            }
            newest.push(commit);
        }
        Ok(newest)
    }
}

/// Tells whether `other` is another teammate whose work lands where this one's does.
fn writes_beside(other: &Teammate, mate: &Teammate) -> bool {
    other.id != mate.id && other.rights.mode == Mode::Write && other.target == mate.target
}

/// Lists the commits that these reflog entries name, each once.
fn commits_in(moves: &[RefMove]) -> Vec<Oid> {
    let mut commits: Vec<Oid> = moves
        .iter()
        .flat_map(|entry| entry.commits.clone())
        .collect();
    commits.sort();
    commits.dedup();
    commits
}
