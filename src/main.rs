fn main() -> std::process::ExitCode {
    irlint::__command()
}
