//! `cellmesh dev`.

use std::{path::Path, process::Command};

use cellmesh_client::{Client, GateAddress, Login};
use cellmesh_tests::{Player, Process, Signal, get};
use tempfile::TempDir;

use crate::BINARY;

pub(crate) struct Dev {
    pub(crate) process: Process,
    pub(crate) websocket: GateAddress,
    pub(crate) tcp: GateAddress,
}

fn spawn(data: &Path, arguments: &[&str]) -> Process {
    Process::start(
        "dev",
        Command::new(BINARY)
            .env_clear()
            .args(["dev", "--port", "0", "--data"])
            .arg(data)
            .args(arguments),
    )
}

pub(crate) async fn url(process: &Process, label: &str) -> String {
    process
        .logs(&format!("  {label} "))
        .await
        .rsplit(' ')
        .next()
        .unwrap()
        .to_owned()
}

impl Dev {
    pub(crate) async fn start(data: &Path) -> Self {
        let process = spawn(data, &[]);
        Self {
            websocket: url(&process, "websocket").await.parse().unwrap(),
            tcp: url(&process, "tcp").await.parse().unwrap(),
            process,
        }
    }
}

#[tokio::test]
async fn gold_and_position_survive_a_logout_and_a_restart() {
    let data = TempDir::with_prefix("a folder? #1 100% ").unwrap();
    let mut dev = Dev::start(data.path()).await;
    let mut player = Player::log_in(&dev.websocket, "").await;
    player.hunt().await;
    player.take_portal().await;
    player.walk_to(28.8, 20.2).await;
    let token = player.token();
    let state = player.state();
    assert!(state.0 != "meadow" && state.2 > 0);
    player.0.log_out().await.unwrap();

    let mut player = Player::log_in(&dev.tcp, &token).await;
    assert_eq!(player.state(), state);
    player.walk_to(27.5, 21.5).await;
    dev.process.terminate().await;

    let dev = Dev::start(data.path()).await;
    assert_eq!(
        Player::log_in(&dev.websocket, &token).await.state(),
        player.state()
    );
    assert!(data.path().join("world.sqlite").exists());
}

#[tokio::test]
async fn a_player_comes_back_after_the_process_was_killed_just_past_a_portal() {
    let data = TempDir::new().unwrap();
    let mut dev = Dev::start(data.path()).await;
    let mut player = Player::log_in(&dev.tcp, "").await;
    player.take_portal().await;
    dev.process.signal(Signal::KILL);
    dev.process.exited().await;

    let dev = Dev::start(data.path()).await;
    assert_eq!(
        Player::log_in(&dev.tcp, &player.token()).await.state(),
        player.state()
    );
}

#[tokio::test]
async fn a_data_folder_takes_one_process_and_one_game() {
    let data = TempDir::new().unwrap();
    let mut first = Dev::start(data.path()).await;
    let mut second = spawn(data.path(), &[]);
    assert!(!second.exited().await.success());
    assert!(second.log().contains("another `cellmesh dev` is using"));

    first.process.terminate().await;
    let mut other_game = spawn(data.path(), &["--game", "crowd"]);
    assert!(!other_game.exited().await.success());
    assert!(
        other_game
            .log()
            .contains("the database holds a world of `realm`, not of `crowd`")
    );
}

#[tokio::test]
async fn a_web_root_serves_its_own_files_and_no_others() {
    let folder = TempDir::new().unwrap();
    let root = folder.path().join("page");
    std::fs::create_dir(&root).unwrap();
    for (file, text) in [
        ("page/index.html", "hello"),
        ("page/.env", "hidden"),
        ("outside.txt", "private"),
    ] {
        std::fs::write(folder.path().join(file), text).unwrap();
    }
    let process = spawn(
        &folder.path().join("data"),
        &["--web-root", root.to_str().unwrap()],
    );
    let page = url(&process, "play").await;
    assert_eq!(get(&page).await, Some((200, "hello".to_owned())));
    for path in [".env", "..%2Foutside.txt", "missing.js"] {
        assert_eq!(
            get(&format!("{page}{path}")).await.unwrap().0,
            404,
            "{path}"
        );
    }
    assert_eq!(
        get(&(url(&process, "admin").await + "readyz")).await,
        Some((200, "ready\n".to_owned()))
    );
}

#[tokio::test]
async fn a_damaged_world_is_named_and_left_as_it_is() {
    let data = TempDir::new().unwrap();
    let file = data.path().join("world.sqlite");
    let junk = "not a database ".repeat(600);
    std::fs::write(&file, &junk).unwrap();
    let mut process = spawn(data.path(), &[]);
    assert!(!process.exited().await.success());
    let log = process.log();
    assert!(
        log.contains("world.sqlite")
            && log.contains("file is not a database")
            && !log.contains("panicked"),
        "{log}"
    );
    assert_eq!(std::fs::read_to_string(file).unwrap(), junk);
}

#[tokio::test]
async fn a_client_at_the_wrong_port_or_path_is_told_the_right_one() {
    let data = TempDir::new().unwrap();
    let dev = Dev::start(data.path()).await;
    let websocket = dev.websocket.to_string();
    let tcp = dev.tcp.to_string();
    for (address, hint) in [
        (
            websocket.replace("/ws", "/"),
            "a gate's WebSocket is at /ws",
        ),
        (
            websocket.replace("ws://", "tcp://").replace("/ws", ""),
            "is it the WebSocket port?",
        ),
        (
            tcp.replace("tcp://", "ws://") + "/ws",
            "is that the TCP port?",
        ),
    ] {
        let error = Client::connect(&address.parse().unwrap(), Login::guest("Ada"))
            .await
            .err()
            .unwrap();
        assert!(error.to_string().ends_with(hint), "{address}: {error}");
    }
}

#[tokio::test]
async fn plaza_has_no_link_to_a_page_and_the_bots_of_another_game_say_why_they_fail() {
    let folder = TempDir::new().unwrap();
    let process = spawn(folder.path(), &["--game", "plaza"]);
    let gate = url(&process, "websocket").await;
    assert!(!process.log().contains("  play "));
    let arguments = [
        "bots",
        "--gate",
        &gate,
        "--scenario",
        "realm",
        "--players",
        "2",
        "--seconds",
        "1",
    ];
    let mut bots = Process::start("bots", Command::new(BINARY).env_clear().args(arguments));
    assert!(!bots.exited().await.success());
    assert!(
        bots.log().contains("2 bots never began to play"),
        "{}",
        bots.log()
    );
}
