//! The Rust SDK, with the types that `cellmesh codegen` has written.

#[rustfmt::skip]
#[path = "../generated/menagerie.rs"]
mod menagerie;
#[rustfmt::skip]
#[path = "../generated/realm.rs"]
mod realm;

use std::{
    process::Command,
    sync::{Arc, Mutex},
    time::{Duration, Instant, SystemTime},
};

use cellmesh_client::{
    Client, Component, EntityId, Error, Event, GateAddress, Handlers, Login, Outcome, named,
};
use cellmesh_tests::{PATIENCE, Player};
use tokio::net::TcpStream;

use crate::{BINARY, stage::Stage, stores};

#[test]
fn the_generated_types_are_current() {
    for game in ["realm", "menagerie"] {
        let mut codegen = Command::new(BINARY);
        codegen.current_dir(env!("CARGO_MANIFEST_DIR")).args([
            "codegen",
            "--lang",
            "rust",
            "--out",
            "generated",
            "--check",
        ]);
        assert!(codegen.args(["--game", game]).status().unwrap().success());
    }
}

#[derive(Default)]
struct Seen {
    ready: u32,
    in_view: i32,
    changes: u32,
    resumes: u32,
    echoes: u32,
}

#[tokio::test(flavor = "multi_thread")]
async fn it_plays_realm_through_a_move_and_a_resume() {
    let stage = Stage::sqlite(vec![("CELLMESH_CELL_PODS", "2".to_owned())]).await;
    let (sockets, address) = (
        Arc::new(Mutex::new(Vec::new())),
        stage.tcp.to_string().replace("tcp://", ""),
    );
    let kept = Arc::clone(&sockets);
    let gate = GateAddress::dialled("the gate", move || {
        let socket = std::net::TcpStream::connect(&address).unwrap();
        socket.set_nonblocking(true).unwrap();
        kept.lock().unwrap().push(socket.try_clone().unwrap());
        std::future::ready(TcpStream::from_std(socket))
    });
    let mut handlers = Handlers::<Seen>::default()
        .on_ready(|seen, _| seen.ready += 1)
        .on_enter(|seen, _| seen.in_view += 1)
        .on_leave(|seen, _| seen.in_view -= 1)
        .on_change(|seen, _| seen.changes += 1)
        .on_call(|seen, _: realm::GuildSaid| seen.echoes += 1)
        .on_event(|seen, _, event| seen.resumes += u32::from(*event == Event::Resumed));
    let mut client = Client::connect(&gate, Login::guest("Ada")).await.unwrap();
    let mut seen = Seen::default();
    let mut until = async |client: &mut Client, holds: &dyn Fn(&Client, &Seen) -> bool| {
        while !holds(client, &seen) {
            let events = tokio::time::timeout(PATIENCE, client.next())
                .await
                .unwrap()
                .unwrap();
            handlers.dispatch(&mut seen, client.replica(), &events);
        }
    };
    until(&mut client, &|client, seen| {
        seen.ready > 0 && client.replica().me().is_some()
    })
    .await;
    client
        .ask(&realm::FoundGuild {
            name: "Testers".to_owned(),
        })
        .await
        .unwrap();

    client
        .ask(&realm::WalkTo { x: 26.5, z: 19.5 })
        .await
        .unwrap();
    stage.ctl(&["move", "cell/meadow"]).await.unwrap();
    sockets.lock().unwrap()[0]
        .shutdown(std::net::Shutdown::Both)
        .unwrap();
    assert_eq!(client.ask(&realm::ClaimDaily {}).await.unwrap(), 25);
    assert!(
        matches!(client.ask(&realm::ClaimDaily {}).await, Err(Error::Refused(refusal)) if refusal.code == "not_yet")
    );
    client
        .send(&realm::SayToGuild {
            text: "Back".to_owned(),
        })
        .await
        .unwrap();
    let is_there = |client: &Client| {
        client
            .replica()
            .me()
            .is_some_and(|me| (me.position()[0] - 26.5).abs() < 0.01)
    };
    until(&mut client, &|client, seen| {
        seen.resumes == 1 && seen.echoes == 1 && is_there(client)
    })
    .await;

    let replica = client.replica();
    let hero = client.replica().me().unwrap().id();
    assert_eq!(realm::Purse::of(replica.base().unwrap()).unwrap().gold, 25);
    assert!(
        seen.changes > 0
            && seen.in_view as usize == replica.entities().count() + replica.watched().count()
    );
    assert!((client.pose_at(hero, Instant::now()).unwrap().position[0] - 26.5).abs() < 3.0);
    assert!(
        client.server_time() > SystemTime::now() - PATIENCE
            && client.server_time() < SystemTime::now() + PATIENCE
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn every_shape_of_value_comes_back_as_it_went() {
    use menagerie::{Beast, Keep, Mood, Spot};
    let stage = Stage::sqlite(vec![("CELLMESH_GAME", "menagerie".to_owned())]).await;
    let mut client = Client::connect(&stage.websocket, Login::guest(""))
        .await
        .unwrap();
    while client.replica().base().is_none() {
        client.next().await.unwrap();
    }
    let cub = Beast {
        mood: Mood::Hungry(3),
        name: "ü\0".to_owned(),
        ..Beast::default()
    };
    let beast = Beast {
        long: u64::MAX,
        huge: u128::MAX,
        signed_huge: i128::MIN,
        single: 0.1,
        keeper: EntityId([7; 16]),
        mood: Mood::Spot(Spot { x: -1, z: 2 }),
        mother: Some(Box::new(cub.clone())),
        young: vec![cub],
        meals: [(1, "hay".to_owned())].into(),
        dens: [(Spot::default(), vec![-5])].into(),
        ..Beast::default()
    };
    let kept = client
        .ask(&Keep {
            beast: beast.clone(),
        })
        .await
        .unwrap();
    assert_eq!(
        menagerie::Cage::of(client.replica().base().unwrap())
            .unwrap()
            .beast
            .as_ref(),
        Some(&kept)
    );
    assert_eq!(format!("{kept:?}"), format!("{beast:?}"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_misspelt_argument_and_the_excess_of_a_burst_are_refused_and_the_session_goes_on() {
    let stage = Stage::sqlite(Vec::new()).await;
    let mut player = stage.play("Ada").await;
    let letter = named([("to", "Bo".into()), ("glod", 50.into())]);
    let misspelt = player
        .0
        .call_by_name("SendMail", &letter)
        .await
        .unwrap_err();
    assert!(
        misspelt.to_string().contains("glod") && misspelt.outcome() == Outcome::NotRun,
        "{misspelt}"
    );

    let walk = realm::WalkTo { x: 26.5, z: 19.5 };
    let mut refused = 0;
    for _ in 0..3 {
        for _ in 0..5000 {
            match player.0.send(&walk).await {
                Ok(_) => {}
                Err(Error::TooManyCalls) => refused += 1,
                Err(error) => panic!("{error}"),
            }
        }
        player.wait_ticks(10).await;
    }
    assert!(refused > 0);
    assert_eq!(player.0.ask(&realm::ClaimDaily {}).await.unwrap(), 25);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_is_never_answered_ends_with_an_unknown_outcome() {
    let cluster = stores().await;
    let [gate, base, _others @ ..] = &cluster.add_all().await;
    let login = Login::guest("Ada").call_timeout(Duration::from_millis(500));
    let mut player = Player(Client::connect(&gate.tcp().await, login).await.unwrap());
    player
        .until("a zone", |replica| {
            replica.me().and(replica.base()).map(drop)
        })
        .await;
    let _paused = base.pause();
    let error = player.0.ask(&realm::ClaimDaily {}).await.unwrap_err();
    assert!(
        matches!(&error, Error::Refused(refusal) if refusal.code == "timeout"),
        "{error}"
    );
    assert_eq!(error.outcome(), Outcome::Unknown);
}
