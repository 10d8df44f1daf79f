//! `cellmesh ctl tail` and `record`, `cellmesh dev --record`, and stored worlds in the test harness.

use std::{fs, path::Path, process::Command};

use cellmesh::{
    Vec3,
    testing::{Replay, World},
};
use cellmesh_client::named;
use cellmesh_tests::{ADMIN_TOKEN, Bots, Player, Process, Signal};
use serde_json::Value;
use tempfile::TempDir;

use crate::{
    BINARY,
    dev::{Dev, url},
    stage::Stage,
};

fn is_at_goal(position: Vec3) -> bool {
    position.distance(Vec3::new(27.5, 0.0, 21.5)) < 0.02
}

async fn with_two_cell_pods() -> Stage {
    Stage::sqlite(vec![("CELLMESH_CELL_PODS", "2".to_owned())]).await
}

fn entity_id(id: impl ToString) -> cellmesh::EntityId {
    id.to_string().parse().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tail_shows_calls_refusals_and_changes_through_a_move_and_a_teleport() {
    let stage = with_two_cell_pods().await;
    let mut ada = stage.play("Ada").await;
    let tail = stage.follow(&["tail", "Hero:ada"]).await;
    let event_with = async |text: &str| tail.logs(text).await.parse::<Value>().unwrap();

    ada.ask("ClaimDaily", named([])).await.unwrap();
    assert_eq!(event_with("Purse.gold").await["detail"], "0 -> 25");
    ada.ask("ClaimDaily", named([])).await.unwrap_err();
    assert_eq!(event_with("not_yet").await["event"], "refusal");

    let moved = stage.ctl(&["move", "cell/meadow"]).await.unwrap();
    ada.walk_to(27.5, 21.5).await;
    let walk = event_with(r#"x\":27.5,"#).await;
    assert_eq!(
        (&walk["name"], &walk["pod"]),
        (&"WalkTo".into(), &moved["to"])
    );

    ada.take_portal().await;
    ada.walk_to(28.8, 20.2).await;
    assert_eq!(
        event_with(r#"x\":28.8,"#).await["shard"],
        format!("cell/{}", ada.state().0)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn observing_needs_its_scope_is_audited_and_ends_with_its_token() {
    let stage = Stage::sqlite(Vec::new()).await;
    let _ada = stage.play("Ada").await;
    let token_for = async |scope: &str| {
        let made = stage
            .ctl(&["tokens", "create", scope, "--scopes", scope])
            .await;
        made.unwrap()["token"].as_str().unwrap().to_owned()
    };
    let (operate, observe) = (token_for("operate").await, token_for("observe").await);
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("refused.recording");
    for command in [
        ["trace", "Ada"],
        ["tail", "Hero:ada"],
        ["record", file.to_str().unwrap()],
    ] {
        let error = stage.ctl_as(&operate, &command).await.unwrap_err();
        assert!(error.contains("lacks the scope `observe`"), "{error}");
    }
    assert!(!file.exists());
    let error = stage.ctl_as(&observe, &["trace", "Ada"]).await.unwrap_err();
    assert!(error.contains("OTEL_EXPORTER_OTLP_ENDPOINT"), "{error}");

    let mut tail = stage.follow_as(&observe, &["tail", "Hero:ada"]).await;
    let newest = &stage.ctl(&["audit"]).await.unwrap()[0];
    assert_eq!(
        ["operator", "action", "outcome"].map(|key| &newest[key]),
        ["observe", "tail", "started"]
    );
    stage.ctl(&["tokens", "revoke", "observe"]).await.unwrap();
    assert!(!tail.exited().await.success());
    assert!(tail.log().contains("revoked"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_space_that_is_recorded_under_bots_and_through_a_move_replays_exactly() {
    let stage = with_two_cell_pods().await;
    let mut bots = Bots::start(stage.tcp.clone(), 10).await;
    let mut ada = stage.play("Ada").await;
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("meadow.recording");
    let command = ["record", file.to_str().unwrap(), "--space", "meadow"];
    let mut recording = stage.follow(&command).await;

    bots.play_on().await;
    stage.ctl(&["move", "cell/meadow"]).await.unwrap();
    ada.walk_to(27.5, 21.5).await;
    bots.play_on().await;
    recording.signal(Signal::INT);
    assert!(recording.exited().await.success());

    let mut replay = Replay::open(cellmesh_realm::game(), &file).unwrap();
    let hero = entity_id(ada.0.replica().me().unwrap().id());
    let has_arrived = |replay: &Replay| is_at_goal(replay.position(hero).unwrap());
    assert!(!has_arrived(&replay));
    assert!(replay.run_until(has_arrived));
    assert_eq!(replay.finish(), Ok(()));
    assert!(replay.errors().is_empty());
    bots.expect_nothing_lost().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_recording_of_the_whole_world_ends_at_its_size_and_replays_exactly() {
    let data = TempDir::new().unwrap();
    let file = data.path().join("world.recording");
    let mut command = Command::new(BINARY);
    command
        .env_clear()
        .env("CELLMESH_ADMIN_TOKEN", ADMIN_TOKEN)
        .args(["dev", "--port", "0", "--record-max-mib", "1", "--record"])
        .arg(&file)
        .arg("--data")
        .arg(data.path());
    let dev = Process::start("dev", &mut command);
    dev.logs("Recording all shards").await;
    let _bots = Bots::start(url(&dev, "tcp").await.parse().unwrap(), 20).await;
    dev.logs("The file is full").await;

    assert!(fs::metadata(&file).unwrap().len() <= 1 << 20);
    let mut replay = Replay::open(cellmesh_realm::game(), &file).unwrap();
    assert_eq!(replay.finish(), Ok(()));
    assert!(replay.tick() > 0);

    drop(dev);
    fs::remove_file(&file).unwrap();
    let misspelt = Process::start("dev", command.args(["--record-space", "medow"]));
    misspelt.logs("there is no space `medow` to record").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_harness_opens_a_data_folder_with_a_player_who_sleeps() {
    let data = TempDir::new().unwrap();
    let mut dev = Dev::start(data.path()).await;
    let mut player = Player::log_in(&dev.tcp, "").await;
    player.walk_to(27.5, 21.5).await;
    let replica = player.0.replica();
    let [account, hero] = [replica.account(), replica.me()].map(|it| entity_id(it.unwrap().id()));
    player.0.log_out().await.unwrap();
    dev.process.terminate().await;

    // The harness runs the program that this variable names, so the check has a process of its own.
    let mut check = Command::new(std::env::current_exe().unwrap());
    check
        .args(["--ignored", "--exact", "observing::a_folder_has_its_hero"])
        .env("CELLMESH_BIN", BINARY)
        .env("FOLDER", data.path())
        .env("ENTITIES", format!("{account} {hero}"));
    let said = String::from_utf8(check.output().unwrap().stdout).unwrap();
    assert!(said.contains("1 passed"), "{said}");
}

#[test]
#[ignore = "the test above runs it"]
fn a_folder_has_its_hero() {
    let [folder, entities] = ["FOLDER", "ENTITIES"].map(|name| std::env::var(name).unwrap());
    let (account, hero) = entities.split_once(' ').unwrap();
    let mut world = World::open(cellmesh_realm::game(), folder).unwrap();
    assert_eq!(world.position(entity_id(hero)), None);

    world.log_in_as(entity_id(account), "Ada");
    let position = world.wait_for(|world| world.position(entity_id(hero)));
    assert!(is_at_goal(position), "{position:?}");
}

#[test]
fn the_harness_opens_a_released_export_of_its_own_game_alone() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/format-1.cellmesh");
    let mut world = World::open(cellmesh_realm::game(), &file).unwrap();
    world.run(std::time::Duration::from_secs(5));
    assert!(!world.spaces().is_empty());

    let error = World::open(cellmesh_plaza::game(), &file).err().unwrap();
    assert!(
        error
            .to_string()
            .contains("it is of the game `realm`, and not of `plaza`"),
        "{error}"
    );
}
