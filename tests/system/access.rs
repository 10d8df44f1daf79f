//! Who gets in: identities, resume tokens, addresses and limits.

use std::{
    fs,
    process::Command,
    sync::{Arc, Mutex},
    time::SystemTime,
};

use axum::{Json, Router, routing::get};
use bytes::Bytes;
use cellmesh_client::{Client, GateAddress, Login, named};
use cellmesh_proto::client::{
    Call, ClientMessage, Hello, Part, Ping, Resume, ServerMessage, client_message::Body,
    server_message,
};
use cellmesh_proto::mesh::Service::Base;
use cellmesh_tests::{Player, eventually};
use futures_util::{SinkExt, StreamExt};
use jsonwebtoken::{Algorithm, EncodingKey, Header, jwk::Jwk};
use prost::Message;
use rcgen::KeyPair;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpStream},
};
use tokio_tungstenite::tungstenite::{self, client::IntoClientRequest};
use tokio_util::codec::{Framed, LengthDelimitedCodec};

use crate::{
    stage::{Stage, refusal},
    stores,
};

const SECRET: &str = "a secret that has thirty-two characters";

fn jwt(algorithm: Algorithm, key: &EncodingKey, kid: Option<&str>, changes: &Value) -> Login {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let mut claims = json!({ "iss": "studio", "aud": "realm", "sub": "ada", "exp": now + 600 });
    claims
        .as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    let header = Header {
        kid: kid.map(str::to_owned),
        ..Header::new(algorithm)
    };
    Login::identity("", jsonwebtoken::encode(&header, &claims, key).unwrap())
}

fn signed(secret: &str, changes: &Value) -> Login {
    jwt(
        Algorithm::HS256,
        &EncodingKey::from_secret(secret.as_bytes()).unwrap(),
        None,
        changes,
    )
}

