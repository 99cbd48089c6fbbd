//! The `teamtree` program.

// Safe removal relies on Unix's rules for links, renames and open files.
#[cfg(not(unix))]
compile_error!("teamtree runs on Linux and macOS only. On Windows, install it inside WSL.");

fn main() -> std::process::ExitCode {
    #[cfg(unix)]
    return teamtree::cli::main();
    #[cfg(not(unix))]
    std::process::ExitCode::FAILURE
}
