//! `cellmesh ctl`, against a cluster.

use cellmesh_client::{Event, Login};
use cellmesh_tests::{eventually, get};
use serde_json::{Value, json};
use tokio::{
    io::AsyncReadExt,
    net::{TcpListener, TcpStream},
};

use crate::stage::{Settings, Stage, close_code, on_both, refusal};

on_both! {
    a_ban_is_shortened_only_on_purpose
    a_repeated_call_is_logged_as_such_and_no_page_skips_an_entry
}

fn column(rows: &Value, name: &str) -> Vec<String> {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row[name].as_str().unwrap().to_owned())
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn an_operator_sees_tells_kicks_and_bans_players_and_each_change_is_logged() {
    let stage = Stage::postgres(Vec::new()).await;
    assert_eq!(
        get(&format!("{}/v1/players", stage.admin)).await.unwrap().0,
        401
    );
    assert!(
        stage
            .ctl_as("not-the-token-of-the-admin", &["pods"])
            .await
            .unwrap_err()
            .contains("wrong")
    );
    let mut player = stage.play("<b>Ada").await;
    let account = player.0.replica().account().unwrap().id().to_string();
    let login = Login::guest("").with_token(player.token());
    assert_eq!(
        column(
            &stage.ctl(&["players", "ada"]).await.unwrap()["players"],
            "account"
        ),
        [&*account]
    );
    let hero = stage.ctl(&["entity", "Hero:<b>ada"]).await.unwrap();
    assert_eq!(column(&hero["parts"], "part"), ["base", "cell"]);
    assert_eq!(hero["parts"][0]["components"]["Identity"]["name"], "<b>Ada");
    assert_eq!(
        stage
            .ctl(&["call", "Hero:<b>ada", "GrantGold", r#"{"gold": -1}"#])
            .await
            .unwrap()["refusal"]["code"],
        "too_poor"
    );
    assert!(
        stage
            .ctl(&["call", "Hero:<b>ada", "Deposit"])
            .await
            .unwrap_err()
            .contains("no admin call")
    );

    let viewer = stage
        .ctl(&["tokens", "create", "viewer", "--scopes", "read"])
        .await
        .unwrap()["token"]
        .take();
    let viewer = viewer.as_str().unwrap();
    assert_eq!(
        column(&stage.ctl_as(viewer, &["pods"]).await.unwrap(), "service").len(),
        5
    );
    assert!(
        stage
            .ctl_as(viewer, &["kick", &account])
            .await
            .unwrap_err()
            .contains("lacks the scope")
    );
    stage.ctl(&["tokens", "revoke", "viewer"]).await.unwrap();
    assert!(
        stage
            .ctl_as(viewer, &["pods"])
            .await
            .unwrap_err()
            .contains("revoked")
    );

    assert_eq!(
        stage.ctl(&["broadcast", "Back soon"]).await,
        Ok(json!({ "players": 1 }))
    );
    while !player
        .0
        .next()
        .await
        .unwrap()
        .contains(&Event::Notice("Back soon".to_owned()))
    {}
    stage.ctl(&["kick", &account]).await.unwrap();
    assert_eq!(close_code(&mut player.0).await, "kicked");
    for target in [&account, "127.0.0.1"] {
        let mut player = stage.play("<b>Ada").await;
        stage.ctl(&["ban", target, "--for", "1h"]).await.unwrap();
        assert_eq!(
            [
                close_code(&mut player.0).await,
                refusal(&stage.tcp, login.clone()).await
            ],
            ["banned"; 2]
        );
        assert_eq!(
            refusal(&stage.tcp, Login::guest("")).await,
            if target == account { "" } else { "banned" }
        );
        stage.ctl(&["unban", target]).await.unwrap();
    }

    let actions = column(&stage.ctl(&["audit"]).await.unwrap(), "action").join(", ");
    assert_eq!(
        actions,
        "unban, ban, unban, ban, kick, broadcast, token revoke, token create, call, call"
    );
    assert!(!stage.logs().contains(viewer) && !stage.logs().contains(cellmesh_tests::ADMIN_TOKEN));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shard_is_moved_and_a_pod_drained_under_a_player() {
    let stage = Stage::sqlite(vec![("CELLMESH_CELL_PODS", "2".to_owned())]).await;
    let mut player = stage.play("Ada").await;
    let to = stage.ctl(&["move", "cell/meadow"]).await.unwrap()["to"]
        .as_str()
        .unwrap()
        .to_owned();
    player.walk_to(26.5, 19.5).await;
    stage.ctl(&["drain", &to]).await.unwrap();
    let is_empty = async || {
        (!column(&stage.ctl(&["shards"]).await.ok()?, "owner").contains(&to)).then_some(())
    };
    eventually("an empty pod", is_empty).await;
    player.walk_to(24.5, 19.5).await;
    assert!(
        stage
            .ctl(&["move", "cell/nowhere"])
            .await
            .unwrap_err()
            .contains("cell/nowhere")
    );
}

async fn a_ban_is_shortened_only_on_purpose(start: impl AsyncFn(Settings) -> Stage) {
    let stage = start(Settings::new()).await;
    let ban = async |arguments: &[&str]| {
        stage
            .ctl(&[&["ban", "192.0.2.1"], arguments].concat())
            .await
    };
    let lasts_for_ever = async || stage.ctl(&["bans"]).await.unwrap()[0]["until"].is_null();
    ban(&["--for", "1h"]).await.unwrap();
    assert!(
        ban(&["--for", "90s"])
            .await
            .unwrap_err()
            .contains("shorten")
    );
    ban(&[]).await.unwrap();
    assert!(
        ban(&["--for", "90s"])
            .await
            .unwrap_err()
            .contains("for ever")
    );
    assert!(lasts_for_ever().await);
    ban(&["--for", "90s", "--shorten"]).await.unwrap();
    assert!(!lasts_for_ever().await);
}

async fn a_repeated_call_is_logged_as_such_and_no_page_skips_an_entry(
    start: impl AsyncFn(Settings) -> Stage,
) {
    let stage = start(Settings::new()).await;
    let _player = stage.play("Ada").await;
    for _ in 0..3 {
        stage
            .ctl(&[
                "call",
                "Hero:ada",
                "GrantGold",
                r#"{"gold": 5}"#,
                "--key",
                "once",
            ])
            .await
            .unwrap();
    }
    assert_eq!(
        column(&stage.ctl(&["audit"]).await.unwrap(), "outcome"),
        ["repeated", "repeated", "done"]
    );

    stage.execute("UPDATE audit SET at = 7").await;
    assert_eq!(
        column(
            &stage.ctl(&["audit", "--limit", "2"]).await.unwrap(),
            "action"
        )
        .len(),
        3
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_whose_answer_was_lost_runs_once_when_the_command_is_run_again() {
    let mut stage = Stage::sqlite(Settings::new()).await;
    let _player = stage.play("Ada").await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let admin = stage.admin.replace("http://", "");
    stage.admin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        for loses_answer in [true, false, false] {
            let (mut client, _) = listener.accept().await.unwrap();
            let mut server = TcpStream::connect(&admin).await.unwrap();
            if loses_answer {
                let (mut from_server, mut to_server) = server.split();
                tokio::select! {
                    _ = tokio::io::copy(&mut client, &mut to_server) => {}
                    _ = from_server.read_u8() => {}
                }
            } else {
                let _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
            }
        }
    });

    let grant = async || {
        stage
            .ctl(&["call", "Hero:ada", "GrantGold", r#"{"gold": 5}"#])
            .await
    };
    assert!(grant().await.unwrap_err().contains("may have run"));
    assert_eq!(grant().await, Ok(json!({ "reply": 5 })));
    assert_eq!(grant().await, Ok(json!({ "reply": 10 })));
}