async fn with_provider(settings: &[(&'static str, &str)]) -> Stage {
    let names = [
        ("CELLMESH_JWT_ISSUER", "studio"),
        ("CELLMESH_JWT_AUDIENCE", "realm"),
    ];
    Stage::sqlite(
        names
            .iter()
            .chain(settings)
            .map(|(name, value)| (*name, (*value).to_owned()))
            .collect(),
    )
    .await
}

async fn account(stage: &Stage, login: Login) -> String {
    let mut player = Player(Client::connect(&stage.tcp, login).await.unwrap());
    player
        .until("the account", |replica| {
            Some(replica.account()?.id().to_string())
        })
        .await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_jwt_is_checked_and_a_guest_can_link_one() {
    let stage =
        with_provider(&[("CELLMESH_JWT_SECRET", SECRET), ("CELLMESH_GUESTS", "true")]).await;
    for (code, changes) in [
        ("bad_login", json!({ "iss": "another" })),
        ("bad_login", json!({ "aud": "another" })),
        ("bad_login", json!({ "sub": "" })),
        ("bad_login", json!({ "exp": null })),
        ("token_expired", json!({ "exp": 1_000_000 })),
    ] {
        assert_eq!(
            refusal(&stage.tcp, signed(SECRET, &changes)).await,
            code,
            "{changes}"
        );
    }
    assert_eq!(
        refusal(&stage.tcp, signed(&SECRET.to_uppercase(), &json!({}))).await,
        "bad_login"
    );

    let ada = signed(SECRET, &json!({}));
    let [first, second] = ["1", "2"].map(|digit| digit.repeat(32));
    let guest = account(&stage, Login::guest("").with_token(&first)).await;
    assert_eq!(account(&stage, ada.clone().with_token(&first)).await, guest);
    assert_eq!(account(&stage, ada.clone()).await, guest);
    let identities = &stage.ctl(&["player", &guest]).await.unwrap()["identities"];
    assert_eq!(identities.as_array().unwrap().len(), 1);
    assert_ne!(
        account(&stage, signed(SECRET, &json!({ "sub": "bob" }))).await,
        guest
    );
    assert_eq!(
        refusal(&stage.tcp, Login::guest("").with_token(&first)).await,
        "bad_login"
    );
    assert_eq!(
        refusal(&stage.tcp, ada.with_token(second)).await,
        "already_linked"
    );
    assert!(
        ![SECRET, "eyJ", &first]
            .iter()
            .any(|secret| stage.logs().contains(secret))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn each_provider_vouches_for_its_own_issuers_and_audiences_alone() {
    const OTHER_SECRET: &str = "another secret of thirty-two characters";
    let stage = with_provider(&[
        ("CELLMESH_JWT_SECRET", SECRET),
        ("CELLMESH_JWT_AUDIENCE", "realm, realm-web"),
        ("CELLMESH_JWT_PROVIDERS", "phone"),
        (
            "CELLMESH_JWT_PHONE_ISSUER",
            "https://phone.example,phone.example,tablet.example",
        ),
        ("CELLMESH_JWT_PHONE_AUDIENCE", "realm-app"),
        ("CELLMESH_JWT_PHONE_SECRET", OTHER_SECRET),
    ])
    .await;
    let from =
        |secret, issuer, audience| signed(secret, &json!({ "iss": issuer, "aud": audience }));

    let at_studio = account(&stage, from(SECRET, "studio", "realm")).await;
    assert_eq!(
        account(&stage, from(SECRET, "studio", "realm-web")).await,
        at_studio
    );
    let on_phone = account(
        &stage,
        from(OTHER_SECRET, "https://phone.example", "realm-app"),
    )
    .await;
    assert_eq!(
        account(&stage, from(OTHER_SECRET, "phone.example", "realm-app")).await,
        on_phone
    );
    let on_tablet = account(&stage, from(OTHER_SECRET, "tablet.example", "realm-app")).await;
    assert!(on_phone != at_studio && on_phone != on_tablet);

    for login in [
        from(OTHER_SECRET, "studio", "realm"),
        from(SECRET, "phone.example", "realm-app"),
        from(SECRET, "studio", "realm-app"),
    ] {
        assert_eq!(refusal(&stage.tcp, login).await, "bad_login");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_banned_address_cannot_resume_at_a_gate_that_started_later_even_with_sql_away() {
    let mut cluster = crate::stores().await;
    let settings = [
        ("CELLMESH_TRUSTED_PROXIES", "127.0.0.1"),
        ("CELLMESH_PROXY_PROTOCOL", "true"),
    ];
    cluster
        .env
        .extend(settings.map(|(name, value)| (name, value.to_owned())));
    let [gate, .., persistence] = &cluster.add_all().await;
    let from = |address: &str| format!("PROXY TCP4 {address} 10.0.0.1 5000 7701\r\n");
    let token = Raw::open(&gate.tcp().await, &from("198.51.100.4"))
        .await
        .hello("", None)
        .await
        .unwrap();
    let mut witness = Raw::open(&gate.tcp().await, &from("203.0.113.9")).await;
    witness.hello("", None).await.unwrap();

    // The ban is written straight to SQL, so no gate is told. Once a gate closes the witness's
    // connection, persistence must have read the ban.
    cluster
        .postgres
        .query("INSERT INTO bans VALUES ('203.0.113.9', 'Cheating', 'test', 0, NULL)");
    let is_closed = async || (gate.metric("cellmesh_closes_total").await > 0.0).then_some(());
    cellmesh_tests::eventually("the ban to be read", is_closed).await;
    cluster.postgres.process.stop();
    persistence.unready("SQL").await;

    let later = cluster.add(cellmesh_proto::mesh::Service::Gate).await;
    for (attempt, address, verdict) in [
        (1, "203.0.113.9", Some("banned")),
        (2, "198.51.100.5", None),
    ] {
        let resume = Resume {
            token: token.to_vec().into(),
            attempt,
            control: None,
        };
        let mut raw = Raw::open(&later.tcp().await, &from(address)).await;
        assert_eq!(raw.hello("", Some(resume)).await.err().as_deref(), verdict);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_public_key_and_a_rotating_key_set_vouch_for_a_jwt() {
    let generate = [
        "genpkey",
        "-algorithm",
        "EC",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
    ];
    let pairs = [(); 2].map(|()| {
        String::from_utf8(
            Command::new("openssl")
                .args(generate)
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap()
    });
    let keys = [0, 1].map(|at| EncodingKey::from_ec_pem(pairs[at].as_bytes()).unwrap());
    let login = |at: usize| {
        jwt(
            Algorithm::ES256,
            &keys[at],
            Some(&at.to_string()),
            &json!({}),
        )
    };
    let folder = TempDir::new().unwrap();
    let public = KeyPair::from_pem(&pairs[0]).unwrap().public_key_pem();
    fs::write(folder.path().join("key"), &public).unwrap();
    let stage = with_provider(&[(
        "CELLMESH_JWT_KEY",
        folder.path().join("key").to_str().unwrap(),
    )])
    .await;
    for (login, code) in [
        (login(0), ""),
        (login(1), "bad_login"),
        (signed(&public, &json!({})), "bad_login"),
        (Login::guest(""), "bad_login"),
    ] {
        assert_eq!(refusal(&stage.tcp, login).await, code);
    }

    let jwk = |at: usize| {
        let mut jwk = json!(Jwk::from_encoding_key(&keys[at], Algorithm::ES256).unwrap());
        jwk["kid"] = at.to_string().into();
        json!({ "keys": [{ "kty": "unheard of" }, jwk] })
    };
    let set = Arc::new(Mutex::new(jwk(0)));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (served, url) = (
        Arc::clone(&set),
        format!("http://{}/", listener.local_addr().unwrap()),
    );
    tokio::spawn(
        axum::serve(
            listener,
            Router::new().route("/", get(async move || Json(served.lock().unwrap().clone()))),
        )
        .into_future(),
    );
    let stage = with_provider(&[("CELLMESH_JWT_JWKS", &url)]).await;
    assert_eq!(
        [
            refusal(&stage.tcp, login(0)).await,
            refusal(&stage.tcp, login(1)).await
        ],
        ["", "bad_login"]
    );
    *set.lock().unwrap() = jwk(1);
    assert_eq!(
        [
            refusal(&stage.tcp, login(1)).await,
            refusal(&stage.tcp, login(0)).await
        ],
        ["", "bad_login"]
    );
}

struct Raw(Framed<TcpStream, LengthDelimitedCodec>);

impl Raw {
    async fn open(gate: &GateAddress, first_bytes: &str) -> Self {
        let mut socket = TcpStream::connect(gate.to_string().trim_start_matches("tcp://"))
            .await
            .unwrap();
        socket.write_all(first_bytes.as_bytes()).await.unwrap();
        Self(LengthDelimitedCodec::builder().new_framed(socket))
    }

    async fn send(&mut self, body: Body) {
        // Sending may fail, because the gate closes the socket of a client that it refuses.
        let _ = self
            .0
            .send(Bytes::from(
                ClientMessage { body: Some(body) }.encode_to_vec(),
            ))
            .await;
    }

    async fn receive(&mut self) -> server_message::Body {
        ServerMessage::decode(self.0.next().await.unwrap().unwrap())
            .unwrap()
            .body
            .unwrap()
    }

    async fn ping(&mut self) {
        self.send(Body::Ping(Ping {
            welcomed: true,
            ..Ping::default()
        }))
        .await;
        while !matches!(self.receive().await, server_message::Body::Pong(_)) {}
    }

    /// The resume token of a welcome, or the code of a close.
    async fn verdict(&mut self) -> Result<Bytes, String> {
        loop {
            match self.receive().await {
                server_message::Body::Welcome(welcome) => return Ok(welcome.resume_token),
                server_message::Body::Close(close) => return Err(close.code),
                _ => {}
            }
        }
    }

    async fn hello(&mut self, name: &str, resume: Option<Resume>) -> Result<Bytes, String> {
        self.send(hello(name, resume)).await;
        self.verdict().await
    }
}

fn hello(name: &str, resume: Option<Resume>) -> Body {
    Body::Hello(Hello {
        version: 1,
        capabilities: 1,
        name: name.to_owned(),
        resume,
        ..Hello::default()
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn a_resume_token_cannot_be_guessed_or_replayed() {
    let stage = Stage::sqlite(Vec::new()).await;
    let resume = async |token: &[u8], attempt| {
        let mut raw = Raw::open(&stage.tcp, "").await;
        let resume = Resume {
            token: token.to_vec().into(),
            attempt,
            control: None,
        };
        (raw.hello("", Some(resume)).await, raw)
    };
    let first = Raw::open(&stage.tcp, "")
        .await
        .hello("", None)
        .await
        .unwrap();
    assert_eq!(
        resume(&[&first[..], b"\x18\x07"].concat(), 1)
            .await
            .0
            .unwrap_err(),
        "bad_login"
    );
    let second = resume(&first, 1).await.0.unwrap();
    assert_eq!(resume(&first, 1).await.0.unwrap_err(), "replaced");
    let (third, _kept) = resume(&second, 2).await;
    assert_eq!(resume(&first, 9).await.0.unwrap_err(), "expired");
    assert!(resume(&third.unwrap(), 3).await.0.is_ok());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_used_resume_token_stays_void_when_a_crash_undoes_the_resume() {
    let cluster = stores().await;
    let [gate, mut base, _cell, _pathfinding, persistence] = cluster.add_all().await;
    let address = gate.tcp().await;
    let resume = async |token: &Bytes, attempt| {
        let mut raw = Raw::open(&address, "").await;
        (
            raw.hello(
                "",
                Some(Resume {
                    token: token.clone(),
                    attempt,
                    control: None,
                }),
            )
            .await,
            raw,
        )
    };
    let first = Raw::open(&address, "").await.hello("", None).await.unwrap();
    // A shard that is handed over is saved whole, so the session is stored.
    let mut next_base = cluster.add(Base).await;
    base.terminate().await;

    let paused = persistence.pause();
    let (second, mut kept) = resume(&first, 1).await;
    let second = second.unwrap();
    kept.ping().await;
    assert_eq!(resume(&first, 8).await.0.unwrap_err(), "expired");
    next_base.stop();
    drop(paused);

    let _base = cluster.add(Base).await;
    let replay = async || {
        kept.send(Body::Ping(Ping::default())).await;
        Some(resume(&first, 9).await.0)
            .filter(|verdict| verdict.as_ref().err().is_none_or(|it| it != "unavailable"))
    };
    assert_eq!(
        eventually("the account", replay).await,
        Err("expired".to_owned())
    );
    assert!(resume(&second, 2).await.0.is_ok());
}

#[tokio::test(flavor = "multi_thread")]
async fn dev_reports_an_argument_that_the_game_lacks() {
    let stage = Stage::sqlite(Vec::new()).await;
    let mut raw = Raw::open(&stage.tcp, "").await;
    raw.hello("", None).await.unwrap();
    let args =
        cellmesh_replica::encode(&named([("name", "Ada".into()), ("heu", 50.into())])).into();
    let call = Call {
        part: Part::Base.into(),
        number: 1,
        name: "CreateHero".to_owned(),
        args,
        ..Call::default()
    };
    raw.send(Body::Call(call)).await;
    eventually("the report", async || {
        stage.logs().contains("heu").then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_is_too_slow_too_fast_or_nowhere_is_refused() {
    let stage = Stage::sqlite(Vec::new()).await;
    let mut silent = Raw::open(&stage.tcp, "").await;
    let mut hasty = Raw::open(&stage.tcp, "").await;
    hasty.hello("", None).await.unwrap();
    for _ in 0..4000 {
        hasty
            .0
            .feed(Bytes::from(
                ClientMessage {
                    body: Some(Body::Ping(Ping::default())),
                }
                .encode_to_vec(),
            ))
            .await
            .unwrap();
    }
    hasty.send(Body::Ping(Ping::default())).await;
    assert_eq!(hasty.verdict().await.unwrap_err(), "too_many_calls");
    let mut player = stage.play("Ada").await;
    for x in [f64::NAN, f64::INFINITY, 1e39] {
        assert_eq!(
            player
                .ask("WalkTo", named([("x", x.into())]))
                .await
                .unwrap_err()
                .code,
            "bad_arguments"
        );
    }
    assert_eq!(silent.verdict().await.unwrap_err(), "timeout");
}

/// A one-node database in MaxMind's format, which puts the upper half of IPv4 in Korea.
fn regions() -> Vec<u8> {
    let text = |text: &str| [&[0x40 | text.len() as u8], text.as_bytes()].concat();
    let data = [
        vec![0xe1],
        text("country"),
        vec![0xe1],
        text("iso_code"),
        text("KR"),
    ]
    .concat();
    let facts = [
        ("node_count", vec![0xc1, 1]),
        ("record_size", vec![0xa1, 24]),
        ("ip_version", vec![0xa1, 4]),
        ("binary_format_major_version", vec![0xa1, 2]),
        ("binary_format_minor_version", vec![0xa0]),
        ("build_epoch", vec![0x01, 0x02, 1]),
        ("database_type", text("Test")),
        ("languages", vec![0x00, 0x04]),
        ("description", vec![0xe0]),
    ];
    let facts = facts
        .map(|(name, value)| [text(name), value].concat())
        .concat();
    [
        &[0, 0, 1, 0, 0, 17][..],
        &[0; 16],
        &data,
        b"\xab\xcd\xefMaxMind.com\xe9",
        &facts,
    ]
    .concat()
}

#[tokio::test(flavor = "multi_thread")]
async fn behind_a_proxy_the_game_and_the_limits_see_the_clients_own_address() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("regions"), regions()).unwrap();
    let settings = [
        ("CELLMESH_TRUSTED_PROXIES", "127.0.0.1"),
        ("CELLMESH_PROXY_PROTOCOL", "true"),
        ("CELLMESH_CONNECTIONS_PER_ADDRESS", "1"),
    ];
    let mut settings = settings
        .map(|(name, value)| (name, value.to_owned()))
        .to_vec();
    settings.push((
        "CELLMESH_REGIONS",
        folder.path().join("regions").display().to_string(),
    ));
    let stage = Stage::sqlite(settings).await;
    let mut kept = Vec::new();
    for (address, verdict) in [
        ("203.0.113.9", None),
        ("203.0.113.9", Some("too_many_connections")),
        ("10.0.0.7", None),
    ] {
        let mut raw = Raw::open(
            &stage.tcp,
            &format!("PROXY TCP4 {address} 10.0.0.1 5000 7701\r\n"),
        )
        .await;
        assert_eq!(raw.hello("Ada", None).await.err().as_deref(), verdict);
        kept.push(raw);
    }
    let mut request = stage.websocket.to_string().into_client_request().unwrap();
    request
        .headers_mut()
        .insert("x-forwarded-for", "10.9.9.9, 198.51.100.4".parse().unwrap());
    let mut socket = TcpStream::connect(request.uri().authority().unwrap().as_str())
        .await
        .unwrap();
    socket.write_all(b"PROXY UNKNOWN\r\n").await.unwrap();
    let mut socket = tokio_tungstenite::client_async(request, socket)
        .await
        .unwrap()
        .0;
    socket
        .send(tungstenite::Message::binary(
            ClientMessage {
                body: Some(hello("Bob", None)),
            }
            .encode_to_vec(),
        ))
        .await
        .unwrap();
    socket.next().await.unwrap().unwrap();

    let players = stage.ctl(&["players"]).await.unwrap()["players"].take();
    let seen = Value::from_iter(
        players
            .as_array()
            .unwrap()
            .iter()
            .map(|it| json!([it["address"], it["region"]])),
    );
    assert_eq!(
        seen,
        json!([
            ["198.51.100.4", "KR"],
            ["10.0.0.7", null],
            ["203.0.113.9", "KR"]
        ])
    );
    let koreans = async || {
        (stage
            .sql("1", "cellmesh_events WHERE fields ->> 'region' = 'KR'")
            .await
            .len()
            == 2)
            .then_some(())
    };
    cellmesh_tests::eventually("the game's events", koreans).await;
}
