//! Problems with who may write a file or run a command.

use teamtree::ownership::Denial;
use teamtree::problem::{CheckoutProblem, Owner, OwnershipProblem};

use super::*;

#[test]
fn each_reads_as_in_its_snapshot() {
    let mut examples = Examples::default();

    examples.add(OwnershipProblem::OwnerIsChanging {
        name: web(),
        paths: vec![path()],
        owner: api(),
    });
    examples.add(OwnershipProblem::TaskClaimsNothing { name: web() });

    examples.add(OwnershipProblem::MayNotWrite {
        name: web(),
        paths: vec![path()],
        denial: &Denial::Owned {
            owner: api().clone(),
        },
        owner: Owner::CanGiveThem,
    });
    examples.add(OwnershipProblem::MayNotWrite {
        name: web(),
        paths: vec![path()],
        denial: &Denial::Owned {
            owner: api().clone(),
        },
        owner: Owner::HasChangedThem,
    });
    examples.add(OwnershipProblem::MayNotWrite {
        name: api(),
        paths: vec![path()],
        denial: &Denial::Unowned,
        owner: Owner::CanGiveThem,
    });
    examples.add(OwnershipProblem::MayNotWrite {
        name: api(),
        paths: vec![path()],
        denial: &Denial::Contested {
            rival: web().clone(),
        },
        owner: Owner::CanGiveThem,
    });
    examples.add(OwnershipProblem::MayNotWrite {
        name: api(),
        paths: vec![path()],
        denial: &Denial::OwnedElsewhere {
            owner: web().clone(),
            who: "Lead".into(),
        },
        owner: Owner::CanGiveThem,
    });
    examples.add(OwnershipProblem::MayNotWrite {
        name: api(),
        paths: vec![path()],
        denial: &Denial::ReadOnly,
        owner: Owner::CanGiveThem,
    });
    examples.add(OwnershipProblem::NothingToDrop {
        name: api(),
        path: path(),
    });
    examples.add(OwnershipProblem::UndoneByReset {
        name: api(),
        paths: vec![path()],
    });
    examples.add(OwnershipProblem::ReadOnly { name: api() });
    examples.add(OwnershipProblem::OwnerStays {
        name: api(),
        intruders: vec![web()],
    });
    examples.add(OwnershipProblem::WouldStrandWork {
        name: api(),
        paths: vec![path()],
        to_merge: vec![api()],
        needs_commit: true,
        by_push: false,
    });
    examples.add(OwnershipProblem::OwnerUnknown {
        name: api(),
        cause: CheckoutProblem::BranchGone { name: api() }.into(),
    });
    examples.add(OwnershipProblem::NotForAnother {
        caller: api(),
        other: web(),
        act: "clean up",
    });
    examples.add(OwnershipProblem::OnlyTheLead {
        caller: api(),
        act: "run gc",
    });
    examples.add(OwnershipProblem::AlreadyOwned {
        name: web(),
        pattern: &pattern("api/*.rs"),
        owner: api(),
        path: path().clone(),
    });
    examples.add(OwnershipProblem::NotTheGivers {
        giver: name("docs"),
        name: web(),
        pattern: &pattern("api/*.rs"),
        owner: api(),
        path: path().clone(),
    });
    examples.add(OwnershipProblem::NothingToGive {
        giver: web(),
        name: api(),
        pattern: &pattern("api/*.rs"),
    });
    examples.add(OwnershipProblem::NothingToShare {
        name: api(),
        pattern: &pattern("api/*.rs"),
    });
    examples.add(OwnershipProblem::NoSuchClaim {
        name: api(),
        pattern: &pattern("api/*.rs"),
        claims: vec!["docs/".into()],
    });
    examples.add(OwnershipProblem::NoSuchClaim {
        name: api(),
        pattern: &pattern("api/*.rs"),
        claims: Vec::new(),
    });
    examples.add(OwnershipProblem::WrongFolder {
        name: api(),
        home: worktree(),
        file: Path::new("/src/shop/api/routes.rs"),
        place: "the lead checkout".into(),
        own_copy: Path::new(OWN_COPY),
    });
    examples.add(OwnershipProblem::GitsOwnFile {
        file: Path::new("/src/shop/.git/config"),
    });
    examples.add(OwnershipProblem::LeadInWorktree {
        name: api(),
        file: Path::new(OWN_COPY),
    });
    examples.add(OwnershipProblem::LeadEditsOwned {
        owner: api(),
        path: path(),
        theirs: Path::new(OWN_COPY),
    });

    examples.assert_cover(OwnershipProblem::KINDS, "ownership");
}
