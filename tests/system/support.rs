//! What support staff do: find a player by name, and see what has happened to the account.

use std::{fs, path::Path};

use cellmesh_client::named;
use cellmesh_tests::{ADMIN_TOKEN, Player, eventually, http};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::stage::{Settings, Stage, on_both};

on_both! {
    a_player_is_found_by_any_heros_name_online_and_offline
    a_players_page_has_its_heroes_its_ban_and_what_operators_did
}

/// Logs in with no name, as Realm's page does, makes these heroes, and plays the last.
async fn with_heroes(stage: &Stage, names: &[&str]) -> (Player, String) {
    let mut player = stage.visit().await;
    let mut hero = cellmesh_client::Value::Nil;
    for name in names {
        let args = named([("name", (*name).into())]);
        hero = player.ask("CreateHero", args).await.unwrap();
    }
    player.ask("Play", named([("hero", hero)])).await.unwrap();
    player
        .until("a zone", |replica| replica.me().map(drop))
        .await;
    let account = player.0.replica().account().unwrap().id().to_string();
    (player, account)
}

fn column<'a>(rows: &'a Value, name: &str) -> Vec<&'a Value> {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| &row[name])
        .collect()
}

async fn a_player_is_found_by_any_heros_name_online_and_offline(
    start: impl AsyncFn(Settings) -> Stage,
) {
    let stage = start(Vec::new()).await;
    let (aria, account) = with_heroes(&stage, &["Ariadne", "Éowyn", "Aria Stone"]).await;
    let (_other, others_account) = with_heroes(&stage, &["Arianna"]).await;
    let search = async |text: &str| stage.ctl(&["players", text]).await.unwrap();

    for text in ["Aria Stone", "aria s", "STONE", "éow", &account] {
        let found = search(text).await;
        assert_eq!(column(&found["players"], "account"), [&account], "{text}");
        assert_eq!(found["players"][0]["online"], true);
        assert_eq!(found["players"][0]["name"], "Aria Stone");
        assert_eq!(
            found["players"][0]["names"],
            json!(["Aria Stone", "Ariadne", "Éowyn"])
        );
    }
    for text in ["tone", "%", "_", "'"] {
        assert_eq!(search(text).await["total"], 0, "{text}");
    }
    let first = stage
        .ctl(&["players", "ari", "--limit", "1"])
        .await
        .unwrap();
    assert_eq!(
        (&first["total"], column(&first["players"], "online")),
        (&json!(2), vec![&json!(true)])
    );

    aria.0.log_out().await.unwrap();
    let found = eventually("the logout", async || {
        Some(search("ari").await).filter(|found| found["players"][1]["online"] == false)
    })
    .await;
    assert_eq!(
        column(&found["players"], "account"),
        [&others_account, &account]
    );
    assert_eq!(
        column(&search(&account).await["players"], "name"),
        ["Aria Stone"]
    );

    stage
        .ctl(&["account", "erase", &account, "--yes"])
        .await
        .unwrap();
    assert_eq!(search("aria s").await["total"], 0);
}

async fn a_players_page_has_its_heroes_its_ban_and_what_operators_did(
    start: impl AsyncFn(Settings) -> Stage,
) {
    let stage = start(Vec::new()).await;
    let (mut aria, account) = with_heroes(&stage, &["Aria"]).await;
    let batch = [
        "gifts",
        "create",
        "launch",
        r#"{"gold": 1}"#,
        "--code",
        "HELLO",
    ];
    stage.ctl(&batch).await.unwrap();
    aria.ask("RedeemCode", named([("code", "HELLO".into())]))
        .await
        .unwrap();
    let _bob = stage.play("Bob").await;
    for hero in ["Hero:aria", "Hero:bob"] {
        stage
            .ctl(&["call", hero, "GrantGold", r#"{"gold": 5}"#])
            .await
            .unwrap();
    }
    stage
        .ctl(&["ban", &account, "--reason", "cheating"])
        .await
        .unwrap();

    let page = stage.ctl(&["player", &account]).await.unwrap();
    assert_eq!(column(&page["entities"], "kind"), ["Account", "Hero"]);
    assert_eq!(page["entities"][1]["name"], "Aria");
    assert_eq!(column(&page["bans"], "reason"), ["cheating"]);
    assert_eq!(column(&page["audit"], "action"), ["ban", "call"]);
    assert_eq!(column(&page["gifts"], "batch"), ["launch"]);
    assert_eq!(column(&page["events"], "name"), ["LoggedIn"]);
    let filtered = stage
        .ctl(&["player", &account, "--event", "Purchased"])
        .await;
    assert_eq!(filtered.unwrap()["events"], json!([]));

    stage.ctl(&["unban", &account]).await.unwrap();
    assert_eq!(
        stage.ctl(&["player", &account]).await.unwrap()["bans"],
        json!([])
    );
    let error = stage.ctl(&["player", &"8".repeat(32)]).await.unwrap_err();
    assert!(error.contains("no account"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dry_run_shows_what_a_push_would_change_and_a_stale_preview_is_refused() {
    let stage = Stage::sqlite(vec![("CELLMESH_GAME", "skirmish".to_owned())]).await;
    let folder = TempDir::new().unwrap();
    let original = Path::new(env!("CARGO_MANIFEST_DIR")).join("../games/skirmish/tables");
    for file in cellmesh_tables::sources(&original).unwrap() {
        let text = fs::read_to_string(&file).unwrap().replace("220", "221");
        fs::write(folder.path().join(file.file_name().unwrap()), text).unwrap();
    }
    let push = ["tables", "push", folder.path().to_str().unwrap()];
    let dry_run = [&push[..], &["--dry-run"]].concat();
    let url = format!("{}/v1/tables", stage.admin);
    let live = async || {
        let response = http().get(&url).bearer_auth(ADMIN_TOKEN).send().await;
        response.unwrap().json::<Value>().await.unwrap()
    };

    let changes = stage.ctl(&dry_run).await.unwrap();
    assert_eq!(column(&changes[0]["changed"], "key"), ["Knight"]);
    assert_eq!(changes[0]["changed"][0]["after"]["hp"], 221);
    let before = live().await;
    assert_eq!(
        (&before["pushed"], &before["tables"][0]["rows"][2]["hp"]),
        (&json!(false), &json!(220))
    );

    stage.ctl(&push).await.unwrap();
    let audit = stage.ctl(&["audit"]).await.unwrap();
    assert_eq!(audit[0]["request"]["changed"], json!([changes[0]["table"]]));
    let after = live().await;
    assert_eq!(
        (&after["pushed"], &after["tables"][0]["rows"][2]["hp"]),
        (&json!(true), &json!(221))
    );
    assert_eq!(stage.ctl(&dry_run).await.unwrap(), json!([]));

    let rows = cellmesh_tables::Tables::read_folder(&original)
        .unwrap()
        .encode();
    let stale = http().put(format!(
        "{url}?replacing={}",
        before["digest"].as_str().unwrap()
    ));
    let response = stale
        .bearer_auth(ADMIN_TOKEN)
        .body(rows)
        .send()
        .await
        .unwrap();
    assert_eq!(response.status(), 409);
    assert_eq!(live().await, after);
}
