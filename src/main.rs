//! The `teamtree` program.

// Safe removal relies on Unix's rules for links, renames and open files.
#[cfg(not(unix))]
compile_error!("teamtree runs on Linux and macOS only. On Windows, install it inside WSL.");

/// zlib-rs asks for an aligned block for each git object that it reads. Before 2.38, glibc's allocator
/// cannot use such a block again, and reading 20,000 commits would take a gigabyte.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    #[cfg(unix)]
    return teamtree::cli::main();
    #[cfg(not(unix))]
    std::process::ExitCode::FAILURE
}
