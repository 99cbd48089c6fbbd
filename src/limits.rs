//! The stated limits. Each is far above real use, and input past one is refused at once.

pub const TEAMMATES: usize = 256;
pub const NAME_BYTES: usize = 64;
/// In the `owns` of all teammates that share a target, and in `shared`.
pub const PATTERNS: usize = 5_000;
pub const PATTERN_BYTES: usize = 1_024;
/// What the braces of one pattern may expand to.
pub const ALTERNATIVES: usize = 256;
/// Automaton positions that one command may visit while it compares patterns.
pub const COMPARISON_STEPS: usize = 20_000_000;
/// `teamtree.toml`, `.worktreeinclude`, CODEOWNERS and a host's settings.
pub const FILE_BYTES: u64 = 1 << 20;
/// A hook's input, which holds the whole of a file that an agent writes.
pub const PAYLOAD_BYTES: u64 = 64 << 20;
pub const PORTS_EACH: u16 = 10;
