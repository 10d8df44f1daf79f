//! A game's data and the outside world, through Realm. Each test runs on SQLite, and on PostgreSQL
//! with Redis.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Redirect},
    routing::post,
};
use cellmesh_client::{Value, named};
use cellmesh_proto::studio::{CallRequest, call_response::Outcome, studio_client::StudioClient};
use cellmesh_tests::{Player, eventually};
use futures_util::future::join_all;
use serde_json::json;
use tempfile::TempDir;
use tokio::net::TcpListener;

use crate::stage::{Settings, Stage, close_code, on_both};

on_both! {
    what_is_owed_is_paid_once_across_a_crash
    races_have_one_winner_and_an_account_can_be_erased
}

async fn ask<const N: usize>(
    player: &mut Player,
    call: &str,
    args: [(&str, Value); N],
) -> Result<Value, String> {
    player
        .ask(call, named(args))
        .await
        .map_err(|refusal| refusal.code)
}

/// Has all players make the same call at once. Returns the refusal codes, sorted, with an empty
/// code for each success.
async fn race(players: &mut [Player], call: &str, name: &str, text: &str) -> Vec<String> {
    let answers = join_all(
        players
            .iter_mut()
            .map(|player| ask(player, call, [(name, text.into())])),
    )
    .await;
    let mut codes = Vec::from_iter(
        answers
            .into_iter()
            .map(|answer| answer.err().unwrap_or_default()),
    );
    codes.sort();
    codes
}

async fn gold(stage: &Stage) -> Vec<String> {
    stage
        .sql(
            "base -> 'Purse' ->> 'gold'",
            "cellmesh_entities WHERE kind = 'Hero' ORDER BY name",
        )
        .await
}

/// A fake shop that fails while it is closed, and records each request's receipt and key.
#[derive(Default)]
struct Shop {
    is_closed: bool,
    requests: Vec<(String, String)>,
}

