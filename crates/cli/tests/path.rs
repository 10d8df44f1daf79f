//! `cellmesh path`.
#![allow(clippy::unwrap_used)]

use std::{fs, process::Command};

const MAP: &str = "type octile\nheight 3\nwidth 6\nmap\n....@.\n.@@.@.\n....@.\n";
const SCENARIOS: &str =
    "version 1\n0 a.map 6 3 0 0 3 1 4\n0 a.map 6 3 0 0 5 0 0\n0 a.map 6 3 5 1 5 1 0\n";

/// What it prints, and the file `a.svg` if it makes that.
fn path(arguments: &str) -> (String, Option<String>) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.map"), MAP).unwrap();
    fs::write(folder.path().join("a.scen"), SCENARIOS).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_cellmesh"));
    let output = command
        .current_dir(&folder)
        .arg("path")
        .args(arguments.split(' '))
        .output()
        .unwrap();
    let printed = String::from_utf8(if output.status.success() {
        output.stdout
    } else {
        output.stderr
    })
    .unwrap();
    (
        printed,
        fs::read_to_string(folder.path().join("a.svg")).ok(),
    )
}

#[test]
fn it_prints_a_line_for_each_query_and_draws_them() {
    assert_eq!(
        path("a.map --scen a.scen").0,
        "4.00000000 0,0 3,0 3,1\nunreachable\n0.00000000 5,1\n"
    );
    let (printed, drawn) = path("a.map --from 0,0 --to 5,0 --nearest --svg a.svg");
    assert_eq!(printed, "3.00000000 0,0 3,0\n");
    assert!(drawn.is_some_and(
        |svg| svg.contains(r#"<polyline points="0,0 3,0""#) && svg.contains("M1 1h2v1h-2z")
    ));
}

#[test]
fn a_mistake_is_named() {
    for (arguments, expected) in [
        ("a.map", "--scen <FILE>|--from <X,Y>|--svg <FILE>"),
        ("a.map --from 0,0", "--to <X,Y>"),
        (
            "a.map --from 0;0 --to 1,1",
            "expected a column and a row, such as 12,7",
        ),
        (
            "a.map --from 0,0 --to 6,1",
            "6,1 is outside the map, which is 6 by 3",
        ),
        (
            "a.map --from 0,0 --to 1,0 --radius 99",
            "expected a number from 0 to 32",
        ),
        ("a.map --svg ./a.map", "--svg would overwrite ./a.map"),
        (
            "a.map --scen a.scen --svg a.scen",
            "--svg would overwrite a.scen",
        ),
        ("b.map --scen a.scen", "b.map: No such file"),
        ("a.map --scen a.map", "a.map:1: expected a bucket"),
    ] {
        assert!(
            path(arguments).0.contains(expected),
            "`{arguments}` said: {}",
            path(arguments).0
        );
    }
}

#[test]
fn a_baked_level_is_searched_and_a_broken_one_is_refused_with_its_line() {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments: &str| {
        let output = Command::new(env!("CARGO_BIN_EXE_cellmesh"))
            .current_dir(&folder)
            .args(arguments.split(' '))
            .output()
            .unwrap();
        match output.status.success() {
            true => Ok(String::from_utf8(output.stdout).unwrap()),
            false => Err(String::from_utf8(output.stderr).unwrap()),
        }
    };
    let floor = "v 0 0 0\nv 0 0 10\nv 10 0 10\nv 10 0 0\nf 1 2 3 4\n";
    fs::write(folder.path().join("floor.obj"), floor).unwrap();
    fs::write(folder.path().join("bad.obj"), floor.replace("3 4", "3 9")).unwrap();

    run("nav bake floor.obj").unwrap();
    let found = run("path floor.navmesh --from 2,0,2 --to 5,0,6").unwrap();
    assert!(found.starts_with("5.0000"), "{found}");
    let refusal = run("nav bake bad.obj").unwrap_err();
    assert!(refusal.contains("line 5"), "{refusal}");
}
