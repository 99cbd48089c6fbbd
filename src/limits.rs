//! The stated limits. Each is far above real use, and input past one is refused at once.

pub const TEAMMATES: usize = 256;
pub const NAME_BYTES: usize = 64;
/// This counts `shared`, and the `owns` of all teammates that have one target.
pub const PATTERNS: usize = 5_000;
pub const PATTERN_BYTES: usize = 1_024;
/// The braces of one pattern may expand to this many choices.
pub const ALTERNATIVES: usize = 256;
/// One command may visit this many positions of an automaton while it compares patterns.
pub const COMPARISON_STEPS: usize = 20_000_000;
/// The largest `teamtree.toml`, `.worktreeinclude`, CODEOWNERS or settings file of a host.
pub const FILE_BYTES: u64 = 1 << 20;
/// The largest input of a hook, which may have the whole of a file that an agent writes.
pub const PAYLOAD_BYTES: u64 = 64 << 20;
pub const PORTS_EACH: u16 = 10;
/// The longest message to an agent. Hosts cut off a longer answer of a hook.
pub const MESSAGE_BYTES: usize = 8_000;
/// The longest task. It is one argument of the agent's, and Linux takes none over 128 KiB.
pub const TASK_BYTES: usize = 100_000;
/// How often in a row teammates' messages run an agent again, with no word from the lead.
pub const RUNS_FOR_TEAMMATES: usize = 5;
/// One team may have this many repositories.
pub const REPOSITORIES: usize = 64;
/// A plain folder of repositories may have this many files to carry, of this size together.
pub const FOLDER_FILES: usize = 10_000;
pub const FOLDER_BYTES: u64 = 500 << 20;
/// An agent gets this much of one comment, and of the end of one log.
pub const FEEDBACK_BYTES: usize = 2_000;
/// teamtree reads this many pages of one list from a forge.
pub const FORGE_PAGES: usize = 20;
