//! Queries and requests to endpoints, through the game `fair`; and what becomes of old events.

use axum::{
    Router,
    http::{HeaderMap, Method, Uri},
};
use cellmesh_client::{Value, named};
use cellmesh_tests::{Player, eventually, get};
use tokio::net::TcpListener;

use crate::stage::{Settings, Stage, on_both};

on_both! {
    a_new_index_takes_in_what_is_stored_and_pages_both_ways
    old_events_are_deleted_and_their_counts_stay
}

fn fair() -> Settings {
    vec![
        ("CELLMESH_GAME", "fair".to_owned()),
        ("CELLMESH_BASE_SHARDS", "2".to_owned()),
    ]
}

async fn pages(player: &mut Player, descending: bool) -> Vec<Vec<i64>> {
    let mut pages = Vec::new();
    let mut after = Value::Nil;
    while pages.is_empty() || !after.is_nil() {
        let page = player
            .ask(
                "Search",
                named([("descending", descending.into()), ("after", after)]),
            )
            .await
            .unwrap();
        let profiles = page["profiles"].as_array().unwrap().iter();
        pages.push(
            profiles
                .map(|profile| profile["fields"]["price"].as_i64().unwrap())
                .collect(),
        );
        after = page["next"].clone();
    }
    pages
}

/// On PostgreSQL, each of the two shards has more stalls than one page of its scan holds.
async fn a_new_index_takes_in_what_is_stored_and_pages_both_ways(
    start: impl AsyncFn(Settings) -> Stage,
) {
    let stage = start(fair()).await;
    let mut player = stage.visit().await;
    for (sort, prices) in [("fish", -200..200), ("fis", 0..5), ("fishes", 0..5)] {
        let prices = Value::Array(prices.map(Value::from).collect());
        player
            .ask("Build", named([("sort", sort.into()), ("prices", prices)]))
            .await
            .unwrap();
    }
    let stalls = async || {
        stage
            .sql("count(*)", "cellmesh_entities WHERE kind = 'Stall'")
            .await
    };
    eventually("the stalls", async || {
        (stalls().await == ["410"]).then_some(())
    })
    .await;
    assert_eq!(
        player
            .ask("Search", named([("descending", false.into())]))
            .await
            .unwrap_err()
            .code,
        "not_indexed_yet"
    );

    let stage = stage
        .crash_into(vec![("CELLMESH_FAIR_INDEXED", "1".to_owned())])
        .await;
    let mut player = stage.visit().await;
    let first_page = eventually("the index", async || {
        let page = player
            .ask("Search", named([("descending", false.into())]))
            .await;
        page.inspect_err(|refusal| assert_eq!(refusal.code, "not_indexed_yet"))
            .ok()
    })
    .await;
    assert_eq!(stage.sql("count(*)", "index_keys").await, ["410"]);

    let mut cursor = first_page["next"].as_slice().unwrap().to_vec();
    assert!(
        !cursor.windows(4).any(|bytes| bytes == b"fish"),
        "a cursor shows a field that is not public"
    );
    cursor[0] ^= 1;
    let forged = player
        .ask("Search", named([("after", Value::Binary(cursor))]))
        .await;
    assert_eq!(forged.unwrap_err().code, "bad_cursor");

    let mut prices = Vec::from_iter(-150..=150);
    assert_eq!(
        pages(&mut player, false).await,
        Vec::from_iter(prices.chunks(64))
    );
    prices.reverse();
    assert_eq!(
        pages(&mut player, true).await,
        Vec::from_iter(prices.chunks(64))
    );
}

