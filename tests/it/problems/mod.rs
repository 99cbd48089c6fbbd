//! The wording of every typed problem, as snapshots for a reviewer to read.
//!
//! Many refusals are hard to provoke, so each is built here from example facts. A problem without
//! an example fails its test.

use std::path::Path;

use teamtree::command;
use teamtree::error::{Error, Kind};
use teamtree::hint::Command;
use teamtree::names::{Branch, Name};
use teamtree::ownership::{Existing, Pattern};
use teamtree::paths::RepoPath;

mod agent;
mod case;
mod checkout;
mod forge;
mod merge;
mod ownership;
mod remote;
mod repositories;
mod secret;
mod start;
mod state;
mod sync;
mod trial;
mod undo;

const COMMIT: &str = "0123456789";
const STATE: &str = "/src/shop/.git/teamtree/state.json";
const OWN_COPY: &str = "/src/shop.teamtree/api/api/routes.rs";

/// Problems borrow their facts, so the examples live until the test ends.
fn forever<T>(fact: T) -> &'static T {
    Box::leak(Box::new(fact))
}

fn name(text: &str) -> &'static Name {
    forever(text.parse().unwrap())
}

fn api() -> &'static Name {
    name("api")
}

fn web() -> &'static Name {
    name("web")
}

fn target() -> &'static Branch {
    forever(Branch::new("main"))
}

fn path() -> &'static RepoPath {
    forever(RepoPath::new("api/routes.rs"))
}

fn paths() -> Vec<RepoPath> {
    vec![path().clone()]
}

fn pattern(text: &str) -> Pattern {
    Pattern::parse(text, &|_| Existing::Folder).unwrap()
}

fn lead() -> &'static Path {
    Path::new("/src/shop")
}

fn worktree() -> &'static Path {
    Path::new("/src/shop.teamtree/api")
}

fn git() -> Command {
    command!["git", "-C", worktree()]
}

/// The examples of one enum of problems, as users see them.
#[derive(Default)]
struct Examples {
    text: String,
    kinds: Vec<Kind>,
}

impl Examples {
    fn add(&mut self, problem: impl Into<Error>) {
        let error = problem.into();
        let kind = error.problems()[0].kind;
        let name = <&str>::from(kind);
        let status = error.code().exit_status();
        self.text += &format!("# {name}, exit {status}\nerror: {error}\n\n");
        self.kinds.push(kind);
    }

    /// Expects an example of each of these kinds, and the wording in the named snapshot.
    #[track_caller]
    fn assert_cover(self, kinds: &[Kind], snapshot: &str) {
        for kind in kinds {
            assert!(self.kinds.contains(kind), "add an example of `{kind:?}`");
        }
        // These hints hold the user's id, and the arguments of the running program.
        let filters = vec![
            ("chown -R [0-9]+", "chown -R UID"),
            ("teamtree --offline.*", "teamtree --offline ARGUMENTS"),
        ];
        insta::with_settings!({filters => filters, omit_expression => true}, {
            insta::assert_snapshot!(snapshot, self.text);
        });
    }
}
