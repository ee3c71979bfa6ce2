fn main() -> std::process::ExitCode {
    aos::validate_main()
}
