//! `doctor`: finds damage, and mends what can be mended without deleting anything.

mod records;
mod worktree;

use schemars::JsonSchema;
use serde::Serialize;

use super::Outcome;
use crate::error::{Error, Result};
use crate::integrate::recover::{needs_recovery, recover};
use crate::names::Name;
use crate::store::Phase;
use crate::text;
use crate::workspace::{Effect, Workspace};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "DoctorReport")]
pub struct Report {
    pub findings: Vec<Finding>,
}

#[derive(Serialize, JsonSchema)]
pub struct Finding {
    pub teammate: Option<Name>,
    pub problem: String,
    /// What `--fix` does, or what you can.
    pub remedy: String,
    pub fixable: bool,
    pub fixed: bool,
}

struct Doctor<'a> {
    ws: &'a Workspace,
    /// `Apply` with `--fix`.
    effect: Effect,
    findings: Vec<Finding>,
}

impl Doctor<'_> {
    /// Whether it is now mended.
    fn mend(
        &mut self,
        teammate: Option<&Name>,
        problem: String,
        remedy: &str,
        fix: impl FnOnce() -> Result<()>,
    ) -> bool {
        let failure = (self.effect == Effect::Apply).then(fix).map(Result::err);
        let fixed = matches!(failure, Some(None));
        let remedy = failure.flatten().map_or(remedy.to_owned(), |error| {
            format!("{remedy}, which failed: {error}")
        });
        self.findings.push(Finding {
            teammate: teammate.cloned(),
            problem,
            remedy,
            fixable: true,
            fixed,
        });
        fixed
    }

    fn advise(&mut self, teammate: Option<&Name>, problem: String, remedy: String) {
        self.findings.push(Finding {
            teammate: teammate.cloned(),
            problem,
            remedy,
            fixable: false,
            fixed: false,
        });
    }

    /// Each part relies on the one before, so it stops at the first that stays broken.
    fn examine(&mut self) -> Result<()> {
        let ws = self.ws;
        let Some(state) = self.readable_state()? else {
            return Ok(());
        };
        if !self.check_home(state) {
            return Ok(());
        }
        self.check_strays()?;
        let state = ws.store.read()?;
        let has_dead_move = state.moving.iter().any(|(run, _)| !ws.is_alive(*run));
        if has_dead_move
            || state
                .worktrees()
                .any(|mate| needs_recovery(ws, &state, mate))
        {
            self.mend(
                None,
                "a command was cut short".into(),
                "finish its work",
                || recover(ws, Effect::Apply).map(drop),
            );
        }
        let state = ws.store.read()?;
        state
            .teammates()
            .filter(|mate| mate.is_ready())
            .try_for_each(|mate| self.check_teammate(mate))?;
        let unfinished = state
            .teammates()
            .filter(|mate| matches!(mate.phase, Phase::SettingUp { by } if !ws.is_alive(by)));
        for name in unfinished.map(|mate| &mate.name) {
            self.advise(
                Some(name),
                "its `setup` was cut short".into(),
                format!("teamtree up {name}"),
            );
        }
        self.check_includes()
    }
}

pub fn doctor(ws: &Workspace, effect: Effect) -> Result<Outcome<Report>> {
    ws.repo()?;
    let mut doctor = Doctor {
        ws,
        effect,
        findings: Vec::new(),
    };
    doctor.examine()?;
    let open: Vec<&Finding> = doctor
        .findings
        .iter()
        .filter(|finding| !finding.fixed)
        .collect();
    let can_fix = effect == Effect::DryRun && open.iter().any(|finding| finding.fixable);
    let error = (!open.is_empty()).then(|| {
        Error::failed(format!("{} found", text::count(open.len(), "problem")))
            .hints(can_fix.then(|| "To mend what can be: teamtree doctor --fix".to_owned()))
    });
    Ok(Outcome::new(
        Report {
            findings: doctor.findings,
        },
        error,
    ))
}
