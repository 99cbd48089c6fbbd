//! Ownership among all clones that share a target.
//!
//! Each clone publishes its teammates' patterns in one ref on the remote. To take new files, it
//! fetches that ref, checks for overlap, and pushes a new version on condition that the ref has not
//! moved. Of two clones that race, one push fails; that clone fetches again and sees the overlap.
//!
//! What was fetched is kept in the state, so the guards know of it without the network.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bstr::ByteSlice;
use jiff::Timestamp;

use super::record::{self, CloneFile, PublishedPatterns, RENEW_AFTER};
use crate::error::{Error, Result};
use crate::git::{Entry, Oid, PushHook, RemoteBranch, RemoteUpdate};
use crate::names::{Branch, Id};
use crate::ownership::{Mode, Pattern, Policy, Search};
use crate::paths::RepoPath;
use crate::problem::RemoteProblem;
use crate::safety::queue::{self, TargetLock};
use crate::store::{RemoteTeammate, State, Teammate};
use crate::system::interrupt;
use crate::team::{Effect, Progress, Repository};

/// How often a clone may lose the race for the ref before it gives up.
const ATTEMPTS: usize = 100;

/// Tells whether a pattern of a teammate must be free in all other clones for the command to go on.
pub type Needed<'a> = &'a dyn Fn(&Teammate, &Pattern) -> bool;

pub fn is_on(state: &State) -> bool {
    state
        .teams
        .iter()
        .any(|team_settings| team_settings.settings.remote_ownership)
}

/// Makes sure of the patterns that `planned` has and `before` lacks. The caller holds the returned
/// turn until it has applied its plan, so that no other command publishes an older state meanwhile.
pub fn reserve(
    repository: &Repository,
    before: &State,
    planned: &State,
    effect: Effect,
) -> Result<Option<TargetLock>> {
    let is_new = |teammate: &Teammate, pattern: &Pattern| {
        let old = before
            .by_id(teammate.id)
            .filter(|old| old.target == teammate.target && before.settings(old).remote_ownership);
        !old.is_some_and(|old| patterns_of(old).any(|known| known.text == pattern.text))
    };
    // A gift stays within this clone, so what the clone holds already needs no word from the
    // remote.
    let is_needed = |teammate: &Teammate, pattern: &Pattern| {
        is_new(teammate, pattern) && !is_held_here(before, teammate, pattern)
    };
    let takes_more = |teammate: &Teammate| {
        takes_part(planned, teammate)
            && patterns_of(teammate).any(|pattern| is_needed(teammate, pattern))
    };
    if !planned.teammates().any(takes_more) {
        return Ok(None);
    }
    let turn = queue::wait_for_remote(repository)?;
    publish(repository, planned, planned, &is_needed, effect)?;
    Ok(Some(turn))
}

/// Publishes the state as it is now, for the targets that `before` had. That frees what has been
/// given up. If the remote is out of reach, a later command does it, or else the lease runs out.
pub fn refresh(repository: &Repository, before: &State) {
    if is_on(before)
        && let Ok(_turn) = queue::wait_for_remote(repository)
        && let Ok(state) = repository.store.read()
    {
        let _ = publish(repository, before, &state, &|_, _| false, Effect::Apply);
    }
}

/// Makes sure of the patterns that `needed` picks, and publishes all that `state` holds.
pub fn publish(
    repository: &Repository,
    with_targets: &State,
    state: &State,
    needed: Needed,
    effect: Effect,
) -> Result<()> {
    let members = with_targets
        .teammates()
        .filter(|teammate| takes_part(with_targets, teammate));
    let leads: BTreeMap<_, _> = members
        .map(|teammate| (&teammate.target, teammate))
        .collect();
    for (target, model) in leads {
        let remote = target
            .as_ref()
            .map(|target| repository.git()?.remote_of(target))
            .transpose()?
            .flatten();
        let (Some(target), Some(remote)) = (target, remote) else {
            return Err(RemoteProblem::OwnershipNeedsRemote {
                target: target.as_ref(),
            }
            .into());
        };
        let lead = &repository.lead_of(model)?.top;
        Exchange {
            repository,
            state,
            target,
            remote,
            lead,
            needed,
        }
        .run(effect)?;
    }
    Ok(())
}

