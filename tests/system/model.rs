//! The game model on real pods: spaces that open and close, watches, and mail to entities in
//! storage.

use cellmesh_client::{Event, Replica, named};
use cellmesh_proto::{
    ShardId,
    mesh::Service::{Base, GameCell},
};
use cellmesh_tests::{Player, Signal, eventually};

use crate::stores;

fn crypt(replica: &Replica) -> Option<ShardId> {
    if replica.space() != Some("crypt") {
        return None;
    }
    let id = replica.space_entity()?;
    Some(ShardId(u64::from_be_bytes(id.0[..8].try_into().unwrap())))
}

async fn descend(player: &mut Player) -> ShardId {
    let stairs = player.nearest("Stairs").await;
    player
        .ask("UsePortal", named([("portal", stairs.into())]))
        .await
        .unwrap();
    player.until("the crypt", crypt).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_space_that_the_game_opens_moves_survives_its_pod_and_leaves_nothing_when_it_closes() {
    let cluster = stores().await;
    let [gate, _base, first, _pathfinding, _persistence] = cluster.add_all().await;
    let second = cluster.add(GameCell).await;
    let mut player = Player::log_in(&gate.tcp().await, "").await;
    let shard = descend(&mut player).await;
    player.walk_to(29.5, 21.5).await;
    cluster.observer.move_elsewhere(shard).await.unwrap();
    player.walk_to(28.5, 19.5).await;
    let (owner, holding) = cluster.observer.holding(shard).await;
    assert_eq!(holding.name, format!("cell/crypt#{:016x}", shard.0));

    let (victim, survivor) = if owner.name == first.name {
        (first, second)
    } else {
        (second, first)
    };
    victim.signal(Signal::KILL);
    player.walk_to(27.5, 21.5).await;
    assert_eq!(crypt(player.0.replica()), Some(shard));
    assert!(
        survivor
            .metric("cellmesh_system_seconds_count{service=\"game-cell\",system=\"prowl\"}")
            .await
            > 0.0
    );

    let open = format!(
        "SELECT count(*) FROM shards WHERE id = {} AND closed_at IS NULL",
        shard.0
    );
    let closing = cluster
        .observer
        .close_space(shard, async || cluster.postgres.query(&open) == "0");
    tokio::join!(
        closing,
        player.until("the meadow", |replica| (replica.space()? == "meadow")
            .then_some(()))
    );
    assert_eq!(
        cluster.postgres.query(&format!(
            "SELECT count(*) FROM records WHERE holder = {}",
            shard.0
        )),
        "0"
    );
    cluster
        .observer
        .until("the crypt to be gone", |view| !view.is_announced(shard))
        .await;
    assert_ne!(descend(&mut player).await, shard);
}

#[tokio::test(flavor = "multi_thread")]
async fn guild_chat_loses_nothing_while_base_scales_and_mail_loads_a_hero_from_sql() {
    let cluster = stores().await;
    let [gate, mut base, _cell, _pathfinding, _persistence] = cluster.add_all().await;
    let address = gate.tcp().await;
    let mut ada = Player::log_in(&address, "").await;
    let mut other = Player::log_in(&address, "").await;
    ada.ask("FoundGuild", named([("name", "Owls".into())]))
        .await
        .unwrap();
    other
        .ask("JoinGuild", named([("name", "owls".into())]))
        .await
        .unwrap();
    other
        .until("the guild", |replica| replica.watched().next().map(drop))
        .await;

    let _successor = cluster.add(Base).await;
    base.signal(Signal::TERM);
    let mut said = 0;
    let speaking = async {
        loop {
            said += 1;
            ada.ask("SayToGuild", named([("text", said.to_string().into())]))
                .await
                .unwrap();
            // The pause keeps the client within the gate's limit on calls.
            tokio::time::sleep(std::time::Duration::from_millis(6)).await;
        }
    };
    tokio::select! { _ = base.exited() => {} () = speaking => {} }
    ada.ask("SayToGuild", named([("text", "end".into())]))
        .await
        .unwrap();
    let mut heard = Vec::new();
    while heard.last().is_none_or(|text| text != "end") {
        heard.extend(
            other
                .0
                .next()
                .await
                .unwrap()
                .into_iter()
                .filter_map(|event| match event {
                    Event::Call { name, args, .. } if name == "GuildSaid" => {
                        Some(args["text"].as_str().unwrap().to_owned())
                    }
                    _ => None,
                }),
        );
    }
    assert!(
        said > 1
            && heard
                .iter()
                .take(said)
                .cloned()
                .eq((1..=said).map(|n| n.to_string())),
        "{said}: {heard:?}"
    );

    let token = other.token();
    let hero = other.0.replica().me().unwrap();
    let name = hero.field("Look", "name").clone();
    let id = hero.id();
    other.0.log_out().await.unwrap();
    let is_idle = format!("SELECT residence FROM records WHERE part = 1 AND entity = '\\x{id:?}'");
    let idling = eventually("the hero to be stored as idle", async || {
        (cluster.postgres.query(&is_idle) == "2").then_some(())
    });
    tokio::select! { () = idling => {} () = ada.until("nothing", |_| None) => {} }
    ada.wait_ticks(60).await;
    ada.ask("SendMail", named([("to", name), ("text", "Hello".into())]))
        .await
        .unwrap();
    let other = Player::log_in(&address, &token).await;
    let letters = other
        .0
        .replica()
        .base()
        .unwrap()
        .field("Inbox", "letters")
        .as_map()
        .unwrap();
    assert_eq!(letters[0].1["text"], "Hello".into());
}
