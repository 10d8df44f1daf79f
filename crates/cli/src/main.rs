//! The `cellmesh` command.

fn main() -> std::process::ExitCode {
    cellmesh_cli::run(&cellmesh_cli::BUNDLED)
}
