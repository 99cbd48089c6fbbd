//! Decides for each teammate whether it goes after the merge, removes it, and reports what was saved.

use super::{Entry, Request, SetAside};
use crate::checkout::home;
use crate::error::{Error, Result};
use crate::integrate::decision::{Action, CleanupDecision, Finish};
use crate::integrate::leftover_commits::{self, AffectedTeammate};
use crate::integrate::{PushState, RepoStatus, TeamStatus, TeammateStatus};
use crate::ops::diff::Stat;
use crate::ops::merge::Merged;
use crate::ownership::Mode;
use crate::paths::RepoPath;
use crate::place::{RepoPlace, TeamPath};
use crate::problem::{CheckoutProblem, MergeProblem, with_commit_hint};
use crate::safety::operation::Recording;
use crate::shipping;
use crate::shipping::removal::{self, Saved};
use crate::system::disk;
use crate::team::{Effect, InRepository, Member};

/// The second half of a cleanup, in which each member goes or stays.
pub(super) struct Removal<'a> {
    pub team_status: &'a TeamStatus<'a>,
    pub merged: &'a Merged,
    pub request: &'a Request,
    pub effect: Effect,
    pub errors: Vec<Error>,
}

impl Removal<'_> {
    /// Removes a member if all of its worktrees may go, and otherwise keeps it. The first worktree
    /// goes last, since the others may lie inside it.
    pub fn remove_or_keep(&mut self, member: &Member, recording: &mut Recording) -> Result<Entry> {
        let mut entry = Entry::new(member, self.merged);
        let mut going = Vec::new();
        let worktrees = self.team_status.worktrees_of(member.name);
        for &(repo_status, teammate_status) in &worktrees {
            match self.decide(repo_status, teammate_status) {
                CleanupDecision::Goes(action, intent) => {
                    going.push((repo_status, teammate_status, action, intent))
                }
                stays => self.keep(&mut entry, repo_status, teammate_status, &stays),
            }
        }
        if going.len() < worktrees.len() || !self.tear_down_home(member, &mut entry) {
            return Ok(entry);
        }
        let home = member.worktrees[0];
        let (files_of_home, bytes_of_home) = home::own_files(home.repository, home.teammate)?;

        let mut action = Action::Remove;
        let mut all_saved = Vec::new();
        for (repo_status, teammate_status, own_action, intent) in going.into_iter().rev() {
            let repository = repo_status.repository;
            if own_action == Action::Rescue
                && teammate_status.mode() != Mode::Write
                && let Ok(stat) = Stat::of(repo_status, teammate_status)
            {
                *entry.diffstat.get_or_insert_default() += stat;
            }
            let saved = match self.effect {
                Effect::Apply => recording.id().and_then(|operation| {
                    removal::remove(
                        repo_status,
                        teammate_status,
                        intent,
                        self.request.callers,
                        operation,
                    )
                }),
                Effect::DryRun => {
                    let committed = self.merged.committed.in_worktree(member.name, repository);
                    removal::foresee(repo_status, teammate_status, committed)
                }
            };
            match saved {
                Ok(saved) => all_saved.push((&repository.place, saved)),
                Err(error) => {
                    self.keep(
                        &mut entry,
                        repo_status,
                        teammate_status,
                        &CleanupDecision::Held(error),
                    );
                    action = Action::Keep;
                    break;
                }
            }
            action = action.or_weightier(own_action);
        }
        for (place, saved) in all_saved.into_iter().rev() {
            entry.add_saved(place, saved);
        }
        if action != Action::Keep {
            entry.add_files_of_home(files_of_home, bytes_of_home);
        }
        entry.action = match action {
            Action::Remove if entry.merged => Action::Merge,
            action => action,
        };
        Ok(entry)
    }

    fn decide(
        &self,
        repo_status: &RepoStatus,
        teammate_status: &TeammateStatus,
    ) -> CleanupDecision {
        let (status, teammate) = (&teammate_status.worktree, teammate_status.teammate());
        let (name, finish) = (&teammate.name, self.request.finish);
        // In a container that lacks the worktrees, a sweeping `--discard` must not forget them all.
        if teammate.is_out_of_sight()
            && self.request.names.is_empty()
            && let Some(error) = teammate_status.unknown()
        {
            return CleanupDecision::Unfinished(error);
        }
        let committed = self
            .merged
            .committed
            .in_worktree(name, repo_status.repository);
        let is_all_committed = !committed.is_empty() && committed == status.known_uncommitted();
        // A dry run has merged and committed nothing, so it must decide as if it had.
        let is_done = self.merged.has_landed_in(name, repo_status.repository)
            || (finish == Finish::KeepBranch && is_all_committed);
        let would_be_done = self.effect == Effect::DryRun && is_done;
        // `teardown` is there to stop such things as a build daemon, so it gets its chance.
        let may_end_processes = self.effect == Effect::Apply
            && status.has_only_processes()
            && removal::has_teardown(repo_status.state, teammate);
        let decision = if may_end_processes {
            CleanupDecision::once_idle(
                teammate_status,
                &repo_status.teammate_statuses,
                finish,
                would_be_done,
            )
        } else {
            CleanupDecision::of(
                teammate_status,
                &repo_status.teammate_statuses,
                finish,
                would_be_done,
            )
        };
        match decision {
            CleanupDecision::HasCommits if finish != Finish::Merge => decision,
            CleanupDecision::HasCommits if teammate.ships_by_push() => {
                let mut blockers = Vec::new();
                if teammate_status.push_state == Some(PushState::Unpushed) {
                    blockers = shipping::blockers_of_push(self.team_status, name)
                        .unwrap_or_else(|failure| vec![failure]);
                }
                CleanupDecision::for_review(teammate_status, &blockers)
            }
            CleanupDecision::HasCommits if self.merged.stops().next().is_none() => {
                CleanupDecision::Held(MergeProblem::CommittedMeanwhile { name }.into())
            }
            decision => decision,
        }
    }

    /// Notes why one of a member's worktrees stays.
    fn keep(
        &mut self,
        entry: &mut Entry,
        repo_status: &RepoStatus,
        teammate_status: &TeammateStatus,
        decision: &CleanupDecision,
    ) {
        let repository = repo_status.repository;
        if entry.reason.is_none() {
            let reason = decision.reason(teammate_status);
            entry.reason = reason.map(|reason| repository.place.sentence(reason));
        }
        let Some(mut error) = decision.untold_error(teammate_status, &self.merged.blockers) else {
            return;
        };
        // After a merge, this is work for a pull request, and the hint to push it stands.
        if self.request.finish != Finish::Merge {
            error = with_commit_hint(error, self.request.merge.with_commit.as_ref());
        }
        if !self.request.names.is_empty() {
            error = error.narrowed_to(std::slice::from_ref(teammate_status.name()));
        }
        self.errors.push(error.in_repository(repository));
    }

    /// Runs the `teardown` of a plain folder, and tells whether the member may go.
    fn tear_down_home(&mut self, member: &Member, entry: &mut Entry) -> bool {
        let first = member.worktrees[0];
        if self.effect == Effect::Apply
            && let Err(error) = home::tear_down(first.repository, first.teammate)
            && self.request.finish != Finish::Discard
        {
            let (name, cause) = (member.name, error.message());
            let failure = Error::from(CheckoutProblem::TeardownFailed { name, cause });
            entry.reason = Some(failure.message());
            self.errors.push(failure);
            return false;
        }
        true
    }

    /// Finds the teammates that stay, and that hold commits of one which has gone without landing.
    pub fn find_affected(&self, entries: &[Entry]) -> Result<Vec<AffectedTeammate>> {
        let has_gone = |teammate_status: &&TeammateStatus| {
            let is_same_teammate = |entry: &&Entry| entry.identity.name == *teammate_status.name();
            entries
                .iter()
                .find(is_same_teammate)
                .is_some_and(|entry| entry.action != Action::Keep)
        };
        let mut all = Vec::new();
        for repo_status in &self.team_status.repo_statuses {
            let repository = repo_status.repository;
            let (removed, staying): (Vec<_>, Vec<_>) =
                repo_status.teammate_statuses.iter().partition(has_gone);
            let has_landed = |gone: &&&TeammateStatus| {
                gone.observed.is_some() || self.merged.has_landed_in(gone.name(), repository)
            };
            let landed: Vec<_> = removed
                .iter()
                .filter(has_landed)
                .filter_map(|gone| gone.worktree.tip)
                .collect();
            let affected = leftover_commits::by_removal(repo_status, &removed, &staying, &landed)?;
            if self.effect == Effect::Apply {
                leftover_commits::remember(repository, &affected)?;
            }
            all.extend(affected);
        }
        Ok(all)
    }
}

