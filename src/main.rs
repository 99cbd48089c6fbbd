fn main() -> std::process::ExitCode {
    teamtree::cli::main()
}