async fn shop() -> (Arc<Mutex<Shop>>, Settings) {
    let shop = Arc::new(Mutex::new(Shop::default()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (state, url) = (
        Arc::clone(&shop),
        format!("shop=http://{}/v1/", listener.local_addr().unwrap()),
    );
    let verify = async move |headers: HeaderMap, Json(proof): Json<serde_json::Value>| {
        let mut shop = state.lock().unwrap();
        let receipt = proof["receipt"].as_str().unwrap();
        shop.requests.push((
            receipt.to_owned(),
            headers["idempotency-key"].to_str().unwrap().to_owned(),
        ));
        match receipt.strip_prefix("paid ") {
            _ if headers["authorization"] != "Bearer the-shops-secret" => {
                StatusCode::UNAUTHORIZED.into_response()
            }
            _ if shop.is_closed => StatusCode::SERVICE_UNAVAILABLE.into_response(),
            Some(order) => Json(json!({ "order": order, "gold": 100 })).into_response(),
            None if receipt == "moved" => Redirect::temporary("/v1/verify").into_response(),
            None if receipt == "huge" => " ".repeat(300 << 10).into_response(),
            None => StatusCode::NOT_FOUND.into_response(),
        }
    };
    tokio::spawn(
        axum::serve(listener, Router::new().route("/v1/verify", post(verify))).into_future(),
    );
    (
        shop,
        vec![
            ("CELLMESH_ENDPOINTS", url),
            (
                "CELLMESH_ENDPOINT_SHOP_SECRET",
                "the-shops-secret".to_owned(),
            ),
        ],
    )
}

async fn what_is_owed_is_paid_once_across_a_crash(start: impl AsyncFn(Settings) -> Stage) {
    let (shop, settings) = shop().await;
    let stage = start(settings).await;
    let (mut ada, mut bob) = tokio::join!(stage.play("Ada"), stage.play("Bob"));
    for (receipt, code) in [
        ("forged", "bad_receipt"),
        ("moved", "bad_response"),
        ("huge", "too_large"),
    ] {
        assert_eq!(
            ask(&mut bob, "Buy", [("receipt", receipt.into())])
                .await
                .unwrap_err(),
            code
        );
    }
    assert_eq!(shop.lock().unwrap().requests.len(), 3);
    assert_eq!(
        ask(&mut bob, "Buy", [("receipt", "paid 1".into())]).await,
        Ok(100.into())
    );
    assert_eq!(
        ask(&mut bob, "Buy", [("receipt", "paid 1".into())])
            .await
            .unwrap_err(),
        "receipt_used"
    );
    ada.hunt().await;
    assert_eq!(ask(&mut ada, "ClaimDaily", []).await, Ok(25.into()));
    let purse: u64 = gold(&stage).await[0].parse().unwrap();

    let lot = [
        ("item", 1.into()),
        ("price", 30.into()),
        ("seconds", 6.into()),
    ];
    let auction = ask(&mut ada, "Sell", lot).await.unwrap();
    let page = ask(&mut bob, "Browse", [("sort", "Sword".into())])
        .await
        .unwrap();
    assert_eq!(
        (
            &page["profiles"][0]["id"],
            &page["profiles"][0]["fields"]["seller"]
        ),
        (&auction, &Value::Nil)
    );
    ask(&mut bob, "Bid", [("auction", auction), ("gold", 40.into())])
        .await
        .unwrap();

    shop.lock().unwrap().is_closed = true;
    bob.0
        .send_by_name("Buy", &named([("receipt", "paid 2".into())]))
        .await
        .unwrap();
    let attempts = || {
        Vec::from_iter(
            shop.lock()
                .unwrap()
                .requests
                .iter()
                .filter(|it| it.0 == "paid 2")
                .cloned(),
        )
    };
    eventually("a second attempt", async || attempts().get(1).map(drop)).await;
    tokio::try_join!(ada.0.log_out(), bob.0.log_out()).unwrap();
    eventually("the logouts", async || {
        stage
            .sql("id", "cellmesh_entities WHERE online")
            .await
            .is_empty()
            .then_some(())
    })
    .await;
    assert!(!stage.logs().contains("the-shops-secret"));
    assert_eq!(
        ["307", "404", "503"].map(|it| stage.logs().contains(&format!("its status is {it}"))),
        [true, false, true]
    );
    let stage = stage.crash().await;
    shop.lock().unwrap().is_closed = false;

    eventually("all calls to end", async || {
        stage.sql("holder", "calls").await.is_empty().then_some(())
    })
    .await;
    assert_eq!(
        gold(&stage).await,
        [(purse + 40).to_string(), "160".to_owned()]
    );
    assert!(attempts().len() >= 3 && attempts().iter().all(|attempt| *attempt == attempts()[0]));
    assert_eq!(
        stage
            .sql(
                "fields ->> 'order'",
                "cellmesh_events WHERE name = 'Purchased' ORDER BY at"
            )
            .await,
        ["1", "2"]
    );

    let (mut ada, mut bob) = tokio::join!(stage.play("Ada"), stage.play("Bob"));
    let bag = bob
        .0
        .replica()
        .base()
        .unwrap()
        .field("Bag", "items")
        .as_map()
        .unwrap();
    assert_eq!(
        bag.iter()
            .filter(|(_, item)| item["sort"] == "Sword".into())
            .count(),
        2
    );
    assert_eq!(
        ask(&mut bob, "Browse", []).await.unwrap()["profiles"],
        Value::Array(Vec::new())
    );
    assert_eq!(
        ask(&mut ada, "Buy", [("receipt", "paid 2".into())])
            .await
            .unwrap_err(),
        "receipt_used"
    );
    assert_eq!(
        ask(&mut ada, "ClaimDaily", []).await.unwrap_err(),
        "not_yet"
    );
    let best = &ask(&mut ada, "Ranks", [("around_me", true.into())])
        .await
        .unwrap()["entries"][0];
    assert_eq!(
        (best["rank"].as_u64(), best["label"].as_str()),
        (Some(1), Some("Ada"))
    );
}

async fn races_have_one_winner_and_an_account_can_be_erased(
    start: impl AsyncFn(Settings) -> Stage,
) {
    let files = TempDir::new().unwrap();
    let stage = start(vec![(
        "CELLMESH_EVENTS_DIR",
        files.path().display().to_string(),
    )])
    .await;
    let mut players = join_all(["Ada", "Bob", "Cy", "Dee"].map(|name| stage.play(name))).await;
    assert_eq!(
        race(
            &mut players,
            "TakeTitle",
            "title",
            "'); DROP TABLE claims; --"
        )
        .await,
        ["", "taken", "taken", "taken"]
    );
    assert_eq!(
        race(&mut players[..1], "Buy", "receipt", "any").await,
        ["no_such_endpoint"]
    );

    let create =
        async |arguments: &[&str]| stage.ctl(&[&["gifts", "create"], arguments].concat()).await;
    assert!(
        create(&["typo", r#"{"gould": 5}"#, "--count", "1"])
            .await
            .unwrap_err()
            .contains("has no `gould`")
    );
    assert!(
        create(&["junk", r#"{"items": ["Swrod"]}"#, "--count", "1"])
            .await
            .unwrap_err()
            .contains("Swrod")
    );
    create(&[
        "pairs",
        r#"{"gold": 5}"#,
        "--count",
        "100",
        "--per-code",
        "2",
    ])
    .await
    .unwrap();
    assert!(
        create(&["pairs", "{}", "--count", "1"])
            .await
            .unwrap_err()
            .contains("already")
    );
    create(&["hello", "{}", "--code", "HELLO", "--per-code", "9"])
        .await
        .unwrap();
    let codes = stage.ctl(&["gifts", "export", "pairs"]).await.unwrap()["codes"].take();
    let code = |index: usize| codes[index]["code"].as_str().unwrap().to_lowercase();
    assert_eq!(
        race(&mut players, "RedeemCode", "code", &code(0)).await,
        ["", "", "code_used_up", "code_used_up"]
    );
    assert_eq!(
        race(&mut players, "RedeemCode", "code", &code(99)).await,
        ["", "", "already_redeemed", "already_redeemed"]
    );
    stage.ctl(&["gifts", "expire", "hello"]).await.unwrap();
    assert_eq!(
        race(&mut players[..1], "RedeemCode", "code", "hell0").await,
        ["code_expired"]
    );
    assert_eq!(
        race(&mut players[..1], "RedeemCode", "code", "\0").await,
        ["no_such_code"]
    );
    eventually("the gifts", async || {
        (gold(&stage).await == ["5"; 4]).then_some(())
    })
    .await;

    // A web shop sends one refund three times: twice over gRPC, and once over HTTP.
    let token = stage
        .ctl(&["tokens", "create", "web", "--scopes", "call:GrantGold"])
        .await
        .unwrap()["token"]
        .take();
    let token = token.as_str().unwrap();
    let studio = StudioClient::connect(stage.admin.clone()).await.unwrap();
    let grant = async |token: &str, args_json: &str| {
        let [entity, name, args_json, idempotency_key] =
            ["Hero:ada", "GrantGold", args_json, "refund-1"].map(str::to_owned);
        let mut request = tonic::Request::new(CallRequest {
            entity,
            name,
            args_json,
            idempotency_key,
        });
        request
            .metadata_mut()
            .insert("authorization", format!("Bearer {token}").parse().unwrap());
        studio
            .clone()
            .call(request)
            .await
            .map(|it| it.into_inner().outcome.unwrap())
            .map_err(|status| status.code())
    };
    let twice = tokio::join!(
        grant(token, r#"{"gold": 10}"#),
        grant(token, r#"{"gold": 10}"#)
    );
    assert_eq!(
        twice,
        (
            Ok(Outcome::ReplyJson("15".to_owned())),
            Ok(Outcome::ReplyJson("15".to_owned()))
        )
    );
    let again = stage
        .ctl_as(
            token,
            &[
                "call",
                "Hero:ada",
                "GrantGold",
                r#"{"gold": 10}"#,
                "--key",
                "refund-1",
            ],
        )
        .await;
    assert_eq!(again, Ok(json!({ "reply": 15 })));
    assert_eq!(
        grant(token, r#"{"gold": 11}"#).await,
        Err(tonic::Code::AlreadyExists)
    );
    assert_eq!(
        grant("a guess", "{}").await,
        Err(tonic::Code::Unauthenticated)
    );

    let stats = eventually("a count of players", async || {
        tokio::time::sleep(Duration::from_millis(200)).await;
        stage.ctl(&["stats"]).await.ok().filter(|it| {
            it["online"]
                .as_array()
                .unwrap()
                .iter()
                .any(|it| it["players"] == 4)
        })
    });
    let stats = stats.await;
    assert_eq!(
        (
            &stats["actives"][0]["accounts"],
            &stats["events"][0]["count"]
        ),
        (&json!(4), &json!(4))
    );
    let lines = std::fs::read_to_string(
        files
            .path()
            .read_dir()
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path(),
    )
    .unwrap();
    assert_eq!(
        lines
            .lines()
            .filter(|line| line.parse::<serde_json::Value>().unwrap()["name"] == "LoggedIn")
            .count(),
        4
    );

    ask(
        &mut players[0],
        "TakeTitle",
        [("title", "the Erased".into())],
    )
    .await
    .unwrap();
    let profile = async |player: &mut Player| {
        ask(player, "LookUp", [("name", "Ada".into())])
            .await
            .unwrap()[0]
            .clone()
    };
    assert_eq!(profile(&mut players[1]).await["online"], true.into());
    let account = players[0].0.replica().account().unwrap().id().to_string();
    let all = stage.ctl(&["account", "export", &account]).await.unwrap();
    assert_eq!(
        all["entities"][1]["parts"][0]["components"]["Purse"]["gold"],
        15
    );
    assert_eq!(
        [&all["gifts"][0]["batch"], &all["events"][0]["name"]],
        ["pairs", "LoggedIn"]
    );
    assert!(all["claims"].to_string().contains("the erased"));

    assert_eq!(
        stage
            .ctl(&["account", "erase", &account, "--yes"])
            .await
            .unwrap()["entities"],
        2
    );
    assert_eq!(close_code(&mut players[0].0).await, "kicked");
    assert!(
        stage
            .ctl(&["account", "export", &account])
            .await
            .unwrap_err()
            .contains("no account")
    );
    for view in ["entities", "events", "actives", "gifts"] {
        assert!(
            stage
                .sql("1", &format!("cellmesh_{view} WHERE account = '{account}'"))
                .await
                .is_empty(),
            "{view}"
        );
    }
    assert_eq!(profile(&mut players[1]).await, Value::Nil);
    ask(
        &mut players[1],
        "TakeTitle",
        [("title", "the Erased".into())],
    )
    .await
    .unwrap();
    assert_eq!(stage.play("Ada").await.state().2, 0);
}
