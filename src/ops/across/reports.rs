//! What joining means for each report.

use super::join::{Join, Place, joins};
use crate::carry::{NotCarried, Note};
use crate::integrate::decision::Action;
use crate::integrate::gate::Violation;
use crate::integrate::leftover_commits::AffectedTeammate;
use crate::ops::status::{self, Condition};
use crate::ops::{
    Checkout, check, claim, cleanup, diff, doctor, drop, gc, log, merge, owner, push, restore,
    sync, undo, up,
};
use crate::store::log::Event;
use crate::system::processes::Process;

joins!(Checkout { repo });
joins!(Note { path });
joins!(NotCarried { path, line });
joins!(Violation { path });
joins!(AffectedTeammate { remedy });
joins!(Event { detail });
impl Join for Process {}

joins!(up::Report {
    teammates,
    carried,
    not_carried,
    notes,
    taken,
    left_behind,
    hints
});
joins!(up::Taken where name { paths });
joins!(up::LeftBehind { path });
joins!(up::Allocation where identity.name { repos, set_up_again } patterns { owns, claims }
    then |own, other| own.change = own.change.min(other.change));

joins!(check::Report { teammates });
joins!(check::Entry where identity.name { changed, violations }
    then |own, other| own.passed &= other.passed);
joins!(claim::Report {} patterns { patterns, claims });
joins!(drop::Report {
    dropped,
    rewritten,
    rescue
});
joins!(owner::Report { paths });
joins!(diff::Report { diffs, commits });
joins!(diff::Diff { repo, files });
joins!(diff::FileStat { path });
joins!(diff::Commit { repo });
joins!(diff::Stat {
    files,
    added,
    removed,
    binary_bytes
});
joins!(sync::Report { teammates });
joins!(sync::Entry where identity.name { merged, refreshed, regenerated, conflicts } then |own, other| {
    own.synced &= other.synced;
    own.taken_out.extend(&other.taken_out);
});

impl Join for owner::Entry {
    fn place(&mut self, at: &Place) {
        self.path.place(at);
        let spell = |pattern: &String| at.layout.pattern_from_folder(at.number, pattern);
        self.pattern = self.pattern.as_ref().map(spell);
    }
}

joins!(merge::Report { teammates, landed });
joins!(merge::Entry where identity.name { merged, committed });
joins!(push::Report {
    teammates,
    branches
});
joins!(push::Entry where identity.name { committed, closed, is_refused });
joins!(push::Pushed { repo });

impl Join for merge::Landing {
    fn place(&mut self, at: &Place) {
        self.repo.place(at);
        self.regenerated.place(at);
        let way = at.layout.way_to(at.number).to_string();
        for command in &mut self.install {
            *command = crate::shell::run_in(&way, command);
        }
    }
}

/// Of what becomes of a teammate in two repositories, returns what says more.
fn weightier(one: Action, other: Action) -> Action {
    let order = [Action::Keep, Action::Rescue, Action::Merge];
    let first = order.into_iter().find(|it| [one, other].contains(it));
    first.unwrap_or(Action::Remove)
}

joins!(cleanup::Report {
    teammates,
    landed,
    affected
});
joins!(cleanup::SetAside { paths, bytes });
joins!(cleanup::Entry where identity.name {
    merged, reason, committed, rescued, rescued_bytes, rescues, set_aside, diffstat, out
} then |own, other| own.action = weightier(own.action, other.action));
joins!(undo::Report {
    moved_back,
    teammates,
    put_back,
    also_kept,
    affected
});
joins!(undo::MovedBack { repo });
joins!(restore::Restored where identity.name { files, hints });

joins!(log::Report {
    events,
    earlier_events,
    rescues
});
joins!(log::RescueEntry { repo, files });
joins!(gc::Report {
    rescues,
    refs,
    spares,
    set_aside_bytes,
    freed_bytes
});
joins!(doctor::Report { findings });
joins!(doctor::Finding { problem });

joins!(status::Report {
    teammates,
    shared,
    lead_edits,
    colleagues,
    spares,
    old_rescue_bytes
} then |own, other| {
    own.awaiting_up.extend(other.awaiting_up.iter().cloned());
    own.awaiting_up.sort();
    own.awaiting_up.dedup();
});
joins!(status::SharedFile { path });
joins!(status::LeadEdit { path });
joins!(status::Colleague {} patterns { owns });
joins!(status::Spares { count, bytes });
joins!(status::PullRequest { repo });
joins!(status::Entry where identity.name {
    repos, pull_requests, ahead, behind, changed, uncommitted, violations, processes, reason
} patterns { owns, claims, shares } then |own, other| {
    let weight = |it: &status::Entry| (it.outlook.is_trouble, gravity(it.state));
    if weight(other) > weight(own) {
        own.outlook = other.outlook.clone();
    }
    if gravity(other.state) > gravity(own.state) {
        (own.state, own.remote) = (other.state, other.remote);
    }
    own.action = weightier(own.action, other.action);
    own.last_commit = own.last_commit.take().or(other.last_commit.clone());
});

fn gravity(state: Condition) -> u8 {
    match state {
        Condition::Clean => 0,
        Condition::Landed => 1,
        Condition::Committed => 2,
        Condition::Editing => 3,
        Condition::AtWork => 4,
        Condition::MidOperation | Condition::OffBranch => 5,
        Condition::Unready | Condition::Damaged => 6,
    }
}
