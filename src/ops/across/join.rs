//! How the reports of several repositories become one.
//!
//! Each is first *placed*: `src/lib.rs` becomes `kit/src/lib.rs`. Then they are *joined*: lists
//! grow, numbers add up, and the entries about one teammate become one entry.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Error;
use crate::hint::Hint;
use crate::names::Name;
use crate::paths::{DiskPath, RepoPath};
use crate::store::Layout;
use crate::store::seat::NOTHING;
use crate::team::Repository;

/// One of a team's repositories.
pub struct Place<'a> {
    pub layout: &'a Layout,
    pub number: usize,
}

impl Place<'_> {
    pub fn of(part: &Repository) -> Option<Place<'_>> {
        Some(Place {
            layout: &part.set.as_ref()?.layout,
            number: part.number?,
        })
    }

    pub fn patterns(&self, patterns: &mut Vec<String>) {
        patterns.retain(|it| it != NOTHING);
        for pattern in patterns {
            *pattern = self.layout.pattern_from_folder(self.number, pattern);
        }
    }
}

/// A report, or a part of one.
pub trait Join: Sized {
    /// Makes it speak from the team's folder.
    fn place(&mut self, _at: &Place) {}

    /// Adds what another repository has reported. By default, the first has the say.
    fn absorb(&mut self, _other: Self) {}

    /// Returns the teammate that an entry of a list is about, if each has one entry.
    fn teammate(&self) -> Option<&Name> {
        None
    }
}

/// Implements [`Join`] field by field. The fields that are not named are the first repository's.
macro_rules! joins {
    ($kind:ty $(where $($key:ident).+)? { $($field:ident),* } $(patterns { $($patterns:ident),+ })? $(then $more:expr)?) => {
        impl $crate::ops::across::Join for $kind {
            fn place(&mut self, at: &$crate::ops::across::Place) {
                $(self.$field.place(at);)*
                $($(at.patterns(&mut self.$patterns);)+)?
            }

            fn absorb(&mut self, other: Self) {
                $(
                    let more: fn(&mut Self, &Self) = $more;
                    more(self, &other);
                )?
                $(self.$field.absorb(other.$field);)*
                $($(self.$patterns.extend(other.$patterns);)+)?
            }

            $(fn teammate(&self) -> Option<&$crate::names::Name> {
                Some(&self.$($key).+)
            })?
        }
    };
}
pub(super) use joins;

impl<T: Join> Join for Vec<T> {
    fn place(&mut self, at: &Place) {
        self.iter_mut().for_each(|item| item.place(at));
    }

    fn absorb(&mut self, others: Self) {
        for other in others {
            let same = other
                .teammate()
                .and_then(|name| self.iter().position(|known| known.teammate() == Some(name)));
            match same {
                Some(index) => self[index].absorb(other),
                None => self.push(other),
            }
        }
    }
}

impl<T: Join> Join for Option<T> {
    fn place(&mut self, at: &Place) {
        self.iter_mut().for_each(|item| item.place(at));
    }

    fn absorb(&mut self, other: Self) {
        match (self, other) {
            (Some(own), Some(other)) => own.absorb(other),
            (own @ None, other) => *own = other,
            _ => {}
        }
    }
}

macro_rules! adds_up {
    ($($kind:ty: $operator:tt),+) => {$(
        impl Join for $kind {
            fn absorb(&mut self, other: Self) {
                *self $operator other;
            }
        }
    )+};
}
adds_up!(usize: +=, u64: +=, bool: |=);

impl Join for DiskPath {}

impl Join for Name {
    fn teammate(&self) -> Option<&Name> {
        Some(self)
    }
}

impl Join for RepoPath {
    fn place(&mut self, at: &Place) {
        *self = at.layout.way_to(at.number).join(self.as_bytes());
    }
}

/// A sentence gets the name of its repository in front.
impl Join for String {
    fn place(&mut self, at: &Place) {
        *self = at
            .layout
            .with_names(&[at.number], Error::failed(self.as_str()))
            .message();
    }
}

impl Join for Hint {
    fn place(&mut self, at: &Place) {
        *self = at.layout.hint_from_folder(at.number, self);
    }
}

/// The repository that something is in, from the team's folder. A team with one repository has none.
#[derive(Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct InRepo(pub Option<String>);

impl InRepo {
    pub fn is_none(&self) -> bool {
        self.0.is_none()
    }
}

impl Join for InRepo {
    fn place(&mut self, at: &Place) {
        self.0 = Some(at.layout.name_of(at.number));
    }
}

impl Display for InRepo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut name = self.0.iter().filter(|name| *name != ".");
        name.try_for_each(|name| write!(f, " in {name}"))
    }
}
