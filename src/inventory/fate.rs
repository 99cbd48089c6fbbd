//! The kinds of file, and the one table that says what becomes of each.

/// What a path in a worktree is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A checkout would give it back. It `is_reusable` if its mtime and mode can be trusted too.
    Committed { is_reusable: bool },
    /// A committed file that must be written anew, so that an installer builds its project again.
    BuildStamp,
    /// A tracked file or a carried copy that someone has changed.
    Edit,
    /// An untouched copy of a file that was carried from the lead checkout.
    Copy(Original),
    /// A change that git sees, as `setup` left it. `alone` says that nobody else had been there yet.
    BySetup { alone: bool },
    /// A tool's own folder, or what `[carry] disposable` names.
    Cache(Reuse),
    /// It was written into installed packages after the install.
    Patch,
    /// Installed packages under an everyday name, such as Composer's `vendor`.
    Dependencies,
    /// A build's results under an everyday name, such as `dist` beside a `package.json`.
    Output,
    /// Only its name suggests a build, as with `main.o` or a `build` beside no manifest.
    NamedLikeOutput,
    /// It holds nothing that anyone would miss, as with `.DS_Store` or an empty folder.
    Litter,
    /// An agent host has noted in it what its user has allowed or said.
    HostFile,
    /// A folder with a `.git`, whether that is a file or a folder.
    Repository { is_in_cache: bool },
    /// Anything else, and whatever cannot be read.
    Unknown,
}

/// What has become of the lead's file since it was copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Original {
    Same,
    Changed,
    Gone,
}

/// Where a cache may go on being used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reuse {
    /// The next worktree at this path may have it too.
    InSpare,
    /// It is sound, but has something in it that must not be passed on, such as a repository.
    OnlyHere,
    /// A build that used it could differ from one that started with nothing.
    Never,
}

/// Why files are being sorted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    Removal,
    /// The trial worktree is cleared for its next use.
    TrialReset(Written),
    /// A commit is about to write to the same path.
    MakeWay,
}

/// When something in the trial worktree was last written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Written {
    ByTeamtreeOrSetup,
    DuringVerify,
    /// The lead may have been looking around there.
    Afterwards,
}

/// What becomes of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It stays. At a removal, that makes it a part of the spare, or else of the trash.
    Leave,
    Delete,
    /// It is kept for seven days.
    SetAside,
    /// It is kept until the user runs `gc`.
    Rescue,
}

pub fn fate(kind: Kind, occasion: Occasion) -> Fate {
    use Fate::{Delete, Leave, Rescue, SetAside};

    #[rustfmt::skip]
    let [at_removal, making_way, by_setup, during_verify, afterwards] = match kind {
        //                                          Removal   MakeWay   The trial worktree
        Kind::Committed { is_reusable: true }   => [Leave,    Leave,    Leave,  Leave,    Leave],
        Kind::Committed { is_reusable: false }  => [Delete,   Leave,    Leave,  Leave,    Leave],
        Kind::BuildStamp                        => [Delete,   Leave,    Delete, Delete,   Delete],
        Kind::Edit                              => [Rescue,   Leave,    Delete, Rescue,   Rescue],
        Kind::Copy(Original::Same)              => [Delete,   Delete,   Leave,  Leave,    Leave],
        Kind::Copy(Original::Changed)           => [SetAside, SetAside, Leave,  Leave,    Leave],
        Kind::Copy(Original::Gone)              => [Rescue,   Leave,    Delete, Delete,   Delete],
        Kind::BySetup { alone: true }           => [Delete,   Delete,   Leave,  Leave,    Leave],
        Kind::BySetup { alone: false }          => [Rescue,   Leave,    Leave,  Leave,    Leave],
        Kind::Cache(Reuse::InSpare)             => [Leave,    Leave,    Leave,  Leave,    Leave],
        Kind::Cache(Reuse::OnlyHere)            => [Delete,   Leave,    Leave,  Leave,    Leave],
        Kind::Cache(Reuse::Never)               => [Delete,   Leave,    Delete, Delete,   Delete],
        Kind::Patch                             => [SetAside, Leave,    Delete, Delete,   SetAside],
        Kind::Dependencies                      => [SetAside, Leave,    Leave,  Leave,    SetAside],
        Kind::Output                            => [SetAside, Leave,    Delete, Delete,   SetAside],
        Kind::NamedLikeOutput                   => [Rescue,   Leave,    Delete, Delete,   SetAside],
        Kind::Litter                            => [Delete,   Delete,   Delete, Delete,   Delete],
        Kind::HostFile                          => [Rescue,   Leave,    Delete, SetAside, Rescue],
        Kind::Repository { is_in_cache: true }  => [Rescue,   Leave,    Leave,  Leave,    Rescue],
        Kind::Repository { is_in_cache: false } => [Rescue,   Leave,    Delete, SetAside, Rescue],
        Kind::Unknown                           => [Rescue,   Leave,    Delete, SetAside, Rescue],
    };
    match occasion {
        Occasion::Removal => at_removal,
        Occasion::MakeWay => making_way,
        Occasion::TrialReset(Written::ByTeamtreeOrSetup) => by_setup,
        Occasion::TrialReset(Written::DuringVerify) => during_verify,
        Occasion::TrialReset(Written::Afterwards) => afterwards,
    }
}
