//! `cellmesh ctl export` and `import`, and the formats that have been released.

use std::{fs, path::Path, process::Command};

use cellmesh_client::named;
use cellmesh_proto::mesh::Service::{Base, GameCell, Gate, Persistence};
use cellmesh_tests::Player;
use tempfile::TempDir;

use crate::{BINARY, dev::Dev, stores};

const TOKEN: &str = "000102030405060708090a0b0c0d0e0f";
const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/format-1.cellmesh");

/// Runs `cellmesh ctl`, and returns its output or its error message.
fn ctl(
    verb: &str,
    file: impl AsRef<Path>,
    flag: &str,
    world: impl AsRef<Path>,
) -> Result<String, String> {
    let output = Command::new(BINARY)
        .args(["ctl", verb])
        .arg(file.as_ref())
        .arg(flag)
        .arg(world.as_ref())
        .output()
        .unwrap();
    let [out, error] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if output.status.success() {
        Ok(out)
    } else {
        Err(error)
    }
}

/// Checks that the hero has walked, and has mailed its sword to itself.
async fn check_hero(mut player: Player) {
    assert_eq!(
        (&*player.state().0, player.state().1),
        ("meadow", [26.5, 0.0, 19.5])
    );
    assert_eq!(
        player
            .ask("Discard", named([("item", 1.into())]))
            .await
            .unwrap_err()
            .code,
        "no_such_item"
    );
    let letter = player
        .0
        .replica()
        .base()
        .unwrap()
        .field("Inbox", "letters")
        .as_map()
        .unwrap()[0]
        .1
        .clone();
    assert_eq!(
        (letter["text"].as_str(), letter["item"]["sort"].as_str()),
        (Some("Für später"), Some("Sword"))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_world_goes_from_sqlite_to_postgresql_and_back() {
    let folder = TempDir::new().unwrap();
    let [data, file, second, copy] =
        ["data", "world", "second", "copy"].map(|name| folder.path().join(name));
    let mut dev = Dev::start(&data).await;
    let mut player = Player::log_in(&dev.tcp, TOKEN).await;
    player.walk_to(26.5, 19.5).await;
    player
        .ask(
            "SendMail",
            named([
                ("to", "Ada".into()),
                ("text", "Für später".into()),
                ("item", 1.into()),
            ]),
        )
        .await
        .unwrap();
    dev.process.terminate().await;
    assert!(
        ctl("export", &file, "--data", &data)
            .unwrap()
            .starts_with("Exported a world of realm with 128 base shards")
    );
    assert!(
        ctl("export", &file, "--data", &data)
            .unwrap_err()
            .contains("File exists")
    );
    // Setting this variable saves the export as the fixture for a new format.
    std::env::var_os("CELLMESH_NEW_FIXTURE").map(|fixture| fs::copy(&file, fixture).unwrap());

    let mut cluster = stores().await;
    assert!(
        ctl("export", &second, "--database-url", &cluster.postgres.url)
            .unwrap_err()
            .contains("holds no world")
    );
    ctl("import", &file, "--database-url", &cluster.postgres.url).unwrap();
    assert!(
        ctl("import", &file, "--database-url", &cluster.postgres.url)
            .unwrap_err()
            .contains("holds a world already")
    );
    cluster
        .postgres
        .query("CREATE ROLE stranger LOGIN; CREATE ROLE backup LOGIN IN ROLE pg_read_all_data");
    let as_role = |role| {
        format!(
            "postgres://{role}@{}",
            cluster.postgres.url.split_once('@').unwrap().1
        )
    };
    assert!(
        ctl("export", &second, "--database-url", as_role("stranger"))
            .unwrap_err()
            .contains("permission denied")
    );
    ctl("export", &second, "--database-url", as_role("backup")).unwrap();
    ctl("import", &second, "--data", &copy).unwrap();
    assert!(fs::read(file).unwrap() == fs::read(second).unwrap());

    cluster.env.push(("CELLMESH_BASE_SHARDS", "128".to_owned()));
    let pods = [Gate, Base, GameCell, Persistence].map(|service| cluster.spawn(service));
    cluster
        .observer
        .until("every shard", |view| {
            view.holdings().count() == 128 + cellmesh_tests::Cluster::REALM_CELLS
        })
        .await;
    pods[0].ready().await;
    check_hero(Player::log_in(&pods[0].tcp().await, TOKEN).await).await;
}

#[tokio::test]
async fn a_world_of_format_1_opens() {
    let data = TempDir::new().unwrap();
    ctl("import", FORMAT_1, "--data", data.path()).unwrap();
    let dev = Dev::start(data.path()).await;
    check_hero(Player::log_in(&dev.tcp, TOKEN).await).await;
}

#[test]
fn a_sqlite_url_makes_its_file_only_when_it_says_so() {
    let folder = TempDir::new().unwrap();
    let url = format!("sqlite://{}/world.sqlite", folder.path().display());
    assert!(
        ctl("import", FORMAT_1, "--database-url", &url)
            .unwrap_err()
            .contains("to make it, add ?mode=rwc")
    );
    ctl("import", FORMAT_1, "--database-url", url + "?mode=rwc").unwrap();
}

#[test]
fn a_file_that_is_damaged_foreign_or_newer_is_refused_and_leaves_the_database_empty() {
    let folder = TempDir::new().unwrap();
    let good = fs::read(FORMAT_1).unwrap();
    let file = folder.path().join("file");
    let data = folder.path().join("data");
    let changed = |at: usize, byte: u8| [&good[..at], &[byte], &good[at + 1..]].concat();
    let sword = good.windows(5).position(|bytes| bytes == b"Sword").unwrap();
    for (bytes, expected) in [
        (
            Vec::new(),
            "it is not a file that `cellmesh ctl export` wrote",
        ),
        (
            good[..good.len() / 2].to_vec(),
            "the file is damaged or cut short",
        ),
        (changed(sword, b'X'), "its checksum does not fit"),
        (
            changed(22, 2),
            "has format 2, and this version of Cellmesh reads up to 1",
        ),
    ] {
        fs::write(&file, bytes).unwrap();
        let error = ctl("import", &file, "--data", &data).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    ctl("import", FORMAT_1, "--data", &data).unwrap();
}