fn takes_part(state: &State, teammate: &Teammate) -> bool {
    state.settings(teammate).remote_ownership && teammate.rights.mode == Mode::Write
}

fn patterns_of(teammate: &Teammate) -> impl Iterator<Item = &Pattern> {
    teammate
        .rights
        .owns
        .iter()
        .chain(teammate.rights.claims.iter().map(|claim| &claim.pattern))
}

fn is_held_here(state: &State, teammate: &Teammate, pattern: &Pattern) -> bool {
    let mut search = Search::new(state.case);
    let holders = state.peers(&teammate.target).filter(|teammate| {
        takes_part(state, teammate) && !patterns_of(teammate).any(Pattern::excludes)
    });
    let mut owned = holders.flat_map(|holder| &holder.rights.owns);
    // Where the search gives up, nothing is proven, and the remote is asked.
    pattern.excludes() || owned.any(|wider| search.is_inside(pattern, wider).is_ok_and(|is| is))
}

/// One exchange with the remote about one target.
struct Exchange<'a> {
    repository: &'a Repository,
    state: &'a State,
    target: &'a Branch,
    remote: RemoteBranch,
    lead: &'a std::path::Path,
    needed: Needed<'a>,
}

impl Exchange<'_> {
    fn run(&self, effect: Effect) -> Result<()> {
        let repository = self.repository;
        if repository.options.is_offline {
            let known = self
                .state
                .colleagues(self.target)
                .cloned()
                .collect::<Vec<_>>();
            return self.holdings(&known).map(drop);
        }
        repository.report(Progress::Working("Asking who owns what"));
        let own_name = self.own_file_name(effect)?;
        let out_of_reach = |cause| Error::from(RemoteProblem::OwnersOutOfReach { cause });
        let mut record = self.fetch().map_err(out_of_reach)?;
        for attempt in 1.. {
            let files = record::read(repository.git()?, record)?;
            let others = files
                .iter()
                .filter(|(name, file)| *name != own_name && file.is_current());
            let colleagues: Vec<RemoteTeammate> = others
                .flat_map(|(_, file)| file.colleagues(self.target))
                .collect();
            let holdings = self.holdings(&colleagues);
            if effect == Effect::DryRun {
                return holdings.map(drop);
            }
            self.remember(colleagues)?;
            let Some(next) = self.next_record(record, &files, &own_name, holdings?)? else {
                break;
            };

            let update = RemoteUpdate {
                reference: self.reference(),
                expected: record,
                to: next,
            };
            let Err(cause) =
                repository
                    .git()?
                    .push(self.lead, &self.remote.remote, &update, PushHook::Skipped)
            else {
                break;
            };
            std::thread::sleep(Duration::from_millis(fastrand::u64(
                ..20 * attempt.min(10) as u64,
            )));
            interrupt::check()?;
            let latest = self.fetch().map_err(out_of_reach)?;
            // The loser of a race may look before the winner's push is through, so it looks again.
            if latest == record && attempt > 2 || attempt == ATTEMPTS {
                return Err(out_of_reach(cause));
            }
            record = latest;
        }
        Ok(())
    }

    fn reference(&self) -> String {
        format!("refs/teamtree/owners/{}", self.remote.branch)
    }

    fn fetch(&self) -> Result<Option<Oid>> {
        let repo = self.repository.git()?;
        let local = format!(
            "refs/teamtree/remotes/{}/{}",
            self.remote.remote, self.remote.branch
        );
        repo.fetch(
            self.lead,
            &self.remote.remote,
            &[format!("+{}*:{local}*", self.reference())],
        )?;
        let fetched = repo
            .refs_under(&local)?
            .into_iter()
            .find(|(name, _)| *name == local);
        Ok(fetched.map(|(_, record)| record))
    }

    fn own_file_name(&self, effect: Effect) -> Result<RepoPath> {
        let id = self.repository.change_state(effect, |state| {
            Ok(*state.clone_id.get_or_insert_with(Id::random))
        })?;
        Ok(RepoPath::new(format!("{id}.json")))
    }

    fn remember(&self, colleagues: Vec<RemoteTeammate>) -> Result<()> {
        self.repository.store.update(|state| {
            state
                .colleagues
                .retain(|known| known.target != *self.target);
            state.colleagues.extend(colleagues);
            Ok(())
        })
    }

    /// Lists the patterns that this clone can publish. One that overlaps a colleague's is an error
    /// if it is needed, and is otherwise left out.
    fn holdings(&self, colleagues: &[RemoteTeammate]) -> Result<Vec<PublishedPatterns>> {
        let target = Some(self.target.clone());
        let ours = self.state.policy(&target);
        let mut search = Search::new(self.state.case);
        let mut holdings = Vec::new();
        for teammate in self
            .state
            .peers(&target)
            .filter(|teammate| takes_part(self.state, teammate))
        {
            let mut patterns = Vec::new();
            for pattern in patterns_of(teammate) {
                match overlap(&ours, teammate, pattern, colleagues, &mut search)? {
                    None => patterns.push(pattern.text.clone()),
                    Some((colleague, path)) if (self.needed)(teammate, pattern) => {
                        let until = colleague.lapses().strftime("%Y-%m-%d").to_string();
                        return Err(RemoteProblem::HeldElsewhere {
                            name: &teammate.name,
                            pattern,
                            path,
                            holder: colleague.to_string(),
                            until,
                        }
                        .into());
                    }
                    Some(_) => {}
                }
            }
            holdings.push(PublishedPatterns {
                name: teammate.name.clone(),
                patterns,
            });
        }
        Ok(holdings)
    }

    /// Makes the record with this clone's file as it should be, unless it is so already.
    fn next_record(
        &self,
        record: Option<Oid>,
        files: &[(RepoPath, CloneFile)],
        own_name: &RepoPath,
        teammates: Vec<PublishedPatterns>,
    ) -> Result<Option<Oid>> {
        let repo = self.repository.git()?;
        let now = Timestamp::now();
        let is_up_to_date = match files.iter().find(|(name, _)| name == own_name) {
            Some((_, file)) => {
                file.teammates == teammates && now.duration_since(file.renewed) < RENEW_AFTER
            }
            None => teammates.is_empty(),
        };
        if is_up_to_date {
            return Ok(None);
        }
        let lapsed: BTreeSet<_> = files
            .iter()
            .filter(|(_, file)| !file.is_current())
            .map(|(name, _)| name)
            .collect();
        let mut entries = record::entries(repo, record)?;
        entries
            .retain(|(name, entry)| entry.is_file() && name != own_name && !lapsed.contains(name));
        if !teammates.is_empty() {
            let who = repo
                .config()?
                .get("user.name")
                .unwrap_or_default()
                .to_str_lossy()
                .into_owned();
            let json = serde_json::json!(CloneFile {
                who,
                renewed: now,
                teammates
            });
            entries.push((
                own_name.clone(),
                Entry::file(repo.write_blob(json.to_string().as_bytes())?),
            ));
        }
        // The commit has no parent, so the ref never grows a history.
        repo.throwaway(repo.flat_tree(&entries)?, &[]).map(Some)
    }
}

/// Finds a path that both the pattern and a colleague would own.
fn overlap<'a>(
    ours: &Policy,
    teammate: &Teammate,
    pattern: &Pattern,
    colleagues: &'a [RemoteTeammate],
    search: &mut Search,
) -> Result<Option<(&'a RemoteTeammate, RepoPath)>> {
    if pattern.excludes() {
        return Ok(None);
    }
    for colleague in colleagues {
        let members = vec![(&colleague.name, &colleague.rights)];
        let theirs = Policy::new(members, ours.shared.clone(), ours.case);
        let Some((_, path)) = theirs.find_owned(search, pattern, |_| true)? else {
            continue;
        };
        // The teammate's own `!` patterns may leave the colleague's files out.
        for their_pattern in colleague
            .rights
            .owns
            .iter()
            .filter(|pattern| !pattern.excludes())
        {
            if ours
                .find_owned(search, their_pattern, |name| *name == teammate.name)?
                .is_some()
            {
                return Ok(Some((colleague, path)));
            }
        }
    }
    Ok(None)
}
