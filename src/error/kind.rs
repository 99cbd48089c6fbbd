//! The kinds of problem. Scripts see them as `kinds` in the JSON of an error.
//!
//! Each has a variant of the same name in one of the enums of [`crate::problem`], which has its
//! facts and its words.

use serde::Serialize;

/// What is wrong, for code that must tell one problem from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    // A failure without a type of its own has the name of its code.
    Failed,
    Usage,
    Ownership,
    Conflict,
    VerifyFailed,
    InTheWay,
    Unfinished,

    // The repository and the records
    NotARepository,
    RepositoryGone,
    RepositoryMoved,
    StateDamaged,
    NewerFormat,
    LeadGone,
    NotRegistered,
    UnknownTeammate,
    NobodyNamed,
    ShellIsATeammates,
    AfterCycle,
    GitLock,
    GitTooOld,
    UnrelatedHistories,

    // Making, restoring and repairing worktrees
    TeamFileExists,
    NoTeamFile,
    NoTeammateNamed,
    TooManyTeammates,
    NoCommits,
    UnknownBase,
    TargetIsReserved,
    TargetRenamed,
    NoRoomForWorktrees,
    RootInsideLead,
    NameTaken,
    NameInAnotherTeam,
    FolderInTheWay,
    BranchInTheWay,
    BranchInWorktree,
    CannotAdopt,
    ChangedSinceTaken,
    WorktreeMissing,
    UnknownPort,
    PatternWithinClaim,
    SplitWithoutWriter,
    SplitWithoutFiles,
    SparseWithoutFolder,
    SplitOfOwnedFile,
    ReservedForLead,
    TaskFailed,
    GuardOutranked,
    NoSuchRescue,
    TeammateExists,
    RescueUnreadable,
    DoctorFoundProblems,

    // The state of a worktree
    GitLooksElsewhere,
    Unreadable,
    Unmovable,
    OutOfSight,
    CannotInspect,
    HistoryUnreadable,
    NeverFinished,
    Busy,
    AgentAtWork,
    InUse,
    HoldsWorktree,
    BranchGone,
    MidOperation,
    OffBranch,
    UncommittedWork,
    WorkWouldGo,
    CommitFirst,
    CommitRefused,
    ChangedMeanwhile,
    TeardownFailed,
    BranchHeld,
    TargetMidOperation,
    FilesInTheWay,
    TrashStuck,

    // Ownership
    MayNotWrite,
    OwnerIsChanging,
    TaskClaimsNothing,
    NothingToDrop,
    UndoneByReset,
    ReadOnly,
    OwnerStays,
    WouldStrandWork,
    OwnerUnknown,
    NotForAnother,
    OnlyTheLead,
    AlreadyOwned,
    NotTheGivers,
    NothingToGive,
    NothingToShare,
    NoSuchClaim,
    WrongFolder,
    GitsOwnFile,
    LeadInWorktree,
    LeadEditsOwned,

    // Secrets
    SecretCommitted,
    SecretCopied,
    SecretStaged,
    SecretInMessage,

    // Names that differ only in case
    BranchMisspelled,
    TwinNames,

    // Merging
    ConflictToResolve,
    EditsWouldMixIn,
    MayBeCopied,
    BringsBackDropped,
    AwaitsPull,
    SourceLeftOut,
    MarkersCommitted,
    ChangesDropped,
    SameMigrationNumber,
    NestedRepository,
    NoTarget,
    TargetGone,
    TargetKeepsMoving,
    BranchBusy,
    ResultLacksWork,
    ResultUnexplained,
    CommittedMeanwhile,
    WithNeedsOne,
    ViewerHasCommits,
    WithWrongTeammate,
    WithWrongWayRound,
    NothingToUndo,
    MovedSinceMerge,
    TargetDeleted,
    RevertConflicts,
    NotHandedBack,

    // Trying the combined work
    Blamed,
    /// `verify` has not got as far as judging the work, since its `setup` or its program has failed.
    CannotVerify,
    RegenerateFailed,
    RegenerateStrayed,
    VersionLost,
    NotRegenerated,
    RegenerateLeaked,
    NothingToRun,
    NobodyToTry,
    SeveralTargets,
    FolderStays,

    // Pull requests
    RemoteFailed,
    OwnersOutOfReach,
    Offline,
    NoSuchRemoteBranch,
    OnSeveralRemotes,
    TargetIsRemote,
    TargetIsLocal,
    WouldPushToTarget,
    RemoteHasMore,
    BranchReplaced,
    StillOffered,
    JointConflicts,
    HeldUp,
    NoSuchPushRemote,
    HoldsStaleCommits,
    BorrowedOnDropped,
    Unpushed,
    OnPushFailed,
    NoForge,
    NotLoggedIn,
    ForgeFailed,
    NoSuchPullRequest,
    NothingToFollow,
    ChangesAsked,
    PullRequestClosed,
    HeldElsewhere,
    OwnershipNeedsRemote,
    BranchNotAllowed,
    BranchNeedsOne,
    NoUserForBranch,
    MessageWithRebase,
    BadRange,
    NoTeamFileAt,

    // Several repositories
    RepositoryMissing,
    RepositoriesOverlap,
    RepositoriesChanged,
    InNoRepository,
    NotInThisTeam,
    FolderTooLarge,
    HalfLanded,
    PartGoesByPush,
    WorktreeLost,
    FolderTaskFailed,

    // Agents and their hosts
    UnreadableCall,
    UnreadableToolInput,
    CallWithoutEvent,
    CallWithoutWorktree,
    EditWithoutFile,
    ShortPath,
    HookPanicked,
    SharedStash,
    MovesWholeTeam,
    WorktreeGone,
    WorktreeNotWhole,
    ForeignWorktree,
    WorktreeKept,
    BadHostSettings,
    NoSettingsFile,
    SettingsNotJson,
    ProgramMissing,
    EmptyTeam,
    NoTmux,
    TmuxFailed,
    NoAgent,
    NoAgentInstalled,
    GuessedTestsFail,
    Publishes,
    UnknownHost,
    NoTask,
    UnseenHostSettings,
    NothingToSupervise,
    WorkCutShort,
    WorkAwaitsAnswer,
    AgentAsks,
    DoneWithoutTeammate,
    SecondAgent,
    HostIsReadOnly,
    TaskTooLong,
    AgentDenied,
    NobodyToTell,
    NotOursToStop,
    NothingToAttach,
    OutOfRounds,
    LandingInterrupted,
    RaceWithoutVerify,
    NowhereToLand,
    NoRivalHasWork,
    AgentFailed,
    AgentNeedsAnswer,
    AgentsStillWorking,
}

impl Kind {
    /// Tells whether such a problem is the whole team's, and not that of one repository.
    pub fn is_the_teams(self) -> bool {
        matches!(
            self,
            Kind::UnknownTeammate
                | Kind::FolderTaskFailed
                | Kind::VerifyFailed
                | Kind::RepositoryMissing
        )
    }

    /// Tells whether an agent can mend this in its own worktree. Anything else needs the user.
    pub fn is_for_an_agent(self) -> bool {
        matches!(
            self,
            Kind::MayNotWrite
                | Kind::UndoneByReset
                | Kind::SecretCommitted
                | Kind::SecretCopied
                | Kind::SecretInMessage
                | Kind::UncommittedWork
                | Kind::CommitFirst
                | Kind::CommitRefused
                | Kind::MidOperation
                | Kind::OffBranch
                | Kind::Conflict
                | Kind::ConflictToResolve
                | Kind::MarkersCommitted
                | Kind::ChangesDropped
                | Kind::NestedRepository
                | Kind::SameMigrationNumber
                | Kind::TwinNames
                | Kind::Blamed
                | Kind::VerifyFailed
                | Kind::RegenerateFailed
                | Kind::NotRegenerated
                | Kind::VersionLost
        )
    }
}