async fn old_events_are_deleted_and_their_counts_stay(start: impl AsyncFn(Settings) -> Stage) {
    const DAY_MICROS: u64 = 86_400_000_000;
    let stage = start(Settings::new()).await;
    let _player = stage.play("Ada").await;
    let left = async |stage: &Stage| {
        (
            stage.sql("name", "events ORDER BY at").await,
            stage.sql("1", "actives").await.len(),
        )
    };
    eventually("the login's event", async || {
        (left(&stage).await == (vec!["LoggedIn".to_owned()], 1)).then_some(())
    })
    .await;
    for (name, days) in [("Recent", 2), ("Old", 4)] {
        let age = days * DAY_MICROS;
        let login = "events WHERE name = 'LoggedIn'";
        stage
            .execute(&format!("INSERT INTO events SELECT at - {age}, '{name}', entity, account, fields FROM {login}"))
            .await;
        stage
            .execute(&format!(
                "INSERT INTO actives SELECT account, at / {DAY_MICROS} - {days} FROM {login}"
            ))
            .await;
        stage
            .execute(&format!(
                "INSERT INTO daily_counts SELECT at / {DAY_MICROS} - {days}, '{name}', 0, 1 FROM {login}"
            ))
            .await;
    }

    let stage = stage
        .crash_into(vec![("CELLMESH_EVENT_DAYS", "3".to_owned())])
        .await;
    eventually("the sweep", async || {
        (left(&stage).await.1 == 2).then_some(())
    })
    .await;
    assert_eq!(left(&stage).await.0[..2], ["Recent", "LoggedIn"]);
    assert_eq!(
        stage.sql("count", "daily_counts WHERE name = 'Old'").await,
        ["1"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_players_text_stays_text_in_each_part_of_a_request_and_a_deadline_ends_it() {
    let echo = async |method: Method, uri: Uri, headers: HeaderMap, body: String| {
        if method == Method::DELETE {
            std::future::pending::<()>().await;
        }
        let header = |name| {
            headers
                .get(name)
                .map_or("none", |value| value.to_str().unwrap())
        };
        format!(
            "{method} {uri} {} {} {body}",
            header("x-key"),
            header("content-type")
        )
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = [
        (
            "CELLMESH_ENDPOINTS",
            format!("echo=http://{}/v1?realm=1", listener.local_addr().unwrap()),
        ),
        ("CELLMESH_ENDPOINT_ECHO_SECRET", "key".to_owned()),
        ("CELLMESH_ENDPOINT_ECHO_HEADER", "X-Key".to_owned()),
    ];
    tokio::spawn(axum::serve(listener, Router::new().fallback(echo)).into_future());
    let stage = Stage::sqlite([fair(), endpoint.into()].concat()).await;
    let mut player = stage.visit().await;
    let mut fetch = async |method: &str| {
        let response = player
            .ask(
                "Fetch",
                named([
                    ("method", method.into()),
                    ("text", "a/b?c=\"&#%2e ü".into()),
                ]),
            )
            .await;
        response
            .map(|it| String::from_utf8(it["body"].as_slice().unwrap().to_vec()).unwrap())
            .map_err(|error| error.code)
    };

    let target =
        "/v1/stalls/a%2Fb%3Fc=%22&%23%252e%20%C3%BC?realm=1&q=a%2Fb%3Fc%3D%22%26%23%252e+%C3%BC";
    for (method, content) in [
        ("GET", "none "),
        ("POST", r#"application/json "a/b?c=\"&#%2e ü""#),
        ("PUT", r#"text/plain a/b?c="&#%2e ü"#),
        ("PATCH", r#"application/octet-stream a/b?c="&#%2e ü"#),
    ] {
        assert_eq!(
            fetch(method).await,
            Ok(format!("{method} {target} key {content}"))
        );
    }
    assert_eq!(fetch("DELETE").await.unwrap_err(), "unreachable");
    let (_, metrics) = get(&format!("{}/metrics", stage.admin)).await.unwrap();
    for sample in [
        r#"endpoint="echo",outcome="answered"} 4"#,
        r#"endpoint="echo",outcome="failed"} 1"#,
    ] {
        assert!(metrics.contains(sample), "{metrics}");
    }
}
