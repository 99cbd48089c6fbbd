//! Problems with who may write a file or run a command.

use teamtree::ownership::Denial;
use teamtree::problem::{Checkout, Owner, Rights};

use super::*;

#[test]
fn each_reads_as_in_its_snapshot() {
    let mut examples = Examples::default();

    examples.add(Rights::OwnerIsChanging {
        name: web(),
        paths: vec![path()],
        owner: api(),
    });
    examples.add(Rights::TaskClaimsNothing { name: web() });

    examples.add(Rights::MayNotWrite {
        name: web(),
        paths: vec![path()],
        denial: &Denial::Owned {
            owner: api().clone(),
        },
        owner: Owner::CanGiveThem,
    });
    examples.add(Rights::MayNotWrite {
        name: web(),
        paths: vec![path()],
        denial: &Denial::Owned {
            owner: api().clone(),
        },
        owner: Owner::HasChangedThem,
    });
    examples.add(Rights::MayNotWrite {
        name: api(),
        paths: vec![path()],
        denial: &Denial::Unowned,
        owner: Owner::CanGiveThem,
    });
    examples.add(Rights::MayNotWrite {
        name: api(),
        paths: vec![path()],
        denial: &Denial::Contested {
            rival: web().clone(),
        },
        owner: Owner::CanGiveThem,
    });
    examples.add(Rights::MayNotWrite {
        name: api(),
        paths: vec![path()],
        denial: &Denial::OwnedElsewhere {
            owner: web().clone(),
            who: "Lead".into(),
        },
        owner: Owner::CanGiveThem,
    });
    examples.add(Rights::MayNotWrite {
        name: api(),
        paths: vec![path()],
        denial: &Denial::ReadOnly,
        owner: Owner::CanGiveThem,
    });
    examples.add(Rights::NothingToDrop {
        name: api(),
        path: path(),
    });
    examples.add(Rights::UndoneByReset {
        name: api(),
        paths: vec![path()],
    });
    examples.add(Rights::ReadOnly { name: api() });
    examples.add(Rights::OwnerStays {
        name: api(),
        intruders: vec![web()],
    });
    examples.add(Rights::WouldStrandWork {
        name: api(),
        paths: vec![path()],
        to_merge: vec![api()],
        needs_commit: true,
        by_push: false,
    });
    examples.add(Rights::OwnerUnknown {
        name: api(),
        cause: Checkout::BranchGone { name: api() }.into(),
    });
    examples.add(Rights::NotForAnother {
        caller: api(),
        other: web(),
        act: "clean up",
    });
    examples.add(Rights::OnlyTheLead {
        caller: api(),
        act: "run gc",
    });
    examples.add(Rights::AlreadyOwned {
        name: web(),
        pattern: &pattern("api/*.rs"),
        owner: api(),
        path: path().clone(),
    });
    examples.add(Rights::NotTheGivers {
        giver: name("docs"),
        name: web(),
        pattern: &pattern("api/*.rs"),
        owner: api(),
        path: path().clone(),
    });
    examples.add(Rights::NothingToGive {
        giver: web(),
        name: api(),
        pattern: &pattern("api/*.rs"),
    });
    examples.add(Rights::NothingToShare {
        name: api(),
        pattern: &pattern("api/*.rs"),
    });
    examples.add(Rights::NoSuchClaim {
        name: api(),
        pattern: &pattern("api/*.rs"),
        claims: vec!["docs/".into()],
    });
    examples.add(Rights::NoSuchClaim {
        name: api(),
        pattern: &pattern("api/*.rs"),
        claims: Vec::new(),
    });
    examples.add(Rights::WrongFolder {
        name: api(),
        home: worktree(),
        file: Path::new("/src/shop/api/routes.rs"),
        place: "the lead checkout".into(),
        own_copy: Path::new(OWN_COPY),
    });
    examples.add(Rights::GitsOwnFile {
        file: Path::new("/src/shop/.git/config"),
    });
    examples.add(Rights::LeadInWorktree {
        name: api(),
        file: Path::new(OWN_COPY),
    });
    examples.add(Rights::LeadEditsOwned {
        owner: api(),
        path: path(),
        theirs: Path::new(OWN_COPY),
    });

    examples.assert_cover(Rights::KINDS, "rights");
}
