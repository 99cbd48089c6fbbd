//! Damage to teamtree's own records: the state, and its lines in git's config.

use std::path::{Path, PathBuf};

use super::Doctor;
use crate::checkout::{commit_guard, submodules};
use crate::config::{self, TeamFile};
use crate::error::Result;
use crate::git::Location;
use crate::names::Id;
use crate::patterns::Reader;
use crate::store::{Crew, Fault, Phase, Settings, State, Store, Teammate, Worktree};
use crate::system::disk;
use crate::text;
use crate::workspace::{Admin, Workspace};

impl Doctor<'_> {
    pub(super) fn readable_state(&mut self) -> Result<Option<State>> {
        let (ws, store) = (self.ws, &self.ws.store);
        match store.load()? {
            Ok(state) => Ok(Some(state)),
            Err(fault @ Fault::Newer(_)) => {
                self.advise(
                    None,
                    store.explain(fault).message,
                    "upgrade teamtree".into(),
                );
                Ok(None)
            }
            Err(fault) => {
                let backup = disk::read(&store.path(Store::BACKUP))?
                    .and_then(|bytes| Store::parse(&bytes).ok());
                let remedy = if backup.is_some() {
                    "put its backup in its place"
                } else {
                    "start it anew from the worktrees, without their claims"
                };
                let state = backup.unwrap_or_else(|| State::new(&ws.here.common));
                let mended = self.mend(None, store.explain(fault).message, remedy, || {
                    let (mut locked, damaged) = (
                        store.lock_to_replace(state.clone())?,
                        store.path(Store::STATE),
                    );
                    if damaged.exists() {
                        disk::rename(
                            &damaged,
                            &store.path(&format!("state.damaged-{}.json", Id::random())),
                        )?;
                    }
                    locked.save()
                });
                Ok(mended.then_some(state))
            }
        }
    }

    /// Whether the state is now that of this repository, where it is.
    pub(super) fn check_home(&mut self, state: State) -> bool {
        let (ws, old) = (self.ws, state.home.clone());
        if *old == ws.here.common || state.worktrees().next().is_none() {
            true
        } else if Store::at(&old).exists() {
            // The worktrees are the original's. Their registrations here are git's own copies.
            let forget = || {
                let admins = state.worktrees().filter_map(|mate| ws.admin(mate).ok());
                admins.collect::<Vec<_>>().iter().try_for_each(|admin| {
                    disk::move_all(&admin.0, &ws.store.path("copied").join(admin.name()))
                })?;
                ws.store
                    .lock_to_replace(State::new(&ws.here.common))?
                    .save()
            };
            self.mend(
                None,
                format!("this repository is a copy of {old}, whose team it lists"),
                "forget that team here",
                forget,
            )
        } else {
            self.mend(
                None,
                format!("this repository was moved from {old}"),
                "link its worktrees to the new place",
                || follow_move(ws, state),
            )
        }
    }

    /// Worktrees that teamtree made and the state has lost.
    pub(super) fn check_strays(&mut self) -> Result<()> {
        let (ws, state) = (self.ws, self.ws.store.read()?);
        for admin in ws.repo()?.admin_folders()?.into_iter().map(Admin) {
            let Ok(Some(mate)) = disk::read_json::<Teammate>(&admin.record()) else {
                continue;
            };
            if state.by_id(mate.id).is_none() && ws.store.read()?.by_id(mate.id).is_none() {
                let problem = "the state does not list its worktree".into();
                self.mend(
                    Some(&mate.name),
                    problem,
                    "list it again, as it was made",
                    || ws.store.update(|state| adopt(ws, state, mate.clone())),
                );
            }
        }
        Ok(())
    }

    /// A line for a worktree that is gone would guard the next one that git gives the same name.
    pub(super) fn check_includes(&mut self) -> Result<()> {
        let (ws, repo) = (self.ws, self.ws.repo()?);
        let (included, state) = (
            repo.worktrees_including(commit_guard::SETTINGS)?,
            ws.store.read()?,
        );
        let ours: Vec<String> = state
            .worktrees()
            .filter_map(|mate| ws.admin(mate).ok())
            .map(|admin| admin.name())
            .collect();
        for name in included.iter().filter(|name| !ours.contains(name)) {
            self.mend(
                None,
                format!("git's config guards a worktree {name} that is gone"),
                "remove that line",
                || repo.drop_include(name),
            );
        }
        Ok(())
    }
}

fn adopt(ws: &Workspace, state: &mut State, mut mate: Teammate) -> Result<()> {
    if state.find_crew(&mate.team, &mate.lead).is_none() {
        let file = TeamFile::read(&mate.lead.join(config::FILE_NAME))?;
        let settings = Settings::from(&file.unwrap_or_default());
        let shared =
            Reader::new(ws.repo()?, mate.base, state.case).parse_all(&settings.shared, &[])?;
        state.set_crew(Crew {
            team: mate.team.clone(),
            lead: mate.lead.clone(),
            settings,
            shared,
            ..Crew::default()
        });
    }
    let target = mate.target.clone();
    mate.phase = Phase::Ready;
    state.teammates.push(mate);
    state.rank(&target)
}

fn follow_move(ws: &Workspace, mut state: State) -> Result<()> {
    // What moved is the outermost folder whose name, and the way down from it, stayed the same.
    let mut moved: Vec<(&Path, &Path)> = Vec::new();
    let old_home = state.home.clone();
    for (old, new) in old_home.ancestors().zip(ws.here.common.ancestors()) {
        moved.push((old, new));
        if old.file_name() != new.file_name() {
            break;
        }
    }
    let places = |path: &Path| -> Vec<PathBuf> {
        let shifted = moved.iter().filter_map(|(old, new)| {
            Some(
                new.join(path.strip_prefix(old).ok()?)
                    .components()
                    .collect(),
            )
        });
        [path.to_owned()].into_iter().chain(shifted).collect()
    };
    let new_lead = |old: &Path| {
        let is_ours =
            |top: &PathBuf| Location::at(top).is_some_and(|lead| lead.common == ws.here.common);
        places(old)
            .into_iter()
            .find(is_ours)
            .unwrap_or_else(|| ws.here.top.clone())
    };
    for crew in &mut state.crews {
        crew.lead = new_lead(&crew.lead).into();
    }
    for mate in state.worktrees_mut() {
        mate.lead = new_lead(&mate.lead).into();
        let Ok(admin) = ws.admin(mate) else { continue };
        let links = [
            old_home.join("worktrees").join(admin.name()),
            admin.0.clone(),
        ];
        let mut beside_lead = mate.lead.as_os_str().to_owned();
        beside_lead.push(format!(".teamtree/{}", mate.name));
        let is_it = |top: &PathBuf| {
            Location::link_in(top).is_some_and(|link| {
                links.contains(&link) || !link.exists() && link.ends_with(admin.name())
            })
        };
        if let Some(top) = places(&mate.path)
            .into_iter()
            .chain([beside_lead.into()])
            .find(is_it)
        {
            ws.repo()?.relink(&admin.0, &top)?;
            submodules::relink(ws.repo()?, &admin.0, &top)
                .map_err(|error| error.within(text::path(&top)))?;
            mate.path = top.into();
        }
    }
    state.home = ws.here.common.clone().into();
    let whole: Vec<Worktree> = state
        .worktrees()
        .filter(|mate| mate.is_ready() && ws.admin(mate).is_ok())
        .cloned()
        .collect();
    let mut locked = ws.store.lock_to_replace(state)?;
    commit_guard::install(ws, &whole)?;
    locked.save()
}
