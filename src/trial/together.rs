//! A team with several repositories tries its work in a home, with a trial worktree of each.
//!
//! Whichever repository asks for a trial, the others are there beside it. Each has the commit that
//! the command is trying in it, or else the branch of the teammate that the trial is for.

use std::path::Path;

use super::Trial;
use crate::checkout::home::{self, Due};
use crate::checkout::{check_free, spares};
use crate::error::{Error, Result};
use crate::git::Oid;
use crate::names::{Id, Name};
use crate::problem::Across;
use crate::store::{Lock, Seat, State, Teammate, Worktree};
use crate::team::Repository;

/// The other trial worktrees of a home, which one command has to itself.
pub(super) struct Others {
    worktrees: Vec<(Repository, Worktree)>,
    _in_use: Lock,
}

pub(super) fn open<'a>(
    repository: &'a Repository,
    model: &Teammate,
    root: &Path,
    commit: Oid,
) -> Result<Trial<'a>> {
    let parts = Vec::from_iter(
        model
            .set()
            .iter()
            .flat_map(|set| repository.open_parts(set)),
    );
    let is_missing = |(lead, _): &(_, _)| parts.iter().all(|part| part.here.top != *lead);
    if let Some((top, _)) = &model.neighbours().into_iter().find(is_missing) {
        return Err(Across::RepositoryMissing { top }.into());
    }
    let (home, in_use) = free_home(&parts[0], model, root)?;
    let (mut own, mut worktrees) = (None, Vec::new());
    for part in parts {
        if part.here.common == repository.here.common {
            own = Some(Trial::open_in(
                repository,
                model,
                root,
                Some(&home),
                commit,
            )?);
        } else if let Some(worktree) =
            open_other(&part, model, root, &home).map_err(|it| part.explain(it))?
        {
            worktrees.push((part, worktree));
        }
    }
    let mut trial = own.ok_or(Across::RepositoryMissing { top: &model.lead })?;
    let all = worktrees.iter().map(|(part, it)| (part, it));
    for (part, worktree) in all.chain([(repository, &trial.worktree)]) {
        // `verify` must pass here only if it would in a new home.
        home::clear_and_set_aside(part, worktree)?;
        home::furnish(part, worktree)?;
    }
    trial.others = Some(Others {
        worktrees,
        _in_use: in_use,
    });
    Ok(trial)
}

/// Locks a home that fits and that no command is using. If all are in use, it names a new one.
fn free_home(first: &Repository, model: &Teammate, root: &Path) -> Result<((Name, Id), Lock)> {
    let fits =
        |it: &Worktree| it.root() == root && it.team == model.team && it.carries == model.carries;
    let known = first.store.read()?.trials.into_iter().filter(fits);
    let spares = spares::in_root(&first.store, spares::User::Trial, root)?.into_iter();
    let known = known.filter_map(|it| Some(it.seat?.home));
    let mut ids = known.chain(spares.filter_map(|it| it.home));
    loop {
        let id = ids.next().unwrap_or_else(Id::random);
        let name = Name::nearest(&format!("try-{id}"));
        if let Some(lock) =
            Lock::try_new(&first.store.folder("queues")?.join(format!("{name}.home")))?
        {
            return Ok(((name, id), lock));
        }
    }
}

fn open_other(
    part: &Repository,
    model: &Teammate,
    root: &Path,
    home: &(Name, Id),
) -> Result<Option<Worktree>> {
    let state = part.store.read()?;
    let Some(member) = part.member(&state, &model.name) else {
        return Ok(None);
    };
    let is_own = member.name == model.name;
    let branch = if is_own {
        Some(member.branch())
    } else {
        member.target.clone()
    };
    let on_trial = part
        .number
        .and_then(|it| part.shared().on_trial.get(&it).copied());
    let commit = match (on_trial, branch) {
        (None, Some(branch)) => part.git()?.tip(&branch)?,
        (commit, _) => commit,
    };
    let commit = commit.unwrap_or(member.base);
    let mut trial = Trial::open_in(part, member, root, Some(home), commit)?;
    trial.switch_to(commit, &[])?;
    Ok(Some(trial.worktree))
}

/// Gives a new trial worktree its place in a home, and the ports that the others there have.
pub(super) fn seat(
    repository: &Repository,
    worktree: &mut Worktree,
    seat: Seat,
    state: &State,
) -> Result<()> {
    worktree.take_seat(seat);
    for (lead, _) in worktree.neighbours().iter().take(1) {
        let theirs = Repository::open(lead, None, |_| {})?.store.read()?.trials;
        if let Some(other) = theirs.iter().find(|it| it.name == worktree.name) {
            worktree.port = other.port;
        }
    }
    // The one that has this place may have been left in the middle of something, and be in use.
    check_free(repository, state, worktree)
}

impl Others {
    /// Sets up all of the home's worktrees, and last its plain folder.
    pub(super) fn set_up_with(&self, own: &mut Trial) -> Result<()> {
        for (part, worktree) in &self.worktrees {
            let gone = || Error::failed("another command has taken the trial worktree");
            let mut trial = Trial::take(part, worktree)?.ok_or_else(gone)?;
            trial.set_up_alone().map_err(|it| part.explain(it))?;
        }
        own.set_up_alone()?;
        let all = self.worktrees.iter().map(|(part, it)| (part, it));
        for (part, worktree) in all.chain([(own.repository, &own.worktree)]) {
            home::set_up(part, worktree, Due::Again)?;
        }
        self.note(Trial::note_as_left)?;
        own.note_as_left()
    }

    /// Makes the same note in each of the other worktrees.
    pub(super) fn note<'s>(&'s self, note: fn(&mut Trial<'s>) -> Result<()>) -> Result<()> {
        for (part, worktree) in &self.worktrees {
            Trial::take(part, worktree)?.as_mut().map_or(Ok(()), note)?;
        }
        Ok(())
    }
}
