//! A teammate merges the target by hand, meets a conflict, and resolves it well or badly.

use super::tokens::Party;
use super::world::{Place, World};

/// How the conflict is resolved.
#[derive(Clone, Copy)]
pub enum Way {
    Well,
    WithItsMarkers,
    OwnSideWhole,
}

pub const WAYS: [Way; 3] = [Way::Well, Way::WithItsMarkers, Way::OwnSideWhole];

/// This script leaves only the teammate's side of each conflict in `lines`.
const RESOLVE: &str = r#"put lines "$(sed '/^<<<<<<</d; /^=======/,/^>>>>>>>/d' lines)""#;

impl World {
    /// The teammate must be in sync with the target. This tells whether a landing was stopped.
    pub fn resolve_a_conflict(&mut self, name: &'static str, way: Way) -> bool {
        // No token ever stands on this line, or beside it.
        let line = 5 * (self.tokens.len() + 1) + 2;
        let write = |word| format!(r#"put lines "$(sed '{line}s/.*/{word}/' lines)"; save clash"#);
        let mut due = self.tokens_of(Party::Teammate(name));
        due.insert(self.tokens.len());
        self.edit(Party::Lead, Place::SharedLines);
        self.step(&write("lead")).exits(0);
        let (resolve, fault) = match way {
            Way::Well => (RESOLVE, None),
            Way::WithItsMarkers => (":", Some("markers-committed")),
            Way::OwnSideWhole => ("git checkout -q --ours lines", Some("changes-dropped")),
        };
        self.step(&format!(
            "cd $T/{name}; {}; git merge -q main || {resolve}; save resolved",
            write(name)
        ))
        .exits(0);

        let landing = self.step(&format!("teamtree --json merge --dry-run {name}"));
        let error = &landing.json()["error"];
        let kinds = error["kinds"].as_array().cloned().unwrap_or_default();
        for kind in ["markers-committed", "changes-dropped"] {
            if kinds.contains(&kind.into()) != (fault == Some(kind)) {
                self.fail(&format!("expected {fault:?}, and got {kinds:?}"));
            }
        }
        let mend = match way {
            Way::Well => ":".to_owned(),
            Way::WithItsMarkers => format!("cd $T/{name}; {RESOLVE}; save mended"),
            Way::OwnSideWhole => {
                let refusal = self.ask(&format!("teamtree merge --dry-run {name}"));
                refusal.hint("bring them back")
            }
        };
        self.step(&mend).exits(0);
        // The oracle sees only tokens, so no other change may stay.
        self.step(&format!("cd $T/{name}; {}", write("lead")))
            .exits(0);
        if self.tokens_of(Party::Teammate(name)) != due {
            self.fail("the resolution has lost a token");
        }
        fault.is_some()
    }
}
