//! Where settings come from, and the files that commands write.
#![allow(clippy::unwrap_used)]

use std::{fs, process::Command};

use tempfile::TempDir;

/// What a command prints in a folder with this cellmesh.ron.
fn said(settings: &str, env: &[(&str, &str)], arguments: &str) -> String {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("cellmesh.ron"), settings).unwrap();
    fs::write(folder.path().join("other.ron"), "(game: \"other\")").unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_cellmesh"));
    command
        .current_dir(folder.path())
        .env_clear()
        .envs(env.iter().copied())
        .args(arguments.split(' '));
    String::from_utf8(command.output().unwrap().stderr).unwrap()
}

#[test]
fn a_flag_wins_over_a_variable_and_that_over_the_file() {
    let file = "(game: \"file\", etcd: [\"a\", \"b\"], preload: true)";
    let variable = [("CELLMESH_GAME", "variable")];
    for (env, arguments, game) in [
        (&[][..], "dev", "file"),
        (&[], "base", "file"),
        (&[], "dev --config other.ron", "other"),
        (&[("CELLMESH_CONFIG", "other.ron")], "dev", "other"),
        (&variable, "dev", "variable"),
        (&variable, "dev --game flag", "flag"),
    ] {
        let message = said(file, env, arguments);
        assert!(
            message.contains(&format!("there is no game `{game}`")),
            "{arguments}: {message}"
        );
    }
}

#[test]
fn a_bad_setting_names_its_place() {
    for (file, expected) in [
        (
            "(\n  prot: 1,\n)",
            "cellmesh.ron, line 2: there is no setting `prot`; the nearest is `port`",
        ),
        (
            "(\n\n  port: 70000,\n)",
            "cellmesh.ron, line 3: `port` cannot be `70000`",
        ),
        (
            "(log_format: \"xml\")",
            "`log_format` cannot be `xml`: expected text or json",
        ),
        (
            "(log_format: json)",
            "`log_format` takes a number, true, false, or text in quotes",
        ),
        ("(port: 1, port: 2)", "`port` is set twice"),
        ("port = 1", "cellmesh.ron, line 1"),
    ] {
        let message = said(file, &[], "dev");
        assert!(message.contains(expected), "{file}: {message}");
    }
    assert!(
        said("()", &[("CELLMESH_PORT", "many")], "dev")
            .contains("the variable CELLMESH_PORT cannot be `many`")
    );
    assert!(said("()", &[], "dev --config none.ron").contains("cannot read none.ron"));
}

#[test]
fn new_overwrites_nothing_and_takes_only_a_name_that_works() {
    assert!(said("()", &[], "new MyGame").contains("`MyGame` cannot name a crate"));
    assert!(said("()", &[], "new game --engine .").contains("--engine . is neither a checkout"));
    assert!(
        said(
            "()",
            &[],
            concat!("new ", env!("CARGO_MANIFEST_DIR"), "/template")
        )
        .contains("is there already")
    );
}

#[test]
fn the_generated_tables_in_the_repository_are_up_to_date() {
    for game in ["template", "../../games/realm", "../../games/skirmish"] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cellmesh"));
        assert!(
            command
                .args(["tables", "gen", "--check", &format!("{game}/tables")])
                .status()
                .unwrap()
                .success()
        );
    }
}
