//! A game of one's own, made outside the checkout and changed under its players.

use std::{
    env::consts::{DLL_PREFIX, DLL_SUFFIX},
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use cellmesh_client::{GateAddress, Replica, named};
use cellmesh_tests::{Bots, Player, Process, get};
use tempfile::TempDir;

use crate::{BINARY, dev::url};

const ENGINE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const RELOADED: &str = "Reloaded in";
const REFUSED: &str = "Not reloaded";

struct Project {
    folder: PathBuf,
    scratch: TempDir,
}

impl Project {
    fn new() -> Self {
        let scratch = TempDir::with_prefix("a studio").unwrap();
        let project = Self {
            folder: scratch.path().join("my-hunt"),
            scratch,
        };
        let mut new = Command::new(BINARY);
        assert!(
            new.arg("new")
                .arg(&project.folder)
                .args(["--engine", ENGINE])
                .status()
                .unwrap()
                .success()
        );
        // The engine's lock file pins the dependencies to the versions that the other tests use.
        fs::copy(
            Path::new(ENGINE).join("Cargo.lock"),
            project.folder.join("Cargo.lock"),
        )
        .unwrap();
        project
    }

    /// All runs share one target folder, which saves a minute.
    fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(&self.folder)
            .env("CARGO_TARGET_DIR", format!("{ENGINE}/target/games"));
        command
    }

    fn run(&self, program: &str, arguments: &[&str]) -> (bool, String) {
        let output = self.command(program, arguments).output().unwrap();
        (
            output.status.success(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    }

    fn edit(&self, file: &str, edits: &[(&str, &str)]) {
        let text = edits.iter().fold(
            fs::read_to_string(self.folder.join(file)).unwrap(),
            |text, (old, new)| {
                assert!(text.contains(old), "{file} has no `{old}`");
                text.replacen(old, new, 1)
            },
        );
        fs::write(self.folder.join(file), text).unwrap();
    }

    /// A copy of the library that was last built.
    fn keep(&self, name: &str) -> String {
        let copy = self.scratch.path().join(name);
        fs::copy(
            format!("{ENGINE}/target/games/debug/{DLL_PREFIX}my_hunt{DLL_SUFFIX}"),
            &copy,
        )
        .unwrap();
        copy.to_str().unwrap().to_owned()
    }
}

fn purse(replica: &Replica, field: &str) -> Option<u64> {
    replica.base()?.field("Purse", field).as_u64()
}

/// Hunts monsters until the player gains gold, and returns the damage of the last strike.
async fn hunt(player: &mut Player) -> u64 {
    let before = purse(player.0.replica(), "gold");
    let mut damage = 0;
    while purse(player.0.replica(), "gold") == before {
        let monster = player
            .0
            .replica()
            .entities()
            .find(|entity| entity.kind() == "Monster");
        let [x, _, z] = monster.map_or([50.0; 3], |monster| monster.position());
        match player.ask("Strike", named([])).await {
            Ok(dealt) => damage = dealt.as_u64().unwrap(),
            Err(_) => drop(
                player
                    .ask("RunTo", named([("x", x.into()), ("z", z.into())]))
                    .await
                    .unwrap(),
            ),
        }
    }
    damage
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_game_takes_good_code_under_load_and_refuses_bad() {
    let project = Project::new();
    for (arguments, expected) in [("test", "1 passed"), ("build", "Finished")] {
        let (passed, output) = project.run("cargo", &[arguments]);
        assert!(
            passed && output.contains(expected) && !output.contains("warning"),
            "{output}"
        );
    }
    let dev = Process::start("dev", &mut project.command(BINARY, &["dev", "--port", "0"]));
    let first = project.keep("1");
    let (gate, page): (GateAddress, _) = (
        url(&dev, "websocket").await.parse().unwrap(),
        url(&dev, "play").await,
    );
    assert!(
        get(&page)
            .await
            .unwrap()
            .1
            .contains("<title>my-hunt</title>")
    );
    assert_eq!(get(&format!("{page}sdk/index.js")).await.unwrap().0, 200);
    let mut player = Player::log_in(&gate, "").await;
    assert_eq!(hunt(&mut player).await, 1);
    let gold = player.state().2;
    let mut bots = Bots::with_script(gate, 10, cellmesh_starter_bot::script).await;
    let save = async |outcome, file, edits: &[(&str, &str)]| {
        dev.logs_after(outcome, || project.edit(file, edits)).await
    };

    // A changed handler, and a new field.
    let edits = [
        ("let damage = 1;", "let damage = 2;"),
        (
            "struct Purse {",
            "struct Purse { #[sync(owner)] kills: u32,",
        ),
        (
            "purse.gold += bounty.gold;",
            "purse.gold += bounty.gold; purse.kills += 1; cellmesh::log::info!(\"a kill\");",
        ),
    ];
    save(RELOADED, "src/lib.rs", &edits).await;
    let second = project.keep("2");
    let state = player
        .until("the new field", |it| {
            purse(it, "gold").zip(purse(it, "kills"))
        })
        .await;
    assert!(state.0 >= gold && state.1 == 0, "{state:?}");
    assert_eq!(hunt(&mut player).await, 2);
    assert_eq!(purse(player.0.replica(), "kills"), Some(1));
    dev.logs("a kill").await;

    // A field's integer type is widened, and then narrowed again.
    save(RELOADED, "src/lib.rs", &[("kills: u32", "kills: u64")]).await;
    save(RELOADED, "src/lib.rs", &[("kills: u64", "kills: u32")]).await;

    // Bad code and bad tables, each put right again.
    let retype = [
        ("kills: u32", "kills: bool"),
        ("purse.kills += 1;", "purse.kills = true;"),
    ];
    let migration = "#[migrate(from = \"hp\", with = |_: u32| panic!(\"no way\"), back = |_| 0)] life: u32,\n#[was(\"other\")] hp: u32,";
    for (file, edits, reason) in [
        (
            "src/lib.rs",
            &[("let damage = 2;", "let damage = two;")][..],
            "cannot find value `two`",
        ),
        (
            "src/lib.rs",
            &retype,
            "`Purse.kills` of Player.base has changed its type: u32 cannot be read as bool",
        ),
        (
            "src/lib.rs",
            &[
                ("hp: u32,", migration),
                ("hp: species.hp", "life: 0, hp: species.hp"),
            ],
            "cannot restore cell/field",
        ),
        (
            "tables/monsters.csv",
            &[("Wolf,15,8", "Wolf,15,B")],
            "monsters.csv, row 3, column C (hp)",
        ),
    ] {
        let good = fs::read(project.folder.join(file)).unwrap();
        let said = save(REFUSED, file, edits).await;
        assert!(said.contains(reason), "{said}");
        assert_eq!(player.ask("RunTo", named([])).await.map(drop), Ok(()));
        fs::write(project.folder.join(file), good).unwrap();
    }

    // Monsters are spawned by a timer that the first version started.
    save(
        RELOADED,
        "tables/monsters.csv",
        &[("Troll,", "Dragon,500,1,1\nTroll,")],
    )
    .await;
    let has_dragon = |it: &Replica| {
        it.entities()
            .any(|it| it.field("Beast", "species").as_str() == Some("Dragon"))
    };
    player
        .until("a dragon", |it| has_dragon(it).then_some(()))
        .await;

    let said = save(REFUSED, "tables/monsters.csv", &[("Wolf,15,8", "Wolf,15,")]).await;
    assert!(said.contains("row 3, column C (hp): it is empty"), "{said}");
    save(
        "Up to date",
        "tables/monsters.csv",
        &[("Wolf,15,", "Wolf,15,8")],
    )
    .await;

    // A field is removed, and a handler panics.
    let edits = [
        ("#[sync(owner)] kills: u32,", ""),
        ("purse.kills += 1;", ""),
        (
            "runner.goal = Some",
            "assert!(x != 7.0, \"unlucky\"); runner.goal = Some",
        ),
    ];
    save(RELOADED, "src/lib.rs", &edits).await;
    player
        .until("the field to go", |it| {
            purse(it, "kills").is_none().then_some(())
        })
        .await;
    assert_eq!(
        player
            .ask("RunTo", named([("x", 7.into())]))
            .await
            .unwrap_err()
            .code,
        "internal_error"
    );
    dev.logs("unlucky").await;
    bots.play_on().await;
    assert_eq!(bots.expect_nothing_lost().await.resumes, 0);

    let (is_safe, said) = project.run(BINARY, &["schema", "check", &first, &second]);
    assert!(
        is_safe && said.contains("safe: the field `Purse.kills` of Player.base is new"),
        "{said}"
    );
    assert!(project.run(BINARY, &["schema", "check", &second, &first]).0);
    assert!(
        !project
            .run(BINARY, &["schema", "check", "--strict", &second, &first])
            .0
    );
    assert!(!project.run(BINARY, &["schema", "check", "realm", &first]).0);

    let gate = url(&dev, "websocket").await;
    let (has_held, said) = project.run(BINARY, &["bots", "--gate", &gate, "--seconds", "2"]);
    assert!(has_held && said.contains("calls accepted"), "{said}");
    drop(dev);
    a_rehearsal_passes_an_upgrade_and_catches_a_planted_bug(&project, &first, &second);
    a_library_that_is_damaged_or_foreign_is_refused(&project, &first, &second).await;
}

fn a_rehearsal_passes_an_upgrade_and_catches_a_planted_bug(
    project: &Project,
    first: &str,
    second: &str,
) {
    let upgrade = ["rehearse", "--game", first, "--to", second, "--rounds", "1"];
    let (has_held, said) = project.run(BINARY, &upgrade);
    assert!(
        has_held && said.contains("and so did: all gold adds up"),
        "{said}"
    );

    project.edit("src/lib.rs", &[("ctx.send_durably(", "ctx.send(")]);
    let (has_held, said) = project.run(BINARY, &["rehearse"]);
    assert!(
        !has_held && said.contains("FAULT: \"all gold adds up\" does not hold"),
        "{said}"
    );
}

async fn a_library_that_is_damaged_or_foreign_is_refused(
    project: &Project,
    first: &str,
    second: &str,
) {
    let foreign = |source: &str| {
        fs::write(project.folder.join("foreign.rs"), source).unwrap();
        assert!(
            project
                .run(
                    "rustc",
                    &["--crate-type=cdylib", "foreign.rs", "-o", "foreign"]
                )
                .0
        );
        fs::read(project.folder.join("foreign")).unwrap()
    };
    let good = fs::read(second).unwrap();
    let arguments = ["dev", "--port", "0", "--data", "other", "--game", first];
    let dev = Process::start("dev", &mut project.command(BINARY, &arguments));
    let mut player = Player::log_in(&url(&dev, "websocket").await.parse().unwrap(), "").await;
    for (bytes, reason) in [
        (good[..good.len() / 2].to_vec(), "it is cut short"),
        (
            foreign("#[no_mangle] static CELLMESH_GAME: u32 = 99;"),
            "it has ABI version 99",
        ),
        (foreign(""), "it exports no game"),
    ] {
        let said = dev
            .logs_after(REFUSED, || fs::write(first, bytes).unwrap())
            .await;
        assert!(said.contains(reason), "{said}");
    }
    assert_eq!(hunt(&mut player).await, 1);
    dev.logs_after(RELOADED, || fs::write(first, good).unwrap())
        .await;
    assert_eq!(hunt(&mut player).await, 2);
}