impl Entry {
    fn new(member: &Member, merged: &Merged) -> Entry {
        let teammate = member.first();
        let has_reports = disk::children(&teammate.out()).is_ok_and(|reports| !reports.is_empty());
        Entry {
            identity: teammate.into(),
            action: Action::Keep,
            merged: merged.has_landed(member.name),
            reason: None,
            committed: merged.committed.of(member),
            rescued: Vec::new(),
            rescued_bytes: 0,
            rescue: None,
            rescues: Vec::new(),
            set_aside: None,
            diffstat: None,
            out: has_reports.then(|| teammate.out().into()),
        }
    }

    fn add_saved(&mut self, place: &RepoPlace, Saved { rescued, set_aside }: Saved) {
        self.rescued.extend(place.paths(&rescued.paths));
        self.rescued_bytes += rescued.bytes;
        if !rescued.paths.is_empty() {
            self.rescues.extend(rescued.folder.clone());
        }
        self.rescue = self.rescue.take().or(rescued.folder);
        if !set_aside.paths.is_empty() {
            let all = self.set_aside.get_or_insert(SetAside {
                paths: Vec::new(),
                bytes: 0,
                folder: set_aside.folder,
            });
            all.paths.extend(place.paths(&set_aside.paths));
            all.bytes += set_aside.bytes;
        }
    }

    /// Adds what the member had in its copy of a plain folder. That goes into its first rescue.
    fn add_files_of_home(&mut self, paths: Vec<RepoPath>, bytes: u64) {
        if paths.is_empty() {
            return;
        }
        self.rescued
            .extend(paths.into_iter().map(TeamPath::in_folder));
        self.rescued_bytes += bytes;
        if self.rescues.first() != self.rescue.as_ref() {
            self.rescues.splice(..0, self.rescue.clone());
        }
    }
}
